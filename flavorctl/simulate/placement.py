"""The simulator's answer to one request: the nodes that would take it now, in Nova's order, and why not the others."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from flavorctl.nova.scheduler.outcome import Outcome, Stage
from flavorctl.phrases import listing
from flavorctl.simulate.checks import HostCheck
from flavorctl.simulate.host_table import HostTable, Mask, Positions
from flavorctl.simulate.requests import PreparedRequest
from flavorctl.simulate.weighing import Weighing

_NOWHERE = Outcome()


class RankedNode(NamedTuple):
    host: str
    node: str
    weight: float
    weighers: Mapping[str, float]
    """Each weigher's share of the weight."""


class Placement:
    """Read what you need of it before the next change to the simulator, as it works out each part when asked."""

    def __init__(
        self,
        request: PreparedRequest,
        ever: Outcome,
        refused: str | None,
        checks: Iterable[HostCheck],
        table: HostTable,
        weighing: Weighing,
    ) -> None:
        self.request = request
        self.ever = ever
        """The answer if the hosts were empty, and the request had no hints about other servers."""
        self.refused = refused
        """Why Nova refuses the request itself, whatever the hosts."""
        self._table, self._weighing = table, weighing
        self._reached, self._is_certain = table.reached_by(_NOWHERE if refused else ever)
        self._checks = sorted(checks, key=lambda check: check.is_about_room)
        self._steps: list[tuple[HostCheck, Positions, Mask]] = []
        left = self.positions_if_emptied = self._reached
        """The nodes, certain or undecided, that pass every check but those about free room and load."""
        for check in self._checks:
            if not len(left):
                break
            passes = check.passes(left)
            self._steps.append((check, left, passes))
            left = left[passes]
            if not check.is_about_room:
                self.positions_if_emptied = left
        self.may_find_a_host = len(left) > 0
        """Some node has room, though it may be undecided whether it accepts the request."""
        self.positions: Positions = left[self._is_certain[left]] if ever.undecided else left
        """The nodes that would take the request now."""
        self.undecided_positions: Positions = left[~self._is_certain[left]] if ever.undecided else left[:0]

    @cached_property
    def nodes(self) -> frozenset[str]:
        """The names of the nodes that would take the request now."""
        return self._node_names(self.positions)

    @cached_property
    def hosts(self) -> frozenset[str]:
        return self._host_names(self.positions)

    @cached_property
    def undecided_nodes(self) -> frozenset[str]:
        """The nodes that have room as far as is known, but may not accept the request. `ever.undecided` says why."""
        return self._node_names(self.undecided_positions)

    @cached_property
    def best(self) -> str | None:
        """The node with the highest weight. Nova gives ties no order, and here the cloud's first node wins."""
        if len(self.positions) < 2 or self._weighed is self.positions:
            return self.best_of(self.positions)
        weights = self._weighing.weights(self._weighed, self.request)[self._places_among_weighed()]
        return self._table.nodes[int(self.positions[weights.argmax()])].root.name

    def best_of(self, positions: Positions) -> str | None:
        """Return the best node if Nova had only these to choose from."""
        if len(positions) > 1:
            positions = positions[self._weighing.weights(positions, self.request).argmax() :]
        return self._table.nodes[positions[0]].root.name if len(positions) else None

    def ranking(self) -> list[RankedNode]:
        """Return the nodes that would take the request, the best first."""
        if not len(self.positions):
            return []
        places = self._places_among_weighed()
        weights = self._weighing.weights(self._weighed, self.request)
        shares = self._weighing.shares(self._weighed, self.request)
        ranking = []
        for place in places[np.argsort(-weights[places], kind="stable")].tolist():
            node = self._table.nodes[self._weighed[place]]
            by_weigher = {name: float(values[place]) for name, values in shares.items()}
            ranking.append(RankedNode(node.host, node.root.name, float(weights[place]), by_weigher))
        return ranking

    @cached_property
    def _weighed(self) -> Positions:
        """The nodes that the scheduler weighs. Those that a later check refuses still stretch each weigher's scale.

        When that check refuses the best node of a live migration, LiveMigrationTask._find_destination asks the
        scheduler again without it. Other requests fall back on the next node of the same answer.
        """
        if not any(check.is_after_scheduling for check in self._checks):
            return self.positions
        weighed = self._reached[self._is_certain[self._reached]]
        for check in self._checks:
            if not check.is_after_scheduling:
                weighed = weighed[check.passes(weighed)]
        is_refused = ~np.isin(weighed, self.positions)
        while self.request.how == "live" and is_refused.any():
            weights = self._weighing.weights(weighed, self.request)
            if weights[~is_refused].max() >= weights.max():
                break
            weighed, is_refused = np.delete(weighed, weights.argmax()), np.delete(is_refused, weights.argmax())
        return weighed

    def _places_among_weighed(self) -> Positions:
        return np.searchsorted(self._weighed, self.positions)

    def notes(self) -> list[str]:
        """Say what the answer takes for granted of the hosts that it names or rejects for lack of room."""
        notes = []
        states = (self._table.states[position] for position in self.positions_if_emptied.tolist())
        guessed = {state.node.host for state in states if state.cells_are_guessed}
        if guessed and self.request.resources.guest.cells:
            notes.append(
                f"no listing shows which NUMA cells the servers of {listing(guessed, 3)} are in, so they are taken to"
                " be where Nova would have put them, in the order of their creation"
            )
        if self.request.how == "live" and self.may_find_a_host:
            notes.append("the hypervisors' own checks of a live migration, such as that of the CPU, are not simulated")
        return notes

    def stages(self) -> list[Stage]:
        """Return each check that removes some of the nodes of `ever`, with the first reason for each node.

        The checks about room come last, so a node that one of them removes would take the request once emptied.
        """
        stages = []
        for check, judged, passes in self._steps:
            if len(removed := judged[~passes]):
                why = replace(check.why(), hosts=self._host_names(removed), nodes=self._node_names(removed))
                stages.append(Stage(check.stage, self._host_names(judged[passes]), (why,)))
        return stages

    def _node_names(self, positions: Positions) -> frozenset[str]:
        return frozenset(self._table.node_names[positions].tolist())

    def _host_names(self, positions: Positions) -> frozenset[str]:
        return frozenset(self._table.host_names[positions].tolist())
