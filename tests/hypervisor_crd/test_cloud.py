import copy
from fractions import Fraction

import pytest
import yaml

from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.hypervisor_crd.cloud import cloud_of, drift
from flavorctl.hypervisor_crd.objects import read_objects
from flavorctl.hypervisor_crd.schema import parse_quantity
from flavorctl.model import UNKNOWN_TRAITS, Aggregate, Cloud, Inventory, Node, NumaCell, Provider
from flavorctl.nova.scheduler.filters.known import TENANT_FILTER
from tests.builders.other_tools import import_file, imported, nova_conf, refusal, save
from tests.driver import REPOSITORY, errors, flavorctl, lint, write_catalog

SAMPLE = REPOSITORY / "examples/hypervisors.yaml"
GENERAL = yaml.safe_load(SAMPLE.read_text())["items"][0]
PROJECT = "0d00000000004000800000000000ab01"


def read_hypervisors(path):
    return cloud_of(read_objects(path))


def hypervisor(name="h1", spec=(), labels=(), **status):
    made = copy.deepcopy(GENERAL)
    made["metadata"] = {"name": name, "labels": dict(labels)}
    return made | {"spec": made["spec"] | dict(spec), "status": made["status"] | status}


def listed(*items):
    return {"apiVersion": "v1", "kind": "List", "items": list(items)}


def node_of(folder, **fields):
    return read_hypervisors(save(folder, hypervisor(**fields))).nodes[0]


def test_the_sample_reads_under_novas_names():
    cloud = read_hypervisors(SAMPLE)
    arm, general, _ = cloud.nodes
    assert general.root.inventories == {
        "VCPU": Inventory(64, 64, ratio=4, used=24),
        "MEMORY_MB": Inventory(515071, 515071, used=96 * 1024),
    }
    assert general.numa_cells == (NumaCell(32, 257023), NumaCell(32, 258047))
    assert general.capabilities["hypervisor_type"] == "QEMU" and general.capabilities["hypervisor_version"] == 9002000
    assert (arm.capabilities["hypervisor_type"], arm.capabilities["cpu_info"]) == ("CH", {"arch": "aarch64"})
    assert general.enabled and not arm.enabled and "DISK_GB" in general.unknown
    assert sorted(cloud.aggregates) == ["az-a", "az-b", "general", "gpu"]
    zone = cloud.aggregates["az-a"]
    assert (zone.hosts, zone.availability_zone, zone.metadata) == ({"gp-a-01", "gpu-a-01"}, "az-a", {})


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        *{"64": 64, "1Ki": 1024, "1.5Gi": 3 * 2**29, "1Ei": 2**60, "2k": 2000, "1E": 10**18, "1E3": 1000}.items(),
        *{"1500m": Fraction(3, 2), "12e-1": Fraction(6, 5), "-1": None, "1GB": None, "1e999999": None}.items(),
    ],
)
def test_quantities(text, amount):
    assert parse_quantity(text) == amount


def test_every_form_of_list_reads_the_same(tmp_path):
    one, two = hypervisor("h1"), hypervisor("h2")
    bare = [{key: value for key, value in each.items() if key != "kind"} for each in (one, two)]
    expected = read_hypervisors(save(tmp_path, listed(one, {"kind": "Node"}, two)))
    assert [node.host for node in expected.nodes] == ["h1", "h2"]
    for content in ({"kind": "HypervisorList", "items": bare}, yaml.safe_dump_all([two, one])):
        assert read_hypervisors(save(tmp_path, content)) == expected


def test_an_older_operators_aggregates_are_names(tmp_path):
    old = hypervisor(labels={"topology.kubernetes.io/zone": "az-a"}, aggregates=["general", "az-a"])
    result = imported(tmp_path, "hypervisor-crd", old)
    assert result.catalog.aggregates["az-a"].availability_zone == "az-a"
    assert result.left("any metadata of az-a, general")
    assert not result.catalog.aggregates["general"].manage_metadata


def test_the_architecture_has_three_places(tmp_path):
    assert node_of(tmp_path, capabilities={"arch": "s390x"}).capabilities["cpu_info"] == {"arch": "s390x"}
    assert node_of(tmp_path, capabilities={"cpuArch": "unknown"}).capabilities["cpu_info"] == {"arch": "x86_64"}


def test_what_is_not_reported_is_unknown_and_never_zero(tmp_path):
    blank = {"capacity": None, "capabilities": {"cpus": "0", "memory": "0", "cpuArch": "unknown"}, "traits": []}
    node = node_of(tmp_path, **blank, cells=[{"cellID": 0}], domainCapabilities={}, hypervisorVersion="unknown")
    assert {"VCPU", "MEMORY_MB", UNKNOWN_TRAITS} <= node.unknown
    assert (node.root.inventories, node.numa_cells, node.capabilities) == ({}, None, {"host": "h1"})


