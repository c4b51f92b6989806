"""Guard against a change that strands running servers, by leaving them no host to migrate or evacuate to.

Nova schedules a move with the specs that the server booted with, its project, the zone that it is bound to, and its
server group.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from flavorctl.model import Cloud, Server
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.affinity import GROUP_FILTERS
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.phrases import count, listing
from flavorctl.plan.assumptions import if_presumed_clause, likely_configs
from flavorctl.plan.values import Guard


class StrandedServers(NamedTuple):
    servers: tuple[Server, ...]
    cause: str
    """Says why the hosts that they could have moved to now reject them."""

    def __str__(self) -> str:
        flavors = listing({server.flavor.name for server in self.servers})
        servers = count(len(self.servers), "server")
        return f"{servers} of {flavors} would have no host to migrate or evacuate to: {self.cause}"


def stranding_guards(before: Cloud, after: Cloud, config: SchedulerConfig) -> Iterator[Guard]:
    for stranded in stranded_servers(before.servers or (), before, after, config):
        yield Guard("--allow-stranding", str(stranded), "resize or move those servers first")


def stranded_servers(
    servers: Iterable[Server], before: Cloud, after: Cloud, config: SchedulerConfig
) -> list[StrandedServers]:
    """Find the servers that can move to another host before the change, and to none after it.

    They are grouped by cause, and the largest group comes first.
    """
    configs = likely_configs(config, before, after)
    checkers = [_StrandingChecker(Scheduler(before, likely), Scheduler(after, likely)) for likely in configs]
    checks_anti_affinity = GROUP_FILTERS["anti-affinity"] in config.enabled_filters
    barred = _hosts_barred_by_anti_affinity(before) if checks_anti_affinity else {}
    by_cause: dict[str, list[Server]] = {}
    for server in servers:
        if not server.host:
            continue
        unusable = barred.get(server.id, frozenset()) | {server.host}
        if cause := checkers[0].cause(server, unusable):
            when = "" if checkers[-1].cause(server, unusable) else if_presumed_clause(*configs)
            by_cause.setdefault(cause + when, []).append(server)
    groups = (StrandedServers(tuple(group), cause) for cause, group in by_cause.items())
    return sorted(groups, key=lambda stranded: (-len(stranded.servers), stranded.cause))


def _hosts_barred_by_anti_affinity(cloud: Cloud) -> dict[str, frozenset[str]]:
    """Return each server of an anti-affinity group, with the hosts that have as many of its members as it allows."""
    host_of_server = {server.id: server.host for server in cloud.servers or () if server.host}
    barred: dict[str, frozenset[str]] = {}
    for group in cloud.server_groups or ():
        if group.policy == "anti-affinity":
            members_by_host = Counter(host_of_server[member] for member in group.members if member in host_of_server)
            full = frozenset(host for host, members in members_by_host.items() if members >= group.max_server_per_host)
            barred |= dict.fromkeys(group.members, full)
    return barred


class _StrandingChecker:
    def __init__(self, before: Scheduler, after: Scheduler) -> None:
        self._before, self._after = before, after
        self._causes: dict[Hashable, str] = {}

    def cause(self, server: Server, unusable: frozenset[str]) -> str | None:
        """Say why the server is stranded, or return None. It cannot move to the `unusable` hosts at either end."""
        request = BootRequest(server.flavor, server.project, server.zone, volume_backed=server.volume_backed)
        new_hosts = self._after.place(request).possible_hosts
        if not new_hosts <= unusable:
            return None
        old_hosts = self._before.place(request).possible_hosts
        if old_hosts <= unusable:
            return None
        key = (old_hosts, new_hosts, server.zone, frozenset(server.flavor.extra_specs.items()))
        if key not in self._causes:
            self._causes[key] = self._main_rejection(request, old_hosts - new_hosts)
        return self._causes[key]

    def _main_rejection(self, request: BootRequest, lost: frozenset[str]) -> str:
        trace = self._after.explain(request)
        if trace.outcome.refused:
            return trace.outcome.refused
        main = max(trace.rejections, key=lambda rejection: len(rejection.hosts & lost))
        return f"{listing(main.hosts & lost, 3)}: {main.message}"
