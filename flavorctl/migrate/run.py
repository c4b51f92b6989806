"""Work out one stage of a migration, and refuse it unless it is safe. Nothing is saved here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import custom_traits_named, desired_cloud
from flavorctl.catalog.editing.draft import Draft
from flavorctl.catalog.pinning import AGGREGATE_FILTER
from flavorctl.catalog.roots import including_roots
from flavorctl.errors import RefusedError
from flavorctl.files import relative_to_cwd
from flavorctl.hostlist import compress_hosts
from flavorctl.lint.run import lint_files
from flavorctl.migrate import advice, proof
from flavorctl.migrate.aggregate_specs import move_aggregate_specs
from flavorctl.migrate.node_classes import move_node_classes
from flavorctl.migrate.renamed_keys import move_renamed_keys
from flavorctl.migrate.stage import Note, Stage, StageProgress
from flavorctl.model import Cloud
from flavorctl.nova.keys.known import RENAMED
from flavorctl.nova.metadata import trait_of
from flavorctl.phrases import count, listing
from flavorctl.plan.guards.stranding import stranded_servers

Target = Literal["traits", "renamed-keys"]

_MOST_LINES = 10


class MigrationRequest(NamedTuple):
    target: Target
    stage: Stage
    allow_new_hosts: bool = False
    """Flavors may gain hosts, as they do when the aggregate filter no longer matches a key without a namespace."""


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
    draft = Draft(include_roots=include_roots).reading(catalog.files)
    start = StageProgress(draft, old := draft.load(catalog.root, catalog.release))
    base = proof.ground(old, existing)
    if request.stage == "contract" and (unexpanded := _expand_not_done(start, request, base)):
        return Migration(draft, refusal=unexpanded)
    progress, other_catalogs = _edit_stage(start, request, base)
    new = progress.catalog
    shifts = proof.shifts(old, new, base) if progress.changes else []
    refusal = progress.changes and (
        (existing and request.stage == "contract" and _expand_not_applied(old, new, existing))
        or _hosts_changed(old, _forbidden_shifts(shifts, request), request)
        or (existing and _servers_stranded(old, new, existing))
        or _new_lint_errors(old, new)
    )
    if refusal:
        return Migration(draft, left=progress.left, placement=tuple(shifts), refusal=refusal)
    steps = list(advice.next_steps(new, request.target, request.stage, base))
    if other_catalogs:
        steps.insert(1, f"apply {listing(map(str, other_catalogs))} too, which the shared files change")
    caveats = tuple(advice.caveats(old, new, request.stage, existing, base)) if progress.changes else ()
    flavors = len(base.flavors.keys() | new.flavors.keys())
    return Migration(progress.draft, progress.changes, progress.left, flavors, tuple(shifts), caveats, tuple(steps))


def _edit_stage(start: StageProgress, request: MigrationRequest, base: Cloud) -> tuple[StageProgress, list[Path]]:
    """The stage's edits, and the other catalogs that they change. A shared file is edited only if all stay safe."""
    root, cloud = start.catalog.root.resolve(), desired_cloud(start.catalog, base)
    while True:
        if request.target == "traits":
            progress = move_aggregate_specs(move_node_classes(start, request.stage, cloud), request.stage, cloud)
        else:
            progress = move_renamed_keys(start, request.stage)
        includers = including_roots(
            (path for path in progress.draft.changed if path != root), progress.draft.include_roots
        )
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
    if old.findings or new.findings:
        return "it cannot be read"
    if isolated := [name for name, c in new.node_classes.items() if c.isolated and not old.node_classes[name].isolated]:
        return f"its class {listing(isolated)} would become isolated"
    if shifts := _forbidden_shifts(proof.shifts(old, new, proof.ground(old, None)), request):
        return f"the hosts of {listing((shift.flavor for shift in shifts), 3)} would change there"
    return "it would have new lint errors" if _new_lint_errors(old, new) else None


def _forbidden_shifts(shifts: Sequence[proof.Shift], request: MigrationRequest) -> list[proof.Shift]:
    return [shift for shift in shifts if shift.lost or not request.allow_new_hosts]


