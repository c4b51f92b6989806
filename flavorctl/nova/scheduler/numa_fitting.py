"""Fit one guest onto a host's NUMA cells, near its PCI devices, as Nova's numa_fit_instance_to_host does."""

import math
from dataclasses import dataclass, replace
from itertools import islice, permutations
from typing import Literal, NamedTuple

from flavorctl.model import Node, NumaCell, PciPool
from flavorctl.nova.guest import Guest, GuestCell
from flavorctl.nova.releases import (
    CACHED_CELL_VERDICTS,
    MIXED_CELLS_WITHOUT_PINNED_CPUS,
    NUMA_SEARCH_PER_CANDIDATE,
    PINNED_GUESTS_NEED_FREE_PAGES,
    SPREAD_OVER_CELLS,
)
from flavorctl.nova.scheduler.pci_devices import take_devices
from flavorctl.nova.settings.scheduler import SchedulerConfig

SMALL_PAGE = 4
CpuShortage = Literal["dedicated", "shared", "threads", "nothing-to-pin", "ram", "overcommit"]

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
    has_cpu_sets: bool = True
    """False if the host has neither cpu_dedicated_set nor cpu_shared_set. Any CPU can then be pinned."""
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
    return NumaAndPciState(tuple(_empty_cell(node, cell) for cell in node.numa_cells or ()), pools, *ratios)


def _empty_cell(node: Node, cell: NumaCell) -> CellState:
    huge = sorted((size, size * number) for size, number in cell.huge_pages.items())
    pages = ((SMALL_PAGE, cell.ram * 1024 - sum(kib for _, kib in huge)), *huge)
    threads = max(cell.threads_per_core, 1)
    cores = tuple(min(threads, left) for left in range(cell.dedicated_cpus, 0, -threads))
    # A host that can pin CPUs and yet has no PCPU pins the CPUs that it also shares.
    has_cpu_sets = cell.shared_cpus != cell.dedicated_cpus or "PCPU" in node.root.inventories or "PCPU" in node.unknown
    return CellState(threads, cell.socket, cell.shared_cpus, cell.dedicated_cpus, cell.ram, pages, cores, has_cpu_sets)


def fit_guest(state: NumaAndPciState, guest: Guest, config: SchedulerConfig) -> NumaAndPciState | None:
    """Return the host after it has taken the guest's cells and devices, or None if they do not fit."""
    search = _CellSearch(state, guest, config)
    if not (found := search.run()):
        return None
    chosen, pools = found
    cells = list(state.cells)
    for index, place in enumerate(chosen):
        cells[place] = _occupy(cells[place], guest, index, search.sizes[index])
    return replace(state, cells=tuple(cells), pools=pools)


def attempts_needed(state: NumaAndPciState, guest: Guest, config: SchedulerConfig) -> int:
    """Return the number of the first search that fits the guest, or 0 if none does.

    The filter searches once for each allocation candidate, and each search starts from what the last left behind.
    """
    search, starts = _CellSearch(state, guest, config), []
    while (start := (tuple(search.cell_ids), tuple(search.sizes))) not in starts:
        starts.append(start)
        if search.run():
            return len(starts)
        order_matters = is_uneven(guest) or len({cell.pages[1:] for cell in state.cells}) > 1
        if not (order_matters and NUMA_SEARCH_PER_CANDIDATE.is_in(config.nova)):
            break
    return 0


def is_uneven(guest: Guest) -> bool:
    """Tell whether the guest's cells differ in what they need. An isolated emulator thread goes with the first."""
    return len(set(guest.cells)) > 1 or (len(guest.cells) > 1 and guest.pinning.emulator_cpu)


class _CellSearch:
    """Tries host cells for the guest's in Nova's order, with two quirks of Nova's that change the answer.

    Nova settles `large` or `any` on the first page size that fits a guest cell, and keeps to that on other host cells.
    From Zed it also remembers each verdict under the guest cell's id, which it overwrites with that of the host cell
    that last took it. So unequal guest cells can inherit each other's verdicts, and a guest that would fit is rejected.
    """

    def __init__(self, state: NumaAndPciState, guest: Guest, config: SchedulerConfig) -> None:
        self.state, self.guest, self.config = state, guest, config
        self.caches_verdicts = CACHED_CELL_VERDICTS.is_in(config.nova)
        self.cell_ids = list(range(len(guest.cells)))
        self.sizes = [guest.page_size] * len(guest.cells)

    def run(self) -> tuple[tuple[int, ...], tuple[PciPool, ...]] | None:
        """Return the host cell of each guest cell and the pools that are left, or None if the guest does not fit."""
        state, wanted = self.state, len(self.guest.cells)
        order = _cell_order(state, self.guest, self.config.nova)
        if math.perm(len(order), wanted) > _MAX_ORDERS:
            order = [place for place in order if self._can_take_some_cell(state.cells[place])]
        verdicts: dict[tuple[int, int], bool] = {}
        without_devices, sockets = set(), [cell.socket for cell in state.cells]
        for chosen in islice(permutations(order, wanted), _MAX_ORDERS):
            if self._takes(chosen, verdicts) and frozenset(chosen) not in without_devices:
                if (pools := take_devices(state.pools, self.guest.devices, self.config, chosen, sockets)) is not None:
                    return chosen, pools
                without_devices.add(frozenset(chosen))
        return None

    def _can_take_some_cell(self, cell: CellState) -> bool:
        return any(
            fit_pages(cell, self.guest, wanted, self.guest.page_size, self.config.nova)
            and not cpu_shortage(self.state, cell, self.guest, index, self.config.nova)
            for index, wanted in enumerate(self.guest.cells)
        )

    def _takes(self, chosen: tuple[int, ...], verdicts: dict[tuple[int, int], bool]) -> bool:
        for index, place in enumerate(chosen):
            pair = (place, self.cell_ids[index])
            if pair not in verdicts or not self.caches_verdicts:
                verdicts[pair] = self._fits(index, place)
            if not verdicts[pair]:
                return False
            self.cell_ids[index] = place
        return True

    def _fits(self, index: int, place: int) -> bool:
        cell, nova = self.state.cells[place], self.config.nova
        if (size := fit_pages(cell, self.guest, self.guest.cells[index], self.sizes[index], nova)) is None:
            return False
        if self.guest.page_size:
            self.sizes[index] = size
        shortage = cpu_shortage(self.state, cell, self.guest, index, nova)
        if shortage == "overcommit" and self.guest.pinning.pinned:
            self.cell_ids[index] = place  # Nova pins first, and that has already overwritten the id.
        return shortage is None


