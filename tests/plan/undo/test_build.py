"""What an undo refuses, guards, leaves alone and says."""

import json
from dataclasses import replace

import pytest

from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.errors import RefusedError
from flavorctl.model import Aggregate, Flavor, Quotas
from flavorctl.plan.rejudging import judged_again
from flavorctl.plan.saved import dump_plan, load_plan
from flavorctl.plan.undo import build_undo_plan
from tests.builders.plans import FLAVORS, bare_cloud, classes, cloud_of, guards, plan_of, with_server
from tests.driver import LAB_CLOUD, REPOSITORY, flavorctl
from tests.plan.undo.records import carried_out, contents

OLD = """
    unmanaged: {extra_specs: ["audit:*"]}
    aggregates: {rack: {hosts: [h1, h2], availability_zone: az1, metadata: {row: a}}}
    flavors:
      f: {vcpus: 1, ram: 512, projects: [web, ml], extra_specs: {"site:tier": a, "site:kept": a}}
      dropped: {vcpus: 1, ram: 512, projects: [hr]}
"""
NEW = OLD.replace('tier": a', 'tier": b').replace("h1, h2", "h1").replace("dropped: {vcpus: 1", "added: {vcpus: 2")
STORED = REPOSITORY / "tests/stored/record-1.json"


def applied(folder, old, new, **how):
    cloud = cloud_of(folder, *old) if old else bare_cloud()
    return cloud, *carried_out(folder, plan_of(folder, cloud, *new, prune=True), cloud, **how)[:2]


def with_flavor(cloud, name, **fields):
    flavor = replace(cloud.flavors.get(name, Flavor(name, 1, 512)), **fields)
    return replace(cloud, flavors={**cloud.flavors, name: flavor})


def with_aggregate(cloud, name, **fields):
    aggregate = replace(cloud.aggregates.get(name, Aggregate(name)), **fields)
    return replace(cloud, aggregates={**cloud.aggregates, name: aggregate})


LATER_CHANGES = {
    'flavor f: the extra spec site:tier is "c", and was "b"': lambda c: with_flavor(
        c, "f", extra_specs={"site:tier": "c", "site:kept": "a"}
    ),
    "flavor f: the extra spec site:kept has been removed": lambda c: with_flavor(
        c, "f", extra_specs={"site:tier": "b"}
    ),
    "flavor f: the project ml has been removed": lambda c: with_flavor(c, "f", projects=frozenset({"web"})),
    "flavor f: it has been deleted": lambda c: replace(c, flavors={"added": c.flavors["added"]}),
    'flavor added: id is "other", and was "id-added"': lambda c: with_flavor(c, "added", id="other"),
    "flavor added: the project hr has been removed": lambda c: with_flavor(c, "added", projects=frozenset()),
    "flavor dropped: it has been created anew": lambda c: with_flavor(c, "dropped", id="other"),
    "aggregate rack: the host h3 has been added": lambda c: with_aggregate(c, "rack", hosts=frozenset({"h1", "h3"})),
    "aggregate rack: the host h1 has been removed": lambda c: with_aggregate(c, "rack", hosts=frozenset()),
    "the id of flavor dropped now belongs to other": lambda c: with_flavor(c, "other", id="id-dropped"),
    "the name of flavor dropped now belongs to DROPPED": lambda c: with_flavor(c, "DROPPED", id="other"),
    "would put h2 in a second zone": lambda c: with_aggregate(c, "b", hosts=frozenset({"h2"}), availability_zone="az2"),
    "the zone would change for h2, with 1 server": lambda c: with_server(c, "f", "h2"),
    "the record is for the region": lambda c: replace(c, region="Other"),
    "the record is for the cloud at": lambda c: replace(c, auth_url="https://other.example.org"),
}


def test_a_later_change_is_refused_and_named(tmp_path):
    _, cloud, record = applied(tmp_path, [OLD], [NEW])
    for words, change in LATER_CHANGES.items():
        with pytest.raises(RefusedError) as refusal:
            build_undo_plan(record, change(cloud))
        assert words in refusal.value.message


def test_another_tools_keys_stay_and_what_has_left_the_cloud_is_noted(tmp_path):
    _, cloud, record = applied(tmp_path, [OLD], [NEW])
    cloud = with_flavor(cloud, "f", extra_specs={**cloud.flavors["f"].extra_specs, "audit:by": "me"})
    projects = {name: project for name, project in cloud.projects.items() if name != "hr"}
    cloud = replace(cloud, projects=projects, nodes=tuple(node for node in cloud.nodes if node.host != "h2"))
    undo = build_undo_plan(record, cloud)
    restored, _, _ = carried_out(tmp_path, undo, cloud)
    assert restored.flavors["f"].extra_specs == {"site:tier": "a", "site:kept": "a", "audit:by": "me"}
    assert not restored.flavors["dropped"].projects and restored.aggregates["rack"].hosts == {"h1"}
    assert [note.rpartition(": ")[2] for note in undo.notes] == ["hr", "h2"]


