"""`lint --fix`: write the cures that findings carry as their one possible replacement."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from flavorctl.catalog.confinement import work_tree
from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.editing.draft import Draft, Place, place_of
from flavorctl.catalog.editing.edits import Replace
from flavorctl.catalog.editing.layout import YamlLayout, YamlNode
from flavorctl.catalog.roots import including_roots
from flavorctl.findings import Finding, Location
from flavorctl.lint.fix.side_effects import side_effects
from flavorctl.lint.run import lint
from flavorctl.nova.names import fold
from flavorctl.phrases import listing

# One cure can uncover another, as a mended key does its value. Real chains are two or three long.
_MOST_ROUNDS = 10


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
    """Cures that were not written, each with the reason."""
    before: tuple[Finding, ...]
    after: tuple[Finding, ...]


class _Linted(NamedTuple):
    catalog: Catalog
    findings: Sequence[Finding]


def fix(
    roots: Sequence[Path], check: Callable[[Catalog], Sequence[Finding]] = lint, include_roots: Sequence[Path] = ()
) -> Fixed:
    """Nothing is saved. Catalogs that share a file with `roots` have a say in its cures, and keep their own faults."""
    draft = Draft(include_roots=include_roots)
    draft = draft.reading([path for root in roots for path in draft.load(root).files])
    others: list[Path] | None = None
    fixes: list[Fix] = []
    own = first = [_linted(draft, root, check) for root in roots]
    left: dict[Place, tuple[Location, str]] = {}
    for _ in range(_MOST_ROUNDS):
        cures = {place_of(f.location): f for one in own for f in one.findings if f.replacement is not None}
        if cures and others is None:
            others = _other_roots(roots, draft)
        voters = [*own, *(_linted(draft, root, lint) for root in others or ())] if cures else []
        made, left = _sorted_out(draft, cures, voters)
        draft, refused = _tried(draft, made, voters)
        left |= {place: (made.pop(place).location, why) for place, why in refused.items()}
        if not made:
            break
        fixes += made.values()
        own = [_linted(draft, root, check) for root in roots]
    before, after = (tuple(found for one in linted for found in one.findings) for linted in (first, own))
    return Fixed(draft, tuple(fixes), tuple(left.values()), before, after)


def _linted(draft: Draft, root: Path, check: Callable[[Catalog], Sequence[Finding]]) -> _Linted:
    catalog = draft.load(root)
    return _Linted(catalog, check(catalog))


def _other_roots(roots: Sequence[Path], draft: Draft) -> list[Path]:
    named = {root.resolve() for root in roots}
    includers = including_roots(draft.saved.keys() - named, draft.include_roots).values()
    return sorted({root for found in includers for root in found if root.resolve() not in named})


def _sorted_out(
    draft: Draft, cures: Mapping[Place, Finding], voters: Sequence[_Linted]
) -> tuple[dict[Place, Fix], dict[Place, tuple[Location, str]]]:
    """The cures that nothing speaks against so far, and the others with the reason."""
    objections = {place: why for voter in voters for place, why in _objections(voter, cures)}
    layouts = {path: YamlLayout(draft.texts[path]) for path in {place[0] for place in cures}}
    keys: dict[YamlNode, set[str]] = {}
    made, left = {}, {}
    for place, found in sorted(cures.items()):
        layout, new = layouts[place[0]], found.replacement or ""
        node = layout.leaves.get(layout.offset(found.location))
        if node is None or node.text == new:
            continue
        if why := objections.get(place) or _duplicate(node, new, keys):
            left[place] = (found.location, why)
        else:
            made[place] = Fix(found.location, found.rule, node.text, new)
    return made, left


def _objections(voter: _Linted, cures: Mapping[Place, Finding]) -> Iterator[tuple[Place, str]]:
    catalog = voter.catalog
    for found in voter.findings:
        cure = cures.get(place := place_of(found.location))
        if cure and found.replacement not in (None, cure.replacement):
            yield place, f"it could be {listing((found.replacement or '', cure.replacement or ''))}"
    files, tree = frozenset(catalog.files), work_tree(catalog.root.resolve().parent)
    for place in (place for place in cures if place[0] in files):
        if catalog.damaged:
            yield place, f"part of {catalog.root} cannot be read, and may declare what is meant"
        elif tree and not place[0].is_relative_to(tree):
            yield (
                place,
                f"the file lies outside the git work tree of {catalog.root}, so who else includes it is not known",
            )


def _tried(draft: Draft, made: Mapping[Place, Fix], voters: Sequence[_Linted]) -> tuple[Draft, dict[Place, str]]:
    """The draft with those of the cures that change nothing else in any catalog, and why the others are not in it."""
    refused: dict[Place, str] = {}
    while cures := {place: one.new for place, one in made.items() if place not in refused}:
        edited = draft.edit(Replace(made[place].location, text) for place, text in cures.items())
        blamed = {
            place: why
            for catalog, findings in voters
            for place, why in side_effects(catalog, findings, cures, edited.load(catalog.root))
        }
        if not blamed:
            return edited, refused
        refused |= blamed
    return draft, refused


def _duplicate(node: YamlNode, new: str, keys: dict[YamlNode, set[str]]) -> str | None:
    """Why a key cannot take its new name. `keys` remembers each mapping's, with the names given out so far."""
    if not (node.parent and node.entry and node.entry.key is node):
        return None
    if node.parent not in keys:
        keys[node.parent] = {entry.key.text for entry in node.parent.entries if entry.key}
    taken = keys[node.parent]
    if any(fold(key) == fold(new) for key in taken if key != node.text):
        return f"{new} is there already"
    taken.add(new)
    return None
