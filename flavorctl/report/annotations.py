"""Write findings for code review, as SARIF 2.1.0 and as GitHub Actions workflow commands.

Both formats find a repository's file by its path from the working directory.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from flavorctl import __version__
from flavorctl.files import relative_to_cwd
from flavorctl.findings import Finding, Location, Rule
from flavorctl.report.findings import other_lines
from flavorctl.report.page import visible


def _sarif_message(text: str) -> dict[str, str]:
    """Escape a message. In SARIF, brackets make a link and braces make a placeholder."""
    return {"text": text.translate(str.maketrans({"[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}))}


def _sarif_location(location: Location) -> dict[str, Any]:
    path = relative_to_cwd(Path(location.file))
    region = {
        "startLine": location.line,
        "startColumn": location.column,
        "endLine": location.end_line,
        "endColumn": location.end_column,
    }
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _related(found: Finding) -> Iterator[tuple[str, Location]]:
    """One result stands for a cause, so it also locates each line, object and consequence of that cause."""
    yield from found.related
    yield from (("also here", location) for location in found.also_at)
    for each in found.affects:
        if len(found.affects) > 1 or each.location != found.location:
            yield f"it affects the {each.kind} {each.name}", each.location
    for consequence in found.consequences:
        label = f"it causes {consequence.rule}: {consequence.message}"
        yield from ((label, location) for location in (consequence.location, *consequence.also_at))


def sarif(findings: Sequence[Finding], rules: Mapping[str, Rule]) -> dict[str, Any]:
    used = sorted({found.rule for found in findings})
    descriptions = [
        {
            "id": rule.id,
            "shortDescription": {"text": rule.summary},
            "fullDescription": {"text": rule.summary},  # GitHub's code scanning requires all three texts
            "help": {"text": rule.fix},
            "defaultConfiguration": {"level": rule.severity},
        }
        for rule in map(rules.__getitem__, used)
    ]
    results = [
        {
            "ruleId": found.rule,
            "ruleIndex": used.index(found.rule),
            "level": found.severity,
            "message": _sarif_message(f"{found.message}. Fix: {found.suggestion}"),
            "locations": [_sarif_location(found.location)],
            "relatedLocations": [
                {"id": number, "message": _sarif_message(label)} | _sarif_location(location)
                for number, (label, location) in enumerate(_related(found))
            ],
        }
        for found in findings
    ]
    tool = {"driver": {"name": "flavorctl", "version": __version__, "rules": descriptions}}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": tool, "columnKind": "unicodeCodePoints", "results": results}],
    }


def github_command(found: Finding) -> str:
    """Return the line that makes an annotation. A newline in a name must not be able to start another command.

    The message repeats the place and the rule, since a step keeps ten annotations of a level and logs only messages.
    """

    def data(text: str) -> str:
        return visible(text).replace("%", "%25")

    location = found.location
    properties = {
        "file": relative_to_cwd(Path(location.file)).as_posix(),
        "line": location.line,
        "col": location.column,
    }
    if location.end_line == location.line:
        properties["endColumn"] = location.end_column
    properties["title"] = f"flavorctl {found.rule}"
    head = ",".join(f"{name}={data(str(v)).replace(':', '%3A').replace(',', '%2C')}" for name, v in properties.items())
    level = "notice" if found.severity == "note" else found.severity
    message = f"{properties['file']}:{location.line} [{found.rule}] {found.message}"
    if elsewhere := other_lines(found):
        message += f" ({elsewhere})"
    return f"::{level} {head}::{data(message)}%0Afix: {data(found.suggestion)}"
