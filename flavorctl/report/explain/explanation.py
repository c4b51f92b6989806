"""Format the explanation of a boot request on empty hosts, and the parts that every explanation has."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from flavorctl.explain.explanation import Explanation
from flavorctl.explain.fixes import Cause, SuggestedFix, describe_rejection
from flavorctl.hostlist import compress_hosts, host_list
from flavorctl.nova.scheduler.outcome import Rejection, Stage
from flavorctl.phrases import count, not_shown
from flavorctl.report.origins import origins_json, write_origins
from flavorctl.report.page import SEVERITY_STYLES, Page
from flavorctl.units import format_size

_MOST_REASONS = 8


def explain_json(explanation: Explanation) -> dict[str, Any]:
    outcome, cause = explanation.trace.outcome, explanation.cause
    return {
        "flavor": explanation.boot.flavor.name,
        "hosts": sorted(outcome.hosts),
        "undecided": sorted(outcome.undecided),
        "refused": outcome.refused,
        "topology": explanation.topology and explanation.topology._asdict(),
        "stages": [
            {
                "name": stage.name,
                "optional": stage.optional,
                "hosts": sorted(stage.hosts),
                "removed": [
                    _rejection_json(
                        explanation,
                        each,
                        cause.fix if cause and explanation.is_cause(stage, each) else explanation.fix_for(each),
                    )
                    for each in stage.rejections
                ],
                "undecided": dict(stage.undecided),
            }
            for stage in explanation.trace.stages
        ],
        "cause": cause and {"stage": cause.stage} | _rejection_json(explanation, cause.rejection, cause.fix),
        "warnings": [
            {"rule": problem.rule.id, "message": problem.message, "suggestion": problem.suggestion or problem.rule.fix}
            for problem in explanation.warnings
        ],
        "notes": list(explanation.notes),
        "origins": explanation.declared and origins_json(explanation.declared),
    }


def _rejection_json(explanation: Explanation, rejection: Rejection, fix: SuggestedFix) -> dict[str, Any]:
    location = origin.item.key_location if (origin := explanation.origin(rejection)) else None
    return {
        "kind": rejection.kind,
        "message": rejection.message,
        "key": rejection.key,
        "field": rejection.field,
        "file": location and location.file,
        "line": location and location.line,
        "hosts": sorted(rejection.hosts),
        "cure": fix.text,
        "hosts_if_cured": sorted(fix.hosts) if fix.hosts is not None and (fix.hosts_accept or not fix.hosts) else None,
    }


def write_explanation(page: Page, explanation: Explanation, source: str, project: str | None, show_all: bool) -> None:
    """`source` says where the hosts come from, and `project` is the project as the user named it."""
    page.paragraph((f"Where {explanation.boot.flavor.name} can land, on {source}", "bold"))
    page.paragraph(describe_request(explanation, project))
    declared = explanation.declared
    # Where a flavor has an entry of its own and no override, its values are easy to find.
    if declared and (show_all or declared.layer("family") or declared.layer("override")):
        write_origins(page, declared)
    page.gap()
    if explanation.reaches_scheduler:
        write_start_of_stages(page, explanation)
        write_stages(page, explanation, explanation.trace.stages, show_all)
    page.gap()
    _write_result(page, explanation, show_all)
    write_warnings_and_notes(page, explanation)


def write_warnings_and_notes(page: Page, explanation: Explanation) -> None:
    for problem in explanation.warnings:
        page.gap()
        page.paragraph(problem.message, ("warning: ", SEVERITY_STYLES["warning"]), hang=2)
        page.paragraph(problem.suggestion or problem.rule.fix, ("fix: ", "green"), indent=2)
    page.gap()
    for note in explanation.notes:
        page.paragraph(note, ("note: ", SEVERITY_STYLES["note"]), hang=2)
    if not page.lines[-1]:
        page.lines.pop()


def describe_request(explanation: Explanation, project: str | None) -> str:
    boot, flavor = explanation.boot, explanation.boot.flavor
    classes = explanation.declared.node_classes if explanation.declared else ()
    disk = "root disk on a volume" if boot.volume_backed else f"{flavor.disk}GiB disk"
    anyone = "an admin" if explanation.admins_only else "any project" if flavor.public else "any of its projects"
    parts = [
        f"{count(flavor.vcpus, 'vCPU')}, {format_size(flavor.ram, 'MiB')} RAM, {disk}",
        classes and f"node class {' or '.join(classes)}",
        f"for {project or anyone}",
        boot.zone and f"in the zone {boot.zone}",
        boot.host and f"on {boot.host}",
    ]
    return "; ".join(str(part) for part in parts if part)


def name_hosts(hosts: frozenset[str], show_all: bool) -> str:
    return ", ".join(compress_hosts(hosts)) if show_all else host_list(hosts, 6)


def write_start_of_stages(page: Page, explanation: Explanation) -> None:
    page.line(("Hosts  Stage", "bold"))
    page.line(f"{len(explanation.trace.hosts):>5}  at the start")


def write_stages(page: Page, explanation: Explanation, all_stages: Sequence[Stage], show_all: bool) -> None:
    """Consecutive stages that change nothing share one line."""
    for has_effect, group in groupby(all_stages, lambda stage: bool(stage.rejections or stage.undecided)):
        stages = list(group)
        if has_effect:
            for stage in stages:
                _write_stage(page, explanation, stage, show_all)
        elif stages[0].hosts:
            names = ", ".join(stage.name for stage in stages)
            page.paragraph((names, "dim"), (f"{len(stages[0].hosts):>5}  ", "dim"))


def _write_stage(page: Page, explanation: Explanation, stage: Stage, show_all: bool) -> None:
    name = stage.name + (", if it is on, would remove" if stage.optional and stage.rejections else "")
    page.paragraph((name, "bold"), (f"{len(stage.hosts):>5}  ", "bold" if stage.hosts else "bold red"))
    shown = stage.rejections if show_all else stage.rejections[:_MOST_REASONS]
    for rejection in shown:
        _write_rejection(page, explanation, stage, rejection, show_all)
    if hidden := len(stage.rejections) - len(shown):
        page.line((not_shown(count(hidden, "more reason")), "dim"), indent=7)
    already_named = frozenset[str]().union(*(rejection.hosts for rejection in stage.rejections if stage.optional))
    for reason, hosts in _hosts_by_reason(stage.undecided).items():
        if hosts - already_named:
            page.paragraph(f"{name_hosts(hosts - already_named, show_all)}: {reason}", ("? ", "yellow"), indent=7)


def _write_rejection(page: Page, explanation: Explanation, stage: Stage, rejection: Rejection, show_all: bool) -> None:
    # A service with several nodes may lose some of them and still remain.
    some_hosts_remain = not stage.optional and not rejection.hosts.isdisjoint(stage.hosts)
    counts_nodes = len(rejection.nodes) > len(rejection.hosts) or some_hosts_remain
    nodes = f"{count(len(rejection.nodes), 'node')} of " if counts_nodes else ""
    page.paragraph(f"{nodes}{name_hosts(rejection.hosts, show_all)}: {rejection.message}", ("- ", "red"), indent=7)
    if responsible := _responsible_key(explanation, rejection):
        page.paragraph((responsible, "dim"), ("key: " if rejection.key else "field: ", "dim"), indent=9)
    # The fix for the cause follows the stages.
    if (show_all or explanation.is_unwanted(stage, rejection)) and not explanation.is_cause(stage, rejection):
        page.paragraph(explanation.fix_for(rejection).text, ("fix: ", "green"), indent=9)


def _hosts_by_reason(undecided: Mapping[str, str]) -> dict[str, frozenset[str]]:
    by_reason = defaultdict(set)
    for host, reason in undecided.items():
        by_reason[reason].add(host)
    return {reason: frozenset(hosts) for reason, hosts in by_reason.items()}


def _responsible_key(explanation: Explanation, rejection: Rejection) -> str | None:
    """Name the key with its value, or the field, and the class or profile that it comes from."""
    key, specs, origin = rejection.key, explanation.boot.flavor.extra_specs, explanation.origin(rejection)
    text = f"{key}={specs[key]}" if key and key in specs else rejection.field
    return text and text + (f" (from {origin.via})" if origin and origin.via else "")


def _write_result(page: Page, explanation: Explanation, show_all: bool) -> None:
    outcome = explanation.trace.outcome
    if outcome.hosts:
        nodes = f" ({count(len(outcome.nodes), 'node')})" if len(outcome.nodes) > len(outcome.hosts) else ""
        label = f"{count(len(outcome.hosts), 'host')}{nodes} can take it: "
        page.paragraph(name_hosts(outcome.hosts, show_all), (label, "bold green"), hang=2)
    if outcome.undecided:
        label = f"{count(len(outcome.undecided), 'host')} cannot be judged: "
        page.paragraph(name_hosts(frozenset(outcome.undecided), show_all), (label, "bold yellow"), hang=2)
    if explanation.topology:
        page.paragraph(f"The guest sees {explanation.topology}.")
    if explanation.cause:
        page.line(("No valid host.", "bold red"))
        write_cause(page, explanation, explanation.cause)
        write_origin(page, explanation, explanation.cause.rejection)
        write_fix(page, explanation.cause, show_all)
    elif not explanation.trace.hosts:
        page.paragraph(("No host is known: list hosts in the catalog, or add --live or --snapshot.", "bold yellow"))


def write_cause(page: Page, explanation: Explanation, cause: Cause) -> None:
    among = explanation.intended_hosts if explanation.removes_intended_hosts(cause.rejection) else None
    page.paragraph(describe_rejection(cause.stage, cause.rejection, among), "cause: ", indent=2)


def write_origin(page: Page, explanation: Explanation, rejection: Rejection) -> None:
    if origin := explanation.origin(rejection):
        page.paragraph(f"{origin.item.key_location}: {_responsible_key(explanation, rejection)}", "where: ", indent=2)


def write_fix(page: Page, cause: Cause, show_all: bool, condition: str = "") -> None:
    """`condition` follows the hosts that would take the request after the fix."""
    fix, unavailable = cause.fix, cause.out_of_service
    page.paragraph(fix.text, ("fix:   ", "green"), indent=2)
    if fix.hosts:
        result = "can take it" if fix.hosts_accept else "may take it"
        page.paragraph(f"{name_hosts(fix.hosts, show_all)} {result}{condition}", "then:  ", indent=2)
    if unavailable:
        page.paragraph(f"{name_hosts(unavailable, show_all)} might take it once back in service", "also:  ", indent=2)
