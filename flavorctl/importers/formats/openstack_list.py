"""Read what `openstack flavor list --long -f json` prints."""

import re
from pathlib import Path

from flavorctl.errors import InputError
from flavorctl.importers.formats.documents import name_of, read_json
from flavorctl.importers.formats.result import ImportResult, ToolRecord, UnusableError, label_of, record_of
from flavorctl.importers.source import Imported
from flavorctl.model import Flavor

_CURE = "write it with `openstack flavor list --all --long -f json`"
_NEEDED = ("Name", "RAM", "Disk", "Ephemeral", "VCPUs", "Is Public", "Swap", "Properties")
_COLUMNS = (*_NEEDED, "ID", "RXTX Factor", "Description")
# Old clients print key='value', key='value', and escape nothing.
_PROPERTY = re.compile(r"(?:^|', )([\w:. -]{1,255})='")


def read_openstack_list(path: Path) -> Imported:
    rows = read_json(path, _CURE)
    if not isinstance(rows, list) or not all(isinstance(row, dict) and "VCPUs" in row for row in rows):
        raise InputError(f"{name_of(path)} is not the openstack client's list of flavors", _CURE)
    if lacking := [column for column in _NEEDED if any(column not in row for row in rows)]:
        raise InputError(f"{name_of(path)} lacks columns that a catalog needs: {', '.join(lacking)}", _CURE)
    harvest = ImportResult(path)
    for number, row in enumerate(rows, 1):
        with harvest.attempt_whole("flavor", label_of(row, "Name"), f"entry {number}"):
            harvest.add(_flavor(record_of(row), harvest))
    if private := [name for name, flavor in harvest.flavors.items() if not flavor.public]:
        harvest.unstated_projects.update(private)
        harvest.leave("access lists, which the file lacks. These flavors have `manage_projects: false`", *private)
    elif rows:
        harvest.leave("any private flavors: the file has none, and the client lists them only with --all")
    if harvest.unstated_descriptions:
        harvest.leave("descriptions, which the file lacks. The flavors have `manage_description: false`")
    if rows:
        harvest.leave_all("aggregates")
    return harvest.imported(_CURE)


def _flavor(row: ToolRecord, harvest: ImportResult) -> Flavor:
    name = row.text("Name")
    if row.fields["Properties"] is None:
        raise UnusableError("the client did not fetch its Properties")
    if "Description" not in row.fields:
        harvest.unstated_descriptions.add(name)
    properties = row.value("Properties", {})
    flavor = Flavor(
        name,
        row.whole("VCPUs", least=1),
        row.whole("RAM", least=1),
        row.whole("Disk", 0),
        row.whole("Ephemeral", 0),
        row.whole("Swap", 0),
        id=row.text("ID", "") or None,
        description=row.text("Description", "").rstrip("\n") or None,
        public=row.flag("Is Public"),
        extra_specs=harvest.specs(
            _split(properties) if isinstance(properties, str) else row.mapping("Properties"), name
        ),
    )
    harvest.rxtx_factor(row, "RXTX Factor", name)
    harvest.other_fields(row, _COLUMNS, "flavorctl does not know", name)
    return flavor


def _split(text: str) -> dict[str, str]:
    before, *parts = _PROPERTY.split(text.removesuffix("'"))
    if before or not parts or not text.endswith("'"):
        raise UnusableError("its Properties are not in the form key='value', key='value'")
    return dict(zip(parts[::2], parts[1::2], strict=True))
