"""Cut an order of host writes into few stages, each safe in any interleaving, and put the flavors' steps between."""

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from flavorctl.nova.scheduler.node_index import union
from flavorctl.plan.ordering.flavor_versions import FlavorSteps, usual_route, widest_route
from flavorctl.plan.ordering.host_writes import HostWrite, HostWrites, add_needs
from flavorctl.plan.ordering.prerequisites import Prerequisites
from flavorctl.plan.ordering.safety import SafetyChecker, Violations, worst_of
from flavorctl.plan.ordering.scheduler_inputs import Relevance
from flavorctl.plan.ordering.search import NO_HARM, OrderSearch, Point, WriteOrder
from flavorctl.plan.ordering.version_sets import Versions
from flavorctl.plan.values import Step

# A stage ends before it could leave one node in more states than this.
_MOST_STATES_IN_A_STAGE = 32
# The flavors that change share this many versions, but each may have the fewest and none gets more than the most.
_VERSIONS_FOR_A_PLAN, _FEWEST_VERSIONS, _MOST_VERSIONS = 20_000, 48, 300


class Schedule(NamedTuple):
    hosts: Sequence[Sequence[tuple[int, Step]]] = ()
    """Stages of host writes, each with the number of the step that it is, or is a part of."""
    flavors: Sequence[Mapping[str, Sequence[Step]]] = ({},)
    """The flavors' steps before each of those stages, and after the last. A flavor that is missing goes last."""
    is_safe: bool = True


class _StageInProgress(NamedTuple):
    points: Sequence[Point]
    """Where it starts, and where each of its requests leads."""
    lasting: int
    """The versions in which a flavor can sit it out, and still get to its new one."""
    harms: Violations


def schedule_of(
    work: Prerequisites, relevance: Relevance, changed: Collection[str], waiting_for_an_id: Collection[str]
) -> Schedule:
    """`changed` are the flavors whose own steps need judging. One that waits for an id is rebuilt last."""
    hosts = HostWrites(((number, work.steps[number]) for number in work.needs), relevance, in_parts=True)
    add_needs(hosts.writes, work.needs)
    old, new = relevance.before.flavors, relevance.after.flavors
    names = sorted(old if hosts.writes else changed)
    if not names:
        return Schedule()

    def search_among(routes: Sequence[FlavorSteps]) -> tuple[SafetyChecker, OrderSearch]:
        versions = Versions(routes)
        late = union(versions.of(route) for route in routes if route.old.name in waiting_for_an_id) & versions.new
        judge = SafetyChecker(versions, hosts, relevance)
        return judge, OrderSearch(judge, late)

    judge, search = search_among([usual_route(old[name], new.get(name)) for name in names])
    if not (order := search.plain_order()):
        changing = sum(bool(route.last) for route in judge.versions.routes)
        most = min(max(_VERSIONS_FOR_A_PLAN // max(changing, 1), _FEWEST_VERSIONS), _MOST_VERSIONS)
        judge, search = search_among([widest_route(old[name], new.get(name), relevance, most) for name in names])
        order = search.best_order()
    stages = list(_stages(judge, search, order))
    flavors = list(_flavor_steps(judge.versions, search, order, stages))
    return Schedule([_requests(stage.points) for stage in stages], flavors, order.accepted == NO_HARM)


def _stages(judge: SafetyChecker, search: OrderSearch, order: WriteOrder) -> Iterator[_StageInProgress]:
    versions, points = judge.versions, order.end.history()
    safe = [search.safe(point.harms, point.done, order.accepted) for point in points]
    can_finish, ahead = deque[int](), versions.new
    for safe_there in reversed(safe):
        can_finish.appendleft(ahead := versions.leading_to(ahead & safe_there, safe_there))
    start, possible = 0, versions.old
    while start < len(points) - 1:
        possible = versions.reachable_from(possible, safe[start])
        # One request alone is safe if both its ends are.
        end, harms = start + 1, worst_of(point.harms for point in points[start : start + 2])
        at_last_sweep = None
        judge.at(points[start].done)
        for place in range(start + 1, len(points)):
            before, point = points[place - 1], points[place]
            if place > start + 1 and point.sweep != before.sweep:
                at_last_sweep = end, harms
            assert point.write
            fits_in = judge.add_to_stage(point.write, point.done ^ before.done, _MOST_STATES_IN_A_STAGE)
            during = judge.harms()
            if fits_in and versions.has_every_flavor(possible & can_finish[place] & ~during.beyond(order.accepted)):
                end, harms = place, during
            elif place > start + 1 or not fits_in:
                # Ending with a whole sweep lets flavors change over before hosts begin to lose what they match.
                end, harms = at_last_sweep or (end, harms)
                break
        possible &= can_finish[end] & ~harms.beyond(order.accepted)
        yield _StageInProgress(points[start : end + 1], possible, harms)
        start = end


def _requests(points: Sequence[Point]) -> list[tuple[int, Step]]:
    """Parts of one write go in one request if nothing that shares a lock with it comes between them."""
    requests: list[tuple[HostWrite, int, int]] = []
    last_with: dict[tuple[str, str], int] = {}
    for before, point in pairwise(points):
        write = point.write
        assert write
        places = {last_with.get(lock) for lock in write.step.locks}
        if len(places) == 1 and (place := places.pop()) is not None and requests[place][0] is write:
            requests[place] = (write, requests[place][1] | point.done ^ before.done, requests[place][2])
        else:
            last_with |= dict.fromkeys(write.step.locks, len(requests))
            requests.append((write, point.done ^ before.done, before.done))
    return [(write.number, write.request(bits, done)) for write, bits, done in requests]


def _flavor_steps(
    versions: Versions, search: OrderSearch, order: WriteOrder, stages: Sequence[_StageInProgress]
) -> Iterator[dict[str, list[Step]]]:
    """The steps before each stage and after the last. A flavor changes as late as it can, unless it is harmed."""
    pauses = [*(stage.points[0] for stage in stages), order.end]
    safe = [search.safe(point.harms, point.done, order.accepted) for point in pauses]
    goals = deque([versions.new])
    for stage, safe_after in zip(reversed(stages), reversed(safe), strict=False):
        goals.appendleft(stage.lasting & versions.leading_to(goals[0], safe_after))
    current = versions.old
    for goal, safe_now, harms in zip(goals, safe, [*(stage.harms for stage in stages), NO_HARM], strict=True):
        unharmed, steps = goal & ~harms.beyond(NO_HARM), {}
        for route in versions.routes_in(current & ~unharmed):
            own, start = versions.of(route), versions.start[route]
            ways = _ways(route, (current & own).bit_length() - 1 - start, (safe_now & own) >> start)
            # Going all the way is best, then the nearest version that will do.
            targets = (n for wanted in (unharmed, goal) for n in (route.last, *ways) if wanted >> start + n & 1)
            way = ways[next(target for target in targets if target in ways)]
            current = current & ~own | 1 << start + way[-1]
            if len(way) > 1:
                steps[route.old.name] = [step for one, other in pairwise(way) for step in route.steps(one, other)]
        yield steps


def _ways(route: FlavorSteps, first: int, safe: int) -> dict[int, list[int]]:
    """The shortest way through safe versions to each version that has one, the nearest first."""
    ways, waiting = {first: [first]}, deque([first])
    while waiting:
        number = waiting.popleft()
        for other in route.following[number]:
            if safe >> other & 1 and other not in ways:
                ways[other] = [*ways[number], other]
                waiting.append(other)
    return ways
