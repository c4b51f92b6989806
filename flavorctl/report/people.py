"""Whom a plan concerns, for a terminal, a pull-request comment and JSON."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from flavorctl.phrases import count, listing, not_shown
from flavorctl.plan.people.values import AccessChange, Direction, People, ProjectGroup, ServersOnHosts, UndecidedBecause
from flavorctl.plan.values import EVERY_PROJECT
from flavorctl.report.diff import MAX_NAMES, MAX_ROWS, host_ranges
from flavorctl.report.page import Page

_REASONS: Mapping[UndecidedBecause, str] = {
    "hosts": "some hosts are undecided",
    "settings": "cloud.scheduler is not declared",
    "members": "only the cloud knows some aggregates' members",
}


class PeopleRow(NamedTuple):
    """Projects with what they gain or lose, or a change with the servers that it concerns."""

    subject: str
    lines: Sequence[tuple[str, str]]
    """Each has a text and a style."""


class _AlikeChanges(NamedTuple):
    projects: ProjectGroup
    change: Direction
    undecided: UndecidedBecause | None
    node_classes: list[str]
    flavors: list[str]


def _alike(changes: Sequence[AccessChange]) -> list[_AlikeChanges]:
    """Join what the same projects gain, and what they lose. Losses come first, and among them those of a class."""
    groups: dict[object, _AlikeChanges] = {}
    for each in changes:
        key = (each.projects, each.change, each.undecided)
        group = groups.setdefault(key, _AlikeChanges(*key, [], []))
        (group.flavors if each.kind == "flavor" else group.node_classes).append(each.name)

    def rank(group: _AlikeChanges) -> tuple[Any, ...]:
        weight = (group.change == "gains", not group.node_classes, group.undecided or "", not group.projects.all_but)
        return *weight, -len(group.projects.names), sorted(group.projects.names)

    return sorted(groups.values(), key=rank)


def people_json(people: People) -> dict[str, Any]:
    certain = [each for each in people.access if not each.undecided]
    flavors = _alike([each for each in certain if each.kind == "flavor"])
    undecided = _alike([each for each in people.access if each.undecided])
    return {
        "access": list(_class_entries([each for each in certain if each.kind == "node_class"], people.all_projects)),
        "flavor_access": [_group_json(group) for group in flavors],
        "undecided_access": [
            _group_json(group) | {"node_classes": group.node_classes, "reason": group.undecided} for group in undecided
        ],
        "servers_on_hosts": people.servers_on_hosts,
        "servers_on_flavors": people.servers_on_flavors,
    }


def _class_entries(changes: Sequence[AccessChange], all_projects: frozenset[str] | None) -> Iterator[dict[str, Any]]:
    """`changes` are sorted by class. "*" stands for every project that no other entry of that class names.

    No entry can say that a project is spared. So where one is, the others are listed by name. Only a comparison of
    catalogs cannot list them, and gives the spared ones under "except".
    """
    for node_class, entries in itertools.groupby(changes, lambda each: each.name):
        of_class = list(entries)
        named = frozenset[str]().union(*(each.projects.names for each in of_class if not each.projects.all_but))
        for each in of_class:
            entry, names = {"node_class": node_class, "change": each.change}, each.projects.names
            if not each.projects.all_but:
                yield from ({"project": _unlike_every_project(name)} | entry for name in sorted(names))
            elif names <= named:
                yield {"project": EVERY_PROJECT} | entry
            elif all_projects is None:
                yield {"project": EVERY_PROJECT, **entry, "except": sorted(names - named)}
            else:
                yield from ({"project": _unlike_every_project(name)} | entry for name in sorted(all_projects - names))


def _unlike_every_project(name: str) -> str:
    """Keystone allows a project to be called *."""
    return "\\*" if name == EVERY_PROJECT else name


def _group_json(group: _AlikeChanges) -> dict[str, Any]:
    names = sorted(map(_unlike_every_project, group.projects.names))
    projects, spared = ([EVERY_PROJECT], names) if group.projects.all_but else (names, [])
    return {"projects": projects, "except": spared, "change": group.change, "flavors": group.flavors}


def access_rows(people: People, show_all: bool = False) -> list[PeopleRow]:
    """On a first apply, each flavor is new and shows its own grants, so only the classes are given."""
    shown = [each for each in people.access if show_all or each.kind == "node_class" or not people.is_first_apply]
    rows: dict[ProjectGroup, list[tuple[str, str]]] = {}
    for group in _alike(shown):
        style = "green" if group.change == "gains" else "yellow"
        for what in _what(people, group, show_all):
            rows.setdefault(group.projects, []).append((f"{_verb(group)} {what}{_why_undecided(group)}", style))
    return [PeopleRow(_who(projects, show_all), lines) for projects, lines in rows.items()]


def access_sentences(people: People, changes: Sequence[AccessChange], adjective: str = "") -> list[tuple[str, str]]:
    """Say each change of access twice: with a few names, and with all."""

    def sentence(group: _AlikeChanges, show_all: bool) -> str:
        what = " and ".join(_what(people, group, show_all, adjective))
        return f"{_who(group.projects, show_all)} {_verb(group)} {what}{_why_undecided(group)}"

    return [(sentence(group, False), sentence(group, True)) for group in _alike(changes)]


def _names(names: Collection[str], show_all: bool) -> str:
    return listing(names, len(names) if show_all or len(names) <= MAX_NAMES else 3)


def _who(projects: ProjectGroup, show_all: bool) -> str:
    if not projects.all_but:
        return _names(projects.names, show_all)
    return f"every project but {_names(projects.names, show_all)}" if projects.names else "every project"


def _verb(group: _AlikeChanges) -> str:
    is_plural = len(group.projects.names) > 1 and not group.projects.all_but
    return f"may {group.change[:-1]}" if group.undecided else group.change[:-1] if is_plural else group.change


def _what(people: People, group: _AlikeChanges, show_all: bool, adjective: str = "") -> Iterator[str]:
    remarks = {} if people.is_first_apply else people.class_remarks
    classes = [f"{name} ({remarks[name]})" if name in remarks else name for name in group.node_classes]
    for names, singular, plural in ((classes, "class", "classes"), (group.flavors, "flavor", "flavors")):
        if names:
            yield f"the {adjective}{plural if names[1:] else singular} {_names(names, show_all)}"


def _why_undecided(group: _AlikeChanges) -> str:
    return f" ({_REASONS[group.undecided]})" if group.undecided else ""


def server_rows(people: People, show_all: bool = False) -> list[PeopleRow]:
    """The changes that concern most servers come first. Only `show_all` gives those that concern none."""
    if people.all_projects is None:  # A comparison of catalogs has a note that it knows no servers.
        return []
    counted = [(_class_move(each, show_all), each.projects) for each in people.servers_on_hosts]
    counted += [(f"flavor {each.flavor} is {each.change}", each.projects) for each in people.servers_on_flavors]
    if not show_all and any(projects is None for _, projects in counted):
        hosts = {host for each in people.servers_on_hosts for host in each.hosts}
        flavors = [each.flavor for each in people.servers_on_flavors]
        places = [host_ranges(hosts)] if hosts else []
        places += [f"{'flavors' if flavors[1:] else 'flavor'} {listing(flavors)}"] if flavors else []
        counted = [(f"on {', and on '.join(places)}", None)]
    counted.sort(key=lambda entry: -sum((entry[1] or {}).values()))
    return [
        PeopleRow(subject, [(_server_counts(projects, show_all), "yellow" if projects else "dim")])
        for subject, projects in counted
        if show_all or projects != {}
    ]


def _class_move(move: ServersOnHosts, show_all: bool) -> str:
    hosts = host_ranges(move.hosts, len(move.hosts)) if show_all else host_ranges(move.hosts)
    old, new = (" and ".join(names) or "no class" for names in (move.classes_before, move.classes_after))
    return f"hosts {hosts} go from {old} to {new}" if move.hosts[1:] else f"host {hosts} goes from {old} to {new}"


def _server_counts(projects: Mapping[str, int] | None, show_all: bool) -> str:
    if projects is None:
        return "unknown, as the snapshot lacks servers"
    if not projects:
        return "no servers"
    shown = list(projects.items())[: None if show_all else MAX_NAMES]
    parts = [f"{number:,} of {project}" for project, number in shown]
    total = sum(projects.values())
    if others := len(projects) - len(shown):
        parts.append(f"{total - sum(number for _, number in shown):,} of {count(others, 'other project')}")
    return (
        f"{count(total, 'server')}: {', '.join(parts)}" if parts[1:] else f"{count(total, 'server')} of {shown[0][0]}"
    )


def write_people(page: Page, people: People, show_all: bool) -> None:
    for title, rows in (("Access", access_rows(people, show_all)), ("Running servers", server_rows(people, show_all))):
        if rows:
            page.heading(title)
        shown = rows if show_all else rows[:MAX_ROWS]
        for subject, lines in shown:
            page.paragraph(subject, indent=2)
            for line in lines:
                page.paragraph(line, indent=4, hang=2)
        if hidden := len(rows) - len(shown):
            page.line((not_shown(f"{hidden:,} more"), "dim"), indent=2)
