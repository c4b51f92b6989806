"""The numbers of every host's state as NumPy columns, so that one comparison judges thousands of hosts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from flavorctl.model import Cloud
from flavorctl.nova.scheduler.filters.known import host_limit
from flavorctl.nova.scheduler.host_limits import MAX_INSTANCES, MAX_IO_OPS
from flavorctl.nova.scheduler.outcome import Outcome
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.simulate.host_state import HostState

Positions = NDArray[np.intp]
"""Some nodes, by their positions in `Cloud.nodes`, in rising order."""
Mask = NDArray[np.bool_]

UNLIMITED = 2**53
"""Stands for an amount that is not known or not limited."""


class HostTable:
    """Row N is the cloud's Nth node. `update` must follow each change of a state."""

    def __init__(self, cloud: Cloud, config: SchedulerConfig, states: Sequence[HostState]) -> None:
        self.nodes = cloud.nodes
        self.states = list(states)
        self.position_of = {node.root.name: position for position, node in enumerate(cloud.nodes)}
        self.positions_of_host: dict[str, list[int]] = {}
        for position, node in enumerate(cloud.nodes):
            self.positions_of_host.setdefault(node.host, []).append(position)
        self.child_classes = {name for node in cloud.nodes for child in node.children for name in child.inventories}
        self.instance_limit = _limits(cloud, config, MAX_INSTANCES)
        self.is_too_busy = np.array([state.usage.num_io_ops for state in states]) >= _limits(cloud, config, MAX_IO_OPS)
        self.instances = np.array([state.usage.num_instances for state in states], dtype=np.int64)
        self.is_up = np.array([state.node.up for state in states], dtype=bool)
        self._free: dict[str, NDArray[np.int64]] = {}
        self._reached: dict[Outcome, tuple[Positions, Mask]] = {}

    def update(self, position: int, state: HostState) -> None:
        self.states[position] = state
        self.instances[position] = state.usage.num_instances
        self.is_up[position] = state.node.up
        for name, column in self._free.items():
            column[position] = _free_on(state, name)

    def free(self, resource_class: str) -> NDArray[np.int64]:
        """Return what each node has left of a class, over all its providers."""
        if resource_class not in self._free:
            self._free[resource_class] = np.array([_free_on(one, resource_class) for one in self.states], np.int64)
        return self._free[resource_class]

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
    if not node.children:
        return max(state.free.get((node.root.name, resource_class), 0), 0)
    return sum(max(free, 0) for (_, name), free in state.free.items() if name == resource_class)


def _limits(cloud: Cloud, config: SchedulerConfig, option: str) -> NDArray[np.int64]:
    values = defaultdict(list)
    for aggregate in cloud.aggregates.values():
        for host in aggregate.hosts if option in aggregate.metadata else ():
            values[host].append(aggregate.metadata[option])
    limits = (host_limit(config, option, values.get(node.host, ())) for node in cloud.nodes)
    return np.array([UNLIMITED if limit is None else min(limit, UNLIMITED) for limit in limits], dtype=np.int64)
