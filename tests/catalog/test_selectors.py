"""`select` chooses hosts in the cloud, and `hardware` may describe several kinds of host."""

from dataclasses import replace

import pytest

from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.on_cloud import on_cloud
from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.model import Provider
from tests.driver import LAB_CLOUD, catalog_of, converge, errors, flavorctl, lint, write_catalog

MACHINES = """
    node_classes:
      all:
        hosts: ["gen-[01-03]", "gpu-[01-02]"]
        hardware:
          - {hosts: [gen-03], vcpus: 128, ram: 1TiB, disk: 2000, traits: [STORAGE_DISK_SSD]}
          - {hosts: ["gpu-[01-02]"], vcpus: 64, ram: 256GiB, disk: 2000, devices: [{resources: {VGPU: 4}}]}
          - {vcpus: 64, ram: 256GiB, disk: 2000}
      metal: {hosts: [ironic-1], resource_class: gold}
"""
SELECTING = """
    node_classes:
      general: {select: {resources: ["!VGPU"]}}
      gpu: {select: {name: "gpu-*", resources: [VGPU]}, exclusive: true}
    flavors:
      m1: {node_class: general, vcpus: 1, ram: 512, disk: 1}
      g1: {node_class: gpu, vcpus: 1, ram: 512, disk: 1, extra_specs: {"resources:VGPU": 1}}
"""


@pytest.fixture
def cloud(tmp_path):
    """It has the machines and nothing else."""
    nodes = desired_cloud(catalog_of(tmp_path, MACHINES)).nodes
    bare = (
        replace(node.root, aggregates=frozenset(), traits=node.root.traits - {"CUSTOM_NODE_CLASS_ALL"})
        for node in nodes
    )
    empty = desired_cloud(catalog_of(tmp_path))
    return replace(empty, nodes=tuple(replace(node, root=root) for node, root in zip(nodes, bare, strict=True)))


def saved(folder, cloud):
    (folder / "cloud.json").write_text(dump_snapshot(cloud))
    return "--snapshot", folder / "cloud.json"


def applied(folder, cloud, text=SELECTING):
    return desired_cloud(on_cloud(cloud, catalog_of(folder, LAB_CLOUD, text)), cloud)


def changed(cloud, *hosts, **fields):
    return replace(cloud, nodes=tuple(replace(node, **fields) if node.host in hosts else node for node in cloud.nodes))


def plan(folder, cloud, text=SELECTING):
    path = write_catalog(folder, LAB_CLOUD, text)
    return flavorctl("plan", path, *saved(folder, cloud), "--format", "json", status=None).json


@pytest.mark.parametrize(
    ("select", "hosts"),
    [
        ('{name: "*"}', "gen-01 gen-02 gen-03 gpu-01 gpu-02"),
        ('{name: ["gen-[02-09]", "g??-01", "!gpu-*"]}', "gen-01 gen-02 gen-03"),
        ("{resources: [VGPU]}", "gpu-01 gpu-02"),
        ('{resources: ["!VGPU"], traits: ["!STORAGE_DISK_SSD"]}', "gen-01 gen-02"),
        ('{name: "gpu-*", traits: [STORAGE_DISK_SSD]}', ""),
        ('{name: "*"}, resource_class: gold', "ironic-1"),
    ],
)
def test_a_class_takes_the_hosts_that_meet_every_condition(tmp_path, cloud, select, hosts):
    after = applied(tmp_path, cloud, f"node_classes: {{chosen: {{select: {select}}}}}")
    assert sorted(after.aggregates["chosen"].hosts) == hosts.split()


def test_the_plan_names_the_hosts_that_a_selector_takes_and_is_then_empty(tmp_path, cloud):
    notes = {change["name"]: change["notes"] for change in plan(tmp_path, cloud)["changes"]}
    assert notes["gpu"] == ["its selector newly takes gpu-[01-02]"]
    assert plan(tmp_path, applied(tmp_path, cloud))["changes"] == []


@pytest.mark.parametrize("general", ['{resources: ["!VGPU"]}', '{name: "gen-*"}'])
def test_a_host_that_loses_its_gpus_is_not_opened_in_silence(tmp_path, cloud, general):
    text = SELECTING.replace('{resources: ["!VGPU"]}', general)
    result = plan(tmp_path, changed(applied(tmp_path, cloud, text), "gpu-02", children=()), text)
    assert "--allow-exclusive" in {guard["flag"] for guard in result["guards"]}
    assert ["its selector drops gpu-02"] in [change["notes"] for change in result["changes"]]


def test_a_selector_that_finds_nothing_stops_the_apply(tmp_path, cloud):
    result = plan(tmp_path, applied(tmp_path, cloud), SELECTING.replace("gpu-*", "gpus-*"))
    assert "--allow-no-host" in {guard["flag"] for guard in result["guards"]}
    assert {"empty-class", "selector-count"} <= {found["rule"] for found in result["findings"]}


