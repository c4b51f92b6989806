"""Runs a request through the stages of Nova's scheduler, on empty hosts."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from flavorctl.catalog.pinning import AGGREGATE_SPEC, TENANT_FILTER
from flavorctl.model import Cloud, Flavor
from flavorctl.nova.guest.constraints import READ_AT_BOOT
from flavorctl.nova.request import PLACEMENT_KEY, BootRequest, resource_request
from flavorctl.nova.scheduler import prefilters, tenants
from flavorctl.nova.scheduler.filters import extra_specs, known
from flavorctl.nova.scheduler.node_index import Crash, NodeIndex, Reject, StageVerdicts, Undecided, union
from flavorctl.nova.scheduler.outcome import Outcome, Rejection, SchedulingTrace, Stage
from flavorctl.nova.scheduler.placement.stage import placement_step
from flavorctl.nova.settings.scheduler import SchedulerConfig

__all__ = ["Outcome", "Rejection", "Scheduler", "SchedulingTrace", "Stage"]


class _Progress(NamedTuple):
    """Where a request stands after some of the stages."""

    left: int
    doubts: tuple[Undecided, ...] = ()
    refused: str | None = None
    crashed: bool = False
    """A filter raised, or may have."""

    @property
    def sure(self) -> int:
        return self.left & ~union(doubt.nodes for doubt in self.doubts)


class Scheduler:
    """The model for one cloud and one configuration. It does no work until asked, and remembers its answers.

    A request without a project is that of a project which no aggregate names or, with `any_project`, that of any
    project that may use the flavor.
    """

    def __init__(self, cloud: Cloud, config: SchedulerConfig, *, any_project: bool = False) -> None:
        self.cloud = cloud
        self.config = config
        self._any_project = any_project
        self._fleet = NodeIndex(cloud, config)
        self._outcomes: dict[Hashable, Outcome] = {}

    def place(self, boot: BootRequest) -> Outcome:
        """The hosts that would accept one boot request."""
        return self._outcome(boot, self._project_of(boot))

    def reach(self, flavor: Flavor) -> Outcome:
        """The hosts that at least one project allowed to use the flavor can reach."""
        return self._outcome(BootRequest(flavor), tenants.users_of(self._fleet, flavor))

    @property
    def named_projects(self) -> frozenset[str]:
        """The projects that some aggregate's tenant keys name. All others fare alike."""
        return self._fleet.once(tenants.named_projects)

    def hosts_open_to(self, project: str | None) -> frozenset[str]:
        """The hosts that tenant keys leave to a project, whatever the flavor."""
        filter_is_on = TENANT_FILTER in self._fleet.once(known.active_filters)
        return self._fleet.hosts(tenants.open_to(self._fleet, project, filter_is_on))

    def explain(self, boot: BootRequest) -> SchedulingTrace:
        return self._explain(boot, self._project_of(boot))

    def _project_of(self, boot: BootRequest) -> tenants.ProjectSet:
        if boot.project is None and self._any_project:
            return tenants.users_of(self._fleet, boot.flavor)
        return tenants.audience_of(self._fleet, frozenset({boot.project}))

    def _outcome(self, boot: BootRequest, audience: tenants.ProjectSet) -> Outcome:
        key = (self._kind(boot), audience)
        if key not in self._outcomes:
            standing = self._run(boot, audience)
            if standing.crashed and len(audience) > 1:
                # Whether a filter raises depends on the hosts that get that far, and so on the project.
                standing = _best_of([self._run(boot, one) for one in self._fleet.once(tenants.kinds, audience)])
            doubts = _first_doubts(standing.doubts, standing.left)
            self._outcomes[key] = self._fleet.once(_as_outcome, standing.sure, doubts, standing.refused)
        return self._outcomes[key]

    def _kind(self, boot: BootRequest) -> Hashable:
        """All of a request that a stage reads, the project aside."""
        flavor, fleet = boot.flavor, self._fleet
        specs = frozenset([item for item in flavor.extra_specs.items() if fleet.once(_is_read, item[0])])
        sizes = (flavor.vcpus, flavor.ram, flavor.disk, flavor.ephemeral, flavor.swap, boot.volume_backed)
        hints = frozenset((name, tuple(values)) for name, values in boot.hints.items())
        target = (boot.zone, boot.host, frozenset(boot.image_properties.items()), hints)
        return sizes, specs, target, known.listed_name(fleet, flavor.name), prefilters.is_hidden(boot)

    def _steps(self, boot: BootRequest, audience: tenants.ProjectSet) -> Iterator[StageVerdicts]:
        fleet, request = self._fleet, resource_request(boot, self.config)
        if refusals := list(prefilters.refusals(fleet, boot, request)):
            yield StageVerdicts("API", tuple(Reject(fleet.all, why) for why in refusals))
            return
        yield from prefilters.prefilter_steps(fleet, boot, request, audience)
        yield placement_step(fleet, request)
        yield from known.filter_steps(fleet, known.FilterInput(boot, request, audience))

    def _run(self, boot: BootRequest, audience: tenants.ProjectSet) -> _Progress:
        standing = _Progress(self._fleet.all)
        for step in self._steps(boot, audience):
            standing = _advance(standing, step)
            if not standing.left:
                break
        return standing

    def _explain(self, boot: BootRequest, audience: tenants.ProjectSet) -> SchedulingTrace:
        fleet, outcome = self._fleet, self._outcome(boot, audience)
        stages, standing = [], _Progress(fleet.all)
        for step in self._steps(boot, audience):
            before, standing = standing, _advance(standing, step)
            rejections = tuple(_rejections(fleet, step, before, standing))
            doubts = _first_doubts(standing.doubts[len(before.doubts) :], standing.left)
            if rejections or doubts or not step.optional:
                undecided = fleet.once(_as_outcome, 0, doubts, None).undecided
                stages.append(Stage(step.name, fleet.hosts(standing.left), rejections, undecided, step.optional))
        if standing.refused and not outcome.refused:
            # A filter raises for some of the projects only: show the way of the one that gets furthest.
            best = max(tenants.kinds(fleet, audience), key=lambda one: self._run(boot, one).left.bit_count())
            return replace(self._explain(boot, best), outcome=outcome)
        return SchedulingTrace(outcome, tuple(stages), fleet.hosts(fleet.all))


