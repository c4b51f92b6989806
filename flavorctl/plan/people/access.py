"""Find the projects that gain or lose a node class or a flavor between two clouds.

A project has a flavor if it may use the flavor and some host accepts it. It has a class if any flavor, with any image,
takes it onto one of the class's hosts. Sets of projects are bit sets, so the work does not grow with their number.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, reduce
from operator import and_, or_
from typing import Literal, NamedTuple

from flavorctl.access import CloudAccess
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.model import Cloud, Flavor
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.plan.assumptions import likely_configs
from flavorctl.plan.people.classes import MatchedClass
from flavorctl.plan.people.values import AccessChange, Direction, ProjectGroup, UndecidedBecause

_Subject = tuple[Literal["node_class", "flavor"], str]


class _ProjectBits:
    """Gives each project a bit when it is first seen. A negative number holds every project that has none yet."""

    def __init__(self, directory: ProjectDirectory) -> None:
        self._directory = directory
        self._positions: dict[str, int] = {}
        self._labels: list[str] = []
        self.of = cache(self._bits_of)
        self.group = cache(self._group_of)

    def _bits_of(self, projects: frozenset[str | None]) -> int:
        bits = 0
        for project in filter(None, projects):
            if project not in self._positions:
                self._positions[project] = len(self._labels)
                self._labels.append(self._directory.label(project))
            bits |= 1 << self._positions[project]
        return bits

    def _group_of(self, bits: int) -> ProjectGroup:
        digits = reversed(f"{~bits if bits < 0 else bits:b}")
        names = frozenset(label for label, digit in zip(self._labels, digits, strict=False) if digit == "1")
        return ProjectGroup(names, all_but=bits < 0)


class _Projects(NamedTuple):
    """The projects of which something is true. `possible` includes `certain`."""

    certain: int = 0
    possible: int = 0

    def joined(self, other: "_Projects") -> "_Projects":
        return _Projects(self.certain | other.certain, self.possible | other.possible)

    def without(self, other: "_Projects") -> "_Projects":
        """A project that is undecided in both is left out, as nothing is known to differ for it."""
        possible = self.possible & ~other.possible | self.certain & ~other.certain
        return _Projects(self.certain & ~other.possible, possible)


_NOBODY = _Projects()


class _Holders:
    """Says which projects have each flavor and each class, in one cloud under one configuration."""

    def __init__(
        self,
        cloud: Cloud,
        config: SchedulerConfig,
        classes: Mapping[str, MatchedClass],
        bits: _ProjectBits,
        is_after: bool,
    ) -> None:
        self._cloud, self._classes, self._bits = cloud, classes, bits
        self._access = CloudAccess(cloud, config)
        self._unnamed = ~bits.of(self._access.every_project)
        # A new or removed class has the same hosts at both ends, so that it shows who is shut out of them or let in.
        self._hosts = {
            name: frozenset(
                node.host for node in (each.after if each.is_new or (is_after and not each.is_removed) else each.before)
            )
            for name, each in classes.items()
        }

    def with_flavors(self, names: Iterable[str]) -> dict[_Subject, _Projects]:
        """Return who has each of these flavors, and who has each class by way of them."""
        found: dict[_Subject, _Projects] = {}
        for name in self._cloud.flavors.keys() & names:
            for way in self._access.with_flavor(name):
                projects = self._bits.of(way.projects) | (self._unnamed if None in way.projects else 0)
                accepting = way.hosts - way.undecided if way.undecided else way.hosts
                reached: dict[_Subject, bool] = {("flavor", name): bool(accepting)}
                for node_class, hosts in self._hosts.items():
                    if not hosts.isdisjoint(way.hosts) and _suits(way.flavor, self._classes[node_class]):
                        reached["node_class", node_class] = not hosts.isdisjoint(accepting)
                for subject, is_certain in reached.items():
                    these = _Projects(projects if is_certain else 0, projects)
                    found[subject] = found.get(subject, _NOBODY).joined(these)
        return found

    def allowed(self, name: str) -> int:
        """Return the projects that may use a flavor, whether or not a host accepts it."""
        flavor = self._cloud.flavors.get(name)
        return 0 if flavor is None else -1 if flavor.public else self._bits.of(flavor.projects)


def _suits(flavor: Flavor, node_class: MatchedClass) -> bool:
    """One Ironic service may manage machines of several classes, so reaching that host is not enough."""
    return node_class.resource_class is None or any(
        key.startswith("resources") and key.endswith(f":{node_class.resource_class}") and value != "0"
        for key, value in flavor.extra_specs.items()
    )


def access_changes(
    flavors: Collection[str],
    classes: Mapping[str, MatchedClass],
    before: Cloud,
    after: Cloud,
    config: SchedulerConfig,
    config_before: SchedulerConfig | None = None,
) -> Iterator[AccessChange]:
    """`flavors` are those whose hosts or projects may differ. A change is certain if each likely setting agrees."""
    bits = _ProjectBits(ProjectDirectory(after.projects))
    answers = [
        _compare(
            flavors,
            after.flavors.keys() - flavors,
            classes,
            _Holders(before, config_before or likely, classes, bits, is_after=False),
            _Holders(after, likely, classes, bits, is_after=True),
        )
        for likely in likely_configs(config, before, after)
    ]
    for key in sorted({key for answer in answers for key in answer}):
        (kind, name), direction = key
        for undecided, projects in _by_certainty([answer.get(key, _NOBODY) for answer in answers]).items():
            if projects:
                yield AccessChange(kind, name, direction, bits.group(projects), undecided)


def _compare(
    changed: Collection[str],
    unchanged: Collection[str],
    classes: Mapping[str, MatchedClass],
    old: _Holders,
    new: _Holders,
) -> dict[tuple[_Subject, Direction], _Projects]:
    had, has = old.with_flavors(changed), new.with_flavors(changed)
    subjects = had.keys() | has.keys()
    # The other flavors matter only as further ways onto a class, so most plans never judge them.
    concerns_a_class = any(had.get(each) != has.get(each) for each in subjects if each[0] == "node_class")
    kept = new.with_flavors(unchanged) if concerns_a_class else {}
    found: dict[tuple[_Subject, Direction], _Projects] = {}
    for subject in subjects:
        kind, name = subject
        first, second = (end.get(subject, _NOBODY).joined(kept.get(subject, _NOBODY)) for end in (had, has))
        gained, lost = second.without(first), first.without(second)
        if kind == "flavor":  # The loss of a grant is certain, whatever the hosts would say.
            lost = lost._replace(certain=lost.certain | lost.possible & ~new.allowed(name))
        elif classes[name].is_new:
            gained = second
        found[subject, "gains"], found[subject, "loses"] = gained, lost
    return found


def _by_certainty(answers: Sequence[_Projects]) -> dict[UndecidedBecause | None, int]:
    """`answers` has one entry for each likely configuration."""
    certain = reduce(and_, (each.certain for each in answers))
    possible = [each.possible for each in answers]
    under_all, under_any = reduce(and_, possible), reduce(or_, possible)
    return {None: certain, "hosts": under_all & ~certain, "settings": under_any & ~under_all}
