"""Read `ignore` lists, which hide findings."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from flavorctl.catalog.document import Item
from flavorctl.findings import Location


class IgnoreEntry(NamedTuple):
    rule: str
    key: str | None
    """None where the entry hides every finding of the rule."""
    location: Location
    """Where the rule's id is written."""


@dataclass(frozen=True, slots=True)
class Ignores:
    """Two of these are equal if they hide the same findings, wherever their entries are written."""

    hidden: frozenset[tuple[str, str | None]] = frozenset()
    entries: tuple[IgnoreEntry, ...] = field(default=(), compare=False)

    def __contains__(self, rule_id: str) -> bool:
        """Whether the whole rule is ignored."""
        return (rule_id, None) in self.hidden

    def hides(self, rule_id: str, key: str | None) -> bool:
        return rule_id in self or (rule_id, key) in self.hidden


NO_IGNORES = Ignores()


def read_ignores(owners: Iterable[Item]) -> Ignores:
    """The `ignore` lists of all the owners together, such as those of a flavor and its profiles."""
    entries = []
    for item in (item for owner in owners for item in owner.elements("ignore")):
        if not isinstance(item.value, dict):
            entries.append(IgnoreEntry(item.value, None, item.location))
        elif item.get("rule") is not None and item.get("key") is not None:  # The schema reports any other mapping.
            entries.append(IgnoreEntry(item.get("rule"), item.get("key"), item.entries()["rule"].location))
    return Ignores(frozenset((entry.rule, entry.key) for entry in entries), tuple(entries)) if entries else NO_IGNORES
