"""Properties of the model on random clouds. test_differential.py compares it with Nova."""

import random
from dataclasses import replace

import pytest

from flavorctl.model import UNKNOWN_DRIVER_TRAITS, UNKNOWN_RESOURCES, UNKNOWN_TRAITS, PciPool
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.settings.scheduler import SchedulerConfig
from tests.builders.nodes import aggregate, cloud, flavor, machine, node, provider, scheduler
from tests.builders.random_boots import random_boot
from tests.builders.random_clouds import ALIASES, PROJECTS, numa_cells, random_config, random_lab_setup, some

seeds = pytest.mark.parametrize("seed", range(12))


def as_nodes(shape):
    """Near enough to what the lab would make of a shape."""
    host, aliases = shape["name"], {product: name for name, product in ALIASES.items()}
    if "ironic" in shape:
        return [machine(host, f"m{index}", one["resource_class"]) for index, one in enumerate(shape["ironic"])]
    cells = shape.get("numa_cells") or [shape]
    sums = {
        name: sum(cell.get(key, 0) for cell in cells)
        for name, key in (("VCPU", "vcpus"), ("PCPU", "pcpus"), ("MEMORY_MB", "memory_mb"))
    }
    children = (
        provider(f"{host}-{index}", one["traits"], **one["resources"])
        for index, one in enumerate(shape.get("children", ()))
    )
    return [
        node(
            *(host, shape.get("traits", ()), sums | {"DISK_GB": shape["disk_gb"]}),
            children=tuple(children),
            capabilities={key: shape.get(key) for key in ("hypervisor_type", "hypervisor_version", "cpu_info")},
            numa_cells=numa_cells(shape),
            pci=tuple(
                PciPool(aliases[one["product_id"]], one["count"], one["numa_node"]) for one in shape.get("pci", ())
            ),
        )
    ]


def random_case(seed):
    rng = random.Random(seed)
    world = random_lab_setup(rng)
    aggregates = [aggregate(a["name"], " ".join(a["hosts"]), a["metadata"], a.get("zone")) for a in world.aggregates]
    hosts = cloud([one for shape in world.shapes for one in as_nodes(shape)], *aggregates, missing_from_placement="h0")
    config = random_config(rng, world)
    return rng, hosts, config, [replace(random_boot(rng, world, config), hints={}) for _ in range(60)]


def forget(rng, known):
    """The node with some of its facts taken away."""
    root, children = known.root, known.children
    unknown = set(some(rng, [UNKNOWN_RESOURCES, UNKNOWN_TRAITS, UNKNOWN_DRIVER_TRAITS, "DISK_GB"], 0.3))
    if UNKNOWN_RESOURCES in unknown:
        root = replace(root, inventories=dict(some(rng, root.inventories.items(), 0.7)))
        # A provider's traits go with it, so it can be forgotten only where traits are unknown too.
        children = tuple(some(rng, children, 0.5)) if UNKNOWN_TRAITS in unknown else children
    if "DISK_GB" in unknown:
        root = replace(root, inventories={name: one for name, one in root.inventories.items() if name != "DISK_GB"})
    if UNKNOWN_TRAITS in unknown:
        root = replace(root, traits=frozenset(some(rng, sorted(root.traits), 0.5)))
    if UNKNOWN_DRIVER_TRAITS in unknown:
        root = replace(root, traits=frozenset(trait for trait in root.traits if not trait.startswith("COMPUTE_")))
    hidden = dict(some(rng, [("numa_cells", None), ("pci", None), ("capabilities", {})], 0.3))
    return replace(known, root=root, children=children, unknown=frozenset(unknown), **hidden)


