"""Which versions of flavors are unsafe once some host writes are made, or at any moment of a stage."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from flavorctl.nova.scheduler.node_index import union
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.plan.ordering.flavor_versions import FlavorSteps
from flavorctl.plan.ordering.host_writes import HostWrite, HostWrites
from flavorctl.plan.ordering.node_acceptance import UNNAMED_PROJECT, Admission, fitting_versions, isolating_traits
from flavorctl.plan.ordering.scheduler_inputs import Relevance
from flavorctl.plan.ordering.version_sets import Versions


class Violations(NamedTuple):
    """Sets of versions, from the mildest harm to the worst. A failed boot can be tried again, but a server stays."""

    no_host: int = 0
    stray: int = 0
    """It reaches a host, for some project, that it reaches at neither end. Intrusions are left out."""
    intrusion: int = 0
    """It reaches a reserved host that is closed to the flavor, or to the project, at both ends."""

    def beyond(self, accepted: "Violations") -> int:
        return union(harmed & ~excused for harmed, excused in zip(self, accepted, strict=True))


class _NodeJudgement(NamedTuple):
    """Sets of versions, for one node."""

    taken: int
    stray: int
    intrusion: int

    def or_else(self, other: "_NodeJudgement") -> "_NodeJudgement":
        """For a node that may be in either state: what it takes for sure, and the harm that it may allow."""
        return _NodeJudgement(self.taken & other.taken, self.stray | other.stray, self.intrusion | other.intrusion)


class _UnionTree:
    """The union of many sets, kept current in logarithmic time as single ones change."""

    def __init__(self, sets: Sequence[int]) -> None:
        self._size = max(len(sets), 1)
        self._tree = [0] * self._size + list(sets or [0])
        for place in range(self._size - 1, 0, -1):
            self._tree[place] = self._tree[2 * place] | self._tree[2 * place + 1]

    def put(self, index: int, value: int) -> None:
        place, tree = self._size + index, self._tree
        while place and tree[place] != value:
            tree[place] = value
            value, place = value | tree[place ^ 1], place // 2

    @property
    def union(self) -> int:
        return self._tree[1]


class _ByProject(NamedTuple):
    """The versions, by the projects that they let onto some node."""

    as_before: int
    """Each of those projects could use both the flavor and the node before the apply."""
    as_after: int
    as_at_either_end: int
    outsiders: int
    """The node takes one of those projects at neither end."""


class _Guarantees:
    """What both ends of a plan allow each flavor on each node, under one scheduler configuration."""

    def __init__(
        self, versions: Versions, hosts: HostWrites, relevance: Relevance, fits: Sequence[int], config: SchedulerConfig
    ) -> None:
        self._hosts, self._fits = hosts, fits
        self._admission = admission = Admission(versions, relevance, config)
        self._by_users = versions.grouped(
            lambda route, version: (admission.users(route.old), admission.users(route.new), admission.users(version))
        )
        self._by_project = cache(self._sort_by_project)
        names = [node.root.name for node in relevance.before.nodes]
        exclusive = frozenset[str]().union(*relevance.exclusive_before.values(), *relevance.exclusive_after.values())
        self._reached: list[tuple[int, int]] = []
        """For each node, all versions of the flavors that reach it before the apply, and of those that do after."""
        self._projects: list[tuple[int, int]] = []
        self._reserved: list[bool] = []
        for node, name in enumerate(names):
            states = [hosts.state(node, done)[0] for done in (0, hosts.everything)]
            (old, old_projects), (new, new_projects) = map(admission.of, states)
            self._reached.append((versions.with_old_in(old & fits[node]), versions.with_new_in(new & fits[node])))
            self._projects.append((old_projects, new_projects))
            isolated = any(isolating_traits(state.placement_metadata) for state in states)
            self._reserved.append(name in exclusive or isolated or not old_projects & new_projects & UNNAMED_PROJECT)
        self.needing_a_host = union(was for was, _ in self._reached) & union(will for _, will in self._reached)
        self._shut_out = self._shut_out_of_classes(relevance, {name: node for node, name in enumerate(names)})
        verdicts = [self.verdict(node, 0) for node in range(len(names))]
        self._trees = [
            _UnionTree([verdict[field] for verdict in verdicts]) for field in range(len(_NodeJudgement._fields))
        ]

    def _shut_out_of_classes(self, relevance: Relevance, nodes: dict[str, int]) -> dict[int, list[tuple[str, int]]]:
        """For each node, the aggregates of its exclusive classes, with the versions that those keep out at both ends.

        A host that joins or leaves such a class is closed to them for as long as it is a member.
        """
        shut_out = defaultdict(list)
        for name, old in relevance.exclusive_before.items():
            if old and old != (new := relevance.exclusive_after[name]):
                let_in = union(self._reached[nodes[node]][0] for node in old)
                let_in |= union(self._reached[nodes[node]][1] for node in new)
                for node in old | new:
                    shut_out[nodes[node]].append((relevance.declarations.node_classes[name].aggregate, ~let_in))
        return dict(shut_out)

    def _sort_by_project(self, before: int, after: int, now: int) -> _ByProject:
        """For a node that takes those projects."""
        as_before = as_after = as_at_either_end = outsiders = 0
        for (old_users, new_users, users), alike in self._by_users.items():
            not_before, not_after = users & now & ~(old_users & before), users & now & ~(new_users & after)
            as_before |= 0 if not_before else alike
            as_after |= 0 if not_after else alike
            as_at_either_end |= 0 if not_before & not_after else alike
            outsiders |= alike if users & now & ~(before | after) else 0
        return _ByProject(as_before, as_after, as_at_either_end, outsiders)

    def verdict(self, node: int, done: int) -> _NodeJudgement:
        state, aggregates = self._hosts.state(node, done)
        admitted, projects = self._admission.of(state)
        taken = admitted & self._fits[node]
        was, will = self._reached[node]
        by_project = self._by_project(*self._projects[node], projects)
        allowed = was & by_project.as_before | will & by_project.as_after | was & will & by_project.as_at_either_end
        closed = union(versions for name, versions in self._shut_out.get(node, ()) if name in aggregates)
        if self._reserved[node]:
            closed |= by_project.outsiders | ~(was | will)
        return _NodeJudgement(taken, taken & ~(allowed | closed), taken & closed)

    def record(self, node: int, verdict: _NodeJudgement) -> None:
        for tree, versions in zip(self._trees, verdict, strict=True):
            tree.put(node, versions)

    def harms(self) -> Violations:
        taken, stray, intrusion = (tree.union for tree in self._trees)
        return Violations(self.needing_a_host & ~taken, stray, intrusion)


class SafetyChecker:
    """Follows the cloud from one point of an apply to another, and judges only the nodes that differ."""

    def __init__(self, versions: Versions, hosts: HostWrites, relevance: Relevance) -> None:
        self.versions, self.hosts = versions, hosts
        fits = fitting_versions(versions, relevance)
        self._configs = [_Guarantees(versions, hosts, relevance, fits, config) for config in relevance.configs]
        retired = relevance.declarations.retired
        self._in_use = union(
            versions.of(route) for route in versions.routes if route.old.name not in retired and _keeps_users(route)
        )
        self._done = 0
        self._started: defaultdict[tuple[str, str], int] = defaultdict(int)
        """By lock, the parts that are in the running stage."""
        self._possible: dict[int, tuple[set[int], list[_NodeJudgement]]] = {}
        """For each node that the running stage changes: what `done` may be for it, and each configuration's verdict."""

    def at(self, done: int) -> Violations:
        """The harms once just those parts are written. This also begins a stage from there."""
        for node in self.hosts.nodes_changed_by(done ^ self._done).union(self._possible):
            for config in self._configs:
                config.record(node, config.verdict(node, done))
        self._done, self._possible = done, {}
        self._started.clear()
        return self.harms()

    def add_to_stage(self, write: HostWrite, bits: int, most_states: int) -> bool:
        """Requests that share a lock keep their order. Of the others, a node may have seen any subset.

        False if that leaves some node too many states to judge. The stage is then of no further use.
        """
        earlier = union(self._started[lock] for lock in write.step.locks)
        for lock in write.step.locks:
            self._started[lock] |= bits
        for node in self.hosts.nodes_of[write]:
            bearing = self.hosts.bearing_on[node]
            if node not in self._possible:
                self._possible[node] = {self._done & bearing}, [c.verdict(node, self._done) for c in self._configs]
            points, verdicts = self._possible[node]
            fresh = [done | bits for done in points if not earlier & bearing & ~done]
            points.update(fresh)
            if len(points) > most_states:
                return False
            for number, config in enumerate(self._configs):
                for done in fresh:
                    verdicts[number] = verdicts[number].or_else(config.verdict(node, done))
                config.record(node, verdicts[number])
        return True

    def harms(self) -> Violations:
        """At any moment of the running stage. A version has a host if one node takes it throughout."""
        harms = worst_of(config.harms() for config in self._configs)
        return harms._replace(no_host=harms.no_host & self._in_use)


def worst_of(harms: Iterable[Violations]) -> Violations:
    return Violations(*map(union, zip(*harms, strict=True)))


def _keeps_users(route: FlavorSteps) -> bool:
    """A private flavor whose grants are all given, all revoked or all exchanged owes no project a host in between."""
    old, new = route.old, route.new
    if new is None or old.public or new.public or old.projects == new.projects:
        return True
    return not old.projects.isdisjoint(new.projects)
