"""Which projects a plan lets onto hosts, and which flavors take projects onto reserved classes past the catalog."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from flavorctl.catalog.declared import Catalog, matches
from flavorctl.catalog.nodes import class_hosts
from flavorctl.catalog.projects import Directory
from flavorctl.model import Cloud, Flavor
from flavorctl.nova.request import BootRequest
from flavorctl.nova.resizing import may_use
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.phrases import listing
from flavorctl.plan.assumptions import in_service, likely_configs, possible_hosts
from flavorctl.plan.values import EVERY_PROJECT, Change

Admissions = tuple[tuple[str, frozenset[str]], ...]
"""Project ids, or EVERY_PROJECT, each with some hosts."""


class NewAdmissions:
    """The hosts that grants and tenant keys newly let each project use a flavor on, wherever the flavor fits."""

    def __init__(self, before: Scheduler, after: Scheduler) -> None:
        self._before, self._after = before, after
        self._widened: dict[str | None, frozenset[str]] = {}

    def of(self, old: Flavor, new: Flavor) -> Admissions:
        if old.public and new.public:
            return self._of_public_flavors
        users: Sequence[str | None] = self._everyone if new.public else sorted(new.projects)
        return self._admissions(users, had_access=users if old.public else old.projects)

    @cached_property
    def _everyone(self) -> list[str | None]:
        return [None, *sorted(self._before.named_projects | self._after.named_projects)]

    @cached_property
    def _of_public_flavors(self) -> Admissions:
        return self._admissions(self._everyone, had_access=frozenset(self._everyone))

    def _admissions(self, users: Sequence[str | None], had_access: Collection[str | None]) -> Admissions:
        found = []
        for project in users:
            if project not in self._widened:
                self._widened[project] = self._after.hosts_open_to(project) - self._before.hosts_open_to(project)
            if hosts := self._widened[project] if project in had_access else self._after.hosts_open_to(project):
                found.append((project or EVERY_PROJECT, hosts))
        return tuple(found)


class ReservedClasses:
    """The exclusive classes and those kept for projects, as they will be once the plan is applied."""

    def __init__(self, catalog: Catalog, desired: Cloud) -> None:
        self._catalog, self._desired = catalog, desired
        self._directory = Directory(desired.projects)
        self._ways: dict[str, dict[str, list[str]]] = {}

    @cached_property
    def _hosts(self) -> dict[str, frozenset[str]]:
        classes, aggregates = self._catalog.node_classes, self._catalog.aggregates
        reserved = [name for name, each in classes.items() if each.exclusive or aggregates[each.aggregate].projects]
        members = class_hosts(self._catalog, self._desired) if reserved else {}
        return {name: members[name] for name in reserved}

    @cached_property
    def _scheduler(self) -> Scheduler:
        config = likely_configs(self._catalog.scheduler, self._desired)[0]
        # A boot can name any zone, so the default one keeps nobody out.
        return Scheduler(in_service(self._desired), replace(config, default_schedule_zone=None), any_project=True)

    def _reached(self, flavor: Flavor, project: str | None = None) -> list[str]:
        if not self._hosts or not (flavor.public or flavor.projects):
            return []
        hosts = possible_hosts(self._scheduler.place(BootRequest(flavor, project)))
        return [name for name, members in self._hosts.items() if not members.isdisjoint(hosts)]

    def outside_flavors(self) -> dict[str, tuple[str, ...]]:
        """For each class, the flavors that reach it although neither the catalog nor `unmanaged` names them."""
        found: dict[str, list[str]] = {}
        for name, flavor in sorted(self._desired.flavors.items()):
            if name not in self._catalog.flavors and not matches(name, self._catalog.unmanaged.flavors):
                for node_class in self._reached(flavor):
                    found.setdefault(node_class, []).append(name)
        return {node_class: tuple(names) for node_class, names in sorted(found.items())}

    def outside_notes(self, outside_flavors: Mapping[str, Sequence[str]]) -> Iterator[str]:
        for node_class, names in outside_flavors.items():
            flavors = [self._desired.flavors[name] for name in names]
            granted = {self._directory.label(project) for flavor in flavors for project in flavor.projects}
            users = "public" if any(flavor.public for flavor in flavors) else f"granted to {listing(granted)}"
            yield (
                f"the reserved class {node_class} is reached by {listing(names)} ({users}), outside the catalog; "
                "`plan --check` fails until each is in the catalog, pruned, or named under `unmanaged`"
            )

    def remaining_ways(self, change: Change, existing: Cloud) -> Iterator[str]:
        """For each grant that a change revokes, the flavors that still take the project to that flavor's class."""
        if change.kind != "flavor" or change.before is None:
            return
        for project in sorted(set(change.before["projects"]) - set((change.after or {}).get("projects", ()))):
            for node_class in self._reached(existing.flavors[change.name], project):
                if names := self._ways_in(project).get(node_class):
                    who = self._directory.label(project)
                    yield f"{who} can still land on the class {node_class} with {listing(names)}"

    def _ways_in(self, project: str) -> Mapping[str, Sequence[str]]:
        if project not in self._ways:
            self._ways[project] = {}
            for flavor in self._flavors_that_reach_one:
                for node_class in self._reached(flavor, project) if may_use(flavor, project) else ():
                    self._ways[project].setdefault(node_class, []).append(flavor.name)
        return self._ways[project]

    @cached_property
    def _flavors_that_reach_one(self) -> list[Flavor]:
        return [flavor for flavor in self._desired.flavors.values() if self._reached(flavor)]
