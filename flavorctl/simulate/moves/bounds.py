"""Work out quickly a score that no plan can beat. A plan that has this score is shown to be the fewest."""

import numpy as np

from flavorctl.model import Server
from flavorctl.simulate.moves.amounts import Sums
from flavorctl.simulate.moves.rules import Rules, Score, ScoredMoves
from flavorctl.simulate.requests import Request

_MOST_SERVERS_TO_EXAMINE = 100


def lower_bound(rules: Rules, sums: Sums, found: ScoredMoves) -> Score:
    """`found` is any plan for the goal. It spares the work on servers that are known to have a way."""
    stuck, moves = _bound_for_leaving(rules, sums, found)
    if not rules.goal.room_for:
        return Score(stuck, moves)
    missing, moves_for_room = _bound_for_room(rules, sums, rules.goal.room_for, found.score.moves)
    return Score(stuck + missing, max(moves, moves_for_room))


def _bound_for_leaving(rules: Rules, sums: Sums, found: ScoredMoves) -> Score:
    """Each leaving server takes a move. So does each bystander that is in the way of the worst placed of them."""
    easy = found.moved_straight
    hard = [server for server in rules.leaving.values() if server.id not in easy]
    movable = [server for server in hard if rules.can_ever_move(server)]
    stuck, bystanders = len(hard) - len(movable), 0
    with rules.simulator.trial():
        for server in rules.leaving.values() if movable else ():
            if rules.kinds(server) and not rules.is_closed[rules.node_of(server)]:
                rules.simulator.release(server.id)
        for server in movable[:_MOST_SERVERS_TO_EXAMINE]:
            in_the_way = _fewest_in_the_way(sums, server, rules.reach(server).tolist())
            stuck += in_the_way is None
            bystanders = max(bystanders, in_the_way or 0)
    return Score(stuck, len(rules.leaving) - stuck + bystanders)


def _fewest_in_the_way(sums: Sums, server: Server, nodes: list[int]) -> int | None:
    needs = sums.needs_of(server)
    if any(not sums.shortage(node, needs) for node in nodes):
        return 0
    return min(filter(None, (sums.fewest_to_leave(node, needs) for node in nodes)), default=None)


def _bound_for_room(rules: Rules, sums: Sums, request: Request, most_moves: int) -> Score:
    """Suppose that the largest servers leave each node, and take no room elsewhere. That is a knapsack problem."""
    room, needs = rules.room(request), sums.needs_of_boot(request.boot)
    if (missing := rules.goal.count - int(room.sum())) <= 0:
        return Score(0, 0)
    gain_by_moves, most_gain = np.zeros(most_moves + 1, dtype=np.int64), 0
    for node in rules.nodes_for_boots(request).tolist():
        without_node, node_gain = gain_by_moves.copy(), 0
        for moves, boots in enumerate(sums.most_boots(node, needs), start=1):
            if (gain := boots - int(room[node])) > node_gain:
                node_gain = gain
                gain_by_moves[moves:] = np.maximum(gain_by_moves[moves:], without_node[:-moves] + gain)
        most_gain += node_gain
    attainable = min(missing, most_gain)
    return Score(missing - attainable, int(np.searchsorted(gain_by_moves, attainable)))
