"""Add a flavor to a catalog, or change its entry to what the cloud has.

A new entry gets only its sizes, node class and profiles. The next round treats it as any other entry that differs.
"""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from flavorctl.catalog.declared import DeclaredFlavor, Layer
from flavorctl.catalog.document import Item
from flavorctl.catalog.editing import OneLine, file_of, node_class_value
from flavorctl.catalog.families import DEFAULT_NAME, filled_in
from flavorctl.importers.adopt.entries import ProjectSpelling
from flavorctl.importers.adopt.flavor_sections import chosen_id, written_size
from flavorctl.importers.into.class_specs import Classes, ClassSpecs
from flavorctl.importers.into.editor import CatalogEditor, WantedValues
from flavorctl.importers.into.grants import grant_fields, refuse_losing_rules
from flavorctl.importers.into.patches import After
from flavorctl.importers.naming import family as first_part
from flavorctl.model import Flavor
from flavorctl.plan.changes import changed_keys
from flavorctl.units import SIZE_UNITS


class FlavorWriter:
    def __init__(self, editor: CatalogEditor, spelling: ProjectSpelling, class_specs: ClassSpecs) -> None:
        self._editor, self._catalog, self._spelling = editor, editor.catalog, spelling
        self._class_specs = class_specs

    def add(self, existing: Flavor) -> None:
        classes = self._class_specs.classes_of(existing)
        entry: dict[str, Any] = {"id": own_id} if (own_id := chosen_id(existing)) else {}
        if self._add_as_size(existing, classes, entry | _sizes(existing, "vcpus", "ram")):
            return
        entry |= {"node_class": node_class_value(classes)} if classes else {}
        entry |= _sizes(existing, "vcpus", *(name for name in SIZE_UNITS if getattr(existing, name)))
        if profiles := self._fitting_profiles(existing, classes):
            entry = {
                name: value for name, value in entry.items() if not any(name in p.entries() for p in profiles.values())
            }
            entry["profiles"] = tuple(profiles)
        self._add_as_flavor(existing, classes, entry)

    def change(self, existing: Flavor, desired: Flavor) -> None:
        declared = self._catalog.flavors[existing.name]
        fields = _sizes(existing, *(n for n in ("vcpus", *SIZE_UNITS) if getattr(existing, n) != getattr(desired, n)))
        fields |= {
            n: getattr(existing, n) for n in ("id", "description") if getattr(existing, n) != getattr(desired, n)
        }
        if (existing.public, existing.projects) != (desired.public, desired.projects):
            grants = existing.projects if declared.manage_projects else frozenset()
            if declared.manage_projects and not existing.public:
                refuse_losing_rules(grants, declared, self._spelling)
            fields |= grant_fields(grants, declared.fields, self._catalog, self._spelling) | {"public": existing.public}
            fields |= {"retired": False} if declared.retired else {}
        keys = changed_keys(desired.extra_specs, existing.extra_specs)
        if (classes := self._class_specs.classes_of(existing)) != declared.node_classes:
            # The specs that remain to be written are known only once it has its new classes.
            fields["node_class"], keys = node_class_value(classes), {}
        self._editor.change(declared, WantedValues(fields, keys))

    def _fitting_profiles(self, existing: Flavor, classes: Classes) -> dict[str, Item]:
        """The profiles that say only what is true of the flavor, the fullest first, as long as each adds something."""
        grants = grant_fields(existing.projects, {}, self._catalog, self._spelling)
        true: set[tuple[str, ...]] = {("extra_specs", *pair) for pair in existing.extra_specs.items()}
        true |= {("node_class", *classes), ("access_lists", *grants["access_lists"])}
        said = {name: _statements(item) for name, item in self._catalog.tree.entries("profiles").items()}
        chosen, covered = {}, set[tuple[str, ...]]()
        for name in sorted(said, key=lambda name: -len(said[name])):
            if said[name] <= true and not said[name] <= covered:
                chosen[name] = self._catalog.tree.entries("profiles")[name]
                covered |= said[name]
        return chosen

    def _add_as_size(self, existing: Flavor, classes: Classes, entry: Mapping[str, Any]) -> bool:
        """Add it to a family that it fits by name, class and specs. A new size of one with variants would add more."""
        for family, sizes in self._families.values():
            before, _, after = family.item.get("name", DEFAULT_NAME).partition("{size}")
            pattern = "(.+)".join(re.escape(filled_in(text, [family])) for text in (before, after))
            size = re.fullmatch(pattern, existing.name)
            layers = sizes[0].layers[: sizes[0].layers.index(family) + 1]
            inherited_classes = [
                layer.item.texts("node_class") for layer in layers if "node_class" in layer.item.entries()
            ]
            inherited = {key for layer in layers for key in layer.item.entries("extra_specs")}
            if (
                not size
                or "{" in f"{existing.id}{existing.description}"
                or not inherited <= existing.extra_specs.keys()
            ):
                continue
            if tuple(sorted(inherited_classes[-1] if inherited_classes else ())) != classes:
                continue
            file, path = file_of(family.item.key_location), ("families", family.name, "sizes", size[1])
            if size[1] not in family.item.entries("sizes") and self._editor.can_write(file, path, entry):
                self._write_after(file, path, entry, _next_smaller(existing, sizes))
                return True
        return False

    @cached_property
    def _families(self) -> dict[str, tuple[Layer, list[DeclaredFlavor]]]:
        """The families that have no variants, with their flavors."""
        families: dict[str, tuple[Layer, list[DeclaredFlavor]]] = {}
        for declared in self._catalog.flavors.values():
            if (family := declared.layer("family")) and not declared.layer("variant"):
                families.setdefault(family.name, (family, []))[1].append(declared)
        return families

    def _add_as_flavor(self, existing: Flavor, classes: Classes, entry: Mapping[str, Any]) -> None:
        """Put it with the flavors whose names start like its own, or else with those of its class or of no family."""
        path = ("flavors", existing.name)
        usable = {file for file in self._editor.own_files if self._editor.can_write(file, path, entry)}
        for likeness in (first_part(existing.name), classes, None):
            by_file = {file: own for file, own in self._alike.get(likeness, {}).items() if file in usable}
            if by_file:
                file = max(by_file, key=lambda file: len(by_file[file]))
                alone = [declared for declared in by_file[file] if declared.layer("flavor")]
                is_related = isinstance(likeness, str)
                self._write_after(file, path, entry, _next_smaller(existing, alone) if is_related else None)
                return
        self._write_after(self._editor.root, path, entry, None)

    @cached_property
    def _alike(self) -> dict[str | Classes | None, dict[Path, list[DeclaredFlavor]]]:
        """Each file's flavors: by the first part of their name, by their classes, and under None if in no family."""
        alike: dict[str | Classes | None, dict[Path, list[DeclaredFlavor]]] = {}
        for declared in self._catalog.flavors.values():
            file = file_of(declared.item.key_location)
            classes = [declared.node_classes] if declared.node_classes else []
            for likeness in (first_part(declared.name), *classes, *([None] if declared.layer("flavor") else [])):
                alike.setdefault(likeness, {}).setdefault(file, []).append(declared)
        return alike

    def _write_after(
        self, file: Path, path: tuple[str, ...], entry: Mapping[str, Any], neighbour: DeclaredFlavor | None
    ) -> None:
        """The entry is on one line if the one above it is. Without a neighbour, it goes last."""
        written = self._editor.files[file]
        others = written.tree.entries(*path[:-1])
        key = str(neighbour.item.key.value) if neighbour and neighbour.item.key else next(reversed(others), None)
        value = OneLine(entry) if key in others and written.is_on_one_line(others[key]) else dict(entry)
        self._editor.write(file, path, After(key, value) if key else value)


def _sizes(flavor: Flavor, *names: str) -> dict[str, Any]:
    return {name: written_size(getattr(flavor, name), name) for name in names}


def _statements(profile: Item) -> set[tuple[str, ...]]:
    """Each thing that a profile says, in a form that can be compared."""
    specs = {("extra_specs", key, item.value) for key, item in profile.entries("extra_specs").items()}
    fields = (name for name in profile.entries() if name != "extra_specs")
    return {*specs, *((name, *sorted(map(str, profile.texts(name)))) for name in fields)}


def _next_smaller(existing: Flavor, others: list[DeclaredFlavor]) -> DeclaredFlavor | None:
    def size(flavor: Flavor) -> tuple[int, int]:
        return flavor.vcpus, flavor.ram

    smaller = (declared for declared in reversed(others) if size(declared.flavor) <= size(existing))
    return max(smaller, key=lambda declared: size(declared.flavor), default=None)
