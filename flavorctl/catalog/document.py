"""Parse one YAML file into a tree of items that know their line and column.

Scalars stay text as typed; the schema decides later which are numbers. The tree is built from parser events, not by
PyYAML's composer, so that the limits below stop a runaway file before it costs time, memory or the C stack.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import yaml

from flavorctl.findings import Finding, Location, finding
from flavorctl.rules.catalog_files import DUPLICATE_KEY, LIMIT_EXCEEDED, YAML_SYNTAX

MAX_DEPTH = 32
MAX_ALIASED_VALUES = 500_000

# The line breaks that YAML counts. str.splitlines knows more, which would shift line numbers.
LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
# No field of a catalog is named like this, so such a line is from another file, and a finding must not quote it.
_CREDENTIAL = re.compile(r"""(?:password|passphrase|secret|token)["']?[ \t]*[:=]""")
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

_Position = tuple[int, int]


@dataclass(frozen=True, slots=True)
class SourceText:
    file: str
    lines: list[str]

    def at(self, line: int, column: int, end: tuple[int, int] | None = None) -> Location:
        """The location of a span whose lines and columns count from 0."""
        end_line, end_column = end or (line, column + 1)
        text = self.lines[line] if line < len(self.lines) else ""
        return Location(self.file, line + 1, column + 1, end_line + 1, end_column + 1, text)


@dataclass(slots=True, eq=False)
class Item:
    """A scalar, a list of items or a dict of items."""

    value: Any
    source: SourceText
    start: tuple[int, int]
    end: tuple[int, int]
    key: "Item | None" = None
    quoted: bool = False
    tag: str | None = None
    """Only another tool's file can have tags."""
    from_earlier_merge: bool = False
    """The value comes from a `<<` key that is followed by another, which only another tool's file may have. PyYAML
    keeps such a value up to 6.0.3, and drops it in 6.0.5."""

    @property
    def location(self) -> Location:
        return self.source.at(*self.start, self.end)

    @property
    def key_location(self) -> Location:
        return (self.key or self).location

    @property
    def is_null(self) -> bool:
        return self.value is None or (isinstance(self.value, str) and not self.quoted and self.value in _NULLS)

    def entries(self, *path: str) -> dict[str, "Item"]:
        """The mapping at `path`, or an empty one."""
        value = self.value if isinstance(self.value, dict) else {}
        if not path:
            return value
        return value[path[0]].entries(*path[1:]) if path[0] in value else {}

    def elements(self, key: str) -> list["Item"]:
        """The list under `key`. One value stands for a list of one."""
        child = self.entries().get(key)
        if child is None or child.value is None:
            return []
        return list(child.value) if isinstance(child.value, list) else [child]

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(element.value for element in self.elements(key))

    def get(self, key: str, default: Any = None) -> Any:
        """The plain data under `key`."""
        child = self.entries().get(key)
        return default if child is None or child.value is None else child.data()

    def data(self) -> Any:
        if isinstance(self.value, dict):
            return {key: child.data() for key, child in self.value.items()}
        if isinstance(self.value, list):
            return [child.data() for child in self.value]
        return self.value


class _UnreadableError(Exception):
    def __init__(self, found: Finding) -> None:
        self.found = found


def parse(text: str, file: str, *, foreign: bool = False) -> tuple[Item | None, list[Finding]]:
    """Return the file's tree and its faults. The tree is None if the file cannot be read, and null if it is empty.

    A `foreign` file is another tool's, and is read as that tool would: it may have tags, the last of two equal keys
    counts, even of two `<<`, and the tree is a list of its documents.
    """
    source = SourceText(file, LINE_BREAK.split(text))
    if _CREDENTIAL.search(text.lower()):
        source = SourceText(file, ["" if _CREDENTIAL.search(line.lower()) else line for line in source.lines])
    if "\xa0" in text and (pasted := _no_break_space(source, text)):
        return None, [pasted]
    builder = _TreeBuilder(source, yaml.parse(text, _LOADER), foreign)
    try:
        return builder.document(), builder.findings
    except _UnreadableError as error:
        return None, [error.found]
    except yaml.MarkedYAMLError as error:
        return None, [_syntax_finding(source, error)]
    except yaml.reader.ReaderError as error:
        character = chr(error.character)
        before = LINE_BREAK.split(text.partition(character)[0])
        where = source.at(len(before) - 1, len(before[-1]))
        return None, [finding(YAML_SYNTAX, where, f"YAML does not allow the character {character!r}", "delete it")]


