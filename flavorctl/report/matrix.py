"""Format the matrix of flavors and node classes: as a grid for people, and as JSON that names every host."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from flavorctl.catalog.declared import Catalog
from flavorctl.model import Node
from flavorctl.nova.scheduler.outcome import Outcome
from flavorctl.phrases import count, listing
from flavorctl.report.diff import host_ranges
from flavorctl.report.page import Page, Span
from flavorctl.simulate.matrix import FlavorMatrix, MatrixCell, MatrixRow

_NO_CLASS = "(no class)"
_NAMES_WIDTH = 26  # The grid leaves at least this much room for the flavors' names.
_FEW_FLAVORS = 60  # With no more flavors than this, a shared row names all of its flavors.
_MOST_REASONS = 5
_LEGEND = {
    "#": "all hosts",
    "+": "some",
    ".": "no host",
    "?": "undecided",
    "*": "some, and others undecided",
    "!": "not one of the flavor's classes",
}
_STYLES = {"#": "green", "+": "cyan", ".": "dim", "?": "yellow", "*": "yellow"}

_TextRow = tuple[Span, ...]


def matrix_json(matrix: FlavorMatrix) -> Iterator[str]:
    """Yield the JSON in pieces, with one flavor on each line. Hosts that many flavors share are encoded only once."""

    @cache
    def encoded(outcome: Outcome) -> str:
        return json.dumps({"hosts": sorted(outcome.hosts), "undecided": sorted(outcome.undecided)})

    yield '{"flavors": {'
    for number, (name, outcome) in enumerate(matrix.outcomes.items()):
        yield f"{',' if number else ''}\n  {json.dumps(name)}: "
        yield encoded(outcome)
    yield "\n}}\n"


def write_matrix(page: Page, matrix: FlavorMatrix, show_all: bool) -> None:
    """If the classes' names do not fit across the page, each cell is one symbol, and the grid may be cut into parts."""
    headings = [(_NO_CLASS if name is None else name, _size(nodes)) for name, nodes in matrix.columns.items()]
    if not (headings and matrix.outcomes):
        page.gap()
        page.paragraph("There are no flavors." if headings else "There are no hosts: use --live or --snapshot FILE.")
        return
    grid_width = (page.width or 80) - _NAMES_WIDTH
    wide_cells = sum(max(len(name), len(size)) + 2 for name, size in headings) <= grid_width
    columns_per_part = len(headings) if wide_cells else grid_width // 2
    symbols = set[str]()
    for start in range(0, len(headings), columns_per_part):
        part = slice(start, start + columns_per_part)
        rows = _text_rows(matrix, part, wide_cells)
        symbols.update(symbol for row in set(rows.values()) for text, _ in row for symbol in text)
        page.gap()
        _write_grid(page, matrix.catalog, headings[part], rows, wide_cells, show_all)
    page.gap()
    legend = (f"{symbol} {meaning}" for symbol, meaning in _LEGEND.items() if symbol in symbols)
    page.paragraph(("   ".join(legend), "dim"))
    if unclassed := matrix.columns.get(None):
        page.paragraph(host_ranges(node.host for node in unclassed), "In no class: ", hang=2)
    _write_reasons(page, matrix, show_all)


def _size(nodes: Sequence[Node]) -> str:
    """Count hosts, or nodes if a service has several."""
    return count(len(nodes), "host" if len({node.host for node in nodes}) == len(nodes) else "node")


def _text_rows(matrix: FlavorMatrix, columns: slice, wide_cells: bool) -> dict[str, _TextRow]:
    @cache
    def text_row(row: MatrixRow) -> _TextRow:
        return tuple(_cell(cell, wide_cells) for cell in row)

    return {name: text_row(row[columns]) for name, row in matrix.rows.items()}


def _cell(cell: MatrixCell, wide: bool) -> Span:
    fraction = f"{cell.accepting}/{cell.nodes}"
    if not cell.accepting:
        symbol = word = "?" if cell.undecided else "."
    elif cell.undecided:
        symbol, word = "*", f"{fraction}?"
    else:
        symbol, word = ("#", "all") if cell.accepting == cell.nodes else ("+", fraction)
    text = word if wide else symbol
    return (f"{text}!", "bold red") if cell.wrong_class else (text, _STYLES[symbol])


def _section_title(catalog: Catalog, flavor: str) -> str:
    return "retired:" if catalog.is_retired(flavor) else "" if flavor in catalog.flavors else "not in the catalog:"


def _write_grid(
    page: Page,
    catalog: Catalog,
    headings: Sequence[tuple[str, str]],
    rows: Mapping[str, _TextRow],
    wide_cells: bool,
    show_all: bool,
) -> None:
    widths = [max(len(name), len(size)) + 2 if wide_cells else 2 for name, size in headings]
    if wide_cells:
        page.line(*((name.ljust(width), "bold") for (name, _), width in zip(headings, widths, strict=True)))
        page.line(*((size.ljust(width), "dim") for (_, size), width in zip(headings, widths, strict=True)))
    else:  # The headings form a staircase, so that a name of any length can head a column of two characters.
        for number, (name, size) in enumerate(headings):
            page.line(("| " * number, "dim"), (name, "bold"), (f" {size}", "dim"))
    sections: dict[str, dict[object, list[str]]] = {"": {}}
    for name, row in rows.items():
        sections.setdefault(_section_title(catalog, name), {}).setdefault(name if show_all else row, []).append(name)
    separator = "" if wide_cells else " "
    indent = sum(widths) + len(separator)
    for title, groups in sections.items():
        if title:
            page.line((title, "bold"), indent=indent)
        for names in groups.values():
            first_line = len(page.lines)
            page.paragraph(", ".join(names) if len(rows) <= _FEW_FLAVORS else listing(names, 2), indent=indent)
            cells = [(text.ljust(width), style) for (text, style), width in zip(rows[names[0]], widths, strict=True)]
            page.lines[first_line][0:1] = [*cells, (separator, "")]  # The cells replace the indentation.


def _write_reasons(page: Page, matrix: FlavorMatrix, show_all: bool) -> None:
    without_host, undecided = matrix.flavors_without_host(), matrix.undecided_flavors()
    for title, groups in (("No host", list(without_host.items())), ("Undecided", list(undecided.items()))):
        if groups:
            page.heading(title)
        shown = groups if show_all else groups[:_MOST_REASONS]
        for reason, names in shown:
            text = listing(names, len(names) if show_all else 5)
            page.paragraph(f"{text}: {reason}" if reason else text, indent=2, hang=2)
        if hidden := len(groups) - len(shown):
            page.line((f"and {count(hidden, 'more reason')}: --all shows them", "dim"), indent=2)
    if without_host or undecided:
        page.gap()
        page.paragraph(("`flavorctl explain PATH FLAVOR` shows what removes each host.", "dim"))
