"""Format the result of a simulation, for a terminal and as JSON."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from flavorctl.catalog.nodes import PlaceholderNode
from flavorctl.hostlist import host_list
from flavorctl.nova.resizing import has_local_disks
from flavorctl.nova.scheduler.placement.candidates import providers
from flavorctl.phrases import count, listing
from flavorctl.report.capacity import format_amount, resources_json
from flavorctl.report.page import SEVERITY_STYLES, Page, Part
from flavorctl.report.server_table import Row, server_label, write_server_table
from flavorctl.report.usage_bars import usage_json, write_usage_bars
from flavorctl.simulate.capacity.classes import ClassCapacity
from flavorctl.simulate.evacuation import Evacuated, Landing, NotEvacuated
from flavorctl.simulate.what_if.boots import Unplaced
from flavorctl.simulate.what_if.hosts_needed import NO_NEW_HOST_ACCEPTS, HostsNeeded
from flavorctl.simulate.what_if.new_hosts import NewHost
from flavorctl.simulate.what_if.run import Simulation

_MOST_ROWS = 10
_TOO_LARGE = "the shortfall is too large to work out, so simulate a part of it"


def simulation_json(result: Simulation) -> dict[str, Any]:
    needed = result.hosts_needed
    unclassed = next((each for each in result.classes if not each.node_class), None)
    return {
        "placed": [
            {"flavor": booted.flavor, "host": landing.host, **_undecided_json(landing)}
            for booted in result.booted
            for landing in booted.landings
        ],
        "unplaced": list(map(_unplaced_json, result.unplaced)),
        "evacuated": [
            {"server": each.server.id, "from": each.server.host, "to": each.host, **_undecided_json(each)}
            for each in result.evacuated
        ],
        "rebuilt": [each.server.id for each in result.evacuated if has_local_disks(each.server)],
        "stuck": [{"server": each.server.id, "reason": each.reason, "cause": each.cause} for each in result.stuck],
        "hosts_needed": needed.counts if needed else {},
        "despite_more_hosts": needed
        and {"stuck": sorted(needed.still_stuck), "unplaced": list(map(_unplaced_json, needed.still_unplaced))},
        "added": [
            {"host": new.host, "class": new.kind, "like": new.model.node.host, "zone": new.model.zone}
            for new in result.added
        ],
        "usage": usage_json(result.before, result.after),
        "fragmentation": {
            "classes": {each.node_class.name: resources_json(each) for each in result.classes if each.node_class},
            "no_class": unclassed and resources_json(unclassed),
        },
        "notes": [*result.notes, *([] if needed else [f"hosts_needed is not known: {_TOO_LARGE}"])],
    }


def _undecided_json(landing: Landing | Evacuated) -> dict[str, str]:
    return {"undecided": landing.undecided} if landing.undecided else {}


def _unplaced_json(unplaced: Unplaced) -> dict[str, Any]:
    return {"flavor": unplaced.flavor, "count": unplaced.servers, "reason": unplaced.reason, "cause": unplaced.cause}


def write_simulation(page: Page, result: Simulation, source: str, show_all: bool) -> None:
    most = None if show_all else _MOST_ROWS
    page.paragraph((f"Simulation on {source}", "bold"))
    page.paragraph(_verdict(result))
    if result.stuck or result.unplaced:
        _write_hosts_needed(page, result, most)
    if result.scenario.lost_hosts:
        _write_evacuation(page, result, most)
    if result.added:
        page.heading(f"Added: {count(len(result.added), 'host')}")
        _write_rows(page, _new_host_rows(result.added), most)
    if result.booted:
        _write_boots(page, result)
    _write_undecided(page, result, most)
    if result.evacuated or result.added or any(each.landings for each in result.booted):
        page.heading("Use of the hosts that change")
        write_usage_bars(page, result.before, result.after, show_all=show_all)
    _write_fragmentation(page, result.classes, show_all)
    if result.notes:
        page.gap()
    for note in result.notes:
        page.paragraph(note, ("note: ", SEVERITY_STYLES["note"]), hang=2)


def _landings(result: Simulation) -> list[Landing | Evacuated]:
    return [*result.evacuated, *(landing for booted in result.booted for landing in booted.landings)]


def _verdict(result: Simulation) -> Part:
    landings = _landings(result)
    undecided = sum(bool(each.undecided) for each in landings)
    without_place = len(result.stuck) + sum(each.servers for each in result.unplaced)
    caveat = f" For {count(undecided, 'server')}, it is undecided whether the host accepts it." if undecided else ""
    if without_place:
        total = count(without_place + len(landings), "server")
        return f"No place for {without_place:,} of {total}.{caveat}", "bold red"
    if not landings:
        return "No server needs a place.", ""
    subject = {1: "The server", 2: "Both servers"}.get(len(landings), f"All {len(landings):,} servers")
    if undecided:
        return f"{subject} may find a place.{caveat}", "bold yellow"
    return f"{subject} {'finds' if len(landings) == 1 else 'find'} a place.", "bold green"


def _write_rows(page: Page, rows: Sequence[Sequence[Part]], most: int | None) -> None:
    page.table(rows[:most], indent=2)
    _write_hidden_rows(page, len(rows), most)


def _write_hidden_rows(page: Page, rows: int, most: int | None) -> None:
    if most and rows > most:
        page.line((f"and {rows - most:,} more: --all shows them", "dim"), indent=2)


def _write_hosts_needed(page: Page, result: Simulation, most: int | None) -> None:
    needed = result.hosts_needed
    if not needed:
        page.paragraph(f"The number of hosts needed is not known: {_TOO_LARGE}.")
        return
    if needed.hosts:
        page.heading(f"Hosts needed: {len(needed.hosts):,}{' more' if result.added else ''}")
        _write_rows(page, _new_host_rows(needed.hosts), most)
        flags = (word for kind, number in needed.counts.items() for word in ("--add-hosts", f"{kind}={number}"))
        if not most or len(needed.counts) <= most:
            page.line(("to try it, add: ", "green"), shlex.join(flags), indent=2)
    if rows := list(_rows_despite_more_hosts(result, needed)):
        page.heading("More hosts do not help")
        _write_rows(page, rows, most)


def _new_host_rows(hosts: Sequence[NewHost]) -> list[list[Part]]:
    first_of_each = {(new.kind, new.model.zone): new for new in hosts}
    rows: list[list[Part]] = []
    for (kind, zone), number in Counter((new.kind, new.model.zone) for new in hosts).items():
        node, totals = first_of_each[kind, zone].model.node, Counter[str]()
        for provider in providers(node):
            totals.update({name: inventory.total for name, inventory in provider.inventories.items()})
        sizes = ", ".join(f"{name} {format_amount(name, totals[name])}" for name in sorted(totals, reverse=True))
        model = "as declared" if isinstance(node, PlaceholderNode) else f"like {node.host}"
        rows.append([kind, f"{count(number, 'host')} in {zone}", f"{model}: {sizes or 'of unknown size'}"])
    return rows


def _rows_despite_more_hosts(result: Simulation, needed: HostsNeeded) -> Iterator[list[Part]]:
    def why(stuck: NotEvacuated) -> str:
        if stuck.server.zone in result.scenario.lost_zones:
            return f"bound to the lost zone {stuck.server.zone}"
        if stuck.cause == "full" and "same_host" in (stuck.server.hints or {}):
            return "tied by the hint same_host to a host that does not take it"
        return stuck.reason if stuck.cause == "refused" else NO_NEW_HOST_ACCEPTS

    reasons = Counter(why(each) for each in result.stuck if each.server.id in needed.still_stuck)
    for reason, number in reasons.most_common():
        yield [count(number, "stuck server"), reason]
    for each in needed.still_unplaced:
        yield [f"{each.servers:,} of {each.flavor}", each.reason]


def _write_evacuation(page: Page, result: Simulation, most: int | None) -> None:
    scenario = result.scenario
    lost = host_list(scenario.lost_hosts)
    if scenario.lost_zones:
        lost = f"{listing(scenario.lost_zones)} ({count(len(scenario.lost_hosts), 'host')} in all)"
    page.heading(f"Lost {lost}: {count(len(result.evacuated), 'server')} evacuated, {len(result.stuck):,} stuck")
    by_reason = defaultdict(list)
    for each in result.stuck:
        by_reason[each.reason].append(each.server)
    reasons = sorted(by_reason, key=lambda reason: -len(by_reason[reason]))
    for reason in reasons[:most]:
        servers = by_reason[reason]
        page.paragraph(reason, (f"{len(servers):,} stuck: ", "bold red"), indent=2, hang=2)
        for server in servers[: most and 3]:
            page.paragraph(f"{server_label(server)}, {server.flavor.name} on {server.host}", indent=4, hang=2)
        if hidden := len(servers[3:] if most else ()):
            page.line((f"and {hidden:,} more: --all shows them", "dim"), indent=4)
    if hidden := sum(len(by_reason[reason]) for reason in (reasons[most:] if most else ())):
        page.line((f"and {hidden:,} stuck for other reasons: --all shows them", "dim"), indent=2)
    if result.evacuated:
        rows: list[Row] = [
            [
                each.server,
                each.server.flavor.name,
                each.server.host or "",
                each.host + ("?" if each.undecided else ""),
                ("local", "yellow") if has_local_disks(each.server) else "volume",
            ]
            for each in result.evacuated
        ]
        write_server_table(page, rows[:most], ("server", "flavor", "from", "to", "disk"))
        _write_hidden_rows(page, len(rows), most)


def _write_boots(page: Page, result: Simulation) -> None:
    page.heading("Booted")
    rows: list[list[Part]] = []
    for flavor, landings, unplaced in result.booted:
        undecided = sum(bool(landing.undecided) for landing in landings)
        placed = f"{len(landings) - undecided:,}" + (f" + {undecided:,}?" if undecided else "")
        left = (f"{unplaced.servers:,}", "bold red") if unplaced else "0"
        rows.append([flavor, placed, left, host_list(frozenset(landing.host for landing in landings))])
    page.table(rows, ("flavor", "placed", "unplaced", "on"), indent=2, right=(1, 2))
    for each in result.unplaced:
        page.paragraph(each.reason, (f"{each.flavor}: ", "bold red"), indent=2, hang=2)


def _write_undecided(page: Page, result: Simulation, most: int | None) -> None:
    hosts_by_reason = defaultdict(list)
    for landing in _landings(result):
        if landing.undecided:
            hosts_by_reason[landing.undecided].append(landing.host)
    if hosts_by_reason:
        page.heading("Undecided")
        rows = [
            [count(len(hosts), "server"), f"{host_list(frozenset(hosts))}: {reason}"]
            for reason, hosts in hosts_by_reason.items()
        ]
        _write_rows(page, rows, most)


def _write_fragmentation(page: Page, classes: Sequence[ClassCapacity], show_all: bool) -> None:
    """Without `show_all`, a long list keeps the classes in which the largest share is of no use."""

    def unusable_share(capacity: ClassCapacity) -> float:
        return max((each.stranded / each.capacity for each in capacity.resources.values() if each.capacity), default=0)

    classes = [each for each in classes if any(resource.capacity for resource in each.resources.values())]
    worst = sorted(range(len(classes)), key=lambda index: -unusable_share(classes[index]))
    shown = classes if show_all else [classes[index] for index in sorted(worst[: _MOST_ROWS // 2])]
    rows: list[list[Part]] = []
    for capacity in shown:
        label = capacity.node_class.name if capacity.node_class else "no class"
        for name, resource in capacity.resources.items():
            share = f"{resource.stranded / resource.free:.0%}" if resource.stranded else ""
            amounts = [format_amount(name, amount) for amount in (resource.free, resource.stranded)]
            rows.append([label, name, *(amounts if resource.is_complete else ("?", "?")), share])
            label = ""
    if rows:
        page.heading("What is free in the end")
        page.table(rows, ("class", "resource", "free", "no flavor can use", "share"), indent=2, right=(2, 3, 4))
    if hidden := len(classes) - len(shown):
        page.line((f"and {count(hidden, 'class', 'classes')} with less waste: --all shows them", "dim"), indent=2)
