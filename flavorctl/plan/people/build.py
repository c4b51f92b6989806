"""Work out whom a set of changes concerns."""

from collections.abc import Iterator, Sequence

from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.model import Cloud
from flavorctl.plan.assumptions import clouds_before_and_after
from flavorctl.plan.changes import Change, FlavorChange
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.effect import affected_flavors, changes_hosts
from flavorctl.plan.people.access import access_changes
from flavorctl.plan.people.classes import match_classes
from flavorctl.plan.people.reserved_hosts import certain_reservations, opened_hosts, reserved_classes
from flavorctl.plan.people.servers import servers_on_flavors, servers_on_hosts
from flavorctl.plan.people.values import AccessChange, People, ProjectGroup


def people_concerned(declarations: Declarations, changes: Sequence[Change], existing: Cloud, desired: Cloud) -> People:
    """`existing` has its servers if the changes need them and they could be read."""
    flavors = affected_flavors(changes, existing, desired)
    if not (flavors or changes_hosts(changes)):
        return People()
    before, after = clouds_before_and_after(declarations, existing, desired)
    classes = match_classes(declarations.node_classes, before, after)
    reservations = certain_reservations(declarations, before, after)
    return People(
        access=tuple(access_changes(flavors, classes, before, after, declarations.scheduler)),
        servers_on_hosts=tuple(servers_on_hosts(classes, existing)),
        servers_on_flavors=tuple(servers_on_flavors(changes, declarations.retired, existing)),
        class_remarks={name: each.remark for name, each in classes.items() if each.remark},
        all_projects=frozenset(map(ProjectDirectory(existing.projects).label, existing.projects)),
        is_first_apply=not existing.flavors,
        reserved_classes=reserved_classes(reservations, classes),
        opened_hosts=tuple(opened_hosts(reservations, declarations, before, after)),
    )


def revoked_grants(changes: Sequence[Change], existing: Cloud) -> Iterator[AccessChange]:
    """The losses of access that the changes show by themselves, without asking the scheduler."""
    directory = ProjectDirectory(existing.projects)
    for change in changes:
        if isinstance(change, FlavorChange) and change.before and change.after and not change.after.public:
            had = ProjectGroup(frozenset(map(directory.label, change.before.projects)))
            has = ProjectGroup(frozenset(map(directory.label, change.after.projects)))
            if lost := ~has if change.before.public else had & ~has:
                yield AccessChange("flavor", change.name, "loses", lost)
