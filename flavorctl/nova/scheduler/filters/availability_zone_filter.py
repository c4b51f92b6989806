"""AvailabilityZoneFilter keeps a server in its zone. Unlike the prefilter, it also does so for the default zone."""

from collections.abc import Iterator

from flavorctl.nova.metadata import ZONE_KEY
from flavorctl.nova.scheduler import inputs
from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.prefilters import nodes_by_zone
from flavorctl.nova.scheduler.verdicts import Reject, Verdict


def _check(index: NodeIndex, zone: str | None) -> Iterator[Verdict]:
    if zone:
        why = Rejection("zone", f"not in the zone {zone}", subject=ZONE_KEY, wanted=zone)
        yield Reject(index.all & ~nodes_by_zone(index).get(zone, 0), why)


FILTER = Filter(
    "AvailabilityZoneFilter",
    _check,
    inputs=(inputs.zone,),
    deprecated=24,
    removed=28,
    instead="remove it: Placement selects the zone",
)
