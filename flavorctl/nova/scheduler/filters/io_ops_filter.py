"""IoOpsFilter rejects a host that is busy with `max_io_ops_per_host` builds, moves and snapshots."""

from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.host_limits import MAX_IO_OPS, HostLimit

_LIMIT = HostLimit(MAX_IO_OPS)

FILTER = Filter("IoOpsFilter", _LIMIT.check, limit=_LIMIT)
