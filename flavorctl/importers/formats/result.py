"""Collect the flavors and aggregates of another tool's file, and list everything that is not carried over."""

import glob
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flavorctl.catalog.foreign_files import name_of
from flavorctl.errors import InputError
from flavorctl.importers.formats.documents import Unreadable
from flavorctl.importers.formats.entries import FlavorEntry, UnusableError, read_names
from flavorctl.importers.source import ImportSource, unmanaged_wildcard
from flavorctl.model import Aggregate, Cloud, Flavor
from flavorctl.phrases import listing
from flavorctl.spelling import nearest

_MOST_NAMES = 20


@dataclass
class ImportResult:
    """A reader fills this in, and then calls `finish`. The public fields are described in ImportSource."""

    path: Path
    flavors: dict[str, Flavor] = field(default_factory=dict)
    aggregates: dict[str, Aggregate] = field(default_factory=dict)
    unstated_projects: set[str] = field(default_factory=set)
    unstated_descriptions: set[str] = field(default_factory=set)
    unstated_metadata: set[str] = field(default_factory=set)
    unmanaged: dict[str, dict[str, str]] = field(default_factory=dict)
    _unreadable_specs: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each flavor, the keys whose values cannot be read, each with the reason."""
    _left_behind: dict[str, set[str]] = field(default_factory=dict)
    """Each thing that is not carried over, with the names of the entries that have it."""

    def leave_behind(self, what: str, *owners: str) -> None:
        """Note something that is not carried over. Owners that lose the same thing share one message."""
        self._left_behind.setdefault(what, set()).update(owners)

    @contextmanager
    def reading_part(self, what: str, owner: str) -> Iterator[None]:
        """If the block raises UnusableError, leave this part of an entry behind and go on."""
        try:
            yield
        except UnusableError as error:
            self.leave_behind(f"{what}, as {error}", owner)

    @contextmanager
    def reading_entry(self, kind: str, name: str, place: str) -> Iterator[None]:
        """If the block raises UnusableError, leave the whole flavor or aggregate behind and go on.

        It goes under `unmanaged` if its `name` is known. Otherwise the message gives its `place` in the file.
        """
        try:
            yield
        except UnusableError as error:
            self.leave_entry_behind(kind, name, place, str(error))

    def leave_entry_behind(self, kind: str, name: str, place: str, reason: str) -> None:
        self.leave_behind(f"the {kind}, as {reason}" + (". It is under `unmanaged`" if name else ""), name or place)
        if name:
            self.unmanaged.setdefault(f"{kind}s", {})[glob.escape(name)] = f"Not imported, as {reason}."

    def leave_all_unmanaged(self, kind: str) -> None:
        """Call this with "flavors" or "aggregates" if the file says nothing about them."""
        self.unmanaged[kind] = unmanaged_wildcard(kind)
        self.leave_behind(f"{kind}, about which the file says nothing. All of them are under `unmanaged`")

    def leave_missing_kinds_unmanaged(self) -> None:
        for kind, found in (("flavors", self.flavors), ("aggregates", self.aggregates)):
            if not found:
                self.leave_all_unmanaged(kind)

    def add_flavor(self, entry: FlavorEntry, granted: Any) -> None:
        """`granted` is the file's value for the flavor's projects."""
        name, projects = entry.name, frozenset[str]()
        if not entry.public:
            with self.reading_part("the access list", name):
                projects = read_names(granted, "list of projects")
            if not projects:
                self.unstated_projects.add(name)
                self.leave_behind("any grants that the file lacks. These flavors have `manage_projects: false`", name)
        elif granted:
            self.leave_behind("the projects of a public flavor, which is granted to none", name)
        if not entry.description:
            self.unstated_descriptions.add(name)
        self.note_rxtx_factor(entry.rxtx_factor, name)
        flavor = Flavor(
            name,
            entry.vcpus,
            entry.ram,
            entry.disk,
            entry.ephemeral,
            entry.swap,
            id=None if entry.id == "auto" else entry.id,
            description=entry.description.rstrip("\n") or None,
            public=entry.public,
            projects=projects,
            extra_specs=self.readable_specs(entry.extra_specs, name),
        )
        self.add(flavor)

    def add(self, entry: Flavor | Aggregate) -> None:
        """A later entry replaces an earlier one of the same name."""
        kind = "flavor" if isinstance(entry, Flavor) else "aggregate"
        known: dict[str, Any] = self.flavors if isinstance(entry, Flavor) else self.aggregates
        if known.get(entry.name, entry) != entry:
            self.leave_behind(f"all but the last {kind} of the same name", entry.name)
        known[entry.name] = entry

    def readable_specs(self, given: Mapping[str, Any], flavor: str) -> dict[str, str]:
        specs, self._unreadable_specs[flavor] = _split_readable(given)
        return specs

    def readable_metadata(self, given: Mapping[str, Any], aggregate: str) -> dict[str, str]:
        metadata, unreadable = _split_readable(given)
        for key, reason in unreadable.items():
            self.unstated_metadata.add(aggregate)
            what = f"the metadata key {key}, which {reason}. The aggregate has `manage_metadata: false`"
            self.leave_behind(what, aggregate)
        return metadata

    def note_unknown_fields(self, fields: Iterable[str], known: Collection[str], reason: str, owner: str) -> None:
        """`reason` completes "the field ..., which"."""
        for name in fields:
            if name not in known:
                near = nearest(name, known)
                self.leave_behind(f"the field {name}{f' (meant for {near}?)' if near else ''}, which {reason}", owner)

    def note_rxtx_factor(self, factor: Any, flavor: str) -> None:
        """Nothing is lost if the factor is left out, or is 0 or 1, which both stand for Nova's default."""
        if factor not in (None, "") and not re.fullmatch(r"[01](\.0*)?", str(factor)):
            self.leave_behind("rxtx_factor, which catalogs lack. A flavor that exists keeps its own", flavor)

    def finish(
        self, fix: str, *, keep_ids: bool = False, notes: tuple[str, ...] = (), **cloud_fields: Any
    ) -> ImportSource:
        """`fix` is the advice for a file from which nothing can be imported."""
        self._leave_unreadable_specs_behind()
        flavors, aggregates = self._managed(self.flavors, "flavors"), self._managed(self.aggregates, "aggregates")
        messages = [
            f"{listing(owners, _MOST_NAMES)}: {what}" if owners else what for what, owners in self._left_behind.items()
        ]
        if not (flavors or aggregates):
            message = f"{name_of(self.path)} has no flavor or aggregate that can be imported"
            raise InputError("\n".join([message, *(f"left behind: {each}" for each in messages[:10])]), fix)
        return ImportSource(
            Cloud(flavors=flavors, aggregates=aggregates, **cloud_fields),
            tuple(messages),
            keep_ids=keep_ids,
            unstated_projects=frozenset(self.unstated_projects),
            unstated_descriptions=frozenset(self.unstated_descriptions),
            unstated_metadata=frozenset(self.unstated_metadata),
            unmanaged=self.unmanaged,
            notes=notes,
        )

    def _managed(self, entries: Mapping[str, Any], kind: str) -> dict[str, Any]:
        return {name: entry for name, entry in entries.items() if glob.escape(name) not in self.unmanaged.get(kind, ())}

    def _leave_unreadable_specs_behind(self) -> None:
        """Apply writes an unmanaged key on no flavor. So if other flavors have the key, leave the flavor out."""
        stated = {key for flavor in self.flavors.values() for key in flavor.extra_specs}
        for name in self.flavors:
            unreadable = self._unreadable_specs.get(name, {})
            if shared := next((key for key in unreadable if key in stated), None):
                reason = f"its extra spec {shared} {unreadable[shared]}, and other flavors need that key managed"
                self.leave_entry_behind("flavor", name, name, reason)
                continue
            for key, reason in unreadable.items():
                self.leave_behind(f"the extra spec {key}, which {reason}. The key is under `unmanaged`", name)
                comment = f"On the flavor {name} it {reason}. Give it a value, and remove this line."
                self.unmanaged.setdefault("extra_specs", {}).setdefault(glob.escape(key), comment)


def _split_readable(given: Mapping[str, Any]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the extra specs or metadata as Nova holds them, and for each other key the reason why it cannot be read.

    A number or truth value is written as Python prints it.
    """
    readable, unreadable = {}, {}
    for key, value in given.items():
        if isinstance(value, str | int | float):
            readable[key] = str(value)
        elif isinstance(value, Unreadable):
            unreadable[key] = value.reason
        else:
            unreadable[key] = "has no value" if value is None else "is not text"
    return readable, unreadable
