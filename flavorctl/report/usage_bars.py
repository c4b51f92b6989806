"""Draw a bar for each node's use of each resource class, as it is, or before and after a simulated change."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from flavorctl.nova.scheduler.placement.candidates import free_units, providers
from flavorctl.phrases import count
from flavorctl.report.page import Page, Span, visible

if TYPE_CHECKING:
    from flavorctl.simulate.host_state import HostState

States = Mapping[str, "HostState"]
"""Each node's state by the node's name, as in `Simulator.hosts`."""

_BAR_WIDTHS = (10, 5, 0)
"""The widest that fits the page is taken. With 0, only the percentages are left."""
_MOST_ROWS = 20
_ALWAYS_SHOWN = ("VCPU", "MEMORY_MB", "DISK_GB")


class _Use(NamedTuple):
    capacity: int
    before: int
    after: int


class _NodeUse(NamedTuple):
    before: "HostState | None"
    """This is None for a node that was added."""
    after: "HostState"
    resources: Mapping[str, _Use]

    @property
    def is_lost(self) -> bool:
        return bool(self.before and self.before.node.up and not self.after.node.up)

    @property
    def servers(self) -> tuple[int, int]:
        return self.before.usage.num_instances if self.before else 0, self.after.usage.num_instances

    @property
    def fullest_share(self) -> float:
        return max((use.after / use.capacity for use in self.resources.values()), default=0)


def usage_json(before: States, after: States) -> list[dict[str, Any]]:
    """Describe each node that changed, or was added."""
    return [
        {
            "host": row.after.node.host,
            "node": row.after.node.root.name,
            "servers": dict(zip(("before", "after"), row.servers, strict=True)),
            "resources": {name: use._asdict() for name, use in row.resources.items()},
        }
        for row in _changed_nodes(before, after)
    ]


def write_usage_bars(page: Page, before: States, after: States | None = None, *, show_all: bool = False) -> None:
    """Draw the nodes that differ between the two states. With only one state, draw its nodes in its order."""
    rows = _changed_nodes(before, after) if after is not None else [_node_use(one, one) for one in before.values()]
    rows = [row for row in rows if row.resources]
    if not rows:
        return
    shown = rows if show_all else _most_telling(rows) if after is not None else rows[:_MOST_ROWS]
    offered = {name for row in shown for name in row.resources}
    in_use = {name for row in shown for name, use in row.resources.items() if use.before or use.after}
    classes = [name for name in _ALWAYS_SHOWN if name in offered] + sorted(in_use.difference(_ALWAYS_SHOWN))
    header = [[(title, "bold")] for title in ("host", *classes, "servers")]
    for bar_width in _BAR_WIDTHS:
        table = _columns([header, *(_cells(row, classes, bar_width) for row in shown)])
        if page.has_room_for(table):
            break
    page.lines += table.lines
    if hidden := len(rows) - len(shown):
        page.line((f"and {count(hidden, 'more host')}: --all shows them", "dim"), indent=2)
    if after is not None and bar_width:
        page.line(("# in use   + newly taken   - given up   . free", "dim"), indent=2)


def _changed_nodes(before: States, after: States) -> list[_NodeUse]:
    def has_changed(old: "HostState | None", new: "HostState") -> bool:
        return old is None or (old.free, old.node.up, old.servers.keys()) != (new.free, new.node.up, new.servers.keys())

    return [_node_use(before.get(name), state) for name, state in after.items() if has_changed(before.get(name), state)]


def _node_use(before: "HostState | None", after: "HostState") -> _NodeUse:
    capacity, used_before, used_after = Counter[str](), Counter[str](), Counter[str]()
    for provider in providers(after.node):
        for name, inventory in provider.inventories.items():
            units = free_units(inventory)
            capacity[name] += units
            used_before[name] += units - before.free[provider.name, name] if before else 0
            used_after[name] += units - after.free[provider.name, name]
    uses = {name: _Use(units, used_before[name], used_after[name]) for name, units in capacity.items() if units > 0}
    return _NodeUse(before, after, uses)


def _most_telling(rows: Sequence[_NodeUse]) -> list[_NodeUse]:
    """Keep a few of the nodes that lose servers or are new, and then the fullest. They stay in the cloud's order."""
    special = [index for index, row in enumerate(rows) if not row.before or row.servers[1] < row.servers[0]]
    fullest = sorted(range(len(rows)), key=lambda index: (rows[index].is_lost, -rows[index].fullest_share))
    kept = list(dict.fromkeys([*special[: _MOST_ROWS // 4], *fullest]))[:_MOST_ROWS]
    return [rows[index] for index in sorted(kept)]


def _cells(row: _NodeUse, classes: Sequence[str], bar_width: int) -> list[list[Span]]:
    node = row.after.node
    name = [(visible(node.root.name if node.is_ironic else node.host), "")]
    if row.is_lost:
        name.append((" (lost)", "red"))
    bars = [_bar(row.resources[each], bar_width) if each in row.resources else [] for each in classes]
    return [name, *bars, [(_change(*row.servers), "")]]


def _bar(use: _Use, width: int) -> list[Span]:
    before, after = (_part_of(width, used, use.capacity) for used in (use.before, use.after))
    before, after = min(before, width), min(after, width)
    percentages = _change(*(_part_of(100, used, use.capacity) for used in (use.before, use.after)))
    return [
        ("#" * min(before, after), "blue"),
        ("+" * (after - before), "yellow") if after > before else ("-" * (before - after), "green"),
        ("." * (width - max(before, after)), "dim"),
        (f" {percentages}%" if width else f"{percentages}%", "bold red" if use.after >= use.capacity else ""),
    ]


def _part_of(whole: int, used: int, capacity: int) -> int:
    """Scale an amount, so that only an unused resource looks empty and only a used up one looks full."""
    if used <= 0:
        return 0
    scaled = round(whole * used / capacity)
    return scaled if used >= capacity else max(1, min(scaled, whole - 1))


def _change(before: int, after: int) -> str:
    return f"{before}" if before == after else f"{before} -> {after}"


def _columns(rows: Sequence[Sequence[Sequence[Span]]]) -> Page:
    """`Page.table` has one style for a cell, and a bar needs several."""

    def width_of(cell: Sequence[Span]) -> int:
        return sum(len(text) for text, _ in cell)

    page = Page()
    widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        spans: list[Span] = []
        for cell, width in zip(row, widths, strict=True):
            spans += [*cell, (" " * (width - width_of(cell) + 2), "")]
        page.line(*spans[:-1], indent=2)
    return page
