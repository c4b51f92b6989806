import pytest

from flavorctl.nova.request import BootRequest
from tests.builders.nodes import AGG, aggregate, cloud, flavor, scheduler, verdict

CLOUD = cloud(
    "free leased old plain",
    aggregate("freepool", "free"),
    aggregate("lease", "leased", {"blazar:owner": "owner", "guest": "blazar:tenant"}, zone="blazar_owner"),
    aggregate("old-lease", "old", {"blazar:owner": "owner"}, zone="blazar:owner"),
    aggregate("rack", "plain", {"blazar:owner": "owner"}),
)


@pytest.fixture(scope="module")
def model():
    """One scheduler serves every case, so that a case would fail if it got the cached answer of another."""
    return scheduler(CLOUD, "BlazarFilter")


@pytest.mark.parametrize(
    ("specs", "hosts"),
    [
        ({}, "plain"),
        ({"blazar:preemptible": "false"}, "plain"),
        ({"blazar:preemptible": "true"}, "free? plain?"),
        ({AGG + "reservation": "7"}, "free leased old plain"),
    ],
)
def test_without_a_hint_the_flavor_decides(model, specs, hosts):
    assert verdict(model.reach(flavor(specs))) == hosts


@pytest.mark.parametrize(
    ("reservation", "project", "hosts"),
    [
        ("lease", "owner", "leased"),
        ("lease", "guest", "leased"),
        ("lease", "stranger", ""),
        ("lease", None, "leased?"),
        ("old-lease", "owner", "old"),
        ("freepool", "owner", ""),
        ("rack", "owner", ""),
        ("no-such-lease", "owner", ""),
    ],
)
def test_a_hint_gives_the_reserved_hosts_to_the_projects_of_the_lease(model, reservation, project, hosts):
    assert verdict(model.place(BootRequest(flavor(), project, hints={"reservation": [reservation]}))) == hosts


def test_a_cloud_without_pools_loses_no_host():
    assert verdict(scheduler(cloud("a b"), "BlazarFilter").reach(flavor())) == "a b"
