"""Drop the findings that `ignore` lists hide, and report the entries that hide none.

A check never skips an object because it ignores the rule. It yields the finding, which is dropped here, since that is
how an entry is known to be in use.
"""

from collections.abc import Container, Iterable

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.ignores import NO_IGNORES, IgnoreEntry, Ignores, read_ignores
from flavorctl.catalog.roots import files_shared_with_others
from flavorctl.findings import Finding, finding
from flavorctl.rules.assertions import ASSERTION_ERRORS
from flavorctl.rules.changes import OWNED_BY_SERVICE
from flavorctl.rules.lint_run import UNUSED_IGNORE
from flavorctl.rules.references import UNKNOWN_HOST, UNKNOWN_PROJECT

# A catalog with one of these cannot be applied, so `ignore` does not hide them.
_NEVER_HIDDEN = frozenset({UNKNOWN_HOST.id, UNKNOWN_PROJECT.id, OWNED_BY_SERVICE.id, *ASSERTION_ERRORS})

_Subject = tuple[str, str] | None


class Ignoring:
    """Applies a catalog's `ignore` lists, and remembers which entries have hidden something."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._used: set[tuple[_Subject, str, str | None]] = set()

    def shown(self, findings: Iterable[Finding]) -> list[Finding]:
        return [found for found in findings if found.rule in _NEVER_HIDDEN or not self._hide(found)]

    def _hide(self, found: Finding) -> bool:
        subjects = [each for each in {found.subject, None} if self._list_of(each).hides(found.rule, found.key)]
        self._used.update((subject, found.rule, key) for subject in subjects for key in (found.key, None))
        return bool(subjects)

    def _list_of(self, subject: _Subject) -> Ignores:
        if subject is None:
            return self._catalog.policy.ignore
        kind, name = subject
        if kind == "profile":
            return read_ignores([self._catalog.tree.entries("profiles")[name]])
        owner = (self._catalog.flavors if kind == "flavor" else self._catalog.aggregates).get(name)
        return owner.ignore if owner else NO_IGNORES

    def unused(self) -> dict[IgnoreEntry, _Subject]:
        """Return the entries that have hidden nothing so far. A profile's is used if any of its flavors uses it."""
        catalog = self._catalog
        owners = (*catalog.flavors.values(), *catalog.aggregates.values())
        lists: list[tuple[_Subject, Ignores]] = [((owner.kind, owner.name), owner.ignore) for owner in owners]
        held = [(entry, subject) for subject, own in (*lists, (None, catalog.policy.ignore)) for entry in own.entries]
        used = {entry for entry, subject in held if (subject, entry.rule, entry.key) in self._used}
        return {entry: subject for entry, subject in held if entry not in used and entry.rule != UNUSED_IGNORE.id}

    def report_unused(self, rule_ids: Container[str], other_runs: Iterable[Iterable[Finding]]) -> list[Finding]:
        """Return a finding for each unused entry of these rules.

        `other_runs` are the findings of the other ways in which the catalog may be checked. They are worked out only
        for as long as some entry seems unused.
        """

        def remaining() -> dict[IgnoreEntry, _Subject]:
            return {entry: subject for entry, subject in self.unused().items() if entry.rule in rule_ids}

        shared = files_shared_with_others(self._catalog, {entry.location.file for entry in remaining()})
        for findings in other_runs:
            if all(entry.location.file in shared for entry in remaining()):
                break
            self.shown(findings)
        return self.shown(
            finding(UNUSED_IGNORE, entry.location, _message(entry), subject=subject)
            for entry, subject in remaining().items()
            if entry.location.file not in shared
        )


def _message(entry: IgnoreEntry) -> str:
    about = "" if entry.key is None else f" about {entry.key}"
    return f"this entry hides nothing: there is no {entry.rule} finding{about} that it applies to"
