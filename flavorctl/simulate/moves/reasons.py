"""Say why a leaving server is stuck, on the simulator as the plan leaves it."""

from dataclasses import replace

from flavorctl.model import PINNED_ZONE_MICROVERSION, Server
from flavorctl.simulate.moves.rules import Rules
from flavorctl.simulate.no_host import rejection_in_brief, why_no_host
from flavorctl.simulate.requests import MoveKind


def why_stuck(rules: Rules, server: Server, *, is_shown: bool, names_hosts: bool) -> str:
    """`is_shown` says that no plan leaves fewer servers stuck. Saying why each host refuses it takes some time."""
    outcome = "no plan leaves fewer servers stuck" if is_shown else "the search found no moves that make room"
    if not names_hosts and rules.can_ever_move(server):
        return f"no host that it may use takes it, and {outcome}"
    obstacles: dict[MoveKind, str | None] = {}
    for how in rules.kinds_to_try(server):
        obstacles[how] = (
            rules.obstacle(server, how) or rules.place(rules.simulator.request_to_move(server, how)).refused
        )
    if not (possible := [how for how, obstacle in obstacles.items() if not obstacle]):
        return "; ".join(dict.fromkeys(filter(None, obstacles.values())))
    # The last kind reaches the most hosts. If a later one is ruled out, that is part of the reason.
    reason = _why_no_destination(rules, server, possible[-1], outcome)
    return f"{reason}; {obstacles['cold']}" if obstacles.get("cold") else reason


def _why_no_destination(rules: Rules, server: Server, how: MoveKind, outcome: str) -> str:
    simulator, request = rules.simulator, rules.simulator.request_to_move(server, how)
    others = rules.place_ignoring_others(request).positions_if_emptied
    others = others[others != rules.node_of(server)]
    if not len(others):
        return why_no_host(simulator, rules.place(request))
    if not len(not_closed := others[~rules.is_closed[others]]):
        return "only hosts that are being drained would take it"
    if not len(allowed := not_closed[rules.allowed_by_goal(server)[not_closed]]):
        return "Nova would send it only to hosts on which the catalog does not allow it"
    if not len(usable := rules.in_its_zone(server, allowed)):
        return (
            "only hosts in other zones would take it, and Nova shows whether it may leave its zone"
            f" only from microversion {PINNED_ZONE_MICROVERSION}"
        )
    hosts = frozenset(rules.table.nodes[node].host for node in usable.tolist())
    details = [
        rejection_in_brief(replace(rejection, hosts=theirs))
        for stage in rules.place(request).stages()
        for rejection in stage.rejections
        if (theirs := hosts & rejection.hosts)
    ]
    why_not = f" ({'; '.join(details)})" if details else ""
    return f"no host that it may use takes it{why_not}, and {outcome}"
