"""Count how many more servers of one request fit on one node: by Placement, NUMA cells, PCI devices and limits."""

from collections.abc import Hashable, Iterator

from flavorctl.nova.guest import Guest
from flavorctl.nova.request import ResourceRequest
from flavorctl.nova.scheduler.numa_fitting import NumaAndPciState, fit_guest
from flavorctl.nova.scheduler.pci_devices import suits_its_alias
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.simulate.bound import Bound
from flavorctl.simulate.node_room import NodeRoom, hardware_needed, is_in_use
from flavorctl.simulate.placement_capacity import placement_bound


def request_signature(request: ResourceRequest) -> Hashable:
    """Requests with equal signatures fit equally often on any node, so they can share a CapacityCounter."""
    groups = tuple(
        (bool(group.suffix), frozenset(group.resources.items()), group.required, group.forbidden)
        for group in request.groups
    )
    guest, fallback = request.guest, request.fallback and request_signature(request.fallback)
    return groups, request.group_policy, guest.pinning, guest.cells, guest.page_size, guest.devices, fallback


class CapacityCounter:
    """Counts the servers of one request, on any number of nodes."""

    def __init__(self, request: ResourceRequest, config: SchedulerConfig) -> None:
        self._request = request
        self._amounts = request.resources
        self._fallback_amounts = request.fallback.resources if request.fallback else {}
        self._config = config
        self._servers_by_cells: dict[NumaAndPciState, int] = {}

    def uses_fallback(self, room: NodeRoom) -> bool:
        """Tell whether the node answers Nova's second query, which asks for VCPU in place of PCPU.

        Only a host with no PCPU pins guests to its VCPUs. On other hosts the claim fails once the PCPUs are gone.
        """
        return self._request.fallback is not None and "PCPU" not in room.free

    def amounts(self, room: NodeRoom) -> dict[str, int]:
        """Return what one server takes of each resource class on this node."""
        return self._fallback_amounts if self.uses_fallback(room) else self._amounts

    def by_placement(self, room: NodeRoom) -> Bound:
        """Count by Placement alone, on a node that would accept the request if it were empty."""
        amounts = self.amounts(room)
        if room.child_resource_classes.isdisjoint(amounts):
            return Bound(*min([(room.free.get(name, 0) // amount, name) for name, amount in amounts.items()]))
        fallback = self._request.fallback if self.uses_fallback(room) else None
        return placement_bound(room.node, fallback or self._request)

    def by_all_limits(self, room: NodeRoom, by_placement: Bound) -> Bound:
        """Lower Placement's count to what the NUMA cells, memory pages, PCI devices and limit on servers allow.

        Cells and devices count whether or not their filters are on, because the host's claim checks them anyway.
        """
        guest = self._request.guest
        has_other_limits = room.server_limit or guest.cells or guest.devices or room.free_small_pages is not None
        if not by_placement.servers or not has_other_limits:
            return by_placement
        server_limit = [room.server_limit] if room.server_limit else []
        bounds = [by_placement, *server_limit, *self._hardware_bounds(room, by_placement)]
        lowest = min(bounds, key=lambda bound: bound.servers)
        return lowest._replace(exact=not lowest.servers or all(bound.exact for bound in bounds))

    def at_most(self, room: NodeRoom) -> int | None:
        """Give an upper limit for a node that may not accept the request, or None if its inventories are unknown."""
        amounts = self.amounts(room)
        if any(room.node.may_have_more(name) for name in amounts):
            return None
        return min((room.free.get(name, 0) // amount for name, amount in amounts.items()), default=0)

    def _hardware_bounds(self, room: NodeRoom, by_placement: Bound) -> Iterator[Bound]:
        node, guest = room.node, self._request.guest
        usage_is_known = room.hardware_in_use is not None
        for alias_or_size, amount in hardware_needed(node, guest).items():
            used = room.hardware_in_use[alias_or_size] if room.hardware_in_use else 0
            if isinstance(alias_or_size, int):
                pages = sum(cell.huge_pages.get(alias_or_size, 0) for cell in node.numa_cells or ())
                yield Bound(max(pages * alias_or_size - used, 0) // amount, "huge pages", usage_is_known)
            elif node.pci is None:
                yield by_placement._replace(exact=False)
            else:
                pools = (pool for pool in node.pci if pool.alias == alias_or_size)
                devices = sum(pool.count for pool in pools if suits_its_alias(pool, self._config))
                yield Bound(max(devices - used, 0) // amount, f"PCI {alias_or_size}", usage_is_known)
        if not guest.page_size and room.free_small_pages is not None and (ram := self._amounts.get("MEMORY_MB")):
            # Nova would schedule more. The host itself needs some of these pages, so even fewer may really fit.
            yield Bound(room.free_small_pages // ram, "RAM outside huge pages", exact=False)
        if guest.cells and node.numa_cells is None:
            yield by_placement._replace(exact=False)
        elif guest.cells:
            # No API shows which cells the running servers are in, so the cells are filled from empty.
            yield Bound(self._servers_in_empty_cells(room), "NUMA cells", not is_in_use(node))

    def _servers_in_empty_cells(self, room: NodeRoom) -> int:
        guest = self._request.guest
        if room.empty_cells not in self._servers_by_cells:
            if room.node.pci is None:
                guest = Guest(guest.pinning, guest.cells, guest.page_size)
            state: NumaAndPciState | None = room.empty_cells
            servers = 0
            while state and (state := fit_guest(state, guest, self._config)):
                servers += 1
            self._servers_by_cells[room.empty_cells] = servers
        return self._servers_by_cells[room.empty_cells]
