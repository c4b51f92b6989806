"""Resize the leaving servers that no migration helps.

A resize takes no destination. So the resizes come last, every node on which one could land must be allowed, and each
must find a node wherever the earlier ones have landed.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flavorctl.model import Flavor, Server
from flavorctl.nova.resizing import resize_obstacle
from flavorctl.simulate.host_table import Positions
from flavorctl.simulate.moves.amounts import Needs, NodeResource, Sums
from flavorctl.simulate.moves.heuristic import Heuristic
from flavorctl.simulate.moves.plan import Move, carry_out
from flavorctl.simulate.moves.rules import Rules
from flavorctl.simulate.placement import Placement
from flavorctl.simulate.requests import Request

_NO_CERTAIN_ROOM = "no host is certain to have room for it"


class _Resize(NamedTuple):
    server: Server
    request: Request
    needs: Needs
    landings: frozenset[int]
    """Every node on which it could land, whatever else has moved."""


class _Earlier:
    """The resizes that come before another. Those that could land on the same nodes are counted together."""

    def __init__(self) -> None:
        self.servers: set[str] = set()
        self._counts = Counter[frozenset[int]]()
        self._largest: dict[frozenset[int], Counter[NodeResource]] = {}
        self._with_layout: set[frozenset[int]] = set()

    def add(self, resize: _Resize) -> None:
        self.servers.add(resize.server.id)
        self._counts[resize.landings] += 1
        largest = self._largest.get(resize.landings, Counter())
        self._largest[resize.landings] = largest | Counter(resize.needs.amounts) | Counter(resize.needs.without_pcpus)
        if resize.needs.has_layout:
            self._with_layout.add(resize.landings)

    def rivals_of(self, resize: _Resize) -> tuple[int, Counter[NodeResource], bool]:
        """Count those that could take its room, and tell the most that one takes, and whether one has a layout."""
        shared = [landings for landings in self._counts if not landings.isdisjoint(resize.landings)]
        largest = Counter[NodeResource]()
        for landings in shared:
            largest |= self._largest[landings]
        return sum(self._counts[each] for each in shared), largest, not self._with_layout.isdisjoint(shared)


class Resizes:
    """It is given the simulator after the migrations. The moves that make room for a resize are carried out on it."""

    def __init__(self, rules: Rules, sums: Sums) -> None:
        self._rules, self._sums, self._simulator = rules, sums, rules.simulator
        self._heuristic = Heuristic(rules, sums)
        self._chosen: list[_Resize] = []
        self._earlier = _Earlier()
        self._failed: dict[Hashable, str] = {}
        self.making_room: list[Move] = []
        self.reasons: dict[str, str] = {}
        """Why none of the flavors that the goal offers for a server will do, by the server's id."""
        self.lacked_room = False
        """A resize needed room or quota that was not there, so another choice of moves might have done better."""

    def plan(self, servers: Iterable[Server]) -> list[Move]:
        """Choose a flavor for each server that has one, and carry out the resizes as Nova most likely would."""
        for server in sorted(servers, key=lambda one: (-one.flavor.ram, -one.flavor.vcpus, one.id)):
            if not self._rules.obstacle(server, "resize"):
                self._choose(server)
        moves = []
        for resize in self._chosen:
            flavor, placement = resize.request.boot.flavor, self._rules.place(resize.request)
            if shortage := self._simulator.quota_shortage(resize.request):
                self.reasons[resize.server.id] = f"with {flavor.name}, {shortage}"
                self.lacked_room = True
                continue
            nodes = self._with_room(resize.server, placement)
            if (name := placement.best_of(nodes)) is None:
                self.reasons[resize.server.id] = f"with {flavor.name}, {_NO_CERTAIN_ROOM}"
                self.lacked_room = True
                continue
            host = self._simulator.hosts[name].node.host
            moves.append(
                Move(resize.server, host, name, "resize", flavor, undecided=placement.ever.undecided.get(host))
            )
            carry_out(self._simulator, moves[-1:])
        return moves

    def _choose(self, server: Server) -> None:
        possible, flavors = [], list(self._rules.goal.resize_flavors(server))
        key = self._rules.likeness(server), tuple(flavor.name for flavor in flavors)
        if key in self._failed:
            self.reasons[server.id] = self._failed[key]
            return
        for flavor in flavors:
            resize = self._resize_to(server, flavor)
            if isinstance(resize, str):
                self.reasons.setdefault(server.id, f"with {flavor.name}, {resize}")
            elif self._is_certain(resize, self._earlier):
                self._add(resize)
                return
            else:
                possible.append(resize)
        self.lacked_room |= bool(possible)
        if possible and self._make_room(possible[0]):
            self._add(possible[0])
            return
        if possible:
            self.reasons[server.id] = f"with {possible[0].request.boot.flavor.name}, {_NO_CERTAIN_ROOM}"
        if flavors:
            self._failed[key] = self.reasons[server.id]

    def _add(self, resize: _Resize) -> None:
        self._chosen.append(resize)
        self._earlier.add(resize)

    def _resize_to(self, server: Server, flavor: Flavor) -> _Resize | str:
        """Return the resize, or why it is not to be made even on empty hosts."""
        rules, request = self._rules, self._simulator.request_to_move(server, "resize", flavor)
        if obstacle := resize_obstacle(server, flavor):
            return obstacle
        if flavor.vcpus < server.flavor.vcpus or flavor.ram < server.flavor.ram:
            return "it would shrink"
        placement = rules.place_ignoring_others(request)
        if obstacle := placement.refused or self._simulator.quota_shortage(request):
            return obstacle
        landings = placement.positions_if_emptied
        if not len(rules.in_its_zone(server, landings)):
            return "no host would take it"
        if rules.node_of(server) in landings:
            return "Nova could leave it on its host"
        if not rules.allowed_by_goal(replace(server, flavor=flavor))[landings].all():
            return "Nova could send it to a host that it must not use"
        return _Resize(server, request, self._sums.needs_of_boot(request.boot), frozenset(landings.tolist()))

    def _with_room(self, server: Server, placement: Placement) -> Positions:
        certain = self._rules.in_its_zone(server, placement.positions)
        if len(certain) or not self._rules.trusts_undecided:
            return certain
        return self._rules.in_its_zone(server, placement.undecided_positions)

    def _is_certain(self, resize: _Resize, earlier: _Earlier) -> bool:
        """Tell whether the earlier resizes are too few to fill every node that has room for this one."""
        hints = resize.request.boot.hints
        if not earlier.servers.isdisjoint(hints.get("same_host", ())):
            return False
        rivals, largest, have_layout = earlier.rivals_of(resize)
        one_may_fill = (have_layout and resize.needs.has_layout) or not earlier.servers.isdisjoint(
            hints.get("different_host", ())
        )
        for node in self._with_room(resize.server, self._rules.place(resize.request)).tolist():
            wanted = self._sums.taken_on(node, resize.needs).items()
            beside_it = (
                (self._sums.free(node, key) - amount) // largest[key] for key, amount in wanted if largest[key]
            )
            rivals -= 1 if one_may_fill else 1 + min(beside_it, default=0)
            if rivals < 0:
                return True
        return False

    def _make_room(self, resize: _Resize) -> bool:
        """Move bystanders until the resize is certain to find a node, unless that takes the room of an earlier one."""
        if not self._heuristic.may_go_on:
            return False
        nodes = self._rules.in_its_zone(resize.server, np.array(sorted(resize.landings)))
        boot = Request(replace(resize.request.boot, hints={}))
        with self._simulator.trial():
            moves = self._heuristic.make_room(boot, self._earlier.rivals_of(resize)[0] + 1, nodes)
            moves_only_bystanders = self._rules.leaving.keys().isdisjoint(move.server.id for move in moves)
            if not (moves and moves_only_bystanders and self._are_certain([*self._chosen, resize])):
                return False
        carry_out(self._simulator, moves)
        self.making_room += moves
        return True

    def _are_certain(self, resizes: Sequence[_Resize]) -> bool:
        earlier = _Earlier()
        for resize in resizes:
            if not self._is_certain(resize, earlier):
                return False
            earlier.add(resize)
        return True
