"""Work out what is left on each node, given its usage in Placement and the servers that run on it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from flavorctl.model import Cloud, Node, Server
from flavorctl.nova.guest import Guest, read_guest
from flavorctl.nova.scheduler.filters.known import host_limit
from flavorctl.nova.scheduler.host_limits import MAX_INSTANCES
from flavorctl.nova.scheduler.numa_fitting import NumaAndPciState, empty_state
from flavorctl.nova.scheduler.placement.candidates import free_units, providers
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.simulate.bound import Bound

HardwareUse = Counter[str | int]
"""Hardware that Placement does not count: a number of devices for each PCI alias, and KiB for each huge page size."""


@dataclass(frozen=True)
class NodeRoom:
    node: Node
    server_limit: Bound | None
    """How many more servers the limit on servers per host allows, if there is such a limit."""
    hardware_in_use: HardwareUse | None
    """This is None if the node is in use and its servers are not known."""

    @cached_property
    def free(self) -> dict[str, int]:
        """The free amount of each resource class. A provider that is used beyond its capacity counts as zero."""
        free: Counter[str] = Counter()
        for provider in providers(self.node):
            for name, inventory in provider.inventories.items():
                free[name] += max(free_units(inventory, empty=False), 0)
        return dict(free)

    @cached_property
    def free_small_pages(self) -> int | None:
        """The most MiB that are left for guests without a page size, or None if Placement's figure holds for them."""
        if (small := ram_outside_huge_pages(self.node)) is None:
            return None
        ram = self.node.root.inventories["MEMORY_MB"]
        capacity = int(small * max(ram.ratio, 1))
        if self.hardware_in_use is None:
            return capacity
        in_huge_pages = sum(kib for size, kib in self.hardware_in_use.items() if isinstance(size, int)) // 1024
        return max(capacity - max(ram.used - in_huge_pages, 0), 0)

    @cached_property
    def child_resource_classes(self) -> frozenset[str]:
        return frozenset(name for child in self.node.children for name in child.inventories)

    @cached_property
    def empty_cells(self) -> NumaAndPciState:
        return empty_state(self.node)

    @property
    def signature(self) -> Hashable:
        """Nodes with equal signatures have room for the same number of servers, whatever the request."""
        node = self.node
        tree = tuple((frozenset(provider.inventories.items()), provider.traits) for provider in providers(node))
        unknown = (node.unknown, node.numa_cells is None, node.pci is None)
        in_use = None if self.hardware_in_use is None else frozenset(self.hardware_in_use.items())
        return tree, self.empty_cells, unknown, self.server_limit, in_use


def is_in_use(node: Node) -> bool:
    return any(inventory.used for provider in providers(node) for inventory in provider.inventories.values())


def ram_outside_huge_pages(node: Node) -> int | None:
    """Return the MiB of a node's small pages, or None unless huge pages make Placement offer more than that.

    LibvirtDriver.update_provider_tree counts huge pages in MEMORY_MB, and only a guest with a page size can use them.
    """
    huge = sum(size * pages for cell in node.numa_cells or () for size, pages in cell.huge_pages.items()) // 1024
    ram = node.root.inventories.get("MEMORY_MB")
    if not (huge and ram):
        return None
    small = max(ram.total - huge, 0)
    # A ratio above 1 overcommits on purpose, with or without huge pages.
    return small if (ram.total - ram.reserved) * min(ram.ratio, 1) > small else None


def node_rooms(cloud: Cloud, config: SchedulerConfig) -> dict[str, NodeRoom]:
    """Return the room on each node, by the node's name."""
    running = defaultdict(list)
    for server in cloud.servers or ():
        running[server.node].append(server)
    limit_values = defaultdict(list)
    for aggregate in cloud.aggregates.values():
        for host in aggregate.hosts if MAX_INSTANCES in aggregate.metadata else ():
            limit_values[host].append(aggregate.metadata[MAX_INSTANCES])

    def room_of(node: Node) -> NodeRoom:
        servers = None if cloud.servers is None and is_in_use(node) else running.get(node.root.name, [])
        in_use = None if servers is None else _hardware_in_use(node, servers, config)
        return NodeRoom(node, _server_limit(limit_values.get(node.host, []), servers, config), in_use)

    return {node.root.name: room_of(node) for node in cloud.nodes}


def _server_limit(values: Sequence[str], servers: Sequence[Server] | None, config: SchedulerConfig) -> Bound | None:
    """`values` are the limits that the metadata of the host's aggregates state."""
    if (limit := host_limit(config, MAX_INSTANCES, values)) is not None:
        return Bound(max(limit - len(servers or ()), 0), MAX_INSTANCES, servers is not None)
    # A filter may be on. This bound is too large to be reached, but it turns every count into "at most".
    return Bound(2**63, MAX_INSTANCES, False) if values and not config.declared else None


def hardware_needed(node: Node, guest: Guest) -> HardwareUse:
    needed = HardwareUse()
    for device in guest.devices:
        needed[device.alias] += device.amount
    if size := _huge_page_size(node, guest):
        needed[size] = sum(cell.ram for cell in guest.cells) * 1024
    return +needed


def _huge_page_size(node: Node, guest: Guest) -> int | None:
    """Return the size of the huge pages that back a guest on this node, if only one size can."""
    sizes = {size for cell in node.numa_cells or () for size in cell.huge_pages}
    if guest.page_size == "large" and len(sizes) == 1:
        return sizes.pop()
    return guest.page_size if isinstance(guest.page_size, int) and guest.page_size in sizes else None


def _hardware_in_use(node: Node, servers: Iterable[Server], config: SchedulerConfig) -> HardwareUse:
    in_use = HardwareUse()
    for server in servers if node.pci or node.numa_cells else ():
        in_use += hardware_needed(node, read_guest(server.flavor, nova=config.nova))
    return in_use
