"""The ways onto hosts, case by case, and against asking the scheduler about each project and each request."""

import itertools
import os
import random
from dataclasses import replace

import pytest

from flavorctl.access import CloudAccess, all_available
from flavorctl.model import Inventory, NumaCell
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.settings.scheduler import DEFAULT_FILTERS, SchedulerConfig
from tests.builders.nodes import AGG, SPECS_FILTER, aggregate, cloud, flavor, machine, node, provider

TENANT_FILTER = "AggregateMultiTenancyIsolation"
A, B = "trait:CUSTOM_A", "trait:CUSTOM_B"


def settings(*filters, **options):
    options = {"enable_isolated_aggregate_filtering": True, **options}
    return SchedulerConfig(True, enabled_filters=(*DEFAULT_FILTERS, *filters), **options)


def ways(a_cloud, a_flavor, config=None, project="p"):
    """What each request adds, with its hosts. An undecided host has a question mark."""
    access, found = CloudAccess(replace(a_cloud, flavors={"f": a_flavor}), config or settings()), {}
    for way in access.of_project(project, "f"):
        added = " ".join([*way.image_properties, *["volume"] * way.volume_backed])
        found.setdefault(added, []).extend(host + "?" * (host in way.undecided) for host in way.hosts)
    return {added: " ".join(sorted(hosts)) for added, hosts in found.items()}


def overlapping():
    both = ["CUSTOM_A", "CUSTOM_B"]
    nodes = [node("a", both), node("ab", both), node("b", both), node("plain")]
    return cloud(nodes, aggregate("x", "a ab", {A: "required"}), aggregate("y", "ab b", {B: "required"}))


def test_an_image_needs_the_traits_of_all_aggregates_of_a_host():
    assert ways(overlapping(), flavor()) == {"": "plain", A: "a", B: "b", f"{A} {B}": "ab"}


def test_no_image_gets_round_a_forbidden_trait():
    assert ways(overlapping(), flavor({A: "forbidden"})) == {"": "plain"}


def test_an_image_adds_only_what_the_flavor_lacks():
    gpu = node("gpu", ["CUSTOM_B"], children=(provider("card", ["CUSTOM_A"], VGPU=2),))
    isolated = cloud([gpu], aggregate("x", "gpu", {A: "required", B: "required"}))
    assert ways(isolated, flavor({"resources1:VGPU": "1", "trait1:CUSTOM_A": "required"})) == {B: "gpu"}


def test_isolation_goes_by_the_members_in_placement():
    drifted = cloud([node("a", ["CUSTOM_A"])], aggregate("x", "a", {A: "required"}))
    assert ways(replace(drifted, aggregates={"x": aggregate("x", "", {A: "required"})}), flavor()) == {A: "a"}


def test_pinning_a_volume_and_a_trait_combine():
    pinned = {"VCPU": 0, "PCPU": 8}
    nodes = [node("pcpu", [], pinned), node("small", [], {"DISK_GB": 5})]
    nodes.append(node("all", ["CUSTOM_A"], pinned | {"DISK_GB": 5}))
    hosts = cloud(nodes, aggregate("x", "all", {A: "required"}))
    assert ways(hosts, flavor()) == {"volume": "small", "hw_cpu_policy": "pcpu", f"hw_cpu_policy {A} volume": "all"}
    assert ways(hosts, flavor({"hw:cpu_policy": "shared"}, ephemeral=6)) == {}


def test_an_image_mends_a_flavor_that_lacks_pinning():
    assert ways(cloud("a"), flavor({"hw:cpu_thread_policy": "prefer"})) == {"hw_cpu_policy": "a"}


def test_an_image_spreads_a_guest_over_cells():
    hosts = cloud([node("a", [], {"PCPU": 8}, numa_cells=(NumaCell(0, 8192, 4),) * 2)])
    large = flavor({"hw:cpu_policy": "dedicated"}, vcpus=6)
    assert ways(hosts, large, settings("NUMATopologyFilter")) == {"hw_numa_nodes": "a"}


