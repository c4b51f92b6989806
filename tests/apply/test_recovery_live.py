"""Replaces that are cut short, and what the cloud keeps of them."""

import json
import os
import shutil

import pytest

from flavorctl.apply.recovery import Recovery
from tests.builders.processes import is_create, killed_at
from tests.driver import LAB_CLOUD, REPOSITORY, converge, flavorctl, write_catalog
from tests.lab.client import OWN_FLAVORS, OWN_TRAITS, LabError

GROWN = "flavors: {f: {vcpus: 2, ram: 512, disk: 1}}\nunmanaged: {extra_specs: ['audit:*']}"
PRIVATE = GROWN.replace("disk: 1", "disk: 1, projects: [web]")
OTHER = "flavors: {other: {vcpus: 1, ram: 1}}"
FLAGS = ("--yes", "--allow-replace")


def specs_of_others(lab):
    """The value has characters that a description cannot hold. MariaDB takes none of four bytes anywhere."""
    return {"audit:by": "me \u20ac\x7f" if lab.database == "mariadb" else "me \U0001f600\x7f"}


@pytest.fixture
def cut_short(lab, proxy, tmp_path):
    """A catalog whose replace of the flavor f has failed after the delete."""
    lab.create_flavor("f", id="kept", projects=["web"], extra_specs=specs_of_others(lab))
    path = write_catalog(tmp_path, PRIVATE)
    proxy.inject(501, "POST", "/flavors$")
    assert "from any machine" in flavorctl("apply", path, *FLAGS, status=1).out
    [name] = lab.flavors()
    assert name.startswith(OWN_FLAVORS) and lab.flavors()[name]["description"].isascii()
    return path


def assert_rebuilt(lab, *others):
    flavors = lab.flavors()
    assert sorted(flavors) == ["f", *others]
    assert (flavors["f"]["id"], flavors["f"]["vcpus"], list(flavors["f"]["extra_specs"])) == ("kept", 2, ["audit:by"])
    assert lab.flavor_access("f") == {lab.project_id("web")}


def test_a_killed_replace_is_finished_on_another_runner_through_another_address(lab, proxy, tmp_path, monkeypatch):
    lab.create_flavor("f", id="kept", projects=["web"], extra_specs={"audit:by": "me"})
    path, lost_runner = write_catalog(tmp_path, PRIVATE), tmp_path / "lost"
    lost_runner.mkdir()
    killed_at(proxy, is_create, "apply", path, *FLAGS, TMPDIR=str(lost_runner), XDG_STATE_HOME=str(lost_runner))
    shutil.rmtree(lost_runner)
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(lab.clouds_file))
    monkeypatch.setattr("flavorctl.apply.lock.DEAD_AFTER", 0)
    run = converge(path, "--state-dir", path / "cannot be made")
    assert "finishes a replace that was cut short" in run.out and "waiting for another apply" in run.err
    assert_rebuilt(lab)


def test_an_import_takes_the_deleted_flavor_from_the_record(lab, cut_short, tmp_path):
    flavorctl("snapshot", "--out", snapshot := tmp_path / "cloud.json")
    for source in (("--snapshot", snapshot), ()):
        run = flavorctl("import", "--out", tmp_path / "imported", "--force", *source)
        assert "finish the replace of flavor f" in run.out
    converge(tmp_path / "imported", "--prune")
    assert_rebuilt(lab)


def test_the_record_is_hidden_from_every_command_and_cannot_be_booted(lab, cut_short, tmp_path):
    lab.create_flavor("stray")
    snapshot = tmp_path / "cloud.json"
    flavorctl("snapshot", "--out", snapshot)
    planned = flavorctl("plan", cut_short, "--snapshot", snapshot, "--prune", "--format", "json")
    changes = [(change["name"], change["after"] and change["after"]["id"]) for change in planned.json["changes"]]
    assert changes == [("f", "kept"), ("stray", None)]
    shown = [planned.text, snapshot.read_text(), flavorctl("plan", cut_short).text]
    shown += [flavorctl("matrix", cut_short, "--live").text, flavorctl("import", "--out", tmp_path / "imported").text]
    shown += [file.read_text() for file in (tmp_path / "imported").rglob("*.yaml")]
    assert not [text for text in shown if OWN_FLAVORS in text or OWN_TRAITS in text]

    [record] = [name for name in lab.flavors() if name != "stray"]
    assert [flavor["name"] for flavor in lab.nova("GET", "/flavors", cloud="lab-web")["flavors"]] == ["stray"]
    assert lab.accepted_hosts(record) == []
    with pytest.raises(LabError):
        lab.boot(record, project="web")


