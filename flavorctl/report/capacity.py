"""What fits in each node class, for a terminal and as JSON."""

from collections.abc import Sequence
from typing import Any

from flavorctl.phrases import count, listing
from flavorctl.report.diff import host_ranges
from flavorctl.report.page import Page, Part
from flavorctl.simulate.capacity import ClassCapacity, FlavorCapacity
from flavorctl.simulate.resource_totals import ResourceTotals

_MOST_ROWS = 20
_MIB = {"MEMORY_MB": 1, "DISK_GB": 1024}


def capacity_json(classes: Sequence[ClassCapacity], with_usage: bool) -> dict[str, Any]:
    unclassed = next((one for one in classes if not one.node_class), None)
    return {
        "usage": with_usage,
        "classes": {one.node_class.name: _class_json(one) for one in classes if one.node_class},
        "no_class": unclassed and _class_json(unclassed),
    }


def _class_json(one: ClassCapacity) -> dict[str, Any]:
    return {
        "nodes": sum(node.in_service for node in one.nodes),
        "out_of_service": sorted({node.host for node in one.nodes if not node.in_service}),
        "headroom": one.verdict and {"share": one.headroom, "status": one.verdict, "short": one.short},
        "resources": {
            name: {
                "capacity": stock.capacity,
                "free": stock.free,
                "stranded": one.stranded.get(name, 0),
                "known": stock.whole,
            }
            for name, stock in one.stocks.items()
        },
        "flavors": {name: _fit_json(fit) for name, fit in one.flavors.items()},
    }


def _fit_json(fit: FlavorCapacity) -> dict[str, Any]:
    return {
        "fit": None if fit.undecided and not fit.nodes else fit.servers,
        "exact": fit.exact,
        "limited_by": list(fit.limits),
        "lost_to_fragmentation": fit.fragmented,
        "left_over": fit.left_over,
        "undecided": sorted(fit.undecided),
        "undecided_at_most": fit.undecided_at_most,
    }


def write_capacity(page: Page, classes: Sequence[ClassCapacity], with_usage: bool, show_all: bool) -> None:
    for one in classes:
        _write_heading(page, one)
        if one.stocks:
            rows = [_stock_row(one, name, stock) for name, stock in one.stocks.items()]
            page.table(rows, ("resource", "capacity", "free", "share", "stranded", ""), 2, right=(1, 2, 3, 4))
        if one.flavors:
            page.gap()
            _write_flavors(page, one, show_all)
    page.gap()
    if not classes:
        page.paragraph("There are no hosts: use --live or --snapshot FILE.")
    if any(one.flavors for one in classes):
        key = "Each number is for that flavor alone. lost: how many more would fit if what is free were on one host."
        page.paragraph((key, "dim"))
    _write_headroom(page, classes, with_usage)


def _write_heading(page: Page, one: ClassCapacity) -> None:
    hosts = {node.host for node in one.nodes}
    bare_metal = len(hosts) < len(one.nodes) or (one.node_class and one.node_class.resource_class)
    size = count(sum(node.in_service for node in one.nodes), "node" if bare_metal else "host")
    if one.node_class and hosts == {f"<{one.node_class.name}>"}:
        size = "lists no hosts, so the figures are for one"
    page.heading(f"{one.node_class.name if one.node_class else 'In no class'}: {size}")
    if out := [node.host for node in one.nodes if not node.in_service]:
        page.paragraph((f"disabled or down, and not counted: {host_ranges(out)}", "yellow"), indent=2, hang=2)


def _amount(name: str, amount: int) -> str:
    """Sizes are rounded down, so that nothing looks free that is not."""
    if name not in _MIB or not amount:
        return f"{amount:,}"
    mib = amount * _MIB[name]
    return f"{mib}MiB" if mib < 1024 else f"{mib * 10 // 1024 / 10:,.1f}".removesuffix(".0") + "GiB"


def _share(stock: ResourceTotals) -> str:
    return f"{stock.free * 1000 // stock.capacity / 10:g}%" if stock.capacity else "-"


def _stock_row(one: ClassCapacity, name: str, stock: ResourceTotals) -> list[Part]:
    if not (stock.whole or stock.capacity):
        return [name, "?", "?", "?", "?", ("not known", "yellow")]
    remark = ("below headroom", "bold red") if name in one.short else ("" if stock.whole else "or more", "yellow")
    stranded = _amount(name, one.stranded.get(name, 0))
    return [name, _amount(name, stock.capacity), _amount(name, stock.free), _share(stock), stranded, remark]


def _write_flavors(page: Page, one: ClassCapacity, show_all: bool) -> None:
    names = list(one.flavors)
    if not show_all and len(names) > _MOST_ROWS:
        scarcest = set(sorted(names, key=lambda name: one.flavors[name].servers)[:_MOST_ROWS])
        names = [name for name in names if name in scarcest]
    rows = [_flavor_row(name, one.flavors[name]) for name in names]
    page.table(rows, ("flavor", "more fit", "lost", "runs out first"), 2, right=(1, 2))
    if hidden := len(one.flavors) - len(names):
        page.line((f"and {count(hidden, 'flavor')} with as much room or more: --all shows them", "dim"), indent=2)
    distinct = {id(fit.undecided): fit.undecided for fit in one.flavors.values()}
    doubts: dict[str, set[str]] = {}
    for host, reason in (pair for undecided in distinct.values() for pair in undecided.items()):
        doubts.setdefault(reason, set()).add(host)
    for reason, hosts in sorted(doubts.items())[: None if show_all else 3]:
        page.paragraph(f"{host_ranges(hosts)}: {reason}", ("undecided: ", "yellow"), indent=2, hang=2)


def _flavor_row(name: str, fit: FlavorCapacity) -> list[Part]:
    remarks = [", ".join(fit.limits)] if fit.limits else []
    if fit.undecided:
        bound = "" if fit.undecided_at_most is None else f", with room for at most {fit.undecided_at_most:,}"
        remarks.append(f"{count(len(fit.undecided), 'host')} undecided{bound}")
    if not fit.nodes:
        number = ("?", "yellow") if fit.undecided else ("0", "bold red")
        return [name, number, "", remarks[0] if remarks else "no host accepts it, even when empty"]
    text = f"{'' if fit.exact else 'at most '}{fit.servers:,}{' + ?' if fit.undecided else ''}"
    style = "yellow" if fit.undecided else "" if fit.servers else "bold red"
    return [name, (text, style), f"{fit.fragmented:,}", "; ".join(remarks)]


def _write_headroom(page: Page, classes: Sequence[ClassCapacity], with_usage: bool) -> None:
    if any(one.verdict for one in classes):
        page.gap()
    holding = [one.node_class.name for one in classes if one.node_class and one.verdict == "holds"]
    if holding:
        proviso = "" if with_usage else ", but only as the hosts count as empty"
        page.paragraph((f"Headroom holds in {listing(holding, len(holding))}{proviso}.", "bold green"))
    for one in classes:
        if not one.node_class or one.verdict in (None, "holds"):
            continue
        lead = f"Headroom of {(one.headroom or 0) * 100:g}%"
        if one.verdict == "broken":
            short = ", ".join(f"{_share(one.stocks[name])} of {name}" for name in one.short)
            why = f"only {short} is free" if short else "no host is in service"
            page.paragraph((f"{lead} is broken in {one.node_class.name}: {why}.", "bold red"), hang=2)
        else:
            unknown = listing(name for name, stock in one.stocks.items() if not stock.whole)
            text = f"{lead} is undecided in {one.node_class.name}: how much {unknown} it has is not known."
            page.paragraph((text, "bold yellow"), hang=2)
