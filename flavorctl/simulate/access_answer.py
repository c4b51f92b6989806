"""Answer `flavorctl access`: the ways onto some nodes, as a row for each project and flavor, and what quotas allow."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import groupby
from typing import Literal, NamedTuple

from flavorctl.access import CloudAccess, WayIn
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.model import Flavor, QuotaDriver, Quotas
from flavorctl.nova.scheduler.tenants import ProjectSet
from flavorctl.simulate.quotas import most_servers, quota_amounts

How = Literal["public", "grant", "image"]
OTHER_PROJECTS = "*"


class RequestOptions(NamedTuple):
    """What a request must have beside its flavor."""

    image_properties: tuple[tuple[str, str], ...] = ()
    volume_backed: bool = False


def options_of(way: WayIn) -> RequestOptions:
    return RequestOptions(tuple(way.image_properties.items()), way.volume_backed)


def how_of(flavor: Flavor, options: RequestOptions) -> How:
    return "image" if options.image_properties else "public" if flavor.public else "grant"


class AccessRows(NamedTuple):
    """Rows that differ only in their project. None stands for every project that no other row of the flavor names."""

    projects: ProjectSet
    flavor: Flavor
    hosts: frozenset[str]
    """It is empty for projects that a public flavor takes nowhere, although it takes the others somewhere."""
    undecided: frozenset[str]
    options: RequestOptions
    quota_allows: bool | None


class QuotaJudge:
    """Tells whose whole quota holds at least one server. Projects with equal limits are judged once."""

    def __init__(self, quotas: Quotas, driver: QuotaDriver | None, nova: int, projects: Collection[str]) -> None:
        """Where the `driver` is not known, unified limits are possible only if Keystone has some."""
        self._quotas, self._nova = quotas, nova
        either: tuple[QuotaDriver, ...] = ("nova", "unified_limits") if quotas.registered else ("nova",)
        self._drivers = (driver,) if driver else either
        first_with: dict[Hashable, str] = {}
        self._alike = {project: first_with.setdefault(self._limits(project), project) for project in projects}
        self._by_limits = cache(self._group_by_limits)

    def split(self, projects: ProjectSet, amounts: Mapping[str, int]) -> dict[bool | None, ProjectSet]:
        """Group the projects by the answer for a server of this size. It is None where the quota is not known."""
        found = defaultdict[bool | None, list[ProjectSet]](list)
        for example, alike in self._by_limits(projects).items():
            found[self._holds(example, amounts) if example else None].append(alike)
        if len(found) == 1:
            return dict.fromkeys(found, projects)
        return {answer: frozenset[str | None]().union(*groups) for answer, groups in found.items()}

    def _limits(self, project: str) -> Hashable:
        own, unified = self._quotas.nova.get(project, {}), self._quotas.limits.get(project, {})
        return tuple(own.items()), tuple(unified.items()), project in self._quotas.hidden

    def _group_by_limits(self, projects: ProjectSet) -> dict[str | None, ProjectSet]:
        groups = defaultdict[str | None, set[str | None]](set)
        for project in projects:
            groups[self._alike.get(project) if project else None].add(project)
        return {example: frozenset(alike) for example, alike in groups.items()}

    def _holds(self, project: str, amounts: Mapping[str, int]) -> bool | None:
        counts = (most_servers(self._quotas, driver, self._nova, project, amounts) for driver in self._drivers)
        answers = {None if number is None else number != 0 for number in counts}
        return answers.pop() if len(answers) == 1 else None


def projects_singled_out(ways: Iterable[WayIn]) -> frozenset[str]:
    """Return the projects that may get a row of their own with some host in it. Only their quotas matter."""
    distinct = {way.projects for way in ways}
    for_all = [projects for projects in distinct if None in projects]
    found = set[str | None]().union(*(projects for projects in distinct if None not in projects))
    if for_all:
        found |= frozenset.union(*for_all) - frozenset.intersection(*for_all)
    return frozenset(project for project in found if project)


@dataclass(frozen=True)
class AccessAnswer:
    access: CloudAccess
    ways: Sequence[WayIn]
    """They are in the order of their flavors' names."""
    quotas: QuotaJudge
    catalog_flavors: Collection[str] | None
    """None if there is no catalog."""
    hosts_by_class: Mapping[str, frozenset[str]] = field(default_factory=dict)

    def in_catalog(self, flavor: Flavor) -> bool | None:
        return None if self.catalog_flavors is None else flavor.name in self.catalog_flavors

    def label(self, project: str | None) -> str:
        if project is None:
            return OTHER_PROJECTS
        label = self._directory.label(project)
        # Keystone allows any name.
        return f"{label}@{self.access.cloud.projects[project].domain}" if label == OTHER_PROJECTS else label

    def rows_by_flavor(self) -> Iterator[list[AccessRows]]:
        """The rows of a project name all of its hosts, so that no reader has to add those of the other projects."""
        group = cache(self._group_by_ways)
        for ways in self._ways_by_flavor():
            by_hosts = defaultdict[tuple[_HostsOfRequest, ...], list[ProjectSet]](list)
            for positions, projects in group(tuple(way.projects for way in ways)).items():
                by_hosts[_join([ways[position] for position in positions])].append(projects)
            yield list(self._rows(ways, by_hosts))

    def without_quota(self) -> dict[str, ProjectSet]:
        """Return each flavor with the projects that were given it or its hosts, and lack the quota for one server."""
        found = {}
        for ways in self._ways_by_flavor():
            by_answer = defaultdict[bool | None, set[str | None]](set)
            by_options = defaultdict[RequestOptions, list[WayIn]](list)
            for way in (way for way in ways if None not in way.projects):
                by_options[options_of(way)].append(way)
            for alike in by_options.values():
                projects = frozenset[str | None]().union(*(way.projects for way in alike))
                for answer, some in self.quotas.split(projects, self._amounts(alike[0])).items():
                    by_answer[answer] |= some
            if refused := by_answer[False] - by_answer[True] - by_answer[None]:
                found[ways[0].flavor.name] = frozenset(refused)
        return found

    @cached_property
    def _directory(self) -> ProjectDirectory:
        return ProjectDirectory(self.access.cloud.projects)

    def _ways_by_flavor(self) -> Iterator[list[WayIn]]:
        return (list(ways) for _, ways in groupby(self.ways, lambda way: way.flavor.name))

    def _amounts(self, way: WayIn) -> Mapping[str, int]:
        return quota_amounts(way.flavor, self.access.resources_of(way))

    def _group_by_ways(self, users: tuple[ProjectSet, ...]) -> dict[tuple[int, ...], ProjectSet]:
        """Group the projects by the positions of the ways that they have. Most flavors have the same `users`."""
        is_for_all = any(None in projects for projects in users)
        positions: dict[str | None, list[int]] = {each: [] for each in self.access.every_project if is_for_all}
        for position, projects in enumerate(users):
            for project in projects:
                positions.setdefault(project, []).append(position)
        groups = defaultdict[tuple[int, ...], set[str | None]](set)
        for project, its_positions in positions.items():
            groups[tuple(its_positions)].add(project)
        return {key: frozenset(projects) for key, projects in groups.items()}

    def _rows(
        self, ways: Sequence[WayIn], by_hosts: Mapping[tuple["_HostsOfRequest", ...], Sequence[ProjectSet]]
    ) -> Iterator[AccessRows]:
        flavor, nowhere = ways[0].flavor, frozenset[str]()
        amounts = {key: self._amounts(way) for key, way in {options_of(way): way for way in ways}.items()}
        for requests, groups in by_hosts.items():
            projects = groups[0].union(*groups[1:]) if groups[1:] else groups[0]
            projects = frozenset({None}) if None in projects else projects
            if not requests:
                yield AccessRows(projects, flavor, nowhere, nowhere, RequestOptions(), None)
            for options, hosts, undecided in requests:
                for answer, some in self.quotas.split(projects, amounts[options]).items():
                    yield AccessRows(some, flavor, hosts, undecided, options, answer)


class _HostsOfRequest(NamedTuple):
    options: RequestOptions
    hosts: frozenset[str]
    undecided: frozenset[str]


def _join(ways: Iterable[WayIn]) -> tuple[_HostsOfRequest, ...]:
    """Join the ways of one flavor that make the same request. They follow each other."""
    joined = []
    for options, group in groupby(ways, options_of):
        first, *others = group
        hosts = first.hosts.union(*(way.hosts for way in others)) if others else first.hosts
        joined.append(_HostsOfRequest(options, hosts, first.undecided.union(*(way.undecided for way in others))))
    return tuple(joined)
