"""Ask the scheduler model whether every flavor has the same hosts under two versions of a catalog.

A stage changes only the specs by which flavors target hosts. The model always knows whether a host meets such a spec,
because the catalog owns the metadata and the traits. Whatever leaves a host undecided, such as unknown hardware, is the
same on both sides. So if the model's answers are equal, the real ones are too.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from flavorctl.access import flavors_with_changed_hosts, in_service
from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import custom_traits_named, desired_cloud
from flavorctl.catalog.nodes import placeholder_host, placeholder_node
from flavorctl.model import Cloud
from flavorctl.nova.keys.known import RENAMED
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.filters.known import AGGREGATE_FILTER
from flavorctl.nova.scheduler.needed_settings import with_settings
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.plan.assumptions import likely_configs

UNLISTED_HOSTS = placeholder_host("hosts not in the catalog")


class Shift(NamedTuple):
    """The hosts that a flavor gains and loses. Even a host that it only possibly gains or loses counts."""

    flavor: str
    gained: frozenset[str]
    lost: frozenset[str]


def base_cloud(catalog: Catalog, existing: Cloud | None) -> Cloud:
    """Return the cloud to apply both versions to. If none was read, placeholders stand for the unlisted hosts."""
    if existing:
        return existing
    cloud = desired_cloud(catalog)
    placeholders = {
        name: placeholder_host(name)
        for name, declared in catalog.aggregates.items()
        if declared.hosts is None and not declared.node_class
    }
    filled = {name: replace(cloud.aggregates[name], hosts=frozenset({host})) for name, host in placeholders.items()}
    nodes = map(placeholder_node, sorted({*placeholders.values(), UNLISTED_HOSTS}))
    return replace(cloud, aggregates={**cloud.aggregates, **filled}, nodes=(*cloud.nodes, *nodes))


def presumed_config(config: SchedulerConfig, cloud: Cloud) -> SchedulerConfig:
    """Return the declared configuration, or else the one that the cloud's records rely on."""
    likely = likely_configs(config, cloud)[0]
    # Metadata under an old, bare spec name is of use only to the filter that matches flavors' bare specs against it.
    has_old_names = any(RENAMED.keys() & aggregate.metadata.keys() for aggregate in cloud.aggregates.values())
    return with_settings(likely, [AGGREGATE_FILTER]) if has_old_names and not config.declared else likely


def shifts(old: Catalog, new: Catalog, base: Cloud) -> list[Shift]:
    """Return every flavor whose hosts differ, whether or not the catalog names it."""
    before, after = (in_service(desired_cloud(catalog, base)) for catalog in (old, new))
    # A trait that only the new version names is on no other hosts than it is given to, even on unknown hardware.
    new_traits = _traits_named(after) - _traits_named(before)
    after = replace(after, owned_traits=after.owned_traits | new_traits)
    configs = [presumed_config(old.scheduler, before)]
    if not old.scheduler.declared and configs[0].enable_isolated_aggregate_filtering:
        configs.append(replace(configs[0], enable_isolated_aggregate_filtering=False))
    by_flavor = {
        change.flavor: change
        for config in configs
        for change in shifts_between(Scheduler(before, config), Scheduler(after, config))
    }
    return sorted(by_flavor.values())


def shifts_between(before: Scheduler, after: Scheduler) -> Iterator[Shift]:
    for name, change in flavors_with_changed_hosts(before, after):
        yield Shift(name, change.gained | change.possibly_gained, change.lost | change.possibly_lost)


def _traits_named(cloud: Cloud) -> set[str]:
    return {trait for flavor in cloud.flavors.values() for trait in custom_traits_named(flavor.extra_specs)}