def test_a_flavor_that_the_catalog_has_dropped_stays_as_it_would_have(lab, cut_short, tmp_path):
    assert "cut short" in flavorctl("apply", write_catalog(tmp_path, OTHER), "--yes").out
    assert_rebuilt(lab, "other")


def test_a_dropped_flavor_does_not_return_to_reserved_hosts_without_a_flag(lab, proxy, tmp_path):
    classes = (LAB_CLOUD, "node_classes: {gpu: {hosts: [gpu-01], exclusive: true}}")
    flavor = "flavors: {f: {vcpus: %d, ram: 512, disk: 1, node_class: gpu, projects: [web]}}"
    flavorctl("apply", write_catalog(tmp_path, *classes, flavor % 1), "--yes")
    proxy.inject(501, "POST", "/flavors$")
    flavorctl("apply", write_catalog(tmp_path, *classes, flavor % 2), *FLAGS, status=1)
    assert "--allow-exclusive" in flavorctl("apply", write_catalog(tmp_path, *classes), "--yes", status=1).err
    assert "f" not in lab.flavors()


@pytest.mark.parametrize("saved", [False, True])
def test_a_pruned_flavor_never_returns(lab, cut_short, tmp_path, saved):
    lab.create_flavor("other", ram=1, disk=0)
    path, plan = write_catalog(tmp_path, OTHER), tmp_path / "plan.json"
    assert "is not rebuilt" in flavorctl("plan", path, "--prune", "--out", plan).out
    assert "--yes" in flavorctl("apply", path, "--prune", status=1).err
    flavorctl("apply", *(("--plan", plan) if saved else (path, "--prune", "--yes")))
    flavorctl("apply", path, "--yes")
    assert list(lab.flavors()) == ["other"]


def test_a_plan_saved_earlier_neither_loses_the_flavor_nor_drops_its_record(lab, proxy, tmp_path):
    for name, text in (("creates", PRIVATE), ("unrelated", OTHER)):
        flavorctl("plan", write_catalog(tmp_path, text), "--out", tmp_path / name)
    lab.create_flavor("f", id="kept", projects=["web"], extra_specs={"audit:by": "me"})
    path = write_catalog(tmp_path, PRIVATE)
    proxy.inject(501, "POST", "/flavors$")
    flavorctl("apply", path, *FLAGS, status=1)
    lab.forget_requests()
    assert "without knowing of it" in flavorctl("apply", "--plan", tmp_path / "creates", status=1).err
    assert lab.writes() == []
    flavorctl("apply", "--plan", tmp_path / "unrelated")
    flavorctl("plan", path, "--out", tmp_path / "finishes")
    flavorctl("apply", "--plan", tmp_path / "finishes")
    assert_rebuilt(lab, "other")


def test_a_create_that_is_refused_in_the_next_run_restores_the_old_flavor(lab, proxy, cut_short):
    proxy.inject(400, "POST", "/flavors$")
    assert "the old flavor was restored" in flavorctl("apply", cut_short, *FLAGS, status=1).out
    assert [(f["id"], f["vcpus"], list(f["extra_specs"])) for f in lab.flavors().values()] == [
        ("kept", 1, ["audit:by"])
    ]
    assert lab.flavor_access("f") == {lab.project_id("web")}


def test_a_grant_to_a_deleted_project_does_not_keep_a_replace_from_ending(lab, cut_short, tmp_path):
    lab.delete_project("web")
    assert "differs in projects" in flavorctl("apply", write_catalog(tmp_path, OTHER), "--yes", status=1).out
    converge(tmp_path)
    assert sorted(lab.flavors()) == ["f", "other"]


def test_a_damaged_record_is_named(lab, cut_short):
    [record] = lab.flavors()
    lab.nova("PUT", f"/flavors/{record}", {"flavor": {"description": "[1, 2"}})
    lab.forget_requests()
    assert f"{record} is damaged" in flavorctl("apply", cut_short, *FLAGS, status=1).err
    assert lab.writes() == []


