"""Edit a draft of the catalog until it says what the cloud has, and keep only the edits that change nothing else."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from flavorctl.catalog.declared import Catalog, DeclaredAggregate, DeclaredFlavor
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.editing import Draft, file_of
from flavorctl.catalog.on_cloud import on_cloud
from flavorctl.catalog.roots import files_shared_with_others
from flavorctl.errors import RefusedError
from flavorctl.findings import Finding
from flavorctl.importers.adopt.entries import ProjectSpelling
from flavorctl.importers.adopt.existing_faults import ExistingFault, as_faults, findings_of, narrowest_entries
from flavorctl.importers.adopt.ignore_entries import IgnoreKey, IgnoreOwner, ignore_field
from flavorctl.importers.adopt.run import changes_nova, placement_repairs, without_void_grants
from flavorctl.importers.into.aggregates import add_aggregate, change_aggregate
from flavorctl.importers.into.editor import CatalogEditor, WantedValues
from flavorctl.importers.into.flavors import FlavorWriter
from flavorctl.importers.into.selection import CloudObject, LeftOut, is_named, select
from flavorctl.model import Cloud
from flavorctl.phrases import listing
from flavorctl.plan.changes import AggregateChange, FlavorChange, ProviderChange, TraitChange, differences
from flavorctl.plan.diff import diff
from flavorctl.plan.unfinished import Unfinished
from flavorctl.rules.names import NAME_COLLISION

# A round adds an entry, changes its node class or projects, or writes the rest.
_MOST_ROUNDS = 4
_BY_HAND = "edit the catalog by hand, and read its plan"


@dataclass(frozen=True, slots=True)
class Acceptance:
    draft: Draft
    added: Mapping[CloudObject, Path]
    """Each new entry's file."""
    changed: Mapping[CloudObject, FlavorChange | AggregateChange]
    """What a plan would have changed in the cloud before the edit."""
    left: Sequence[LeftOut]
    refused: Sequence[LeftOut]
    """They were chosen, but cannot be written safely."""
    faults: Sequence[ExistingFault]
    pending: Sequence[str]
    """What the next plan still changes, because no catalog can say it."""


@dataclass(frozen=True)
class _Version:
    """The catalog as one draft has it, laid over the cloud."""

    root: Path
    draft: Draft
    cloud: Cloud
    shared: frozenset[Path]
    ignored: tuple[Finding, ...] = ()

    @cached_property
    def catalog(self) -> Catalog:
        catalog = self.draft.load(self.root)
        if catalog.findings:
            raise RefusedError(f"the edited catalog would not load: {catalog.findings[0].message}", _BY_HAND)
        return on_cloud(self.cloud, catalog)

    @cached_property
    def desired(self) -> Cloud:
        return desired_cloud(self.catalog, self.cloud)

    @cached_property
    def plan(self) -> tuple[dict[CloudObject, FlavorChange | AggregateChange], set[str]]:
        """The changes to flavors and aggregates, and a phrase for each change to a trait."""
        changes: dict[CloudObject, FlavorChange | AggregateChange] = {}
        traits = set()
        for change in diff(self.cloud, self.desired):
            if isinstance(change, FlavorChange):
                changes[CloudObject("flavor", change.name)] = change
            elif isinstance(change, AggregateChange) and changes_nova(change):
                changes[CloudObject("aggregate", change.name)] = change
            elif isinstance(change, TraitChange):
                traits.add(f"create the trait {change.name}")
            elif isinstance(change, ProviderChange):
                for trait, has_it in change.after.items():
                    traits.add(f"put {trait} on {change.name}" if has_it else f"take {trait} off {change.name}")
        return changes, traits

    @property
    def changes(self) -> dict[CloudObject, FlavorChange | AggregateChange]:
        return self.plan[0]

    @cached_property
    def findings(self) -> list[Finding]:
        return findings_of(self.catalog, self.cloud)

    def declared(self, one: CloudObject) -> DeclaredFlavor | DeclaredAggregate:
        return self.catalog.flavors[one.name] if one.kind == "flavor" else self.catalog.aggregates[one.name]

    def editor(self) -> CatalogEditor:
        return CatalogEditor(self.catalog, self.draft, self.shared)


class _RefusedObjectsError(Exception):
    """Unlike a RefusedError, this knows which of the objects are at fault."""

    def __init__(self, reasons: Mapping[CloudObject, RefusedError]) -> None:
        self.reasons = reasons


def import_into(
    catalog: Catalog,
    cloud: Cloud,
    flavor_globs: Sequence[str],
    aggregate_globs: Sequence[str],
    unfinished: Unfinished,
    include_roots: Sequence[Path] = (),
) -> Acceptance:
    """Make the edits in a draft, and save nothing."""
    draft = Draft(include_roots=include_roots).with_files(catalog.files)
    shared = frozenset(map(Path, files_shared_with_others(catalog, map(str, catalog.files))))
    first = _Version(catalog.root, draft, without_void_grants(cloud)[0], shared)
    globs = {"flavor": flavor_globs, "aggregate": aggregate_globs}
    chosen, left = select(first.catalog, cloud, globs, first.changes, unfinished)
    reasons: dict[CloudObject, RefusedError] = {}
    last = _with_objects(first, chosen, reasons)
    adopted = [each for each in chosen if each not in reasons]
    known = {(found.rule, found.subject, found.key) for found in first.findings} if adopted else set()
    new = [found for found in last.findings if (found.rule, found.subject, found.key) not in known] if adopted else []
    return Acceptance(
        last.draft,
        added={each: file_of(last.declared(each).item.key_location) for each in adopted if each not in first.changes},
        changed={each: first.changes[each] for each in adopted if each in first.changes},
        left=left,
        refused=[LeftOut(*each, reasons[each].message, reasons[each].fix) for each in chosen if each in reasons],
        faults=(*as_faults(last.ignored, ignored=True), *as_faults(new, ignored=False)),
        pending=_pending(cloud, adopted),
    )


