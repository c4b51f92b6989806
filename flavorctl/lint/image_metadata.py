"""Check that AggregateImagePropertiesIsolation has some metadata to read."""

from collections.abc import Iterator

from flavorctl.findings import Finding, finding
from flavorctl.lint.context import Context
from flavorctl.nova.guest import image_property_names
from flavorctl.nova.keys.known import lookup
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX
from flavorctl.nova.scheduler.filters.aggregate_image_properties_isolation import FILTER
from flavorctl.phrases import listing
from flavorctl.rules.placement import NO_IMAGE_METADATA

_NAMESPACE = "aggregate_image_properties_isolation_namespace"


def check(context: Context) -> Iterator[Finding]:
    catalog, config = context.catalog, context.catalog.scheduler
    if FILTER.name not in config.enabled_filters:
        return
    standard, prefix = image_property_names(config.nova), config.image_isolation_prefix
    matched = {key.removeprefix(AGGREGATE_SPEC_PREFIX) for one in catalog.flavors.values() for key in one.keys}
    not_for_flavors = {
        key
        for aggregate in catalog.aggregates.values()
        for key, origin in aggregate.keys.items()
        if not origin.generated and key not in matched
    }
    if skipped := [key for key in not_for_flavors if key in standard and not key.startswith(prefix)]:
        message = f"{FILTER.name} reads only keys that start with {prefix!r}, so it skips {listing(sorted(skipped))}"
        where = catalog.locate("cloud", "scheduler", _NAMESPACE)
        fix = f"unset {_NAMESPACE}, in nova.conf and here; the filter then applies every standard image property"
        yield finding(NO_IMAGE_METADATA, where, message, fix, severity="warning")
    read = {name for name in standard if name.startswith(prefix)}
    if not all(read.isdisjoint(aggregate.metadata) for aggregate in context.desired.aggregates.values()):
        return
    if labels := {key for key in not_for_flavors - standard if lookup(key, "aggregate") is None}:
        message = f"{FILTER.name} keeps no image out: it reads only standard image properties, not {listing(labels)}"
        yield finding(NO_IMAGE_METADATA, catalog.locate("cloud", "scheduler", "enabled_filters"), message)
