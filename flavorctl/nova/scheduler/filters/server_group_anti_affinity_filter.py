"""ServerGroupAntiAffinityFilter keeps the servers of an anti-affinity group on different hosts."""

from collections.abc import Iterator, Sequence

from flavorctl.nova.scheduler import affinity
from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Reject, Undecided, Verdict
from flavorctl.phrases import count


def _check(index: NodeIndex, hint: Sequence[str]) -> Iterator[Verdict]:
    group = affinity.hinted_group(index, hint, "anti-affinity")
    if isinstance(group, Undecided):
        yield group
    elif group:
        most = group.max_server_per_host
        full = [host for host, servers in affinity.servers_per_host(index, group.members).items() if servers >= most]
        message = f"already has {count(most, 'server')} of the anti-affinity group {group.name}"
        yield Reject(index.on_hosts(full), Rejection("hint", message, subject="group", wanted=group.id))


FILTER = Filter("ServerGroupAntiAffinityFilter", _check, inputs=(affinity.GROUP_HINT,))
