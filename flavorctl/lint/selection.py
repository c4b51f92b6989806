"""Lint a catalog that `--only` has narrowed. An error that the selection has no part in does not stop it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from flavorctl.findings import Finding, has_errors
from flavorctl.lint.run import host_findings
from flavorctl.plan.only.build import SelectedPart
from flavorctl.plan.only.narrowing import narrowed
from flavorctl.rules.lint_run import UNUSED_IGNORE
from flavorctl.rules.placement import EXCLUSIVE_REACHED


def may_be_left_out(found: Finding) -> bool:
    """Tell whether a finding of the files alone is about one object, which a selection may not have."""
    return found.subject is not None


def file_findings_for(selection: SelectedPart, findings: Iterable[Finding]) -> Iterator[Finding]:
    for found in findings:
        yield _as_warning(found) if _is_outside(selection, found) else found


def lint_selected_hosts(selection: SelectedPart) -> Iterator[Finding]:
    """Judge the cloud as it is after the partial apply. An error about another object counts only if it is new."""
    needs = selection.needs
    # A narrowed catalog is not what its files say, so they cannot be read again to trace a typo's consequences.
    findings = host_findings(selection.catalog, needs.existing, selection.prune)
    before = host_findings(narrowed(needs, ())[0], needs.existing) if has_errors(findings) else []
    present: dict[object, set[str]] = {}
    for found in before:
        if found.severity == "error":
            present.setdefault((found.rule, found.subject), set()).update(found.flavors)
    takes_exclusive_class = any(
        each.exclusive and ("aggregate", each.aggregate) in selection.taken
        for each in needs.catalog.node_classes.values()
    )
    for found in findings:
        if found.rule == UNUSED_IGNORE.id:  # What is left out may need the entry.
            continue
        key = (found.rule, found.subject)
        is_old = key in present and present[key].issuperset(found.flavors)
        stops = found.severity == "error" and (
            not is_old or (found.rule == EXCLUSIVE_REACHED.id and takes_exclusive_class)
        )
        if stops or not _is_outside(selection, found):
            yield found
        elif found.subject not in needs.pending:  # Otherwise it is about the cloud's object, and not the catalog's.
            yield _as_warning(found)


def _is_outside(selection: SelectedPart, found: Finding) -> bool:
    """An assertion's finding has no subject, and so always counts."""
    about = {found.subject, *(("flavor", name) for name in found.flavors)}
    return may_be_left_out(found) and selection.taken.isdisjoint(about)


def _as_warning(found: Finding) -> Finding:
    if found.severity != "error":
        return found
    return replace(found, severity="warning", suggestion=f"{found.suggestion} (without --only, this is an error)")
