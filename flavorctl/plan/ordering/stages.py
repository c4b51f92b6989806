"""Put a plan's steps in stages, so that no moment of an apply is worse than both of its ends.

prerequisites.py has what Nova demands of the order, and ordering/ what the scheduler does. docs/order.md has the
guarantees.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from graphlib import TopologicalSorter
from typing import NamedTuple

from flavorctl.model import Cloud
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.ordering.prerequisites import Prerequisites, claims, prerequisites
from flavorctl.plan.ordering.scheduler_inputs import Relevance
from flavorctl.plan.ordering.stage_check import gaps_of
from flavorctl.plan.ordering.timetable import Schedule, schedule_of
from flavorctl.plan.values import Step

_LIMITS = ("quota", "limit")

Job = Sequence[Step]


class Ordering(NamedTuple):
    stages: tuple[tuple[Step, ...], ...]
    gaps: tuple[str, ...] = ()
    """The guarantees that these stages break, as no order was found that keeps them."""
    knots: Mapping[str, str] = {}
    """The aggregates whose change Nova refuses in any order, with the reason."""


class _Placed(NamedTuple):
    stage: int
    step: Step


class _Stages:
    """Puts each job in the first stage that it can be in."""

    def __init__(self, work: Prerequisites) -> None:
        self.stages: list[list[Step]] = []
        self._work, self._first = work, 0
        self._numbered: dict[int, _Placed] = {}
        self._holders: dict[tuple[str, str], _Placed] = {}

    def wait(self) -> None:
        """What is added from here on comes after all that was added so far."""
        self._first = len(self.stages)

    def add(self, job: Job, needs: Iterable[_Placed] = (), early: bool = False) -> _Placed:
        locks = job[0].locks
        # Within a stage, only a shared lock makes one job wait for another.
        after = [need.stage + locks.isdisjoint(need.step.locks) for need in needs]
        if not early:
            after += [self._first, *(self._holders[lock].stage for lock in locks if lock in self._holders)]
        placed = _Placed(max(after, default=0), job[0])
        if placed.stage == len(self.stages):
            self.stages.append([])
        self.stages[placed.stage] += job
        if not early:
            self._holders |= dict.fromkeys(locks, placed)
        return placed

    def add_numbered(self, number: int, part: Step | None = None) -> _Placed:
        """A `part` is one that the schedule has a time for. Other steps go as early as Nova lets them."""
        if part or number not in self._numbered:
            needs = [self.add_numbered(first) for first in sorted(self._work.needs[number])]
            self._numbered[number] = self.add([part or self._work.steps[number]], needs, early=not part)
        return self._numbered[number]


def order_steps(steps: Sequence[Step], declarations: Declarations, existing: Cloud, desired: Cloud) -> Ordering:
    flavors, others = _by_flavor(steps), [step for step in steps if step.kind != "flavor"]
    if not others and flavors.keys().isdisjoint(existing.flavors):
        return Ordering((tuple(steps),) if steps else ())
    taken = claims(flavors, existing)
    relevance = Relevance(declarations, existing, desired) if _needs_judging(steps, existing) else None
    work = prerequisites(others, declarations, existing, desired, relevance.aggregates if relevance else ())
    schedule = schedule_of(work, relevance, _updated_in_steps(flavors), taken) if relevance else Schedule()
    stages = tuple(map(tuple, _lay_out(work, schedule, flavors, taken)))
    return Ordering(stages, gaps_of(stages, relevance) if relevance and not schedule.is_safe else (), work.knots)


def gaps_in(
    stages: Sequence[Sequence[Step]], declarations: Declarations, existing: Cloud, desired: Cloud
) -> tuple[str, ...]:
    """The gaps that stages would have on `existing`, which may have changed since they were made.

    `desired` is `existing` with the stages' changes made.
    """
    if not _needs_judging([step for stage in stages for step in stage], existing):
        return ()
    return gaps_of(stages, Relevance(declarations, existing, desired))


def _by_flavor(steps: Iterable[Step]) -> dict[str, list[Step]]:
    flavors: dict[str, list[Step]] = {}
    for step in steps:
        if step.kind == "flavor":
            flavors.setdefault(step.name, []).append(step)
    return flavors


def _needs_judging(steps: Sequence[Step], existing: Cloud) -> bool:
    """Whether a flavor that exists could pass through a state that is neither its first nor its last."""
    if existing.flavors and any(step.kind in ("aggregate", "provider") for step in steps):
        return True
    return bool(_updated_in_steps(_by_flavor(steps)))


def _updated_in_steps(flavors: Mapping[str, Job]) -> list[str]:
    """The flavors that are changed in place, and with more than one request."""
    return [name for name, job in flavors.items() if job[1:] and job[0].op not in ("create_flavor", "delete_flavor")]


def _lay_out(
    work: Prerequisites, schedule: Schedule, flavors: Mapping[str, Job], taken: Mapping[str, set[str]]
) -> list[list[Step]]:
    stages = _Stages(work)
    for number, step in enumerate(work.steps):
        if step.op == "create_trait":  # Placement refuses a request that names a trait it does not know
            stages.add_numbered(number)
    for jobs, wave in zip(schedule.flavors, schedule.hosts, strict=False):
        if jobs:
            stages.wait()
            for name in sorted(jobs):
                stages.add(jobs[name])
        if jobs or wave is not schedule.hosts[0]:
            stages.wait()
        for number, part in wave:
            stages.add_numbered(number, part)
    for number, step in enumerate(work.steps):
        if step.kind not in _LIMITS:
            stages.add_numbered(number)
    stages.wait()
    scheduled = {name for jobs in schedule.flavors for name in jobs}
    last = {name: job for name, job in flavors.items() if name not in scheduled} | dict(schedule.flavors[-1])
    for number, step in enumerate(work.steps):
        if step.kind in _LIMITS:
            stages.add_numbered(number, step)
    _add_last(stages, last, taken)
    return stages.stages


def _add_last(stages: _Stages, jobs: Mapping[str, Job], taken: Mapping[str, set[str]]) -> None:
    """Prunes go at the very end, so that a failure spares them, unless another flavor waits for their name or id."""
    deleting = {name for name, job in jobs.items() if job[0].op == "delete_flavor"}
    needs = {name: taken.get(name, set()) & deleting for name in sorted(jobs)}
    givers = set[str]().union(*needs.values())
    prunes = {name for name, job in jobs.items() if job[-1].op == "delete_flavor"} - givers
    deletes: dict[str, _Placed] = {}
    for name in (split := _in_rings(needs)):
        # The delete carries what the flavor is to become, so that this is saved before it.
        delete, create, *_ = jobs[name]
        deletes[name] = stages.add([replace(delete, flavor=create.flavor)])
    for name in TopologicalSorter({name: sorted(own - split) for name, own in needs.items()}).static_order():
        if name not in prunes:
            job = jobs[name][1:] if name in split else jobs[name]
            deletes.setdefault(name, stages.add(job, [deletes[giver] for giver in needs[name]]))
    stages.wait()
    for name in sorted(prunes):
        stages.add(jobs[name])


def _in_rings(needs: Mapping[str, set[str]]) -> set[str]:
    """One flavor from each ring of flavors that take each other's ids. Its replace has to be cut in two."""
    walks: dict[str, str] = {}
    cut = set()
    for start in needs:
        name: str | None = start
        while name and name not in walks:
            walks[name] = start
            name = min((giver for giver in needs[name] if needs[giver]), default=None)
        if name and walks[name] == start:
            cut.add(name)
    return cut
