"""On small clouds, no sequence of moves beats the plan. FLAVORCTL_CASES sets the number of clouds.

The test visits every state that migrations can reach. Half of the clouds have zones, hints, vGPUs, NUMA cells and PCI
devices.
"""

import os

import pytest

from flavorctl.simulate.moves import plan_moves
from tests.builders.move_goals import brute_force, busy_case, checked_score, tight_case

CASES = int(os.environ.get("FLAVORCTL_CASES", "12"))


@pytest.mark.parametrize("seed", range(CASES // 2))
@pytest.mark.parametrize("case", [tight_case, busy_case])
def test_brute_force_finds_no_better_plan(case, seed):
    simulator, goal = case(seed)
    plan = plan_moves(simulator, goal)
    assert checked_score(simulator, goal, plan) == brute_force(simulator, goal)


def test_the_solver_gives_the_same_plan_every_time():
    first, second = (plan_moves(*tight_case(2, hosts=6, servers=14)) for _ in range(2))
    assert first.method == "solver"
    assert first == second
