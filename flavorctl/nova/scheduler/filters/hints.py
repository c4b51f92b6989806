"""The filters that read scheduler hints (Nova's scheduler/filters/affinity_filter.py)."""

import ipaddress
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from flavorctl.model import ServerGroup
from flavorctl.nova.scheduler.filters.extra_specs import Missing, capability
from flavorctl.nova.scheduler.node_index import NodeIndex, Reject, Undecided, Verdict
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.phrases import count, listing

Hints = Mapping[str, Sequence[str]]

GROUP_FILTERS = {"affinity": "ServerGroupAffinityFilter", "anti-affinity": "ServerGroupAntiAffinityFilter"}

_NO_SERVERS = "the servers that the hint refers to were not read"


def _group(fleet: NodeIndex, hints: Hints) -> ServerGroup | None:
    wanted = hints.get("group")
    return next((group for group in fleet.cloud.server_groups or () if wanted and group.id == wanted[0]), None)


def refusals(fleet: NodeIndex, hints: Hints) -> Iterator[Rejection]:
    if not hints.get("group") or fleet.cloud.server_groups is None:
        return
    wanted = hints["group"][0]
    if (group := _group(fleet, hints)) is None:
        yield Rejection("refused", f"there is no server group {wanted}", subject="group", wanted=wanted)
    elif (needed := GROUP_FILTERS.get(group.policy)) and needed not in fleet.config.enabled_filters:
        message = f"the server group's policy is {group.policy}, and {needed} is not enabled"
        yield Rejection("refused", message, subject="group", wanted=wanted)


def _server_hosts(fleet: NodeIndex) -> Mapping[str, str]:
    return {server.id: server.host for server in fleet.cloud.servers or () if server.host}


def _hosts_of(fleet: NodeIndex, servers: Sequence[str]) -> Counter[str]:
    hosts = fleet.once(_server_hosts)
    return Counter(hosts[server] for server in set(servers) if server in hosts)


def check_group(fleet: NodeIndex, hints: Hints, policy: str) -> Iterator[Verdict]:
    if not hints.get("group"):
        return
    group = _group(fleet, hints)
    if group is None:
        yield Undecided(fleet.all, "the server group that the hint names was not read")
    elif group.policy == policy and group.members and fleet.cloud.servers is None:
        yield Undecided(fleet.all, _NO_SERVERS)
    elif group.policy == policy and (hosts := _hosts_of(fleet, group.members)):
        if policy == "affinity":
            nodes = fleet.all & ~fleet.on_hosts(hosts)
            message = f"the affinity group {group.name} is on {listing(hosts)}"
        else:
            nodes = fleet.on_hosts(host for host, held in hosts.items() if held >= group.max_server_per_host)
            message = (
                f"already has {count(group.max_server_per_host, 'server')} of the anti-affinity group {group.name}"
            )
        yield Reject(nodes, Rejection("hint", message, subject="group", wanted=group.id))


def check_servers(fleet: NodeIndex, hints: Hints, hint: str) -> Iterator[Verdict]:
    """SameHostFilter and DifferentHostFilter."""
    if not (servers := hints.get(hint)):
        return
    if fleet.cloud.servers is None:
        yield Undecided(fleet.all, _NO_SERVERS)
        return
    theirs = fleet.on_hosts(_hosts_of(fleet, servers))
    nodes, has = (fleet.all & ~theirs, "none") if hint == "same_host" else (theirs, "one")
    message = f"has {has} of the servers that the hint {hint} names"
    yield Reject(nodes, Rejection("hint", message, subject=hint, wanted=",".join(servers)))


def check_subnet(fleet: NodeIndex, hints: Hints) -> Iterator[Verdict]:
    """SimpleCIDRAffinityFilter."""
    if not (near := hints.get("build_near_host_ip")):
        return
    subnet = near[0] + (hints.get("cidr") or ["/24"])[0]
    outside = 0
    for address, nodes in fleet.split(capability, ("host_ip",)).items():
        inside = None if isinstance(address, Missing) else _within(address, subnet)
        if inside is None:
            yield Undecided(nodes, f"it is not known whether its address is in {subnet}")
        elif not inside:
            outside |= nodes
    yield Reject(outside, Rejection("hint", f"not in {subnet}", subject="build_near_host_ip", wanted=subnet))


def _within(address: str, subnet: str) -> bool | None:
    try:
        return ipaddress.ip_address(address) in ipaddress.ip_network(subnet, strict=False)
    except ValueError:
        return None
