"""What a stage of scheduling says about a set of nodes. A node that no verdict names passes the stage."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from flavorctl.nova.scheduler.node_index import NodeSet, union
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.phrases import listing


class Reject(NamedTuple):
    nodes: NodeSet
    why: Rejection | Callable[[NodeSet], Rejection]
    """A function is called only for an explanation, with those of the nodes that no earlier verdict has removed."""


class Undecided(NamedTuple):
    """The answer for these nodes depends on something that flavorctl does not know."""

    nodes: NodeSet
    reason: str


class Crash(NamedTuple):
    """The filter raises an exception if one of these nodes reaches it, and the whole request then fails."""

    nodes: NodeSet
    why: Rejection
    certain: bool = True


Verdict = Reject | Undecided | Crash


class StageVerdicts(NamedTuple):
    name: str
    verdicts: tuple[Verdict, ...]
    optional: bool = False
    """It is not known whether the stage is enabled."""


def in_any_key_order(by_key: Sequence[tuple[Verdict, ...]]) -> list[Verdict]:
    """Join the verdicts of a filter that stops at the first extra spec that a host fails.

    Nothing fixes the order in which Nova reads the specs. So a crash is certain only on a host that no other spec
    could have rejected first.
    """
    verdicts = [verdict for of_one_key in by_key for verdict in of_one_key]
    failing = union(verdict.nodes for verdict in verdicts if not isinstance(verdict, Crash))
    for crash in [one for one in verdicts if isinstance(one, Crash) and one.certain and one.nodes & failing]:
        verdicts.remove(crash)
        verdicts += [Crash(crash.nodes & ~failing, crash.why), Crash(crash.nodes & failing, crash.why, certain=False)]
    return verdicts


def failed_comparison(key: str, subject: str, wanted: str, found: Sequence[str]) -> Rejection:
    """Describe the crash of a filter that compares an extra spec with values that its operator cannot read."""
    message = f"comparing {key}={wanted} with {listing(map(repr, found))} raises an error, which fails the request"
    return Rejection("raises", message, key, subject=subject, wanted=wanted, found=tuple(found))


def loosely(text: str) -> str:
    """Return the form in which two texts are equal if they differ only in case or in blanks at their ends."""
    return text.strip().casefold()


def mismatch(what: str, shown: str, found: Sequence[str], wanted: str) -> str:
    """Say that the hosts' values, which are `found` and are printed as `shown`, do not meet an extra spec."""
    nearly = any(loosely(value) == loosely(wanted) for value in found)
    ending = ", which differs only in case or blanks" if nearly else ""
    return f"{what} is {shown}, and the flavor asks for {wanted!r}{ending}"
