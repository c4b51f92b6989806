import random
from collections import Counter
from dataclasses import replace

import pytest

from flavorctl.plan.build import build_plan
from flavorctl.plan.steps import host_of
from tests.builders.plans import after_apply, bare_cloud, cloud_of, plan_of, with_server
from tests.builders.random_catalogs import random_pair
from tests.driver import LAB_CLOUD, catalog_of
from tests.plan.ordering.catalogs import EXCLUSIVE, FLAVORS, classes, settings
from tests.plan.ordering.guarantees import (
    NO_HOST,
    RESERVED_HOST,
    WRONG_HOST,
    Guarantees,
    assert_a_rerun_finishes,
    check_plan,
    checked_plan,
    guards_for_gaps,
    has_order,
    plan_and_violations,
    smallest_writes,
    states_after_each_write,
)


def written(plan):
    return [[str(step) for step in stage] for stage in plan.stages]


def prunes_a_zone_in_use(plan):
    """Nova may refuse that, as the plan's guard says."""
    pruned = (change for change in plan.changes if (change.action, change.kind) == ("delete", "aggregate"))
    return any(change.servers and change.before.availability_zone for change in pruned)


def assert_no_milder_order(guarantees, reported):
    for name, kind in reported:
        avoided = {(name, NO_HOST)} if kind == NO_HOST else {(name, WRONG_HOST), (name, RESERVED_HOST)}
        assert not has_order(guarantees, reported - avoided)
    if any(kind != NO_HOST for _, kind in reported):
        assert not has_order(guarantees, {(name, NO_HOST) for name in guarantees.existing.flavors})


def test_random_plans_keep_the_guarantees_after_every_write(tmp_path):
    tally = Counter()
    for seed in range(240):
        cloud, catalog = random_pair(random.Random(seed), tmp_path)
        plan, findings = build_plan(catalog, cloud, prune=True)
        if findings or not plan.changes or prunes_a_zone_in_use(plan):
            continue
        print("seed", seed)
        guarantees = Guarantees(catalog, cloud)
        reported = check_plan(plan, guarantees, interleavings=2, seed=seed)
        tally.update(plans=1, with_gaps=bool(reported), in_several_stages=len(plan.stages) > 2)
        if reported and len(smallest_writes(guarantees)) <= 12:
            tally["brute_forced"] += 1
            assert_no_milder_order(guarantees, reported)
    assert tally["plans"] > 200
    assert tally["in_several_stages"] > 35
    assert 2 <= tally["brute_forced"] <= tally["with_gaps"] < tally["plans"] * 0.04


def test_the_checks_notice_a_careless_order(tmp_path):
    cloud = cloud_of(tmp_path, settings("aggregate"), classes(), FLAVORS)
    catalog = catalog_of(tmp_path, settings("traits"), classes(), FLAVORS)
    plan, _ = build_plan(catalog, cloud)
    careless = sorted(plan.steps, key=lambda step: step.kind != "flavor")
    plan = replace(plan, stages=tuple((step,) for step in careless))
    state, _, _ = next(states_after_each_write(plan, cloud, random.Random(0)))
    guarantees = Guarantees(catalog, cloud)
    assert guarantees.violations(state) == {("on-a", NO_HOST)}
    assert has_order(guarantees, set())


