"""Show the result of `check`: in a terminal, as JSON, and as the findings that SARIF and GitHub's annotations hold."""

from collections.abc import Iterator
from typing import Any

from flavorctl.check.run import CheckResult
from flavorctl.findings import Finding, finding
from flavorctl.phrases import count
from flavorctl.plan.changes import Change
from flavorctl.plan.values import Plan
from flavorctl.report import diff
from flavorctl.report.findings import severity_counts, write_findings
from flavorctl.report.page import Page
from flavorctl.report.plan import plan_json, write_drift
from flavorctl.rules.check import DRIFT
from flavorctl.rules.lint_run import NOT_CHECKED

_MAX_LINES_SHOWN = 8


def check_json(result: CheckResult) -> dict[str, Any]:
    as_plan = plan_json(result.plan, result.findings)
    return {key: as_plan[key] for key in ("findings", "changes")}


def verdict(result: CheckResult) -> str:
    """Sum a result up, as in "1 error; drift in 2 objects"."""
    if not result.plan:
        return f"{severity_counts(_for_text(result))}; the cloud was not checked"
    drift = f"drift in {count(len(result.drift), 'object')}" if result.drift else "no drift"
    return f"{severity_counts(result.findings)}; {drift}"


def _for_text(result: CheckResult) -> list[Finding]:
    """The verdict says that a broken catalog was not checked against the cloud. Only other formats need the note."""
    return [found for found in result.findings if not (result.catalog_is_broken and found.rule == NOT_CHECKED.id)]


def write_check(page: Page, result: CheckResult, show_all: bool) -> None:
    """Write the drift first, so that errors are nearest the prompt."""
    if result.plan and result.drift:
        page.heading("The cloud differs from the catalog, and apply would make these changes:")
        write_drift(page, result.plan, result.drift, show_all)
    write_findings(page, _for_text(result), show_all)


def drift_findings(result: CheckResult, show_all: bool) -> Iterator[Finding]:
    if not result.plan:
        return
    for change, location in result.drift:
        message = f"apply would {change.action} {diff.title(result.plan, change)}"
        details = _details(result.plan, change, show_all)
        yield finding(DRIFT, location, f"{message}: {'; '.join(details)}" if details else message)


def _details(plan: Plan, change: Change, show_all: bool) -> list[str]:
    lines = [f"{sign} {text}" for sign, text in diff.lines(plan, change)]
    if not show_all and len(lines) > _MAX_LINES_SHOWN:
        lines[_MAX_LINES_SHOWN - 1 :] = [f"and {len(lines) - _MAX_LINES_SHOWN + 1} more lines, which --all shows"]
    return [*filter(None, [diff.sizes(change)]), *lines, *diff.remarks(change)]
