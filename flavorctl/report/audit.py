"""Report an audit, for a terminal or as JSON."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from flavorctl.audit import SEVERITIES, AuditResult, ServerProblem
from flavorctl.phrases import count, listing, not_shown
from flavorctl.report.page import SEVERITY_STYLES, Page
from flavorctl.rules.audit import STALE_FLAVOR

_MAX_GROUPS = 5
_MAX_SERVERS = 3


def audit_json(audit: AuditResult) -> dict[str, Any]:
    servers = [
        {
            "id": problem.server.id,
            "name": problem.server.name,
            "project": problem.project,
            "status": problem.server.status,
            "flavor": problem.server.flavor.name,
            "host": problem.server.host,
            "problem": problem.kind,
            "severity": problem.severity,
            "message": problem.message,
            "cure": problem.remediation.advice,
            "command": " && ".join(problem.remediation.lines),
        }
        for problem in audit.problems
    ]
    return {"servers": servers, "audited": audit.server_count, "notes": audit.notes}


def write_audit(page: Page, audit: AuditResult, show_all: bool) -> None:
    """Servers with the same problem and fix are shown together. Errors come last, nearest the prompt."""
    for kind in reversed(SEVERITIES):
        alike: dict[tuple[str, ...], list[ServerProblem]] = {}
        for problem in (problem for problem in audit.problems if problem.kind == kind):
            key = (problem.server.flavor.name, problem.message, problem.remediation.advice)
            alike.setdefault(key, []).append(problem)
        groups = sorted(alike.values(), key=len, reverse=True)
        if kind == STALE_FLAVOR and len(groups) > 1 and not show_all:
            _write_stale_flavors(page, [problem for group in groups for problem in group])
            continue
        for group in groups if show_all else groups[:_MAX_GROUPS]:
            _write_group(page, group, show_all)
        if not show_all and (hidden := sum(map(len, groups[_MAX_GROUPS:]))):
            page.gap()
            page.line((not_shown(f"{count(hidden, 'more server')} with {kind}"), "dim"))
    page.gap()
    for note in audit.notes:
        page.paragraph(note, ("note: ", SEVERITY_STYLES["note"]), hang=2)
    numbers = ", ".join(f"{number:,} {name}" for name, number in Counter(each.kind for each in audit.problems).items())
    page.paragraph((f"Audited {count(audit.server_count, 'server')}: {numbers or 'no problems'}.", "bold"))


def _write_stale_flavors(page: Page, problems: Sequence[ServerProblem]) -> None:
    """One change to a catalog can make every server stale, so they all share one short entry."""
    flavors = Counter(problem.server.flavor.name for problem in problems)
    _write_title(page, f"{count(len(problems), 'server')} of {count(len(flavors), 'flavor')}", problems[0])
    most = ", ".join(f"{name} ({number:,})" for name, number in flavors.most_common(_MAX_GROUPS))
    more = f" and {len(flavors) - _MAX_GROUPS:,} more" if len(flavors) > _MAX_GROUPS else ""
    page.paragraph(f"these flavors have changed since the boot: {most}{more}", indent=2)
    fix = f"--all shows each change and its commands. To accept them, add {STALE_FLAVOR} to `ignore` in the catalog"
    page.paragraph(fix, ("fix: ", "green"), indent=2)


def _write_title(page: Page, title: str, first: ServerProblem) -> None:
    page.gap()
    page.line((title, "bold"), ": ", (first.severity, SEVERITY_STYLES[first.severity]), (f" [{first.kind}]", "dim"))


def _write_group(page: Page, group: Sequence[ServerProblem], show_all: bool) -> None:
    first, shown = group[0], group if show_all else group[:_MAX_SERVERS]
    _write_title(page, f"{count(len(group), 'server')} of {first.server.flavor.name}", first)
    page.paragraph(first.message, indent=2)
    page.paragraph(first.remediation.advice, ("fix: ", "green"), indent=2)
    for problem in shown:
        server = problem.server
        state = "" if server.status in ("ACTIVE", "SHUTOFF") else f", now {server.status}"
        page.paragraph(f"{server.name} (project {problem.project}, {server.host or 'no host'}{state})", "- ", indent=2)
        # Each line but the last ends in &&, so that a pasted block stops at a failure.
        commands = problem.remediation.lines if show_all or problem is first else []
        for line in (*(f"{line} &&" for line in commands[:-1]), *commands[-1:]):
            page.line((line, "cyan"), indent=4)
        if not commands and server.name != server.id:  # a snapshot has the id in place of the name
            page.line((server.id, "dim"), indent=4)
    if rest := group[len(shown) :]:
        projects = listing({problem.project for problem in rest}, 3)
        page.paragraph((f"and {len(rest):,} more in {projects}: --all shows each", "dim"), indent=2)
    elif not show_all and any(problem.remediation.lines for problem in shown[1:]):
        page.line(("--all shows the commands for each server", "dim"), indent=2)
