"""Order the hosts that accept a request, as Nova's BaseWeightHandler.get_weighed_objects does."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from flavorctl.model import Cloud, Server
from flavorctl.nova.metadata import values_by_host
from flavorctl.nova.scheduler.weighers.image_props import compared_properties
from flavorctl.nova.scheduler.weighers.known import FORMULAS, multiplier, site_weighers, times_loaded
from flavorctl.nova.scheduler.weighers.record import Formula
from flavorctl.nova.settings.scheduler import UNKNOWN_SETTINGS_NOTE, SchedulerConfig
from flavorctl.phrases import listing
from flavorctl.simulate.host_state import HostState
from flavorctl.simulate.host_table import Mask, Positions
from flavorctl.simulate.requests import PreparedRequest

Weights = NDArray[np.float64]


class Weighing:
    """Column N is the cloud's Nth node. `update` must give each node's first state, and follow each change of it."""

    def __init__(self, cloud: Cloud, config: SchedulerConfig) -> None:
        self._nodes, self._config = cloud.nodes, config
        self.subset_size = config.host_subset_size
        """Nova picks at random among this many of the best nodes."""
        multipliers = {formula.name: _multipliers(formula, cloud, config) for formula in FORMULAS}
        self._multipliers = {name: row for name, row in multipliers.items() if row.any()}
        self._formulas = [formula for formula in FORMULAS if formula.name in self._multipliers]
        self._host_formulas = [formula for formula in self._formulas if formula.of_host]
        self._request_formulas = [one for one in self._formulas if one.per_member or one.per_image_property]

        shape = (len(self._host_formulas), len(cloud.nodes))
        self._raw = np.zeros(shape)
        self._host_multipliers = np.reshape([self._multipliers[one.name] for one in self._host_formulas], shape)
        self._starts_at_zero = np.array([one.starts_at_zero for one in self._host_formulas], dtype=bool)
        self._servers = _ServersOnHosts(cloud, config, any(one.per_image_property for one in self._formulas))

    def update(self, position: int, state: HostState) -> None:
        values = []
        for formula in self._host_formulas:
            assert formula.of_host
            value = formula.of_host(state, self._config)
            values.append(0 if value < 0 and formula.starts_at_zero else value)
        self._raw[:, position] = values
        self._servers.update(position, state)

    def weights(self, positions: Positions, request: PreparedRequest) -> Weights:
        """Return the weight of each of these nodes. It depends on the others, so give all that pass the filters."""
        weights: Weights = self._host_shares(positions).sum(axis=0)
        for _, shares in self._request_shares(positions, request):
            weights += shares
        return weights

    def shares(self, positions: Positions, request: PreparedRequest) -> Mapping[str, Weights]:
        """Return what each weigher adds to `weights`. Those that are off, or have no input here, are left out."""
        shares = dict(zip((one.name for one in self._host_formulas), self._host_shares(positions), strict=True))
        shares.update(self._request_shares(positions, request))
        # Adding zero turns the -0.0 of a negative multiplier into 0.0.
        return {name: values + 0.0 for name, values in shares.items()}

    @cached_property
    def assumptions(self) -> tuple[str, ...]:
        """Say why Nova's order may differ from this one."""
        notes = []
        if not self._config.declared:
            notes.append(UNKNOWN_SETTINGS_NOTE)
        assumed = {
            f"{text} ({formula.name})": None
            for formula in self._formulas
            for text in dict.fromkeys(map(formula.assumption, self._nodes))
            if text
        }
        if assumed:
            notes.append(f"in place of what no API shows, the weights assume {listing(list(assumed), len(assumed))}")
        if own := site_weighers(self._config):
            notes.append(f"the weights leave out the site's own weighers: {listing(own)}")
        if self._servers.has_unknown_images:
            notes.append("ImagePropertiesWeigher leaves out the servers whose image's properties are not known")
        if self.subset_size > 1:
            notes.append(f"Nova picks at random among the best {self.subset_size} hosts (host_subset_size)")
        return tuple(notes)

    def _host_shares(self, positions: Positions) -> Weights:
        shares = _normalized(self._raw.take(positions, axis=1), self._starts_at_zero)
        shares *= self._host_multipliers.take(positions, axis=1)
        return shares

    def _request_shares(self, positions: Positions, request: PreparedRequest) -> Iterator[tuple[str, Weights]]:
        for formula in self._request_formulas:
            if formula.per_member and request.group and request.group.policy in formula.per_member:
                raw = self._servers.members(request.members_by_host) * formula.per_member[request.group.policy]
            elif formula.per_image_property:
                raw = self._servers.alike(formula.per_image_property(request.boot.image_properties, self._config))
            else:
                continue
            normalized = _normalized(raw[np.newaxis, self._servers.host_of_node[positions]], formula.starts_at_zero)[0]
            yield formula.name, normalized * self._multipliers[formula.name][positions]


class _ServersOnHosts:
    """Counts of servers by compute service, which is how Nova's HostState.instances has them, on Ironic too."""

    def __init__(self, cloud: Cloud, config: SchedulerConfig, counts_images: bool) -> None:
        self._hosts = {host: index for index, host in enumerate(dict.fromkeys(node.host for node in cloud.nodes))}
        self.host_of_node = np.array([self._hosts[node.host] for node in cloud.nodes], dtype=np.intp)
        self.has_unknown_images = counts_images and any(one.image_properties is None for one in cloud.servers or ())
        self._counts_images, self._nova = counts_images, config.nova
        self._counted: dict[int, Mapping[str, Server]] = {}
        self._with_property: dict[tuple[str, str], Weights] = defaultdict(lambda: np.zeros(len(self._hosts)))

    def update(self, position: int, state: HostState) -> None:
        if not self._counts_images:
            return
        before, self._counted[position] = self._counted.get(position, {}), state.servers
        for servers, others, change in ((state.servers, before, 1), (before, state.servers, -1)):
            for server_id in servers.keys() - others.keys():
                for pair in compared_properties(servers[server_id].image_properties or {}, self._nova):
                    self._with_property[pair][self.host_of_node[position]] += change

    def members(self, members_by_host: Counter[str]) -> Weights:
        counts = np.zeros(len(self._hosts))
        for host, count in members_by_host.items():
            if host in self._hosts:
                counts[self._hosts[host]] = count
        return counts

    def alike(self, property_weights: Mapping[tuple[str, str], float]) -> Weights:
        total = np.zeros(len(self._hosts))
        for pair, weight in property_weights.items():
            total += weight * self._with_property[pair]
        return total


def _multipliers(formula: Formula, cloud: Cloud, config: SchedulerConfig) -> Weights:
    values = values_by_host(cloud.aggregates.values(), formula.weigher.multiplier)
    usual = multiplier(formula, config, ())
    row = [multiplier(formula, config, values[node.host]) if node.host in values else usual for node in cloud.nodes]
    return np.array(row, dtype=np.float64) * times_loaded(formula, config)


def _normalized(raw: Weights, starts_at_zero: Mask | bool) -> Weights:
    """Scale each row to lie between 0 and 1, as nova.weights.normalize does. Nova does not weigh a lone host."""
    if raw.shape[1] < 2:
        return np.zeros_like(raw)
    lowest = np.where(starts_at_zero, 0, raw.min(axis=1))
    span = raw.max(axis=1) - lowest
    span[span == 0] = 1
    scaled: Weights = raw - lowest[:, np.newaxis]
    scaled /= span[:, np.newaxis]
    return scaled
