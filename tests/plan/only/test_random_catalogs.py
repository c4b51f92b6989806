"""`--only` on random changes: it opens no reserved host unguarded, it can be undone, and a full apply ends as ever."""

import os
import random
from dataclasses import replace

import pytest

from flavorctl.access import exclusive_hosts, hosts_where, is_isolated, is_reserved_for_projects
from flavorctl.catalog.desired import desired_cloud
from flavorctl.cli.planning import make_plan
from flavorctl.errors import RefusedError
from flavorctl.findings import has_errors
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.plan.undo import build_undo_plan
from flavorctl.plan.unfinished import Unfinished
from tests.builders.plans import PROJECTS
from tests.builders.random_catalogs import random_history
from tests.plan.undo.records import carried_out, contents

CASES = int(os.environ.get("CASES", "40"))


def planned(catalog, cloud, only=()):
    return make_plan(catalog, [], cloud, None, Unfinished(), True, frozenset(), only)


def ways_in(catalog, cloud, hosts):
    scheduler = Scheduler(cloud, catalog.scheduler)
    return {
        (project, name, host)
        for name, flavor in cloud.flavors.items()
        for project in (PROJECTS if flavor.public else flavor.projects)
        for host in scheduler.place(BootRequest(flavor, project=project)).possible_hosts & hosts
    }


def opens_hosts(plan):
    return any(guard.flag == "--allow-exclusive" for guard in plan.guards)


def comparable(cloud):
    """Nova chooses the ids of new objects."""
    flavors = {name: replace(flavor, id=None) for name, flavor in cloud.flavors.items()}
    aggregates = {name: replace(aggregate, id=None, uuid=None) for name, aggregate in cloud.aggregates.items()}
    return flavors, aggregates, contents(cloud)[2], [node.root.aggregates for node in cloud.nodes]


def check_a_partial_apply(seed, folder):
    """Return whether the case had a partial apply that left something out."""
    rng = random.Random(seed)
    applied, cloud, catalog = random_history(rng, folder)
    whole, findings = planned(catalog, cloud)
    names = sorted({change.name for change in whole.changes if change.kind in ("flavor", "aggregate")})
    if has_errors(findings) or not names:
        return False
    try:
        part, findings = planned(catalog, cloud, rng.sample(names, rng.randint(1, min(2, len(names)))))
    except RefusedError as error:
        assert "would let flavor" in error.message
        return False
    if has_errors(findings):
        return False
    between, record, _ = carried_out(folder, part, cloud, rng)
    rest, findings = planned(catalog, between)
    assert not has_errors(findings)
    end = carried_out(folder, whole, cloud, rng)[0]
    assert comparable(carried_out(folder, rest, between, rng)[0]) == comparable(end)
    left_out = f"{len(rest.changes)} change" if rest.changes else "no change"
    assert any(note.startswith(f"--only leaves out {left_out}") for note in part.notes)

    reserved = exclusive_hosts(applied.node_classes, cloud)
    reserved |= hosts_where(cloud, lambda each: is_isolated(each) or is_reserved_for_projects(each))
    opened = ways_in(catalog, between, reserved) - ways_in(catalog, cloud, reserved)
    assert opened <= ways_in(catalog, desired_cloud(catalog, cloud, prune=True), reserved)
    if opens_hosts(whole):
        assert opens_hosts(part) or opens_hosts(rest), "two applies get past a guard that one would meet"

    try:
        undo = build_undo_plan(record, between)
    except RefusedError as error:
        assert "zone" in error.message
    else:
        assert contents(carried_out(folder, undo, between, rng)[0]) == contents(cloud)
    return bool(rest.changes)


def test_a_partial_apply_is_safe_and_a_full_one_ends_as_it_would_have(tmp_path):
    partial = 0
    for seed in range(CASES):
        try:
            partial += check_a_partial_apply(seed, tmp_path)
        except Exception as error:
            pytest.fail(f"seed {seed}: {error!r}")
    assert partial >= CASES // 10
