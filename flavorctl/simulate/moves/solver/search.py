"""Ask the solver for a better plan than the heuristic's, or for proof that there is none.

The first program leaves out the order of the moves. It gives a higher bound, and tells which servers to move. Further
programs then order the moves in more and more rounds.

A program knows a node's totals, but not its NUMA cells or child providers. If the simulator refuses a move, the program
is solved again without that combination of servers, and then no longer counts as a bound. On a problem that is too
large, the solver sees only the nodes that are nearest to having room, so it can improve a plan but not prove it.

A goal that is barely out of reach is the slowest, because the search then uses all its work.
"""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate, chain, islice

from flavorctl.model import Server
from flavorctl.simulate.moves.amounts import Sums
from flavorctl.simulate.moves.plan import Move, carry_out
from flavorctl.simulate.moves.rules import Rules, Score, ScoredMoves, Step
from flavorctl.simulate.moves.solver.model import NOWHERE, Conflict, Model, MoveProblem
from flavorctl.simulate.moves.solver.program import Solution

_MOST_SIZE = 4_000
"""The most pairs of a server and a destination in one program, over all its rounds."""
_WORK_IN_ALL = 10_000_000
"""No further program is begun once so much work is done. See `Solution.work`."""
_ROUNDS = (2, 3, 5, 8)
_MOST_CONFLICTS = 25
"""How often one program is solved anew after the simulator has refused its plan."""
# These cut a problem down that is too large as a whole.
_MOST_LEAVING = 30
_MOST_MOVES_TO_REDO = 100
_MOST_NODES = 30
_DESTINATIONS_OF_A_BYSTANDER = 4


def improve(rules: Rules, sums: Sums, found: ScoredMoves, bound: Score) -> tuple[ScoredMoves, Score]:
    """Return a plan that is at least as good as `found`, and a lower bound that is at least as high as `bound`."""
    sizes = accumulate(len(rules.reach(server)) for server in rules.leaving.values())
    are_many = len(rules.leaving) > _MOST_LEAVING and any(size > _MOST_SIZE for size in sizes)
    room_making = sum(move.makes_room for move in found.moves)
    kept = found.moves if are_many or room_making > _MOST_MOVES_TO_REDO else ()
    if kept and found.score.unmet == bound.unmet:
        return found, bound
    with rules.simulator.trial():
        carry_out(rules.simulator, kept)
        leaving = (server.id for server in rules.still_to_leave() if rules.can_ever_move(server))
        search = _Search(rules, sums, list(islice(leaving, _MOST_LEAVING if are_many else None)), kept, found, bound)
        search.run(is_whole_goal=not (kept or are_many))
    return search.best, search.bound


