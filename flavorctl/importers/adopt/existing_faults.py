"""Find the faults that a cloud has already. Its errors become `ignore` entries, so that the first plan can run."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from flavorctl.catalog.declared import Catalog
from flavorctl.causes import merged
from flavorctl.findings import Finding, Severity
from flavorctl.importers.adopt.ignore_entries import IgnoreKey, IgnoreOwner
from flavorctl.importers.adopt.layout import CatalogLayout
from flavorctl.importers.read_back import read_back
from flavorctl.lint.placement.boundaries import CLASS_FIELD
from flavorctl.lint.run import lint, lint_hosts
from flavorctl.model import Cloud

_MOST_COMMENT_LINES = 6
"""Each finding takes two: what is wrong, and its fix."""
# An `ignore` entry can move a flavor out of its family, so its comment does not say what part of that is at fault.
_FROM_A_FAMILY = re.compile(r" \(from (?:family|size|variant) .*\)$")


@dataclass(frozen=True, slots=True)
class ExistingFault:
    rule: str
    severity: Severity
    message: str
    suggestion: str
    ignored: bool


def ignore_existing_errors(
    layout: CatalogLayout, files: Mapping[str, str], catalog: Catalog, existing: Cloud | None
) -> tuple[Mapping[str, str], Catalog, tuple[ExistingFault, ...]]:
    """Return the files with their `ignore` entries, the catalog of those files, and all errors and warnings.

    A warning gets no entry. It stops nothing, and an entry would also hide a later error of the same rule.
    """
    ignores: dict[IgnoreOwner, dict[IgnoreKey, list[str]]] = {}
    ignored: list[Finding] = []
    while True:
        findings = findings_of(catalog, existing)
        new = [
            (found, owner, entry)
            for found in findings
            if found.severity == "error"
            for owner, entry in narrowest_entries(found, catalog)
            if entry not in ignores.get(owner, ())
        ]
        if not new:
            return files, catalog, (*as_faults(ignored, ignored=True), *as_faults(findings, ignored=False))
        for found, owner, entry in new:
            comments = ignores.setdefault(owner, {}).setdefault(entry, [])
            if len(comments) < _MOST_COMMENT_LINES:
                comments += _comment_lines(found, catalog)
        ignored += dict.fromkeys(found for found, _, _ in new)
        files = layout.files(ignores)
        catalog = read_back(files)


def findings_of(catalog: Catalog, existing: Cloud | None) -> list[Finding]:
    """Return what plan would find, and any further error of a lint with no cloud, which would stop a commit hook."""
    findings = lint(catalog, existing)
    seen = {(found.rule, found.subject, found.key) for found in findings if found.severity == "error"}
    offline = lint_hosts(catalog) if existing else []
    return findings + [f for f in offline if f.severity == "error" and (f.rule, f.subject, f.key) not in seen]


def narrowest_entries(found: Finding, catalog: Catalog) -> list[tuple[IgnoreOwner, IgnoreKey]]:
    """Return the entries that hide the finding, or none if that would take ignoring its rule everywhere."""
    if found.flavors:  # an entry on their class would also hide the next flavor that does the same
        return [(("flavor", name), (found.rule, CLASS_FIELD)) for name in found.flavors]
    owner = _owner(found, catalog)
    return [(owner, (found.rule, found.key))] if owner or found.key is not None else []


def _owner(found: Finding, catalog: Catalog) -> IgnoreOwner:
    kind, name = found.subject or ("", "")
    return found.subject if name in (catalog.flavors if kind == "flavor" else catalog.aggregates) else None


def _comment_lines(found: Finding, catalog: Catalog) -> list[str]:
    """A comment that stands under its flavor or aggregate need not name it again."""
    message = found.statement if found.statement and _owner(found, catalog) else found.message
    return [f"Error: {_FROM_A_FAMILY.sub('', message)}", f"Fix: {found.suggestion}"]


def as_faults(findings: Iterable[Finding], *, ignored: bool) -> list[ExistingFault]:
    return [
        ExistingFault(found.rule, found.severity, found.message, found.suggestion, ignored)
        for found in merged(findings)
        if found.severity != "note"
    ]
