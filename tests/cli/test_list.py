"""flavorctl list"""

import csv
import io

import pytest

from tests.driver import LAB_CLOUD, converge, flavorctl, write_catalog

CATALOG = """
    node_classes:
      general: {hosts: ["gen-[01-02]"], hardware: {vcpus: 64, ram: 256GiB, disk: 2000}}
      gpu: {hosts: [gpu-01], projects: [ml-research], hardware: {vcpus: 64, ram: 256GiB, disk: 2000}}
    aggregates:
      az1: {availability_zone: az1, hosts: [gen-01, gpu-01]}
      az2: {availability_zone: az2, hosts: [gen-02]}
    families:
      m1:
        node_class: general
        disk: 10
        sizes:
          old: {vcpus: 1, ram: 1GiB, retired: true}
          small: {vcpus: 1, ram: 2GiB, description: "=HYPERLINK(1) | <b>"}
          large: {vcpus: 4, ram: 8GiB, projects: [ml-research, analytics]}
    flavors:
      g1: {node_class: gpu, vcpus: 8, ram: 1GiB, disk: 10}
    overrides: {flavors: {m1.large: {disk: 20}}}
    quotas: [{project: ml-research, cores: 20, ram: 24GiB}]
"""


@pytest.fixture
def path(tmp_path):
    return write_catalog(tmp_path, LAB_CLOUD, CATALOG)


def listed(path, *arguments):
    return {each["name"]: each for each in flavorctl("list", path, "--format", "json", *arguments).json["flavors"]}


def test_json_has_the_resolved_flavors_in_novas_units(path):
    flavors = listed(path)
    large = flavors["m1.large"]
    assert list(flavors) == ["m1.old", "m1.small", "m1.large", "g1"]
    assert (large["ram"], large["disk"], large["node_class"], large["public"]) == (8192, 20, "general", False)
    assert large["extra_specs"] == {"trait:CUSTOM_NODE_CLASS_GENERAL": "required"}
    assert (large["origins"]["disk"]["from"], large["origins"]["ram"]["from"]) == ("override m1.large", "size large")


def test_a_project_sees_what_it_can_boot_with_zones_and_quota(path):
    seen = {
        name: (each["zones"], each["quota_allows"]) for name, each in listed(path, "--project", "ml-research").items()
    }
    assert seen == {"m1.small": (["az1", "az2"], 12), "m1.large": (["az1", "az2"], 3), "g1": (["az1"], 2)}


def test_a_public_flavor_on_hosts_of_other_projects_is_left_out(path):
    assert {name: each["quota_allows"] for name, each in listed(path, "--project", "web").items()} == {"m1.small": None}


@pytest.mark.parametrize("output_format", ["text", "json", "csv", "markdown"])
def test_the_page_of_a_project_names_no_other(path, output_format):
    out = flavorctl("list", path, "--project", "analytics", "--format", output_format).out
    assert ("m1.large" in out, "ml-research" in out) == (True, False)


def test_the_page_of_a_project_has_no_origins_since_those_may_name_others(path):
    assert "origins" not in listed(path, "--project", "analytics")["m1.large"]
    assert flavorctl("list", path, "--project", "analytics", "--origins", status=2).out == ""


def test_users_text_stays_text(path):
    rows = list(csv.DictReader(io.StringIO(flavorctl("list", path, "--format", "csv").out)))
    assert rows[1]["description"] == "'=HYPERLINK(1) | <b>"
    assert r"\| \<b\>" in flavorctl("list", path, "--format", "markdown").out


def test_a_zone_of_unknown_hardware_is_marked(tmp_path):
    path = write_catalog(tmp_path, "node_classes: {a: {hosts: [h]}}", "flavors: {f: {node_class: a, vcpus: 1, ram: 1}}")
    assert "nova?" in flavorctl("list", path, "--project", "web").out


def test_with_no_cloud_a_zone_that_selects_its_hosts_is_not_taken_for_empty(path):
    path.write_text(path.read_text().replace("hosts: [gen-02]", "select: {name: gen-02}"))
    small = listed(path, "--project", "web")["m1.small"]
    assert (small["zones"], small["undecided_zones"]) == (["az1", "az2", "nova"], ["az2", "nova"])
    assert "only a cloud tells which hosts are in az2" in flavorctl("matrix", path).err


def test_origins_are_shown_for_the_chosen_flavors(path):
    out = flavorctl("list", path, "--origins", "--flavor", "*.large").out
    assert ("disk: 20  (override m1.large, " in out, "m1.small" in out) == (True, False)
    assert "did you mean m1.large?" in flavorctl("list", path, "--flavor", "m1.lagre", status=1).err


def test_nova_boots_as_many_as_the_list_says_the_quota_allows(lab, path):
    converge(path)
    large = listed(path, "--project", "ml-research", "--live")["m1.large"]
    assert large["id"] == lab.nova("GET", f"/flavors/{large['id']}")["flavor"]["id"]
    for index in range(large["quota_allows"]):
        zone = large["zones"][index % len(large["zones"])]
        assert lab.boot("m1.large", project="ml-research", zone=zone)["status"] == "ACTIVE"
    with pytest.raises(Exception, match="Quota exceeded"):
        lab.boot("m1.large", project="ml-research")
