"""Add up how many more servers of a flavor fit on a set of nodes, and what no flavor can use there."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

from flavorctl.nova.scheduler.outcome import Outcome
from flavorctl.simulate.node_capacity import CapacityCounter
from flavorctl.simulate.node_room import NodeRoom


@dataclass(frozen=True, slots=True)
class FlavorCapacity:
    """The room for one flavor in one class, if no other flavor is booted meanwhile."""

    servers: int
    """How many more fit on the nodes that are known to accept the flavor."""
    exact: bool
    nodes: int
    """How many nodes are known to accept the flavor."""
    limits: Mapping[str, int]
    """Each thing that runs out first, with the number of nodes on which it does. The most common comes first."""
    lost_to_fragmentation: int
    """How many more Placement would take if everything that is free on those nodes were on one node."""
    left_over: Mapping[str, int]
    """What is still free after those servers, of the resource classes that the flavor takes."""
    undecided: Mapping[str, str]
    """The hosts that the model cannot judge, each with the reason."""
    undecided_at_most: int | None
    """The most servers that those hosts could add, or None if that is not known."""


@dataclass
class _NodeGroup:
    """Nodes that have the same room and that the same flavors reach."""

    room: NodeRoom
    names: list[str]
    blocked: set[str] = field(default_factory=set)
    """The resource classes that are taken by flavors which no longer fit here."""
    usable: set[str] = field(default_factory=set)
    """The resource classes that are taken by flavors which still fit here, or may."""


def group_equal_rooms(rooms: Iterable[NodeRoom]) -> list[list[NodeRoom]]:
    groups: defaultdict[Hashable, list[NodeRoom]] = defaultdict(list)
    for room in rooms:
        groups[room.signature].append(room)
    return list(groups.values())


class ReachedNodes:
    """The nodes of one class that one outcome names. Nodes with equal room are grouped, and counted only once."""

    def __init__(self, equal_rooms: Iterable[Sequence[NodeRoom]], outcome: Outcome) -> None:
        self._accepting: list[_NodeGroup] = []
        self._undecided: list[_NodeGroup] = []
        self._capacities: dict[CapacityCounter, FlavorCapacity] = {}
        self.undecided_hosts: dict[str, str] = {}
        for rooms in equal_rooms:
            if names := [room.node.root.name for room in rooms if room.node.root.name in outcome.nodes]:
                self._accepting.append(_NodeGroup(rooms[0], names))
            if nodes := [room.node for room in rooms if room.node.host in outcome.undecided]:
                self._undecided.append(_NodeGroup(rooms[0], [node.root.name for node in nodes]))
                self.undecided_hosts.update({node.host: outcome.undecided[node.host] for node in nodes})
        self.groups = [*self._accepting, *self._undecided]

    def capacity(self, counter: CapacityCounter) -> FlavorCapacity:
        """Count a request's servers. This also records what it can and cannot use, for `stranded_amounts`."""
        if counter not in self._capacities:
            self._capacities[counter] = self._count(counter)
        return self._capacities[counter]

    def _count(self, counter: CapacityCounter) -> FlavorCapacity:
        servers, servers_by_placement, exact = 0, 0, True
        limits, left_over = Counter[str](), Counter[str]()
        # Nodes that answer the fallback query supply other resource classes, so they are pooled apart from the rest.
        pools: dict[bool, tuple[Mapping[str, int], Counter[str]]] = {}
        for group in self._accepting:
            room, nodes = group.room, len(group.names)
            amounts, by_placement = counter.amounts(room), counter.by_placement(room)
            bound = counter.by_all_limits(room, by_placement)
            servers += bound.servers * nodes
            servers_by_placement += by_placement.servers * nodes
            exact &= bound.exact
            limits[bound.limit] += nodes
            if (query := counter.uses_fallback(room)) not in pools:
                pools[query] = amounts, Counter()
            _, pooled_free = pools[query]
            for name, amount in amounts.items():
                free = room.free.get(name, 0)
                pooled_free[name] += free * nodes
                left_over[name] += (free - bound.servers * amount) * nodes
            (group.usable if bound.servers else group.blocked).update(amounts)
        pooled = sum(min(free[name] // amount for name, amount in amounts.items()) for amounts, free in pools.values())
        return FlavorCapacity(
            servers=servers,
            exact=exact,
            nodes=limits.total(),
            limits=dict(limits.most_common()),
            lost_to_fragmentation=pooled - servers_by_placement,
            left_over=dict(left_over),
            undecided=self.undecided_hosts,
            undecided_at_most=self._most_on_undecided_nodes(counter),
        )

    def _most_on_undecided_nodes(self, counter: CapacityCounter) -> int | None:
        total: int | None = 0
        for group in self._undecided:
            most = counter.at_most(group.room)
            if most != 0:  # A resource is not stranded if a flavor may be able to use it.
                group.usable.update(counter.amounts(group.room))
            total = None if total is None or most is None else total + most * len(group.names)
        return total


def stranded_amounts(reached: Iterable[ReachedNodes]) -> dict[str, int]:
    """Sum what is free on nodes where some flavor would take it but none fits. Count every flavor first."""
    groups = [group for nodes in reached for group in nodes.groups]
    unusable = {
        (node, name): group.room.free.get(name, 0)
        for group in groups
        for name in group.blocked - group.usable
        for node in group.names
    }
    # One node is in a group of each outcome that names it, and a flavor of another outcome may still fit there.
    for group in groups if unusable else ():
        for node_and_name in product(group.names, group.usable):
            unusable.pop(node_and_name, None)
    stranded = Counter[str]()
    for (_, name), free in unusable.items():
        stranded[name] += free
    return dict(stranded)
