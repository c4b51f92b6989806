"""PCIWeigher prefers the host with the fewest free PCI devices, whether or not the request asks for one."""

from flavorctl.nova.scheduler.weighers.record import Formula, WeighedHost
from flavorctl.nova.settings.scheduler import SchedulerConfig

_MAX_DEVICES = 100


def _scarcity(host: WeighedHost, _config: SchedulerConfig) -> int:
    free = sum(pool.count for pool in host.hardware.pools)
    return _MAX_DEVICES - min(free, _MAX_DEVICES - 1)


FORMULA = Formula(
    "PCIWeigher", of_host=_scarcity, assumption=lambda _node: "no PCI devices but those that a catalog declares"
)
