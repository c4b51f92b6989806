import codecs
import json
import textwrap
from dataclasses import replace

import pytest

from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.load import load_catalog
from tests.builders.clouds_to_adopt import FINANCE, ML, OPS, WEB, aggregate, cloud_of, flavor, save
from tests.driver import LAB_CLOUD, flavorctl

GENERAL = {"trait:CUSTOM_NODE_CLASS_GENERAL": "required"}
RNG = {"hw_rng:allowed": "true"}
CATALOG = """\
version: 1
node_classes:
  general: {hosts: ["gen-[01-02]"]}

aggregates:
  rack-a:
    availability_zone: az1
    hosts:
      - gen-01  # the first
      - gen-02

access_lists:
  science: [ml, finance]

profiles:
  rng: {extra_specs: {hw_rng:allowed: true}}

families:
  m1:
    node_class: general
    profiles: [rng]
    disk: 10
    sizes:
      small: {vcpus: 1, ram: 1GiB}  # the default
      large: {vcpus: 4, ram: 4GiB}
  w1:
    sizes:
      small: {vcpus: 1, ram: 1GiB}
    variants: {"": {}, .ssd: {disk: 5}}

flavors:
  # For the database team.
  db.one: &db
    vcpus: 2
    ram: 2048
  db.two:
    <<: *db
    projects: [web, ops]  # ticket 7
"""


class Site:
    """A catalog on disk, and a cloud that starts as that catalog makes it."""

    def __init__(self, folder, text=CATALOG):
        self.folder, self.root = folder, folder / "catalog.yaml"
        folder.mkdir(parents=True, exist_ok=True)
        self.root.write_text(textwrap.dedent(text))
        cloud = desired_cloud(load_catalog(self.root), cloud_of())
        self.objects = cloud.flavors | cloud.aggregates
        self.nodes = cloud.nodes

    def change(self, name, **fields):
        self.objects[name] = replace(self.objects[name], **fields)

    def add(self, *objects):
        self.objects |= {each.name: each for each in objects}

    def run(self, *flags, status=0):
        self.snapshot = save(self.folder, cloud_of(*self.objects.values(), nodes=self.nodes))
        return flavorctl("import", "--into", self.root, "--snapshot", self.snapshot, *flags, status=status)

    def adopt(self, *flags):
        """Return the lines that were removed and added, once the plan is known to be empty."""
        diff = self.run(*flags, "--format", "json").json["diff"]
        flavorctl("plan", self.root, "--snapshot", self.snapshot, "--check", "--prune")
        return [line for line in diff.splitlines() if line[0] in "+-" and line[:3] not in ("+++", "---")]

    def refusals(self, *flags):
        refused = self.run(*flags, "--format", "json", status=1).json["refused"]
        return {each["name"]: f"{each['message']}; {each['suggestion']}" for each in refused}


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_new_objects_go_where_their_like_are_with_the_catalogs_own_names(site):
    site.add(
        flavor("m1.medium", GENERAL | RNG, vcpus=2, ram=2048, id="42"),
        flavor("db.three", GENERAL | RNG | {"hw:cpu_cores": "1"}, public=False, projects=frozenset({ML, FINANCE})),
        aggregate("rack-b", ["gen-03"], {"rack": "b"}),
    )
    assert site.adopt() == [
        "+  rack-b:",
        "+    hosts: [gen-03]",
        "+    metadata:",
        "+      rack: b",
        "+      medium: {id: 42, vcpus: 2, ram: 2GiB}",
        "+  db.three:",
        "+    node_class: general",
        "+    vcpus: 1",
        "+    ram: 1GiB",
        "+    disk: 10GiB",
        "+    profiles: [rng]",
        "+    access_lists: [science]",
        "+    extra_specs:",
        "+      hw:cpu_cores: 1",
    ]
    assert list(load_catalog(site.root).tree.entries("families", "m1", "sizes")) == ["small", "medium", "large"]


def test_a_change_goes_in_the_objects_own_entry(site):
    site.change("m1.small", disk=30)
    site.change("db.two", ram=4096, projects=frozenset({OPS, ML}))
    site.change("rack-a", hosts=frozenset({"gen-01", "gen-03"}), availability_zone=None)
    assert sorted(site.adopt("--flavor", "*", "--aggregate", "rack-*")) == [
        "+      - gen-03",
        "+      small: {vcpus: 1, ram: 1GiB, disk: 30GiB}  # the default",
        "+    projects: [ops, ml]  # ticket 7",
        "+    ram: 4GiB",
        "-      - gen-02",
        "-      small: {vcpus: 1, ram: 1GiB}  # the default",
        "-    availability_zone: az1",
        "-    projects: [web, ops]  # ticket 7",
    ]


