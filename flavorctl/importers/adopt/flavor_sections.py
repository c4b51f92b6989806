"""Write flavors as the entries of `profiles`, `families` and `flavors`."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

from flavorctl.catalog.editing import Block, OneLine
from flavorctl.catalog.families import DEFAULT_NAME
from flavorctl.importers.adopt.families import find_families
from flavorctl.importers.adopt.family_values import FlavorValues, FoundFamily, SharedValues, ValueKey, alone
from flavorctl.importers.adopt.ignore_entries import Ignores, ignore_field
from flavorctl.importers.adopt.name_parts import SEPARATORS
from flavorctl.importers.adopt.sharing import SpecUser, find_profiles
from flavorctl.importers.naming import family, natural_order, take_unused_name
from flavorctl.model import Flavor
from flavorctl.units import SIZE_UNITS, format_size

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_BEFORE_PROFILES = ("id", "description", "node_class", "vcpus", *SIZE_UNITS)
_GRANTS = ValueKey("field", "grants")


def chosen_id(flavor: Flavor) -> str | None:
    """Nova's own UUID is not worth a line, since apply keeps an existing id."""
    return None if _UUID.fullmatch(flavor.id or "") else flavor.id


def written_size(amount: int, field: str) -> str | int:
    return format_size(amount, SIZE_UNITS[field]) if amount and field in SIZE_UNITS else amount


class FlavorSections:
    """`fields` has each flavor's fields as a catalog names them, but for `grants`, which `write_grants` writes."""

    def __init__(
        self,
        flavors: Iterable[Flavor],
        fields: Mapping[str, Mapping[str, Hashable]],
        specs: Mapping[str, Mapping[str, str]],
        ignores: Ignores,
        write_grants: Callable[[Any], dict[str, Any]],
        with_families: bool,
    ) -> None:
        self._ignores, self._write_grants = ignores, write_grants
        ordered = sorted(flavors, key=lambda f: (f.vcpus, f.ram, f.disk, f.ephemeral, natural_order(f.name), f.name))
        self._values: dict[str, FlavorValues] = {
            name: {ValueKey("field", field): value for field, value in fields[name].items() if value is not None}
            | {ValueKey("spec", key): value for key, value in specs[name].items()}
            | {ValueKey("ignore", *entry): True for entry in ignores.get(("flavor", name), ())}
            for name in (flavor.name for flavor in ordered)
        }
        self.found_families = _named(find_families(ordered, self._values)) if with_families else {}
        inside = {name for found in self.found_families.values() for name in found.common.flavors}
        outside = sorted((n for n in self._values if n not in inside), key=lambda name: natural_order(family(name)))
        self._alone = {name: alone(name, self._values[name]) for name in outside}
        variants = {part: name for found in self.found_families.values() for name, part in found.variants.items()}
        parts = [*(part for found in self.found_families.values() for part in found.parts), *self._alone.values()]
        self._profiles = find_profiles([SpecUser(_specs(p), p.flavors, variants.get(p, "")) for p in parts])
        self._profiles_of: dict[SharedValues, list[str]] = {}
        for name, profile in self._profiles.items():
            for position in profile.users:
                self._profiles_of.setdefault(parts[position], []).append(name)

    def profiles(self) -> dict[str, Any]:
        return {name: {"extra_specs": _spec_mapping(profile.specs)} for name, profile in self._profiles.items()}

    def families(self) -> dict[str, Any]:
        return {name: self._family(name, found) for name, found in self.found_families.items()}

    def flavors(self) -> dict[str, Any]:
        return {name: self._entry(part) for name, part in self._alone.items()}

    def _family(self, name: str, found: FoundFamily) -> Block:
        default = DEFAULT_NAME.replace("{family}", name).replace("{variant}", "{variant}" if found.variants else "")
        entry = Block({} if found.template == default else {"name": found.template})
        entry |= self._entry(found.common)
        entry["sizes"] = Block({size: self._line(part) for size, part in found.sizes.items()})
        for variant in sorted(found.variants, key=natural_order):
            line, sizes = self._entry(found.variants[variant]), found.sizes_of(variant)
            entry.setdefault("variants", Block())[variant] = line | ({"sizes": sizes} if sizes else {})
        return entry

    def _line(self, part: SharedValues) -> OneLine:
        entry = OneLine(self._entry(part))
        if "extra_specs" in entry:
            entry["extra_specs"] = dict(entry["extra_specs"])
        return entry

    def _entry(self, part: SharedValues) -> dict[str, Any]:
        fields: dict[str, Any] = {key.name: value for key, value in part.values.items() if key.kind == "field"}
        entry = {name: fields.pop(name) for name in _BEFORE_PROFILES if name in fields}
        entry |= {name: written_size(entry[name], name) for name in SIZE_UNITS if name in entry}
        if profiles := self._profiles_of.get(part, []):
            entry["profiles"] = profiles
        if "grants" in fields:
            entry |= self._write_grants(fields.pop("grants"))
        if fields.get("public") is False and all(_GRANTS in self._values[name] for name in part.flavors):
            del fields["public"]  # Grants make a flavor private.
        entry |= fields
        shared = {key for name in profiles for key in self._profiles[name].specs}
        if specs := {key: value for key, value in _specs(part).items() if key not in shared}:
            entry["extra_specs"] = _spec_mapping(specs)
        # The first flavor's reason stands for those of the others.
        reasons = self._ignores.get(("flavor", part.flavors[0]), {})
        ignored = [(key.name, key.about) for key in part.values if key.kind == "ignore"]
        return entry | ignore_field({each: reasons.get(each, ()) for each in ignored})


def _specs(part: SharedValues) -> dict[str, str]:
    return dict(sorted((key.name, str(value)) for key, value in part.values.items() if key.kind == "spec"))


def _spec_mapping(specs: Mapping[str, str]) -> Mapping[str, str]:
    return Block(specs) if len(specs) > 1 else specs


def _named(families: Iterable[FoundFamily]) -> dict[str, FoundFamily]:
    """Name each family after the fixed parts of its template: "m1.{size}.win" gives m1.win."""
    used: set[str] = set()
    named = {}
    for found in sorted(families, key=lambda found: found.template):
        name = re.sub(r"[._ -]?\{(?:size|variant)\}", "", found.template).strip(SEPARATORS)
        named[take_unused_name(used, name or "standard")] = found
    return dict(sorted(named.items(), key=lambda entry: natural_order(entry[0])))
