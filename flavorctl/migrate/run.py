"""Work out one stage of a migration, and refuse it unless it is safe. Nothing is saved here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.editing import Draft
from flavorctl.catalog.roots import files_shared_with_others, including_roots
from flavorctl.errors import RefusedError
from flavorctl.files import relative_to_cwd
from flavorctl.migrate import advice, proof
from flavorctl.migrate.aggregate_specs import move_aggregate_specs
from flavorctl.migrate.node_classes import move_node_classes
from flavorctl.migrate.refusals import (
    assertions_broken,
    classes_not_applied,
    expand_not_applied,
    forbidden_shifts,
    hosts_changed,
    new_lint_errors,
    servers_stranded,
)
from flavorctl.migrate.renamed_keys import move_renamed_keys
from flavorctl.migrate.stage import MigrationRequest, Note, StageProgress
from flavorctl.migrate.to_classes.contract import contract
from flavorctl.migrate.to_classes.expand import expand
from flavorctl.model import Cloud
from flavorctl.phrases import listing


@dataclass(frozen=True)
class Migration:
    draft: Draft
    changes: tuple[Note, ...] = ()
    left: tuple[Note, ...] = ()
    flavors: int = 0
    """The number of flavors whose hosts were compared."""
    placement: tuple[proof.Shift, ...] = ()
    caveats: tuple[str, ...] = ()
    next_steps: tuple[str, ...] = ()
    refusal: RefusedError | None = None
    """If it is set, the draft must not be saved."""


def migrate(
    catalog: Catalog, request: MigrationRequest, existing: Cloud | None = None, include_roots: Sequence[Path] = ()
) -> Migration:
    """`catalog` must have been read without findings. `existing` should have its servers."""
    draft = Draft(include_roots=include_roots).with_files(catalog.files)
    old = draft.load(catalog.root, catalog.release)
    start = StageProgress(draft, old)
    base = proof.base_cloud(old, existing)
    flavors = len(base.flavors.keys() | old.flavors.keys())
    not_applied, compared = expand_not_applied, base
    if request.target == "classes":  # It alone changes the metadata that running servers rely on.
        shared = files_shared_with_others(old, map(str, old.files), include_roots)
        start = replace(start, shared_files=frozenset(map(Path, shared)))
        not_applied, compared = classes_not_applied, proof.with_flavors_of_servers(base)
    if request.stage == "contract" and (unexpanded := _expand_not_done(start, request, base)):
        return Migration(draft, refusal=unexpanded)
    progress, other_catalogs = _edit_stage(start, request, base)
    new = progress.catalog
    shifts = proof.shifts(old, new, compared) if progress.changes else []
    refusal = progress.changes and (
        (existing and request.stage == "contract" and not_applied(old, new, existing))
        or hosts_changed(old, forbidden_shifts(shifts, request), request)
        or (existing and servers_stranded(old, new, existing))
        or new_lint_errors(old, new)
        or assertions_broken(old, new, existing)
    )
    if refusal:
        return Migration(draft, left=progress.left, placement=tuple(shifts), refusal=refusal)
    if request.target == "classes":
        steps = list(advice.next_steps_to_classes(old, new, request.stage, base))
    else:
        steps = list(advice.next_steps(new, request.target, request.stage, base))
    if other_catalogs:
        steps.insert(1, f"apply {listing(map(str, other_catalogs))} too, which the shared files change")
    caveats = tuple(advice.caveats(old, new, request.stage, existing, base)) if progress.changes else ()
    return Migration(progress.draft, progress.changes, progress.left, flavors, tuple(shifts), caveats, tuple(steps))


def _edit_stage(start: StageProgress, request: MigrationRequest, base: Cloud) -> tuple[StageProgress, list[Path]]:
    """The stage's edits, and the other catalogs that they change. A shared file is edited only if all stay safe."""
    root, cloud = start.catalog.root.resolve(), desired_cloud(start.catalog, base)
    while True:
        if request.target == "classes":
            progress = expand(start, base) if request.stage == "expand" else contract(start, base)
        elif request.target == "traits":
            progress = move_aggregate_specs(move_node_classes(start, request.stage, cloud), request.stage, cloud)
        else:
            progress = move_renamed_keys(start, request.stage)
        changed_includes = [path for path in progress.draft.changed if path != root]
        includers = including_roots(changed_includes, progress.draft.include_roots)
        others = {other for roots in includers.values() for other in roots if other.resolve() != root}
        reasons = {other: _why_unsafe(other, start.draft, progress.draft, request) for other in others}
        uneditable = {}
        for path, roots in includers.items():
            name = relative_to_cwd(path)
            if unsafe := next((other for other in roots if reasons.get(other)), None):
                uneditable[path] = f"{unsafe} includes {name} too, and {reasons[unsafe]}; migrate that catalog as well"
            elif not path.is_relative_to(root.parent) and root not in map(Path.resolve, roots):
                uneditable[path] = f"{name} lies outside this repository, so who else includes it is not known"
        if uneditable.keys() <= start.uneditable_files.keys():
            return progress, sorted(others)
        start = replace(start, uneditable_files={**start.uneditable_files, **uneditable})


def _why_unsafe(root: Path, before: Draft, after: Draft, request: MigrationRequest) -> str | None:
    """Why the edits are not safe for another catalog, or None if they are."""
    old, new = before.load(root), after.load(root)
    if old.findings:
        return "it cannot be read"
    if new.findings:
        return f"the edit would break it: {new.findings[0].message}"
    if isolated := [name for name, c in new.node_classes.items() if c.isolated and not old.node_classes[name].isolated]:
        return f"its class {listing(isolated)} would become isolated"
    if shifts := forbidden_shifts(proof.shifts(old, new, proof.base_cloud(old, None)), request):
        return f"the hosts of {listing((shift.flavor for shift in shifts), 3)} would change there"
    if assertions_broken(old, new, None):
        return "one of its assertions would break"
    return "it would have new lint errors" if new_lint_errors(old, new) else None


def _expand_not_done(start: StageProgress, request: MigrationRequest, base: Cloud) -> RefusedError | None:
    expanded, _ = _edit_stage(start, request._replace(stage="expand"), base)
    if not expanded.changes:
        return None
    names = listing({f"{note.kind} {note.name}" for note in expanded.changes}, 3)
    fix = "run --stage expand and apply it, and only then contract"
    return RefusedError(f"the expand stage is not done for {names}", fix)
