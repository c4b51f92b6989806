"""The numbers of every host's state as NumPy columns, so that one comparison judges thousands of hosts."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from flavorctl.model import Cloud
from flavorctl.nova.guest import whole_number
from flavorctl.nova.metadata import values_by_host
from flavorctl.nova.request import ResourceRequest
from flavorctl.nova.scheduler.filters.known import enabled_filters
from flavorctl.nova.scheduler.host_limits import MAX_INSTANCES, HostLimit
from flavorctl.nova.scheduler.outcome import Outcome
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.simulate.host_state import HostState
from flavorctl.simulate.lookup import hosts_by_zone

Positions = NDArray[np.intp]
"""Some nodes, by their positions in `Cloud.nodes`, in rising order."""
Mask = NDArray[np.bool_]

UNLIMITED = 2**53
"""Stands for an amount that is not known or not limited."""


class HostTable:
    """Row N is the cloud's Nth node. `update` must follow each change of a state."""

    def __init__(self, cloud: Cloud, config: SchedulerConfig, states: Sequence[HostState]) -> None:
        self.nodes, self._cloud, self._config = cloud.nodes, cloud, config
        self.states = list(states)
        self.node_names = np.array([node.root.name for node in cloud.nodes], dtype=object)
        self.host_names = np.array([node.host for node in cloud.nodes], dtype=object)
        self.position_of = {node.root.name: position for position, node in enumerate(cloud.nodes)}
        self.positions_of_host: dict[str, list[int]] = {}
        for position, node in enumerate(cloud.nodes):
            self.positions_of_host.setdefault(node.host, []).append(position)
        self.child_classes = {name for node in cloud.nodes for child in node.children for name in child.inventories}
        self.limits = [
            (one.name, one.limit.option, _limits(cloud, config, one.limit))
            for one in enabled_filters(config)
            if one.limit
        ]
        """Each enabled filter that limits servers or operations, with its option and what it allows on each node."""
        on_servers = [limits for _, option, limits in self.limits if option == MAX_INSTANCES]
        self.instance_limit: NDArray[np.int64] = np.min([np.full(len(states), UNLIMITED), *on_servers], axis=0)
        self.operations = np.array([state.usage.num_io_ops for state in states], dtype=np.int64)
        self.instances = np.array([state.usage.num_instances for state in states], dtype=np.int64)
        self.is_up = np.array([state.node.up for state in states], dtype=bool)
        self._free: dict[str, NDArray[np.int64]] = {}
        self._reached: dict[Outcome, tuple[Positions, Mask]] = {}
        self._versions = np.ones(len(states), dtype=np.int32)
        self._claimable: dict[Hashable, tuple[NDArray[np.int32], Mask]] = {}

    def update(self, position: int, state: HostState) -> None:
        self.states[position] = state
        self._versions[position] += 1
        self.instances[position] = state.usage.num_instances
        self.is_up[position] = state.node.up
        for name, column in self._free.items():
            column[position] = _free_on(state, name)

    def free(self, resource_class: str) -> NDArray[np.int64]:
        """Return what each node has left of a class, over all its providers."""
        if resource_class not in self._free:
            self._free[resource_class] = np.array([_free_on(one, resource_class) for one in self.states], np.int64)
        return self._free[resource_class]

    def can_claim(self, resources: ResourceRequest, positions: Positions) -> Mask:
        """Tell which of these nodes have the providers, cells and devices for a request.

        The search is slow, so a node is searched again only if it has changed since the same request was last asked.
        """
        if resources.claim_key not in self._claimable:
            self._claimable[resources.claim_key] = np.zeros_like(self._versions), np.zeros_like(self.is_up)
        searched_at, fits = self._claimable[resources.claim_key]
        changed = positions[searched_at[positions] != self._versions[positions]]
        for position in changed.tolist():
            fits[position] = self.states[position].claim_for(resources, self._config) is not None
        searched_at[changed] = self._versions[changed]
        return fits[positions]

    @cached_property
    def zones(self) -> NDArray[np.str_]:
        zone_of = {host: zone for zone, hosts in hosts_by_zone(self._cloud, self._config).items() for host in hosts}
        return np.array([zone_of[node.host] for node in self.nodes], dtype=str)

    @cached_property
    def hypervisor_types(self) -> NDArray[np.str_]:
        """A type that is not known is empty."""
        return np.array([node.capabilities.get("hypervisor_type") or "" for node in self.nodes], dtype=str)

    @cached_property
    def hypervisor_versions(self) -> NDArray[np.int64]:
        """A version that is not known is 0."""
        versions = (whole_number(str(node.capabilities.get("hypervisor_version"))) for node in self.nodes)
        return np.array([min(version or 0, UNLIMITED) for version in versions], dtype=np.int64)

    def on_hosts(self, hosts: Iterable[str]) -> Mask:
        mask = np.zeros(len(self.nodes), dtype=bool)
        mask[[position for host in hosts for position in self.positions_of_host.get(host, ())]] = True
        return mask

    def reached_by(self, outcome: Outcome) -> tuple[Positions, Mask]:
        """Return the nodes that may accept a request when empty, and for every node whether that is certain."""
        if outcome not in self._reached:
            certain = np.zeros(len(self.nodes), dtype=bool)
            certain[list(map(self.position_of.__getitem__, outcome.nodes))] = True
            self._reached[outcome] = np.flatnonzero(certain | self.on_hosts(outcome.undecided)), certain
        return self._reached[outcome]


def _free_on(state: HostState, resource_class: str) -> int:
    node = state.node
    if node.unknown and node.may_have_more(resource_class):
        return UNLIMITED
    free = max(state.free.get((node.root.name, resource_class), 0), 0)
    for child in node.children:
        free += max(state.free.get((child.name, resource_class), 0), 0)
    return min(free, UNLIMITED)


def _limits(cloud: Cloud, config: SchedulerConfig, limit: HostLimit) -> NDArray[np.int64]:
    values = values_by_host(cloud.aggregates.values(), limit.option)
    limits = (limit.on_host(config, values.get(node.host, ())) for node in cloud.nodes)
    return np.array([min(max(each, 0), UNLIMITED) for each in limits], dtype=np.int64)