def _cell_order(state: NumaAndPciState, guest: Guest, nova: int) -> list[int]:
    """Nova tries the emptiest cell first, or in Yoga the fullest. Cells with devices are kept for guests with some."""
    direction = 1 if SPREAD_OVER_CELLS.is_in(nova) else -1

    def rank(index: int) -> tuple[int, int, int]:
        cell, devices = state.cells[index], sum(pool.count for pool in state.pools if pool.numa_cell == index)
        cpus = -sum(cell.free_threads) if guest.pinning.pinned else cell.shared_used
        return -devices if guest.devices else devices, direction * cpus, direction * (cell.ram_used - cell.ram)

    indexes = list(range(len(state.cells)))
    return sorted(indexes, key=rank) if len(state.cells) > len(guest.cells) else indexes


def fit_pages(cell: CellState, guest: Guest, wanted: GuestCell, size: int | str | None, nova: int) -> int | None:
    """Return the largest of the allowed page sizes that can back a guest cell."""
    allowed = {None: cell.pages[:1], "small": cell.pages[:1], "large": cell.pages[1:], "any": cell.pages}
    pages = [page for page in cell.pages if page[0] == size] if isinstance(size, int) else allowed[size]
    # RAM may be overcommitted only for a guest that asks for neither pages nor pinning.
    used = cell.pages_used if size or (guest.pinning.pinned and PINNED_GUESTS_NEED_FREE_PAGES.is_in(nova)) else ()
    kib = wanted.ram * 1024
    for page, total in reversed(pages):
        if kib % page == 0 and kib <= total - sum(amount for taken, amount in used if taken == page):
            return page
    return None


def cpu_shortage(state: NumaAndPciState, cell: CellState, guest: Guest, index: int, nova: int) -> CpuShortage | None:
    """Return what keeps a guest cell off a host cell, other than its pages."""
    wanted, pinning = guest.cells[index], guest.pinning
    emulator = pinning.emulator_cpu and index == 0
    if wanted.pinned_cpus + emulator > sum(cell.free_threads) or (emulator and not wanted.pinned_cpus):
        return "dedicated"
    if wanted.shared_cpus > cell.shared_cpus:
        return "shared"
    if pinning.pinned:
        if not PINNED_GUESTS_NEED_FREE_PAGES.is_in(nova) and cell.ram_used + wanted.ram > cell.ram:
            return "ram"
        if not wanted.pinned_cpus and not MIXED_CELLS_WITHOUT_PINNED_CPUS.is_in(nova):
            return "nothing-to-pin"
        if not _threads_to_use(cell, pinning.thread_policy, wanted.pinned_cpus, emulator):
            return "threads"
    too_many = cell.shared_used + wanted.shared_cpus > cell.shared_cpus * state.cpu_ratio
    if pinning.policy != "dedicated" and (too_many or cell.ram_used + wanted.ram > cell.ram * state.ram_ratio):
        return "overcommit"
    return None


def _threads_to_use(cell: CellState, policy: str | None, wanted: int, emulator: bool) -> int:
    """Return how many threads of each core to pin (_pack_instance_onto_cores), or 0 if the policy cannot be met."""
    if policy == "isolate":
        if cell.has_cpu_sets and cell.threads_per_core > 1:
            return 0  # Only a host with neither CPU set leaves siblings idle. The others must have no SMT.
        cores_with_room = sum(free > 0 for free in cell.free_threads)
        return int(0 < wanted <= len(_whole_cores(cell)) and wanted + emulator <= cores_with_room)
    for each in range(max(cell.free_threads, default=0), 1, -1):
        if each * sum(free >= each for free in cell.free_threads) >= wanted:
            return each
    return int(policy != "require")


def _whole_cores(cell: CellState) -> list[int]:
    """Return the positions of the cores of which no thread is pinned."""
    threads = min(cell.threads_per_core, cell.dedicated_cpus)
    return [core for core, free in enumerate(cell.free_threads) if free == threads]


def _pin(cell: CellState, policy: str | None, wanted: int, emulator: bool) -> tuple[int, ...]:
    """Return each core's free threads after pinning. Cores are taken in order, and any thread will do for the rest."""
    free, each = list(cell.free_threads), max(_threads_to_use(cell, policy, wanted, emulator), 1)
    if policy == "isolate":
        for core in _whole_cores(cell)[:wanted]:
            free[core] = 0
    else:
        evenly = each * sum(threads >= each for threads in free) >= wanted
        for core, threads in enumerate(cell.free_threads):
            if threads >= each:
                taken = min(wanted, each if evenly else threads)
                free[core], wanted = threads - taken, wanted - taken
    if emulator and any(free):
        core = next(core for core, threads in enumerate(free) if threads)
        free[core] = 0 if policy == "isolate" else free[core] - 1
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
