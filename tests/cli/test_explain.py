from dataclasses import replace

import pytest

from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.load import load_catalog
from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.model import Flavor
from tests.driver import LAB_CLOUD, REFERENCE, flavorctl, write_catalog

SERVER = "0b5e0a3c-8f0e-4c58-9a53-0d0d5a3f6c11"
CATALOG = """
node_classes:
  general: {hosts: [gen-01, gen-02], hardware: {vcpus: 16, ram: 64GiB, disk: 500}}
  gpu: {hosts: [gpu-01], exclusive: true, projects: [ml], hardware: {vcpus: 16, ram: 64GiB, disk: 500}}
aggregates:
  az1: {availability_zone: az1, hosts: [gen-01, gpu-01]}
  az2: {availability_zone: az2, hosts: [gen-02]}
flavors:
  small: {node_class: general, vcpus: 1, ram: 512, disk: 1, id: "7"}
  deep: {node_class: general, vcpus: 1, ram: 512, disk: 900}
  card: {node_class: gpu, vcpus: 1, ram: 512, disk: 1}
  secret: {node_class: general, vcpus: 1, ram: 512, disk: 1, projects: [ml]}
  broken: {vcpus: 1, ram: 512, disk: 1, extra_specs: {"hw:cpu_thread_policy": require}}
"""


@pytest.fixture
def catalog(tmp_path):
    return write_catalog(tmp_path, LAB_CLOUD, CATALOG)


def explain(*arguments):
    return flavorctl("explain", *arguments, "--format", "json").json


def test_each_stage_shows_what_it_leaves_and_which_key_is_responsible():
    stages = {stage["name"]: stage for stage in explain(REFERENCE, "g1.mig2")["stages"]}
    assert [len(stages[name]["hosts"]) for name in ("isolate_aggregates", "Placement")] == [7, 2]
    assert stages["Placement"]["removed"][0]["key"] == "trait:CUSTOM_NODE_CLASS_GPU"


def test_no_host_is_explained_with_a_location_and_a_tested_fix(catalog, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.chdir(catalog.parent)
    text = flavorctl("explain", catalog.name, "deep").out
    assert "No valid host." in text
    assert "where: catalog.yaml:16:" in text
    assert "fix:   lower disk to 500 GiB" in text
    assert "then:  gen-[01-02] can take it" in text
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    ("arguments", "hosts", "fix"),
    [
        (["7"], ["gen-01", "gen-02"], None),
        (["small", "--zone", "az2"], ["gen-02"], None),
        (["small", "--zone", "az11"], [], "did you mean az1?"),
        (["small", "--host", "gen-01"], ["gen-01"], None),
        (["small", "--host", "gen-1"], [], "did you mean gen-01?"),
        (["small", "--host", "gpu-01"], [], "meant for the node class general"),
        (["deep", "--boot-from-volume"], ["gen-01", "gen-02"], None),
        (["card", "--zone", "az1"], ["gpu-01"], None),
        (["card", "--zone", "az2"], [], "name another zone"),
        (["card", "--project", "ml"], ["gpu-01"], None),
        (["card", "--project", "web"], [], "add the project to those that may use gpu"),
        (["secret", "--project", "web"], [], "add the project to the flavor's projects"),
        (["small", "--image-property", "trait:HW_NIC_SRIOV=required"], [], "use another image"),
        (["broken"], [], "hw:cpu_thread_policy"),
    ],
)
def test_the_request_narrows_the_hosts(catalog, arguments, hosts, fix):
    result = explain(catalog, *arguments)
    assert result["hosts"] == hosts
    assert fix in result["cause"]["cure"] if fix else result["cause"] is None
    assert ("No valid host." in flavorctl("explain", catalog, *arguments, "--all").out) == (not hosts)


def test_a_project_without_access_is_told_so(catalog):
    assert "has no access" in explain(catalog, "secret", "--project", "web")["refused"]


def test_a_near_name_is_suggested(catalog):
    assert "did you mean small?" in flavorctl("explain", catalog, "Smal", status=1).err


@pytest.mark.parametrize("properties", [["os_distro"], ["hw:cpu_policy=dedicated"], ["a=1", "a=2"]])
def test_a_bad_image_property_is_wrong_usage(catalog, properties):
    options = [part for pair in properties for part in ("--image-property", pair)]
    assert "--image-property" in flavorctl("explain", catalog, "small", *options, status=2).err


def test_hints_are_checked_and_need_the_cloud(catalog):
    result = explain(catalog, "small", "--hint", f"same_hots={SERVER}", "--hint", f"different_host={SERVER}")
    assert [warning["suggestion"] for warning in result["warnings"]] == ["did you mean same_host?"]
    assert (result["hosts"], result["undecided"]) == ([], ["gen-01", "gen-02"])


