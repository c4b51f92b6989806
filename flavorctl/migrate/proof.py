"""Ask the scheduler model whether every flavor has the same hosts under two versions of a catalog.

A stage changes only pins, and the model always knows whether a host meets a pin: the catalog owns the metadata and the
traits. Whatever leaves a host undecided, such as unknown hardware, is the same on both sides. So the hosts that
nothing known rejects are compared, and if they are equal, the real ones are too.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import custom_traits_named, desired_cloud
from flavorctl.catalog.hardware import UNKNOWN_NODE, named
from flavorctl.catalog.pinning import AGGREGATE_FILTER
from flavorctl.model import Cloud, Node
from flavorctl.nova.keys.known import RENAMED
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.plan.assumptions import likely_configs, possible_hosts

UNLISTED = "<hosts not in the catalog>"


class Shift(NamedTuple):
    flavor: str
    gained: frozenset[str]
    lost: frozenset[str]


def ground(catalog: Catalog, existing: Cloud | None) -> Cloud:
    """The cloud to apply both versions to. With none read, stand-ins take the place of hosts that no file names."""
    if existing:
        return existing
    cloud = desired_cloud(catalog)
    unlisted = {name: f"<{name}>" for name, a in catalog.aggregates.items() if a.hosts is None and not a.node_class}
    filled = {name: replace(cloud.aggregates[name], hosts=frozenset({host})) for name, host in unlisted.items()}
    nodes = [named(UNKNOWN_NODE, host, host) for host in sorted({*unlisted.values(), UNLISTED})]
    return replace(cloud, aggregates={**cloud.aggregates, **filled}, nodes=(*cloud.nodes, *nodes))


def in_service(cloud: Cloud) -> Cloud:
    """A host that is down or disabled today will be back, and must have the same flavors then."""
    return replace(cloud, nodes=tuple(map(Node.revived, cloud.nodes)))


def presumed(config: SchedulerConfig, cloud: Cloud) -> SchedulerConfig:
    """The declared configuration, or else that which the cloud's records rely on."""
    likely = likely_configs(config, cloud)[0]
    if config.declared or AGGREGATE_FILTER in likely.enabled_filters:
        return likely
    relied_on = any(RENAMED.keys() & aggregate.metadata.keys() for aggregate in cloud.aggregates.values())
    return replace(likely, enabled_filters=(*likely.enabled_filters, AGGREGATE_FILTER)) if relied_on else likely


def shifts(old: Catalog, new: Catalog, base: Cloud) -> list[Shift]:
    """The flavors, the catalog's or not, whose hosts differ."""
    before, after = (in_service(desired_cloud(catalog, base)) for catalog in (old, new))
    # A trait that only the new version names is on no host that it is not put on, however little is known of it.
    new_traits = _traits_named(after) - _traits_named(before)
    after = replace(after, owned_traits=after.owned_traits | new_traits)
    configs = [presumed(old.scheduler, before)]
    if not old.scheduler.declared and configs[0].enable_isolated_aggregate_filtering:
        configs.append(replace(configs[0], enable_isolated_aggregate_filtering=False))
    found = {s.flavor: s for config in configs for s in compare(Scheduler(before, config), Scheduler(after, config))}
    return sorted(found.values())


def compare(before: Scheduler, after: Scheduler) -> Iterator[Shift]:
    known: dict[tuple[int, int], tuple[frozenset[str], frozenset[str]]] = {}
    for name in sorted(before.cloud.flavors.keys() & after.cloud.flavors.keys()):
        was, now = before.reach(before.cloud.flavors[name]), after.reach(after.cloud.flavors[name])
        if (key := (id(was), id(now))) not in known:  # a scheduler keeps and shares its outcomes
            old, new = possible_hosts(was), possible_hosts(now)
            known[key] = ((new - old) | (now.hosts - was.hosts), (old - new) | (was.hosts - now.hosts))
        if any(known[key]):
            yield Shift(name, *known[key])


def _traits_named(cloud: Cloud) -> set[str]:
    return {trait for flavor in cloud.flavors.values() for trait in custom_traits_named(flavor.extra_specs)}
