"""Turn a catalog's promises into goals for a plan of moves."""

from flavorctl.audit.allowed_nodes import AllowedNodes
from flavorctl.audit.resize_targets import ResizeTargets
from flavorctl.explain.promises import Promises
from flavorctl.simulate.moves import Goal


def goal_within_promises(promises: Promises) -> Goal:
    """Return a goal that asks for no move, and sends no server where the catalog does not allow it."""
    return Goal(allowed_nodes=AllowedNodes(promises).of)


def misplaced_goal(promises: Promises) -> Goal:
    """Return the goal that every misplaced server leaves its node. `leaving` has their ids."""
    allowed = AllowedNodes(promises)
    return goal_of(allowed, ResizeTargets(promises, allowed))


def goal_of(allowed: AllowedNodes, targets: ResizeTargets) -> Goal:
    leaving = [server.id for server in allowed.misplaced]
    return Goal(leaving, allowed_nodes=allowed.of, resize_flavors=targets.in_one_resize)
