"""AggregateImagePropertiesIsolation rejects a host whose aggregates have another value for a property of the image."""

from collections.abc import Iterator

from flavorctl.nova.guest import (
    BOOLEAN_IMAGE_PROPERTIES,
    NUMERIC_IMAGE_PROPERTIES,
    image_properties,
    image_property_names,
    is_true,
    whole_number,
)
from flavorctl.nova.keys.known import lookup
from flavorctl.nova.releases import RELEASES
from flavorctl.nova.scheduler import inputs
from flavorctl.nova.scheduler.filters.record import Filter, Purpose
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Reject, Verdict
from flavorctl.phrases import listing


def _as_nova_compares(name: str, value: str, nova: int) -> str | None:
    """Nova sees only the properties that ImageMetaProps has a field for, and compares them in that field's type.

    Return None for a property that the filter skips, because it is unknown to Nova, false, zero or empty.
    """
    if name not in image_property_names(nova):
        return None
    if name in BOOLEAN_IMAGE_PROPERTIES:
        return "True" if is_true(value) else None
    if name in NUMERIC_IMAGE_PROPERTIES:
        return str(number) if (number := whole_number(value)) else None
    return value or None


def _check(index: NodeIndex, image: inputs.Items) -> Iterator[Verdict]:
    prefix = index.config.image_isolation_prefix
    for name, text in image_properties(dict(image)).items():
        if name.startswith(prefix) and (value := _as_nova_compares(name, text, index.config.nova)):
            nodes = index.with_key(name) & ~index.by_value(name).get(value, 0)
            found, holders = index.values_on(name, nodes), index.aggregates_with(name, nodes)
            message = f"metadata {name} is {listing(map(repr, found))}, and the image has {value!r}"
            yield Reject(
                nodes, Rejection("image", message, subject=name, wanted=value, found=found, aggregates=holders)
            )


def _is_meant_for_images(key: str) -> bool:
    """Only the properties that the key registry lists count. Others may be there for flavors or for people."""
    return key in image_property_names(RELEASES[-1].nova) and lookup(key, "aggregate") is not None


FILTER = Filter(
    "AggregateImagePropertiesIsolation",
    _check,
    inputs=(inputs.image,),
    purpose=Purpose.EXCLUDE_IMAGES,
    needed_by_metadata=_is_meant_for_images,
)
