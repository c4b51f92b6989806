"""Show findings in a terminal and as JSON."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from flavorctl.findings import Finding, Location
from flavorctl.phrases import count
from flavorctl.report.page import SEVERITY_STYLES, Page, visible

_MAX_SHOWN_PER_RULE = 5
_DEFAULT_WIDTH = 120


def findings_json(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    def location_json(location: Location) -> dict[str, Any]:
        return {
            "file": location.file,
            "line": location.line,
            "column": location.column,
            "source": _excerpt(location, 500)[0],
        }

    return [
        {"rule": found.rule, "severity": found.severity, "message": found.message}
        | location_json(found.location)
        | {
            "suggestion": found.suggestion,
            "fixable": found.replacement is not None,
            "related": [{"message": label} | location_json(location) for label, location in found.related],
        }
        for found in findings
    ]


def severity_counts(findings: Sequence[Finding]) -> str:
    """Count the findings by severity, as in "2 errors, 1 note" or "no findings"."""
    numbers = Counter[str](found.severity for found in findings)
    return ", ".join(count(numbers[kind], kind) for kind in SEVERITY_STYLES if numbers[kind]) or "no findings"


def write_findings(page: Page, findings: Sequence[Finding], show_all: bool = False) -> None:
    """Write errors last, nearest the prompt. Unless `show_all`, write only a rule's first warnings or notes."""
    seen = Counter[str]()
    for severity in reversed(SEVERITY_STYLES):
        for found in (found for found in findings if found.severity == severity):
            seen[found.rule] += severity != "error"
            if show_all or severity == "error" or seen[found.rule] <= _MAX_SHOWN_PER_RULE:
                _write_finding(page, found)
    page.gap()
    for rule, number in seen.items():
        if not show_all and number > _MAX_SHOWN_PER_RULE:
            page.line((f"{number - _MAX_SHOWN_PER_RULE} more of {rule} not shown: --all shows them", "dim"))


def _write_finding(page: Page, found: Finding) -> None:
    style = SEVERITY_STYLES[found.severity]
    page.gap()
    page.line((str(found.location), "bold"), ": ", (found.severity, style), (f" [{found.rule}]", "dim"))
    page.paragraph(found.message, indent=2)
    _write_source(page, found.location, style)
    for label, location in found.related:
        page.line((f"{location}: {label}", "dim"), indent=2)
        _write_source(page, location, "dim")
    page.paragraph(found.suggestion, ("fix: ", "green"), indent=2)


def _excerpt(location: Location, room: int) -> tuple[str, int]:
    """Return the source line, cut around the location if it is long, and the location's offset in that text."""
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
    text, start = _excerpt(location, max(30, (page.width or _DEFAULT_WIDTH) - len(gutter) - 2))
    length = location.end_column - location.column if location.end_line == location.line else len(text)
    underlined = visible(text[start : start + length])
    page.line((gutter, "dim"), text, indent=2)
    page.line(
        ("| ".rjust(len(gutter)), "dim"),
        " " * len(visible(text[:start])),
        ("^" * max(1, len(underlined)), style),
        indent=2,
    )
