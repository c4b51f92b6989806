"""Fit one guest onto a host's NUMA cells and PCI pools, as numa_fit_instance_to_host and PciDeviceStats do."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, permutations
from typing import Literal, NamedTuple

from flavorctl.model import Node, NumaCell, PciPool
from flavorctl.nova.guest import DeviceRequest, Guest, GuestCell

SMALL_PAGE = 4
CpuShortage = Literal["dedicated", "shared", "threads", "overcommit"]

# This is the number of orders of eight cells. Beyond it Nova tries them all, and the model leaves out useless cells.
_MAX_ORDERS = 40_320


class CellState(NamedTuple):
    """A host's cell and what guests have taken of it."""

    threads_per_core: int
    socket: int | None
    shared_cpus: int
    dedicated_cpus: int
    ram: int
    pages: tuple[tuple[int, int], ...]
    """Each page size, smallest first, with the KiB that such pages hold."""
    free_threads: tuple[int, ...]
    """For each core of dedicated CPUs, its threads that are not pinned."""
    shared_used: int = 0
    ram_used: int = 0
    pages_used: tuple[tuple[int, int], ...] = ()
    """Each page size, with the KiB of it that guests hold."""


@dataclass(frozen=True, slots=True)
class NumaAndPciState:
    """All that decides whether a guest fits, so that equal states need one answer."""

    cells: tuple[CellState, ...]
    pools: tuple[PciPool, ...]
    cpu_ratio: float = 4.0
    ram_ratio: float = 1.0


def empty_state(node: Node) -> NumaAndPciState:
    """Return the state of a node with no guests. Cells and pools that are unknown count as absent."""
    ratios = []
    for option, name, default in (("cpu_allocation_ratio", "VCPU", 4.0), ("ram_allocation_ratio", "MEMORY_MB", 1.0)):
        inventory = node.root.inventories.get(name)
        ratios.append(float(node.capabilities.get(option) or (inventory.ratio if inventory else default)))
    pools = tuple(pool for pool in node.pci or () if pool.count > 0)
    return NumaAndPciState(tuple(_empty_cell(cell) for cell in node.numa_cells or ()), pools, *ratios)


def _empty_cell(cell: NumaCell) -> CellState:
    huge = sorted((size, size * number) for size, number in cell.huge_pages.items())
    pages = ((SMALL_PAGE, cell.ram * 1024 - sum(kib for _, kib in huge)), *huge)
    threads = max(cell.threads_per_core, 1)
    cores = tuple(min(threads, left) for left in range(cell.dedicated_cpus, 0, -threads))
    return CellState(threads, cell.socket, cell.shared_cpus, cell.dedicated_cpus, cell.ram, pages, cores)


def fit_guest(state: NumaAndPciState, guest: Guest, aliases: Mapping[str, str] | None = None) -> NumaAndPciState | None:
    """Return the host after it has taken the guest's cells and devices, or None if they do not fit.

    `aliases` gives each PCI alias its numa_policy; one that is not there has Nova's default.
    """
    search = _CellSearch(state, guest, aliases or {})
    if not (found := search.run()):
        return None
    chosen, pools = found
    cells = list(state.cells)
    for index, place in enumerate(chosen):
        cells[place] = _occupy(cells[place], guest, index, search.sizes[index])
    return replace(state, cells=tuple(cells), pools=pools)


def attempts_needed(state: NumaAndPciState, guest: Guest, aliases: Mapping[str, str]) -> int:
    """Return the number of the first search that fits the guest, or 0 if none does.

    The filter searches once for each allocation candidate, and each search starts from what the last left behind.
    """
    search, starts = _CellSearch(state, guest, aliases), []
    while (start := (tuple(search.cell_ids), tuple(search.sizes))) not in starts:
        starts.append(start)
        if search.run():
            return len(starts)
        if not is_uneven(guest) and len({cell.pages[1:] for cell in state.cells}) <= 1:
            break
    return 0


def is_uneven(guest: Guest) -> bool:
    """Tell whether the guest's cells differ in what they need. An isolated emulator thread goes with the first."""
    return len(set(guest.cells)) > 1 or (len(guest.cells) > 1 and guest.pinning.emulator_cpu)


