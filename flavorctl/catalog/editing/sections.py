"""Move entries from one top-level section of a file to another, as they were typed and with their comments."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from flavorctl.catalog.document import LINE_BREAK, Item, parse
from flavorctl.catalog.editing.draft import Draft
from flavorctl.catalog.editing.layout import Entry, YamlLayout, YamlNode
from flavorctl.catalog.editing.quoting import scalar
from flavorctl.catalog.editing.splices import Splice, remove_entries


def file_sections(draft: Draft, path: Path) -> Mapping[str, Item]:
    """The sections of one file. A catalog's tree has them merged with those of its other files."""
    return _parsed_sections(draft.texts[path], path)


@lru_cache(maxsize=4)
def _parsed_sections(text: str, path: Path) -> Mapping[str, Item]:
    tree, _ = parse(text, str(path))
    return tree.entries() if tree else {}


def movable_entries(text: str, source: str, target: str) -> set[str]:
    """The keys in `source` that `move_entries` can move. Both sections must be in block style.

    An entry with an anchor or an alias stays where it is, because an anchor must come before its aliases.
    """
    layout = YamlLayout(text)
    sections = _sections(layout)
    if source not in sections or not all(_is_plain_block(sections[n].value) for n in {source, target} & {*sections}):
        return set()
    return {
        entry.key.text
        for entry in sections[source].value.entries
        if entry.key
        and layout.starts_line(entry.start)
        and not any(node.anchor for part in (entry.key, entry.value) for node in _nodes(part))
    }


def move_entries(text: str, source: str, target: str, new_keys: Mapping[str, str]) -> str:
    """Move entries to the end of `target`, each under its new key. A missing `target` is added above `source`."""
    layout = YamlLayout(text)
    sections = _sections(layout)
    origin = sections[source].value
    moving = [entry for entry in origin.entries if entry.key and entry.key.text in new_keys]
    column = layout.column((sections[target].value if target in sections else origin).entries[0].start)
    lines = "".join(layout.newline + line for entry in moving for line in _moved_lines(layout, entry, new_keys, column))
    if target in sections:
        at = _span_with_comments(layout, sections[target].value.entries[-1])[1]
    else:
        # Comments at the very top are about the whole file.
        at = _span_with_comments(layout, sections[source])[0] or layout.line_start(sections[source].start)
        blank_line = layout.newline * text[:at].endswith(layout.newline * 2)
        lines = f"{' ' * layout.column(sections[source].start)}{target}:{lines}{layout.newline}{blank_line}"
    splices = [Splice(at, at, lines)]
    splices += (Splice(*layout.whole_lines(*_span_with_comments(layout, entry))) for entry in moving)
    if len(moving) == len(origin.entries):
        splices.append(next(remove_entries(layout, origin, moving)))  # This one writes `{}` after the section's key.
    for splice in sorted(splices, reverse=True):
        text = text[: splice.start] + splice.text + text[splice.end :]
    return text


def _sections(layout: YamlLayout) -> dict[str, Entry]:
    return {entry.key.text: entry for root in layout.roots for entry in root.entries if entry.key}


def _is_plain_block(node: YamlNode) -> bool:
    return node.kind == "mapping" and not node.flow and not node.anchor


def _nodes(node: YamlNode) -> Iterator[YamlNode]:
    yield node
    for entry in node.entries:
        yield from (inner for part in (entry.key, entry.value) if part for inner in _nodes(part))


def _span_with_comments(layout: YamlLayout, entry: Entry) -> tuple[int, int]:
    """An entry's lines, with the comments right above it in its column, and those right below that lie deeper."""
    column = layout.column(entry.start)
    start, end = layout.line_start(entry.start), layout.line_end(entry.end - 1)
    while start and _comment_column(layout, start - 1) == column:
        start = layout.line_start(start - 1)
    while (line_break := LINE_BREAK.match(layout.text, end)) and _comment_column(layout, line_break.end()) > column:
        end = layout.line_end(line_break.end())
    return start, end


def _comment_column(layout: YamlLayout, offset: int) -> int:
    """The column of the comment that is alone on the line of `offset`, or -1."""
    start, end = layout.line_start(offset), layout.line_end(offset)
    line = layout.text[start:end]
    return line.index("#") if line.lstrip().startswith("#") and layout.comments(start, end) else -1


def _moved_lines(layout: YamlLayout, entry: Entry, new_keys: Mapping[str, str], column: int) -> Iterator[str]:
    assert entry.key
    start, end = _span_with_comments(layout, entry)
    key = scalar(new_keys[entry.key.text], entry.key.style)
    text = layout.text[start : entry.key.start] + key + layout.text[entry.key.end : end]
    margin = re.compile(f"^ {{0,{layout.column(entry.start)}}}")
    for line in LINE_BREAK.split(text):
        yield margin.sub(" " * column, line) if line.strip() else line
