"""Predict what Nova's API does with an extra spec from microversion 2.86 (nova/api/validation/extra_specs)."""

import re
from functools import lru_cache

from flavorctl.nova.guest import parse_boolean, whole_number
from flavorctl.nova.keys.known import lookup, nova_namespace
from flavorctl.nova.keys.records import INTEGER, Value
from flavorctl.nova.releases import Release
from flavorctl.nova.standard_names import RESOURCE_CLASS, TRAIT, surely_known


@lru_cache(maxsize=65536)
def nova_accepts(key: str, value: str, release: Release) -> bool:
    """Tell whether every installation of the release accepts the extra spec (validators.validate)."""
    # The validator leaves the dot unescaped, and accepts any digits after it.
    known = lookup(re.sub(r"\A(hw:numa_(?:cpus|mem)).\d+\Z", r"\1.0", key))
    if known is None or not known.validated_in(release):
        return nova_namespace(key, release) is None
    if known.namespace == "resources":
        is_known_class = surely_known(key.partition(":")[2], RESOURCE_CLASS, release.nova)
        return is_known_class and passes_validator(INTEGER, value, release)
    if known.namespace == "trait" and not surely_known(key.partition(":")[2], TRAIT, release.nova):
        return False
    return passes_validator(known.value, value, release)


def passes_validator(expected: Value, value: str, release: Release) -> bool:
    """Check a value as ExtraSpecValidator.validate does."""
    if expected.kind == "boolean":
        return parse_boolean(value) is not None
    if expected.kind == "integer":
        return is_in_range(expected, whole_number(value))
    if expected.kind == "choice":
        too_new = dict(expected.newer).get(value, 0) > release.nova
        return value in expected.choices and value not in expected.refused and not too_new
    return expected.pattern is None or re.fullmatch(expected.pattern, value) is not None


def is_in_range(expected: Value, number: int | None) -> bool:
    return (
        number is not None
        and (expected.minimum is None or number >= expected.minimum)
        and (expected.maximum is None or number <= expected.maximum)
    )
