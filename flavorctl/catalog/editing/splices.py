"""Work out the text to cut and to insert for one change to a YAML collection or scalar."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from flavorctl.catalog.editing.layout import Entry, YamlLayout, YamlNode
from flavorctl.catalog.editing.quoting import portable_scalar, scalar
from flavorctl.catalog.editing.yaml_text import OneLine

Data: TypeAlias = "str | int | tuple[Data, ...] | Mapping[str, Data] | None"
NewEntry: TypeAlias = "tuple[str | None, Data]"
"""A key and its value. A sequence's element has no key."""

_JSON_WORD = re.compile(r"true|false|0|[1-9]\d*")
_PROPERTIES = re.compile(r"(?:[&!][^\s,\[\]{}]*(?:\s|#[^\r\n]*)*)*")
_COLON = re.compile(r"\s*:(?:[ \t]+[&!]\S+)*")
_COMMA = re.compile(r"(?:\s|#[^\r\n]*[\r\n])*,")
_BLANKS = re.compile(r"[ \t]*")
_LINE_TAIL = re.compile(r"[ \t]*(?P<comma>,?)[ \t]*(?P<comment>#[^\r\n]*)?(?=[\r\n]|\Z)")


class Splice(NamedTuple):
    """The text between two offsets is replaced with `text`."""

    start: int
    end: int
    text: str = ""
    depth: int = 0
    """Where two insertions have the same offset, the one into the deeper collection goes first."""


class _Quotes(NamedTuple):
    key: str = ""
    value: str = ""


def replace_scalar(layout: YamlLayout, node: YamlNode, text: str) -> Splice:
    style = node.style
    if not style and _is_json(node.parent) and not _JSON_WORD.fullmatch(text):
        style = '"'
    old = layout.text[node.start : node.end]
    start = _skip(_PROPERTIES, layout, node.start)
    blank = " " if start >= node.end else ""  # An empty value begins right after its colon.
    comment = "".join(f"  {comment}" for comment in layout.comments(start, node.end))  # as in `>- # why`
    return Splice(min(start, node.end), node.start + len(old.rstrip()), blank + scalar(text, style) + comment)


def add_entries(layout: YamlLayout, owner: YamlNode, after: Entry | None, new: Sequence[NewEntry]) -> Iterator[Splice]:
    """Add entries after an existing entry, or at the end of the collection."""
    after = after or (owner.entries[-1] if owner.entries else None)
    quotes = _quotes(owner, after)
    if after is None:
        inside = _skip(_PROPERTIES, layout, owner.start) + 1
        yield Splice(inside, inside, ", ".join(_flow_entry(entry, quotes) for entry in new))
    elif owner.flow:
        yield from _add_to_flow(layout, owner, after, [_flow_entry(entry, quotes) for entry in new])
    else:
        indent = layout.column(_entry_start(layout, owner, after))
        # New sections are set apart if the file's other sections are.
        gap = [""] if owner.parent is None and layout.follows_blank_line(after.start) else []
        step = _indent_step(layout, owner)
        lines = (line for entry in new for line in (*gap, *_block_lines([entry], indent, step, quotes)))
        yield _lines_after(layout, after.end, lines, owner.depth)


def remove_entries(layout: YamlLayout, owner: YamlNode, removed: Sequence[Entry]) -> Iterator[Splice]:
    """A comment beside an entry, or inside it, stays."""
    dropped = set(removed)
    kept = [entry for entry in owner.entries if entry not in dropped]
    if owner.flow:
        yield from (splice for entry in removed for splice in _remove_from_flow(layout, entry))
        comma = _COMMA.match(layout.text, kept[-1].end) if kept else None
        if comma and not _COMMA.match(layout.text, owner.entries[-1].end):  # JSON allows no trailing comma
            tail = _LINE_TAIL.match(layout.text, comma.end())
            yield Splice(comma.end() - 1, comma.end() if tail else _skip(_BLANKS, layout, comma.end()))
        return
    if not kept:  # An empty block collection would read as null.
        empty = "{}" if owner.kind == "mapping" else "[]"
        if owner.entry and owner.entry.key:
            at = _skip(_COLON, layout, owner.entry.key.end)
            yield Splice(at, at, f" {empty}")
        else:
            first, *removed = owner.entries
            start, end = _entry_start(layout, owner, first), layout.line_end(first.end - 1)
            comments = _next_line(layout, start).join(layout.comments(start, end))
            yield Splice(start, end, f"{empty}  {comments}".rstrip())
    yield from (_remove_from_block(layout, owner, entry) for entry in removed)


def _skip(pattern: re.Pattern[str], layout: YamlLayout, offset: int) -> int:
    found = pattern.match(layout.text, offset)
    return found.end() if found else offset


def _entry_start(layout: YamlLayout, owner: YamlNode, entry: Entry) -> int:
    """In a block sequence, an entry starts at its dash."""
    return entry.start if entry.key or owner.flow else layout.text.rindex("-", 0, entry.start)


