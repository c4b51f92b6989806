"""Lose hosts and evacuate their servers, add hosts for what is stuck and what comes, and then boot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from flavorctl.catalog.declared import Catalog
from flavorctl.model import Cloud, Server
from flavorctl.simulate.capacity.classes import ClassCapacity, class_capacities
from flavorctl.simulate.evacuation import Evacuated, NotEvacuated, evacuate, evacuate_servers
from flavorctl.simulate.host_state import HostState
from flavorctl.simulate.simulator import Simulator
from flavorctl.simulate.what_if.boots import Booted, Unplaced, boot_batch, prepare_batches
from flavorctl.simulate.what_if.hosts_needed import HostSearch, HostsNeeded
from flavorctl.simulate.what_if.new_hosts import HostModels, NewHost, with_new_hosts
from flavorctl.simulate.what_if.notes import notes_on
from flavorctl.simulate.what_if.scenario import Scenario


@dataclass(frozen=True)
class Simulation:
    scenario: Scenario
    evacuated: Sequence[Evacuated]
    stuck: Sequence[NotEvacuated]
    added: Sequence[NewHost]
    booted: Sequence[Booted]
    hosts_needed: HostsNeeded | None
    """This is None if the shortfall is too large to work out."""
    before: Mapping[str, HostState]
    after: Mapping[str, HostState]
    classes: Sequence[ClassCapacity]
    """What is free in the end, and how much of that no flavor can use."""
    notes: Sequence[str]

    @property
    def unplaced(self) -> list[Unplaced]:
        return [each.unplaced for each in self.booted if each.unplaced]


def simulate(catalog: Catalog, cloud: Cloud, scenario: Scenario) -> Simulation:
    """`cloud` has the catalog applied."""
    models = HostModels(catalog, cloud, scenario)
    added = models.new_hosts(scenario.added_hosts)
    after_loss = Simulator(cloud, catalog.scheduler, catalog.quota_driver, any_project=True)
    before, batches = dict(after_loss.hosts), prepare_batches(after_loss, scenario)
    evacuated, stuck = _split(list(evacuate(after_loss, scenario.lost_hosts)))
    to_retry = _most_constrained_first(after_loss, stuck)

    sim = after_loss.on_cloud(with_new_hosts(cloud, added)) if added or batches else after_loss
    if added:
        on_new_hosts, stuck = _split(list(evacuate_servers(sim, to_retry)))
        evacuated += on_new_hosts
    booted = [boot_batch(sim, batch) for batch in batches]

    needed: HostsNeeded | None = HostsNeeded((), frozenset(), ())
    if stuck or any(each.unplaced for each in booted):
        search = HostSearch(after_loss, models, scenario, to_retry, batches)
        needed = search.run({each.server.id for each in stuck}, [each.unplaced for each in booted])
    notes = notes_on(sim, scenario, evacuated, stuck, booted)
    return Simulation(
        scenario, evacuated, stuck, added, booted, needed, before, sim.hosts, class_capacities(sim, catalog), notes
    )


def _most_constrained_first(sim: Simulator, stuck: Sequence[NotEvacuated]) -> list[Server]:
    """Servers that could go anywhere would otherwise fill the few new hosts that the others can use.

    Those that the hint same_host ties together go before all others, while a host has room for more than one.
    """
    followed = {leader for each in stuck for leader in (each.server.hints or {}).get("same_host", ())}

    def order(each: NotEvacuated) -> tuple[bool, bool, bool, int]:
        request = sim.request_to_move(each.server, "evacuate")
        hosts = 0 if each.cause == "zone" else len(sim.on_empty_hosts(request).possible_hosts)
        leads, follows = each.server.id in followed, "same_host" in request.boot.hints
        return not (leads or follows), follows, not leads, hosts

    return [each.server for each in sorted(stuck, key=order)]


def _split(results: Sequence[Evacuated | NotEvacuated]) -> tuple[list[Evacuated], list[NotEvacuated]]:
    evacuated = [each for each in results if isinstance(each, Evacuated)]
    return evacuated, [each for each in results if isinstance(each, NotEvacuated)]
