"""Turn the findings of the checks into one finding for each cause.

A check yields a finding for each object at fault. `ignore` lists, approvals, `--fix` and `import` work on those. Only
what is shown goes through `merged`, which therefore cannot change what a command does. It takes two steps:

1. A finding that `follows_from` another moves into that one's `consequences`. lint/consequences.py finds what follows
   from a typo by trying its correction. For any other cause, the check that finds the consequence names it.
2. Findings of one rule become one if they say the same, or blame one line for several flavors. A check whose findings
   have one cause in spite of other words and lines gives them a `shared_cause`.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from flavorctl.findings import Affected, Finding, FollowsFrom, Location
from flavorctl.phrases import count, listing

_SEVERITY_RANK = {"note": 0, "warning": 1, "error": 2}
_MOST_NAMES = 3


def following_from_errors(found: Finding, causes: Iterable[Finding]) -> Finding:
    """`found` says only that errors kept a check from running. Mark it as a consequence of the first error."""
    error = next((each for each in causes if each.severity == "error"), None)
    return replace(found, follows_from=(FollowsFrom({error.rule}, error.location),)) if error else found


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
        found.without_origin,
        found.suggestion,
        found.related,
    )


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
    elif len({found.without_origin for found in group}) == 1:
        statement = first.without_origin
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
