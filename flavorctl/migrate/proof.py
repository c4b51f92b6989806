"""Ask the scheduler model whether every flavor has the same hosts under two versions of a catalog.

A stage changes only how flavors target hosts. The model always knows whether a host meets such a spec,
because the catalog owns the metadata and the traits. Whatever leaves a host undecided, such as unknown hardware, is the
same on both sides. So if the model's answers are equal, the real ones are too.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from flavorctl.access import flavors_with_changed_hosts, in_service
from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import custom_traits_named, desired_cloud
from flavorctl.catalog.nodes import PlaceholderNode, placeholder_host, placeholder_node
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


def was_read(base: Cloud) -> bool:
    return not any(isinstance(node, PlaceholderNode) for node in base.nodes)


def presumed_config(config: SchedulerConfig, cloud: Cloud) -> SchedulerConfig:
    """Return the declared configuration, or else the one that the cloud's records rely on."""
    likely = likely_configs(config, cloud)[0]
    # Metadata under the name of a bare spec, or an old name of one, is of use only to the filter that matches the two.
    bare = {key for flavor in cloud.flavors.values() for key in flavor.extra_specs if ":" not in key}
    is_matched = any(
        not aggregate.metadata.keys().isdisjoint((*RENAMED, *bare)) for aggregate in cloud.aggregates.values()
    )
    return with_settings(likely, [AGGREGATE_FILTER]) if is_matched and not config.declared else likely


def with_flavors_of_servers(cloud: Cloud) -> Cloud:
    """Add the specs that running servers have kept as further flavors, so that their hosts are compared too."""
    distinct = {(s.flavor.name, frozenset(s.flavor.extra_specs.items())): s.flavor for s in cloud.servers or ()}
    flavors, versions = dict(cloud.flavors), Counter[str]()
    for flavor in distinct.values():
        versions[flavor.name] += 1
        number = f" ({versions[flavor.name]})" if versions[flavor.name] > 1 else ""
        name = f"<running servers of {flavor.name}{number}>"
        flavors[name] = replace(flavor, name=name)
    return replace(cloud, flavors=flavors)


def shifts(old: Catalog, new: Catalog, base: Cloud) -> list[Shift]:
    """Return every flavor whose hosts differ, whether or not the catalog names it."""
    before, after = (in_service(desired_cloud(catalog, base)) for catalog in (old, new))
    # An aggregate that leaves the catalog may be pruned.
    dropped = old.aggregates.keys() - new.aggregates.keys()
    after = replace(after, aggregates={name: each for name, each in after.aggregates.items() if name not in dropped})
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