def test_a_host_that_reports_nothing_keeps_its_class(tmp_path, cloud):
    silent = changed(applied(tmp_path, cloud), "gpu-02", has_provider=False, root=Provider("gpu-02"), children=())
    result = plan(tmp_path, silent)
    assert [change for change in result["changes"] if change["kind"] == "aggregate" and change["notes"]] == []
    assert "selector-uncertain" in {found["rule"] for found in result["findings"]}


@pytest.mark.parametrize(
    ("classes", "rule", "words"),
    [
        ("a: {select: {resources: [VGPU], count: 3}}", "selector-count", "finds 2 hosts, and its count is 3"),
        ('a: {select: {name: "g*"}}, b: {select: {resources: [VGPU]}}', "host-in-two-classes", "gpu-[01-02]"),
        ('a: {select: {name: "gen-*"}}, b: {hosts: [gen-03]}', "host-in-two-classes", "gen-03"),
        ("a: {select: {traits: [CUSTOM_NODE_CLASS_A]}}", "selects-own-trait", "CUSTOM_NODE_CLASS_A"),
        ('a: {select: {resources: ["!VPGU"]}}', None, "VGPU"),
        ("a: {select: {count: 2}}", "invalid-field", "no condition"),
        ("a: {select: {name: gen-01}, hosts: [gen-01]}", "invalid-field", "keep one"),
        ("a: {select: {resources: [!VGPU ]}}", "yaml-syntax", "quote"),
        ("a: {hosts: [gen-01], hardware: [{hosts: [gen-1], vcpus: 1}]}", "invalid-field", "gen-1"),
        ("a: {hardware: [{hosts: [gen-01]}, {hosts: ['gen-[01-02]']}]}", "invalid-field", "gen-01 too"),
        ("a: {select: {name: 'gpu-*'}, hardware: [{hosts: [gen-01], vcpus: 1}]}", "invalid-field", "class's select"),
        ("a: {hardware: [{vcpus: 1}, {vcpus: 2}]}", "invalid-field", "no hosts either"),
    ],
)
def test_a_fault_is_one_error(tmp_path, cloud, classes, rule, words):
    (found,) = errors(lint(write_catalog(tmp_path, f"node_classes: {{{classes}}}"), *saved(tmp_path, cloud)))
    assert rule in (None, found["rule"])
    assert words in found["message"] + found["suggestion"]


def test_with_no_cloud_a_selecting_class_is_not_taken_for_empty(tmp_path):
    path = write_catalog(tmp_path, LAB_CLOUD, SELECTING)
    assert errors(lint(path)) == []
    assert "selected by name `gpu-*`; resources `VGPU`" in flavorctl("render", path).out
    assert "cannot find the hosts" in flavorctl("render", path, "--format", "shell", status=1).err


def test_an_override_can_select_what_the_shared_file_lists(tmp_path, cloud):
    text = 'node_classes: {a: {hosts: [gen-01]}}\noverrides: {node_classes: {a: {select: {name: "gpu-*"}}}}'
    assert applied(tmp_path, cloud, text).aggregates["a"].hosts == {"gpu-01", "gpu-02"}


def test_each_kind_of_hardware_is_judged_on_its_own(tmp_path, cloud):
    path = write_catalog(tmp_path, MACHINES, "flavors: {big: {node_class: all, vcpus: 96, ram: 512, disk: 1}}")
    assert flavorctl("explain", path, "big", "--format", "json").json["hosts"] == ["gen-03"]
    assert "hardware-differs" not in {found["rule"] for found in lint(path, *saved(tmp_path, cloud))}
    path.write_text(path.read_text().replace("vcpus: 128", "vcpus: 112"))
    (found,) = [each for each in lint(path, *saved(tmp_path, cloud)) if each["rule"] == "hardware-differs"]
    assert ("vcpus: 112" in found["source"], found["message"].endswith("128 for gen-03")) == (True, True)


def test_hardware_of_a_selecting_class_may_name_hosts_that_it_lacks_only_with_a_warning(tmp_path, cloud):
    path = write_catalog(tmp_path, 'node_classes: {a: {select: {name: "gen-*"}, hardware: [{hosts: [gen-1]}, {}]}}')
    messages = [each["message"] for each in lint(path, *saved(tmp_path, cloud)) if each["rule"] == "hardware-differs"]
    assert "node class a: hardware describes gen-1, which it does not have" in messages
    assert "for one plus 1 named in hardware" in flavorctl("capacity", path).out


def test_servers_land_on_selected_hosts_and_a_saved_plan_keeps_the_kinds(lab, tmp_path):
    kinds = "hardware: [{hosts: [gpu-01], numa_cells: 0}, {pci: []}], exclusive"
    zone = 'aggregates: {az1: {availability_zone: az1, select: {name: "*-01"}}}'
    path = write_catalog(tmp_path, LAB_CLOUD, SELECTING.replace("exclusive", kinds), zone)
    flavorctl("plan", path, "--out", tmp_path / "plan.json")
    flavorctl("apply", "--plan", tmp_path / "plan.json", "--yes")
    assert lab.boot("g1", zone="az1")["host"] == "gpu-01"
    assert not lab.boot("m1")["host"].startswith("gpu")
    converge(path)
