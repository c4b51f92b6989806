"""Put all steps of a plan in stages, so that no point of the apply is worse than both of its ends.

Two things decide the order. The prerequisites say what Nova and the other services demand, and the timetable says what
keeps the guarantees. This module merges them. A job is a list of steps on one object, which stay together in a stage.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

from flavorctl.model import Cloud
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.ordering.prerequisites import Prerequisites, awaited_deletes, find_prerequisites
from flavorctl.plan.ordering.scheduler_inputs import SchedulerInputs
from flavorctl.plan.ordering.stage_check import Gap, find_gaps, steps_by_flavor
from flavorctl.plan.ordering.timetable import Timetable, make_timetable
from flavorctl.plan.steps import CreateFlavor, CreateTrait, DeleteFlavor, SetLimits, SetQuota, Step

Job = Sequence[Step]


class Ordering(NamedTuple):
    stages: tuple[tuple[Step, ...], ...]
    gaps: tuple[Gap, ...] = ()
    """The guarantees that these stages break, because no order was found that keeps them."""
    zone_cycles: Mapping[str, str] = {}
    """The aggregates whose change Nova refuses in any order, each with the reason."""


def order_steps(steps: Sequence[Step], declarations: Declarations, existing: Cloud, desired: Cloud) -> Ordering:
    flavor_jobs, other_steps = steps_by_flavor(steps), [step for step in steps if step.kind != "flavor"]
    if not other_steps and flavor_jobs.keys().isdisjoint(existing.flavors):  # The plan only creates flavors.
        return Ordering((tuple(steps),) if steps else ())
    awaited = awaited_deletes(flavor_jobs, existing)
    inputs = SchedulerInputs(declarations, existing, desired) if _may_be_unsafe(steps, existing) else None
    affecting_flavors = inputs.aggregates if inputs else ()
    prerequisites = find_prerequisites(other_steps, declarations, existing, desired, affecting_flavors)
    timetable = Timetable()
    if inputs:
        timetable = make_timetable(prerequisites, inputs, _updated_in_steps(flavor_jobs), awaited)
    stages = tuple(map(tuple, _merge(prerequisites, timetable, flavor_jobs, awaited, declarations.retired)))
    gaps = find_gaps(stages, inputs) if inputs and not timetable.is_safe else ()
    return Ordering(stages, gaps, prerequisites.zone_cycles)


def gaps_in(
    stages: Sequence[Sequence[Step]], declarations: Declarations, existing: Cloud, desired: Cloud
) -> tuple[Gap, ...]:
    """Return the gaps that the stages have on `existing`, which may have changed since they were made.

    `desired` is `existing` with the stages' changes made.
    """
    if not _may_be_unsafe([step for stage in stages for step in stage], existing):
        return ()
    return find_gaps(stages, SchedulerInputs(declarations, existing, desired))


def _may_be_unsafe(steps: Sequence[Step], existing: Cloud) -> bool:
    """Tell whether an existing flavor could meet a state that is at neither end of the plan."""
    if existing.flavors and any(step.kind in ("aggregate", "provider") for step in steps):
        return True
    return bool(_updated_in_steps(steps_by_flavor(steps)))


def _updated_in_steps(flavor_jobs: Mapping[str, Job]) -> list[str]:
    """Return the flavors that are changed in place, with more than one request."""
    return [
        name
        for name, job in flavor_jobs.items()
        if len(job) > 1 and not isinstance(job[0], CreateFlavor | DeleteFlavor)
    ]


class _PlacedJob(NamedTuple):
    stage: int
    locks: frozenset[tuple[str, str]]


class _StageBuilder:
    """Puts each job in the first stage that it may be in."""

    def __init__(self, prerequisites: Prerequisites) -> None:
        self.stages: list[list[Step]] = []
        self._prerequisites = prerequisites
        self._first_open_stage = 0
        self._placed_by_number: dict[int, _PlacedJob] = {}
        self._last_stage_with_lock: dict[tuple[str, str], int] = {}

    def close_stages(self) -> None:
        """Make all further jobs wait for those that were added so far, unless they are added as `early`."""
        self._first_open_stage = len(self.stages)

    def add(self, job: Job, needs: Iterable[_PlacedJob] = (), early: bool = False) -> _PlacedJob:
        """An `early` job waits only for what it needs, so it may join a closed stage."""
        locks = job[0].locks
        # A job can share a stage with one that it needs only if a common lock keeps the two in order.
        earliest = [needed.stage + 1 if locks.isdisjoint(needed.locks) else needed.stage for needed in needs]
        if not early:
            earliest += [self._first_open_stage, *(self._last_stage_with_lock.get(lock, 0) for lock in locks)]
        stage = max(earliest, default=0)
        if stage == len(self.stages):
            self.stages.append([])
        self.stages[stage] += job
        if not early:
            self._last_stage_with_lock |= dict.fromkeys(locks, stage)
        return _PlacedJob(stage, locks)

    def add_in_turn(self, number: int, request: Step) -> None:
        """Add a request that sends all or part of a numbered step, in a stage that is still open."""
        self._placed_by_number[number] = self.add([request], self._add_needs_of(number))

    def add_early(self, number: int) -> _PlacedJob:
        """Add a numbered step as early as its prerequisites allow, unless it has been added already."""
        if number not in self._placed_by_number:
            step = self._prerequisites.steps[number]
            self._placed_by_number[number] = self.add([step], self._add_needs_of(number), early=True)
        return self._placed_by_number[number]

    def _add_needs_of(self, number: int) -> list[_PlacedJob]:
        return [self.add_early(needed) for needed in sorted(self._prerequisites.needs[number])]


def _merge(
    prerequisites: Prerequisites,
    timetable: Timetable,
    flavor_jobs: Mapping[str, Job],
    awaited: Mapping[str, set[str]],
    retired: Collection[str],
) -> list[list[Step]]:
    builder, numbered_steps = _StageBuilder(prerequisites), list(enumerate(prerequisites.steps))
    # New traits come first, because Placement refuses a request that names a trait which it does not know.
    for number, step in numbered_steps:
        if isinstance(step, CreateTrait):
            builder.add_early(number)

    for position, (jobs, requests) in enumerate(zip(timetable.flavor_steps, timetable.host_stages, strict=False)):
        if jobs:
            builder.close_stages()
            for name in sorted(jobs):
                builder.add(jobs[name])
        if jobs or position > 0:
            builder.close_stages()
        for number, request in requests:
            builder.add_in_turn(number, request)

    # The remaining steps affect no existing flavor. A project's limits change together with the last flavors.
    for number, step in numbered_steps:
        if not isinstance(step, SetQuota | SetLimits):
            builder.add_early(number)
    builder.close_stages()
    for number, step in numbered_steps:
        if isinstance(step, SetQuota | SetLimits):
            builder.add_in_turn(number, step)
    in_timetable = {name for jobs in timetable.flavor_steps for name in jobs}
    last_jobs = {name: job for name, job in flavor_jobs.items() if name not in in_timetable}
    _add_last_flavor_jobs(builder, {**last_jobs, **timetable.flavor_steps[-1]}, awaited, retired)
    return builder.stages


def _add_last_flavor_jobs(
    builder: _StageBuilder, jobs: Mapping[str, Job], awaited: Mapping[str, set[str]], retired: Collection[str]
) -> None:
    """Prunes go at the very end, so that a failure spares them, unless another flavor waits for their name or id.

    Retirements go just before them, so that a successor is complete by then.
    """
    deleted_here = {name for name, job in jobs.items() if isinstance(job[0], DeleteFlavor)}
    waits_for = {name: awaited.get(name, set()) & deleted_here for name in sorted(jobs)}
    prunes = {name for name, job in jobs.items() if isinstance(job[-1], DeleteFlavor)}.difference(*waits_for.values())
    retirements = {name for name in jobs if name in retired and not waits_for[name]}.difference(
        prunes, *waits_for.values()
    )
    placed: dict[str, _PlacedJob] = {}
    deleted_first = _one_from_each_cycle(waits_for)
    for name in sorted(deleted_first):
        create = jobs[name][1]
        assert isinstance(create, CreateFlavor)
        # The delete carries the new definition, so that apply can save it before the flavor is gone.
        placed[name] = builder.add([DeleteFlavor(name, create.flavor)])
    without_cycles = {name: sorted(others - deleted_first) for name, others in waits_for.items()}
    for name in TopologicalSorter(without_cycles).static_order():
        if name not in prunes and name not in retirements:
            job = jobs[name][1:] if name in deleted_first else jobs[name]
            placed.setdefault(name, builder.add(job, [placed[other] for other in waits_for[name]]))
    for names in (retirements, prunes):
        builder.close_stages()
        for name in sorted(names):
            builder.add(jobs[name])


def _one_from_each_cycle(waits_for: Mapping[str, set[str]]) -> set[str]:
    """Pick one flavor from each cycle of flavors that take each other's ids. Its replace has to be cut in two."""
    visited_from: dict[str, str] = {}
    picked = set()
    for start in waits_for:
        name: str | None = start
        while name and name not in visited_from:
            visited_from[name] = start
            name = min((other for other in waits_for[name] if waits_for[other]), default=None)
        if name and visited_from[name] == start:
            picked.add(name)
    return picked
