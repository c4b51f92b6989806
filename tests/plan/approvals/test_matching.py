"""Approvals as an operator meets them: printed by a guard, pasted into the catalog, and left behind."""

import json
from dataclasses import replace
from datetime import date

import pytest
import yaml

from flavorctl.catalog import dates
from flavorctl.cli.planning import make_plan
from flavorctl.findings import Location, finding, has_errors
from flavorctl.model import Quotas
from flavorctl.plan.approvals.matching import approval_line
from flavorctl.plan.guards import FLAGS, blocking
from flavorctl.plan.people.values import People, ServersOnFlavor
from flavorctl.plan.rejudging import judged_again
from flavorctl.plan.saved import changed_since, load_plan
from flavorctl.plan.unfinished import Unfinished
from flavorctl.plan.values import Approval, Effect, Guard
from flavorctl.report.comment import MAX_BYTES, plan_comment
from flavorctl.rules.placement import NO_HOST
from tests.builders.pipeline_runs import approval_lines, pasted, plan_on
from tests.builders.plans import after_apply, classes, cloud_of, node, plan_of, with_server
from tests.builders.repositories import commit
from tests.driver import LAB_CLOUD, catalog_of, errors, flavorctl, lint, write_catalog
from tests.plan.undo.records import carried_out

SMALL, BIG = "node_class: general, vcpus: 1", "node_class: gpu, vcpus: 3"
EXCLUSIVE = classes(more="exclusive: true")
BY_AGGREGATE = """
    node_classes:
      general: {hosts: [%s], pinning: aggregate}
      gpu: {hosts: [%s], pinning: aggregate, exclusive: true}
"""
LET_IN = "vcpus: 1, extra_specs: {'trait:CUSTOM_NODE_CLASS_GPU': required}"
NOWHERE = "vcpus: 1, extra_specs: {'trait:HW_CPU_X86_AVX2': required}"


def flavors(**fields):
    entries = {"small": SMALL, "big": BIG, **fields}
    return "flavors:\n" + "".join(
        f"  {name}: {{ram: 512, disk: 1, {more}}}\n" for name, more in entries.items() if more
    )


def quota(cores):
    return f"quotas: [{{project: web, cores: {cores}}}]"


# The flag, the catalog before, the catalog after, and another change to the same object.
CHANGES = {
    "replace": (
        "replace",
        [classes(), flavors()],
        [classes(), flavors(big=BIG + "0")],
        [classes(), flavors(big=BIG + "1")],
    ),
    "no host": (
        "no-host",
        [classes(), flavors(x="vcpus: 1")],
        [classes(), flavors(x=NOWHERE)],
        [classes(), flavors(x=NOWHERE.replace("AVX2", "AVX"))],
    ),
    "emptied class": ("no-host", [classes(general="h1"), flavors()], [classes(general=""), flavors()], None),
    "flavor let in": (
        "exclusive",
        [EXCLUSIVE, flavors(x="vcpus: 1, projects: [web]")],
        [EXCLUSIVE, flavors(x=LET_IN + ", projects: [web]")],
        [EXCLUSIVE, flavors(x=LET_IN + ", projects: [web, hr]")],
    ),
    "host opened": (
        "exclusive",
        [classes(gpu="h3, h4, h5", more="projects: [web]"), flavors()],
        [classes(gpu="h3, h4", more="projects: [web]"), flavors()],
        [classes(gpu="h3, h5", more="projects: [web]"), flavors()],
    ),
    "gap": (
        "gap",
        [BY_AGGREGATE % ("h1", "h2"), flavors()],
        [BY_AGGREGATE % ("h2", "h1"), flavors()],
        None,
    ),
    "stranding": (
        "stranding",
        [classes(), flavors()],
        [classes(gpu="h3"), flavors()],
        [classes(gpu="h3", more="metadata: {a: b}"), flavors()],
    ),
    "in use": ("in-use", [classes(), flavors()], [classes(), flavors(big=None)], None),
    "quota": ("in-use", [classes(), flavors()], [classes(), flavors(), quota(2)], [classes(), flavors(), quota(1)]),
    "mass prune": ("mass-prune", [classes(), flavors(x=SMALL, y=SMALL)], [classes(), flavors()], None),
}


def cloud_for(folder, name):
    cloud = cloud_of(folder, LAB_CLOUD, *CHANGES[name][1], hosts=("h1", "h2", "h3", "h4", "h5"))
    cloud = replace(cloud, quotas=Quotas(nova={"web": {"cores": 20, "ram": 51200, "instances": 10}}))
    return with_server(cloud, "big", "h3") if name in ("stranding", "in use", "quota") else cloud


