"""Format the capacity of each node class, for a terminal and as JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

from flavorctl.catalog.declared import FreeShare
from flavorctl.phrases import count, listing
from flavorctl.report.diff import host_ranges
from flavorctl.report.page import Page, Part
from flavorctl.simulate.capacity.classes import ClassCapacity, Resource
from flavorctl.simulate.capacity.flavors import FlavorCapacity
from flavorctl.simulate.capacity.headroom import Headroom

_MOST_ROWS = 20
_MOST_REASONS = 3
_MIB_PER_UNIT = {"MEMORY_MB": 1, "DISK_GB": 1024}


def capacity_json(
    classes: Sequence[ClassCapacity], headrooms: Mapping[str, Headroom], with_usage: bool, notes: Sequence[str]
) -> dict[str, Any]:
    unclassed = next((capacity for capacity in classes if not capacity.node_class), None)
    return {
        "usage": with_usage,
        "classes": {
            capacity.node_class.name: _class_json(capacity, headrooms.get(capacity.node_class.name))
            for capacity in classes
            if capacity.node_class
        },
        "no_class": unclassed and _class_json(unclassed, None),
        "notes": notes,
    }


def _class_json(capacity: ClassCapacity, headroom: Headroom | None) -> dict[str, Any]:
    return {
        "nodes": capacity.nodes_in_service,
        "out_of_service": sorted(capacity.hosts_out_of_service),
        "missing": sorted(capacity.missing_hosts),
        "no_provider": sorted(capacity.hosts_without_provider),
        "headroom": headroom and _headroom_json(headroom),
        "resources": resources_json(capacity),
        "flavors": {name: _flavor_json(flavor) for name, flavor in capacity.flavors.items()},
    }


def _headroom_json(headroom: Headroom) -> dict[str, Any]:
    declared = headroom.declared
    if isinstance(declared, FreeShare):
        return {"share": declared.share, "status": headroom.status, "short": list(headroom.short)}
    return {
        "share": None,
        "status": headroom.status,
        "short": [],
        "loss": str(declared),
        "reason": _headroom_reason(headroom),
        "broken_by": [
            {"lost": loss.lost, "server": loss.server.id, "reason": loss.reason} for loss in headroom.broken_by
        ],
        "untried": headroom.untried,
    }


def resources_json(capacity: ClassCapacity) -> dict[str, Any]:
    return {
        name: {"capacity": each.capacity, "free": each.free, "stranded": each.stranded, "known": each.is_complete}
        for name, each in capacity.resources.items()
    }


def _flavor_json(flavor: FlavorCapacity) -> dict[str, Any]:
    return {
        "fit": flavor.fit,
        "exact": flavor.exact,
        "limited_by": flavor.limits,
        "lost_to_fragmentation": flavor.lost_to_fragmentation,
        "left_over": flavor.left_over,
        "undecided": flavor.undecided,
        "undecided_at_most": flavor.undecided_at_most,
    }


def write_capacity(
    page: Page, classes: Sequence[ClassCapacity], headrooms: Mapping[str, Headroom], with_usage: bool, show_all: bool
) -> None:
    for capacity in classes:
        _write_heading(page, capacity)
        headroom = headrooms.get(capacity.node_class.name) if capacity.node_class else None
        write_resources(page, capacity, headroom)
        if capacity.flavors:
            page.gap()
            _write_flavors(page, capacity, show_all)
    page.gap()
    if not classes:
        page.paragraph("There are no hosts." if with_usage else "There are no hosts: use --live or --snapshot FILE.")
    if any(capacity.flavors for capacity in classes):
        legend = "Each number is for that flavor alone. lost: how many more would fit if what is free were on one host."
        page.paragraph((legend, "dim"))
    _write_headroom(page, headrooms, with_usage, show_all)


def _write_heading(page: Page, capacity: ClassCapacity) -> None:
    size = count(capacity.nodes_in_service, "node" if capacity.is_bare_metal else "host")
    if capacity.has_placeholder_host:
        named = len(capacity.node_class.hardware_by_host) if capacity.node_class else 0
        size = "lists no hosts, so the figures are for one" + (f" plus {named:,} named in hardware" if named else "")
    page.heading(f"{capacity.node_class.name if capacity.node_class else 'In no class'}: {size}")
    for state, hosts in (
        ("disabled or down", capacity.hosts_out_of_service),
        ("without a compute node in the cloud", capacity.missing_hosts),
        ("without a resource provider in Placement", capacity.hosts_without_provider),
    ):
        if hosts:
            page.paragraph((f"{state}, and not counted: {host_ranges(hosts)}", "yellow"), indent=2, hang=2)


def format_amount(name: str, amount: int) -> str:
    """Format an amount of a resource class. Sizes are rounded down, so that they never overstate what is free."""
    if name not in _MIB_PER_UNIT or not amount:
        return f"{amount:,}"
    mib = amount * _MIB_PER_UNIT[name]
    return f"{mib}MiB" if mib < 1024 else f"{mib * 10 // 1024 / 10:,.1f}".removesuffix(".0") + "GiB"


def _free_share(resource: Resource) -> str:
    return f"{resource.free * 1000 // resource.capacity / 10:g}%" if resource.capacity else "-"


def write_resources(page: Page, capacity: ClassCapacity, headroom: Headroom | None = None) -> None:
    short = headroom.short if headroom else {}
    if rows := [_resource_row(name, each, name in short) for name, each in capacity.resources.items()]:
        page.table(rows, ("resource", "capacity", "free", "share", "stranded", ""), 2, right=(1, 2, 3, 4))


def _resource_row(name: str, resource: Resource, is_short: bool) -> list[Part]:
    if not (resource.is_complete or resource.capacity):
        return [name, "?", "?", "?", "?", ("not known", "yellow")]
    remark = ("below headroom", "bold red") if is_short else ("" if resource.is_complete else "or more", "yellow")
    capacity, free = format_amount(name, resource.capacity), format_amount(name, resource.free)
    return [name, capacity, free, _free_share(resource), format_amount(name, resource.stranded), remark]


def _write_flavors(page: Page, capacity: ClassCapacity, show_all: bool) -> None:
    names = list(capacity.flavors)
    if not show_all and len(names) > _MOST_ROWS:
        scarcest = set(sorted(names, key=lambda name: capacity.flavors[name].servers)[:_MOST_ROWS])
        names = [name for name in names if name in scarcest]
    rows = [_flavor_row(name, capacity.flavors[name]) for name in names]
    page.table(rows, ("flavor", "more fit", "lost", "runs out first"), 2, right=(1, 2))
    if hidden := len(capacity.flavors) - len(names):
        page.line((f"and {count(hidden, 'flavor')} with as much room or more: --all shows them", "dim"), indent=2)
    for reason, hosts in sorted(capacity.undecided.items())[: None if show_all else _MOST_REASONS]:
        page.paragraph(f"{host_ranges(hosts)}: {reason}", ("undecided: ", "yellow"), indent=2, hang=2)


def _flavor_row(name: str, flavor: FlavorCapacity) -> list[Part]:
    remarks = [", ".join(flavor.limits)] if flavor.limits else []
    if flavor.undecided:
        bound = "" if flavor.undecided_at_most is None else f", with room for at most {flavor.undecided_at_most:,}"
        remarks.append(f"{count(len(flavor.undecided), 'host')} undecided{bound}")
    if not flavor.nodes:
        number = ("?", "yellow") if flavor.undecided else ("0", "bold red")
        return [name, number, "", remarks[0] if remarks else "no host accepts it, even when empty"]
    text = f"{'' if flavor.exact else 'at most '}{flavor.servers:,}{' + ?' if flavor.undecided else ''}"
    style = "yellow" if flavor.undecided else "" if flavor.servers else "bold red"
    return [name, (text, style), f"{flavor.lost_to_fragmentation:,}", "; ".join(remarks)]


def _write_headroom(page: Page, headrooms: Mapping[str, Headroom], with_usage: bool, show_all: bool) -> None:
    if headrooms:
        page.gap()
    if holding := [name for name, headroom in headrooms.items() if headroom.status == "holds"]:
        condition = "" if with_usage else ", but only because the hosts are treated as empty"
        page.paragraph((f"Headroom holds in {listing(holding, len(holding))}{condition}.", "bold green"))
    for name, headroom in headrooms.items():
        if headroom.status == "holds":
            continue
        text = f"Headroom of {headroom.declared} is {headroom.status} in {name}: {_headroom_reason(headroom)}."
        page.paragraph((text, "bold red" if headroom.status == "broken" else "bold yellow"), hang=2)
        for loss in headroom.broken_by[: None if show_all else _MOST_REASONS]:
            server = f"{loss.server.id} ({loss.server.flavor.name})"
            page.paragraph(f"without {' and '.join(loss.lost)}, {server} is stuck: {loss.reason}", indent=2, hang=2)
        if not show_all and (hidden := len(headroom.broken_by) - _MOST_REASONS) > 0:
            page.line((f"and {hidden:,} more: --all shows them", "dim"), indent=2)


def _headroom_reason(headroom: Headroom) -> str | None:
    if headroom.short:
        return f"only {', '.join(f'{_free_share(each)} of {name}' for name, each in headroom.short.items())} is free"
    if not headroom.broken_by:
        return headroom.reason
    names = [name for loss in headroom.broken_by for name in loss.lost]
    if len(names) > len(headroom.broken_by):
        return f"it cannot lose both {' and '.join(names)}" + (", and perhaps other pairs" if headroom.untried else "")
    untried = f", and {count(headroom.untried, 'more host')} would be tried with --all" if headroom.untried else ""
    return f"it cannot lose {'any one of ' if len(names) > 1 else ''}{host_ranges(names)}{untried}"
