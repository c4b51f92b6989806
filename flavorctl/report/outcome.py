"""The outcome of an apply, for a terminal and as JSON."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from flavorctl.apply.outcome import ApplyOutcome, ApplyRecord
from flavorctl.model import Server
from flavorctl.phrases import count, listing
from flavorctl.plan.steps import Grant, Revoke, Step, step_json
from flavorctl.plan.undo import RECORD_VERSION
from flavorctl.plan.values import Plan
from flavorctl.report import diff
from flavorctl.report.page import Page
from flavorctl.report.plan import plan_json


def record_json(record: ApplyRecord) -> dict[str, Any]:
    """The content of `--record FILE`, and the output of `apply --format json`. plan/undo/record.py reads it."""
    return {
        "format": "flavorctl-record",
        "version": RECORD_VERSION,
        **plan_json(record.plan, record.findings),
        "release": record.plan.release,
        "declarations": record.plan.declarations,
        "unmanaged_keys": record.plan.unmanaged_keys,
        "rxtx_factors": record.rxtx_factors,
        "undoes": record.plan.undoes,
        "started": record.started.isoformat(timespec="seconds"),
        "finished": record.finished.isoformat(timespec="seconds") if record.finished else None,
        **(_outcome_json(record.outcome) if record.outcome else {"succeeded": False}),
    }


def _outcome_json(outcome: ApplyOutcome) -> dict[str, Any]:
    return {
        "succeeded": outcome.succeeded,
        "interrupted": outcome.interrupted,
        "steps": [step_json(r.step) | {"status": r.status, "reason": r.reason} for r in outcome.results],
        "new_flavor_ids": outcome.new_flavor_ids,
        "differing": outcome.differing,
        "errors": [error.message for error in outcome.errors],
        "servers_without_specs": [
            {"id": s.id, "name": s.name, "project": s.project, "flavor": s.flavor.name, "host": s.host}
            for s in outcome.servers_without_specs
        ],
    }


def step_text(plan: Plan, step: Step) -> str:
    """Describe a step, with a project's name in place of its id where the name is known."""
    if isinstance(step, Grant | Revoke):
        step = replace(step, project_id=plan.project_names.get(step.project_id, step.project_id))
    elif step.kind in ("quota", "limit"):
        step = replace(step, name=plan.project_names.get(step.name, step.name))
    return str(step)


def write_outcome(page: Page, plan: Plan, outcome: ApplyOutcome) -> None:
    page.gap()
    if not outcome.finished:
        _write_unfinished(page, plan, outcome)
    elif plan.changes:
        page.line((f"Applied {count(len(plan.changes), 'change')}, and read back what was written.", "bold green"))
    if outcome.servers_without_specs:
        _write_servers_without_specs(page, outcome.servers_without_specs)


def write_how_to_undo(page: Page, plan: Plan, command: str | None) -> None:
    """`command` is None if there is no record to undo the apply with."""
    page.gap()
    catalog = plan.catalog or "the catalog"
    if plan.undoes and plan.undoes.is_redo:
        page.paragraph(f"If you have reverted {catalog}, put the change back, or the next apply will undo it again.")
    elif plan.undoes:
        page.paragraph(f"If {catalog} still holds the change, revert it there too, or the next apply will redo it.")
    page.gap()
    if command:
        page.line("To undo this, run:")
        page.line(command, indent=2)
    else:
        page.paragraph("No record was kept to undo this with. Next time, add --state-dir or --record.")


def _write_servers_without_specs(page: Page, servers: Sequence[Server]) -> None:
    page.gap()
    message = f"{count(len(servers), 'server')} took a new public flavor before it had its extra specs:"
    page.paragraph(message, ("error: ", "bold red"), hang=2)
    for server in servers:
        where = f"on {server.host}" if server.host else "with no host"
        described = f"{server.id} ({server.name}) of project {server.project}, flavor {server.flavor.name}, {where}"
        page.paragraph(described, "- ", indent=2)
    fix = (
        "Nova never adds specs to a server, and chooses its host without them. `flavorctl audit` shows whether that "
        "host is a wrong one. Ask the owner to boot a new server in its place, or to resize it, which restarts it"
    )
    page.paragraph(fix, ("fix: ", "green"), indent=2)


def _write_unfinished(page: Page, plan: Plan, outcome: ApplyOutcome) -> None:
    for result in (result for result in outcome.results if result.status == "failed"):
        page.paragraph(f"{step_text(plan, result.step)}: {result.reason}", ("failed: ", "bold red"), hang=2)
        if result.fix:
            page.paragraph(result.fix, ("fix: ", "green"), indent=2)
    for error in outcome.errors:
        page.paragraph(error.message, ("error: ", "bold red"), hang=2)
        if error.fix:
            page.paragraph(error.fix, ("fix: ", "green"), indent=2)
    for difference in outcome.differing:
        page.paragraph(difference, ("read back: ", "bold red"), hang=2)
    statuses: dict[tuple[str, str], set[bool]] = {}
    for result in outcome.results:
        statuses.setdefault((result.step.kind, result.step.name), set()).add(result.status == "done")
    for label, wanted in (("done", {True}), ("partly done", {True, False}), ("not done", {False})):
        titles = [diff.title(plan, c) for c in plan.changes if statuses.get((c.kind, c.name)) == wanted]
        if titles and not outcome.differing:
            page.paragraph(listing(titles, 20), (f"{label} ({len(titles)}): ", "bold"), hang=2)
    why = "was interrupted" if outcome.interrupted else "did not finish"
    page.paragraph((f"The apply {why}. Run it again to do the rest.", "bold red"))
