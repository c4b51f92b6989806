"""The types that every check reports with, and how their findings become one finding for each cause.

A check yields a finding for each object at fault. `ignore` lists, approvals, `--fix` and `import` work on those. Only
what is shown goes through `merged`, which therefore cannot change what a command does. It takes two steps:

1. A finding that `follows_from` another moves into that one's `consequences`. lint/consequences.py finds what follows
   from a typo by trying its correction. For any other cause, the check that finds the consequence names it.
2. Findings of one rule become one if they say the same, or blame one line for several flavors. A check whose findings
   have one cause in spite of other words and lines gives them a `shared_cause`.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from flavorctl.phrases import count, listing
from flavorctl.spelling import Typo

Severity = Literal["error", "warning", "note"]
Part = Literal["key", "value", "field"]

_SEVERITY_RANK = {"note": 0, "warning": 1, "error": 2}
_MOST_NAMES = 3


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
    """The findings that `merged` made this one of."""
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
        differ = len(set(map(_without_origin, self.stands_for))) > 1
        return list(dict.fromkeys(each.message for each in self.stands_for)) if differ else []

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


def following_from_errors(found: Finding, causes: Iterable[Finding]) -> Finding:
    """Make a finding that says only that errors kept a check from running a consequence of the first of them."""
    error = next((each for each in causes if each.severity == "error"), None)
    return replace(found, follows_from=(FollowsFrom({error.rule}, error.location),)) if error else found


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda found: (found.location[:3], found.rule, found.message))


def is_as_severe(found: Finding, other: Finding) -> bool:
    return _SEVERITY_RANK[found.severity] >= _SEVERITY_RANK[other.severity]


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Return one finding for each cause. The highest severity among them stays what it was."""
    groups = [[found] for found in under_their_causes(findings)]
    groups = _regrouped(groups, _same_words_at_one_place)
    groups = _regrouped(groups, _same_line_for_other_objects, other_objects_only=True)
    return [_joined(group) for group in _regrouped(groups, _same_fault_anywhere)]


def with_consequences(findings: Iterable[Finding]) -> Iterator[Finding]:
    for found in findings:
        yield from (found, *found.consequences)


def under_their_causes(findings: Iterable[Finding]) -> list[Finding]:
    """Move each of one catalog's findings into the `consequences` of the finding that it follows from.

    It stays where it is if that cause is ignored, or is less severe, as it is once a flag or an approval has waived it.
    """
    findings = list(findings)
    causes = causes_of(findings)
    moved: dict[Finding, list[Finding]] = {}
    remaining = []
    for found in findings:
        chain = [found]
        while chain[-1] in causes and causes[chain[-1]] not in chain:
            chain.append(causes[chain[-1]])
        if found in causes and chain[-1] not in causes:  # Findings that blame each other in a circle all stay.
            moved.setdefault(chain[-1], []).append(replace(found, follows_from=()))
        else:
            remaining.append(found)
    return [
        replace(found, follows_from=(), consequences=(*found.consequences, *moved.get(found, ())))
        if found.follows_from or found in moved
        else found
        for found in remaining
    ]


def causes_of(findings: Sequence[Finding]) -> dict[Finding, Finding]:
    """Map each finding that follows from another of these to that one."""
    wanted = {link.about for found in findings for link in found.follows_from}
    about: dict[Affected | Location, list[Finding]] = {}
    for found in findings if wanted else ():
        for each in wanted.intersection((found.location, *found.affects)):
            about.setdefault(each, []).append(found)
    causes = {}
    for found in findings:
        named = (
            other for link in found.follows_from for other in about.get(link.about, ()) if other.rule in link.rules
        )
        if cause := next((other for other in named if other is not found and is_as_severe(other, found)), None):
            causes[found] = cause
    return causes


