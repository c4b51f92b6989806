"""Changes that could let a flavor or a project onto the wrong hosts, and the gaps that stages have."""

import random
from dataclasses import replace

import pytest

from flavorctl.catalog.desired import desired_cloud
from flavorctl.model import Aggregate, Flavor
from flavorctl.plan.build import build_plan
from flavorctl.plan.declarations import declarations_of
from flavorctl.plan.diff import diff, steps_of
from flavorctl.plan.ordering import search
from flavorctl.plan.ordering.stage_check import Gap, gap_guards
from flavorctl.plan.ordering.stages import gaps_in
from flavorctl.plan.steps import SetSpecs, UnsetSpec, host_of, step_json
from tests.builders.plans import after_apply, bare_cloud, cloud_of
from tests.driver import LAB_CLOUD, catalog_of
from tests.plan.ordering.catalogs import EXCLUSIVE, FLAVORS, classes, settings
from tests.plan.ordering.guarantees import (
    NO_HOST,
    RESERVED_HOST,
    WRONG_HOST,
    Guarantees,
    checked_plan,
    guards_for_gaps,
    plan_and_violations,
    states_after_each_write,
)

A, B = "trait:CUSTOM_NODE_CLASS_A", "trait:CUSTOM_NODE_CLASS_B"
THREE_CLASSES = "node_classes: {a: {hosts: [h1]}, b: {hosts: [h2]}, c: {hosts: [h3]}}"


def flavor(fields):
    return f"flavors: {{f: {{vcpus: 1, ram: 512, {fields}}}}}"


def requests(plan):
    steps = (step_json(step) for step in plan.steps if step.kind == "flavor")
    return [(step["op"], step["target"] or step["values"]) for step in steps]


def test_a_flavor_changes_class_in_one_request_and_a_rerun_drops_the_old_key(tmp_path):
    cloud = cloud_of(tmp_path, LAB_CLOUD, classes(), flavor("node_class: a"))
    after = LAB_CLOUD, classes(), flavor("node_class: b")
    plan = checked_plan(tmp_path, cloud, *after)
    assert requests(plan) == [("set_specs", {A: "forbidden", B: "required"}), ("unset_spec", A)]
    killed, _, _ = next(states_after_each_write(plan, cloud, random.Random(0)))
    rerun = checked_plan(tmp_path, killed, *after)
    assert (requests(rerun), plan.guards, rerun.guards) == ([("unset_spec", A)], (), ())


@pytest.mark.parametrize("pinning", ["traits", "aggregate", "both"])
@pytest.mark.parametrize(("old", "new"), [("a", "a, b"), ("a, b", "a"), ("a, b", "b, c"), ("a, b", "c"), ("c", "a, b")])
def test_a_flavor_changes_its_list_of_classes(tmp_path, pinning, old, new):
    cloud = cloud_of(tmp_path, settings(pinning), THREE_CLASSES, flavor(f"node_class: [{old}]"))
    assert not guards_for_gaps(
        checked_plan(tmp_path, cloud, settings(pinning), THREE_CLASSES, flavor(f"node_class: [{new}]"))
    )


def test_the_old_trait_is_not_forbidden_where_all_new_hosts_have_it(tmp_path):
    head = LAB_CLOUD, classes("h1, h2", "h2")
    plan = checked_plan(tmp_path, cloud_of(tmp_path, *head, flavor("node_class: a")), *head, flavor("node_class: b"))
    assert requests(plan) == [("set_specs", {B: "required"}), ("unset_spec", A)]


@pytest.mark.parametrize(("old", "new"), ["ab", "ba"])
def test_a_flavor_moves_between_classes_that_differ_in_their_pinning(tmp_path, old, new):
    head = LAB_CLOUD, classes(a_has="pinning: aggregate")
    cloud = cloud_of(tmp_path, *head, flavor(f"node_class: {old}"))
    assert not guards_for_gaps(checked_plan(tmp_path, cloud, *head, flavor(f"node_class: {new}")))


def test_a_flavor_changes_its_resource_class_in_one_request(tmp_path):
    cloud = bare_cloud()

    def offering(node, name):
        inventories = {**node.root.inventories, name: node.root.inventories["VCPU"]}
        return replace(node, root=replace(node.root, inventories=inventories))

    nodes = (offering(cloud.nodes[0], "CUSTOM_OLD"), offering(cloud.nodes[1], "CUSTOM_NEW"), *cloud.nodes[2:])
    old, new = (flavor(f"extra_specs: {{'resources:CUSTOM_{name}': '1'}}") for name in ("OLD", "NEW"))
    plan = checked_plan(tmp_path, after_apply(catalog_of(tmp_path, old), replace(cloud, nodes=nodes)), new)
    assert requests(plan)[0] == ("set_specs", {"resources:CUSTOM_NEW": "1", "resources:CUSTOM_OLD": "0"})
    assert not guards_for_gaps(plan)