def test_an_empty_cell_makes_the_topology_unknown(tmp_path):
    assert node_of(tmp_path, cells=[None, GENERAL["status"]["cells"][1]]).numa_cells is None


def test_effective_capacity_wins_over_a_ratio_that_is_not_in_force_yet(tmp_path):
    assert node_of(tmp_path, effectiveCapacity={"cpu": "128"}).root.inventories["VCPU"].ratio == 2
    node = node_of(tmp_path, spec={"overcommit": {"cpu": 1.1}}, effectiveCapacity={"cpu": "70"})
    assert node.root.inventories["VCPU"].ratio == 1.1


def test_drift_is_reported_in_both_directions(tmp_path):
    stale = [{"name": "general", "metadata": {"node_class": "old"}}, GENERAL["status"]["aggregates"][1]]
    changing = hypervisor("h3", {"aggregates": ["az-a", "new"], "customTraits": ["CUSTOM_NEW"]}, aggregates=stale)
    path = save(tmp_path, listed(hypervisor("h1"), hypervisor("h2"), changing))
    notes = "\n".join(drift(read_objects(path)))
    for words in ("asks for the aggregate new", "has the aggregate general", "CUSTOM_NEW", "has CUSTOM_GENERAL"):
        assert words in notes
    assert "different metadata for general" in notes and "h1" not in notes
    cloud = read_hypervisors(path)
    assert cloud.aggregates["general"].metadata == {"node_class": "general"}
    assert {"CUSTOM_NEW", "CUSTOM_GENERAL"} <= cloud.nodes[2].root.traits


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (hypervisor(capacity={"memory": "12GB"}), "hypervisor h1: status.capacity.memory is not a quantity"),
        (hypervisor(traits="CUSTOM_A"), "status.traits is not a list"),
        (hypervisor(aggregates=[{"uuid": "x"}]), "hypervisor h1: status.aggregates[0].name is missing"),
        (hypervisor(name=""), "hypervisor 1: metadata.name is missing"),
        (hypervisor() | {"apiVersion": "kvm.cloud.sap/v2"}, "flavorctl reads kvm.cloud.sap/v1"),
        (listed(hypervisor(), hypervisor(traits=["HW_X"])), "two different hypervisors named h1"),
        (listed(), "has no Hypervisor object"),
        ("kind: List\nitems: []\nkind: List\nitems: []", "'---'"),
    ],
)
def test_bad_objects_are_refused_with_the_place(tmp_path, content, cause):
    assert cause in refusal(tmp_path, "hypervisor-crd", content)


def test_import_makes_classes_whose_members_are_the_operators(tmp_path):
    result = import_file(tmp_path, "hypervisor-crd", SAMPLE, *nova_conf(tmp_path, TENANT_FILTER))
    classes, aggregates = result.catalog.node_classes, result.catalog.aggregates
    traits = {"general": "CUSTOM_GENERAL", "gpu": "CUSTOM_GPU", "arm": "CUSTOM_NODE_CLASS_ARM"}
    assert {name: each.trait for name, each in classes.items() if each.by_trait} == traits
    assert not any(each.manage_hosts for each in aggregates.values())
    assert [ref.id for ref in aggregates["gpu"].projects] == [PROJECT]
    hardware = classes["general"].hardware
    assert hardware.root.inventories["VCPU"] == Inventory(64, 64, ratio=4) and "DISK_GB" in hardware.unknown
    assert len(hardware.numa_cells) == 2 and classes["arm"].hardware.capabilities["cpu_info"] == {"arch": "aarch64"}
    assert any("nvme-local" in note for note in result.report["notes"])
    assert not errors(lint(tmp_path / "out"))


def test_hosts_with_other_projects_get_another_class_or_are_named(tmp_path):
    kept = {"allowedProjects": [PROJECT]}
    loose = [hypervisor(name, spec, aggregates=[]) for name, spec in (("open-1", {}), ("kept-1", kept))]
    objects = listed(*loose, hypervisor("h1", kept), hypervisor("h2"))
    unsure = imported(tmp_path, "hypervisor-crd", objects)
    assert not any(each.projects for each in unsure.catalog.aggregates.values())
    assert unsure.left("allowed projects of h1, kept-1", "--nova-conf")
    result = imported(tmp_path, "hypervisor-crd", objects, *nova_conf(tmp_path, TENANT_FILTER))
    reserved_for = {tuple(each.hosts): [ref.id for ref in each.projects] for each in result.catalog.aggregates.values()}
    assert reserved_for == {("open-1",): [], ("kept-1",): [PROJECT], ("h1", "h2"): []}
    assert result.left("allowed projects of h1")


