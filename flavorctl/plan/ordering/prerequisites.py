"""Find the steps that must come before others, whatever the scheduler does.

Nova, Placement and Keystone refuse some requests until others are done. Some orders would also keep a rerun from
finishing an interrupted apply. Steps are known by their numbers, which are their positions in `Prerequisites.steps`.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from flavorctl.catalog.pinning import given_traits
from flavorctl.model import Cloud
from flavorctl.nova.metadata import ZONE_KEY
from flavorctl.nova.names import fold
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.steps import (
    AddHost,
    CreateAggregate,
    CreateFlavor,
    CreateTrait,
    DeleteAggregate,
    DeleteFlavor,
    LeavePlacementAggregate,
    RegisterLimit,
    RemoveHost,
    SetLimits,
    SetMetadata,
    SetTraits,
    Step,
    host_of,
)

Dependency = tuple[int, int]
"""The numbers of two steps. The first must end before the second begins."""


class Prerequisites(NamedTuple):
    steps: list[Step]
    """The steps that were given, with those that a change of zone needs in addition."""
    needs: dict[int, set[int]]
    """Each step with the steps that must come before it. The keys are in an order that respects this."""
    zone_cycles: dict[str, str]
    """The aggregates whose change Nova refuses in any order, each with the reason."""


def find_prerequisites(
    steps: Sequence[Step],
    declarations: Declarations,
    existing: Cloud,
    desired: Cloud,
    affecting_flavors: Collection[str],
) -> Prerequisites:
    """`steps` are all but the flavors' steps. The search may delay writes to the aggregates in `affecting_flavors`."""
    steps = [piece for step in steps for piece in _with_zone_split_off(step)]
    detours, zone_cycles = _detours_for_shared_hosts(steps, declarations, existing, desired)
    steps += detours
    if existing.servers is None:  # Any host may have servers.
        hosts_with_servers = set(map(host_of, steps))
    else:
        hosts_with_servers = {server.host for server in existing.servers}
    zones = _ZoneMoves(steps, existing, desired, hosts_with_servers, affecting_flavors)
    dependencies = [
        *_defined_before_use(steps),
        *_aggregate_life_cycle(steps),
        *zones.leave_before_joining_another_zone(zone_cycles),
        *zones.move_hosts_around_a_change_of_zone(),
        *_withdraw_traits_before_leaving(steps, existing, desired),
    ]
    try:
        needs = _sorted_needs(len(steps), [*dependencies, *zones.join_before_leaving_the_same_zone()])
    except CycleError as error:
        for step in (steps[number] for number in error.args[1]):
            if isinstance(step, AddHost) and existing.servers is not None and step.host in hosts_with_servers:
                zone_cycles[step.name] = f"{step.host} has servers, and would be out of its zone for a moment"
        needs = _sorted_needs(len(steps), dependencies)
    return Prerequisites(steps, needs, zone_cycles)


def _sorted_needs(step_count: int, dependencies: Sequence[Dependency]) -> dict[int, set[int]]:
    needs: dict[int, set[int]] = {number: set() for number in range(step_count)}
    for first, then in dependencies:
        needs[then].add(first)
    return {number: needs[number] for number in TopologicalSorter(needs).static_order()}


def _sets_zone(step: Step) -> bool:
    return isinstance(step, SetMetadata) and ZONE_KEY in step.values


def _with_zone_split_off(step: Step) -> list[Step]:
    """A change of zone has other prerequisites than the rest of the metadata, so it becomes a step of its own."""
    if not isinstance(step, SetMetadata) or ZONE_KEY not in step.values or len(step.values) == 1:
        return [step]
    rest = {key: value for key, value in step.values.items() if key != ZONE_KEY}
    return [SetMetadata(step.name, rest), SetMetadata(step.name, {ZONE_KEY: step.values[ZONE_KEY]})]