def test_a_filter_that_may_be_on_leaves_hosts_undecided(tmp_path):
    labelled = CATALOG + "  noted: {node_class: general, vcpus: 1, ram: 512, disk: 1, extra_specs: {note: x}}"
    text = flavorctl("explain", write_catalog(tmp_path, labelled), "noted").out
    assert "AggregateInstanceExtraSpecsFilter, if it is on, would remove" in text
    assert "site:note" in text
    assert "2 hosts cannot be judged" in text


def test_a_catalog_with_no_hosts_says_where_to_get_some(tmp_path):
    alone = write_catalog(tmp_path, "flavors: {m: {vcpus: 1, ram: 512, disk: 1}}")
    assert "add --live or --snapshot" in flavorctl("explain", alone, "m").out


def test_a_snapshot_has_flavors_of_its_own_and_may_lag_behind(catalog, tmp_path):
    cloud = desired_cloud(load_catalog(catalog))
    stale = replace(cloud.flavors["small"], extra_specs={"note": "x"})
    flavors = {**cloud.flavors, "small": stale, "legacy": Flavor("legacy", 1, 512, 1)}
    (tmp_path / "cloud.json").write_text(dump_snapshot(replace(cloud, flavors=flavors)))
    source = ("--snapshot", tmp_path / "cloud.json")
    assert explain(catalog, "legacy", *source)["hosts"] == ["gen-01", "gen-02"]
    assert "until the catalog is applied, it reaches no host" in explain(catalog, "small", *source)["notes"][0]
    assert "no project web" in flavorctl("explain", catalog, "small", "--project", "web", *source, status=1).err


def test_the_machines_of_another_class_on_the_same_service_need_no_fix():
    text = flavorctl("explain", REFERENCE.with_name("bare-metal"), "b1.gpu").out
    assert "4 nodes of ironic-01: no inventory of CUSTOM_GPU_A100" in text
    assert "fix:" not in text
    assert "1 host (2 nodes) can take it" in text


@pytest.mark.parametrize("option", ["--zone=", "--host= ", "--project=", "--zone=az1:gen-01"])
def test_a_name_that_would_be_dropped_is_wrong_usage(catalog, option):
    assert option.partition("=")[0] in flavorctl("explain", catalog, "small", option, status=2).err


def test_the_default_zone_is_blamed_however_the_flavor_is_pinned(tmp_path):
    zoned = """
        cloud: {scheduler: {default_schedule_zone: town}}
        node_classes:
          plain: {hosts: [ash-01], availability_zone: town, hardware: {vcpus: 32, ram: 128GiB, disk: 500}}
          roomy: {hosts: [oak-01], availability_zone: annex, hardware: {vcpus: 32, ram: 1TiB, disk: 500}}
        flavors:
          by-class: {node_class: roomy, vcpus: 8, ram: 1GiB, disk: 20}
          by-size: {vcpus: 8, ram: 256GiB, disk: 20}
          by-trait: {vcpus: 8, ram: 1GiB, disk: 20, extra_specs: {"trait:CUSTOM_NODE_CLASS_ROOMY": required}}
    """
    for flavor in ("by-class", "by-size", "by-trait"):
        result = explain(write_catalog(tmp_path, zoned), flavor)
        assert result["cause"]["cure"].startswith("name a zone (annex): without one, default_schedule_zone")
        assert result["cause"]["hosts_if_cured"] == ["oak-01"]
        assert not any("remove" in one["cure"] for stage in result["stages"] for one in stage["removed"])


@pytest.mark.parametrize(
    ("aliases", "devices", "fix", "has_note"),
    [
        ("[card]", "[{alias: card}]", None, True),
        ("[card]", "[{alias: other}]", "a card that can do SR-IOV is type-PF", False),
        ("{card: {device_type: type-PF}}", "[{alias: card, device_type: type-PF}]", None, False),
        ("{card: {device_type: type-PCI}}", "[{alias: card, device_type: type-PF}]", "the device_type type-PF", False),
    ],
)
def test_the_alias_and_its_device_type_are_named_as_a_likely_cause(tmp_path, aliases, devices, fix, has_note):
    catalog = f"""
        cloud: {{scheduler: {{enabled_filters: [PciPassthroughFilter], pci_aliases: {aliases}}}}}
        node_classes: {{learn: {{hosts: [yew-01], hardware: {{vcpus: 8, ram: 8GiB, disk: 100, pci: {devices}}}}}}}
        flavors: {{t1: {{vcpus: 1, ram: 512, disk: 1, extra_specs: {{"pci_passthrough:alias": "card:1"}}}}}}
    """
    result = explain(write_catalog(tmp_path, catalog), "t1")
    assert fix in result["cause"]["cure"] if fix else result["cause"] is None
    assert any("the alias card" in note and "type-PF" in note for note in result["notes"]) == has_note


def test_a_private_flavor_without_grants_is_judged_for_an_admin_in_any_project(tmp_path):
    hidden = CATALOG + "  hidden: {node_class: gpu, vcpus: 1, ram: 512, disk: 1, public: false}"
    text = flavorctl("explain", write_catalog(tmp_path, LAB_CLOUD, hidden), "hidden").out
    assert "for an admin" in text and "1 host can take it: gpu-01" in text
