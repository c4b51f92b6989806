from dataclasses import replace

import pytest

from flavorctl.explain.fixes import FixFinder, describe_rejection, summarise
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.outcome import Rejection
from tests.builders.nodes import aggregate, cloud, flavor, scheduler


def test_a_summary_names_the_hosts_that_accept():
    assert summarise(scheduler(cloud("gen-01 gen-02")), BootRequest(flavor())) == [
        "the model expects gen-[01-02] to accept it if there is room"
    ]


def test_a_summary_without_a_host_gives_the_cause_and_the_fix():
    reserved = cloud("gpu-01", aggregate("gpu", "gpu-01", {"filter_tenant_id": "ml"}))
    _, cause, fix = summarise(scheduler(reserved, "AggregateMultiTenancyIsolation"), BootRequest(flavor()))
    assert cause.startswith("AggregateMultiTenancyIsolation removes gpu-01")
    assert fix == "fix: add the project to those that may use gpu"


@pytest.mark.parametrize(("missing", "fix"), [(True, "`flavorctl apply` repairs"), (False, "name another zone")])
def test_the_fix_for_a_zone_does_not_depend_on_the_wording(missing, fix):
    rejection = Rejection("zone", "any words", wanted="az1", missing_from_placement=missing)
    assert FixFinder(scheduler(cloud("a"))).fix_for(BootRequest(flavor(), zone="az1"), rejection).text.startswith(fix)


def test_a_bad_query_blames_no_host_whatever_its_wording():
    rejection = Rejection("unknown-trait", "any words", hosts=frozenset("a"))
    assert describe_rejection("Placement", rejection) == "any words"
    assert describe_rejection("Placement", replace(rejection, kind="missing-trait")) == "Placement removes a: any words"
