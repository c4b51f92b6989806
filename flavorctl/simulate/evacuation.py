"""Take hosts for down, and give each of their servers the node that Nova's scheduler would choose."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from flavorctl.model import Server
from flavorctl.simulate.no_host import why_no_host
from flavorctl.simulate.placement import Placement
from flavorctl.simulate.requests import Request
from flavorctl.simulate.simulator import Simulator

Cause = Literal["refused", "never", "zone", "full"]
"""Nova refuses the request; no host accepts it even when empty; its zone is lost; or no host that does has room."""


class Landing(NamedTuple):
    host: str
    node: str
    undecided: str | None
    """Why the model cannot tell whether the node accepts the server. None if it certainly does."""


class Evacuated(NamedTuple):
    server: Server
    """The server as it was on the lost host."""
    host: str
    node: str
    undecided: str | None


class NotEvacuated(NamedTuple):
    server: Server
    reason: str
    cause: Cause


def evacuate(sim: Simulator, hosts: Iterable[str]) -> Iterator[Evacuated | NotEvacuated]:
    """Change the simulator one server at a time, as the result is read. A stuck server stays on its host.

    A server's status is left out of account, since an operator can reset it, and the server then needs the room.
    """
    lost = sorted(set(hosts))
    sim.lose(lost)
    states = [sim.table.states[position] for host in lost for position in sim.table.positions_of_host[host]]
    servers = (server for state in states for server in state.servers.values())
    yield from evacuate_servers(sim, largest_first(servers))


def evacuate_servers(sim: Simulator, servers: Iterable[Server]) -> Iterator[Evacuated | NotEvacuated]:
    """Evacuate servers of hosts that are down already, in the given order."""
    is_lost: dict[str, bool] = {}
    for server in servers:
        if server.zone and server.zone not in is_lost:
            is_lost[server.zone] = _is_all_down(sim, server.zone)
        if server.zone and is_lost[server.zone]:
            yield NotEvacuated(server, f"it is bound to the zone {server.zone}, where every host is down", "zone")
            continue
        result = claim_best_node(sim, sim.request_to_move(server, "evacuate"))
        if isinstance(result, Landing):
            yield Evacuated(server, *result)
        else:
            yield NotEvacuated(server, why_no_host(sim, result), cause_of(result))


def largest_first(servers: Iterable[Server]) -> list[Server]:
    """Small servers then fill the gaps. One that follows another by the hint same_host comes after all others."""

    def order(server: Server) -> tuple[bool, int, int, int, str]:
        flavor = server.flavor
        return "same_host" in (server.hints or {}), -flavor.ram, -flavor.vcpus, -flavor.disk, server.id

    return sorted(servers, key=order)


def claim_best_node(sim: Simulator, request: Request) -> Landing | Placement:
    """Claim the node that Nova would choose, or else the best undecided one. Return the placement if it has neither."""
    placement = sim.place(request)
    if not (node := placement.best or placement.best_of(placement.undecided_positions)):
        return placement
    host = sim.hosts[node].node.host
    undecided = None if placement.best else placement.ever.undecided[host]
    sim.claim(request, node)
    return Landing(host, node, undecided)


def cause_of(placement: Placement) -> Cause:
    if placement.refused:
        return "refused"
    return "full" if placement.ever.possible_hosts else "never"


def _is_all_down(sim: Simulator, zone: str) -> bool:
    nodes = sim.table.zones == zone
    return bool(nodes.any()) and not sim.table.is_up[nodes].any()
