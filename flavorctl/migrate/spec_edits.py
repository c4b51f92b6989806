"""Add a new extra spec beside an old one, or take the old one away, wherever the catalog has written it.

A line may serve many flavors, through a profile, a family or an alias. So each edit is tried, and every flavor's
specs are compared with the expected ones.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog, matches_any
from flavorctl.catalog.document import Item
from flavorctl.catalog.editing import AddBeside, Edit, Place, Remove, add_specs, is_override_of_flavors, place_of
from flavorctl.catalog.other_services import owning_service
from flavorctl.catalog.overrides import omitted_keys
from flavorctl.catalog.schema import ItemPath
from flavorctl.migrate.stage import Note, StageProgress, alias_refusal
from flavorctl.phrases import listing


class SpecMove(NamedTuple):
    """One flavor's old spec, and the one that takes its place."""

    flavor: str
    old: str
    new: str
    value: str


def written_specs(catalog: Catalog) -> Iterator[tuple[str, str, str]]:
    """The flavor, key and value of every spec that a node class did not generate."""
    for name, declared in catalog.flavors.items():
        for key, origin in declared.keys.items():
            if not origin.generated:
                yield name, key, declared.flavor.extra_specs[key]


def unused_profile_specs(catalog: Catalog, is_old: Callable[[str], bool]) -> Iterator[Note]:
    """Old specs in profiles that no flavor inherits. Without a flavor, nothing shows what they should become."""
    used = {origin.item for declared in catalog.flavors.values() for origin in declared.keys.values()}
    for name, profile in catalog.tree.entries("profiles").items():
        for key, item in profile.entries("extra_specs").items():
            if is_old(key) and item not in used:
                yield Note("profile", name, f"{key}: no flavor of this catalog takes it from there")


def why_unmanaged(catalog: Catalog, flavor: str, *keys: str) -> str | None:
    if service := owning_service(catalog.flavors[flavor].flavor):
        return f"the flavor belongs to {service}"
    if matches_any(flavor, catalog.unmanaged.flavors):
        return "unmanaged.flavors matches the flavor"
    unmanaged = (key for key in keys if matches_any(key, catalog.unmanaged.extra_specs))
    return next((f"unmanaged.extra_specs matches {key}" for key in unmanaged), None)


def unchanged_note(flavor: str, key: str, why: str) -> Note:
    return Note("flavor", flavor, f"{key}: {why}")


def add_new(progress: StageProgress, moves: Iterable[SpecMove]) -> StageProgress:
    """Add each new spec beside the old one. Where other flavors would inherit it, add it to the flavor instead."""
    flavors = progress.catalog.flavors
    missing = [move for move in moves if move.new not in flavors[move.flavor].flavor.extra_specs]
    reasons = {move: progress.why_not_editable(flavors[move.flavor].item) for move in missing}
    progress, remaining = _drop_blocked(progress, reasons)
    expected = {name: dict(declared.flavor.extra_specs) for name, declared in flavors.items()}
    for move in remaining:
        expected[move.flavor][move.new] = move.value
    edited = progress.edit(_additions(progress, remaining, frozenset()), _is_extra_spec)
    if wrong := _differences(expected, edited.catalog):
        edited = progress.edit(_additions(progress, remaining, frozenset(key for _, key in wrong)), _is_extra_spec)
        if wrong := _differences(expected, edited.catalog):
            raise alias_refusal(f"the flavor {listing({name for name, _ in wrong})}")
    return edited.with_notes(
        Note("flavor", move.flavor, f"add {move.new}={move.value} beside {move.old}") for move in remaining
    )


def remove_old(progress: StageProgress, moves: Iterable[SpecMove]) -> StageProgress:
    """Remove the old specs. A line stays if a flavor that is not ready uses it too, or if it hides another value."""
    flavors, omitted = progress.catalog.flavors, _omitted_lines(progress.catalog)
    progress, remaining = _drop_blocked(progress, {move: _not_removable(progress, move, omitted) for move in moves})
    while True:
        expected = {name: dict(declared.flavor.extra_specs) for name, declared in flavors.items()}
        for move in remaining:
            del expected[move.flavor][move.old]
            if move.new == move.old:  # The flavor's node class generates the key that the line has hidden.
                expected[move.flavor][move.new] = move.value
        edited = progress.edit((Remove(_old_item(progress, move).key_location) for move in remaining), _is_extra_spec)
        if not (wrong := _differences(expected, edited.catalog)):
            return edited.with_notes(Note("flavor", move.flavor, f"remove {move.old}") for move in remaining)
        reason_by_place = {
            place_of(flavors[name].keys[key].item.key_location): (
                f"{name} shares the line, and keeps it" if key in expected[name] else "it overrides an inherited value"
            )
            for name, key in wrong
            if key in flavors[name].keys
        }
        reasons = {move: reason_by_place.get(place_of(_old_item(progress, move).key_location)) for move in remaining}
        if not any(reasons.values()):
            raise alias_refusal(f"the flavor {listing({name for name, _ in wrong})}")
        progress, remaining = _drop_blocked(progress, reasons)


def _is_extra_spec(path: ItemPath) -> bool:
    return is_override_of_flavors(path) or (path[0] in ("flavors", "profiles") and path[2:3] == ("extra_specs",))


def _old_item(progress: StageProgress, move: SpecMove) -> Item:
    return progress.catalog.flavors[move.flavor].keys[move.old].item


def _not_removable(progress: StageProgress, move: SpecMove, omitted: Container[Place]) -> str | None:
    if move.new not in progress.catalog.flavors[move.flavor].flavor.extra_specs:
        return f"the expand stage cannot add {move.new}"
    line = _old_item(progress, move)
    if place_of(line.key_location) in omitted:
        return "an override omits this line, and would be an error without it; remove both by hand"
    return progress.why_not_editable(line)


def _omitted_lines(catalog: Catalog) -> set[Place]:
    """The places of the specs that an override takes from some flavor."""
    return {
        place_of(item.key_location)
        for declared in catalog.flavors.values()
        for override in declared.layers
        for key in (omitted_keys(override) if override.kind == "override" else ())
        for layer in declared.layers
        if (item := layer.item.entries("extra_specs").get(key.value))
    }


def _drop_blocked(
    progress: StageProgress, reasons: Mapping[SpecMove, str | None]
) -> tuple[StageProgress, list[SpecMove]]:
    """Note the moves that have a reason against them, and return the others."""
    left = [unchanged_note(move.flavor, move.old, why) for move, why in reasons.items() if why]
    return progress.with_notes(left=left), [move for move, why in reasons.items() if not why]


def _additions(progress: StageProgress, moves: Sequence[SpecMove], per_flavor_keys: frozenset[str]) -> Iterator[Edit]:
    own: dict[str, dict[str, str]] = {}
    for move in moves:
        line = _old_item(progress, move)
        if move.new in per_flavor_keys or progress.why_not_editable(line):
            own.setdefault(move.flavor, {})[move.new] = move.value
        else:
            yield AddBeside(line.key_location, move.new, move.value)
    yield from add_specs(progress.catalog, own, lambda item: not progress.why_not_editable(item))


def _differences(expected: Mapping[str, Mapping[str, str]], catalog: Catalog) -> list[tuple[str, str]]:
    """The flavors and keys whose values differ from the expected ones."""
    return sorted(
        (name, key)
        for name, specs in expected.items()
        for key, _ in specs.items() ^ catalog.flavors[name].flavor.extra_specs.items()
    )
