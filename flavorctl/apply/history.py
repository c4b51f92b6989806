"""Read from the kept records how earlier applies left each object, and mark the drift in a plan.

The records are read from the newest back, and only as far as a change needs. The history ends at a record that cannot
be read, and where the cloud's marker shows that an apply without a record here came in between. What lies before such
a gap may have been overwritten by that apply, and would wrongly pass for drift.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import msgspec

from flavorctl.apply.kept_records import kept_records
from flavorctl.apply.outcome import ApplyRecord
from flavorctl.errors import InputError
from flavorctl.files import MIB, read_bytes
from flavorctl.plan.changes import AggregateState, Change, FlavorState, Kind, RegisteredLimitState, State, TraitState
from flavorctl.plan.drift import AppliedState, drift_of
from flavorctl.plan.undo.record import RecordedStep
from flavorctl.plan.values import Plan

# An object that is new to the catalog is in no record, so without a limit its plan would read them all.
MAX_OLDER_BYTES = 8 * MIB

_STATE_TYPES: Mapping[Kind, Any] = {
    "trait": TraitState,
    "aggregate": AggregateState | None,
    "provider": dict[str, bool],
    "flavor": FlavorState | None,
    "registered_limit": RegisteredLimitState,
    "quota": dict[str, int | None],
    "limit": dict[str, int | None],
}


class _WrittenObject(msgspec.Struct, frozen=True):
    kind: Kind
    name: str
    after: msgspec.Raw


class _KeptRecord(msgspec.Struct, frozen=True, dict=True):
    """The part of a record that tells drift. A state is decoded only if a change asks for it."""

    format: Literal["flavorctl-record"]
    version: Literal[1]
    started: str
    changes: tuple[_WrittenObject, ...]
    steps: tuple[RecordedStep, ...] | None = None
    differing: tuple[str, ...] = ()
    unmanaged_keys: dict[str, tuple[str, ...]] = {}
    untouched: dict[Kind, dict[str, msgspec.Raw]] = {}
    marker: str | None = None
    markers_before: frozenset[str] | None = None
    """None in the records of earlier releases."""

    def is_last_before(self, markers: frozenset[str] | None) -> bool:
        """Whether no other apply wrote between this one and the time when the cloud had these markers."""
        if markers is None or self.markers_before is None:
            return True
        return markers - self.markers_before == {self.marker} if self.marker else markers == self.markers_before

    @cached_property
    def written(self) -> dict[tuple[Kind, str], msgspec.Raw | None]:
        """The objects that the apply began to write. The state is None unless it finished the object as planned."""
        statuses: dict[tuple[Kind, str], set[str]] = {}
        for step in self.steps or ():
            statuses.setdefault((step.kind, step.name), set()).add(step.status)
        return {
            (each.kind, each.name): each.after if results == {"done"} and not self.differing else None
            for each in self.changes
            if (results := statuses.get((each.kind, each.name))) != {"skipped"}
        }


class ApplyHistory:
    """The applies to one cloud and region. `until` leaves out the records that were written after that time."""

    def __init__(self, state_dir: Path | None, plan: Plan, until: float | None = None) -> None:
        self._unread = _unbroken_records(kept_records(state_dir, plan.auth_url, plan.region, until))
        self._read: list[_KeptRecord] = []

    def _records(self) -> Iterator[_KeptRecord]:
        for position in itertools.count():
            if position == len(self._read):
                if (record := next(self._unread, None)) is None:
                    return
                self._read.append(record)
            yield self._read[position]

    def is_current(self, markers: frozenset[str] | None) -> bool:
        """Whether the newest record is that of the cloud's last apply."""
        newest = next(self._records(), None)
        return newest is not None and newest.is_last_before(markers)

    def states(self, kind: Kind, name: str) -> Iterator[AppliedState]:
        """Yield what the applies left of an object, the newest first, up to one that may have left it half written."""
        for record in self._records():
            try:
                if (kind, name) in record.written:
                    if (raw := record.written[kind, name]) is None:
                        return
                    yield AppliedState(record.started, _decoded(kind, raw), record.unmanaged_keys)
                if (raw := record.untouched.get(kind, {}).get(name)) is not None:
                    yield AppliedState(record.started, _decoded(kind, raw), record.unmanaged_keys, kind == "provider")
            except (msgspec.DecodeError, UnicodeError):
                return


def _decoded(kind: Kind, raw: msgspec.Raw) -> State | None:
    state: State | None = msgspec.json.decode(raw, type=_STATE_TYPES[kind])
    return state


def _unbroken_records(paths: Iterator[Path]) -> Iterator[_KeptRecord]:
    newer: _KeptRecord | None = None
    room = MAX_OLDER_BYTES
    for path in paths:
        try:
            content = read_bytes(path, max(room, 0)) if newer else read_bytes(path)
            record = msgspec.json.decode(content, type=_KeptRecord)
        except (InputError, msgspec.DecodeError, UnicodeError, RecursionError):
            return
        if newer:
            room -= len(content)
            if not record.is_last_before(newer.markers_before):
                return
        yield record
        newer = record


def with_drift(
    plan: Plan, state_dir: Path | None, read_markers: Callable[[], frozenset[str]] | None, until: float | None = None
) -> Plan:
    """Mark the changes that undo drift. `read_markers` asks the cloud, and is called only if there seem to be some.

    A snapshot has no markers. For one, pass None, and as `until` the time when its file was written.
    """
    history = ApplyHistory(state_dir, plan, until)

    def marked(change: Change) -> Change:
        if change.name in plan.settled_replaces.get(f"{change.kind}s", ()):  # An apply left it like this.
            return change
        return msgspec.structs.replace(change, drift=drift_of(change, history.states(change.kind, change.name)))

    changes = tuple(map(marked, plan.changes))
    if any(change.drift for change in changes) and history.is_current(read_markers() if read_markers else None):
        return replace(plan, changes=changes)
    return plan


def without_known_objects(record: ApplyRecord, state_dir: Path | None) -> ApplyRecord:
    """Leave out of the record's untouched objects those that an earlier record has.

    This is for an apply that did not compare the whole catalog with the cloud as it is, such as that of a saved plan.
    An object that it leaves alone may have drifted, and the earlier record must go on showing that.
    """
    history = ApplyHistory(state_dir, record.plan)
    if not history.is_current(record.markers_before):
        return record
    untouched = {
        kind: {name: state for name, state in states.items() if not next(history.states(kind, name), None)}
        for kind, states in record.untouched.items()
    }
    return replace(record, untouched=untouched)


def adds_to_history(record: ApplyRecord, state_dir: Path | None) -> bool:
    """Whether an apply without changes knows more than the kept records, as it does after an import."""
    history = ApplyHistory(state_dir, record.plan)
    objects = [(kind, name, state) for kind, states in record.untouched.items() for name, state in states.items()]
    if record.marker or not history.is_current(record.markers_before):  # Without it, the history has a gap.
        return bool(objects or record.marker)
    return not all(_is_known(state, history.states(kind, name)) for kind, name, state in objects)


def _is_known(state: State, history: Iterator[AppliedState]) -> bool:
    if not isinstance(state, Mapping):
        applied = next(history, None)
        if isinstance(state, FlavorState) and applied and isinstance(applied.state, FlavorState):
            return msgspec.structs.replace(applied.state, id=applied.state.id or state.id) == state
        return applied is not None and applied.state == state
    fields: dict[str, object] = {}
    for applied in history:
        fields = dict(applied.state if isinstance(applied.state, Mapping) else {}) | fields
        if fields.keys() >= state.keys():
            break
    return fields.items() >= state.items()