def test_what_a_profile_a_variant_or_an_anchor_shares_is_overridden(site):
    site.change("m1.large", extra_specs=GENERAL)
    site.change("w1.small.ssd", vcpus=2)
    site.change("db.one", ram=512)
    assert site.adopt("--flavor", "*") == [
        "+",
        "+overrides:",
        "+  flavors:",
        "+    m1.large: {omit: [hw_rng:allowed]}",
        "+    w1.small.ssd: {vcpus: 2}",
        "+    db.one: {ram: 512MiB}",
    ]


def test_without_a_glob_an_edit_that_awaits_its_apply_stays(site):
    site.root.write_text(edited := CATALOG.replace("vcpus: 4", "vcpus: 6"))
    run = site.run()
    assert "flavor m1.large: the cloud differs" in run.out and site.root.read_text() == edited
    assert "~ vcpus: 6 -> 4" in site.run("--flavor", "m1.large").out and site.root.read_text() == CATALOG


def test_a_file_that_another_region_includes_is_never_edited(tmp_path):
    (tmp_path / "common.yaml").write_text(common := "flavors:\n  a.one: {vcpus: 1, ram: 512}\n")
    site = Site(tmp_path / "east", "version: 1\ninclude: [../common.yaml]\n")
    site.change("a.one", description="Changed")
    site.add(flavor("a.two"))
    assert "+    a.one: {description: Changed}" in site.adopt("--flavor", "a.*")
    assert (tmp_path / "common.yaml").read_text() == common and "a.two" in site.root.read_text()


WITH_GPU = """
version: 1
node_classes:
  general: {hosts: [gen-01]}
  gpu: {hosts: [gpu-01], exclusive: true}
flavors:
  renamed: {vcpus: 1, ram: 512, id: "7"}
"""


def test_what_a_class_demands_of_a_flavor_or_host_is_left_to_the_next_apply(tmp_path):
    site = Site(tmp_path, WITH_GPU)
    site.add(flavor("pinned", GENERAL), flavor("plain"))
    site.change("renamed", vcpus=2, extra_specs={"trait:CUSTOM_NODE_CLASS_GPU": "required"})
    site.change("general", hosts=frozenset({"gen-02"}))
    assert site.run("--flavor", "*", "--aggregate", "general", "--format", "json").json["pending"] == [
        "add trait:CUSTOM_NODE_CLASS_GPU=forbidden to pinned",
        "add trait:CUSTOM_NODE_CLASS_GPU=forbidden to plain, which can then no longer land on gpu-01",
        "put CUSTOM_NODE_CLASS_GENERAL on gen-02",
        "take CUSTOM_NODE_CLASS_GENERAL off gen-01",
    ]
    classes = {name: each.node_classes for name, each in load_catalog(site.root).flavors.items()}
    assert classes == {"renamed": ("gpu",), "plain": (), "pinned": ("general",)}
    assert "extra_specs" not in site.root.read_text()
    changes = flavorctl("plan", site.root, "--snapshot", site.snapshot, "--format", "json").json["changes"]
    assert {each["name"] for each in changes} == {"plain", "pinned", "gen-01", "gen-02"}


def test_what_cannot_be_written_safely_is_named_and_the_rest_is_written(tmp_path):
    site = Site(tmp_path, WITH_GPU)
    del site.objects["renamed"]
    site.add(flavor("vgpu", {"resources:VGPU": "1"}), flavor("plain"), flavor("old name", id="7"))
    site.add(aggregate("copy", ["gen-03"], {"flavorctl:trait:CUSTOM_FAST": "given"}))
    refused = site.refusals()
    assert "it lands only on gpu-01" in refused.pop("vgpu")
    assert "apply would put CUSTOM_FAST on gen-03" in refused.pop("copy")
    assert "the id 7 is used twice" in refused.pop("old name") and not refused
    assert set(load_catalog(site.root).flavors) == {"renamed", "plain"}


def test_an_error_that_an_adopted_aggregate_causes_in_a_flavor_is_named(tmp_path):
    site = Site(tmp_path, LAB_CLOUD + CATALOG)
    site.add(aggregate("closed", ["gen-01", "gen-02"], {"trait:CUSTOM_X": "required"}))
    assert "stop at 2 errors that it had before, such as [no-host]" in site.run("--format", "json").json["pending"][-1]


