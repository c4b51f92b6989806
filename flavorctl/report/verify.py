"""A verify run and a clean-up, for a terminal and as JSON."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from flavorctl.phrases import count, listing
from flavorctl.report.page import SEVERITY_STYLES, Page
from flavorctl.verify.leftovers import Found
from flavorctl.verify.values import Check, FlavorResult, VerifyOutcome

_STYLES = {"passed": "green", "failed": "bold red", "skipped": "yellow"}
_MOST = 40


def verify_json(verdict: VerifyOutcome) -> dict[str, Any]:
    def entry(check: Check) -> dict[str, Any]:
        names = ("kind", "target", "status", "prevented", "aimed_at", "host", "reason", "cure", "explanation")
        return {name: getattr(check, name) for name in names} | {"seconds": round(check.seconds, 3)}

    results = [
        {
            "flavor": result.own.flavor,
            "status": result.status,
            "host": result.own.host,
            "reason": result.reason,
            "explanation": list(dict.fromkeys(line for check in result.checks for line in check.explanation)),
            "checks": [entry(check) for check in result.checks],
        }
        for result in verdict.results
    ]
    return {
        "results": results,
        "succeeded": verdict.succeeded,
        "run": verdict.run,
        "faults": verdict.faults,
        "notes": verdict.all_notes,
    }


def write_boots(page: Page, verdict: VerifyOutcome, show_all: bool) -> None:
    """The boots that a run would make, and what it would leave out."""
    rows = [
        (result.own.flavor, result.own.target if result.own.attempt else "-", ", ".join(aims) or "-")
        for result in verdict.results
        if (aims := [check.aimed_at for check in result.refusals if check.aimed_at]) or result.own.attempt
    ]
    if rows:
        page.table(rows if show_all else rows[:_MOST], ("flavor", "must land on", "must be refused on"))
    if len(rows) > _MOST and not show_all:
        page.line((f"{len(rows) - _MOST:,} more not shown: --all shows them", "dim"))
    _write_details(page, verdict, show_all)
    page.gap()
    kinds = Counter(check.kind for check in verdict.checks if check.attempt)
    boots = f"{count(kinds.total(), 'server')}: {kinds['lands']:,} to land, {kinds['refused']:,} to be refused"
    page.paragraph((f"Would boot and delete {boots}.", "bold"))


def write_verdict(page: Page, verdict: VerifyOutcome, show_all: bool) -> None:
    results = verdict.results
    shown = results if show_all or len(results) <= _MOST else [r for r in results if _needs_a_look(r)][:_MOST]
    if shown:
        rows = [(r.own.flavor, (r.status, _STYLES[r.status]), r.own.host or "-", _refusals(r)) for r in shown]
        page.table(rows, ("flavor", "result", "landed on", "refusal checks"))
    if len(shown) < len(results):
        page.line((f"{count(len(results) - len(shown), 'more flavor')} not shown: --all shows them", "dim"))
    _write_details(page, verdict, show_all)
    refusals = [check for check in verdict.checks if check.kind == "refused"]
    summary = f"Flavors: {_tally([r.status for r in results])}. Refusal checks: {_tally([c.status for c in refusals])}."
    page.gap()
    whole = all(check.status == "passed" for check in verdict.checks)
    page.paragraph((summary, "bold red" if not verdict.succeeded else "bold green" if whole else "bold yellow"))


def _needs_a_look(result: FlavorResult) -> bool:
    return any(check.status == "failed" or check.prevented for check in result.checks)


def _tally(statuses: Sequence[str]) -> str:
    numbers = Counter(statuses)
    return ", ".join(f"{numbers[status]:,} {status}" for status in _STYLES if numbers[status]) or "none"


def _refusals(result: FlavorResult) -> str:
    return _tally([check.status for check in result.refusals]) if result.refusals else "-"


def _write_details(page: Page, verdict: VerifyOutcome, show_all: bool) -> None:
    """Checks that ended alike are told once. Failures come last, nearest the prompt."""
    for status, prevented in (("skipped", False), ("skipped", True), ("failed", False)):
        label = "prevented" if prevented else status
        alike: dict[tuple[object, ...], list[Check]] = {}
        for check in (check for check in verdict.checks if (check.status, check.prevented) == (status, prevented)):
            target = check.target if check.kind == "refused" else None
            alike.setdefault((target, check.reason, check.explanation, check.cure), []).append(check)
        for checks in list(alike.values())[: None if show_all else _MOST]:
            first, names = checks[0], listing((check.flavor for check in checks), len(checks) if show_all else 5)
            what = f", to be refused on {first.target}" if first.kind == "refused" else ""
            page.gap()
            page.paragraph((names + what, "bold"), (f"{label}: ", _STYLES[status]), hang=2)
            for line in (first.reason, *first.explanation):
                page.paragraph(line, indent=2)
            if first.cure:
                page.paragraph(first.cure, ("cure: ", "green"), indent=2)
        if len(alike) > _MOST and not show_all:
            page.line((f"{len(alike) - _MOST:,} more not shown: --all shows them", "dim"))
    page.gap()
    for note in verdict.all_notes:
        page.paragraph(note, ("note: ", SEVERITY_STYLES["note"]), hang=2)
    for fault in verdict.faults:
        page.paragraph(fault, ("error: ", SEVERITY_STYLES["error"]), hang=2)
    if verdict.leftovers:
        page.paragraph(f"flavorctl verify --cleanup --run {verdict.run}", ("cure: ", "green"), indent=2)


def cleanup_json(found: Sequence[Found]) -> dict[str, Any]:
    servers = [
        {"id": f.server.id, "name": f.server.name, "project": f.server.project}
        | {"run": f.run, "action": f.action, "reason": f.reason}
        for f in found
    ]
    return {"results": [], "servers": servers}


def write_cleanup(page: Page, found: Sequence[Found]) -> None:
    for each in found:
        page.line((each.action, "bold red" if each.action == "failed" else "bold"), f": {each.server.name}")
        if each.action in ("kept", "failed"):
            page.paragraph(each.reason, indent=2)
    actions = ", ".join(f"{number:,} {action}" for action, number in Counter(each.action for each in found).items())
    page.gap()
    page.paragraph((f"Test servers: {actions}." if found else "No test servers are left.", "bold"))
