"""Count how many more servers of one request fit on each of many nodes, and say what runs out first."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from flavorctl.nova.request import ResourceRequest
from flavorctl.nova.scheduler.host_limits import MAX_INSTANCES
from flavorctl.nova.scheduler.placement.candidates import providers
from flavorctl.simulate.capacity.bound import Bound
from flavorctl.simulate.capacity.child_providers import ResourceKind, needs_of, placement_bound, suppliers_of
from flavorctl.simulate.capacity.hardware import HardwareLimits, is_in_use
from flavorctl.simulate.host_state import HostState, pins_shared_cpus
from flavorctl.simulate.host_table import UNLIMITED, Mask, Positions
from flavorctl.simulate.simulator import Simulator

Amounts = NDArray[np.int64]
Source = tuple[str, int]
"""A resource class, and the index of a provider in its node's tree. The root has the index 0."""


@dataclass
class NodeCounts:
    """The room for one request on some nodes. Each array has an entry for each of those nodes."""

    servers: Amounts
    by_placement: Amounts
    """The count if only Placement's limits held."""
    exact: Mask
    limit_names: list[str]
    limits: NDArray[np.intp]
    """What runs out first, as an index of `limit_names`."""
    free: dict[ResourceKind, Amounts]
    """What is free on the providers that can serve each need. A card of another kind is not among them."""
    sources: dict[Source, Mask]
    """Where the request can draw on each provider."""

    def lower(self, rows: Positions, bound: Bound | tuple[Amounts, str, Mask]) -> None:
        servers, limit, exact = bound
        self.limits[rows[servers < self.servers[rows]]] = self.limit_index(limit)
        self.servers[rows] = np.minimum(self.servers[rows], servers)
        self.exact[rows] &= exact

    def limit_index(self, name: str) -> int:
        if name not in self.limit_names:
            self.limit_names.append(name)
        return self.limit_names.index(name)