@seeds
def test_knowing_less_never_gives_a_wrong_answer(seed):
    rng, hosts, config, boots = random_case(seed)
    vague = replace(hosts, nodes=tuple(forget(rng, one) for one in hosts.nodes))
    exact, unsure = Scheduler(hosts, config), Scheduler(vague, replace(config, pci_aliases=None))
    # Where nova.conf's aliases are not declared, every alias is taken to exist.
    for boot in (boot for boot in boots if "fpga" not in boot.flavor.extra_specs.get("pci_passthrough:alias", "")):
        truth, guess = exact.place(boot), unsure.place(boot)
        assert guess.hosts <= truth.hosts <= guess.hosts | guess.undecided.keys(), boot
    assert any(unsure.place(boot).undecided for boot in boots)


@seeds
def test_an_undeclared_scheduler_allows_for_every_optional_stage(seed):
    _, hosts, config, boots = random_case(seed)
    prefilters = (
        "enable_isolated_aggregate_filtering",
        "limit_tenants_to_placement_aggregate",
        "image_metadata_prefilter",
    )
    filters = [name for name in config.enabled_filters if name not in SchedulerConfig().enabled_filters]
    exact = scheduler(hosts, *filters, **{name: getattr(config, name) for name in prefilters})
    unsure = Scheduler(hosts, SchedulerConfig())
    for boot in boots:
        for truth, guess in (
            (exact.place(boot), unsure.place(boot)),
            (exact.reach(boot.flavor), unsure.reach(boot.flavor)),
        ):
            assert guess.hosts <= truth.hosts <= guess.hosts | guess.undecided.keys(), boot


@seeds
def test_reach_is_the_union_over_projects(seed):
    rng, hosts, config, boots = random_case(seed)
    model = Scheduler(hosts, config)
    for boot in boots:
        granted = some(rng, [*PROJECTS, "p9"], 0.5)
        private = replace(boot.flavor, public=False, projects=frozenset(granted))
        for one, projects in ((boot.flavor, [*PROJECTS, "p9"]), (private, granted or [None])):
            assert model.reach(one).nodes == {
                name for each in projects for name in model.place(BootRequest(one, each)).nodes
            }


@seeds
def test_a_node_fares_the_same_among_others_as_alone(seed):
    _, hosts, config, boots = random_case(seed)
    model, alone = Scheduler(hosts, config), [replace(hosts, nodes=(one,)) for one in hosts.nodes]
    for boot in (replace(boot, zone=None, host=None) for boot in boots[:25]):
        if not (outcome := model.place(boot)).refused and not outcome.undecided:
            assert outcome.nodes == {name for one in alone for name in Scheduler(one, config).place(boot).nodes}


@seeds
def test_an_explanation_accounts_for_every_node_once(seed):
    _, hosts, config, boots = random_case(seed)
    model = Scheduler(hosts, config)
    for boot in boots:
        explanation = model.explain(boot)
        outcome = explanation.outcome
        assert outcome is model.place(boot)
        assert explanation.stages[-1].hosts == outcome.hosts | outcome.undecided.keys()
        if not outcome.refused and not outcome.undecided:
            named = [name for why in explanation.rejections for name in why.nodes]
            assert sorted([*named, *outcome.nodes]) == sorted(one.root.name for one in hosts.nodes)
        assert all(
            why.key in (None, *boot.flavor.extra_specs) for why in explanation.rejections if why.kind != "refused"
        )


def test_requests_that_no_stage_tells_apart_share_one_outcome():
    model = scheduler(cloud("a b"))
    flavors = [flavor({"billing:id": str(index)}, ram=512 * (1 + index % 3), name=f"f{index}") for index in range(50)]
    assert all(model.reach(one) is model.reach(flavors[0]) for one in flavors)


def test_equal_outcomes_are_one_dict_key():
    first, second = (scheduler(cloud("a b"), "SiteFilter").reach(flavor()) for _ in range(2))
    other = scheduler(cloud("a b"), "OtherFilter").reach(flavor())
    assert first is not second
    assert len({first, second, other}) == 2
    assert first.possible_hosts == {"a", "b"}


def test_a_cloud_without_hosts():
    model = scheduler(cloud([]))
    assert not model.reach(flavor()).hosts
    assert model.explain(BootRequest(flavor({"hw:numa_nodes": "3"}))).outcome.refused
