"""The writes to aggregates and traits that bear on some flavor, and what they make of each node.

A write that changes several keys or traits has parts, which can be sent at different times. Each part has a bit, so
that how far an apply has got is one int, which is called `done` throughout.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from typing import NamedTuple

from flavorctl.catalog.pinning import TENANT_KEY
from flavorctl.nova.names import fold
from flavorctl.nova.scheduler.node_index import union
from flavorctl.plan.guards.reservations import is_isolated, names_projects
from flavorctl.plan.ordering.prerequisites import ZONE
from flavorctl.plan.ordering.scheduler_inputs import LONGEST_VALUE, Relevance
from flavorctl.plan.ordering.version_sets import positions
from flavorctl.plan.values import Step

Values = Mapping[str, str | None]
Metadata = frozenset[tuple[str, str]]

_JOINING = ("add_host", "join_copy")
_MOST_PARTS_COMBINED = 3


class NodeChange(NamedTuple):
    values: Values
    adds: bool
    """Whether it is tried before the removals: it gives hosts something and takes nothing that a flavor may still
    match, or it takes a host out of an aggregate that is about to be reserved."""


@dataclass(eq=False)
class HostWrite:
    step: Step
    number: int
    """Its place among the steps that were given."""
    parts: Mapping[int, NodeChange]
    """By bit."""
    needs: int = 0
    """The parts of other writes that Nova wants before it."""

    def __post_init__(self) -> None:
        self.bits = union(self.parts)
        self.additions = union(bit for bit, part in self.parts.items() if part.adds)

    def values(self, bits: int) -> Values:
        return {key: value for bit, part in self.parts.items() if bit & bits for key, value in part.values.items()}

    def choices(self, done: int) -> Iterator[int]:
        """The parts that its next request could have, from all that are left down to single ones."""
        left = [bit for bit in self.parts if not bit & done]
        for size in range(len(left), 0, -1) if len(left) <= _MOST_PARTS_COMBINED else (len(left), 1):
            for chosen in combinations(left, size):
                # A key's interim value must not be left to come after its final one.
                keys = self.values(union(chosen)).keys()
                skipped = (bit for bit in left if bit < chosen[-1] and bit not in chosen)
                if all(keys.isdisjoint(self.parts[bit].values) for bit in skipped):
                    yield union(chosen)

    def request(self, bits: int, done: int) -> Step:
        """The step, cut down to those parts. Keys that bear on no flavor go with the first request."""
        if not self.step.values:
            return self.step
        in_parts = self.values(self.bits)
        others = {key: value for key, value in self.step.values.items() if key not in in_parts}
        return replace(self.step, values={**({} if done & self.bits else others), **self.values(bits)})


class NodeState(NamedTuple):
    """All that the scheduler reads of a node, apart from its hardware."""

    traits: frozenset[str]
    metadata: Metadata
    """Of the aggregates that hold it in Nova, which is what filters read."""
    placement_metadata: Metadata
    """Of the aggregates that hold it in Placement, which is what prefilters read."""
    metadata_anywhere: Metadata
    """Of all aggregates, for the keys that bear on every host."""


class HostWrites:
    def __init__(self, steps: Iterable[tuple[int, Step]], relevance: Relevance, *, in_parts: bool) -> None:
        """The steps come numbered, in an order that Nova accepts."""
        self._relevance, self._nodes = relevance, relevance.before.nodes
        self.writes: list[HostWrite] = []
        self._write_at: list[HostWrite] = []
        self._of_host: defaultdict[str, list[HostWrite]] = defaultdict(list)
        self._of_metadata: defaultdict[str, list[HostWrite]] = defaultdict(list)
        for number, step in steps:
            if parts := self._parts(step):
                if not in_parts:
                    parts = [NodeChange({key: value for part in parts for key, value in part.values.items()}, False)]
                write = HostWrite(step, number, {1 << len(self._write_at) + n: part for n, part in enumerate(parts)})
                self.writes.append(write)
                self._write_at += [write] * len(parts)
                (self._of_host[step.host] if step.host else self._of_metadata[step.name]).append(write)
        self.everything = (1 << len(self._write_at)) - 1
        self._metadata = cache(self._metadata_after)
        self._metadata_anywhere = cache(self._metadata_anywhere_after)
        self._index_nodes()

    def _parts(self, step: Step) -> list[NodeChange]:
        """None for a step that bears on no flavor."""
        if step.op == "set_traits":
            named = sorted(self._relevance.traits & step.values.keys())
            return [NodeChange({trait: step.values[trait]}, step.values[trait] is not None) for trait in named]
        if step.kind != "aggregate" or step.name not in self._relevance.aggregates:
            return []
        if step.host:
            return [
                NodeChange({}, step.op in _JOINING or (step.op == "remove_host" and self._becomes_reserved(step.name)))
            ]
        old = self._old_metadata(step.name)
        if step.op == "delete_aggregate":
            return [NodeChange(dict.fromkeys(old), False)] if old else []
        return list(self._metadata_parts({ZONE: step.target} if step.target else step.values, old))

    def _becomes_reserved(self, name: str) -> bool:
        """Whether the plan newly isolates an aggregate, or reserves it for projects.

        Hosts that leave such an aggregate should leave first. If the apply were cut short after the reservation, a
        rerun would take their departure for the opening of reserved hosts.
        """
        was, will_be = (end.aggregates.get(name) for end in (self._relevance.before, self._relevance.after))
        return bool(was and will_be and any(test(will_be) and not test(was) for test in (is_isolated, names_projects)))

    def _metadata_parts(self, values: Values, old: Mapping[str, str]) -> Iterator[NodeChange]:
        read = {fold(key) for key in values if self._relevance.is_read(key)}
        together: defaultdict[Hashable, dict[str, str | None]] = defaultdict(dict)
        for key, value in values.items():
            if fold(key) in read:  # two spellings of a key must be swapped in one request
                is_project = key.startswith(TENANT_KEY) and key != TENANT_KEY
                together[value is None if is_project else fold(key)][key] = value
        for group in together.values():
            # Filters take a list, so hosts can answer to both values while flavors and grants change over.
            listed = (key for key in group if key == TENANT_KEY or key in self._relevance.matched_keys)
            both = {key: f"{old[key]},{group[key]}" for key in listed if group[key] and key in old and key != ZONE}
            if both and max(map(len, both.values())) <= LONGEST_VALUE:
                yield NodeChange(both, True)
            yield NodeChange(group, old.keys().isdisjoint(group))

    def _old_metadata(self, name: str) -> Mapping[str, str]:
        aggregate = self._relevance.before.aggregates.get(name)
        return self._relevance.metadata_of(aggregate) if aggregate else {}

    def _index_nodes(self) -> None:
        relevance = self._relevance
        self._old_aggregates: defaultdict[str, set[str]] = defaultdict(set)
        for name in relevance.aggregates & relevance.before.aggregates.keys():
            for host in relevance.before.aggregates[name].hosts:
                self._old_aggregates[host].add(name)
        self._metadata_bits = {name: union(w.bits for w in writes) for name, writes in self._of_metadata.items()}
        for_every_host = [
            write
            for writes in self._of_metadata.values()
            for write in writes
            if any(map(relevance.is_read_for_every_host, write.values(write.bits)))
        ]
        self._bits_for_every_host = union(write.bits for write in for_every_host)
        self._own: list[list[HostWrite]] = []
        self.bearing_on: list[int] = []
        """For each node, the parts that can change its state."""
        self.nodes_of: dict[HostWrite, list[int]] = {write: [] for write in self.writes}
        for index, node in enumerate(self._nodes):
            of_host = self._of_host.get(node.host, ())
            own = [write for write in of_host if write.step.kind == "aggregate" or write.step.name == node.root.name]
            joined = (write.step.name for write in own if write.step.op in _JOINING)
            aggregates = self._old_aggregates[node.host].union(node.root.aggregates, joined)
            bearing = {*own, *for_every_host, *(w for name in aggregates for w in self._of_metadata.get(name, ()))}
            self._own.append(own)
            self.bearing_on.append(union(write.bits for write in bearing))
            for write in bearing:
                self.nodes_of[write].append(index)

    def nodes_changed_by(self, bits: int) -> set[int]:
        return {node for position in positions(bits) for node in self.nodes_of[self._write_at[position]]}

    def state(self, index: int, done: int) -> tuple[NodeState, set[str]]:
        """A node's state, and the names of the aggregates that hold it in Nova."""
        node = self._nodes[index]
        in_nova, in_placement = set(self._old_aggregates[node.host]), set(node.root.aggregates)
        traits = set(node.root.traits & self._relevance.traits)
        for write in self._own[index]:
            if not write.bits & done:
                continue
            if write.step.op == "set_traits":
                for trait, value in write.values(done).items():
                    (traits.discard if value is None else traits.add)(trait)
            else:
                for names in (in_nova, in_placement):
                    (names.add if write.step.op in _JOINING else names.discard)(write.step.name)
        metadata = self._joint_metadata(in_nova, done)
        in_copies = metadata if in_placement == in_nova else self._joint_metadata(in_placement, done)
        anywhere = self._metadata_anywhere(done & self._bits_for_every_host)
        return NodeState(frozenset(traits), metadata, in_copies, anywhere), in_nova

    def _joint_metadata(self, names: Iterable[str], done: int) -> Metadata:
        return frozenset().union(*(self._metadata(name, done & self._metadata_bits.get(name, 0)) for name in names))

    def _metadata_after(self, name: str, done: int) -> Metadata:
        values: dict[str, str | None] = dict(self._old_metadata(name))
        for write in self._of_metadata.get(name, ()):
            values |= write.values(done)
        return frozenset((key, value) for key, value in values.items() if value is not None)

    def _metadata_anywhere_after(self, done: int) -> Metadata:
        everything = self._joint_metadata(self._relevance.aggregates, done)
        return frozenset(item for item in everything if self._relevance.is_read_for_every_host(item[0]))


def add_needs(writes: Sequence[HostWrite], needs: Mapping[int, Iterable[int]]) -> None:
    """A write needs those that its step needs, also by way of steps that bear on no flavor."""
    by_number = {write.number: write for write in writes}
    up_to: dict[int, int] = {}
    for number, earlier in needs.items():
        up_to[number] = union(up_to[other] for other in earlier)
        if write := by_number.get(number):
            write.needs = up_to[number]
            up_to[number] |= write.bits
