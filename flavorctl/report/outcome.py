"""What became of a plan that was applied, for a terminal and as JSON."""

from typing import Any

from flavorctl import codec
from flavorctl.apply.run import Outcome
from flavorctl.findings import count, listing
from flavorctl.plan.values import Plan
from flavorctl.report import diff
from flavorctl.report.page import Page


def outcome_json(outcome: Outcome) -> dict[str, Any]:
    return {
        "succeeded": outcome.succeeded,
        "interrupted": outcome.interrupted,
        "steps": [codec.encode(r.step) | {"status": r.status, "reason": r.reason} for r in outcome.results],
        "differing": outcome.differing,
    }


def write_outcome(page: Page, plan: Plan, outcome: Outcome) -> None:
    page.gap()
    if outcome.succeeded:
        page.line((f"Applied {count(len(plan.changes), 'change')}, and read back what was written.", "bold green"))
        return
    for result in (result for result in outcome.results if result.status == "failed"):
        page.paragraph(f"{result.step}: {result.reason}", ("failed: ", "bold red"), hang=2)
        if result.cure:
            page.paragraph(result.cure, ("cure: ", "green"), indent=2)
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
