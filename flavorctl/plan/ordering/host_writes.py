"""Pick out the host writes of a plan, cut them into parts, and work out each node's state once some parts are done.

A write that changes several keys or traits has several parts, which can be sent at different times. Each part has one
bit. So a single int says how far an apply has got, and it is called `done` throughout this package.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

from msgspec.structs import replace

from flavorctl.access import is_isolated, is_reserved_for_projects
from flavorctl.nova.metadata import TENANT_KEY, ZONE_KEY, is_tenant_key, split_values
from flavorctl.nova.names import fold
from flavorctl.nova.scheduler.node_index import union
from flavorctl.plan.ordering.scheduler_inputs import MAX_VALUE_LENGTH, SchedulerInputs
from flavorctl.plan.ordering.version_sets import bit_positions
from flavorctl.plan.steps import (
    AddHost,
    CreateAggregate,
    DeleteAggregate,
    JoinPlacementAggregate,
    RemoveHost,
    SetMetadata,
    SetTraits,
    Step,
    host_of,
)

PartSet = int
WrittenValues = Mapping[str, str | None]
"""Metadata keys or traits with their new values. None removes one."""
Metadata = frozenset[tuple[str, str]]
"""The keys and values of several aggregates together."""

_JOINING_STEPS = (AddHost, JoinPlacementAggregate)
# While a write has more parts left than this, they are tried only all together and one by one.
_MAX_PARTS_TO_COMBINE = 3


def is_interim_metadata(value: str, one_end: str | None, other_end: str | None) -> bool:
    """Tell whether an apply may give a key this value between the two ends: a list of the values of both."""
    if one_end is None or other_end is None:
        return False
    return set(split_values(value)) == {*split_values(one_end), *split_values(other_end)}


class WritePart(NamedTuple):
    values: WrittenValues
    is_addition: bool
    """Additions are tried before removals. A part is an addition if it gives hosts something and takes away nothing
    that a flavor may still match. So is taking a host out of an aggregate that is about to be reserved."""


class HostWrite:
    def __init__(self, step: Step, number: int, parts: Mapping[PartSet, WritePart]) -> None:
        """`parts` has each part under its bit."""
        self.step, self.parts = step, parts
        self.number = number
        """The number that the step was given with."""
        self.host, self.locks = host_of(step), step.locks
        self.all_parts: PartSet = union(parts)
        self.additions: PartSet = union(bit for bit, part in parts.items() if part.is_addition)
        self.needs: PartSet = 0
        """The parts of other writes that must be done before this write starts."""

    def remaining(self, done: PartSet) -> PartSet:
        return self.all_parts & ~done

    def values(self, parts: PartSet) -> WrittenValues:
        return {key: value for bit, part in self.parts.items() if bit & parts for key, value in part.values.items()}

    def next_requests(self, done: PartSet) -> Iterator[PartSet]:
        """Yield the sets of parts that the next request could send, from all that remain down to single ones."""
        remaining = [bit for bit in self.parts if not bit & done]
        sizes = range(len(remaining), 0, -1) if len(remaining) <= _MAX_PARTS_TO_COMBINE else (len(remaining), 1)
        for size in sizes:
            for chosen in combinations(remaining, size):
                # If a key's interim value were skipped here, it would later overwrite the key's final value.
                keys = self.values(union(chosen)).keys()
                skipped = (bit for bit in remaining if bit < chosen[-1] and bit not in chosen)
                if all(keys.isdisjoint(self.parts[bit].values) for bit in skipped):
                    yield union(chosen)

    def step_for(self, parts: PartSet, done: PartSet) -> Step:
        """Return the step that sends only these parts. Keys that affect no flavor go with the first request."""
        if not isinstance(self.step, SetTraits | SetMetadata):
            return self.step
        in_some_part, is_first = self.values(self.all_parts), not done & self.all_parts
        others = {key: value for key, value in self.step.values.items() if is_first and key not in in_some_part}
        return replace(self.step, values={**others, **self.values(parts)})


class NodeState(NamedTuple):
    """Everything that the scheduler reads of a node, apart from its hardware."""

    traits: frozenset[str]
    metadata: Metadata
    """Filters read this. It comes from the aggregates that hold the node's host in Nova."""
    placement_metadata: Metadata
    """Prefilters read this. It comes from the aggregates that hold the node in Placement."""
    global_metadata: Metadata
    """This comes from all aggregates, and has only the keys that affect every host."""


