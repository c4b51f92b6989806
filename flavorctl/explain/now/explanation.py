"""The explanation of a boot or a move at this moment: that for empty hosts, and then what their present use adds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Literal

from flavorctl.access import all_available
from flavorctl.catalog.declared import Catalog, DeclaredFlavor
from flavorctl.explain.explanation import Explanation, as_judged, is_for_admins_only
from flavorctl.explain.fixes import Cause, SuggestedFix
from flavorctl.explain.notes import notes_on_aliases, notes_on_request
from flavorctl.explain.now import fixes, notes
from flavorctl.explain.now.refusals import RefusalNow, refusal_now, source_of
from flavorctl.explain.now.shortages import FullNode, full_nodes
from flavorctl.explain.obstacles import OUT_OF_SERVICE, Obstacles
from flavorctl.findings import Problem
from flavorctl.model import Server
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.outcome import API_STAGE, Outcome, Rejection, SchedulingTrace, Stage
from flavorctl.simulate.checks import CONDUCTOR_STAGE, without_present_use
from flavorctl.simulate.placement import Placement, RankedNode
from flavorctl.simulate.requests import Request
from flavorctl.simulate.server_states import assumptions_about, unusual_state
from flavorctl.simulate.simulator import Simulator

Answer = Literal["hosts", "undecided", "not-now", "quota", "never"]


@dataclass(frozen=True, kw_only=True)
class ExplanationNow(Explanation):
    """The stages of `trace` are those for empty hosts, and then `stages_now`. Its outcome is that of this moment."""

    sim: Simulator
    request: Request
    placement: Placement
    server: Server | None
    """The server that moves, or whose boot is asked about."""
    notes_on_sources: Sequence[str]

    # The answer

    @cached_property
    def answer(self) -> Answer:
        outcome = self.trace.outcome
        if not outcome.possible_hosts and not self._may_find_a_host_later:
            return "never"
        if self.full_quota:
            return "quota"
        return "hosts" if outcome.hosts else "undecided" if outcome.undecided else "not-now"

    @property
    def _may_find_a_host_later(self) -> bool:
        """Whether only the state of the server, other servers, or hosts that are out of service are in the way."""
        if self._refusal:
            return not self._refusal.is_lasting
        if self.sim.cloud.down_cell_hosts and not self.placement.refused:
            return True
        if (cause := self.cause_among_hosts) is None:
            return False
        if self.request.server and (group := self.placement.request.group) and group.policy == "affinity":
            return bool(self.full_nodes)  # The group keeps the server on its host, whatever becomes of the others.
        if self.full_nodes or cause.rejection.kind == "no-provider":  # Nothing tells what such a host would take.
            return True
        if any(one.kind in ("hint", "down") and one.hosts != {self._source} for one in self._rejections_now):
            return True
        available = Scheduler(all_available(self.sim.cloud), self.sim.config, any_project=True).place(self.boot)
        return bool(available.possible_hosts - self.placement.ever.possible_hosts - {self._source})

    @cached_property
    def ranking(self) -> Sequence[RankedNode]:
        return self.placement.ranking() if self.trace.outcome.hosts else []

    @cached_property
    def full_nodes(self) -> Sequence[FullNode]:
        """The nodes that lack only room, the nearest to having enough first."""
        return full_nodes(self.sim, self.placement, self._rejections_now)

    @cached_property
    def full_quota(self) -> str | None:
        """Which quota makes Nova refuse the request, if one does."""
        return None if self._refusal or self._is_second_try else self.sim.quota_shortage(self.request)

    @property
    def _is_second_try(self) -> bool:
        """A server that is in ERROR or on no host still counts against its project's quotas."""
        return bool(self.server and not self.request.how and (self.server.status == "ERROR" or not self.server.host))

    @property
    def _source(self) -> str | None:
        return self.request.server.host if self.request.server else None

    @cached_property
    def _refusal(self) -> RefusalNow | None:
        return refusal_now(self.sim, self.placement)

    # The stages

    @cached_property
    def stages_now(self) -> Sequence[Stage]:
        """The simulator's stages. Those that follow each other under one name are joined."""
        stages = []
        for name, group in groupby([] if self._refusal else self.placement.stages(), lambda stage: stage.name):
            parts = list(group)
            stages.append(Stage(name, parts[-1].hosts, tuple(why for part in parts for why in part.rejections)))
        return stages

    @cached_property
    def _rejections_now(self) -> Sequence[Rejection]:
        return [rejection for stage in self.stages_now for rejection in stage.rejections]

    @cached_property
    def trace(self) -> SchedulingTrace:
        placement, on_empty_hosts = self.placement, self.scheduler.explain(self.boot)
        if self._refusal:
            refusal = self._refusal.reason
            stage = Stage(API_STAGE, frozenset(), (Rejection("refused", refusal, hosts=on_empty_hosts.hosts),))
            return SchedulingTrace(Outcome(refused=refusal), (stage,), on_empty_hosts.hosts)
        with_room = {self.sim.hosts[node].node.host for node in placement.undecided_nodes}
        undecided = {host: reason for host, reason in placement.ever.undecided.items() if host in with_room}
        outcome = Outcome(placement.hosts, placement.nodes, undecided, placement.refused or self.full_quota)
        return SchedulingTrace(outcome, (*on_empty_hosts.stages, *self.stages_now), on_empty_hosts.hosts)

    # The cause and the fixes

    @cached_property
    def cause(self) -> Cause | None:
        """Why Nova would not place the server. A full quota comes first, as the API checks it before any host."""
        if self.answer == "quota":
            return Cause(API_STAGE, Rejection("refused", str(self.full_quota)), fixes.QUOTA_FIX)
        return self.cause_among_hosts

    @cached_property
    def cause_among_hosts(self) -> Cause | None:
        """Why no host is left. This is None if a host would take the request or is undecided."""
        if self.trace.outcome.possible_hosts:
            return None
        if self._refusal:
            (rejection,) = self.trace.rejections
            return Cause(API_STAGE, rejection, self.fix_for(rejection))
        # A host that is being emptied is disabled or down, and that is not what keeps its servers from leaving.
        others = (self.intended_hosts or self.trace.hosts) - {self._source}
        only_the_source_suits = all(rejection.kind == "source" for rejection in self._rejections_now)
        if self._source and others and only_the_source_suits and (cause := self.advisor.cause(self.boot, others)):
            return cause._replace(fix=fixes.fix_for_existing_server(self.request, cause.rejection) or cause.fix)
        if self._rejections_now:
            return self._cause_now()
        if self._source and not others and not self.placement.refused:
            rejection = Rejection("source", "the server is on this host", hosts=frozenset([self._source]))
            return Cause(CONDUCTOR_STAGE, rejection, fixes.fix_now(self.sim, self.request, rejection))
        return self.cause_on_empty_hosts()

    def _cause_now(self) -> Cause:
        """Blame what keeps the request off the nearest full node, or else the last stage."""
        rejection = self.full_nodes[0].rejection if self.full_nodes else self._rejections_now[-1]
        stage = next(stage for stage in self.stages_now if rejection in stage.rejections)
        accepting, undecided = Obstacles(self.scheduler, self.boot).hosts_without(OUT_OF_SERVICE)
        return Cause(stage.name, rejection, self.fix_for(rejection), (accepting | undecided) - {self._source})

    def is_now(self, rejection: Rejection) -> bool:
        """Whether a rejection comes from the hosts' present use, or from the server that moves."""
        return bool(self._refusal) or rejection in self._rejections_now or rejection.kind == "source"

    def is_unwanted(self, stage: Stage, rejection: Rejection) -> bool:
        if self.is_now(rejection) or rejection.hosts == {self._source}:
            return False
        return super().is_unwanted(stage, rejection)

    def fix_for(self, rejection: Rejection) -> SuggestedFix:
        if self._refusal:
            return self._refusal.fix
        if self.is_now(rejection):
            return fixes.fix_now(self.sim, self.request, rejection)
        if self.request.server and (fix := fixes.fix_for_existing_server(self.request, rejection)):
            return fix
        return super().fix_for(rejection)

    @cached_property
    def declared(self) -> DeclaredFlavor | None:
        """The catalog's lines and classes explain only a flavor that is as the catalog declares it."""
        declared = self.catalog.flavors.get(self.boot.flavor.name)
        return declared if declared and not notes.differences(declared.flavor, self.request.boot.flavor) else None

    # What else to know

    @cached_property
    def state_of_server(self) -> str | None:
        """What to know first of a server whose boot is asked about: why it is in ERROR, or that it is shelved."""
        if not self.server or self.request.how:
            return None
        if self.server.status == "ERROR":
            return notes.why_in_error(self.server, has_host_now=bool(self.trace.outcome.possible_hosts))
        state = unusual_state(self.server)
        return f"{self.server.name}: {state}." if state else None

    @cached_property
    def cautions(self) -> Sequence[str]:
        """What speaks against a boot or a move that the scheduler would place."""
        if not self.reached_nodes:
            return []
        promises = notes.broken_promises(self.catalog, self.sim.cloud, self.boot, self.reached_nodes)
        return [*notes.cautions_for_move(self.request), *promises]

    @cached_property
    def notes(self) -> Sequence[str]:
        return list(dict.fromkeys([*self._notes_on_request(), *self._notes_on_hosts(), *self.notes_on_sources]))

    def _notes_on_request(self) -> Iterator[str]:
        cloud, boot, how = self.sim.cloud, self.request.boot, self.request.how
        if not self.server:
            yield from notes_on_request(cloud, boot)
            yield from notes.notes_on_flavor(self.catalog, boot.flavor, None)
        elif how == "resize":
            yield from notes.notes_on_flavor(self.catalog, cloud.flavors[boot.flavor.name], boot.project)
        else:
            yield from notes.notes_on_own_flavor(cloud, self.server)
        if self.server and not (how or self.state_of_server):
            yield f"the server is {self.server.status}, and this is for one more like it: --move shows where it can go"
        if self.server:
            yield from assumptions_about([self.server], cloud, self.sim.config)
        if how == "evacuate" and self.server and (source := source_of(self.sim, self.server)) and source.up:
            yield f"{source.host} is up and is taken to be down, as Nova evacuates only from a host that is down"
        if how in (None, "resize") and self.trace.outcome.possible_hosts:
            yield from self._notes_on_quotas()

    def _notes_on_quotas(self) -> Iterator[str]:
        project = self.request.boot.project
        if not project:
            yield "no quota is checked without --project"
        elif not notes.are_quotas_known(self.sim.cloud, self.catalog.quota_driver, project):
            yield "the project's quotas or its use of them are not known, so a full quota would not show"
        elif self._is_second_try and (shortage := self.sim.quota_shortage(self.request)):
            yield f"this server counts against the quotas until it is deleted, and a new one would not fit: {shortage}"

    def _notes_on_hosts(self) -> Iterator[str]:
        if self._refusal:
            return
        yield from notes_on_aliases(self.scheduler, self.boot)
        if len(self.ranking) > 1:
            yield from self.sim.weighing.assumptions
        if self.ranking and self.trace.outcome.undecided:
            yield "the ranking leaves out the hosts that cannot be judged, and Nova may prefer one of them"
        yield from self.placement.notes()


def explain_now(
    catalog: Catalog,
    sim: Simulator,
    request: Request,
    server: Server | None = None,
    hint_warnings: Sequence[Problem] = (),
    notes_on_sources: Sequence[str] = (),
) -> ExplanationNow:
    """`server` is the one that the request moves, or that it would boot again."""
    admins_only = is_for_admins_only(request.boot.flavor)
    request = replace(request, boot=as_judged(request.boot))
    return ExplanationNow(
        catalog,
        sim.scheduler,
        without_present_use(request.boot, sim.config),
        admins_only,
        hint_warnings,
        sim=sim,
        request=request,
        placement=sim.place(request),
        server=server,
        notes_on_sources=notes_on_sources,
    )
