"""Find the availability zones in which a request has hosts, and propose one where its own zone is at fault."""

from collections.abc import Iterator
from dataclasses import replace

from flavorctl.explain.proposals import Proposal
from flavorctl.model import Cloud
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.phrases import listing
from flavorctl.spelling import nearest


def zone_of(cloud: Cloud, host: str) -> str | None:
    """Return None for a host that no aggregate gives a zone. Nova counts it in `default_availability_zone`."""
    zones = (one.availability_zone for one in cloud.aggregates.values() if host in one.hosts)
    return min(filter(None, zones), default=None)


def other_zones_with_hosts(scheduler: Scheduler, boot: BootRequest) -> list[str]:
    """Return the zones to name for a request that has no host in its own zone, or none if its zone is not at fault.

    A request that names no zone is in `default_schedule_zone` (Nova's API.parse_availability_zone). Zones whose hosts
    certainly accept the request come before those whose hosts are undecided.
    """
    if not (boot.zone or scheduler.config.default_schedule_zone) or scheduler.place(boot).possible_hosts:
        return []
    with_zone = [one for one in scheduler.cloud.aggregates.values() if one.availability_zone]
    zones = {one.availability_zone for one in with_zone if one.availability_zone}
    outcomes = {zone: scheduler.place(replace(boot, zone=zone)) for zone in zones}
    if (default := scheduler.config.default_availability_zone) not in zones:
        # Placement does not keep a request inside a zone that no aggregate has, so it reaches other zones' hosts too.
        outcome = scheduler.place(replace(boot, zone=default))
        if outcome.possible_hosts.difference(*(one.hosts for one in with_zone)):
            outcomes[default] = outcome
    found = (zone for zone, outcome in outcomes.items() if outcome.possible_hosts)
    return sorted(found, key=lambda zone: (not outcomes[zone].hosts, zone))


def zone_proposals(scheduler: Scheduler, boot: BootRequest, rejection: Rejection) -> Iterator[Proposal]:
    """Propose a fix for hosts that are outside the request's zone, or for a zone that has no enabled host."""
    if rejection.missing_from_placement:
        yield Proposal("`flavorctl apply` repairs the Placement aggregate, if the catalog names the aggregate")
        return
    refused, zones = rejection.kind == "refused", other_zones_with_hosts(scheduler, boot)
    if refused and boot.zone and (meant := nearest(boot.zone, zones or rejection.found)):
        yield Proposal(f"did you mean {meant}?", replace(boot, zone=meant))
        return
    if not zones and refused:
        zones = list(rejection.found)
    elif not zones and rejection.hosts:
        zones = [zone_of(scheduler.cloud, min(rejection.hosts)) or scheduler.config.default_availability_zone]
    names = f" ({listing(zones)})" if zones else ""
    if boot.zone:
        text = f"name another zone{names}, or add suitable hosts to {boot.zone}"
    else:
        text = f"name a zone{names}: without one, default_schedule_zone sends the request to {rejection.wanted}"
    yield Proposal(text, replace(boot, zone=zones[0]) if zones else None)
