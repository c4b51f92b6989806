"""Format a catalog's flavors, with families, profiles and overrides resolved.

The list for one project is meant to be shown to that project, so it names no other.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from flavorctl.catalog.declared import DeclaredFlavor
from flavorctl.report import markdown
from flavorctl.report.csv_text import csv_text
from flavorctl.report.origins import origins_json, write_origins
from flavorctl.report.page import Page
from flavorctl.simulate.project_flavors import ProjectFlavor
from flavorctl.units import format_size

_COLUMNS = ("name", "id", "vcpus", "ram", "disk", "ephemeral", "swap", "node_class", "description", "extra_specs")
_COLUMNS_OF_CATALOG = ("public", "retired", "projects", "family")
_NUMBERS = ("vCPUs", "RAM", "Disk", "Ephemeral", "Swap", "Quota allows")


class ListedFlavor(NamedTuple):
    declared: DeclaredFlavor
    for_project: ProjectFlavor | None = None


def list_json(flavors: Sequence[ListedFlavor]) -> dict[str, Any]:
    def origins(listed: ListedFlavor) -> dict[str, Any]:
        return {} if listed.for_project else {"origins": origins_json(listed.declared)}

    return {"flavors": [_record(each) | origins(each) for each in flavors]}


def list_csv(flavors: Sequence[ListedFlavor], for_project: bool) -> str:
    header = (*_COLUMNS, *(ProjectFlavor._fields if for_project else _COLUMNS_OF_CATALOG))
    return csv_text(header, ([_joined(record[name]) for name in header] for record in map(_record, flavors)))


def list_markdown(flavors: Sequence[ListedFlavor]) -> str:
    columns = _readable_columns(flavors)
    columns.pop("From", None)
    # GitHub would turn a project's name@domain into a link.
    escaped = (
        [markdown.code(cell) if title in ("Flavor", "Access") else markdown.text(cell) for cell in cells]
        for title, cells in columns.items()
    )
    table = markdown.table(list(columns), zip(*escaped, strict=True))
    return table + "".join(f"\n{markdown.text(remark)}\n" for remark in _remarks(flavors))


def write_list(page: Page, flavors: Sequence[ListedFlavor]) -> None:
    columns = _readable_columns(flavors)
    if "From" in columns:  # Both are long, and only the last column wraps.
        columns.pop("Description", None)
    right = [index for index, title in enumerate(columns) if title in _NUMBERS]
    page.table(list(zip(*columns.values(), strict=True)), list(columns), right=right)
    for remark in _remarks(flavors):
        page.gap()
        page.paragraph((remark, "dim"))


def write_list_with_origins(page: Page, flavors: Sequence[ListedFlavor]) -> None:
    for each in flavors:
        page.heading(each.declared.name)
        write_origins(page, each.declared)


def _record(listed: ListedFlavor) -> dict[str, Any]:
    declared, classes = listed.declared, listed.declared.node_classes
    as_in_catalog = {"node_class": list(classes) if len(classes) > 1 else next(iter(classes), None)}
    record = {
        name: as_in_catalog[name] if name in as_in_catalog else getattr(declared.flavor, name) for name in _COLUMNS
    }
    if listed.for_project:
        return record | listed.for_project._asdict()
    family = declared.layer("family")
    projects = [project.label for project in declared.projects]
    values = (declared.flavor.public, declared.retired, projects, family and family.name)
    return record | dict(zip(_COLUMNS_OF_CATALOG, values, strict=True))


def _joined(value: object) -> object:
    if isinstance(value, Mapping):
        return ";".join(f"{key}={each}" for key, each in value.items())
    return ";".join(value) if isinstance(value, list | tuple) else value


def _readable_columns(flavors: Sequence[ListedFlavor]) -> dict[str, list[str]]:
    """The cells under each title. A column with nothing in it is left out."""

    def size(field: str, unit: str) -> Callable[[DeclaredFlavor], str]:
        # Disks are always in GiB, as 1000GiB beside 1TiB reads badly.
        def cell(declared: DeclaredFlavor) -> str:
            amount = getattr(declared.flavor, field)
            return "" if not amount else f"{amount}GiB" if unit == "GiB" else format_size(amount, unit)

        return cell

    cells: dict[str, Callable[[DeclaredFlavor], str]] = {
        "Flavor": lambda declared: declared.name,
        "vCPUs": lambda declared: str(declared.flavor.vcpus),
        "RAM": size("ram", "MiB"),
        "Disk": size("disk", "GiB"),
        "Ephemeral": size("ephemeral", "GiB"),
        "Swap": size("swap", "MiB"),
        "Class": lambda declared: ", ".join(declared.node_classes),
    }
    columns = {title: [cell(each.declared) for each in flavors] for title, cell in cells.items()}
    if usable := [each.for_project for each in flavors if each.for_project]:
        columns["Zones"] = list(map(_zones, usable))
        columns["Quota allows"] = [_quota(each.quota_allows) for each in usable]
    else:
        columns["Access"] = [_access(each.declared) for each in flavors]
        columns["From"] = [_sources(each.declared) for each in flavors]
    columns["Description"] = [each.declared.flavor.description or "" for each in flavors]
    return {title: column for title, column in columns.items() if any(column) or title == "Flavor"}


def _zones(usable: ProjectFlavor) -> str:
    return ", ".join(zone + "?" * (zone in usable.undecided_zones) for zone in usable.zones) or "none"


def _quota(allowed: int | None) -> str:
    return "" if allowed is None else "unlimited" if allowed < 0 else str(allowed)


def _access(declared: DeclaredFlavor) -> str:
    if declared.retired or declared.flavor.public:
        return "retired" if declared.retired else "public"
    if not declared.manage_projects:
        return "private"
    if len(declared.projects) > 2:
        return f"{len(declared.projects):,} projects"
    return ", ".join(project.label for project in declared.projects) or "admins"


def _sources(declared: DeclaredFlavor) -> str:
    return ", ".join(str(layer.label) for layer in declared.layers if layer.kind in ("family", "override"))


def _remarks(flavors: Sequence[ListedFlavor]) -> list[str]:
    is_undecided = any(each.for_project and each.for_project.undecided_zones for each in flavors)
    return ["A zone with ? may take the flavor, but too little is known of its hosts to be sure."] * is_undecided
