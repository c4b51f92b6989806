"""RAMWeigher prefers the host with the most free memory. It takes no account of the allocation ratio."""

from flavorctl.nova.scheduler.weighers.record import Formula

FORMULA = Formula("RAMWeigher", of_host=lambda host, _config: host.usage.free_ram_mb, starts_at_zero=True)