def test_an_object_that_the_apply_did_not_reach_is_left_alone(tmp_path):
    original, cloud, record = applied(tmp_path, [OLD], [NEW], writes=1)
    undo = build_undo_plan(record, with_flavor(cloud, "f", description="by hand"))
    assert [change.name for change in undo.changes] == ["rack"] and "did not begin 3 of its 4" in undo.notes[0]
    assert contents(carried_out(tmp_path, undo, cloud)[0]) == contents(original)


def test_deleting_what_is_in_use_and_opening_reserved_hosts_meet_the_guards(tmp_path):
    _, cloud, record = applied(tmp_path, [], [LAB_CLOUD, classes(more="exclusive: true"), FLAVORS])
    cloud = with_server(cloud, "big", "h3")
    undo = build_undo_plan(record, cloud)
    assert {flag for flag, _ in guards(undo)} >= {"--allow-mass-prune", "--allow-in-use", "--allow-exclusive"}
    (tmp_path / "plan.json").write_text(dump_plan(undo))
    assert judged_again(load_plan(tmp_path / "plan.json"), cloud) == undo


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize(
    "edit", [("big: {node_class: gpu", "other: {node_class: general"), ("gpu", "cards"), ("true", "false")]
)
def test_bringing_back_an_exclusive_class_or_its_flavor_needs_no_flag(tmp_path, edit, older):
    old = [LAB_CLOUD, classes(more="exclusive: true"), FLAVORS]
    _, cloud, record = applied(tmp_path, old, [LAB_CLOUD, *(part.replace(*edit) for part in old[1:])], older=older)
    assert guards(build_undo_plan(record, cloud)) == []


def test_giving_a_flavor_its_list_of_classes_back_needs_no_flag(tmp_path):
    new = [LAB_CLOUD, classes(more="projects: [ml]"), FLAVORS]
    _, cloud, record = applied(tmp_path, [*new[:2], FLAVORS.replace("general", "[general, gpu]")], new)
    undo = build_undo_plan(record, cloud)
    assert guards(undo) == [] and [effect.gained for effect in undo.placement] == [("h3", "h4")]


def test_a_limit_that_falls_back_below_what_is_in_use_is_guarded(tmp_path):
    cloud = replace(cloud_of(tmp_path, OLD), quotas=Quotas(registered={"servers": 0}))
    plan = plan_of(
        tmp_path, cloud, OLD, "cloud: {quota_driver: unified_limits}\nquotas: [{project: web, instances: 5}]"
    )
    cloud, record, _ = carried_out(tmp_path, plan, cloud)
    undo = build_undo_plan(record, with_server(cloud, "f", "h1"))
    assert guards(undo) == [("--allow-in-use", "web has 1 of servers in use, and its limit would be 0")]


def test_a_stored_record_is_undone_under_presumed_settings(tmp_path):
    stored = json.loads(STORED.read_text())
    cloud = cloud_of(tmp_path, STORED.with_suffix(".yaml").read_text().partition("version: 1")[2], hosts=["gen-01"])
    snapshot = tmp_path / "cloud.json"
    snapshot.write_text(dump_snapshot(replace(cloud, auth_url=stored["auth_url"], region=stored["region"])))
    run = flavorctl("plan", "--undo", STORED, "--snapshot", snapshot, "--out", tmp_path / "plan.json")
    assert "under presumed ones" in run.out and f"to undo {STORED}: 3 to delete" in run.out
    assert load_plan(tmp_path / "plan.json").undoes.settings_presumed


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("flavorctl-record", "flavorctl-plan", "but a flavorctl-plan file"),
        ('"status": "done"', '"status": "gone"', "steps[0].status has an unknown value"),
        ('"action": "create"', '"action": "update"', "aggregate rack is inconsistent"),
    ],
)
def test_a_damaged_record_gets_a_clear_error(tmp_path, old, new, words):
    (tmp_path / "record.json").write_text(STORED.read_text().replace(old, new))
    assert words in flavorctl("apply", "--undo", tmp_path / "record.json", status=1).err


def test_the_record_being_undone_is_never_overwritten(tmp_path):
    (record := tmp_path / "record.json").write_text(STORED.read_text())
    for command, option in (("plan", "--out"), ("apply", "--record")):
        assert "would overwrite" in flavorctl(command, "--undo", record, option, record, status=2).err
