"""Prove by arithmetic that the servers of lost hosts all find a place, in any order and wherever Nova puts them.

A server is stuck only if the other evacuated servers fill every node that would take it now. Filling a node takes a
least number of servers, and a least load. If these add up to more than the lost hosts have, some node stays open.

A server's load is the largest of its shares of what the class has free. Servers that use up more of one resource than
a node can spare have at least that amount's share as their load.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from flavorctl.model import Server
from flavorctl.nova.request import ResourceRequest
from flavorctl.nova.scheduler.filters.compute_capabilities_filter import USAGE_KEYS
from flavorctl.simulate.placement import Placement
from flavorctl.simulate.simulator import Simulator

_CLASSES = ("VCPU", "MEMORY_MB", "DISK_GB")
_ROUNDING = 1e-6
"""A sum of loads must win by this much, which is far more than its rounding errors."""

Floats = NDArray[np.float64]


def servers_on(sim: Simulator, hosts: Iterable[str]) -> list[Server]:
    positions = (position for host in hosts for position in sim.table.positions_of_host[host])
    return [server for position in positions for server in sim.table.states[position].servers.values()]


class SpareRoom:
    """What can be proved of one class's hosts, which are numbered as given. False means only that there is no proof."""

    def __init__(self, sim: Simulator, hosts: Sequence[str], *, with_pairs: bool) -> None:
        self._sim, self._with_pairs, table = sim, with_pairs, sim.table
        self._host_numbers = np.full(len(table.nodes), len(hosts))
        """The number of each node's host. The nodes of other classes share one further number."""
        for number, host in enumerate(hosts):
            self._host_numbers[table.positions_of_host[host]] = number
        self._free = np.array([*map(table.free, _CLASSES), table.instance_limit - table.instances], dtype=float).T
        """A row for each node, with what is free of `_CLASSES` and the number of servers that it may still take."""
        self._free_in_class = np.maximum(self._free[self._host_numbers < len(hosts)], 0).sum(axis=0) + 1
        alike = _group_alike(sim, hosts)
        amounts = [_amounts(sim.resources_of(sim.request_of(group[0][1]).boot)) for group in alike]
        self._largest = np.max([np.ones(len(_CLASSES) + 1), *amounts], axis=0)
        self._servers = np.zeros(len(hosts))
        self.loads = np.zeros(len(hosts))
        for group, taken in zip(alike, amounts, strict=True):
            load = self._load(taken)
            for number, _ in group:
                self._servers[number] += 1
                self.loads[number] += load
        self.survives_alone = np.ones(len(hosts), dtype=bool)
        """Whether the host's servers all find a place when it alone is lost."""
        self.survives_with = np.ones((len(hosts), len(hosts) if with_pairs else 0), dtype=bool)
        """Whether the servers of the row's host all find a place when the column's host is lost too."""
        self.may_have_no_host: dict[int, Server] = {}
        """For some hosts, a server that seems to have nowhere to go even now."""
        for group, taken in zip(alike, amounts, strict=True):
            self._judge(group, taken)
        for state, number in zip(table.states, self._host_numbers.tolist(), strict=True):
            # Nova may refuse to move a server off such a node, whatever it does with its like on other nodes.
            if (
                number < len(hosts)
                and state.servers
                and (state.node.is_ironic or min(state.free.values(), default=0) < 0)
            ):
                self.survives_alone[number] = self.survives_with[number] = False

    def _load(self, amounts: Floats) -> float:
        return float((amounts / self._free_in_class).max())

    def _judge(self, group: Sequence[tuple[int, Server]], amounts: Floats) -> None:
        sources, first = np.array([number for number, _ in group]), group[0][1]
        placement = self._sim.place(self._sim.request_to_move(first, "evacuate"))
        if not _depends_only_on_room(placement):
            self.survives_alone[sources] = self.survives_with[sources] = False
            return
        positions = placement.positions
        # The answer leaves out the first server's own host, which the others could go to.
        if sources[-1] != sources[0] and len(positions) < 2 * self._servers.max():
            positions = np.union1d(
                positions, self._sim.place(self._sim.request_to_move(group[-1][1], "evacuate")).positions
            )
        numbers = self._host_numbers[positions]
        if len(positions) <= 1:
            self.may_have_no_host |= {number: server for number, server in group if (numbers == number).all()}
        if _takes_only_plain_resources(self._sim, placement.request.resources):
            enough_to_fill = self._free[positions] - amounts + 1
            servers_to_fill = np.ceil(enough_to_fill / self._largest).min(axis=1)
            load_to_fill = (enough_to_fill / self._free_in_class).min(axis=1)
        else:
            servers_to_fill, load_to_fill = np.ones(len(positions)), np.zeros(len(positions))
        alone, with_another = (
            np.zeros(len(sources), dtype=bool),
            np.zeros(self.survives_with[sources].shape, dtype=bool),
        )
        for to_fill, on_hosts, own in (
            (servers_to_fill, self._servers, 1),
            (load_to_fill, self.loads, self._load(amounts)),
        ):
            # Losing a host takes its room away, and adds its servers to those that need room.
            cost = np.bincount(numbers, to_fill, len(on_hosts) + 1)[:-1] + on_hosts
            left = to_fill.sum() + own - cost[sources] - _ROUNDING
            # One member of its own anti-affinity group is enough to close a node to a server.
            members = placement.request.members_by_host if _is_kept_apart(placement) else {}
            most_members, best = max(members.values(), default=0), to_fill.max(initial=0)
            left -= max(most_members - 1, 0) * best
            alone |= left > 0
            if self._with_pairs:
                with_another |= (left - most_members * best)[:, np.newaxis] > cost
        self.survives_alone[sources[~alone]] = False
        if self._with_pairs:
            self.survives_with[sources] &= with_another


