"""The cause is what keeps a request off the flavor's own hosts, whatever the order of Nova's stages."""

import random
from dataclasses import replace

import pytest

from flavorctl.explain.fixes import FixFinder
from flavorctl.model import Inventory, Node, Server, ServerGroup
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.settings.scheduler import SchedulerConfig
from tests.builders.nodes import AGG, SPECS_FILTER, aggregate, cloud, flavor, node, provider, scheduler

TENANT_FILTER = "AggregateMultiTenancyIsolation"
FABRICS = [node("elm", ["CUSTOM_FABRIC_A"]), node("fir", ["CUSTOM_FABRIC_B"]), node("oak", resources={"VGPU": 1})]
NEEDS_A = {"trait:CUSTOM_FABRIC_A": "required"}


def cause_of(a_cloud, specs, *filters, **request):
    return FixFinder(scheduler(a_cloud, *filters)).cause(BootRequest(flavor(specs), **request))


@pytest.mark.parametrize("other", [{"trait:CUSTOM_FABRIC_B": "required"}, {"resources:VGPU": "1"}, {AGG + "rack": "2"}])
def test_demands_that_no_host_meets_together_are_all_named(other):
    cause = cause_of(cloud(FABRICS, aggregate("two", "fir", {"rack": "2"})), NEEDS_A | other, SPECS_FILTER)
    assert "are each met by some host, but no host meets both" in cause.rejection.message
    assert all(key in cause.rejection.message and key in cause.fix.text for key in NEEDS_A | other)
    assert not cause.fix.typo


def test_a_demand_that_only_another_class_meets_does_not_cost_the_flavor_its_class():
    boot = BootRequest(flavor(NEEDS_A | {"resources:VGPU": "1"}))
    cause = FixFinder(scheduler(cloud(FABRICS))).cause(boot, among=frozenset({"elm"}))
    assert "trait:CUSTOM_FABRIC_A=required and resources:VGPU=1 are each met" in cause.rejection.message
    assert cause.fix.text == "remove resources:VGPU, or add hosts with VGPU"


def test_a_typo_is_corrected_but_never_to_what_the_flavor_has_already():
    typo = {"trait:CUSTOM_FABRIC_X": "required"}
    assert cause_of(cloud(FABRICS[:1]), typo).fix.text == "did you mean trait:CUSTOM_FABRIC_A?"
    cause = cause_of(cloud(FABRICS[:1]), NEEDS_A | typo)
    assert cause.fix.text.startswith("remove trait:CUSTOM_FABRIC_X") and "each met" not in cause.rejection.message


def test_an_image_or_a_named_host_does_not_cost_the_flavor_its_pin():
    by_image = cause_of(cloud(FABRICS), {"trait:CUSTOM_FABRIC_B": "required"}, image_properties=NEEDS_A)
    assert (by_image.rejection.hosts, by_image.fix.text.startswith("use another image")) == ({"fir"}, True)
    assert "meant for the hosts that meet trait:CUSTOM_FABRIC_A: use elm" in (
        cause_of(cloud(FABRICS), NEEDS_A, host="fir").fix.text
    )


def test_only_the_reservation_of_the_flavors_own_hosts_is_named():
    pools = [
        aggregate("open", "ash-01", {"pool": "open"}),
        aggregate("red", "ash-02", {"pool": "red", "filter_tenant_id": "a"}),
        aggregate("blue", "ash-03", {"pool": "blue", "filter_tenant_id": "b"}),
    ]
    cause = cause_of(
        cloud("ash-01 ash-02 ash-03", *pools), {AGG + "pool": "blue"}, TENANT_FILTER, SPECS_FILTER, project="c"
    )
    assert (cause.stage, cause.rejection.hosts, cause.fix.hosts) == (TENANT_FILTER, {"ash-03"}, {"ash-03"})
    assert cause.fix.text == "add the project to those that may use blue"


def test_a_fix_of_the_cloud_says_what_else_is_wrong():
    reserved = cloud([node("a", up=False)], aggregate("blue", "a", {"filter_tenant_id": "b"}))
    assert "That alone is not enough: ComputeFilter removes a" in cause_of(reserved, {}, TENANT_FILTER).fix.text


def test_a_machine_that_is_reserved_is_not_told_to_ask_for_less():
    specs = {"resources:CUSTOM_IRON": "1", "resources:VCPU": "0", "resources:MEMORY_MB": "0", "resources:DISK_GB": "0"}
    in_maintenance = Node("ironic", provider("m1", CUSTOM_IRON=Inventory(1, 1, reserved=1)))
    cause = cause_of(cloud([in_maintenance]), specs)
    assert cause.fix.text.startswith("all of the CUSTOM_IRON there is reserved")


