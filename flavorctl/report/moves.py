"""Report a plan of moves, for a terminal or as JSON."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.hostlist import host_list
from flavorctl.model import Server
from flavorctl.phrases import count
from flavorctl.render.shell_script import command_line
from flavorctl.report.page import SEVERITY_STYLES, Page, Part
from flavorctl.report.server_table import Row, server_label, write_server_table
from flavorctl.report.usage_bars import usage_json, write_usage_bars
from flavorctl.simulate.moves import Move, MovePlan
from flavorctl.simulate.moves.answer import MovesAnswer
from flavorctl.simulate.moves.commands import cautions, move_commands, restarts

_MOST_MOVES = 50
_MOST_REASONS = 10
_MOST_SERVERS = 3
_MOST_NUMBERS = 10


def moves_json(answer: MovesAnswer) -> dict[str, Any]:
    plan, projects = answer.plan, ProjectDirectory(answer.cloud.projects)

    def described(server: Server) -> dict[str, Any]:
        return {
            "server": server.id,
            "name": server.name,
            "project": projects.label(server.project),
            "from": server.host,
        }

    moves = [
        {
            **described(move.server),
            "to": move.to_host,
            "how": move.how,
            "flavor": move.flavor.name if move.flavor else None,
            "command": " && ".join(map(command_line, move_commands(move.server, move.how, move.to_host, move.flavor))),
            "restarts": restarts(move.server, move.how),
            "makes_room": move.makes_room,
            "after_apply": answer.follows_apply(index),
            "must_wait": index in answer.waiting,
            "undecided": move.undecided,
            "warnings": list(cautions(move.server, move.how)),
        }
        for index, move in enumerate(plan.moves)
    ]
    return {
        "moves": moves,
        "stuck": [{**described(server), "reason": reason} for server, reason in plan.stuck],
        "missing_room": plan.missing_room,
        "method": plan.method,
        "fewest": plan.is_fewest,
        "usage": usage_json(answer.states_before, answer.states_after),
        "notes": answer.notes,
    }


def write_moves(page: Page, answer: MovesAnswer, show_all: bool) -> None:
    _write_verdict(page, answer)
    _write_table(page, answer, show_all)
    _write_stuck(page, answer.plan, show_all)
    if answer.plan.moves:
        page.gap()
        write_usage_bars(page, answer.states_before, answer.states_after, show_all=show_all)
    _write_remarks(page, answer)
    if answer.plan.moves:
        page.gap()
        page.paragraph("Nothing was moved. Add --format shell for a script that makes these moves.")


def write_summary(page: Page, answer: MovesAnswer) -> None:
    """Write what the user must know before running the script."""
    _write_verdict(page, answer)
    _write_remarks(page, answer)


def _write_verdict(page: Page, answer: MovesAnswer) -> None:
    plan = answer.plan
    page.paragraph((_verdict(answer), "bold" if plan.reaches_goal else "bold red"))
    if plan.moves or not plan.reaches_goal:
        page.paragraph(_method(plan))


def _write_remarks(page: Page, answer: MovesAnswer) -> None:
    remarks = [*(("warning", text) for text in _warnings(answer)), *(("note", text) for text in answer.notes)]
    if remarks:
        page.gap()
    for severity, text in remarks:
        # A command at the end of a remark gets a line of its own, which is not wrapped, so that it can be pasted.
        prose, *command = re.split(r"(?<=:) (?=openstack )", text, maxsplit=1)
        page.paragraph(prose, (f"{severity}: ", SEVERITY_STYLES[severity]), hang=2)
        if command:
            page.line(*command, indent=4)


def _verdict(answer: MovesAnswer) -> str:
    plan = answer.plan
    moves = count(len(plan.moves), "move")
    if plan.reaches_goal:
        verdict = f"It takes {moves} to {answer.aim}." if plan.moves else f"No move is needed to {answer.aim}."
    else:
        lack = (
            f"{count(len(plan.stuck), 'server is', 'servers are')} stuck"
            if plan.stuck
            else f"room is missing for {plan.missing_room:,} of them"
        )
        verdict = f"Found no way to {answer.aim}: {lack}{f', even after {moves}' if plan.moves else ''}."
    if restarted := {move.server.id for move in plan.moves if restarts(move.server, move.how)}:
        verdict += f" {count(len(restarted), 'server')} will restart."
    return verdict


def _method(plan: MovePlan) -> str:
    """How the plan was found matters only if it may not be the best."""
    if plan.is_fewest:
        return "No plan has fewer moves." if plan.reaches_goal else "No plan does better."
    source = {"heuristic": "the quick heuristic", "solver": "the solver"}[plan.method]
    better = "a plan with fewer moves" if plan.reaches_goal else "a better plan"
    return f"This answer is from {source}, and {better} may exist."


def _write_table(page: Page, answer: MovesAnswer, show_all: bool) -> None:
    moves, projects = answer.plan.moves, ProjectDirectory(answer.cloud.projects)
    shown = moves if show_all else moves[:_MOST_MOVES]
    sections: dict[str, list[Row]] = defaultdict(list)
    for index, move in enumerate(shown):
        server = move.server
        title = "After the apply" if answer.follows_apply(index) else "Before the apply"
        to = f"{move.to_host} (likely)" if move.how == "resize" else move.to_host
        row: Row = [str(index + 1), server, projects.label(server.project), move.from_host, to, _how(move)]
        sections[title].append(row)
    for title, rows in sections.items():
        page.gap()
        if answer.before_apply is not None:
            page.heading(title)
        write_server_table(page, rows, ("#", "server", "project", "from", "to", "how"), right=(0,))
    if hidden := len(moves) - len(shown):
        late = sum(map(answer.follows_apply, range(len(shown), len(moves))))
        after_apply = f", {late:,} of them after the apply" if late else ""
        page.line((f"and {count(hidden, 'more move')}{after_apply}: --all shows them", "dim"), indent=2)


def _how(move: Move) -> Part:
    words = [f"resize to {move.flavor.name}" if move.flavor else move.how]
    if move.makes_room:
        words.append("makes room")
    if restarts(move.server, move.how):
        return ", ".join((*words, "restarts")), "yellow"
    return ", ".join(words)


def _warnings(answer: MovesAnswer) -> Iterator[str]:
    """Give each warning once, with the numbers of the moves that it is about."""
    numbers_by_warning: dict[str, list[int]] = defaultdict(list)
    for number, move in enumerate(answer.plan.moves, 1):
        risks = [f"Nova may refuse the destination: {move.undecided}"] if move.undecided else []
        if number - 1 in answer.waiting:
            risks.append("first wait until the scheduler has learnt of the earlier moves, as the script does")
        for warning in (*cautions(move.server, move.how), *risks):
            numbers_by_warning[warning].append(number)
    for warning, numbers in numbers_by_warning.items():
        listed = ", ".join(map(str, numbers[:_MOST_NUMBERS]))
        more = f" and {len(numbers) - _MOST_NUMBERS:,} more" if len(numbers) > _MOST_NUMBERS else ""
        subject = f"{'moves' if len(numbers) > 1 else 'move'} {listed}{more}"
        yield f"{subject}: {warning}"


def _write_stuck(page: Page, plan: MovePlan, show_all: bool) -> None:
    servers_by_reason: dict[str, list[Server]] = defaultdict(list)
    for server, reason in plan.stuck:
        servers_by_reason[reason].append(server)
    groups = sorted(servers_by_reason.items(), key=lambda group: -len(group[1]))
    if groups:
        page.heading("Stuck")
    for reason, servers in groups if show_all else groups[:_MOST_REASONS]:
        page.paragraph(reason, indent=2)
        shown = servers if show_all else servers[:_MOST_SERVERS]
        for server in shown:
            page.paragraph(f"{server_label(server)}, {server.flavor.name} on {server.host}", "- ", indent=4)
        if rest := servers[len(shown) :]:
            hosts = host_list(frozenset(server.host or "no host" for server in rest))
            page.paragraph((f"and {len(rest):,} more on {hosts}: --all shows each", "dim"), indent=4)
    if not show_all and (hidden := sum(len(servers) for _, servers in groups[_MOST_REASONS:])):
        page.line((f"and {count(hidden, 'more server')} for other reasons: --all shows them", "dim"), indent=2)