def test_a_record_that_could_not_be_deleted_is_tidied_by_the_next_apply(lab, proxy, tmp_path):
    lab.create_flavor("f", id="kept", projects=["web"], extra_specs={"audit:by": "me"})
    path = write_catalog(tmp_path, PRIVATE)
    proxy.inject(403, "DELETE", "-record-", times=None, bookkeeping=True)
    assert "has to tidy" in converge(path, "--allow-replace").err and len(lab.flavors()) == 2
    proxy.clear()
    flavorctl("apply", path)
    assert_rebuilt(lab)


def test_no_delete_begins_if_the_record_cannot_be_written(lab, proxy, tmp_path):
    old = lab.create_flavor("f", projects=["web"])
    proxy.hook = lambda request: 413 if b"-record-" in request.body else None
    flavorctl("apply", write_catalog(tmp_path, PRIVATE), *FLAGS, status=1)
    assert list(lab.flavors().values()) == [old]


def test_a_definition_that_fits_in_no_description_is_kept_in_parts(lab, proxy, tmp_path):
    specs = {f"audit:{number}": '"\\é' * 85 for number in range(30)}
    lab.create_flavor("f", id="kept", projects=["web"], extra_specs=specs)
    path = write_catalog(tmp_path, PRIVATE.replace("vcpus: 2", "vcpus: 2, description: " + "x" * 60_000))
    proxy.inject(501, "POST", "/flavors$")
    flavorctl("apply", path, *FLAGS, status=1)
    assert len(lab.flavors()) == 3
    converge(path)
    assert [(flavor["id"], flavor["extra_specs"]) for flavor in lab.flavors().values()] == [("kept", specs)]


def test_one_record_serves_twenty_replaces(lab, proxy, tmp_path):
    ids = {f"f{number}": lab.create_flavor(f"f{number}")["id"] for number in range(21)}
    path = write_catalog(tmp_path, f"flavors: {json.dumps({name: {'vcpus': 2, 'ram': 512} for name in ids})}")
    converge(path, "--allow-replace")
    assert {name: flavor["id"] for name, flavor in lab.flavors().items()} == ids
    assert sum("-record-" in request.path or b"-record-" in request.body for request in proxy.requests) == 4


def test_a_replaced_aggregate_keeps_its_unmanaged_metadata_through_another_catalogs_apply(lab, proxy, tmp_path):
    lab.create_aggregate("a", hosts=["gen-01", "gen-02"], metadata={"ticket": "7"}, zone="z")
    catalog = ("aggregates: {a: {hosts: [gen-01, gen-02]}}", "unmanaged: {metadata: [ticket]}")
    proxy.inject(400, "POST", "/os-aggregates$")
    flavorctl("apply", write_catalog(tmp_path, *catalog), *FLAGS, status=1)
    assert not lab.aggregates()
    assert "does not name it" in flavorctl("apply", write_catalog(tmp_path, OTHER), "--yes").out
    converge(write_catalog(tmp_path, *catalog))
    rebuilt = lab.aggregates()["a"]
    assert (rebuilt["metadata"], sorted(rebuilt["hosts"])) == ({"ticket": "7"}, ["gen-01", "gen-02"])
    assert list(lab.flavors()) == ["other"]


def test_a_recovery_file_finishes_only_a_flavor_that_the_catalog_names(lab, tmp_path):
    [stored] = (REPOSITORY / "tests/stored").glob("recovery-*.json")
    file = Recovery(tmp_path, lab.urls["keystone"], "RegionOne").path
    shutil.copy(stored, file)
    out = converge(write_catalog(tmp_path, OTHER), "--state-dir", tmp_path).out
    assert "small (id s), which is not acted on" in out
    assert list(lab.flavors()) == ["other"] and file.read_bytes() == stored.read_bytes()

    converge(write_catalog(tmp_path, PRIVATE.replace("f:", "small:")), "--state-dir", tmp_path)
    small = lab.flavors()["small"]
    assert (small["id"], small["extra_specs"]) == ("s", {"audit:by": "ops"})
    assert not file.exists() and not os.listdir(os.environ["XDG_STATE_HOME"])


def test_a_change_while_the_prompt_waits_is_not_overwritten(lab, tmp_path, monkeypatch):
    lab.create_flavor("f", id="f")
    added = {"extra_specs": {"audit:by": "me"}}
    monkeypatch.setattr("flavorctl.cli.output.confirm", lambda _: lab.nova("POST", "/flavors/f/os-extra_specs", added))
    assert "audit:by" in flavorctl("apply", write_catalog(tmp_path, GROWN), "--allow-replace", status=1).err
    assert lab.flavors()["f"]["extra_specs"] == added["extra_specs"] and lab.writes() == []
