"""Search for the fewest moves that reach a goal, in an order that Nova can carry out. See docs/move-search.md."""

from flavorctl.simulate.moves.goal import Goal
from flavorctl.simulate.moves.plan import Move, MovePlan, Stuck, carry_out
from flavorctl.simulate.moves.search import plan_moves

__all__ = ["Goal", "Move", "MovePlan", "Stuck", "carry_out", "plan_moves"]
