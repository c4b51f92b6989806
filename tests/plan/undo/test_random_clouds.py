"""Apply then undo restores a random cloud, wherever either stops. FLAVORCTL_CASES sets the number of clouds."""

import os
import random
from collections import Counter
from dataclasses import replace

from flavorctl.catalog.declared import DeclaredQuota, ProjectRef
from flavorctl.errors import RefusedError
from flavorctl.model import Quotas
from flavorctl.plan.build import build_plan
from flavorctl.plan.state import placement_faults
from flavorctl.plan.undo import build_undo_plan
from tests.builders.plans import PROJECTS
from tests.builders.random_catalogs import random_history
from tests.plan.ordering.guarantees import Guarantees, reported_violations, states_after_each_write
from tests.plan.ordering.test_stages import prunes_a_zone_in_use
from tests.plan.undo.records import carried_out, contents

CASES = int(os.environ.get("FLAVORCTL_CASES", "60"))


def with_quotas(rng, cloud, catalog):
    quotas = Quotas({name: {"cores": 20, "ram": 51200} for name in PROJECTS}, {"ml": {"servers": 3}}, {"servers": 10})
    declared = tuple(
        DeclaredQuota(ProjectRef(name), catalog.tree, {rng.choice(("cores", "ram")): rng.randint(1000, 2000)}, {})
        for name in rng.sample(PROJECTS, rng.choice((0, 0, 1, 2)))
    )
    driver = rng.choice(("nova", "unified_limits"))
    return replace(cloud, quotas=quotas), replace(catalog, quotas=declared, quota_driver=driver)


def assert_keeps_the_guarantees(undo, catalogs, existing, restored, rng):
    """Hosts count as exclusive if either catalog says so, although the undo knows only the second."""
    all_guarantees = [Guarantees(catalog, existing, desired=restored) for catalog in catalogs]
    reported = reported_violations(undo, all_guarantees[0])
    for state, being_built, _ in states_after_each_write(undo, existing, rng):
        for guarantees in all_guarantees:
            assert guarantees.violations(state, being_built) <= reported
            assert guarantees.keeps_zones(state)


def test_an_undo_restores_a_random_cloud_in_a_safe_order(tmp_path):
    tally = Counter()
    for seed in range(CASES):
        print("seed", seed)
        rng = random.Random(seed)
        first, original, second = random_history(rng, tmp_path)
        original, second = with_quotas(rng, original, second)
        plan, findings = build_plan(second, original, prune=True)
        if findings or not plan.changes or prunes_a_zone_in_use(plan):
            continue
        writes = rng.choice((None, rng.randint(1, len(plan.steps))))
        killed, older = rng.random() < 0.3, rng.random() < 0.2
        applied, record, unfinished = carried_out(tmp_path, plan, original, rng, writes, killed, older)
        try:
            undo = build_undo_plan(record, applied, unfinished=unfinished)
        except RefusedError as error:
            # Nova lets a host with servers join a second aggregate of its zone, and may not let it go back.
            assert original.servers and "zone" in error.message, error.message
            continue
        if prunes_a_zone_in_use(undo):
            continue
        restored, record_of_undo, _ = carried_out(tmp_path, undo, applied, rng)
        assert contents(restored) == contents(original)
        assert not any(placement_faults(restored).get(name) for name in undo.touched("aggregate"))
        assert not build_undo_plan(record, restored).changes
        if not older:  # The promises hold under the presumed scheduler, which may not be the catalog's.
            assert_keeps_the_guarantees(undo, (first, second), applied, restored, rng)

        if not any(unfinished):
            stopped, _, cut_short = carried_out(tmp_path, undo, applied, rng, rng.randint(0, len(undo.steps)))
            rest = build_undo_plan(record, stopped, unfinished=cut_short)
            assert contents(carried_out(tmp_path, rest, stopped, rng)[0]) == contents(original)
        if writes is None:
            redo = build_undo_plan(record_of_undo, restored)
            assert redo.undoes.is_redo and contents(carried_out(tmp_path, redo, restored, rng)[0]) == contents(applied)
        tally.update(undone=1, partial=writes is not None, in_stages=len(undo.stages) > 2)
        tally.update(with_gaps=any(guard.flag == "--allow-gap" for guard in undo.guards))
    print(tally)
    assert tally["undone"] > CASES * 0.75 and tally["partial"] > CASES * 0.25 and tally["in_stages"] > CASES * 0.05
    assert tally["with_gaps"] < CASES * 0.12
