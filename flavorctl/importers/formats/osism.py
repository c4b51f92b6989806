"""Read the flavor file of OSISM's openstack-flavor-manager."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from flavorctl.catalog.declared import WITHOUT_NAMESPACE
from flavorctl.catalog.foreign_files import name_of, parse_documents
from flavorctl.errors import InputError
from flavorctl.importers.formats.documents import with_text_keys, yaml_data
from flavorctl.importers.formats.entries import Amount, PositiveAmount, declared_fields, fields_of, label_of, read_entry
from flavorctl.importers.formats.result import ImportResult
from flavorctl.importers.source import ImportSource
from flavorctl.model import Flavor
from flavorctl.shapes import ShapeError, convert

_FIX = "give the flavor manager's file, which lists flavors under `mandatory` and `recommended`"
_WITHOUT_COLON = (
    "This covers every key without a colon, such as group_policy, since OSISM cannot set one. Give the flavors any "
    "such keys that they have in the cloud, and remove this line."
)
_OPTIONAL = "that these are optional: OSISM needs --recommended for them, and apply creates them all"


class _OsismFile(Struct):
    reference: list[Any] = []
    mandatory: list[Any] = []
    recommended: list[Any] = []


class _OsismFlavor(Struct):
    """An entry's other keys are its extra specs if they have a colon."""

    name: str
    cpus: PositiveAmount
    ram: PositiveAmount
    public: bool
    disk: Amount = 0
    flavorid: str = "auto"


def read_osism(path: Path, text: str) -> ImportSource:
    file = name_of(path)
    roots, overridden = parse_documents(text, file, _FIX)
    root = yaml_data(roots[0]) if len(roots) == 1 else None
    if not isinstance(root, dict) or root.keys().isdisjoint(("mandatory", "recommended")):
        raise InputError(f"{file} is not an OSISM flavor file", _FIX)
    root = with_text_keys(root)
    try:
        sections = convert({name: entries for name, entries in root.items() if entries}, _OsismFile)
    except ShapeError as error:
        raise InputError(f"{file}: {error}", "start each of its entries with '- '") from None
    result = ImportResult(path)
    defaults = _defaults(sections.reference, result)
    for section, entries in (("mandatory", sections.mandatory), ("recommended", sections.recommended)):
        for number, entry in enumerate(entries, 1):
            with result.reading_entry("flavor", label_of(entry, "name"), f"entry {number} of {section}"):
                fields = defaults | fields_of(entry)
                if (name := str(fields.get("name"))) in result.flavors:
                    result.leave_behind("all but the first flavor of the same name", name)
                    continue
                result.add(_flavor(fields, result))
                if section == "recommended":
                    result.leave_behind(_OPTIONAL, name)
    if private := [name for name, flavor in result.flavors.items() if not flavor.public]:
        result.unstated_projects.update(private)
        result.leave_behind("access lists, which OSISM lacks. These flavors have `manage_projects: false`", *private)
    result.unstated_descriptions.update(result.flavors)
    result.unmanaged["extra_specs"] = {WITHOUT_NAMESPACE: _WITHOUT_COLON}
    if result.flavors:
        result.leave_all_unmanaged("aggregates")
    if others := root.keys() - declared_fields(_OsismFile):
        result.leave_behind("sections that OSISM does not read", *others)
    for message in overridden:
        result.leave_behind(message)
    return result.finish(_FIX, keep_ids=True)


def _defaults(reference: list[Any], result: ImportResult) -> dict[str, Any]:
    """OSISM applies defaults only to its own fields, and never to extra specs."""
    # This default is not the Struct's, so that `public:` with no value does not open a flavor to everyone.
    defaults: dict[str, Any] = {"public": True}
    for entry in reference:
        name = label_of(entry, "field")
        if name in declared_fields(_OsismFlavor) and "default" in entry:
            defaults[name] = entry["default"]
        elif name and entry.get("default"):
            result.leave_behind("defaults that OSISM never applies", name)
    return defaults


def _flavor(fields: dict[str, Any], result: ImportResult) -> Flavor:
    entry = read_entry(fields, _OsismFlavor)
    specs = {key: value for key, value in fields.items() if ":" in key}
    if any(isinstance(value, bool) for value in specs.values()):
        what = "the spelling of unquoted truth values, now True or False. Nova refuses them from OSISM"
        result.leave_behind(f"{what}, so these flavors may have no specs in the cloud", entry.name)
    other_keys = [key for key in fields if key not in specs]
    result.note_unknown_fields(other_keys, declared_fields(_OsismFlavor), "OSISM does not read", entry.name)
    return Flavor(
        entry.name,
        entry.cpus,
        entry.ram,
        entry.disk,
        id=None if entry.flavorid == "auto" else entry.flavorid,
        public=entry.public,
        extra_specs=result.readable_specs(specs, entry.name),
    )
