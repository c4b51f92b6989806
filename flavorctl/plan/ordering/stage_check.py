"""Find the gaps of finished stages: the violations that can occur at some point while they run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from flavorctl.model import Flavor
from flavorctl.nova.scheduler.node_index import union
from flavorctl.plan.effect import flavors_named
from flavorctl.plan.ordering.flavor_versions import FlavorVersions, versions_after
from flavorctl.plan.ordering.host_writes import HostWrites
from flavorctl.plan.ordering.safety import (
    NO_VIOLATIONS,
    WORST_FIRST,
    SafetyChecker,
    ViolationKind,
    Violations,
    combined,
)
from flavorctl.plan.ordering.scheduler_inputs import SchedulerInputs
from flavorctl.plan.ordering.version_sets import VersionIndex
from flavorctl.plan.steps import CreateFlavor, DeleteFlavor, FlavorStep, Step
from flavorctl.plan.values import Guard

_MAX_STATES_OF_A_NODE = 4096

_MESSAGES = {
    "reserved_host": (
        "{} may get onto a reserved host for a part of the apply, in a way that is closed before and after it"
    ),
    "wrong_host": "{} may land on a wrong host for a part of the apply, in a way that is closed before and after it",
    "no_host": "{} may have no host for a part of the apply",
    "too_many_states": (
        "so many aggregates of one host change in one stage that flavorctl cannot tell where flavors land meanwhile"
    ),
}


class Gap(NamedTuple):
    kind: ViolationKind | Literal["too_many_states"]
    """A stage that gives a node too many states to check counts as unsafe."""
    flavors: tuple[str, ...] = ()


def gap_guards(gaps: Iterable[Gap]) -> Iterator[Guard]:
    for kind, flavors in gaps:
        fix = "make the change in smaller parts, for example by lending a class a spare host"
        yield Guard("--allow-gap", _MESSAGES[kind].format(flavors_named(flavors)), fix, flavors)


def find_gaps(stages: Sequence[Sequence[Step]], inputs: SchedulerInputs) -> tuple[Gap, ...]:
    """Two gaps that Nova forces do not count: a new flavor lacks its specs at first, and a replaced one is gone."""
    steps_by_stage_number = ((number, step) for number, stage in enumerate(stages) for step in stage)
    host_writes = HostWrites(steps_by_stage_number, inputs, in_parts=False)
    old, new = inputs.before.flavors, inputs.after.flavors
    written = {step.name for stage in stages for step in stage if step.kind == "flavor"}
    names = old.keys() if host_writes.writes else old.keys() & written
    flavors = {name: FlavorVersions(old[name], new.get(name)) for name in sorted(names)}
    paths_by_stage = list(_add_versions_of_each_stage(stages, flavors))
    index = VersionIndex(list(flavors.values()))
    checker = SafetyChecker(index, host_writes, inputs)
    existing = union(index.grouped_by(lambda _flavor, _version: None).values())

    found, current, done = NO_VIOLATIONS, index.old, 0
    for stage_number, paths in enumerate(paths_by_stage):
        writes = [write for write in host_writes.writes if write.number == stage_number]
        violations = checker.move_to(done)
        done |= union(write.all_parts for write in writes)
        if len(writes) == 1:  # The cloud is either before the request or after it.
            violations = combined([violations, checker.move_to(done)])
        elif all(checker.add_to_stage(write, write.all_parts, _MAX_STATES_OF_A_NODE) for write in writes):
            violations = checker.violations()
        else:
            return (Gap("too_many_states"),)
        during_stage = current
        for flavor, path in paths.items():
            during_stage |= union(index.only(flavor, number) for number in path)
            current = (current & ~index.all_of(flavor)) | index.only(flavor, path[-1])
        if (
            not writes
        ):  # A deleted flavor counts only while hosts change, as it is then gone for longer than it must be.
            during_stage &= existing
        found = combined([found, Violations(*(versions & during_stage for versions in violations))])
    gaps = (Gap(kind, tuple(flavor.name for flavor in index.flavors_in(found.of_kind(kind)))) for kind in WORST_FIRST)
    return tuple(gap for gap in gaps if gap.flavors)


def steps_by_flavor(steps: Iterable[Step]) -> dict[str, list[FlavorStep]]:
    by_flavor: dict[str, list[FlavorStep]] = {}
    for step in steps:
        if isinstance(step, FlavorStep):
            by_flavor.setdefault(step.name, []).append(step)
    return by_flavor


def _add_versions_of_each_stage(
    stages: Sequence[Sequence[Step]], flavors: Mapping[str, FlavorVersions]
) -> Iterator[dict[FlavorVersions, list[int]]]:
    """Add to each flavor the versions that the stages take it through, and yield their numbers stage by stage."""
    current: dict[str, Flavor | None] = {name: flavor.old for name, flavor in flavors.items()}
    for stage in stages:
        paths = {}
        for name, steps in steps_by_flavor(step for step in stage if step.name in flavors).items():
            versions: list[Flavor | None]
            if any(isinstance(step, CreateFlavor) for step in steps):
                versions = [flavors[name].new]
            elif isinstance(steps[-1], DeleteFlavor) or (version := current[name]) is None:
                versions = [None]
            else:
                versions = list(versions_after(version, steps))
            current[name] = versions[-1]
            paths[flavors[name]] = list(map(flavors[name].add, versions))
        yield paths
