"""Find the flavors that one project can boot on empty hosts, with their zones and how many its quota allows."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

from flavorctl.access import all_available, without_default_zone
from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.nodes import PlaceholderNode
from flavorctl.model import Cloud, Flavor
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.outcome import Outcome
from flavorctl.simulate.lookup import hosts_by_zone
from flavorctl.simulate.quotas import most_servers, quota_amounts


class ProjectFlavor(NamedTuple):
    zones: tuple[str, ...]
    """The zones with a host that accepts the flavor, or that may."""
    undecided_zones: tuple[str, ...]
    """Those of the zones in which no host is known to accept it."""
    quota_allows: int | None
    """How many such servers the whole quota holds. -1 is unlimited, and None is unknown."""


def project_flavors(catalog: Catalog, cloud: Cloud, existing: Cloud | None, project: str) -> dict[str, ProjectFlavor]:
    """`cloud` is `existing` with the catalog applied. A flavor whose hosts are all kept for others is left out."""
    scheduler = Scheduler(all_available(cloud), without_default_zone(catalog.scheduler))
    zones = hosts_by_zone(cloud, catalog.scheduler)
    uncertain = {node.host for node in cloud.nodes if isinstance(node, PlaceholderNode)}
    # A zone that lists no hosts may have any of those that seem to be in the default zone.
    without_zone = zones.get(catalog.scheduler.default_availability_zone, set())
    for aggregate in () if existing else catalog.aggregates_without_hosts():
        if aggregate.availability_zone:
            zones.setdefault(aggregate.availability_zone, set()).update(without_zone)
            uncertain |= without_zone
    # Without a cloud, Keystone's default limits are not known, whatever apply would register in their absence.
    quotas = cloud.quotas if existing else replace(cloud.quotas, registered={})

    @cache
    def zones_of(outcome: Outcome) -> tuple[tuple[str, ...], tuple[str, ...]]:
        possible = tuple(zone for zone in sorted(zones) if not zones[zone].isdisjoint(outcome.possible_hosts))
        return possible, tuple(zone for zone in possible if zones[zone].isdisjoint(outcome.hosts - uncertain))

    usable = {}
    for name, declared in catalog.flavors.items():
        flavor = cloud.flavors.get(name)
        if flavor is None or not _has_access(flavor, project, None if declared.manage_projects else existing):
            continue
        boot = BootRequest(flavor, project)
        outcome = scheduler.place(boot)
        if outcome.possible_hosts or not scheduler.reach(flavor).possible_hosts:
            amounts = quota_amounts(flavor, scheduler.resources_of(boot))
            allowed = most_servers(quotas, catalog.quota_driver, catalog.scheduler.nova, project, amounts)
            usable[name] = ProjectFlavor(*zones_of(outcome), allowed)
    return usable


def _has_access(flavor: Flavor, project: str, grants_from: Cloud | None) -> bool:
    """Where someone else grants the flavor, only the real cloud shows whether they have."""
    if flavor.public or grants_from is None:
        return flavor.public or project in flavor.projects
    return flavor.name in grants_from.flavors and project in grants_from.flavors[flavor.name].projects
