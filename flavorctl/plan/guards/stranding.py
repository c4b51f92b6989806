"""Running servers that a change leaves with nowhere to migrate or evacuate to.

Nova schedules a move with the specs that the server booted with, its project, the zone that it is bound to, and its
server group.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from flavorctl.model import Cloud, Server
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.phrases import count, listing
from flavorctl.plan.assumptions import condition, likely_configs, possible_hosts
from flavorctl.plan.values import Guard

_ANTI_AFFINITY = "ServerGroupAntiAffinityFilter"


class Stranded(NamedTuple):
    servers: tuple[Server, ...]
    cause: str
    """Why the hosts that they could have moved to now turn them away."""

    def __str__(self) -> str:
        flavors = listing({server.flavor.name for server in self.servers})
        servers = count(len(self.servers), "server")
        return f"{servers} of {flavors} would have no host to migrate or evacuate to: {self.cause}"


def stranded_servers(servers: Iterable[Server], before: Cloud, after: Cloud, config: SchedulerConfig) -> list[Stranded]:
    """The servers that have a host besides their own before and none after, by cause, the most first."""
    configs = likely_configs(config, before, after)
    judges = [_DestinationFinder(Scheduler(before, one), Scheduler(after, one)) for one in configs]
    barred = _barred_by_anti_affinity(before) if _ANTI_AFFINITY in config.enabled_filters else {}
    by_cause: dict[str, list[Server]] = {}
    for server in servers:
        unusable = barred.get(server.id, frozenset()) | {server.host or ""}
        if server.host and (cause := judges[0].cause(server, unusable)):
            when = "" if judges[-1].cause(server, unusable) else condition(*configs)
            by_cause.setdefault(cause + when, []).append(server)
    found = (Stranded(tuple(group), cause) for cause, group in by_cause.items())
    return sorted(found, key=lambda stranded: (-len(stranded.servers), stranded.cause))


def _barred_by_anti_affinity(cloud: Cloud) -> dict[str, frozenset[str]]:
    """For each server in such a group, the hosts that already have as many of the group's servers as it allows."""
    hosts = {server.id: server.host for server in cloud.servers or () if server.host}
    barred: dict[str, frozenset[str]] = {}
    for group in cloud.server_groups or ():
        if group.policy == "anti-affinity":
            used = Counter(hosts[member] for member in group.members if member in hosts)
            full = frozenset(host for host, number in used.items() if number >= group.max_server_per_host)
            barred |= dict.fromkeys(group.members, full)
    return barred


def stranding_guards(before: Cloud, after: Cloud, config: SchedulerConfig) -> Iterator[Guard]:
    for stranded in stranded_servers(before.servers or (), before, after, config):
        yield Guard("--allow-stranding", str(stranded), "resize or move those servers first")


class _DestinationFinder:
    def __init__(self, before: Scheduler, after: Scheduler) -> None:
        self._before, self._after = before, after
        self._hosts: dict[int, frozenset[str]] = {}
        self._causes: dict[Hashable, str] = {}

    def cause(self, server: Server, unusable: frozenset[str]) -> str | None:
        """`unusable` are its own host and those that its group bars."""
        boot = BootRequest(server.flavor, server.project, server.zone, volume_backed=server.volume_backed)
        if not (now := self._possible(self._after, boot)) <= unusable:
            return None
        if (was := self._possible(self._before, boot)) <= unusable:
            return None
        key = (was, now, server.zone, frozenset(server.flavor.extra_specs.items()))
        if key not in self._causes:
            self._causes[key] = self._explain(boot, was - now)
        return self._causes[key]

    def _possible(self, scheduler: Scheduler, boot: BootRequest) -> frozenset[str]:
        outcome = scheduler.place(boot)
        if id(outcome) not in self._hosts:  # a scheduler keeps and shares its outcomes
            self._hosts[id(outcome)] = possible_hosts(outcome)
        return self._hosts[id(outcome)]

    def _explain(self, boot: BootRequest, lost: frozenset[str]) -> str:
        explanation = self._after.explain(boot)
        if explanation.outcome.refused:
            return explanation.outcome.refused
        main = max(explanation.rejections, key=lambda rejection: len(rejection.hosts & lost))
        return f"{listing(main.hosts & lost, 3)}: {main.message}"
