"""One request's way through the scheduler, for a terminal and as JSON."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

from flavorctl.catalog.declared import DeclaredFlavor, Origin
from flavorctl.explain.fixes import Advisor, Cause, SuggestedFix, exclusion_cure, host_list, out_of_service, sentence
from flavorctl.findings import Problem
from flavorctl.hostlist import compress_hosts
from flavorctl.model import Node
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.outcome import Rejection, SchedulingTrace, Stage
from flavorctl.phrases import count
from flavorctl.report.page import SEVERITY_STYLES, Page

_MOST_REASONS = 8


@dataclass(frozen=True)
class Explanation:
    """What there is to say about one request."""

    advisor: Advisor
    boot: BootRequest
    declared: DeclaredFlavor | None
    """None for a flavor that is only in the cloud."""
    class_nodes: Sequence[Node]
    """The nodes of the flavor's node classes."""
    warnings: Sequence[Problem]
    notes: Sequence[str]

    @cached_property
    def explanation(self) -> SchedulingTrace:
        return self.advisor.scheduler.explain(self.boot)

    @cached_property
    def meant_for(self) -> frozenset[str] | None:
        return frozenset([self.boot.host] if self.boot.host else (node.host for node in self.class_nodes)) or None

    def is_elsewhere(self, why: Rejection) -> bool:
        """Whether the nodes that it removes are all outside the flavor's classes."""
        return bool(self.class_nodes and why.nodes) and not any(n.root.name in why.nodes for n in self.class_nodes)

    @cached_property
    def cause(self) -> Cause | None:
        """None unless no host is left."""
        if self.explanation.outcome.hosts or self.explanation.outcome.undecided:
            return None
        cause = self.advisor.cause(self.boot, self.meant_for) or self.advisor.cause(self.boot)
        if cause and (other := self._by_class(cause.rejection, self.boot.host)):
            return cause._replace(cure=other)
        return cause

    def cure(self, why: Rejection) -> SuggestedFix:
        return self._by_class(why) or self.advisor.cure(self.boot, why, why.hosts or None)

    def _by_class(self, why: Rejection, host: str | None = None) -> SuggestedFix | None:
        """The cure where node classes are doing their job, and so the generated keys are not at fault."""
        astray = host in why.hosts and self.class_nodes and all(node.host != host for node in self.class_nodes)
        if self.declared and why.kind != "refused" and (astray or self.is_elsewhere(why)):
            names = " or ".join(self.declared.node_classes)
            return SuggestedFix(f"the flavor is meant for the node class {names}: use its hosts, or change node_class")
        text = exclusion_cure(self.declared, why)
        return SuggestedFix(text) if text else None

    def origin(self, why: Rejection) -> Origin | None:
        if self.declared is None:
            return None
        return self.declared.keys.get(why.key) if why.key else self.declared.fields.get(why.field or "")


def explain_json(account: Explanation) -> dict[str, Any]:
    def reason(why: Rejection, cure: SuggestedFix) -> dict[str, Any]:
        where = origin.item.key_location if (origin := account.origin(why)) else None
        return {
            "kind": why.kind,
            "message": why.message,
            "key": why.key,
            "field": why.field,
            "file": where and where.file,
            "line": where and where.line,
            "hosts": sorted(why.hosts),
            "cure": cure.text,
            "hosts_if_cured": sorted(cure.hosts) if cure.hosts is not None and (cure.sure or not cure.hosts) else None,
        }

    outcome, cause = account.explanation.outcome, account.cause
    return {
        "flavor": account.boot.flavor.name,
        "hosts": sorted(outcome.hosts),
        "undecided": sorted(outcome.undecided),
        "refused": outcome.refused,
        "stages": [
            {
                "name": stage.name,
                "optional": stage.optional,
                "hosts": sorted(stage.hosts),
                "removed": [reason(why, account.cure(why)) for why in stage.rejections],
                "undecided": dict(stage.undecided),
            }
            for stage in account.explanation.stages
        ],
        "cause": cause and {"stage": cause.stage} | reason(cause.rejection, cause.cure),
        "warnings": [
            {"rule": p.rule.id, "message": p.message, "suggestion": p.suggestion or p.rule.cure}
            for p in account.warnings
        ],
        "notes": list(account.notes),
    }


def write_explanation(page: Page, account: Explanation, show_all: bool) -> None:
    explanation = account.explanation
    page.gap()
    if explanation.hosts and not (explanation.stages and explanation.stages[0].name == "API"):
        _write_stages(page, account, show_all)
    page.gap()
    _write_verdict(page, account, show_all)
    for problem in account.warnings:
        page.gap()
        page.paragraph(problem.message, ("warning: ", SEVERITY_STYLES["warning"]), hang=2)
        page.paragraph(problem.suggestion or problem.rule.cure, ("cure: ", "green"), indent=2)
    page.gap()
    for note in account.notes:
        page.paragraph(note, ("note: ", SEVERITY_STYLES["note"]), hang=2)
    if not page.lines[-1]:
        page.lines.pop()


def _hosts(hosts: frozenset[str], show_all: bool) -> str:
    return ", ".join(compress_hosts(hosts)) if show_all else host_list(hosts, 6)


