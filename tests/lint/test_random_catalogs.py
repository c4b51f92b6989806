"""Compare lint's findings and fixes with the scheduler model, on random catalogs."""

import random
from typing import get_args

import pytest

from flavorctl.catalog.desired import desired_cloud
from flavorctl.explain.fixes import FixFinder
from flavorctl.explain.proposals import KnownNames, propose
from flavorctl.lint.run import lint
from flavorctl.model import Flavor
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.outcome import Kind, Rejection
from tests.builders.lint_cases import AGG, FILTER, TENANTS, flavors, scheduler, specs
from tests.driver import catalog_of

CELLS = "dedicated_cpus: 16, numa_cells: 2, huge_pages: {1GiB: 8}, pci: [{alias: nic, numa_cell: 0}]"
EXTRAS = ["", CELLS, "devices: [{resources: {VGPU: 2}, count: 2}]", "traits: [STORAGE_DISK_SSD], numa_cells: 0"]
SPECS = [
    {"resources:VGPU": 1},
    {"resources:VGPU": 3},
    {"resources:CUSTOM_NONE": 1},
    {"resources1:VGPU": 2, "resources2:VGPU": 1, "group_policy": "isolate"},
    {"resources1:VGPU": 1, "resources2:VGPU": 1},
    {"trait:STORAGE_DISK_SSD": "required"},
    {"trait:STORAGE_DISK_SSD": "forbidden"},
    {"trait1:STORAGE_DISK_SSD": "required"},
    {AGG + "rack": "A"},
    {AGG + "rack": "s!= a"},
    {AGG + "rack": ">= 3"},
    {AGG + "racks": "a"},
    {"note": "x"},
    {"hw:cpu_policy": "dedicated"},
    {"hw:mem_page_size": "1GB"},
    {"hw:numa_nodes": 4},
    {"pci_passthrough:alias": "nic:2"},
    {"capabilities:vcpus_total": ">= 99"},
]


def random_catalog(rng):
    filters = [FILTER, TENANTS, "NUMATopologyFilter", "PciPassthroughFilter", "ComputeCapabilitiesFilter"]
    options = ["enable_isolated_aggregate_filtering", "limit_tenants_to_placement_aggregate"]
    settings = scheduler(*rng.sample(filters, 4), **{name: rng.random() < 0.4 for name in options})
    lines = [settings if rng.random() < 0.8 else "", "node_classes:"]
    for name in "abc":
        options = rng.sample(
            ["exclusive: true", "projects: [p]", "pinning: aggregate", "fill: pack", "headroom: 5%"], 2
        )
        hardware = f"hardware: {{vcpus: 16, ram: 64GiB, disk: 500, {rng.choice(EXTRAS)}}}"
        lines.append(f"  {name}: {{hosts: [{name}1, {name}2], {', '.join(options)}, {hardware}}}")
    fields = {
        f"f{n}": rng.choice(["", "node_class: a, ", "node_class: b, ", "node_class: c, "])
        + rng.choice(["", "", "projects: [p, q], ", "projects: [q], "])
        + rng.choice(["vcpus: 4, ", "vcpus: 12, ", "vcpus: 4, ram: 64GiB, "])
        + specs(**{key: value for part in rng.sample(SPECS, rng.randrange(3)) for key, value in part.items()})
        for n in range(25)
    }
    return "\n".join([*lines, "aggregates: {r: {hosts: [a1, b1], metadata: {rack: a}}}", flavors(**fields)])


@pytest.mark.parametrize("seed", range(12))
def test_a_flavor_without_a_host_is_never_passed_and_one_with_a_host_never_reported(tmp_path, seed):
    catalog = catalog_of(tmp_path, random_catalog(random.Random(seed)))
    cloud = desired_cloud(catalog)
    advisor, findings = FixFinder(Scheduler(cloud, catalog.scheduler, any_project=True)), lint(catalog, cloud)
    for name, flavor in cloud.flavors.items():
        errors = {one.rule for one in findings if one.subject == ("flavor", name) and one.severity == "error"}
        outcome = advisor.scheduler.reach(flavor)
        if outcome.hosts or outcome.undecided:
            assert "no-host" not in errors
        else:
            assert errors, name
            assert "None" not in advisor.cause(BootRequest(flavor)).fix.text


@pytest.mark.parametrize("kind", get_args(Kind))
def test_every_kind_of_rejection_has_a_fix_that_is_no_guess(kind):
    why = Rejection(kind, "", "a:b", subject="b", wanted="2")
    boot = BootRequest(Flavor("f", 1, 512, extra_specs={"a:b": "2"}))
    assert not list(propose(why, boot, KnownNames(frozenset(), frozenset())))[-1].is_guess
