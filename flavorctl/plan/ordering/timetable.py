"""Cut an order of host writes into a few safe stages, and put the flavors' steps between them."""

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from flavorctl.nova.scheduler.node_index import union
from flavorctl.plan.ordering.flavor_versions import FlavorVersions, versions_in_any_order, versions_in_usual_order
from flavorctl.plan.ordering.host_writes import HostWrite, HostWrites, PartSet, add_prerequisites
from flavorctl.plan.ordering.prerequisites import Prerequisites
from flavorctl.plan.ordering.safety import NO_VIOLATIONS, SafetyChecker, Violations, combined
from flavorctl.plan.ordering.scheduler_inputs import SchedulerInputs
from flavorctl.plan.ordering.search import IntermediateState, OrderSearch, WriteOrder
from flavorctl.plan.ordering.version_sets import VersionIndex, VersionSet
from flavorctl.plan.steps import FlavorStep, Step

# A stage ends before one node could pass through more states than this in it.
_MAX_STATES_OF_A_NODE = 32
# The flavors that change share the first number of versions. Each one's share is kept between the other two.
_VERSIONS_FOR_A_PLAN, _MIN_VERSIONS_OF_A_FLAVOR, _MAX_VERSIONS_OF_A_FLAVOR = 20_000, 48, 300


class Timetable(NamedTuple):
    host_stages: Sequence[Sequence[tuple[int, Step]]] = ()
    """Each request comes with the number of the step that it sends, in whole or in part."""
    flavor_steps: Sequence[Mapping[str, Sequence[FlavorStep]]] = ({},)
    """The steps of each flavor before each of those stages, and after the last. A flavor that has none goes last."""
    is_safe: bool = True


class _HostStage(NamedTuple):
    states: Sequence[IntermediateState]
    """The state in which the stage starts, and the state after each of its requests."""
    resting_versions: VersionSet
    """A flavor can stay in one of these throughout the stage, and still get to its new version afterwards."""
    violations: Violations
    """These can occur at some point of the stage."""


def make_timetable(
    prerequisites: Prerequisites,
    inputs: SchedulerInputs,
    updated_in_steps: Collection[str],
    waiting_for_a_delete: Collection[str],
) -> Timetable:
    """If there are no host writes, only the flavors in `updated_in_steps` need a timetable.

    A flavor in `waiting_for_a_delete` takes another flavor's name or id, so it is rebuilt after all host writes.
    """
    numbered_steps = ((number, prerequisites.steps[number]) for number in prerequisites.needs)
    host_writes = HostWrites(numbered_steps, inputs, in_parts=True)
    add_prerequisites(host_writes.writes, prerequisites.needs)
    old, new = inputs.before.flavors, inputs.after.flavors
    names = sorted(old if host_writes.writes else updated_in_steps)
    if not names:
        return Timetable()

    def search_among(flavors: Sequence[FlavorVersions]) -> OrderSearch:
        index = VersionIndex(flavors)
        waiting = union(index.all_of(flavor) for flavor in flavors if flavor.name in waiting_for_a_delete)
        return OrderSearch(SafetyChecker(index, host_writes, inputs), only_at_the_end=waiting & index.new)

    flavors = [versions_in_usual_order(old[name], new.get(name)) for name in names]
    search = search_among(flavors)
    if not (order := search.simple_order()):
        share = _VERSIONS_FOR_A_PLAN // max(sum(flavor.changes for flavor in flavors), 1)
        max_versions = min(max(share, _MIN_VERSIONS_OF_A_FLAVOR), _MAX_VERSIONS_OF_A_FLAVOR)
        search = search_among([versions_in_any_order(old[name], new.get(name), inputs, max_versions) for name in names])
        order = search.best_order()
    stages = list(_cut_into_stages(search, order))
    return Timetable(
        [_requests(stage.states) for stage in stages],
        list(_flavor_steps(search, order, stages)),
        is_safe=order.tolerated == NO_VIOLATIONS,
    )