def test_a_node_without_a_provider_is_not_blamed_for_the_inventory_that_it_lacks():
    nodes = [node("ash"), Node("oak", provider("oak.node"), has_provider=False)]
    world = cloud(nodes, aggregate("own", "oak", {"pool": "own"}))
    cause = cause_of(world, {AGG + "pool": "own"}, SPECS_FILTER)
    assert cause.rejection.kind == "no-provider" and cause.fix.text.endswith("if it does not")
    assert cause_of(world, NEEDS_A).rejection.kind == "missing-trait"


PINS = ({"trait:CUSTOM_OWN": "required"}, {AGG + "pool": "own"}, {"resources:CUSTOM_OWN": "1"})
OBSTACLES = ("zone", "tenant", "hint", "disabled", "down", "flavor-name", "isolated", "amount")


def own_hosts_behind(obstacles):
    """Return two hosts that meet every one of PINS, and their aggregate."""
    resources = {"CUSTOM_OWN": 1} | ({"MEMORY_MB": 1024} if "amount" in obstacles else {})
    state = {"enabled": "disabled" not in obstacles, "up": "down" not in obstacles}
    metadata = {"pool": "own"}
    metadata |= {"filter_tenant_id": "owner"} if "tenant" in obstacles else {}
    metadata |= {"instance_type": "another"} if "flavor-name" in obstacles else {}
    metadata |= {"trait:CUSTOM_KEY": "required"} if "isolated" in obstacles else {}
    nodes = [node(host, ["CUSTOM_OWN", "CUSTOM_KEY"], resources, **state) for host in ("own-1", "own-2")]
    return nodes, aggregate("own", "own-1 own-2", metadata, "annex" if "zone" in obstacles else "town")


def unrelated_hosts(rng):
    """Return hosts that meet none of PINS, each in an aggregate of its own."""
    extras = [{}, {"filter_tenant_id": "aaa"}, {"filter_tenant_id": "zzz"}, {"trait:CUSTOM_X": "required"}]
    extras.append({"instance_type": "x"})
    for name in rng.sample(["a", "b", "c", "x", "y", "z"], rng.randint(1, 6)):
        host = node(name, resources={"MEMORY_MB": rng.choice([512, 65536])}, up=rng.random() < 0.8)
        yield host, aggregate(name, name, {"pool": name} | rng.choice(extras), rng.choice(["town", "annex", "west"]))


def finder_for(obstacles, others, filters):
    nodes, own = own_hosts_behind(obstacles)
    members = ("own-1", "own-2") if "hint" in obstacles else ()
    world = cloud(
        [*nodes, node("plain"), *(host for host, _ in others)],
        own,
        aggregate("plain", "plain", zone="town"),
        *(group for _, group in others),
        servers=tuple(Server(host, host, "p", flavor(), host=host) for host in members),
        server_groups=(ServerGroup("g", "g", "anti-affinity", members),),
    )
    config = SchedulerConfig(True, default_schedule_zone="town", enable_isolated_aggregate_filtering=True)
    return FixFinder(Scheduler(world, replace(config, enabled_filters=tuple(filters))))


@pytest.mark.parametrize("seed", range(150))
def test_unrelated_aggregates_change_no_cause_and_the_fixes_lead_to_the_flavors_own_hosts(seed):
    rng = random.Random(seed)
    filters = ["ComputeFilter", "ServerGroupAntiAffinityFilter", "AggregateTypeAffinityFilter"]
    filters = rng.sample([*filters, TENANT_FILTER, SPECS_FILTER], 5)
    obstacles, others = set(rng.sample(OBSTACLES, rng.randint(1, 3))), list(unrelated_hosts(rng))
    boot = BootRequest(flavor(rng.choice(PINS)), "project", hints={"group": ["g"]})
    while obstacles:
        cause = finder_for(obstacles, others, filters).cause(boot)
        alone = finder_for(obstacles, [], filters).cause(boot)
        assert (cause.stage, cause.rejection.message, cause.fix) == (alone.stage, alone.rejection.message, alone.fix)
        assert cause.rejection.kind in obstacles and cause.rejection.hosts == {"own-1", "own-2"}
        obstacles.remove(cause.rejection.kind)
        after = finder_for(obstacles, others, filters).scheduler.place(boot).hosts
        assert cause.fix.hosts == after == (set() if obstacles else {"own-1", "own-2"})
        assert ("That alone is not enough" in cause.fix.text) == bool(obstacles)
