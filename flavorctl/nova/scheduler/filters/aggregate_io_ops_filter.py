"""AggregateIoOpsFilter is IoOpsFilter with a limit that aggregate metadata can override."""

from flavorctl.nova.scheduler.filters.record import Filter, Purpose
from flavorctl.nova.scheduler.host_limits import MAX_IO_OPS, HostLimit

_LIMIT = HostLimit(MAX_IO_OPS, by_aggregate=True)

FILTER = Filter(
    "AggregateIoOpsFilter", _LIMIT.check, purpose=Purpose.LIMIT_LOAD, needed_by_metadata=_LIMIT.reads, limit=_LIMIT
)
