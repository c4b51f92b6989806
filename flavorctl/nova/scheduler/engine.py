"""Run a request through the stages of Nova's scheduler, on empty hosts."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from flavorctl.model import Cloud, Flavor
from flavorctl.nova.request import BootRequest, ResourceRequest
from flavorctl.nova.scheduler import inputs, prefilters, tenants
from flavorctl.nova.scheduler.filters.known import TENANT_FILTER, filters_to_run
from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.node_index import NodeIndex, NodeSet, union
from flavorctl.nova.scheduler.outcome import API_STAGE, Outcome, Rejection, SchedulingTrace, Stage
from flavorctl.nova.scheduler.placement.stage import placement_stage
from flavorctl.nova.scheduler.tenants import ProjectSet
from flavorctl.nova.scheduler.verdicts import Crash, Reject, StageVerdicts, Undecided
from flavorctl.nova.settings.scheduler import SchedulerConfig

__all__ = ["Outcome", "Scheduler"]

_InputValues = tuple[Hashable, ...]
"""The value of each input that a stage declares, the prefilters' first. The stages see nothing else of a request."""


class _ActiveFilter(NamedTuple):
    record: Filter
    optional: bool
    positions: tuple[int, ...]
    """Where the values of its inputs are among the _InputValues."""


class _Progress(NamedTuple):
    """The state of a request after some of the stages."""

    left: NodeSet
    undecided: tuple[Undecided, ...] = ()
    refused: str | None = None
    crashed: bool = False
    """A filter raised an exception, or may have."""

    @property
    def accepted(self) -> NodeSet:
        return self.left & ~union(verdict.nodes for verdict in self.undecided)


