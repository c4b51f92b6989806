from dataclasses import replace

import pytest

from flavorctl.lint.run import lint as lint_catalog
from flavorctl.model import Project
from tests.builders.clouds_to_adopt import save
from tests.builders.plans import cloud_of, with_server
from tests.driver import catalog_of, flavorctl, lint, write_catalog


def flavors(**fields):
    return "flavors:\n" + "".join(f"  {name}: {{vcpus: 1, ram: 512, {text}}}\n" for name, text in fields.items())


def retired(successor, more=""):
    return f"retired: true, successor: {successor}, {more}"


@pytest.fixture
def findings(tmp_path):
    def findings(*parts, cloud=None):
        found = lint(write_catalog(tmp_path, *parts), *(("--snapshot", save(tmp_path, cloud)) if cloud else ()))
        about = (each for each in found if "successor" in each["rule"])
        return [f"{each['severity']} {each['rule']} {each['message']}; {each['suggestion']}" for each in about]

    return findings


@pytest.mark.parametrize(
    ("fields", "start", "words"),
    [
        ({"a": retired("m2.tyny"), "m2.tiny": ""}, "error unknown-successor", "did you mean m2.tiny?"),
        ({"a": retired("b"), "b": "retired: true"}, "error retired-successor", "b is retired, and has no successor"),
        ({"a": retired("b"), "c": "retired: true, renamed_from: b"}, "error retired-successor", "b leads to c"),
        ({"a": retired("a")}, "error successor-cycle", "its own successor"),
        ({"x": retired("a"), "a": retired("b"), "b": retired("a")}, "error successor-cycle flavor a", "by way of b"),
        ({"x": retired("b"), "a": retired("b", "renamed_from: b")}, "error successor-cycle flavor a", "by way of b"),
        ({"a": retired("b"), "b": "projects: [web]"}, "error successor-access", "was for every project"),
        ({"a": retired("b", "projects: [web, ml]"), "b": "projects: [web]"}, "error successor-access", "ml had"),
        ({"a": retired("b", "projects: [web]"), "b": "projects: [{id: abc}]"}, "warning successor-access", "a cloud"),
        ({"a": retired("b", "disk: 2"), "b": "disk: 1"}, "error successor-resize", "all boot from volumes"),
        ({"a": retired("b", "disk: 2"), "b": "disk: 0"}, "error successor-resize", "root disk of 2GiB"),
        ({"a": retired("b", "ephemeral: 2"), "b": ""}, "error successor-resize", "ephemeral disk"),
        ({"a": retired("b", "swap: 512"), "b": ""}, "warning successor-resize", "should not be resized"),
        (
            {"a": retired("b"), "b": "extra_specs: {'resources:VCPU': 0, 'resources:MEMORY_MB': 0}"},
            "error successor-resize",
            "bare-metal",
        ),
        (
            {"a": retired("b", "disk: 2"), "b": retired("c"), "c": "disk: 1"},
            "error successor-resize flavor a",
            "its successor c",
        ),
    ],
)
def test_each_fault_is_found_once(findings, fields, start, words):
    [found] = findings(flavors(**fields))
    assert found.startswith(start) and words in found


@pytest.mark.parametrize(
    "fields",
    [
        {"a": retired("b", "projects: [web]"), "b": "disk: 9"},
        {"a": retired("b", "public: false"), "b": "projects: [web]"},
        {"a": retired("b", "disk: 5"), "b": retired("c", "disk: 1"), "c": "disk: 5"},
        {"a": retired("b"), "c": "renamed_from: b"},
        {"a": retired("b", "projects: [web]"), "b": "public: false, manage_projects: false"},
        {"a": "retired: true, renamed_from: b"},
    ],
)
def test_a_sound_successor_has_no_finding(findings, fields):
    assert findings(flavors(**fields)) == []


def test_a_successor_on_hosts_that_are_reserved_for_others_does_not_suit(findings):
    classes = "node_classes: {open: {hosts: [h1]}, own: {hosts: [h2], projects: [ml]}}"
    [found] = findings(classes, flavors(a=retired("b", "projects: [web]"), b="node_class: own"))
    assert "open the class of b to web" in found
    assert findings(classes, flavors(a=retired("b", "node_class: own"), b="node_class: own")) == []