def _with_objects(
    before: _Version, objects: Sequence[CloudObject], reasons: dict[CloudObject, RefusedError]
) -> _Version:
    """Adopt all that can be, and put the others in `reasons`. A fault of unknown origin is found by halving."""
    while objects:
        try:
            after = _with_entries(before, objects)
            _refuse_side_effects(before, after, objects)
            return _with_errors_ignored(before, after, objects)
        except _RefusedObjectsError as error:
            reasons |= error.reasons
            objects = [each for each in objects if each not in reasons]
        except RefusedError as error:
            if half := len(objects) // 2:
                return _with_objects(_with_objects(before, objects[:half], reasons), objects[half:], reasons)
            reasons[objects[0]] = error
            break
    return before


def _with_entries(version: _Version, objects: Sequence[CloudObject]) -> _Version:
    cloud, spelling = version.cloud, ProjectSpelling(version.cloud.projects)
    for _ in range(_MOST_ROUNDS):
        waiting = [each for each in objects if each in version.changes or not is_named(version.catalog, each)]
        if not waiting:
            return version
        editor, reasons = version.editor(), {}
        flavors, desired = FlavorWriter(editor, spelling), version.desired
        for each in waiting:
            try:
                match each.kind, is_named(version.catalog, each):
                    case "flavor", True:
                        flavors.change(cloud.flavors[each.name], desired.flavors[each.name])
                    case "flavor", False:
                        flavors.add(cloud.flavors[each.name])
                    case _, True:
                        change_aggregate(editor, cloud.aggregates[each.name], desired.aggregates[each.name], spelling)
                    case _:
                        add_aggregate(editor, cloud.aggregates[each.name])
            except RefusedError as error:
                reasons[each] = error
        if reasons:
            raise _RefusedObjectsError(reasons)
        version = replace(version, draft=editor.edited())
    if reasons := dict(_still_different(version, objects)):
        raise _RefusedObjectsError(reasons)
    return version


def _still_different(version: _Version, objects: Sequence[CloudObject]) -> Iterator[tuple[CloudObject, RefusedError]]:
    for each in objects:
        if change := version.changes.get(each):
            parts = listing({found.key or found.field for found in differences(change.before, change.after)})
            yield each, RefusedError(f"no edit of its entry keeps a plan from changing {parts}", _BY_HAND)
        elif not is_named(version.catalog, each):
            yield each, RefusedError("a new entry does not take effect", _BY_HAND)


def _refuse_side_effects(before: _Version, after: _Version, objects: Sequence[CloudObject]) -> None:
    others = {*before.changes, *after.changes}.difference(objects)
    if changed := [str(each) for each in others if before.changes.get(each) != after.changes.get(each)]:
        raise RefusedError(f"the edit would also change {listing(changed, 3)}", _BY_HAND)
    if traits := after.plan[1] - before.plan[1]:
        raise RefusedError(f"after the edit, apply would {listing(traits, 3)}", _BY_HAND)


def _with_errors_ignored(before: _Version, after: _Version, objects: Sequence[CloudObject]) -> _Version:
    """As in a first import, an error of an adopted object becomes an `ignore` entry, so that it stops no plan."""
    known, owners = {identity for _, identity in _errors(before)}, set[IgnoreOwner](objects)
    written: set[tuple[IgnoreOwner, IgnoreKey]] = set()
    while new := [(found, identity) for found, identity in _errors(after) if identity not in known]:
        entries: dict[IgnoreOwner, dict[IgnoreKey, list[str]]] = {}
        for found, (owner, entry) in new:
            # A name or id that is used twice may be a rename which has not been applied yet.
            if owner not in owners or found.rule == NAME_COLLISION.id or (owner, entry) in written:
                raise RefusedError(f"the edit would cause the error {found.rule}: {found.message}", _BY_HAND)
            entries.setdefault(owner, {})[entry] = []
        written.update(identity for _, identity in new)
        editor = after.editor()
        for each in (each for each in objects if each in entries):
            editor.change(after.declared(each), WantedValues(ignore=ignore_field(entries[each])["ignore"]))
        after = replace(after, draft=editor.edited(), ignored=(*after.ignored, *dict.fromkeys(f for f, _ in new)))
    return after


def _errors(version: _Version) -> Iterator[tuple[Finding, tuple[IgnoreOwner, IgnoreKey]]]:
    """Each error with each `ignore` entry that it would take. The entry tells it from the others in any version."""
    for found in version.findings:
        if found.severity == "error":
            for entry in narrowest_entries(found, version.catalog) or [(None, (found.rule, None))]:
                yield found, entry


def _pending(cloud: Cloud, adopted: Sequence[CloudObject]) -> list[str]:
    flavors = {each.name: cloud.flavors[each.name] for each in adopted if each.kind == "flavor"}
    aggregates = {each.name: cloud.aggregates[each.name] for each in adopted if each.kind == "aggregate"}
    part = replace(cloud, flavors=flavors, aggregates=aggregates)
    return [*without_void_grants(part)[1], *placement_repairs(part)]