RENAMED = FLAVORS.replace("node_class: b", "node_class: c")
HARD_CHANGES = {
    "a host joins an exclusive class": (classes(b_has=EXCLUSIVE), classes("h1", "h2, h3", b_has=EXCLUSIVE), FLAVORS),
    "a host leaves one": (classes("h1", "h2, h3", b_has=EXCLUSIVE), classes(b_has=EXCLUSIVE), FLAVORS),
    "its only host is exchanged": (classes(b_has=EXCLUSIVE), classes("h1, h3", "h2", b_has=EXCLUSIVE), FLAVORS),
    "classes swap all hosts": (
        classes(b="h3, h4", b_has=EXCLUSIVE),
        classes("h3, h4", "h1, h2", b_has=EXCLUSIVE),
        FLAVORS,
    ),
    "a class is renamed": (classes(b_has=EXCLUSIVE), classes(b_has=EXCLUSIVE).replace(" b:", " c:"), RENAMED),
    "its value changes": (classes(b_has=EXCLUSIVE), classes(b_has=f"{EXCLUSIVE}, value: other"), FLAVORS),
    "it becomes isolated": (classes(), classes(b_has=EXCLUSIVE), FLAVORS),
    "it becomes forbidden": (classes(b_has=EXCLUSIVE), classes(b_has=f"{EXCLUSIVE}, isolate: false"), FLAVORS),
    "a flavor changes class": (classes(b_has=EXCLUSIVE), classes(b_has=EXCLUSIVE), FLAVORS.replace(": a,", ": b,")),
    "group_policy appears": (classes(), classes(), FLAVORS.replace(": b,", ": b, extra_specs: {group_policy: none},")),
}


@pytest.mark.parametrize("pinning", ["traits", "aggregate", "both"])
@pytest.mark.parametrize("change", HARD_CHANGES)
def test_a_hard_change_has_no_gap(tmp_path, pinning, change):
    old, new, flavors = HARD_CHANGES[change]
    cloud = cloud_of(tmp_path, settings(pinning), old, FLAVORS)
    assert not guards_for_gaps(checked_plan(tmp_path, cloud, settings(pinning), new, flavors))


@pytest.mark.parametrize("head", [LAB_CLOUD, "cloud:\n"], ids=["declared", "undeclared"])
@pytest.mark.parametrize(("old", "new"), [("traits", "aggregate"), ("aggregate", "traits"), ("aggregate", "both")])
def test_a_change_of_pinning_has_no_gap(tmp_path, head, old, new):
    cloud = cloud_of(tmp_path, f"{head}  pinning: {old}", classes(b_has=EXCLUSIVE), FLAVORS)
    assert not guards_for_gaps(
        checked_plan(tmp_path, cloud, f"{head}  pinning: {new}", classes(b_has=EXCLUSIVE), FLAVORS)
    )


def test_tenants_and_grants_change_over_together(tmp_path):
    def catalog(project):
        flavor = f"flavors: {{own: {{node_class: b, vcpus: 1, ram: 512, projects: [{project}]}}}}"
        return LAB_CLOUD, classes(b_has=f"projects: [{project}]"), flavor

    assert not guards_for_gaps(checked_plan(tmp_path, cloud_of(tmp_path, *catalog("web")), *catalog("ml")))


def test_an_unavoidable_gap_is_named_and_spares_the_exclusive_class(tmp_path):
    cloud = cloud_of(tmp_path, settings("aggregate"), classes("h1", "h2", b_has=EXCLUSIVE), FLAVORS)
    swapped = classes("h2", "h1", b_has=EXCLUSIVE)
    plan, reported = plan_and_violations(tmp_path, cloud, settings("aggregate"), swapped, FLAVORS)
    assert reported == {("on-b", NO_HOST)}
    assert len(guards_for_gaps(plan)) == 1


def racks(**hosts_and_zones):
    entries = (
        f"{name}: {{hosts: [{hosts}], {zone and f'availability_zone: {zone}'}}}"
        for name, (hosts, zone) in hosts_and_zones.items()
    )
    return f"aggregates: {{{', '.join(entries)}}}\nflavors: {{any: {{vcpus: 1, ram: 512}}}}"


def test_a_host_leaves_its_zone_before_it_joins_another(tmp_path):
    cloud = cloud_of(tmp_path, racks(r1=("", "az1"), r2=("h1", "az2")))
    plan = checked_plan(tmp_path, cloud, racks(r1=("h1", "az1"), r2=("", "az2")))
    assert written(plan) == [["aggregate r2: remove host h1", "aggregate r1: add host h1"]]


