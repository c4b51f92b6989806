"""The quick search: move each server straight to a node with room, and clear a node for it where there is none."""

import heapq
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from flavorctl.model import Server
from flavorctl.simulate.host_table import Positions
from flavorctl.simulate.moves.amounts import Needs, Sums
from flavorctl.simulate.moves.plan import Move, carry_out
from flavorctl.simulate.moves.rules import Rules, ScoredMoves, Step
from flavorctl.simulate.requests import Request

_NODES_TO_TRY = 8
"""How many nodes are tried, at most, to make room for one server."""
_MOST_WORK = 60_000
"""How much one attempt may do to make room. See `Rules.work`."""
_MOST_WORK_TO_BEGIN_ANEW = 200_000

NodeRating = Callable[[Server, Positions], NDArray[np.float64]]
"""Rates a server's destinations. Nova's weighers choose among those with the lowest rating."""


def quick_plan(rules: Rules, sums: Sums) -> ScoredMoves:
    """Place the servers by Nova's weighers. If that fails or takes extra moves, try two orders that pack better."""
    largest_first = sorted(rules.leaving.values(), key=lambda one: (-one.flavor.ram, -one.flavor.vcpus, one.id))
    best = Heuristic(rules, sums).attempt(largest_first)
    if len(largest_first) < 2 or rules.work > _MOST_WORK_TO_BEGIN_ANEW or _moves_all_straight(rules, best):
        return best
    fewest_nodes_first = sorted(largest_first, key=lambda server: len(rules.reach(server)))
    for order in (fewest_nodes_first, largest_first[::-1]):
        if (packed := Heuristic(rules, sums, packs=True).attempt(order)).is_better_than(best):
            best = packed
        if _moves_all_straight(rules, best):
            break
    return best


def _moves_all_straight(rules: Rules, found: ScoredMoves) -> bool:
    """The servers that can never move do not count."""
    easy = found.moved_straight
    return not any(rules.can_ever_move(server) for server in rules.leaving.values() if server.id not in easy)


