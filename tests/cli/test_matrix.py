import subprocess
import sys

import pytest

from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.model import Cloud, Flavor, Inventory, Node, Provider
from tests.driver import LAB_CLOUD, REFERENCE, flavorctl, write_catalog

CLASSES = """
    node_classes:
      general: {hosts: [a, b], hardware: {vcpus: 8, ram: 16GiB}}
      gpu: {hosts: [g], projects: [ml], hardware: {vcpus: 8, ram: 16GiB}}
      vague: {hosts: [v]}
    aggregates:
      rack: {hosts: [a], availability_zone: az1, metadata: {fast: "yes"}}
    flavors:
      one: {node_class: general, vcpus: 1, ram: 512}
      two: {node_class: general, vcpus: 2, ram: 512}
      fast: {node_class: general, vcpus: 1, ram: 512, extra_specs: {"aggregate_instance_extra_specs:fast": "yes"}}
      huge: {node_class: general, vcpus: 99, ram: 512}
      loose: {vcpus: 1, ram: 512, projects: [ml, web]}
"""


def rows(*arguments):
    return [" ".join(line.split()) for line in flavorctl("matrix", *arguments).out.splitlines()]


def hosts(path, *arguments):
    return flavorctl("matrix", path, "--format", "json", *arguments).json["flavors"]


def test_flavors_with_the_same_result_share_a_row(tmp_path):
    path = write_catalog(tmp_path, LAB_CLOUD, CLASSES)
    found = rows(path)
    assert {"all . . one, two", "1/2 . . fast", ". . . huge", "all all ? loose"} <= set(found)
    assert found[found.index("No host") + 1] == "huge"
    assert {"all . . one", "all . . two"} <= set(rows(path, "--all"))


def test_json_names_every_host(tmp_path):
    found = hosts(write_catalog(tmp_path, LAB_CLOUD, CLASSES))
    assert found["loose"] == {"hosts": ["a", "b", "g"], "undecided": ["v"]}
    assert found["huge"] == {"hosts": [], "undecided": []}
    assert hosts(write_catalog(tmp_path)) == {}


def test_a_project_or_a_zone_narrows_the_hosts(tmp_path):
    path = write_catalog(tmp_path, LAB_CLOUD, CLASSES)
    assert hosts(path, "--project", "web")["loose"]["hosts"] == ["a", "b"]
    stranger = flavorctl("matrix", path, "--project", "finance", "--format", "json")
    assert (stranger.json["flavors"]["loose"]["hosts"], stranger.json["flavors"]["one"]["hosts"]) == ([], ["a", "b"])
    assert "does not name the project finance" in stranger.err
    assert hosts(path, "--zone", "az1")["loose"]["hosts"] == ["a"]
    assert "use one of az1, nova" in flavorctl("matrix", path, "--zone", "az2", status=1).err


def test_hosts_and_flavors_outside_the_catalog_are_shown(tmp_path):
    sizes = {"VCPU": Inventory(8, 8), "MEMORY_MB": Inventory(4096, 4096)}
    cloud = Cloud(nodes=tuple(Node(h, Provider(h, sizes)) for h in "gx"), flavors={"old": Flavor("old", 1, 512)})
    (tmp_path / "cloud.json").write_text(dump_snapshot(cloud))
    path = write_catalog(tmp_path, "cloud: {scheduler: {}}", "node_classes: {gpu: {hosts: [g], exclusive: true}}")
    found = rows(path, "--snapshot", tmp_path / "cloud.json")
    assert {"gpu (no class)", "not in the catalog:", "all! all old", "In no class: x"} <= set(found)


@pytest.mark.parametrize("classes", [20, 45])
def test_many_flavors_and_classes_fit_80_columns(tmp_path, monkeypatch, classes):
    monkeypatch.setenv("COLUMNS", "80")
    lines = ["cloud: {scheduler: {}}", "node_classes:"]
    lines += [f"  class-{n}: {{hosts: [h{n}], hardware: {{vcpus: 8, ram: 8GiB}}}}" for n in range(classes)]
    lines += ["flavors:", *(f"  f{n}: {{node_class: class-{n % classes}, vcpus: 1, ram: 512}}" for n in range(600))]
    text = flavorctl("matrix", write_catalog(tmp_path, "\n".join(lines))).out.splitlines()
    assert max(map(len, text)) <= 80
    assert len(text) <= 3 * classes


@pytest.mark.parametrize("other", [["--live"], ["--os-cloud", "prod"], ["--os-region-name", "two"]])
def test_only_one_source_of_hosts_may_be_given(other):
    assert other[0] in flavorctl("matrix", REFERENCE, "--snapshot", "cloud.json", *other, status=2).err


@pytest.mark.parametrize("command", ["matrix", "capacity"])
def test_offline_runs_do_not_load_the_sdk(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "flavorctl", command, REFERENCE]
    run = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "m1.small" in run.stdout
    assert " openstack" not in run.stderr


def test_a_project_name_in_two_domains_is_ambiguous_without_a_cloud_too(tmp_path):
    projects = "[{name: ml, domain: east}, {name: ml, domain: west}]"
    path = write_catalog(tmp_path, f"flavors: {{f: {{vcpus: 1, ram: 512, projects: {projects}}}}}")
    assert "ambiguous" in flavorctl("matrix", path, "--project", "ml", status=1).err
    assert not flavorctl("matrix", path, "--project", "ml@east").err
