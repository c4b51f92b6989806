"""Find out why a request has no host, and suggest a fix. A fix that changes the request is tried on the model."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from flavorctl.catalog.declared import DeclaredFlavor
from flavorctl.explain.obstacles import OUT_OF_SERVICE, Blame, Obstacles, Rank, rank_of
from flavorctl.explain.proposals import KnownNames, Proposal, names_in, propose
from flavorctl.explain.zones import zone_proposals
from flavorctl.hostlist import host_list
from flavorctl.nova.metadata import ZONE_KEY
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.outcome import API_STAGE, Rejection
from flavorctl.phrases import count
from flavorctl.spelling import Typo

# The fix for one of these changes the cloud and not the request. It removes that obstacle, and affects no other.
_REMOVED_BY_THEIR_FIX = ("tenant", "flavor-name", "disabled", "down")


class SuggestedFix(NamedTuple):
    text: str
    hosts: frozenset[str] | None = None
    """The hosts that the request could reach after the fix. This is None if the fix was not tried on the model."""
    hosts_accept: bool = False
    """Whether those hosts are known to accept the request. If not, they are undecided."""
    typo: Typo | None = None
    """What the fix corrects, if that looks like a typo."""
    value: str | None = None
    """The key's new value, if no other value can have been meant."""


class Cause(NamedTuple):
    """The rejection that best explains why a request has no host."""

    stage: str
    rejection: Rejection
    fix: SuggestedFix
    out_of_service: frozenset[str] = frozenset()
    """The hosts that might take the request if they were in service, unless that is the cause itself."""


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
        return names_in(self.scheduler.cloud, self.scheduler.config)

    def cause(self, boot: BootRequest, among: frozenset[str] | None = None) -> Cause | None:
        obstacles = Obstacles(self.scheduler, boot)
        if (blame := obstacles.blame(among)) is None:
            return None
        rejection = blame.rejection
        fix = _conflict_fix(blame) or (_pin_fix(obstacles, rejection) if boot.host else None)
        fix = fix or self._first_fix(boot, obstacles, rejection, among)
        if rejection.kind in OUT_OF_SERVICE:
            return Cause(blame.stage, rejection, fix)
        accepting, undecided = obstacles.hosts_without(OUT_OF_SERVICE)
        return Cause(blame.stage, rejection, fix, _restricted(accepting | undecided, among))

    def fix_for(self, boot: BootRequest, rejection: Rejection, among: frozenset[str] | None = None) -> SuggestedFix:
        """Suggest how to bring back the hosts of any rejection in a trace, which need not be the cause."""
        obstacles = Obstacles(self.scheduler, boot)
        return _pin_fix(obstacles, rejection) or self._first_fix(boot, obstacles, rejection, among)

    def _first_fix(
        self, boot: BootRequest, obstacles: Obstacles, rejection: Rejection, among: frozenset[str] | None
    ) -> SuggestedFix:
        """Return the first proposal that either is not a guess or works on the model."""
        if rejection.kind == "zone" or (rejection.kind == "refused" and rejection.subject == ZONE_KEY):
            proposals = zone_proposals(self.scheduler, boot, rejection)
        else:
            proposals = propose(rejection, boot, self._names)
        for proposal in proposals:
            lifted = (rejection.kind,) if rejection.kind in _REMOVED_BY_THEIR_FIX else ()
            if lifted:
                accepting, undecided = obstacles.hosts_without(lifted)
            elif proposal.boot:
                outcome = self.scheduler.place(proposal.boot)
                accepting, undecided = outcome.hosts, frozenset(outcome.undecided)
            else:
                return SuggestedFix(proposal.text)
            accepting = _restricted(accepting, among)
            if hosts := accepting or _restricted(undecided, among):
                return SuggestedFix(proposal.text, hosts, bool(accepting), proposal.typo, proposal.value)
            if not proposal.is_guess:
                remaining = Obstacles(self.scheduler, proposal.boot or boot).blame(among, without=lifted)
                return SuggestedFix(_with_remaining_fault(proposal, remaining, among), hosts, typo=proposal.typo)
        raise AssertionError(f"every proposal for {rejection.kind} is a guess")


def _with_remaining_fault(proposal: Proposal, remaining: Blame | None, among: frozenset[str] | None) -> str:
    if remaining is None:
        return proposal.text
    sentence = proposal.text if proposal.text.endswith("?") else f"{proposal.text}."
    return f"{sentence} That alone is not enough: {describe_rejection(remaining.stage, remaining.rejection, among)}"


def _conflict_fix(blame: Blame) -> SuggestedFix | None:
    if not blame.conflicting_keys or rank_of(blame.rejection) is not Rank.PIN:
        return None
    keys = " and ".join((*blame.conflicting_keys, str(blame.rejection.key)))
    return SuggestedFix(f"give one host all that the flavor asks for, or drop the one of {keys} that it can do without")


def _pin_fix(obstacles: Obstacles, rejection: Rejection) -> SuggestedFix | None:
    """A key that leaves the flavor some hosts does its job, so removing it is no fix."""
    if rank_of(rejection) is not Rank.PIN or not (hosts := obstacles.own_hosts()):
        return None
    return SuggestedFix(
        f"the flavor is meant for the hosts that meet {rejection.key}: use {host_list(hosts)}, "
        "or make these hosts meet it too"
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


def summarise(scheduler: Scheduler, boot: BootRequest, declared: DeclaredFlavor | None = None) -> list[str]:
    """Say in a few sentences what the model expects of a request."""
    outcome = scheduler.place(boot)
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
        f"fix: {exclusive_class_fix(declared, cause.rejection) or cause.fix.text}",
    ]
    if unavailable := cause.out_of_service:
        lines.append(f"{count(len(unavailable), 'host')} might take it once back in service: {host_list(unavailable)}")
    return lines
