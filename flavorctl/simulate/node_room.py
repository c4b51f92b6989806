"""How many more servers of one request a node takes: by Placement, NUMA cells, PCI devices and server limits."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from flavorctl.model import Cloud, Node, Server
from flavorctl.nova.guest.constraints import Guest, read_guest
from flavorctl.nova.guest.specs import whole_number
from flavorctl.nova.request import ResourceRequest
from flavorctl.nova.scheduler.numa_fitting import NumaAndPciState, empty_state, fit_guest
from flavorctl.nova.scheduler.placement.candidates import providers, room
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.simulate.placement_capacity import Bound, placement_bound

SERVER_LIMIT = "max_instances_per_host"
LIMIT_FILTERS = ("NumInstancesFilter", "AggregateNumInstancesFilter")
CELLS = "NUMA cells"


@dataclass(frozen=True)
class Room:
    """What is left on a node. Nodes with an equal `likeness` take the same number of any request."""

    node: Node
    slots: Bound | None
    """The servers that a limit on their number still allows."""
    taken: Mapping[str | int, int] | None
    """What its servers hold: devices by PCI alias, and KiB by huge page size. None is unknown."""

    @cached_property
    def free(self) -> dict[str, int]:
        """By resource class. A provider that is used beyond its capacity takes nothing from the others."""
        free: Counter[str] = Counter()
        for provider in providers(self.node):
            for name, inventory in provider.inventories.items():
                free[name] += max(room(inventory, empty=False), 0)
        return dict(free)

    @cached_property
    def nested(self) -> frozenset[str]:
        return frozenset(name for child in self.node.children for name in child.inventories)

    @cached_property
    def cells(self) -> NumaAndPciState:
        return empty_state(self.node)

    @property
    def likeness(self) -> Hashable:
        node = self.node
        tree = tuple((frozenset(p.inventories.items()), p.traits) for p in providers(node))
        hidden = (node.unknown, node.numa_cells is None, node.pci is None)
        return tree, self.cells, hidden, self.slots, None if self.taken is None else frozenset(self.taken.items())


def is_in_use(node: Node) -> bool:
    return any(inventory.used for provider in providers(node) for inventory in provider.inventories.values())


def rooms(cloud: Cloud, config: SchedulerConfig) -> dict[str, Room]:
    """By node name."""
    running = defaultdict(list)
    for server in cloud.servers or ():
        running[server.node].append(server)
    stated = defaultdict(list)
    for aggregate in cloud.aggregates.values():
        for host in aggregate.hosts if SERVER_LIMIT in aggregate.metadata else ():
            stated[host].append(whole_number(aggregate.metadata[SERVER_LIMIT]))

    def room_of(node: Node) -> Room:
        servers = None if cloud.servers is None and is_in_use(node) else running.get(node.root.name, [])
        taken = None if servers is None else _taken(node, servers, config)
        return Room(node, _slots(stated.get(node.host, []), servers, config), taken)

    return {node.root.name: room_of(node) for node in cloud.nodes}


def _slots(stated: Sequence[int | None], servers: Sequence[Server] | None, config: SchedulerConfig) -> Bound | None:
    """NumInstancesFilter, and its aggregate form: that takes the smallest value, or nova.conf's if one is no number."""
    default = config.max_instances_per_host
    by_aggregate = default if None in stated else min((n for n in stated if n is not None), default=default)
    limits = [
        n for name, n in zip(LIMIT_FILTERS, (default, by_aggregate), strict=True) if name in config.enabled_filters
    ]
    if limits:
        return Bound(max(min(limits) - len(servers or ()), 0), SERVER_LIMIT, servers is not None)
    # The filter may be on. This bound never binds, but makes every number an upper one.
    return Bound(2**63, SERVER_LIMIT, False) if stated and not config.declared else None


def _huge_size(node: Node, guest: Guest) -> int | None:
    """The size of the huge pages that back a guest on this node, where only one can."""
    sizes = {size for cell in node.numa_cells or () for size in cell.huge_pages}
    if guest.page_size == "large" and len(sizes) == 1:
        return sizes.pop()
    return guest.page_size if isinstance(guest.page_size, int) and guest.page_size in sizes else None


