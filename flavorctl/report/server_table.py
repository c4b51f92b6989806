"""Lay out a table of servers. An id takes half of a narrow terminal, so it may get a line of its own."""

from collections.abc import Callable, Sequence

from flavorctl.model import Server
from flavorctl.report.page import Page, Part

Row = Sequence[Part | Server]
"""The cell under the title "server" is the server itself."""


def server_label(server: Server) -> str:
    """A snapshot may have the id in place of the name."""
    return f"{server.name} ({server.id})" if _has_name(server) else server.id


def write_server_table(page: Page, rows: Sequence[Row], header: Sequence[str], right: Sequence[int] = ()) -> None:
    def cells(label: Callable[[Server], str]) -> list[list[Part]]:
        return [[label(cell) if isinstance(cell, Server) else cell for cell in row] for row in rows]

    def unwrapped(label: Callable[[Server], str]) -> Page:
        draft = Page()
        draft.table(cells(label), header, indent=2, right=right)
        return draft

    with_ids = unwrapped(server_label)
    if page.has_room_for(with_ids):
        page.lines += with_ids.lines
        return
    with_names = unwrapped(lambda server: server.name or server.id)
    titles, *lines = with_names.lines
    indent = with_names.text().index("server") + 2
    page.lines.append(titles)
    for line, row in zip(lines, rows, strict=True):
        page.lines.append(line)
        if _has_name(server := next(cell for cell in row if isinstance(cell, Server))):
            page.line((server.id, "dim"), indent=indent)


def _has_name(server: Server) -> bool:
    return server.name not in (server.id, "")
