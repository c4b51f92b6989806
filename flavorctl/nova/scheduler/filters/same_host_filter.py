"""SameHostFilter passes only the hosts of the servers that the `same_host` hint names."""

from collections.abc import Collection, Iterator, Sequence

from flavorctl.nova.scheduler import affinity, inputs
from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Undecided, Verdict

_HINT = "same_host"


def rule(servers: Sequence[str], their_hosts: Collection[str]) -> affinity.HostRule:
    message = f"has none of the servers that the hint {_HINT} names"
    return affinity.HostRule(their_hosts, True, Rejection("hint", message, subject=_HINT, wanted=",".join(servers)))


def _check(index: NodeIndex, servers: Sequence[str]) -> Iterator[Verdict]:
    if servers and index.cloud.servers is None:
        yield Undecided(index.all, affinity.SERVERS_NOT_READ)
    elif servers:
        yield rule(servers, affinity.servers_per_host(index, servers)).verdict(index)


FILTER = Filter("SameHostFilter", _check, inputs=(inputs.Hint(_HINT),))
