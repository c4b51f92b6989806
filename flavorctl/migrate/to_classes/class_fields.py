"""Write each flavor's `node_class` where its pins are written: in a profile, a family, a size or its own entry."""

from collections.abc import Iterator, Mapping

from flavorctl.catalog.declared import DeclaredFlavor, Layer
from flavorctl.catalog.document import Item
from flavorctl.catalog.editing import Add, AddBeside, Edit, add_overrides, is_override_of_flavors, node_class_value
from flavorctl.catalog.editing.splices import Data
from flavorctl.catalog.schema import ItemPath
from flavorctl.migrate.stage import Note, StageProgress, alias_refusal
from flavorctl.migrate.to_classes.pins import PinsByFlavor
from flavorctl.phrases import listing

_WIDEST_FIRST = ("profile", "family", "size", "variant", "flavor", "override")

_Classes = tuple[str, ...]


def set_node_classes(progress: StageProgress, wanted: Mapping[str, _Classes], pins: PinsByFlavor) -> StageProgress:
    if not wanted:
        return progress
    edited = progress.edit(_edits(progress, wanted, pins), _is_class_field)
    expected = {name: wanted.get(name, declared.node_classes) for name, declared in progress.catalog.flavors.items()}
    if wrong := [name for name, declared in edited.catalog.flavors.items() if declared.node_classes != expected[name]]:
        raise alias_refusal(f"the flavor {listing(wrong)}")
    return edited.with_notes(
        Note("flavor", name, "add node_class: " + (names[0] if len(names) == 1 else f"[{', '.join(names)}]"))
        for name, names in wanted.items()
    )


def _is_class_field(path: ItemPath) -> bool:
    return is_override_of_flavors(path) or "node_class" in path[2:]


def _edits(progress: StageProgress, wanted: Mapping[str, _Classes], pins: PinsByFlavor) -> Iterator[Edit]:
    """A layer gets the field if that suits each flavor that it would decide. What no layer serves gets an override."""
    flavors = progress.catalog.flavors
    homes = {name: _home(flavors[name], {pin.spec for pin in pins[name]}) for name in wanted}
    users: dict[Layer, list[tuple[str, int]]] = {}
    for name, declared in flavors.items():
        for position, layer in enumerate(declared.layers):
            users.setdefault(layer, []).append((name, position))
    planned: dict[Item, _Classes] = {}

    def is_set_later(name: str, position: int) -> bool:
        later = (layer.item for layer in flavors[name].layers[position + 1 :])
        return homes.get(name, 0) > position or any(item in planned or "node_class" in item.entries() for item in later)

    def planned_for(name: str) -> _Classes | None:
        return next((planned[layer.item] for layer in reversed(flavors[name].layers) if layer.item in planned), None)

    for layer in sorted(users, key=lambda layer: _WIDEST_FIRST.index(layer.kind)):
        decided = [name for name, position in users[layer] if not is_set_later(name, position)]
        values = {wanted.get(name) for name in decided}
        value = values.pop() if len(values) == 1 else None
        if value and any(planned_for(name) != value for name in decided) and not progress.why_not_editable(layer.item):
            planned[layer.item] = value
    yield from (_add_field(item, node_class_value(names)) for item, names in planned.items())
    rest = {
        name: {"node_class": node_class_value(names)} for name, names in wanted.items() if planned_for(name) != names
    }
    yield from add_overrides(progress.catalog, rest)


def _home(declared: DeclaredFlavor, specs: set[str]) -> int:
    """The position of the last layer with one of the pins. A profile of nothing but pins counts for its user."""
    layers = declared.layers
    last = max(position for position, layer in enumerate(layers) if specs & layer.item.entries("extra_specs").keys())
    item = layers[last].item
    if layers[last].kind != "profile" or len(item.entries()) > 1 or item.entries("extra_specs").keys() - specs:
        return last
    return next(position for position in range(last, len(layers)) if layers[position].kind != "profile")


def _add_field(owner: Item, value: Data) -> Edit:
    """The field goes above the long ones. An entry that a merge key brings in is written elsewhere."""
    before = None
    for key, item in owner.entries().items():
        if key in ("extra_specs", "sizes", "variants"):
            break
        if item.key and owner.start <= item.key.start and item.source is owner.source:
            before = item
    return AddBeside(before.key_location, "node_class", value) if before else Add(owner.location, "node_class", value)
