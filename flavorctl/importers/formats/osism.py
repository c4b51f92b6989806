"""Read the flavor file of OSISM's openstack-flavor-manager."""

from pathlib import Path
from typing import Any

from flavorctl.catalog.declared import WITHOUT_NAMESPACE
from flavorctl.errors import InputError
from flavorctl.importers.formats.documents import name_of, read_yaml, with_text_keys
from flavorctl.importers.formats.result import ImportResult, ToolRecord, label_of, record_of
from flavorctl.importers.source import Imported
from flavorctl.model import Flavor

_CURE = "give the flavor manager's file, which lists flavors under `mandatory` and `recommended`"
_SECTIONS = ("mandatory", "recommended")
_FIELDS = ("name", "cpus", "ram", "disk", "public", "flavorid")
_WITHOUT_COLON = (
    "Every key without a colon, such as group_policy, since OSISM cannot set one. Give the flavors any such keys that "
    "they have in the cloud, and remove this line."
)


def read_osism(path: Path) -> Imported:
    roots, overridden = read_yaml(path, _CURE)
    if len(roots) != 1 or not isinstance(root := roots[0], dict) or root.keys().isdisjoint(_SECTIONS):
        raise InputError(f"{name_of(path)} is not an OSISM flavor file", _CURE)
    harvest = ImportResult(path)
    defaults = _defaults(_section(root, "reference", path), harvest)
    for section in _SECTIONS:
        for number, entry in enumerate(_section(root, section, path), 1):
            with harvest.attempt_whole("flavor", label_of(entry, "name"), f"entry {number} of {section}"):
                record = ToolRecord({**defaults, **record_of(entry).fields})
                if (name := record.text("name")) in harvest.flavors:
                    harvest.leave("all but the first flavor of the same name", name)
                    continue
                harvest.add(_flavor(record, harvest))
                if section == "recommended":
                    what = "that these are optional: OSISM needs --recommended for them, and apply creates them all"
                    harvest.leave(what, name)
    if private := [name for name, flavor in harvest.flavors.items() if not flavor.public]:
        harvest.unstated_projects.update(private)
        harvest.leave("access lists, which OSISM lacks. These flavors have `manage_projects: false`", *private)
    harvest.unstated_descriptions.update(harvest.flavors)
    harvest.unmanaged["extra_specs"] = {WITHOUT_NAMESPACE: _WITHOUT_COLON}
    if harvest.flavors:
        harvest.leave_all("aggregates")
    if others := with_text_keys(root).keys() - {"reference", *_SECTIONS}:
        harvest.leave("sections that OSISM does not read", *others)
    for message in overridden:
        harvest.leave(message)
    return harvest.imported(_CURE, keep_ids=True)


def _section(root: dict[str, Any], name: str, path: Path) -> list[Any]:
    entries = root.get(name) or []
    if not isinstance(entries, list):
        raise InputError(f"{name} in {name_of(path)} is not a list", "start each of its entries with '- '")
    return entries


def _defaults(reference: list[Any], harvest: ImportResult) -> dict[str, Any]:
    """OSISM takes defaults for its own fields alone, and none for extra specs."""
    defaults = {}
    for entry in reference:
        name = label_of(entry, "field")
        if name in _FIELDS and "default" in entry:
            defaults[name] = entry["default"]
        elif name and entry.get("default"):
            harvest.leave("defaults that OSISM never applies", name)
    return defaults


def _flavor(entry: ToolRecord, harvest: ImportResult) -> Flavor:
    name, identifier = entry.text("name"), entry.text("flavorid", "auto")
    specs = {key: value for key, value in entry.fields.items() if ":" in key}
    flavor = Flavor(
        name,
        entry.whole("cpus", least=1),
        entry.whole("ram", least=1),
        entry.whole("disk", 0),
        id=None if identifier == "auto" else identifier,
        public=entry.is_public("public"),
        extra_specs=harvest.specs(specs, name),
    )
    if any(isinstance(value, bool) for value in specs.values()):
        what = "the spelling of unquoted truth values, now True or False. Nova refuses them from OSISM"
        harvest.leave(f"{what}, so these flavors may have no specs in the cloud", name)
    own = ToolRecord({key: value for key, value in entry.fields.items() if key not in specs})
    harvest.other_fields(own, _FIELDS, "OSISM does not read", name)
    return flavor
