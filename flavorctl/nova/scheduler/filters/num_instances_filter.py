"""NumInstancesFilter rejects a host that already has `max_instances_per_host` servers."""

from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.host_limits import MAX_INSTANCES, HostLimit

_LIMIT = HostLimit(MAX_INSTANCES)

FILTER = Filter("NumInstancesFilter", _LIMIT.check, limit=_LIMIT)