def _cut_into_stages(search: OrderSearch, order: WriteOrder) -> Iterator[_HostStage]:
    """Make each stage as long as it can be while every flavor has a version in which to wait for its end."""
    checker, index, states = search.checker, search.checker.index, order.end.history()
    safe = [search.safe_versions(state, order.tolerated) for state in states]
    # For each state, find the versions from which a flavor can still get safely to its new version.
    can_finish, ahead = deque[VersionSet](), index.new
    for safe_there in reversed(safe):
        ahead = index.leading_to(ahead & safe_there, safe_there)
        can_finish.appendleft(ahead)

    start, reachable = 0, index.old
    while start < len(states) - 1:
        reachable = index.reachable_from(reachable, safe[start])
        # A single request can always be a stage, because the search has checked both of its ends.
        end, violations = start + 1, combined(state.violations for state in states[start : start + 2])
        at_end_of_last_pass = None
        checker.move_to(states[start].done)
        for position in range(start + 1, len(states)):
            previous, state, is_first = states[position - 1], states[position], position == start + 1
            if not is_first and state.pass_number != previous.pass_number:
                at_end_of_last_pass = end, violations
            assert state.write
            is_checked = checker.add_to_stage(state.write, state.done ^ previous.done, _MAX_STATES_OF_A_NODE)
            found = checker.violations()
            if is_checked and index.has_every_flavor(reachable & can_finish[position] & ~found.beyond(order.tolerated)):
                end, violations = position, found
            elif not (is_first and is_checked):
                # Ending with a whole pass lets flavors change over before hosts begin to lose what they match.
                end, violations = at_end_of_last_pass or (end, violations)
                break
        reachable &= can_finish[end] & ~violations.beyond(order.tolerated)
        yield _HostStage(states[start : end + 1], reachable, violations)
        start = end


class _PlannedRequest(NamedTuple):
    write: HostWrite
    parts: PartSet
    done_before: PartSet


def _requests(states: Sequence[IntermediateState]) -> list[tuple[int, Step]]:
    """Return a stage's requests. Parts of one write are merged, unless a request with the same lock lies between."""
    requests: list[_PlannedRequest] = []
    last_with_lock: dict[tuple[str, str], int] = {}
    for previous, state in pairwise(states):
        write, parts = state.write, state.done ^ previous.done
        assert write
        positions = {last_with_lock.get(lock) for lock in write.locks}
        if len(positions) == 1 and (position := positions.pop()) is not None and requests[position].write is write:
            requests[position] = requests[position]._replace(parts=requests[position].parts | parts)
        else:
            last_with_lock |= dict.fromkeys(write.locks, len(requests))
            requests.append(_PlannedRequest(write, parts, previous.done))
    return [(write.number, write.step_for(parts, done_before)) for write, parts, done_before in requests]


def _flavor_steps(
    search: OrderSearch, order: WriteOrder, stages: Sequence[_HostStage]
) -> Iterator[dict[str, list[FlavorStep]]]:
    """Yield the flavors' steps for the pause before each stage, and for the end.

    A flavor changes as late as it can, unless changing earlier spares it a violation.
    """
    index = search.checker.index
    pauses = [*(stage.states[0] for stage in stages), order.end]
    safe_in_pause = [search.safe_versions(state, order.tolerated) for state in pauses]
    # Working backwards, find the versions that a flavor must be in when each pause ends.
    required = deque([index.new])
    for stage, safe_afterwards in zip(reversed(stages), reversed(safe_in_pause), strict=False):
        required.appendleft(stage.resting_versions & index.leading_to(required[0], safe_afterwards))

    current = index.old
    upcoming_violations = [*(stage.violations for stage in stages), NO_VIOLATIONS]
    for acceptable, safe, violations in zip(required, safe_in_pause, upcoming_violations, strict=True):
        preferred, steps = acceptable & ~violations.beyond(NO_VIOLATIONS), {}
        for flavor in index.flavors_in(current & ~preferred):
            [number] = index.numbers_in(current, flavor)
            paths = _shortest_paths(flavor, number, index.numbers_in(safe, flavor))
            # It is best to go all the way to the new version, and otherwise to the nearest version that will do.
            path = next(
                paths[target]
                for wanted in (preferred, acceptable)
                for target in (flavor.new_number, *paths)
                if target in paths and wanted & index.only(flavor, target)
            )
            current = (current & ~index.all_of(flavor)) | index.only(flavor, path[-1])
            if len(path) > 1:
                steps[flavor.name] = [step for pair in pairwise(path) for step in flavor.steps_between(*pair)]
        yield steps


def _shortest_paths(flavor: FlavorVersions, start: int, safe: Collection[int]) -> dict[int, list[int]]:
    """Return the shortest path through safe versions to each version that has one. The nearest come first."""
    paths, waiting = {start: [start]}, deque([start])
    while waiting:
        number = waiting.popleft()
        for successor in flavor.successors[number]:
            if successor in safe and successor not in paths:
                paths[successor] = [*paths[number], successor]
                waiting.append(successor)
    return paths
