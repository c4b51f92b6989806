"""An integer program, and the one call to the solver, HiGHS.

HiGHS 1.16 was chosen over OR-Tools CP-SAT 9.15 on 44 programs from searches on 8 to 200 hosts, with one thread each.
The programs had up to 2,751 variables. HiGHS stopped after 200 nodes, and CP-SAT after one unit of its deterministic
time. In the same 18.6 CPU seconds of an AMD EPYC, HiGHS solved 41 to optimality, and CP-SAT 38. Under Python 3.11,
HiGHS loads in 0.04 s and 36 MB, and CP-SAT in 1.4 s and 93 MB.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

Variable = int
Terms = Iterable[tuple[Variable, int]]
"""A sum of variables, each with its factor."""

ONE: Variable = 0
"""A variable that is always 1."""

_BRANCHES_TIMES_SIZE = 100_000
"""A program with 1,000 variables gets 100 nodes of branch and bound, and a smaller one gets more."""
_SIZE_OF_ANY_PROGRAM = 1_000
"""An iteration is hardly quicker on a program that is smaller than this."""


class Solution(NamedTuple):
    values: Sequence[int]
    """The best values that were found. It is empty if none were."""
    objective: int
    bound: int
    """No values have a lower objective than this."""
    work: int
    """The simplex iterations times the size of the program, which grows much as the time does."""


class IntegerProgram:
    """Whole numbers from 0 up, linear constraints on them, and a sum of costs to minimise."""

    def __init__(self) -> None:
        self._costs, self._most = [0], [1]
        self._rows: list[tuple[float, dict[Variable, int], int]] = []
        self.exactly([(ONE, 1)], 1)

    def variable(self, cost: int = 0, most: int = 1) -> Variable:
        self._costs.append(cost)
        self._most.append(most)
        return len(self._costs) - 1

    def add_cost(self, variable: Variable, cost: int) -> None:
        self._costs[variable] += cost

    def highest_sum(self, terms: Terms) -> int:
        return sum(self._most[variable] * factor for variable, factor in terms)

    def at_most(self, terms: Terms, limit: int) -> None:
        self._rows.append((-math.inf, _merged(terms), limit))

    def exactly(self, terms: Terms, total: int) -> None:
        self._rows.append((total, _merged(terms), total))

    def solve(self, below: int) -> Solution:
        """Search for the lowest objective that is below a limit. No clock ends the search, so its result repeats."""
        import highspy

        solver, size = highspy.Highs(), len(self._costs)  # type: ignore[no-untyped-call]
        options: dict[str, bool | int | float] = {
            "output_flag": False,
            "threads": 1,
            "mip_rel_gap": 0.0,
            "mip_max_nodes": max(_BRANCHES_TIMES_SIZE // size, 1),
            "objective_bound": below - 0.5,
        }
        for name, value in options.items():
            solver.setOptionValue(name, value)
        columns = np.arange(size, dtype=np.int32)
        solver.addVars(size, np.zeros(size), np.array(self._most, dtype=float))
        solver.changeColsCost(size, columns, np.array(self._costs, dtype=float))
        solver.changeColsIntegrality(size, columns, np.full(size, highspy.HighsVarType.kInteger.value, dtype=np.uint8))
        for least, factors, most in self._rows:
            variables, values = np.array(list(factors), dtype=np.int32), np.array(list(factors.values()), dtype=float)
            solver.addRow(least, most, len(factors), variables, values)
        solver.run()
        info, status = solver.getInfo(), solver.getModelStatus()
        work = (max(info.simplex_iteration_count, 0) + size) * max(size, _SIZE_OF_ANY_PROGRAM)
        if status == highspy.HighsModelStatus.kInfeasible:
            return Solution((), below, below, work)
        has_ended_well = status in (highspy.HighsModelStatus.kOptimal, highspy.HighsModelStatus.kSolutionLimit)
        bound = round(min(max(info.mip_dual_bound, 0), below)) if has_ended_well else 0
        if not solver.getSolution().value_valid or (objective := round(info.objective_function_value)) >= below:
            return Solution((), below, bound, work)
        return Solution([round(value) for value in solver.getSolution().col_value], objective, bound, work)


def _merged(terms: Terms) -> dict[Variable, int]:
    factors = Counter[Variable]()
    for variable, factor in terms:
        factors[variable] += factor
    return factors
