"""The types that every check reports with: rules, problems, findings and their locations."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from flavorctl.phrases import listing

Severity = Literal["error", "warning", "note"]
Part = Literal["key", "value", "field"]


class Rule(NamedTuple):
    """One kind of finding. Define it as a constant in a module of flavorctl/rules, where it is found by its type."""

    id: str
    severity: Severity
    summary: str
    """One sentence on what the rule finds. The rest of its text is in the Markdown file beside its module."""
    fix: str
    """The advice that is shown when a finding has no suggestion of its own."""
    judges_hosts: bool = False
    """A check of hosts can raise it. Only a run against a cloud can then tell that an `ignore` entry is unused."""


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
    """A fault in one key of a flavor or aggregate. It becomes a Finding when it gets a location in a file."""

    rule: Rule
    message: str
    suggestion: str | None = None
    key: str | None = None
    """The extra spec or metadata key at fault, or with `part="field"` a flavor field such as `ram`."""
    part: Part = "key"
    replacement: str | None = None
    """New text for that part, which `lint --fix` writes. It is given only where no other fix is possible."""
    severity: Severity | None = None
    """If set, it overrides the rule's severity."""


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
    """New text for the scalar at `location`, where no other fix is possible."""
    key: str | None = field(default=None, compare=False)
    """The subject's extra spec, metadata key or field that is at fault."""
    flavors: tuple[str, ...] = field(default=(), compare=False)
    """The flavors that a finding on a class or aggregate is about. Each one's own `ignore` list takes it out."""
    statement: str | None = field(default=None, compare=False)
    """Where the message opens with the subject's kind and name, this is the rest of it."""
    in_family: bool = field(default=False, compare=False)
    """The subject is one of the flavors of a family."""

    @property
    def topic(self) -> str:
        """What it is about, whichever subject has it: its key, or else its statement without the subject's name."""
        name = self.subject[1] if self.subject else ""
        return self.key or (self.statement or self.message).replace(repr(name), "").removeprefix(f"{name} ")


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
    name_subject: bool = False,
) -> Finding:
    """Make a finding. It takes the rule's severity and advice unless others are given.

    With `name_subject`, the message is made to open with the subject, as in "flavor m1.small: ".
    """
    statement = None
    if name_subject and subject:
        statement, message = message, f"{subject[0]} {subject[1]}: {message}"
    severity, suggestion = severity or rule.severity, suggestion or rule.fix
    return Finding(rule.id, severity, message, suggestion, location, subject, related, replacement, key, (), statement)


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(found.severity == "error" for found in findings)


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda found: (found.location[:3], found.rule, found.message))


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Join the findings that several objects get from the same line, such as a line of a profile."""
    groups: dict[Finding, list[Finding]] = {}
    for found in findings:
        without_subject = replace(found, subject=None, message=found.statement) if found.statement else found
        groups.setdefault(without_subject, []).append(found)
    return [_joined(group) for group in _with_families_together(groups.values())]


def _with_families_together(groups: Iterable[list[Finding]]) -> list[list[Finding]]:
    """One line of a family is one cause, even where the message has other numbers for each size."""
    result: list[list[Finding]] = []
    by_cause: dict[object, tuple[list[Finding], set[tuple[str, str] | None]]] = {}
    for group in groups:
        first, subjects = group[0], {found.subject for found in group}
        if all(found.in_family for found in group):
            cause = (first.rule, first.severity, first.location, first.replacement, None if first.key else first.topic)
            earlier, earlier_subjects = by_cause.setdefault(cause, (group, subjects))
            if earlier_subjects.isdisjoint(subjects):
                earlier += group
                earlier_subjects |= subjects
                continue
        result.append(group)
    return result


def _joined(group: list[Finding]) -> Finding:
    first, subjects = group[0], [found.subject for found in group if found.subject]
    if len(subjects) < 2:
        return first
    statement = first.statement or first.message
    if any(found.statement != first.statement for found in group):
        statement = f"as an example, {first.message}"
    message = f"{subjects[0][0]}s {listing((name for _, name in subjects), 3)}: {statement}"
    return replace(first, subject=None if first.statement else first.subject, message=message)
