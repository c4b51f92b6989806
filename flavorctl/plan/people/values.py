"""Whom a plan concerns. Projects are given by name, as name@domain where two share one, or by id if they have none."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Direction = Literal["gains", "loses"]
UndecidedBecause = Literal["hosts", "settings", "members"]
"""What is not known: whether some hosts accept a flavor, the scheduler's settings, or an aggregate's members."""


@dataclass(frozen=True, slots=True)
class ProjectGroup:
    names: frozenset[str] = frozenset()
    all_but: bool = False
    """The group is every project except the named ones, and so includes those that are yet to be created."""

    def __bool__(self) -> bool:
        return self.all_but or bool(self.names)

    def __invert__(self) -> "ProjectGroup":
        return ProjectGroup(self.names, not self.all_but)

    def __and__(self, other: "ProjectGroup") -> "ProjectGroup":
        if self.all_but and other.all_but:
            return ProjectGroup(self.names | other.names, all_but=True)
        listed, rest = (other, self) if self.all_but else (self, other)
        return ProjectGroup(listed.names - rest.names if rest.all_but else listed.names & rest.names)

    def __or__(self, other: "ProjectGroup") -> "ProjectGroup":
        return ~(~self & ~other)


@dataclass(frozen=True, slots=True)
class AccessChange:
    """Some projects gain or lose one node class or one flavor."""

    kind: Literal["node_class", "flavor"]
    name: str
    change: Direction
    projects: ProjectGroup
    undecided: UndecidedBecause | None = None
    """None if the change is certain."""


@dataclass(frozen=True, slots=True)
class ServersOnFlavor:
    flavor: str
    change: Literal["replaced", "retired", "deleted"]
    projects: Mapping[str, int] | None
    """The number of each project's servers. None if the servers are not known."""


@dataclass(frozen=True, slots=True)
class ServersOnHosts:
    """Hosts that leave the same node classes and join the same ones."""

    hosts: tuple[str, ...]
    classes_before: tuple[str, ...]
    classes_after: tuple[str, ...]
    projects: Mapping[str, int] | None
    """The number of each project's servers. None if the servers are not known."""


@dataclass(frozen=True, slots=True)
class OpenedHosts:
    """Reserved hosts that stop being reserved, or that admit further projects."""

    hosts: tuple[str, ...]
    source: str
    """Names what reserved them: "the class gpu"."""
    projects: tuple[str, ...] = ()
    """The further projects. It is empty if the reservation ends."""


@dataclass(frozen=True, slots=True)
class People:
    access: tuple[AccessChange, ...] = ()
    servers_on_hosts: tuple[ServersOnHosts, ...] = ()
    servers_on_flavors: tuple[ServersOnFlavor, ...] = ()
    class_remarks: Mapping[str, str] = field(default_factory=dict)
    """For each class that is new, renamed or removed, the words that say so."""
    all_projects: frozenset[str] | None = None
    """None if no cloud was read."""
    is_first_apply: bool = False
    """The cloud has no flavors yet."""
    reserved_classes: frozenset[str] = frozenset()
    """The classes whose hosts are all reserved before the plan."""
    opened_hosts: tuple[OpenedHosts, ...] = ()
