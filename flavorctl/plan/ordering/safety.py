"""Find the versions that violate a guarantee, either in one state of the hosts or at any point of a stage."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal, NamedTuple

from flavorctl.nova.metadata import required_traits
from flavorctl.nova.scheduler.node_index import union
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.plan.ordering.flavor_versions import FlavorVersions
from flavorctl.plan.ordering.host_writes import HostWrite, HostWrites, PartSet
from flavorctl.plan.ordering.node_acceptance import (
    UNNAMED_PROJECT,
    NodeAcceptance,
    ProjectBits,
    versions_fitting_hardware,
)
from flavorctl.plan.ordering.scheduler_inputs import SchedulerInputs
from flavorctl.plan.ordering.version_sets import VersionIndex, VersionSet

ViolationKind = Literal["no_host", "wrong_host", "reserved_host"]
WORST_FIRST: tuple[ViolationKind, ...] = ("reserved_host", "wrong_host", "no_host")
"""Having no host is the mildest violation: a failed boot can be tried again, but a misplaced server stays."""


class Violations(NamedTuple):
    """The versions that commit each kind of violation."""

    no_host: VersionSet = 0
    wrong_host: VersionSet = 0
    """For some project, these reach a host that they reach at neither end. This leaves out reserved hosts."""
    reserved_host: VersionSet = 0
    """These reach a reserved host that is closed to the flavor, or to the project, at both ends."""

    def of_kind(self, kind: ViolationKind) -> VersionSet:
        return self[self._fields.index(kind)]

    def with_kind(self, kind: ViolationKind, versions: VersionSet) -> "Violations":
        return self._replace(**{kind: versions})

    def beyond(self, tolerated: "Violations") -> VersionSet:
        """Return the versions that have a violation which is not tolerated."""
        return union(found & ~allowed for found, allowed in zip(self, tolerated, strict=True))


NO_VIOLATIONS = Violations()


def combined(violations: Iterable[Violations]) -> Violations:
    return Violations(*map(union, zip(*violations, strict=True)))


class SafetyChecker:
    """Follows the hosts from one state to another, and checks again only the nodes that differ between the two."""

    def __init__(self, index: VersionIndex, host_writes: HostWrites, inputs: SchedulerInputs) -> None:
        self.index, self.host_writes = index, host_writes
        fitting = versions_fitting_hardware(index, inputs)
        self._checkers = [_ConfigChecker(index, host_writes, inputs, fitting, config) for config in inputs.configs]
        self._in_use = union(
            index.all_of(flavor)
            for flavor in index.flavors
            if flavor.name not in inputs.declarations.retired and _keeps_users(flavor)
        )
        self._done: PartSet = 0
        self._stage_parts_by_lock: defaultdict[tuple[str, str], PartSet] = defaultdict(int)
        self._stage_nodes: dict[int, _NodeDuringStage] = {}

    def move_to(self, done: PartSet) -> Violations:
        """Return the violations once exactly these parts are done. This also begins an empty stage in that state."""
        for node in self.host_writes.nodes_changed_by(done ^ self._done).union(self._stage_nodes):
            for checker in self._checkers:
                checker.record(node, checker.check_node(node, done))
        self._done, self._stage_nodes = done, {}
        self._stage_parts_by_lock.clear()
        return self.violations()

    def add_to_stage(self, write: HostWrite, parts: PartSet, max_states: int) -> bool:
        """Add a request to the stage, and check every further state that a node can then pass through.

        Requests that share a lock keep their order. Of the others, a node may have seen any subset. Return False if
        that gives some node more than `max_states` states. The caller must then call `move_to` before going on.
        """
        earlier = union(self._stage_parts_by_lock[lock] for lock in write.locks)
        for lock in write.locks:
            self._stage_parts_by_lock[lock] |= parts
        for node in self.host_writes.nodes_affected_by[write]:
            affecting = self.host_writes.parts_affecting[node]
            if node not in self._stage_nodes:
                at_start = [checker.check_node(node, self._done) for checker in self._checkers]
                self._stage_nodes[node] = _NodeDuringStage({self._done & affecting}, at_start)
            states, results = self._stage_nodes[node]
            new_states = [done | parts for done in states if not earlier & affecting & ~done]
            states.update(new_states)
            if len(states) > max_states:
                return False
            for number, checker in enumerate(self._checkers):
                for done in new_states:
                    results[number] = results[number].worst_case_with(checker.check_node(node, done))
                checker.record(node, results[number])
        return True

    def violations(self) -> Violations:
        """Return the violations at any point of the stage. A version has a host only if one node keeps accepting it."""
        found = combined(checker.violations() for checker in self._checkers)
        return found._replace(no_host=found.no_host & self._in_use)


def _keeps_users(flavor: FlavorVersions) -> bool:
    """A private flavor needs no host during the apply if all its grants are given, revoked or exchanged."""
    old, new = flavor.old, flavor.new
    if new is None or old.public or new.public or old.projects == new.projects:
        return True
    return not old.projects.isdisjoint(new.projects)


class _NodeResult(NamedTuple):
    """The versions that one node accepts, and those of them for which that is a violation."""

    accepted: VersionSet
    wrong_host: VersionSet
    reserved_host: VersionSet

    def worst_case_with(self, other: "_NodeResult") -> "_NodeResult":
        """For a node that may be in either state, keep what it surely accepts and every violation that it may allow."""
        return _NodeResult(
            self.accepted & other.accepted, self.wrong_host | other.wrong_host, self.reserved_host | other.reserved_host
        )


class _NodeDuringStage(NamedTuple):
    states: set[PartSet]
    """Each value that `done` may have during the stage, cut down to the parts that affect this node."""
    results: list[_NodeResult]
    """The worst case over those states, under each scheduler configuration."""


class _NodeAtEnds(NamedTuple):
    """What one node allows before the apply and after it. A flavor that reaches it is here with all its versions."""

    flavors_before: VersionSet
    flavors_after: VersionSet
    projects_before: ProjectBits
    projects_after: ProjectBits
    is_reserved: bool


class _VersionsByProjects(NamedTuple):
    """Versions, sorted by the projects that they would let onto one node in some state."""

    allowed_before: VersionSet
    """Each of those projects could use both the flavor and the node before the apply."""
    allowed_after: VersionSet
    """Each of those projects can use both after the apply."""
    allowed_at_either_end: VersionSet
    """Each of those projects can use both at one end or the other."""
    with_outsiders: VersionSet
    """The node admits one of those projects at neither end."""


class _ConfigChecker:
    """Checks nodes against what the two ends of the plan allow, under one scheduler configuration."""

    def __init__(
        self,
        index: VersionIndex,
        host_writes: HostWrites,
        inputs: SchedulerInputs,
        fitting: Sequence[VersionSet],
        config: SchedulerConfig,
    ) -> None:
        self._index, self._host_writes, self._fitting = index, host_writes, fitting
        self._acceptance = NodeAcceptance(index, inputs, config)
        users_of = self._acceptance.users_of
        self._by_users = index.grouped_by(
            lambda flavor, version: (users_of(flavor.old), users_of(flavor.new), users_of(version))
        )
        self._versions_by_projects = cache(self._sort_by_projects)
        names = [node.root.name for node in inputs.before.nodes]
        exclusive = set[str]().union(*inputs.exclusive_nodes_before.values(), *inputs.exclusive_nodes_after.values())
        self._ends = [self._node_at_ends(node, name in exclusive) for node, name in enumerate(names)]
        had_a_host = union(ends.flavors_before for ends in self._ends)
        self._needing_a_host = had_a_host & union(ends.flavors_after for ends in self._ends)
        self._kept_out = self._kept_out_of_classes(inputs, {name: node for node, name in enumerate(names)})
        results = [self.check_node(node, 0) for node in range(len(names))]
        self._unions = [_UnionTree([result[field] for result in results]) for field in range(len(_NodeResult._fields))]
        """Each field of `_NodeResult`, over all nodes."""

    def _node_at_ends(self, node: int, is_exclusive: bool) -> _NodeAtEnds:
        states = [self._host_writes.state(node, done)[0] for done in (0, self._host_writes.all_parts)]
        before, after = map(self._acceptance.accepted, states)
        is_isolated = any(required_traits(state.placement_metadata) for state in states)
        is_open_to_all_projects = before.projects & after.projects & UNNAMED_PROJECT
        return _NodeAtEnds(
            self._index.flavors_with_old_in(before.versions & self._fitting[node]),
            self._index.flavors_with_new_in(after.versions & self._fitting[node]),
            before.projects,
            after.projects,
            is_reserved=is_exclusive or is_isolated or not is_open_to_all_projects,
        )

    def _kept_out_of_classes(
        self, inputs: SchedulerInputs, positions: dict[str, int]
    ) -> dict[int, list[tuple[str, VersionSet]]]:
        """Prepare the guarantee for exclusive classes whose members change.

        Return each node of such a class, with the class's aggregate and the flavors that the class keeps out at both
        ends. The node must reject those flavors for as long as it is in the aggregate.
        """
        kept_out = defaultdict(list)
        for name, old_nodes in inputs.exclusive_nodes_before.items():
            if old_nodes and old_nodes != (new_nodes := inputs.exclusive_nodes_after[name]):
                let_in = union(self._ends[positions[node]].flavors_before for node in old_nodes)
                let_in |= union(self._ends[positions[node]].flavors_after for node in new_nodes)
                for node in old_nodes | new_nodes:
                    kept_out[positions[node]].append((inputs.declarations.node_classes[name].aggregate, ~let_in))
        return dict(kept_out)

    def _sort_by_projects(self, before: ProjectBits, after: ProjectBits, now: ProjectBits) -> _VersionsByProjects:
        """The arguments are the projects that a node admits at each end, and in the state that is being checked."""
        allowed_before = allowed_after = allowed_at_either_end = with_outsiders = 0
        for (old_users, new_users, users), versions in self._by_users.items():
            let_in = users & now
            not_before, not_after = let_in & ~(old_users & before), let_in & ~(new_users & after)
            allowed_before |= 0 if not_before else versions
            allowed_after |= 0 if not_after else versions
            allowed_at_either_end |= 0 if not_before & not_after else versions
            with_outsiders |= versions if let_in & ~(before | after) else 0
        return _VersionsByProjects(allowed_before, allowed_after, allowed_at_either_end, with_outsiders)

    def check_node(self, node: int, done: PartSet) -> _NodeResult:
        state, aggregates = self._host_writes.state(node, done)
        versions, projects = self._acceptance.accepted(state)
        accepted = versions & self._fitting[node]
        flavors_before, flavors_after, projects_before, projects_after, is_reserved = self._ends[node]
        by_projects = self._versions_by_projects(projects_before, projects_after, projects)
        allowed = (
            (flavors_before & by_projects.allowed_before)
            | (flavors_after & by_projects.allowed_after)
            | (flavors_before & flavors_after & by_projects.allowed_at_either_end)
        )
        barred = union(flavors for aggregate, flavors in self._kept_out.get(node, ()) if aggregate in aggregates)
        if is_reserved:
            barred |= by_projects.with_outsiders | ~(flavors_before | flavors_after)
        return _NodeResult(accepted, accepted & ~(allowed | barred), accepted & barred)

    def record(self, node: int, result: _NodeResult) -> None:
        """Make this the node's current result, which `violations` then counts."""
        for tree, versions in zip(self._unions, result, strict=True):
            tree.put(node, versions)

    def violations(self) -> Violations:
        accepted_somewhere, wrong_host, reserved_host = (tree.union for tree in self._unions)
        return Violations(self._needing_a_host & ~accepted_somewhere, wrong_host, reserved_host)


class _UnionTree:
    """Keeps the union of many sets current, in logarithmic time for each set that changes.

    The sets are the leaves of a binary tree in a list. The entry at n is the union of those at 2n and 2n + 1.
    """

    def __init__(self, sets: Sequence[VersionSet]) -> None:
        self._first_leaf = max(len(sets), 1)
        self._tree = [0] * self._first_leaf + list(sets or [0])
        for position in range(self._first_leaf - 1, 0, -1):
            self._tree[position] = self._tree[2 * position] | self._tree[2 * position + 1]

    def put(self, leaf: int, value: VersionSet) -> None:
        position, tree = self._first_leaf + leaf, self._tree
        while position and tree[position] != value:
            tree[position] = value
            sibling = tree[position ^ 1]
            value, position = value | sibling, position // 2

    @property
    def union(self) -> VersionSet:
        return self._tree[1]
