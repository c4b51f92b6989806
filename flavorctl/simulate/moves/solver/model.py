"""Moves as an integer program.

The moves take place in rounds. In a round, a node must have room for the servers that it had before the round and for
those that arrive, all at once. So a move holds both of its nodes, and the moves of a round can be made in any order.
A program with no rounds judges only where the servers are at the end. It allows all that real plans can do and more,
so its best score is a lower bound.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from flavorctl.model import Server
from flavorctl.simulate.moves.amounts import Amounts, NodeResource, Sums
from flavorctl.simulate.moves.rules import HIGHEST_COST, Rules, Score, Step
from flavorctl.simulate.moves.solver.program import ONE, IntegerProgram, Solution, Variable

NOWHERE = -1
"""The destination of a server that leaves its node for one that the program does not consider."""


class MoveProblem(NamedTuple):
    """A part of the goal. The servers that it does not name stay where they are."""

    destinations: Mapping[str, Mapping[int, int]]
    """The nodes to which each server may move, with the cost of each."""
    leaving: frozenset[str]
    nodes_for_boots: Sequence[int]
    boots: int
    """How many boots must fit on those nodes."""

    @property
    def size(self) -> int:
        return sum(map(len, self.destinations.values())) + len(self.nodes_for_boots)


class Conflict(NamedTuple):
    """What the simulator refused although the sums allowed it, while the `servers` were all on the node."""

    node: int
    servers: Sequence[str]
    arriving: str | None = None
    """The server that could not move in. If there is none, no more than `boots` fitted at the end."""
    boots: int = 0


class Model:
    def __init__(self, rules: Rules, sums: Sums, problem: MoveProblem, rounds: int) -> None:
        self._rules, self._sums, self._problem, self._rounds = rules, sums, problem, rounds
        self.program = IntegerProgram()
        self._servers = {server_id: rules.simulator.servers[server_id] for server_id in problem.destinations}
        self._last = max(rounds, 1)
        self._most_moves = len(self._servers) * self._last
        self._move_weight = HIGHEST_COST * self._most_moves + 1
        self._unmet_weight = self._move_weight * (self._most_moves + 1)
        self._is_on: list[dict[int, dict[str, Variable]]] = [defaultdict(dict) for _ in range(self._last + 1)]
        """For the start and after each round, whether each node has each server."""
        self._arrives: list[dict[int, dict[str, Variable]]] = [defaultdict(dict) for _ in range(self._last + 1)]
        self._boots: dict[int, Variable] = {}
        self.moving_last = self._servers_that_can_wait()
        for server in self._servers.values():
            self._add_server(server)
        for number in range(1, rounds + 1):
            self._add_round(number)
        self._add_end()

    def _servers_that_can_wait(self) -> frozenset[str]:
        """The room on a closed host is of no use to others, so its servers lose nothing if they move once, and last."""
        hinted = {one for server in self._servers.values() if (ids := _hinted(server)) for one in (server.id, *ids)}
        on_closed = (one.id for one in self._servers.values() if self._rules.is_closed[self._rules.node_of(one)])
        return self._problem.leaving.intersection(on_closed) - hinted

    def _add_server(self, server: Server) -> None:
        program, home = self.program, self._rules.node_of(server)
        costs = dict(self._problem.destinations[server.id])
        first = self._last if server.id in self.moving_last else 1
        for number in range(first):
            self._is_on[number][home][server.id] = ONE
        before = {home: ONE}
        for number in range(first, self._last + 1):
            if number == first + 1 and self._rules.may_return(server):
                costs[home] = min(costs.values(), default=0)
            after = {}
            for node in dict.fromkeys([home, *costs]):
                if node in costs:
                    arrives = self._arrives[number][node][server.id] = program.variable(self._move_weight + costs[node])
                if node not in before:
                    after[node] = arrives
                else:
                    stays = after[node] = program.variable()
                    program.at_most([(stays, 1), (before[node], -1), *([(arrives, -1)] if node in costs else [])], 0)
                self._is_on[number][node][server.id] = after[node]
            program.exactly([(variable, 1) for variable in after.values()], 1)
            before = after
        if server.id in self._problem.leaving:
            program.add_cost(before[home], self._unmet_weight)

    def _add_round(self, number: int) -> None:
        for node, arriving in self._arrives[number].items():
            self._limit(node, self._is_on[number - 1][node], self._loads(node, arriving, may_be_home=False))
            for server_id, arrives in arriving.items():
                self._add_hints(self._servers[server_id], node, number, arrives)

    def _add_hints(self, server: Server, node: int, number: int, arrives: Variable) -> None:
        hints, filters = server.hints or {}, self._rules.simulator.config.enabled_filters
        if "DifferentHostFilter" in filters:
            for other in hints.get("different_host", ()):
                for present in self._presence(other, node, self._is_on[number - 1], self._arrives[number]):
                    self.program.at_most([(arrives, 1), (present, 1)], 1)
        if "SameHostFilter" in filters and (others := hints.get("same_host")):
            wanted = (each for other in others for each in self._presence(other, node, self._is_on[number - 1]))
            self.program.at_most([(arrives, 1), *((present, -1) for present in wanted)], 0)

    def _presence(self, server_id: str, node: int, *tables: Mapping[int, Mapping[str, Variable]]) -> list[Variable]:
        if server_id not in self._servers:
            return [ONE] if server_id in self._rules.table.states[node].servers else []
        return [table[node][server_id] for table in tables if server_id in table.get(node, ())]

    def _add_end(self) -> None:
        problem, request, at_end = self._problem, self._rules.goal.room_for, self._is_on[self._last]
        boots: dict[int, tuple[Variable, Amounts]] = {}
        if request and problem.boots > 0:
            needs, room = self._sums.needs_of_boot(request.boot), self._rules.room(request)
            for node in problem.nodes_for_boots:
                most = min(max([int(room[node]), *self._sums.most_boots(node, needs)]), problem.boots)
                self._boots[node] = self.program.variable(most=most)
                boots[node] = self._boots[node], self._sums.taken_on(node, needs)
            missing = self.program.variable(self._unmet_weight, most=problem.boots)
            self.program.exactly([(variable, 1) for variable in (missing, *self._boots.values())], problem.boots)
        for node in sorted({*boots, *(() if self._rounds else at_end)} - {NOWHERE}):
            arrived = {} if self._rounds else self._arrives[1][node]
            staying = {key: variable for key, variable in at_end[node].items() if key not in arrived}
            newcomers = self._loads(node, arrived, may_be_home=False)
            self._limit(node, staying, [*newcomers, boots[node]] if node in boots else newcomers)

    def _loads(
        self, node: int, servers: Mapping[str, Variable], *, may_be_home: bool
    ) -> list[tuple[Variable, Amounts]]:
        loads = []
        for server_id, variable in servers.items():
            server = self._servers[server_id]
            is_home = may_be_home and self._rules.node_of(server) == node
            needs = self._sums.needs_of(server)
            loads.append((variable, self._sums.held_by(server) if is_home else self._sums.taken_on(node, needs)))
        return loads

    def _limit(self, node: int, present: Mapping[str, Variable], newcomers: Sequence[tuple[Variable, Amounts]]) -> None:
        """Keep a node within each resource that a newcomer needs. Without one, it may stay over its capacity."""
        program, held_at_start = self.program, Counter[NodeResource]()
        for _, amounts in self._loads(node, self._is_on[0][node], may_be_home=True):
            held_at_start.update(amounts)
        loads = [*self._loads(node, present, may_be_home=True), *newcomers]
        for resource in dict.fromkeys(resource for _, amounts in newcomers for resource in amounts):
            free = self._sums.free(node, resource)
            capacity = free + held_at_start[resource]
            terms = [(variable, amounts[resource]) for variable, amounts in loads if resource in amounts]
            if program.highest_sum(terms) <= capacity:
                continue
            if free < 0:
                stays_over = program.variable()
                terms.append((stays_over, free))
                for variable in (variable for variable, amounts in newcomers if resource in amounts):
                    most = program.highest_sum([(variable, 1)])
                    program.at_most([(variable, 1), (stays_over, most)], most)
            program.at_most(terms, capacity)

    def forbid(self, conflict: Conflict) -> None:
        """The program's score is no lower bound after this, as another order of arrival may fill the cells better."""
        node, others = conflict.node, [one for one in conflict.servers if one in self._servers]
        if conflict.arriving is None:
            most = self.program.highest_sum([(self._boots[node], 1)])
            terms = [(self._is_on[self._last][node][other], most) for other in others]
            self.program.at_most([(self._boots[node], 1), *terms], conflict.boots + most * len(others))
            return
        for number in range(1, self._rounds + 1):
            arrivals = self._arrives[number]
            if conflict.arriving in arrivals.get(node, ()):
                present = (
                    each for one in others for each in self._presence(one, node, self._is_on[number - 1], arrivals)
                )
                terms = [(variable, 1) for variable in (arrivals[node][conflict.arriving], *present)]
                self.program.at_most(terms, len(others))

    def objective_of(self, score: Score, cost: int) -> int:
        if score.moves > self._most_moves:
            return (score.unmet + 1) * self._unmet_weight
        return score.unmet * self._unmet_weight + score.moves * self._move_weight + min(cost, self._move_weight - 1)

    def score_of(self, objective: int) -> Score:
        return Score(*divmod(objective // self._move_weight, self._most_moves + 1))

    def rounds_of(self, solution: Solution) -> list[list[Step]]:
        return [
            [
                Step(key, node)
                for node, servers in arrivals.items()
                for key, one in servers.items()
                if solution.values[one]
            ]
            for arrivals in self._arrives[1:]
        ]

    def boots_of(self, solution: Solution) -> dict[int, int]:
        return {node: solution.values[variable] for node, variable in self._boots.items()}


def _hinted(server: Server) -> tuple[str, ...]:
    hints = server.hints or {}
    return (*hints.get("same_host", ()), *hints.get("different_host", ()))
