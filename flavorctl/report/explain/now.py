"""Format the explanation of a boot or a move at this moment. The answer comes first, and the stages follow it."""

import math
from typing import Any

from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.explain.fixes import Cause
from flavorctl.explain.now.explanation import ExplanationNow
from flavorctl.explain.now.shortages import HUGE_PAGES, PCI_PREFIX, SERVERS, FullNode, Shortage
from flavorctl.model import Node
from flavorctl.nova.scheduler.outcome import API_STAGE
from flavorctl.phrases import count
from flavorctl.report.explain.explanation import (
    describe_request,
    explain_json,
    name_hosts,
    write_cause,
    write_fix,
    write_origin,
    write_stages,
    write_start_of_stages,
    write_warnings_and_notes,
)
from flavorctl.report.page import Page, Part
from flavorctl.report.usage_bars import write_usage_bars
from flavorctl.units import format_size

_MOST_NAMED = 3
_MOST_RANKED = 10
_MOST_FULL = 5
_MOVES = {"live": "a live migration", "cold": "a cold migration", "evacuate": "an evacuation", "resize": "a resize"}
_SIZES = {"MEMORY_MB": ("MiB", "RAM"), "DISK_GB": ("GiB", "disk"), HUGE_PAGES: ("MiB", "huge pages")}
_COUNTED = {"VCPU": "vCPU", "PCPU": "dedicated CPU", "VGPU": "vGPU"}


def explain_now_json(explanation: ExplanationNow) -> dict[str, Any]:
    result, server = explain_json(explanation), explanation.server
    first_now = len(result["stages"]) - len(explanation.stages_now)
    return {
        "answer": explanation.answer,
        **result,
        "stages": [stage | {"now": number >= first_now} for number, stage in enumerate(result["stages"])],
        "notes": [*filter(None, [explanation.state_of_server]), *result["notes"]],
        "ranking": [ranked._asdict() for ranked in explanation.ranking],
        "shortages": [
            {
                "host": full.state.node.host,
                "node": full.state.node.root.name,
                "reason": full.rejection.message,
                "short": {each.resource: {"wanted": each.wanted, "free": each.free} for each in full.shortages},
            }
            for full in explanation.full_nodes
        ],
        "cautions": list(explanation.cautions),
        "move": explanation.request.how,
        "server": server
        and {
            "id": server.id,
            "name": server.name,
            "status": server.status,
            "host": server.host,
            "found_no_host": server.found_no_host,
            "fault": server.fault or None,
        },
    }


def write_explanation_now(page: Page, explanation: ExplanationNow, source: str, show_all: bool) -> None:
    """`source` says where the cloud was read."""
    if explanation.state_of_server:
        page.paragraph((explanation.state_of_server, "bold"))
    _write_answer(page, explanation, show_all)
    for caution in explanation.cautions:
        page.paragraph(caution, ("caution: ", "bold yellow"), indent=2)
    page.gap()
    _write_ranking(page, explanation, show_all)
    page.gap()
    _write_bars(page, explanation, show_all)
    page.gap()
    page.paragraph(_request(explanation), f"Asked of {source}: ", hang=2)
    page.gap()
    if explanation.reaches_scheduler:
        stages, stages_now = explanation.trace.stages, explanation.stages_now
        write_start_of_stages(page, explanation)
        write_stages(page, explanation, stages[: len(stages) - len(stages_now)], show_all)
        if stages_now:
            page.line(("That is for empty hosts. As they are used now:", "bold"), indent=7)
            write_stages(page, explanation, stages_now, show_all)
    write_warnings_and_notes(page, explanation)


def _subject(explanation: ExplanationNow) -> str:
    server, how, flavor = explanation.server, explanation.request.how, explanation.boot.flavor.name
    if not server:
        return flavor
    if not how:
        return f"the request of {server.name}"
    return f"{_MOVES[how]} of {server.name}" + (f" to {flavor}" if how == "resize" else "")