class HostWrites:
    """All host writes of a plan. A node is known by its position in the cloud's list of nodes."""

    def __init__(self, steps: Iterable[tuple[int, Step]], inputs: SchedulerInputs, *, in_parts: bool) -> None:
        """The steps come with their numbers, in an order that Nova accepts. Without `in_parts`, each is one part."""
        self._inputs, self._nodes = inputs, inputs.before.nodes
        self.writes: list[HostWrite] = []
        self._write_at_position: list[HostWrite] = []
        self._writes_to_host: defaultdict[str, list[HostWrite]] = defaultdict(list)
        self._writes_to_metadata: defaultdict[str, list[HostWrite]] = defaultdict(list)
        for number, step in steps:
            if parts := self._parts_of(step):
                if not in_parts:
                    parts = [WritePart({key: value for part in parts for key, value in part.values.items()}, False)]
                numbered_parts = enumerate(parts, start=len(self._write_at_position))
                write = HostWrite(step, number, {1 << position: part for position, part in numbered_parts})
                self.writes.append(write)
                self._write_at_position += [write] * len(parts)
                (self._writes_to_host[write.host] if write.host else self._writes_to_metadata[step.name]).append(write)
        self.all_parts: PartSet = (1 << len(self._write_at_position)) - 1
        self._metadata = cache(self._work_out_metadata)
        self._global_metadata = cache(self._work_out_global_metadata)
        self._index_nodes()

    def _parts_of(self, step: Step) -> list[WritePart]:
        """Return no parts for a step that affects no flavor."""
        if isinstance(step, SetTraits):
            traits = sorted(self._inputs.traits & step.values.keys())
            return [WritePart({trait: step.values[trait]}, step.values[trait] is not None) for trait in traits]
        if step.kind != "aggregate" or step.name not in self._inputs.aggregates:
            return []
        match step:
            case CreateAggregate():
                return list(self._metadata_parts(step.name, {ZONE_KEY: step.zone} if step.zone else {}))
            case SetMetadata():
                return list(self._metadata_parts(step.name, step.values))
            case DeleteAggregate():
                old = self._old_metadata(step.name)
                return [WritePart(dict.fromkeys(old), is_addition=False)] if old else []
            case RemoveHost():
                return [WritePart({}, is_addition=self._becomes_reserved(step.name))]
        return [WritePart({}, is_addition=isinstance(step, _JOINING_STEPS))]

    def _becomes_reserved(self, aggregate: str) -> bool:
        """Tell whether the plan newly isolates an aggregate, or newly reserves it for projects.

        Hosts that leave such an aggregate should leave first. If the apply were interrupted after the reservation, a
        rerun would take their departure for the opening of reserved hosts.
        """
        old, new = (end.aggregates.get(aggregate) for end in (self._inputs.before, self._inputs.after))
        if old is None or new is None:
            return False
        return any(reserves(new) and not reserves(old) for reserves in (is_isolated, is_reserved_for_projects))

    def _metadata_parts(self, aggregate: str, values: WrittenValues) -> Iterator[WritePart]:
        """Each key is a part, except that all added suffixed tenant keys are one part, and all deleted ones another."""
        old = self._old_metadata(aggregate)
        read = {fold(key) for key in values if self._inputs.is_read(key)}
        groups: defaultdict[Hashable, dict[str, str | None]] = defaultdict(dict)
        for key, value in values.items():
            if fold(key) in read:  # Two spellings of one key must be swapped in the same request.
                is_suffixed_tenant_key = is_tenant_key(key) and key != TENANT_KEY
                groups[value is None if is_suffixed_tenant_key else fold(key)][key] = value
        for group in groups.values():
            # Filters read a value as a list, so a key can be "old,new" while flavors and grants change over.
            lists = (key for key in group if key == TENANT_KEY or key in self._inputs.matched_metadata_keys)
            interim = {
                key: f"{old[key]},{group[key]}" for key in lists if group[key] and key in old and key != ZONE_KEY
            }
            if interim and max(map(len, interim.values())) <= MAX_VALUE_LENGTH:
                yield WritePart(interim, is_addition=True)
            yield WritePart(group, is_addition=old.keys().isdisjoint(group))

    def _old_metadata(self, name: str) -> Mapping[str, str]:
        aggregate = self._inputs.before.aggregates.get(name)
        return self._inputs.metadata_of(aggregate) if aggregate else {}

    def _index_nodes(self) -> None:
        """Work out which writes can change which nodes."""
        inputs = self._inputs
        self._old_aggregates_of_host: defaultdict[str, set[str]] = defaultdict(set)
        for name in inputs.aggregates & inputs.before.aggregates.keys():
            for host in inputs.before.aggregates[name].hosts:
                self._old_aggregates_of_host[host].add(name)
        self._metadata_parts_of = {name: _all_parts(writes) for name, writes in self._writes_to_metadata.items()}
        global_writes = [
            write
            for writes in self._writes_to_metadata.values()
            for write in writes
            if any(map(inputs.affects_every_host, write.values(write.all_parts)))
        ]
        self._global_parts = _all_parts(global_writes)
        self._writes_to_node: list[list[HostWrite]] = []
        """For each node, the writes to its own traits and to its host's memberships."""
        self.parts_affecting: list[PartSet] = []
        """For each node, the parts that can change its state."""
        self.nodes_affected_by: dict[HostWrite, list[int]] = {write: [] for write in self.writes}
        for position, node in enumerate(self._nodes):
            to_host = self._writes_to_host.get(node.host, ())
            direct = [write for write in to_host if write.step.kind == "aggregate" or write.step.name == node.root.name]
            joined = (write.step.name for write in direct if isinstance(write.step, _JOINING_STEPS))
            aggregates = self._old_aggregates_of_host[node.host].union(node.root.aggregates, joined)
            indirect = (write for name in aggregates for write in self._writes_to_metadata.get(name, ()))
            affecting = {*direct, *indirect, *global_writes}
            self._writes_to_node.append(direct)
            self.parts_affecting.append(_all_parts(affecting))
            for write in affecting:
                self.nodes_affected_by[write].append(position)

    def nodes_changed_by(self, parts: PartSet) -> set[int]:
        writes = (self._write_at_position[position] for position in bit_positions(parts))
        return {node for write in writes for node in self.nodes_affected_by[write]}

    def state(self, position: int, done: PartSet) -> tuple[NodeState, set[str]]:
        """Return a node's state once these parts are done, and the aggregates that then hold its host in Nova."""
        node = self._nodes[position]
        in_nova, in_placement = set(self._old_aggregates_of_host[node.host]), set(node.root.aggregates)
        traits = set(node.root.traits & self._inputs.traits)
        for write in self._writes_to_node[position]:
            if not write.all_parts & done:
                continue
            if isinstance(write.step, SetTraits):
                for trait, value in write.values(done).items():
                    (traits.discard if value is None else traits.add)(trait)
            else:
                for aggregates in (in_nova, in_placement):
                    (aggregates.add if isinstance(write.step, _JOINING_STEPS) else aggregates.discard)(write.step.name)
        metadata = self._combined_metadata(in_nova, done)
        placement_metadata = metadata if in_placement == in_nova else self._combined_metadata(in_placement, done)
        global_metadata = self._global_metadata(done & self._global_parts)
        return NodeState(frozenset(traits), metadata, placement_metadata, global_metadata), in_nova

    def _combined_metadata(self, aggregates: Iterable[str], done: PartSet) -> Metadata:
        # Masking `done` down to the aggregate's own parts lets the cache answer nearly every call.
        return frozenset().union(
            *(self._metadata(name, done & self._metadata_parts_of.get(name, 0)) for name in aggregates)
        )

    def _work_out_metadata(self, aggregate: str, done: PartSet) -> Metadata:
        values: dict[str, str | None] = dict(self._old_metadata(aggregate))
        for write in self._writes_to_metadata.get(aggregate, ()):
            values |= write.values(done)
        return frozenset((key, value) for key, value in values.items() if value is not None)

    def _work_out_global_metadata(self, done: PartSet) -> Metadata:
        metadata = self._combined_metadata(self._inputs.aggregates, done)
        return frozenset((key, value) for key, value in metadata if self._inputs.affects_every_host(key))


def _all_parts(writes: Iterable[HostWrite]) -> PartSet:
    return union(write.all_parts for write in writes)


def add_prerequisites(writes: Sequence[HostWrite], needs: Mapping[int, Iterable[int]]) -> None:
    """Set each write's `needs` from those of its step, also through steps in between that are no host writes.

    `needs` has the steps' numbers, and lists each step after those that it needs.
    """
    by_number = {write.number: write for write in writes}
    done_after: dict[int, PartSet] = {}
    for number, needed in needs.items():
        done_after[number] = union(done_after[earlier] for earlier in needed)
        if write := by_number.get(number):
            write.needs = done_after[number]
            done_after[number] |= write.all_parts
