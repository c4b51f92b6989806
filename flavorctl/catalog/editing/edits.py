"""Edit a YAML text by splicing, so that everything else in it stays as it was typed.

An edit names its place by a Location from the catalog's tree. Aliases and merge keys share their anchor's place.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from flavorctl.catalog.editing import splices
from flavorctl.catalog.editing.layout import Entry, YamlLayout, YamlNode
from flavorctl.catalog.editing.splices import Data, NewEntry, Splice
from flavorctl.errors import RefusedError
from flavorctl.findings import Location

_FIX_BY_HAND = "make this change by hand, or write that part in plain block style and try again"


@dataclass(frozen=True, slots=True)
class Replace:
    """New text for the scalar or key at `at`."""

    at: Location
    text: str


@dataclass(frozen=True, slots=True)
class Add:
    """A new entry at the end of the collection at `at`. An entry of a sequence has no key."""

    at: Location
    key: str | None
    value: Data


@dataclass(frozen=True, slots=True)
class AddBeside:
    """A new pair right after the pair whose key is at `at`."""

    at: Location
    key: str
    value: Data


@dataclass(frozen=True, slots=True)
class Remove:
    """Remove the pair whose key is at `at`. With `element`, remove the sequence's element there."""

    at: Location
    element: bool = False


Edit = Replace | Add | AddBeside | Remove


@dataclass
class _Changes:
    """The edits, grouped by the nodes that they change. An edit that is given twice counts once."""

    texts: dict[YamlNode, str] = field(default_factory=dict)
    added: dict[tuple[YamlNode, Entry | None], list[NewEntry]] = field(default_factory=dict)
    removed: dict[YamlNode, dict[Entry, None]] = field(default_factory=dict)


def apply_edits(text: str, edits: Iterable[Edit], name: str) -> str:
    """Apply the edits. They are refused unless the result parses as intended and still has every comment."""
    layout, changes = YamlLayout(text), _Changes()
    for edit in edits:
        _record(layout, edit, changes)
    result = _spliced(text, _splices(layout, changes))
    try:
        new = YamlLayout(result)
        found = [_content(root, _Changes()) for root in new.roots], new.comments()
    except yaml.YAMLError:
        found = None
    if found != ([_content(root, changes) for root in layout.roots], layout.comments()):
        raise RefusedError(f"{name} is laid out in a way that flavorctl cannot edit safely", _FIX_BY_HAND)
    return result


def _record(layout: YamlLayout, edit: Edit, changes: _Changes) -> None:
    offset = layout.offset(edit.at)
    is_collection = isinstance(edit, Add) or (isinstance(edit, Remove) and edit.element)
    node = (layout.collections.get(offset) if is_collection else None) or layout.leaves.get(offset)
    match edit:
        case Replace() if node and changes.texts.setdefault(node, edit.text) == edit.text:
            return
        case Add() if node and node.kind != "scalar":
            last = node.entries[-1] if node.entries else None
            new = changes.added.setdefault((node, last), [])
        case AddBeside() if node and node.parent:
            new = changes.added.setdefault((node.parent, node.entry), [])
        case Remove() if node and node.parent and node.entry:
            changes.removed.setdefault(node.parent, {})[node.entry] = None
            return
        case _:
            raise RefusedError(f"flavorctl cannot edit the YAML at {edit.at}", _FIX_BY_HAND)
    if (edit.key, edit.value) not in new:
        new.append((edit.key, edit.value))


def _splices(layout: YamlLayout, changes: _Changes) -> Iterator[Splice]:
    for node, text in changes.texts.items():
        yield splices.replace_scalar(layout, node, text)
    for (owner, after), new in changes.added.items():
        yield from splices.add_entries(layout, owner, after, new)
    for owner, removed in changes.removed.items():
        yield from splices.remove_entries(layout, owner, list(removed))


def _spliced(text: str, pending: Iterable[Splice]) -> str:
    parts, position = [], 0
    for splice in sorted(pending, key=lambda splice: (splice.start, splice.end, -splice.depth)):
        parts += [text[position : splice.start], splice.text]
        position = max(position, splice.end)  # Neighbouring removals may overlap.
    return "".join([*parts, text[position:]])


def _content(node: YamlNode, changes: _Changes) -> Any:
    """The node's data and anchors, without its style, as they should be after the changes."""
    if node.kind in ("scalar", "alias"):
        return node.kind, node.anchor, changes.texts.get(node, node.text)
    entries = [_new_content(entry) for entry in changes.added.get((node, None), ())]
    for entry in node.entries:
        if entry not in changes.removed.get(node, ()):
            entries.append((entry.key and _content(entry.key, changes), _content(entry.value, changes)))
        entries += map(_new_content, changes.added.get((node, entry), ()))
    return "collection", node.anchor, entries


def _new_content(entry: NewEntry) -> tuple[Any, Any]:
    key, value = entry
    content: Any
    if value is None or isinstance(value, str | int):
        content = "scalar", None, value if isinstance(value, str) else json.dumps(value)
    else:
        inner = value.items() if isinstance(value, Mapping) else [(None, element) for element in value]
        content = "collection", None, [_new_content(one) for one in inner]
    return None if key is None else ("scalar", None, key), content
