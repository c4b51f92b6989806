"""Turn a catalog's promises into goals for a plan of moves."""

from collections.abc import Iterable

from flavorctl.audit.allowed_nodes import AllowedNodes
from flavorctl.audit.resize_targets import ResizeTargets
from flavorctl.explain.promises import Promises
from flavorctl.model import Flavor, Server
from flavorctl.simulate.moves import Goal


def goal_within_promises(promises: Promises) -> Goal:
    """Return a goal that asks for no move, and sends no server where the catalog does not allow it."""
    return Goal(allowed_nodes=AllowedNodes(promises).of)


def misplaced_goal(promises: Promises) -> Goal:
    """Return the goal that every misplaced server leaves its node. `leaving` has their ids."""
    allowed = AllowedNodes(promises)
    return goal_of(allowed, ResizeTargets(promises, allowed))


def goal_of(allowed: AllowedNodes, targets: ResizeTargets) -> Goal:
    """A resize changes a server for good, so one that could migrate after an apply of the catalog gets none."""

    def resize_flavors(server: Server) -> Iterable[Flavor]:
        return () if allowed.waits_for_apply(server) else targets.in_one_resize(server)

    leaving = [server.id for server in allowed.misplaced]
    return Goal(leaving, allowed_nodes=allowed.of, resize_flavors=resize_flavors)