def test_specs_that_need_each_other_are_dropped_in_an_order_that_nova_accepts(tmp_path):
    specs = "extra_specs: {'hw:numa_nodes': '1', 'hw:numa_cpus.0': '0', 'hw:numa_mem.0': '512'}"
    plan = checked_plan(tmp_path, cloud_of(tmp_path, LAB_CLOUD, flavor(specs)), LAB_CLOUD, flavor(""))
    assert (requests(plan)[0], guards_for_gaps(plan)) == (("unset_spec", "hw:numa_nodes"), [])


@pytest.mark.parametrize("tenants", [("", ""), ("projects: [web]", "projects: [ml]")], ids=["open", "project-only"])
def test_grants_never_meet_the_hosts_of_the_other_end(tmp_path, tenants):
    head = LAB_CLOUD, classes(a_has=tenants[0], b_has=tenants[1])
    cloud = cloud_of(tmp_path, *head, flavor("node_class: a, projects: [web]"))
    plan = checked_plan(tmp_path, cloud, *head, flavor("node_class: b, projects: [ml]"))
    assert ([op for op, _ in requests(plan)], guards_for_gaps(plan)) == (
        ["revoke", "set_specs", "unset_spec", "grant"],
        [],
    )


def project_classes(a, b, also=""):
    return classes(a, b, f"projects: [web], {also}", f"projects: [ml], {also}")


PRIVATE = FLAVORS.replace(": a,", ": a, projects: [web],").replace(": b,", ": b, projects: [ml],")


@pytest.mark.parametrize(
    ("pinning", "also", "flavors"),
    [("traits", "", FLAVORS), ("both", "", FLAVORS), ("aggregate", "", PRIVATE), ("traits", EXCLUSIVE, FLAVORS)],
    ids=["traits", "both", "private flavors", "exclusive"],
)
def test_a_host_moves_between_project_only_classes_without_opening(tmp_path, pinning, also, flavors):
    cloud = cloud_of(tmp_path, settings(pinning), project_classes("h1, h2", "h3", also), flavors)
    assert not guards_for_gaps(
        checked_plan(tmp_path, cloud, settings(pinning), project_classes("h1", "h2, h3", also), flavors)
    )


def test_where_such_a_host_must_be_in_both_classes_or_in_neither_it_is_in_both(tmp_path):
    cloud = cloud_of(tmp_path, settings("aggregate"), project_classes("h1, h2", "h3"), FLAVORS)
    after = settings("aggregate"), project_classes("h1", "h2, h3"), FLAVORS
    plan, reported = plan_and_violations(tmp_path, cloud, *after)
    assert [step.op for step in plan.steps] == ["add_host", "remove_host"]
    assert reported == {("on-a", WRONG_HOST), ("on-b", WRONG_HOST)}


def test_replacing_an_aggregate_that_reserves_hosts_for_a_project_is_a_gap(tmp_path):
    cloud = cloud_of(tmp_path, LAB_CLOUD, classes(b_has="projects: [ml], availability_zone: az1"), FLAVORS)
    _, reported = plan_and_violations(tmp_path, cloud, LAB_CLOUD, classes(b_has="projects: [ml]"), FLAVORS)
    assert ("any", RESERVED_HOST) in reported


@pytest.mark.parametrize("pinning", ["traits", "aggregate"])
def test_under_a_new_aggregate_name_such_a_class_loses_its_zone_safely(tmp_path, pinning):
    kept = f"projects: [ml], {EXCLUSIVE}"
    cloud = cloud_of(tmp_path, settings(pinning), classes(b_has=f"{kept}, availability_zone: az1"), FLAVORS)
    assert not guards_for_gaps(
        checked_plan(tmp_path, cloud, settings(pinning), classes(b_has=f"{kept}, aggregate: b2"), FLAVORS)
    )


def test_new_and_replaced_flavors_are_no_gap(tmp_path):
    cloud = cloud_of(tmp_path, LAB_CLOUD, classes(b_has=EXCLUSIVE), FLAVORS)
    flavors = FLAVORS.replace("512", "1024") + "      new: {node_class: a, vcpus: 1, ram: 512}"
    plan = checked_plan(tmp_path, cloud, LAB_CLOUD, classes("h1", "h2, h3", b_has=EXCLUSIVE), flavors)
    assert {"create", "replace"} <= {change.action for change in plan.changes}
    assert not guards_for_gaps(plan)


