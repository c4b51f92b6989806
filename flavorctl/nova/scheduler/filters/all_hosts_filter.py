"""AllHostsFilter passes every host."""

from flavorctl.nova.scheduler.filters.record import Filter

FILTER = Filter("AllHostsFilter")
