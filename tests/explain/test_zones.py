from dataclasses import replace

import pytest

from flavorctl.explain.zones import other_zones_with_hosts
from flavorctl.nova.request import BootRequest
from tests.builders.nodes import aggregate, cloud, flavor, scheduler

POOL = "aggregate_instance_extra_specs:pool"
ZONED = cloud(
    "ash oak elm",
    replace(aggregate("plain", "ash", {"pool": "plain"}), availability_zone="town"),
    replace(aggregate("roomy", "oak", {"pool": "roomy"}), availability_zone="annex"),
    aggregate("spare", "elm", {"pool": "spare"}),
)


@pytest.mark.parametrize(
    ("pool", "default", "named", "zones"),
    [
        ("roomy", "town", None, ["annex"]),
        ("roomy", None, "town", ["annex"]),
        ("roomy", "gone", None, ["annex"]),
        ("spare", "town", None, ["nova"]),
        ("plain", "town", None, []),
        ("roomy", "town", "annex", []),
        ("roomy", None, None, []),
        ("nowhere", "town", None, []),
    ],
)
def test_other_zones_are_given_only_if_the_zone_is_at_fault(pool, default, named, zones):
    model = scheduler(ZONED, "AggregateInstanceExtraSpecsFilter", default_schedule_zone=default)
    boot = BootRequest(replace(flavor(), extra_specs={POOL: pool}), zone=named)
    assert other_zones_with_hosts(model, boot) == zones
