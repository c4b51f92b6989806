"""What is unsafe at some moment of given stages, as sentences for a guard."""

from collections.abc import Iterator, Sequence

from flavorctl.model import Flavor
from flavorctl.nova.scheduler.node_index import union
from flavorctl.plan.effect import flavors_named
from flavorctl.plan.ordering.flavor_versions import FlavorSteps, versions_after
from flavorctl.plan.ordering.host_writes import HostWrites
from flavorctl.plan.ordering.safety import SafetyChecker, Violations, worst_of
from flavorctl.plan.ordering.scheduler_inputs import Relevance
from flavorctl.plan.ordering.version_sets import Versions
from flavorctl.plan.values import Step

_MOST_STATES_OF_A_NODE = 4096

_WORDS = {
    "intrusion": "may get onto a reserved host for a part of the apply, in a way that is closed before and after it",
    "stray": "may land on a wrong host for a part of the apply, in a way that is closed before and after it",
    "no_host": "may have no host for a part of the apply",
}
_TOO_INTRICATE = (
    "so many aggregates of one host change in one stage that flavorctl cannot tell where flavors land meanwhile"
)


def gaps_of(stages: Sequence[Sequence[Step]], relevance: Relevance) -> tuple[str, ...]:
    """New flavors are left out, and so is the time from a replaced flavor's delete to its specs: Nova forces those."""
    numbered = ((number, step) for number, stage in enumerate(stages) for step in stage)
    hosts = HostWrites(numbered, relevance, in_parts=False)
    old, new = relevance.before.flavors, relevance.after.flavors
    written = {step.name for stage in stages for step in stage if step.kind == "flavor"}
    routes = {name: FlavorSteps(old[name], new.get(name)) for name in sorted(old) if hosts.writes or name in written}
    passed = list(_versions_in_each_stage(stages, routes))
    versions = Versions(list(routes.values()))
    judge = SafetyChecker(versions, hosts, relevance)
    deleted = versions.all & ~union(versions.grouped(lambda _route, _version: None).values())

    found, current, done = [Violations()], versions.old, 0
    for number, changes in enumerate(passed):
        writes = [write for write in hosts.writes if write.number == number]
        harms = judge.at(done)
        done |= union(write.bits for write in writes)
        if len(writes) == 1:  # the cloud is at one end of the request or at the other
            harms = worst_of([harms, judge.at(done)])
        elif all(judge.add_to_stage(write, write.bits, _MOST_STATES_OF_A_NODE) for write in writes):
            harms = judge.harms()
        else:
            return (_TOO_INTRICATE,)
        seen = current
        for route, numbers in changes.items():
            seen |= union(1 << versions.start[route] + each for each in numbers)
            current = current & ~versions.of(route) | 1 << versions.start[route] + numbers[-1]
        # A replaced flavor that stays deleted while hosts change is gone for longer than Nova demands.
        found.append(Violations(*(harmed & (seen if writes else seen & ~deleted) for harmed in harms)))
    worst = worst_of(found)
    harmed = {harm: [route.old.name for route in versions.routes_in(getattr(worst, harm))] for harm in _WORDS}
    return tuple(f"{flavors_named(names)} {_WORDS[harm]}" for harm, names in harmed.items() if names)


def _versions_in_each_stage(
    stages: Sequence[Sequence[Step]], routes: dict[str, FlavorSteps]
) -> Iterator[dict[FlavorSteps, list[int]]]:
    """For each stage, the versions that it takes each flavor through. They are added to the routes."""
    current: dict[str, Flavor | None] = {name: route.old for name, route in routes.items()}
    for stage in stages:
        jobs: dict[str, list[Step]] = {}
        for step in stage:
            if step.kind == "flavor" and step.name in routes:
                jobs.setdefault(step.name, []).append(step)
        changes = {}
        for name, job in jobs.items():
            passed: list[Flavor | None]
            if any(step.op == "create_flavor" for step in job):
                passed = [routes[name].new]
            elif job[-1].op == "delete_flavor" or (flavor := current[name]) is None:
                passed = [None]
            else:
                passed = list(versions_after(flavor, job))
            current[name] = passed[-1]
            changes[routes[name]] = list(map(routes[name].number, passed))
        yield changes
