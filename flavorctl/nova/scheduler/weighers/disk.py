"""DiskWeigher prefers the host with the most free disk. It takes no account of the allocation ratio."""

from flavorctl.nova.scheduler.weighers.record import Formula

FORMULA = Formula("DiskWeigher", of_host=lambda host, _config: host.usage.free_disk_mb, starts_at_zero=True)