def _group_alike(sim: Simulator, hosts: Sequence[str]) -> list[list[tuple[int, Server]]]:
    """Group the servers for which the scheduler has the same answer, each with the number of its host."""
    group_of = {member: group.id for group in sim.groups.values() for member in group.members}
    named_projects = sim.scheduler.named_projects
    groups: defaultdict[Hashable, list[tuple[int, Server]]] = defaultdict(list)
    for number, host in enumerate(hosts):
        for server in servers_on(sim, [host]):
            flavor = server.flavor
            key = (
                (flavor.name, flavor.vcpus, flavor.ram, flavor.disk, flavor.ephemeral, flavor.swap),
                tuple(flavor.extra_specs.items()),
                server.project if server.project in named_projects else None,
                (server.zone, server.volume_backed, group_of.get(server.id)),
                tuple((server.image_properties or {}).items()),
                tuple((server.hints or {}).items()),
            )
            groups[key].append((number, server))
    return list(groups.values())


def _amounts(resources: ResourceRequest) -> Floats:
    """Return the most that a server takes of each of `_CLASSES`, and then a 1 for the server itself."""
    queries = [query.resources for query in (resources, resources.fallback) if query]
    return np.array([*(max(amounts.get(name, 0) for amounts in queries) for name in _CLASSES), 1], dtype=float)


def _takes_only_plain_resources(sim: Simulator, resources: ResourceRequest) -> bool:
    """Otherwise one other server may be enough to fill a node for this one, such as by taking its last vGPU."""
    names = resources.resources.keys()
    return names <= set(_CLASSES) and sim.table.child_classes.isdisjoint(names)


def _is_kept_apart(placement: Placement) -> bool:
    return bool(placement.request.group and placement.request.group.policy == "anti-affinity")


def _depends_only_on_room(placement: Placement) -> bool:
    """Tell whether a node that would take the server now is certain to do so until it is full."""
    request = placement.request
    follows_others = request.group and request.group.policy == "affinity"
    has_hints = not {"same_host", "different_host"}.isdisjoint(request.boot.hints)
    reads_usage = not USAGE_KEYS.keys().isdisjoint(request.boot.flavor.extra_specs)
    guest = request.resources.guest
    return not (follows_others or has_hints or reads_usage or guest.cells or guest.devices)
