"""The limits that a node's declared NUMA cells, huge pages and PCI devices put on the servers of one request.

Cells and devices count whether or not their filters are on, because the host's claim checks them anyway.
"""

from collections import Counter
from collections.abc import Hashable, Iterator

from flavorctl.model import Node
from flavorctl.nova.guest import Guest
from flavorctl.nova.request import ResourceRequest
from flavorctl.nova.scheduler.numa_fitting import SMALL_PAGE, NumaAndPciState, fit_guest
from flavorctl.nova.scheduler.pci_devices import suits_its_alias
from flavorctl.nova.scheduler.placement.candidates import free_units, providers
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.simulate.capacity.bound import Bound
from flavorctl.simulate.capacity.totals import ram_outside_huge_pages
from flavorctl.simulate.hardware import unused_hardware
from flavorctl.simulate.host_state import HostState


def is_in_use(state: HostState) -> bool:
    return any(
        state.free[provider.name, name] < free_units(inventory)
        for provider in providers(state.node)
        for name, inventory in provider.inventories.items()
    )


class HardwareLimits:
    def __init__(self, config: SchedulerConfig) -> None:
        self._config = config
        self._filled_cells: dict[Hashable, tuple[NumaAndPciState | None, int]] = {}

    def bounds(self, state: HostState, request: ResourceRequest, most: int, use_is_known: bool) -> Iterator[Bound]:
        """`most` is the count so far. `use_is_known` says that the state has all servers' pages and devices."""
        node, guest = state.node, request.guest
        wanted = Counter[str]()
        for device in guest.devices if node.pci is not None else ():
            wanted[device.alias] += device.amount
        for alias, amount in (+wanted).items():
            pools = (pool for pool in state.hardware.pools if pool.alias == alias)
            free = sum(pool.count for pool in pools if suits_its_alias(pool, self._config))
            yield Bound(free // amount, f"PCI {alias}", use_is_known)
        if size := _huge_page_size(node, guest):
            offered = sum(dict(cell.pages).get(size, 0) for cell in state.hardware.cells)
            free = max(offered - _huge_pages_in_use(state)[size], 0)
            yield Bound(free // (sum(cell.ram for cell in guest.cells) * 1024), "huge pages", use_is_known)
        ram = request.resources.get("MEMORY_MB")
        if ram and not guest.page_size and (small_pages := _free_small_pages(state, use_is_known)) is not None:
            # Nova would schedule more. The host itself needs some of these pages, so even fewer may really fit.
            yield Bound(small_pages // ram, "RAM outside huge pages", exact=False)
        if guest.cells and node.numa_cells:
            # The simulator guesses which cells the running servers are in. Only empty cells give an upper limit.
            yield Bound(self._servers_in_empty_cells(node, guest, most), "NUMA cells", not is_in_use(state))

    def _servers_in_empty_cells(self, node: Node, guest: Guest, most: int) -> int:
        """Stop at `most`, and keep the filled cells so that a later call can go on from there."""
        devices = () if node.pci is None else guest.devices
        known = Guest(guest.pinning, guest.cells, guest.page_size, devices=devices)
        empty = unused_hardware(node, self._config)
        key = (empty, guest.pinning, guest.cells, guest.page_size, devices)
        state, servers = self._filled_cells.get(key, (empty, 0))
        while state and servers < most and (state := fit_guest(state, known, self._config)):
            servers += 1
        self._filled_cells[key] = state, servers
        return servers


def _huge_page_size(node: Node, guest: Guest) -> int | None:
    """Return the size of the huge pages that back a guest on this node, if only one size can."""
    sizes = {size for cell in node.numa_cells or () for size in cell.huge_pages} if guest.cells else set()
    if guest.page_size == "large" and len(sizes) == 1:
        return sizes.pop()
    return guest.page_size if isinstance(guest.page_size, int) and guest.page_size in sizes else None


def _huge_pages_in_use(state: HostState) -> Counter[int]:
    """Return the KiB that guests hold of each size."""
    used = sum((Counter(dict(cell.pages_used)) for cell in state.hardware.cells), Counter[int]())
    del used[SMALL_PAGE]
    return used


def _free_small_pages(state: HostState, use_is_known: bool) -> int | None:
    """Return the most MiB left for guests without a page size, or None if Placement's figure holds for them."""
    if (small := ram_outside_huge_pages(state.node)) is None:
        return None
    root = state.node.root
    ram = root.inventories["MEMORY_MB"]
    capacity = int(small * max(ram.ratio, 1))
    if not use_is_known:
        return capacity
    used = free_units(ram) - state.free[root.name, "MEMORY_MB"]
    return max(capacity - max(used - _huge_pages_in_use(state).total() // 1024, 0), 0)
