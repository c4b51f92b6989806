"""What one guest takes of a host's NUMA cells and PCI devices, kept so that it can be given back."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from flavorctl.model import Node, PciPool
from flavorctl.nova.guest import Guest
from flavorctl.nova.scheduler.filters import numa_topology_filter
from flavorctl.nova.scheduler.numa_fitting import CellState, NumaAndPciState, empty_state, fit_guest
from flavorctl.nova.settings.scheduler import SchedulerConfig

_NO_RATIO = 1e9


class HardwareClaim(NamedTuple):
    """A host's cells and pools just before it took a guest, and just after."""

    before: NumaAndPciState
    after: NumaAndPciState

    @property
    def page_sizes(self) -> set[int]:
        """The sizes of the pages that back the guest's cells."""
        cells = zip(self.before.cells, self.after.cells, strict=True)
        return {size for before, after in cells for size, _ in set(after.pages_used) - set(before.pages_used)}

    def added_to(self, node: Node, state: NumaAndPciState) -> NumaAndPciState:
        """Return a state of the same node with the guest. After a resize in place, it lacks the old guest."""
        return self.after if state is self.before else HardwareClaim(self.after, self.before).given_back(node, state)

    def given_back(self, node: Node, state: NumaAndPciState) -> NumaAndPciState:
        """Return a later state of the same node without the guest."""
        cells = tuple(map(_cell_without_guest, state.cells, self.before.cells, self.after.cells))
        # The pools keep the node's order, which decides the devices that the next guest gets.
        devices = Counter(dict.fromkeys(_devices(node.pci or ()), 0))
        devices.update(_devices(self.before.pools))
        devices.subtract(_devices(self.after.pools))
        devices.update(_devices(state.pools))
        return replace(state, cells=cells, pools=tuple(replace(pool, count=n) for pool, n in devices.items() if n))


def unused_hardware(node: Node, config: SchedulerConfig) -> NumaAndPciState:
    """A host's claim learns the allocation ratios from NUMATopologyFilter. Without that, it overcommits any cell."""
    state = empty_state(node)
    if config.declared and numa_topology_filter.FILTER.name not in config.enabled_filters:
        return replace(state, cpu_ratio=_NO_RATIO, ram_ratio=_NO_RATIO)
    return state


def claim_hardware(node: Node, state: NumaAndPciState, guest: Guest, config: SchedulerConfig) -> HardwareClaim | None:
    """Fit a guest to the cells and devices that are known of a node. Return None if it does not fit.

    A node that reports no cells takes any guest's. Only NUMATopologyFilter keeps such a guest away.
    """
    known = Guest(
        guest.pinning,
        guest.cells if node.numa_cells else (),
        guest.page_size,
        devices=() if node.pci is None else guest.devices,
    )
    after = fit_guest(state, known, config) if known.cells or known.devices else state
    return HardwareClaim(state, after) if after else None


def lay_out(
    node: Node, unused: NumaAndPciState, guests: Mapping[str, Guest], config: SchedulerConfig
) -> tuple[NumaAndPciState, dict[str, HardwareClaim]]:
    """Guess what a node's running guests hold, and return its state with each guest's claim.

    They take their turns as given, the oldest first. Once servers have come and gone, that may leave no room for one
    that is running all the same. The largest then go first, if that finds room for more of them. A guest whose
    cells are still not found holds only its PCI devices.
    """

    def in_turn(ids: Iterable[str]) -> tuple[NumaAndPciState, dict[str, HardwareClaim]]:
        state, claims = unused, {}
        for each in ids:
            if claim := claim_hardware(node, state, guests[each], config):
                state, claims[each] = claim.after, claim
        return state, claims

    def size(each: str) -> tuple[bool, int, int]:
        cells = guests[each].cells
        most_ram = max((cell.ram for cell in cells), default=0)
        return bool(cells and guests[each].devices), max((cell.pinned_cpus for cell in cells), default=0), most_ram

    holders = [each for each, guest in guests.items() if guest.cells or guest.devices]
    layout = in_turn(holders)
    if len(layout[1]) == len(holders):
        return layout
    state, claims = max(layout, in_turn(sorted(holders, key=size, reverse=True)), key=lambda one: len(one[1]))
    for each in holders:
        if each not in claims and (claim := claim_hardware(node, state, replace(guests[each], cells=()), config)):
            state, claims[each] = claim.after, claim
    return state, claims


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
