from flavorctl.model import Node, Provider
from flavorctl.nova.request import BootRequest
from tests.builders.nodes import aggregate, cloud, flavor, node, scheduler, verdict

TENANT_FILTER = "AggregateMultiTenancyIsolation"
TENANTS = cloud(
    "a b open", aggregate("one", "a", {"filter_tenant_id": "p1"}), aggregate("two", "b", {"filter_tenant_id2": "p2"})
)


def test_an_isolated_aggregate_admits_only_requests_for_all_its_traits():
    nodes = [node("a", ["CUSTOM_X", "CUSTOM_Y"]), node("b", ["CUSTOM_X"])]
    isolated = aggregate("x", "a", {"trait:CUSTOM_X": "required", "trait:CUSTOM_Y": "required"})
    model = scheduler(cloud(nodes, isolated), enable_isolated_aggregate_filtering=True)
    (why,) = model.explain(BootRequest(flavor({"trait:CUSTOM_X": "required"}))).rejections
    assert (why.kind, why.hosts, why.aggregate, why.subject) == ("isolated", {"a"}, "x", "CUSTOM_Y")
    assert verdict(model.reach(flavor(isolated.metadata))) == "a"


def test_prefilters_read_the_placement_aggregates_and_filters_read_novas():
    both = aggregate("x", "a b", {"trait:CUSTOM_X": "required", "filter_tenant_id": "p"})
    lagging = cloud("a b c", both, missing_from_placement="b")
    assert verdict(scheduler(lagging, enable_isolated_aggregate_filtering=True).place(BootRequest(flavor()))) == "b c"
    assert verdict(scheduler(lagging, TENANT_FILTER).place(BootRequest(flavor()))) == "c"


def test_zones():
    zoned = cloud("a b c", aggregate("z", "a b", zone="az1"), missing_from_placement="b")
    explanation = scheduler(zoned).explain(BootRequest(flavor(), zone="az1"))
    assert verdict(explanation.outcome) == "a"
    assert "missing from the Placement aggregate of z" in explanation.rejections[1].message
    assert [why.missing_from_placement for why in explanation.rejections[:2]] == [False, True]
    assert verdict(scheduler(zoned, default_schedule_zone="az1").reach(flavor())) == "a"
    assert verdict(scheduler(zoned).place(BootRequest(flavor(), zone="nova"))) == "a b c"
    assert scheduler(zoned).explain(BootRequest(flavor(), zone="AZ1")).rejections[0].found == ("az1", "nova")


def test_up_to_nova_27_the_zone_may_be_left_to_a_filter():
    zoned = cloud("a b", aggregate("z", "a", zone="az1"), missing_from_placement="a")
    old = {"nova": 27, "query_placement_for_availability_zone": False}
    for zone, host in (("az1", "a"), ("nova", "b")):
        assert verdict(scheduler(zoned, **old).place(BootRequest(flavor(), zone=zone))) == "a b"
        assert (
            verdict(scheduler(zoned, "AvailabilityZoneFilter", **old).place(BootRequest(flavor(), zone=zone))) == host
        )


def test_the_tenant_filter_keeps_others_out_and_the_prefilter_keeps_the_project_in():
    by_filter, by_prefilter = (
        scheduler(TENANTS, TENANT_FILTER),
        scheduler(TENANTS, limit_tenants_to_placement_aggregate=True),
    )
    assert [verdict(by_filter.place(BootRequest(flavor(), one))) for one in ("p1", "p9")] == ["a open", "open"]
    assert [verdict(by_prefilter.place(BootRequest(flavor(), one))) for one in ("p1", "p9")] == ["a", "a b open"]


def test_the_filter_reads_suffixed_tenant_keys_from_nova_30():
    assert [verdict(scheduler(TENANTS, TENANT_FILTER, nova=n).place(BootRequest(flavor()))) for n in (29, 30)] == [
        "b open",
        "open",
    ]


def test_reach_is_what_any_allowed_project_reaches():
    model = scheduler(TENANTS, TENANT_FILTER, limit_tenants_to_placement_aggregate=True)
    assert verdict(model.reach(flavor())) == "a b open"
    for projects, hosts in (("", "open"), ("p1", "a"), ("p1 p2", "a b"), ("p2 p9", "b open")):
        assert verdict(model.reach(flavor(public=False, projects=frozenset(projects.split())))) == hosts


def test_a_project_without_access_is_refused():
    private, model = flavor(public=False, projects=frozenset({"p1"})), scheduler(cloud("a"))
    assert [bool(model.place(BootRequest(private, one)).refused) for one in ("p1", "p2", None)] == [False, True, False]


def test_a_requested_host_still_goes_through_every_stage():
    model = scheduler(cloud([node("a"), node("b"), node("off", enabled=False), node("down", up=False)]))
    assert verdict(model.reach(flavor())) == "a b"
    assert [verdict(model.place(BootRequest(flavor(), host=host))) for host in ("a", "off", "down")] == ["a", "", ""]
    assert model.place(BootRequest(flavor(), host="A")).refused == "there is no compute host A"


def test_a_node_without_a_provider_accepts_nothing_and_no_other_stage_is_blamed():
    lost = Node("lost", Provider("lost"), has_provider=False, enabled=False).revived()
    hosts = cloud([node("a"), lost], aggregate("z", "a lost", zone="az1"), missing_from_placement="lost")
    trace = scheduler(hosts).explain(BootRequest(flavor(), zone="az1"))
    assert verdict(trace.outcome) == "a"
    assert [(why.kind, why.hosts) for why in trace.rejections] == [("no-provider", {"lost"})]
    assert not lost.in_service
