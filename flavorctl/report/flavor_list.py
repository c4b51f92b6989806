"""Format a catalog's flavors, with families, profiles and overrides resolved.

The list for one project is meant to be shown to that project, so it names no other.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from flavorctl.catalog.declared import DeclaredFlavor
from flavorctl.catalog.projects import current
from flavorctl.model import Flavor
from flavorctl.report import markdown
from flavorctl.report.csv_text import csv_name, csv_text
from flavorctl.report.origins import origins_json, write_origins
from flavorctl.report.page import Page
from flavorctl.simulate.flavor_use import FlavorUse
from flavorctl.simulate.project_flavors import ProjectFlavor
from flavorctl.units import format_size

_COLUMNS = ("name", "id", "vcpus", "ram", "disk", "ephemeral", "swap", "node_class", "description", "extra_specs")
_COLUMNS_OF_CATALOG = ("public", "retired", "granted_to", "family", "successor", "renamed_from")
_COLUMNS_OF_USE = ("servers", "projects", "servers_seen")
_NUMBERS = ("vCPUs", "RAM", "Disk", "Ephemeral", "Swap", "Quota allows", "Servers")
_NAMES = ("Flavor", "Access", "Used by")
_MAX_PROJECTS = 3
_OTHERS_TITLE = "Old names, and what is in use outside the catalog"


class ListedFlavor(NamedTuple):
    declared: DeclaredFlavor
    for_project: ProjectFlavor | None = None
    use: FlavorUse | None = None
    """None if no cloud was read, or the list is for one project."""


class OtherFlavor(NamedTuple):
    """A name that the catalog does not declare: an old one, or one that servers booted with."""

    name: str
    flavor: Flavor | None
    """None if the cloud no longer has it."""
    renamed_to: str | None
    use: FlavorUse


def list_json(flavors: Sequence[ListedFlavor], others: Sequence[OtherFlavor] | None) -> dict[str, Any]:
    """`others` is None where the list does not show what is in use."""

    def origins(listed: ListedFlavor) -> dict[str, Any]:
        return {} if listed.for_project else {"origins": origins_json(listed.declared)}

    declared = {"flavors": [_record(each) | origins(each) for each in flavors]}
    return declared if others is None else declared | {"other_flavors": list(map(_record_of_other, others))}


def list_csv(flavors: Sequence[ListedFlavor], others: Sequence[OtherFlavor] | None, for_project: bool) -> str:
    header = (*_COLUMNS, *(ProjectFlavor._fields if for_project else _COLUMNS_OF_CATALOG))
    records = [_record(each) | {"declared": True} for each in flavors]
    if others is not None:
        header += (*_COLUMNS_OF_USE, "declared")
        records += (_record_of_other(other) | {"declared": False} for other in others)
    return csv_text(header, ([_csv_cell(name, record.get(name)) for name in header] for record in records))


def list_markdown(flavors: Sequence[ListedFlavor], others: Sequence[OtherFlavor]) -> str:
    columns = _readable_columns(flavors)
    columns.pop("From", None)
    text = _markdown_table(columns) + "".join(f"\n{markdown.text(remark)}\n" for remark in _remarks(flavors))
    return text + (f"\n{_OTHERS_TITLE}:\n\n{_markdown_table(_columns_of_others(others))}" if others else "")


def _markdown_table(columns: Mapping[str, Sequence[str]]) -> str:
    # GitHub would turn a project's name@domain into a link.
    escaped = (
        [markdown.code(cell) if title in _NAMES and cell else markdown.text(cell) for cell in cells]
        for title, cells in columns.items()
    )
    return markdown.table(list(columns), zip(*escaped, strict=True))


def write_list(page: Page, flavors: Sequence[ListedFlavor]) -> None:
    columns = _readable_columns(flavors)
    # These are long, and only the last column wraps.
    for title in [title for title in ("Used by", "From", "Description") if title in columns][1:]:
        del columns[title]
    _write_table(page, columns)
    for remark in _remarks(flavors):
        page.gap()
        page.paragraph((remark, "dim"))


def write_other_flavors(page: Page, others: Sequence[OtherFlavor]) -> None:
    if others:
        page.heading(_OTHERS_TITLE)
        _write_table(page, _columns_of_others(others))


def _write_table(page: Page, columns: Mapping[str, Sequence[str]]) -> None:
    right = [index for index, title in enumerate(columns) if title in _NUMBERS]
    page.table(list(zip(*columns.values(), strict=True)), list(columns), right=right)


def write_list_with_origins(page: Page, flavors: Sequence[ListedFlavor]) -> None:
    for each in flavors:
        page.heading(each.declared.name)
        write_origins(page, each.declared)
        if each.use:
            projects = f"  (in {_used_by(each.use)})" if each.use.servers_seen else ""
            page.paragraph(f"servers: {_servers(each.use)}{projects}", indent=2, hang=2)


def _record(listed: ListedFlavor) -> dict[str, Any]:
    declared, classes = listed.declared, listed.declared.node_classes
    as_in_catalog = {"node_class": list(classes) if len(classes) > 1 else next(iter(classes), None)}
    record = {
        name: as_in_catalog[name] if name in as_in_catalog else getattr(declared.flavor, name) for name in _COLUMNS
    }
    if listed.for_project:
        return record | listed.for_project._asdict()
    family = declared.layer("family")
    projects = [project.label for project in current(declared.projects)]
    values = (declared.flavor.public, declared.retired, projects, family and family.name)
    record |= dict(zip(_COLUMNS_OF_CATALOG, (*values, declared.successor, declared.renamed_from), strict=True))
    return record | _record_of_use(listed.use) if listed.use else record


def _record_of_use(use: FlavorUse) -> dict[str, Any]:
    known = (use.servers_seen, sorted(use.servers_by_project)) if use.is_complete else (None, None)
    return dict(zip(_COLUMNS_OF_USE, (*known, use.servers_seen), strict=True))


def _record_of_other(other: OtherFlavor) -> dict[str, Any]:
    fields = (name for name in (*_COLUMNS, "public") if name != "node_class")
    record = {name: getattr(other.flavor, name, None) for name in fields} | {"name": other.name}
    return record | {"retired": bool(other.renamed_to), "successor": other.renamed_to} | _record_of_use(other.use)


def _csv_cell(column: str, value: object) -> object:
    if isinstance(value, Mapping):
        return ";".join(f"{key}={each}" for key, each in value.items())
    cell = ";".join(value) if isinstance(value, list | tuple) else value
    # Many flavors have a number for an id, and scripts pass that on as it is.
    return csv_name(cell) if isinstance(cell, str) and column != "id" else cell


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
        columns |= _columns_of_use([each.use for each in flavors if each.use])
        columns["From"] = [_sources(each.declared) for each in flavors]
    columns["Description"] = [each.declared.flavor.description or "" for each in flavors]
    return {title: column for title, column in columns.items() if any(column) or title == "Flavor"}


def _columns_of_others(others: Sequence[OtherFlavor]) -> dict[str, list[str]]:
    def state(other: OtherFlavor) -> str:
        if other.renamed_to:
            return f"renamed to {other.renamed_to}"
        return "not in the catalog" if other.flavor else "deleted"

    columns = {"Flavor": [other.name for other in others], "State": list(map(state, others))}
    columns |= _columns_of_use([other.use for other in others])
    return {title: column for title, column in columns.items() if any(column)}


def _columns_of_use(uses: Sequence[FlavorUse]) -> dict[str, list[str]]:
    return {"Servers": list(map(_servers, uses)), "Used by": list(map(_used_by, uses))}


def _servers(use: FlavorUse) -> str:
    if use.is_complete:
        return f"{use.servers_seen:,}"
    return f"{use.servers_seen:,}+" if use.servers_seen else "unknown"


def _used_by(use: FlavorUse) -> str:
    """The projects with the most servers come first."""
    names = list(use.servers_by_project)
    more = f" and {len(names) - _MAX_PROJECTS:,} more" if len(names) > _MAX_PROJECTS else ""
    return ", ".join(names[:_MAX_PROJECTS]) + more


def _zones(usable: ProjectFlavor) -> str:
    return ", ".join(zone + "?" * (zone in usable.undecided_zones) for zone in usable.zones) or "none"


def _quota(allowed: int | None) -> str:
    return "" if allowed is None else "unlimited" if allowed < 0 else str(allowed)


def _access(declared: DeclaredFlavor) -> str:
    if declared.retired or declared.flavor.public:
        return "retired" if declared.retired else "public"
    if not declared.manage_projects:
        return "private"
    projects = current(declared.projects)
    if len(projects) > 2:
        return f"{len(projects):,} {'entries' if any(each.looks_like_rule for each in projects) else 'projects'}"
    return ", ".join(project.label_with_end for project in projects) or "admins"


def _sources(declared: DeclaredFlavor) -> str:
    return ", ".join(str(layer.label) for layer in declared.layers if layer.kind in ("family", "override"))


def _remarks(flavors: Sequence[ListedFlavor]) -> list[str]:
    is_undecided = any(each.for_project and each.for_project.undecided_zones for each in flavors)
    remarks = ["A zone with ? may take the flavor, but too little is known of its hosts to be sure."] * is_undecided
    # A project's list names no flavor that the project may lack.
    declared = [each.declared for each in flavors if not each.for_project]
    if successors := [f"{each.successor} for {each.name}" for each in declared if each.successor]:
        remarks.append(f"Successors: {', '.join(successors)}.")
    if renames := [f"{old} to {each.name}" for each in declared for old in each.renamed_from]:
        remarks.append(f"Renamed: {', '.join(renames)}.")
    return remarks