def _write_answer(page: Page, explanation: ExplanationNow, show_all: bool) -> None:
    outcome, subject, cause = explanation.trace.outcome, _subject(explanation), explanation.cause
    if explanation.answer == "quota" and cause:
        page.paragraph(
            f"Nova would refuse {subject}, as {explanation.full_quota}.", ("Full quota: ", "bold red"), hang=2
        )
        write_fix(page, cause, show_all)
    if outcome.hosts:
        _write_best_hosts(page, explanation)
    if outcome.undecided:
        hosts = count(len(outcome.undecided), "more host" if outcome.hosts else "host")
        label = f"{hosts} with room may take {'it' if outcome.hosts else subject}, but cannot be judged: "
        page.paragraph(name_hosts(frozenset(outcome.undecided), show_all), (label, "bold yellow"), hang=2)
        for reason in dict.fromkeys(outcome.undecided.values()):
            page.paragraph(reason, "why:   ", indent=2)
    if explanation.cause_among_hosts:
        _write_no_host(page, explanation, explanation.cause_among_hosts, show_all)
    elif not explanation.trace.hosts:
        page.paragraph("Nova shows no compute host.", _label_of_no_host(explanation))


def _write_best_hosts(page: Page, explanation: ExplanationNow) -> None:
    hosts = list(dict.fromkeys(ranked.host for ranked in explanation.ranking))
    takes = f"would take {_subject(explanation)} now"
    if explanation.full_quota:
        takes = "has room for it" if len(hosts) == 1 else "have room for it"
    label = f"{count(len(hosts), 'host')} {takes}{', best first' if len(hosts) > 1 else ''}: "
    more = f" and {len(hosts) - _MOST_NAMED:,} more" if len(hosts) > _MOST_NAMED else ""
    page.paragraph(", ".join(hosts[:_MOST_NAMED]) + more, (label, "bold green"), hang=2)


def _label_of_no_host(explanation: ExplanationNow) -> Part:
    return "Never: " if explanation.answer == "never" else "Not now: ", "bold red"


def _why_no_host(explanation: ExplanationNow, cause: Cause) -> str:
    subject, named_host = _subject(explanation), explanation.boot.host
    if cause.stage == API_STAGE:
        return f"Nova refuses {subject}: {cause.rejection.message}"
    if full := len({node.state.node.host for node in explanation.full_nodes}):
        which = (
            f"the {full:,} hosts that suit it are" if full > 1 else f"{named_host or 'the one host that suits it'} is"
        )
        return f"there is no room for {subject}, as {which} full."
    if named_host and cause.rejection.kind == "source":
        return f"{subject} cannot end on {named_host}, where it is now."
    if named_host:
        nobody = f"{named_host} would not take"
    else:
        nobody = "no other host would take" if explanation.request.server else "no host would take"
    if explanation.answer == "never":
        return f"{nobody} {subject}, even if it were empty."
    return f"{nobody} {subject} at this moment."


def _write_no_host(page: Page, explanation: ExplanationNow, cause: Cause, show_all: bool) -> None:
    page.paragraph(_why_no_host(explanation, cause), _label_of_no_host(explanation), hang=2)
    if explanation.full_nodes:
        _write_shortages(page, explanation, show_all)
    elif cause.stage != API_STAGE:
        write_cause(page, explanation, cause)
    write_origin(page, explanation, cause.rejection)
    write_fix(page, cause, show_all, "" if explanation.is_now(cause.rejection) else ", if there is room")
    if hidden := explanation.sim.cloud.down_cell_hosts:
        page.paragraph(f"{name_hosts(hidden, show_all)} cannot be judged, in a cell that is down", "also:  ", indent=2)


def _write_shortages(page: Page, explanation: ExplanationNow, show_all: bool) -> None:
    shown = explanation.full_nodes if show_all else explanation.full_nodes[:_MOST_FULL]
    for number, full in enumerate(shown):
        page.paragraph(_what_is_short(full), "       " if number else "short: ", indent=2, hang=9)
    if hidden := len(explanation.full_nodes) - len(shown):
        page.line((f"and {hidden:,} more that lack at least as much: --all shows them", "dim"), indent=9)


