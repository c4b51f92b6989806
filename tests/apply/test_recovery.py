"""Plans for a cloud in which a replace was cut short."""

import random
from dataclasses import replace
from itertools import groupby

import pytest

from flavorctl.apply.recovery import Recovery
from flavorctl.apply.run import refuse_unless_finishing
from flavorctl.errors import RefusedError
from flavorctl.model import Aggregate, Cloud, Flavor
from flavorctl.plan.build import build_plan
from flavorctl.plan.saved import dump_plan, load_plan
from flavorctl.plan.unfinished import Replacement
from tests.driver import catalog_of
from tests.plan.random_catalogs import random_pair

OLD = Flavor("f", 1, 512, id="kept", extra_specs={"audit:by": "me"})
NEW = replace(OLD, vcpus=2)
FLAVOR = "flavors: {f: {vcpus: 2, ram: 512}}\nunmanaged: {extra_specs: ['audit:*']}"
AGGREGATE = "aggregates: {a: {hosts: []}}\nunmanaged: {metadata: [ticket]}"


@pytest.fixture
def recovery(tmp_path):
    return Recovery(tmp_path / "state", "https://keystone.example", "One")


def plan_with(recovery, catalog, cloud):
    return build_plan(catalog, cloud, unfinished=recovery.unfinished(cloud))[0]


@pytest.mark.parametrize("left", [{}, {"f": replace(NEW, extra_specs={"x:half": "1"})}])
def test_a_plan_saved_without_the_file_cannot_lose_a_flavors_id_or_keys(tmp_path, recovery, left):
    catalog, cloud = catalog_of(tmp_path, FLAVOR), Cloud(flavors=left)
    recovery.remember(Replacement(OLD, NEW))
    with pytest.raises(RefusedError, match="flavor f was cut short"):
        refuse_unless_finishing(build_plan(catalog, cloud)[0], cloud, recovery)
    plan = plan_with(recovery, catalog, cloud)
    refuse_unless_finishing(plan, cloud, recovery)
    assert [(c.after["id"], c.after["extra_specs"]) for c in plan.changes] == [("kept", {"audit:by": "me"})]


def test_the_plan_says_what_was_lost_where_another_apply_made_the_flavor_anew(tmp_path, recovery):
    recovery.remember(Replacement(OLD, NEW))
    plan = plan_with(recovery, catalog_of(tmp_path, FLAVOR), Cloud(flavors={"f": Flavor("f", 2, 512, id="other")}))
    assert not plan.changes and plan.notes[-1].endswith("its id was to be kept, and it lacks audit:by")


@pytest.mark.parametrize("left", [{}, {"a": Aggregate("a")}])
def test_a_replaced_aggregate_gets_its_unmanaged_metadata_back(tmp_path, recovery, left):
    catalog, cloud = catalog_of(tmp_path, AGGREGATE), Cloud(aggregates=left)
    recovery.remember_aggregate(Aggregate("a", metadata={"ticket": "7"}))
    assert plan_with(recovery, catalog, cloud).steps[-1].values == {"ticket": "7"}
    if not left:
        with pytest.raises(RefusedError, match="aggregate a was cut short"):
            refuse_unless_finishing(build_plan(catalog, cloud)[0], cloud, recovery)


def test_an_aggregate_that_was_never_deleted_is_taken_as_it_is(tmp_path, recovery):
    recovery.remember_aggregate(Aggregate("a", metadata={"ticket": "7"}))
    cloud = Cloud(aggregates={"a": Aggregate("a", availability_zone="z")})
    assert plan_with(recovery, catalog_of(tmp_path, AGGREGATE), cloud).changes[0].after["metadata"] == {}


def test_the_file_stays_until_both_kinds_are_finished(recovery):
    recovery.remember(Replacement(OLD, NEW))
    recovery.remember_aggregate(Aggregate("a"))
    recovery.forget("f")
    assert (recovery.entries(), recovery.aggregates()) == ((), (Aggregate("a"),))
    recovery.forget_aggregates("a")
    assert not recovery.path.exists()


def test_real_plans_can_be_saved_and_keep_each_replace_in_jobs_that_recovery_covers(tmp_path):
    """The writer saves a flavor at a job that starts with its delete, and forgets it when that job ends."""
    replaces = 0
    for seed in range(60):
        cloud, catalog = random_pair(random.Random(seed), tmp_path)
        plan = build_plan(catalog, cloud, prune=True)[0]
        (tmp_path / "plan.json").write_text(dump_plan(plan))
        assert load_plan(tmp_path / "plan.json") == plan
        jobs = [list(steps) for stage in plan.stages for _, steps in groupby(stage, lambda step: step.locks)]
        for name in (c.name for c in plan.changes if (c.action, c.kind) == ("replace", "flavor")):
            own = [job for job in jobs if (job[0].kind, job[0].name) == ("flavor", name)]
            [job] = [job for job in own if any(step.op == "delete_flavor" for step in job)]
            assert job[0].op == "delete_flavor" and any(step.flavor for step in job)
            assert job is own[-1] or len(job) == 1
            replaces += 1
    assert replaces > 10
