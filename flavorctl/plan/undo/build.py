"""Make a plan from the record of an apply and the state of a cloud."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from flavorctl.catalog.expected_cloud import check_same_cloud
from flavorctl.catalog.on_cloud import release_on
from flavorctl.errors import RefusedError
from flavorctl.model import Cloud
from flavorctl.nova.names import fold
from flavorctl.nova.releases import find_release
from flavorctl.phrases import count, listing
from flavorctl.plan.assertions import refuse_undo_that_breaks_assertions
from flavorctl.plan.assumptions import with_class_hardware
from flavorctl.plan.build import ServerReader, plan_changes, with_needed_servers
from flavorctl.plan.changes import AggregateChange, Change
from flavorctl.plan.diff import diff
from flavorctl.plan.guards import with_fixes_for_an_undo
from flavorctl.plan.inferring import inferred_declarations
from flavorctl.plan.preflight import zones_in_use
from flavorctl.plan.saved import refuse_changes_to_other_services
from flavorctl.plan.undo.later_changes import LaterChanges
from flavorctl.plan.undo.node_classes import declarations_for_undo
from flavorctl.plan.undo.record import RecordedApply
from flavorctl.plan.undo.restoring import restored_cloud
from flavorctl.plan.unfinished import Unfinished, resume_named
from flavorctl.plan.values import Plan, UndoneApply
from flavorctl.rules.quotas import LIMITS_HIDDEN

_MAX_REASONS = 20
_NOTE_ON_PRESUMED_SETTINGS = (
    "the record lacks its catalog's classes and settings, so the undo is ordered and judged under presumed ones: "
    "those that the cloud's aggregates and flavors suggest"
)


def build_undo_plan(
    record: RecordedApply,
    existing: Cloud,
    *,
    allowed: Iterable[str] = (),
    unfinished: Unfinished | None = None,
    with_servers: ServerReader | None = None,
) -> Plan:
    """Raises RefusedError if an object has changed since the apply, or if Nova would refuse to take one back."""
    check_same_cloud("the record", record.auth_url, record.region, existing.auth_url, existing.region)
    _refuse_unknown_quotas(record, existing)
    names = {kind: {change.name for change in record.begun if change.kind == kind} for kind in ("flavor", "aggregate")}
    resumed = resume_named(names["flavor"], names["aggregate"], existing, unfinished)
    later = LaterChanges(record, resumed.cloud, resumed.settled.get("aggregates", ()))
    recorded, notes = _changes_to_undo(record, later)
    desired, notes_on_restoring = restored_cloud(record, recorded, resumed.cloud, later)

    release = release_on(existing, find_release(record.release))
    applied = record.declarations or inferred_declarations(existing, release, record.unmanaged.get("flavors", ()))
    declarations = declarations_for_undo(applied, recorded, existing, desired)
    declarations = replace(declarations, scheduler=replace(declarations.scheduler, nova=release.nova))
    changes = diff(existing, desired, declarations.foreign_members)
    existing, desired = with_needed_servers(existing, changes, with_servers), with_class_hardware(declarations, desired)
    _refuse_if_any([*_taken_names_and_ids(changes, desired), *_refused_zone_changes(changes, existing, desired)])
    plan, zone_cycles = plan_changes(changes, declarations, release, existing, desired, resumed)
    _refuse_if_any([f"aggregate {name} cannot change in any order, as {why}" for name, why in zone_cycles.items()])
    refuse_changes_to_other_services(plan, existing)
    notes += refuse_undo_that_breaks_assertions(applied, existing, declarations, desired)

    undoes = UndoneApply(
        record.path,
        is_redo=record.undoes is not None and not record.undoes.is_redo,
        settings_presumed=record.declarations is None or bool(record.undoes and record.undoes.settings_presumed),
    )
    notes += [_NOTE_ON_PRESUMED_SETTINGS] * undoes.settings_presumed
    return replace(
        plan,
        guards=with_fixes_for_an_undo(plan.guards),
        allowed=frozenset(allowed),
        notes=(*notes, *notes_on_restoring, *plan.notes),
        unmanaged_keys=record.unmanaged_keys,
        catalog=record.catalog,
        undoes=undoes,
    )


def _changes_to_undo(record: RecordedApply, later: LaterChanges) -> tuple[list[Change], list[str]]:
    """Return the changes that may have reached the cloud, and notes on how far the apply got."""
    changes, changed_since, notes = [], [], []
    for change in record.begun:
        subject = f"{change.kind.replace('_', ' ')} {record.project_names.get(change.name, change.name)}"
        if not (phrases := later.of(change)):
            changes.append(change)
        elif change.action == "create" and record.steps is not None and "done" not in record.statuses(change):
            notes.append(f"{subject} stays: the apply failed to create it, and the one in the cloud is another")
        else:
            more = [f"{count(len(phrases) - 5, 'more difference')}"] * (len(phrases) > 5)
            changed_since.append(f"{subject}: {'; '.join([*phrases[:5], *more])}")
    if changed_since:
        message = f"nothing can be undone, because of what has changed since the apply of {record.started}"
        fix = "undo the later applies first, newest first, and take back any change that was made by hand"
        raise RefusedError(_with_reasons(message, changed_since), f"{fix}; or revert the catalog and apply that")
    if record.steps is None:
        notes.append("the apply did not record its end, so all that it planned is compared with the cloud")
    elif not_begun := len(record.changes) - len(record.begun):
        notes.append(f"the apply did not begin {not_begun:,} of its {count(len(record.changes), 'change')}")
    return changes, notes


def _with_reasons(message: str, reasons: Sequence[str]) -> str:
    more = [f"and {len(reasons) - _MAX_REASONS:,} more"] * (len(reasons) > _MAX_REASONS)
    return "\n".join([message, *reasons[:_MAX_REASONS], *more])


def _refuse_if_any(reasons: Sequence[str]) -> None:
    if reasons:
        fix = "remove the cause and try again; or change the catalog, and apply that"
        raise RefusedError(_with_reasons("nothing can be undone, because", reasons), fix)


def _refuse_unknown_quotas(record: RecordedApply, cloud: Cloud) -> None:
    projects: Mapping[str, set[str]] = {
        kind: {change.name for change in record.begun if change.kind == kind} & cloud.projects.keys()
        for kind in ("quota", "limit")
    }
    if hidden := projects["limit"] & cloud.quotas.hidden:
        labels = listing(cloud.projects[project].name for project in hidden)
        raise RefusedError(f"Keystone does not show these credentials the limits of {labels}", LIMITS_HIDDEN.fix)
    if unread := projects["quota"] - cloud.quotas.nova.keys():
        labels = listing(cloud.projects[project].name for project in unread)
        raise RefusedError(f"the snapshot lacks the quotas of {labels}", "plan the undo on the cloud itself")


def _taken_names_and_ids(changes: Sequence[Change], desired: Cloud) -> Iterator[str]:
    """Something that the record does not know may have taken the name or id that an object is to get back."""
    owners: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for name, flavor in desired.flavors.items():
        owners["flavor", "name", fold(name)].add(name)
        owners["flavor", "id", fold(str(flavor.id))].add(name)
    for name in desired.aggregates:
        owners["aggregate", "name", fold(name)].add(name)
    created = {(change.kind, change.name) for change in changes if change.action in ("create", "replace")}
    for (kind, field, _), names in owners.items():
        for name in sorted(names) if len(names) > 1 else ():
            if (kind, name) in created:
                yield f"the {field} of {kind} {name} now belongs to {listing(names - {name})}"


def _refused_zone_changes(changes: Sequence[Change], existing: Cloud, desired: Cloud) -> Iterator[str]:
    yield from (f"aggregate {name}: {why}" for name, why in zones_in_use(changes, existing, desired).items())
    zones_by_host: dict[str, set[str]] = defaultdict(set)
    for aggregate in desired.aggregates.values():
        for host in aggregate.hosts if aggregate.availability_zone else ():
            zones_by_host[host].add(str(aggregate.availability_zone))
    for change in changes:
        if not (isinstance(change, AggregateChange) and change.after):
            continue
        hosts = desired.aggregates[change.name].hosts
        if change.after.availability_zone and (taken := [host for host in hosts if len(zones_by_host[host]) > 1]):
            yield f"aggregate {change.name} would put {listing(taken)} in a second zone"
        if change.action == "replace" and change.after.hosts is None and hosts:
            yield f"aggregate {change.name} has to be rebuilt to lose its zone, and another tool manages its members"
