"""Lay out styled lines for a terminal. All text is escaped, so that it cannot move the cursor or fake a line."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

Span = tuple[str, str]
"""A text and its style, which is written as for the rich library, such as "bold red"."""
Part = str | Span

SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}
_IN_BACKTICKS = re.compile("`[^`]*`")
_UNBREAKABLE_SPACE = "\0"
"""It stands in for a space while a paragraph is wrapped. No visible text has this character."""


def visible(text: str) -> str:
    """Replace control characters and invisible characters with their escape sequences."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def _span(part: Part) -> Span:
    text, style = (part, "") if isinstance(part, str) else part
    return visible(text), style


@dataclass
class Page:
    width: int | None = None
    """The column at which paragraphs wrap. It is None for a pipe, so that grep finds each paragraph on one line."""
    lines: list[list[Span]] = field(default_factory=list)

    def line(self, *parts: Part, indent: int = 0) -> None:
        """Add one line, which is never wrapped."""
        self.lines.append([(" " * indent, ""), *map(_span, parts)] if parts else [])

    def gap(self) -> None:
        """Add an empty line, unless there is one already or the page is empty."""
        if self.lines and self.lines[-1]:
            self.lines.append([])

    def heading(self, text: str) -> None:
        self.gap()
        self.line((text, "bold"))

    def fits(self, text: str) -> bool:
        return self.width is None or len(visible(text)) <= self.width

    def has_room_for(self, draft: "Page") -> bool:
        """Tell whether every line of another page fits this one's width."""
        return all(map(self.fits, draft.text().splitlines()))

    def paragraph(self, text: Part, lead: Part = "", indent: int = 0, hang: int | None = None) -> None:
        """Add wrapped text after the label `lead`. Later lines align with the text, or are indented by `hang`.

        No line breaks between backticks, so that a command there can be pasted even if it is wider than the page.
        """
        (text, style), lead = _span(text), _span(lead)
        first, further = indent + len(lead[0]), indent + (len(lead[0]) if hang is None else hang)
        if self.width is None or first + len(text) <= self.width:
            self.line(lead, (text, style), indent=indent)
            return
        wrapped = textwrap.wrap(
            _IN_BACKTICKS.sub(lambda match: match[0].replace(" ", _UNBREAKABLE_SPACE), text),
            self.width,
            initial_indent=" " * first,
            subsequent_indent=" " * further,
            break_long_words=False,
            break_on_hyphens=False,
        )
        wrapped = [line.replace(_UNBREAKABLE_SPACE, " ") for line in wrapped] or [""]
        self.line(lead, (wrapped[0][first:], style), indent=indent)
        self.lines += [[(line, style)] for line in wrapped[1:]]

    def table(
        self, rows: Sequence[Sequence[Part]], header: Sequence[str] = (), indent: int = 0, right: Sequence[int] = ()
    ) -> None:
        """Add aligned columns, the last of which wraps. `right` holds the indexes of the right-aligned columns."""
        cells = [[_span(cell) for cell in row] for row in rows]
        if header:
            cells.insert(0, [_span((title, "bold")) for title in header])
        widths = [max(len(text) for text, _ in column) for column in zip(*cells, strict=True)]
        for row in cells:
            padded = [
                (text.rjust(width) if index in right else text.ljust(width), style)
                for index, ((text, style), width) in enumerate(zip(row, widths, strict=True))
            ]
            lead = [part for cell in padded[:-1] for part in (cell, ("  ", ""))]
            start, used = len(self.lines), sum(widths[:-1]) + 2 * len(widths[:-1])
            self.paragraph((padded[-1][0].rstrip(), padded[-1][1]), indent=indent + used)
            self.lines[start][0:1] = [(" " * indent, ""), *lead]

    def spans(self) -> Iterator[Span]:
        for line in self.lines:
            yield from line
            yield "\n", ""

    def text(self) -> str:
        return "".join("".join(text for text, _ in line).rstrip() + "\n" for line in self.lines)
