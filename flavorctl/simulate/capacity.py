"""How many more servers of each flavor fit in each node class, and whether its headroom holds."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Literal, NamedTuple

from flavorctl.catalog.declared import Catalog, NodeClass
from flavorctl.catalog.nodes import class_nodes, unclassed_nodes
from flavorctl.model import Cloud, Node
from flavorctl.nova.request import BootRequest, ResourceRequest, resource_request
from flavorctl.nova.scheduler.engine import Outcome, Scheduler
from flavorctl.simulate.node_room import LIMIT_FILTERS, CapacityCounter, Room, rooms
from flavorctl.simulate.resource_totals import ResourceTotals, stocks


@dataclass(frozen=True, slots=True)
class FlavorCapacity:
    """One flavor in one class, if no other flavor is booted meanwhile."""

    servers: int = 0
    """On the nodes that are known to accept it."""
    exact: bool = True
    nodes: int = 0
    """How many those are."""
    limits: Mapping[str, int] = field(default_factory=dict)
    """What runs out first, with the number of nodes on which it does; the commonest comes first."""
    fragmented: int = 0
    """How many more Placement would take if what is free on those nodes were in one place."""
    left_over: Mapping[str, int] = field(default_factory=dict)
    """What is still free there afterwards, of the resource classes that the flavor takes."""
    undecided: Mapping[str, str] = field(default_factory=dict)
    """Hosts, each with the reason."""
    undecided_at_most: int | None = None
    """The most that those could add. None is unknown."""


@dataclass(frozen=True, slots=True)
class ClassCapacity:
    node_class: NodeClass | None
    """None for the nodes that are in no class."""
    nodes: tuple[Node, ...]
    stocks: Mapping[str, ResourceTotals]
    stranded: Mapping[str, int]
    """What is free on nodes where flavors that take it may land, but none of them fits any more."""
    flavors: Mapping[str, FlavorCapacity]

    @property
    def headroom(self) -> float | None:
        return self.node_class.headroom if self.node_class else None

    @property
    def short(self) -> list[str]:
        """The resource classes of which less than the headroom is free."""
        return [name for name, s in self.stocks.items() if s.whole and s.free < s.to_keep(self.headroom or 0)]

    @property
    def verdict(self) -> Literal["holds", "broken", "undecided"] | None:
        if self.headroom is None:
            return None
        whole = all(stock.whole for stock in self.stocks.values())
        if self.short or (self.headroom and whole and not any(stock.free for stock in self.stocks.values())):
            return "broken"
        return "holds" if whole else "undecided"


def needs_servers(catalog: Catalog) -> bool:
    """Whether the running servers tell something that Placement's usage does not."""
    hardware = [c.hardware for c in catalog.node_classes.values() if c.hardware]
    limited = any(name in catalog.scheduler.enabled_filters for name in LIMIT_FILTERS)
    return limited or any(node.pci or any(cell.huge_pages for cell in node.numa_cells or ()) for node in hardware)


def capacity(catalog: Catalog, cloud: Cloud) -> list[ClassCapacity]:
    """Each class, and last the nodes that are in none, if there are any. Retired flavors are left out."""
    scheduler, left = Scheduler(cloud, catalog.scheduler), rooms(cloud, catalog.scheduler)
    packers: dict[Hashable, CapacityCounter] = {}
    asks = {}
    for name in dict.fromkeys([*catalog.flavors, *cloud.flavors]):
        declared = catalog.flavors.get(name)
        if name in cloud.flavors and not (declared and declared.retired):
            request = resource_request(BootRequest(cloud.flavors[name]), catalog.scheduler)
            if (key := _likeness(request)) not in packers:
                packers[key] = CapacityCounter(request, catalog.scheduler)
            outcome = scheduler.reach(cloud.flavors[name])
            asks[name] = _CountedRequest(packers[key], outcome, declared.node_classes if declared else ())
    members = class_nodes(catalog.node_classes, cloud)
    found = [_class_capacity(catalog.node_classes[name], nodes, left, asks) for name, nodes in members.items()]
    others = unclassed_nodes(cloud, members)
    return [*found, _class_capacity(None, others, left, asks)] if others else found


class _CountedRequest(NamedTuple):
    packer: CapacityCounter
    outcome: Outcome
    node_classes: tuple[str, ...]


@dataclass
class _AlikeNodes:
    """Nodes that are alike and that the same flavors reach, with what those flavors make of their resources."""

    left: Room
    names: list[str]
    wanted: set[str] = field(default_factory=set)
    usable: set[str] = field(default_factory=set)


