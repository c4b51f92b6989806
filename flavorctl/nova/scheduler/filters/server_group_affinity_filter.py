"""ServerGroupAffinityFilter keeps the servers of an affinity group on one host."""

from collections.abc import Iterator, Sequence

from flavorctl.nova.scheduler import affinity
from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Reject, Undecided, Verdict
from flavorctl.phrases import listing


def _check(index: NodeIndex, hint: Sequence[str]) -> Iterator[Verdict]:
    group = affinity.hinted_group(index, hint, "affinity")
    if isinstance(group, Undecided):
        yield group
    elif group and (hosts := affinity.servers_per_host(index, group.members)):
        message = f"the affinity group {group.name} is on {listing(hosts)}"
        yield Reject(index.all & ~index.on_hosts(hosts), Rejection("hint", message, subject="group", wanted=group.id))


FILTER = Filter("ServerGroupAffinityFilter", _check, inputs=(affinity.GROUP_HINT,))