def _what_is_short(full: FullNode) -> str:
    name = _name_of(full.state.node)
    if not full.shortages:
        return f"{name}: {full.rejection.message}"
    return f"{name} lacks {' and '.join(map(_missing_amount, full.shortages))}"


def _missing_amount(shortage: Shortage) -> str:
    name, missing = shortage.resource, shortage.missing
    if name in _SIZES:
        unit, noun = _SIZES[name]
        return f"{format_size(missing, unit)} of {noun}"
    if name in _COUNTED:
        return count(missing, _COUNTED[name])
    if name == SERVERS:
        return f"room for {count(missing, 'server')} under max_instances_per_host"
    if name.startswith(PCI_PREFIX):
        return f"{count(missing, 'PCI device')} of alias {name.removeprefix(PCI_PREFIX)}"
    return f"{missing:,} of {name}"


def _name_of(node: Node) -> str:
    return node.root.name if node.is_ironic else node.host


def _write_ranking(page: Page, explanation: ExplanationNow, show_all: bool) -> None:
    """Nova does not weigh a lone host. A weigher that gives every host the same has no say, and gets no column."""
    ranking = explanation.ranking
    if len(ranking) < 2:
        return
    weighers = [name for name in ranking[0].weighers if len({ranked.weighers[name] for ranked in ranking}) > 1]
    has_others = any(share for name, share in ranking[0].weighers.items() if name not in weighers)
    header = ["rank", "host", "weight", *(name.removesuffix("Weigher") for name in weighers)]
    rows: list[list[Part]] = []
    rank = 1
    for number, ranked in enumerate(ranking if show_all else ranking[:_MOST_RANKED]):
        if number and not math.isclose(ranked.weight, ranking[number - 1].weight):
            rank = number + 1
        shares = [ranked.weighers[name] for name in weighers]
        shares += [ranked.weight - sum(shares)] if has_others else []
        name = _name_of(explanation.sim.hosts[ranked.node].node)
        rows.append([str(rank), name, (f"{ranked.weight:.3f}", "bold"), *(f"{share:.3f}" for share in shares)])
    header += ["others"] if has_others else []
    page.table(rows, header, indent=2, right=[0, *range(2, len(header))])
    if hidden := len(ranking) - len(rows):
        page.line((f"and {hidden:,} more: --all shows them", "dim"), indent=2)
    if math.isclose(ranking[0].weight, ranking[1].weight):
        page.line(("Nova may choose any of the hosts of rank 1.", "dim"), indent=2)


def _write_bars(page: Page, explanation: ExplanationNow, show_all: bool) -> None:
    """Draw the hosts that the answer names: the best, or else the undecided ones, or else the nearest full ones."""
    if explanation.trace.outcome.possible_hosts:
        nodes = [ranked.node for ranked in explanation.ranking] or sorted(explanation.placement.undecided_nodes)
        most = _MOST_RANKED
    else:
        nodes, most = [full.state.node.root.name for full in explanation.full_nodes], _MOST_FULL
    shown = nodes if show_all else nodes[:most]
    write_usage_bars(page, {node: explanation.sim.hosts[node] for node in shown}, show_all=True)


def _request(explanation: ExplanationNow) -> str:
    boot, server, group = explanation.request.boot, explanation.server, explanation.placement.request.group
    project = boot.project and ProjectDirectory(explanation.sim.cloud.projects).label(boot.project)
    parts = [
        server and f"the server {server.id}" + (f" on {server.host}" if server.host else ""),
        f"{boot.flavor.name}, with {describe_request(explanation, project)}",
        group and f"in the {group.policy} group {group.name}",
        *(f"hint {name}={','.join(values)}" for name, values in sorted(boot.hints.items()) if name != "group"),
    ]
    return "; ".join(str(part) for part in parts if part)