class _CellSearch:
    """Tries host cells for the guest's in Nova's order, with two quirks of Nova's that change the answer.

    Nova settles `large` or `any` on the first page size that fits a guest cell, and keeps to that on other host cells.
    It also remembers each verdict under the guest cell's id, which it overwrites with that of the host cell that last
    took it. So unequal guest cells can inherit each other's verdicts, and a guest that would fit is rejected.
    """

    def __init__(self, state: NumaAndPciState, guest: Guest, aliases: Mapping[str, str]) -> None:
        self.state, self.guest, self.aliases = state, guest, aliases
        self.cell_ids = list(range(len(guest.cells)))
        self.sizes = [guest.page_size] * len(guest.cells)

    def run(self) -> tuple[tuple[int, ...], tuple[PciPool, ...]] | None:
        """Return the host cell of each guest cell and the pools that are left, or None if the guest does not fit."""
        state, wanted = self.state, len(self.guest.cells)
        order = _cell_order(state, self.guest)
        if math.perm(len(order), wanted) > _MAX_ORDERS:
            order = [place for place in order if self._can_take_some_cell(state.cells[place])]
        verdicts: dict[tuple[int, int], bool] = {}
        without_devices = set()
        for chosen in islice(permutations(order, wanted), _MAX_ORDERS):
            if self._takes(chosen, verdicts) and frozenset(chosen) not in without_devices:
                if (pools := take_devices(state, self.guest.devices, chosen, self.aliases)) is not None:
                    return chosen, pools
                without_devices.add(frozenset(chosen))
        return None

    def _can_take_some_cell(self, cell: CellState) -> bool:
        return any(
            fit_pages(cell, self.guest, wanted, self.guest.page_size)
            and not cpu_shortage(self.state, cell, self.guest, index)
            for index, wanted in enumerate(self.guest.cells)
        )

    def _takes(self, chosen: tuple[int, ...], verdicts: dict[tuple[int, int], bool]) -> bool:
        for index, place in enumerate(chosen):
            pair = (place, self.cell_ids[index])
            if pair not in verdicts:
                verdicts[pair] = self._fits(index, place)
            if not verdicts[pair]:
                return False
            self.cell_ids[index] = place
        return True

    def _fits(self, index: int, place: int) -> bool:
        cell = self.state.cells[place]
        if (size := fit_pages(cell, self.guest, self.guest.cells[index], self.sizes[index])) is None:
            return False
        if self.guest.page_size:
            self.sizes[index] = size
        shortage = cpu_shortage(self.state, cell, self.guest, index)
        if shortage == "overcommit" and self.guest.pinning.pinned:
            self.cell_ids[index] = place  # Nova pins first, and that has already overwritten the id.
        return shortage is None


def _cell_order(state: NumaAndPciState, guest: Guest) -> list[int]:
    """By default Nova tries the emptiest cell first, but it keeps cells with devices for guests that want some."""

    def rank(index: int) -> tuple[int, int, int]:
        cell, devices = state.cells[index], sum(pool.count for pool in state.pools if pool.numa_cell == index)
        cpus = -sum(cell.free_threads) if guest.pinning.pinned else cell.shared_used
        return -devices if guest.devices else devices, cpus, cell.ram_used - cell.ram

    indexes = list(range(len(state.cells)))
    return sorted(indexes, key=rank) if len(state.cells) > len(guest.cells) else indexes


def fit_pages(cell: CellState, guest: Guest, wanted: GuestCell, size: int | str | None) -> int | None:
    """Return the largest of the allowed page sizes that can back a guest cell."""
    allowed = {None: cell.pages[:1], "small": cell.pages[:1], "large": cell.pages[1:], "any": cell.pages}
    pages = [page for page in cell.pages if page[0] == size] if isinstance(size, int) else allowed[size]
    # RAM may be overcommitted only for a guest that asks for neither pages nor pinning.
    used = cell.pages_used if size or guest.pinning.pinned else ()
    kib = wanted.ram * 1024
    for page, total in reversed(pages):
        if kib % page == 0 and kib <= total - sum(amount for taken, amount in used if taken == page):
            return page
    return None


