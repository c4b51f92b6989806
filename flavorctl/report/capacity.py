"""Format the capacity of each node class, for a terminal and as JSON."""

from collections.abc import Sequence
from typing import Any

from flavorctl.phrases import count, listing
from flavorctl.report.diff import host_ranges
from flavorctl.report.page import Page, Part
from flavorctl.simulate.capacity import ClassCapacity
from flavorctl.simulate.flavor_capacity import FlavorCapacity
from flavorctl.simulate.resource_totals import ResourceTotals

_MOST_ROWS = 20
_MOST_REASONS = 3
_MIB_PER_UNIT = {"MEMORY_MB": 1, "DISK_GB": 1024}


def capacity_json(classes: Sequence[ClassCapacity], with_usage: bool) -> dict[str, Any]:
    unclassed = next((capacity for capacity in classes if not capacity.node_class), None)
    return {
        "usage": with_usage,
        "classes": {capacity.node_class.name: _class_json(capacity) for capacity in classes if capacity.node_class},
        "no_class": unclassed and _class_json(unclassed),
    }


def _class_json(capacity: ClassCapacity) -> dict[str, Any]:
    return {
        "nodes": capacity.nodes_in_service,
        "out_of_service": sorted(capacity.hosts_out_of_service),
        "missing": sorted(capacity.missing_hosts),
        "no_provider": sorted(capacity.hosts_without_provider),
        "headroom": capacity.headroom_status
        and {"share": capacity.headroom, "status": capacity.headroom_status, "short": capacity.below_headroom},
        "resources": {
            name: {
                "capacity": totals.capacity,
                "free": totals.free,
                "stranded": capacity.stranded.get(name, 0),
                "known": totals.is_complete,
            }
            for name, totals in capacity.totals.items()
        },
        "flavors": {name: _flavor_json(flavor) for name, flavor in capacity.flavors.items()},
    }


def _flavor_json(flavor: FlavorCapacity) -> dict[str, Any]:
    return {
        "fit": None if flavor.undecided and not flavor.nodes else flavor.servers,
        "exact": flavor.exact,
        "limited_by": list(flavor.limits),
        "lost_to_fragmentation": flavor.lost_to_fragmentation,
        "left_over": flavor.left_over,
        "undecided": sorted(flavor.undecided),
        "undecided_at_most": flavor.undecided_at_most,
    }


def write_capacity(page: Page, classes: Sequence[ClassCapacity], with_usage: bool, show_all: bool) -> None:
    for capacity in classes:
        _write_heading(page, capacity)
        if capacity.totals:
            rows = [_resource_row(capacity, name, totals) for name, totals in capacity.totals.items()]
            page.table(rows, ("resource", "capacity", "free", "share", "stranded", ""), 2, right=(1, 2, 3, 4))
        if capacity.flavors:
            page.gap()
            _write_flavors(page, capacity, show_all)
    page.gap()
    if not classes:
        page.paragraph("There are no hosts: use --live or --snapshot FILE.")
    if any(capacity.flavors for capacity in classes):
        legend = "Each number is for that flavor alone. lost: how many more would fit if what is free were on one host."
        page.paragraph((legend, "dim"))
    _write_headroom(page, classes, with_usage)


def _write_heading(page: Page, capacity: ClassCapacity) -> None:
    size = count(capacity.nodes_in_service, "node" if capacity.is_bare_metal else "host")
    if capacity.has_placeholder_host:
        size = "lists no hosts, so the figures are for one"
    page.heading(f"{capacity.node_class.name if capacity.node_class else 'In no class'}: {size}")
    for state, hosts in (
        ("disabled or down", capacity.hosts_out_of_service),
        ("without a compute node in the cloud", capacity.missing_hosts),
        ("without a resource provider in Placement", capacity.hosts_without_provider),
    ):
        if hosts:
            page.paragraph((f"{state}, and not counted: {host_ranges(hosts)}", "yellow"), indent=2, hang=2)


def _amount(name: str, amount: int) -> str:
    """Format an amount of a resource class. Sizes are rounded down, so that they never overstate what is free."""
    if name not in _MIB_PER_UNIT or not amount:
        return f"{amount:,}"
    mib = amount * _MIB_PER_UNIT[name]
    return f"{mib}MiB" if mib < 1024 else f"{mib * 10 // 1024 / 10:,.1f}".removesuffix(".0") + "GiB"


def _free_share(totals: ResourceTotals) -> str:
    return f"{totals.free * 1000 // totals.capacity / 10:g}%" if totals.capacity else "-"


def _resource_row(capacity: ClassCapacity, name: str, totals: ResourceTotals) -> list[Part]:
    if not (totals.is_complete or totals.capacity):
        return [name, "?", "?", "?", "?", ("not known", "yellow")]
    remark = (
        ("below headroom", "bold red")
        if name in capacity.below_headroom
        else ("" if totals.is_complete else "or more", "yellow")
    )
    stranded = _amount(name, capacity.stranded.get(name, 0))
    return [name, _amount(name, totals.capacity), _amount(name, totals.free), _free_share(totals), stranded, remark]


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


def _write_headroom(page: Page, classes: Sequence[ClassCapacity], with_usage: bool) -> None:
    if any(capacity.headroom_status for capacity in classes):
        page.gap()
    holding = [
        capacity.node_class.name for capacity in classes if capacity.node_class and capacity.headroom_status == "holds"
    ]
    if holding:
        condition = "" if with_usage else ", but only because the hosts are treated as empty"
        page.paragraph((f"Headroom holds in {listing(holding, len(holding))}{condition}.", "bold green"))
    for capacity in classes:
        if not capacity.node_class or capacity.headroom_status in (None, "holds"):
            continue
        lead = f"Headroom of {(capacity.headroom or 0) * 100:g}%"
        if capacity.headroom_status == "broken":
            short = ", ".join(f"{_free_share(capacity.totals[name])} of {name}" for name in capacity.below_headroom)
            reason = f"only {short} is free" if short else "no host is in service"
            page.paragraph((f"{lead} is broken in {capacity.node_class.name}: {reason}.", "bold red"), hang=2)
        else:
            unknown = listing(capacity.unknown_resources)
            text = f"{lead} is undecided in {capacity.node_class.name}: its amount of {unknown} is not known."
            page.paragraph((text, "bold yellow"), hang=2)