def _regrouped(
    groups: list[list[Finding]], key_of: Callable[[Finding], Hashable], *, other_objects_only: bool = False
) -> list[list[Finding]]:
    """Join the groups whose first findings have the same key. A key of None joins nothing."""
    result: list[list[Finding]] = []
    by_key: dict[Hashable, tuple[list[Finding], set[Affected]]] = {}
    for group in groups:
        if (key := key_of(group[0])) is not None:
            earlier, earlier_objects = by_key.setdefault(key, (group, set()))
            objects = {found.affects[0] for found in group if found.affects and other_objects_only}
            if earlier_objects.isdisjoint(objects):
                earlier_objects |= objects
                if earlier is not group:
                    earlier += group
                    continue
        result.append(group)
    return result


def _same_words_at_one_place(found: Finding) -> Hashable:
    words = (found.statement or found.message, found.suggestion, found.replacement)
    return found.rule, found.severity, found.location, found.related, words


def _same_line_for_other_objects(found: Finding) -> Hashable:
    """A line that flavors share is one cause, even where the message has other numbers or hosts for each."""
    if found.shared_cause or not (found.in_family or (found.key and found.statement)):
        return None
    return found.rule, found.severity, found.location, found.replacement, None if found.key else found.topic


def _same_fault_anywhere(found: Finding) -> Hashable:
    """Give the same typo one key on every line that has it, and likewise the same statement about several objects."""
    if found.shared_cause:
        return found.rule, found.shared_cause
    if (correction := found.correction) is not None:
        return found.rule, found.severity, found.location.text, correction, found.replacement
    owner = found.affects[0] if found.statement and found.affects else None
    written = None if owner and owner.location == found.location else found.location.text
    return (
        found.rule,
        found.severity,
        owner and owner.kind,
        written,
        _without_origin(found),
        found.suggestion,
        found.related,
    )


def _without_origin(found: Finding) -> str:
    """Return what a finding says, without its subject and without where the subject has the value from."""
    return found.statement.removesuffix(found.origin) if found.statement else found.message


def _joined(group: list[Finding]) -> Finding:
    first = max(group, key=lambda found: _SEVERITY_RANK[found.severity])
    location = first.location
    if first.shared_cause and first.shared_cause.location and any(found.location != location for found in group):
        location = first.shared_cause.location
    consequences = dict.fromkeys(each for found in group for each in found.consequences)
    return replace(
        first,
        message=_message_for(group, first),
        location=location,
        stands_for=tuple(group),
        related=tuple(each for each in first.related if each[1] != location),
        affects=tuple(dict.fromkeys(each for found in group for each in found.affects)),
        consequences=tuple(merged(consequences)) if consequences else (),
    )


def _message_for(group: Sequence[Finding], first: Finding) -> str:
    if len(group) == 1 and first.subject:
        return first.message
    named = dict.fromkeys(each for found in group for each in (found.affects[:1] if found.statement else found.affects))
    if len(named) < 2:
        return first.message
    if first.shared_cause and first.shared_cause.statement:
        statement = first.shared_cause.statement
    elif len({found.statement or found.message for found in group}) == 1:
        statement = first.statement or first.message
    elif len(set(map(_without_origin, group))) == 1:
        statement = _without_origin(first)
    else:
        statement = f"as an example, {first.message}"
    return f"{named_objects(named)}: {statement}"


def named_objects(objects: Collection[Affected]) -> str:
    """Name a few objects, and count many: "flavors a, b" or "27 flavors (a, b, c and 24 more)"."""
    kinds = Counter(each.kind for each in objects)
    plurals = {kind: kind + ("es" if kind.endswith("s") else "s") for kind in kinds}
    names = listing((each.name for each in objects), _MOST_NAMES)
    if len(kinds) == 1 and len(objects) <= _MOST_NAMES:
        return f"{plurals.popitem()[1]} {names}"
    return " and ".join(count(number, kind, plurals[kind]) for kind, number in kinds.most_common()) + f" ({names})"
