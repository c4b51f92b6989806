"""While an apply runs, store in the cloud what a rerun would need if this run died."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice

from flavorctl.apply.early_servers import Watch
from flavorctl.apply.recovery import unfinished_flavors, unmanaged_keys
from flavorctl.apply.recovery_records import RecoveryRecord, StoredRecord, from_parts, to_parts
from flavorctl.cloud import bookkeeping
from flavorctl.cloud.session import Session
from flavorctl.errors import CloudError
from flavorctl.model import Aggregate, Cloud
from flavorctl.plan.changes import AggregateChange
from flavorctl.plan.steps import CreateFlavor, DeleteAggregate, DeleteFlavor
from flavorctl.plan.unfinished import Replacement, Unfinished, as_if_finished, is_incomplete, with_saved_aggregates
from flavorctl.plan.values import Plan

Entry = Replacement | Aggregate | Watch
Subject = tuple[str, str]
"""What an entry is about, such as ("flavor", "m1.small")."""

# A record costs two requests, so several replaces share one. The number is limited because a rerun cannot tell which
# of a record's replaces had ended.
REPLACES_PER_RECORD = 20


def subject_of(entry: Entry) -> Subject:
    if isinstance(entry, Replacement):
        return "flavor", entry.new.name
    return ("aggregate", entry.name) if isinstance(entry, Aggregate) else ("watch", str(hash(entry)))


def _entries_of(record: RecoveryRecord) -> dict[Subject, Entry]:
    entries: tuple[Entry, ...] = (*record.replacements, *record.aggregates, *record.watches)
    return {subject_of(entry): entry for entry in entries}


def planned_replaces(plan: Plan, existing: Cloud, unfinished: Unfinished) -> dict[Subject, Entry]:
    """An entry for each object that the plan replaces, in the order of their deletes."""
    # A flavor that an earlier replace left incomplete is to be restored in full.
    complete = as_if_finished(existing, list(unfinished_flavors(unfinished, plan, existing).values())).flavors
    new_flavors = {
        step.name: step.flavor for step in plan.steps if isinstance(step, CreateFlavor | DeleteFlavor) and step.flavor
    }
    new_aggregates = {
        change.name: change.after
        for change in plan.changes
        if isinstance(change, AggregateChange) and change.action == "replace" and change.after
    }
    entries: list[Entry] = []
    for step in plan.steps:
        if isinstance(step, DeleteFlavor) and step.name in new_flavors:
            entries.append(Replacement(complete[step.name], new_flavors[step.name]))
        elif isinstance(step, DeleteAggregate) and step.name in new_aggregates:
            metadata = unmanaged_keys(plan, "metadata", new_aggregates[step.name].metadata)
            entries.append(Aggregate(step.name, metadata=metadata))
    return {subject_of(entry): entry for entry in entries}


def still_needed(plan: Plan, existing: Cloud, unfinished: Unfinished) -> Iterator[Entry]:
    """The entries of earlier runs that must be kept when this run starts."""
    actions: dict[Subject, str] = {(change.kind, change.name): change.action for change in plan.changes}

    def is_needed(kind: str, name: str, lacks_something: bool) -> bool:
        if action := actions.get((kind, name)):
            return action != "delete"
        return lacks_something and name not in plan.settled_replaces.get(f"{kind}s", ())

    for name, entry in unfinished_flavors(unfinished, plan, existing).items():
        if is_needed("flavor", name, is_incomplete(entry, existing)):
            yield entry
    finished = with_saved_aggregates(existing, unfinished.aggregates)
    records = [stored.record for stored in from_parts(existing.recovery_records)]
    for name, saved in {saved.name: saved for record in records for saved in record.aggregates}.items():
        if is_needed("aggregate", name, existing.aggregates.get(name) != finished.aggregates[name]):
            yield saved
    yield from (watch for record in records for watch in record.watches)


def has_leftovers(plan: Plan, existing: Cloud, unfinished: Unfinished) -> bool:
    """Whether the records hold something that even an apply with no changes would finish or drop."""
    needed = [entry for entry in still_needed(plan, existing, unfinished) if not isinstance(entry, Watch)]
    return not _hold_exactly(from_parts(existing.recovery_records), {subject_of(entry): entry for entry in needed})


def _hold_exactly(records: Iterable[StoredRecord], entries: Mapping[Subject, Entry]) -> bool:
    return [_entries_of(stored.record) for stored in records] == ([entries] if entries else [])


class Journal:
    """The recovery records of one apply. It is safe to share between threads. The apply must hold the lock."""

    def __init__(self, session: Session, plan: Plan, existing: Cloud, unfinished: Unfinished) -> None:
        self._session = session
        self._changing = threading.Lock()
        self._stored = from_parts(existing.recovery_records)
        self._last_number = max((stored.number for stored in self._stored), default=0)
        self._under_way = {subject_of(entry): entry for entry in still_needed(plan, existing, unfinished)}
        self._not_stored = planned_replaces(plan, existing, unfinished)
        self._not_begun = dict(self._not_stored)

    def entry(self, subject: Subject) -> Entry | None:
        """The entry of a replace that has begun, in this run or an earlier one, and has not ended."""
        return self._under_way.get(subject)

    def watches(self) -> list[Watch]:
        return [entry for entry in self._under_way.values() if isinstance(entry, Watch)]

    def is_about_to_replace(self, subject: Subject) -> bool:
        return subject in self._not_begun

    def begin(self, subject: Subject) -> Entry:
        """Make sure that the cloud has the entry of a planned replace, and return the entry."""
        with self._changing:
            if subject in self._not_stored:
                following = (other for other in self._not_stored if other != subject)
                batch = [subject, *islice(following, REPLACES_PER_RECORD - 1)]
                self._store([self._not_stored[each] for each in batch])
                for each in batch:
                    del self._not_stored[each]
            entry = self._under_way[subject] = self._not_begun.pop(subject)
        return entry

    def add(self, entry: Entry) -> None:
        """Store an entry now. It replaces any other entry for its subject."""
        with self._changing:
            self._store([entry])
            self._under_way[subject_of(entry)] = entry

    def end(self, subject: Subject) -> None:
        with self._changing, suppress(CloudError):  # `compact` tries again
            if self._under_way.pop(subject, None):
                needed = self._under_way.keys() | self._not_begun.keys()
                for stored in [each for each in self._stored if needed.isdisjoint(_entries_of(each.record))]:
                    self._delete(stored)

    def compact(self) -> None:
        """Leave in the cloud only the entries that are under way. No replace may begin meanwhile."""
        if _hold_exactly(self._stored, self._under_way):
            return
        outdated = list(self._stored)
        if self._under_way:
            self._store(list(self._under_way.values()))
        for stored in outdated:
            self._delete(stored)

    def _store(self, entries: list[Entry]) -> None:
        record = RecoveryRecord(
            tuple(entry for entry in entries if isinstance(entry, Replacement)),
            tuple(entry for entry in entries if isinstance(entry, Aggregate)),
            tuple(entry for entry in entries if isinstance(entry, Watch)),
        )
        self._last_number += 1
        parts = to_parts(record, self._last_number)
        # The record counts as empty until all its parts are written, so that it is deleted after a failure.
        self._stored.append(StoredRecord(self._last_number, tuple(parts), RecoveryRecord()))
        for key, text in reversed(parts.items()):
            bookkeeping.create_record_part(self._session, key, text)
        self._stored[-1] = self._stored[-1]._replace(record=record)

    def _delete(self, stored: StoredRecord) -> None:
        for key in stored.keys:
            bookkeeping.delete_record_part(self._session, key)
        self._stored.remove(stored)
