"""Where the servers and server groups that a hint names are, for the API's check and the affinity filters."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from flavorctl.model import ServerGroup
from flavorctl.nova.scheduler.inputs import Hint
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Undecided

GROUP_HINT = Hint("group")
GROUP_FILTERS = {"affinity": "ServerGroupAffinityFilter", "anti-affinity": "ServerGroupAntiAffinityFilter"}
"""The filter that scheduler.utils._get_group_details demands for each policy."""
SERVERS_NOT_READ = "the servers that the hint refers to were not read"


def _find_group(index: NodeIndex, group_id: str) -> ServerGroup | None:
    return next((group for group in index.cloud.server_groups or () if group.id == group_id), None)


def group_refusals(index: NodeIndex, hint: Sequence[str]) -> Iterator[Rejection]:
    if not hint or index.cloud.server_groups is None:
        return
    if (group := _find_group(index, hint[0])) is None:
        yield Rejection("refused", f"there is no server group {hint[0]}", subject="group", wanted=hint[0])
    elif (needed := GROUP_FILTERS.get(group.policy)) and needed not in index.config.enabled_filters:
        message = f"the server group's policy is {group.policy}, and {needed} is not enabled"
        yield Rejection("refused", message, subject="group", wanted=hint[0])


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