CATALOG = """
    cloud: {scheduler: {enabled_filters: [ComputeFilter, ComputeCapabilitiesFilter, NUMATopologyFilter]}}
    node_classes:
      general: {trait: CUSTOM_GENERAL}
    flavors:
      plain: {vcpus: 8, ram: 8GiB}
      pinned: {vcpus: 8, ram: 8GiB, node_class: general}
      disk: {vcpus: 1, ram: 1GiB, disk: 10, node_class: general}
      arm: {vcpus: 1, ram: 1GiB, extra_specs: {"capabilities:cpu_info:arch": aarch64}}
      cells: {vcpus: 4, ram: 4GiB, extra_specs: {"hw:numa_nodes": 4}}
      pages: {vcpus: 1, ram: 1GiB, node_class: general, extra_specs: {"hw:mem_page_size": large}}
"""


def matrix(path, *options, **more):
    flavors = flavorctl("matrix", path, "--format", "json", *options, **more).json["flavors"]
    return {name: (each["hosts"], each["undecided"]) for name, each in flavors.items()}


def test_the_objects_stand_in_for_a_snapshot(tmp_path):
    path = write_catalog(tmp_path, CATALOG)
    assert matrix(path, "--hypervisors", SAMPLE) == {
        "plain": (["gp-a-01", "gpu-a-01"], []),
        "pinned": (["gp-a-01"], []),
        "disk": ([], ["gp-a-01"]),
        "arm": ([], []),  # its one host is in maintenance
        "cells": ([], []),
        "pages": ([], ["gp-a-01"]),
    }
    piped = matrix(path, "--hypervisors", "-", stdin=SAMPLE.read_text())
    assert matrix(path, "--snapshot", SAMPLE) == piped == matrix(path, "--hypervisors", SAMPLE)
    explained = flavorctl("explain", path, "pinned", "--snapshot", SAMPLE, "--project", "web").out
    assert "1 host can take it: gp-a-01" in explained and "does not have this flavor" not in explained
    flavorctl("matrix", path, "--hypervisors", SAMPLE, "--live", status=2)


def test_declared_hardware_fills_in_what_the_objects_lack(tmp_path):
    hardware = "hardware: {vcpus: 64, ram: 512GiB, disk: 100, numa_cells: 2, huge_pages: {1GiB: 8}}"
    path = write_catalog(tmp_path, CATALOG.replace("{trait: CUSTOM_GENERAL}", f"{{{hardware}}}"))
    found = matrix(path, "--hypervisors", SAMPLE)
    assert found["disk"] == found["pages"] == (["gp-a-01"], [])


def test_a_snapshot_fills_in_disks_and_fresh_metadata(tmp_path):
    sizes = {"VCPU": Inventory(1, 1), "DISK_GB": Inventory(100, 100)}
    nodes = tuple(Node(host, Provider(f"{host}.example", sizes)) for host in ("gp-a-01", "vmware-1"))
    zone = Aggregate("az-a", frozenset({"vmware-1"}), availability_zone="renamed")
    snapshot = save(tmp_path, dump_snapshot(Cloud(aggregates={"az-a": zone}, nodes=nodes)))
    options = (write_catalog(tmp_path, CATALOG), "--snapshot", snapshot, "--hypervisors", SAMPLE)
    found = matrix(*options, "--zone", "renamed")
    assert found["disk"] == found["pinned"] == (["gp-a-01"], [])
    assert "vmware-1: left out" in flavorctl("matrix", *options).err


def test_capacity_counts_from_the_allocation_and_never_takes_none_for_empty(tmp_path):
    def general(file):
        run = flavorctl("capacity", write_catalog(tmp_path, CATALOG), "--snapshot", file, "--format", "json")
        return run.json["classes"]["general"]["flavors"]["pinned"], run.err

    assert general(SAMPLE)[0]["fit"] == (256 - 24) // 8
    fit, said = general(save(tmp_path, hypervisor(allocation=None)))
    assert fit["fit"] is None and fit["undecided"] and "no allocation" in said


def test_names_keep_their_spelling_and_empty_metadata_values_stay(tmp_path):
    text = """
        kind: Hypervisor
        metadata: {name: 1.10, labels: }
        spec: {aggregates: [no, 010], unknownField: [1]}
        status:
          aggregates: [{name: no, metadata: {filter_tenant_id: "", other: }}]
    """
    [found] = read_objects(save(tmp_path, text))
    assert (found.node.host, found.wanted_aggregates) == ("1.10", {"no", "010"})
    assert found.aggregates == (Aggregate("no", metadata={"filter_tenant_id": "", "other": ""}),)