def test_a_successor_may_be_a_flavor_that_only_the_cloud_has(tmp_path, findings):
    cloud, text = cloud_of(tmp_path, flavors(theirs="disk: 1")), flavors(a=retired("theirs"))
    assert findings(text, cloud=cloud) == findings(text, "unmanaged: {flavors: [theirs]}") == []
    assert "list it under `unmanaged`" in findings(text)[0]
    assert "root disk" in findings(flavors(a=retired("theirs", "disk: 2")), cloud=cloud)[0]
    assert "neither the catalog nor the cloud" in findings(text, cloud=replace(cloud, flavors={}))[0]
    pruning = lint_catalog(catalog_of(tmp_path, text), cloud, prune=True)
    assert "flavor a: its successor theirs would be pruned" in [found.message for found in pruning]


def test_grants_in_the_cloud_and_running_servers_count_and_admins_do_not(tmp_path, findings):
    cloud = cloud_of(tmp_path, flavors(a="projects: [web, ml, deleted]"))
    cloud = replace(cloud, projects={**cloud.projects, "admin": Project("admin", "admin")})
    cloud = with_server(with_server(cloud, "a", "h1", "hr"), "a", "h1", "admin")
    granted, running = sorted(findings(flavors(a=retired("b", "public: false"), b="projects: [web]"), cloud=cloud))
    assert granted.startswith("error successor-access flavor a: ml had access to it")
    assert running.startswith("warning successor-access flavor a: hr still has servers of it")


def test_a_rename_gets_warnings_and_its_size_matters_only_while_it_may_have_servers(tmp_path, findings):
    cloud, text = cloud_of(tmp_path, flavors(a="disk: 2")), flavors(b="disk: 1, projects: [web], renamed_from: a")

    def kinds(cloud):
        return sorted(" ".join(found.split()[:2]) for found in findings(text, cloud=cloud))

    both = ["warning successor-access", "warning successor-resize"]
    assert kinds(with_server(cloud, "a", "h1")) == kinds(replace(cloud, servers=None)) == both
    assert kinds(cloud) == both[:1]


@pytest.mark.parametrize("old", ["retired: true, projects: [web, ml]", "access_lists: [team]"])
def test_a_grant_that_ends_does_not_stop_the_apply_that_ends_it(tmp_path, findings, old):
    cloud = cloud_of(tmp_path, flavors(a="projects: [web, ml]", b="projects: [web, ml]"))
    team = "access_lists: {team: [web, {name: ml, until: 2020-01-01}]}"
    assert findings(team, flavors(a=f"successor: b, {old}", b="access_lists: [team]"), cloud=cloud) == []


def test_a_project_may_be_taken_off_a_flavor_in_service_and_its_successor_at_once(tmp_path, findings):
    cloud = cloud_of(tmp_path, flavors(a="projects: [web, ml]", b="projects: [web, ml]"))
    assert findings(flavors(a="successor: b, projects: [web]", b="projects: [web]"), cloud=cloud) == []


@pytest.mark.parametrize(
    ("in_cloud", "successor", "expected"),
    [
        ("projects: [web, ml]", "{tag: gpu}", []),
        ("projects: [web, ml]", "web, {name: 'm*', domain: Default}", []),
        ("projects: [web, ml]", "web", ["error successor-access flavor a: ml had access to it"]),
        ("public: false", "web", ["warning successor-access flavor a: ml matches a rule of it"]),
    ],
)
def test_rules_are_compared_by_their_projects(tmp_path, findings, in_cloud, successor, expected):
    cloud = cloud_of(tmp_path, flavors(a=in_cloud))
    tagged = {key: replace(each, tags=("gpu",) * (key in ("web", "ml"))) for key, each in cloud.projects.items()}
    text = flavors(a=retired("b", "projects: [{tag: gpu}]"), b=f"projects: [{successor}]")
    assert [found.split(",")[0] for found in findings(text, cloud=replace(cloud, projects=tagged))] == expected


@pytest.mark.parametrize(
    ("old", "meant"),
    [("M1.Small", "m1.small"), ("m1.smal", "m1.small"), ("m1.*", "m1.small, m1.tiny"), ("m1.tiny, x", "m1.tiny")],
)
def test_an_old_name_in_the_wrong_form_gets_a_warning(tmp_path, old, meant):
    cloud = cloud_of(tmp_path, flavors(**{"m1.small": "", "m1.tiny": ""}))
    found = lint_catalog(catalog_of(tmp_path, flavors(new=f"renamed_from: ['{old}', long-gone]")), cloud)
    assert [each.message for each in found if each.rule == "misspelt-old-name"] == [
        f"flavor new: the cloud has no flavor {old}, and {meant} would not be retired"
    ]


def test_the_design_document_leads_each_flavor_to_a_successor_in_service(tmp_path):
    text = flavorctl("render", write_catalog(tmp_path, flavors(a=retired("b"), c="renamed_from: b"))).out
    assert "| `a` | retired | `c` |\n| `b` | old name | `c` |" in text