def test_an_assertion_that_was_broken_before_is_named(tmp_path):
    site = Site(tmp_path, LAB_CLOUD + CATALOG + "assertions: [{project: nobody, cannot_boot: '*'}]\n")
    site.add(flavor("plain", GENERAL | RNG))
    assert "stop at 1 error that it had before" in site.run("--format", "json").json["pending"][-1]


def test_a_name_that_other_readers_take_for_a_number_gets_quotes_and_its_neighbour_none(site):
    site.add(flavor("m1.010", GENERAL | RNG, vcpus=2))
    assert site.adopt() == ['+      "010": {vcpus: 2, ram: 1GiB}']
    site.add(flavor("m1.next", GENERAL | RNG, vcpus=3))
    assert site.adopt() == ["+      next: {vcpus: 3, ram: 1GiB}"]


def test_an_error_of_an_adopted_flavor_becomes_an_ignore_entry(site):
    site.add(flavor("typo", {"hw:cpu_polcy": "shared"}))
    assert "+    ignore: [{rule: misspelt-key, key: hw:cpu_polcy}]" in site.adopt()


def test_what_is_not_the_catalogs_is_left_out_and_a_glob_must_match(tmp_path):
    site = Site(tmp_path, CATALOG + "unmanaged: {flavors: [amphora*]}\noverrides: {flavors: {db.two: {omit: true}}}\n")
    site.add(flavor("amphora"), flavor("reservation:1"), flavor("db.two"))
    assert site.run().out == "Nothing to adopt.\n"
    left = site.run("--flavor", "*", "--format", "json").json["left"]
    assert {each["name"] for each in left} == {"amphora", "reservation:1", "db.two"}
    assert "matches only what is left out" in site.run("--flavor", "amph*", status=1).err
    site.add(flavor("new"))
    assert "did you mean m1.small?" in site.run("--flavor", "new", "--flavor", "m1.smal", status=1).err
    assert "new" not in site.root.read_text()


def test_diff_writes_nothing_and_a_file_keeps_its_encoding_and_line_ends(site):
    site.root.write_bytes(saved := codecs.BOM_UTF16_BE + CATALOG.replace("\n", "\r\n").encode("utf-16-be"))
    site.add(flavor("é"))
    assert "+  é:" in site.run("--diff").out and site.root.read_bytes() == saved
    site.adopt()
    added = "  é:\r\n    vcpus: 1\r\n    ram: 1GiB\r\n    disk: 10GiB\r\n"
    assert site.root.read_bytes() == saved + added.encode("utf-16-be")


def test_a_catalog_in_json_stays_json(tmp_path):
    site = Site(tmp_path, json.dumps({"version": 1, "flavors": {"a": {"vcpus": 1, "ram": "1GiB"}}}))
    site.change("a", vcpus=2, public=False, projects=frozenset({WEB}))
    site.adopt("--flavor", "a")
    assert json.loads(site.root.read_text())["flavors"] == {"a": {"vcpus": 2, "ram": "1GiB", "projects": ["web"]}}


@pytest.mark.parametrize("flags", [(), ("--out", "x", "--into", "y"), ("--out", "x", "--flavor", "a")])
def test_options_of_the_two_forms_do_not_mix(flags):
    assert "--into" in flavorctl("import", *flags, status=2).err


def test_drift_on_a_real_cloud_is_accepted(lab, tmp_path):
    root = tmp_path / "catalog.yaml"
    root.write_text(CATALOG.replace("[ml, finance]", "[ml-research, finance]").replace(", ops]", "]"))
    flavorctl("apply", root, "--yes")
    lab.nova("POST", f"/flavors/{lab.flavors()['m1.small']['id']}/os-extra_specs", {"extra_specs": {"a:b": "010"}})
    lab.create_flavor("m1.huge", vcpus=8, extra_specs=GENERAL | RNG, projects=["ml-research", "finance"])
    lab.create_aggregate("rack-b", ["gen-03"], {"rack": "b"}, zone="az2")
    lab.forget_requests()
    flavorctl("import", "--into", root, "--flavor", "m1.*", "--aggregate", "rack-b")
    assert not lab.writes()
    assert "huge: {vcpus: 8, ram: 512MiB, disk: 1GiB, access_lists: [science]}" in root.read_text()
    flavorctl("plan", root, "--check", "--prune")
