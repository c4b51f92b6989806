"""Telling drift from the kept records. tests/plan/people/test_live.py does so on the lab."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest

from flavorctl.apply import history
from flavorctl.apply.history import with_drift, without_known_objects
from flavorctl.apply.outcome import ApplyOutcome, ApplyRecord, StepResult
from flavorctl.cli.records import RecordFiles
from flavorctl.model import Quotas
from flavorctl.plan.saved import dump_plan, load_plan
from flavorctl.report import diff
from tests.builders.plans import after_apply, bare_cloud, classes, plan_of
from tests.driver import LAB_CLOUD, catalog_of


def catalog(shares=1, limit=1, general="h1, h2", more=""):
    specs = f"{{'quota:cpu_shares': {shares}, 'quota:cpu_quota': {limit}}}"
    small = f"small: {{node_class: general, vcpus: 1, ram: 512, extra_specs: {specs}}}"
    return LAB_CLOUD, classes(general, "h3"), f"flavors: {{{small}, {more}}}"


class Site:
    """A cloud in memory, with the state folder that its applies fill."""

    def __init__(self, folder):
        self.folder, self.state, self.cloud, self.applies = folder, folder / "state", bare_cloud(), 0

    @property
    def markers(self):
        return frozenset({f"M{self.applies}"} if self.applies else ())

    @property
    def records(self):
        return sorted(self.state.glob("*"))

    def apply(self, parts, status="done", state=None, prune=False):
        plan, files = plan_of(self.folder, self.cloud, *parts, prune=prune), RecordFiles(None, state or self.state)
        record, markers = ApplyRecord.before_writing(plan, [], self.cloud), self.markers
        self.applies += bool(plan.changes)
        record = replace(record, started=record.started + timedelta(minutes=len(self.records)))
        record = record.with_markers(markers, f"M{self.applies}" if plan.changes else None)
        if plan.changes:
            files.keep_before_writing(record)
        if status != "killed":
            files.save_ended(record.ended_with(ApplyOutcome(tuple(StepResult(step, status) for step in plan.steps))))
        if status == "done":
            self.cloud = after_apply(catalog_of(self.folder, *parts), self.cloud, prune)

    def edit(self, kind, name, **fields):
        objects = getattr(self.cloud, kind)
        self.cloud = replace(self.cloud, **{kind: {**objects, name: replace(objects[name], **fields)}})

    def set_shares(self, value):
        specs = {**self.cloud.flavors["small"].extra_specs, "quota:cpu_shares": str(value)}
        self.edit("flavors", "small", extra_specs=specs)

    def plan(self, parts, prune=False):
        return with_drift(plan_of(self.folder, self.cloud, *parts, prune=prune), self.state, lambda: self.markers)

    def drift(self, parts=None, prune=False):
        changes = self.plan(parts or catalog(), prune).changes
        assert changes
        return {c.name: [each.key or each.field for each in c.drift.differences] for c in changes if c.drift}


DRIFTED = {"small": ["quota:cpu_shares"]}
OTHER = "other: {vcpus: 1, ram: 512}"


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    site.apply(catalog())
    return site


def test_a_change_may_be_drift_the_catalogs_or_both(site):
    assert site.drift(catalog(shares=2)) == {}
    site.set_shares(7)
    assert site.drift() == DRIFTED and not site.plan(catalog()).changes[0].drift.partial
    assert site.drift(catalog(shares=2)) == {}
    plan = site.plan(catalog(limit=2))
    assert list(diff.lines(plan, plan.changes[0])) == [
        ("~", "quota:cpu_quota: 1 -> 2"),
        ("~", "quota:cpu_shares: 7 -> 1 (drift)"),
    ]
    assert diff.remarks(plan.changes[0])[0].startswith("partly drift: changed since the apply of 20")
    (site.folder / "plan.json").write_text(dump_plan(plan))
    assert load_plan(site.folder / "plan.json").changes == plan.changes


def test_hosts_traits_and_deleted_flavors_drift_too(site):
    site.apply(catalog(more=OTHER))
    h1, h2, *others = site.cloud.nodes
    site.cloud = replace(
        site.cloud,
        flavors={"other": site.cloud.flavors["other"]},
        nodes=(replace(h1, root=replace(h1.root, traits=others[0].root.traits)), h2, *others),
    )
    site.edit("aggregates", "general", hosts=frozenset({"h1"}))
    plan = site.plan(catalog(general="h1, h2, h4"))
    assert {c.name: c.drift and c.drift.partial for c in plan.changes} == {
        "general": True,
        "h1.test": False,
        "h4.test": None,
        "small": False,
    }
    assert {("+", "host h2 (drift)"), ("+", "host h4")} <= set(diff.lines(plan, plan.changes[0]))
    assert diff.remarks(plan.changes[-1])[0].startswith("drift: deleted since")


def test_a_quota_is_judged_by_the_newest_record_that_has_it(site):
    quotas = "quotas: [{project: web, cores: 50, instances: 5}]"
    site.apply((*catalog(), quotas))
    site.cloud = replace(site.cloud, quotas=Quotas(nova={"web": {"cores": 60, "instances": 5}}))
    assert site.drift((*catalog(), quotas.replace(": 5}", ": 6}"))) == {"web": ["cores"]}


def test_a_pruned_flavor_that_is_back_is_drift_and_one_that_is_added_again_is_not(site):
    site.apply(catalog(more=OTHER))
    flavors = site.cloud.flavors
    assert site.drift(prune=True) == {}
    site.apply(catalog(), prune=True)
    assert site.drift(catalog(more=OTHER)) == {}
    site.cloud = replace(site.cloud, flavors=flavors)
    assert "other" in site.drift(prune=True)


def test_the_newest_record_knows_the_objects_that_it_did_not_change(site):
    site.apply(catalog(more=OTHER))
    site.records[0].unlink()
    site.set_shares(7)
    assert site.drift() == DRIFTED


def test_a_saved_plan_does_not_hide_the_drift_that_it_leaves(site):
    saved = plan_of(site.folder, site.cloud, *catalog(more=OTHER))
    site.set_shares(7)
    record = ApplyRecord.before_writing(saved, [], site.cloud).with_markers(site.markers, "M2")
    assert "small" in without_known_objects(record, site.folder / "empty").untouched["flavor"]
    site.applies += 1
    RecordFiles(None, site.state).keep_before_writing(without_known_objects(record, site.state))
    assert site.drift() == DRIFTED


def test_an_apply_without_changes_keeps_a_record_only_if_that_tells_more(site):
    site.apply(catalog())
    (record,) = site.records
    record.unlink()  # as after an import
    site.apply(catalog())
    site.apply(catalog())
    site.set_shares(7)
    assert len(site.records) == 1 and site.drift() == DRIFTED


@pytest.mark.parametrize(("status", "drift"), [("failed", {}), ("killed", {}), ("skipped", DRIFTED)])
def test_what_an_unfinished_apply_may_have_written_is_no_drift(site, status, drift):
    site.apply(catalog(shares=7), status)
    site.set_shares(7)
    assert site.drift() == drift


def test_what_an_apply_on_another_machine_wrote_is_no_drift(site):
    site.apply(catalog(shares=7, more=OTHER), state=site.folder / "elsewhere")
    assert site.drift() == {}
    site.apply((*catalog()[:2], "flavors: {third: {vcpus: 1, ram: 512}}"))  # It knows nothing of `small`.
    assert site.drift() == {}


def test_records_of_another_region_and_those_after_a_snapshot_do_not_count(site):
    site.set_shares(7)
    plan, written = plan_of(site.folder, site.cloud, *catalog()), site.records[0].stat().st_mtime
    assert with_drift(plan, site.state, None, until=written + 1).changes[0].drift
    assert not with_drift(plan, site.state, None, until=written - 1).changes[0].drift
    assert not with_drift(replace(plan, region="Two"), site.state, None).changes[0].drift
    assert not with_drift(plan, site.folder / "catalog.yaml", None).changes[0].drift


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:200],
        lambda text: "[" * 100_000,
        lambda text: text.replace('"version": 1', '"version": 2'),
        lambda text: text.replace('"vcpus": 1', '"vcpus": "one"'),
    ],
)
def test_a_damaged_record_ends_the_history(site, damage):
    site.apply(catalog(more=OTHER))
    site.records[-1].write_text(damage(site.records[-1].read_text()))
    site.set_shares(7)
    assert site.drift() == {}


def test_records_of_an_earlier_release_tell_what_they_changed_within_a_limit(site, monkeypatch):
    site.apply(catalog(more=OTHER))
    for path in site.records:
        fields = json.loads(path.read_text())
        path.write_text(json.dumps({k: v for k, v in fields.items() if not k.startswith(("untouched", "marker"))}))
    site.set_shares(7)
    assert site.drift() == DRIFTED
    monkeypatch.setattr(history, "MAX_OLDER_BYTES", 100)
    assert site.drift() == {}
