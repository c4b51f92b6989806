"""ServerGroupAffinityFilter keeps the servers of an affinity group on one host."""

from collections.abc import Iterator, Mapping, Sequence

from flavorctl.model import ServerGroup
from flavorctl.nova.scheduler import affinity
from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Undecided, Verdict
from flavorctl.phrases import listing


def rule(group: ServerGroup, members_by_host: Mapping[str, int]) -> affinity.HostRule:
    """A member that moves counts on its own host, so that even a group's only member cannot leave it."""
    message = f"the affinity group {group.name} is on {listing(members_by_host)}"
    return affinity.HostRule(members_by_host, True, Rejection("hint", message, subject="group", wanted=group.id))


def _check(index: NodeIndex, hint: Sequence[str]) -> Iterator[Verdict]:
    group = affinity.hinted_group(index, hint, "affinity")
    if isinstance(group, Undecided):
        yield group
    elif group and (hosts := affinity.servers_per_host(index, group.members)):
        yield rule(group, hosts).verdict(index)


FILTER = Filter("ServerGroupAffinityFilter", _check, inputs=(affinity.GROUP_HINT,))
