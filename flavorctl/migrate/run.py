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
from flavorctl.migrate.aggregate_specs import move_pins
from flavorctl.migrate.node_classes import move_classes
from flavorctl.migrate.renamed_keys import move_renamed
from flavorctl.migrate.stage import Note, Stage, Work
from flavorctl.model import Cloud
from flavorctl.nova.keys.known import RENAMED
from flavorctl.phrases import count, listing
from flavorctl.plan.guards.stranding import stranded_servers

Target = Literal["traits", "renamed-keys"]

_MOST_LINES = 10


class MigrationRequest(NamedTuple):
    target: Target
    stage: Stage
    allow_new_hosts: bool = False
    """Flavors may gain hosts, as they do when a bare key stops tripping the aggregate filter."""


@dataclass(frozen=True)
class Migration:
    draft: Draft
    changes: tuple[Note, ...] = ()
    left: tuple[Note, ...] = ()
    flavors: int = 0
    """How many had their hosts compared."""
    placement: tuple[proof.Shift, ...] = ()
    caveats: tuple[str, ...] = ()
    next_steps: tuple[str, ...] = ()
    refusal: RefusedError | None = None
    """With one, the draft must not be saved."""


def migrate(
    catalog: Catalog, request: MigrationRequest, existing: Cloud | None = None, include_roots: Sequence[Path] = ()
) -> Migration:
    """`catalog` must have been read without findings. `existing` should have its servers."""
    draft = Draft(include_roots=include_roots).reading(catalog.files)
    start = Work(draft, old := draft.load(catalog.root, catalog.release))
    base = proof.ground(old, existing)
    if request.stage == "contract" and (undone := _staged(start, request._replace(stage="expand"), base)[0].changes):
        names = listing({f"{note.kind} {note.name}" for note in undone}, 3)
        cure = "run --stage expand and apply it, and only then contract"
        return Migration(draft, refusal=RefusedError(f"the expand stage is not done for {names}", cure))
    work, sharing = _staged(start, request, base)
    new = work.catalog
    shifts = proof.shifts(old, new, base) if work.changes else []
    refusal = work.changes and (
        (existing and request.stage == "contract" and _not_applied(old, new, existing))
        or _moved(old, _unwanted(shifts, request), request)
        or (existing and _stranding(old, new, existing))
        or _new_errors(old, new)
    )
    if refusal:
        return Migration(draft, left=work.left, placement=tuple(shifts), refusal=refusal)
    steps = list(advice.next_steps(new, request.target, request.stage, base))
    if sharing:
        steps.insert(1, f"apply {listing(map(str, sharing))} too, which the shared files change")
    caveats = tuple(advice.caveats(old, new, request.stage, existing, base)) if work.changes else ()
    flavors = len(base.flavors.keys() | new.flavors.keys())
    return Migration(work.draft, work.changes, work.left, flavors, tuple(shifts), caveats, tuple(steps))


def _staged(start: Work, request: MigrationRequest, base: Cloud) -> tuple[Work, list[Path]]:
    """The stage's edits, and the other catalogs that they change. A shared file is edited only if safe for them all."""
    root, cloud = start.catalog.root.resolve(), desired_cloud(start.catalog, base)
    while True:
        if request.target == "traits":
            work = move_pins(move_classes(start, request.stage, cloud), request.stage, cloud)
        else:
            work = move_renamed(start, request.stage)
        includers = including_roots((path for path in work.draft.changed if path != root), work.draft.include_roots)
        others = {other for roots in includers.values() for other in roots if other.resolve() != root}
        harm = {other: _harm(other, start.draft, work.draft, request) for other in others}
        closed = {}
        for path, roots in includers.items():
            name = relative_to_cwd(path)
            if harmed := next((other for other in roots if harm.get(other)), None):
                closed[path] = f"{harmed} includes {name} too, and {harm[harmed]}; migrate that catalog as well"
            elif not path.is_relative_to(root.parent) and root not in map(Path.resolve, roots):
                closed[path] = f"{name} lies outside this repository, so who else includes it is not known"
        if closed.keys() <= start.closed.keys():
            return work, sorted(others)
        start = replace(start, closed={**start.closed, **closed})


