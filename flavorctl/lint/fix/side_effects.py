"""Find the fixes of `lint --fix` that would change more of a catalog than their findings ask for."""

from collections.abc import Iterator, Mapping, Sequence

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.document import Item
from flavorctl.catalog.editing import Place, changed_paths, describe_path, items_by_path, place_of, values_by_path
from flavorctl.catalog.schema import ItemPath
from flavorctl.findings import Finding
from flavorctl.phrases import listing

_EQUIVALENT_SECTIONS = {"profiles": "flavors", "node_classes": "aggregates"}


def side_effects(
    old: Catalog, findings: Sequence[Finding], fixes: Mapping[Place, str], new: Catalog
) -> Iterator[tuple[Place, str]]:
    """Yield each fix that is to blame, with the reason. `new` is `old` with the fixes, and `findings` are `old`'s."""
    asked = _asked_for(old, findings, fixes)

    def reworded(path: ItemPath, item: Item) -> str | None:
        return asked[path].get(place_of(item.location)) if path in asked else None

    if not (unwanted := changed_paths(values_by_path(old, reworded), values_by_path(new))):
        return
    before, after = dict(items_by_path(old)), dict(items_by_path(new))
    # A fix shifts the columns of its line, so a value that has come to light is traced back by its line and key.
    by_line: dict[tuple[object, ...], list[Place]] = {}
    for place, text in fixes.items():
        by_line.setdefault((*place[:2], text), []).append(place)
    blamed: dict[Place, set[str]] = {}
    for path in unwanted:
        if path in before:
            suspects = [place for place in _places(before[path]) if place in fixes]
        else:
            suspects = by_line.get((*_places(after[path])[0][:2], path[-1]), []) if path in after else []
        for place in suspects:
            blamed.setdefault(place, set()).add(describe_path(path))
    for place, changed in (blamed or {place: {describe_path(unwanted[0])} for place in fixes}).items():
        yield place, f"it would change {listing(changed, 3)} in {old.root}, which is more than is asked for"


def _places(item: Item) -> tuple[Place, Place]:
    return place_of(item.key_location), place_of(item.location)


def _asked_for(
    catalog: Catalog, findings: Sequence[Finding], fixes: Mapping[Place, str]
) -> dict[ItemPath, dict[Place, str]]:
    """Return, for each path, the fixes that a finding asks for there.

    A finding about an extra spec or a metadata key names its owner and key. Any other has only its place in the file,
    so it counts only where that place is always used in the same kind of field.
    """
    asking = {
        (place, found.subject, found.key if found.subject else None)
        for found in findings
        if found.replacement is not None and fixes.get(place := place_of(found.location)) == found.replacement
    }
    wanted = {place for place, _, _ in asking}
    users: dict[Place, list[tuple[ItemPath, bool]]] = {}
    for path, item in items_by_path(catalog):
        if item.key and (place := place_of(item.key_location)) in wanted:
            users.setdefault(place, []).append((path, True))
        if not isinstance(item.value, dict | list) and (place := place_of(item.location)) in wanted:
            users.setdefault(place, []).append((path, False))
    asked: dict[ItemPath, dict[Place, str]] = {}
    for place, own in users.items():
        is_always_alike = len({(_kind_of_field(path), is_key) for path, is_key in own}) == 1
        for path, is_key in own:
            if subject := _owner_of_key(catalog, path):
                # `*key: *key` stands for both a key and its value, and no one finding is about both.
                is_asked = (place, subject, path[3]) in asking and (is_always_alike or (path, not is_key) not in own)
            else:
                is_asked = is_always_alike
            if is_asked:
                asked.setdefault(path, {})[place] = fixes[place]
    return asked


def _owner_of_key(catalog: Catalog, path: ItemPath) -> tuple[str, str] | None:
    """If the path leads to an extra spec or a metadata key, return the subject of the findings about it."""
    match path:
        case ("flavors", str(name), "extra_specs", _):
            return "flavor", name
        case ("profiles", str(name), "extra_specs", _):
            return "profile", name
        case ("aggregates", str(name), "metadata", _):
            return "aggregate", name
        case ("node_classes", str(name), "metadata", _):
            return "aggregate", catalog.node_classes[name].aggregate
    return None


def _kind_of_field(path: ItemPath) -> tuple[str, ...]:
    """Drop from a path the positions in lists, and the name of the flavor, profile, class or aggregate."""
    section, *rest = (step for step in path if isinstance(step, str))
    section = _EQUIVALENT_SECTIONS.get(section, section)
    return (section, *rest[1:]) if section in _EQUIVALENT_SECTIONS.values() and rest else (section, *rest)