def test_every_flag_has_a_case():
    assert {f"--allow-{allow}" for allow, *_ in CHANGES.values()} == set(FLAGS)


@pytest.mark.parametrize("name", CHANGES)
def test_a_pasted_approval_lifts_its_guard_and_no_other(tmp_path, name):
    allow, _, after, another = CHANGES[name]
    cloud, strict = cloud_for(tmp_path, name), ("--strict", "--prune")
    refused = plan_on(tmp_path, cloud, after, *strict, status=1).out
    approvals = pasted(refused)
    assert f"allow: {allow}," in approvals
    assert pasted(plan_on(tmp_path, cloud, after, *strict, "--format=markdown", status=1).out) == approvals
    guards = plan_on(tmp_path, cloud, after, *strict, "--format=json", status=1).json["guards"]
    assert [each for guard in guards for each in guard["approvals"]] == yaml.safe_load(approvals)["approvals"]

    approvals = approvals.replace('"}', '", reason: ticket 4711}')
    if cloud.servers:
        cloud = with_server(cloud, "big", "h3")
    unrelated = [part.replace("flavors:\n", "flavors:\n  new: {vcpus: 1, ram: 512, disk: 1}\n") for part in after]
    accepted = plan_on(tmp_path, cloud, [*unrelated, approvals], *strict).out
    assert f"approved ({allow}): " in accepted and "reason: ticket 4711" in accepted
    assert "the approval of" not in accepted and not errors(lint(tmp_path / "catalog.yaml"))
    if another:
        assert approval_lines(plan_on(tmp_path, cloud, [*another, approvals], *strict, status=1).out)


@pytest.mark.parametrize("name", ["replace", "no host", "flavor let in", "host opened", "gap", "mass prune"])
def test_diff_needs_no_cloud_to_print_the_same_approvals(tmp_path, name):
    _, before, after, _ = CHANGES[name]
    planned = pasted(plan_on(tmp_path, cloud_for(tmp_path, name), after, "--prune", status=None).out)
    (old := tmp_path / "old").mkdir()
    write_catalog(old, LAB_CLOUD, *before)
    if name != "no host":  # Only a cloud knows which traits the hosts have.
        assert pasted(flavorctl("diff", old, tmp_path, status=None).out) == planned
    write_catalog(tmp_path, LAB_CLOUD, *after, planned)
    assert "apply needs --allow" not in flavorctl("diff", old, tmp_path).out


@pytest.mark.parametrize("name", ["no host", "emptied class", "flavor let in"])
def test_lints_error_stays_waived_once_the_change_is_applied(tmp_path, name):
    cloud, after = cloud_for(tmp_path, name), CHANGES[name][2]
    approvals = pasted(plan_on(tmp_path, cloud, after, status=1).out)
    applied = after_apply(catalog_of(tmp_path, LAB_CLOUD, *after), cloud)
    plan_on(tmp_path, applied, after, status=1)
    assert "can be removed" not in plan_on(tmp_path, applied, [*after, approvals], "--strict", "--check").out
    stale = approvals[: approvals.index('change: "')] + 'change: "000000000000"}'
    assert approval_lines(approvals)[0].strip() in plan_on(tmp_path, applied, [*after, stale], status=1).out


def test_a_guard_shows_only_what_is_missing_and_lines_that_are_left_are_mentioned(tmp_path):
    cloud, after = cloud_for(tmp_path, "replace"), [classes(), flavors(small=SMALL + "0", big=BIG + "0")]
    for_big, for_small = approval_lines(plan_on(tmp_path, cloud, after).out)
    left = [
        "  - {allow: replace, object: flavor small, change: 123456789012}",
        "  - {allow: gap, object: flavor small, change: 1e5000000000}",
        "  - {allow: gap, object: flavor big, change: 1e5}",
    ]
    run = plan_on(tmp_path, cloud, [*after, "\n".join(["approvals:", for_big, *left])])
    assert approval_lines(run.out) == [for_small] and "approved (replace): only flavor big\n" in run.out
    assert "replace for flavor small is for another change (123456789012) than this plan's" in run.out
    assert "gap for flavor small matches nothing in this plan, and can be removed" in run.out
    assert "gap for flavor big has no digest of 12 hex digits" in run.out


@pytest.mark.parametrize("name", ["a: b", "x}, y", "#'\"\\", "größe\u2028\t\x1b", " lead  ", "*" * 255, "${x}`"])
@pytest.mark.parametrize("digest", ["123456789012", "1e5000000000", "000000000012"])
def test_a_printed_line_reads_back_as_it_was(tmp_path, name, digest):
    line = approval_line(Approval("replace", f"flavor {name}", digest))
    assert line.isprintable()
    assert yaml.safe_load(line) == [{"allow": "replace", "object": f"flavor {name}", "change": digest}]
    [read] = catalog_of(tmp_path, f"approvals:\n{line}").approvals
    assert (read.object, read.change) == (f"flavor {name}", digest)


