"""Files that a release has written must open, whole, in every later one. Never regenerate those in tests/stored."""

import json
import shutil
from dataclasses import replace

import pytest

from flavorctl.apply.recovery import Recovery
from flavorctl.cloud.snapshot import dump_snapshot, load_snapshot
from flavorctl.model import Cloud
from flavorctl.plan.rejudging import judged_again
from flavorctl.plan.saved import dump_plan, load_plan
from flavorctl.stored import json_default
from tests.driver import REFERENCE, REPOSITORY, flavorctl

STORED = REPOSITORY / "tests/stored"


def holds(new, old):
    """Whether all that `old` says is in `new`, which may have gained fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_nothing_is_lost_in_reading_a_snapshot():
    path = STORED / "snapshot-1.json"
    assert holds(json.loads(dump_snapshot(load_snapshot(path))), json.loads(path.read_text()))


def test_nothing_is_lost_in_reading_a_plan():
    stored, plan = json.loads((STORED / "plan-1.json").read_text()), load_plan(STORED / "plan-1.json")
    placement = json.loads(json.dumps(plan.placement, default=json_default))  # only version 1 stores it
    assert holds(json.loads(dump_plan(plan)) | {"version": 1, "placement": placement}, stored)


def test_a_plan_of_version_1_is_judged_again_and_keeps_its_steps_and_guards():
    plan = load_plan(STORED / "plan-1.json")
    judged = judged_again(plan, load_snapshot(STORED / "snapshot-1.json"))
    assert (judged.stages, judged.placement) == (plan.stages, plan.placement)
    assert plan.guards and {guard.flag for guard in judged.guards} == {guard.flag for guard in plan.guards}


def test_a_stored_catalog_still_means_the_same():
    plan = flavorctl(
        "plan", STORED / "catalog-1.yaml", "--snapshot", STORED / "snapshot-1.json", "--prune", "--format", "json"
    )
    states = [(c["name"], c["after"]) for c in json.loads((STORED / "plan-1.json").read_text())["changes"]]
    # The one difference: a flavor with no class also forbids the trait of an isolated class.
    dict(states)["gone"]["extra_specs"]["trait:CUSTOM_NODE_CLASS_GPU"] = "forbidden"
    assert [(change["name"], change["after"]) for change in plan.json["changes"]] == states


def test_a_recovery_file_is_found_and_read(tmp_path):
    [stored] = STORED.glob("recovery-*.json")
    shutil.copy(stored, tmp_path)
    entries = (
        Recovery(tmp_path, "https://keystone.example.org:443/v3/", "RegionOne").unfinished(Cloud()).flavors_in_file
    )
    assert holds(json.loads(json.dumps(entries, default=json_default)), json.loads(stored.read_text())["replacements"])
    assert entries


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:500], "not JSON"),
        (lambda text: "[" * 100_000, "not JSON"),
        (lambda text: text.replace("flavorctl-snapshot", "flavorctl-plan"), "but a flavorctl-plan file"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "upgrade flavorctl"),
        (
            lambda text: text.replace('"vcpus": 1,', '"vcpus": "1",'),
            "flavors[...].vcpus is not a whole number",
        ),
        (lambda text: text.replace('"version": 1', '"version": "1"'), "its version is not a number"),
        (
            lambda text: text.replace('"vcpus": 1,', f'"vcpus": {2**63},'),
            "flavors[...].vcpus is out of range",
        ),
        (
            lambda text: text.replace('"rxtx_factor": 1.0', '"rxtx_factor": NaN'),
            "flavors[...].rxtx_factor is out of range",
        ),
        (lambda text: text.replace('"root"', '"roof"'), "root"),
        (lambda text: text.replace('"name": "old"', '"name": "new"'), "another name"),
    ],
)
def test_a_damaged_snapshot_gets_a_clear_error(tmp_path, damage, words):
    (tmp_path / "cloud.json").write_text(damage((STORED / "snapshot-1.json").read_text()))
    assert words in flavorctl("plan", REFERENCE, "--snapshot", tmp_path / "cloud.json", status=1).err


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"op": "add_host"', '"op": "add_hosts"', "].op has an unknown value"),
        ('"target": "gen-01"', '"target": null', "].target is not text"),
        ('"vcpus": 2', '"vcpus": true', "changes[11].after.vcpus is not a whole number"),
        ('"action": "replace"', '"action": "create"', "flavor small is inconsistent"),
    ],
)
def test_a_damaged_plan_gets_an_error_that_names_the_file_and_the_field(tmp_path, old, new, words):
    (tmp_path / "plan.json").write_text((STORED / "plan-1.json").read_text().replace(old, new))
    err = flavorctl("apply", "--plan", tmp_path / "plan.json", status=1).err
    assert "plan.json is damaged" in err and words in err


def test_text_that_is_not_valid_unicode_is_kept(tmp_path):
    plan = replace(load_plan(STORED / "plan-1.json"), catalog="caf\udce9/catalog.yaml", placement=())
    (tmp_path / "plan.json").write_text(dump_plan(plan))
    assert load_plan(tmp_path / "plan.json") == plan


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_a_snapshot_that_powershell_saved(tmp_path, encoding):
    text = (STORED / "snapshot-1.json").read_text()
    (tmp_path / "cloud.json").write_text(text, encoding=encoding, newline="\r\n")
    assert load_snapshot(tmp_path / "cloud.json") == load_snapshot(STORED / "snapshot-1.json")


def test_a_record_still_says_all_that_the_stored_one_does(lab, tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    flavorctl("apply", "record-1.yaml", "--yes", "--record", tmp_path / "record.json")
    stored = json.loads((STORED / "record-1.json").read_text())
    record = json.loads((tmp_path / "record.json").read_text())
    assert record.keys() >= stored.keys()
    for differs_from_run_to_run in ("auth_url", "started", "finished"):
        del stored[differs_from_run_to_run]
    assert holds(record, stored)
