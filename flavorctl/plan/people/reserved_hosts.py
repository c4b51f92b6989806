"""Find the reserved hosts that a plan opens, whether or not the catalog says that it is meant.

The guards refuse only the openings that may be an accident. A reviewer must see the others too.
"""

from collections.abc import Iterator, Mapping, Sequence

from flavorctl.access import exclusive_hosts
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.model import Cloud
from flavorctl.nova.metadata import listed_projects
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.guards.reservations import Reservation, find_reservations
from flavorctl.plan.people.classes import MatchedClass
from flavorctl.plan.people.values import OpenedHosts


def certain_reservations(declarations: Declarations, before: Cloud, after: Cloud) -> list[Reservation]:
    """That flavors exclude some hosts counts only for a class that is exclusive, or that says it no longer is."""
    return [
        each
        for each in find_reservations(declarations, before, after)
        if each.kind != "exclusion"
        or (each.node_class and (each.node_class.exclusive or each.node_class.said_not_exclusive))
    ]


def reserved_classes(reservations: Sequence[Reservation], classes: Mapping[str, MatchedClass]) -> frozenset[str]:
    reserved = frozenset[str]().union(*(each.hosts for each in reservations))
    return frozenset(
        name for name, each in classes.items() if each.before and all(node.host in reserved for node in each.before)
    )


def opened_hosts(
    reservations: Sequence[Reservation], declarations: Declarations, before: Cloud, after: Cloud
) -> Iterator[OpenedHosts]:
    """Each host is given under the first reservation that it loses, because one edit often ends several."""
    still_exclusive, given = exclusive_hosts(declarations.node_classes, after), set[str]()
    for each in reservations:
        if hosts := each.released_hosts - given - (set() if each.kind == "projects" else still_exclusive):
            given |= hosts
            yield OpenedHosts(tuple(sorted(hosts)), each.source)
        # That a project gains a class is among the changes of access. An aggregate of no class has no such entry.
        if each.kind == "projects" and not each.node_class and each.aggregate and each.aggregate in after.aggregates:
            old, new = (end.aggregates[each.aggregate] for end in (before, after))
            admitted = listed_projects(new.metadata.items()) - listed_projects(old.metadata.items())
            if admitted and (hosts := old.hosts & new.hosts):
                names = map(ProjectDirectory(after.projects).label, admitted)
                yield OpenedHosts(tuple(sorted(hosts)), each.source, tuple(sorted(names)))
