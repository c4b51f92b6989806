"""Answer the questions of the moves command. No answer sends a server to a host where the catalog forbids it."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from flavorctl.audit.allowed_nodes import AllowedNodes
from flavorctl.audit.misplaced import goal_within_promises, misplaced_goal
from flavorctl.audit.resize_targets import ResizeTargets
from flavorctl.catalog.declared import Catalog
from flavorctl.explain.promises import Promises
from flavorctl.hostlist import host_list
from flavorctl.model import Cloud, Flavor, Server
from flavorctl.nova.request import BootRequest
from flavorctl.phrases import count
from flavorctl.plan.diff import diff
from flavorctl.plan.guards.stranding import stranded_servers
from flavorctl.plan.preflight import hosts_changing_zone
from flavorctl.simulate.checks import other_host_of
from flavorctl.simulate.moves import Goal, carry_out, plan_moves
from flavorctl.simulate.moves.answer import MovesAnswer
from flavorctl.simulate.moves.around_apply import plan_around_apply
from flavorctl.simulate.moves.plan import MovePlan
from flavorctl.simulate.moves.stale_hosts import moves_that_must_wait
from flavorctl.simulate.requests import Request
from flavorctl.simulate.server_states import assumptions_about
from flavorctl.simulate.simulator import Simulator


def _rezoned_hosts(existing: Cloud, applied: Cloud) -> frozenset[str]:
    return frozenset[str]().union(*hosts_changing_zone(diff(existing, applied), existing, applied).values())


class MoveQuestions:
    """`applied` is the cloud with the catalog applied, if the answers are to hold for that one."""

    def __init__(self, catalog: Catalog, existing: Cloud, applied: Cloud | None = None) -> None:
        today = Promises(catalog, existing)
        self._existing, self._as_planned = today.cloud, applied is not None
        self._promises = Promises(catalog, applied) if applied else today
        self._rezoned = _rezoned_hosts(self._existing, self._promises.cloud) if applied else frozenset()

    def drain(self, hosts: frozenset[str]) -> MovesAnswer:
        goal = replace(goal_within_promises(self._promises), leaving=self._servers_on(hosts), closed_hosts=hosts)
        answer = self._answer(f"drain {host_list(hosts)}", replace(goal, resize_flavors=self._successor_if_retired))
        return replace(answer, drained=hosts, notes=(*self._advice_to_disable(hosts), *answer.notes))

    def _successor_if_retired(self, server: Server) -> Iterable[Flavor]:
        """A drain changes no server's flavor, unless the catalog has retired it and no migration helps."""
        return self._targets.as_successor(server) if self._promises.catalog.is_retired(server.flavor.name) else ()

    @cached_property
    def _targets(self) -> ResizeTargets:
        return ResizeTargets(self._promises, AllowedNodes(self._promises))

    def _notes_on_successors(self, plan: MovePlan) -> Iterator[str]:
        """Say what becomes of the plan's servers that have a retired flavor, and that it gives no successor."""
        resized = {move.server.id: move.flavor.name for move in plan.moves if move.flavor}
        stuck = {server.id: server for server, _ in plan.stuck}
        servers = {move.server.id: move.server for move in plan.moves} | stuck
        alike: Counter[tuple[str, str]] = Counter()
        for server in servers.values():
            is_retired = self._promises.catalog.is_retired(server.flavor.name)
            successor = self._targets.successors.of(server) if is_retired else None
            if successor is None or resized.get(server.id) == successor.name:
                continue
            needs_resize = server.id in stuck or server.id in resized
            obstacle = self._targets.why_not_in_a_plan(server, successor) if needs_resize else successor.obstacle
            if obstacle:
                alike[server.flavor.name, f"no resize to its successor {successor.name} is planned: {obstacle}"] += 1
            elif not needs_resize:
                advice = f"`flavorctl audit` gives the commands for a resize to its successor {successor.name}"
                alike[server.flavor.name, f"a migration keeps that flavor: {advice}"] += 1
        for (flavor, text), number in sorted(alike.items()):
            yield f"{count(number, 'server has', 'servers have')} the retired flavor {flavor}, and {text}"

    def clear_misplaced(self) -> MovesAnswer:
        goal = misplaced_goal(self._promises)
        answer = self._clear_for_apply(goal) if self._as_planned else self._clear_now(goal)
        if self._existing.has_down_cell:
            return replace(answer, aim=f"{answer.aim} in the cells that are up", misses_a_cell=True)
        return answer

    def _clear_now(self, goal: Goal) -> MovesAnswer:
        answer = self._answer("clear the misplaced servers", goal)
        allowed = AllowedNodes(self._promises)
        if waiting := sum(allowed.waits_for_apply(server) for server, _ in answer.plan.stuck):
            note = f"an apply of the catalog would open a host to {count(waiting, 'stuck server')}: add --as-planned"
            return replace(answer, notes=(note, *answer.notes))
        return answer

    def _clear_for_apply(self, goal: Goal) -> MovesAnswer:
        """Also empty the hosts that the apply puts in another zone, since Nova refuses it otherwise."""
        existing, applied, rezoned = self._existing, self._promises.cloud, self._rezoned
        blocking = self._servers_on(rezoned)
        leaving = list(dict.fromkeys((*blocking, *goal.leaving)))
        answer = self._answer("comply with the new catalog", replace(goal, leaving=leaving))
        notes = []
        if blocking:
            notes.append(f"the apply changes the zone of {host_list(rezoned)}, which must have no servers then")
            notes += self._advice_to_disable(rezoned)
            if refilled := rezoned.intersection(move.to_host for move in answer.plan.moves):
                notes.append(f"enable {host_list(refilled)} again after the apply, as the plan then uses the room")
        for stranded in stranded_servers(existing, applied, self._promises.catalog.scheduler):
            notes.append(f"apply may also need --allow-stranding, as from their present hosts {stranded}")
        return replace(answer, notes=(*notes, *answer.notes))

    def make_room(self, boot: BootRequest, number: int) -> MovesAnswer:
        goal = replace(goal_within_promises(self._promises), room_for=Request(boot), count=number)
        answer = self._answer(f"make room for {count(number, 'server')} of {boot.flavor.name}", goal)
        outcome, notes = self._promises.scheduler.place(boot), []
        if outcome.refused:
            notes.append(f"Nova refuses the boot: {outcome.refused}")
        elif answer.plan.missing_room and not outcome.possible_hosts:
            notes.append("no host would take the flavor even if it were empty: `flavorctl explain` says why")
        if answer.plan.moves:
            notes.append("nothing reserves the new room, so other boots may take it")
        return replace(answer, notes=(*notes, *answer.notes))

    def _servers_on(self, hosts: frozenset[str]) -> list[str]:
        """A server in the middle of a move is on both its hosts: it may yet arrive, or be sent back."""
        servers = self._existing.servers or ()
        return [server.id for server in servers if server.host in hosts or other_host_of(server) in hosts]

    def _advice_to_disable(self, hosts: frozenset[str]) -> Iterator[str]:
        if enabled := frozenset(node.host for node in self._existing.nodes if node.host in hosts and node.enabled):
            host = shlex.quote(min(enabled)) if len(enabled) == 1 else "HOST"
            command = f"openstack compute service set --disable {host} nova-compute"
            yield f"disable {host_list(enabled)} first, or Nova may put new servers there: {command}"

    def _simulator(self, cloud: Cloud) -> Simulator:
        catalog = self._promises.catalog
        return Simulator(cloud, catalog.scheduler, catalog.quota_driver, any_project=True)

    def _answer(self, aim: str, goal: Goal) -> MovesAnswer:
        simulator = self._simulator(self._promises.cloud)
        if self._as_planned:
            plan, before_apply = plan_around_apply(self._simulator(self._existing), simulator, goal, self._rezoned)
        else:
            plan, before_apply = plan_moves(simulator, goal), None
        waiting = moves_that_must_wait(simulator, plan.moves)
        states_before, notes = dict(simulator.hosts), [*plan.notes, *self._notes_on_successors(plan)]
        for move in plan.moves:
            notes += simulator.place(simulator.request_to_move(move.server, move.how, move.flavor)).notes()
            carry_out(simulator, [move])
        moved = {move.server.id: move.server for move in plan.moves}
        notes += assumptions_about(moved.values(), self._existing, simulator.config, kept_in_zones=True)
        return MovesAnswer(
            self._existing,
            aim,
            plan,
            states_before,
            simulator.hosts,
            before_apply,
            waiting,
            notes=tuple(dict.fromkeys(notes)),
        )
