"""The `[pci] alias` lines of nova.conf that Nova refuses. It mirrors nova.pci.request.get_alias_from_config."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from flavorctl.nova.releases import (
    ALIASES_CHECKED_AT_START,
    ALIASES_CHECKED_AT_START_IN_UPDATES,
    LIVE_MIGRATABLE_ALIASES,
    PCI_IN_PLACEMENT,
    Feature,
)
from flavorctl.phrases import listing

NUMA_POLICIES = ("legacy", "required", "preferred", "socket")
DEVICE_TYPES = ("type-PCI", "type-PF", "type-VF")

AliasDefinition = Mapping[str, Any]
"""The JSON object of one line. Its values are as nova.conf has them, so they may be of any type."""


class _Field(NamedTuple):
    pattern: str = r"(?s).*"
    expected: str = "text"
    feature: Feature | None = None


_ID = _Field(r"[\da-fA-F]{4}", "four hexadecimal digits")
# The fields of Nova's _ALIAS_SCHEMA.
_FIELDS = {
    "name": _Field(r"(?s).{1,256}", "at most 256 characters"),
    "capability_type": _Field("pci", "pci"),
    "vendor_id": _ID,
    "product_id": _ID,
    "device_type": _Field("|".join(DEVICE_TYPES), f"one of {listing(DEVICE_TYPES)}"),
    "numa_policy": _Field("|".join(NUMA_POLICIES), f"one of {listing(NUMA_POLICIES)}"),
    "resource_class": _Field(feature=PCI_IN_PLACEMENT),
    "traits": _Field(expected="names with commas between them", feature=PCI_IN_PLACEMENT),
    "live_migratable": _Field(r"(?i)\s*([01tfyn]|true|false|on|off|yes|no)\s*", "yes or no", LIVE_MIGRATABLE_ALIASES),
}


class AliasRefusal(NamedTuple):
    """Its texts quote no value of nova.conf."""

    reason: str
    """It reads well after the alias's name."""
    remedy: str
    breaks_other_aliases: bool = True
    """Nova reads all aliases together. If this is False, only the boots that use this one fail."""
    only_in_updates: bool = False
    """The first version of the release accepts the alias."""


def alias_refusals(definitions: Sequence[AliasDefinition], nova: int, pci_in_placement: bool) -> list[AliasRefusal]:
    """Return what a major version of Nova has against the definitions of one name."""
    in_placement = pci_in_placement and PCI_IN_PLACEMENT.is_in(nova)
    refusals = [
        *(refusal for definition in definitions for refusal in _check_fields(definition, nova)),
        *_check_agreement(definitions),
        *_check_devices(definitions, nova, in_placement),
    ]
    return list(dict.fromkeys(refusals))


def is_live_migratable(definitions: Sequence[AliasDefinition]) -> bool:
    """Mirror InstancePCIRequest.is_live_migratable."""
    values = (str(definition.get("live_migratable")).strip().lower() for definition in definitions)
    return all(value in ("1", "t", "y", "true", "on", "yes") for value in values)


def _check_fields(definition: AliasDefinition, nova: int) -> Iterator[AliasRefusal]:
    known = {name: one for name, one in _FIELDS.items() if one.feature is None or one.feature.is_in(nova)}
    for name, value in definition.items():
        if name not in _FIELDS:
            shown = f"the field {name}" if name.isidentifier() else "a field"
            yield AliasRefusal(f"has {shown}, which no alias can have", f"use only {listing(known, len(known))}")
        elif name not in known:
            yield AliasRefusal(f"has the field {name}, which came with a later release", "remove the field")
        elif not (isinstance(value, str) and re.fullmatch(known[name].pattern, value)):
            yield AliasRefusal(f"has an invalid {name}", f"write {known[name].expected}, in quotes")


def _check_agreement(definitions: Sequence[AliasDefinition]) -> Iterator[AliasRefusal]:
    if len(definitions) < 2:
        return
    for name, default in (("numa_policy", "legacy"), ("device_type", None)):
        values = [definition.get(name, default) for definition in definitions]
        if any(value != values[0] for value in values):
            yield AliasRefusal(f"has definitions that differ in {name}", f"give them one {name}, or different names")
        elif values[0] is None:  # Nova's comparison of the types raises KeyError.
            yield AliasRefusal(f"has several definitions, and none has a {name}", f"give them all the same {name}")


def _check_devices(definitions: Sequence[AliasDefinition], nova: int, in_placement: bool) -> Iterator[AliasRefusal]:
    """Mirror _validate_multispec and _validate_required_ids. Without them, Placement fails the alias's own boots."""
    is_validated = ALIASES_CHECKED_AT_START_IN_UPDATES.is_in(nova)
    if in_placement and len(definitions) > 1:
        reason = f"has {len(definitions)} definitions, and pci_in_placement allows only one"
        remedy = "keep one that names a resource_class, and give that class to each [pci] device_spec of its devices"
        yield AliasRefusal(reason, remedy, is_validated)
    without_ids = [one for one in definitions if not {"vendor_id", "product_id"} <= one.keys()]
    if in_placement and any("resource_class" not in one for one in without_ids):
        reason = "has neither a resource_class nor both vendor_id and product_id"
        yield AliasRefusal(reason, "add both ids, or the resource_class of its [pci] device_spec", is_validated)
    elif not in_placement and without_ids and is_validated:
        reason = "lacks vendor_id or product_id, which it needs while pci_in_placement is off"
        yield AliasRefusal(reason, "add both ids", only_in_updates=not ALIASES_CHECKED_AT_START.is_in(nova))