def test_an_image_with_a_trait_also_suits_encrypted_memory():
    sev = node("a", ["CUSTOM_A", "HW_CPU_X86_AMD_SEV"], {"MEM_ENCRYPTION_CONTEXT": 4})
    found = ways(cloud([sev], aggregate("x", "a", {A: "required"})), flavor({"hw:mem_encryption": "true"}))
    assert found == {f"{A} hw_firmware_type hw_machine_type": "a"}


def test_a_member_boots_a_flavor_without_a_disk_from_a_volume():
    assert ways(cloud("a"), flavor(disk=0)) == {"volume": "a"}


def test_maintenance_and_the_default_zone_close_no_host():
    hosts = cloud([node("a", enabled=False), node("b", up=False), node("c")], aggregate("z", "c", zone="az1"))
    assert ways(hosts, flavor(), settings(default_schedule_zone="az1")) == {"": "a b c"}


def test_a_host_that_depends_on_a_lease_or_a_listed_image_is_undecided():
    hosts = cloud("a b", aggregate("freepool", "b"))
    assert ways(hosts, flavor(), settings("BlazarFilter")) == {"": "a b?"}
    isolated = settings("IsolatedHostsFilter", isolated_hosts=("b",))
    assert ways(hosts, flavor(), isolated) == {"": "a"}
    assert ways(hosts, flavor(), replace(isolated, isolated_images=("id",))) == {"": "a b?"}


def test_a_filter_that_raises_on_one_host_does_not_close_the_others():
    hosts = cloud("a b", aggregate("x", "a", {"gen": "4"}, "az1"), aggregate("y", "b", {"gen": "new"}))
    assert ways(hosts, flavor({AGG + "gen": ">= 3"}), settings(SPECS_FILTER)) == {"": "a?"}


def test_without_the_settings_only_placement_closes_a_host():
    nodes = [node("kept"), node("isolated", ["CUSTOM_A"]), node("open"), node("tiny", [], {"MEMORY_MB": 1})]
    hosts = cloud(nodes, aggregate("x", "kept", {"filter_tenant_id": "q"}), aggregate("y", "isolated", {A: "required"}))
    assert ways(hosts, flavor(), SchedulerConfig()) == {"": "isolated? kept? open", A: "isolated"}
    other_host = flavor({"capabilities:host": "elsewhere"})
    assert ways(cloud([node("a", capabilities={"host": "a"})]), other_host, SchedulerConfig()) == {"": "a?"}


def test_the_machines_of_one_ironic_service_are_told_apart():
    gold, iron = machine("ironic", "m1", "CUSTOM_GOLD"), machine("ironic", "m2", "CUSTOM_IRON")
    nothing_else = {f"resources:{name}": "0" for name in ("VCPU", "MEMORY_MB", "DISK_GB")}
    flavors = {"f": flavor({"resources:CUSTOM_GOLD": "1", **nothing_else})}
    access = CloudAccess(cloud([gold, iron], flavors=flavors), settings())
    assert [way.hosts for way in access.onto_nodes([gold])] == [{"ironic"}]
    assert list(access.onto_nodes([iron])) == []


PROJECTS = ["p1", "p2", "p3", "p4"]
TRAITS = ["CUSTOM_A", "CUSTOM_B"]
METADATA = [
    *({f"trait:{trait}": "required"} for trait in TRAITS),
    {"filter_tenant_id": "p1"},
    {"filter_tenant_id": "p1,p2"},
    {"filter_tenant_id_2": "p2", "filter_tenant_id_3": "p3"},
    {"filter_tenant_id": ""},
    {"pool": "a"},
    {"hw_cpu_policy": "shared"},
]
SPECS = [
    {A: "required"},
    {B: "forbidden"},
    {AGG + "pool": "a"},
    {"hw:cpu_policy": "dedicated"},
    {"hw:cpu_policy": "shared"},
    {"hw:cpu_thread_policy": "isolate"},
    {"resources1:VCPU": "1", "resources:MEMORY_MB": "0", "resources:DISK_GB": "0"},
]


