"""Findings for a terminal and as JSON."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from flavorctl.findings import Finding, Location
from flavorctl.phrases import count
from flavorctl.report.page import SEVERITY_STYLES, Page, visible

_MOST_OF_A_RULE = 5
_EXCERPT = 120


def findings_json(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    def place(location: Location) -> dict[str, Any]:
        return {
            "file": location.file,
            "line": location.line,
            "column": location.column,
            "source": _excerpt(location, 500)[0],
        }

    return [
        {"rule": found.rule, "severity": found.severity, "message": found.message}
        | place(found.location)
        | {
            "suggestion": found.suggestion,
            "fixable": found.replacement is not None,
            "related": [{"message": label} | place(location) for label, location in found.related],
        }
        for found in findings
    ]


def tally(findings: Sequence[Finding]) -> str:
    """ "2 errors, 1 note", or "no findings"."""
    numbers = Counter[str](found.severity for found in findings)
    return ", ".join(count(numbers[kind], kind) for kind in SEVERITY_STYLES if numbers[kind]) or "no findings"


def write_findings(page: Page, findings: Sequence[Finding], show_all: bool = False) -> None:
    """Errors come last, nearest the prompt. Unless `show_all`, a rule's many warnings or notes are cut short."""
    seen = Counter[str]()
    for severity in reversed(SEVERITY_STYLES):
        for found in (found for found in findings if found.severity == severity):
            seen[found.rule] += severity != "error"
            if show_all or severity == "error" or seen[found.rule] <= _MOST_OF_A_RULE:
                _write_finding(page, found)
    page.gap()
    for rule, number in seen.items():
        if not show_all and number > _MOST_OF_A_RULE:
            page.line((f"{number - _MOST_OF_A_RULE} more of {rule} not shown: --all shows them", "dim"))


def _write_finding(page: Page, found: Finding) -> None:
    style = SEVERITY_STYLES[found.severity]
    page.gap()
    page.line((str(found.location), "bold"), ": ", (found.severity, style), (f" [{found.rule}]", "dim"))
    page.paragraph(found.message, indent=2)
    _write_source(page, found.location, style)
    for label, location in found.related:
        page.line((f"{location}: {label}", "dim"), indent=2)
        _write_source(page, location, "dim")
    page.paragraph(found.suggestion, ("cure: ", "green"), indent=2)


def _excerpt(location: Location, room: int) -> tuple[str, int]:
    """The source line, cut to the part around the location if it is long, and the location's offset in that."""
    source, start = location.source, location.column - 1
    if len(source) <= room:
        return source, start
    left = max(0, min(start - room // 3, len(source) - room + 3))
    text = ("..." if left else "") + source[left : left + room - (3 if left else 0)]
    return text if left + room - 3 >= len(source) else text[:-3] + "...", start - left + (3 if left else 0)


def _write_source(page: Page, location: Location, style: str) -> None:
    if not location.source.strip():
        return
    gutter = f"{location.line:>4} | "
    text, start = _excerpt(location, max(30, (page.width or _EXCERPT) - len(gutter) - 2))
    length = location.end_column - location.column if location.end_line == location.line else len(text)
    marked = visible(text[start : start + length])
    page.line((gutter, "dim"), text, indent=2)
    page.line(
        ("| ".rjust(len(gutter)), "dim"), " " * len(visible(text[:start])), ("^" * max(1, len(marked)), style), indent=2
    )
