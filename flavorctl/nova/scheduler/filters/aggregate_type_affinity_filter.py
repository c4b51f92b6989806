"""AggregateTypeAffinityFilter closes an aggregate to the flavors that its `instance_type` does not list."""

from collections.abc import Iterator

from flavorctl.nova.scheduler import inputs
from flavorctl.nova.scheduler.filters.record import Filter, Purpose
from flavorctl.nova.scheduler.node_index import NodeIndex, NodeSet
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Reject, Verdict
from flavorctl.phrases import listing

FLAVOR_NAMES_KEY = "instance_type"


def _listed_name(spec: inputs.RequestSpec) -> str | None:
    """Return the flavor's name only if some aggregate lists it, so that all other flavors share one answer."""
    name = spec.boot.flavor.name
    return name if name in spec.index.by_value(FLAVOR_NAMES_KEY) else None


def _check(index: NodeIndex, name: str | None) -> Iterator[Verdict]:
    def why(nodes: NodeSet) -> Rejection:
        found, holders = index.values_on(FLAVOR_NAMES_KEY, nodes), index.aggregates_with(FLAVOR_NAMES_KEY, nodes)
        message = f"kept for the flavors {listing(found)} by {FLAVOR_NAMES_KEY} in {listing(holders)}"
        return Rejection("flavor-name", message, subject=FLAVOR_NAMES_KEY, found=found, aggregates=holders)

    listing_it = index.by_value(FLAVOR_NAMES_KEY)[name] if name else 0
    yield Reject(index.with_key(FLAVOR_NAMES_KEY) & ~listing_it, why)


FILTER = Filter(
    "AggregateTypeAffinityFilter",
    _check,
    inputs=(_listed_name,),
    purpose=Purpose.EXCLUDE_FLAVORS,
    needed_by_metadata=lambda key: key == FLAVOR_NAMES_KEY,
)