def random_cloud(rng):
    def some(items, chance):
        return [item for item in items if rng.random() < chance]

    sizes = [{}, {}, {"VCPU": 0, "PCPU": 8}, {"PCPU": Inventory(4, 4)}, {"DISK_GB": 5}, {"MEMORY_MB": 1024}]
    nodes = [node(f"h{n}", some(TRAITS, 0.6), rng.choice(sizes) | rng.choice(sizes)) for n in range(7)]
    hosts = [each.host for each in nodes]
    aggregates = [aggregate(f"a{n}", " ".join(some(hosts, 0.3)), one) for n, one in enumerate(some(METADATA, 0.6))]
    flavors = {}
    for name in ("f1", "f2", "f3"):
        specs = {key: value for one in some(SPECS, 0.15) for key, value in one.items()}
        grants = frozenset(some(PROJECTS, 0.5)) if rng.random() < 0.4 else None
        flavors[name] = flavor(specs, name=name, public=grants is None, projects=grants or frozenset())
    config = settings(
        *some([TENANT_FILTER, SPECS_FILTER, "AggregateImagePropertiesIsolation"], 0.7),
        enable_isolated_aggregate_filtering=rng.random() < 0.8,
        limit_tenants_to_placement_aggregate=rng.random() < 0.4,
        placement_aggregate_required_for_tenants=rng.random() < 0.2,
    )
    drifted = " ".join(some(hosts, 0.1))
    return cloud(nodes, *aggregates, missing_from_placement=drifted, flavors=flavors), config


def every_request(a_flavor, project):
    options = [(A, "required"), (B, "required"), ("hw_cpu_policy", "dedicated")]
    for volume, *chosen in itertools.product([False, True], repeat=4):
        image = dict(itertools.compress(options, chosen))
        yield BootRequest(a_flavor, project, image_properties=image, volume_backed=volume)


@pytest.mark.parametrize("declared", [True, False])
def test_the_ways_agree_with_asking_about_every_project_and_request(declared):
    landings = 0
    for seed in range(int(os.environ.get("FLAVORCTL_ACCESS_CLOUDS", "25"))):
        a_cloud, config = random_cloud(random.Random(seed))
        config = config if declared else SchedulerConfig()
        access, scheduler = CloudAccess(a_cloud, config), Scheduler(all_available(a_cloud), config)
        some_hosts = frozenset({"h1", "h2", "h5"})
        onto_some = list(access.onto_nodes([node for node in a_cloud.nodes if node.host in some_hosts]))
        for (name, a_flavor), project in itertools.product(a_cloud.flavors.items(), PROJECTS):
            stands_for = project if project in access.every_project or not a_flavor.public else None
            outcomes = [scheduler.place(boot) for boot in every_request(a_flavor, project)]
            possible = frozenset().union(*(each.possible_hosts for each in outcomes))
            accepted = frozenset().union(*(each.hosts for each in outcomes))
            for found, among in (
                (list(access.of_project(project, name)), a_cloud.hosts),
                ([way for way in access.with_flavor(name) if stands_for in way.projects], a_cloud.hosts),
                ([w for w in onto_some if w.flavor is a_flavor and stands_for in w.projects], some_hosts),
            ):
                assert {host for way in found for host in way.hosts} == possible & among, seed
                assert {host for way in found for host in way.hosts - way.undecided} == accepted & among, seed
                for way in found:
                    boot = BootRequest(a_flavor, project, None, None, way.image_properties, {}, way.volume_backed)
                    assert way.hosts - way.undecided <= scheduler.place(boot).hosts, seed
                    landings += 1
    assert landings > 100
