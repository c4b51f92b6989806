"""Read what `openstack flavor list --long -f json` prints."""

import re
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from flavorctl.catalog.foreign_files import name_of
from flavorctl.errors import InputError
from flavorctl.importers.formats.documents import parse_json
from flavorctl.importers.formats.entries import (
    Amount,
    PositiveAmount,
    UnusableError,
    declared_fields,
    label_of,
    read_entry,
)
from flavorctl.importers.formats.result import ImportResult
from flavorctl.importers.source import ImportSource
from flavorctl.model import Flavor

_FIX = "write it with `openstack flavor list --all --long -f json`"
_NEEDED_COLUMNS = ("Name", "RAM", "Disk", "Ephemeral", "VCPUs", "Is Public", "Swap", "Properties")
# Old clients print key='value', key='value', and escape nothing.
_PROPERTY = re.compile(r"(?:^|', )([\w:. -]{1,255})='")


class _ListedFlavor(Struct, rename="pascal"):
    name: str
    vcpus: PositiveAmount = field(name="VCPUs")
    ram: PositiveAmount = field(name="RAM")
    is_public: bool = field(name="Is Public")
    disk: Amount = 0
    ephemeral: Amount = 0
    swap: Amount = 0
    id: str = field(name="ID", default="")
    description: str = ""
    properties: dict[str, Any] = {}
    rxtx_factor: Any = field(name="RXTX Factor", default=None)


def read_openstack_list(path: Path, text: str) -> ImportSource:
    rows = parse_json(text, name_of(path), _FIX)
    if not isinstance(rows, list) or not all(isinstance(row, dict) and "VCPUs" in row for row in rows):
        raise InputError(f"{name_of(path)} is not the openstack client's list of flavors", _FIX)
    if lacking := [column for column in _NEEDED_COLUMNS if any(column not in row for row in rows)]:
        raise InputError(f"{name_of(path)} lacks columns that a catalog needs: {', '.join(lacking)}", _FIX)
    result = ImportResult(path)
    for number, row in enumerate(rows, 1):
        with result.reading_entry("flavor", label_of(row, "Name"), f"entry {number}"):
            result.add(_flavor(row, result))
    if private := [name for name, flavor in result.flavors.items() if not flavor.public]:
        result.unstated_projects.update(private)
        result.leave_behind("access lists, which the file lacks. These flavors have `manage_projects: false`", *private)
    elif rows:
        result.leave_behind("any private flavors: the file has none, and the client lists them only with --all")
    if result.unstated_descriptions:
        result.leave_behind("descriptions, which the file lacks. The flavors have `manage_description: false`")
    if rows:
        result.leave_all_unmanaged("aggregates")
    return result.finish(_FIX)


def _flavor(row: dict[str, Any], result: ImportResult) -> Flavor:
    if row["Properties"] is None:
        raise UnusableError("the client did not fetch its Properties")
    if row["Properties"] and isinstance(row["Properties"], str):
        row = row | {"Properties": _parse_properties(row["Properties"])}
    entry = read_entry(row, _ListedFlavor)
    if "Description" not in row:
        result.unstated_descriptions.add(entry.name)
    result.note_rxtx_factor(entry.rxtx_factor, entry.name)
    result.note_unknown_fields(row, declared_fields(_ListedFlavor), "flavorctl does not know", entry.name)
    return Flavor(
        entry.name,
        entry.vcpus,
        entry.ram,
        entry.disk,
        entry.ephemeral,
        entry.swap,
        id=entry.id or None,
        description=entry.description.rstrip("\n") or None,
        public=entry.is_public,
        extra_specs=result.readable_specs(entry.properties, entry.name),
    )


def _parse_properties(text: str) -> dict[str, str]:
    before, *parts = _PROPERTY.split(text.removesuffix("'"))
    if before or not parts or not text.endswith("'"):
        raise UnusableError("its Properties are not in the form key='value', key='value'")
    return dict(zip(parts[::2], parts[1::2], strict=True))
