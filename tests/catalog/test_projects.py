"""Rules, `until` and `optional` in lists of projects, on clouds in memory."""

import json
import os
import random
from dataclasses import replace
from datetime import date, timedelta

import pytest

from flavorctl.catalog import dates
from flavorctl.catalog.declared import ProjectRef
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.check import ending_grants
from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.model import Project
from flavorctl.nova.metadata import admitted_projects
from tests.builders.lint_cases import found, kinds, no_errors, only, underlined
from tests.builders.plans import after_apply, bare_cloud, plan_of
from tests.driver import LAB_CLOUD, catalog_of, flavorctl, write_catalog

TODAY = date(2027, 3, 20)
PROJECTS = [
    Project("1", "ml-a", "research", "r", frozenset({"gpu"})),
    Project("2", "ml-b", "research", "r", frozenset()),
    Project("3", "ML-c", "research", "r", frozenset({"GPU"})),
    Project("4", "ml-d", tags=frozenset({"gpu"})),
    Project("5", "web", tags=frozenset()),
    Project("6", "ml-[ab]", "research", "r", frozenset()),
]
CLOUD = replace(
    bare_cloud(),
    projects={each.id: each for each in PROJECTS},
    domains={"default": "Default", "r": "research", "e": "empty"},
)


@pytest.fixture(autouse=True)
def today(monkeypatch):
    monkeypatch.setattr(dates, "today", lambda: TODAY)


def granted(entries):
    return f"flavors: {{f: {{vcpus: 1, ram: 512, disk: 1, projects: [{entries}]}}}}"


def reserved(entries, flavor="access_lists: [ml]"):
    return f"""{LAB_CLOUD}
access_lists: {{ml: [{entries}]}}
node_classes: {{general: {{hosts: [h1, h2]}}, gpu: {{hosts: [h3, h4], access_lists: [ml]}}}}
flavors: {{f: {{vcpus: 1, ram: 512, disk: 1, node_class: gpu, {flavor}}}}}
"""


def notes(plan):
    return [note for change in plan.changes if change.kind == "flavor" for note in change.notes]


@pytest.mark.parametrize(
    ("entries", "ids"),
    [
        ('{name: "ml-?", domain: research}', "12"),
        ('{name: "ml-*", domain: r}', "126"),
        ("{domain: Default}", "45"),
        ("{tag: gpu}", "14"),
        ("{tag: gpu, domain: research}", "1"),
        ('{tag: gpu, name: "*-d", domain: default}', "4"),
        ("{tag: gpu, name: web, optional: true}", ""),
        ("{domain: empty, optional: true}", ""),
        ("{name: pilot, optional: true}, {id: x, optional: true}, {name: web, optional: true}", "5"),
        ("{name: web, until: 2027-03-20}, {name: ml-d, until: '2027-03-19'}", "5"),
        ("{name: web, until: 2027-03-19}, {domain: Default, until: 2028-01-01}", "45"),
        ("{name: deleted, until: 2027-03-19}", ""),
        ('"ml-[ab]"', "6"),
    ],
)
def test_entries_take_these_projects(tmp_path, entries, ids):
    flavor = desired_cloud(catalog_of(tmp_path, granted(entries)), CLOUD).flavors["f"]
    assert (flavor.public, flavor.projects) == (False, set(ids))
    assert not [each for each in found(tmp_path, granted(entries), cloud=CLOUD) if "project" in each.rule]


def test_a_name_with_the_signs_of_a_glob_stays_one_project(tmp_path):
    text = granted('{name: "ml-[ab]", domain: research}')
    assert desired_cloud(catalog_of(tmp_path, text), CLOUD).flavors["f"].projects == {"6"}
    assert (
        "does not take ml-a, ml-b"
        in only(found(tmp_path, text, cloud=CLOUD), "warning", "project-rule-uncertain").message
    )


