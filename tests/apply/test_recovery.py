"""Plans for a cloud in which a replace was cut short."""

import random
from dataclasses import replace
from itertools import groupby

import pytest

from flavorctl.apply.early_servers import is_bootable_without_specs
from flavorctl.apply.journal import planned_replaces, still_needed
from flavorctl.apply.recovery import refuse_unless_finishing
from flavorctl.errors import RefusedError
from flavorctl.model import Aggregate, Cloud, Flavor
from flavorctl.plan.build import build_plan
from flavorctl.plan.saved import dump_plan, load_plan
from flavorctl.plan.steps import CreateFlavor, SetSpecs
from flavorctl.plan.unfinished import Replacement, Unfinished
from tests.builders.random_catalogs import random_pair
from tests.driver import catalog_of

OLD = Flavor("f", 1, 512, id="kept", extra_specs={"audit:by": "me"})
NEW = replace(OLD, vcpus=2)
FLAVOR = "flavors: {f: {vcpus: 2, ram: 512}}\nunmanaged: {extra_specs: ['audit:*']}"
AGGREGATE = "aggregates: {a: {hosts: []}}\nunmanaged: {metadata: [ticket]}"
CUT_SHORT = Unfinished([Replacement(OLD, NEW)])


def plan_with(unfinished, catalog, cloud, prune=False):
    return build_plan(catalog, cloud, unfinished=unfinished, prune=prune)[0]


@pytest.mark.parametrize("left", [{}, {"f": replace(NEW, extra_specs={"x:half": "1"})}])
@pytest.mark.parametrize("unfinished", [CUT_SHORT, Unfinished(flavors_in_file=CUT_SHORT.flavors)])
def test_a_plan_saved_without_knowing_cannot_lose_a_flavors_id_or_keys(tmp_path, left, unfinished):
    catalog, cloud = catalog_of(tmp_path, FLAVOR), Cloud(flavors=left)
    with pytest.raises(RefusedError, match="flavor f was cut short"):
        refuse_unless_finishing(plan_with(None, catalog, cloud), cloud, unfinished)
    plan = plan_with(unfinished, catalog, cloud)
    refuse_unless_finishing(plan, cloud, unfinished)
    assert [(c.after.id, c.after.extra_specs) for c in plan.changes] == [("kept", {"audit:by": "me"})]


def test_only_a_plan_that_knows_of_a_grant_may_drop_it(tmp_path):
    granted = Flavor("f", 2, 512, id="kept", public=False, projects=frozenset({"p"}))
    unfinished = Unfinished([Replacement(granted, granted)])
    catalog = catalog_of(tmp_path, "flavors: {f: {id: kept, vcpus: 2, ram: 512, public: false}}")
    refuse_unless_finishing(plan_with(unfinished, catalog, Cloud()), Cloud(), unfinished)
    with pytest.raises(RefusedError):
        refuse_unless_finishing(plan_with(None, catalog, Cloud()), Cloud(), unfinished)


def test_the_plan_says_what_was_lost_where_something_else_made_the_flavor_anew(tmp_path):
    plan = plan_with(CUT_SHORT, catalog_of(tmp_path, FLAVOR), Cloud(flavors={"f": Flavor("f", 2, 512, id="other")}))
    assert not plan.changes and plan.notes[-1].endswith("its id was to be kept, and it lacks audit:by")


@pytest.mark.parametrize(
    ("text", "left", "prune", "actions", "is_kept"),
    [
        ("", {}, False, ["create"], True),
        ("", {}, True, [], False),
        ("", {"f": replace(NEW, extra_specs={})}, True, ["delete"], False),
        ("", {"f": OLD}, False, [], False),
        ("", {"f": NEW}, False, [], False),
        ("", {"g": Flavor("g", 1, 1, id="kept")}, False, [], True),
        ("unmanaged: {flavors: [f]}", {}, True, ["create"], True),
    ],
)
def test_a_flavor_that_the_catalog_does_not_name(tmp_path, text, left, prune, actions, is_kept):
    """An entry that is not kept goes before the first write, so that no later failure can bring the flavor back."""
    cloud = Cloud(flavors=left)
    plan = plan_with(CUT_SHORT, catalog_of(tmp_path, "flavors: {z: {vcpus: 1, ram: 1}}", text), cloud, prune)
    assert [change.action for change in plan.changes if change.name == "f"] == actions
    assert bool(list(still_needed(plan, cloud, CUT_SHORT))) == is_kept


@pytest.mark.parametrize("left", [{}, {"a": Aggregate("a")}])
def test_a_replaced_aggregate_gets_its_unmanaged_metadata_back(tmp_path, left):
    catalog, cloud = catalog_of(tmp_path, AGGREGATE), Cloud(aggregates=left)
    unfinished = Unfinished(aggregates=[Aggregate("a", metadata={"ticket": "7"})])
    assert plan_with(unfinished, catalog, cloud).steps[-1].values == {"ticket": "7"}
    if not left:
        with pytest.raises(RefusedError, match="aggregate a was cut short"):
            refuse_unless_finishing(plan_with(None, catalog, cloud), cloud, unfinished)


def test_an_aggregate_that_was_never_deleted_is_taken_as_it_is(tmp_path):
    unfinished = Unfinished(aggregates=[Aggregate("a", metadata={"ticket": "7"})])
    cloud = Cloud(aggregates={"a": Aggregate("a", availability_zone="z")})
    assert plan_with(unfinished, catalog_of(tmp_path, AGGREGATE), cloud).changes[0].after.metadata == {}


def test_real_plans_can_be_saved_and_have_the_shape_that_the_writer_relies_on(tmp_path):
    """Each replace has an entry before its first step, and a public flavor's specs directly follow its create."""
    replaces = public_creates = 0
    for seed in range(60):
        cloud, catalog = random_pair(random.Random(seed), tmp_path)
        plan = build_plan(catalog, cloud, prune=True)[0]
        (tmp_path / "plan.json").write_text(dump_plan(plan))
        assert load_plan(tmp_path / "plan.json") == replace(plan, placement=())  # apply works that out again
        replaced = {(change.kind, change.name) for change in plan.changes if change.action == "replace"}
        assert planned_replaces(plan, cloud, Unfinished()).keys() == replaced
        replaces += len(replaced)
        for job in (list(steps) for stage in plan.stages for _, steps in groupby(stage, lambda step: step.locks)):
            for index, step in enumerate(job):
                if isinstance(step, CreateFlavor) and is_bootable_without_specs(step.flavor):
                    assert job[index + 1] == SetSpecs(step.name, step.flavor.extra_specs)
                    public_creates += 1
    assert replaces > 10 and public_creates > 10