def test_with_no_tries_to_search_the_order_still_adds_first_and_names_its_gaps(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_TRIES_FOR_A_PLAN", -1000)
    cloud = cloud_of(tmp_path, settings("aggregate"), classes("h1", "h2", b_has=EXCLUSIVE), FLAVORS)
    after = "node_classes: {a: {hosts: [h2]}, b: {hosts: [h1], exclusive: true}, c: {hosts: [h3], exclusive: true}}"
    plan, reported = plan_and_violations(tmp_path, cloud, settings("aggregate"), after, FLAVORS)
    assert {kind for _, kind in reported} == {NO_HOST}
    moves = [(step.op, step.host) for step in plan.steps if host_of(step)]
    assert moves[0] == ("add_host", "h3")


def gaps_of(stages, catalog, cloud):
    return gaps_in(stages, declarations_of(catalog), cloud, desired_cloud(catalog, cloud))


def test_stages_that_leave_a_flavor_with_no_class_in_between_have_a_gap(tmp_path):
    """Saved plans of the first release have such stages."""
    cloud = cloud_of(tmp_path, LAB_CLOUD, THREE_CLASSES, flavor("node_class: a"))
    catalog = catalog_of(tmp_path, LAB_CLOUD, THREE_CLASSES, flavor("node_class: b"))
    steps = [UnsetSpec("f", A), SetSpecs("f", {B: "required"})]
    assert gaps_of([steps], catalog, cloud) == (Gap(WRONG_HOST, ("f",)),)
    assert gaps_of([steps[::-1]], catalog, cloud) == (Gap(NO_HOST, ("f",)),)
    plan = replace(build_plan(catalog, cloud)[0], stages=(tuple(steps),))
    without_class, _, _ = next(states_after_each_write(plan, cloud, random.Random(0)))
    assert Guarantees(catalog, cloud).violations(without_class) == {("f", WRONG_HOST)}


def test_a_flavor_that_the_cloud_has_gained_gives_safe_stages_a_gap(tmp_path):
    flavors = flavor("node_class: a")
    cloud = cloud_of(tmp_path, settings("aggregate"), project_classes("h1, h2", "h3"), FLAVORS.replace("any", "#"))
    catalog = catalog_of(tmp_path, settings("aggregate"), project_classes("h1", "h2, h3"), flavors)
    stages = build_plan(catalog, cloud)[0].stages
    assert not gaps_of(stages, catalog, cloud)
    gained = replace(cloud, flavors={**cloud.flavors, "m1": Flavor("m1", 1, 512, id="1")})
    assert gaps_of(stages, catalog, gained) == (Gap(RESERVED_HOST, ("m1",)),)


def test_a_stage_that_leaves_a_host_too_many_states_is_a_gap(tmp_path):
    names = [f"pool{number}" for number in range(14)]
    pools = {name: Aggregate(name, frozenset({"h1"})) for name in names}
    cloud = replace(cloud_of(tmp_path, LAB_CLOUD, flavor("")), aggregates=pools)
    entries = ", ".join(f"{name}: {{hosts: [h1], metadata: {{filter_tenant_id: web}}}}" for name in names)
    catalog = catalog_of(tmp_path, LAB_CLOUD, f"aggregates: {{{entries}}}", flavor(""))
    desired = desired_cloud(catalog, cloud)
    at_once = [step for step in steps_of(diff(cloud, desired), cloud, desired) if step.op == "set_metadata"]
    assert gaps_of([at_once], catalog, cloud) == (Gap("too_many_states"),)
    assert not gaps_of(build_plan(catalog, cloud)[0].stages, catalog, cloud)


@pytest.mark.parametrize(
    ("gap", "start"),
    [
        (Gap(NO_HOST, ("f",)), "flavor f may have no host for a part of the apply"),
        (Gap(WRONG_HOST, ("f", "g")), "2 flavors (f, g) may land on a wrong host"),
        (Gap(RESERVED_HOST, ("f",)), "flavor f may get onto a reserved host"),
        (Gap("too_many_states"), "so many aggregates of one host change in one stage that flavorctl cannot tell"),
    ],
)
def test_the_guard_for_a_gap_names_the_flavors_and_the_violation(gap, start):
    [guard] = gap_guards([gap])
    assert guard.flag == "--allow-gap" and guard.message.startswith(start)


def test_a_host_leaves_a_class_before_that_becomes_reserved_so_that_a_rerun_needs_no_flag(tmp_path):
    flavors = "flavors: {plain: {vcpus: 1, ram: 512}, own: {vcpus: 1, ram: 512, node_class: a, projects: [web]}}"
    cloud = cloud_of(tmp_path, LAB_CLOUD, "node_classes: {a: {hosts: [h1, h2]}}", flavors)
    after = (LAB_CLOUD, "node_classes: {a: {hosts: [h2], projects: [web]}}", flavors)
    plan = checked_plan(tmp_path, cloud, *after)
    assert len(plan.steps) == 3 and not plan.guards
    for seed in range(3):
        for stopped, _, _ in states_after_each_write(plan, cloud, random.Random(seed)):
            assert not checked_plan(tmp_path, stopped, *after).guards
