"""Write a plan's notes on who can still land on a reserved class once the plan is applied."""

from collections.abc import Iterator, Mapping, Sequence

from flavorctl.access import ReservedClassAccess
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.model import Cloud
from flavorctl.phrases import listing
from flavorctl.plan.changes import Change, FlavorChange


def outside_flavor_notes(
    outside_flavors: Mapping[str, Sequence[str]], desired: Cloud, directory: ProjectDirectory
) -> Iterator[str]:
    """Name the flavors outside the catalog that reach each reserved class, and say who may use them."""
    for node_class, names in outside_flavors.items():
        flavors = [desired.flavors[name] for name in names]
        granted = {directory.label(project) for flavor in flavors for project in flavor.projects}
        users = f"granted to {listing(granted)}" if granted else "for admins only"
        if any(flavor.public for flavor in flavors):
            users = "public"
        yield (
            f"the reserved class {node_class} is reached by {listing(names)} ({users}), outside the catalog; "
            "`plan --check` fails until each is in the catalog, pruned, or named under `unmanaged`"
        )


def revoked_grant_notes(
    change: Change, existing: Cloud, access: ReservedClassAccess, directory: ProjectDirectory
) -> Iterator[str]:
    """For each grant that a change revokes, name the flavors that still take the project to that flavor's class."""
    if not isinstance(change, FlavorChange) or change.before is None:
        return
    revoked = set(change.before.projects).difference(change.after.projects if change.after else ())
    for project in sorted(revoked):
        for node_class in access.classes_reached(existing.flavors[change.name], project):
            if names := access.flavors_by_class(project).get(node_class):
                yield f"{directory.label(project)} can still land on the class {node_class} with {listing(names)}"