def _no_break_space(source: SourceText, text: str) -> Finding | None:
    """Text pasted from a web page can have these in place of spaces. YAML would read it as a different tree."""
    spans, last_line = _spans_of_text(text)
    for number, line in enumerate(source.lines[: last_line + 1]):
        for match in re.finditer(r"(^[ -]*|:)\xa0", line.partition("#")[0]):
            place = number, match.end(1)
            before = bisect_right(spans, place, key=lambda span: span[0])
            if not before or spans[before - 1][1] <= place:
                message = "this is a no-break space, which YAML does not take for a blank"
                return finding(YAML_SYNTAX, source.at(*place), message, "type an ordinary space in its place")
    return None


def _spans_of_text(text: str) -> tuple[list[tuple[_Position, _Position]], int]:
    """Return the start and end of each scalar that is plainly meant as text, and the last line that YAML could read.

    Those are the quoted and block scalars, the values on the line of their key, and descriptions.
    """
    spans, key, previous = [], None, None
    try:
        for token in yaml.scan(text, _LOADER):
            if isinstance(token, yaml.ScalarToken):
                start, end = token.start_mark, token.end_mark
                is_value = isinstance(previous, yaml.ValueToken)
                # A plain value may run on into a line whose indentation is at fault, unless it is prose.
                on_one_line = previous is not None and previous.end_mark.line == end.line
                if not token.plain or (is_value and (on_one_line or key == "description")):
                    spans.append(((start.line, start.column), (end.line, end.column)))
                key = token.value
            previous = token
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        return spans, mark.line if mark else -1
    return spans, len(text)


def _syntax_finding(source: SourceText, error: yaml.MarkedYAMLError) -> Finding:
    position = error.problem_mark
    where = source.at(position.line, position.column) if position else source.at(0, 0)
    if re.match(r"[ -]*\t", where.source):
        return finding(YAML_SYNTAX, where, "this line is indented with a tab", "indent with spaces: YAML has no tabs")
    if where.source.startswith("```"):
        return finding(YAML_SYNTAX, where, "this line is a Markdown code fence", "delete it, and the closing one")
    start = error.context_mark
    began_earlier = start is not None and start.line + 1 != where.line
    related = ((f"{error.context} from here", source.at(start.line, start.column)),) if start and began_earlier else ()
    fix = "check the indentation and brackets; quote a value that holds ': ' or '[', or starts with '*', '{' or '>'"
    return finding(YAML_SYNTAX, where, f"not valid YAML: {error.problem}", fix, related=related)


