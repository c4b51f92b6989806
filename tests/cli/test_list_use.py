"""The servers and projects that `list` shows for each flavor."""

import csv
from dataclasses import replace

import pytest

from tests.builders.clouds_to_adopt import save
from tests.builders.plans import cloud_of, with_server
from tests.driver import flavorctl, write_catalog

FLAVORS = """
    flavors:
      small: {vcpus: 1, ram: 512, projects: [web, hr]}
      new: {vcpus: 1, ram: 512, renamed_from: [old, older]}
"""


@pytest.fixture
def listed(tmp_path):
    names = ("small", "old", "=theirs", "gone", "idle")
    cloud = cloud_of(tmp_path, "flavors: {" + ", ".join(f"{name}: {{vcpus: 1, ram: 512}}" for name in names) + "}")
    for name, project in (("small", "web"), ("small", "web"), ("small", "ml"), *((name, "hr") for name in names[1:4])):
        cloud = with_server(cloud, name, "h1", project)
    cloud = replace(cloud, flavors={name: each for name, each in cloud.flavors.items() if name != "gone"})

    def listed(*options, **changes):
        snapshot = save(tmp_path, replace(cloud, **changes))
        return flavorctl("list", write_catalog(tmp_path, FLAVORS), "--snapshot", snapshot, *options)

    return listed


def use(records):
    return [(each["name"], each["servers"], each["projects"]) for each in records]


def rows(run):
    return [" ".join(line.split()) for line in run.out.splitlines()]


def test_json_keeps_the_catalogs_flavors_and_their_grants_apart_from_the_rest(listed):
    found = listed("--format", "json").json
    assert use(found["flavors"]) == [("small", 3, ["ml", "web"]), ("new", 0, [])]
    assert found["flavors"][0]["granted_to"] == ["web", "hr"]
    assert use(found["other_flavors"]) == [("old", 1, ["hr"]), ("=theirs", 1, ["hr"]), ("gone", 1, ["hr"])]
    assert [(each["id"], each["successor"]) for each in found["other_flavors"]] == [
        ("id-old", "new"),
        ("id-=theirs", None),
        (None, None),
    ]


def test_the_other_formats_show_the_same(listed):
    expected = {"small 1 512MiB web, hr 3 web, ml", "old renamed to new 1 hr", "gone deleted 1 hr"}
    assert expected <= set(rows(listed()))
    assert "| `=theirs` | not in the catalog | 1 | `hr` |" in listed("--format", "markdown").out
    table = csv.DictReader(listed("--format", "csv").out.splitlines())
    assert [(row["name"], row["servers"], row["projects"], row["declared"]) for row in table][::3] == [
        ("small", "3", "ml;web", "true"),
        ("'=theirs", "1", "hr", "false"),
    ]
    assert "servers: 3 (in web, ml)" in rows(listed("--origins"))
    only_old = listed("--flavor", "old", "--format", "json").json
    assert (only_old["flavors"], use(only_old["other_flavors"])) == ([], [("old", 1, ["hr"])])


def test_unknown_is_not_zero(listed):
    for changes in ({"servers": None}, {"down_cell_hosts": frozenset({"h9"})}):
        assert use(listed("--format", "json", **changes).json["flavors"]) == [
            ("small", None, None),
            ("new", None, None),
        ]
        run = listed(**changes)
        assert "new 1 512MiB public unknown" in rows(run) and "note: " in run.err
    assert "small 1 512MiB web, hr 3+ web, ml" in rows(run)


def test_the_list_for_a_project_names_no_other(listed):
    for output_format in ("text", "json", "csv", "markdown"):
        assert "hr" not in listed("--project", "web", "--format", output_format).out


def test_a_name_like_a_date_stays_text_in_csv(tmp_path):
    classes = "node_classes: {a: {hosts: [h1], hardware: {vcpus: 4, ram: 8GiB, disk: 100}}}"
    flavors = "flavors: {2-4-20: {id: '7', node_class: a, vcpus: 2, ram: 4GiB, projects: ['007']}}"
    path = write_catalog(tmp_path, classes, flavors)
    [row] = csv.DictReader(flavorctl("list", path, "--format", "csv").out.splitlines())
    assert (row["name"], row["id"], row["granted_to"]) == ("'2-4-20", "7", "'007")
    assert "\na,'2-4-20," in flavorctl("capacity", path, "--format", "csv").out
