"""Give extra specs to some flavors and to no others, also where a family generates them."""

from collections.abc import Callable, Iterator, Mapping

from flavorctl.catalog.declared import Catalog, DeclaredFlavor
from flavorctl.catalog.document import Item
from flavorctl.catalog.editing.edits import Add, AddBeside, Edit
from flavorctl.catalog.editing.splices import Data
from flavorctl.catalog.editing.yaml_text import OneLine
from flavorctl.catalog.schema import ItemPath


def add_specs(
    catalog: Catalog, wanted: Mapping[str, Mapping[str, str]], is_editable: Callable[[Item], bool]
) -> Iterator[Edit]:
    """`wanted` has the new specs of each flavor.

    A spec goes into the flavor's own entry, or its family, variant, size or override if all flavors of that want it.
    Otherwise the flavor gets an override of its own.
    """
    users: dict[Item, list[str]] = {}
    for name, declared in catalog.flavors.items():
        for layer in declared.layers:
            users.setdefault(layer.item, []).append(name)
    by_layer: dict[Item, dict[str, str]] = {}

    def find_layer(declared: DeclaredFlavor, key: str, value: str) -> Item | None:
        for item in (layer.item for layer in declared.layers if layer.kind != "profile" and is_editable(layer.item)):
            is_planned = by_layer.get(item, {}).get(key) == value
            if is_planned or all(wanted.get(name, {}).get(key) == value for name in users[item]):
                return item
        return None

    overrides: dict[str, dict[str, str]] = {}
    for name, specs in wanted.items():
        for key, value in specs.items():
            item = find_layer(catalog.flavors[name], key, value)
            (by_layer.setdefault(item, {}) if item else overrides.setdefault(name, {}))[key] = value
    for item, specs in by_layer.items():
        yield from add_below(item, "extra_specs", specs)
    yield from add_overrides(catalog, {name: {"extra_specs": specs} for name, specs in overrides.items()})


def add_overrides(catalog: Catalog, entries: Mapping[str, Mapping[str, Data]]) -> Iterator[Edit]:
    """Add overrides for flavors that have none of their own yet."""
    entries = {name: OneLine(entry) for name, entry in entries.items()}
    if section := catalog.tree.entries().get("overrides"):
        yield from add_below(section, "flavors", entries) if entries else ()
    elif entries:
        yield AddBeside(catalog.locate("version"), "overrides", {"flavors": entries})


def is_override_of_flavors(path: ItemPath) -> bool:
    """Whether the path is that of a whole entry, such as `add_overrides` makes."""
    return path[:2] == ("overrides", "flavors") and len(path) == 3


def node_class_value(classes: tuple[str, ...]) -> str | tuple[str, ...]:
    """One class is written without brackets."""
    return classes[0] if len(classes) == 1 else classes


def add_below(owner: Item, field: str, entries: Mapping[str, Data]) -> Iterator[Edit]:
    if written := owner.entries().get(field):
        yield from (Add(written.location, key, value) for key, value in entries.items())
    else:
        yield Add(owner.location, field, entries)
