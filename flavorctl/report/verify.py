"""Report a verify run or a cleanup, for a terminal or as JSON."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from flavorctl.phrases import count, listing
from flavorctl.report.page import SEVERITY_STYLES, Page
from flavorctl.verify import Check, CleanupEntry, FlavorResult, VerifyOutcome

_STYLES = {"passed": "green", "failed": "bold red", "skipped": "yellow"}
_MAX_SHOWN = 40


def verify_json(outcome: VerifyOutcome) -> dict[str, Any]:
    results = [
        {
            "flavor": result.own.flavor,
            "status": result.status,
            "host": result.own.host,
            "reason": result.reason,
            "explanation": list(dict.fromkeys(line for check in result.checks for line in check.explanation)),
            "checks": [_check_json(check) for check in result.checks],
        }
        for result in outcome.results
    ]
    return {
        "results": results,
        "succeeded": outcome.succeeded,
        "run": outcome.run,
        "faults": outcome.faults,
        "notes": outcome.all_notes,
    }


def _check_json(check: Check) -> dict[str, Any]:
    return {
        "kind": check.kind,
        "target": check.target,
        "status": check.status,
        "prevented": check.prevented,
        "aimed_at": check.aimed_at,
        "zone": check.zone,
        "host": check.host,
        "reason": check.reason,
        "cure": check.fix,
        "explanation": check.explanation,
        "seconds": round(check.seconds, 3),
    }


def write_boots(page: Page, outcome: VerifyOutcome, show_all: bool) -> None:
    """List the boots that a run would make, and the checks that it would skip."""
    rows = [
        (result.own.flavor, result.own.target if result.own.attempt else "-", ", ".join(hosts) or "-")
        for result in outcome.results
        if (hosts := [check.aimed_at for check in result.refusals if check.aimed_at]) or result.own.attempt
    ]
    if rows:
        page.table(rows if show_all else rows[:_MAX_SHOWN], ("flavor", "must land on", "must be refused on"))
    if len(rows) > _MAX_SHOWN and not show_all:
        page.line((f"{len(rows) - _MAX_SHOWN:,} more not shown: --all shows them", "dim"))
    _write_details(page, outcome, show_all)
    page.gap()
    kinds = Counter(check.kind for check in outcome.checks if check.attempt)
    boots = f"{count(kinds.total(), 'server')}: {kinds['lands']:,} to land, {kinds['refused']:,} to be refused"
    page.paragraph((f"Would boot and delete {boots}.", "bold"))


def write_results(page: Page, outcome: VerifyOutcome, show_all: bool) -> None:
    results = outcome.results
    shown = results
    if not show_all and len(results) > _MAX_SHOWN:
        shown = list(filter(_needs_attention, results))[:_MAX_SHOWN]
    if shown:
        rows = [(r.own.flavor, (r.status, _STYLES[r.status]), r.own.host or "-", _refusal_counts(r)) for r in shown]
        page.table(rows, ("flavor", "result", "landed on", "refusal checks"))
    if len(shown) < len(results):
        page.line((f"{count(len(results) - len(shown), 'more flavor')} not shown: --all shows them", "dim"))
    _write_details(page, outcome, show_all)
    refusals = [check for check in outcome.checks if check.kind == "refused"]
    flavor_counts = _status_counts([result.status for result in results])
    summary = f"Flavors: {flavor_counts}. Refusal checks: {_status_counts([check.status for check in refusals])}."
    page.gap()
    all_passed = all(check.status == "passed" for check in outcome.checks)
    page.paragraph((summary, "bold red" if not outcome.succeeded else "bold green" if all_passed else "bold yellow"))


def _needs_attention(result: FlavorResult) -> bool:
    return any(check.status == "failed" or check.prevented for check in result.checks)


def _status_counts(statuses: Sequence[str]) -> str:
    numbers = Counter(statuses)
    return ", ".join(f"{numbers[status]:,} {status}" for status in _STYLES if numbers[status]) or "none"


def _refusal_counts(result: FlavorResult) -> str:
    return _status_counts([check.status for check in result.refusals]) if result.refusals else "-"


def _write_details(page: Page, outcome: VerifyOutcome, show_all: bool) -> None:
    """Checks with the same result are shown together. Failures come last, nearest the prompt."""
    for status, prevented in (("skipped", False), ("skipped", True), ("failed", False)):
        label = "prevented" if prevented else status
        groups: dict[tuple[object, ...], list[Check]] = {}
        for check in (check for check in outcome.checks if (check.status, check.prevented) == (status, prevented)):
            target = check.target if check.kind == "refused" else None
            groups.setdefault((target, check.reason, check.explanation, check.fix), []).append(check)
        for checks in list(groups.values())[: None if show_all else _MAX_SHOWN]:
            first, names = checks[0], listing((check.flavor for check in checks), len(checks) if show_all else 5)
            what = f", to be refused on {first.target}" if first.kind == "refused" else ""
            page.gap()
            page.paragraph((names + what, "bold"), (f"{label}: ", _STYLES[status]), hang=2)
            for line in (first.reason, *first.explanation):
                page.paragraph(line, indent=2)
            if first.fix:
                page.paragraph(first.fix, ("fix: ", "green"), indent=2)
        if len(groups) > _MAX_SHOWN and not show_all:
            page.line((f"{len(groups) - _MAX_SHOWN:,} more not shown: --all shows them", "dim"))
    page.gap()
    for note in outcome.all_notes:
        page.paragraph(note, ("note: ", SEVERITY_STYLES["note"]), hang=2)
    for fault in outcome.faults:
        page.paragraph(fault, ("error: ", SEVERITY_STYLES["error"]), hang=2)
    if outcome.leftovers:
        page.paragraph(f"flavorctl verify --cleanup --run {outcome.run}", ("fix: ", "green"), indent=2)


def cleanup_json(entries: Sequence[CleanupEntry]) -> dict[str, Any]:
    servers = [
        {
            "id": server.id,
            "name": server.name,
            "project": server.project,
            "run": run,
            "action": action,
            "reason": reason,
        }
        for server, run, action, reason in entries
    ]
    return {"results": [], "servers": servers}


def write_cleanup(page: Page, entries: Sequence[CleanupEntry]) -> None:
    for entry in entries:
        page.line((entry.action, "bold red" if entry.action == "failed" else "bold"), f": {entry.server.name}")
        if entry.action in ("kept", "failed"):
            page.paragraph(entry.reason, indent=2)
    actions = ", ".join(f"{number:,} {action}" for action, number in Counter(entry.action for entry in entries).items())
    page.gap()
    page.paragraph((f"Test servers: {actions}." if entries else "No test servers are left.", "bold"))
