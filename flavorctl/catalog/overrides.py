"""Apply the root file's `overrides`, which say how one catalog differs from the files that it shares with others.

The override of a flavor becomes its last layer, since a family's flavor has no entry of its own. Every other override
is merged into the entry that it matches, before that is read.
"""

import fnmatch
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from flavorctl.catalog.declared import Layer
from flavorctl.catalog.document import Item
from flavorctl.catalog.value_reader import ValueReader
from flavorctl.findings import finding
from flavorctl.rules.catalog_files import UNDEFINED_NAME
from flavorctl.spelling import MAX_SUGGESTIONS, Typo, did_you_mean, nearest

_KINDS = {
    "flavors": "flavor",
    "profiles": "profile",
    "node_classes": "node class",
    "aggregates": "aggregate",
    "access_lists": "access list",
}
_ALTERNATIVES = {"hosts": "select", "select": "hosts"}


def apply_to_tree(tree: Item, reader: ValueReader) -> None:
    if cloud := tree.entries("overrides").get("cloud"):
        tree.value["cloud"] = _merged(tree.entries().get("cloud"), cloud)
    for section in (section for section in _KINDS if section != "flavors"):
        entries, keys = tree.entries(section), "extra_specs" if section == "profiles" else "metadata"
        matching = by_name(tree, section, entries, reader)
        check_omitted_keys(((Layer("profile", n, entries[n]), *own) for n, own in matching.items()), keys, reader)
        for name, own in matching.items():
            for override in own:
                entries[name] = _overridden(entries[name], override, keys)
            if omits_whole(own):
                del entries[name]


def by_name(tree: Item, section: str, names: Collection[str], reader: ValueReader) -> dict[str, tuple[Layer, ...]]:
    """Each name that is overridden, with its overrides: the globs in their order, and then the name itself."""
    written = tree.entries("overrides", section)
    matching: dict[str, tuple[Layer, ...]] = {}
    misses = 0
    for pattern in sorted(written, key=lambda pattern: pattern in names):
        matched = [pattern] if pattern in names else [name for name in names if fnmatch.fnmatchcase(name, pattern)]
        override = Layer("override", pattern, written[pattern])
        for name in matched:
            matching[name] = (*matching.get(name, ()), override)
        if not matched:
            misses += 1
            near = nearest(pattern, names) if misses <= MAX_SUGGESTIONS else None
            fix = did_you_mean(near, f"correct it or remove it; a new {_KINDS[section]} belongs under {section}")
            message = f"the override {pattern} matches no {_KINDS[section]}"
            reader.findings.append(
                finding(UNDEFINED_NAME, override.item.key_location, message, fix, typo=Typo(pattern, near))
            )
    return matching


def omits_whole(overrides: Sequence[Layer]) -> bool:
    said = [value for override in overrides if isinstance(value := override.item.get("omit"), bool)]
    return bool(said) and said[-1]


def omitted_keys(override: Layer) -> list[Item]:
    return override.item.elements("omit") if isinstance(override.item.get("omit"), list) else []


def check_omitted_keys(objects: Iterable[Sequence[Layer]], keys: str, reader: ValueReader) -> None:
    """Report each key in an `omit` list that none of the override's objects has. Each object is given as its layers."""
    available: dict[Item, set[str]] = {}
    for layers in objects:
        for index, layer in enumerate(layers):
            for key in omitted_keys(layer) if layer.kind == "override" else ():
                available.setdefault(key, set()).update(*(earlier.item.entries(keys) for earlier in layers[:index]))
    for key, names in available.items():
        if key.value not in names:
            near = nearest(key.value, names)
            fix = did_you_mean(near, "remove it from the list")
            message = f"nothing that this override matches has {key.value} among its {keys}"
            reader.findings.append(finding(UNDEFINED_NAME, key.location, message, fix, typo=Typo(key.value, near)))


def _overridden(entry: Item, override: Layer, keys: str) -> Item:
    if not isinstance(override.item.value, dict):
        return replace(override.item, key=entry.key)
    fields = dict(entry.entries())
    if keys in fields and (omitted := {key.value for key in omitted_keys(override)}):
        fields[keys] = replace(fields[keys], value={k: v for k, v in entry.entries(keys).items() if k not in omitted})
    for name, item in override.item.entries().items():
        if name in _ALTERNATIVES and _ALTERNATIVES[name] not in override.item.entries():
            fields.pop(_ALTERNATIVES[name], None)
        if name == "ignore":
            fields[name] = replace(item, value=[*entry.elements(name), *item.value])
        elif name != "omit":
            fields[name] = _merged(fields.get(name), item)
    return replace(entry, value=fields)


def _merged(old: Item | None, new: Item) -> Item:
    if old is None or not (isinstance(old.value, dict) and isinstance(new.value, dict)):
        return new
    return replace(old, value=old.value | {key: _merged(old.value.get(key), item) for key, item in new.value.items()})
