"""Edit a draft of the catalog until it says what the cloud has, and keep only the edits that change nothing else."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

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
from flavorctl.importers.into.class_specs import ClassSpecs, Exclusion
from flavorctl.importers.into.editor import CatalogEditor, WantedValues
from flavorctl.importers.into.flavors import FlavorWriter
from flavorctl.importers.into.selection import CloudObject, LeftOut, is_named, select
from flavorctl.lint.run import lint
from flavorctl.model import Cloud
from flavorctl.phrases import count, listing
from flavorctl.plan.changes import AggregateChange, FlavorChange, ProviderChange, TraitChange, differences
from flavorctl.plan.diff import diff
from flavorctl.plan.unfinished import Unfinished
from flavorctl.rules.names import NAME_COLLISION
from flavorctl.rules.quotas import UNREGISTERED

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
    """What the next plan still does, because no catalog can say it or because a node class demands it."""


class _TraitChange(NamedTuple):
    phrase: str
    host: str | None = None
    """It is None where a trait is created."""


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
    def plan(self) -> tuple[dict[CloudObject, FlavorChange | AggregateChange], set[_TraitChange]]:
        """The changes to flavors and aggregates, and those to traits."""
        changes: dict[CloudObject, FlavorChange | AggregateChange] = {}
        traits, hosts = set(), {node.root.name: node.host for node in self.cloud.nodes}
        for change in diff(self.cloud, self.desired):
            if isinstance(change, FlavorChange):
                changes[CloudObject("flavor", change.name)] = change
            elif isinstance(change, AggregateChange) and changes_nova(change):
                changes[CloudObject("aggregate", change.name)] = change
            elif isinstance(change, TraitChange):
                traits.add(_TraitChange(f"create the trait {change.name}"))
            elif isinstance(change, ProviderChange):
                for trait, has_it in change.after.items():
                    phrase = f"put {trait} on {change.name}" if has_it else f"take {trait} off {change.name}"
                    traits.add(_TraitChange(phrase, hosts[change.name]))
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
    exclusions = _lacking_exclusions(first, chosen, reasons)
    start = _with_exclusions(first, exclusions)
    last = _with_objects(start, [each for each in chosen if each not in reasons], reasons)
    adopted = [each for each in chosen if each not in reasons]
    known = {(found.rule, found.subject, found.key) for found in start.findings} if adopted else set()
    new = [found for found in last.findings if (found.rule, found.subject, found.key) not in known] if adopted else []
    added = [each for each in adopted if not is_named(start.catalog, each)]
    return Acceptance(
        last.draft,
        added={each: file_of(last.declared(each).item.key_location) for each in added},
        changed={each: start.changes[each] for each in adopted if each in start.changes},
        left=left,
        refused=[LeftOut(*each, reasons[each].message, reasons[each].fix) for each in chosen if each in reasons],
        faults=(*as_faults(last.ignored, ignored=True), *as_faults(new, ignored=False)),
        pending=[*_pending(cloud, adopted, exclusions), *_pending_for_others(start, last)] if adopted else [],
    )


def _lacking_exclusions(
    version: _Version, objects: Sequence[CloudObject], reasons: dict[CloudObject, RefusedError]
) -> dict[str, Exclusion]:
    class_specs, exclusions = ClassSpecs(version.catalog, version.desired), {}
    for each in (each for each in objects if each.kind == "flavor"):
        try:
            if exclusion := class_specs.lacking_exclusion(version.cloud.flavors[each.name]):
                exclusions[each.name] = exclusion
        except RefusedError as error:
            reasons[each] = error
    return exclusions


def _with_exclusions(version: _Version, exclusions: Mapping[str, Exclusion]) -> _Version:
    """No entry can do without these specs, so the flavors are adopted as they will be after the next apply."""
    flavors = dict(version.cloud.flavors)
    for name, exclusion in exclusions.items():
        flavors[name] = replace(flavors[name], extra_specs={**flavors[name].extra_specs, **exclusion.specs})
    return replace(version, cloud=replace(version.cloud, flavors=flavors)) if exclusions else version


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
        desired = version.desired
        flavors = FlavorWriter(editor, spelling, ClassSpecs(version.catalog, desired))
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
    # A host that was moved by hand takes its class's traits only at the next apply. No other host may gain or lose one.
    moved = {
        host
        for kind, name in objects
        if kind == "aggregate" and name in before.catalog.aggregates
        for host in before.cloud.aggregates[name].hosts ^ before.desired.aggregates[name].hosts
    }
    if traits := [each.phrase for each in after.plan[1] - before.plan[1] if each.host and each.host not in moved]:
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


def _pending(cloud: Cloud, adopted: Sequence[CloudObject], exclusions: Mapping[str, Exclusion]) -> list[str]:
    flavors = {each.name: cloud.flavors[each.name] for each in adopted if each.kind == "flavor"}
    aggregates = {each.name: cloud.aggregates[each.name] for each in adopted if each.kind == "aggregate"}
    part = replace(cloud, flavors=flavors, aggregates=aggregates)
    alike: dict[tuple[object, ...], list[str]] = {}
    for name in (name for name in flavors if name in exclusions):
        alike.setdefault((exclusions[name].lost, *exclusions[name].specs.items()), []).append(name)
    specs = (exclusions[names[0]].phrase(names) for names in alike.values())
    return [*specs, *without_void_grants(part)[1], *placement_repairs(part)]


def _pending_for_others(before: _Version, after: _Version) -> Iterator[str]:
    yield from sorted(each.phrase for each in after.plan[1] - before.plan[1])
    # The cloud's quotas were not read, so a limit may only seem not to be registered.
    findings = (found for found in lint(after.catalog, after.cloud) if found.rule != UNREGISTERED.id)
    if errors := [found for found in findings if found.severity == "error"]:
        example = f"[{errors[0].rule}] {errors[0].message}"
        yield f"stop at {count(len(errors), 'error')} that it had before{', such as' if errors[1:] else ':'} {example}"