def cpu_shortage(state: NumaAndPciState, cell: CellState, guest: Guest, index: int) -> CpuShortage | None:
    """Return what keeps a guest cell off a host cell, other than its pages."""
    wanted, pinning = guest.cells[index], guest.pinning
    emulator = pinning.emulator_cpu and index == 0
    if wanted.pinned_cpus + emulator > sum(cell.free_threads) or (emulator and not wanted.pinned_cpus):
        return "dedicated"
    if wanted.shared_cpus > cell.shared_cpus:
        return "shared"
    if pinning.pinned and not _threads_to_use(cell, pinning.thread_policy, wanted.pinned_cpus):
        return "threads"
    too_many = cell.shared_used + wanted.shared_cpus > cell.shared_cpus * state.cpu_ratio
    if pinning.policy != "dedicated" and (too_many or cell.ram_used + wanted.ram > cell.ram * state.ram_ratio):
        return "overcommit"
    return None


def _threads_to_use(cell: CellState, policy: str | None, wanted: int) -> int:
    """Return how many threads of each core to pin (_pack_instance_onto_cores), or 0 if the policy cannot be met."""
    if policy == "isolate":
        # With cpu_dedicated_set, Nova no longer idles siblings: it takes hosts without SMT only.
        return int(cell.threads_per_core == 1 and wanted > 0)
    for each in range(max(cell.free_threads, default=0), 1, -1):
        if each * sum(free >= each for free in cell.free_threads) >= wanted:
            return each
    return int(policy != "require")


def _pin(cell: CellState, policy: str | None, wanted: int, emulator: bool) -> tuple[int, ...]:
    """Return each core's free threads after pinning. Cores are taken in order, and any thread will do for the rest."""
    free, each = list(cell.free_threads), max(_threads_to_use(cell, policy, wanted), 1)
    evenly = each * sum(threads >= each for threads in free) >= wanted
    for core, threads in enumerate(cell.free_threads):
        if threads >= each:
            taken = min(wanted, each if evenly else threads)
            free[core], wanted = threads - taken, wanted - taken
    if emulator and any(free):
        free[next(core for core, threads in enumerate(free) if threads)] -= 1
    return tuple(free)


def _occupy(cell: CellState, guest: Guest, index: int, size: int | str | None) -> CellState:
    wanted, pinning = guest.cells[index], guest.pinning
    page, pages = size if isinstance(size, int) else SMALL_PAGE, dict(cell.pages_used)
    pages[page] = pages.get(page, 0) + wanted.ram * 1024
    return cell._replace(
        free_threads=_pin(cell, pinning.thread_policy, wanted.pinned_cpus, pinning.emulator_cpu and index == 0),
        shared_used=cell.shared_used + wanted.shared_cpus,
        ram_used=cell.ram_used + wanted.ram,
        pages_used=tuple(sorted(pages.items())),
    )


def take_devices(
    state: NumaAndPciState, devices: Sequence[DeviceRequest], cells: Sequence[int], aliases: Mapping[str, str]
) -> tuple[PciPool, ...] | None:
    """Return the pools that are left once a guest on these host cells has its devices, or None if it cannot."""
    pools = list(state.pools)
    for device in devices:
        usable = [index for index, pool in enumerate(pools) if pool.alias == device.alias and pool.count]
        if cells:
            policy = device.numa_policy or aliases.get(device.alias) or "legacy"
            for near in _neighbourhoods(state, cells, policy):
                within = [index for index in usable if near is None or pools[index].numa_cell in near]
                if sum(pools[index].count for index in within) >= device.amount:
                    break
            usable = sorted(within, key=lambda index: near is None and pools[index].numa_cell not in (*cells, None))
        if not usable or sum(pools[index].count for index in usable) < device.amount:
            return None
        wanted = max(device.amount, 0)
        for index in usable:
            taken = min(wanted, pools[index].count)
            pools[index], wanted = replace(pools[index], count=pools[index].count - taken), wanted - taken
    return tuple(pool for pool in pools if pool.count)


def _neighbourhoods(state: NumaAndPciState, cells: Sequence[int], policy: str) -> list[Sequence[int | None] | None]:
    """Return the ever wider sets of cells in which a policy looks for devices. None stands for the whole host."""
    if policy == "required":
        return [cells]
    if policy == "socket":
        sockets = {state.cells[index].socket for index in cells} - {None}
        return [cells, [index for index, cell in enumerate(state.cells) if cell.socket in sockets]]
    return [cells, [*cells, None]] if policy == "legacy" else [cells, [*cells, None], None]