def _needs(node: Node, guest: Guest) -> Counter[str | int]:
    """What a guest holds that Placement does not count, in the terms of `Room.taken`."""
    needs: Counter[str | int] = Counter()
    for device in guest.devices:
        needs[device.alias] += device.amount
    if size := _huge_size(node, guest):
        needs[size] = sum(cell.ram for cell in guest.cells) * 1024
    return +needs


def _taken(node: Node, servers: Iterable[Server], config: SchedulerConfig) -> Mapping[str | int, int]:
    taken: Counter[str | int] = Counter()
    for server in servers if node.pci or node.numa_cells else ():
        taken += _needs(node, read_guest(server.flavor, nova=config.nova))
    return taken


class CapacityCounter:
    """Counts one request on any number of nodes."""

    def __init__(self, request: ResourceRequest, config: SchedulerConfig) -> None:
        self._request = request
        self._amounts = request.resources
        self._fallback = request.fallback and (request.fallback, request.fallback.resources)
        self._aliases = config.pci_aliases
        self._in_cells: dict[NumaAndPciState, int] = {}

    def _query(self, left: Room) -> tuple[ResourceRequest, dict[str, int]]:
        """Only a host with no PCPU pins guests to its VCPUs. Elsewhere the claim fails once the PCPUs are gone."""
        return self._fallback if self._fallback and "PCPU" not in left.free else (self._request, self._amounts)

    def amounts(self, left: Room) -> dict[str, int]:
        """What one server takes of each resource class there."""
        return self._query(left)[1]

    def by_placement(self, left: Room) -> Bound:
        """For a node that would accept the request if it were empty."""
        request, amounts = self._query(left)
        if not left.nested.isdisjoint(amounts):
            return placement_bound(left.node, request)
        return Bound(*min([(left.free.get(name, 0) // amount, name) for name, amount in amounts.items()]))

    def at_most(self, left: Room) -> int | None:
        """For a node that may not accept the request at all. None where its inventories are not known."""
        amounts = self.amounts(left)
        if any(left.node.may_have_more(name) for name in amounts):
            return None
        return min((left.free.get(name, 0) // amount for name, amount in amounts.items()), default=0)

    def beyond_placement(self, left: Room, placed: Bound) -> Bound:
        """The number once cells, devices and limits have had their say. The host's claim checks the first two
        whether or not their filters are on."""
        guest = self._request.guest
        if not placed.servers or not (left.slots or guest.cells or guest.devices):
            return placed
        bounds = [placed, *([left.slots] if left.slots else []), *self._hardware(left, placed)]
        least = min(bounds, key=lambda bound: bound.servers)
        return least._replace(exact=not least.servers or all(bound.exact for bound in bounds))

    def _hardware(self, left: Room, placed: Bound) -> Iterator[Bound]:
        node, guest = left.node, self._request.guest
        for what, amount in _needs(node, guest).items():
            held = (left.taken or {}).get(what, 0)
            if isinstance(what, int):
                pages = sum(cell.huge_pages.get(what, 0) for cell in node.numa_cells or ())
                yield Bound(max(pages * what - held, 0) // amount, "huge pages", left.taken is not None)
            elif node.pci is None:
                yield placed._replace(exact=False)
            else:
                devices = sum(pool.count for pool in node.pci if pool.alias == what)
                yield Bound(max(devices - held, 0) // amount, f"PCI {what}", left.taken is not None)
        if guest.cells and node.numa_cells is None:
            yield placed._replace(exact=False)
        elif guest.cells:
            # No API shows which cells the running servers are in, so the cells are filled from empty.
            yield Bound(self._fill_cells(left), CELLS, not is_in_use(node))

    def _fill_cells(self, left: Room) -> int:
        guest = self._request.guest
        if left.cells not in self._in_cells:
            if left.node.pci is None:
                guest = Guest(guest.pinning, guest.cells, guest.page_size)
            state: NumaAndPciState | None = left.cells
            servers = 0
            while state and (state := fit_guest(state, guest, self._aliases)):
                servers += 1
            self._in_cells[left.cells] = servers
        return self._in_cells[left.cells]
