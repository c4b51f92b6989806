"""List every value of a catalog by its path, so that an edit can be checked for what else it changes.

One stretch of text can be used in many places of a catalog: through an alias, a merge key, a profile or a family.
It can also hide another value, which takes effect when it is renamed or removed.
"""

from collections.abc import Callable, Container, Iterator, Mapping

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.document import Item
from flavorctl.catalog.schema import ItemPath

ValuesByPath = Mapping[ItemPath, object]
"""Each scalar by its path, such as ("flavors", "m1.small", "ram"). A mapping or a list is there as its type."""

_OBJECTS = {
    "flavors": "flavor",
    "profiles": "profile",
    "families": "family",
    "node_classes": "node class",
    "aggregates": "aggregate",
}


def items_by_path(catalog: Catalog) -> Iterator[tuple[ItemPath, Item]]:
    """Every item of the catalog with its path. Extra specs are listed under the flavors that get them."""
    in_use = {layer.item for declared in catalog.flavors.values() for layer in declared.layers}
    for section, item in catalog.tree.entries().items():
        if section == "overrides":  # The other overrides are merged into the entries that they match.
            entries: dict[ItemPath, Item] = {
                (section, "flavors", name): each for name, each in item.entries("flavors").items()
            }
        elif section in ("flavors", "profiles", "families"):
            entries = {(section, name): each for name, each in item.entries().items()}
        else:
            entries = {(section,): item}
        for path, entry in entries.items():
            yield from _walk(path, entry, in_use)
    for name, declared in catalog.flavors.items():
        for key, origin in declared.keys.items():
            if not origin.generated:
                yield ("flavors", name, "extra_specs", key), origin.item


def values_by_path(catalog: Catalog, reworded: Callable[[ItemPath, Item], str | None] | None = None) -> ValuesByPath:
    """`reworded` gives the text that a key or scalar at some path is to have instead, or None."""
    values: dict[ItemPath, object] = {("include",): catalog.files}
    new_paths: dict[ItemPath, ItemPath] = {}
    for path, item in items_by_path(catalog):
        value = type(item.value) if isinstance(item.value, dict | list) else item.value
        key = reworded(path, item.key) if reworded and item.key else None
        text = reworded(path, item) if reworded and isinstance(value, str) else None
        new_paths[path] = (*new_paths.get(path[:-1], path[:-1]), path[-1] if key is None else key)
        values[new_paths[path]] = value if text is None else text
    return values


def changed_paths(one: ValuesByPath, other: ValuesByPath) -> list[ItemPath]:
    changed = [path for path, value in one.items() if path not in other or other[path] != value]
    return changed + [path for path in other if path not in one]


def describe_path(path: ItemPath) -> str:
    """Name a path for a message, as in "the id of flavor m1.small"."""
    names = [step for step in path if isinstance(step, str)]
    if names[0] not in _OBJECTS or len(names) < 2:
        return ".".join(names)
    owner = f"{_OBJECTS[names[0]]} {names[1]}"
    return f"the {names[-1]} of {owner}" if len(names) > 2 else owner


def _walk(path: ItemPath, item: Item, flavor_layers: Container[Item]) -> Iterator[tuple[ItemPath, Item]]:
    yield path, item
    for step, child in enumerate(item.value) if isinstance(item.value, list) else item.entries().items():
        if step != "extra_specs" or item not in flavor_layers:
            yield from _walk((*path, step), child, flavor_layers)
