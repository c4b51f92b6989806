"""Find the offsets, styles and comments of a YAML text. catalog/document.py drops them, but an edit must keep them.

Aliases and merge keys are not resolved here, so each node is one stretch of the text.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import yaml

from flavorctl.catalog.document import LINE_BREAK
from flavorctl.findings import Location

_COMMENT = re.compile("#[^\r\n\x85\u2028\u2029]*")


@dataclass(slots=True, eq=False)
class YamlNode:
    kind: Literal["scalar", "alias", "mapping", "sequence"]
    start: int
    """An offset in the text. The span includes any anchor and tag."""
    end: int
    parent: "YamlNode | None"
    depth: int
    anchor: str | None = None
    """The node's own anchor, or the anchor that an alias refers to."""
    text: str = ""
    style: str = ""
    """A scalar's quote or block indicator."""
    flow: bool = False
    entries: list["Entry"] = field(default_factory=list)
    entry: "Entry | None" = None
    """The entry of `parent` that it is the key or the value of."""


@dataclass(slots=True, eq=False)
class Entry:
    """A pair of a mapping, or an element of a sequence."""

    key: YamlNode | None
    value: YamlNode

    @property
    def start(self) -> int:
        return (self.key or self.value).start

    @property
    def end(self) -> int:
        return self.value.end


class YamlLayout:
    """The nodes and lines of a text. It raises yaml.YAMLError for a text that is not YAML."""

    def __init__(self, text: str) -> None:
        self.text = text
        breaks = list(LINE_BREAK.finditer(text))
        self._starts = [0, *(found.end() for found in breaks)]
        self._ends = [*(found.start() for found in breaks), len(text)]
        self.newline = next((found[0] for found in breaks if found[0] in "\r\n"), "\n")
        # There are two tables by offset, because a block mapping starts where its first key does.
        self.leaves: dict[int, YamlNode] = {}
        self.collections: dict[int, YamlNode] = {}
        events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        starts = (event for event in events if isinstance(event, yaml.DocumentStartEvent))
        self.roots = [self._node(next(events), events, None) for _ in starts]

    def offset(self, location: Location) -> int:
        return self._offset(location.line - 1, location.column - 1)

    def line_start(self, offset: int) -> int:
        return self._starts[self._line(offset)]

    def line_end(self, offset: int) -> int:
        """Where the line's break begins."""
        return self._ends[self._line(offset)]

    def column(self, offset: int) -> int:
        return offset - self.line_start(offset)

    def starts_line(self, offset: int) -> bool:
        start = self.line_start(offset)
        while offset > start and self.text[offset - 1] in " \t":
            offset -= 1
        return offset == start

    def follows_blank_line(self, offset: int) -> bool:
        line = self._line(offset)
        return line > 0 and self._starts[line - 1] == self._ends[line - 1]

    def whole_lines(self, start: int, end: int) -> tuple[int, int]:
        """The lines of a span with the break before them, so that the text ends as it did once they are gone."""
        first, last = self._line(start), self._line(end - 1)
        if first:
            return self._ends[first - 1], self._ends[last]
        return 0, self._starts[last + 1] if last + 1 < len(self._starts) else len(self.text)

    def comments(self, start: int = 0, end: int | None = None) -> list[str]:
        """The comments that begin in a span of the text."""
        first, last = (
            bisect_left(self._comments, offset, key=lambda found: found.start())
            for offset in (start, len(self.text) if end is None else end)
        )
        return [found[0] for found in self._comments[first:last]]

    @cached_property
    def _comments(self) -> list[re.Match[str]]:
        """PyYAML drops comments, so they are looked for between its tokens, and in the header of a block scalar."""
        found: list[re.Match[str]] = []
        done = 0
        for token in yaml.scan(self.text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            start, end = self._span(token)
            is_block_scalar = isinstance(token, yaml.ScalarToken) and token.style in ("|", ">")
            found += _COMMENT.finditer(self.text, done, self.line_end(start) if is_block_scalar else start)
            done = max(done, end)
        return found

    def _line(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def _offset(self, line: int, column: int) -> int:
        return self._starts[line] + column if line < len(self._starts) else len(self.text)

    def _span(self, event: Any) -> list[int]:
        return [self._offset(mark.line, mark.column) for mark in (event.start_mark, event.end_mark)]

    def _node(self, event: Any, events: Iterator[Any], parent: YamlNode | None) -> YamlNode:
        start, end = self._span(event)
        node = YamlNode("alias", start, end, parent, parent.depth + 1 if parent else 0, event.anchor)
        if isinstance(event, yaml.ScalarEvent):
            node.kind, node.text, node.style = "scalar", event.value, event.style or ""
        if not isinstance(event, yaml.CollectionStartEvent):
            self.leaves[start] = node
            return node
        node.kind = "mapping" if isinstance(event, yaml.MappingStartEvent) else "sequence"
        node.flow = bool(event.flow_style)
        while not isinstance(event := next(events), yaml.CollectionEndEvent):
            first = self._node(event, events, node)
            entry = (
                Entry(first, self._node(next(events), events, node)) if node.kind == "mapping" else Entry(None, first)
            )
            first.entry = entry.value.entry = entry
            node.entries.append(entry)
        # A block collection's own end mark lies past the comments that follow it.
        node.end = self._span(event)[1] if node.flow else node.entries[-1].end
        self.collections[start] = node
        return node
