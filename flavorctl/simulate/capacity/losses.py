"""Find the hosts, pairs of hosts and zones whose loss leaves a server with no place, by evacuating their servers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from flavorctl.model import Server
from flavorctl.simulate.capacity.spare_room import SpareRoom, servers_on
from flavorctl.simulate.evacuation import Evacuated, NotEvacuated, evacuate, evacuate_servers
from flavorctl.simulate.lookup import hosts_by_zone
from flavorctl.simulate.simulator import Simulator


class TriedLoss(NamedTuple):
    lost: tuple[str, ...]
    """One or two hosts, or a zone."""
    server: Server
    """A server that finds no place, or may find none. There may be others."""
    reason: str
    is_certain: bool


@dataclass
class LossCheck:
    breaking: list[TriedLoss] = field(default_factory=list)
    undecided: list[TriedLoss] = field(default_factory=list)
    untried: int = 0
    """The pairs of hosts that were neither shown to be safe nor tried."""

    def add(self, loss: TriedLoss | None) -> None:
        if loss:
            (self.breaking if loss.is_certain else self.undecided).append(loss)


def check_host_losses(sim: Simulator, hosts: Sequence[str], number: int, most_evacuations: int) -> LossCheck:
    """Find every host that cannot be lost. If there is none and `number` is 2, look for one such pair.

    `most_evacuations` limits the work on pairs.
    """
    check, spare = LossCheck(), SpareRoom(sim, hosts, with_pairs=number > 1)
    for index in np.flatnonzero(~spare.survives_alone).tolist():
        lost = (hosts[index],)
        check.add(_try_one_server(sim, lost, lost, spare.may_have_no_host.get(index)) or _try_hosts(sim, lost))
    if number == 1 or check.breaking:
        return check
    firsts, seconds = np.nonzero(np.triu(~(spare.survives_with & spare.survives_with.T), 1))
    check.untried = len(firsts)
    for pair in np.argsort(-(spare.loads[firsts] + spare.loads[seconds]), kind="stable"):
        if check.breaking or most_evacuations <= 0:
            break
        both = hosts[firsts[pair]], hosts[seconds[pair]]
        check.add(_try_hosts(sim, both))
        check.untried -= 1
        most_evacuations -= len(servers_on(sim, both))
    return check


def check_zone_losses(sim: Simulator, classes: Mapping[str, Sequence[str]]) -> dict[str, LossCheck]:
    """`classes` has each class's hosts. A zone is lost whole, so the servers of other classes compete for the room."""
    checks = {name: LossCheck() for name in classes}
    for zone, hosts in sorted(hosts_by_zone(sim.cloud, sim.config).items()) if classes else ():
        to_follow = {}
        for name, members in classes.items():
            servers = servers_on(sim, [host for host in members if host in hosts])
            bound_to_zone = next((server for server in servers if server.zone == zone), None)
            if stuck := _try_one_server(sim, (zone,), hosts, bound_to_zone):
                checks[name].add(stuck)
            elif servers:
                to_follow[name] = servers
        for name, loss in _evacuate_all(sim, (zone,), hosts, to_follow).items() if to_follow else ():
            checks[name].add(loss)
    return checks


def _try_one_server(
    sim: Simulator, lost: tuple[str, ...], hosts: Iterable[str], server: Server | None
) -> TriedLoss | None:
    """A server that finds no place before any other has moved finds none later, which saves moving the others."""
    if server is None:
        return None
    with sim.trial():
        sim.lose(hosts)
        result = next(evacuate_servers(sim, [server]))
        if isinstance(result, NotEvacuated) and not _doubt_about(sim, result):
            return TriedLoss(lost, server, result.reason, is_certain=True)
    return None


def _try_hosts(sim: Simulator, hosts: tuple[str, ...]) -> TriedLoss | None:
    return _evacuate_all(sim, hosts, hosts, {"": servers_on(sim, hosts)}).get("")


def _evacuate_all(
    sim: Simulator, lost: tuple[str, ...], hosts: Iterable[str], classes: Mapping[str, Sequence[Server]]
) -> dict[str, TriedLoss]:
    """For each class, return the first of its servers that is stuck, or else the first whose fate is not certain."""
    classes_of: dict[str, list[str]] = {}
    for name, servers in classes.items():
        for server in servers:
            classes_of.setdefault(server.id, []).append(name)
    stuck: dict[str, TriedLoss] = {}
    doubtful: dict[str, TriedLoss] = {}
    with sim.trial():
        for result in evacuate(sim, hosts):
            doubt = _doubt_about(sim, result)
            for name in classes_of.get(result.server.id, ()):
                if doubt:
                    doubtful.setdefault(name, TriedLoss(lost, result.server, doubt, is_certain=False))
                # A server that landed by a guess may have taken this one's room.
                elif isinstance(result, NotEvacuated) and not (result.cause == "full" and name in doubtful):
                    stuck.setdefault(name, TriedLoss(lost, result.server, result.reason, is_certain=True))
            if len(stuck) == len(classes):
                break
    return doubtful | stuck


def _doubt_about(sim: Simulator, result: Evacuated | NotEvacuated) -> str | None:
    """Say why Nova may do otherwise with a server than the simulator has just done."""
    server = result.server
    if isinstance(result, Evacuated) and result.undecided:
        return f"{server.id} has room only on {result.host}, which is undecided: {result.undecided}"
    request = sim.request_to_move(server, "evacuate")
    resources = sim.resources_of(request.boot)
    guest = resources.guest
    if isinstance(result, Evacuated):
        state = sim.hosts[result.node]
        if (guest.cells and state.node.numa_cells is None) or (guest.devices and state.node.pci is None):
            return f"{server.id} needs NUMA cells or PCI devices of {result.host}, which the catalog does not declare"
        candidates = [state]
    elif guest.cells and result.cause == "full":
        others = (sim.table.states[position] for position in sim.table.reached_by(sim.place(request).ever)[0].tolist())
        candidates = [state for state in others if state.node.up and state.allocation_for(resources)]
    else:
        return None
    if guest.cells and (guessed := next((state for state in candidates if state.cells_are_guessed), None)):
        return f"whether {server.id} fits on {guessed.node.host} depends on the NUMA cells in use, which no API shows"
    return None
