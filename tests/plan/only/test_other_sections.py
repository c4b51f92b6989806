"""`--only` together with assertions, rules and end dates, absent hosts, renames and the plan's sections on people."""

from datetime import date

import pytest

from flavorctl.catalog import dates
from flavorctl.plan.saved import load_plan
from tests.builders.pipeline_runs import pasted, plan_on
from tests.builders.plans import after_apply, classes, cloud_of, with_server
from tests.driver import LAB_CLOUD, catalog_of
from tests.plan.only.test_selection import changed, flavors

EXCLUSIVE = classes(more="exclusive: true")
FOR_ML = "node_class: gpu, projects: [ml]"


@pytest.fixture(autouse=True)
def today(monkeypatch):
    monkeypatch.setattr(dates, "today", lambda: date(2027, 3, 31))


@pytest.fixture
def cloud(tmp_path):
    return cloud_of(tmp_path, LAB_CLOUD, EXCLUSIVE, flavors(big=FOR_ML), hosts=("h1", "h2", "h3", "h4", "h5"))


def test_assertions_judge_the_part_and_not_the_whole(tmp_path, cloud):
    after = [
        EXCLUSIVE,
        flavors(big="node_class: gpu, projects: [ml, hr]", new=""),
        "assertions: [{node_class: gpu, only: [ml]}]",
    ]
    plan_on(tmp_path, cloud, after, "--strict", "--only", "new")
    assert "assertion-broken" in plan_on(tmp_path, cloud, after, "--only", "big", status=1).out


def test_an_assertion_waits_for_the_flavor_that_is_left_out_unless_it_is_wrong(tmp_path, cloud):
    after = [EXCLUSIVE, flavors(big=FOR_ML, new="", later=""), "assertions: [{project: web, can_boot: later}]"]
    run = plan_on(tmp_path, cloud, after, "--strict", "--out", tmp_path / "plan.json", "--only", "new")
    assert "--only sets aside the assertions" in run.out
    assert not load_plan(tmp_path / "plan.json").declarations.assertions
    for wrong in ("project: web, can_boot: typo", "project: typo, can_boot: later", "project: web, cannot_boot: later"):
        plan_on(tmp_path, cloud, [*after[:2], f"assertions: [{{{wrong}}}]"], "--only", "new", status=1)


def test_a_part_cannot_prune_the_flavor_that_an_assertion_needs(tmp_path, cloud):
    after = [EXCLUSIVE, flavors(big=FOR_ML, small=None, smaller=""), "assertions: [{project: web, can_boot: 'sm*'}]"]
    plan_on(tmp_path, cloud, after, "--prune")
    plan_on(tmp_path, cloud, after, "--prune", "--only", "small", status=1)


def test_a_saved_part_ends_with_the_grants_that_it_makes(tmp_path, cloud):
    ending = "projects: [{name: web, until: %s}]"
    after = [EXCLUSIVE, flavors(big=FOR_ML, new=ending % "2027-05-01", later=ending % "2027-04-01")]
    plan_on(tmp_path, cloud, after, "--out", tmp_path / "plan.json", "--only", "new")
    assert load_plan(tmp_path / "plan.json").valid_until == "2027-05-01"


def test_a_flavor_for_nobody_needs_no_host_when_it_is_left_out(tmp_path):
    ended = "node_class: gpu, projects: [{name: ml, until: 2027-01-01}], extra_specs: {'resources:CUSTOM_X': '1'}"
    cloud = cloud_of(tmp_path, LAB_CLOUD, classes(), flavors(big=ended))
    after = [classes(gpu="h3"), flavors(big=ended + ", description: later")]
    plan_on(tmp_path, cloud, after, "--strict", "--out", tmp_path / "plan.json", "--only", "gpu")
    assert load_plan(tmp_path / "plan.json").declarations.for_nobody == {"big"}


def test_a_flavor_that_is_left_out_keeps_its_approval(tmp_path, cloud):
    let_in = "extra_specs: {'trait:CUSTOM_NODE_CLASS_GPU': required}, projects: [{name: web, until: 2027-05-01}]"
    before = [EXCLUSIVE, flavors(big=FOR_ML, x=let_in)]
    approvals = pasted(plan_on(tmp_path, cloud, before, status=1).out)
    cloud = after_apply(catalog_of(tmp_path, LAB_CLOUD, *before), cloud)
    after = [classes(more="exclusive: true, metadata: {a: b}"), flavors(big=FOR_ML, x=let_in + ", description: later")]
    assert changed(tmp_path, cloud, [*after, approvals], "--strict", "--only", "gpu").keys() == {"gpu"}


def test_a_host_stays_absent_when_the_class_that_says_so_is_left_out(tmp_path, cloud):
    gpu = classes(gpu="h3, h4, h9", more="exclusive: true, absent: [h9], metadata: {a: b}")
    after = [gpu, flavors(big=FOR_ML), "aggregates: {rack: {hosts: [h4, h9]}}"]
    plan = plan_on(tmp_path, cloud, after, "--strict", "--format=json", "--only", "rack").json
    assert [(change["name"], change["after"]["hosts"]) for change in plan["changes"]] == [("rack", ["h4"])]


def test_people_are_those_of_the_part(tmp_path, cloud):
    renamed = flavors(big=None, huge="node_class: gpu, projects: [ml, hr], renamed_from: big", new="")
    cloud = with_server(cloud, "big", "h3", "ml")
    plan = plan_on(tmp_path, cloud, [EXCLUSIVE, renamed], "--format=json", "--only", "new").json
    assert not plan["access"] and not plan["servers_on_flavors"]
    plan = plan_on(tmp_path, cloud, [EXCLUSIVE, renamed], "--format=json", "--only", "huge").json
    assert plan["access"] == [{"project": "hr", "node_class": "gpu", "change": "gains"}]
    assert plan["servers_on_flavors"] == [{"flavor": "big", "change": "retired", "projects": {"ml": 1}}]