def shift_lines(shifts: Iterable[proof.Shift]) -> list[str]:
    """One line for each group of flavors that gain and lose the same hosts."""
    groups: dict[tuple[frozenset[str], frozenset[str]], list[str]] = {}
    for shift in shifts:
        groups.setdefault((shift.gained, shift.lost), []).append(shift.flavor)
    lines = []
    for (gained, lost), flavors in groups.items():
        parts = [
            f"{verb} {listing(compress_hosts(hosts))}" for verb, hosts in (("gain", gained), ("lose", lost)) if hosts
        ]
        lines.append(f"{listing(flavors)} would {' and '.join(parts)}")
    return lines


def _refusal(headline: str, lines: Sequence[str], fix: str) -> RefusedError:
    more = [f"and {len(lines) - _MOST_LINES} more"] if len(lines) > _MOST_LINES else []
    return RefusedError("\n".join([headline, *lines[:_MOST_LINES], *more]), fix)


def _hosts_changed(catalog: Catalog, shifts: Sequence[proof.Shift], request: MigrationRequest) -> RefusedError | None:
    if not shifts:
        return None
    if request.target == "renamed-keys":
        fix = f"{AGGREGATE_FILTER} limits them by the bare key: limit them another way, or add --allow-new-hosts"
    elif catalog.scheduler.declared and AGGREGATE_FILTER not in catalog.scheduler.enabled_filters:
        fix = f"{AGGREGATE_FILTER} is off, so the old keys do nothing today; if they should, change them by hand"
    elif all(shift.gained == {proof.UNLISTED} and not shift.lost for shift in shifts):
        fix = "give those flavors a node class, or show with --live or --snapshot that there are no such hosts"
    else:
        fix = "`flavorctl explain PATH FLAVOR` shows why each has its hosts; give it the intended node class"
    return _refusal(f"this stage would change the hosts of {count(len(shifts), 'flavor')}", shift_lines(shifts), fix)


def _expand_not_done(start: StageProgress, request: MigrationRequest, base: Cloud) -> RefusedError | None:
    expanded, _ = _edit_stage(start, request._replace(stage="expand"), base)
    if not expanded.changes:
        return None
    names = listing({f"{note.kind} {note.name}" for note in expanded.changes}, 3)
    fix = "run --stage expand and apply it, and only then contract"
    return RefusedError(f"the expand stage is not done for {names}", fix)


def _expand_not_applied(old: Catalog, new: Catalog, existing: Cloud) -> RefusedError | None:
    """The old form may go only once the cloud's flavors have the new one, and its hosts their traits."""
    before, after = desired_cloud(old, existing), desired_cloud(new, existing)
    flavors, traits = [], set()
    for name in (name for name, flavor in after.flavors.items() if flavor != before.flavors[name]):
        specs = after.flavors[name].extra_specs
        needed = {key: value for key, value in specs.items() if trait_of(key) is not None or key in RENAMED.values()}
        traits |= custom_traits_named(needed)
        if name not in existing.flavors or not needed.items() <= existing.flavors[name].extra_specs.items():
            flavors.append(name)
    wanted = {node.root.name: node.root.traits for node in before.nodes}
    owned = traits & before.owned_traits
    hosts = {node.host for node in existing.nodes if (node.root.traits ^ wanted[node.root.name]) & owned}
    lines = [f"the new specs are missing from {listing(flavors)}"] if flavors else []
    lines += [f"the traits are not yet right on {listing(compress_hosts(hosts))}"] if hosts else []
    headline = "the expand stage has not been applied to the cloud"
    return _refusal(headline, lines, "run `flavorctl apply` first, and then contract") if lines else None


def _servers_stranded(old: Catalog, new: Catalog, existing: Cloud) -> RefusedError | None:
    before, after = desired_cloud(old, existing), desired_cloud(new, existing)
    lines = [str(found) for found in stranded_servers(existing.servers or (), before, after, old.scheduler)]
    fix = "resize or move those servers first"
    return _refusal("this stage would strand running servers", lines, fix) if lines else None


def _new_lint_errors(old: Catalog, new: Catalog) -> RefusedError | None:
    """New lint errors would stop apply. A removed key that policy.required_specs asks for is one example."""
    errors = [found for found in lint_files(new) if found.severity == "error"]
    known = {(found.rule, found.subject) for found in lint_files(old)} if errors else set()
    added = [found for found in errors if (found.rule, found.subject) not in known]
    lines = [f"{found.message} [{found.rule}]" for found in added]
    return _refusal("this stage would bring lint errors", lines, "fix their cause first") if added else None