def _is_read(fleet: NodeIndex, key: str) -> bool:
    if ":" not in key:
        by_aggregates = "AggregateInstanceExtraSpecsFilter" in fleet.once(known.active_filters)
        return by_aggregates or key == "group_policy" or key in fleet.once(extra_specs.capability_names)
    scoped = key.startswith((AGGREGATE_SPEC, "capabilities:", "accel:device_profile"))
    return scoped or bool(READ_AT_BOOT.match(key) or PLACEMENT_KEY.match(key))


def _advance(standing: _Progress, step: StageVerdicts) -> _Progress:
    if not step.marks:
        return standing
    if step.name == "API":
        reasons = (mark.why for mark in step.marks if isinstance(mark, Reject))
        return _Progress(0, refused="; ".join(why.message for why in reasons if isinstance(why, Rejection)))
    left = standing.left
    rejected = union(mark.nodes for mark in step.marks if isinstance(mark, Reject)) & left
    doubts = [mark for mark in step.marks if isinstance(mark, Undecided) and mark.nodes & left]
    crashes = [mark for mark in step.marks if isinstance(mark, Crash) and mark.nodes & left]
    if step.optional:
        unsaid = "the catalog does not say whether it is on"
        doubts = [Undecided(doubt.nodes, f"{doubt.reason}, and {step.name} may be on") for doubt in doubts]
        doubts.insert(0, Undecided(rejected, f"{step.name} would reject it, and {unsaid}"))
    else:
        if fatal := next((crash for crash in crashes if crash.certain and crash.nodes & standing.sure), None):
            return _Progress(0, standing.doubts, f"{step.name}: {fatal.why.message}", crashed=True)
        # Such a node is lost either way: the filter raises on it, or it never gets there.
        left &= ~rejected & ~union(crash.nodes for crash in crashes if crash.certain)
    doubts += [Undecided(left, f"{step.name} may abort: {crash.why.message}") for crash in crashes[:1]]
    return _Progress(left, (*standing.doubts, *doubts), None, standing.crashed or bool(crashes))


def _best_of(standings: list[_Progress]) -> _Progress:
    sure = union(standing.sure for standing in standings)
    doubts = tuple(Undecided(doubt.nodes & one.left & ~sure, doubt.reason) for one in standings for doubt in one.doubts)
    left = union(standing.left for standing in standings)
    return _Progress(left, doubts, None if left else next((one.refused for one in standings if one.refused), None))


def _first_doubts(doubts: Iterable[Undecided], nodes: int) -> tuple[Undecided, ...]:
    """The doubts about some nodes, each node under the first that concerns it."""
    first = []
    for doubt in doubts:
        if concerned := doubt.nodes & nodes:
            first.append(Undecided(concerned, doubt.reason))
            nodes &= ~concerned
    return tuple(first)


def _as_outcome(fleet: NodeIndex, sure: int, doubts: tuple[Undecided, ...], refused: str | None) -> Outcome:
    hosts = fleet.hosts(sure)
    undecided: dict[str, str] = {}
    for doubt in reversed(doubts):
        undecided |= dict.fromkeys(fleet.hosts(doubt.nodes) - hosts, doubt.reason)
    return Outcome(hosts, fleet.names(sure), dict(sorted(undecided.items())), refused)


def _rejections(fleet: NodeIndex, step: StageVerdicts, before: _Progress, after: _Progress) -> Iterator[Rejection]:
    """A stage's reasons, each with the nodes that it is the first to remove. Equal reasons are joined."""
    left, nodes_by_reason = before.left, dict[Rejection, int]()
    crashes = [mark for mark in step.marks if isinstance(mark, Crash) and (mark.certain or step.optional)]
    rejects = [] if after.refused and step.name != "API" else [mark for mark in step.marks if isinstance(mark, Reject)]
    for nodes, why in [*((crash.nodes, crash.why) for crash in crashes), *rejects]:
        if step.name == "API" or nodes & left:
            reason = why if isinstance(why, Rejection) else why(nodes & left)
            nodes_by_reason[reason] = nodes_by_reason.get(reason, 0) | (nodes & left)
            left &= left if step.name == "API" else ~nodes
    for reason, nodes in nodes_by_reason.items():
        yield replace(reason, hosts=fleet.hosts(nodes), nodes=fleet.names(nodes))
