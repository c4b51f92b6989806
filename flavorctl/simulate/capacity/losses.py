"""Find the hosts, pairs of hosts and zones whose loss leaves a server with no place, by evacuating their servers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from flavorctl.model import Server
from flavorctl.simulate.capacity.spare_room import SpareRoom, servers_on
from flavorctl.simulate.evacuation import Evacuated, NotEvacuated, evacuate, evacuate_servers
from flavorctl.simulate.host_state import HostState
from flavorctl.simulate.lookup import hosts_by_zone
from flavorctl.simulate.simulator import Simulator

K = TypeVar("K")


class WorkLimits(NamedTuple):
    """The most servers to evacuate for one class."""

    once_broken: float
    """To name further hosts, when one is already known that cannot be lost."""
    for_pairs: float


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
    """The hosts, or pairs of hosts, that were neither proved to be safe nor tried."""

    def add(self, loss: TriedLoss | None) -> None:
        if loss:
            (self.breaking if loss.is_certain else self.undecided).append(loss)


def check_host_losses(sim: Simulator, hosts: Sequence[str], number: int, limits: WorkLimits) -> LossCheck:
    """Find the hosts that cannot be lost. If there is none and `number` is 2, look for one such pair."""
    check, spare = LossCheck(), SpareRoom(sim, hosts, with_pairs=number > 1)
    to_try = []
    for index, host in enumerate(hosts):
        if stuck := _try_one_server(sim, (host,), [host], spare.may_have_no_host.get(index)):
            check.add(stuck)
        elif spare.at_risk[index]:
            to_try.append(index)
    evacuations = 0
    for index in sorted(to_try, key=lambda index: -spare.loads[index]):
        if check.breaking and evacuations >= limits.once_broken:
            check.untried += 1
            continue
        check.add(_try_hosts(sim, (hosts[index],), spare.at_risk[index]))
        evacuations += len(servers_on(sim, [hosts[index]]))
    check.breaking.sort(key=lambda loss: loss.lost)
    if number > 1 and not check.breaking:
        _check_pairs(sim, hosts, spare, check, limits.for_pairs)
    return check


def _check_pairs(sim: Simulator, hosts: Sequence[str], spare: SpareRoom, check: LossCheck, evacuations: float) -> None:
    """Try the pairs that are not proved to be safe, the fullest first."""
    firsts, seconds = np.nonzero(np.triu(~(spare.is_safe_with & spare.is_safe_with.T), 1))
    check.untried = len(firsts)
    for pair in np.argsort(-(spare.loads[firsts] + spare.loads[seconds]), kind="stable"):
        if check.breaking or evacuations <= 0:
            return
        both = hosts[firsts[pair]], hosts[seconds[pair]]
        servers = servers_on(sim, both)
        check.add(_try_hosts(sim, both, servers))
        check.untried -= 1
        evacuations -= len(servers)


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
        if isinstance(result, NotEvacuated) and not _why_uncertain(sim, result):
            return TriedLoss(lost, server, result.reason, is_certain=True)
    return None


def _try_hosts(sim: Simulator, hosts: tuple[str, ...], at_risk: Sequence[Server]) -> TriedLoss | None:
    return _evacuate_all(sim, hosts, hosts, {hosts: at_risk}).get(hosts)


def _evacuate_all(
    sim: Simulator, lost: tuple[str, ...], hosts: Iterable[str], followed: Mapping[K, Sequence[Server]]
) -> dict[K, TriedLoss]:
    """For each list of servers, return the first that is stuck, or else the first whose fate is not certain."""
    waiting: dict[str, list[K]] = {}
    for key, servers in followed.items():
        for server in servers:
            waiting.setdefault(server.id, []).append(key)
    stuck: dict[K, TriedLoss] = {}
    undecided: dict[K, TriedLoss] = {}
    earlier_uncertainty = None
    with sim.trial():
        for result in evacuate(sim, hosts):
            uncertainty = _why_uncertain(sim, result)
            if isinstance(result, Evacuated):
                earlier_uncertainty = earlier_uncertainty or uncertainty
            elif result.cause == "full":  # a server that landed by a guess may have taken this one's room
                uncertainty = uncertainty or earlier_uncertainty
            for key in waiting.pop(result.server.id, ()):
                if uncertainty:
                    undecided.setdefault(key, TriedLoss(lost, result.server, uncertainty, is_certain=False))
                elif isinstance(result, NotEvacuated):
                    stuck.setdefault(key, TriedLoss(lost, result.server, result.reason, is_certain=True))
            if not waiting or len(stuck) == len(followed):
                break
    return undecided | stuck


def _why_uncertain(sim: Simulator, result: Evacuated | NotEvacuated) -> str | None:
    """Say why Nova may do otherwise with a server than the simulator has just done."""
    server = result.server
    if isinstance(result, Evacuated) and result.undecided:
        return f"{server.id} has room only on {result.host}, which is undecided: {result.undecided}"
    if isinstance(result, Evacuated):
        state = sim.hosts[result.node]
        return _why_hardware_is_uncertain(sim, server, state) if server.id in state.hardware_claims else None
    request = sim.request_to_move(server, "evacuate")
    resources = sim.resources_of(request.boot)
    if result.cause != "full" or not resources.guest.cells:
        return None
    states = (sim.table.states[position] for position in sim.place(request).positions_if_emptied.tolist())
    guessed = (state for state in states if state.cells_are_guessed and state.allocation_for(resources))
    return next((_why_hardware_is_uncertain(sim, server, state) for state in guessed), None)


def _why_hardware_is_uncertain(sim: Simulator, server: Server, state: HostState) -> str | None:
    node, guest = state.node, sim.resources_of(sim.request_of(server).boot).guest
    if (guest.cells and node.numa_cells is None) or (guest.devices and node.pci is None):
        return f"{server.id} needs NUMA cells or PCI devices of {node.host}, which the catalog does not declare"
    if guest.cells and state.cells_are_guessed:
        return f"whether {server.id} fits on {node.host} depends on the NUMA cells in use, which no API shows"
    return None
