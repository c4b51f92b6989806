"""Compare two clouds: which hosts a flavor gains and loses, and which projects are newly let onto hosts."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from flavorctl.model import Flavor
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.outcome import Outcome


class HostChange(NamedTuple):
    """The hosts whose answer to a request changes. The model can accept a host, reject it, or leave it undecided."""

    gained: frozenset[str]
    """These were rejected, and are now accepted."""
    lost: frozenset[str]
    """These were accepted or undecided, and are now rejected."""
    possibly_gained: frozenset[str]
    """These went from rejected to undecided, or from undecided to accepted."""
    possibly_lost: frozenset[str]
    """These were accepted, and are now undecided."""

    @property
    def changed(self) -> frozenset[str]:
        return self.gained | self.lost | self.possibly_gained | self.possibly_lost


def compare_hosts(before: Outcome, after: Outcome) -> HostChange:
    newly_accepted, newly_possible = after.hosts - before.hosts, after.possible_hosts - before.possible_hosts
    lost = before.possible_hosts - after.possible_hosts
    return HostChange(
        gained=newly_accepted & newly_possible,
        lost=lost,
        possibly_gained=newly_accepted ^ newly_possible,
        possibly_lost=before.hosts - after.hosts - lost,
    )


def flavors_with_changed_hosts(before: Scheduler, after: Scheduler) -> Iterator[tuple[str, HostChange]]:
    """Yield each flavor that both clouds have and whose hosts differ between them, in the order of their names."""
    compare = cache(compare_hosts)  # Many flavors get the same pair of outcomes.
    for name in sorted(before.cloud.flavors.keys() & after.cloud.flavors.keys()):
        change = compare(before.reach(before.cloud.flavors[name]), after.reach(after.cloud.flavors[name]))
        if any(change):
            yield name, change


class NewAccess(NamedTuple):
    """Grants and tenant keys newly let a project use a flavor on some hosts, provided that the flavor fits them."""

    project: str | None
    """None stands for every project that no aggregate names."""
    hosts: frozenset[str]


class ProjectComparison:
    """Compares what the grants and tenant keys of two clouds allow each project."""

    def __init__(self, before: Scheduler, after: Scheduler) -> None:
        self._before, self._after = before, after
        self._hosts_opened_to = cache(lambda project: after.hosts_open_to(project) - before.hosts_open_to(project))

    def new_access(self, old: Flavor, new: Flavor) -> tuple[NewAccess, ...]:
        if old.public and new.public:
            return self._new_access_with_public_flavors
        users: Sequence[str | None] = self._all_projects if new.public else sorted(new.projects)
        return self._new_access_of(users, old_users=users if old.public else old.projects)

    @cached_property
    def _all_projects(self) -> list[str | None]:
        return [None, *sorted(self._before.named_projects | self._after.named_projects)]

    @cached_property
    def _new_access_with_public_flavors(self) -> tuple[NewAccess, ...]:
        return self._new_access_of(self._all_projects, old_users=frozenset(self._all_projects))

    def _new_access_of(self, users: Sequence[str | None], old_users: Collection[str | None]) -> tuple[NewAccess, ...]:
        found = []
        for project in users:
            # For a project that could not use the flavor before, every host that is open to it is new.
            hosts = self._hosts_opened_to(project) if project in old_users else self._after.hosts_open_to(project)
            if hosts:
                found.append(NewAccess(project, hosts))
        return tuple(found)
