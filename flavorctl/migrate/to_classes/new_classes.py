"""Name the new node classes, and write them into the files.

Where an aggregate has just a class's hosts, its entry moves to `node_classes`, and the cloud keeps that aggregate.
Any other class gets a new aggregate, with the metadata that its hosts share, so that contract can drop the old ones.
"""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog, matches_any
from flavorctl.catalog.editing import Add, AddBeside, Draft, Edit, add_below, file_of
from flavorctl.catalog.editing.sections import file_sections, movable_entries, move_entries
from flavorctl.catalog.editing.splices import Data
from flavorctl.catalog.pinning import DEFAULT_CLASS_KEY, class_trait
from flavorctl.catalog.schema import ItemPath
from flavorctl.hostlist import compress_hosts, host_list
from flavorctl.importers.naming import slug
from flavorctl.migrate.metadata_matches import MetadataMatches
from flavorctl.migrate.node_classes import why_class_is_unmanaged
from flavorctl.migrate.stage import Note, StageProgress
from flavorctl.migrate.to_classes.leftovers import without_emptied_section
from flavorctl.migrate.to_classes.old_metadata import can_move_to_a_class, editable_aggregates
from flavorctl.migrate.to_classes.pins import Pin, PinsByFlavor, lists_its_hosts
from flavorctl.model import Cloud
from flavorctl.nova.metadata import is_tenant_key, split_values, trait_of
from flavorctl.nova.names import fold
from flavorctl.phrases import listing

_YES, _NO = {"true", "yes", "on", "1", "enabled", ""}, {"false", "no", "off", "0", "disabled"}
_SECTIONS_AFTER_CLASSES = ("aggregates", "profiles", "families", "flavors")


class NewClass(NamedTuple):
    name: str
    hosts: frozenset[str]
    aggregate: str
    sources: tuple[str, ...]
    """The aggregates that the pins match, and that lie within the class."""
    metadata: Mapping[str, str]
    """The entries of those aggregates that all hosts of the class have."""


