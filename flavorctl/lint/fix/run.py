"""`lint --fix`: write the replacements that findings carry, unless one would change something else.

A fix is left out if the key would then be defined twice, if part of the catalog cannot be read, or if the file lies
outside the catalog's git work tree. It is also left out if anything else would change with it, in this catalog or in
another that includes the file: a field that reads the same text through an alias, a flavor that does not need the fix,
or an overridden value that would take effect. catalog/editing keeps the rest of each file as it was typed.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from flavorctl.catalog.confinement import work_tree
from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.editing import Draft, Place, Replace, YamlLayout, YamlNode, place_of
from flavorctl.catalog.roots import including_roots
from flavorctl.causes import under_their_causes
from flavorctl.findings import Finding, Location
from flavorctl.lint.fix.side_effects import side_effects
from flavorctl.lint.run import all_findings
from flavorctl.nova.names import fold
from flavorctl.phrases import listing

# One fix can uncover another: a corrected key gets its value checked. Real chains are two or three long.
_MAX_ROUNDS = 10


class Fix(NamedTuple):
    location: Location
    rule: str
    old: str
    new: str


@dataclass(frozen=True)
class Fixed:
    draft: Draft
    fixes: tuple[Fix, ...]
    left: tuple[tuple[Location, str], ...]
    """The fixes that were not written, each with the reason."""
    before: tuple[Finding, ...]
    after: tuple[Finding, ...]


class _LintedCatalog(NamedTuple):
    catalog: Catalog
    findings: Sequence[Finding]


def fix(
    roots: Sequence[Path],
    check: Callable[[Catalog], Sequence[Finding]] = all_findings,
    include_roots: Sequence[Path] = (),
) -> Fixed:
    """Make the fixes in a draft, and save nothing.

    Another catalog that shares a file with `roots` can block a fix in that file, but its own faults are not fixed.
    """
    draft = Draft(include_roots=include_roots)
    draft = draft.with_files([path for root in roots for path in draft.load(root).files])
    others: list[Path] | None = None
    fixes: list[Fix] = []
    own = first = [_linted(draft, root, check) for root in roots]
    left: dict[Place, tuple[Location, str]] = {}
    for _ in range(_MAX_ROUNDS):
        candidates = {
            place_of(found.location): found for one in own for found in one.findings if found.replacement is not None
        }
        if candidates and others is None:
            others = _other_roots(roots, draft)
        affected = [*own, *(_linted(draft, root, all_findings) for root in others or ())] if candidates else []
        accepted, left = _screen(draft, candidates, affected)
        draft, refused = _apply_harmless(draft, accepted, affected)
        left |= {place: (accepted.pop(place).location, why) for place, why in refused.items()}
        if not accepted:
            break
        fixes += accepted.values()
        own = [_linted(draft, root, check) for root in roots]
    before, after = (
        tuple(found for one in linted for found in under_their_causes(one.findings)) for linted in (first, own)
    )
    return Fixed(draft, tuple(fixes), tuple(left.values()), before, after)


def _linted(draft: Draft, root: Path, check: Callable[[Catalog], Sequence[Finding]]) -> _LintedCatalog:
    catalog = draft.load(root)
    return _LintedCatalog(catalog, check(catalog))


def _other_roots(roots: Sequence[Path], draft: Draft) -> list[Path]:
    named = {root.resolve() for root in roots}
    includers = including_roots(draft.saved.keys() - named, draft.include_roots).values()
    return sorted({root for found in includers for root in found if root.resolve() not in named})


def _screen(
    draft: Draft, candidates: Mapping[Place, Finding], affected: Sequence[_LintedCatalog]
) -> tuple[dict[Place, Fix], dict[Place, tuple[Location, str]]]:
    """Return the fixes to which there is no objection so far, and the others with the reason."""
    objections = {place: why for linted in affected for place, why in _objections(linted, candidates)}
    layouts = {path: YamlLayout(draft.texts[path]) for path in {place[0] for place in candidates}}
    keys: dict[YamlNode, set[str]] = {}
    accepted, left = {}, {}
    for place, found in sorted(candidates.items()):
        layout, new = layouts[place[0]], found.replacement or ""
        node = layout.leaves.get(layout.offset(found.location))
        if node is None or node.text == new:
            continue
        if why := objections.get(place) or _why_duplicate(node, new, keys):
            left[place] = (found.location, why)
        else:
            accepted[place] = Fix(found.location, found.rule, node.text, new)
    return accepted, left


def _objections(linted: _LintedCatalog, candidates: Mapping[Place, Finding]) -> Iterator[tuple[Place, str]]:
    catalog = linted.catalog
    for found in linted.findings:
        candidate = candidates.get(place := place_of(found.location))
        if candidate and found.replacement not in (None, candidate.replacement):
            yield place, f"it could be {listing((found.replacement or '', candidate.replacement or ''))}"
    files, tree = frozenset(catalog.files), work_tree(catalog.root.resolve().parent)
    for place in (place for place in candidates if place[0] in files):
        if catalog.damaged:
            yield place, f"part of {catalog.root} cannot be read, and may declare what is meant"
        elif tree and not place[0].is_relative_to(tree):
            yield (
                place,
                f"the file lies outside the git work tree of {catalog.root}, so who else includes it is not known",
            )


def _apply_harmless(
    draft: Draft, accepted: Mapping[Place, Fix], affected: Sequence[_LintedCatalog]
) -> tuple[Draft, dict[Place, str]]:
    """Apply the fixes that change nothing else in any catalog. Return the draft, and why the others are left out."""
    refused: dict[Place, str] = {}
    while candidates := {place: one.new for place, one in accepted.items() if place not in refused}:
        edited = draft.edit(Replace(accepted[place].location, text) for place, text in candidates.items())
        blamed = {
            place: why
            for catalog, findings in affected
            for place, why in side_effects(catalog, findings, candidates, edited.load(catalog.root))
        }
        if not blamed:
            return edited, refused
        refused |= blamed
    return draft, refused


def _why_duplicate(node: YamlNode, new: str, keys: dict[YamlNode, set[str]]) -> str | None:
    """Say why a key cannot take its new name. `keys` remembers each mapping's keys, with the new names so far."""
    if not (node.parent and node.entry and node.entry.key is node):
        return None
    if node.parent not in keys:
        keys[node.parent] = {entry.key.text for entry in node.parent.entries if entry.key}
    taken = keys[node.parent]
    if any(fold(key) == fold(new) for key in taken if key != node.text):
        return f"{new} is there already"
    taken.add(new)
    return None
