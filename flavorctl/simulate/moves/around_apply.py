"""Plan moves for a catalog that is not applied yet: first those that Nova can make today, and then the others."""

from collections.abc import Sequence
from dataclasses import replace

from flavorctl.simulate.moves.goal import Goal
from flavorctl.simulate.moves.plan import Move, MovePlan, carry_out
from flavorctl.simulate.moves.search import plan_moves
from flavorctl.simulate.simulator import Simulator


def plan_around_apply(
    today: Simulator, applied: Simulator, goal: Goal, to_empty: frozenset[str]
) -> tuple[MovePlan, int]:
    """Return a plan that reaches the goal on the applied cloud, and how many of its moves can precede the apply.

    Nova refuses the apply until the hosts `to_empty` have no servers. After it, they may receive some.
    A resize always follows the apply, which may change the flavor, or open a host to which the server can migrate.
    """
    closed, reopening = goal.closed_hosts | to_empty, to_empty - goal.closed_hosts
    first = plan_moves(today, Goal(goal.leaving, closed, reopening, allowed_nodes=goal.allowed_nodes))
    blocking = tuple(stuck for stuck in first.stuck if stuck.server.host in to_empty)
    waiting = [stuck.server.id for stuck in first.stuck if stuck.server.host not in to_empty]
    with today.trial(), applied.trial():
        carry_out(today, first.moves)
        carry_out(applied, first.moves)
        rest = plan_moves(applied, replace(goal, leaving=waiting))
        before_apply = len(first.moves) + _count_possible(today, rest.moves, to_empty)
    # Each part may be the shortest and the whole not, if one of them makes room that the other could have spared.
    may_be_shorter = first.moves and any(move.makes_room for move in (*first.moves, *rest.moves))
    plan = MovePlan(
        moves=(*first.moves, *rest.moves),
        stuck=(*blocking, *rest.stuck),
        missing_room=rest.missing_room,
        method="solver" if "solver" in (first.method, rest.method) else "heuristic",
        is_fewest=first.is_fewest and rest.is_fewest and not may_be_shorter,
        notes=tuple(dict.fromkeys((*first.notes, *rest.notes))),
    )
    return plan, before_apply


def _count_possible(simulator: Simulator, moves: Sequence[Move], to_empty: frozenset[str]) -> int:
    """Make the moves up to the first that must follow the apply or that Nova may refuse, and count them."""
    for index, move in enumerate(moves):
        request = simulator.request_to_move(move.server, move.how, move.flavor)
        if move.how == "resize" or move.to_host in to_empty or move.to_node not in simulator.place(request).nodes:
            return index
        simulator.claim(request, move.to_node)
    return len(moves)
