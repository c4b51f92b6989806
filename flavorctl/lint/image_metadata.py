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


def check(context: Context) -> Iterator[Finding]:
    catalog, config = context.catalog, context.catalog.scheduler
    if FILTER.name not in config.enabled_filters:
        return
    standard = image_property_names(config.nova)
    if not all(standard.isdisjoint(aggregate.metadata) for aggregate in context.desired.aggregates.values()):
        return
    matched = {key.removeprefix(AGGREGATE_SPEC_PREFIX) for one in catalog.flavors.values() for key in one.keys}
    labels = {
        key
        for aggregate in catalog.aggregates.values()
        for key, origin in aggregate.keys.items()
        if not origin.generated and key not in matched and lookup(key, "aggregate") is None
    }
    if labels:
        message = f"{FILTER.name} keeps no image out: it reads only standard image properties, not {listing(labels)}"
        yield finding(NO_IMAGE_METADATA, catalog.locate("cloud", "scheduler", "enabled_filters"), message)