class NodeCounter:
    """It reads the simulator's present state, and must not be used after a change to that."""

    def __init__(self, sim: Simulator) -> None:
        self._sim, self._states = sim, sim.table.states
        self._hardware = HardwareLimits(sim.config)
        nodes = [state.node for state in self._states]
        self.free: defaultdict[Source, Amounts] = defaultdict(lambda: np.zeros(len(nodes), dtype=np.int64))
        """What each provider lists as free. One that is used beyond its capacity counts as zero."""
        for position, state in enumerate(self._states):
            for index, provider in enumerate(providers(state.node)):
                for name in provider.inventories:
                    self.free[name, index][position] = min(max(state.free[provider.name, name], 0), UNLIMITED)
        self._has_children = np.array([bool(node.children) for node in nodes], dtype=bool)
        self._has_hardware = np.array([node.numa_cells is not None or node.pci is not None for node in nodes], bool)
        self._has_huge_pages = np.array([any(c.huge_pages for c in node.numa_cells or ()) for node in nodes], bool)
        self._knows_cells = np.array([node.numa_cells is not None for node in nodes], dtype=bool)
        self._knows_devices = np.array([node.pci is not None for node in nodes], dtype=bool)
        self._pins_shared_cpus = np.array(list(map(pins_shared_cpus, nodes)), dtype=bool)

    def queries(self, request: ResourceRequest, positions: Positions) -> Iterator[tuple[ResourceRequest, Mask]]:
        """Yield each of the request's queries to Placement, and which of the nodes answer it."""
        if request.fallback:
            yield request.fallback, self._pins_shared_cpus[positions]
            yield request, ~self._pins_shared_cpus[positions]
        else:
            yield request, np.ones(len(positions), dtype=bool)

    def count(self, query: ResourceRequest, positions: Positions) -> NodeCounts:
        """Count on nodes that would accept the query if they were empty."""
        counts, guest = self._count_by_placement(query, positions), query.guest
        if (bound := self._instance_bound) is not None:
            room, exact = bound
            counts.lower(np.arange(len(positions)), (room[positions], MAX_INSTANCES, exact[positions]))
        if guest.cells:
            counts.exact &= self._knows_cells[positions]
        if guest.devices:
            counts.exact &= self._knows_devices[positions]
        concerned = self._has_hardware if guest.cells or guest.devices else self._has_huge_pages
        for state, rows in self._equal_nodes(positions, concerned[positions] & (counts.servers > 0)):
            most = int(counts.servers[rows].max())
            for each in self._hardware.bounds(state, query, most, self._knows_hardware_use[state.node.root.name]):
                counts.lower(rows, each)
        counts.exact |= counts.servers == 0
        return counts

    def at_most(self, query: ResourceRequest, positions: Positions) -> tuple[Amounts, Mask]:
        """Give an upper limit for nodes that may not accept the query, and say on which the inventories are unknown."""
        free = np.array([self._sim.table.free(name)[positions] for name in query.resources])
        amounts = np.array(list(query.resources.values()))
        return (free // amounts[:, np.newaxis]).min(axis=0), np.any(free >= UNLIMITED, axis=0)

    def _count_by_placement(self, query: ResourceRequest, positions: Positions) -> NodeCounts:
        amounts, needs = query.resources, needs_of(query)
        names = sorted(amounts)
        on_root = {name: self.free[name, 0][positions] for name in names}
        by_class = np.array([on_root[name] // amounts[name] for name in names])
        by_placement = by_class.min(axis=0)
        counts = NodeCounts(
            servers=by_placement,
            by_placement=by_placement,
            exact=np.ones(len(positions), dtype=bool),
            limit_names=names,
            limits=by_class.argmin(axis=0),
            free={need: on_root[need.resource_class].copy() for need in needs},
            sources={(name, 0): np.ones(len(positions), dtype=bool) for name in names},
        )
        if not self._sim.table.child_classes.isdisjoint(amounts):
            for state, rows in self._equal_nodes(positions, self._has_children[positions]):
                self._count_with_children(counts, query, state, rows, positions[rows])
        counts.servers = counts.by_placement.copy()
        return counts

    def _count_with_children(
        self, counts: NodeCounts, query: ResourceRequest, state: HostState, rows: Positions, positions: Positions
    ) -> None:
        bound = placement_bound(state.current_node, query)
        counts.by_placement[rows], counts.exact[rows] = bound.servers, bound.exact
        counts.limits[rows] = counts.limit_index(bound.limit)
        for name in query.resources:
            counts.sources[name, 0][rows] = False
        for need, indexes in suppliers_of(state.node, query).items():
            sources = [(need.resource_class, index) for index in indexes]
            counts.free[need][rows] = sum(self.free[source][positions] for source in sources)
            for source in sources:
                counts.sources.setdefault(source, np.zeros(len(counts.exact), dtype=bool))[rows] = True

    @cached_property
    def _instance_bound(self) -> tuple[Amounts, Mask] | None:
        """The servers that each node's limit still allows, and whether that is known. None if no node has a limit."""
        sim, table = self._sim, self._sim.table
        limited = table.instance_limit < UNLIMITED
        exact = np.ones(len(limited), dtype=bool)
        for position in np.flatnonzero(limited).tolist() if sim.cloud.servers is None else ():
            state = self._states[position]
            exact[position] = state.node.usage is not None or not is_in_use(state)
        if not sim.config.declared:  # a filter that reads these aggregates may be on
            aggregates = (each for each in sim.cloud.aggregates.values() if MAX_INSTANCES in each.metadata)
            exact &= ~table.on_hosts(host for aggregate in aggregates for host in aggregate.hosts)
        if exact.all() and not limited.any():
            return None
        return np.maximum(table.instance_limit - table.instances, 0), exact

    @cached_property
    def _knows_hardware_use(self) -> Mapping[str, bool]:
        return {name: self._hardware_use_is_known(state) for name, state in self._sim.hosts.items()}

    def _hardware_use_is_known(self, state: HostState) -> bool:
        if self._sim.cloud.servers is None:
            return not is_in_use(state)
        # A server that does not fit on the declared hardware, or into the guessed cells, has no full claim.
        node, sim = state.node, self._sim
        for server in state.servers.values() if node.numa_cells or node.pci else ():
            guest, claim = sim.resources_of(sim.request_of(server).boot).guest, state.hardware_claims.get(server.id)
            if claim is None and (guest.cells or guest.devices):
                return False
            if claim and guest.cells and node.numa_cells and not claim.page_sizes:
                return False
        return True

    def _equal_nodes(self, positions: Positions, wanted: Mask) -> Iterator[tuple[HostState, Positions]]:
        """Group the wanted rows by their nodes' state, so that hosts that are alike are judged once."""
        groups = defaultdict(list)
        for row in np.flatnonzero(wanted).tolist():
            groups[self._first_equal_node[int(positions[row])]].append(row)
        for position, rows in groups.items():
            yield self._states[position], np.array(rows)

    @cached_property
    def _first_equal_node(self) -> Mapping[int, int]:
        first: dict[Hashable, int] = {}
        signatures = ((_signature(state), self._knows_hardware_use[state.node.root.name]) for state in self._states)
        return {position: first.setdefault(signature, position) for position, signature in enumerate(signatures)}


def _signature(state: HostState) -> Hashable:
    node = state.node
    tree = tuple((provider.traits, tuple(provider.inventories.items())) for provider in providers(node))
    return tree, tuple(state.free.values()), state.hardware, node.pci, node.unknown, node.numa_cells is None
