"""Prove by arithmetic that the servers of lost hosts all find a place, in any order and wherever Nova puts them.

A server is stuck only if the other evacuated servers fill every node that would take it now. Filling a node takes a
least number of servers, and a least load. If these add up to more than the lost hosts have, some node stays open.

A server's load is the largest of its shares of what the class has free. Servers that use up more of one resource than
a node can spare have at least that amount's share as their load.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flavorctl.model import Server
from flavorctl.nova.scheduler.filters.compute_capabilities_filter import USAGE_KEYS
from flavorctl.simulate.host_table import Positions
from flavorctl.simulate.requests import PreparedRequest
from flavorctl.simulate.simulator import Simulator

_CLASSES = ("VCPU", "MEMORY_MB", "DISK_GB")
_ROUNDING = 1e-6
"""A sum of loads must win by this much, which is far more than its rounding errors."""

Floats = NDArray[np.float64]


def servers_on(sim: Simulator, hosts: Iterable[str]) -> list[Server]:
    positions = (position for host in hosts for position in sim.table.positions_of_host[host])
    return [server for position in positions for server in sim.table.states[position].servers.values()]


class _AlikeServers(NamedTuple):
    """Servers of one class for which the scheduler has the same answer."""

    servers: list[Server]
    hosts: Positions
    """The number of each one's host."""
    amounts: Floats
    """The most that one takes of each of `_CLASSES`, and then a 1 for the server itself."""
    nodes: Positions | None
    """The nodes that would take one now, and will until they are full. None if more than room decides that."""
    is_plain: bool
    """If not, one other server may be enough to fill a node for it, such as by taking the last vGPU."""
    kept_apart: int
    """The most members that its anti-affinity group has on one host. Each can close a node to it."""


