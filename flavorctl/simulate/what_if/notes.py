"""Say what a simulation assumes, and what its evacuations would cost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from flavorctl.hostlist import host_list
from flavorctl.nova.resizing import has_local_disks
from flavorctl.phrases import count, listing
from flavorctl.simulate.evacuation import Evacuated, NotEvacuated
from flavorctl.simulate.server_states import assumptions_about, why_not_movable
from flavorctl.simulate.simulator import Simulator
from flavorctl.simulate.what_if.boots import Booted
from flavorctl.simulate.what_if.scenario import Scenario


def notes_on(
    sim: Simulator,
    scenario: Scenario,
    evacuated: Sequence[Evacuated],
    stuck: Sequence[NotEvacuated],
    booted: Sequence[Booted],
) -> list[str]:
    """`sim` is in its final state."""
    servers = [*(each.server for each in evacuated), *(each.server for each in stuck)]
    notes = [*_on_evacuations(evacuated), *assumptions_about(servers, sim.cloud, sim.config)]
    if scenario.lost_hosts and sim.cloud.servers is None:
        notes.append("the servers of the lost hosts are not known, so none is evacuated: use --live or --snapshot")
    is_down = (state for state in sim.hosts.values() if state.servers and not state.node.up)
    if others := frozenset(state.node.host for state in is_down) - scenario.lost_hosts:
        notes.append(f"{host_list(others)}: down already, with servers that are left there unless --lose names it")
    nodes = {each.node for each in evacuated} | {landing.node for each in booted for landing in each.landings}
    if guessed := frozenset(sim.hosts[node].node.host for node in nodes if sim.hosts[node].cells_are_guessed):
        notes.append(f"{host_list(guessed)}: no API shows which NUMA cells the servers are in, so that is worked out")
    quotas = sim.cloud.quotas
    if scenario.boots and not scenario.project:
        notes.append("no quota is checked, and each flavor goes wherever some project may put it: see --project")
    elif scenario.project in quotas.hidden:
        notes.append("Keystone does not show the project's own limits to these credentials, so they are not checked")
    elif scenario.project and not (scenario.project in quotas.nova or quotas.registered or quotas.service_id):
        notes.append("no quota of the project is known, so none is checked")
    return [*notes, *sim.weighing.assumptions] if nodes else notes


def _on_evacuations(evacuated: Sequence[Evacuated]) -> Iterator[str]:
    if rebuilt := sum(has_local_disks(each.server) for each in evacuated):
        yield (
            f"{count(rebuilt, 'evacuated server has', 'evacuated servers have')} a local disk: unless the hosts share"
            " their storage, an evacuation rebuilds that from the image, or empty, and the data on it is lost"
        )
    waiting = defaultdict(list)
    for each in evacuated:
        if reason := why_not_movable(each.server, "evacuate", None):
            waiting[reason].append(each.server.id)
    for reason, ids in sorted(waiting.items()):
        yield f"{listing(ids, 3)}: counted as evacuated, but its state must be reset first, as {reason}"
