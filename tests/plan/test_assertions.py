"""Assertions in saved plans, in undos, and while an apply runs."""

import random
from dataclasses import replace

import pytest

from flavorctl.errors import RefusedError
from flavorctl.lint.assertions import findings_on
from flavorctl.plan.assertions import refuse_broken_assertions
from flavorctl.plan.saved import dump_plan, load_plan
from flavorctl.plan.undo import build_undo_plan
from tests.builders import nodes
from tests.builders.asserted import asserting, with_flavor
from tests.builders.plans import bare_cloud, cloud_of, plan_of
from tests.builders.replay import interleaving, write
from tests.driver import catalog_of
from tests.plan.undo.records import carried_out

ONLY = "{node_class: gpu, only: [team]}"
STRAY = nodes.flavor(name="stray", id="stray")
WIDE = "projects: [ml, web]"


def saved(folder, plan):
    (folder / "plan.json").write_text(dump_plan(plan))
    return load_plan(folder / "plan.json")


def test_a_saved_plan_is_judged_on_the_cloud_as_it_is_later(tmp_path):
    cloud = bare_cloud()
    plan = plan_of(tmp_path, cloud, *asserting(ONLY, "{project: web, can_boot: m1.small, zone: east}"))
    loaded = saved(tmp_path, plan)
    assert loaded.declarations.assertions == plan.declarations.assertions and len(plan.declarations.assertions) == 2
    refuse_broken_assertions(loaded, cloud)
    with pytest.raises(RefusedError, match=r"catalog.yaml:\d+: the class gpu is open to others: project hr .* stray"):
        refuse_broken_assertions(loaded, with_flavor(cloud, STRAY))
    with pytest.raises(RefusedError, match="there is no project web"):
        refuse_broken_assertions(loaded, replace(cloud, projects={"ml": cloud.projects["ml"]}))


def test_an_undo_that_would_let_a_project_back_in_is_refused(tmp_path):
    before = cloud_of(tmp_path, *asserting(big=WIDE))
    after, record, _ = carried_out(tmp_path, plan_of(tmp_path, before, *asserting(ONLY)), before)
    with pytest.raises(
        RefusedError, match=r"(?s)nothing can be undone.*project web can boot the private flavor g1.big"
    ):
        build_undo_plan(record, after, allowed=["--allow-exclusive"])


def test_an_undo_is_refused_only_for_a_way_in_that_it_adds(tmp_path):
    before = cloud_of(tmp_path, *asserting(big=WIDE))
    after, record, _ = carried_out(tmp_path, plan_of(tmp_path, before, *asserting(ONLY)), before)
    with pytest.raises(RefusedError, match="nothing can be undone"):
        build_undo_plan(record, with_flavor(after, STRAY))

    before = cloud_of(tmp_path, *asserting())
    plan = plan_of(tmp_path, before, *asserting(ONLY, big="projects: [ml], description: new"))
    after, record, _ = carried_out(tmp_path, plan, before)
    undo = saved(tmp_path, build_undo_plan(record, after))
    refuse_broken_assertions(undo, with_flavor(after, STRAY))
    assert any("with or without this undo" in note for note in build_undo_plan(record, with_flavor(after, STRAY)).notes)


def test_an_apply_that_created_what_its_assertions_are_about_can_be_undone_from_any_point(tmp_path):
    before = bare_cloud()
    plan = plan_of(tmp_path, before, *asserting(ONLY, "{project: ml, can_boot: g1.big, zone: west}"))
    for writes in range(1, len(plan.steps) + 1):
        after, record, unfinished = carried_out(tmp_path, plan, before, writes=writes)
        undo = saved(tmp_path, build_undo_plan(record, after, unfinished=unfinished))
        assert sum("is set aside" in note for note in undo.notes) == 2
        refuse_broken_assertions(undo, after)


@pytest.mark.parametrize("seed", range(5))
def test_a_class_that_passes_from_grants_to_a_reservation_stays_closed_during_the_apply(tmp_path, seed):
    cloud = cloud_of(tmp_path, *asserting())
    parts = asserting(ONLY, gpu="projects: [ml]", big=WIDE)
    plan, catalog = plan_of(tmp_path, cloud, *parts), catalog_of(tmp_path, *parts)
    assert len(plan.stages) > 1
    for step in interleaving(plan.stages, random.Random(seed)):
        cloud = write(cloud, step)
        assert list(findings_on(catalog, cloud)) == [], step
