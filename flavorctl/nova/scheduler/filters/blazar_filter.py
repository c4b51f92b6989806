"""BlazarFilter, of blazar-nova, keeps the hosts that Blazar manages for the requests that have a reservation.

A pool is an aggregate of such hosts: the free pool, or the aggregate of one lease. The model assumes the default names
for them in `[blazar:physical:host]`, as the rest of flavorctl does.
"""

from collections.abc import Iterator, Sequence

from flavorctl.nova.guest import is_true
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX
from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.inputs import Hint, RequestSpec
from flavorctl.nova.scheduler.node_index import NodeIndex, union
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Reject, Undecided, Verdict

_HINT = "reservation"
_FREE_POOL = "freepool"
_ZONE_PREFIXES = ("blazar_", "blazar:")


def _project_with_hint(spec: RequestSpec) -> str | None:
    """Return the project only if the request names a reservation, so that all other requests share one answer."""
    return spec.boot.project if spec.boot.hints.get(_HINT) else None


def _is_for_instance_reservation(spec: RequestSpec) -> bool:
    return AGGREGATE_SPEC_PREFIX + "reservation" in spec.boot.flavor.extra_specs


def _is_preemptible(spec: RequestSpec) -> bool:
    return is_true(spec.boot.flavor.extra_specs.get("blazar:preemptible"))


def _check(
    index: NodeIndex, hint: Sequence[str], project: str | None, for_instance_reservation: bool, preemptible: bool
) -> Iterator[Verdict]:
    aggregates = index.cloud.aggregates
    leases = [name for name, one in aggregates.items() if (one.availability_zone or "").startswith(_ZONE_PREFIXES)]
    if hint:
        yield from _check_host_reservation(index, hint[0], project, leases)
        return
    if for_instance_reservation:
        return  # Blazar leaves these to the aggregate filters.
    leased = union(index.in_aggregate(name) for name in leases)
    free = index.in_aggregate(_FREE_POOL) if _FREE_POOL in aggregates else 0
    yield Reject(leased, Rejection("other", "reserved for a Blazar lease"))
    if preemptible:
        # With the option, such a server lands only in the free pool. Without it, it lands only outside.
        yield Undecided(index.all & ~leased, "it is not known whether Blazar's allow_preemptibles is on")
    else:
        yield Reject(free, Rejection("other", "in Blazar's free pool", aggregates=(_FREE_POOL,)))


def _check_host_reservation(
    index: NodeIndex, name: str, project: str | None, leases: Sequence[str]
) -> Iterator[Verdict]:
    pool = index.cloud.aggregates.get(name) if name in leases or name == _FREE_POOL else None
    members = index.in_aggregate(name) if pool else 0
    yield Reject(index.all & ~members, Rejection("hint", f"not in the reservation {name}", subject=_HINT, wanted=name))
    if pool and project is None:
        yield Undecided(members, f"whether the reservation {name} may be used depends on the project")
    elif pool and project and not (pool.metadata.get(project) or pool.metadata.get("blazar:owner") == project):
        message = f"in the reservation {name}, which the project may not use"
        yield Reject(members, Rejection("hint", message, subject=_HINT, wanted=name, aggregates=(name,)))


FILTER = Filter(
    "BlazarFilter",
    _check,
    inputs=(Hint(_HINT), _project_with_hint, _is_for_instance_reservation, _is_preemptible),
    package="blazar-nova",
)
