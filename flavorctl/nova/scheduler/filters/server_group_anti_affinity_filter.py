"""ServerGroupAntiAffinityFilter keeps the servers of an anti-affinity group on different hosts."""

from collections.abc import Iterator, Mapping, Sequence

from flavorctl.model import ServerGroup
from flavorctl.nova.scheduler import affinity
from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Undecided, Verdict
from flavorctl.phrases import count


def rule(group: ServerGroup, members_by_host: Mapping[str, int], own_host: str | None = None) -> affinity.HostRule:
    """`own_host` is that of a member that moves. It always passes, so that the member can be resized in place."""
    most = group.max_server_per_host
    full = [host for host, servers in members_by_host.items() if servers >= most and host != own_host]
    message = f"already has {count(most, 'server')} of the anti-affinity group {group.name}"
    return affinity.HostRule(full, False, Rejection("hint", message, subject="group", wanted=group.id))


def _check(index: NodeIndex, hint: Sequence[str]) -> Iterator[Verdict]:
    group = affinity.hinted_group(index, hint, "anti-affinity")
    if isinstance(group, Undecided):
        yield group
    elif group:
        yield rule(group, affinity.servers_per_host(index, group.members)).verdict(index)


FILTER = Filter("ServerGroupAntiAffinityFilter", _check, inputs=(affinity.GROUP_HINT,))
