"""Find a plan of moves for a goal: first quickly, and with the solver only if a better plan may exist.

The best plan leaves the fewest servers stuck and boots without room, and among such plans it has the fewest moves. A
plan is called the fewest only if a lower bound shows that none beats it on these two counts. The search also prefers
live moves to restarts, above all for a server that moves only to make room, but it does not prove that part.

Work is bounded by counts and never by the clock, so a cloud gives the same plan with the same version of the solver.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

from flavorctl.phrases import count, listing
from flavorctl.simulate.moves.amounts import Sums
from flavorctl.simulate.moves.bounds import lower_bound
from flavorctl.simulate.moves.commands import restarts
from flavorctl.simulate.moves.goal import Goal
from flavorctl.simulate.moves.heuristic import quick_plan
from flavorctl.simulate.moves.plan import Method, MovePlan, Stuck
from flavorctl.simulate.moves.reasons import why_stuck
from flavorctl.simulate.moves.resizes import Resizes
from flavorctl.simulate.moves.rules import Rules, Score, ScoredMoves
from flavorctl.simulate.moves.solver.search import improve
from flavorctl.simulate.simulator import Simulator

_MOST_DETAILED_REASONS = 200


class _Migrations(NamedTuple):
    """The best plan without resizes."""

    rules: Rules
    sums: Sums
    best: ScoredMoves
    bound: Score
    method: Method


def plan_moves(simulator: Simulator, goal: Goal) -> MovePlan:
    """Return the plan that achieves the most of the goal, in the fewest moves. The simulator is left as it was.

    A node on which flavorctl cannot decide is used only if more of the goal is achieved that way.
    """
    certain = _migrations(Rules(simulator, goal, trusts_undecided=False))
    plan = _finish(certain)
    if not certain.rules.has_met_undecided or (plan.reaches_goal and len(plan.moves) == len(certain.rules.leaving)):
        return plan
    hopeful = _migrations(Rules(simulator, goal, trusts_undecided=True))
    if hopeful.best.score.unmet >= certain.best.score.unmet:
        plan = _finish(certain._replace(bound=hopeful.bound))
    other = _finish(hopeful)
    # A migration to an undecided node is preferred to a resize, which changes the server for good.
    return other if (_unmet(other), hopeful.best.score.unmet) < (_unmet(plan), certain.best.score.unmet) else plan


def _unmet(plan: MovePlan) -> int:
    return len(plan.stuck) + plan.missing_room


def _migrations(rules: Rules) -> _Migrations:
    sums = Sums(rules)
    quick = quick_plan(rules, sums)
    quick_bound = lower_bound(rules, sums, quick)
    if quick.score <= quick_bound:
        return _Migrations(rules, sums, quick, quick_bound, "heuristic")
    best, bound = improve(rules, sums, quick, quick_bound)
    return _Migrations(rules, sums, best, bound, "solver" if best is not quick or best.score <= bound else "heuristic")


def _finish(found: _Migrations) -> MovePlan:
    """Replay the migrations from the start, add the resizes, and say what is left."""
    rules, bound = found.rules, found.bound
    with rules.simulator.trial():
        if (moves := rules.repeat(found.best.moves)) is None:
            raise RuntimeError("the simulator refuses a move that it had accepted")
        resizes = Resizes(rules, found.sums)
        resizing = resizes.plan(rules.still_to_leave())
        is_most = found.best.score.unmet <= bound.unmet and not _resizes_might_help(rules, resizes)
        stuck: list[Stuck] = []
        reasons: dict[Hashable, str] = {}
        for server in rules.still_to_leave():
            if (key := rules.likeness(server)) not in reasons:
                in_detail = len(reasons) < _MOST_DETAILED_REASONS
                reasons[key] = why_stuck(rules, server, is_shown=is_most, names_hosts=in_detail)
            reason = reasons[key]
            if no_resize := resizes.reasons.get(server.id):
                reason += f"; a resize does not help: {no_resize}"
            stuck.append(Stuck(server, reason))
        plan = MovePlan(
            (*moves, *resizes.making_room, *resizing),
            tuple(stuck),
            rules.missing_room(),
            found.method,
            is_fewest=is_most and found.best.score <= bound and not resizes.making_room,
        )
        return replace(plan, notes=tuple(_notes(found, plan, is_most=is_most)))


def _resizes_might_help(rules: Rules, resizes: Resizes) -> bool:
    """The bounds know no resizes. A resize of one server might leave its room to another that is stuck."""
    if not (stuck := rules.still_to_leave()):
        return False
    can_resize = (flavor for server in rules.leaving.values() for flavor in rules.goal.resize_flavors(server))
    return resizes.lacked_room or (any(map(rules.can_ever_move, stuck)) and any(can_resize))


def _notes(found: _Migrations, plan: MovePlan, *, is_most: bool) -> Iterator[str]:
    rules, score, bound = found.rules, found.best.score, found.bound
    if not (is_most or plan.reaches_goal):
        yield "the search is bounded, and has not shown that no other plan achieves more"
    elif score.unmet == bound.unmet and score.moves > bound.moves:
        yield f"no plan has fewer than {count(bound.moves, 'move')}, and the search found none shorter than this one"
    elif not plan.is_fewest:
        yield "the search does not cover every mix of resizes and migrations, so a shorter plan may exist"
    bystanders = [move for move in plan.moves if move.server.id not in rules.leaving]
    if restarted := {move.server.id for move in bystanders if restarts(move.server, move.how)}:
        yield f"only to make room, the plan restarts {count(len(restarted), 'server')}: {listing(restarted, 3)}"
    if rules.goal.room_for and rules.trusts_undecided:
        placement = rules.place(rules.goal.room_for)
        if len(placement.undecided_positions):
            hosts = {rules.table.nodes[node].host for node in placement.undecided_positions.tolist()}
            reason = placement.ever.undecided[min(hosts)]
            yield f"the room counts on {listing(hosts, 3)}, which may not accept the flavor: {reason}"
