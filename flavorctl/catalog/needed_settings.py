"""Which scheduler settings a catalog relies on. Lint reports those that are off, and render enables them."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog, Declared, DeclaredAggregate
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, tenant_entries
from flavorctl.nova.scheduler.filters.known import AGGREGATE_FILTER, FILTERS, TENANT_FILTER
from flavorctl.nova.scheduler.filters.record import Purpose
from flavorctl.nova.scheduler.needed_settings import is_enabled, needed_settings
from flavorctl.nova.settings.weighers import WEIGHERS, Weigher


class CatalogNeed(NamedTuple):
    """One key or field of a catalog that has no effect without a setting."""

    setting: str
    """A filter's name, or the option ISOLATION."""
    purpose: Purpose
    owner: Declared
    key: str
    is_field: bool = False
    """`key` is a field of a node class, and not an extra spec or a metadata key."""


def projects_field(owner: Declared) -> str:
    """Return the field that names the projects of a node class or a flavor."""
    return "access_lists" if "access_lists" in owner.fields else "projects"


def catalog_needs(catalog: Catalog, purposes: Collection[Purpose] = tuple(Purpose)) -> Iterator[CatalogNeed]:
    """Yield the needs of the node classes, and those needs of single keys that have one of the purposes."""
    flavors = {name: one for name, one in catalog.flavors.items() if not (one.damaged or one.retired)}
    used_classes = {name for declared in flavors.values() for name in declared.node_classes}
    for node_class in catalog.node_classes.values():
        if node_class.by_aggregate and (node_class.name in used_classes or node_class.exclusive):
            owner = catalog.aggregates[node_class.aggregate]
            yield CatalogNeed(AGGREGATE_FILTER, Purpose.SELECT_AGGREGATES, owner, "pinning", is_field=True)
    for aggregate in catalog.aggregates.values():
        if aggregate.projects:
            field = projects_field(aggregate)
            yield CatalogNeed(TENANT_FILTER, Purpose.EXCLUDE_PROJECTS, aggregate, field, is_field=True)

    specs = {key for declared in flavors.values() for key in declared.keys}
    metadata = {name: aggregate.metadata for name, aggregate in catalog.aggregates.items()}
    for need in needed_settings((one.flavor for one in flavors.values()), metadata, catalog.scheduler.nova, purposes):
        if need.owner_kind == "flavor":
            # With Cortex as the scheduler, `capabilities:` keys have a reader without Nova's filter.
            if not (need.purpose is Purpose.SELECT_CAPABILITIES and catalog.policy.cortex):
                yield CatalogNeed(need.setting, need.purpose, flavors[need.owner], need.key)
        elif _relies_on_filter(catalog, catalog.aggregates[need.owner], need.purpose, need.key, specs):
            yield CatalogNeed(need.setting, need.purpose, catalog.aggregates[need.owner], need.key)


def _relies_on_filter(
    catalog: Catalog, aggregate: DeclaredAggregate, purpose: Purpose, key: str, specs: Collection[str]
) -> bool:
    """Tell whether a metadata key is there for the filter that reads it, and not for some other reader."""
    if purpose is not Purpose.EXCLUDE_PROJECTS:
        return AGGREGATE_SPEC_PREFIX + key not in specs
    # The prefilter reads tenant keys too. An aggregate's `projects` field, or else its first key, stands for them all.
    is_first = key == next(iter(tenant_entries(aggregate.metadata.items())), key)
    return is_first and not aggregate.projects and not catalog.scheduler.limit_tenants_to_placement_aggregate


def unmet_needs(catalog: Catalog) -> list[CatalogNeed]:
    """Return the needs whose setting is off, or is not known to be on."""
    config = catalog.scheduler
    # It takes time to find a need, so the purposes of the filters that are on are not looked for.
    purposes = {one.purpose for one in FILTERS if one.purpose and one.name not in config.enabled_filters}
    needs = catalog_needs(catalog, purposes | {Purpose.ISOLATE_BY_TRAITS})
    return [need for need in needs if not is_enabled(config, need.setting)]


def multipliers_without_weigher(catalog: Catalog) -> Iterator[tuple[Weigher, DeclaredAggregate | None]]:
    """Yield each weigher that is off but has a multiplier, with the aggregate that sets it, or None for nova.conf."""
    config = catalog.scheduler
    for weigher in WEIGHERS:
        if weigher.first <= config.nova and not config.may_load(weigher):
            places = [(None, config.weighers), *((one, one.metadata) for one in catalog.aggregates.values())]
            # A multiplier of 0 turns its weigher off, so it asks for what is the case already.
            yield from ((weigher, owner) for owner, keys in places if keys.get(weigher.multiplier, "").strip("-0. "))
