"""Plan the new catalog on the cloud that the old one describes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from typing import NamedTuple

import msgspec

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.on_cloud import declared_release, with_release
from flavorctl.catalog.selectors import with_members
from flavorctl.findings import Finding
from flavorctl.phrases import listing
from flavorctl.plan.assumptions import clouds_before_and_after
from flavorctl.plan.between_catalogs import notes
from flavorctl.plan.between_catalogs.clouds import NamedNodes, cloud_of_old, named_nodes
from flavorctl.plan.between_catalogs.members import PresumedMembers, presume_members
from flavorctl.plan.between_catalogs.values import CatalogDiff
from flavorctl.plan.build import build_plan
from flavorctl.plan.changes import Change
from flavorctl.plan.declarations import declarations_of
from flavorctl.plan.effect import changes_hosts, placement_effect
from flavorctl.plan.guards import unchecked_server_notes
from flavorctl.plan.people.access import access_changes
from flavorctl.plan.people.classes import match_classes
from flavorctl.plan.people.values import AccessChange, ProjectGroup
from flavorctl.plan.values import Effect, Guard, Plan


class _Comparison(NamedTuple):
    plan: Plan
    findings: list[Finding]
    nodes: NamedNodes


def diff_catalogs(
    old: Catalog | None, new: Catalog, errors_of_old: Sequence[Finding] = ()
) -> tuple[CatalogDiff, list[Finding]]:
    """Return the changes, and findings for whatever would make apply fail.

    `old` is None if there was no catalog. It may have faults, and what could be read of it is then used.
    """
    faults = tuple(notes.on_faults_of_old(old, errors_of_old))
    old = old or replace(new, flavors={}, new_names={}, aggregates={}, node_classes={}, host_traits={}, quotas=())
    old, new = _with_release_of(new, old), _with_release_of(old, new)
    members = presume_members(old, new)
    plan, findings, nodes = _compare(old, new, members)
    if members.possible and (plan.changes or nodes.hosts_with_changed_hardware or notes.changed_settings(old, new)):
        # Such an aggregate may hold anything from none to all of these hosts. Only what holds for both is certain.
        other = _compare(old, new, members.with_all_possible()).plan
        guards = _either_guards(plan.guards, other.guards, f", depending on the members of {listing(members.possible)}")
        plan = replace(plan, placement=tuple(_agreed_effects(plan.placement, other.placement)), guards=guards)
        plan = _with_access(plan, _agreed_access(plan.people.access, other.people.access))
    unknown_changes = tuple(notes.on_changes_that_need_the_cloud(old, new))
    all_notes = (*faults, *unknown_changes, *notes.on_settings(old, new))
    assumptions: tuple[str, ...] = (notes.NO_CLOUD,)
    if plan.changes or plan.placement or nodes.hosts_with_changed_hardware or unknown_changes:
        all_notes += tuple(notes.on_hosts(old, new, nodes))
        assumptions = (*notes.on_assumed_hosts(old, new, nodes, members), *notes.on_changes(plan.changes), *assumptions)
        if plan.placement or changes_hosts(plan.changes):  # Only then may the text have a name in <> to explain.
            all_notes += tuple(notes.on_unknown_members(members))
        else:
            assumptions = (*notes.on_unknown_members(members), *assumptions)
    changes = tuple(map(_with_note_on_pruning, plan.changes))
    people = replace(plan.people, all_projects=None)
    plan = replace(plan, changes=changes, stages=(), people=people, notes=(*all_notes, *assumptions, *plan.notes))
    values = {each.name: getattr(plan, each.name) for each in fields(Plan)}
    return CatalogDiff(**values, may_change_more=bool(unknown_changes), assumptions=assumptions), findings


def _with_release_of(other: Catalog, catalog: Catalog) -> Catalog:
    """A catalog that declares no release has the cloud's, which the other catalog may tell."""
    if declared_release(catalog) or not declared_release(other):
        return catalog
    return with_release(catalog, other.release)


