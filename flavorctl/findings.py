"""The types that every check reports with: rules, problems, findings and their locations."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from flavorctl.spelling import Typo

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

    @property
    def text(self) -> str:
        """What is written in the span, without quotes. It is empty if the span has several lines."""
        return self.source[self.column - 1 : self.end_column - 1].strip("'\"") if self.end_line == self.line else ""


class Affected(NamedTuple):
    """An object that a finding reaches, with the place of its own entry."""

    kind: str
    """It is "flavor", "node class", "aggregate" or "profile"."""
    name: str
    location: Location


class FollowsFrom(NamedTuple):
    """A finding is a consequence of any other that has one of these rules, and that affects this object or place."""

    rules: Collection[str]
    about: Affected | Location


class SharedCause(NamedTuple):
    """Findings of one rule that share this are shown as one, however they are worded."""

    name: str
    location: Location | None = None
    """The one place where all of them can be fixed, if there is one."""
    statement: str | None = None
    """What is true of all of them. Without it, the first is given as an example."""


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
    typo: Typo | None = None

    def at(self, location: Location) -> "Finding":
        """Locate a problem that belongs to no flavor or aggregate. For those, use `Declared.finding`."""
        return finding(
            self.rule,
            location,
            self.message,
            self.suggestion,
            severity=self.severity,
            replacement=self.replacement,
            typo=self.typo,
            key=self.key,
        )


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
    typo: Typo | None = field(default=None, compare=False)
    """The word that `suggestion` offers to correct. Unlike a replacement it is a guess, and is never written."""
    key: str | None = field(default=None, compare=False)
    """The subject's extra spec, metadata key or field that is at fault."""
    flavors: tuple[str, ...] = field(default=(), compare=False)
    """The flavors that a finding on a class or aggregate is about. Each one's own `ignore` list takes it out."""
    statement: str | None = field(default=None, compare=False)
    """Where the message opens with the subject's kind and name, this is the rest of it."""
    origin: str = field(default="", compare=False)
    """The remark that ends the message and says where the subject has the value from: " (from profile base)"."""
    in_family: bool = field(default=False, compare=False)
    """The subject is one of the flavors of a family."""
    affects: tuple[Affected, ...] = field(default=(), compare=False)
    """The subject, if there is one, and then every other object that the finding reaches."""
    within: Location | None = field(default=None, compare=False)
    """For a value that breaks the schema and is dropped, the place of the nearest mapping or list that stays."""
    follows_from: tuple[FollowsFrom, ...] = field(default=(), compare=False)
    shared_cause: SharedCause | None = None
    stands_for: tuple["Finding", ...] = field(default=(), compare=False)
    """The findings that `causes.merged` made this one of."""
    consequences: tuple["Finding", ...] = ()
    """The findings that follow from this one, and that are not listed beside it."""

    @property
    def correction(self) -> str | None:
        """The text that the user is told to write at `location`, if this is a typo.

        A suggestion for a part of what is written there, such as one host of a range, does not count.
        """
        if self.replacement is not None:
            return self.replacement
        return self.typo.meant if self.typo and self.typo.written == self.location.text else None

    @property
    def also_at(self) -> list[Location]:
        """The other places where the same fault is written."""
        places = [each.location for each in self.stands_for]
        # Catalogs that share a file may each need the fix in a place of their own.
        to_fix = {each.shared_cause.location for each in self.stands_for if each.shared_cause}
        places += sorted(filter(None, to_fix)) if len(to_fix) > 1 else ()
        return [where for where in dict.fromkeys(places) if where != self.location]

    @property
    def own_messages(self) -> dict[Affected, str]:
        """What was found of each affected object, which a message about many of them may give only an example of."""
        messages = {about: each.message for each in reversed(self.stands_for) for about in each.affects}
        return {about: messages.get(about, self.message) for about in self.affects}

    @property
    def other_statements(self) -> list[str]:
        """The messages of the findings that it stands for, if its own does not say what they all say."""
        differ = len({each.without_origin for each in self.stands_for}) > 1
        return list(dict.fromkeys(each.message for each in self.stands_for)) if differ else []

    @property
    def without_origin(self) -> str:
        """What it says, without its subject and without where the subject has the value from."""
        return self.statement.removesuffix(self.origin) if self.statement else self.message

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
    typo: Typo | None = None,
    key: str | None = None,
    origin: str = "",
    affects: tuple[Affected, ...] = (),
    name_subject: bool = False,
) -> Finding:
    """Make a finding. It takes the rule's severity and advice unless others are given.

    With `name_subject`, the message is made to open with the first of `affects`, as in "flavor m1.small: ".
    """
    statement, message = None, message + origin
    if name_subject:
        statement, message = message, f"{affects[0].kind} {affects[0].name}: {message}"
    return Finding(
        rule.id,
        severity or rule.severity,
        message,
        suggestion or rule.fix,
        location,
        subject,
        related,
        replacement,
        typo,
        key,
        statement=statement,
        origin=origin,
        affects=affects,
    )


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(found.severity == "error" for found in findings)


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda found: (found.location[:3], found.rule, found.message))