def _write_stages(page: Page, account: Explanation, show_all: bool) -> None:
    explanation = account.explanation
    page.line(("Hosts  Stage", "bold"))
    page.line(f"{len(explanation.hosts):>5}  at the start")
    for idle, run in groupby(explanation.stages, lambda stage: not (stage.rejections or stage.undecided)):
        stages = list(run)
        if not idle:
            for stage in stages:
                _write_stage(page, account, stage, show_all)
        elif stages[0].hosts:
            names = ", ".join(stage.name for stage in stages)
            page.paragraph((names, "dim"), (f"{len(stages[0].hosts):>5}  ", "dim"))


def _write_stage(page: Page, account: Explanation, stage: Stage, show_all: bool) -> None:
    name = stage.name + (", if it is on, would remove" if stage.optional and stage.rejections else "")
    page.paragraph((name, "bold"), (f"{len(stage.hosts):>5}  ", "bold" if stage.hosts else "bold red"))
    shown = stage.rejections if show_all else stage.rejections[:_MOST_REASONS]
    for why in shown:
        # A service with several nodes may lose some and remain.
        in_part = len(why.nodes) > len(why.hosts) or not (stage.optional or why.hosts.isdisjoint(stage.hosts))
        nodes = f"{count(len(why.nodes), 'node')} of " if in_part else ""
        page.paragraph(f"{nodes}{_hosts(why.hosts, show_all)}: {why.message}", ("- ", "red"), indent=7)
        if blamed := _blamed(account, why):
            page.paragraph((blamed, "dim"), ("key: " if why.key else "field: ", "dim"), indent=9)
        # Pins, zones and hints are meant to remove hosts, and the last cause has its cure in the verdict.
        meant = why.kind not in ("zone", "hint") and not why.hosts.isdisjoint(account.meant_for or ())
        pending = stage.optional and not account.explanation.outcome.hosts and (meant or not account.meant_for)
        if (show_all or ((meant or pending) and not account.is_elsewhere(why))) and not (
            account.cause and account.cause.rejection == why
        ):
            page.paragraph(account.cure(why).text, ("cure: ", "green"), indent=9)
    if hidden := len(stage.rejections) - len(shown):
        page.line((f"{count(hidden, 'more reason')} not shown: --all shows them", "dim"), indent=7)
    rejected = frozenset[str]().union(*(why.hosts for why in stage.rejections if stage.optional))
    for reason, hosts in _by_reason(stage.undecided).items():
        if hosts - rejected:
            page.paragraph(f"{_hosts(hosts - rejected, show_all)}: {reason}", ("? ", "yellow"), indent=7)


def _by_reason(undecided: Mapping[str, str]) -> dict[str, frozenset[str]]:
    hosts = defaultdict(set)
    for host, reason in undecided.items():
        hosts[reason].add(host)
    return {reason: frozenset(some) for reason, some in hosts.items()}


def _blamed(account: Explanation, why: Rejection) -> str | None:
    """The key or field at fault, with its value and what brought it to the flavor."""
    flavor, origin = account.boot.flavor, account.origin(why)
    text = f"{why.key}={flavor.extra_specs[why.key]}" if why.key in flavor.extra_specs and why.key else why.field
    return text and text + (f" (from {origin.via})" if origin and origin.via else "")


def _write_verdict(page: Page, account: Explanation, show_all: bool) -> None:
    outcome = account.explanation.outcome
    if outcome.hosts:
        machines = f" ({count(len(outcome.nodes), 'node')})" if len(outcome.nodes) > len(outcome.hosts) else ""
        lead = f"{count(len(outcome.hosts), 'host')}{machines} can take it: "
        page.paragraph(_hosts(outcome.hosts, show_all), (lead, "bold green"), hang=2)
    if outcome.undecided:
        lead = f"{count(len(outcome.undecided), 'host')} cannot be judged: "
        page.paragraph(_hosts(frozenset(outcome.undecided), show_all), (lead, "bold yellow"), hang=2)
    if account.cause:
        _write_cause(page, account, account.cause, show_all)
    elif not account.explanation.hosts:
        page.paragraph(("No host is known: list hosts in the catalog, or add --live or --snapshot.", "bold yellow"))


def _write_cause(page: Page, account: Explanation, cause: Cause, show_all: bool) -> None:
    stage, why, cure = cause
    page.line(("No valid host.", "bold red"))
    among = None if why.hosts.isdisjoint(account.meant_for or ()) else account.meant_for
    page.paragraph(sentence(stage, why, among), "cause: ", indent=2)
    if origin := account.origin(why):
        page.paragraph(f"{origin.item.key_location}: {_blamed(account, why)}", "where: ", indent=2)
    page.paragraph(cure.text, ("cure:  ", "green"), indent=2)
    if cure.hosts:
        verdict = "can take it" if cure.sure else "may take it"
        page.paragraph(f"{_hosts(cure.hosts, show_all)} {verdict}", "then:  ", indent=2)
    away = out_of_service(account.explanation)
    if (away := away & (account.meant_for or away)) and why.kind not in ("disabled", "down"):
        page.paragraph(f"{_hosts(away, show_all)}, out of service, might suit it", "also:  ", indent=2)