class SpareRoom:
    """What can be proved of one class's hosts, which are numbered as given."""

    def __init__(self, sim: Simulator, hosts: Sequence[str], *, with_pairs: bool) -> None:
        self._sim, self._with_pairs, table = sim, with_pairs, sim.table
        self.at_risk: list[list[Server]] = [[] for _ in hosts]
        """For each host, the servers that are not proved to find a place if it alone is lost."""
        self.may_have_no_host: dict[int, Server] = {}
        """For some hosts, a server that seems to have nowhere to go even now."""
        self.is_safe_with = np.ones((len(hosts), len(hosts) if with_pairs else 0), dtype=bool)
        """Whether the servers of the row's host are proved to find a place if the column's host is lost too."""
        self.loads = np.zeros(len(hosts))
        self._server_counts = np.array([len(servers_on(sim, [host])) for host in hosts], dtype=float)
        self._most_servers = int(self._server_counts.max(initial=0))
        self._host_numbers = np.full(len(table.nodes), len(hosts))
        """The number of each node's host. The nodes of other classes share one further number."""
        for number, host in enumerate(hosts):
            self._host_numbers[table.positions_of_host[host]] = number
        self._free = np.array([*map(table.free, _CLASSES), table.instance_limit - table.instances], dtype=float).T
        self._free_in_class = np.maximum(self._free[self._host_numbers < len(hosts)], 0).sum(axis=0) + 1
        self._largest = np.ones(len(_CLASSES) + 1)
        to_prove = []
        for group in _group_alike(sim, hosts):
            alike = self._ask_scheduler(group)
            self._largest = np.maximum(self._largest, alike.amounts)
            np.add.at(self.loads, alike.hosts, self._load(alike.amounts))
            if not self._has_a_node_for_each_evacuated_server(alike):
                to_prove.append(alike)
        for alike in to_prove:
            self._prove(alike)
        for number, host in enumerate(hosts):
            # Nova may refuse to move a server off such a node, whatever it does with its like on other nodes.
            states = [table.states[position] for position in table.positions_of_host[host]]
            if any(state.node.is_ironic or min(state.free.values(), default=0) < 0 for state in states):
                self.at_risk[number] = servers_on(sim, [host])
                self.is_safe_with[number] = not self.at_risk[number]

    def _ask_scheduler(self, group: Sequence[tuple[int, Server]]) -> _AlikeServers:
        servers = [server for _, server in group]
        move = self._sim.request_to_move(servers[0], "evacuate")
        # Without its host, the answer keeps the source, to which the like of this server on other hosts can go.
        placement = self._sim.place(replace(move, server=replace(servers[0], host=None)))
        request = placement.request
        queries = [query.resources for query in (request.resources, request.resources.fallback) if query]
        is_kept_apart = request.group and request.group.policy == "anti-affinity"
        return _AlikeServers(
            servers,
            hosts=np.array([number for number, _ in group]),
            amounts=np.array([*(max(query.get(name, 0) for query in queries) for name in _CLASSES), 1], dtype=float),
            nodes=placement.positions if _depends_only_on_room(request) else None,
            is_plain=all(name in _CLASSES and name not in self._sim.table.child_classes for name in queries[0]),
            kept_apart=max(request.members_by_host.values(), default=0) if is_kept_apart else 0,
        )

    def _load(self, amounts: Floats) -> float:
        return float((amounts / self._free_in_class).max())

    def _has_a_node_for_each_evacuated_server(self, alike: _AlikeServers) -> bool:
        """This is the quick proof that serves most servers of a large class."""
        lost_hosts = 2 if self._with_pairs else 1
        return alike.nodes is not None and len(alike.nodes) >= lost_hosts * (self._most_servers + 1)

    def _prove(self, alike: _AlikeServers) -> None:
        is_safe_alone = np.zeros(len(alike.servers), dtype=bool)
        is_safe_with = np.zeros((len(alike.servers), self.is_safe_with.shape[1]), dtype=bool)
        for to_fill, on_hosts, own in self._measures(alike):
            # Losing a host takes its room away, and adds its servers to those that need room.
            cost = np.bincount(self._host_numbers[alike.nodes], to_fill, len(on_hosts) + 1)[:-1] + on_hosts
            roomiest = to_fill.max(initial=0) if alike.kept_apart else 0
            left = to_fill.sum() + own - (alike.kept_apart - 1) * roomiest - _ROUNDING - cost[alike.hosts]
            is_safe_alone |= left > 0
            if self._with_pairs:
                is_safe_with |= (left - alike.kept_apart * roomiest)[:, np.newaxis] > cost
        if self._with_pairs:
            self.is_safe_with[alike.hosts] &= is_safe_with
        for number, server, is_safe in zip(alike.hosts.tolist(), alike.servers, is_safe_alone.tolist(), strict=True):
            if not is_safe:
                self.at_risk[number].append(server)
            if alike.nodes is not None and len(alike.nodes) <= 1 and all(self._host_numbers[alike.nodes] == number):
                self.may_have_no_host[number] = server

    def _measures(self, alike: _AlikeServers) -> Iterator[tuple[Floats, Floats, float]]:
        """By number and then by load, yield what fills each node, what each host holds, and what one server is."""
        if alike.nodes is None:
            return
        if not alike.is_plain:
            yield np.ones(len(alike.nodes)), self._server_counts, 1
            return
        too_much = np.where(alike.amounts > 0, self._free[alike.nodes] - alike.amounts + 1, np.inf)
        yield np.ceil(too_much / self._largest).min(axis=1), self._server_counts, 1
        yield (too_much / self._free_in_class).min(axis=1), self.loads, self._load(alike.amounts)


def _group_alike(sim: Simulator, hosts: Sequence[str]) -> list[list[tuple[int, Server]]]:
    """Group the servers for which the scheduler has the same answer, each with the number of its host."""
    named_projects = sim.scheduler.named_projects
    groups: defaultdict[Hashable, list[tuple[int, Server]]] = defaultdict(list)
    for number, host in enumerate(hosts):
        for server in servers_on(sim, [host]):
            boot = sim.request_of(server).boot
            flavor = boot.flavor
            key = (
                (flavor.name, flavor.vcpus, flavor.ram, flavor.disk, flavor.ephemeral, flavor.swap),
                tuple(flavor.extra_specs.items()),
                server.project if server.project in named_projects else None,
                (server.zone, server.volume_backed),
                tuple(boot.image_properties.items()),
                tuple(boot.hints.items()),
            )
            groups[key].append((number, server))
    return list(groups.values())


def _depends_only_on_room(request: PreparedRequest) -> bool:
    follows_others = request.group and request.group.policy == "affinity"
    has_hints = not {"same_host", "different_host"}.isdisjoint(request.boot.hints)
    reads_usage = not USAGE_KEYS.keys().isdisjoint(request.boot.flavor.extra_specs)
    guest = request.resources.guest
    return not (follows_others or has_hints or reads_usage or guest.cells or guest.devices)
