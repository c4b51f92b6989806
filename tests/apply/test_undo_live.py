"""Undoing an apply, from its record or with a git revert, on the lab."""

import os
import shlex
from pathlib import Path

from tests.builders.processes import is_create, killed_at
from tests.builders.repositories import commit, git
from tests.driver import LAB_CLOUD, flavorctl, write_catalog
from tests.lab.client import OWN_FLAVORS

OLD = """
    node_classes: {general: {hosts: [gen-01, gen-02]}, fast: {hosts: [nvme-01], metadata: {rack: a}}}
    flavors:
      small: {vcpus: 1, ram: 512, disk: 1, node_class: general, projects: [web], description: Small}
      quick: {vcpus: 1, ram: 512, disk: 1, node_class: fast, projects: [web]}
"""
NEW = """
    node_classes: {general: {hosts: [gen-01]}, fast: {hosts: [nvme-01, gen-02], metadata: {rack: b}}}
    flavors:
      small: {vcpus: 2, ram: 512, disk: 1, node_class: general, projects: [finance]}
      quick: {vcpus: 1, ram: 512, disk: 1, node_class: fast, projects: [analytics]}
      added: {vcpus: 1, ram: 512, disk: 1, node_class: fast, projects: [web]}
    quotas: [{project: web, cores: 7}]
"""
ONE_FLAVOR = "flavors: {f: {vcpus: 2, ram: 512, disk: 1, projects: [web]}}"


def contents(lab):
    flavors = {name: (f, lab.flavor_access(name)) for name, f in lab.flavors().items()}
    aggregates = {name: (sorted(a["hosts"]), a["metadata"]) for name, a in lab.aggregates().items()}
    quota = lab.nova("GET", f"/os-quota-sets/{lab.project_id('web')}")
    return flavors, aggregates, {host: lab.traits(host) for host in ("gen-02", "nvme-01")}, quota


def printed_undo(text):
    program, *arguments = shlex.split(text.splitlines()[-1])
    assert program == "flavorctl"
    return arguments


def test_the_printed_command_brings_everything_back_and_can_itself_be_undone(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    options = ("--os-cloud", "lab", "--state-dir", tmp_path / "it's a state")
    flavorctl("apply", write_catalog(tmp_path, LAB_CLOUD, OLD), "--yes")
    body = {"name": "by-hand", "id": "42", "vcpus": 1, "ram": 1, "disk": 1, "rxtx_factor": 2.0}
    lab.nova("POST", "/flavors", {"flavor": body | {"os-flavor-access:is_public": False}})
    before = contents(lab)
    run = flavorctl("apply", write_catalog(tmp_path, LAB_CLOUD, NEW), "--yes", "--prune", "--allow-replace", *options)
    undo, after = printed_undo(run.out), contents(lab)
    assert undo[:2] + undo[3:] == ["apply", "--undo", *map(str, options)] and after != before

    assert "--allow-replace" in flavorctl(*undo, "--yes", status=1).err
    monkeypatch.setattr("flavorctl.cli.output.confirm", lambda _: None)
    run = flavorctl(*undo, "--allow-replace")
    assert contents(lab) == before and "still holds the change" in " ".join(run.out.split())
    flavorctl("plan", *undo[1:], "--check")

    flavorctl("plan", *printed_undo(run.out)[1:], "--allow-replace", "--out", tmp_path / "plan.json")
    assert "still holds" not in flavorctl("apply", "--plan", tmp_path / "plan.json").out
    assert contents(lab) == after


def test_the_printed_command_undoes_its_own_apply_after_the_record_file_is_reused(lab, tmp_path):
    own, record = "own: {vcpus: 1, ram: 512, disk: 1, projects: [web]}", tmp_path / "change.json"
    first = flavorctl("apply", write_catalog(tmp_path, f"flavors: {{{own}}}"), "--yes", "--record", record)
    assert "flavor own: grant web\n" in first.err
    path = write_catalog(tmp_path, f"flavors: {{{own}, later: {{vcpus: 1, ram: 512, disk: 1}}}}")
    flavorctl("apply", path, "--yes", "--record", record)
    flavorctl(*printed_undo(first.out), "--yes")
    assert list(lab.flavors()) == ["later"]


def test_a_later_change_is_refused_and_a_first_limit_is_taken_away(lab, tmp_path):
    lab.set_limit("servers", 10)
    quotas = "cloud: {quota_driver: unified_limits}\nquotas: [{project: web, instances: 1}]"
    lab.configure(quota={"driver": "nova.quota.UnifiedLimitsDriver"})
    lab.set_limit("class:VCPU", 20)
    lab.set_limit("class:MEMORY_MB", 51200)
    path, record = write_catalog(tmp_path, ONE_FLAVOR, quotas), tmp_path / "record.json"
    run = flavorctl("apply", path, "--yes", "--record", record, "--state-dir", path / "cannot be made")
    assert printed_undo(run.out)[2] == str(record) and len(lab.sql("keystone", "SELECT id FROM `limit`")) == 1

    specs = f"/flavors/{lab.flavors()['f']['id']}/os-extra_specs"
    lab.nova("POST", specs, {"extra_specs": {"site:note": "mine"}})
    lab.forget_requests()
    err = flavorctl("apply", "--undo", record, "--yes", status=1).err
    assert "flavor f: the extra spec site:note has been added" in err and lab.writes() == []

    lab.nova("DELETE", f"{specs}/site:note")
    run = flavorctl("apply", "--undo", record, "--yes", "--format", "json", "--state-dir", path / "cannot be made")
    assert run.json["succeeded"] and "this apply goes ahead" in run.err and "No record was kept" in run.err
    assert not lab.flavors() and not lab.sql("keystone", "SELECT id FROM `limit`")


def test_an_apply_that_was_killed_in_a_replace_is_undone(lab, proxy, tmp_path):
    lab.create_flavor("f", id="kept", projects=["finance"], extra_specs={"site:tier": "a"})
    before = contents(lab)
    killed_at(proxy, is_create, "apply", write_catalog(tmp_path, ONE_FLAVOR), "--yes", "--allow-replace")
    assert all(name.startswith(OWN_FLAVORS) for name in lab.flavors())
    [record] = Path(os.environ["XDG_STATE_HOME"], "flavorctl").iterdir()
    assert "did not record its end" in flavorctl("apply", "--undo", record, "--yes").out
    assert contents(lab) == before


def test_a_git_revert_with_prune_removed_takes_back_what_the_commit_added(lab, tmp_path):
    lab.create_flavor("by-hand", projects=["web"])
    lab.create_aggregate("by-hand", hosts=["gen-01"])
    before, repository = contents(lab), tmp_path / "repository"
    commit(repository, {"catalog.yaml": "version: 1\naggregates: {by-hand: {hosts: [gen-01]}}\n"})
    added = "node_classes: {fast: {hosts: [nvme-01]}}\n" + ONE_FLAVOR.replace("disk: 1", "disk: 1, node_class: fast")
    commit(repository, {"catalog.yaml": (repository / "catalog.yaml").read_text() + added})
    flavorctl("apply", repository, "--yes")
    git(repository, "revert", "--no-edit", "HEAD")
    flavorctl("plan", repository, "--prune-removed", "HEAD~", "--out", tmp_path / "plan.json")
    flavorctl("apply", "--plan", tmp_path / "plan.json")
    assert contents(lab) == before
    assert "no changes" in flavorctl("apply", repository, "--prune-removed", "HEAD~").out
