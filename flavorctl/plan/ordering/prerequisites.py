"""What Nova, Placement, Keystone and a rerun demand of the order of writes, whatever the scheduler makes of it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from flavorctl.catalog.pinning import given_traits
from flavorctl.model import Cloud
from flavorctl.nova.names import fold
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.values import Step

ZONE = "availability_zone"

Edge = tuple[int, int]
"""The numbers of two steps, the first of which must end before the second begins."""


class Prerequisites(NamedTuple):
    steps: list[Step]
    needs: dict[int, set[int]]
    """By step number. Each step comes after those that it needs."""
    knots: dict[str, str]
    """The aggregates whose change Nova refuses in any order, with the reason."""


def prerequisites(
    steps: Sequence[Step], declarations: Declarations, existing: Cloud, desired: Cloud, judged: Collection[str]
) -> Prerequisites:
    """For the steps that are not a flavor's. The scheduler has a say in the order of the `judged` aggregates."""
    parted, knots = _with_detours(
        [part for step in steps for part in _zone_apart(step)], declarations, existing, desired
    )
    zones = _Zones(parted, existing, desired)
    servers = existing.servers
    busy = {step.host for step in parted} if servers is None else {server.host for server in servers}
    edges = [*_definitions(parted), *_within_aggregates(parted), *zones.leave_first(knots)]
    edges += [*zones.around_changes(busy, judged), *_withdrawn_traits_first(parted, existing, desired)]
    try:
        return Prerequisites(parted, _sorted(len(parted), [*edges, *zones.join_first(busy, judged)]), knots)
    except CycleError as error:
        joins = [parted[number] for number in error.args[1] if parted[number].op == "add_host"]
        if servers is not None:
            why = "has servers, and would be out of its zone for a moment"
            knots |= {step.name: f"{step.host} {why}" for step in joins if step.host in busy}
        return Prerequisites(parted, _sorted(len(parted), edges), knots)


def _sorted(size: int, edges: Sequence[Edge]) -> dict[int, set[int]]:
    needs: dict[int, set[int]] = {number: set() for number in range(size)}
    for first, then in edges:
        needs[then].add(first)
    return {number: needs[number] for number in TopologicalSorter(needs).static_order()}


def sets_zone(step: Step) -> bool:
    return step.op == "set_metadata" and ZONE in step.values


def _zone_apart(step: Step) -> list[Step]:
    """A zone has to wait for other things than the rest of the metadata does."""
    if not sets_zone(step) or len(step.values) == 1:
        return [step]
    rest = {key: value for key, value in step.values.items() if key != ZONE}
    return [replace(step, values=rest), replace(step, values={ZONE: step.values[ZONE]})]


def _with_detours(
    steps: list[Step], declarations: Declarations, existing: Cloud, desired: Cloud
) -> tuple[list[Step], dict[str, str]]:
    """Two aggregates that share a host each block the other's change of zone, so the host leaves one meanwhile."""
    shared: dict[str, list[str]] = {}
    for step in steps:
        if sets_zone(step) and existing.aggregates[step.name].availability_zone:
            for host in sorted(existing.aggregates[step.name].hosts & desired.aggregates[step.name].hosts):
                shared.setdefault(host, []).append(step.name)
    knots = {}
    for host, names in shared.items():
        # After a kill, a rerun puts the host back only where the catalog manages the members.
        stays, *others = sorted(names, key=lambda name: name not in declarations.foreign_members)
        for name in others:
            if name not in declarations.foreign_members:
                steps += [Step("remove_host", "aggregate", name, host), Step("add_host", "aggregate", name, host)]
            else:
                knots[name] = f"it shares {host} with {stays}, and each blocks the other's change of zone"
    return steps, knots


def _definitions(steps: Sequence[Step]) -> Iterator[Edge]:
    """A trait exists before a provider gets it, and a registered limit before a project's."""
    defined = {step.name: n for n, step in enumerate(steps) if step.op in ("create_trait", "register_limit")}
    for number, step in enumerate(steps):
        if step.op in ("set_traits", "set_limits"):
            yield from ((defined[name], number) for name in (*step.values, *step.limits) if name in defined)


def _within_aggregates(steps: Sequence[Step]) -> Iterator[Edge]:
    """An aggregate is written to after its create and emptied before its delete, which frees its name."""
    created = {step.name: n for n, step in enumerate(steps) if step.op == "create_aggregate"}
    deleted = {step.name: n for n, step in enumerate(steps) if step.op == "delete_aggregate"}
    takers = {fold(name): number for name, number in created.items()}
    yield from ((number, takers[fold(name)]) for name, number in deleted.items() if fold(name) in takers)
    for number, step in enumerate(steps):
        if step.op in ("remove_host", "leave_copy") and step.name in deleted:
            yield number, deleted[step.name]
        elif step.op in ("add_host", "set_metadata") and step.name in created:
            yield created[step.name], number


