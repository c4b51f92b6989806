"""Flavors against node classes: a grid for people, and every host for programs."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.nodes import class_nodes, unclassed_nodes
from flavorctl.model import Cloud, Node
from flavorctl.nova.scheduler.outcome import Outcome
from flavorctl.phrases import count, listing
from flavorctl.report.diff import host_ranges
from flavorctl.report.page import Page, Span

NO_CLASS = "(no class)"

_NAMES_WIDTH = 26  # the least that the grid leaves for flavors' names
_FEW_FLAVORS = 60  # up to here, a folded row names all of its flavors
_MOST_REASONS = 5
_LEGEND = {
    "#": "all hosts",
    "+": "some",
    ".": "none",
    "?": "undecided",
    "*": "some, and others undecided",
    "!": "not one of the flavor's classes",
}
_STYLES = {"#": "green", "+": "cyan", ".": "dim", "?": "yellow", "*": "yellow"}


class _Cell(NamedTuple):
    nodes: int
    accepting: int
    undecided: int

    @property
    def sign(self) -> str:
        if self.undecided:
            return "*" if self.accepting else "?"
        return "." if not self.accepting else "#" if self.accepting == self.nodes else "+"

    @property
    def word(self) -> str:
        part = f"{self.accepting}/{self.nodes}"
        return {"#": "all", "+": part, "*": f"{part}?"}.get(self.sign, self.sign)


_Row = tuple[Span, ...]


def matrix_json(outcomes: Mapping[str, Outcome]) -> Iterator[str]:
    """In pieces, a flavor to a line. Many flavors share their hosts, so each list is encoded once."""
    encoded: dict[int, str] = {}
    yield '{"flavors": {'
    for number, (name, outcome) in enumerate(outcomes.items()):
        if id(outcome) not in encoded:
            encoded[id(outcome)] = json.dumps({"hosts": sorted(outcome.hosts), "undecided": sorted(outcome.undecided)})
        yield f"{',' if number else ''}\n  {json.dumps(name)}: "
        yield encoded[id(outcome)]
    yield "\n}}\n"


def write_matrix(page: Page, catalog: Catalog, cloud: Cloud, outcomes: Mapping[str, Outcome], show_all: bool) -> None:
    columns = class_nodes(catalog.node_classes, cloud)
    if others := unclassed_nodes(cloud, columns):
        columns[NO_CLASS] = others
    if not (columns and outcomes):
        page.gap()
        page.paragraph("There are no flavors." if columns else "There are no hosts: use --live or --snapshot FILE.")
        return
    room = (page.width or 80) - _NAMES_WIDTH
    in_words = sum(max(len(name), len(_size(nodes))) + 2 for name, nodes in columns.items()) <= room
    names, step, signs = list(columns), len(columns) if in_words else room // 2, set[str]()
    for start in range(0, len(names), step):
        band = {name: columns[name] for name in names[start : start + step]}
        rows = _rows(catalog, band, outcomes, in_words)
        signs.update(sign for row in set(rows.values()) for text, _ in row for sign in text)
        page.gap()
        _write_grid(page, catalog, band, rows, in_words, show_all)
    page.gap()
    page.paragraph(("   ".join(f"{sign} {meaning}" for sign, meaning in _LEGEND.items() if sign in signs), "dim"))
    if others:
        page.paragraph(host_ranges(node.host for node in others), "In no class: ", hang=2)
    _write_remarks(page, catalog, outcomes, show_all)


def _size(nodes: Sequence[Node]) -> str:
    """Hosts, or nodes where a service has several."""
    return count(len(nodes), "host" if len({node.host for node in nodes}) == len(nodes) else "node")


def _rows(
    catalog: Catalog, columns: Mapping[str, Sequence[Node]], outcomes: Mapping[str, Outcome], in_words: bool
) -> dict[str, _Row]:
    members = [(frozenset(node.root.name for node in nodes), nodes) for nodes in columns.values()]
    exclusive = {name for name, node_class in catalog.node_classes.items() if node_class.exclusive}
    cells: dict[int, list[_Cell]] = {}
    made: dict[tuple[int, tuple[str, ...]], _Row] = {}

    def span(cell: _Cell, stray: bool) -> Span:
        text = cell.word if in_words else cell.sign
        return (f"{text}!", "bold red") if stray and cell.accepting else (text, _STYLES[cell.sign])

    def row(outcome: Outcome, own: tuple[str, ...]) -> _Row:
        if id(outcome) not in cells:  # the scheduler gives equal outcomes as one object
            doubted = outcome.undecided
            cells[id(outcome)] = [
                _Cell(len(nodes), len(names & outcome.nodes), sum(n.host in doubted for n in nodes) if doubted else 0)
                for names, nodes in members
            ]
        if (id(outcome), own) not in made:
            strays = (name not in own and (bool(own) or name in exclusive) for name in columns)
            made[id(outcome), own] = tuple(map(span, cells[id(outcome)], strays))
        return made[id(outcome), own]

    return {
        name: row(outcome, catalog.flavors[name].node_classes if name in catalog.flavors else ())
        for name, outcome in outcomes.items()
    }


def _section(catalog: Catalog, flavor: str) -> str:
    declared = catalog.flavors.get(flavor)
    return "not in the catalog:" if declared is None else "retired:" if declared.retired else ""


def _write_grid(
    page: Page,
    catalog: Catalog,
    columns: Mapping[str, Sequence[Node]],
    rows: Mapping[str, _Row],
    in_words: bool,
    show_all: bool,
) -> None:
    sizes = [_size(nodes) for nodes in columns.values()]
    widths = [max(len(name), len(size)) + 2 if in_words else 2 for name, size in zip(columns, sizes, strict=True)]
    if in_words:
        page.line(*((name.ljust(width), "bold") for name, width in zip(columns, widths, strict=True)))
        page.line(*((size.ljust(width), "dim") for size, width in zip(sizes, widths, strict=True)))
    else:  # a staircase, so that names of any length head columns of two characters
        for number, (name, size) in enumerate(zip(columns, sizes, strict=True)):
            page.line(("| " * number, "dim"), (name, "bold"), (f" {size}", "dim"))
    sections: dict[str, dict[object, list[str]]] = {"": {}}
    for name, row in rows.items():
        sections.setdefault(_section(catalog, name), {}).setdefault(name if show_all else row, []).append(name)
    indent = sum(widths) + (not in_words)
    for section, groups in sections.items():
        if section:
            page.line((section, "bold"), indent=indent)
        for alike in groups.values():
            start = len(page.lines)
            page.paragraph(", ".join(alike) if len(rows) <= _FEW_FLAVORS else listing(alike, 2), indent=indent)
            cells = [(text.ljust(width), style) for (text, style), width in zip(rows[alike[0]], widths, strict=True)]
            page.lines[start][0:1] = [*cells, ("" if in_words else " ", "")]


def _write_remarks(page: Page, catalog: Catalog, outcomes: Mapping[str, Outcome], show_all: bool) -> None:
    homeless: defaultdict[str, list[str]] = defaultdict(list)
    doubted: defaultdict[str, list[str]] = defaultdict(list)
    reasons: dict[int, list[str]] = {}
    for name, outcome in outcomes.items():
        if not (outcome.hosts or outcome.undecided or _section(catalog, name) == "retired:"):
            homeless[outcome.refused or ""].append(name)
        if id(outcome) not in reasons:
            reasons[id(outcome)] = sorted(set(outcome.undecided.values()))
        for reason in reasons[id(outcome)]:
            doubted[reason].append(name)
    for title, groups in (("No host", homeless), ("Undecided", doubted)):
        if groups:
            page.heading(title)
        shown = list(groups.items())[: None if show_all else _MOST_REASONS]
        for reason, names in shown:
            text = listing(names, len(names) if show_all else 5)
            page.paragraph(f"{text}: {reason}" if reason else text, indent=2, hang=2)
        if len(shown) < len(groups):
            page.line((f"and {count(len(groups) - len(shown), 'more reason')}: --all shows them", "dim"), indent=2)
    if homeless or doubted:
        page.gap()
        page.paragraph(("`flavorctl explain PATH FLAVOR` shows what removes each host.", "dim"))
