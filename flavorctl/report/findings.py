"""Show findings in a terminal and as JSON."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from flavorctl.findings import Finding, Location
from flavorctl.phrases import count, not_shown
from flavorctl.report.page import SEVERITY_STYLES, Page, visible
from flavorctl.rules.catalog_files import INVALID_FIELD, MISSING_FIELD, UNDEFINED_NAME, UNKNOWN_FIELD, YAML_SYNTAX

_MAX_SHOWN_PER_RULE = 5
_MAX_LINES_NAMED = 30
_DEFAULT_WIDTH = 120
_RULES_THAT_NEED_NO_EXPLAINING = {
    rule.id for rule in (YAML_SYNTAX, UNKNOWN_FIELD, INVALID_FIELD, MISSING_FIELD, UNDEFINED_NAME)
}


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
            "occurrences": [location_json(location) for location in (found.location, *found.also_at)],
            "affected": [
                {"kind": each.kind, "name": each.name, "message": message} | location_json(each.location)
                for each, message in found.own_messages.items()
            ],
            "consequences": findings_json(found.consequences),
        }
        for found in findings
    ]


def severity_counts(findings: Sequence[Finding]) -> str:
    """Count the findings by severity, as in "2 errors, 1 note" or "no findings"."""
    numbers = Counter[str](found.severity for found in findings)
    return ", ".join(count(numbers[kind], kind) for kind in SEVERITY_STYLES if numbers[kind]) or "no findings"


def write_findings(
    page: Page, findings: Sequence[Finding], show_all: bool = False, *, notes_in_full: bool = False
) -> None:
    """Write errors last, nearest the prompt.

    Unless `show_all`, leave out consequences, write only a rule's first warnings or notes, and keep notes short: many
    are true for months, and would be in every plan.
    """
    seen, shown = Counter[str](), list[Finding]()
    for severity in reversed(SEVERITY_STYLES):
        for found in (found for found in findings if found.severity == severity):
            seen[found.rule] += severity != "error"
            if show_all or severity == "error" or seen[found.rule] <= _MAX_SHOWN_PER_RULE:
                shown.append(found)
    page.gap()
    for found in shown:
        if found.severity == "note" and not (show_all or notes_in_full):
            _write_heading(page, found)
            page.paragraph(found.message, indent=2)
            continue
        _write_finding(page, found, show_all)
        for consequence in found.consequences if show_all else ():
            _write_finding(page, consequence, show_all, cause=found)
    page.gap()
    for rule, number in seen.items():
        if not show_all and number > _MAX_SHOWN_PER_RULE:
            page.line((not_shown(f"{number - _MAX_SHOWN_PER_RULE} more of {rule}"), "dim"))
    rules = [found.rule for found in shown if found.severity != "note"]
    if rule_id := next((each for each in reversed(rules) if each not in _RULES_THAT_NEED_NO_EXPLAINING), None):
        page.line((f"For an example and its fix, run: flavorctl rules {rule_id}", "dim"))


def other_lines(found: Finding, most: int | None = _MAX_LINES_NAMED) -> str | None:
    """Say where else a finding's fault is written, as in "also on lines 7, 9; line 3 of other.yaml"."""
    places = sorted({(each.file, each.line) for each in found.also_at} - {found.location[:2]})
    by_file: dict[str, list[str]] = {}
    for file, line in places[:most]:
        by_file.setdefault(file, []).append(str(line))
    parts = [
        f"line{'s' * (len(lines) > 1)} {', '.join(lines)}" + ("" if file == found.location.file else f" of {file}")
        for file, lines in by_file.items()
    ]
    more = f" and {len(places) - most:,} more" if most and len(places) > most else ""
    opening = "see also" if found.shared_cause and found.shared_cause.location == found.location else "also on"
    return f"{opening} {'; '.join(parts)}{more}" if parts else None


def _write_heading(page: Page, found: Finding) -> None:
    severity = (found.severity, SEVERITY_STYLES[found.severity])
    page.line((str(found.location), "bold"), ": ", severity, (f" [{found.rule}]", "dim"))


def _write_finding(page: Page, found: Finding, show_all: bool, cause: Finding | None = None) -> None:
    page.gap()
    _write_heading(page, found)
    page.paragraph(found.message, indent=2)
    _write_source(page, found.location, SEVERITY_STYLES[found.severity])
    if elsewhere := other_lines(found, None if show_all else _MAX_LINES_NAMED):
        page.paragraph(elsewhere, indent=2)
    for message in found.other_statements if show_all else ():
        page.paragraph((message, "dim"), indent=2, hang=2)
    for label, location in found.related:
        page.paragraph((f"{location}: {label}", "dim"), indent=2)
        _write_source(page, location, "dim")
    if cause:
        page.paragraph((f"this follows from {cause.rule} at {cause.location}", "dim"), indent=2)
    else:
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
