"""Find the obstacle that is to blame when a request has no host.

Nova's stages run in an order that says nothing about blame. If the zone takes the hosts that a flavor is pinned to,
it is the pin that removes the last host, although the pin is right. So the verdicts are applied again in another
order: first what the flavor asks for, which leaves its own hosts, and then what keeps the request off those hosts.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import IntEnum, auto
from typing import NamedTuple

from flavorctl.explain.proposals import negating_operator
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.node_index import NodeIndex, NodeSet, union
from flavorctl.nova.scheduler.outcome import API_STAGE, Rejection
from flavorctl.nova.scheduler.verdicts import Crash, Reject, Undecided

OUT_OF_SERVICE = ("disabled", "down", "no-provider")


class Rank(IntEnum):
    """The order in which obstacles are applied. The one that removes the last host is to blame."""

    REQUEST = auto()
    """The request is refused whatever the hosts, or it names one host."""
    PIN = auto()
    """An extra spec asks for a trait, a resource class, metadata, a capability or a PCI alias."""
    OTHER_DEMAND = auto()
    """The flavor forbids something, or needs something that it was not written to select hosts by."""
    ACCESS = auto()
    SIZE = auto()
    IMAGE = auto()
    OUT_OF_SERVICE = auto()
    ZONE = auto()
    HINT = auto()


_RANKS = {
    **dict.fromkeys(("refused", "other-host"), Rank.REQUEST),
    **dict.fromkeys(("missing-class", "missing-trait", "trait-elsewhere"), Rank.PIN),
    **dict.fromkeys(("missing-metadata", "metadata", "capability"), Rank.PIN),
    **dict.fromkeys(("forbidden-trait", "raises"), Rank.OTHER_DEMAND),
    **dict.fromkeys(("amount", "groups", "numa", "pci", "pci-type"), Rank.SIZE),
    "image": Rank.IMAGE,
    **dict.fromkeys(OUT_OF_SERVICE, Rank.OUT_OF_SERVICE),
    "zone": Rank.ZONE,
    "hint": Rank.HINT,
}


def rank_of(rejection: Rejection) -> Rank:
    if rejection.is_bad_query:
        return Rank.REQUEST
    if rejection.kind == "pci" and rejection.largest == 0:
        return Rank.PIN
    rank = _RANKS.get(rejection.kind, Rank.ACCESS)
    if rank in (Rank.PIN, Rank.OTHER_DEMAND) and not (rejection.key or rejection.field):
        return Rank.IMAGE  # the flavor does not ask for it
    if rank is not Rank.PIN:
        return rank
    return Rank.PIN if ":" in (rejection.key or "") and not negating_operator(rejection) else Rank.OTHER_DEMAND


class Blame(NamedTuple):
    stage: str
    rejection: Rejection
    """It names only hosts that meet the flavor's other demands."""
    conflicting_keys: tuple[str, ...] = ()
    """Some of the hosts in question do meet the rejection's key, and these extra specs rule them out."""


class _Obstacle(NamedTuple):
    rank: Rank
    stage: str
    verdict: Reject | Crash
    rejection: Rejection
    """The reason for all of the verdict's nodes."""