@pytest.mark.parametrize(
    "day", ["2027-03-04", "2027-3-4", "2027/03/04", "2027.03.04", "4 March 2027", "04-Mar-2027", "Mar. 4, 2027"]
)
def test_a_date_that_has_one_meaning_is_read(tmp_path, day):
    [ref] = catalog_of(tmp_path, granted(f"{{name: web, until: '{day}'}}")).flavors["f"].projects
    assert str(ref.until) == "2027-03-04"


@pytest.mark.parametrize(
    "day", ["03/04/2027", "27-03-04", "04-Mar-27", "2027-03-04T10:00:00Z", "2027-02-30", "20270304", "2027-W10-1", "''"]
)
def test_a_doubtful_date_is_refused_with_the_form_to_use(tmp_path, day):
    error = only(found(tmp_path, granted(f"{{name: web, until: {day}}}")), "error", "invalid-field")
    assert "YYYY-MM-DD" in error.suggestion and underlined(error) == day


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("{until: 2027-03-31}", "names no project"),
        ("{id: '5', tag: gpu}", "takes no domain or tag"),
        ("{tag: 'a,b'}", "Keystone allows no"),
        ('{name: "ml-*", optional: true}', "needs its domain"),
        ('{name: "ml-*"}', "needs its domain"),
        ("{domain: Research, optional: true}", "did you mean research?"),
        ("{name: pilot, domain: reserch, optional: true}", "there is no domain reserch"),
    ],
)
def test_a_faulty_entry_is_an_error(tmp_path, entry, words):
    (error,) = [each for each in found(tmp_path, granted(entry), cloud=CLOUD) if each.severity == "error"]
    assert words in f"{error.message} {error.suggestion}"


@pytest.mark.parametrize("entry", ["{tag: gpus}", "{domain: empty}", "{name: Web, optional: true}"])
def test_an_entry_that_takes_nothing_is_a_warning(tmp_path, entry):
    only(no_errors(found(tmp_path, granted(entry), cloud=CLOUD)), "warning", "project-rule-empty")


@pytest.mark.parametrize("flavor", ["access_lists: [ml]", "public: true"])
@pytest.mark.parametrize("microversion", ["2.90", "2.100"])
@pytest.mark.parametrize("entry", ["{name: web, until: 2027-03-19}", "{name: x, optional: true}", "{tag: none}"])
def test_a_class_without_projects_closes_with_no_error_and_no_guard(tmp_path, entry, microversion, flavor):
    release = {"2.90": "yoga", "2.100": "2025.1"}[microversion]

    def text(entries):
        return reserved(entries, flavor).replace("cloud:", f"cloud:\n  release: '{release}'")

    cloud = after_apply(catalog_of(tmp_path, text("web")), CLOUD)
    catalog = catalog_of(tmp_path, text(entry))
    metadata = desired_cloud(catalog, cloud).aggregates["gpu"].metadata
    assert admitted_projects(metadata.items(), catalog.release.nova) == frozenset()
    assert plan_of(tmp_path, cloud, text(entry)).guards == ()
    no_errors(found(tmp_path, text(entry), cloud=cloud))
    no_errors(found(tmp_path, text(entry)))


def test_a_class_closes_although_the_plain_tenant_key_is_unmanaged(tmp_path):
    catalog = catalog_of(tmp_path, reserved("{tag: none}"), "unmanaged: {metadata: [filter_tenant_id]}")
    metadata = desired_cloud(catalog, CLOUD).aggregates["gpu"].metadata
    assert admitted_projects(metadata.items(), catalog.release.nova) == frozenset()


@pytest.mark.parametrize(
    ("of_class", "of_flavor"),
    [
        ("{tag: gpu}", "ml-a"),
        ("ml-a, ml-d", "{tag: gpu}"),
        ("{domain: research}, web", "web, ml-b, {tag: gpu, domain: r}"),
    ],
)
def test_lint_with_no_cloud_does_not_guess_what_a_rule_takes(tmp_path, of_class, of_flavor):
    text = reserved(of_class, f"projects: [{of_flavor}]")
    no_errors(found(tmp_path, text))
    no_errors(found(tmp_path, text, cloud=CLOUD))


