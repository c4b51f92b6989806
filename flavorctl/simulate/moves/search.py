"""Find a plan of moves for a goal."""

from flavorctl.model import Server
from flavorctl.nova.resizing import migration_obstacle
from flavorctl.simulate.moves.goal import Goal
from flavorctl.simulate.moves.plan import Move, MovePlan, Stuck, carry_out
from flavorctl.simulate.requests import MoveKind
from flavorctl.simulate.simulator import Simulator


def plan_moves(simulator: Simulator, goal: Goal) -> MovePlan:
    """Return the best plan that is found. The simulator is left as it was."""
    moves, stuck = [], []
    with simulator.trial():
        for server in sorted((simulator.servers[each] for each in goal.leaving), key=lambda each: -each.flavor.ram):
            if move := _direct_move(simulator, goal, server):
                carry_out(simulator, [move])
                moves.append(move)
            else:
                stuck.append(Stuck(server, "no host that it may use has room for it"))
        missing = max(goal.count - sum(simulator.room(goal.room_for).values()), 0) if goal.room_for else 0
    return MovePlan(tuple(moves), tuple(stuck), missing, is_fewest=not stuck and not missing)


def _direct_move(simulator: Simulator, goal: Goal, server: Server) -> Move | None:
    if server.node not in simulator.hosts or server.task_state or migration_obstacle(server):
        return None
    by_status: dict[str, tuple[MoveKind, ...]] = {"ACTIVE": ("live", "cold"), "SHUTOFF": ("cold",)}
    kinds = by_status.get(server.status, ()) if simulator.hosts[server.node].node.up else ("evacuate",)
    allowed = goal.allowed_nodes(server)
    for how in kinds:
        for host, node, *_ in simulator.place(simulator.request_to_move(server, how)).ranking():
            if host != server.host and host not in goal.closed_hosts and (allowed is None or node in allowed):
                return Move(server, host, node, how)
    return None