def _withdrawn_traits_first(steps: Sequence[Step], existing: Cloud, desired: Cloud) -> Iterator[Edge]:
    """A host loses a trait that an aggregate no longer gives before it leaves that aggregate.

    Once it has left, a rerun could not tell that the trait was flavorctl's to take off.
    """
    withdrawn = {name: given_traits(aggregate.metadata) for name, aggregate in existing.aggregates.items()}
    for name in withdrawn.keys() & desired.aggregates.keys():
        withdrawn[name] -= given_traits(desired.aggregates[name].metadata)
    trait_steps: dict[str | None, list[int]] = {}
    for number, step in enumerate(steps):
        if step.op == "set_traits":
            trait_steps.setdefault(step.host, []).append(number)
    for number, step in enumerate(steps):
        for first in trait_steps.get(step.host, ()) if step.op == "remove_host" else ():
            if not withdrawn[step.name].isdisjoint(steps[first].values):
                yield first, number


class _Zones:
    """The steps by which each host enters and leaves a zone (AggregateAPI in Nova's compute/api.py)."""

    def __init__(self, steps: Sequence[Step], existing: Cloud, desired: Cloud) -> None:
        self._steps, self._existing, self._desired = steps, existing, desired
        self.entries: dict[str, list[int]] = {}
        self._exits: dict[str, list[int]] = {}
        leaving = {(step.name, step.host) for step in steps if step.op == "remove_host"}
        for number, step in enumerate(steps):
            hosts = [str(step.host)]
            if sets_zone(step):
                hosts = [host for host in existing.aggregates[step.name].hosts if (step.name, host) not in leaving]
            for op, cloud, crossings in (("add_host", desired, self.entries), ("remove_host", existing, self._exits)):
                if (step.op == op or sets_zone(step)) and self._zone(cloud, number):
                    for host in sorted(hosts):
                        crossings.setdefault(host, []).append(number)

    def _zone(self, cloud: Cloud, number: int) -> str | None:
        return cloud.aggregates[self._steps[number].name].availability_zone

    def _pairs(self, host: str, same_zone: bool) -> Iterator[tuple[int, int]]:
        for entry in self.entries[host]:
            for leave in self._exits.get(host, ()):
                same = self._zone(self._desired, entry) == self._zone(self._existing, leave)
                if leave != entry and same == same_zone:
                    yield leave, entry

    def leave_first(self, knots: Mapping[str, str]) -> Iterator[Edge]:
        """A host is in one zone at most."""
        for host in self.entries:
            yield from (edge for edge in self._pairs(host, False) if self._steps[edge[0]].name not in knots)

    def around_changes(self, busy: Collection[str | None], judged: Collection[str]) -> Iterator[Edge]:
        """Hosts leave before their aggregate's zone changes and join after it, so none passes through a wrong zone."""
        rezoned = {step.name: number for number, step in enumerate(self._steps) if sets_zone(step)}
        zones: dict[str | None, set[str]] = {}
        for aggregate in (*self._existing.aggregates.values(), *self._desired.aggregates.values()) if rezoned else ():
            for host in aggregate.hosts if aggregate.availability_zone else ():
                zones.setdefault(host, set()).add(str(aggregate.availability_zone))
        for number, step in enumerate(self._steps):
            if step.op in ("add_host", "remove_host") and step.name in rezoned:
                only_that = zones.get(step.host) == {self._zone(self._desired, number)}
                if step.host in busy or step.name not in judged or self._zone(self._existing, number) or not only_that:
                    yield (rezoned[step.name], number) if step.op == "add_host" else (number, rezoned[step.name])

    def join_first(self, busy: Collection[str | None], judged: Collection[str]) -> Iterator[Edge]:
        """A host with servers is never out of its zone. Nor is an idle one, where that can hinder nothing else."""
        slow = {step.name for step in self._steps if sets_zone(step)}.union(judged)
        freed = {fold(step.name) for step in self._steps if step.op == "delete_aggregate"}

        def is_slow(number: int) -> bool:
            return self._steps[number].name in slow or fold(self._steps[number].name) in freed

        anchored = {
            host
            for name, old in self._existing.aggregates.items()
            if old.availability_zone and (new := self._desired.aggregates.get(name))
            if new.availability_zone == old.availability_zone
            for host in old.hosts & new.hosts
        }
        for host in (host for host in self.entries if host not in anchored):
            pairs = sorted(self._pairs(host, True), key=lambda pair: (is_slow(pair[1]), pair))
            # One of the aggregates that it leaves has to hold it until one of those that it joins does.
            for leave, entry in pairs[:1]:
                if host in busy or not (is_slow(entry) or self._steps[leave].name in judged):
                    yield entry, leave


def claims(steps: Mapping[str, Sequence[Step]], existing: Cloud) -> dict[str, set[str]]:
    """Each flavor that takes a name or id, with the flavors whose deletes free those."""
    freed: dict[tuple[str, str], set[str]] = {}
    for name, own in steps.items():
        if own[0].op == "delete_flavor":
            for claim in (("name", fold(name)), ("id", fold(str(existing.flavors[name].id)))):
                freed.setdefault(claim, set()).add(name)
    found = {}
    for name, own in steps.items() if freed else ():
        for flavor in (step.flavor for step in own if step.flavor):
            wanted = (("name", fold(name)), ("id", fold(flavor.id or "")))
            if givers := {giver for claim in wanted for giver in freed.get(claim, ())} - {name}:
                found[name] = givers
    return found
