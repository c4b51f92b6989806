"""Gather the flavors and aggregates of another tool's file, and account for all that is not carried over."""

import glob
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flavorctl.errors import InputError
from flavorctl.importers.formats.documents import Hidden, name_of, with_text_keys
from flavorctl.importers.source import Imported, every_name
from flavorctl.model import Aggregate, Cloud, Flavor
from flavorctl.phrases import listing
from flavorctl.spelling import nearest
from flavorctl.units import MAX_SIZE

_MOST_NAMES = 20
_WHOLE = re.compile(r"\s*([0-9]{1,10})(\.0*)?\s*")
_TRUTH = dict.fromkeys(("true", "yes", "on", "y", "t", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "n", "f", "0"), False
)
_REQUIRED: Any = object()


class UnusableError(Exception):
    """Says why one record, or one part of it, cannot be carried over."""


@dataclass(frozen=True)
class ToolRecord:
    """One flavor or aggregate as the tool has it. A null or empty field counts as left out."""

    fields: Mapping[str, Any]

    def value(self, name: str, default: Any = _REQUIRED) -> Any:
        value = self.fields.get(name)
        if isinstance(value, Hidden):
            raise UnusableError(f"its field {name} {value.why}")
        if value in (None, "") and default is _REQUIRED:
            raise UnusableError(f"it has no {name}")
        return default if value in (None, "") else value

    def text(self, name: str, default: Any = _REQUIRED) -> str:
        value = self.value(name, default)
        if isinstance(value, dict | list):
            raise UnusableError(f"its {name} is not text")
        return str(value)

    def whole(self, name: str, default: Any = _REQUIRED, least: int = 0) -> int:
        match = _WHOLE.fullmatch(self.text(name, default))
        if not match or not least <= int(match[1]) <= MAX_SIZE:
            raise UnusableError(f"its {name} is not a whole number from {least} to {MAX_SIZE:,}")
        return int(match[1])

    def flag(self, name: str, default: Any = _REQUIRED) -> bool:
        if (word := self.text(name, default).strip().lower()) not in _TRUTH:
            raise UnusableError(f"its {name} is neither true nor false")
        return _TRUTH[word]

    def is_public(self, name: str) -> bool:
        """A field that is left out means public. One that is left empty must not open the flavor to everyone."""
        return self.flag(name) if name in self.fields else True

    def mapping(self, name: str) -> dict[str, Any]:
        value = self.value(name, None) or {}
        if not isinstance(value, dict):
            raise UnusableError(f"its {name} is not a mapping")
        return with_text_keys(value)

    def names(self, name: str) -> frozenset[str]:
        """One name stands for a list of one."""
        value = self.value(name, [])
        return frozenset(
            ToolRecord({name: each}).text(name) for each in (value if isinstance(value, list) else [value])
        )


def record_of(value: Any) -> ToolRecord:
    if not isinstance(value, dict):
        raise UnusableError(f"it {value.why}" if isinstance(value, Hidden) else "it is not a mapping")
    return ToolRecord(with_text_keys(value))


def label_of(value: Any, key: str) -> str:
    """A field that names a record, or empty text where there is no such name."""
    name = value.get(key) if isinstance(value, dict) else None
    return str(name) if name and isinstance(name, str | int | float) else ""