def _detours_for_shared_hosts(
    steps: Sequence[Step], declarations: Declarations, existing: Cloud, desired: Cloud
) -> tuple[list[Step], dict[str, str]]:
    """Two aggregates that share a host each block the other's change of zone, so the host leaves one and comes back.

    Return those extra steps, and the aggregates for which no such detour is possible.
    """
    aggregates_by_host: dict[str, list[str]] = {}
    for step in steps:
        if _sets_zone(step) and existing.aggregates[step.name].availability_zone:
            for host in sorted(existing.aggregates[step.name].hosts & desired.aggregates[step.name].hosts):
                aggregates_by_host.setdefault(host, []).append(step.name)
    detours: list[Step] = []
    zone_cycles = {}
    for host, names in aggregates_by_host.items():
        # If the apply is interrupted, a rerun puts the host back only where the catalog manages the members.
        stays_in, *others = sorted(names, key=lambda name: name not in declarations.foreign_members)
        for name in others:
            if name in declarations.foreign_members:
                zone_cycles[name] = f"it shares {host} with {stays_in}, and each blocks the other's change of zone"
            else:
                detours += [RemoveHost(name, host), AddHost(name, host)]
    return detours, zone_cycles


def _defined_before_use(steps: Sequence[Step]) -> Iterator[Dependency]:
    """A trait is created before a provider gets it, and a limit is registered before a project gets it."""
    defined = {step.name: number for number, step in enumerate(steps) if isinstance(step, CreateTrait | RegisterLimit)}
    for number, step in enumerate(steps):
        if isinstance(step, SetTraits | SetLimits):
            used = step.values if isinstance(step, SetTraits) else step.limits
            yield from ((defined[name], number) for name in used if name in defined)


def _aggregate_life_cycle(steps: Sequence[Step]) -> Iterator[Dependency]:
    """An aggregate is filled after its create and emptied before its delete. Only then can its name be reused."""
    created = {step.name: number for number, step in enumerate(steps) if isinstance(step, CreateAggregate)}
    deleted = {step.name: number for number, step in enumerate(steps) if isinstance(step, DeleteAggregate)}
    created_by_folded_name = {fold(name): number for name, number in created.items()}
    for name, number in deleted.items():
        if fold(name) in created_by_folded_name:
            yield number, created_by_folded_name[fold(name)]
    for number, step in enumerate(steps):
        if isinstance(step, RemoveHost | LeavePlacementAggregate) and step.name in deleted:
            yield number, deleted[step.name]
        elif isinstance(step, AddHost | SetMetadata) and step.name in created:
            yield created[step.name], number


def _withdraw_traits_before_leaving(steps: Sequence[Step], existing: Cloud, desired: Cloud) -> Iterator[Dependency]:
    """A host loses a trait that an aggregate no longer gives before it leaves that aggregate.

    Once the host has left, a rerun could not tell that flavorctl gave it the trait, and would leave the trait on.
    """
    withdrawn = {name: given_traits(aggregate.metadata) for name, aggregate in existing.aggregates.items()}
    for name in withdrawn.keys() & desired.aggregates.keys():
        withdrawn[name] -= given_traits(desired.aggregates[name].metadata)
    trait_steps_by_host: dict[str, list[tuple[int, SetTraits]]] = {}
    for number, step in enumerate(steps):
        if isinstance(step, SetTraits):
            trait_steps_by_host.setdefault(step.host, []).append((number, step))
    for number, step in enumerate(steps):
        if isinstance(step, RemoveHost):
            for first, trait_step in trait_steps_by_host.get(step.host, ()):
                if not withdrawn[step.name].isdisjoint(trait_step.values):
                    yield first, number


