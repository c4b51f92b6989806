"""Count how many more servers of one request each node would take."""

import numpy as np
from numpy.typing import NDArray

from flavorctl.model import Server
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.simulate.host_state import HostState
from flavorctl.simulate.host_table import HostTable, Positions
from flavorctl.simulate.requests import PreparedRequest


def room_on(
    positions: Positions, request: PreparedRequest, table: HostTable, config: SchedulerConfig
) -> NDArray[np.int64]:
    """Count for nodes that would take one server now. A server group's policy is left out."""
    resources = request.resources
    room: NDArray[np.int64] = table.instance_limit[positions] - table.instances[positions]
    amounts = resources.resources
    if resources.guest.cells or resources.guest.devices or not table.child_classes.isdisjoint(amounts):
        counts = [_claims_until_refused(table.states[position], request, config) for position in positions.tolist()]
        room = np.minimum(room, np.array(counts, dtype=np.int64))
    else:
        for name, amount in amounts.items():
            room = np.minimum(room, table.free(name)[positions] // amount)
    return room


def _claims_until_refused(state: HostState, request: PreparedRequest, config: SchedulerConfig) -> int:
    server, servers = Server("", "", "", request.boot.flavor), 0
    while (claim := state.claim_for(request.resources, config)) and any(claim.allocation.values()):
        state, servers = state.with_server(server, claim), servers + 1
    return servers
