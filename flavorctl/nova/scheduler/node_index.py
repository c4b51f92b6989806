"""A cloud's nodes, indexed so that a question is answered once for all the nodes that would answer it alike.

A check looks at one thing, such as the inventory of one class or the values of one metadata key. So it groups the
nodes by that thing, and judges each group as a whole. Each index is built on first use and then kept.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cached_property, reduce
from itertools import compress
from operator import or_
from typing import Any, Protocol, TypeAlias, TypeVar, cast

from flavorctl.model import Cloud, Node
from flavorctl.nova.metadata import metadata_with_zone, split_values
from flavorctl.nova.settings.scheduler import SchedulerConfig

T = TypeVar("T")
H = TypeVar("H", bound=Hashable)

NodeSet: TypeAlias = int
"""A set of nodes, where bit N stands for the cloud's Nth node. Use `&`, `|` and `& ~` on it. 0 is the empty set."""

_NOT_YET = object()
_DIGITS_TO_BYTES = bytes.maketrans(b"01", b"\0\1")


class _AboutNodes(Protocol):
    @property
    def nodes(self) -> NodeSet: ...


V = TypeVar("V", bound=_AboutNodes)


def union(sets: Iterable[NodeSet]) -> NodeSet:
    return reduce(or_, sets, 0)


def refine(parts: Iterable[NodeSet], *partitions: Iterable[NodeSet]) -> list[NodeSet]:
    """Split the parts further by each of the partitions."""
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
        self.all: NodeSet = (1 << len(cloud.nodes)) - 1
        self._results: dict[Hashable, Any] = {}
        self._verdicts: dict[Hashable, tuple[Any, ...]] = {}

    def once(self, function: Callable[..., T], *args: Hashable) -> T:
        """Return `function(self, *args)`, which is computed only the first time."""
        key = (function, args)
        if (result := self._results.get(key, _NOT_YET)) is _NOT_YET:
            result = self._results[key] = function(self, *args)
        return cast(T, result)

    def collect(self, check: Callable[..., Iterable[V]], *args: Hashable) -> tuple[V, ...]:
        """Return the verdicts of `check(self, *args)` that name some node. They are computed only the first time."""
        key = (check, args)
        if (verdicts := self._verdicts.get(key)) is None:
            verdicts = self._verdicts[key] = tuple([verdict for verdict in check(self, *args) if verdict.nodes])
        return verdicts

    def group_by(self, view: Callable[..., H], *args: Hashable) -> Mapping[H, NodeSet]:
        """Group the nodes by the value of `view(node, *args)`. Pass a named function, as it is the cache's key."""
        return cast(Mapping[H, NodeSet], self.once(_group_by, view, args))

    def where(self, test: Callable[..., bool], *args: Hashable) -> NodeSet:
        """Return the nodes for which `test(node, *args)` is true."""
        return self.group_by(test, *args).get(True, 0)

    def one_of(self, nodes: NodeSet) -> Node:
        return self.nodes[nodes.bit_length() - 1]

    def members(self, nodes: NodeSet) -> Iterator[Node]:
        return compress(self.nodes, f"{nodes:b}".encode().translate(_DIGITS_TO_BYTES)[::-1])

    def host_names(self, nodes: NodeSet) -> frozenset[str]:
        return self.once(_host_names, nodes)

    def node_names(self, nodes: NodeSet) -> frozenset[str]:
        return self.once(_node_names, nodes)

    def on_hosts(self, hosts: Iterable[str]) -> NodeSet:
        by_host = self.group_by(_host)
        return union(by_host.get(host, 0) for host in hosts)

    def in_aggregate(self, name: str) -> NodeSet:
        """Return the nodes whose host Nova lists in an aggregate. Filters go by this list."""
        return self.once(_in_aggregate, name)

    def in_placement_aggregates(self, names: Iterable[str]) -> NodeSet:
        """Return the nodes that Placement has in any of the aggregates. Prefilters go by Placement's lists."""
        return union(self._placement_aggregates.get(name, 0) for name in names)

    @cached_property
    def _placement_aggregates(self) -> Mapping[str, NodeSet]:
        members: defaultdict[str, NodeSet] = defaultdict(int)
        for position, node in enumerate(self.nodes):
            for name in node.root.aggregates:
                members[name] |= 1 << position
        return members

    @cached_property
    def metadata(self) -> Mapping[str, Mapping[str, str]]:
        """Each metadata key, with its value in each aggregate that has it. To Nova, the zone is such a key."""
        found: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for name, aggregate in self.cloud.aggregates.items():
            for key, value in metadata_with_zone(aggregate).items():
                found[key][name] = value
        return dict(found)

    def by_value(self, key: str) -> Mapping[str, NodeSet]:
        """Return the nodes that have each value of a metadata key. Values are cut at commas, as filters cut them."""
        return self.once(_by_value, key)

    def with_key(self, key: str) -> NodeSet:
        """Return the nodes that are in some aggregate with a metadata key."""
        return self.once(_with_key, key)

    def aggregates_with(self, key: str, nodes: NodeSet) -> tuple[str, ...]:
        """Return the aggregates that give a metadata key to any of the nodes."""
        return tuple(sorted(name for name in self.metadata.get(key, ()) if self.in_aggregate(name) & nodes))

    def values_on(self, key: str, nodes: NodeSet) -> tuple[str, ...]:
        """Return the values that a metadata key has on any of the nodes."""
        return tuple(sorted(value for value, holders in self.by_value(key).items() if holders & nodes))


def _group_by(index: NodeIndex, view: Callable[..., Hashable], args: tuple[Hashable, ...]) -> dict[Hashable, NodeSet]:
    groups: defaultdict[Hashable, NodeSet] = defaultdict(int)
    for position, node in enumerate(index.nodes):
        groups[view(node, *args)] |= 1 << position
    return dict(groups)


def _host(node: Node) -> str:
    return node.host


def _host_names(index: NodeIndex, nodes: NodeSet) -> frozenset[str]:
    return frozenset([node.host for node in index.members(nodes)])


def _node_names(index: NodeIndex, nodes: NodeSet) -> frozenset[str]:
    return frozenset([node.root.name for node in index.members(nodes)])


def _in_aggregate(index: NodeIndex, name: str) -> NodeSet:
    return index.on_hosts(index.cloud.aggregates[name].hosts)


def _by_value(index: NodeIndex, key: str) -> dict[str, NodeSet]:
    by_value: defaultdict[str, NodeSet] = defaultdict(int)
    for name, text in index.metadata.get(key, {}).items():
        if nodes := index.in_aggregate(name):
            for value in split_values(text):
                by_value[value] |= nodes
    return dict(by_value)


def _with_key(index: NodeIndex, key: str) -> NodeSet:
    return union(index.by_value(key).values())
