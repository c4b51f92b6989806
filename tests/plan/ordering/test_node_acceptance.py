"""The order's own checks of aggregates and traits must agree with the scheduler model."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from flavorctl.model import Aggregate, Flavor
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.filters.known import FILTERS_BY_NAME, reads_aggregate_metadata
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.ordering.flavor_versions import FlavorVersions
from flavorctl.plan.ordering.host_writes import HostWrites
from flavorctl.plan.ordering.node_acceptance import NodeAcceptance, versions_fitting_hardware
from flavorctl.plan.ordering.scheduler_inputs import SchedulerInputs
from flavorctl.plan.ordering.version_sets import VersionIndex
from tests.builders.plans import PROJECTS, bare_cloud
from tests.builders.random_clouds import some

TRAITS = ("CUSTOM_NODE_CLASS_A", "CUSTOM_NODE_CLASS_B", "STORAGE_DISK_SSD")
FILTERS = (
    "AggregateInstanceExtraSpecsFilter",
    "AggregateMultiTenancyIsolation",
    "AggregateTypeAffinityFilter",
    "AggregateNumInstancesFilter",
    "AggregateIoOpsFilter",
)
METADATA = {
    "tier": ("gold", "silver", "gold, silver"),
    "group_policy": ("none,isolate",),
    "filter_tenant_id": ("web", "web,ml", "", " web"),
    "filter_tenant_id_2": ("ml", "hr"),
    "instance_type": ("f0", "f1, f2"),
    "max_instances_per_host": ("0", "5", "many"),
    "max_io_ops_per_host": ("0", "5"),
} | {f"trait:{trait}": ("required", "required", "forbidden") for trait in TRAITS}
SPECS = {
    "aggregate_instance_extra_specs:tier": ("gold", "s!= gold", "<or> silver <or> tin"),
    "group_policy": ("none",),
} | {f"trait:{trait}": ("required", "forbidden") for trait in TRAITS}


def keys(rng, choices, share):
    return {key: rng.choice(choices[key]) for key in some(rng, choices, share)}


def random_cloud(rng):
    cloud = bare_cloud()
    hosts = [node.host for node in cloud.nodes]
    aggregates = {
        name: Aggregate(name, frozenset(some(rng, hosts, 0.4)), keys(rng, METADATA, 0.15), rng.choice((None, "az1")))
        for name in ("x", "y", "z")
    }
    nodes = []
    for node in cloud.nodes:
        in_placement = some(rng, [name for name in aggregates if node.host in aggregates[name].hosts], 0.9)
        root = replace(node.root, traits=frozenset(some(rng, TRAITS, 0.6)), aggregates=frozenset(in_placement))
        nodes.append(replace(node, root=root))
    flavors = {}
    for name in ("f0", "f1", "f2", "f3"):
        public = rng.random() < 0.6
        grants = frozenset(() if public else some(rng, PROJECTS, 0.4))
        flavors[name] = Flavor(name, 1, 512, public=public, projects=grants, extra_specs=keys(rng, SPECS, 0.25))
    return replace(cloud, aggregates=aggregates, nodes=tuple(nodes), flavors=flavors, traits=frozenset(TRAITS))


def random_config(rng):
    return SchedulerConfig(
        declared=True,
        nova=rng.choice((29, 34)),
        enabled_filters=("ComputeFilter", *some(rng, FILTERS, 0.7)),
        enable_isolated_aggregate_filtering=rng.random() < 0.6,
        limit_tenants_to_placement_aggregate=rng.random() < 0.4,
        placement_aggregate_required_for_tenants=rng.random() < 0.2,
        default_schedule_zone=rng.choice((None, None, None, "az1")),
    )


def test_each_node_takes_the_flavors_and_projects_that_the_model_says():
    answers = Counter()
    for seed in range(200):
        rng = random.Random(seed)
        cloud, config = random_cloud(rng), random_config(rng)
        inputs, scheduler = SchedulerInputs(Declarations(config), cloud, cloud), Scheduler(cloud, config)
        index = VersionIndex([FlavorVersions(flavor, flavor) for flavor in cloud.flavors.values()])
        acceptance, host_writes = NodeAcceptance(index, inputs, config), HostWrites((), inputs, in_parts=False)
        for node, fitting in enumerate(versions_fitting_hardware(index, inputs)):
            host = cloud.nodes[node].host
            accepted, projects = acceptance.accepted(host_writes.state(node, 0)[0])
            for versions in index.flavors:
                flavor, taken = versions.old, bool(accepted & fitting & index.all_of(versions))
                assert taken == (host in scheduler.reach(flavor).hosts), (seed, host, flavor)
                answers[taken] += 1
                for project in (PROJECTS if flavor.public else flavor.projects) if taken else ():
                    only_for_it = acceptance.users_of(replace(flavor, public=False, projects=frozenset({project})))
                    placed = scheduler.place(BootRequest(flavor, project=project)).hosts
                    assert bool(projects & only_for_it) == (host in placed), (seed, host, project)
    assert min(answers[True], answers[False]) > 300


@pytest.mark.parametrize(
    ("value", "settings"),
    [
        ("", {"enabled_filters": ("AggregateMultiTenancyIsolation",)}),
        (" web", {"limit_tenants_to_placement_aggregate": True, "placement_aggregate_required_for_tenants": True}),
    ],
)
def test_a_tenant_key_that_names_no_project_closes_its_hosts(value, settings):
    config, flavor, cloud = SchedulerConfig(declared=True, **settings), Flavor("any", 1, 512), bare_cloud(["h1"])
    node = replace(cloud.nodes[0], root=replace(cloud.nodes[0].root, aggregates=frozenset({"x"})))
    aggregate = Aggregate("x", frozenset({"h1"}), {"filter_tenant_id": value})
    cloud = replace(cloud, nodes=(node,), aggregates={"x": aggregate}, flavors={"any": flavor})
    inputs = SchedulerInputs(Declarations(config), cloud, cloud)
    state, _ = HostWrites((), inputs, in_parts=False).state(0, 0)
    accepted = NodeAcceptance(VersionIndex([FlavorVersions(flavor, flavor)]), inputs, config).accepted(state)
    assert not Scheduler(cloud, config).reach(flavor).hosts
    assert not accepted.versions


def test_every_filter_that_reads_metadata_is_compared():
    """A new one needs a check in NodeAcceptance, and then its name in FILTERS and its keys in METADATA and SPECS."""
    about_images = {"AggregateImagePropertiesIsolation"}  # the guarantees are about flavors, whatever the image
    assert set(filter(reads_aggregate_metadata, FILTERS_BY_NAME)) - about_images == set(FILTERS)
