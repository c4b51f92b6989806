"""Why a request has no host, and the change that would cure it, tried on the model where it can be."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from flavorctl.catalog.declared import DeclaredFlavor
from flavorctl.explain.proposals import Names, names_in, propose
from flavorctl.hostlist import compress_hosts
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.outcome import Rejection, SchedulingTrace
from flavorctl.phrases import count, listing

# A flavor that fails in one of these ways wants a kind of host, which one of the barriers may have taken away.
_WANTS = ("missing-class", "missing-trait", "missing-metadata", "metadata", "capability")
_BARRIERS = ("isolated", "tenant", "zone")
_OUT_OF_SERVICE = ("disabled", "down")


class SuggestedFix(NamedTuple):
    text: str
    hosts: frozenset[str] | None = None
    """The hosts that the request could then reach. None where the model was not asked."""
    sure: bool = False
    """Those hosts accept it. Otherwise they are undecided."""
    slip: bool = False
    """It mends what looks like a typing error."""
    value: str | None = None
    """The key's new value, where nothing else can have been meant."""


class Cause(NamedTuple):
    stage: str
    rejection: Rejection
    cure: SuggestedFix


@lru_cache(maxsize=1024)
def host_list(hosts: frozenset[str], most: int = 3) -> str:
    """Hosts for a message: "gen-[01-03], gpu-01"."""
    ranges = compress_hosts(hosts)
    short = len(ranges) <= most and all(len(text) < 60 for text in ranges)
    return ", ".join(ranges) if short else listing(hosts, most)


@lru_cache(maxsize=4096)
def _common(hosts: frozenset[str], among: frozenset[str] | None) -> frozenset[str]:
    """Equal answers of the model share their sets, so that this is worked out once for all of them."""
    return hosts if among is None else hosts & among


def sentence(stage: str, why: Rejection, among: frozenset[str] | None = None) -> str:
    if stage == "API":
        return f"Nova refuses the request: {why.message}"
    if why.message.startswith("Placement refuses"):
        return why.message
    return f"{stage} removes {host_list(_common(why.hosts, among))}: {why.message}"


@dataclass(frozen=True)
class Advisor:
    scheduler: Scheduler

    @cached_property
    def _names(self) -> Names:
        return names_in(self.scheduler.cloud)

    def cause(self, boot: BootRequest, among: frozenset[str] | None = None) -> Cause | None:
        """What removed the last of the hosts, or of those that the request is meant for, which are `among`."""
        reasons = self._reasons(boot, among)
        if not reasons:
            return None
        stage, why = _last(reasons)
        cure = self.cure(boot, why, among)
        if why.kind in _WANTS and not cure.slip:
            for earlier_stage, earlier in reasons:
                if earlier.kind in _BARRIERS and (lifted := self.cure(boot, earlier, among)).hosts:
                    return Cause(earlier_stage, earlier, lifted)
        return Cause(stage, why, cure)

    def cure(self, boot: BootRequest, why: Rejection, among: frozenset[str] | None = None) -> SuggestedFix:
        """The first proposal that is not a guess, or a guess that works."""
        for proposal in propose(why, boot, self._names):
            if proposal.boot is None:
                return SuggestedFix(proposal.text)
            outcome = self.scheduler.place(proposal.boot)
            accepting = _common(outcome.hosts, among)
            hosts = accepting or _common(frozenset(outcome.undecided), among)
            if hosts:
                return SuggestedFix(proposal.text, hosts, bool(accepting), proposal.slip, proposal.value)
            if not proposal.guess:
                further = self._reasons(proposal.boot, among)
                rest = f" That alone is not enough: {sentence(*_last(further), among)}" if further else ""
                stop = "" if proposal.text.endswith("?") or not rest else "."
                return SuggestedFix(proposal.text + stop + rest, hosts, slip=proposal.slip)
        raise AssertionError(f"only guesses for {why.kind}")

    def _reasons(self, boot: BootRequest, among: frozenset[str] | None) -> list[tuple[str, Rejection]]:
        return [
            (stage.name, why)
            for stage in self.scheduler.explain(boot).stages
            for why in stage.rejections
            if not stage.optional and (stage.name == "API" or _common(why.hosts, among))
        ]


def _last(reasons: Sequence[tuple[str, Rejection]]) -> tuple[str, Rejection]:
    """The last key to remove hosts, by its first reason: a wrong value says more than a key that others lack."""
    stage, last = reasons[-1]
    return next(
        (name, why) for name, why in reasons if name == stage and (why is last or (last.key and why.key == last.key))
    )


def exclusion_cure(declared: DeclaredFlavor | None, why: Rejection) -> str | None:
    """The cure for a key that an exclusive class has put on the flavor, and that is not the user's to change."""
    origin = declared.keys.get(why.key or "") if declared else None
    if not (origin and origin.generated and origin.item.key and origin.item.key.value == "exclusive"):
        return None
    cure = f"{origin.via} is exclusive, and adds {why.key}: if the flavor belongs there, give it that node_class"
    if why.kind == "forbidden-trait":
        return cure
    return f"{cure}; if not, put suitable hosts in another class, as a host without {why.subject} fails the match too"


def out_of_service(explanation: SchedulingTrace) -> frozenset[str]:
    return frozenset[str]().union(*(why.hosts for why in explanation.rejections if why.kind in _OUT_OF_SERVICE))


def summarise(scheduler: Scheduler, boot: BootRequest) -> list[str]:
    """What the model makes of a request, in a few sentences."""
    explanation = scheduler.explain(boot)
    outcome = explanation.outcome
    lines = []
    if outcome.hosts:
        lines.append(f"the model expects {host_list(outcome.hosts)} to accept it, given room")
    if outcome.undecided:
        reason = next(iter(outcome.undecided.values()))
        lines.append(f"the model cannot judge {host_list(frozenset(outcome.undecided))}: {reason}")
    if lines:
        return lines
    cause = Advisor(scheduler).cause(boot)
    if cause is None:
        return ["the model knows of no compute host"]
    lines = ["the model finds no host for it", sentence(cause.stage, cause.rejection), f"cure: {cause.cure.text}"]
    if (away := out_of_service(explanation)) and cause.rejection.kind not in _OUT_OF_SERVICE:
        lines.append(f"{count(len(away), 'host')} out of service might suit it: {host_list(away)}")
    return lines