@pytest.mark.parametrize(
    "entry", ["{allow: all, object: x, change: 1}", "{allow: gap}", "{allow: gap, object: x, change: }"]
)
def test_a_damaged_entry_is_an_error(tmp_path, entry):
    assert errors(lint(write_catalog(tmp_path, f"approvals: [{entry}]")))


def test_a_saved_plan_keeps_its_approvals_and_they_lift_no_new_guard(tmp_path):
    cloud = cloud_of(tmp_path, LAB_CLOUD, classes(), flavors(x=SMALL))
    after = [classes(), flavors(big=BIG + "0")]
    approvals = pasted(plan_on(tmp_path, cloud, after, "--prune").out)
    plan_on(tmp_path, cloud, [*after, approvals], "--prune", "--strict", "--out", tmp_path / "plan.json")
    saved = load_plan(tmp_path / "plan.json")
    assert saved.guards and not blocking(judged_again(saved, cloud).guards, ())
    [new] = blocking(judged_again(saved, with_server(cloud, "x", "h1")).guards, ())
    assert new.flag == "--allow-in-use"


def test_an_approval_that_the_last_applied_revision_had_is_used_up(tmp_path):
    cloud, (_, before, after, _) = cloud_for(tmp_path, "replace"), CHANGES["replace"]
    approvals = pasted(plan_on(tmp_path, cloud, after).out)
    write_catalog(tmp_path, LAB_CLOUD, *before, approvals)
    again = ("--strict", "--prune-removed", commit(tmp_path))
    assert "counts only once" in plan_on(tmp_path, cloud, [*after, approvals], *again, status=1).out
    plan_on(tmp_path, cloud, [*after, approvals.replace('"}', '", reason: again}')], *again)


@pytest.mark.parametrize(("name", "status"), [("replace", 0), ("in use", 1), ("stranding", 1), ("quota", 1)])
def test_only_what_harms_servers_is_approved_for_one_region_alone(tmp_path, name, status):
    cloud, after = cloud_for(tmp_path, name), CHANGES[name][2]
    approvals = pasted(plan_on(tmp_path, replace(cloud, region="one"), after, "--prune").out)
    plan_on(tmp_path, replace(cloud, region="two"), [*after, approvals], "--prune", "--strict", status=status)


def test_strict_fails_before_check_does_and_saves_no_plan(tmp_path):
    cloud, after = cloud_for(tmp_path, "replace"), CHANGES["replace"][2]
    options = ("--strict", "--check", "--out", tmp_path / "plan.json")
    refused = plan_on(tmp_path, cloud, after, *options, "--format=json", status=1)
    assert json.loads(refused.out)["guards"] and "apply would refuse this plan" in refused.err
    assert not (tmp_path / "plan.json").exists()
    plan_on(tmp_path, cloud, after, *options, "--allow-replace", status=3)
    assert load_plan(tmp_path / "plan.json").allowed == {"--allow-replace"}


def test_a_snapshot_without_servers_passes_strict_only_where_servers_cannot_matter(tmp_path):
    cloud = replace(cloud_for(tmp_path, "replace"), servers=None)
    plan_on(tmp_path, cloud, CHANGES["replace"][2], "--strict", "--allow-replace")
    for name in ("in use", "stranding"):
        run = plan_on(tmp_path, cloud, CHANGES[name][2], "--strict", "--prune", status=1)
        assert "the snapshot has no servers, so it cannot show" in run.err


def test_a_replace_is_not_refused_for_a_grant_to_a_project_that_was_gone_already(tmp_path):
    cloud = cloud_of(tmp_path, LAB_CLOUD, classes(), flavors(big=BIG + ", projects: [web, hr]"))
    cloud = replace(cloud, projects={"web": cloud.projects["web"]})
    after = [classes(), flavors(big=BIG + "0, public: false, manage_projects: false")]
    plan_on(tmp_path, cloud, after, "--strict", "--allow-replace", "--out", tmp_path / "plan.json")
    saved = load_plan(tmp_path / "plan.json")
    assert changed_since(saved, cloud) == []
    assert changed_since(saved, replace(cloud, projects={})) == ["project web is gone"]


def tagged(cloud, *names):
    projects = {
        key: replace(each, tags=frozenset({"gpu"} if key in names else ())) for key, each in cloud.projects.items()
    }
    return replace(cloud, projects=projects)


