"""Find out why a request has no host, and suggest a fix. A fix that changes the request is tried on the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from flavorctl.catalog.declared import DeclaredFlavor
from flavorctl.explain.proposals import KnownNames, names_in, propose
from flavorctl.hostlist import host_list
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.outcome import API_STAGE, Rejection, SchedulingTrace
from flavorctl.phrases import count

# These rejections say that the remaining hosts lack something that the flavor needs.
_UNMET_NEEDS = ("missing-class", "missing-trait", "missing-metadata", "metadata", "capability")
# These keep a request off hosts that may well have what it needs.
_ACCESS_RESTRICTIONS = ("isolated", "tenant", "zone")
_OUT_OF_SERVICE = ("disabled", "down")


class SuggestedFix(NamedTuple):
    text: str
    hosts: frozenset[str] | None = None
    """The hosts that the request could reach after the fix. This is None if the fix was not tried on the model."""
    hosts_accept: bool = False
    """Whether those hosts are known to accept the request. If not, they are undecided."""
    is_typo: bool = False
    """Whether the fix corrects what looks like a typo."""
    value: str | None = None
    """The key's new value, if no other value can have been meant."""


class Cause(NamedTuple):
    """The rejection that best explains why a request has no host."""

    stage: str
    rejection: Rejection
    fix: SuggestedFix


@lru_cache(maxsize=4096)
def _restricted(hosts: frozenset[str], among: frozenset[str] | None) -> frozenset[str]:
    """This is cached because thousands of flavors may share the same two large sets."""
    return hosts if among is None else hosts & among


def describe_rejection(stage: str, rejection: Rejection, among: frozenset[str] | None = None) -> str:
    """Describe a rejection in one sentence. If `among` is given, name only those of the removed hosts."""
    if stage == API_STAGE:
        return f"Nova refuses the request: {rejection.message}"
    if rejection.is_bad_query:
        return rejection.message
    return f"{stage} removes {host_list(_restricted(rejection.hosts, among))}: {rejection.message}"


@dataclass(frozen=True)
class FixFinder:
    """Finds causes and fixes on one scheduler model. `among` limits a question to the hosts that matter."""

    scheduler: Scheduler

    @cached_property
    def _names(self) -> KnownNames:
        return names_in(self.scheduler.cloud)

    def cause(self, boot: BootRequest, among: frozenset[str] | None = None) -> Cause | None:
        """Find the rejection that removed the last host, or an earlier restriction that hid a suitable one."""
        rejections = self._rejections(boot, among)
        if not rejections:
            return None
        stage, rejection = _decisive(rejections)
        fix = self.fix_for(boot, rejection, among)
        if rejection.kind in _UNMET_NEEDS and not fix.is_typo:
            for earlier_stage, earlier in rejections:
                if earlier.kind in _ACCESS_RESTRICTIONS and (earlier_fix := self.fix_for(boot, earlier, among)).hosts:
                    return Cause(earlier_stage, earlier, earlier_fix)
        return Cause(stage, rejection, fix)

    def fix_for(self, boot: BootRequest, rejection: Rejection, among: frozenset[str] | None = None) -> SuggestedFix:
        """Return the first proposal that either is not a guess or works on the model."""
        for proposal in propose(rejection, boot, self._names):
            if proposal.boot is None:
                return SuggestedFix(proposal.text)
            outcome = self.scheduler.place(proposal.boot)
            accepting = _restricted(outcome.hosts, among)
            hosts = accepting or _restricted(frozenset(outcome.undecided), among)
            if hosts:
                return SuggestedFix(proposal.text, hosts, bool(accepting), proposal.is_typo, proposal.value)
            if not proposal.is_guess:
                text = proposal.text
                if remaining := self._rejections(proposal.boot, among):
                    full_stop = "" if text.endswith("?") else "."
                    text += f"{full_stop} That alone is not enough: {describe_rejection(*_decisive(remaining), among)}"
                return SuggestedFix(text, hosts, is_typo=proposal.is_typo)
        raise AssertionError(f"every proposal for {rejection.kind} is a guess")

    def _rejections(self, boot: BootRequest, among: frozenset[str] | None) -> list[tuple[str, Rejection]]:
        """List the rejections of the stages that are known to be enabled, each with its stage's name."""
        return [
            (stage.name, rejection)
            for stage in self.scheduler.explain(boot).stages
            for rejection in stage.rejections
            if not stage.optional and (stage.name == API_STAGE or _restricted(rejection.hosts, among))
        ]


def _decisive(rejections: Sequence[tuple[str, Rejection]]) -> tuple[str, Rejection]:
    """Take the last key that removed hosts, and return its first rejection.

    One key can fail twice: some hosts have another value, and the rest lack the key. The first says more.
    """
    last_stage, last = rejections[-1]
    return next(
        (stage, rejection)
        for stage, rejection in rejections
        if stage == last_stage and (rejection is last or (last.key and rejection.key == last.key))
    )


def exclusive_class_fix(declared: DeclaredFlavor | None, rejection: Rejection) -> str | None:
    """Suggest a fix if an exclusive class generated the responsible key, which the user therefore cannot edit."""
    origin = declared.keys.get(rejection.key or "") if declared else None
    if not (origin and origin.generated and origin.item.key and origin.item.key.value == "exclusive"):
        return None
    fix = f"{origin.via} is exclusive, and adds {rejection.key}: if the flavor belongs there, give it that node_class"
    if rejection.kind == "forbidden-trait":
        return fix
    return (
        f"{fix}; otherwise put suitable hosts in another class, "
        f"because a host without the metadata {rejection.subject} is rejected too"
    )


def out_of_service_hosts(trace: SchedulingTrace, cause: Cause) -> frozenset[str]:
    """Return the hosts that were removed for being disabled or down, unless that is the cause itself."""
    if cause.rejection.kind in _OUT_OF_SERVICE:
        return frozenset()
    return frozenset[str]().union(*(each.hosts for each in trace.rejections if each.kind in _OUT_OF_SERVICE))


def summarise(scheduler: Scheduler, boot: BootRequest) -> list[str]:
    """Say in a few sentences what the model expects of a request."""
    trace = scheduler.explain(boot)
    outcome = trace.outcome
    lines = []
    if outcome.hosts:
        lines.append(f"the model expects {host_list(outcome.hosts)} to accept it if there is room")
    if outcome.undecided:
        reason = next(iter(outcome.undecided.values()))
        lines.append(f"the model cannot judge {host_list(frozenset(outcome.undecided))}: {reason}")
    if lines:
        return lines
    cause = FixFinder(scheduler).cause(boot)
    if cause is None:
        return ["the model knows of no compute host"]
    lines = [
        "the model finds no host for it",
        describe_rejection(cause.stage, cause.rejection),
        f"fix: {cause.fix.text}",
    ]
    if unavailable := out_of_service_hosts(trace, cause):
        lines.append(f"{count(len(unavailable), 'host')} might take it once back in service: {host_list(unavailable)}")
    return lines
