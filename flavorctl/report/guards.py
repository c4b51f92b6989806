"""A plan's guards, with the approvals that they need and those that they have, for a terminal and as Markdown."""

from collections.abc import Iterator, Sequence

from flavorctl.phrases import listing
from flavorctl.plan.approvals.matching import approval_line
from flavorctl.plan.guards import blocking
from flavorctl.plan.values import Guard, Plan
from flavorctl.report import markdown
from flavorctl.report.page import Page

_LINES_PER_BLOCK = 20


def write_guards(page: Page, plan: Plan) -> None:
    for guard in _with_approvals(plan):
        page.paragraph(_what_is_approved(guard), (f"approved ({guard.approved[0].allow}): ", "bold green"), hang=2)
        for reason in _reasons(guard):
            page.paragraph(reason, ("reason: ", "dim"), indent=2)
    refusing = blocking(plan.guards, plan.allowed)
    for guard in refusing:
        page.paragraph(guard.message, (f"apply needs {guard.flag}: ", "bold red"), hang=2)
        if guard.fix:
            page.paragraph(guard.fix, ("or: ", "green"), indent=2)
    page.gap()
    if lines := _missing_lines(refusing):
        page.paragraph("To approve this in the catalog, in place of a flag, add under `approvals:`")
        for line in lines:
            page.line(line, indent=2)
    page.gap()


def refusals_in_markdown(plan: Plan) -> Iterator[str]:
    for guard in blocking(plan.guards, plan.allowed):
        yield f"- without {markdown.code(guard.flag)}: {_code(guard.message)}\n"


def missing_approvals_in_markdown(plan: Plan) -> Iterator[str]:
    """Yield blocks, of which a comment that is short of room can leave out the last. No approval is ever cut."""
    lines = _missing_lines(blocking(plan.guards, plan.allowed))
    for start in range(0, len(lines), _LINES_PER_BLOCK):
        lead = "" if start else "To approve this in the catalog, add under `approvals:`\n"
        yield f"{lead}\n" + markdown.fence((f"  {line}" for line in lines[start : start + _LINES_PER_BLOCK]), "yaml")


def approved_in_markdown(plan: Plan) -> Iterator[str]:
    for guard in _with_approvals(plan):
        reasons = "".join(f"  - reason: {_code(reason)}\n" for reason in _reasons(guard))
        yield f"- {markdown.code(guard.approved[0].allow)}: {_code(_what_is_approved(guard))}\n{reasons}"


def _code(text: str) -> str:
    return markdown.code(markdown.truncated(text))


def _with_approvals(plan: Plan) -> list[Guard]:
    return [guard for guard in plan.guards if guard.approved]


def _what_is_approved(guard: Guard) -> str:
    return f"only {listing(approval.object for approval in guard.approved)}" if guard.approvals else guard.message


def _reasons(guard: Guard) -> list[str]:
    return list(dict.fromkeys(approval.reason for approval in guard.approved if approval.reason))


def _missing_lines(guards: Sequence[Guard]) -> list[str]:
    """One approval may serve several guards."""
    return list(dict.fromkeys(approval_line(approval) for guard in guards for approval in guard.approvals))
