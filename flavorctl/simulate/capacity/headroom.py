"""Judge whether each node class keeps the headroom that the catalog declares for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from flavorctl.catalog.declared import FreeShare, ToleratedLoss
from flavorctl.phrases import count, listing
from flavorctl.simulate.capacity.classes import ClassCapacity, Resource
from flavorctl.simulate.capacity.hardware import is_in_use
from flavorctl.simulate.capacity.losses import LossCheck, TriedLoss, check_host_losses, check_zone_losses
from flavorctl.simulate.capacity.totals import amount_to_keep_free
from flavorctl.simulate.server_states import assumptions_about
from flavorctl.simulate.simulator import Simulator

Status = Literal["holds", "broken", "undecided"]

MOST_EVACUATIONS_FOR_PAIRS = 20_000
"""The classes with `2 hosts` share this much work, for the pairs that arithmetic does not show to be safe."""


@dataclass(frozen=True)
class Headroom:
    declared: FreeShare | ToleratedLoss
    status: Status
    reason: str | None = None
    """Why it is broken or undecided, unless `short` or `broken_by` says that."""
    short: Mapping[str, Resource] = field(default_factory=dict)
    """The resources of which less than the share is free."""
    broken_by: Sequence[TriedLoss] = ()
    """The losses that leave a server with no place."""


def judge_headroom(sim: Simulator, classes: Sequence[ClassCapacity]) -> dict[str, Headroom]:
    """`classes` must have been counted in all zones. The simulator is left as it was."""
    declared = {each.node_class.name: each.node_class.headroom for each in classes if each.node_class}
    judged: dict[str, Headroom] = {}
    to_try: dict[str, tuple[ToleratedLoss, list[str]]] = {}
    for capacity in classes:
        if not capacity.node_class or (headroom := capacity.node_class.headroom) is None:
            continue
        name = capacity.node_class.name
        if isinstance(headroom, FreeShare):
            judged[name] = _judge_share(headroom, capacity.resources)
        elif not capacity.nodes_in_service:
            judged[name] = Headroom(headroom, "broken", "no host is in service")
        elif sim.cloud.servers is None and _may_have_servers(sim, capacity):
            judged[name] = Headroom(headroom, "undecided", "its servers are not known: use --live or a new snapshot")
        else:
            to_try[name] = headroom, sorted({node.host for node in capacity.nodes})
    for name, check in _check_losses(sim, to_try).items():
        judged[name] = _judge_losses(to_try[name][0], check)
    return {name: judged[name] for name in declared if name in judged}


def headroom_notes(sim: Simulator, classes: Sequence[ClassCapacity]) -> list[str]:
    """Say what the evacuations take for granted."""
    concerned = (each for each in classes if each.node_class and isinstance(each.node_class.headroom, ToleratedLoss))
    states = {node.root.name: sim.hosts[node.root.name] for capacity in concerned for node in capacity.nodes}.values()
    notes = assumptions_about([one for state in states for one in state.servers.values()], sim.cloud, sim.config)
    if down := {state.node.host for state in states if state.servers and not state.node.up}:
        notes.append(
            f"{listing(down)}: down with servers still on it. Headroom counts such a host among those that are lost, "
            "and keeps no further room for its servers"
        )
    return notes


def _may_have_servers(sim: Simulator, capacity: ClassCapacity) -> bool:
    return any(is_in_use(sim.hosts[node.root.name]) for node in capacity.nodes)


def _judge_share(headroom: FreeShare, resources: Mapping[str, Resource]) -> Headroom:
    short = {
        name: resource
        for name, resource in resources.items()
        if resource.is_complete and resource.free < amount_to_keep_free(headroom, resource.capacity)
    }
    if short:
        return Headroom(headroom, "broken", short=short)
    if unknown := [name for name, resource in resources.items() if not resource.is_complete]:
        return Headroom(headroom, "undecided", f"its amount of {listing(unknown)} is not known")
    if headroom.share and not any(resource.free for resource in resources.values()):
        return Headroom(headroom, "broken", "no host is in service")
    return Headroom(headroom, "holds")


def _check_losses(sim: Simulator, classes: Mapping[str, tuple[ToleratedLoss, list[str]]]) -> dict[str, LossCheck]:
    checks = check_zone_losses(sim, {name: hosts for name, (loss, hosts) in classes.items() if loss.unit == "zone"})
    with_pairs = sum(loss.number > 1 for loss, _ in classes.values())
    for name, (loss, hosts) in classes.items():
        if loss.unit == "host":
            checks[name] = check_host_losses(sim, hosts, loss.number, MOST_EVACUATIONS_FOR_PAIRS // max(with_pairs, 1))
    return checks


def _judge_losses(headroom: ToleratedLoss, check: LossCheck) -> Headroom:
    if check.breaking:
        return Headroom(headroom, "broken", broken_by=check.breaking)
    if check.undecided:
        first = check.undecided[0]
        return Headroom(headroom, "undecided", f"without {' and '.join(first.lost)}, {first.reason}")
    if check.untried:
        untried = count(check.untried, "pair of hosts", "pairs of hosts")
        reason = f"the fullest pairs can be lost, but room is too tight to prove that of {untried}"
        return Headroom(headroom, "undecided", reason)
    return Headroom(headroom, "holds")