class ClassDesigner:
    """It decides the name, the aggregate and the metadata of each new class."""

    def __init__(self, progress: StageProgress, cloud: Cloud, pins: PinsByFlavor) -> None:
        self._catalog, self._cloud = progress.catalog, cloud
        self._matches = MetadataMatches(progress.catalog, cloud)
        self._uses = Counter(pin for own in pins.values() for pin in own)
        matched = {name for pin in self._uses for name in pin.aggregates}
        self._matched = [name for name in self._catalog.aggregates if name in matched]
        self._editable = editable_aggregates(progress, self._matched)
        files = {name: file_of(self._catalog.aggregates[name].item.key_location) for name in self._editable}
        movable = {
            path: movable_entries(progress.draft.texts[path], "aggregates", "node_classes")
            for path in {*files.values()}
        }
        self._movable = {name for name, path in files.items() if name in movable[path]}
        self._taken_traits = {trait for node in cloud.nodes for trait in node.root.traits}
        self._taken_traits |= {c.trait for c in self._catalog.node_classes.values()}
        self._taken_names = set(self._catalog.node_classes)
        self._taken_aggregates = set(map(fold, cloud.aggregates))

    def design(self, hosts: frozenset[str]) -> NewClass:
        sources = tuple(name for name in self._matched if self._hosts(name) and self._hosts(name) <= hosts)
        pins = [pin for pin, _ in self._uses.most_common() if hosts <= pin.hosts]
        stem = self._name(hosts, sources, pins)
        name = next(name for name in _numbered(stem) if self._is_free(name, hosts))
        self._taken_names.add(name)
        self._taken_traits.add(class_trait(name))
        metadata = self._shared_metadata(hosts, sources, {pin.key for pin in pins})
        candidates = (source for source in sources if self._can_become(source, name, hosts, metadata))
        aggregate = min(candidates, key=lambda source: source != name, default=None) or next(
            each
            for each in itertools.chain([name], _numbered(f"{name}-class"))
            if fold(each) not in self._taken_aggregates
        )
        self._taken_aggregates.add(fold(aggregate))
        # MySQL takes ssd and SSD for one key, so a second spelling stays on the aggregate that has it.
        own = self._cloud.aggregates[aggregate].metadata if aggregate in sources else {}
        spellings = {fold(key): key for key in reversed([*own, DEFAULT_CLASS_KEY, *metadata])}
        metadata = {key: value for key, value in metadata.items() if spellings[fold(key)] == key}
        return NewClass(name, hosts, aggregate, sources, metadata)

    def _hosts(self, aggregate: str) -> frozenset[str]:
        return self._cloud.aggregates[aggregate].hosts

    def _name(self, hosts: frozenset[str], sources: Sequence[str], pins: Sequence[Pin]) -> str:
        """A name that comes from the metadata is the same in each region that shares the flavors."""
        entries = [
            (pin.key, value)
            for pin in pins
            for aggregate in sorted(pin.aggregates)
            for value in split_values(self._matches.metadata[pin.key][aggregate])
            if aggregate in self._matches.aggregates(pin.key, pin.wanted) & self._matches.aggregates(pin.key, value)
        ]
        exact = [entry for entry in entries if self._matches.hosts(*entry) == hosts]
        if exact:
            name = self._entry_name(*min(exact, key=lambda entry: entry[1].lower() in _NO))
        elif len(sources) == 1 and self._hosts(sources[0]) == hosts:
            name = sources[0]
        else:
            name = "-".join(sorted({self._entry_name(*each) for each in entries if self._matches.hosts(*each) & hosts}))
        return next(filter(None, map(slug, (name, *sources))), "hosts")

    def _entry_name(self, key: str, value: str) -> str:
        """ssd=true and disk=ssd give ssd, ssd=false gives no-ssd, and gen=4 gives gen-4."""
        if {each.lower() for each in self._matches.metadata[key].values()} <= _YES | _NO:
            return key.lower() if value.lower() in _YES else f"no-{key.lower()}"
        is_a_name = value[:1].isalpha() and len(value) > 1 and value.lower() not in _YES | _NO
        return (value if is_a_name else f"{key}-{value}").lower()

    def _is_free(self, name: str, hosts: frozenset[str]) -> bool:
        """A class would take its trait off all other hosts, and with its key it would select them too."""
        is_taken = name in self._taken_names or class_trait(name) in self._taken_traits
        return not is_taken and self._matches.hosts(DEFAULT_CLASS_KEY, name) <= hosts

    def _shared_metadata(self, hosts: frozenset[str], sources: Iterable[str], keys: Collection[str]) -> dict[str, str]:
        """A key that no pin matches counts only if several aggregates share it. Otherwise it describes just one."""
        holders: dict[tuple[str, str], list[str]] = {}
        for name in (name for name in sources if name in self._editable):
            for key, item in self._catalog.aggregates[name].item.entries("metadata").items():
                holders.setdefault((key, item.value), []).append(name)
        return {
            key: value
            for (key, value), names in holders.items()
            if (key in keys or len(names) > 1)
            and can_move_to_a_class(key, self._catalog)
            and frozenset().union(*map(self._hosts, names)) == hosts
        }

    def _can_become(self, source: str, name: str, hosts: frozenset[str], shared: Mapping[str, str]) -> bool:
        declared = self._catalog.aggregates[source]
        if source not in self._movable or declared.node_class:
            return False
        # An aggregate with the class's name may grow, if that changes nothing for a host.
        if self._hosts(source) != hosts:
            is_plain = lists_its_hosts(declared) and not declared.availability_zone
            return source == name and is_plain and declared.metadata.items() <= shared.items()
        # A zone or a reservation is better kept apart, as the next host of the class need not belong to it.
        is_more = declared.availability_zone or any(is_tenant_key(key) or trait_of(key) for key in declared.metadata)
        return source == name or not is_more or not lists_its_hosts(declared)


def _numbered(stem: str) -> Iterator[str]:
    return itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))


