"""An audit, for a terminal and as JSON."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from flavorctl.audit.servers import SEVERITIES, Audit, ServerFault
from flavorctl.phrases import count, listing
from flavorctl.report.page import SEVERITY_STYLES, Page

_MOST_GROUPS = 5
_MOST_SERVERS = 3


def audit_json(audit: Audit) -> dict[str, Any]:
    servers = [
        {
            "id": fault.server.id,
            "name": fault.server.name,
            "project": fault.project,
            "status": fault.server.status,
            "flavor": fault.server.flavor.name,
            "host": fault.server.host,
            "problem": fault.problem,
            "severity": fault.severity,
            "message": fault.message,
            "cure": fault.mending.advice,
            "command": " && ".join(fault.mending.lines),
        }
        for fault in audit.faults
    ]
    return {"servers": servers, "audited": audit.servers, "notes": audit.notes}


def write_audit(page: Page, audit: Audit, show_all: bool) -> None:
    """Servers with the same fault and cure are shown together. Errors come last, nearest the prompt."""
    for problem in reversed(SEVERITIES):
        alike: dict[tuple[str, ...], list[ServerFault]] = {}
        for fault in (fault for fault in audit.faults if fault.problem == problem):
            alike.setdefault((fault.server.flavor.name, fault.message, fault.mending.advice), []).append(fault)
        groups = sorted(alike.values(), key=len, reverse=True)
        for group in groups if show_all else groups[:_MOST_GROUPS]:
            _write_group(page, group, show_all)
        if not show_all and (hidden := sum(map(len, groups[_MOST_GROUPS:]))):
            page.gap()
            page.line((f"{count(hidden, 'more server')} with {problem} not shown: --all shows them", "dim"))
    page.gap()
    for note in audit.notes:
        page.paragraph(note, ("note: ", SEVERITY_STYLES["note"]), hang=2)
    numbers = ", ".join(f"{number:,} {name}" for name, number in Counter(f.problem for f in audit.faults).items())
    page.paragraph((f"Audited {count(audit.servers, 'server')}: {numbers or 'no problems'}.", "bold"))


def _write_group(page: Page, group: Sequence[ServerFault], show_all: bool) -> None:
    first, shown = group[0], group if show_all else group[:_MOST_SERVERS]
    page.gap()
    title = f"{count(len(group), 'server')} of {first.server.flavor.name}"
    page.line((title, "bold"), ": ", (first.severity, SEVERITY_STYLES[first.severity]), (f" [{first.problem}]", "dim"))
    page.paragraph(first.message, indent=2)
    page.paragraph(first.mending.advice, ("cure: ", "green"), indent=2)
    for fault in shown:
        server = fault.server
        state = "" if server.status in ("ACTIVE", "SHUTOFF") else f", now {server.status}"
        page.paragraph(f"{server.name} (project {fault.project}, {server.host or 'no host'}{state})", "- ", indent=2)
        # Each line but the last ends in &&, so that a pasted block stops at a failure.
        commands = fault.mending.lines if show_all or fault is first else []
        for line in (*(f"{line} &&" for line in commands[:-1]), *commands[-1:]):
            page.line((line, "cyan"), indent=4)
        if not commands and server.name != server.id:  # a snapshot has the id in place of the name
            page.line((server.id, "dim"), indent=4)
    if rest := group[len(shown) :]:
        projects = listing({fault.project for fault in rest}, 3)
        page.paragraph((f"and {len(rest):,} more in {projects}: --all shows each", "dim"), indent=2)
