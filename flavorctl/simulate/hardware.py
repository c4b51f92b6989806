"""What one guest takes of a host's NUMA cells and PCI devices, kept so that it can be given back."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from flavorctl.model import Node, PciPool
from flavorctl.nova.guest import Guest
from flavorctl.nova.scheduler.numa_fitting import CellState, NumaAndPciState, fit_guest
from flavorctl.nova.settings.scheduler import SchedulerConfig


class HardwareClaim(NamedTuple):
    """A host's cells and pools just before it took a guest, and just after."""

    before: NumaAndPciState
    after: NumaAndPciState

    def given_back(self, state: NumaAndPciState) -> NumaAndPciState:
        """Return a later state of the same host without the guest."""
        cells = tuple(map(_cell_without_guest, state.cells, self.before.cells, self.after.cells))
        devices = _devices(self.before.pools)
        devices.subtract(_devices(self.after.pools))
        devices.update(_devices(state.pools))
        return replace(state, cells=cells, pools=tuple(replace(pool, count=n) for pool, n in devices.items() if n))


def claim_hardware(node: Node, state: NumaAndPciState, guest: Guest, config: SchedulerConfig) -> HardwareClaim | None:
    """Fit a guest to the cells and devices that are known of a node. Return None if it does not fit."""
    known = Guest(
        guest.pinning,
        () if node.numa_cells is None else guest.cells,
        guest.page_size,
        devices=() if node.pci is None else guest.devices,
    )
    after = fit_guest(state, known, config) if known.cells or known.devices else state
    return HardwareClaim(state, after) if after else None


def _devices(pools: tuple[PciPool, ...]) -> Counter[PciPool]:
    devices = Counter[PciPool]()
    for pool in pools:
        devices[replace(pool, count=0)] += pool.count
    return devices


def _cell_without_guest(cell: CellState, before: CellState, after: CellState) -> CellState:
    pages = Counter(dict(cell.pages_used)) + Counter(dict(before.pages_used)) - Counter(dict(after.pages_used))
    threads = zip(cell.free_threads, before.free_threads, after.free_threads, strict=True)
    return cell._replace(
        free_threads=tuple(free + earlier - later for free, earlier, later in threads),
        shared_used=cell.shared_used + before.shared_used - after.shared_used,
        ram_used=cell.ram_used + before.ram_used - after.ram_used,
        pages_used=tuple(sorted(pages.items())),
    )
