"""SimpleCIDRAffinityFilter passes the hosts in the subnet that the hints `build_near_host_ip` and `cidr` give."""

import ipaddress
from collections.abc import Iterator, Sequence

from flavorctl.nova.scheduler import inputs
from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.host_state import Missing, capability
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Reject, Undecided, Verdict

_ADDRESS_HINT = "build_near_host_ip"


def _check(index: NodeIndex, near: Sequence[str], cidr: Sequence[str]) -> Iterator[Verdict]:
    if not near:
        return
    subnet = near[0] + (cidr[0] if cidr else "/24")
    outside = 0
    for address, nodes in index.group_by(capability, ("host_ip",)).items():
        inside = None if isinstance(address, Missing) else _is_within(address, subnet)
        if inside is None:
            yield Undecided(nodes, f"it is not known whether its address is in {subnet}")
        elif not inside:
            outside |= nodes
    yield Reject(outside, Rejection("hint", f"not in {subnet}", subject=_ADDRESS_HINT, wanted=subnet))


def _is_within(address: str, subnet: str) -> bool | None:
    try:
        return ipaddress.ip_address(address) in ipaddress.ip_network(subnet, strict=False)
    except ValueError:
        return None


FILTER = Filter("SimpleCIDRAffinityFilter", _check, inputs=(inputs.Hint(_ADDRESS_HINT), inputs.Hint("cidr")))
