"""Find the ways onto reserved hosts that a partial apply opens, and that are closed both now and after a full one.

The guards cannot see all of these. A host may join a class, as the catalog says, while a flavor of that class still
has a grant that the catalog revokes.
"""

from collections.abc import Iterator
from functools import cache

from flavorctl.access import (
    exclusive_hosts,
    hosts_where,
    in_service,
    is_isolated,
    is_reserved_for_projects,
    without_default_zone,
)
from flavorctl.catalog.declared import Catalog
from flavorctl.model import Cloud
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.plan.assumptions import likely_configs

_Use = tuple[frozenset[str], frozenset[str] | None]
"""The hosts that a flavor reaches, and the projects that may boot it. None stands for all projects."""


def interim_openings(catalog: Catalog, now: Cloud, partial: Cloud, full: Cloud) -> Iterator[tuple[str, frozenset[str]]]:
    """Yield each flavor that has such a way, with the hosts."""
    clouds = (now, partial, full)
    reserved = frozenset[str]().union(*(_reserved_hosts(catalog, cloud) for cloud in clouds))
    if not reserved:
        return
    config = without_default_zone(likely_configs(catalog.scheduler, *clouds)[0])
    schedulers = [Scheduler(in_service(cloud), config) for cloud in clouds]
    named_projects = frozenset[str]().union(*(scheduler.named_projects for scheduler in schedulers))
    hosts_open_to = [cache(scheduler.hosts_open_to) for scheduler in schedulers]

    def use_of(name: str, scheduler: Scheduler) -> _Use:
        if (flavor := scheduler.cloud.flavors.get(name)) is None:
            return frozenset(), frozenset()
        return scheduler.reach(flavor).possible_hosts, None if flavor.public else flavor.projects

    @cache
    def opened_hosts(uses: tuple[_Use, ...]) -> frozenset[str]:
        opened, users = set[str](), uses[1][1]
        for project in (None, *named_projects) if users is None else users:
            before, between, after = (
                hosts & open_to(project) if projects is None or project in projects else frozenset()
                for (hosts, projects), open_to in zip(uses, hosts_open_to, strict=True)
            )
            opened |= between - before - after
        return reserved & opened

    for name in sorted(partial.flavors):
        if hosts := opened_hosts(tuple(use_of(name, scheduler) for scheduler in schedulers)):
            yield name, hosts


def _reserved_hosts(catalog: Catalog, cloud: Cloud) -> frozenset[str]:
    by_metadata = hosts_where(cloud, lambda aggregate: is_isolated(aggregate) or is_reserved_for_projects(aggregate))
    return by_metadata | exclusive_hosts(catalog.node_classes, cloud)