class _ReachedNodes(NamedTuple):
    """The nodes of a class that one outcome names, those that are alike together."""

    sure: list[_AlikeNodes]
    unsure: list[_AlikeNodes]
    undecided: dict[str, str]


def _likeness(request: ResourceRequest) -> Hashable:
    groups = tuple((bool(g.suffix), frozenset(g.resources.items()), g.required, g.forbidden) for g in request.groups)
    guest, fallback = request.guest, request.fallback and _likeness(request.fallback)
    return groups, request.group_policy, guest.pinning, guest.cells, guest.page_size, guest.devices, fallback


def _class_capacity(
    node_class: NodeClass | None, nodes: Sequence[Node], left: Mapping[str, Room], asks: Mapping[str, _CountedRequest]
) -> ClassCapacity:
    kinds: dict[Hashable, list[Room]] = {}
    for node in (node for node in nodes if node.in_service):
        kinds.setdefault(left[node.root.name].likeness, []).append(left[node.root.name])
    # The scheduler gives equal outcomes as one object.
    reaches: dict[int, _ReachedNodes] = {}
    fits: dict[tuple[CapacityCounter, int], FlavorCapacity] = {}
    flavors = {}
    for name, (packer, outcome, own) in asks.items():
        if id(outcome) not in reaches:
            reaches[id(outcome)] = _reach(kinds.values(), outcome)
        reach = reaches[id(outcome)]
        if reach.sure or reach.unsure or (node_class and node_class.name in own):
            if (key := (packer, id(outcome))) not in fits:
                fits[key] = _fit(packer, reach)
            flavors[name] = fits[key]
    return ClassCapacity(node_class, tuple(nodes), stocks(nodes), _stranded(reaches.values()), flavors)


def _reach(kinds: Iterable[Sequence[Room]], outcome: Outcome) -> _ReachedNodes:
    reach = _ReachedNodes([], [], {})
    for alike in kinds:
        if sure := [one.node.root.name for one in alike if one.node.root.name in outcome.nodes]:
            reach.sure.append(_AlikeNodes(alike[0], sure))
        if unsure := [one.node for one in alike if one.node.host in outcome.undecided]:
            reach.unsure.append(_AlikeNodes(alike[0], [node.root.name for node in unsure]))
            reach.undecided.update({node.host: outcome.undecided[node.host] for node in unsure})
    return reach


def _fit(packer: CapacityCounter, reach: _ReachedNodes) -> FlavorCapacity:
    """Also notes on each part of `reach` what the request wants and can use there."""
    servers, placed, exact = 0, 0, True
    limits, left_over = Counter[str](), Counter[str]()
    pools: dict[int, tuple[Mapping[str, int], Counter[str]]] = {}  # two where some nodes answer the fallback query
    for part in reach.sure:
        amounts, times = packer.amounts(part.left), len(part.names)
        by_placement = packer.by_placement(part.left)
        bound = packer.beyond_placement(part.left, by_placement)
        servers += bound.servers * times
        placed += by_placement.servers * times
        exact &= bound.exact
        limits[bound.limit] += times
        if id(amounts) not in pools:
            pools[id(amounts)] = amounts, Counter()
        for name, amount in amounts.items():
            free = part.left.free.get(name, 0)
            pools[id(amounts)][1][name] += free * times
            left_over[name] += (free - bound.servers * amount) * times
        (part.usable if bound.servers else part.wanted).update(amounts)
    pooled = sum(min(free[name] // amount for name, amount in amounts.items()) for amounts, free in pools.values())
    nodes, commonest = limits.total(), dict(limits.most_common())
    possible = _possible(packer, reach.unsure)
    return FlavorCapacity(servers, exact, nodes, commonest, pooled - placed, dict(left_over), reach.undecided, possible)


def _possible(packer: CapacityCounter, unsure: Sequence[_AlikeNodes]) -> int | None:
    numbers = [packer.at_most(part.left) for part in unsure]
    for part, number in zip(unsure, numbers, strict=True):
        if number != 0:  # nothing is called stranded that a flavor may be able to use
            part.usable.update(packer.amounts(part.left))
    if None in numbers:
        return None
    return sum((number or 0) * len(part.names) for part, number in zip(unsure, numbers, strict=True))


def _stranded(reaches: Iterable[_ReachedNodes]) -> dict[str, int]:
    parts = [part for reach in reaches for part in (*reach.sure, *reach.unsure)]
    idle = {(node, name): p.left.free.get(name, 0) for p in parts for name in p.wanted - p.usable for node in p.names}
    for part in parts if idle else ():
        for key in product(part.names, part.usable):
            idle.pop(key, None)
    stranded = Counter[str]()
    for (_, name), free in idle.items():
        stranded[name] += free
    return dict(stranded)
