"""AggregateInstanceExtraSpecsFilter matches a flavor's extra specs against the metadata of a host's aggregates."""

from collections.abc import Iterator
from dataclasses import replace

from flavorctl.model import Flavor
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX
from flavorctl.nova.operators import is_expression, matches
from flavorctl.nova.scheduler import inputs
from flavorctl.nova.scheduler.filters.record import Filter, Purpose
from flavorctl.nova.scheduler.node_index import NodeIndex, NodeSet, union
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import (
    Crash,
    Reject,
    Verdict,
    failed_comparison,
    in_any_key_order,
    loosely,
    mismatch,
)
from flavorctl.phrases import listing


def metadata_key(spec: str) -> str | None:
    """Return the metadata key that an extra spec is matched against. A spec with no namespace is matched too."""
    if spec.startswith(AGGREGATE_SPEC_PREFIX):
        return spec.removeprefix(AGGREGATE_SPEC_PREFIX)
    return None if ":" in spec else spec


def _matched_specs(spec: inputs.RequestSpec) -> inputs.Items:
    specs = spec.boot.flavor.extra_specs
    return tuple([item for item in specs.items() if ":" not in item[0] or item[0].startswith(AGGREGATE_SPEC_PREFIX)])


def _prefixed_specs(flavor: Flavor, _nova: int) -> list[str]:
    return [key for key in flavor.extra_specs if key.startswith(AGGREGATE_SPEC_PREFIX)]


def _check(index: NodeIndex, specs: inputs.Items) -> list[Verdict]:
    # The prefixed keys go first, so that a bare key is blamed only for the hosts that the flavor is meant for.
    ordered = sorted(specs, key=lambda item: ":" not in item[0])
    return in_any_key_order([index.collect(_check_spec, key, wanted) for key, wanted in ordered])


def _check_spec(index: NodeIndex, key: str, wanted: str) -> Iterator[Verdict]:
    name = key.removeprefix(AGGREGATE_SPEC_PREFIX)
    by_value = index.by_value(name)
    results = {value: matches(value, wanted) for value in by_value} if is_expression(wanted) else {wanted: True}
    passing = union(by_value.get(value, 0) for value, result in results.items() if result)
    unreadable = sorted(value for value, result in results.items() if result is None)
    raising = union(by_value[value] for value in unreadable)

    def missing(nodes: NodeSet) -> Rejection:
        similar = index.once(_similar_keys).get(loosely(name), ())
        found = tuple(other for other in similar if index.with_key(other) & nodes)
        message = f"in no aggregate with the metadata key {name}"
        if name == key:
            message += ", which the filter demands of any flavor key without a namespace"
        if found:
            message += f"; {found[0]!r} differs in case or blanks"
        holders = index.aggregates_with(found[0], nodes) if found else ()
        return Rejection("missing-metadata", message, key, subject=name, wanted=wanted, found=found, aggregates=holders)

    def different(nodes: NodeSet) -> Rejection:
        found, holders = index.values_on(name, nodes), index.aggregates_with(name, nodes)
        message = mismatch(f"metadata {name}", listing(map(repr, found)), found, wanted)
        return Rejection("metadata", message, key, subject=name, wanted=wanted, found=found, aggregates=holders)

    yield Reject(index.with_key(name) & ~passing & ~raising, different)
    yield Reject(index.all & ~index.with_key(name), missing)
    if raising:
        why = replace(failed_comparison(key, name, wanted, unreadable), aggregates=index.aggregates_with(name, raising))
        # Nova holds a host's values in a set, so chance decides whether it reads one that matches first.
        yield Crash(raising & ~passing, why)
        yield Crash(raising & passing, why, certain=False)


def _similar_keys(index: NodeIndex) -> dict[str, list[str]]:
    similar: dict[str, list[str]] = {}
    for key in sorted(index.metadata):
        similar.setdefault(loosely(key), []).append(key)
    return similar


FILTER = Filter(
    "AggregateInstanceExtraSpecsFilter",
    _check,
    inputs=(_matched_specs,),
    purpose=Purpose.SELECT_AGGREGATES,
    needed_by_specs=_prefixed_specs,
)
