"""HypervisorVersionWeigher prefers the host with the newest hypervisor."""

from flavorctl.model import Node
from flavorctl.nova.scheduler.weighers.record import Formula


def _version(node: Node) -> int | None:
    # A catalog may declare any text as a capability.
    text = str(node.capabilities.get("hypervisor_version"))
    return int(text) if text.isdecimal() and len(text) < 20 else None


FORMULA = Formula(
    "HypervisorVersionWeigher",
    of_host=lambda host, _config: _version(host.node) or 0,
    assumption=lambda node: "version 0 where the hypervisor's is not known" if _version(node) is None else None,
)
