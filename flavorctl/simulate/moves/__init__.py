"""Search for the fewest moves that reach a goal, in an order that Nova can carry out.

`search` drives the rest. `rules` says which moves are allowed, and makes them on the simulator. `heuristic` finds a
first plan, and `bounds` tells whether a better one may exist. If so, `solver/` looks for it. Those three reckon with
the sums in `amounts`. `resizes` adds what no migration can do, and `reasons` words why a server is stuck.
`commands` words a move as `openstack` commands.
"""

from flavorctl.simulate.moves.goal import Goal
from flavorctl.simulate.moves.plan import Move, MovePlan, Stuck, carry_out
from flavorctl.simulate.moves.search import plan_moves

__all__ = ["Goal", "Move", "MovePlan", "Stuck", "carry_out", "plan_moves"]
