"""Boot a number of like servers, one after another, until Nova would refuse one."""

from typing import Literal, NamedTuple

from flavorctl.access import as_admins_boot_it
from flavorctl.model import ServerGroup
from flavorctl.nova.request import BootRequest
from flavorctl.simulate.evacuation import Cause, Landing, cause_of, claim_best_node
from flavorctl.simulate.no_host import why_no_host
from flavorctl.simulate.quotas import GROUP_MEMBERS
from flavorctl.simulate.requests import Request
from flavorctl.simulate.simulator import Simulator
from flavorctl.simulate.what_if.scenario import Scenario

_GROUP_ID = "of the new servers"


class Batch(NamedTuple):
    request: Request
    servers: int


class Unplaced(NamedTuple):
    flavor: str
    servers: int
    reason: str
    cause: Cause | Literal["quota"]


class Booted(NamedTuple):
    flavor: str
    landings: list[Landing]
    unplaced: Unplaced | None


def prepare_batches(sim: Simulator, scenario: Scenario) -> list[Batch]:
    """Return a batch for each flavor, and add their server group to the simulator."""
    hints = {}
    if scenario.group_policy:
        sim.add_group(ServerGroup(_GROUP_ID, _GROUP_ID, scenario.group_policy))
        hints["group"] = (_GROUP_ID,)
    batches = []
    for flavor, servers in scenario.boots:
        usable = flavor if scenario.project else as_admins_boot_it(flavor)
        batches.append(Batch(Request(BootRequest(usable, scenario.project, scenario.zone, hints=hints)), servers))
    return batches


def boot_batch(sim: Simulator, batch: Batch) -> Booted:
    """A refusal changes nothing, so it holds for the rest of the batch. Nova checks quotas before it schedules."""
    flavor, landings = batch.request.boot.flavor.name, list[Landing]()
    for left in range(batch.servers, 0, -1):
        if shortage := sim.quota_shortage(batch.request):
            return Booted(flavor, landings, Unplaced(flavor, left, f"over quota: {shortage}", "quota"))
        result = claim_best_node(sim, batch.request)
        if not isinstance(result, Landing):
            return Booted(flavor, landings, Unplaced(flavor, left, why_no_host(sim, result), cause_of(result)))
        landings.append(result)
    return Booted(flavor, landings, None)


def can_be_counted(sim: Simulator, batch: Batch) -> bool:
    """Without a group or a quota, the order in which like servers fill the hosts has no effect on how many fit."""
    boot, quotas, placement = batch.request.boot, sim.cloud.quotas, sim.place(batch.request)
    project = boot.project or ""
    limits = (quotas.nova.get(project, {}), quotas.limits.get(project, {}), quotas.registered) if project else ()
    has_quota = any(limit >= 0 for each in limits for name, limit in each.items() if name != GROUP_MEMBERS)
    is_certain = bool(placement.nodes) and not placement.ever.undecided
    return is_certain and not (boot.hints or has_quota or sim.quota_shortage(batch.request))


def count_unplaced(sim: Simulator, batch: Batch) -> Unplaced | None:
    """Return what `boot_batch` would leave of a batch that can be counted, and claim nothing."""
    left = batch.servers - sum(sim.room(batch.request).values())
    return Unplaced(batch.request.boot.flavor.name, left, "no host has room", "full") if left > 0 else None
