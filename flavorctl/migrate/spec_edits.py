"""Add a new extra spec beside an old one, or take the old one away, wherever the catalog has written it.

A line may serve many flavors, through a profile or an alias. So each edit is tried, and every flavor's specs are
compared with what was meant.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog, matches
from flavorctl.catalog.document import Item
from flavorctl.catalog.editing.draft import place_of
from flavorctl.catalog.editing.edits import Add, AddBeside, Edit, Remove
from flavorctl.catalog.schema import ItemPath
from flavorctl.migrate.stage import Note, Work, entangled
from flavorctl.phrases import listing


class Move(NamedTuple):
    """One flavor's old spec, and the one that takes its place."""

    flavor: str
    old: str
    new: str
    value: str


def written_keys(catalog: Catalog) -> Iterator[tuple[str, str, str]]:
    """The flavor, key and value of every spec that a node class did not generate."""
    for name, declared in catalog.flavors.items():
        for key, origin in declared.keys.items():
            if not origin.generated:
                yield name, key, declared.flavor.extra_specs[key]


def unused_lines(catalog: Catalog, is_old: Callable[[str], bool]) -> Iterator[Note]:
    """Old specs in profiles that reach no flavor, so that nothing shows what they should become."""
    used = {(origin.via, key) for declared in catalog.flavors.values() for key, origin in declared.keys.items()}
    for name, item in catalog.tree.entries("profiles").items():
        for key in filter(is_old, item.entries("extra_specs")):
            if (f"profile {name}", key) not in used:
                yield Note("profile", name, f"{key}: no flavor of this catalog takes it from there")


def someone_elses(catalog: Catalog, flavor: str, *keys: str) -> str | None:
    if matches(flavor, catalog.unmanaged.flavors):
        return "unmanaged.flavors matches the flavor"
    theirs = (key for key in keys if matches(key, catalog.unmanaged.extra_specs))
    return next((f"unmanaged.extra_specs matches {key}" for key in theirs), None)


def staying(flavor: str, key: str, why: str) -> Note:
    return Note("flavor", flavor, f"{key}: {why}")


def add_new(work: Work, moves: Iterable[Move]) -> Work:
    """Each new spec goes beside the old one, or into each flavor where it would reach other flavors from there."""
    flavors = work.catalog.flavors
    missing = [move for move in moves if move.new not in flavors[move.flavor].flavor.extra_specs]
    work, todo = _without(work, {move: work.closed_to(flavors[move.flavor].item) for move in missing})
    meant = {name: dict(declared.flavor.extra_specs) for name, declared in flavors.items()}
    for move in todo:
        meant[move.flavor][move.new] = move.value
    done = work.edit(_additions(work, todo, frozenset()), _is_extra_spec)
    if wrong := _differences(meant, done.catalog):
        done = work.edit(_additions(work, todo, frozenset(key for _, key in wrong)), _is_extra_spec)
        if wrong := _differences(meant, done.catalog):
            raise entangled(f"the flavor {listing({name for name, _ in wrong})}")
    return done.noting(Note("flavor", move.flavor, f"add {move.new}={move.value} beside {move.old}") for move in todo)


def remove_old(work: Work, moves: Iterable[Move]) -> Work:
    """A line stays if a flavor that is not ready reads it too, or if it hides another value."""
    flavors = work.catalog.flavors
    work, todo = _without(work, {move: _not_removable(work, move) for move in moves})
    while True:
        meant = {name: dict(declared.flavor.extra_specs) for name, declared in flavors.items()}
        for move in todo:
            del meant[move.flavor][move.old]
        done = work.edit((Remove(_line(work, move).key_location) for move in todo), _is_extra_spec)
        if not (wrong := _differences(meant, done.catalog)):
            return done.noting(Note("flavor", move.flavor, f"remove {move.old}") for move in todo)
        blamed = {
            place_of(flavors[name].keys[key].item.key_location): (
                f"{name} shares the line, and keeps it" if key in meant[name] else "it overrides an inherited value"
            )
            for name, key in wrong
            if key in flavors[name].keys
        }
        reasons = {move: blamed.get(place_of(_line(work, move).key_location)) for move in todo}
        if not any(reasons.values()):
            raise entangled(f"the flavor {listing({name for name, _ in wrong})}")
        work, todo = _without(work, reasons)


def _is_extra_spec(path: ItemPath) -> bool:
    return path[0] in ("flavors", "profiles") and path[2:3] == ("extra_specs",)


def _line(work: Work, move: Move) -> Item:
    return work.catalog.flavors[move.flavor].keys[move.old].item


def _not_removable(work: Work, move: Move) -> str | None:
    expanded = move.new in work.catalog.flavors[move.flavor].flavor.extra_specs
    return work.closed_to(_line(work, move)) if expanded else f"the expand stage cannot add {move.new}"


def _without(work: Work, reasons: Mapping[Move, str | None]) -> tuple[Work, list[Move]]:
    left = [staying(move.flavor, move.old, why) for move, why in reasons.items() if why]
    return work.noting(left=left), [move for move, why in reasons.items() if not why]


def _additions(work: Work, moves: Sequence[Move], singly: frozenset[str]) -> Iterator[Edit]:
    own: dict[str, dict[str, str]] = {}
    for move in moves:
        line = _line(work, move)
        if move.new in singly or work.closed_to(line):
            own.setdefault(move.flavor, {})[move.new] = move.value
        else:
            yield AddBeside(line.key_location, move.new, move.value)
    for name, specs in own.items():
        item = work.catalog.flavors[name].item
        if written := item.entries().get("extra_specs"):
            yield from (Add(written.location, key, value) for key, value in specs.items())
        else:
            yield Add(item.location, "extra_specs", specs)


def _differences(meant: Mapping[str, Mapping[str, str]], catalog: Catalog) -> list[tuple[str, str]]:
    """The flavors and keys that did not turn out as meant."""
    return sorted(
        (name, key)
        for name, specs in meant.items()
        for key, _ in specs.items() ^ catalog.flavors[name].flavor.extra_specs.items()
    )