def test_an_approval_holds_while_a_rule_takes_other_projects_and_a_grant_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(dates, "today", lambda: date(2027, 3, 31))
    entries = ", projects: [{tag: gpu}, {name: hr, until: 2027-03-31}]"
    cloud, after = tagged(cloud_for(tmp_path, "flavor let in"), "web"), [EXCLUSIVE, flavors(x=LET_IN + entries)]
    approvals = pasted(plan_on(tmp_path, cloud, after, status=1).out)
    plan_on(tmp_path, tagged(cloud, "web", "ml"), [*after, approvals], "--strict")
    applied = after_apply(catalog_of(tmp_path, LAB_CLOUD, *after), cloud)
    monkeypatch.setattr(dates, "today", lambda: date(2027, 4, 1))
    assert "ended on 2027-03-31" in plan_on(tmp_path, applied, [*after, approvals], "--strict").out
    wider = [part.replace("2027-03-31", "2028-03-31") for part in after]
    plan_on(tmp_path, cloud, [*wider, approvals], "--strict", status=1)


def test_an_approval_holds_whether_or_not_an_absent_host_is_back(tmp_path):
    exclusive = classes(gpu="h3, h4, h9", more="exclusive: true, absent: [h9]")
    cloud, after = cloud_for(tmp_path, "flavor let in"), [exclusive, flavors(x=LET_IN + ", projects: [web]")]
    approvals = pasted(plan_on(tmp_path, cloud, after, status=1).out)
    plan_on(tmp_path, replace(cloud, nodes=(*cloud.nodes, node("h9"))), [*after, approvals], "--strict")


def test_a_line_that_is_left_does_not_approve_another_way_to_lose_every_host(tmp_path):
    cloud, after = cloud_for(tmp_path, "emptied class"), CHANGES["emptied class"][2]
    approvals = pasted(plan_on(tmp_path, cloud, after, status=1).out)
    cloud = replace(cloud, nodes=(*cloud.nodes, node("tiny", ram=256)))
    assert approval_lines(plan_on(tmp_path, cloud, [classes(general="tiny"), flavors(), approvals], status=1).out)
    resized = write_catalog(tmp_path, LAB_CLOUD, after[0], flavors(small=SMALL + "0"), approvals)
    assert errors(lint(resized))


def test_the_rename_of_a_public_flavor_is_approved_at_every_point_of_its_apply(tmp_path):
    cloud, after = cloud_for(tmp_path, "replace"), [classes(), flavors(small=None, new=SMALL + ", renamed_from: small")]
    approvals = pasted(plan_on(tmp_path, cloud, after, "--strict", status=1).out)
    assert "allow: replace, object: flavor small" in approvals
    plan_on(tmp_path, cloud, [*after, approvals], "--strict", "--only", "new")
    catalog = catalog_of(tmp_path, LAB_CLOUD, *after, approvals)
    plan, _ = make_plan(catalog, [], cloud, None, Unfinished(), False, frozenset())
    for writes in range(len(plan.steps) + 1):
        between, _, unfinished = carried_out(tmp_path, plan, cloud, writes=writes)
        rest, findings = make_plan(catalog, [], between, None, unfinished, False, frozenset())
        assert not blocking(rest.guards, ()) and not has_errors(findings)


@pytest.mark.parametrize("filler", ["x", "`", "\U0001f600", "\U000e0001"])
def test_a_comment_with_every_section_full_fits_and_offers_approvals(tmp_path, filler):
    text, names = filler * 700, [f"{number}{filler * 20}" for number in range(400)]
    plan = plan_of(tmp_path, cloud_for(tmp_path, "replace"), LAB_CLOUD, *CHANGES["replace"][2])
    needed = [(Approval("in-use", f"flavor {name}", "0" * 12, "why"),) for name in names]
    plan = replace(
        plan,
        catalog=text,
        guards=tuple(
            Guard("--allow-in-use", text, **{key: each}) for each in needed for key in ("approvals", "approved")
        ),
        placement=tuple(Effect(name, (name,), (), 1, 2) for name in names),
        people=People(
            servers_on_flavors=tuple(ServersOnFlavor(name, "retired", {name: 1}) for name in names),
            all_projects=frozenset(),
        ),
        notes=tuple(names),
    )
    findings = [finding(NO_HOST, Location("catalog.yaml", 1, 1, 1, 2, None), name) for name in names]
    comment = plan_comment(plan, findings)
    assert len(comment.encode()) <= MAX_BYTES and approval_lines(comment)
    assert "flavor big" in comment.partition("### 1 change")[2]
