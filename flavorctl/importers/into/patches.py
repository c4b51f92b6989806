"""Turn a patch, which is nested like the file that it is for, into edits. Text that has an anchor is never edited."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any

from flavorctl.catalog.document import Item, parse
from flavorctl.catalog.editing import Add, AddBeside, Data, Draft, Edit, Remove, Replace, YamlLayout, YamlNode
from flavorctl.errors import RefusedError
from flavorctl.files import relative_to_cwd

Patch = Mapping[str, Any]
"""A mapping in it is merged into the file's, and a tuple gives a list's elements in any order."""

# A value that changes its form is removed in one pass and added in the next, and a last pass finds nothing to do.
_MOST_PASSES = 4


class Absent(Enum):
    KEY = "The key is removed."


@dataclass(frozen=True, slots=True)
class After:
    """A new value that goes right after the key `neighbour`, and not at the end of its mapping."""

    neighbour: str
    value: Data


class PatchableFile:
    def __init__(self, path: Path, text: str) -> None:
        self._name, self._text = str(relative_to_cwd(path)), text
        self._own_values: dict[YamlNode, dict[str, YamlNode]] = {}

    @cached_property
    def tree(self) -> Item:
        """This file alone, with no other file or override merged in. All of its scalars are text."""
        tree, _ = parse(self._text, self._name)
        assert tree, "the catalog has been loaded from this text"
        return tree

    def is_on_one_line(self, item: Item) -> bool:
        node = self._layout.collections.get(self._layout.offset(item.location))
        return bool(node and node.flow and self._layout.line_start(node.start) == self._layout.line_start(node.end))

    def takes(self, patch: Patch) -> bool:
        try:
            self.edits(patch)
        except RefusedError:
            return False
        return True

    def edits(self, patch: Patch) -> list[Edit]:
        """The edits of one pass. A collection gains its entries in one pass, and loses entries only in the next."""
        return list(self._of_mapping(self._layout.roots[0], self.tree, patch))

    @cached_property
    def _layout(self) -> YamlLayout:
        return YamlLayout(self._text)

    def _of_mapping(self, node: YamlNode, item: Item, patch: Patch) -> Iterator[Edit]:
        if node.kind != "mapping" or node.anchor:
            raise self._refusal(item)
        if node not in self._own_values:
            self._own_values[node] = {entry.key.text: entry.value for entry in node.entries if entry.key}
        own, children = self._own_values[node], item.entries()
        additions: list[Edit] = []
        removals: list[Edit] = []
        for key, given in patch.items():
            wanted, child = given.value if isinstance(given, After) else given, children.get(key)
            is_merged_mapping = isinstance(wanted, Mapping) and key not in own
            if child and "<<" in own and (wanted is Absent.KEY or is_merged_mapping):
                raise self._refusal(child)
            if not child or key not in own:
                additions += self._addition(item, own, key, given)
            elif isinstance(wanted, Mapping):
                yield from self._of_mapping(own[key], child, wanted)
            elif not _is_same(child, wanted):
                if _defines_anchor(own[key]):
                    raise self._refusal(child)
                edits = _of_value(own[key], child, wanted)
                yield from edits
                removals += [] if edits else [Remove(child.key_location)]
        yield from additions or removals

    def _addition(self, item: Item, own: Mapping[str, YamlNode], key: str, given: Any) -> list[Edit]:
        value = _as_new(given.value if isinstance(given, After) else given)
        if value is Absent.KEY:
            return []
        if isinstance(given, After) and given.neighbour in own:
            return [AddBeside(item.entries()[given.neighbour].key_location, key, value)]
        return [Add(item.location, key, value)]

    def _refusal(self, item: Item) -> RefusedError:
        message = f"the text at {item.key_location} has an anchor, an alias or a merge key, so others may use it"
        return RefusedError(message, "make this change by hand")


def patched(draft: Draft, patches: Mapping[Path, Patch]) -> Draft:
    for path, patch in patches.items():
        for _ in range(_MOST_PASSES):
            if not (edits := PatchableFile(path, draft.texts[path]).edits(patch)):
                break
            draft = draft.edit(edits)
    return draft


def _of_value(node: YamlNode, item: Item, wanted: Any) -> list[Edit]:
    """There are no edits for a value that cannot be changed where it stands."""
    if node.kind == "scalar" and isinstance(wanted, str | int):
        return [Replace(item.location, _text(wanted))]
    if node.kind != "sequence" or not isinstance(wanted, tuple) or any(each.value.anchor for each in node.entries):
        return []
    present = item.data()
    additions: list[Edit] = [Add(item.location, None, element) for element in wanted if element not in present]
    return additions or [Remove(each.location, element=True) for each in item.value if each.data() not in wanted]


def _is_same(item: Item, wanted: Any) -> bool:
    if isinstance(wanted, tuple):
        present = item.data()
        return isinstance(present, list) and all(each in wanted and each in present for each in (*present, *wanted))
    if wanted is None or item.is_null:
        return wanted is None and item.is_null
    return wanted is not Absent.KEY and bool(item.value == _text(wanted))


def _text(value: str | int) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _defines_anchor(node: YamlNode) -> bool:
    return node.kind != "alias" and bool(node.anchor or any(_defines_anchor(entry.value) for entry in node.entries))


def _as_new(value: Any) -> Any:
    """The value for a place that has nothing yet, and so nothing to remove."""
    if isinstance(value, After):
        return _as_new(value.value)
    if not isinstance(value, dict) or not value:
        return value
    kept = {key: new for key, child in value.items() if (new := _as_new(child)) is not Absent.KEY}
    return type(value)(kept) if kept else Absent.KEY
