"""Decide where a change is written: in the object's own entry if that affects nothing else, or else in an override."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from flavorctl.catalog import overrides
from flavorctl.catalog.declared import Catalog, DeclaredAggregate, DeclaredFlavor, Layer
from flavorctl.catalog.document import Item
from flavorctl.catalog.editing import Draft, OneLine, file_of
from flavorctl.catalog.value_reader import ValueReader
from flavorctl.importers.into.patches import Absent, Patch, PatchableFile, patched

# A field with such a value is removed, unless another layer would then show through.
_WHEN_LEFT_OUT = {
    "description": None,
    "availability_zone": None,
    "node_class": (),
    "access_lists": (),
    "projects": (),
    "retired": False,
}
_GRANT_FIELDS = ("access_lists", "projects")


@dataclass(frozen=True, slots=True)
class WantedValues:
    """What an object that the catalog names already is to say instead."""

    fields: Mapping[str, Any] = field(default_factory=dict)
    keys: Mapping[str, str | None] = field(default_factory=dict)
    """Extra specs or metadata. None is a key that it must not have."""
    ignore: Sequence[Any] = ()
    """Further entries for `ignore`."""


class CatalogEditor:
    """Collects the changes to one loaded catalog. It never edits the `shared` files, which other catalogs include."""

    def __init__(self, catalog: Catalog, draft: Draft, shared: frozenset[Path]) -> None:
        self.catalog, self._draft = catalog, draft
        self.files = {path: PatchableFile(path, draft.texts[path]) for path in catalog.files}
        self.own_files = [path for path in catalog.files if path not in shared]
        self.root = catalog.files[0]
        self._patches: dict[Path, dict[str, Any]] = {}

    def edited(self) -> Draft:
        return patched(self._draft, self._patches)

    def can_write(self, file: Path, path: Sequence[str], value: Any) -> bool:
        return file in self.own_files and self.files[file].takes(_nested(path, value))

    def write(self, file: Path, path: Sequence[str], value: Any) -> None:
        self.files[file].edits(_nested(path, value))  # A refusal is raised here, where it is known whose it is.
        patch = self._patches.setdefault(file, {})
        for key in path[:-1]:
            patch = patch.setdefault(key, {})
        patch[path[-1]] = value

    def change(self, declared: DeclaredFlavor | DeclaredAggregate, wanted: WantedValues) -> None:
        file, keys = file_of(declared.item.key_location), "extra_specs" if declared.kind == "flavor" else "metadata"
        if isinstance(declared, DeclaredFlavor):
            section, name, layers, family = "flavors", declared.name, declared.layers, declared.layer("family")
            own = next(layer for layer in layers if layer.item is declared.item)
            path = ("families", family.name, "sizes", own.name) if family else (section, name)
        else:
            section, name = (
                ("node_classes" if declared.node_class else "aggregates"),
                declared.node_class or declared.name,
            )
            own = Layer("flavor", name, self.files[file].tree.entries(section)[name])
            layers, path = (own, *self._overrides(section).get(name, ())), (section, name)
        if self._users[own.item] < 2 and _is_enough(own, layers, wanted, keys):
            patch = _patch(own.item, [layer for layer in layers if layer is not own], wanted, keys)
            if self.can_write(file, path, patch):
                self.write(file, path, patch)
                return
        exact = next((layer for layer in layers if (layer.kind, layer.name) == ("override", name)), None)
        patch = _patch(exact and exact.item, [layer for layer in layers if layer is not exact], wanted, keys)
        self.write(self.root, ("overrides", section, name), OneLine(patch) if len(wanted.keys) < 3 else patch)

    def _overrides(self, section: str) -> dict[str, tuple[Layer, ...]]:
        return overrides.by_name(self.catalog.tree, section, self.catalog.tree.entries(section), ValueReader())

    @cached_property
    def _users(self) -> Counter[Item]:
        """A size that several variants have is the entry of several flavors."""
        return Counter(declared.item for declared in self.catalog.flavors.values())


def _nested(path: Sequence[str], value: Any) -> Patch:
    return {path[0]: _nested(path[1:], value) if path[1:] else value}


def _is_enough(own: Layer, layers: Sequence[Layer], wanted: WantedValues, keys: str) -> bool:
    """Whether an edit of its own entry has the wanted effect. Only an override can take away an inherited key."""
    position = next(position for position, layer in enumerate(layers) if layer is own)
    earlier, later = layers[:position], layers[position + 1 :]
    inherited = {key for layer in earlier for key in layer.item.entries(keys)}
    return not (
        any(name in layer.item.entries() for layer in later for name in wanted.fields)
        or any(key in wanted.keys for layer in later for key in _keys_named(layer, keys))
        or any(value is None and key in inherited for key, value in wanted.keys.items())
    )


def _keys_named(layer: Layer, keys: str) -> Iterator[str]:
    yield from layer.item.entries(keys)
    yield from (key.value for key in overrides.omitted_keys(layer))


def _patch(entry: Item | None, others: Sequence[Layer], wanted: WantedValues, keys: str) -> dict[str, Any]:
    """The patch for `entry`, which is None if it has to be made. `others` are the object's other layers."""
    inherited = {name for layer in others for name in layer.item.entries()}
    patch: dict[str, Any] = {
        name: Absent.KEY if (name, value) in _WHEN_LEFT_OUT.items() and name not in inherited else value
        for name, value in wanted.fields.items()
    }
    if "public" in patch and "public" not in inherited:
        has_grants = any(patch.get(name) is not Absent.KEY for name in _GRANT_FIELDS)
        if patch["public"] is not has_grants:  # That is what a flavor is without this field.
            patch["public"] = Absent.KEY
    if wanted.keys:
        patch[keys] = {key: Absent.KEY if value is None else value for key, value in wanted.keys.items()}
    inherited_keys = {key for layer in others for key in layer.item.entries(keys)}
    if omitted := [key for key, value in wanted.keys.items() if value is None and key in inherited_keys]:
        patch["omit"] = (*_elements(entry, "omit"), *omitted)
    if wanted.ignore:
        patch["ignore"] = (*_elements(entry, "ignore"), *wanted.ignore)
    return patch


def _elements(entry: Item | None, name: str) -> list[Any]:
    return [each.data() for each in entry.elements(name) if not isinstance(each.value, bool)] if entry else []