@dataclass
class ImportResult:
    path: Path
    flavors: dict[str, Flavor] = field(default_factory=dict)
    aggregates: dict[str, Aggregate] = field(default_factory=dict)
    unstated_projects: set[str] = field(default_factory=set)
    unstated_descriptions: set[str] = field(default_factory=set)
    unstated_metadata: set[str] = field(default_factory=set)
    """These three are as in Imported."""
    unmanaged: dict[str, dict[str, str]] = field(default_factory=dict)
    _unreadable_specs: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each flavor, the keys whose values cannot be read, each with the reason."""
    _left: dict[str, dict[str, None]] = field(default_factory=dict)

    def leave(self, what: str, *owners: str) -> None:
        """Note what is not carried over. The same loss from many owners makes one message."""
        self._left.setdefault(what, {}).update(dict.fromkeys(owners))

    @contextmanager
    def attempt(self, what: str, owner: str) -> Iterator[None]:
        """What turns out unusable in the block is left behind, and reading goes on."""
        try:
            yield
        except UnusableError as error:
            self.leave(f"{what}, as {error}", owner)

    @contextmanager
    def attempt_whole(self, kind: str, name: str, place: str) -> Iterator[None]:
        """The same for a whole flavor or aggregate, which goes under `unmanaged` if its name is known."""
        try:
            yield
        except UnusableError as error:
            self._leave_whole(kind, name, place, str(error))

    def _leave_whole(self, kind: str, name: str, place: str, why: str) -> None:
        self.leave(f"the {kind}, as {why}" + (". It is under `unmanaged`" if name else ""), name or place)
        if name:
            self.unmanaged.setdefault(f"{kind}s", {})[glob.escape(name)] = f"Not imported, as {why}."

    def leave_all(self, kind: str) -> None:
        """For a file that tells nothing of "flavors", or nothing of "aggregates"."""
        self.unmanaged[kind] = every_name(kind)
        self.leave(f"{kind}, of which the file tells nothing. All of them are under `unmanaged`")

    def add(self, found: Flavor | Aggregate) -> None:
        """A later one of the same name wins."""
        kind = "flavor" if isinstance(found, Flavor) else "aggregate"
        known: dict[str, Any] = self.flavors if isinstance(found, Flavor) else self.aggregates
        if known.get(found.name, found) != found:
            self.leave(f"all but the last {kind} of the same name", found.name)
        known[found.name] = found

    def specs(self, given: Mapping[str, Any], flavor: str) -> dict[str, str]:
        specs, self._unreadable_specs[flavor] = _pairs(given)
        return specs

    def metadata(self, given: Mapping[str, Any], aggregate: str) -> dict[str, str]:
        metadata, unreadable = _pairs(given)
        for key, why in unreadable.items():
            self.unstated_metadata.add(aggregate)
            self.leave(f"the metadata key {key}, which {why}. The aggregate has `manage_metadata: false`", aggregate)
        return metadata

    def other_fields(self, record: ToolRecord, known: Collection[str], tool: str, owner: str) -> None:
        for name in record.fields:
            if name not in known:
                near = nearest(name, known)
                self.leave(f"the field {name}{f' (meant for {near}?)' if near else ''}, which {tool}", owner)

    def rxtx_factor(self, record: ToolRecord, name: str, owner: str) -> None:
        if not re.fullmatch(r"None||[01](\.0*)?", str(record.fields.get(name))):
            self.leave("rxtx_factor, which catalogs lack. A flavor that exists keeps its own", owner)

    def imported(self, cure: str, *, keep_ids: bool = False, **cloud: Any) -> Imported:
        """`cure` is for a file that yields nothing, and `cloud` holds further fields of Cloud."""
        self._leave_unreadable_specs()
        flavors = {n: f for n, f in self.flavors.items() if glob.escape(n) not in self.unmanaged.get("flavors", ())}
        aggregates = {
            n: a for n, a in self.aggregates.items() if glob.escape(n) not in self.unmanaged.get("aggregates", ())
        }
        left = [f"{listing(owners, _MOST_NAMES)}: {what}" if owners else what for what, owners in self._left.items()]
        if not (flavors or aggregates):
            message = f"{name_of(self.path)} has no flavor or aggregate that can be imported"
            raise InputError("\n".join([message, *(f"left behind: {each}" for each in left[:10])]), cure)
        return Imported(
            Cloud(flavors=flavors, aggregates=aggregates, **cloud),
            tuple(left),
            keep_ids=keep_ids,
            unstated_projects=frozenset(self.unstated_projects),
            unstated_descriptions=frozenset(self.unstated_descriptions),
            unstated_metadata=frozenset(self.unstated_metadata),
            unmanaged=self.unmanaged,
        )

    def _leave_unreadable_specs(self) -> None:
        """An unmanaged key is written on no flavor. So where others have the key, the flavor is left out instead."""
        stated = {key for flavor in self.flavors.values() for key in flavor.extra_specs}
        for name in self.flavors:
            unreadable = self._unreadable_specs.get(name, {})
            if shared := next((key for key in unreadable if key in stated), None):
                why = f"its extra spec {shared} {unreadable[shared]}, and other flavors need that key managed"
                self._leave_whole("flavor", name, name, why)
                continue
            for key, why in unreadable.items():
                self.leave(f"the extra spec {key}, which {why}. The key is under `unmanaged`", name)
                reason = f"On the flavor {name} it {why}. Give it a value, and remove this line."
                self.unmanaged.setdefault("extra_specs", {}).setdefault(glob.escape(key), reason)


def _pairs(given: Mapping[str, Any]) -> tuple[dict[str, str], dict[str, str]]:
    """Extra specs or metadata as Nova holds them, and for each of the other keys why it cannot be read.

    A number or truth value is written as Python prints it.
    """
    pairs, unreadable = {}, {}
    for key, value in given.items():
        if isinstance(value, str | int | float):
            pairs[key] = str(value)
        else:
            unreadable[key] = (
                value.why if isinstance(value, Hidden) else "has no value" if value is None else "is not text"
            )
    return pairs, unreadable
