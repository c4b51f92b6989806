"""The changes between an existing cloud and a desired one, and the steps that make each change."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from typing_extensions import assert_never

from flavorctl.model import Aggregate, Cloud, Flavor, Quotas
from flavorctl.nova.names import fold
from flavorctl.plan.changes import (
    Action,
    AggregateChange,
    Change,
    FlavorChange,
    LimitChange,
    ProviderChange,
    QuotaChange,
    RegisteredLimitChange,
    RegisteredLimitState,
    State,
    TraitChange,
    TraitState,
)
from flavorctl.plan.state import States, needs_replacing
from flavorctl.plan.steps import (
    AddHost,
    AggregateStep,
    CreateAggregate,
    CreateFlavor,
    CreateTrait,
    DeleteAggregate,
    DeleteFlavor,
    FlavorStep,
    Grant,
    JoinPlacementAggregate,
    LeavePlacementAggregate,
    RegisterLimit,
    RemoveHost,
    Revoke,
    SetDescription,
    SetLimits,
    SetMetadata,
    SetQuota,
    SetSpecs,
    SetTraits,
    Step,
    UnsetSpec,
)


def diff(existing: Cloud, desired: Cloud, foreign_members: Collection[str] = ()) -> list[Change]:
    """The changes, sorted by kind and name. `foreign_members` are the aggregates whose hosts another tool manages."""
    before, after = States(existing), States(desired)
    new_traits = (desired.traits or frozenset()) - (existing.traits or frozenset())
    return [
        *(TraitChange(action="create", name=name, after=TraitState()) for name in sorted(new_traits)),
        *_aggregate_changes(before, after, foreign_members),
        *_provider_changes(before, after),
        *_flavor_changes(before, after),
        *_limit_changes(existing.quotas, desired.quotas),
    ]


def _action(old: State | None, new: State | None, must_replace: bool) -> Action:
    if old is None:
        return "create"
    if new is None:
        return "delete"
    return "replace" if must_replace else "update"


def _aggregate_changes(before: States, after: States, foreign_members: Collection[str]) -> Iterator[AggregateChange]:
    for name in sorted({*before.cloud.aggregates, *after.cloud.aggregates}):
        with_hosts = name not in foreign_members
        old, new = before.aggregate(name, with_hosts), after.aggregate(name, with_hosts)
        if old != new:
            # Nova cannot take the zone off an aggregate.
            loses_zone = bool(old and new and old.availability_zone and not new.availability_zone)
            yield AggregateChange(action=_action(old, new, loses_zone), name=name, before=old, after=new)


def _provider_changes(before: States, after: States) -> Iterator[ProviderChange]:
    for name, root in sorted(after.roots.items()):
        if root.uuid and (changed := (root.traits ^ before.roots[name].traits) & after.cloud.owned_traits):
            new = {trait: trait in root.traits for trait in sorted(changed)}
            old = {trait: not present for trait, present in new.items()}
            yield ProviderChange(action="update", name=name, before=old, after=new)


def _flavor_changes(before: States, after: States) -> Iterator[FlavorChange]:
    for name in sorted({*before.cloud.flavors, *after.cloud.flavors}):
        existing, desired = before.cloud.flavors.get(name), after.cloud.flavors.get(name)
        if existing != desired and (old := before.flavor(name)) != (new := after.flavor(name)):
            must_replace = bool(existing and desired and needs_replacing(existing, desired))
            yield FlavorChange(action=_action(old, new, must_replace), name=name, before=old, after=new)


def _limit_changes(existing: Quotas, desired: Quotas) -> Iterator[Change]:
    for name in sorted(desired.registered.keys() - existing.registered.keys()):
        yield RegisteredLimitChange(action="create", name=name, after=RegisteredLimitState(desired.registered[name]))
    for project, quotas in sorted(desired.nova.items()):
        old = existing.nova.get(project, {})
        if new := {name: quota for name, quota in sorted(quotas.items()) if old.get(name) != quota}:
            yield QuotaChange(action="update", name=project, before={name: old.get(name) for name in new}, after=new)
    for project, limits in sorted(desired.limits.items()):
        old = existing.limits.get(project, {})
        if names := [name for name in sorted({*old, *limits}) if old.get(name) != limits.get(name)]:
            before, after = ({name: end.get(name) for name in names} for end in (old, limits))
            yield LimitChange(action="update", name=project, before=before, after=after)


def steps_of(changes: Collection[Change], existing: Cloud, desired: Cloud) -> list[Step]:
    """Each change's steps, in an order that Nova accepts for that object alone."""
    hosts = {node.root.name: node.host for node in existing.nodes}
    steps: list[Step] = []
    for change in changes:
        name = change.name
        match change:
            case FlavorChange():
                steps += flavor_steps(name, existing.flavors.get(name), desired.flavors.get(name))
            case AggregateChange():
                steps += _aggregate_steps(change, existing.aggregates.get(name), desired.aggregates.get(name))
            case TraitChange():
                steps.append(CreateTrait(name))
            case ProviderChange(after=traits):
                steps.append(SetTraits(name, hosts[name], {trait: "" if traits[trait] else None for trait in traits}))
            case RegisteredLimitChange():
                steps.append(RegisterLimit(name, change.after))
            case QuotaChange():
                steps.append(SetQuota(name, change.after))
            case LimitChange():
                steps.append(SetLimits(name, change.after))
            case _:
                assert_never(change)
    return steps