def test_lint_on_a_cloud_finds_a_project_that_the_rule_of_its_class_leaves_out(tmp_path):
    assert ("error", "no-host") in kinds(found(tmp_path, reserved("{tag: gpu}", "projects: [web]"), cloud=CLOUD))


def test_an_optional_entry_of_an_assertion_needs_a_domain_that_exists(tmp_path):
    assertion = "assertions: [{node_class: gpu, only: [ml, {domain: reserch, optional: true}]}]"
    only(found(tmp_path, reserved("web"), assertion, cloud=CLOUD), "error", "unknown-project")


def test_a_snapshot_without_tags_revokes_nothing(tmp_path):
    path = write_catalog(tmp_path, reserved("{tag: gpu}"))
    data = json.loads(dump_snapshot(after_apply(catalog_of(tmp_path, reserved("{tag: gpu}")), CLOUD)))
    assert data["projects"]["1"]["tags"] == ["gpu"]
    del data["domains"], data["projects_cut_short"], data["projects"]["4"]
    for project in data["projects"].values():
        del project["tags"]
    (tmp_path / "old.json").write_text(json.dumps(data))
    plan = flavorctl("plan", path, "--snapshot", tmp_path / "old.json", "--format", "json").json
    assert plan["changes"] == [] and "project-rule-uncertain" in [each["rule"] for each in plan["findings"]]


def test_the_plan_says_why_each_project_comes_or_goes(tmp_path):
    cloud = after_apply(catalog_of(tmp_path, granted("web, ml-b")), CLOUD)
    entries = (
        "{tag: gpu}, {name: web, until: 2027-03-19}, {name: ml-d, until: 2027-04-01}, {id: '3', until: 2027-05-01}"
    )
    plan = plan_of(tmp_path, cloud, granted(entries))
    assert notes(plan) == [
        "its rule tag:gpu newly takes ml-a",
        "the grant to web ended on 2027-03-19",
        "the grant to ML-c ends on 2027-05-01",
        "it drops ml-b, which no rule or other entry takes now",
    ]
    assert plan.valid_until == "2027-05-01"


def test_only_a_grant_that_the_plan_makes_limits_its_life(tmp_path):
    ending = "{name: web, until: 2027-03-21}"
    cloud = after_apply(catalog_of(tmp_path, granted(ending)), CLOUD)
    assert plan_of(tmp_path, cloud, granted(f"{ending}, ml-a")).valid_until is None
    assert plan_of(tmp_path, cloud, granted(ending).replace("512", "1024")).valid_until == "2027-03-21"


@pytest.mark.parametrize(("days", "when"), [(15, None), (14, "in 14 days"), (0, "today"), (-1, None)])
def test_a_warning_comes_two_weeks_before_a_grant_ends(tmp_path, days, when):
    day = TODAY + timedelta(days)
    catalog = catalog_of(tmp_path, reserved(f"{{domain: Default, until: {day}}}, {{tag: gpu}}"))
    expected = f"the last day on which web may use the node class gpu and the flavor f is {day}, which is {when}"
    assert [each.message for each in ending_grants.check(catalog, CLOUD)] == [expected] * bool(when)


def test_no_warning_comes_for_a_project_that_another_entry_keeps(tmp_path):
    catalog = catalog_of(tmp_path, granted("{name: web, until: 2027-03-21}, {name: web, until: 2028-01-01}"))
    assert list(ending_grants.check(catalog, CLOUD)) == []


