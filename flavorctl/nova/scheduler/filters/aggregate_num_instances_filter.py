"""AggregateNumInstancesFilter is NumInstancesFilter with a limit that aggregate metadata can override."""

from flavorctl.nova.scheduler.filters.record import Filter, Purpose
from flavorctl.nova.scheduler.host_limits import MAX_INSTANCES, HostLimit

_LIMIT = HostLimit(MAX_INSTANCES, by_aggregate=True)

FILTER = Filter(
    "AggregateNumInstancesFilter",
    _LIMIT.check,
    purpose=Purpose.LIMIT_LOAD,
    needed_by_metadata=_LIMIT.reads,
    limit=_LIMIT,
)
