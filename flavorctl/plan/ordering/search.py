"""Put the host writes in an order that leaves every flavor a safe version at every point.

Nearly every plan is settled by `add_then_remove`, which never takes a write back. The rest of this file is for the
plans on which that gets stuck.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from flavorctl.nova.scheduler.node_index import union
from flavorctl.plan.ordering.host_writes import HostWrite
from flavorctl.plan.ordering.safety import SafetyChecker, Violations
from flavorctl.plan.ordering.version_sets import positions

# Unless the scheduler objects, a host gets a class's restrictions before its trait, and loses them after it.
_ADDING_ORDER = ("remove_host", "create_aggregate", "set_metadata", "join_copy", "add_host", "set_traits")
_REMOVING_ORDER = ("set_traits", "remove_host", "leave_copy", "set_metadata", "delete_aggregate", *_ADDING_ORDER)

# Work is counted in requests that are tried, and not timed, so that a plan is the same on every machine.
_TRIES_FOR_A_SEARCH, _TRIES_FOR_A_PLAN = 1000, 10_000
_TRIES_FOR_A_WRITE_IN_A_SEARCH, _TRIES_FOR_A_WRITE_IN_A_PLAN = 4, 15
_ATTEMPTS = 3
_FEW_WRITES = 14
"""So many can be tried in every order."""

NO_HARM = Violations()


class Point(NamedTuple):
    """Where a request has led. An order is the last of its points."""

    previous: "Point | None"
    write: HostWrite | None
    done: int
    possible: int
    """The versions that flavors could have got to safely."""
    harms: Violations
    sweep: int = 0
    """Which pass over the waiting writes made the request. A stage ends best where a pass does."""

    def history(self) -> list["Point"]:
        points = [self]
        while points[-1].previous:
            points.append(points[-1].previous)
        return points[::-1]


class WriteOrder(NamedTuple):
    end: Point
    accepted: Violations = NO_HARM
    """The harms that no order was found to avoid."""


class _OutOfTriesError(Exception):
    pass


class OrderSearch:
    def __init__(self, judge: SafetyChecker, only_at_the_end: int) -> None:
        """`only_at_the_end` are versions that have to wait for all host writes."""
        self._judge, self._versions, self._hosts = judge, judge.versions, judge.hosts
        self._only_at_the_end = only_at_the_end
        self._sweep = self._tries = 0
        self._most_tries = 0
        self._at_start = judge.at(0)

    def safe(self, harms: Violations, done: int, accepted: Violations) -> int:
        waiting = 0 if done == self._hosts.everything else self._only_at_the_end
        return self._versions.all & ~(harms.beyond(accepted) | waiting)

    def _start(self, accepted: Violations = NO_HARM) -> Point:
        return self._widened(Point(None, None, 0, self._versions.old, self._at_start), accepted)

    def _widened(self, point: Point, accepted: Violations) -> Point:
        safe = self.safe(point.harms, point.done, accepted)
        return point._replace(possible=self._versions.reachable_from(point.possible & safe, safe))

    def _tried(self, point: Point, write: HostWrite, bits: int, accepted: Violations) -> Point:
        self._tries += 1
        done = point.done | bits
        return self._widened(Point(point, write, done, point.possible, self._judge.at(done), self._sweep), accepted)

    def _if_safe(self, point: Point, write: HostWrite, bits: int, accepted: Violations) -> Point | None:
        if not bits or write.needs & ~point.done:
            return None
        after = self._tried(point, write, bits, accepted)
        return after if self._versions.has_every_flavor(after.possible) else None

    def _is_finished(self, point: Point) -> bool:
        return point.done == self._hosts.everything and not self._versions.new & ~point.possible

    def plain_order(self) -> WriteOrder | None:
        end = self._add_then_remove(self._start(), self._hosts.writes, NO_HARM)
        return WriteOrder(end) if self._is_finished(end) else None

    def _add_then_remove(self, point: Point, writes: Sequence[HostWrite], accepted: Violations) -> Point:
        """Make every addition that is safe, then every removal, and so on, until nothing more is safe.

        Flavors change over in between. Requests are cut up further only when nothing else can go on.
        """
        adding = sorted((write for write in writes if write.additions), key=lambda w: _ADDING_ORDER.index(w.step.op))
        removing = sorted(writes, key=lambda write: _REMOVING_ORDER.index(write.step.op))
        sweeps: list[tuple[list[HostWrite], Callable[[HostWrite, int], Iterable[int]]]] = [
            (adding, lambda write, done: [write.additions & ~done]),
            (removing, lambda write, done: [write.bits & ~done] if write.bits != write.additions else []),
            (removing, HostWrite.choices),
        ]
        while True:
            before = point
            for waiting, choices in sweeps:
                self._sweep += 1
                waiting[:] = [write for write in waiting if write.bits & ~point.done]
                for write in waiting:
                    safe = (self._if_safe(point, write, bits, accepted) for bits in choices(write, point.done))
                    point = next(filter(None, safe), point)
                if point is not before:
                    break
            else:
                return point

    def best_order(self) -> WriteOrder:
        """A safe order if one is found. Otherwise one with as little harm as the tries allow."""
        writes, start = self._hosts.writes, self._start()
        stuck = self._add_then_remove(start, writes, NO_HARM)
        if self._is_finished(stuck):
            return WriteOrder(stuck)
        self._allow_more_tries()
        if len(writes) > _FEW_WRITES:
            start = self._order_parts_apart(start, stuck)
            writes = [write for write in writes if write.bits & ~start.done]
        with suppress(_OutOfTriesError):
            if end := self._find(start, writes, NO_HARM, self._is_finished):
                return WriteOrder(end)
        return self._least_harmful(start, writes)

    def _allow_more_tries(self) -> None:
        self._most_tries = self._tries + _TRIES_FOR_A_PLAN + _TRIES_FOR_A_WRITE_IN_A_PLAN * len(self._hosts.writes)

    def _order_parts_apart(self, point: Point, stuck: Point) -> Point:
        """Order each independent part of the plan alone, and leave out those for which that fails."""
        parts = self._independent_parts()
        hard = [part for part in parts if any(write.bits & ~stuck.done for write in part)]
        if len(parts) == 1 or not hard:
            return point
        easy = [write for part in parts if part not in hard for write in part]
        point = self._add_then_remove(point, easy, NO_HARM)
        with suppress(_OutOfTriesError):
            for part in hard:
                point = self._find(point, part, NO_HARM, self._shuts_no_flavor_out(point)) or point
        return point

    def _shuts_no_flavor_out(self, start: Point) -> Callable[[Point], bool]:
        """A flavor whose new version has become safe, but is out of its reach, has missed its chance to change."""

        def out_of_reach(point: Point) -> int:
            return self._versions.new & self.safe(point.harms, point.done, NO_HARM) & ~point.possible

        return lambda point: not out_of_reach(point) & ~out_of_reach(start)

    def _independent_parts(self) -> list[list[HostWrite]]:
        """Writes belong together if they name the same node, aggregate or trait, or if one needs another.

        Flavors can tie more together. That costs no safety, as each request is judged for all flavors anyway.
        """
        parts: dict[int, tuple[set[Hashable], list[HostWrite]]] = {}
        part_of: dict[Hashable, int] = {}
        for write in self._hosts.writes:
            step = write.step
            names: set[Hashable] = {*self._hosts.nodes_of[write], *step.locks}
            names.update(step.values if step.op == "set_traits" else ())
            names.update(("part", position) for position in positions(write.bits | write.needs))
            joined = sorted({part_of[name] for name in names if name in part_of}, key=lambda n: len(parts[n][1]))
            number = joined.pop() if joined else write.number
            all_names, members = parts.setdefault(number, (set(), []))
            for other_names, others in map(parts.pop, joined):
                names |= other_names
                members += others
            members.append(write)
            all_names |= names
            part_of |= dict.fromkeys(names, number)
        return [sorted(members, key=lambda write: write.bits) for _, members in parts.values()]

    def _find(
        self, start: Point, writes: Sequence[HostWrite], accepted: Violations, is_good: Callable[[Point], bool]
    ) -> Point | None:
        """Search depth first for an order of these writes. Each further attempt begins with what was left undone."""
        goal = start.done | union(write.bits for write in writes)
        start = self._widened(start, accepted)
        groups = self._alike(writes)
        for _ in range(_ATTEMPTS):
            most_tries = self._tries + _TRIES_FOR_A_SEARCH + _TRIES_FOR_A_WRITE_IN_A_SEARCH * len(writes)
            furthest, seen = start, set()
            branches: list[Iterator[Point]] = [iter([start])]
            while branches and self._tries < most_tries:
                if self._tries > self._most_tries:
                    raise _OutOfTriesError
                if (point := next(branches[-1], None)) is None:
                    branches.pop()
                elif point.done == goal and is_good(point):
                    return point
                elif (point.done, point.possible) not in seen:
                    seen.add((point.done, point.possible))
                    branches.append(self._next_points(point, groups, accepted))
                    furthest = max(furthest, point, key=lambda reached: reached.done.bit_count())
            if not branches and len(groups) == len(writes):  # every order was tried
                break
            undone = {write for write in writes if write.bits & ~furthest.done}
            groups = [sorted(group, key=lambda write: write not in undone) for group in groups]
            groups.sort(key=undone.isdisjoint)
        return None

    def _alike(self, writes: Sequence[HostWrite]) -> list[list[HostWrite]]:
        """In a large plan, the search takes the same write for all hosts that make the same move as one choice."""

        def what(write: HostWrite) -> Hashable:
            step = write.step
            return (step.op, frozenset(step.values.items()) if step.op == "set_traits" else step.name)

        moves: dict[str | None, set[Hashable]] = {}
        for write in writes:
            moves.setdefault(write.step.host, set()).add(what(write))
        groups: dict[Hashable, list[HostWrite]] = {}
        for write in sorted(writes, key=lambda write: (*_ADDING_ORDER, *_REMOVING_ORDER).index(write.step.op)):
            together = write.step.host and len(writes) > _FEW_WRITES
            groups.setdefault((what(write), frozenset(moves[write.step.host])) if together else write, []).append(write)
        return list(groups.values())

    def _next_points(
        self, point: Point, groups: Sequence[Sequence[HostWrite]], accepted: Violations
    ) -> Iterator[Point]:
        """Each way to go on: the same parts of a group's writes, for as many of them as is safe."""
        for group in groups:
            # A choice is shifted down to the write's first part, to compare it between the writes of a group.
            waiting = [(write, min(write.parts)) for write in group if write.bits & ~point.done]
            for choice in dict.fromkeys(
                bits // first for write, first in waiting for bits in write.choices(point.done)
            ):
                after = point
                for write, first in waiting:
                    after = self._if_safe(after, write, choice * first & ~after.done, accepted) or after
                if after is not point:
                    yield after

    def _least_harmful(self, start: Point, writes: Sequence[HostWrite]) -> WriteOrder:
        """Begin with an order that has harms, and search for one without each of them in turn, the worst first."""
        everyone = self._versions.all
        self._allow_more_tries()
        order = self._with_needed_harms(self._pushed_through(start, writes), Violations(everyone, everyone, everyone))

        def improved(accepted: Violations) -> WriteOrder:
            end = self._find(start, writes, accepted, self._is_finished)
            return self._with_needed_harms(end, accepted) if end else order

        with suppress(_OutOfTriesError):
            if order.accepted.intrusion:
                order = improved(Violations(everyone, everyone))
            if order.accepted.stray:
                order = improved(order.accepted._replace(no_host=everyone, stray=0))
            for harm in reversed(Violations._fields) if writes else ():
                for route in self._versions.routes_in(getattr(order.accepted, harm)):
                    if (harmed := getattr(order.accepted, harm)) & self._versions.of(route):
                        order = improved(order.accepted._replace(**{harm: harmed & ~self._versions.of(route)}))
        return order

    def _pushed_through(self, point: Point, writes: Sequence[HostWrite]) -> Point:
        """Add, change over and remove. Where that gets stuck, accept the mildest harm that lets it go on."""
        accepted = NO_HARM
        writes = sorted(writes, key=lambda write: (*_ADDING_ORDER, *_REMOVING_ORDER).index(write.step.op))
        while (point := self._add_then_remove(point, writes, accepted)).done != self._hosts.everything:
            ready = [write for write in writes if write.bits & ~point.done and not write.needs & ~point.done]
            options = [self._accepted_for(point, write, accepted) for write in ready]
            mildest = min(severity for severity, _ in options)
            # While there are tries to spare, accept the harm of one write only: it may clear the way for the others.
            chosen = [harms for severity, harms in options if severity == mildest]
            if self._tries > self._most_tries:
                chosen = [harms for severity, harms in options if severity[:-1] == mildest[:-1]]
            else:
                del chosen[1:]
            accepted = Violations(*map(union, zip(*chosen, strict=True)))
            point = self._widened(point, accepted)
        return point

    def _accepted_for(self, point: Point, write: HostWrite, accepted: Violations) -> tuple[tuple[int, ...], Violations]:
        """The harms that would let the rest of a write go ahead, and first how bad they are."""
        after = self._tried(point, write, write.bits, accepted)
        harmed = self._versions.routes_without(after.possible)
        theirs = union(map(self._versions.of, harmed))
        for intrusion, stray, no_host in ((0, 0, 1), (0, 1, 1), (1, 1, 1)):
            more = Violations(
                *(old | theirs * new for old, new in zip(accepted, (no_host, stray, intrusion), strict=True))
            )
            survivors = self._widened(point, more).possible & self.safe(after.harms, after.done, more)
            if self._versions.has_every_flavor(survivors):
                break
        return (intrusion, stray, len(harmed)), more

    def _with_needed_harms(self, end: Point, accepted: Violations) -> WriteOrder:
        """Keep only those of the accepted harms without which a flavor cannot follow this order."""
        points = end.history()
        for harm in reversed(Violations._fields):
            stricter, possible = accepted._replace(**{harm: 0}), self._versions.old
            for point in points:
                possible = self._widened(point._replace(possible=possible), stricter).possible
            unfinished = self._versions.with_new_in(~possible)
            accepted = accepted._replace(**{harm: getattr(accepted, harm) & unfinished})
        return WriteOrder(end, accepted)
