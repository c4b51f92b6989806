import json

import jsonschema
import pytest

from flavorctl.catalog.schema import schema_file
from tests.driver import flavorctl, write_catalog

CATALOG = """
node_classes: {c: {hosts: [gen-01]}}
flavors:
  a: {vcpus: 2, ram: 512, disk: 1, projects: [web], node_class: c}
  b: {vcpus: 1, ram: 512, disk: 1}
quotas: [{project: web, cores: 7}]
"""


@pytest.fixture
def saved(lab, tmp_path):
    lab.create_flavor("a", id="a", projects=["web"])
    lab.create_flavor("stray")
    flavorctl("plan", write_catalog(tmp_path, CATALOG), "--prune", "--out", tmp_path / "plan.json")
    return tmp_path / "plan.json"


def test_a_saved_plan_is_run_exactly_and_once(lab, saved, tmp_path):
    plan = json.loads(saved.read_text())
    jsonschema.validate(plan, json.loads(schema_file("plan.schema.json").read_text()))
    assert "password" not in saved.read_text().lower()
    lab.create_flavor("later")
    assert "--allow-replace" in flavorctl("apply", "--plan", saved, status=1).err
    record = flavorctl("apply", "--plan", saved, "--allow-replace", "--format", "json").json
    assert [step["op"] for step in record["steps"]] == [step["op"] for stage in plan["stages"] for step in stage]
    assert record["succeeded"] and sorted(lab.flavors()) == ["a", "b", "later"]
    flavorctl("plan", tmp_path, "--check")
    assert "changed since" in flavorctl("apply", "--plan", saved, "--allow-replace", status=1).err


@pytest.mark.parametrize(
    ("meanwhile", "words"),
    [
        (lambda lab: lab.nova("POST", "/flavors/a/os-extra_specs", {"extra_specs": {"x:new": "1"}}), "x:new"),
        (lambda lab: lab.create_flavor("b"), "flavor b exists"),
        (lambda lab: lab.boot("stray"), "--allow-in-use"),
    ],
)
def test_a_plan_whose_objects_have_changed_is_refused(lab, saved, meanwhile, words):
    meanwhile(lab)
    assert words in flavorctl("apply", "--plan", saved, "--allow-replace", status=1).err
    assert lab.writes() == []


def test_a_plan_for_another_cloud_is_refused(lab, saved):
    plan = json.loads(saved.read_text())
    for other in ({"region": "RegionTwo"}, {"auth_url": "https://keystone.example/v3"}):
        saved.write_text(json.dumps(plan | other))
        assert "the plan is for" in flavorctl("apply", "--plan", saved, "--allow-replace", status=1).err
    assert lab.writes() == []
