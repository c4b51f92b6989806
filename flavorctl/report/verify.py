"""Report a verify run or a cleanup, for a terminal or as JSON."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from flavorctl.phrases import count, listing, not_shown
from flavorctl.report.page import SEVERITY_STYLES, Page, Part
from flavorctl.verify import Check, CleanupEntry, FlavorResult, VerifyOutcome

_STYLES = {
    "passed": "green",
    "failed": "bold red",
    "partly checked": "yellow",
    "prevented": "yellow",
    "skipped": "yellow",
}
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


def write_dry_run(page: Page, outcome: VerifyOutcome, show_all: bool) -> None:
    """List the boots that a run would make, and the checks that it would skip."""
    _write_boots(page, outcome, show_all)
    _write_details(page, outcome, show_all)
    _write_boot_count(page, outcome)


def write_preview(page: Page, outcome: VerifyOutcome, show_all: bool) -> None:
    """Show what the user is asked to agree to. Reasons and notes are left to the results, so as to be given once."""
    _write_boots(page, outcome, show_all)
    page.gap()
    warning = ("warning: ", SEVERITY_STYLES["warning"])
    if failed := [check.flavor for check in outcome.checks if check.status == "failed"]:
        message = f"the run will fail, as the cloud does not have {listing(failed)} as the catalog does"
        page.paragraph(f"{message}. Apply the catalog first", warning, hang=2)
    if prevented := sum(check.prevented for check in outcome.checks):
        effect = "" if outcome.allow_skipped else ", so the run will fail unless you add --allow-skipped"
        message = f"{count(prevented, 'check')} cannot be made on the cloud as it is now{effect}"
        page.paragraph(f"{message}. --dry-run gives the reasons", warning, hang=2)
    _write_boot_count(page, outcome)


def _write_boots(page: Page, outcome: VerifyOutcome, show_all: bool) -> None:
    rows = [
        (result.own.flavor, result.own.target if result.own.attempt else "-", ", ".join(hosts) or "-")
        for result in outcome.results
        if (hosts := [check.aimed_at for check in result.refusals if check.aimed_at]) or result.own.attempt
    ]
    if rows:
        page.table(rows if show_all else rows[:_MAX_SHOWN], ("flavor", "must land on", "must be refused on"))
    if len(rows) > _MAX_SHOWN and not show_all:
        page.line((not_shown(f"{len(rows) - _MAX_SHOWN:,} more"), "dim"))


def _write_boot_count(page: Page, outcome: VerifyOutcome) -> None:
    page.gap()
    kinds = Counter(check.kind for check in outcome.checks if check.attempt)
    expected = f"{kinds['lands']:,} must land, and {kinds['refused']:,} must be refused"
    page.paragraph((f"{count(kinds.total(), 'server')} to boot and delete: {expected}.", "bold"))


def write_results(page: Page, outcome: VerifyOutcome, show_all: bool) -> None:
    results = outcome.results
    shown = results
    if not show_all and len(results) > _MAX_SHOWN:
        shown = list(filter(_needs_attention, results))[:_MAX_SHOWN]
    if shown:
        page.table(list(map(_result_row, shown)), ("flavor", "result", "landed on", "refusal checks"))
    if len(shown) < len(results):
        page.line((not_shown(count(len(results) - len(shown), "more flavor")), "dim"))
    _write_details(page, outcome, show_all)
    refusals = [check for check in outcome.checks if check.kind == "refused"]
    flavor_counts = _label_counts(map(_flavor_label, results))
    summary = f"Flavors: {flavor_counts}. Refusal checks: {_label_counts(map(_check_label, refusals))}."
    page.gap()
    all_passed = all(check.status == "passed" for check in outcome.checks)
    page.paragraph((summary, "bold red" if not outcome.succeeded else "bold green" if all_passed else "bold yellow"))


def _needs_attention(result: FlavorResult) -> bool:
    return any(check.status == "failed" or check.prevented for check in result.checks)


def _check_label(check: Check) -> str:
    return "prevented" if check.prevented else check.status


def _flavor_label(result: FlavorResult) -> str:
    """The status `skipped` covers every flavor that is not proven, even one that passed most of its checks."""
    if result.status != "skipped":
        return result.status
    return "partly checked" if any(check.status == "passed" for check in result.checks) else _check_label(result.own)


def _label_counts(labels: Iterable[str]) -> str:
    numbers = Counter(labels)
    return ", ".join(f"{numbers[label]:,} {label}" for label in _STYLES if numbers[label]) or "none"


def _result_row(result: FlavorResult) -> tuple[Part, ...]:
    label = _flavor_label(result)
    refusals = _label_counts(map(_check_label, result.refusals)) if result.refusals else "-"
    return result.own.flavor, (label, _STYLES[label]), result.own.host or "-", refusals


def _write_details(page: Page, outcome: VerifyOutcome, show_all: bool) -> None:
    """Checks with the same result are shown together. Failures come last, nearest the prompt."""
    for label in ("skipped", "prevented", "failed"):
        groups: dict[tuple[object, ...], list[Check]] = {}
        for check in (check for check in outcome.checks if _check_label(check) == label):
            target = check.target if check.kind == "refused" else None
            groups.setdefault((target, check.reason, check.explanation, check.fix), []).append(check)
        for checks in list(groups.values())[: None if show_all else _MAX_SHOWN]:
            first, names = checks[0], listing((check.flavor for check in checks), len(checks) if show_all else 5)
            what = f", to be refused on {first.target}" if first.kind == "refused" else ""
            page.gap()
            page.paragraph((names + what, "bold"), (f"{label}: ", _STYLES[label]), hang=2)
            for line in (first.reason, *first.explanation):
                page.paragraph(line, indent=2)
            if first.fix:
                page.paragraph(first.fix, ("fix: ", "green"), indent=2)
        if len(groups) > _MAX_SHOWN and not show_all:
            page.line((not_shown(f"{len(groups) - _MAX_SHOWN:,} more"), "dim"))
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
