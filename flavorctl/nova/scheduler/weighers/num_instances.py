"""NumInstancesWeigher counts a host's servers. It is off by default, and a positive multiplier packs servers."""

from flavorctl.nova.scheduler.weighers.record import Formula

FORMULA = Formula("NumInstancesWeigher", default_multiplier=0.0, of_host=lambda host, _config: host.usage.num_instances)
