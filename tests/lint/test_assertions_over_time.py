"""Assertions while projects and hosts come and go: rules in `only`, deleted projects, and classes that lack hosts."""

from dataclasses import replace

import pytest

from flavorctl.errors import RefusedError
from flavorctl.model import Project
from flavorctl.plan.assertions import refuse_broken_assertions
from tests.builders import nodes
from tests.builders.asserted import asserting, with_flavor
from tests.builders.lint_cases import scheduler
from tests.builders.plans import bare_cloud, cloud_of, plan_of
from tests.lint.test_assertions import BROKEN, NOT_CHECKED, NOTHING, ONLY, UNDECIDED, assert_result, judged
from tests.plan.test_assertions import saved

PROJECTS = [Project("ml", "ml", "research", "r", frozenset({"gpu"})), Project("web", "web", tags=frozenset())]
CLOUD = replace(
    bare_cloud(), projects={each.id: each for each in PROJECTS}, domains={"default": "Default", "r": "research"}
)
CAN_BOOT = "{project: ml, can_boot: g1.big, zone: west}"


def only(entries, **options):
    return asserting(f"{{node_class: gpu, only: [{entries}]}}", **options)


@pytest.mark.parametrize(
    ("entries", "rule", "words"),
    [
        ("{name: 'm*', domain: research}", None, ""),
        ("{domain: research}", None, ""),
        ("{tag: gpu}, {name: pilot, optional: true}, {tag: new, optional: true}", None, ""),
        ("{name: ml, until: 2999-01-01}", None, ""),
        ("{name: ml, until: 2020-01-01}", BROKEN, "project ml can boot"),
        ("{domain: Default}", BROKEN, "project ml can boot"),
        ("ml, {tag: gpus}", NOTHING, "matches no project"),
        ("ml, 'w*'", "unknown-project", "a glob needs its domain"),
    ],
)
def test_only_takes_rules(tmp_path, entries, rule, words):
    assert_result(judged(tmp_path, *only(entries), cloud=CLOUD), rule, words)


def test_a_saved_plan_resolves_its_rules_again(tmp_path):
    plan = saved(tmp_path, plan_of(tmp_path, CLOUD, *only("{tag: gpu, until: 2999-01-01}")))
    refuse_broken_assertions(plan, CLOUD)
    untagged = replace(CLOUD, projects={"ml": replace(PROJECTS[0], tags=frozenset())})
    with pytest.raises(RefusedError, match="project ml can boot"):
        refuse_broken_assertions(plan, untagged)


@pytest.mark.parametrize(
    "parts", [only("{tag: gpu}"), asserting("{project: web, cannot_boot: 'g*'}", big="projects: [{tag: gpu}]")]
)
def test_a_snapshot_without_tags_neither_proves_nor_breaks_an_assertion(tmp_path, parts):
    assert_result(judged(tmp_path, *parts, cloud=bare_cloud()), UNDECIDED, "the snapshot has no tags")


def test_a_grant_to_a_project_that_is_known_to_be_deleted_lets_nobody_in(tmp_path):
    cloud = with_flavor(CLOUD, nodes.flavor(name="stale", public=False, projects=frozenset({"gone"})))
    assert judged(tmp_path, *asserting(ONLY), cloud=cloud) == []
    for unsure in (replace(cloud, projects_cut_short=True), replace(cloud, domains=None)):
        assert_result(judged(tmp_path, *asserting(ONLY), cloud=unsure), BROKEN, "project gone can boot")


def test_without_a_cloud_a_rule_on_other_hosts_leaves_no_doubt(tmp_path):
    parts = asserting("{project: web, can_boot: m1.small}", gpu="projects: [{tag: gpu}]")
    assert judged(tmp_path, *parts) == []


def test_a_way_that_depends_on_a_lease_says_so(tmp_path):
    cloud = bare_cloud()
    pool = nodes.aggregate("freepool", "h3 h4")
    parts = only("", settings=scheduler("BlazarFilter", enable_isolated_aggregate_filtering="true"))
    findings = judged(tmp_path, *parts, cloud=replace(cloud, aggregates={pool.name: pool}))
    assert_result(findings, UNDECIDED, "a lease from Blazar may get it past BlazarFilter")
    assert "hardware" not in findings[0].suggestion


@pytest.mark.parametrize("assertion", [ONLY, CAN_BOOT])
@pytest.mark.parametrize(
    ("gpu", "cloud"), [("absent: [h3, h4]", bare_cloud(("h1", "h2"))), ("manage_hosts: false", bare_cloud())]
)
def test_a_class_that_waits_for_its_hosts_blocks_no_apply(tmp_path, assertion, gpu, cloud):
    parts = asserting(assertion, gpu=f"exclusive: true, {gpu}")
    assert_result(judged(tmp_path, *parts, cloud=cloud), NOT_CHECKED, "waits for hosts, as the class gpu has none")
    refuse_broken_assertions(saved(tmp_path, plan_of(tmp_path, cloud, *parts)), cloud)


def test_a_class_that_waits_excuses_no_missing_grant(tmp_path):
    parts = asserting("{project: web, can_boot: g1.big}", gpu="absent: [h3, h4]")
    assert_result(judged(tmp_path, *parts, cloud=bare_cloud(("h1", "h2"))), BROKEN, "not granted")


def test_a_change_that_empties_a_class_still_breaks_can_boot(tmp_path):
    cloud = cloud_of(tmp_path, *asserting(CAN_BOOT))
    parts = [part.replace("[h3, h4]", "[]") for part in asserting(CAN_BOOT)]
    assert_result(judged(tmp_path, *parts, cloud=cloud), BROKEN, "cannot boot g1.big")
    with pytest.raises(RefusedError, match=r"cannot boot g1\.big"):
        refuse_broken_assertions(plan_of(tmp_path, cloud, *parts), cloud)