class Obstacles:
    """All that keeps one request off each node, where a trace has only the first reason."""

    def __init__(self, scheduler: Scheduler, boot: BootRequest) -> None:
        self._scheduler, self._boot = scheduler, boot
        self._index, stages = scheduler.verdicts(boot)
        self._certain: list[_Obstacle] = []
        self._possible: list[_Obstacle] = []
        self._undecided: dict[str, NodeSet] = {}
        for name, verdicts, optional in stages:
            for verdict in verdicts:
                if isinstance(verdict, Undecided) or (isinstance(verdict, Crash) and not verdict.certain):
                    self._undecided[name] = self._undecided.get(name, 0) | verdict.nodes
                else:
                    why = _reason(verdict, verdict.nodes)
                    (self._possible if optional else self._certain).append(_Obstacle(rank_of(why), name, verdict, why))
        self._certain.sort(key=lambda obstacle: obstacle.rank)

    def own_hosts(self) -> frozenset[str]:
        """Return the hosts that have all that the flavor asks for, whatever their size and whoever may use them."""
        if any(one.stage == API_STAGE or one.rejection.is_bad_query for one in self._certain):
            return frozenset()
        demands = (one for one in (*self._certain, *self._possible) if one.rank in (Rank.PIN, Rank.OTHER_DEMAND))
        return self._index.host_names(self._index.all & ~_nodes(demands))

    def hosts_without(self, kinds: Sequence[str]) -> tuple[frozenset[str], frozenset[str]]:
        """Return the hosts that would accept the request but for these kinds of obstacle, and those that might."""
        lifted = _nodes(one for one in self._certain if one.rejection.kind in kinds)
        left = lifted & ~_nodes(one for one in self._certain if one.rejection.kind not in kinds)
        unsure = union(self._undecided.values()) | _nodes(self._possible)
        return self._index.host_names(left & ~unsure), self._index.host_names(left & unsure)

    def blame(self, among: frozenset[str] | None = None, without: Sequence[str] = ()) -> Blame | None:
        """Return the obstacle that removes the last of the hosts `among`. It passes over the kinds in `without`."""
        if self._scheduler.place(self._boot).refused:
            # The API refuses the request, or a filter raises an error. Either ends it for every host.
            stage = [one for one in self._scheduler.explain(self._boot).stages if one.rejections][-1]
            return Blame(stage.name, stage.rejections[-1])
        obstacles = [one for one in self._certain if one.rejection.kind not in without]
        start = left = self._index.all if among is None else self._index.once(NodeIndex.on_hosts, among)
        no_provider = next((one for one in obstacles if one.rejection.kind == "no-provider"), None)
        removals = []
        for position, obstacle in enumerate(obstacles):
            if no_provider and left and not left & ~no_provider.verdict.nodes:
                # Such a node lacks every trait and inventory too, and none of those is to blame.
                return self._blame(no_provider.stage, no_provider.rejection, left)
            if removed := left & obstacle.verdict.nodes:
                removals.append((obstacle, removed, obstacles[position + 1 :]))
                left &= ~removed
        if not removals:
            return None
        last = removals[-1][0]
        if last.rank <= Rank.OTHER_DEMAND:
            # One key can fail twice: some hosts have another value, and the rest lack the key. The first says more.
            obstacle, nodes, _ = next(one for one in removals if _is_same_demand(one[0], last))
            return self._conflict(self._blame(obstacle.stage, _reason(obstacle.verdict, nodes), nodes), obstacle, start)
        if last.rank is Rank.ZONE:
            # The zone is not to blame if it has a suitable host that is merely disabled or down.
            unsuitable = _nodes(one for one in obstacles if one.rank is not Rank.OUT_OF_SERVICE)
            for obstacle, removed, _ in removals:
                if nodes := removed & ~unsuitable:
                    return self._blame(obstacle.stage, _reason(obstacle.verdict, nodes), nodes)
        # Prefer the nodes that have no further obstacle, so that one fix is enough.
        nodes_by_reason: dict[tuple[str, Rejection], NodeSet] = {}
        for obstacle, removed, later in removals:
            if obstacle.rank is last.rank and (nodes := removed & ~_nodes(later)):
                reason = obstacle.stage, _reason(obstacle.verdict, nodes)
                nodes_by_reason[reason] = nodes_by_reason.get(reason, 0) | nodes
        if not nodes_by_reason:
            return self._blame(last.stage, _reason(last.verdict, removals[-1][1]), removals[-1][1])
        best = max(reversed(nodes_by_reason), key=lambda reason: reason[1].largest or 0)
        return self._blame(*best, nodes_by_reason[best])

    def _blame(self, stage: str, why: Rejection, nodes: NodeSet) -> Blame:
        return Blame(stage, replace(why, hosts=self._index.host_names(nodes), nodes=self._index.node_names(nodes)))

    def _conflict(self, blame: Blame, obstacle: _Obstacle, nodes: NodeSet) -> Blame:
        """If some host meets the blamed key, say which other keys rule it out.

        Those keys count as conflicting only on `nodes`. Outside them it is the flavor's class that rules a host out.
        """
        key = blame.rejection.key
        if obstacle.rank is Rank.REQUEST or not key or ":" not in key:
            return blame
        failing = _nodes(one for one in self._certain if one.rejection.key == key or one.rank is Rank.REQUEST)
        anywhere = self._index.all & ~failing & ~self._undecided.get(obstacle.stage, 0)
        meeting = anywhere & nodes or anywhere
        others: dict[str, None] = {}
        for one in self._certain:
            if one.rank <= obstacle.rank and one.rejection.key and meeting & one.verdict.nodes:
                others[one.rejection.key] = None
                meeting &= ~one.verdict.nodes
        if not others:
            return blame
        specs = self._boot.flavor.extra_specs
        demands = " and ".join(f"{name}={specs[name]}" if name in specs else name for name in (*others, key))
        together = "all of them" if len(others) > 1 else "both"
        message = f"{blame.rejection.message}; {demands} are each met by some host, but no host meets {together}"
        return Blame(blame.stage, replace(blame.rejection, message=message), tuple(others) if anywhere & nodes else ())


def _reason(verdict: Reject | Crash, nodes: NodeSet) -> Rejection:
    return verdict.why if isinstance(verdict.why, Rejection) else verdict.why(nodes)


def _nodes(obstacles: Iterable[_Obstacle]) -> NodeSet:
    return union(obstacle.verdict.nodes for obstacle in obstacles)


def _is_same_demand(one: _Obstacle, other: _Obstacle) -> bool:
    return one is other or bool(
        one.rejection.key and (one.stage, one.rejection.key) == (other.stage, other.rejection.key)
    )
