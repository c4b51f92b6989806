"""A cloud's nodes, indexed so that a question is asked once for all the nodes that would answer it alike.

A set of nodes is an int with one bit for each. A check looks at one thing, such as the inventory of one class or the
values of one metadata key, so it needs only one node from each part of the fleet that differs in that thing. Indexes
are built on first use, and the marks of each check are kept.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cached_property, reduce
from itertools import compress
from operator import or_
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from flavorctl.model import Aggregate, Cloud, Node
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.settings.scheduler import SchedulerConfig

T = TypeVar("T")
H = TypeVar("H", bound=Hashable)

NodeSet: TypeAlias = int
"""A set of nodes, where bit N stands for the cloud's Nth node. Use `&`, `|` and `& ~` on it. 0 is the empty set."""

_BITS = bytes.maketrans(b"01", b"\0\1")


class Reject(NamedTuple):
    nodes: int
    why: Rejection | Callable[[int], Rejection]
    """A function is given the nodes that were still there to remove, and runs only for an explanation."""


class Undecided(NamedTuple):
    nodes: int
    reason: str


class Crash(NamedTuple):
    """A filter raises if one of these nodes reaches it."""

    nodes: int
    why: Rejection
    certain: bool = True


Verdict = Reject | Undecided | Crash


class StageVerdicts(NamedTuple):
    """A stage of scheduling, with its verdict on every node."""

    name: str
    marks: tuple[Verdict, ...]
    optional: bool = False


def union(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)


def refine(parts: Iterable[int], *partitions: Iterable[int]) -> list[int]:
    """The parts, split further by each of the partitions."""
    refined = list(parts)
    for partition in partitions:
        pieces = list(partition)
        if len(pieces) > 1:
            refined = [common for part in refined for piece in pieces if (common := part & piece)]
    return refined


class NodeIndex:
    def __init__(self, cloud: Cloud, config: SchedulerConfig) -> None:
        self.cloud = cloud
        self.config = config
        self.nodes = cloud.nodes
        self.all = (1 << len(cloud.nodes)) - 1
        self._kept: dict[Hashable, Any] = {}

    def once(self, function: Callable[..., T], *args: Hashable) -> T:
        """`function(self, *args)`, computed the first time only."""
        key = (function, args)
        if key not in self._kept:
            self._kept[key] = function(self, *args)
        return cast(T, self._kept[key])

    def marks(self, check: Callable[..., Iterable[Verdict]], *args: Hashable) -> tuple[Verdict, ...]:
        """What `check(self, *args)` yields, computed the first time only."""
        return self.once(_collect, check, args)

    def split(self, view: Callable[..., H], *args: Hashable) -> Mapping[H, int]:
        """The nodes, by the value of `view(node, *args)`."""
        return cast(Mapping[H, int], self.once(_split, view, args))

    def where(self, test: Callable[..., bool], *args: Hashable) -> int:
        return self.split(test, *args).get(True, 0)

    def sample(self, nodes: int) -> Node:
        return self.nodes[nodes.bit_length() - 1]

    def members(self, nodes: int) -> Iterator[Node]:
        return compress(self.nodes, f"{nodes:b}".encode().translate(_BITS)[::-1])

    def hosts(self, nodes: int) -> frozenset[str]:
        return self.once(_hosts, nodes)

    def names(self, nodes: int) -> frozenset[str]:
        return self.once(_names, nodes)

    def on_hosts(self, hosts: Iterable[str]) -> int:
        by_host = self.split(_host)
        return union(by_host.get(host, 0) for host in hosts)

    def in_aggregate(self, name: str) -> int:
        """The nodes that Nova's own list puts in an aggregate: what filters see."""
        return self.once(_in_aggregate, name)

    def in_placement(self, names: Iterable[str]) -> int:
        """The nodes that Placement's copy puts in any of the aggregates: what prefilters see."""
        return union(self._placement_copy.get(name, 0) for name in names)

    @cached_property
    def _placement_copy(self) -> Mapping[str, int]:
        copy: defaultdict[str, int] = defaultdict(int)
        for index, node in enumerate(self.nodes):
            for name in node.root.aggregates:
                copy[name] |= 1 << index
        return copy

    @cached_property
    def metadata(self) -> Mapping[str, Mapping[str, str]]:
        """Each metadata key, with its value in each aggregate that has it. The zone is such a key to Nova."""
        found: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for name, aggregate in self.cloud.aggregates.items():
            for key, value in _with_zone(aggregate).items():
                found[key][name] = value
        return dict(found)

    def values(self, key: str) -> Mapping[str, int]:
        """The nodes that have each value of a metadata key, cut at commas and trimmed as filters do."""
        return self.once(_values, key)

    def having(self, key: str) -> int:
        return self.once(_having, key)

    def holders(self, key: str, nodes: int) -> tuple[str, ...]:
        """The aggregates that give a metadata key to any of the nodes."""
        return tuple(sorted(name for name in self.metadata.get(key, ()) if self.in_aggregate(name) & nodes))

    def found(self, key: str, nodes: int) -> tuple[str, ...]:
        return tuple(sorted(value for value, holders in self.values(key).items() if holders & nodes))


def _collect(
    fleet: NodeIndex, check: Callable[..., Iterable[Verdict]], args: tuple[Hashable, ...]
) -> tuple[Verdict, ...]:
    return tuple(mark for mark in check(fleet, *args) if mark.nodes)


def _split(fleet: NodeIndex, view: Callable[..., Hashable], args: tuple[Hashable, ...]) -> dict[Hashable, int]:
    parts: defaultdict[Hashable, int] = defaultdict(int)
    for index, node in enumerate(fleet.nodes):
        parts[view(node, *args)] |= 1 << index
    return dict(parts)


def _host(node: Node) -> str:
    return node.host


def _hosts(fleet: NodeIndex, nodes: int) -> frozenset[str]:
    return frozenset([node.host for node in fleet.members(nodes)])


def _names(fleet: NodeIndex, nodes: int) -> frozenset[str]:
    return frozenset([node.root.name for node in fleet.members(nodes)])


def _in_aggregate(fleet: NodeIndex, name: str) -> int:
    return fleet.on_hosts(fleet.cloud.aggregates[name].hosts)


def _with_zone(aggregate: Aggregate) -> Mapping[str, str]:
    zone = aggregate.availability_zone
    return {**aggregate.metadata, "availability_zone": zone} if zone else aggregate.metadata


def _values(fleet: NodeIndex, key: str) -> dict[str, int]:
    values: defaultdict[str, int] = defaultdict(int)
    for name, text in fleet.metadata.get(key, {}).items():
        if nodes := fleet.in_aggregate(name):
            for piece in text.split(","):
                values[piece.strip()] |= nodes
    return dict(values)


def _having(fleet: NodeIndex, key: str) -> int:
    return union(fleet.values(key).values())