def _is_json(node: YamlNode | None) -> bool:
    while node and not (node.entries and node.entries[0].key):
        node = node.parent
    return bool(node and node.flow and all(entry.key and entry.key.style == '"' for entry in node.entries[:3]))


def _quotes(owner: YamlNode, neighbour: Entry | None) -> _Quotes:
    if _is_json(owner):
        return _Quotes('"', '"')
    key, value = (neighbour.key, neighbour.value) if neighbour else (None, None)
    if key and _key(key.text, _Quotes()) != key.text:  # Quotes that a key needs say nothing about the file's style.
        key = None
    return _Quotes(*(node.style if node and node.style in ("'", '"') else "" for node in (key, value)))


def _key(text: str, quotes: _Quotes) -> str:
    """A name such as 010 or no gets quotes, or else an editor or a formatter would read it as another type."""
    return scalar(text, quotes.key) if quotes.key else portable_scalar(text, in_flow=False)


def _indent_step(layout: YamlLayout, owner: YamlNode) -> int:
    """How far this part of the file indents a level."""
    inner = [entry.value for entry in owner.entries[:20]]
    for node in (owner, *inner):
        if node.kind == "mapping" and not node.flow and node.entry and node.entry.key:
            return layout.column(node.entries[0].start) - layout.column(node.entry.start)
    return 2


def _flow(data: Data, quotes: _Quotes) -> str:
    if data is None or isinstance(data, int):
        return json.dumps(data)
    if isinstance(data, str):
        return scalar(data, quotes.value)
    if isinstance(data, tuple):
        return "[" + ", ".join(_flow(element, quotes) for element in data) + "]"
    return "{" + ", ".join(_flow_entry(pair, quotes) for pair in data.items()) + "}"


def _flow_entry(entry: NewEntry, quotes: _Quotes) -> str:
    key, value = entry
    return ("" if key is None else f"{_key(key, quotes)}: ") + _flow(value, quotes)


def _block_lines(new: Sequence[NewEntry], indent: int, step: int, quotes: _Quotes) -> Iterator[str]:
    for key, value in new:
        if key is not None and value and isinstance(value, Mapping) and not isinstance(value, OneLine):
            yield f"{' ' * indent}{_key(key, quotes)}:"
            yield from _block_lines(list(value.items()), indent + step, step, quotes)
        else:
            yield " " * indent + ("- " if key is None else "") + _flow_entry((key, value), quotes)


def _lines_after(layout: YamlLayout, end: int, lines: Iterator[str], depth: int) -> Splice:
    at = layout.line_end(end - 1)
    return Splice(at, at, "".join(layout.newline + line for line in lines), depth)


def _add_to_flow(layout: YamlLayout, owner: YamlNode, after: Entry, texts: Sequence[str]) -> Iterator[Splice]:
    tail = _LINE_TAIL.match(layout.text, after.end)
    if not (tail and layout.starts_line(after.start)):
        yield Splice(after.end, after.end, "".join(f", {text}" for text in texts), owner.depth)
        return
    lead = layout.newline + layout.text[layout.line_start(after.start) : after.start]
    if not tail["comma"]:
        yield Splice(after.end, after.end, ",", owner.depth)
    yield Splice(tail.end(), tail.end(), ",".join(lead + text for text in texts) + tail["comma"], owner.depth)


def _remove_from_flow(layout: YamlLayout, entry: Entry) -> Iterator[Splice]:
    tail = _LINE_TAIL.match(layout.text, entry.end)
    comma = _COMMA.match(layout.text, entry.end)
    if comma:
        yield Splice(comma.end() - 1, _skip(_BLANKS, layout, comma.end()))
    if comments := layout.comments(entry.start, entry.end):
        blank = "" if layout.starts_line(entry.start) else " "
        yield Splice(entry.start, entry.end, blank + _next_line(layout, entry.start).join([*comments, ""]))
    elif tail and not tail["comment"] and layout.starts_line(entry.start):
        yield Splice(*layout.whole_lines(entry.start, entry.end))
    else:
        yield Splice(entry.start, entry.end)


def _remove_from_block(layout: YamlLayout, owner: YamlNode, entry: Entry) -> Splice:
    start = _entry_start(layout, owner, entry)
    end = layout.line_end(entry.end - 1)  # A block scalar includes its last line break.
    if comments := layout.comments(start, end):
        return Splice(start, end, _next_line(layout, start).join(comments))
    if layout.starts_line(start):
        return Splice(*layout.whole_lines(start, entry.end))
    return Splice(start, end)  # the first key of "- key: value"


def _next_line(layout: YamlLayout, offset: int) -> str:
    """A line break, and the blanks that lead to the column of `offset`."""
    return layout.newline + " " * layout.column(offset)
