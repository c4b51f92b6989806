"""Guard against a change that strands running servers, by leaving them no host to migrate or evacuate to.

Nova schedules a move with the specs that the server booted with, its image, its project, the zone that it is bound to,
its hints and its server group. Each server is judged alone, as if no other moved.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from flavorctl.model import Cloud, Server
from flavorctl.nova.scheduler.outcome import Outcome
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.phrases import count, listing
from flavorctl.plan.approvals.digests import PlacementApprovals
from flavorctl.plan.assumptions import if_presumed_clause, likely_configs
from flavorctl.plan.changes import Change
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.values import Guard
from flavorctl.simulate.requests import Request


class StrandedServers(NamedTuple):
    servers: tuple[Server, ...]
    cause: str
    """Says why the hosts that they could have moved to now reject them."""
    lost_hosts: frozenset[str] = frozenset()

    def __str__(self) -> str:
        flavors = listing({server.flavor.name for server in self.servers})
        servers = count(len(self.servers), "server")
        return f"{servers} of {flavors} would have no host to migrate or evacuate to: {self.cause}"


def stranding_guards(
    declarations: Declarations, changes: Sequence[Change], before: Cloud, after: Cloud
) -> Iterator[Guard]:
    approvals = PlacementApprovals(declarations, after)
    for stranded in stranded_servers(before, after, declarations.scheduler):
        needed = approvals.to_strand_servers(stranded.lost_hosts, changes, before)
        yield Guard("--allow-stranding", str(stranded), "resize or move those servers first", approvals=needed)


def stranded_servers(before: Cloud, after: Cloud, config: SchedulerConfig) -> list[StrandedServers]:
    """Find the servers of `before` that can move to another host before the change, and to none after it.

    They are grouped by cause, and the largest group comes first.
    """
    running = [server for server in before.servers or () if server.host]
    if not running:
        return []
    after = replace(after, servers=before.servers, server_groups=before.server_groups)
    configs = likely_configs(config, before, after)
    checkers = [_StrandingChecker(before, after, likely) for likely in configs]
    by_cause: dict[str, list[Server]] = {}
    for server in running:
        if cause := checkers[0].cause(server):
            when = "" if checkers[-1].cause(server) else if_presumed_clause(*configs)
            by_cause.setdefault(cause + when, []).append(server)
    groups = (
        StrandedServers(tuple(group), cause, frozenset[str]().union(*{checkers[0].hosts_lost_by[s.id] for s in group}))
        for cause, group in by_cause.items()
    )
    return sorted(groups, key=lambda stranded: (-len(stranded.servers), stranded.cause))


class _StrandingChecker:
    def __init__(self, before: Cloud, after: Cloud, config: SchedulerConfig) -> None:
        from flavorctl.simulate.simulator import Simulator  # It loads NumPy, which most plans do not need.

        self._before, self._after = Simulator(before, config), Simulator(after, config)
        self._lost_hosts: dict[tuple[Outcome, Outcome], frozenset[str]] = {}
        self._causes: dict[Hashable, str] = {}
        self.hosts_lost_by: dict[str, frozenset[str]] = {}
        """The keys are the ids of the servers that `cause` has found stranded."""

    def cause(self, server: Server) -> str | None:
        """Say why the server is stranded, or return None."""
        request = self._after.request_to_move(server, how=None)
        outcomes = (self._before.on_empty_hosts(request), self._after.on_empty_hosts(request))
        if outcomes not in self._lost_hosts:
            self._lost_hosts[outcomes] = outcomes[0].possible_hosts - outcomes[1].possible_hosts
        if not (lost := self._lost_hosts[outcomes]):
            return None
        new = self._after.place(request)
        if new.may_find_a_host:
            return None
        old, lacks_only_room = self._before.place(request), len(new.positions_if_emptied) > 0
        # A cloud that is full today does not excuse taking away the last hosts that the server could ever move to.
        if not (old.may_find_a_host if lacks_only_room else len(old.positions_if_emptied)):
            return None
        self.hosts_lost_by[server.id] = lost
        key = (outcomes, server.zone, frozenset(server.flavor.extra_specs.items()))
        if key not in self._causes:
            self._causes[key] = self._main_rejection(request, lost)
        return self._causes[key] + (", and the other hosts have no room" if lacks_only_room else "")

    def _main_rejection(self, request: Request, lost: frozenset[str]) -> str:
        trace = self._after.explain_on_empty_hosts(request)
        if trace.outcome.refused:
            return trace.outcome.refused
        main = max(trace.rejections, key=lambda rejection: len(rejection.hosts & lost))
        return f"{listing(main.hosts & lost, 3)}: {main.message}"
