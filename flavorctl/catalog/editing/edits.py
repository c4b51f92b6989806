"""Edit a YAML text by splicing, so that all else in it stays as it was typed.

An edit names its place by a Location from the catalog's tree. Aliases and merge keys share their anchor's place.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from flavorctl.catalog.editing import splices
from flavorctl.catalog.editing.layout import Entry, YamlLayout, YamlNode
from flavorctl.catalog.editing.splices import Data, NewEntry, Splice
from flavorctl.errors import RefusedError
from flavorctl.findings import Location

_BY_HAND = "make this change by hand, or write that part in plain block style and try again"


@dataclass(frozen=True, slots=True)
class Replace:
    """New text for the scalar or key at `at`."""

    at: Location
    text: str


@dataclass(frozen=True, slots=True)
class Add:
    """A new entry at the end of the collection at `at`. A sequence's has no key."""

    at: Location
    key: str | None
    value: Data


@dataclass(frozen=True, slots=True)
class AddBeside:
    """A new pair right after that whose key is at `at`."""

    at: Location
    key: str
    value: Data


@dataclass(frozen=True, slots=True)
class Remove:
    """Takes out the pair whose key is at `at`, or with `element` the sequence's element there."""

    at: Location
    element: bool = False


Edit = Replace | Add | AddBeside | Remove


@dataclass
class _Changes:
    """Edits by the nodes that they concern. One that is asked for twice is there once."""

    texts: dict[YamlNode, str] = field(default_factory=dict)
    added: dict[tuple[YamlNode, Entry | None], list[NewEntry]] = field(default_factory=dict)
    removed: dict[YamlNode, dict[Entry, None]] = field(default_factory=dict)


def edited(text: str, edits: Iterable[Edit], name: str) -> str:
    """The new text. It is refused unless, read again, it holds the old data with those changes, and every comment."""
    layout, changes = YamlLayout(text), _Changes()
    for edit in edits:
        _note(layout, edit, changes)
    result = _spliced(text, _splices(layout, changes))
    try:
        new = YamlLayout(result)
        found = [_shape(root, _Changes()) for root in new.roots], new.comments()
    except yaml.YAMLError:
        found = None
    if found != ([_shape(root, changes) for root in layout.roots], layout.comments()):
        raise RefusedError(f"{name} is laid out in a way that flavorctl cannot edit safely", _BY_HAND)
    return result


def _note(layout: YamlLayout, edit: Edit, changes: _Changes) -> None:
    offset = layout.offset(edit.at)
    whole = isinstance(edit, Add) or (isinstance(edit, Remove) and edit.element)
    node = (layout.collections.get(offset) if whole else None) or layout.leaves.get(offset)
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
            raise RefusedError(f"flavorctl cannot edit what stands at {edit.at}", _BY_HAND)
    if (edit.key, edit.value) not in new:
        new.append((edit.key, edit.value))


def _splices(layout: YamlLayout, changes: _Changes) -> Iterator[Splice]:
    for node, text in changes.texts.items():
        yield splices.replacing(layout, node, text)
    for (owner, after), new in changes.added.items():
        yield from splices.adding(layout, owner, after, new)
    for owner, gone in changes.removed.items():
        yield from splices.removing(layout, owner, list(gone))


def _spliced(text: str, cuts: Iterable[Splice]) -> str:
    parts, done = [], 0
    for cut in sorted(cuts, key=lambda cut: (cut.start, cut.end, -cut.depth)):
        parts += [text[done : cut.start], cut.text]
        done = max(done, cut.end)  # neighbouring removals may overlap
    return "".join([*parts, text[done:]])


def _shape(node: YamlNode, changes: _Changes) -> Any:
    """What the node says, anchors included and style left out, once the changes are made."""
    if node.kind in ("scalar", "alias"):
        return node.kind, node.anchor, changes.texts.get(node, node.text)
    entries = [_new_shape(entry) for entry in changes.added.get((node, None), ())]
    for entry in node.entries:
        if entry not in changes.removed.get(node, ()):
            entries.append((entry.key and _shape(entry.key, changes), _shape(entry.value, changes)))
        entries += map(_new_shape, changes.added.get((node, entry), ()))
    return "collection", node.anchor, entries


def _new_shape(entry: NewEntry) -> tuple[Any, Any]:
    key, value = entry
    shape: Any
    if isinstance(value, str | bool):
        shape = "scalar", None, value if isinstance(value, str) else str(value).lower()
    else:
        inner = value.items() if isinstance(value, Mapping) else [(None, element) for element in value]
        shape = "collection", None, [_new_shape(one) for one in inner]
    return None if key is None else ("scalar", None, key), shape
