"""Read aggregate metadata as Nova's filters and prefilters read it.

Most functions take (key, value) pairs, because a host in several aggregates can have one key several times.
"""

from collections.abc import Iterable, Mapping

from flavorctl.model import Aggregate
from flavorctl.nova.releases import SUFFIXED_TENANT_KEYS

ZONE_KEY = "availability_zone"
TENANT_KEY = "filter_tenant_id"
TRAIT_KEY_PREFIX = "trait:"
AGGREGATE_SPEC_PREFIX = "aggregate_instance_extra_specs:"
"""A flavor's extra spec with this prefix is matched against the metadata key that follows the prefix."""

Pairs = Iterable[tuple[str, str]]


def values_by_host(aggregates: Iterable[Aggregate], key: str) -> dict[str, list[str]]:
    """Return the values that each host's aggregates have for a key, as filters.utils.aggregate_values_from_key does."""
    values: dict[str, list[str]] = {}
    for aggregate in aggregates:
        for host in aggregate.hosts if key in aggregate.metadata else ():
            values.setdefault(host, []).append(aggregate.metadata[key])
    return values


def split_values(text: str) -> list[str]:
    """Cut a value at its commas and trim each part, as filters.utils.aggregate_metadata_get_by_host does.

    Empty parts stay, as they do in Nova: an empty `filter_tenant_id` closes its hosts to every project.
    """
    return [part.strip() for part in text.split(",")]


def nonempty_values(text: str) -> list[str]:
    return [part for part in split_values(text) if part]


def values_of(metadata: Pairs, key: str) -> list[str]:
    """Return the values that a filter sees under a key."""
    return [part for found, text in metadata if found == key for part in split_values(text)]


def metadata_with_zone(aggregate: Aggregate) -> Mapping[str, str]:
    """Return the metadata as Nova stores it, where the zone is one more key."""
    zone = aggregate.availability_zone
    return {**aggregate.metadata, ZONE_KEY: zone} if zone else aggregate.metadata


def trait_key(trait: str) -> str:
    """Return the key that names a trait, in metadata or in a flavor's unnumbered request group."""
    return TRAIT_KEY_PREFIX + trait


def trait_of(key: str) -> str | None:
    """Return the trait that a `trait:` key names, or None for any other key."""
    return key.removeprefix(TRAIT_KEY_PREFIX) if key.startswith(TRAIT_KEY_PREFIX) else None


def required_traits(metadata: Pairs) -> frozenset[str]:
    """Return the traits of the `trait:NAME=required` entries.

    Under request_filter.isolate_aggregates, a request must require all of them to land in the aggregate.
    """
    return frozenset(trait for key, value in metadata if value == "required" and (trait := trait_of(key)) is not None)


def is_tenant_key(key: str) -> bool:
    """Tell whether a key is `filter_tenant_id`, with or without a suffix."""
    return key.startswith(TENANT_KEY)


def tenant_entries(metadata: Pairs) -> dict[str, str]:
    """Return the tenant keys of one aggregate, with their values."""
    return {key: value for key, value in metadata if is_tenant_key(key)}


def listed_projects(metadata: Pairs) -> frozenset[str]:
    """Return every project id under a tenant key, whether or not the scheduler reads it there."""
    return frozenset(project for key, text in metadata if is_tenant_key(key) for project in nonempty_values(text))


def tenant_filter_reads(key: str, nova: int) -> bool:
    """Tell whether AggregateMultiTenancyIsolation reads a key in this major version of Nova."""
    return key == TENANT_KEY or (is_tenant_key(key) and SUFFIXED_TENANT_KEYS.is_in(nova))


def admitted_projects(metadata: Pairs, nova: int) -> frozenset[str] | None:
    """Return the projects that AggregateMultiTenancyIsolation admits to a host, or None if it admits them all."""
    lists = [text for key, text in metadata if tenant_filter_reads(key, nova)]
    return frozenset(project for text in lists for project in nonempty_values(text)) if lists else None


def confined_projects(metadata: Pairs) -> frozenset[str]:
    """Return the projects that the prefilter request_filter.require_tenant_aggregate confines to the aggregate.

    Unlike the filter, it reads suffixed keys in every release and compares the whole value. So a value that is a
    list of ids confines nobody.
    """
    return frozenset(value for key, value in metadata if is_tenant_key(key) and "," not in value)