def test_a_host_with_servers_stays_in_its_zone_throughout(tmp_path):
    cloud = with_server(cloud_of(tmp_path, racks(r1=("h1", "az1"), r2=("", "az1"))), "any", "h1")
    plan = checked_plan(tmp_path, cloud, racks(r1=("", "az1"), r2=("h1", "az1")))
    assert written(plan) == [["aggregate r2: add host h1", "aggregate r1: remove host h1"]]


def test_aggregates_that_share_a_host_change_zone_by_a_detour(tmp_path):
    cloud = cloud_of(tmp_path, racks(r1=("h1", "az1"), r2=("h1", "az1")))
    plan = checked_plan(tmp_path, cloud, racks(r1=("h1", "az2"), r2=("h1", "az2")))
    assert [step.op for step in plan.steps] == ["remove_host", "set_metadata", "set_metadata", "add_host"]


def test_changes_of_zone_that_wait_for_each_other_are_an_error(tmp_path):
    cloud = cloud_of(tmp_path, racks(r1=("h1", "az1"), r2=("h2", "az2")))
    cloud = with_server(with_server(cloud, "any", "h1"), "any", "h2")
    _, findings = build_plan(catalog_of(tmp_path, racks(r1=("h2", "az2"), r2=("h1", "az1"))), cloud)
    assert {found.rule for found in findings} == {"zone-knot"}


def test_flavors_swap_ids_with_one_replace_cut_in_two(tmp_path):
    flavors = "flavors: {x: {id: '%s', vcpus: 1, ram: 512, projects: [web]}, y: {id: '%s', vcpus: 2, ram: 512}}"
    cloud = cloud_of(tmp_path, flavors % (1, 2))
    plan = checked_plan(tmp_path, cloud, flavors % (2, 1))
    assert written(plan) == [
        ["flavor x: delete flavor"],
        ["flavor y: delete flavor", "flavor y: create flavor"],
        ["flavor x: create flavor", "flavor x: grant web"],
    ]
    assert plan.steps[0].flavor.id == "2"
    for state, _, saved in states_after_each_write(plan, cloud, random.Random(0)):
        assert_a_rerun_finishes(catalog_of(tmp_path, flavors % (2, 1)), state, saved, random.Random(0))


def test_several_swaps_of_ids_get_the_same_stages_on_every_run(tmp_path):
    def flavors(order):
        pairs = (f"{name}{n}: {{id: {letter}{n}, vcpus: 1, ram: 512}}" for n in range(8) for name, letter in order)
        return f"flavors: {{{', '.join(pairs)}}}"

    plan = plan_of(tmp_path, cloud_of(tmp_path, flavors(["xa", "yb"])), flavors(["xb", "ya"]))
    assert written(plan)[0] == [f"flavor x{n}: delete flavor" for n in range(8)]


def test_a_prune_comes_last_unless_its_name_is_wanted(tmp_path):
    cloud = cloud_of(tmp_path, "flavors: {old: {vcpus: 1, ram: 512}, Small: {id: s, vcpus: 1, ram: 512}}")
    plan = checked_plan(tmp_path, cloud, "flavors: {small: {vcpus: 1, ram: 512}}")
    assert written(plan) == [
        ["flavor Small: delete flavor"],
        ["flavor small: create flavor"],
        ["flavor old: delete flavor"],
    ]


def test_a_limit_is_registered_before_a_project_gets_it(tmp_path):
    quotas = "cloud: {quota_driver: unified_limits}\nquotas: [{project: web, cores: 8}]"
    plan = checked_plan(tmp_path, bare_cloud(), quotas)
    assert [[step.op for step in stage] for stage in plan.stages] == [["register_limit"], ["set_limits"]]