class _TreeBuilder:
    def __init__(self, source: SourceText, events: Iterator[Any], foreign: bool) -> None:
        self.source, self.events, self.foreign = source, events, foreign
        self.anchors: dict[str, Item] = {}
        self.aliased = 0
        self.findings: list[Finding] = []

    def document(self) -> Item:
        roots = [self.item(next(self.events), 0) for e in self.events if isinstance(e, yaml.DocumentStartEvent)]
        roots = [root for root in roots if not root.is_null]
        if self.foreign:
            return Item(roots, self.source, (0, 0), (0, 1))
        if len(roots) > 1:
            message = "a second YAML document starts here"
            raise _UnreadableError(finding(YAML_SYNTAX, roots[1].location, message, "remove the '---' above it"))
        return roots[0] if roots else Item(None, self.source, (0, 0), (0, 1))

    def item(self, event: Any, depth: int) -> Item:
        start, end = event.start_mark, event.end_mark
        item = Item(None, self.source, (start.line, start.column), (end.line, end.column))
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self.alias(event.anchor, item, depth)
        self.check_depth(item, depth)
        if self.foreign:
            item.tag = event.tag
        elif event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            message = f"YAML reads {event.tag} as a tag, and catalogs have none"
            raise _UnreadableError(finding(YAML_SYNTAX, item.location, message, "quote the value"))
        if kind is yaml.ScalarEvent:
            # In a catalog, a `>` or `|` with no line under it is a key left empty, and not an empty text.
            emptied = event.style in (">", "|") and not event.value.strip() and not self.foreign
            item.value, item.quoted = ("", False) if emptied else (event.value, bool(event.style or event.tag))
        elif kind is yaml.SequenceStartEvent:
            item.value = list(self.children(depth))
        else:
            item.value = self.mapping(self.children(depth))
        if event.anchor:
            self.anchors[event.anchor] = item
        return item

    def children(self, depth: int) -> Iterator[Item]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield self.item(event, depth + 1)

    def mapping(self, children: Iterator[Item]) -> dict[str, Item]:
        own: dict[str, Item] = {}
        merged: dict[str, Item] = {}
        earlier: dict[str, Item] = {}
        merge_key: Item | None = None
        for key, value in zip(children, children, strict=True):
            if not isinstance(key.value, str):
                raise _UnreadableError(finding(YAML_SYNTAX, key.location, "a key must be text", "quote it"))
            if key.value == "<<" and not key.quoted:
                if merge_key:
                    fix = "merge both with one key, as in '<<: [*one, *other]', where the earlier mapping wins"
                    self.duplicate(merge_key, key, fix)
                    if self.foreign:
                        earlier |= {name: replace(item, from_earlier_merge=True) for name, item in merged.items()}
                        merged.clear()
                merge_key = key
                for part in value.value if isinstance(value.value, list) else [value]:
                    if not isinstance(part.value, dict):
                        message, fix = "'<<' merges mappings only", "give it an alias, as in '<<: *name'"
                        raise _UnreadableError(finding(YAML_SYNTAX, key.location, message, fix))
                    for name, item in part.value.items():
                        merged.setdefault(name, item)
            elif key.value in own:
                self.duplicate(own[key.value], key)
                if self.foreign:
                    own[key.value] = replace(value, key=key)
            else:
                value.key = key
                own[key.value] = value
        return earlier | merged | own if merge_key else own

    def duplicate(self, first: Item, key: Item, fix: str | None = None) -> None:
        related = (("first defined here", first.key_location),)
        self.findings.append(
            finding(DUPLICATE_KEY, key.location, f"{key.value} is defined twice", fix, related=related)
        )

    def alias(self, anchor: str, use: Item, depth: int) -> Item:
        if anchor not in self.anchors:
            message = f"*{anchor} refers to no complete anchor above it in this file"
            fix = f"define &{anchor} first, or quote the value if it is a pattern"
            raise _UnreadableError(finding(YAML_SYNTAX, use.location, message, fix))

        def copy(item: Item, depth: int) -> Item:
            self.aliased += 1
            if self.aliased > MAX_ALIASED_VALUES:
                message = f"aliases expand to more than {MAX_ALIASED_VALUES:,} values"
                raise _UnreadableError(finding(LIMIT_EXCEEDED, use.location, message))
            self.check_depth(use, depth)
            value = item.value
            if isinstance(value, dict):
                value = {key: copy(child, depth + 1) for key, child in value.items()}
            elif isinstance(value, list):
                value = [copy(child, depth + 1) for child in value]
            return Item(
                value, item.source, item.start, item.end, item.key, item.quoted, item.tag, item.from_earlier_merge
            )

        return replace(copy(self.anchors[anchor], depth), key=None)

    def check_depth(self, item: Item, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise _UnreadableError(finding(LIMIT_EXCEEDED, item.location, f"nested more than {MAX_DEPTH} levels deep"))
