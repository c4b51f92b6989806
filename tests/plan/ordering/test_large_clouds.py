import random
from collections import Counter

import pytest

from flavorctl.plan.build import build_plan
from flavorctl.plan.ordering.host_writes import HostWrites
from tests.builders.large_clouds import LARGE_CHANGES, LargeCloud, move_every_host, swap_hosts_in_pairs, switch_pinning
from tests.builders.replay import interleaving, write
from tests.plan.ordering.guarantees import Guarantees, guards_for_gaps


def safe_plan(folder, large, *edits):
    cloud, catalog = large.changed_by(folder, *edits)
    plan, findings = build_plan(catalog, cloud, prune=True)
    assert not findings
    assert not guards_for_gaps(plan)
    return plan, Guarantees(catalog, cloud, projects=large.projects)


def assert_guarantees_hold(plan, guarantees, samples):
    """Ask the scheduler model at some points of one interleaving, and at its end."""
    rng, cloud = random.Random(0), guarantees.existing
    positions = set(rng.sample(range(len(plan.steps)), min(samples, len(plan.steps))))
    for position, step in enumerate(interleaving(plan.stages, rng)):
        cloud = write(cloud, step)
        assert position not in positions or not guarantees.violations(cloud), step
    assert guarantees.reach(cloud) == guarantees.ends[1]


@pytest.mark.parametrize("pinning", ["traits", "aggregate"])
@pytest.mark.parametrize("change", LARGE_CHANGES)
def test_a_change_to_every_class_gets_a_safe_order_in_few_stages(tmp_path, pinning, change):
    plan, guarantees = safe_plan(tmp_path, LargeCloud(8, 3, 2, pinning), change)
    assert len(plan.stages) <= 7
    assert_guarantees_hold(plan, guarantees, samples=6)


@pytest.mark.parametrize(("pinning", "change"), [("aggregate", switch_pinning), ("traits", move_every_host)])
def test_the_work_grows_with_the_plan_and_the_stages_do_not(tmp_path, monkeypatch, pinning, change):
    judged, state = Counter(), HostWrites.state
    monkeypatch.setattr(HostWrites, "state", lambda *given: judged.update(["nodes"]) or state(*given))

    def cost(classes):
        judged.clear()
        plan, _ = safe_plan(tmp_path, LargeCloud(classes, 2, 1, pinning), change)
        return judged["nodes"], len(plan.stages)

    (small_work, small_stages), (large_work, large_stages) = cost(8), cost(80)
    assert 5 * small_work < large_work < 13 * small_work
    assert large_stages <= small_stages + 1


def test_independent_swaps_that_each_need_a_search_are_ordered_apart(tmp_path):
    """In each pair of classes, the first host to leave must be the only one that fits the other class's flavor."""
    large = LargeCloud(24, 3, 0, "aggregate")
    classes = list(large.tree["node_classes"].items())
    rare = []
    for (name, several), (other_name, single) in zip(classes[::2], classes[1::2], strict=True):
        several |= {"exclusive": True, "projects": []}
        single |= {"exclusive": True, "projects": [], "hosts": single["hosts"][:1]}
        rare += [several["hosts"][-1], *single["hosts"]]
        specs = {"aggregate_instance_extra_specs:rare": "true"}
        large.tree["flavors"][name] = {"node_class": name, "vcpus": 1, "ram": 512}
        large.tree["flavors"][other_name] = {"node_class": other_name, "vcpus": 1, "ram": 512, "extra_specs": specs}
    large.tree["aggregates"] = {"rare": {"hosts": rare, "metadata": {"rare": "true"}}}
    del large.tree["flavors"]["any"]
    assert_guarantees_hold(*safe_plan(tmp_path, large, swap_hosts_in_pairs), samples=30)
