"""The simulator's answer to one request: the nodes that would take it now, in Nova's order, and why not the others."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from flavorctl.nova.scheduler.outcome import Outcome, Stage
from flavorctl.simulate.checks import Check
from flavorctl.simulate.host_table import HostTable, Positions
from flavorctl.simulate.requests import PreparedRequest
from flavorctl.simulate.weighing import Weighing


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
        checks: Iterable[Check],
        table: HostTable,
        weighing: Weighing,
    ) -> None:
        self.request = request
        self.ever = ever
        """The answer if the hosts were empty, and the request had no hints about other servers."""
        self.refused = refused
        """Why Nova refuses the request itself, whatever the hosts."""
        self._table, self._weighing = table, weighing
        left, certain = table.reached_by(Outcome() if refused else ever)
        self._steps: list[tuple[Check, Positions, Positions]] = []
        for check in checks:
            if not len(left):
                break
            before, left = left, left[check.passes(left)]
            self._steps.append((check, before, left))
        self.positions: Positions = left[certain[left]] if ever.undecided else left
        """The nodes that would take the request now."""
        self.undecided_positions: Positions = left[~certain[left]] if ever.undecided else left[:0]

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
        return self.best_of(self.positions)

    def best_of(self, positions: Positions) -> str | None:
        if len(positions) > 1:
            positions = positions[self._weighing.weights(positions, self.request).argmax() :]
        return self._table.nodes[positions[0]].root.name if len(positions) else None

    def ranking(self) -> list[RankedNode]:
        """Return the nodes that would take the request, the best first."""
        if not len(self.positions):
            return []
        weights = self._weighing.weights(self.positions, self.request)
        shares = self._weighing.shares(self.positions, self.request)
        ranking = []
        for index in np.argsort(-weights, kind="stable").tolist():
            node = self._table.nodes[self.positions[index]]
            by_weigher = {name: float(values[index]) for name, values in shares.items()}
            ranking.append(RankedNode(node.host, node.root.name, float(weights[index]), by_weigher))
        return ranking

    def stages(self) -> list[Stage]:
        """Return each check that removes some of the nodes of `ever`, with the first reason for each node."""
        stages = []
        for check, before, after in self._steps:
            if len(removed := np.setdiff1d(before, after)):
                why = replace(check.why(), hosts=self._host_names(removed), nodes=self._node_names(removed))
                stages.append(Stage(check.stage, self._host_names(after), (why,)))
        return stages

    def _node_names(self, positions: Positions) -> frozenset[str]:
        return frozenset([self._table.nodes[position].root.name for position in positions.tolist()])

    def _host_names(self, positions: Positions) -> frozenset[str]:
        return frozenset([self._table.nodes[position].host for position in positions.tolist()])
