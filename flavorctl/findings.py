"""Rules, what they find, and where."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "note"]


class Rule(NamedTuple):
    """One kind of finding. Define it as a module constant beside its check: `flavorctl rules` finds it there."""

    id: str
    severity: Severity
    summary: str
    """What the rule finds and why that matters, in a sentence or two."""
    cure: str
    """What to do, shown when a finding has no more specific suggestion."""


class Location(NamedTuple):
    """A span of a file. Lines and columns count from 1, and the end is exclusive."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    source: str
    """The text of `line`."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Problem(NamedTuple):
    """What a check found in one key of a flavor or aggregate, before lint gives it a place in a file."""

    rule: Rule
    message: str
    suggestion: str | None = None
    key: str | None = None
    """The extra spec or metadata key at fault, or with `part="field"` a flavor field such as `ram`."""
    part: Literal["key", "value", "field"] = "key"
    replacement: str | None = None
    """New text for that part, given only where it is the one possible cure: `lint --fix` applies it."""
    severity: Severity | None = None
    """Overrides the rule's."""


@dataclass(frozen=True, slots=True)
class Finding:
    rule: str
    severity: Severity
    message: str
    suggestion: str
    location: Location
    subject: tuple[str, str] | None = None
    """The object whose `ignore` list applies: ("flavor" | "aggregate", name). A node class is its aggregate."""
    related: tuple[tuple[str, Location], ...] = ()
    """Other places that take part, each with a label."""
    replacement: str | None = None
    """New text for the scalar at `location`, where that is the one possible cure."""
    key: str | None = field(default=None, compare=False)
    """The subject's extra spec, metadata key or field that is at fault."""
    flavors: tuple[str, ...] = field(default=(), compare=False)
    """The flavors that a finding on a class or aggregate is about. Each one's own `ignore` list takes it out."""


def finding(
    rule: Rule,
    location: Location,
    message: str,
    suggestion: str | None = None,
    *,
    subject: tuple[str, str] | None = None,
    related: tuple[tuple[str, Location], ...] = (),
    severity: Severity | None = None,
    replacement: str | None = None,
    key: str | None = None,
) -> Finding:
    """A finding with its rule's severity and cure, unless others are given."""
    cure = suggestion or rule.cure
    return Finding(rule.id, severity or rule.severity, message, cure, location, subject, related, replacement, key)


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(found.severity == "error" for found in findings)