def why_not_declarable(catalog: Catalog, new: NewClass) -> str | None:
    if matches_any(new.name, tuple(catalog.tree.entries("overrides", "node_classes"))):
        return f"an entry of overrides.node_classes would match its class {new.name}"
    why = why_class_is_unmanaged(catalog.unmanaged, new.aggregate, class_trait(new.name), DEFAULT_CLASS_KEY)
    return why and f"{why}, which its class would need"


def add_classes(progress: StageProgress, classes: Sequence[NewClass]) -> StageProgress:
    moving = [new for new in classes if new.aggregate in progress.catalog.aggregates]
    paths = {("node_classes", new.name) for new in classes} | {("aggregates", new.aggregate) for new in moving}
    paths_and_sections = {*paths, ("node_classes",), ("aggregates",)}

    def may_change(path: ItemPath) -> bool:
        return path[:2] in paths_and_sections

    edited = progress.with_draft(_with_moved_entries(progress, moving), may_change) if moving else progress
    edits = [edit for new in moving for edit in _completions(edited.catalog, new)]
    edits += _new_entries(edited, [new for new in classes if new not in moving])
    edited = without_emptied_section(edited.edit(edits, may_change), progress, "aggregates")
    return edited.with_notes(Note("node class", new.name, _description(new, new in moving)) for new in classes)


def _with_moved_entries(progress: StageProgress, moving: Iterable[NewClass]) -> Draft:
    by_file: dict[Path, dict[str, str]] = {}
    for new in moving:
        path = file_of(progress.catalog.aggregates[new.aggregate].item.key_location)
        by_file.setdefault(path, {})[new.aggregate] = new.name
    texts = progress.draft.texts
    moved = {path: move_entries(texts[path], "aggregates", "node_classes", keys) for path, keys in by_file.items()}
    draft = replace(progress.draft, texts={**texts, **moved})
    # The catalog cannot be loaded in between, since a class's name may be that of another aggregate.
    return draft.edit(
        Add(file_sections(draft, path)["node_classes"].entries()[name].location, "aggregate", aggregate)
        for path, keys in by_file.items()
        for aggregate, name in keys.items()
        if aggregate != name
    )


def _completions(catalog: Catalog, new: NewClass) -> Iterator[Edit]:
    """What a class lacks that has just moved there from `aggregates`."""
    item = catalog.node_classes[new.name].item
    declared = catalog.aggregates[new.aggregate]
    if lists_its_hosts(declared):
        more = compress_hosts(new.hosts.difference(declared.hosts or ()))
        yield from (Add(item.entries()["hosts"].location, None, hosts) for hosts in more)
    if missing := {key: value for key, value in new.metadata.items() if key not in item.entries("metadata")}:
        yield from add_below(item, "metadata", missing)


def _new_entries(progress: StageProgress, classes: Sequence[NewClass]) -> Iterator[Edit]:
    """The classes go beside the catalog's own last class, or else into the root file."""
    entries: dict[str, Data] = {}
    for new in classes:
        fields: dict[str, Data] = {"hosts": tuple(compress_hosts(new.hosts))}
        fields |= {"aggregate": new.aggregate} if new.aggregate != new.name else {}
        entries[new.name] = fields | ({"metadata": new.metadata} if new.metadata else {})
    if not entries:
        return
    catalog = progress.catalog
    own = [file_of(c.item.key_location) for c in catalog.node_classes.values() if progress.is_own(c.item)]
    sections = file_sections(progress.draft, own[-1] if own else catalog.files[0])
    if "node_classes" in sections:
        yield from (Add(sections["node_classes"].location, name, entry) for name, entry in entries.items())
    else:
        earlier = itertools.takewhile(lambda name: name not in _SECTIONS_AFTER_CLASSES, sections)
        *_, last = "version", *earlier
        yield AddBeside(sections[last].key_location, "node_classes", entries)


def _description(new: NewClass, is_moved: bool) -> str:
    if is_moved:
        return f"made from the aggregate {listing({new.aggregate, *new.sources})}, with {host_list(new.hosts)}"
    return f"new, with {host_list(new.hosts)}" + (f" of {listing(new.sources)}" if new.sources else "")