def _harm(root: Path, before: Draft, after: Draft, request: MigrationRequest) -> str | None:
    """What the edits would do to another catalog that they must not."""
    old, new = before.load(root), after.load(root)
    if old.findings or new.findings:
        return "it cannot be read"
    if isolated := [name for name, c in new.node_classes.items() if c.isolated and not old.node_classes[name].isolated]:
        return f"its class {listing(isolated)} would become isolated"
    if shifts := _unwanted(proof.shifts(old, new, proof.ground(old, None)), request):
        return f"the hosts of {listing((shift.flavor for shift in shifts), 3)} would change there"
    return "it would have new lint errors" if _new_errors(old, new) else None


def _unwanted(shifts: Sequence[proof.Shift], request: MigrationRequest) -> list[proof.Shift]:
    return [shift for shift in shifts if shift.lost or not request.allow_new_hosts]


def shift_lines(shifts: Iterable[proof.Shift]) -> list[str]:
    """One line for the flavors that fare alike."""
    alike: dict[tuple[frozenset[str], frozenset[str]], list[str]] = {}
    for shift in shifts:
        alike.setdefault((shift.gained, shift.lost), []).append(shift.flavor)
    lines = []
    for (gained, lost), flavors in alike.items():
        parts = [
            f"{verb} {listing(compress_hosts(hosts))}" for verb, hosts in (("gain", gained), ("lose", lost)) if hosts
        ]
        lines.append(f"{listing(flavors)} would {' and '.join(parts)}")
    return lines


def _refusal(headline: str, lines: Sequence[str], cure: str) -> RefusedError:
    more = [f"and {len(lines) - _MOST_LINES} more"] if len(lines) > _MOST_LINES else []
    return RefusedError("\n".join([headline, *lines[:_MOST_LINES], *more]), cure)


def _moved(catalog: Catalog, shifts: Sequence[proof.Shift], request: MigrationRequest) -> RefusedError | None:
    if not shifts:
        return None
    if request.target == "renamed-keys":
        cure = f"the bare key limits them through {AGGREGATE_FILTER}: pin them another way, or add --allow-new-hosts"
    elif catalog.scheduler.declared and AGGREGATE_FILTER not in catalog.scheduler.enabled_filters:
        cure = f"{AGGREGATE_FILTER} is off, so the pins do nothing today; if they should, change them by hand"
    elif all(shift.gained == {proof.UNLISTED} and not shift.lost for shift in shifts):
        cure = "give those flavors a node class, or show with --live or --snapshot that there are no such hosts"
    else:
        cure = "`flavorctl explain PATH FLAVOR` shows what holds each where it is; give it the node class that is meant"
    return _refusal(f"this stage would change the hosts of {count(len(shifts), 'flavor')}", shift_lines(shifts), cure)


def _not_applied(old: Catalog, new: Catalog, existing: Cloud) -> RefusedError | None:
    """The old form may go only once the cloud's flavors have the new one, and its hosts their traits."""
    before, after = desired_cloud(old, existing), desired_cloud(new, existing)
    flavors, traits = [], set()
    for name in (name for name, flavor in after.flavors.items() if flavor != before.flavors[name]):
        specs = after.flavors[name].extra_specs
        needed = {key: value for key, value in specs.items() if key.startswith("trait:") or key in RENAMED.values()}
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


def _stranding(old: Catalog, new: Catalog, existing: Cloud) -> RefusedError | None:
    before, after = desired_cloud(old, existing), desired_cloud(new, existing)
    lines = [str(found) for found in stranded_servers(existing.servers or (), before, after, old.scheduler)]
    cure = "resize or move those servers first"
    return _refusal("this stage would strand running servers", lines, cure) if lines else None


def _new_errors(old: Catalog, new: Catalog) -> RefusedError | None:
    """apply stops on lint errors, as for a key that policy.required_specs asks for."""
    errors = [found for found in lint_files(new) if found.severity == "error"]
    known = {(found.rule, found.subject) for found in lint_files(old)} if errors else set()
    fresh = [found for found in errors if (found.rule, found.subject) not in known]
    lines = [f"{found.message} [{found.rule}]" for found in fresh]
    return _refusal("this stage would bring lint errors", lines, "mend their cause first") if fresh else None
