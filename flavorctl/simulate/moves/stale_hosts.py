"""Find the moves that Nova may refuse for a while, because its scheduler has not yet learnt of an earlier move.

After a live migration, the scheduler lists the server on its old host and not on its new one, until the periodic task
ComputeManager._sync_scheduler_instance_info runs. After a cold one, the old host's count of servers stays too high
until update_available_resource runs.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from flavorctl.model import Server
from flavorctl.simulate.moves.commands import KINDS_TO_CONFIRM
from flavorctl.simulate.moves.plan import Move
from flavorctl.simulate.simulator import Simulator


def moves_that_must_wait(simulator: Simulator, moves: Sequence[Move]) -> frozenset[int]:
    """Return the indexes of the moves before which those tasks must have run. One wait serves for all earlier moves.

    The simulator has the state before the first move.
    """
    table, waiting = simulator.table, set()
    free_slots = table.instance_limit - table.instances
    listed_wrongly: dict[str, set[str]] = defaultdict(set)
    still_counted: Counter[str] = Counter()
    for index, move in enumerate(moves):
        destination = table.position_of[move.to_node]
        seems_full = 0 < free_slots[destination] <= still_counted[move.to_host]
        if seems_full or _peers_of(simulator, move.server) & listed_wrongly[move.to_host]:
            waiting.add(index)
            listed_wrongly.clear()
            still_counted.clear()
        free_slots[destination] -= 1
        if move.server.node in table.position_of:
            free_slots[table.position_of[move.server.node]] += 1
        if move.how == "live":
            listed_wrongly[move.from_host].add(move.server.id)
            listed_wrongly[move.to_host].add(move.server.id)
        elif move.how in KINDS_TO_CONFIRM:
            still_counted[move.from_host] += 1
    return frozenset(waiting)


def _peers_of(simulator: Simulator, server: Server) -> set[str]:
    """Return the servers that the filters look for in a host's list when they place this one."""
    hints = simulator.request_of(server).boot.hints
    peers = {*hints.get("same_host", ()), *hints.get("different_host", ())}
    for group in (simulator.groups[group_id] for group_id in hints.get("group", ())):
        if group.policy == "anti-affinity":
            peers.update(group.members)
    return peers
