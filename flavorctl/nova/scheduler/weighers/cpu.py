"""CPUWeigher prefers the host with the most free vCPUs. It multiplies dedicated CPUs by the allocation ratio too."""

from flavorctl.model import Node
from flavorctl.nova.releases import default_ratios
from flavorctl.nova.scheduler.weighers.record import Formula, WeighedHost
from flavorctl.nova.settings.scheduler import SchedulerConfig


def _known_ratio(node: Node) -> float | None:
    if ratio := node.capabilities.get("cpu_allocation_ratio"):
        return float(ratio)
    shared = node.root.inventories.get("VCPU")
    return shared.ratio if shared else None


def _free_vcpus(host: WeighedHost, config: SchedulerConfig) -> float:
    ratio = _known_ratio(host.node) or default_ratios(config.nova)["VCPU"]
    return host.usage.vcpus_total * ratio - host.usage.vcpus_used


def _assumption(node: Node) -> str | None:
    is_hidden = "PCPU" in node.root.inventories and _known_ratio(node) is None
    return "the default cpu_allocation_ratio where all CPUs are dedicated" if is_hidden else None


FORMULA = Formula("CPUWeigher", of_host=_free_vcpus, starts_at_zero=True, assumption=_assumption)