class _ZoneMoves:
    """Orders the steps by which hosts enter and leave zones, to satisfy AggregateAPI in Nova's compute/api.py."""

    def __init__(
        self,
        steps: Sequence[Step],
        existing: Cloud,
        desired: Cloud,
        hosts_with_servers: Collection[str | None],
        affecting_flavors: Collection[str],
    ) -> None:
        self._steps, self._existing, self._desired = steps, existing, desired
        self._hosts_with_servers, self._affecting_flavors = hosts_with_servers, affecting_flavors
        self._zone_steps = {step.name: number for number, step in enumerate(steps) if _sets_zone(step)}
        self._entries: dict[str, list[int]] = {}
        """For each host, the steps that put it in a zone."""
        self._exits: dict[str, list[int]] = {}
        leaving = {(step.name, step.host) for step in steps if isinstance(step, RemoveHost)}
        for number, step in enumerate(steps):
            if isinstance(step, AddHost | RemoveHost):
                hosts = [step.host]
            elif _sets_zone(step):  # This moves every host that stays from the old zone to the new one.
                hosts = sorted(
                    host for host in existing.aggregates[step.name].hosts if (step.name, host) not in leaving
                )
            else:
                continue
            for host in hosts:
                if not isinstance(step, RemoveHost) and self._new_zone(number):
                    self._entries.setdefault(host, []).append(number)
                if not isinstance(step, AddHost) and self._old_zone(number):
                    self._exits.setdefault(host, []).append(number)

    def _old_zone(self, number: int) -> str | None:
        return self._existing.aggregates[self._steps[number].name].availability_zone

    def _new_zone(self, number: int) -> str | None:
        return self._desired.aggregates[self._steps[number].name].availability_zone

    def _exits_and_entries(self, host: str, same_zone: bool) -> Iterator[tuple[int, int]]:
        for entry in self._entries[host]:
            for departure in self._exits.get(host, ()):
                if departure != entry and (self._new_zone(entry) == self._old_zone(departure)) == same_zone:
                    yield departure, entry

    def leave_before_joining_another_zone(self, zone_cycles: Collection[str]) -> Iterator[Dependency]:
        """Nova lets a host be in one zone at most."""
        for host in self._entries:
            for departure, entry in self._exits_and_entries(host, same_zone=False):
                if self._steps[departure].name not in zone_cycles:
                    yield departure, entry

    def move_hosts_around_a_change_of_zone(self) -> Iterator[Dependency]:
        """Hosts leave before their aggregate's zone changes and join after it, so none passes through a wrong zone."""
        if not self._zone_steps:
            return
        zones_by_host: dict[str, set[str]] = {}
        for aggregate in (*self._existing.aggregates.values(), *self._desired.aggregates.values()):
            if zone := aggregate.availability_zone:
                for host in aggregate.hosts:
                    zones_by_host.setdefault(host, set()).add(zone)
        for number, step in enumerate(self._steps):
            if isinstance(step, AddHost | RemoveHost) and step.name in self._zone_steps:
                # If the aggregate gets its first zone, an idle host that has no other zone at either end may move at
                # any time. That freedom is of use only if the search has to place the move.
                is_free = (
                    step.host not in self._hosts_with_servers
                    and step.name in self._affecting_flavors
                    and not self._old_zone(number)
                    and zones_by_host.get(step.host) == {self._new_zone(number)}
                )
                if not is_free:
                    zone_step = self._zone_steps[step.name]
                    yield (zone_step, number) if isinstance(step, AddHost) else (number, zone_step)

    def join_before_leaving_the_same_zone(self) -> Iterator[Dependency]:
        """A host with servers is never out of its zone. Nor is an idle host, if that cannot hold up other steps."""
        freed_names = {fold(step.name) for step in self._steps if isinstance(step, DeleteAggregate)}

        def may_have_to_wait(number: int) -> bool:
            name = self._steps[number].name
            return name in self._zone_steps or name in self._affecting_flavors or fold(name) in freed_names

        held_by_another_aggregate = {
            host
            for name, old in self._existing.aggregates.items()
            if old.availability_zone and (new := self._desired.aggregates.get(name))
            if new.availability_zone == old.availability_zone
            for host in old.hosts & new.hosts
        }
        for host in self._entries:
            if host in held_by_another_aggregate or not (pairs := list(self._exits_and_entries(host, same_zone=True))):
                continue
            # It is enough that one aggregate which the host leaves holds it until it has joined one other.
            departure, entry = min(pairs, key=lambda pair: (may_have_to_wait(pair[1]), pair))
            holds_up_others = may_have_to_wait(entry) or self._steps[departure].name in self._affecting_flavors
            if host in self._hosts_with_servers or not holds_up_others:
                yield entry, departure


def awaited_deletes(flavor_jobs: Mapping[str, Sequence[Step]], existing: Cloud) -> dict[str, set[str]]:
    """Return each flavor that takes the name or id of others, with those others, which have to be deleted first."""
    freed_by: dict[tuple[str, str], set[str]] = {}
    for name, steps in flavor_jobs.items():
        if isinstance(steps[0], DeleteFlavor):
            for identifier in (("name", fold(name)), ("id", fold(str(existing.flavors[name].id)))):
                freed_by.setdefault(identifier, set()).add(name)
    awaited = {}
    for name, steps in flavor_jobs.items() if freed_by else ():
        for flavor in (step.flavor for step in steps if isinstance(step, CreateFlavor)):
            wanted = (("name", fold(name)), ("id", fold(flavor.id or "")))
            if others := {other for identifier in wanted for other in freed_by.get(identifier, ())} - {name}:
                awaited[name] = others
    return awaited
