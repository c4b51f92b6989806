"""Lint and render agree on the scheduler settings that a catalog needs."""

import random

import pytest

from flavorctl.render.design import settings_advice
from tests.builders.lint_cases import AGG, classes, flavors, found, scheduler, specs
from tests.driver import catalog_of

SPECS = [
    {AGG + "rack": "a"},
    {AGG + "instance_type": "f0"},
    {"capabilities:cpu_info:arch": "x86_64"},
    {"hw:cpu_policy": "dedicated"},
    {"hw:mem_page_size": "large"},
    {"resources1:PCPU": "2"},
    {"pci_passthrough:alias": "nic:1"},
    {"group_policy": "none"},
]
METADATA = [
    "rack: a",
    "os_distro: windows",
    "instance_type: f0",
    "filter_tenant_id_1: abc",
    "max_instances_per_host: 5",
    "max_io_ops_per_host: 5",
    '"trait:CUSTOM_X": required',
    '"trait:CUSTOM_Y": forbidden',
]
CLASS_FIELDS = ["exclusive: true", "projects: [p]", "pinning: aggregate", "fill: pack"]


def random_sections(rng):
    chosen = {f"f{n}": rng.choice(["", "node_class: gpu, "]) + specs(**rng.choice(SPECS)) for n in range(3)}
    metadata = ", ".join(rng.sample(METADATA, 2))
    return (
        classes(gpu=", ".join(rng.sample(CLASS_FIELDS, 2))),
        f"aggregates: {{a: {{hosts: [gen-01], metadata: {{{metadata}}}}}}}",
        flavors(**chosen),
    )


def filter_off(folder, *sections):
    return [finding.message for finding in found(folder, *sections) if finding.rule == "filter-off"]


@pytest.mark.parametrize("seed", range(30))
def test_a_catalog_that_declares_renders_nova_conf_has_no_filter_off(tmp_path, seed):
    rng = random.Random(seed)
    sections = random_sections(rng)
    at_first = rng.choice(["", scheduler(), scheduler(limit_tenants_to_placement_aggregate=True)])
    conf = settings_advice(catalog_of(tmp_path, at_first, *sections)).nova_conf
    declared = scheduler(
        *conf.filters[1:],
        enable_isolated_aggregate_filtering=conf.isolates_aggregates,
        limit_tenants_to_placement_aggregate=conf.limits_tenants,
    )
    assert filter_off(tmp_path, declared, *sections) == []


@pytest.mark.parametrize("seed", range(30))
def test_render_enables_only_what_lint_finds_off(tmp_path, seed):
    sections = (scheduler(), *random_sections(random.Random(seed)))
    messages = filter_off(tmp_path, *sections)
    for setting in settings_advice(catalog_of(tmp_path, *sections)).needed_by:
        assert any(setting in message for message in messages), setting