def flavor_steps(name: str, old: Flavor | None, new: Flavor | None) -> list[FlavorStep]:
    """Access is revoked first and granted last, and new specs are set before old ones are unset.

    That way no restriction on the flavor lapses between two steps.
    """
    steps: list[FlavorStep] = []
    if old and (new is None or needs_replacing(old, new)):
        steps.append(DeleteFlavor(name))
        old = None
    if new is None:
        return steps
    if old is None:
        steps.append(CreateFlavor(name, new))
        old = replace(new, extra_specs={}, projects=frozenset())
    changed = {key: value for key, value in sorted(new.extra_specs.items()) if old.extra_specs.get(key) != value}
    dropped = old.extra_specs.keys() - new.extra_specs.keys()
    respelt = {key for key in dropped if fold(key) in map(fold, changed)}  # MySQL cannot hold both spellings
    steps += [Revoke(name, project) for project in sorted(old.projects - new.projects)]
    steps += [UnsetSpec(name, key) for key in sorted(respelt)]
    if changed:
        steps.append(SetSpecs(name, changed))
    steps += [UnsetSpec(name, key) for key in sorted(dropped - respelt)]
    if old.description != new.description:
        steps.append(SetDescription(name, new.description))
    steps += [Grant(name, project) for project in sorted(new.projects - old.projects)]
    return steps


def _aggregate_steps(change: AggregateChange, old: Aggregate | None, new: Aggregate | None) -> list[AggregateStep]:
    name = change.name
    steps: list[AggregateStep] = []
    wrong_in_placement = set(change.before.placement_faults if change.before else ())
    if old and change.action != "update":
        steps += [LeavePlacementAggregate(name, host) for host in sorted(wrong_in_placement - old.hosts)]
        steps += [RemoveHost(name, host) for host in sorted(old.hosts)]
        steps.append(DeleteAggregate(name))
        old, wrong_in_placement = None, set()
    if new is None:
        return steps
    if old is None:
        steps.append(CreateAggregate(name, new.availability_zone))
        old = Aggregate(name, availability_zone=new.availability_zone)
    metadata: dict[str, str | None] = dict.fromkeys(sorted(old.metadata.keys() - new.metadata.keys()))
    metadata |= {key: value for key, value in sorted(new.metadata.items()) if old.metadata.get(key) != value}
    if new.availability_zone != old.availability_zone:
        metadata["availability_zone"] = new.availability_zone
    steps += [RemoveHost(name, host) for host in sorted(old.hosts - new.hosts)]
    steps += [LeavePlacementAggregate(name, host) for host in sorted(wrong_in_placement - old.hosts - new.hosts)]
    if metadata:
        steps.append(SetMetadata(name, metadata))
    steps += [JoinPlacementAggregate(name, host) for host in sorted(wrong_in_placement & old.hosts & new.hosts)]
    steps += [AddHost(name, host) for host in sorted(new.hosts - old.hosts)]
    return steps
