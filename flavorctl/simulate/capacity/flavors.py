"""Add up how many more servers of a flavor fit in each node class, and what no flavor can use there."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from flavorctl.nova.request import ResourceRequest
from flavorctl.nova.scheduler.outcome import Outcome
from flavorctl.simulate.capacity.child_providers import needs_of
from flavorctl.simulate.capacity.nodes import Amounts, NodeCounter, Source
from flavorctl.simulate.host_table import Mask, Positions
from flavorctl.simulate.simulator import Simulator


@dataclass
class FlavorSums:
    """The room for one request in every class. Each array has an entry for each class."""

    outcome: Outcome
    nodes: Amounts
    servers: Amounts
    inexact_nodes: Amounts
    lost: Amounts
    undecided_nodes: Amounts
    undecided_at_most: Amounts
    undecided_of_unknown_size: Amounts
    limits: dict[str, Amounts] = field(default_factory=dict)
    left_over: list[tuple[Amounts, dict[str, Amounts]]] = field(default_factory=list)
    """For each query to Placement, the number of nodes that answer it and what is left of its resource classes."""


@dataclass(slots=True)
class FlavorCapacity:
    """The room for one flavor in one class, if no other flavor is booted meanwhile.

    A large cloud has hundreds of thousands of these, and text shows few. So each figure is looked up when it is read.
    """

    _sums: FlavorSums
    _class: int
    _hosts: frozenset[str]

    @property
    def servers(self) -> int:
        """How many more fit on the nodes that are known to accept the flavor."""
        return self._sums.servers.item(self._class)

    @property
    def fit(self) -> int | None:
        """This is `servers`, or None if the flavor has only undecided hosts."""
        return None if self._sums.undecided_nodes.item(self._class) and not self.nodes else self.servers

    @property
    def exact(self) -> bool:
        """This is False if fewer servers may fit."""
        return not self._sums.inexact_nodes.item(self._class)

    @property
    def nodes(self) -> int:
        """How many nodes are known to accept the flavor."""
        return self._sums.nodes.item(self._class)

    @property
    def limits(self) -> list[str]:
        """The things that run out first on some node. The most common comes first."""
        nodes = {name: each.item(self._class) for name, each in self._sums.limits.items()}
        return sorted(filter(nodes.get, nodes), key=lambda name: -nodes[name])

    @property
    def lost_to_fragmentation(self) -> int:
        """How many more Placement would take if all that the flavor can use on those nodes were in one place."""
        return self._sums.lost.item(self._class)

    @property
    def left_over(self) -> dict[str, int]:
        """What is still free after those servers, of the resources that the flavor takes."""
        left: dict[str, int] = {}
        for nodes, amounts in self._sums.left_over:
            for name, each in amounts.items() if nodes.item(self._class) else ():
                left[name] = left.get(name, 0) + each.item(self._class)
        return left

    @property
    def undecided(self) -> list[str]:
        """The hosts that the model cannot judge."""
        if not self._sums.undecided_nodes.item(self._class):
            return []
        return sorted(filter(self._sums.outcome.undecided.__contains__, self._hosts))

    @property
    def undecided_at_most(self) -> int | None:
        """The most servers that those hosts could add, or None if that is not known."""
        if self._sums.undecided_of_unknown_size.item(self._class):
            return None
        return self._sums.undecided_at_most.item(self._class)


class FlavorCounter:
    """Counts requests in all classes at once. A node may be in several classes."""

    def __init__(self, sim: Simulator, members: Sequence[Sequence[int]]) -> None:
        """`members` has the positions of each class's nodes."""
        self._table, self._nodes, self._class_count = sim.table, NodeCounter(sim), len(members)
        self._positions = np.array([position for positions in members for position in positions], dtype=np.intp)
        self._classes = np.repeat(np.arange(len(members)), list(map(len, members)) or 0)
        self._sums: dict[Hashable, FlavorSums] = {}
        self._wanted: defaultdict[Source, Mask] = defaultdict(lambda: sim.table.on_hosts(()))
        """The nodes on which some flavor would take from each provider, if they were empty."""
        self._usable: defaultdict[Source, Mask] = defaultdict(lambda: sim.table.on_hosts(()))
        """The nodes on which such a flavor still fits, or may."""

    def count(self, request: ResourceRequest, outcome: Outcome) -> FlavorSums:
        """`outcome` is the scheduler's answer to the request on empty hosts."""
        key = (_signature(request), outcome)
        if key not in self._sums:
            sums = self._sums[key] = FlavorSums(outcome, *np.zeros((7, self._class_count), dtype=np.int64))
            reached, certain = self._table.reached_by(outcome)
            may_accept = self._table.on_hosts(())
            may_accept[reached] = True
            for query, answers in self._nodes.queries(request, self._positions):
                if not query.resources:
                    continue
                if (accepting := answers & certain[self._positions]).any():
                    self._add_accepting(sums, query, self._positions[accepting], self._classes[accepting])
                if outcome.undecided and (undecided := answers & ~accepting & may_accept[self._positions]).any():
                    self._add_undecided(sums, query, self._positions[undecided], self._classes[undecided])
        return self._sums[key]

    def free(self) -> dict[str, Amounts]:
        """Return what each class has free of each resource class."""
        return self._by_resource_class(dict(self._nodes.free))

    def stranded(self) -> dict[str, Amounts]:
        """Return what is free where some flavor would take it, but none fits. Count every flavor first."""
        unusable = {source: wanted & ~self._usable[source] for source, wanted in self._wanted.items()}
        return self._by_resource_class({source: self._nodes.free[source] * each for source, each in unusable.items()})

    def _by_resource_class(self, by_source: dict[Source, Amounts]) -> dict[str, Amounts]:
        totals: dict[str, Amounts] = {}
        for (name, _), amounts in by_source.items():
            totals[name] = self._sum(self._classes, amounts[self._positions]) + totals.get(name, 0)
        return totals

    def _sum(self, classes: Positions, values: Amounts | Mask | None = None) -> Amounts:
        """Add up the values of each class, or without values count its nodes."""
        return np.bincount(classes, values, self._class_count).astype(np.int64)

    def _add_accepting(
        self, sums: FlavorSums, query: ResourceRequest, positions: Positions, classes: Positions
    ) -> None:
        counts = self._nodes.count(query, positions)
        nodes, servers = self._sum(classes), self._sum(classes, counts.servers)
        sums.nodes += nodes
        sums.servers += servers
        sums.inexact_nodes += self._sum(classes, ~counts.exact)
        for index, name in enumerate(counts.limit_names):
            sums.limits[name] = self._sum(classes, counts.limits == index) + sums.limits.get(name, 0)
        needs = needs_of(query)
        free = {need: self._sum(classes, counts.free[need]) for need in needs}
        in_one_place: NDArray[np.int64] = np.min([free[need] // amount for need, amount in needs.items()], axis=0)
        sums.lost += in_one_place - self._sum(classes, counts.by_placement)
        left_over = {need.resource_class: free[need] - servers * needs[need] for need in needs if not need.traits}
        sums.left_over.append((nodes, left_over))
        fits = counts.servers > 0
        for source, draws_on_it in counts.sources.items():
            self._wanted[source][positions[draws_on_it]] = True
            self._usable[source][positions[draws_on_it & fits]] = True

    def _add_undecided(
        self, sums: FlavorSums, query: ResourceRequest, positions: Positions, classes: Positions
    ) -> None:
        most, is_unknown = self._nodes.at_most(query, positions)
        sums.undecided_nodes += self._sum(classes)
        sums.undecided_at_most += self._sum(classes, np.where(is_unknown, 0, most))
        sums.undecided_of_unknown_size += self._sum(classes, is_unknown)
        amounts = query.resources
        for source in [source for source in self._nodes.free if source[0] in amounts]:
            self._usable[source][positions[is_unknown | (most > 0)]] = True


def _signature(request: ResourceRequest) -> Hashable:
    """Requests with equal signatures fit equally often on any node."""
    groups = tuple(
        (bool(group.suffix), frozenset(group.resources.items()), group.required, group.forbidden)
        for group in request.groups
    )
    guest, fallback = request.guest, request.fallback and _signature(request.fallback)
    return groups, request.group_policy, guest.pinning, guest.cells, guest.page_size, guest.devices, fallback