def _compare(old: Catalog, new: Catalog, members: PresumedMembers) -> _Comparison:
    """The changes and guards are those that apply would find, which knows only the new hardware and settings."""
    old, new = with_members(old, members.old), with_members(new, members.new)
    nodes = named_nodes(old, new)
    existing = cloud_of_old(old, new, nodes.new)
    plan, findings = build_plan(new, existing, prune=True)
    on_snapshots = set(unchecked_server_notes(plan.changes, existing))
    plan = replace(plan, notes=tuple(note for note in plan.notes if note not in on_snapshots))
    config_before = old.scheduler if notes.changed_settings(old, new) else None
    if config_before or nodes.hosts_with_changed_hardware:
        declarations, desired = declarations_of(new), desired_cloud(new, existing, prune=True)
        before, after = clouds_before_and_after(declarations, cloud_of_old(old, new, nodes.old), desired)
        flavors, classes = {*before.flavors, *after.flavors}, match_classes(declarations.node_classes, before, after)
        effect = placement_effect(declarations, flavors, before, after, config_before)
        plan = _with_access(plan, access_changes(flavors, classes, before, after, new.scheduler, config_before))
        plan = replace(plan, placement=tuple(effect.effects))
    return _Comparison(plan, findings, nodes)


def _with_access(plan: Plan, changes: Iterable[AccessChange]) -> Plan:
    return replace(plan, people=replace(plan.people, access=tuple(changes)))


def _agreed_access(first: Sequence[AccessChange], second: Sequence[AccessChange]) -> Iterator[AccessChange]:
    """A project's gain or loss stands if both lists have it, and otherwise depends on the members."""
    nobody = ProjectGroup()
    one, other = ({replace(each, projects=nobody): each.projects for each in changes} for changes in (first, second))
    by_subject: dict[AccessChange, list[AccessChange]] = {}
    for each in one | other:
        by_subject.setdefault(replace(each, undecided="members"), []).append(each)
    for subject in sorted(by_subject, key=lambda each: (each.kind, each.name, each.change)):
        disputed = nobody
        for each in by_subject[subject]:
            in_one, in_other = one.get(each, nobody), other.get(each, nobody)
            if agreed := in_one & in_other:
                yield replace(each, projects=agreed)
            disputed |= (in_one | in_other) & ~agreed
        if disputed:
            yield replace(subject, projects=disputed)


def _agreed_effects(first: Sequence[Effect], second: Sequence[Effect]) -> Iterator[Effect]:
    """A host is gained or lost only if both lists say so, and is undecided if only one does."""
    by_flavor = [{effect.flavor: effect for effect in effects} for effects in (first, second)]
    for name, effect in sorted((by_flavor[1] | by_flavor[0]).items()):
        # Where a flavor is in only one list, it may have all of those hosts both before and after.
        most = max((effect.hosts_before or 0) + len(effect.gained), effect.hosts_after or 0)
        one, other = (effects.get(name, Effect(name, hosts_before=most, hosts_after=most)) for effects in by_flavor)
        gained, lost = set(one.gained).intersection(other.gained), set(one.lost).intersection(other.lost)
        undecided = {*one.gained, *one.lost, *one.undecided, *other.gained, *other.lost, *other.undecided}
        yield replace(
            one if one.opened else other,
            gained=tuple(sorted(gained)),
            lost=tuple(sorted(lost)),
            undecided=tuple(sorted(undecided - gained - lost)),
            hosts_before=None if effect.hosts_before is None else max(one.hosts_before or 0, other.hosts_before or 0),
            hosts_after=None if effect.hosts_after is None else max(one.hosts_after or 0, other.hosts_after or 0),
        )


def _either_guards(first: Sequence[Guard], second: Sequence[Guard], condition: str) -> tuple[Guard, ...]:
    """A guard that only one of the lists has gets the condition. One that differs only in its hosts is shown once."""
    in_first = {(guard.flag, guard.flavors) for guard in first}
    guards = [*first, *(guard for guard in second if (guard.flag, guard.flavors) not in in_first)]
    return tuple(
        guard
        if guard in first and guard in second
        else msgspec.structs.replace(guard, message=guard.message + condition)
        for guard in guards
    )


def _with_note_on_pruning(change: Change) -> Change:
    if change.action != "delete":
        return change
    return msgspec.structs.replace(change, notes=(notes.NEEDS_PRUNE, *change.notes))
