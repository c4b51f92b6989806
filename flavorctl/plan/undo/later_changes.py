"""Find what someone else has changed, since a recorded apply, in the objects that it wrote.

An apply or an undo can stop after any request. So each field, key, grant and host of an object may be as at either of
its ends, or have a value that the ordering gives it in between. Anything else is a later change.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from flavorctl.model import Cloud
from flavorctl.plan.changes import AggregateChange, Change, Difference, FlavorChange, ProviderChange, State, differences
from flavorctl.plan.ordering import is_interim_metadata, is_interim_spec
from flavorctl.plan.state import FIXED_FIELDS, States
from flavorctl.plan.undo.record import RecordedApply

_NOUNS = {"extra_specs": "extra spec", "metadata": "metadata key", "hosts": "host", "projects": "project"}


def keys_of(state: State | None, section: str) -> Mapping[str, str]:
    """The "extra_specs" of a flavor's state, or the "metadata" of an aggregate's."""
    return getattr(state, section, {})


class LaterChanges:
    def __init__(self, record: RecordedApply, cloud: Cloud, aggregates_in_recovery: Collection[str]) -> None:
        """`cloud` is as if the unfinished replaces had ended, which restores a flavor but not an aggregate's hosts."""
        self._record, self._cloud, self._states = record, cloud, States(cloud)
        self._aggregates_in_recovery = aggregates_in_recovery
        self._hosts = cloud.hosts
        rezoned = (each.before for each in record.changes if isinstance(each, AggregateChange) and _changes_zone(each))
        self._zone_changes_by_host = Counter(host for state in rezoned if state for host in state.hosts or ())

    def is_being_rebuilt(self, change: Change) -> bool:
        """Whether a replace may have stopped half way, so that the object or any part of it may be missing."""
        if change.kind == "aggregate" and change.name in self._aggregates_in_recovery:
            return _changes_zone(change)
        return change.action == "replace" and not self._record.is_done(change)

    def of(self, change: Change) -> list[str]:
        """A phrase for each thing in the object that neither the apply nor an undo of it can have written."""
        found = self._states.of(change)
        if found is None:
            may_be_missing = change.before is None or change.after is None or self.is_being_rebuilt(change)
            return [] if may_be_missing or isinstance(change, ProviderChange) else ["it has been deleted"]
        phrases = [self._phrase(each) for each in self._unexplained(change, found)]
        return ["it has been created anew", *phrases] if phrases and change.after is None else phrases

    def _unexplained(self, change: Change, found: State) -> Iterator[Difference]:
        from_before, from_after = (_differences_by_place(end, found) for end in (change.before, change.after))
        shown = from_before if change.after is None else from_after
        # The id and sizes are written together, so they cannot come from both ends.
        fits_an_end = any(not any((name, None) in end for name in FIXED_FIELDS) for end in (from_before, from_after))
        # Nothing takes keys or grants off an object that the apply created: an undo deletes it with them.
        is_complete = change.before is None and self._record.is_done(change)
        for place, difference in shown.items():
            if isinstance(change, FlavorChange) and difference.field in FIXED_FIELDS:
                is_at_an_end = fits_an_end
            else:
                is_at_an_end = not (place in from_before and place in from_after)
                is_at_an_end &= not is_complete or difference.field == "hosts"
            if not (is_at_an_end or self._is_explained(change, difference)):
                yield difference

    def _is_explained(self, change: Change, difference: Difference) -> bool:
        """Whether something other than a later change can have put a value there that is at neither end."""
        field, key, _, found = difference
        if field == "placement_copy":  # The undo repairs the Placement aggregate, like any plan.
            return True
        if key is None:
            return False
        before, after = (keys_of(end, field) for end in (change.before, change.after))
        if field in ("extra_specs", "metadata") and self._record.is_unmanaged(field, key, before, after):
            return True
        if found is None:
            return self.is_being_rebuilt(change) or self._may_be_missing(change, field, key)
        if field == "extra_specs":
            return change.action == "update" and is_interim_spec(key, str(found), before.get(key), after.get(key))
        return field == "metadata" and is_interim_metadata(str(found), before.get(key), after.get(key))

    def _may_be_missing(self, change: Change, field: str, key: str) -> bool:
        if field == "hosts":
            # A host leaves and joins again if it is in two aggregates that both change zone.
            return key not in self._hosts or (_changes_zone(change) and self._zone_changes_by_host[key] > 1)
        return field == "projects" and key not in self._cloud.projects

    def _phrase(self, difference: Difference) -> str:
        field, key, old, new = difference
        if key is None:
            return f"{field} is {_quoted(new)}, and was {_quoted(old)}"
        if field == "projects" and key in self._cloud.projects:
            key = self._cloud.projects[key].name
        if old is None or new is None:
            return f"the {_NOUNS[field]} {key} has been {'added' if old is None else 'removed'}"
        return f"the {_NOUNS[field]} {key} is {_quoted(new)}, and was {_quoted(old)}"


def _differences_by_place(end: State | None, found: State) -> dict[tuple[str, str | None], Difference]:
    """A flavor that was planned without an id may have any."""
    return {
        (each.field, each.key): each
        for each in differences(end, found)
        if not (end is not None and each.field == "id" and each.old is None)
    }


def _changes_zone(change: Change) -> bool:
    if not (isinstance(change, AggregateChange) and change.before and change.after):
        return False
    return change.before.availability_zone != change.after.availability_zone


def _quoted(value: str | int | None) -> str:
    return "not set" if value is None else f'"{value}"' if isinstance(value, str) else str(value).lower()
