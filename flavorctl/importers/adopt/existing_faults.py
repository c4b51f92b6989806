"""Faults that a cloud has already: errors become `ignore` entries, so that they do not stop the first plan."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from flavorctl.catalog.declared import Catalog
from flavorctl.findings import Finding, Severity
from flavorctl.importers.adopt.confirmation import load_texts
from flavorctl.importers.adopt.layout import CatalogLayout, IgnoreKey, Owner
from flavorctl.lint.boundaries import CLASS_FIELD
from flavorctl.lint.run import lint, lint_hosts, merged
from flavorctl.model import Cloud

_MOST_REASONS = 3


@dataclass(frozen=True, slots=True)
class ExistingFault:
    rule: str
    severity: Severity
    message: str
    suggestion: str
    ignored: bool


def ignore_errors(
    layout: CatalogLayout, files: Mapping[str, str], catalog: Catalog, existing: Cloud | None
) -> tuple[Mapping[str, str], Catalog, list[Finding], list[Finding]]:
    """The files with `ignore` entries, their catalog, the errors that those hide, and the findings that remain.

    Warnings stay in sight: they stop nothing, and an entry would also hide the rule once it finds an error.
    """
    ignores: dict[Owner, dict[IgnoreKey, list[str]]] = {}
    ignored: list[Finding] = []
    while True:
        findings = _findings(catalog, existing)
        new = [
            (found, owner, entry)
            for found in findings
            if found.severity == "error"
            for owner, entry in _entries(found, catalog)
            if entry not in ignores.get(owner, ())
        ]
        if not new:
            return files, catalog, ignored, findings
        for found, owner, entry in new:
            reasons = ignores.setdefault(owner, {}).setdefault(entry, [])
            if len(reasons) < _MOST_REASONS:
                reasons.append(_reason(found, catalog))
        ignored += dict.fromkeys(found for found, _, _ in new)
        files = layout.files(ignores)
        catalog = load_texts(files)


def _entries(found: Finding, catalog: Catalog) -> list[tuple[Owner, IgnoreKey]]:
    """The narrowest entries that hide the finding. There is none if only ignoring its rule everywhere would."""
    if found.flavors:  # an entry on their class would also hide the next flavor that does the same
        return [(("flavor", name), (found.rule, CLASS_FIELD)) for name in found.flavors]
    owner = _owner(found, catalog)
    return [(owner, (found.rule, found.key))] if owner or found.key is not None else []


def _findings(catalog: Catalog, existing: Cloud | None) -> list[Finding]:
    """What plan would find, and any further error of a lint with no cloud, which a pre-commit hook would stop on."""
    findings = lint(catalog, existing)
    seen = {(found.rule, found.subject, found.key) for found in findings if found.severity == "error"}
    offline = lint_hosts(catalog) if existing else []
    return findings + [f for f in offline if f.severity == "error" and (f.rule, f.subject, f.key) not in seen]


def _owner(found: Finding, catalog: Catalog) -> Owner:
    kind, name = found.subject or ("", "")
    return found.subject if name in (catalog.flavors if kind == "flavor" else catalog.aggregates) else None


def _reason(found: Finding, catalog: Catalog) -> str:
    owner = _owner(found, catalog)
    message = found.message.removeprefix("{} {}: ".format(*owner)) if owner else found.message
    return f"{message}. Cure: {found.suggestion}"


def faults_of(ignored: Iterable[Finding], remaining: Iterable[Finding]) -> tuple[ExistingFault, ...]:
    return tuple(
        ExistingFault(found.rule, found.severity, found.message, found.suggestion, is_ignored)
        for findings, is_ignored in ((ignored, True), (remaining, False))
        for found in merged(findings)
        if found.severity != "note"
    )
