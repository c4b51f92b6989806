"""Which servers may move, how and where to, under Nova's rules and the goal's. A node is its position in the cloud."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flavorctl.model import PINNED_ZONE_MICROVERSION, Server
from flavorctl.nova import resizing
from flavorctl.nova.releases import version_tuple
from flavorctl.simulate.host_table import Mask, Positions
from flavorctl.simulate.moves.commands import restarts
from flavorctl.simulate.moves.goal import Goal
from flavorctl.simulate.moves.plan import Move, carry_out
from flavorctl.simulate.placement import Placement
from flavorctl.simulate.requests import MoveKind, Request
from flavorctl.simulate.room import room_on
from flavorctl.simulate.server_states import why_not_movable
from flavorctl.simulate.simulator import Simulator

# These decide between plans that have as many moves. A bystander's tenant gains nothing from its restart.
_COST_OF_RESTART = 1
_COST_OF_RESTARTING_A_BYSTANDER = 4
_COST_OF_UNDECIDED_NODE = 5
HIGHEST_COST = _COST_OF_RESTARTING_A_BYSTANDER + _COST_OF_UNDECIDED_NODE
_OUT_OF_REACH = HIGHEST_COST + 1

_WORK_OF_A_PLACEMENT = 10

MOST_BOOTS_ON_A_NODE = 1_000_000
"""It keeps sums finite where nothing that is known of a node limits the boots."""


class Step(NamedTuple):
    """A move whose kind is not chosen yet."""

    server: str
    node: int


class Score(NamedTuple):
    """How good a plan is. Less is better, and the first number counts before the second."""

    unmet: int
    """The leaving servers that stay, and the boots that do not fit."""
    moves: int


class ScoredMoves(NamedTuple):
    """Moves that the simulator has carried out."""

    moves: tuple[Move, ...]
    score: Score
    cost: int

    @property
    def moved_straight(self) -> set[str]:
        """The servers that could move before any other had made room."""
        return {move.server.id for move in takewhile(lambda move: not move.makes_room, self.moves)}

    def is_better_than(self, other: "ScoredMoves") -> bool:
        return (self.score, self.cost) < (other.score, other.cost)


class Choice(NamedTuple):
    """The nodes to which one kind of move could take a server."""

    how: MoveKind
    nodes: Positions
    placement: Placement
    is_certain: bool


class Rules:
    """With `trusts_undecided`, a node counts as accepting a server if flavorctl cannot tell whether it does."""

    def __init__(self, simulator: Simulator, goal: Goal, *, trusts_undecided: bool) -> None:
        self.simulator, self.table, self.goal = simulator, simulator.table, goal
        self.trusts_undecided = trusts_undecided
        self.has_met_undecided = False
        self.work = 0
        """A check of the sums counts 1. The search is bounded by this and never by the clock, so its result repeats."""
        self.leaving = {server_id: simulator.servers[server_id] for server_id in goal.leaving}
        """The leaving servers, as they were before any move."""
        self.is_closed = self.table.on_hosts(goal.closed_hosts)
        self._zones = _zones_if_pins_are_hidden(simulator)
        self._open_nodes: dict[Hashable, Mask] = {}
        self._kinds: dict[tuple[str, str | None], tuple[MoveKind, ...]] = {}
        self._likenesses: dict[tuple[str, str | None], Hashable] = {}
        self._costs: dict[Hashable, NDArray[np.int8]] = {}

    def node_of(self, server: Server) -> int:
        return self.table.position_of[server.node or ""]

    def still_to_leave(self) -> list[Server]:
        return [server for server in self.leaving.values() if self.simulator.servers[server.id].node == server.node]

    def likeness(self, server: Server) -> Hashable:
        """Return a key that servers share if every rule treats them alike, so that one answer serves them all."""
        if (key := (server.id, server.node)) not in self._likenesses:
            hints = self.simulator.request_of(server).boot.hints
            nameless = replace(server, id="", name="", created="", hints=None)
            facts = repr((nameless, hints, server.id in self.leaving))
            self._likenesses[key] = facts, self.goal.allowed_nodes(server), self.leaving.get(server.id, server).node
        return self._likenesses[key]

    def place(self, request: Request) -> Placement:
        placement = self.simulator.place(request)
        self.work += _WORK_OF_A_PLACEMENT
        self.has_met_undecided |= bool(placement.ever.undecided)
        return placement

    # How a server may move

    def kinds(self, server: Server) -> tuple[MoveKind, ...]:
        """Return the kinds of move that are safe for a server, the gentlest first."""
        if (key := (server.id, server.node)) not in self._kinds:
            self._kinds[key] = tuple(how for how in self.kinds_to_try(server) if not self.obstacle(server, how))
        return self._kinds[key]

    def kinds_to_try(self, server: Server) -> tuple[MoveKind, ...]:
        state = self.simulator.hosts.get(server.node or "")
        if state and not state.node.up:
            return ("evacuate",)
        return ("cold",) if server.status == "SHUTOFF" else ("live", "cold")

    def obstacle(self, server: Server, how: MoveKind) -> str | None:
        """Say why a server is not to be moved in this way, wherever it would go."""
        if (state := self.simulator.hosts.get(server.node or "")) is None:
            return why_not_movable(server, "cold", None)
        if reason := why_not_movable(server, how, state.node):
            return reason
        if how == "live":
            return resizing.live_migration_obstacle(server, state.node, self.simulator.config.nova)
        if how == "evacuate":
            return self._evacuation_obstacle(server)
        if resizing.needs_its_owner(server):
            return "only the user who booted it can unlock its TPM, so that user must migrate or resize it"
        return resizing.migration_obstacle(server)

    def _evacuation_obstacle(self, server: Server) -> str | None:
        if server.id not in self.leaving:
            return f"its host {server.host} is down"
        is_drained = server.host in self.goal.closed_hosts and server.host not in self.goal.reopening_hosts
        if not is_drained and resizing.has_local_disks(server):
            return f"its host {server.host} is down, and an evacuation could lose the data on its disks"
        return resizing.evacuation_obstacle(server)

    def cost(self, server: Server, how: MoveKind, *, is_certain: bool) -> int:
        restart = _COST_OF_RESTART if server.id in self.leaving else _COST_OF_RESTARTING_A_BYSTANDER
        return (restart if restarts(server, how) else 0) + (0 if is_certain else _COST_OF_UNDECIDED_NODE)

    def cost_of(self, moves: Iterable[Move]) -> int:
        return sum(self.cost(move.server, move.how, is_certain=not move.undecided) for move in moves)

    # Where it may go

    def allowed_by_goal(self, server: Server) -> Mask:
        allowed = self.goal.allowed_nodes(server)
        if allowed not in self._open_nodes:
            is_allowed = [allowed is None or node.root.name in allowed for node in self.table.nodes]
            self._open_nodes[allowed] = np.array(is_allowed, dtype=bool) & ~self.is_closed
        return self._open_nodes[allowed]

    def in_its_zone(self, server: Server, nodes: Positions) -> Positions:
        """Where the API does not show whether a server is bound to its zone, keep only the nodes of that zone."""
        if self._zones is None or server.zone:
            return nodes
        return np.compress(self._zones[nodes] == self._zones[self.node_of(server)], nodes)

    def _open_to(self, server: Server, nodes: Positions) -> Positions:
        nodes = self.in_its_zone(server, nodes[self.allowed_by_goal(server)[nodes]])
        at_first = self.leaving.get(server.id)
        return np.compress(nodes != self.node_of(at_first), nodes) if at_first else nodes

    def choices(self, server: Server) -> Iterator[Choice]:
        """Yield where a server could go now, the cheapest choice first. Change nothing while you iterate."""
        undecided = []
        for how in self.kinds(server):
            placement = self.place(self.simulator.request_to_move(server, how))
            if len(nodes := self._elsewhere(server, placement.positions)):
                yield Choice(how, nodes, placement, is_certain=True)
            if self.trusts_undecided and len(nodes := self._elsewhere(server, placement.undecided_positions)):
                undecided.append(Choice(how, nodes, placement, is_certain=False))
        yield from undecided

    def _elsewhere(self, server: Server, nodes: Positions) -> Positions:
        return self._open_to(server, nodes[nodes != self.node_of(server)])

    def reach(self, server: Server) -> Positions:
        """Return every other node that moves of other servers could open to a server."""
        return np.flatnonzero(self.costs(server) != _OUT_OF_REACH)

    def costs(self, server: Server) -> NDArray[np.int8]:
        """Return the cost of a move to each node. It has a meaning only for the nodes in the server's reach."""
        if (key := self.likeness(server)) not in self._costs:
            costs = self._costs[key] = np.full(len(self.table.nodes), _OUT_OF_REACH, dtype=np.int8)
            for how in self.kinds(server):
                placement = self.place_ignoring_others(self.simulator.request_to_move(server, how))
                nodes = self._elsewhere(server, placement.positions_if_emptied)
                is_certain = self.table.reached_by(placement.ever)[1][nodes]
                if_undecided = self.cost(server, how, is_certain=False) if self.trusts_undecided else _OUT_OF_REACH
                cost = np.where(is_certain, self.cost(server, how, is_certain=True), if_undecided)
                costs[nodes] = np.minimum(costs[nodes], cost)
        return self._costs[key]

    def can_ever_move(self, server: Server) -> bool:
        return len(self.reach(server)) > 0

    def may_return(self, server: Server) -> bool:
        """Tell whether a server may come back to its present node, after it has made way for another."""
        accepting = self.simulator.on_empty_hosts(self.simulator.request_to_move(server, None)).possible_hosts
        return server.host in accepting and bool(len(self._open_to(server, np.array([self.node_of(server)]))))

    def place_ignoring_others(self, request: Request) -> Placement:
        """Leave out the hints that moves of other servers can satisfy. No move gives an affinity group a new host."""
        hints = {name: ids for name, ids in request.boot.hints.items() if name not in ("same_host", "different_host")}
        group = self.simulator.groups.get(hints["group"][0]) if hints.get("group") else None
        if group and group.policy == "anti-affinity":
            hints["group"] = ()
        return self.place(replace(request, boot=replace(request.boot, hints=hints)))

    # Room for boots

    def nodes_for_boots(self, request: Request) -> Positions:
        """Return the nodes that would take a boot if they were emptied."""
        placement = self.place(request)
        nodes = placement.positions_if_emptied
        is_usable = ~self.is_closed & (self.table.reached_by(placement.ever)[1] | self.trusts_undecided)
        return nodes[is_usable[nodes]]

    def room(self, request: Request) -> NDArray[np.int64]:
        """Count, for every node, how many such boots it has room for now."""
        placement = self.place(request)
        nodes = placement.positions
        if self.trusts_undecided:
            nodes = np.union1d(nodes, placement.undecided_positions)
        room = np.zeros(len(self.table.nodes), dtype=np.int64)
        room[nodes] = room_on(nodes, placement.request, self.table, self.simulator.config)
        room[self.is_closed] = 0
        return np.minimum(room, MOST_BOOTS_ON_A_NODE)

    def missing_room(self) -> int:
        return max(self.goal.count - int(self.room(self.goal.room_for).sum()), 0) if self.goal.room_for else 0

    # Moving

    def move(self, server: Server, choice: Choice, node: int) -> Move:
        """Carry out a move to one of a choice's nodes."""
        host, name = self.table.nodes[node].host, self.table.nodes[node].root.name
        is_asked_for = server.id in self.leaving and server.node == self.leaving[server.id].node
        undecided = None if choice.is_certain else choice.placement.ever.undecided[host]
        move = Move(server, host, name, choice.how, makes_room=not is_asked_for, undecided=undecided)
        carry_out(self.simulator, [move])
        return move

    def take(self, step: Step) -> Move | None:
        """Carry out a step in the gentlest way, or return None if the simulator has no way."""
        server = self.simulator.servers[step.server]
        choice = next((choice for choice in self.choices(server) if step.node in choice.nodes), None)
        return self.move(server, choice, step.node) if choice else None

    def repeat(self, moves: Iterable[Move]) -> list[Move] | None:
        """Check and carry out moves that were found in another state. Return None at the first that fails."""
        made = []
        for earlier in moves:
            if (move := self.take(Step(earlier.server.id, self.table.position_of[earlier.to_node]))) is None:
                return None
            made.append(move)
        return made

    def judge(self, moves: Iterable[Move]) -> ScoredMoves:
        """Score the moves that led to the simulator's present state."""
        moves = tuple(moves)
        return ScoredMoves(
            moves, Score(len(self.still_to_leave()) + self.missing_room(), len(moves)), self.cost_of(moves)
        )


def _zones_if_pins_are_hidden(simulator: Simulator) -> NDArray[np.str_] | None:
    cloud = simulator.cloud
    if cloud.microversion and version_tuple(cloud.microversion) >= version_tuple(PINNED_ZONE_MICROVERSION):
        return None
    return simulator.table.zones
