"""The approvals to paste into the catalog, with which apply goes ahead in spite of a plan's guards."""

from collections import Counter
from collections.abc import Iterable, Iterator

from flavorctl.plan.approvals.matching import approval_line
from flavorctl.plan.guards import blocking
from flavorctl.plan.values import Approval, Plan
from flavorctl.report import markdown
from flavorctl.report.page import Page

LINES_PER_BLOCK = 20


def missing_approvals(plan: Plan) -> list[Approval]:
    """One approval may serve several guards."""
    return list(dict.fromkeys(each for guard in blocking(plan.guards, plan.allowed) for each in guard.approvals))


def write_missing_approvals(page: Page, plan: Plan, show_all: bool) -> None:
    """A guard needs all of its approvals, so a list that is too long is left out whole, and never shortened."""
    missing = missing_approvals(plan)
    numbers = Counter(approval.allow for approval in missing)
    too_many = {allow: number for allow, number in numbers.items() if number > LINES_PER_BLOCK and not show_all}
    page.gap()
    if shown := [approval for approval in missing if approval.allow not in too_many]:
        page.paragraph("To approve this in the catalog, in place of a flag, add under `approvals:`")
        for approval in shown:
            page.line(approval_line(approval), indent=2)
    for allow, number in too_many.items():
        page.paragraph(f"--all prints the {number:,} approvals that can take the place of --allow-{allow}.")
    page.gap()


def approvals_in_markdown(approvals: Iterable[Approval]) -> Iterator[str]:
    """Yield blocks, of which a comment that is short of room can leave out the last. No approval is ever cut."""
    lines = list(map(approval_line, approvals))
    for start in range(0, len(lines), LINES_PER_BLOCK):
        lead = "" if start else "To approve this in the catalog, add under `approvals:`\n"
        yield f"{lead}\n" + markdown.fence((f"  {line}" for line in lines[start : start + LINES_PER_BLOCK]), "yaml")
