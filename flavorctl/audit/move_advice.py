"""Advise on each misplaced server, from the plan that `flavorctl moves --misplaced` would make.

An operator may run one server's commands and not another's. So a move gets commands only if its destination has room
for it and for all the other advised moves while no server has left. Any other move is left to `flavorctl moves`.
"""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from flavorctl.audit.allowed_nodes import AllowedNodes
from flavorctl.audit.misplaced import goal_of
from flavorctl.audit.remediation import FlavorRemedies, Remediation, flavorctl_command, shelve, with_cautions
from flavorctl.audit.resize_targets import ResizeTargets, definition, is_replaced
from flavorctl.explain.promises import Promises
from flavorctl.model import Flavor, Server
from flavorctl.nova.resizing import migration_obstacle
from flavorctl.plan.diff import diff
from flavorctl.simulate.moves import Move, plan_moves
from flavorctl.simulate.moves.commands import cautions, move_commands, restarts
from flavorctl.simulate.server_states import assumptions_about, why_not_movable
from flavorctl.simulate.simulator import Simulator


class MoveAdvice(NamedTuple):
    by_server: dict[str, Remediation]
    notes: tuple[str, ...] = ()


def advise_moves(promises: Promises, allowed: AllowedNodes, targets: ResizeTargets) -> MoveAdvice:
    if not allowed.misplaced:
        return MoveAdvice({})
    cloud, config = promises.cloud, promises.catalog.scheduler
    simulator = Simulator(cloud, config, promises.catalog.quota_driver)
    goal = goal_of(allowed, targets)
    plan = plan_moves(simulator, goal)
    advisor = _Advisor(promises, allowed, targets, simulator)
    move_counts = Counter(move.server.id for move in plan.moves)
    advice = dict.fromkeys(goal.leaving, advisor.follow_plan)
    # A plan's resizes come last, so they get the room that the migrations leave.
    for move in plan.moves:
        if move.server.id in advice and move_counts[move.server.id] == 1:
            advice[move.server.id] = advisor.of_move(move)
    for server, reason in plan.stuck:
        advice[server.id] = advisor.of_stuck(server, reason)
    notes = [*plan.notes, *assumptions_about(allowed.misplaced, cloud, config, kept_in_zones=True)]
    if {"live", "cold"} & {move.how for move in plan.moves} and any(move.flavor for move in plan.moves):
        notes.append("run the migrations before the resizes, as a resize may take the room that a migration needs")
    return MoveAdvice(advice, tuple(notes))


class _Advisor:
    """It claims room on the simulator for each move that it advises, and releases none."""

    def __init__(self, promises: Promises, allowed: AllowedNodes, targets: ResizeTargets, simulator: Simulator) -> None:
        self._promises, self._allowed, self._targets, self._simulator = promises, allowed, targets, simulator
        self._remedies = FlavorRemedies(promises, targets)
        self.follow_plan = Remediation(
            "it can move once other servers have made room, and this lists the moves in order",
            (flavorctl_command(promises, "moves", "--misplaced"),),
        )
        self._apply_first = Remediation("apply the catalog first, then audit again", self._remedies.apply().commands)

    def of_move(self, move: Move) -> Remediation:
        server, warnings = move.server, list(cautions(move.server, move.how))
        if move.how == "evacuate":
            advice = "its host is down: bring that back and audit again, or evacuate it with `flavorctl moves`"
            return Remediation(with_cautions(advice, warnings))
        if move.flavor and move.flavor.name != server.flavor.name:
            if refresh := self._refresh_through_a_copy(server):
                return refresh
            if self._has_unapplied_changes and not self._allowed.has_a_choice(server):
                return self._apply_first
        placement = self._simulator.place(self._simulator.request_to_move(server, move.how, move.flavor))
        if move.to_node not in placement.nodes and move.to_node not in placement.undecided_nodes:
            return self.follow_plan
        self._take_room(server, move.flavor or server.flavor, move.to_node)
        if move.undecided:
            warnings.append(f"it is not certain that the host accepts it: {move.undecided}")
        commands = move_commands(server, move.how, move.to_host, move.flavor)
        successor = self._targets.successors.of(server)
        return Remediation(with_cautions(_describe(move, successor.name if successor else None), warnings), commands)

    def of_stuck(self, server: Server, reason: str) -> Remediation:
        """Shelving stops a tenant's server, so it is advised only where more room would not help."""
        stays = Remediation(f"it cannot be moved now: {reason}")
        if why_not_movable(server, "cold", self._simulator.hosts[server.node or ""].node):
            return stays
        if obstacle := migration_obstacle(server):
            return shelve(server, obstacle)
        if self._allowed.waits_for_apply(server):
            return self._apply_first
        if refresh := self._refresh_through_a_copy(server):
            return refresh
        if self._allowed.has_a_choice(server) or self._refreshed_flavor(server):
            return stays
        if self._has_unapplied_changes:
            return self._apply_first
        if self._targets.closest(server) or self._allowed.has_hosts_out_of_service(server):
            return stays
        no_flavor = self._targets.why_no_other(server)
        return shelve(server, f"its flavor has no allowed host, and there is none to resize it to: {no_flavor}")

    def _refreshed_flavor(self, server: Server) -> Flavor | None:
        """Return the server's flavor as it is now, if that has changed and leads only to allowed hosts."""
        live = self._promises.cloud.flavors.get(server.flavor.name)
        has_changed = live and definition(live) != definition(server.flavor)
        return live if live and has_changed and self._targets.suits(server, live) else None

    def _refresh_through_a_copy(self, server: Server) -> Remediation | None:
        """A plan has no such move, as it takes a temporary flavor. It lets the server keep its own flavor, though."""
        live = self._refreshed_flavor(server)
        if live is None or is_replaced(server.flavor, live):
            return None
        placement = self._simulator.place(self._simulator.request_to_move(server, "resize", live))
        nodes = sorted(placement.nodes | placement.undecided_nodes)
        # The resize back has to leave the host that the first resize chose.
        if len(nodes) < (1 if self._simulator.config.allow_resize_to_same_host else 2):
            return None
        self._take_room(server, live, placement.best or nodes[0])
        advice, commands = self._remedies.refresh(server)
        return Remediation(f"no migration helps, as that schedules with its old specs: {advice}", commands)

    def _take_room(self, server: Server, flavor: Flavor, node: str) -> None:
        self._simulator.claim(self._simulator.request_of(replace(server, flavor=flavor)), node)

    @cached_property
    def _has_unapplied_changes(self) -> bool:
        changes = diff(self._promises.cloud, self._promises.desired)
        return any(change.kind in ("flavor", "aggregate", "provider") for change in changes)


def _describe(move: Move, successor: str | None) -> str:
    if move.flavor is None:
        action = f"{'live-migrate' if move.how == 'live' else 'migrate'} it to an allowed host that has room"
    elif move.flavor.name == move.server.flavor.name:
        action = "no migration helps, so resize it to the flavor as it is now"
    elif move.flavor.name == successor:
        action = f"no migration helps, so resize it to its successor {successor}"
    else:
        action = f"no migration helps, so resize it to {move.flavor.name}, which is no smaller and has an allowed host"
    return f"{action}. This restarts it" if restarts(move.server, move.how) else action