class _Search:
    """It starts from the state after the `kept` moves, and seeks a way only for the given `leaving` servers."""

    def __init__(
        self, rules: Rules, sums: Sums, leaving: Sequence[str], kept: Sequence[Move], best: ScoredMoves, bound: Score
    ) -> None:
        self._rules, self._sums, self._leaving, self._kept = rules, sums, leaving, kept
        self.best, self.bound = best, bound
        self._work_left = _WORK_IN_ALL
        self._reach = cache(self._cost_by_node)
        self._left_out = len(rules.still_to_leave()) - len(leaving)
        request = rules.goal.room_for
        self._nodes_for_boots: list[int] = rules.nodes_for_boots(request).tolist() if request else []

    @property
    def _is_over(self) -> bool:
        return self.best.score <= self.bound or self._work_left <= 0

    def run(self, *, is_whole_goal: bool) -> None:
        """Solve one program after another. One gives a bound only if it leaves out nothing that could help."""
        if whole := self._whole_problem():
            self._estimate_and_order(whole, is_bound=is_whole_goal)
            for rounds in _ROUNDS:
                if not self._is_over:
                    self._find_order(whole, rounds, is_bound=is_whole_goal)
            if whole.size * _ROUNDS[0] <= _MOST_SIZE:
                return
        nodes = {*self._nodes_for_boots, *chain.from_iterable(map(self._reach, self._leaving))}
        residents = sum(len(self._rules.table.states[node].servers) for node in nodes)
        if residents + sum(len(self._reach(server_id)) for server_id in self._leaving) > _MOST_SIZE:
            nodes = self._promising(nodes)
        elif not whole:
            self._estimate_and_order(self._with_bystanders_gone(nodes, self._may_ever_go), is_bound=is_whole_goal)
        if not self._is_over:
            self._estimate_and_order(self._with_bystanders_gone(nodes, self._may_go_now), is_bound=False)

    # Problems

    def _problem(self, destinations: Mapping[str, Mapping[int, int]], nodes: Collection[int]) -> MoveProblem:
        """Boots count on the `nodes` as the program leaves them, and on the others as they are."""
        goal, inside = self._rules.goal, [node for node in self._nodes_for_boots if node in nodes]
        boots = 0
        if goal.room_for:
            room = self._rules.room(goal.room_for)
            boots = goal.count - int(room.sum() - room[inside].sum())
        return MoveProblem(destinations, frozenset(self._leaving), inside, boots)

    def _whole_problem(self) -> MoveProblem | None:
        """Gather every server whose move could help, directly or through others. Return None if they are too many."""
        servers, seen_nodes = self._rules.simulator.servers, set(self._nodes_for_boots)
        destinations: dict[str, Mapping[int, int]] = {}
        waiting, size = [*self._leaving, *self._movable_on(self._nodes_for_boots)], 0
        while waiting:
            if (server_id := waiting.pop()) not in destinations and (reach := self._reach(server_id)):
                destinations[server_id], size = reach, size + len(reach)
                if size > _MOST_SIZE:
                    return None
                nodes = [node for node in (*reach, self._rules.node_of(servers[server_id])) if node not in seen_nodes]
                waiting += self._movable_on(nodes)
                waiting += [one for one in (servers[server_id].hints or {}).get("same_host", ()) if one in servers]
                seen_nodes.update(nodes)
        return self._problem(destinations, seen_nodes)

    def _movable_on(self, nodes: Iterable[int]) -> Iterator[str]:
        return (server.id for node in nodes for server in self._sums.movable_on(node))

    def _with_bystanders_gone(self, nodes: Collection[int], cost_to_go: Callable[[Server], int | None]) -> MoveProblem:
        """Let the leaving servers go to these nodes, and take it that whoever makes way there finds room elsewhere.

        That is too hopeful for the peers of a leaving server in an anti-affinity group, so they need a destination.
        """
        servers, needs_of = self._rules.simulator.servers, self._sums.needs_of
        destinations = {server_id: self._reach_among(server_id, nodes) for server_id in self._leaving}
        groups = {one for key in self._leaving for one in needs_of(servers[key]).amounts if one.kind == "anti-affinity"}
        for server_id in self._movable_on(sorted(nodes)):
            if server_id not in destinations and (cost := cost_to_go(servers[server_id])) is not None:
                is_peer = not groups.isdisjoint(needs_of(servers[server_id]).amounts)
                inside = destinations[server_id] = self._reach_among(server_id, nodes) if is_peer else {}
                if not is_peer or len(inside) < len(self._reach(server_id)):
                    inside[NOWHERE] = cost
        return self._problem(destinations, nodes)

    def _may_ever_go(self, server: Server) -> int | None:
        return int(self._rules.costs(server).min()) if self._rules.can_ever_move(server) else None

    def _may_go_now(self, server: Server) -> int | None:
        choice = next(self._rules.choices(server), None)
        return self._rules.cost(server, choice.how, is_certain=choice.is_certain) if choice else None

    def _cost_by_node(self, server_id: str) -> dict[int, int]:
        server = self._rules.simulator.servers[server_id]
        nodes = self._rules.reach(server)
        return dict(zip(nodes.tolist(), self._rules.costs(server)[nodes].tolist(), strict=True))

    def _reach_among(self, server_id: str, nodes: Collection[int]) -> dict[int, int]:
        return {node: cost for node, cost in self._reach(server_id).items() if node in nodes}

    def _promising(self, nodes: Collection[int]) -> set[int]:
        """Choose the nodes that the best plan uses, and for each need a few that are nearest to having room."""
        sums, request, servers = self._sums, self._rules.goal.room_for, self._rules.simulator.servers
        wants = [(sums.needs_of(servers[key]), list(self._reach(key))) for key in self._leaving]
        wants += [(sums.needs_of_boot(request.boot), self._nodes_for_boots)] if request else []
        chosen = {node for step in self._steps_of_best() for node in self._ends_of(step)}
        for needs, reach in wants:
            rated = ((fewest, node) for node in reach if (fewest := sums.fewest_to_leave(node, needs)) is not None)
            chosen.update(node for _, node in heapq.nsmallest(max(_MOST_NODES // len(wants), 2), rated))
        return chosen.intersection(nodes)

    def _around(self, steps: Iterable[Step]) -> MoveProblem:
        """Take the servers and nodes of some steps and of the best plan, and a few more nodes for each bystander."""
        steps = [*steps, *self._steps_of_best()]
        servers = dict.fromkeys([*self._leaving, *(step.server for step in steps)])
        nodes = {node for step in steps for node in self._ends_of(step)} - {NOWHERE}
        for number, server_id in enumerate(key for key in servers if key not in self._leaving):
            # Each bystander begins at another node, so that they do not all compete for the first few.
            now = self._nodes_now(server_id)
            start = number * _DESTINATIONS_OF_A_BYSTANDER % max(len(now), 1)
            nodes.update((now[start:] + now[:start])[:_DESTINATIONS_OF_A_BYSTANDER])
        return self._problem({server_id: self._reach_among(server_id, nodes) for server_id in servers}, nodes)

    def _nodes_now(self, server_id: str) -> list[int]:
        choice = next(self._rules.choices(self._rules.simulator.servers[server_id]), None)
        return choice.nodes.tolist() if choice else []

    def _steps_of_best(self) -> list[Step]:
        position_of = self._rules.table.position_of
        return [Step(move.server.id, position_of[move.to_node]) for move in self.best.moves[len(self._kept) :]]

    def _ends_of(self, step: Step) -> tuple[int, int]:
        return self._rules.node_of(self._rules.simulator.servers[step.server]), step.node

    # Solving

    def _solve(self, model: Model) -> Solution:
        solution = model.program.solve(below=self._objective_of_best(model))
        self._work_left -= solution.work
        return solution

    def _objective_of_best(self, model: Model) -> int:
        unmet, moves = self.best.score
        cost = self.best.cost - self._rules.cost_of(self._kept)
        return model.objective_of(Score(unmet - self._left_out, moves - len(self._kept)), cost)

    def _bound_of(self, model: Model, solution: Solution) -> Score:
        unmet, moves = model.score_of(solution.bound)
        return Score(unmet + self._left_out, moves)

    def _estimate_and_order(self, problem: MoveProblem, *, is_bound: bool) -> None:
        """Find the moves that would be the fewest if their order did not matter, and seek an order near to them."""
        if problem.size > _MOST_SIZE:
            return
        model = Model(self._rules, self._sums, problem, rounds=0)
        solution = self._solve(model)
        if is_bound:
            self.bound = max(self.bound, self._bound_of(model, solution))
        if not solution.values:
            return
        steps = model.rounds_of(solution)[0]
        wide = self._around(steps)
        # It is far quicker to leave the estimate's destinations as they are, and often enough.
        given = {step.server: self._reach_among(step.server, [step.node]) for step in steps if step.node != NOWHERE}
        narrow = {step.server: given.get(step.server, wide.destinations[step.server]) for step in steps}
        narrow |= {server_id: {} for server_id in self._leaving if server_id not in narrow}
        self._find_order(wide._replace(destinations=narrow), _ROUNDS[0], is_bound=False)
        if self._objective_of_best(model) > solution.objective and not self._is_over:
            self._find_order(wide, _ROUNDS[0], is_bound=False)

    def _find_order(self, problem: MoveProblem, rounds: int, *, is_bound: bool) -> None:
        if problem.size * rounds > _MOST_SIZE:
            return
        model = Model(self._rules, self._sums, problem, rounds)
        solution = self._solve(model)
        if is_bound:
            # A plan that the rounds cannot hold has a move for each round, besides the moves that can wait.
            longer = Score(self.bound.unmet, rounds + max(len(model.moving_last) - self.bound.unmet, 1))
            self.bound = max(self.bound, min(self._bound_of(model, solution), longer))
        for _ in range(_MOST_CONFLICTS):
            if not solution.values or not (conflicts := self._replay(model, solution)) or self._is_over:
                return
            for conflict in conflicts:
                model.forbid(conflict)
            solution = self._solve(model)

    def _replay(self, model: Model, solution: Solution) -> list[Conflict]:
        """Carry out a solution on the simulator, and keep it if it is the best so far. Return what went wrong."""
        rules, moves = self._rules, list(self._kept)
        with rules.simulator.trial():
            for steps in model.rounds_of(solution):
                # A server that follows another by its hint goes before that one can leave.
                for step in sorted(steps, key=lambda step: (not self._follows_another(step.server), step)):
                    if not (move := rules.take(step)):
                        return [Conflict(step.node, self._with_layout_on(step.node), step.server)]
                    moves.append(move)
            if (attempt := rules.judge(moves)).is_better_than(self.best):
                self.best = attempt
            if not rules.goal.room_for:
                return []
            room = rules.room(rules.goal.room_for)
            short = (node for node, boots in model.boots_of(solution).items() if room[node] < boots)
            return [Conflict(node, self._with_layout_on(node), boots=int(room[node])) for node in short]

    def _follows_another(self, server_id: str) -> bool:
        return "same_host" in (self._rules.simulator.servers[server_id].hints or {})

    def _with_layout_on(self, node: int) -> list[str]:
        return [server.id for server in self._sums.movable_on(node) if self._sums.needs_of(server).has_layout]
