"""Write Markdown, and escape users' text so that it is never read as markup."""

import re
from collections.abc import Iterable, Sequence

from flavorctl.report.page import visible

MAX_LINE_LENGTH = 600


def truncated(words: str) -> str:
    """Shorten one line of a pull-request comment."""
    words = visible(words)  # An escaped character is several.
    return words if len(words) <= MAX_LINE_LENGTH else words[:MAX_LINE_LENGTH] + "..."


def text(words: str) -> str:
    """Escape prose. GitHub still turns an @name or #12 into a link, so put those in `code`."""
    return re.sub(r"[\\`*_\[\]<>|&~$#!]|^[-+=]|(?<=\d)[.)](?= )|:(?=//)", r"\\\g<0>", visible(words))


def _backticks(content: str, least: int) -> str:
    """Return a delimiter that is longer than any run of backticks in the content."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", content))])


def code(words: str) -> str:
    content = visible(words) or " "
    padding = " " if content.strip() and (content[0] in "` " or content[-1] in "` ") else ""
    return f"{_backticks(content, 1)}{padding}{content}{padding}{_backticks(content, 1)}"


def fence(lines: Iterable[str], language: str = "") -> str:
    content = "".join(visible(line) + "\n" for line in lines)
    return f"{_backticks(content, 3)}{language}\n{content}{_backticks(content, 3)}\n"


def row(cells: Iterable[str]) -> str:
    """Join cells that are already Markdown. Pipes are escaped, because they end a cell even inside a code span."""
    return "| " + " | ".join(re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in cells) + " |\n"


def table(header: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    return row(header) + "|" + "---|" * len(header) + "\n" + "".join(map(row, rows))
