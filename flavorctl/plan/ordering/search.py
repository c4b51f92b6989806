"""Put the host writes in an order that leaves every flavor a safe version at every point.

`OrderSearch` has three methods of finding one, and tries each only if the one before it gets stuck:

1. `_add_then_remove` makes every request that is safe, and never takes one back. It solves nearly every plan.
2. `_depth_first` tries other orders.
3. `_mildest_order` tolerates some violations, and then tries to do without each of them.

Work is limited by counting the requests that are tried, and not by a clock, so a plan is the same on every machine.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from flavorctl.nova.scheduler.node_index import union
from flavorctl.plan.ordering.host_writes import HostWrite, PartSet
from flavorctl.plan.ordering.safety import NO_VIOLATIONS, WORST_FIRST, SafetyChecker, Violations, combined
from flavorctl.plan.ordering.version_sets import VersionSet, bit_positions
from flavorctl.plan.steps import (
    AddHost,
    CreateAggregate,
    DeleteAggregate,
    JoinPlacementAggregate,
    LeavePlacementAggregate,
    RemoveHost,
    SetMetadata,
    SetTraits,
)

# Writes are tried in these orders. So a host usually gets a class's restrictions before the class's trait, and loses
# them after it.
_ADDING_ORDER = (RemoveHost, CreateAggregate, SetMetadata, JoinPlacementAggregate, AddHost, SetTraits)
_REMOVING_ORDER = (SetTraits, RemoveHost, LeavePlacementAggregate, SetMetadata, DeleteAggregate, *_ADDING_ORDER)

# Each limit on tries is a fixed number, plus so many for each write.
_TRIES_FOR_AN_ATTEMPT, _TRIES_PER_WRITE_IN_AN_ATTEMPT = 1000, 4
_TRIES_FOR_A_PLAN, _TRIES_PER_WRITE_IN_A_PLAN = 10_000, 15
_ATTEMPTS = 3
# Up to this many writes, the search takes each on its own. Beyond it, the search splits and groups them.
_FEW_WRITES = 14


class IntermediateState(NamedTuple):
    """The state that a request leads to. It links to the state before, so the last state holds the whole order."""

    previous: "IntermediateState | None"
    write: HostWrite | None
    """The write that the request belongs to. The first state has none."""
    done: PartSet
    reachable: VersionSet
    """The versions that flavors could have got to by now, through safe versions alone."""
    violations: Violations
    pass_number: int = 0
    """Which pass of `_add_then_remove` made the request. A stage is best ended where a pass ends."""

    def history(self) -> list["IntermediateState"]:
        """Return all states from the first up to this one."""
        states = [self]
        while states[-1].previous:
            states.append(states[-1].previous)
        return states[::-1]


class WriteOrder(NamedTuple):
    end: IntermediateState
    tolerated: Violations = NO_VIOLATIONS
    """The violations that the search could not avoid."""


class _OutOfTriesError(Exception):
    pass


class OrderSearch:
    """Wherever a method takes `tolerated`, it counts versions with only those violations as safe."""

    def __init__(self, checker: SafetyChecker, only_at_the_end: VersionSet) -> None:
        """The versions in `only_at_the_end` have to wait until all host writes are done."""
        self.checker, self._index, self._host_writes = checker, checker.index, checker.host_writes
        self._only_at_the_end = only_at_the_end
        self._pass_number = self._tries = self._max_tries = 0
        self._violations_at_start = checker.move_to(0)

    def safe_versions(self, state: IntermediateState, tolerated: Violations) -> VersionSet:
        too_early = 0 if state.done == self._host_writes.all_parts else self._only_at_the_end
        return self._index.all & ~(state.violations.beyond(tolerated) | too_early)

    def simple_order(self) -> WriteOrder | None:
        """Return a safe order if the first method finds one."""
        end = self._add_then_remove(self._first_state(), self._host_writes.writes, NO_VIOLATIONS)
        return WriteOrder(end) if self._is_finished(end) else None

    def best_order(self) -> WriteOrder:
        """Return a safe order if any method finds one, and otherwise the mildest order that was found."""
        writes, start = self._host_writes.writes, self._first_state()
        furthest = self._add_then_remove(start, writes, NO_VIOLATIONS)
        if self._is_finished(furthest):
            return WriteOrder(furthest)
        self._renew_tries()
        if len(writes) > _FEW_WRITES:
            start = self._order_independent_groups(start, furthest)
            writes = [write for write in writes if write.remaining(start.done)]
        with suppress(_OutOfTriesError):
            if end := self._depth_first(start, writes, NO_VIOLATIONS, self._is_finished):
                return WriteOrder(end)
        return self._mildest_order(start, writes)

    # Going from one state to the next

    def _first_state(self) -> IntermediateState:
        start = IntermediateState(None, None, 0, self._index.old, self._violations_at_start)
        return self._with_flavors_advanced(start, NO_VIOLATIONS)

    def _with_flavors_advanced(self, state: IntermediateState, tolerated: Violations) -> IntermediateState:
        """Drop the reachable versions that are unsafe in this state, and add all that the rest can safely get to."""
        safe = self.safe_versions(state, tolerated)
        return state._replace(reachable=self._index.reachable_from(state.reachable & safe, safe))

    def _after_request(
        self, state: IntermediateState, write: HostWrite, parts: PartSet, tolerated: Violations
    ) -> IntermediateState:
        self._tries += 1
        done = state.done | parts
        after = IntermediateState(state, write, done, state.reachable, self.checker.move_to(done), self._pass_number)
        return self._with_flavors_advanced(after, tolerated)

    def _after_safe_request(
        self, state: IntermediateState, write: HostWrite, parts: PartSet, tolerated: Violations
    ) -> IntermediateState | None:
        """Return None if the request is empty, has to wait for another, or leaves some flavor no safe version."""
        if not parts or write.needs & ~state.done:
            return None
        after = self._after_request(state, write, parts, tolerated)
        return after if self._index.has_every_flavor(after.reachable) else None

    def _is_finished(self, state: IntermediateState) -> bool:
        return state.done == self._host_writes.all_parts and not self._index.new & ~state.reachable

    def _renew_tries(self) -> None:
        self._max_tries = self._tries + _TRIES_FOR_A_PLAN + _TRIES_PER_WRITE_IN_A_PLAN * len(self._host_writes.writes)

    # The first method

    def _add_then_remove(
        self, state: IntermediateState, writes: Sequence[HostWrite], tolerated: Violations
    ) -> IntermediateState:
        """Make requests until none is left that is safe, and return the state that this leads to.

        There are three kinds of pass over the writes. The first sends additions, the second sends all that remains of
        a write, and the third cuts writes into smaller requests. After any progress, the first kind is tried again.
        """
        adding = _sorted_by_kind((write for write in writes if write.additions), _ADDING_ORDER)
        removing = _sorted_by_kind(writes, _REMOVING_ORDER)
        passes: list[tuple[list[HostWrite], Callable[[HostWrite, PartSet], Iterable[PartSet]]]] = [
            (adding, lambda write, done: [write.additions & ~done]),
            (removing, lambda write, done: [write.remaining(done)] if write.all_parts != write.additions else []),
            (removing, HostWrite.next_requests),
        ]
        while True:
            before = state
            for waiting, requests_of in passes:
                self._pass_number += 1
                waiting[:] = [write for write in waiting if write.remaining(state.done)]
                for write in waiting:
                    for parts in requests_of(write, state.done):
                        if after := self._after_safe_request(state, write, parts, tolerated):
                            state = after
                            break
                if state is not before:
                    break
            else:
                return state

    # The second method

    def _order_independent_groups(self, start: IntermediateState, stuck: IntermediateState) -> IntermediateState:
        """Order each independent group of writes on its own, and leave out the groups for which that fails.

        `stuck` is as far as the first method got.
        """
        groups = self._independent_groups()
        hard_groups = [group for group in groups if any(write.remaining(stuck.done) for write in group)]
        if len(groups) == 1 or not hard_groups:
            return start
        easy_writes = [write for group in groups if group not in hard_groups for write in group]
        state = self._add_then_remove(start, easy_writes, NO_VIOLATIONS)
        with suppress(_OutOfTriesError):
            for group in hard_groups:
                state = self._depth_first(state, group, NO_VIOLATIONS, self._leaves_no_flavor_behind(state)) or state
        return state

    def _leaves_no_flavor_behind(self, start: IntermediateState) -> Callable[[IntermediateState], bool]:
        """A flavor has missed its chance to change if its new version has become safe, but is not reachable."""

        def left_behind(state: IntermediateState) -> VersionSet:
            return self._index.new & self.safe_versions(state, NO_VIOLATIONS) & ~state.reachable

        return lambda state: not left_behind(state) & ~left_behind(start)

    def _independent_groups(self) -> list[list[HostWrite]]:
        """Writes belong together if they touch the same node, aggregate or trait, or if one needs another.

        A flavor can tie two groups together as well. Ignoring that may cost an order, but it cannot cost safety,
        because every request is still checked for all flavors.
        """
        groups: dict[int, tuple[set[Hashable], list[HostWrite]]] = {}
        group_touching: dict[Hashable, int] = {}
        for write in self._host_writes.writes:
            touched: set[Hashable] = {*self._host_writes.nodes_affected_by[write], *write.locks}
            touched.update(write.step.values if isinstance(write.step, SetTraits) else ())
            touched.update(("part", position) for position in bit_positions(write.all_parts | write.needs))
            # The groups that this write connects are merged into the largest of them.
            connected = {group_touching[thing] for thing in touched if thing in group_touching}
            smallest_first = sorted(connected, key=lambda number: len(groups[number][1]))
            number = smallest_first.pop() if smallest_first else write.number
            touched_by_group, members = groups.setdefault(number, (set(), []))
            for touched_by_other, other_members in map(groups.pop, smallest_first):
                touched |= touched_by_other
                members += other_members
            members.append(write)
            touched_by_group |= touched
            group_touching |= dict.fromkeys(touched, number)
        return [sorted(members, key=lambda write: write.all_parts) for _, members in groups.values()]

    def _depth_first(
        self,
        start: IntermediateState,
        writes: Sequence[HostWrite],
        tolerated: Violations,
        is_good_end: Callable[[IntermediateState], bool],
    ) -> IntermediateState | None:
        """Search for an order of these writes. Each further attempt begins with what the last one could not place."""
        goal = start.done | union(write.all_parts for write in writes)
        start = self._with_flavors_advanced(start, tolerated)
        batches = _batches_of_similar_writes(writes)
        for _ in range(_ATTEMPTS):
            end_of_attempt = self._tries + _TRIES_FOR_AN_ATTEMPT + _TRIES_PER_WRITE_IN_AN_ATTEMPT * len(writes)
            furthest, seen = start, set()
            branches: list[Iterator[IntermediateState]] = [iter([start])]
            while branches and self._tries < end_of_attempt:
                if self._tries > self._max_tries:
                    raise _OutOfTriesError
                if (state := next(branches[-1], None)) is None:
                    branches.pop()
                elif state.done == goal and is_good_end(state):
                    return state
                elif (state.done, state.reachable) not in seen:
                    seen.add((state.done, state.reachable))
                    branches.append(self._next_states(state, batches, tolerated))
                    furthest = max(furthest, state, key=lambda reached: reached.done.bit_count())
            if not branches and len(batches) == len(writes):  # Every order has been tried.
                break
            unplaced = {write for write in writes if write.remaining(furthest.done)}
            batches = [sorted(batch, key=lambda write: write not in unplaced) for batch in batches]
            batches.sort(key=unplaced.isdisjoint)
        return None

    def _next_states(
        self, state: IntermediateState, batches: Sequence[Sequence[HostWrite]], tolerated: Violations
    ) -> Iterator[IntermediateState]:
        """Yield the branches of the search. Each sends the same parts of as many writes of one batch as is safe."""
        for batch in batches:
            # Dividing by a write's lowest bit shifts its parts down, so that they can be compared between writes.
            waiting = [(write, min(write.parts)) for write in batch if write.remaining(state.done)]
            patterns = (parts // lowest for write, lowest in waiting for parts in write.next_requests(state.done))
            for pattern in dict.fromkeys(patterns):
                after = state
                for write, lowest in waiting:
                    after = self._after_safe_request(after, write, (pattern * lowest) & ~after.done, tolerated) or after
                if after is not state:
                    yield after

    # The third method

    def _mildest_order(self, start: IntermediateState, writes: Sequence[HostWrite]) -> WriteOrder:
        """Begin with any order, and try to do without each of its violations in turn, the worst first."""
        index = self._index
        self._renew_tries()
        everything = Violations(index.all, index.all, index.all)
        order = self._tolerating_only_what_is_needed(self._force_through(start, writes), everything)

        def order_tolerating(tolerated: Violations) -> WriteOrder:
            """Keep the best order so far if none is found that needs only these violations."""
            end = self._depth_first(start, writes, tolerated, self._is_finished)
            return self._tolerating_only_what_is_needed(end, tolerated) if end else order

        with suppress(_OutOfTriesError):
            # First try to trade a whole kind of violation for milder kinds, and then to spare single flavors.
            if order.tolerated.reserved_host:
                order = order_tolerating(everything._replace(reserved_host=0))
            if order.tolerated.wrong_host:
                order = order_tolerating(order.tolerated._replace(no_host=index.all, wrong_host=0))
            for kind in WORST_FIRST if writes else ():
                for flavor in index.flavors_in(order.tolerated.of_kind(kind)):
                    if (versions := order.tolerated.of_kind(kind)) & index.all_of(flavor):
                        order = order_tolerating(order.tolerated.with_kind(kind, versions & ~index.all_of(flavor)))
        return order

    def _force_through(self, state: IntermediateState, writes: Sequence[HostWrite]) -> IntermediateState:
        """Use the first method, and whenever it gets stuck, tolerate the mildest violation that lets it go on."""
        tolerated = NO_VIOLATIONS
        writes = _sorted_by_kind(writes, _ADDING_ORDER + _REMOVING_ORDER)
        while (state := self._add_then_remove(state, writes, tolerated)).done != self._host_writes.all_parts:
            ready = [write for write in writes if write.remaining(state.done) and not write.needs & ~state.done]
            costs = [self._cost_of_forcing(state, write, tolerated) for write in ready]
            cheapest = min(costs, key=lambda cost: (cost.severity, cost.flavor_count))
            if self._tries <= self._max_tries:
                tolerated = cheapest.tolerated  # Forcing one write may make the others safe.
            else:
                tolerated = combined(cost.tolerated for cost in costs if cost.severity == cheapest.severity)
            state = self._with_flavors_advanced(state, tolerated)
        return state

    def _cost_of_forcing(self, state: IntermediateState, write: HostWrite, tolerated: Violations) -> "_Cost":
        """Find the mildest violations that would let the rest of a write go ahead."""
        after = self._after_request(state, write, write.all_parts, tolerated)
        flavors = self._index.flavors_missing_from(after.reachable)
        their_versions = union(map(self._index.all_of, flavors))
        for severity, kind in enumerate(reversed(WORST_FIRST)):
            tolerated = tolerated.with_kind(kind, tolerated.of_kind(kind) | their_versions)
            cost = _Cost(severity, len(flavors), tolerated)
            reachable = self._with_flavors_advanced(state, tolerated).reachable & self.safe_versions(after, tolerated)
            if self._index.has_every_flavor(reachable):
                break
        return cost

    def _tolerating_only_what_is_needed(self, end: IntermediateState, tolerated: Violations) -> WriteOrder:
        """Stop tolerating each violation without which its flavor can still follow this order to its new version."""
        states = end.history()
        for kind in WORST_FIRST:
            stricter, reachable = tolerated.with_kind(kind, 0), self._index.old
            for state in states:
                reachable = self._with_flavors_advanced(state._replace(reachable=reachable), stricter).reachable
            unfinished = self._index.flavors_with_new_in(~reachable)
            tolerated = tolerated.with_kind(kind, tolerated.of_kind(kind) & unfinished)
        return WriteOrder(end, tolerated)


class _Cost(NamedTuple):
    """What has to be tolerated so that an unsafe write can go ahead."""

    severity: int
    """The rank of the worst kind of violation that the write needs. The mildest is 0."""
    flavor_count: int
    tolerated: Violations


def _sorted_by_kind(writes: Iterable[HostWrite], kinds: Sequence[type]) -> list[HostWrite]:
    return sorted(writes, key=lambda write: kinds.index(type(write.step)))


def _batches_of_similar_writes(writes: Sequence[HostWrite]) -> list[list[HostWrite]]:
    """In a large plan, batch each write with the same write to all other hosts that make the same move.

    The search takes a batch as one choice. In a small plan, every write is a batch of its own.
    """

    def action(write: HostWrite) -> Hashable:
        step = write.step
        return type(step), frozenset(step.values.items()) if isinstance(step, SetTraits) else step.name

    actions_by_host: dict[str | None, set[Hashable]] = {}
    for write in writes:
        actions_by_host.setdefault(write.host, set()).add(action(write))
    batches: dict[Hashable, list[HostWrite]] = {}
    for write in _sorted_by_kind(writes, _ADDING_ORDER + _REMOVING_ORDER):
        is_batched = write.host and len(writes) > _FEW_WRITES
        key = (action(write), frozenset(actions_by_host[write.host])) if is_batched else write
        batches.setdefault(key, []).append(write)
    return list(batches.values())
