"""DifferentHostFilter rejects the hosts of the servers that the `different_host` hint names."""

from collections.abc import Collection, Iterator, Sequence

from flavorctl.nova.scheduler import affinity, inputs
from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Undecided, Verdict

_HINT = "different_host"


def rule(servers: Sequence[str], their_hosts: Collection[str]) -> affinity.HostRule:
    message = f"has one of the servers that the hint {_HINT} names"
    return affinity.HostRule(their_hosts, False, Rejection("hint", message, subject=_HINT, wanted=",".join(servers)))


def _check(index: NodeIndex, servers: Sequence[str]) -> Iterator[Verdict]:
    if servers and index.cloud.servers is None:
        yield Undecided(index.all, affinity.SERVERS_NOT_READ)
    elif servers:
        yield rule(servers, affinity.servers_per_host(index, servers)).verdict(index)


FILTER = Filter("DifferentHostFilter", _check, inputs=(inputs.Hint(_HINT),))
