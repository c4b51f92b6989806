from dataclasses import replace

import pytest

from tests.builders.lint_cases import (
    AGG,
    FILTER,
    TENANTS,
    cloud_of,
    flavors,
    found,
    kinds,
    no_errors,
    only,
    scheduler,
    spec,
    specs,
    underlined,
)
from tests.driver import REPOSITORY, lint

ZEROS = {"resources:VCPU": 0, "resources:MEMORY_MB": 0, "resources:DISK_GB": 0}
ONE = {"resources:CUSTOM_HV_M1024": 1}


def metal(fields="", resource_class="hv.m1024"):
    return f"node_classes:\n  hv: {{hosts: [ironic], resource_class: {resource_class}, {fields}}}"


def test_a_class_is_all_that_a_flavor_needs(tmp_path):
    assert found(tmp_path, metal("exclusive: true"), flavors(b="node_class: hv, ram: 1TiB")) == []


def test_a_misspelt_zero_gives_one_error(tmp_path):
    misspelt = specs(**ONE, **{"resources:VCPUS": 0, "resources:MEMORY_MB": 0, "resources:DISK_GB": 0})
    error = only(found(tmp_path, metal(), flavors(b=misspelt)), "error", "unknown-resource-class")
    assert "resources:VCPU" in error.suggestion


@pytest.mark.parametrize(
    ("hosts", "fields", "lacking"),
    [
        (metal(), specs(**ONE), "resources:VCPU=0 and resources:MEMORY_MB=0 and resources:DISK_GB=0"),
        ("", specs(**ONE, **{"resources:VCPU": 0}), "resources:MEMORY_MB=0 and resources:DISK_GB=0"),
        (metal(), "node_class: hv, " + spec("resources:VCPU", 2), "resources:VCPU=0"),
    ],
)
def test_missing_zeros_are_one_error(tmp_path, hosts, fields, lacking):
    assert f"without {lacking}," in only(found(tmp_path, hosts, flavors(b=fields)), "error", "bare-metal-zeros").message


def test_a_virtual_machine_with_a_custom_class_is_not_bare_metal(tmp_path):
    virtual = flavors(v=specs(**{"resources:CUSTOM_MIG": 2, "resources:DISK_GB": 0, "hw_rng:allowed": "true"}))
    assert kinds(found(tmp_path, virtual)) == [("note", "placement-unknown")]


@pytest.mark.parametrize("fields", ["node_class: hv, ", ""])
def test_a_machine_is_one_unit(tmp_path, fields):
    two = specs(**ZEROS, **{"resources:CUSTOM_HV_M1024": 2})
    error = only(found(tmp_path, metal(), flavors(b=fields + two)), "error", "bare-metal-amount")
    assert (underlined(error), error.replacement) == ("2", "1")


def test_a_machine_has_one_class(tmp_path):
    both = specs(**ZEROS, **ONE, **{"resources:CUSTOM_OTHER": 1})
    only(found(tmp_path, flavors(b=both)), "error", "bare-metal-amount")


def test_a_near_class_is_told_the_one_on_offer(tmp_path):
    cloud = cloud_of(tmp_path, metal())
    by_hand = flavors(b=specs(**ZEROS, **{"resources:CUSTOM_HV_M1048": 1}))
    for findings in (found(tmp_path, metal(), by_hand), found(tmp_path, by_hand, cloud=cloud)):
        assert only(findings, "error", "no-host").suggestion == "did you mean resources:CUSTOM_HV_M1024?"
    findings = found(tmp_path, metal(resource_class="hv.m1048"), flavors(b="node_class: hv"), cloud=cloud)
    assert "CUSTOM_HV_M1024" in only(findings, "error", "bare-metal-class").suggestion


def test_two_classes_that_normalise_alike(tmp_path):
    twin = metal() + "\n  twin: {hosts: [ironic], resource_class: HV--m1024}"
    findings = found(tmp_path, twin, flavors(a="node_class: hv", b="node_class: twin"))
    assert underlined(only(findings, "error", "bare-metal-class")) == "HV--m1024"


def test_a_doubled_prefix_is_a_warning(tmp_path):
    findings = found(tmp_path, metal(resource_class="CUSTOM_X"), flavors(b="node_class: hv"))
    assert "CUSTOM_CUSTOM_X" in only(findings, "warning", "bare-metal-class").message


def test_tuning_and_aggregate_specs_are_warnings(tmp_path):
    tuned = flavors(b="node_class: hv, " + specs(**{"hw:cpu_sockets": 1, AGG + "node_class": "hv"}))
    assert kinds(found(tmp_path, scheduler(FILTER), metal("pinning: aggregate"), tuned)) == [
        ("warning", "bare-metal-aggregate"),
        ("warning", "bare-metal-aggregate"),
        ("warning", "bare-metal-tuning"),
    ]


def test_a_reservation_for_projects_closes_the_whole_service(tmp_path):
    two = metal("projects: [hpc]") + "\n  small: {hosts: [ironic], resource_class: small}"
    findings = found(tmp_path, scheduler(TENANTS), two, flavors(a="node_class: hv", b="node_class: small"))
    assert "also closes small" in only(findings, "warning", "bare-metal-aggregate").message


def test_machines_in_use_or_maintenance_are_no_fault(tmp_path):
    cloud = cloud_of(tmp_path, metal())
    (node,) = cloud.nodes
    reserved = {name: replace(one, reserved=1) for name, one in node.root.inventories.items()}
    cloud = replace(cloud, nodes=(replace(node, root=replace(node.root, inventories=reserved)),))
    assert found(tmp_path, metal(), flavors(b="node_class: hv"), cloud=cloud) == []


def test_a_class_without_hosts_is_every_machine_of_its_kind(tmp_path):
    hostless = "node_classes: {hv: {resource_class: hv.m1024}}"
    assert found(tmp_path, hostless, flavors(b="node_class: hv"), cloud=cloud_of(tmp_path, metal())) == []


def test_a_service_with_no_machines_yet_is_a_warning(tmp_path):
    cloud = replace(cloud_of(tmp_path, metal()), nodes=(), idle_hosts=frozenset({"ironic"}))
    only(no_errors(found(tmp_path, metal(), flavors(b="node_class: hv"), cloud=cloud)), "warning", "empty-class")


def test_ironic_would_wipe_a_class_trait(tmp_path):
    by_trait = flavors(b="node_class: hv, " + specs(**ZEROS, **ONE))
    findings = found(tmp_path, "node_classes: {hv: {hosts: [ironic]}}", by_trait, cloud=cloud_of(tmp_path, metal()))
    only(findings, "warning", "bare-metal-trait")


@pytest.mark.parametrize("name", ["bare-metal", "nfv"])
def test_the_shipped_catalogs_are_clean(name):
    assert lint(REPOSITORY / "catalogs" / name) == []