class Scheduler:
    """The model of one cloud under one configuration. It does no work until it is asked, and it keeps its answers.

    A request without a project is judged for a project that no aggregate names. With `any_project`, it is judged for
    every project that may use the flavor.
    """

    def __init__(self, cloud: Cloud, config: SchedulerConfig, *, any_project: bool = False) -> None:
        self.cloud = cloud
        self.config = config
        self._any_project = any_project
        self._index = NodeIndex(cloud, config)
        filters = filters_to_run(config)
        self._inputs = tuple(dict.fromkeys([*prefilters.INPUTS, *(read for one, _ in filters for read in one.inputs)]))
        self._filters = [
            _ActiveFilter(one, optional, tuple(map(self._inputs.index, one.inputs))) for one, optional in filters
        ]
        self._modelled_filters = [one for one in self._filters if one.record.modelled]
        self._outcomes: dict[_InputValues, Outcome] = {}
        self._traces: dict[_InputValues, SchedulingTrace] = {}

    def place(self, boot: BootRequest) -> Outcome:
        """Return the hosts that would accept one boot request."""
        return self._outcome(boot, self._projects_of(boot))

    def reach(self, flavor: Flavor) -> Outcome:
        """Return the hosts that at least one of the projects that may use the flavor can reach with it."""
        return self._outcome(BootRequest(flavor), tenants.users_of(self._index, flavor))

    def resources_of(self, boot: BootRequest) -> ResourceRequest:
        """Return what a request asks of Placement and of the host. Requests that are alike share one object."""
        return inputs.resources(inputs.RequestSpec(boot, frozenset(), self._index)).request(self._index)

    @property
    def named_projects(self) -> frozenset[str]:
        """The projects that some aggregate's tenant keys name. The scheduler treats all others alike."""
        return self._index.once(tenants.named_projects)

    def hosts_open_to(self, project: str | None) -> frozenset[str]:
        """Return the hosts that tenant keys leave to a project, whatever the flavor."""
        nodes = tenants.allowed_by_prefilter(self._index, project)
        if any(one.record.name == TENANT_FILTER for one in self._filters):
            nodes &= tenants.admitted_by_filter(self._index, project)
        return self._index.host_names(nodes)

    def explain(self, boot: BootRequest) -> SchedulingTrace:
        """Return what each stage does to one boot request."""
        projects = self._projects_of(boot)
        values = self._read_inputs(boot, projects)
        if values not in self._traces:
            self._traces[values] = self._explain(boot, projects)
        return self._traces[values]

    def verdicts(self, boot: BootRequest) -> tuple[NodeIndex, list[StageVerdicts]]:
        """Return what each stage says of every node, even one that an earlier stage removes, and the nodes' index."""
        return self._index, list(self._stages(self._read_inputs(boot, self._projects_of(boot)), self._filters))

    def _projects_of(self, boot: BootRequest) -> ProjectSet:
        if boot.project is None and self._any_project:
            return tenants.users_of(self._index, boot.flavor)
        return tenants.project_set(self._index, frozenset({boot.project}))

    def _read_inputs(self, boot: BootRequest, projects: ProjectSet) -> _InputValues:
        spec = inputs.RequestSpec(boot, projects, self._index)
        return tuple([read(spec) for read in self._inputs])

    def _outcome(self, boot: BootRequest, projects: ProjectSet) -> Outcome:
        values = self._read_inputs(boot, projects)
        if (outcome := self._outcomes.get(values)) is None:
            outcome = self._judge(boot, projects, values, self._filters)
            if len(self._modelled_filters) < len(self._filters):
                without = self._judge(boot, projects, values, self._modelled_filters)
                outcome = self._index.once(_with_alternative, outcome, without)
            self._outcomes[values] = outcome
        return outcome

    def _judge(
        self, boot: BootRequest, projects: ProjectSet, values: _InputValues, filters: list[_ActiveFilter]
    ) -> Outcome:
        progress = self._run(values, filters)
        if progress.crashed and len(projects) > 1:
            # Whether a filter raises depends on the hosts that get that far, and so on the project.
            singly = self._index.once(tenants.representatives, projects)
            progress = _best_of([self._run(self._read_inputs(boot, one), filters) for one in singly])
        undecided = _first_reasons(progress.undecided, progress.left)
        return self._index.once(_as_outcome, progress.accepted, undecided, progress.refused)

    def _stages(self, values: _InputValues, filters: list[_ActiveFilter]) -> Iterator[StageVerdicts]:
        index = self._index
        request = prefilters.PrefilterInputs._make(values[: len(prefilters.INPUTS)])
        query = request.resources.request(index)
        if refusals := list(prefilters.api_refusals(index, request, query)):
            yield StageVerdicts(API_STAGE, tuple(Reject(index.all, why) for why in refusals))
            return
        yield from prefilters.prefilter_stages(index, request, query)
        yield placement_stage(index, query)
        for record, optional, positions in filters:
            yield StageVerdicts(record.name, index.collect(record.check, *map(values.__getitem__, positions)), optional)

    def _run(self, values: _InputValues, filters: list[_ActiveFilter]) -> _Progress:
        progress = _Progress(self._index.all)
        for stage in self._stages(values, filters):
            progress = _advance(progress, stage)
            if not progress.left:
                break
        return progress

    def _explain(self, boot: BootRequest, projects: ProjectSet) -> SchedulingTrace:
        index, outcome = self._index, self._outcome(boot, projects)
        stages, progress = [], _Progress(index.all)
        for stage in self._stages(self._read_inputs(boot, projects), self._filters):
            before, progress = progress, _advance(progress, stage)
            rejections = tuple(_rejections(index, stage, before, progress))
            newly_undecided = _first_reasons(progress.undecided[len(before.undecided) :], progress.left)
            if rejections or newly_undecided or not stage.optional:
                undecided = index.once(_as_outcome, 0, newly_undecided, None).undecided
                stages.append(Stage(stage.name, index.host_names(progress.left), rejections, undecided, stage.optional))
        if progress.refused and not outcome.refused:
            # A filter raises for only some of the projects, so show the project that keeps the most nodes.
            best = max(
                tenants.representatives(index, projects),
                key=lambda one: self._run(self._read_inputs(boot, one), self._filters).left.bit_count(),
            )
            return replace(self._explain(boot, best), outcome=outcome)
        return SchedulingTrace(outcome, tuple(stages), index.host_names(index.all))