def large_catalog(hosts, flavors, pinning):
    lines = [settings(pinning), "node_classes:"]
    lines += [f"  c{n}: {{hosts: [{', '.join(hosts[n::12])}], exclusive: {str(n < 2).lower()}}}" for n in range(12)]
    lines += ["flavors:", *(f"  f{n}: {{node_class: c{n % 12}, vcpus: 1, ram: {512 + n}}}" for n in range(flavors))]
    return "\n".join(lines)


def test_a_first_apply_has_three_stages_and_each_new_flavor_is_one_job(tmp_path):
    hosts = [f"h{number}" for number in range(48)]
    plan = plan_of(tmp_path, bare_cloud(hosts), large_catalog(hosts, 500, "traits"))
    assert [{step.kind for step in stage} for stage in plan.stages] == [
        {"trait", "aggregate"},
        {"provider"},
        {"flavor"},
    ]
    assert [step.op for step in plan.stages[2]] == ["create_flavor", "set_specs"] * 500


def test_a_flavor_that_waits_for_an_id_is_deleted_early_rather_than_let_in(tmp_path):
    flavors = "flavors: {x: {id: '%s', vcpus: 1, ram: 512}, y: {id: '%s', node_class: b, vcpus: 1, ram: 512}}"
    cloud = cloud_of(tmp_path, settings("traits"), classes(b_has=EXCLUSIVE), flavors % (1, 2))
    after = settings("aggregate"), classes(b_has=EXCLUSIVE), flavors % (2, 1)
    plan, reported = plan_and_violations(tmp_path, cloud, *after)
    assert reported == {("x", NO_HOST), ("y", NO_HOST)}
    early = next(step for step in plan.steps if step.kind == "flavor")
    assert (early.op, early.name, early.flavor.id) == ("delete_flavor", "x", "2")


def test_every_node_of_a_host_moves_with_it(tmp_path):
    cloud = bare_cloud()
    second = replace(cloud.nodes[1], root=replace(cloud.nodes[1].root, name="h2.second", uuid="second"))
    cloud = replace(cloud, nodes=(*cloud.nodes, second))
    cloud = after_apply(catalog_of(tmp_path, settings("both"), classes(b_has=EXCLUSIVE), FLAVORS), cloud)
    assert not guards_for_gaps(
        checked_plan(tmp_path, cloud, settings("both"), classes("h1", "h2", b_has=EXCLUSIVE), FLAVORS)
    )


def test_the_default_zone_keeps_a_host_while_its_hosts_are_exchanged(tmp_path):
    head = "cloud: {scheduler: {default_schedule_zone: az1}}"
    cloud = cloud_of(tmp_path, head, racks(r1=("h1", "az1"), r2=("h2", "az2")))
    plan = checked_plan(tmp_path, cloud, head, racks(r1=("h2", "az1"), r2=("h1", "az2")))
    assert [(step.name, step.op) for step in plan.steps if step.name == "r1"] == [
        ("r1", "add_host"),
        ("r1", "remove_host"),
    ]
    assert not guards_for_gaps(plan)


@pytest.mark.parametrize("after", ["aggregates: {pool: {hosts: [h1]}}", "aggregates: {}"], ids=["kept", "pruned"])
def test_a_host_loses_a_withdrawn_trait_before_it_leaves_the_aggregate_that_gave_it(tmp_path, after):
    flavors = "flavors: {any: {vcpus: 1, ram: 512}}"
    cloud = cloud_of(tmp_path, "aggregates: {pool: {hosts: [h1, h2], traits: [CUSTOM_FAST]}}", flavors)
    plan = checked_plan(tmp_path, cloud, after, flavors)
    assert [step.op for step in plan.steps if host_of(step) == "h2"] == ["set_traits", "remove_host"]
    for state, _, _ in states_after_each_write(plan, cloud, random.Random(0)):
        finished = after_apply(catalog_of(tmp_path, after, flavors), state, prune=True)
        assert not any(node.root.traits for node in finished.nodes)
