"""Write YAML as a person would lay it out, with comments, which PyYAML's emitter cannot do."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from flavorctl.catalog.editing.quoting import portable_scalar

WIDTH = 120
_COMMENT_WIDTH = 80
_LONGEST_SIMPLE_KEY = 1000  # YAML looks no more than 1,024 characters ahead for a key's colon


@dataclass(frozen=True, slots=True)
class Commented:
    """A value with a comment above its key or list entry. Each line of the comment is a paragraph."""

    value: Any
    lines: tuple[str, ...]


class Block(dict[str, Any]):
    """A mapping that is written one key to a line even where it would fit on one."""


class OneLine(dict[str, Any]):
    """A mapping that is a row of a table, and so stays on one line up to twice the usual width."""


def commented(value: Any, *lines: str) -> Any:
    return Commented(value, lines) if lines else value


def document(sections: Mapping[str, Any], *header: str) -> str:
    """The text of a file with these sections and header comments. Empty sections are left out."""
    parts = ["\n".join(_entry(key, value, 0)) for key, value in sections.items() if _without_comment(value)]
    return "".join(f"{line}\n" for line in _comment(header, 0)) + "\n\n".join(parts) + "\n"


def _without_comment(value: Any) -> Any:
    return value.value if isinstance(value, Commented) else value


def _comment(lines: tuple[str, ...], indent: int) -> Iterator[str]:
    for line in lines:
        # A line break or control character in a user's text would end the comment.
        safe = line if line.isprintable() else repr(line)[1:-1]
        width = _COMMENT_WIDTH - indent - 2
        for part in textwrap.wrap(safe, width, break_long_words=False, break_on_hyphens=False) or [""]:
            yield f"{' ' * indent}# {part}".rstrip()


def _inline(value: Any, in_flow: bool = False) -> str | None:
    """The value on one line, or None where it holds a comment or a block."""
    if isinstance(value, str):
        return portable_scalar(value, in_flow)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return format(Decimal(str(value)), "f")
    if isinstance(value, Commented) or (isinstance(value, Block) and value):
        return None
    children = [_inline(child, True) for child in (value.values() if isinstance(value, Mapping) else value)]
    if None in children:
        return None
    if isinstance(value, Mapping):
        return (
            "{"
            + ", ".join(f"{portable_scalar(key, True)}: {text}" for key, text in zip(value, children, strict=True))
            + "}"
        )
    return "[" + ", ".join(map(str, children)) + "]"


def _inline_if_it_fits(value: Any, width: int) -> str | None:
    text = _inline(value)
    breakable = isinstance(value, Mapping | list | tuple) and value
    room = width + WIDTH if isinstance(value, OneLine) else width
    return None if text and breakable and len(text) > room else text


def _entry(key: str, value: Any, indent: int) -> Iterator[str]:
    if isinstance(value, Commented):
        yield from _comment(value.lines, indent)
        value = value.value
    margin, name = " " * indent, portable_scalar(key, False)
    if len(name) > _LONGEST_SIMPLE_KEY:
        yield f"{margin}? {name}"
        name = ""
    is_table = isinstance(value, list) and any(isinstance(row, Mapping) for row in value)
    section = not indent and (isinstance(value, Mapping) or is_table)
    if not section and (text := _inline_if_it_fits(value, WIDTH - indent - len(name) - 2)):
        yield f"{margin}{name}: {text}"
    else:
        yield f"{margin}{name}:"
        yield from _children(value, indent + 2)


def _children(value: Any, indent: int) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, child in value.items():
            yield from _entry(key, child, indent)
        return
    for child in value:
        if isinstance(child, Commented):
            yield from _comment(child.lines, indent)
        text = _inline_if_it_fits(_without_comment(child), WIDTH - indent - 2)
        first, *others = [text] if text else _children(_without_comment(child), indent + 2)
        yield f"{' ' * indent}- {first.lstrip()}"
        yield from others
