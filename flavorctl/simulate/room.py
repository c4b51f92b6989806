"""Count how many more servers of one request each node would take, if they were claimed one after another."""

import numpy as np
from numpy.typing import NDArray

from flavorctl.model import Server
from flavorctl.nova.operators import matches
from flavorctl.nova.scheduler.filters.compute_capabilities_filter import FILTER, USAGE_KEYS
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.simulate.host_state import HostState
from flavorctl.simulate.host_table import HostTable, Positions
from flavorctl.simulate.requests import PreparedRequest


def room_on(
    positions: Positions, request: PreparedRequest, table: HostTable, config: SchedulerConfig
) -> NDArray[np.int64]:
    """Count for nodes that would take one server now. Of an affinity group's nodes, only one can be used."""
    guest, amounts = request.resources.guest, request.resources.resources
    room: NDArray[np.int64] = table.instance_limit[positions] - table.instances[positions]
    if request.group and request.group.policy == "anti-affinity":
        members = [request.members_by_host[table.nodes[position].host] for position in positions.tolist()]
        room = np.minimum(room, request.group.max_server_per_host - np.array(members, dtype=np.int64))
    if guest.cells or guest.devices or _usage_specs(request, config) or not table.child_classes.isdisjoint(amounts):
        states = (table.states[position] for position in positions.tolist())
        counts = [_claim_until_refused(state, request, config, most) for state, most in zip(states, room, strict=True)]
        return np.array(counts, dtype=np.int64)
    for name, amount in amounts.items():
        room = np.minimum(room, table.free(name)[positions] // amount)
    return room


def _usage_specs(request: PreparedRequest, config: SchedulerConfig) -> dict[str, str]:
    """Return what ComputeCapabilitiesFilter demands of each attribute of a host's usage."""
    specs = request.boot.flavor.extra_specs if FILTER.name in config.enabled_filters else {}
    return {attribute: specs[key] for key, attribute in USAGE_KEYS.items() if key in specs}


def _claim_until_refused(state: HostState, request: PreparedRequest, config: SchedulerConfig, most: int) -> int:
    server = Server("", "", "", request.boot.flavor, volume_backed=request.boot.volume_backed)
    usage_specs, servers = _usage_specs(request, config).items(), 0
    while servers < most and all(matches(str(getattr(state.usage, name)), wanted) for name, wanted in usage_specs):
        claim = state.claim_for(request.resources, config)
        # A node of unknown size takes nothing from its inventories, and would never fill up.
        if not (claim and any(claim.allocation.values())):
            break
        state, servers = state.with_server(server, claim), servers + 1
    return servers