def _advance(progress: _Progress, stage: StageVerdicts) -> _Progress:
    if not stage.verdicts:
        return progress
    if stage.name == API_STAGE:
        reasons = (verdict.why for verdict in stage.verdicts if isinstance(verdict, Reject))
        return _Progress(0, refused="; ".join(why.message for why in reasons if isinstance(why, Rejection)))
    left = progress.left
    rejected = union(verdict.nodes for verdict in stage.verdicts if isinstance(verdict, Reject)) & left
    undecided = [verdict for verdict in stage.verdicts if isinstance(verdict, Undecided) and verdict.nodes & left]
    crashes = [verdict for verdict in stage.verdicts if isinstance(verdict, Crash) and verdict.nodes & left]
    if stage.optional:
        undecided = [
            Undecided(rejected, f"{stage.name} would reject it, and it is not known whether that is on"),
            *(Undecided(verdict.nodes, f"{verdict.reason}, and {stage.name} may be on") for verdict in undecided),
        ]
    else:
        if fatal := next((crash for crash in crashes if crash.certain and crash.nodes & progress.accepted), None):
            return _Progress(0, progress.undecided, f"{stage.name}: {fatal.why.message}", crashed=True)
        # An undecided node with a certain crash is lost either way: the filter raises on it, or it never gets there.
        left &= ~rejected & ~union(crash.nodes for crash in crashes if crash.certain)
    if crashes:
        undecided.append(Undecided(left, f"{stage.name} may abort: {crashes[0].why.message}"))
    return _Progress(left, (*progress.undecided, *undecided), None, progress.crashed or bool(crashes))


def _best_of(runs: list[_Progress]) -> _Progress:
    """Join the runs of several projects. A node is accepted if it is accepted for any of them."""
    accepted = union(run.accepted for run in runs)
    undecided = tuple(Undecided(one.nodes & run.left & ~accepted, one.reason) for run in runs for one in run.undecided)
    left = union(run.left for run in runs)
    return _Progress(left, undecided, None if left else next((run.refused for run in runs if run.refused), None))


def _first_reasons(verdicts: Iterable[Undecided], nodes: NodeSet) -> tuple[Undecided, ...]:
    """Narrow the verdicts to some nodes, and keep each node only in the first verdict that names it."""
    first = []
    for verdict in verdicts:
        if concerned := verdict.nodes & nodes:
            first.append(Undecided(concerned, verdict.reason))
            nodes &= ~concerned
    return tuple(first)


def _as_outcome(index: NodeIndex, accepted: NodeSet, undecided: tuple[Undecided, ...], refused: str | None) -> Outcome:
    hosts = index.host_names(accepted)
    reasons: dict[str, str] = {}
    for verdict in reversed(undecided):
        reasons |= dict.fromkeys(index.host_names(verdict.nodes) - hosts, verdict.reason)
    return Outcome(hosts, index.node_names(accepted), dict(sorted(reasons.items())), refused)


def _with_alternative(_index: NodeIndex, outcome: Outcome, without_unknown_filters: Outcome) -> Outcome:
    return replace(outcome, without_unknown_filters=without_unknown_filters)


def _rejections(index: NodeIndex, stage: StageVerdicts, before: _Progress, after: _Progress) -> Iterator[Rejection]:
    """Yield a stage's reasons, each with the nodes that it is the first to remove. Equal reasons are joined.

    Each refusal of the API concerns every node.
    """
    left, nodes_by_reason, is_api = before.left, dict[Rejection, NodeSet](), stage.name == API_STAGE
    crashes = [one for one in stage.verdicts if isinstance(one, Crash) and (one.certain or stage.optional)]
    rejects = [] if after.refused and not is_api else [one for one in stage.verdicts if isinstance(one, Reject)]
    for nodes, why in [*((crash.nodes, crash.why) for crash in crashes), *rejects]:
        if is_api or nodes & left:
            reason = why if isinstance(why, Rejection) else why(nodes & left)
            nodes_by_reason[reason] = nodes_by_reason.get(reason, 0) | (nodes & left)
            if not is_api:
                left &= ~nodes
    for reason, nodes in nodes_by_reason.items():
        yield replace(reason, hosts=index.host_names(nodes), nodes=index.node_names(nodes))
