"""A cloud as it is used now, on which servers can be placed, claimed and released."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TypeVar

from flavorctl.model import Cloud, Flavor, QuotaDriver, Server, ServerGroup
from flavorctl.nova.moving import move_refusal, overfull_source_refusal
from flavorctl.nova.releases import MOVES_FROM_OVERFULL_HOSTS
from flavorctl.nova.request import BootRequest, ResourceRequest
from flavorctl.nova.scheduler.affinity import group_refusal
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.outcome import Outcome, SchedulingTrace
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.simulate import quotas
from flavorctl.simulate.checks import checks_of, other_host_of, without_present_use
from flavorctl.simulate.host_state import HostState, first_state
from flavorctl.simulate.host_table import HostTable
from flavorctl.simulate.placement import Placement
from flavorctl.simulate.requests import MoveKind, PreparedRequest, Request
from flavorctl.simulate.room import room_on
from flavorctl.simulate.weighing import Weighing

K = TypeVar("K")
V = TypeVar("V")


class Simulator:
    """`place` asks where a request would go, and changes nothing. `claim` and `release` change the hosts' states.

    With `any_project`, a request without a project is judged for every project that may use its flavor.
    """

    def __init__(
        self, cloud: Cloud, config: SchedulerConfig, quota_driver: QuotaDriver = "nova", *, any_project: bool = False
    ) -> None:
        self.cloud, self.config, self._quota_driver, self._any_project = cloud, config, quota_driver, any_project
        self.scheduler = Scheduler(cloud, config, any_project=any_project)
        """It answers for empty hosts, and never changes."""
        self._undo: list[Callable[[], object]] | None = None
        self._boots = 0
        self._added_usage: dict[str, Counter[str]] = {}
        self.servers = {server.id: server for server in cloud.servers or ()}
        """Every server, with the host that it is on now."""
        self.groups = {group.id: group for group in cloud.server_groups or ()}
        self._group_ids = {member: group.id for group in self.groups.values() for member in group.members}
        running, passing = defaultdict(list), defaultdict(list)
        for server in self.servers.values():
            running[server.node].append(server)
            if server.migration:
                passing[other_host_of(server)].append(server)
        self._start_from(
            [
                first_state(node, running[node.root.name], self._held_by, config, passing[node.host])
                for node in cloud.nodes
            ]
        )

    def _start_from(self, states: list[HostState]) -> None:
        self.hosts = {state.node.root.name: state for state in states}
        """Each node's state, by the node's name."""
        self.table = HostTable(self.cloud, self.config, states)
        self.weighing = Weighing(self.cloud, self.config)
        for position, state in enumerate(states):
            self.weighing.update(position, state)

    def on_cloud(self, cloud: Cloud) -> "Simulator":
        """Return a separate simulator for other nodes and aggregates, with this one's servers, groups and quota use.

        A node that both clouds have keeps its present state, and a new one has no servers.
        """
        other = copy(self)
        other.cloud, other._undo = cloud, None
        other.scheduler = Scheduler(cloud, self.config, any_project=self._any_project)
        other.servers, other.groups = dict(self.servers), dict(self.groups)
        other._group_ids, other._added_usage = dict(self._group_ids), dict(self._added_usage)
        kept = ((self.hosts.get(node.root.name), node) for node in cloud.nodes)
        other._start_from([state or first_state(node, (), self._held_by, self.config) for state, node in kept])
        return other

    # Requests

    def request_of(self, server: Server) -> Request:
        """Return the request that would boot one more server like this one, whoever may use its flavor today."""
        return Request(self._boot_of(server, server.flavor))

    def request_to_move(self, server: Server, how: MoveKind | None, flavor: Flavor | None = None) -> Request:
        """A move has the specs that the server booted with, and only a resize has those of a `flavor`.

        Without `how`, the request meets only the scheduler's checks, which all kinds of move have in common.
        """
        return Request(self._boot_of(server, flavor or server.flavor, how or "evacuate"), self.servers[server.id], how)

    def _boot_of(self, server: Server, flavor: Flavor, move: MoveKind | None = None) -> BootRequest:
        hints = {name: values for name, values in server.hints.items() if name != "group"} if server.hints else {}
        if group := self._group_ids.get(server.id):
            hints["group"] = (group,)
        usable = flavor if flavor.public else replace(flavor, public=True)
        image = server.image_properties or {}
        return BootRequest(usable, server.project, server.zone, None, image, hints, server.volume_backed, move)

    def resources_of(self, boot: BootRequest) -> ResourceRequest:
        return self.scheduler.resources_of(boot)

    def _held_by(self, server: Server) -> ResourceRequest:
        return self.resources_of(self._boot_of(server, server.flavor))

    def _group_of(self, boot: BootRequest) -> ServerGroup | None:
        return self.groups.get(hint[0]) if (hint := boot.hints.get("group")) else None

    # Questions

    def place(self, request: Request) -> Placement:
        """Return the nodes that would take a request now.

        Quotas are left to `quota_shortage`, and the states of a server and of its host to `why_not_movable`.
        """
        boot, group = request.boot, self._group_of(request.boot)
        members = (self.servers.get(member) for member in (group.members if group else ()))
        members_by_host = Counter(member.host for member in members if member and member.host)
        prepared = PreparedRequest(boot, request.server, request.how, self.resources_of(boot), group, members_by_host)
        ever = self.on_empty_hosts(request)
        checks = checks_of(prepared, self.table, self.servers, self.config)
        return Placement(prepared, ever, self._refusal(prepared) or ever.refused, checks, self.table, self.weighing)

    def on_empty_hosts(self, request: Request) -> Outcome:
        """Return the nodes that would take a request if no server ran anywhere."""
        return self.scheduler.place(without_present_use(request.boot, self.config))

    def explain_on_empty_hosts(self, request: Request | PreparedRequest) -> SchedulingTrace:
        """Return the stages behind `on_empty_hosts`."""
        return self.scheduler.explain(without_present_use(request.boot, self.config))

    def _refusal(self, request: PreparedRequest) -> str | None:
        if (server := request.server) and request.how:
            held = self._held_by(server) if request.how == "resize" else request.resources
            source = self.hosts.get(server.node or "")
            node = source.node if source else None
            if refusal := move_refusal(request.boot, server, held.guest, node, self.config):
                return refusal
            if refusal := self.overfull_source_refusal(server):
                return refusal
        hint = request.boot.hints.get("group")
        return group_refusal(hint[0], request.group, self.config) if hint else None

    def overfull_source_refusal(self, server: Server) -> str | None:
        """Say that a server cannot move for as long as its host is over capacity, on a release where that is so."""
        if MOVES_FROM_OVERFULL_HOSTS.is_in(self.config.nova) or not (source := self.hosts.get(server.node or "")):
            return None
        name = source.overfull_class(server, self._held_by(server))
        return overfull_source_refusal(name) if name else None

    def room(self, request: Request) -> dict[str, int]:
        """Count how many more servers of a request each node would take, if no others were booted."""
        placement = self.place(request)
        counts = room_on(placement.positions, placement.request, self.table, self.config)
        return dict(zip(self.table.node_names[placement.positions].tolist(), counts.tolist(), strict=True))

    def quota_shortage(self, request: Request) -> str | None:
        """Say which of the project's quotas has no room for a boot, or for what a resize adds."""
        if not (project := request.boot.project) or (request.server and request.how != "resize"):
            return None
        wanted = quotas.quota_amounts(request.boot.flavor, self.resources_of(request.boot))
        # Under unified limits, API._check_quota_for_upsize asks for room for a whole second server.
        if request.server and self._quota_driver == "nova":
            wanted -= quotas.quota_amounts(request.server.flavor, self._held_by(request.server))
        used = Counter(self.cloud.quotas.used.get(project, {}))
        used.update(self._added_usage.get(project, {}))
        if not request.server and (group := self._group_of(request.boot)):
            wanted[quotas.GROUP_MEMBERS], used[quotas.GROUP_MEMBERS] = 1, len(group.members)
        return quotas.shortage(self.cloud.quotas, self._quota_driver, self.config.nova, project, used, wanted)

    # Changes

    def claim(self, request: Request, node: str) -> Server:
        """Boot a server on one of the nodes that `place` gave, or move one there and confirm the move."""
        boot, resources = request.boot, self.resources_of(request.boot)
        before = self.servers[request.server.id] if request.server else None
        # A move holds room on both nodes until it is confirmed, even if they are one and the same.
        claim = self.hosts[node].claim_for(resources.with_alias_policies if before else resources, self.config)
        if claim is None:
            raise ValueError(f"{node} has no room for {boot.flavor.name}")
        server = replace(
            before or self._new_server(boot),
            flavor=before.flavor if before and request.how != "resize" else boot.flavor,
            host=self.hosts[node].node.host,
            node=node,
            allocations=claim.allocation,
        )
        if not before or request.how == "resize":
            self._count_usage(server, before)
        if before:
            self._leave_host(before, self._held_by(before) if request.how == "resize" else resources)
        self._set(self.servers, server.id, server)
        self._set_state(self.hosts[node].with_server(server, claim))
        return server

    def release(self, server_id: str) -> None:
        """Take a server off its host. It keeps its group and its share of the quotas, as a shelved one does."""
        server = self.servers[server_id]
        self._leave_host(server, self._held_by(server))
        self._set(self.servers, server_id, replace(server, host=None, node=None, allocations=None))

    def lose(self, hosts: Iterable[str]) -> None:
        """Take hosts for down. Their servers stay on them until they are evacuated."""
        for position in [position for host in hosts for position in self.table.positions_of_host[host]]:
            state = self.table.states[position]
            self._set_state(replace(state, node=replace(state.node, up=False)))

    def add_group(self, group: ServerGroup) -> None:
        self._set(self.groups, group.id, group)
        for member in group.members:
            self._set(self._group_ids, member, group.id)

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Undo, at the end of the block, all changes that were made in it. Trials may be nested."""
        outer, self._undo = self._undo, []
        try:
            yield
        finally:
            for undo in reversed(self._undo):
                undo()
            self._undo = outer

    def _new_server(self, boot: BootRequest) -> Server:
        self._boots += 1
        name = f"new-{self._boots}"
        if group := self._group_of(boot):
            self._set(self.groups, group.id, replace(group, members=(*group.members, name)))
            self._set(self._group_ids, name, group.id)
        return Server(
            name,
            name,
            boot.project or "",
            boot.flavor,
            zone=boot.zone or self.config.default_schedule_zone,
            volume_backed=boot.volume_backed,
            image_properties=boot.image_properties,
            hints={hint: tuple(values) for hint, values in boot.hints.items()},
        )

    def _leave_host(self, server: Server, held: ResourceRequest) -> None:
        if state := self.hosts.get(server.node or ""):
            self._set_state(state.without_server(server.id, held))

    def _count_usage(self, server: Server, before: Server | None) -> None:
        if server.project:
            added = Counter(self._added_usage.get(server.project, {}))
            added.update(quotas.quota_amounts(server.flavor, self._held_by(server)))
            if before:
                added.subtract(quotas.quota_amounts(before.flavor, self._held_by(before)))
            self._set(self._added_usage, server.project, added)

    def _set(self, mapping: dict[K, V], key: K, value: V) -> None:
        if self._undo is not None:
            self._undo.append(
                partial(mapping.__setitem__, key, mapping[key]) if key in mapping else partial(mapping.pop, key)
            )
        mapping[key] = value

    def _set_state(self, state: HostState) -> None:
        if self._undo is not None:
            self._undo.append(partial(self._store, self.hosts[state.node.root.name]))
        self._store(state)

    def _store(self, state: HostState) -> None:
        name = state.node.root.name
        self.hosts[name], position = state, self.table.position_of[name]
        self.table.update(position, state)
        self.weighing.update(position, state)