class Heuristic:
    def __init__(self, rules: Rules, sums: Sums, *, packs: bool = False) -> None:
        self._rules, self._sums, self._simulator = rules, sums, rules.simulator
        self._rating: NodeRating | None = self._mismatch if packs else None
        self._work_limit = rules.work + _MOST_WORK

    @property
    def may_go_on(self) -> bool:
        return self._rules.work < self._work_limit

    def attempt(self, order: Sequence[Server]) -> ScoredMoves:
        rules = self._rules
        with self._simulator.trial():
            moves = self._move_each(order, self._move_straight)
            self._work_limit = rules.work + _MOST_WORK
            while self.may_go_on and (
                more := self._move_each(order, self._try_straight) or self._move_each(order, self._make_room_and_move)
            ):
                moves += more
            if rules.goal.room_for:
                moves += self.make_room(rules.goal.room_for, rules.goal.count)
            return rules.judge(moves)

    def _move_each(self, order: Iterable[Server], move: Callable[[Server], list[Move]]) -> list[Move]:
        """Try each server that is still to leave, unless one like it has just failed."""
        moves: list[Move] = []
        failed: set[Hashable] = set()
        for server in order:
            has_left = self._simulator.servers[server.id].node != server.node
            if has_left or (failed and self._rules.likeness(server) in failed):
                continue
            if not (made := move(server)):
                failed.add(self._rules.likeness(server))
            moves += made
        return moves

    def _try_straight(
        self, server: Server, rating: NodeRating | None = None, most_cost: int | None = None
    ) -> list[Move]:
        """Spare the simulator a server that is tried again and again, if the sums show that it has no node."""
        rules = self._rules
        nodes = self._sums.with_room(rules.reach(server), self._sums.needs_of(server))
        rules.work += 1
        if not len(nodes) or (most_cost is not None and rules.costs(server)[nodes].min() > most_cost):
            return []
        return self._move_straight(server, rating, most_cost)

    def _move_straight(
        self, server: Server, rating: NodeRating | None = None, most_cost: int | None = None
    ) -> list[Move]:
        """Make the cheapest move that a server has now. Return it, or nothing."""
        rules, rating = self._rules, rating or self._rating
        choice = next(rules.choices(server), None)
        if choice is None:
            return []
        if most_cost is not None and rules.cost(server, choice.how, is_certain=choice.is_certain) > most_cost:
            return []
        nodes = choice.nodes
        if rating:
            ratings = rating(server, nodes)
            nodes = nodes[ratings == ratings.min()]
        return [rules.move(server, choice, rules.table.position_of[choice.placement.best_of(nodes) or ""])]

    def _mismatch(self, server: Server, nodes: Positions) -> NDArray[np.float64]:
        """Little is wasted on a node whose free vCPUs, RAM and disk are in the same proportions as the server's."""
        classes = self._sums.needs_of(server).classes
        times = [self._rules.table.free(name)[nodes] / amount for name, amount in classes.items()]
        return np.max(times, axis=0) / np.min(times, axis=0) if times else np.zeros(len(nodes))

    # Room for a leaving server

    def _make_room_and_move(self, server: Server) -> list[Move]:
        if not self.may_go_on:
            return []
        rules, needs, costs = self._rules, self._sums.needs_of(server), self._rules.costs(server)
        estimates = [
            (fewest, int(costs[node]), node)
            for node in rules.reach(server).tolist()
            if (fewest := self._sums.fewest_to_leave(node, needs)) is not None
        ]
        rules.work += len(rules.reach(server)) // 2
        best: list[Move] = []
        for fewest, cost, node in heapq.nsmallest(_NODES_TO_TRY, estimates):
            if best and self._price(best) <= (fewest, cost):
                break
            for spares_tenants in (True, False):
                with self._simulator.trial():
                    fits = partial(self._can_take, Step(server.id, node))
                    moves = self._clear(node, needs, 1, fits, spares_tenants, self._named_by(server))
                if moves is not None:
                    with self._simulator.trial():
                        carry_out(self._simulator, moves)
                        moves += filter(None, [rules.take(Step(server.id, node))])
                    best = min(best or moves, moves, key=self._price)
                    if self._price(moves)[0] <= fewest:
                        break
        carry_out(self._simulator, best)
        return best

    def _price(self, moves: Sequence[Move]) -> tuple[int, int]:
        return sum(move.makes_room for move in moves), self._rules.cost_of(moves)

    def _can_take(self, step: Step) -> bool:
        return any(step.node in choice.nodes for choice in self._rules.choices(self._simulator.servers[step.server]))

    def _named_by(self, server: Server) -> Sequence[str]:
        return (server.hints or {}).get("different_host", ())

    # Room for boots

    def make_room(self, request: Request, count: int, nodes: Positions | None = None) -> list[Move]:
        """Make moves until `count` boots fit on the nodes, beginning where a move gains the most."""
        rules, needs = self._rules, self._sums.needs_of_boot(request.boot)
        nodes = rules.nodes_for_boots(request) if nodes is None else nodes
        room = rules.room(request)
        missing, made = count - int(room[nodes].sum()), list[Move]()
        # Each entry has the moves that one more boot takes, their cost, the node, and the boots to gain there.
        queue = [(0.0, 0, node, missing) for node in nodes.tolist()]
        while queue and missing > 0 and self.may_go_on:
            expected, cost, node, most = heapq.heappop(queue)
            estimate, gain = self._best_gain(node, needs, int(room[node]), min(most, missing))
            if estimate > expected:
                heapq.heappush(queue, (estimate, 0, node, most))
            elif gain:
                moves, room_after = self._try_to_gain(node, request, needs, int(room[node]) + gain)
                net_gain = min(int((room_after - room)[nodes].sum()), missing) if moves else 0
                if net_gain <= 0:
                    heapq.heappush(queue, (expected, 0, node, gain // 2))
                elif (price := (len(moves) / net_gain, rules.cost_of(moves))) > (expected, cost):
                    heapq.heappush(queue, (*price, node, most))
                else:
                    carry_out(self._simulator, moves)
                    made, room, missing = made + moves, room_after, missing - net_gain
                    heapq.heappush(queue, (0.0, 0, node, missing))
        return made

    def _best_gain(self, node: int, needs: Needs, room: int, most: int) -> tuple[float, int]:
        """Return the fewest moves for each boot that is gained on a node, and how many boots that gains."""
        gains = (min(boots - room, most) for boots in self._sums.most_boots(node, needs))
        return min(((moves / gain, gain) for moves, gain in enumerate(gains, start=1) if gain > 0), default=(0.0, 0))

    def _try_to_gain(
        self, node: int, request: Request, needs: Needs, boots: int
    ) -> tuple[list[Move], NDArray[np.int64]]:
        """Return the moves after which a node has room for so many boots, and each node's room then."""

        def fits() -> bool:
            return bool(self._rules.room(request)[node] >= boots)

        with self._simulator.trial():
            moves = self._clear(node, needs, boots, fits, False, rating=partial(self._boots_lost, needs)) or []
        with self._simulator.trial():
            carry_out(self._simulator, moves)
            return moves, self._rules.room(request)

    def _boots_lost(self, boot: Needs, server: Server, nodes: Positions) -> NDArray[np.float64]:
        taken = self._sums.needs_of(server).classes
        before, after = np.full(len(nodes), np.inf), np.full(len(nodes), np.inf)
        for name, amount in boot.classes.items():
            free = self._rules.table.free(name)[nodes]
            before, after = np.minimum(before, free // amount), np.minimum(after, (free - taken.get(name, 0)) // amount)
        lost: NDArray[np.float64] = before - np.maximum(after, 0)
        return lost

    # Clearing one node

    def _clear(
        self,
        node: int,
        needs: Needs,
        copies: int,
        fits: Callable[[], bool],
        spares_tenants: bool,
        unwanted: Sequence[str] = (),
        rating: NodeRating | None = None,
    ) -> list[Move] | None:
        """Return moves off a node after which `fits` holds, or None. Call this in a trial.

        With `spares_tenants`, no server is restarted. `unwanted` servers must leave, whatever they hold.
        """
        sums, moves = self._sums, list[Move]()
        with self._simulator.trial():
            candidates = sums.movable_on(node)
            while (shortage := sums.shortage(node, needs, copies)) or not fits():

                def helpfulness(server: Server) -> float:
                    held = sums.held_by(server)
                    covered = sum(min(held.get(resource, 0) / short, 1) for resource, short in shortage.items())
                    is_rival = not shortage and needs.has_layout and sums.needs_of(server).has_layout
                    return covered + is_rival + (server.id in unwanted)

                if not self.may_go_on or not (move := self._send_one(candidates, helpfulness, spares_tenants, rating)):
                    return None
                moves += move
        return self._without_needless(moves, fits)

    def _send_one(
        self,
        candidates: list[Server],
        helpfulness: Callable[[Server], float],
        spares_tenants: bool,
        rating: NodeRating | None,
    ) -> list[Move]:
        """Move the server that helps most, and strike it and those that cannot move off the candidates."""
        helpful = {server.id: helpfulness(server) for server in candidates}
        is_bystander = {server.id: server.id not in self._rules.leaving for server in candidates}
        for level in sorted({(is_bystander[key], -value) for key, value in helpful.items() if value}):
            alike = [server for server in candidates if (is_bystander[server.id], -helpful[server.id]) == level]
            alike.sort(key=lambda server: (server.flavor.ram, server.flavor.vcpus, server.id))
            for most_cost in (0,) if spares_tenants else (0, None):
                for server in alike:
                    if moves := self._try_straight(server, rating, most_cost):
                        candidates.remove(server)
                        return moves
            candidates[:] = [server for server in candidates if server not in alike]
        return []

    def _without_needless(self, moves: list[Move], fits: Callable[[], bool]) -> list[Move]:
        """A later move may free so much that an earlier one is not needed."""
        for candidate in moves[:-1]:
            with self._simulator.trial():
                others = self._rules.repeat(move for move in moves if move.server.id != candidate.server.id)
                if others is not None and fits():
                    moves = others
        return moves
