"""CPUWeigher prefers the host with the most free vCPUs. It multiplies dedicated CPUs by the allocation ratio too.

It reads the compute node's own ratio, which no API shows. Placement has the same, unless someone has set it there.
"""

from flavorctl.model import Node
from flavorctl.nova.releases import default_ratios
from flavorctl.nova.scheduler.weighers.record import Formula, WeighedHost
from flavorctl.nova.settings.scheduler import SchedulerConfig

_RATIO = "cpu_allocation_ratio"


def _free_vcpus(host: WeighedHost, config: SchedulerConfig) -> float:
    shared = host.node.root.inventories.get("VCPU")
    ratio = host.node.capabilities.get(_RATIO) or (shared.ratio if shared else default_ratios(config.nova)["VCPU"])
    return host.usage.vcpus_total * float(ratio) - host.usage.vcpus_used


def _assumption(node: Node) -> str | None:
    if _RATIO in node.capabilities:
        return None
    if "VCPU" in node.root.inventories:
        return "Placement's allocation ratios"
    return "the default allocation ratio where all CPUs are dedicated" if "PCPU" in node.root.inventories else None


FORMULA = Formula("CPUWeigher", of_host=_free_vcpus, starts_at_zero=True, assumption=_assumption)