def test_flavors_that_share_a_rule_resolve_it_once(tmp_path, monkeypatch):
    calls, in_domain = [], ProjectDirectory.in_domain
    monkeypatch.setattr(ProjectDirectory, "in_domain", lambda *call: calls.append(call) or in_domain(*call))
    flavors = ", ".join(f"f{n}: {{vcpus: 1, ram: 512, projects: [{{domain: r}}, x{n}]}}" for n in range(20))
    assert len(desired_cloud(catalog_of(tmp_path, f"flavors: {{{flavors}}}"), CLOUD).flavors) == 20
    assert len(calls) == 1


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "20"))))
def test_a_list_takes_the_projects_that_some_entry_takes(seed):
    rng = random.Random(seed)
    names = [(name, domain) for name in ("aa", "ab", "ba", "Ab") for domain in "xy"]
    projects = [
        Project(str(n), *name, name[1], frozenset(rng.sample("pq", rng.randint(0, 2)))) for n, name in enumerate(names)
    ]
    globs = {None: "aa ab ba Ab", "a*": "aa ab", "?b": "ab Ab", "[!a]?": "ba Ab", "ba": "ba"}
    days = [None, *(TODAY + timedelta(n) for n in (-1, 0, 1))]
    refs = [
        ProjectRef(rng.choice(list(globs)), rng.choice("xy"), tag=rng.choice([None, "p", "q"]), until=rng.choice(days))
        for _ in range(rng.randint(1, 4))
    ]
    assert ProjectDirectory({each.id: each for each in projects}).ids(refs) == {
        each.id
        for each in projects
        for ref in refs
        if each.name in globs[ref.name].split() and each.domain == ref.domain and ref.tag in (None, *each.tags)
        if (ref.until or TODAY) >= TODAY
    }


def test_a_script_refuses_a_rule_and_leaves_out_what_has_ended(tmp_path):
    refused = flavorctl("render", write_catalog(tmp_path, reserved("{tag: gpu}")), "--format", "shell", status=None)
    assert refused.status and "tag:gpu" in refused.err
    path = write_catalog(
        tmp_path, reserved("{name: web, until: 2027-03-19}", "projects: [{name: hr, until: 2027-04-01}]")
    )
    script = flavorctl("render", path, "--format", "shell").out
    assert '--property="filter_tenant_id="' in script and "web" not in script and "<= 20270401" in script


def test_a_script_looks_a_name_with_a_star_up_as_it_is_and_says_so(tmp_path):
    path = write_catalog(tmp_path, reserved('{name: "ml-*", domain: research}'))
    run = flavorctl("render", path, "--format", "shell")
    assert "project show -f value -c id --domain=research 'ml-*')" in run.out and "expands no glob" in run.err
    assert "expands no glob" in flavorctl("render", path).out


def test_the_design_document_names_rules(tmp_path):
    text = flavorctl("render", write_catalog(tmp_path, reserved("{tag: gpu}, {name: web, until: 2027-04-01}"))).out
    assert "No script can stand in" in text and "a project that matches `tag:gpu`" in text
    assert "web (until 2027-04-01)" in text


def test_import_into_keeps_rules_and_does_not_revive_an_ended_grant(tmp_path):
    def adopt(in_cloud, in_catalog, status):
        snapshot = tmp_path / "cloud.json"
        snapshot.write_text(dump_snapshot(after_apply(catalog_of(tmp_path, granted(in_cloud)), CLOUD)))
        path = write_catalog(tmp_path, granted(in_catalog))
        run = flavorctl("import", "--into", path, "--snapshot", snapshot, "--flavor", "f", status=status)
        return " ".join(run.text.split()), path.read_text()

    _, text = adopt("{tag: gpu}, web", "{tag: gpu}, {name: pilot, optional: true}", 0)
    assert "tag: gpu" in text and "pilot" in text and "web" in text and "ml-a" not in text
    assert "its rule tag:gpu takes ml-d" in adopt("ml-a", "{tag: gpu}", 1)[0]
    assert "has ended" in adopt("web", "{name: web, until: 2027-03-19}", 1)[0]
