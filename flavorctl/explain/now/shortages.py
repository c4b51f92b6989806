"""Measure what each full node lacks for a request, and put the nodes that lack the least first."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flavorctl.nova.request import ResourceRequest
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.simulate.host_state import HostState, query_for
from flavorctl.simulate.placement import Placement
from flavorctl.simulate.simulator import Simulator

# These stand beside Placement's resource classes, whose names are in upper case.
SERVERS = "servers"
HUGE_PAGES = "huge_pages_mb"
PCI_PREFIX = "pci:"


class Shortage(NamedTuple):
    resource: str
    """A resource class, SERVERS, HUGE_PAGES, or PCI_PREFIX and an alias."""
    wanted: int
    free: int
    """This is negative where more is in use than the node has."""

    @property
    def missing(self) -> int:
        return self.wanted - self.free


class FullNode(NamedTuple):
    state: HostState
    rejection: Rejection
    shortages: tuple[Shortage, ...]
    """There is none if the node has enough in all, but not in the right NUMA cells or on the right providers."""

    @property
    def distance(self) -> float:
        """What the node lacks, as a share of what the request asks for, summed over the resources."""
        return sum(shortage.missing / shortage.wanted for shortage in self.shortages) or 1.0


def full_nodes(sim: Simulator, placement: Placement, rejections: Iterable[Rejection]) -> list[FullNode]:
    """Return the nodes that the simulator rejects for lack of room, the nearest to taking the request first."""
    suitable = {sim.cloud.nodes[position].root.name for position in placement.positions_if_emptied.tolist()}
    nodes = [
        FullNode(sim.hosts[name], rejection, _shortages(sim, sim.hosts[name], placement.request.resources))
        for rejection in rejections
        for name in rejection.nodes & suitable
    ]
    return sorted(nodes, key=lambda node: (node.distance, node.state.node.host, node.state.node.root.name))


def _shortages(sim: Simulator, state: HostState, resources: ResourceRequest) -> tuple[Shortage, ...]:
    most_servers = int(sim.table.instance_limit[sim.table.position_of[state.node.root.name]])
    amounts = (
        *_in_placement(state, resources),
        *_huge_pages(state, resources),
        *_pci_devices(state, resources),
        Shortage(SERVERS, 1, most_servers - state.usage.num_instances),
    )
    return tuple(amount for amount in amounts if amount.missing > 0)


def _in_placement(state: HostState, resources: ResourceRequest) -> Iterator[Shortage]:
    query = query_for(state.node, resources)
    for name, wanted in query.resources.items():
        free = [amount for (_, resource_class), amount in state.free.items() if resource_class == name]
        if not free or state.node.may_have_more(name):
            continue
        # One provider must supply all that a request group asks of a class.
        largest = Shortage(name, max(group.resources.get(name, 0) for group in query.groups), max(free))
        in_all = Shortage(name, wanted, sum(max(amount, 0) for amount in free))
        yield max(in_all, largest, key=lambda shortage: shortage.missing)


def _huge_pages(state: HostState, resources: ResourceRequest) -> Iterator[Shortage]:
    """One cell of the host must hold all the pages of one cell of the guest."""
    guest, free_kib = resources.guest, []
    if not guest.cells or guest.page_size in (None, "small", "any"):
        return
    for cell in state.hardware.cells:
        used = dict(cell.pages_used)
        suitable = (kib - used.get(size, 0) for size, kib in cell.pages[1:] if guest.page_size in (size, "large"))
        free_kib.append(max(suitable, default=0))
    # With fewer cells than the guest has, the host's are not known, or it has small pages of the size that is named.
    if len(free_kib) >= len(guest.cells) and state.hardware.cells[0].pages[0][0] != guest.page_size:
        wanted = sorted((cell.ram for cell in guest.cells), reverse=True)
        usable = (min(ram, kib // 1024) for ram, kib in zip(wanted, sorted(free_kib, reverse=True), strict=False))
        yield Shortage(HUGE_PAGES, sum(wanted), sum(usable))


def _pci_devices(state: HostState, resources: ResourceRequest) -> Iterator[Shortage]:
    wanted = Counter[str]()
    for device in resources.guest.devices if state.node.pci is not None else ():
        wanted[device.alias] += device.amount
    for alias, amount in wanted.items():
        free = sum(pool.count for pool in state.hardware.pools if pool.alias == alias)
        yield Shortage(PCI_PREFIX + alias, amount, free)
