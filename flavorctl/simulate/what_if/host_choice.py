"""Pick the kind of host to add for a request that finds no place."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from flavorctl.model import Cloud
from flavorctl.nova.scheduler.placement.candidates import providers
from flavorctl.simulate.requests import Request
from flavorctl.simulate.simulator import Simulator
from flavorctl.simulate.what_if.new_hosts import HostModels, NewHost, only_sources_of, with_new_hosts
from flavorctl.simulate.what_if.scenario import Scenario


class HostChoice(NamedTuple):
    kind: str
    shares: Mapping[str, float]
    """About how much of one such host a server takes, going by each resource class alone."""


def choose_hosts(
    sim: Simulator, models: HostModels, scenario: Scenario, requests: Sequence[Request]
) -> list[HostChoice | None]:
    """Return a choice for each request, or None where no new host would take it, however empty.

    A copy of a single host is chosen only where no class will do, as for a flavor that needs a trait of a few hosts.
    """
    choices: list[HostChoice | None] = [None] * len(requests)
    cloud = only_sources_of(sim.cloud, requests)
    moving = {request.server.id for request in requests if request.server}
    requests = [_free_to_follow(request, moving) for request in requests]
    for kinds in (models.classes, models.hosts):
        if kinds and None in choices:
            samples = _Samples(sim, cloud, models, scenario, kinds)
            choices = [choice or samples.choose(request) for choice, request in zip(choices, requests, strict=True)]
    return choices


def _free_to_follow(request: Request, moving: set[str]) -> Request:
    """Drop the hint same_host if it names a server that may get to a new host first."""
    if moving.isdisjoint(request.boot.hints.get("same_host", ())):
        return request
    hints = {name: values for name, values in request.boot.hints.items() if name != "same_host"}
    return replace(request, boot=replace(request.boot, hints=hints))


class _Samples:
    """One empty host of each kind, in each zone that the kind is added to."""

    def __init__(
        self, sim: Simulator, cloud: Cloud, models: HostModels, scenario: Scenario, kinds: Sequence[str]
    ) -> None:
        def preference(new: NewHost) -> tuple[bool, int]:
            return new.model.node.host not in scenario.lost_hosts, -models.commonness(new.kind)

        hosts = sorted(models.new_hosts({kind: len(models.models_of(kind)) for kind in kinds}), key=preference)
        self._sim = sim.on_cloud(with_new_hosts(cloud, hosts))
        self._kinds = {self._sim.table.position_of[new.host]: new.kind for new in hosts}
        self._classes = [
            {name for provider in providers(node) for name in provider.inventories} for node in self._sim.cloud.nodes
        ]
        self._scenario = scenario

    def choose(self, request: Request) -> HostChoice | None:
        """Prefer a host without devices that the request leaves unused, then a lost host's kind, then a common kind."""
        placement = self._sim.place(request)
        positions = placement.positions.tolist() or placement.undecided_positions.tolist()
        wanted = placement.request.resources.resources
        policy = None if request.server else self._scenario.group_policy
        if policy == "affinity":
            together = sum(servers for _, servers in self._scenario.boots)
            positions = [
                position
                for position in positions
                if all(self._room([position], name, amount) >= together for name, amount in wanted.items())
            ] or positions
        if not positions:
            return None
        kind = self._kinds[min(positions, key=lambda position: len(self._classes[position].difference(wanted)))]
        accepting = [position for position in positions if self._kinds[position] == kind]
        if policy == "anti-affinity" or not wanted:
            return HostChoice(kind, {"hosts": 1})
        room = {name: max(self._room(accepting, name, amount), 1) for name, amount in wanted.items()}
        return HostChoice(kind, {name: len(accepting) / servers for name, servers in room.items()})

    def _room(self, positions: Sequence[int], resource_class: str, amount: int) -> int:
        return sum(self._sim.table.free(resource_class).item(position) // amount for position in positions)
