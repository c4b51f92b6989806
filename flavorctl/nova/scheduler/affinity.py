"""Where the servers and server groups that a hint names are, for the API's check and the affinity filters."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from flavorctl.model import ServerGroup
from flavorctl.nova.scheduler.inputs import Hint
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Reject, Undecided
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.nova.settings.weighers import ALL_WEIGHERS, WEIGHERS_BY_NAME

GROUP_HINT = Hint("group")
GROUP_FILTERS = {"affinity": "ServerGroupAffinityFilter", "anti-affinity": "ServerGroupAntiAffinityFilter"}
"""The filter that scheduler.utils._get_group_details demands for each policy."""
_GROUP_WEIGHERS = {
    "soft-affinity": WEIGHERS_BY_NAME["ServerGroupSoftAffinityWeigher"],
    "soft-anti-affinity": WEIGHERS_BY_NAME["ServerGroupSoftAntiAffinityWeigher"],
}
SERVERS_NOT_READ = "the servers that the hint refers to were not read"


class HostRule(NamedTuple):
    """What an affinity filter makes of where the servers are. The engine and the simulator both apply it."""

    hosts: Collection[str]
    passes_them: bool
    """True if the filter passes only these hosts, and False if it passes all but these."""
    why: Rejection

    def verdict(self, index: NodeIndex) -> Reject:
        nodes = index.on_hosts(self.hosts)
        return Reject(index.all & ~nodes if self.passes_them else nodes, self.why)


def _find_group(index: NodeIndex, group_id: str) -> ServerGroup | None:
    return next((group for group in index.cloud.server_groups or () if group.id == group_id), None)


def group_refusals(index: NodeIndex, hint: Sequence[str]) -> Iterator[Rejection]:
    if not hint or index.cloud.server_groups is None:
        return
    if message := group_refusal(hint[0], _find_group(index, hint[0]), index.config):
        yield Rejection("refused", message, subject="group", wanted=hint[0])


def group_refusal(group_id: str, group: ServerGroup | None, config: SchedulerConfig) -> str | None:
    """Say why Nova schedules no member of a group, as scheduler.utils._get_group_details does."""
    if group is None:
        return f"there is no server group {group_id}"
    if (needed := GROUP_FILTERS.get(group.policy)) and needed not in config.enabled_filters:
        return f"the server group's policy is {group.policy}, and {needed} is not enabled"
    weigher = _GROUP_WEIGHERS.get(group.policy)
    if weigher and {ALL_WEIGHERS, weigher.path}.isdisjoint(config.weight_classes):
        return f"the server group's policy is {group.policy}, and weight_classes lacks {weigher.name}"
    return None


def hinted_group(index: NodeIndex, hint: Sequence[str], policy: str) -> ServerGroup | Undecided | None:
    """Return the group that the hint names if it has this policy, or the verdict that too little is known of it."""
    if not hint:
        return None
    if (group := _find_group(index, hint[0])) is None:
        return Undecided(index.all, "the server group that the hint names was not read")
    if group.policy != policy:
        return None
    return Undecided(index.all, SERVERS_NOT_READ) if group.members and index.cloud.servers is None else group


def _host_of_each_server(index: NodeIndex) -> Mapping[str, str]:
    return {server.id: server.host for server in index.cloud.servers or () if server.host}


def servers_per_host(index: NodeIndex, servers: Sequence[str]) -> Counter[str]:
    """Count how many of these servers each host has."""
    hosts = index.once(_host_of_each_server)
    return Counter(hosts[server] for server in set(servers) if server in hosts)
