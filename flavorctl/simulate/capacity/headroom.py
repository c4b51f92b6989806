"""Judge whether each node class keeps the headroom that the catalog declares for it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from flavorctl.catalog.declared import FreeShare, ToleratedLoss
from flavorctl.phrases import count, listing
from flavorctl.simulate.capacity.classes import ClassCapacity, Resource
from flavorctl.simulate.capacity.hardware import is_in_use
from flavorctl.simulate.capacity.losses import LossCheck, TriedLoss, WorkLimits, check_host_losses, check_zone_losses
from flavorctl.simulate.capacity.totals import amount_to_keep_free
from flavorctl.simulate.server_states import assumptions_about
from flavorctl.simulate.simulator import Simulator

Status = Literal["holds", "broken", "undecided"]

_MOST_EVACUATIONS = WorkLimits(once_broken=5_000, for_pairs=20_000)
"""The classes share these, which keeps a check of 50,000 servers within seconds."""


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
    untried: int = 0
    """How many hosts, or pairs of hosts, may break it too."""


def judge_headroom(sim: Simulator, classes: Sequence[ClassCapacity], *, try_all: bool = False) -> dict[str, Headroom]:
    """`classes` must have been counted in all zones. `try_all` lifts the limits on the work for hosts and pairs."""
    names = [each.node_class.name for each in classes if each.node_class]
    judged: dict[str, Headroom] = {}
    to_try: dict[str, tuple[ToleratedLoss, list[str]]] = {}
    for capacity in classes:
        if not capacity.node_class or (headroom := capacity.node_class.headroom) is None:
            continue
        name = capacity.node_class.name
        if hidden := capacity.missing_hosts & sim.cloud.down_cell_hosts:
            judged[name] = Headroom(headroom, "undecided", f"a cell is down, and hides the use of {listing(hidden)}")
        elif isinstance(headroom, FreeShare):
            judged[name] = _judge_share(headroom, capacity.resources)
        elif not capacity.nodes_in_service:
            judged[name] = Headroom(headroom, "broken", "no host is in service")
        elif sim.cloud.servers is None and _may_have_servers(sim, capacity):
            judged[name] = Headroom(headroom, "undecided", "its servers are not known: use --live or a new snapshot")
        else:
            to_try[name] = headroom, sorted({node.host for node in capacity.nodes})
    for name, check in _check_losses(sim, to_try, try_all).items():
        judged[name] = _judge_losses(to_try[name][0], check)
    return {name: judged[name] for name in names if name in judged}


def headroom_notes(sim: Simulator, classes: Sequence[ClassCapacity]) -> list[str]:
    """Say what the evacuations take for granted."""
    concerned = (each for each in classes if each.node_class and isinstance(each.node_class.headroom, ToleratedLoss))
    states = {node.root.name: sim.hosts[node.root.name] for capacity in concerned for node in capacity.nodes}.values()
    notes = assumptions_about([one for state in states for one in state.servers.values()], sim.cloud, sim.config)
    if down := {state.node.host for state in states if state.servers and not state.node.up}:
        notes.append(
            f"servers are still on hosts that are down: {listing(down)}. Headroom counts such a host as one of those "
            "that may be lost, and keeps no further room for its servers"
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


def _check_losses(
    sim: Simulator, classes: Mapping[str, tuple[ToleratedLoss, list[str]]], try_all: bool
) -> dict[str, LossCheck]:
    checks = check_zone_losses(sim, {name: hosts for name, (loss, hosts) in classes.items() if loss.unit == "zone"})
    by_hosts = {name: (loss.number, hosts) for name, (loss, hosts) in classes.items() if loss.unit == "host"}
    all_hosts = sum(len(hosts) for _, hosts in by_hosts.values())
    for name, (number, hosts) in by_hosts.items():
        share = math.inf if try_all else len(hosts) / all_hosts
        checks[name] = check_host_losses(sim, hosts, number, WorkLimits(*(most * share for most in _MOST_EVACUATIONS)))
    return checks


def _judge_losses(headroom: ToleratedLoss, check: LossCheck) -> Headroom:
    if check.breaking:
        return Headroom(headroom, "broken", broken_by=check.breaking, untried=check.untried)
    if check.undecided:
        first = check.undecided[0]
        return Headroom(
            headroom, "undecided", f"without {' and '.join(first.lost)}, {first.reason}", untried=check.untried
        )
    if check.untried:
        untried = count(check.untried, "pair of hosts", "pairs of hosts")
        reason = f"the fullest pairs can be lost, but {untried} would be tried only with --all"
        return Headroom(headroom, "undecided", reason, untried=check.untried)
    return Headroom(headroom, "holds")
