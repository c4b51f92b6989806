"""What a plan says of a rename, and the rename that it refuses."""

from collections.abc import Iterator, Sequence

from flavorctl.catalog.declared import Catalog
from flavorctl.findings import Finding, Problem
from flavorctl.model import Cloud
from flavorctl.phrases import listing
from flavorctl.plan.changes import Change, FlavorChange
from flavorctl.rules.changes import TURNS_PUBLIC


def rename_notes(change: Change, catalog: Catalog, existing: Cloud) -> Iterator[str]:
    if not isinstance(change, FlavorChange):
        return
    if new_name := catalog.new_names.get(change.name):
        yield f"renamed to {new_name}, and retired: it keeps its id and its servers"
    elif change.action == "create" and change.name in catalog.flavors:
        for old_name in catalog.flavors[change.name].renamed_from:
            yield f"renamed from {old_name}" + (
                "" if old_name in existing.flavors else ", which is not there to retire"
            )


def renames_turning_public(catalog: Catalog, changes: Sequence[Change], existing: Cloud) -> Iterator[Finding]:
    """A line that is lost while a private flavor's entry is rewritten must not open the flavor to everyone.

    An old flavor without grants proves nothing: it may be a public one that an interrupted apply has retired.
    """
    for change in changes:
        declared = catalog.flavors.get(change.name) if isinstance(change, FlavorChange) else None
        if declared and change.action == "create" and declared.flavor.public and "public" not in declared.fields:
            old_flavors = [existing.flavors[name] for name in declared.renamed_from if name in existing.flavors]
            if any(flavor.projects for flavor in old_flavors) and not any(flavor.public for flavor in old_flavors):
                names = listing(flavor.name for flavor in old_flavors)
                message = f"it is private in the cloud as {names}, and would become public"
                yield declared.finding(Problem(TURNS_PUBLIC, message))


def notes_on_unseen_renames(old: Catalog, new: Catalog) -> Iterator[str]:
    """The old names of which a comparison of two catalogs cannot tell whether the cloud has them."""
    if names := [name for name in new.new_names if not old.names_flavor(name)]:
        yield f"NEW has {listing(names)} in renamed_from and OLD does not declare it: apply retires it if it exists"
    if names := [name for name in old.new_names if name in new.flavors]:
        yield f"OLD has {listing(names)} in renamed_from, so the cloud may have it retired: apply then changes that one"
    if names := [name for name in old.new_names if not new.names_flavor(name)]:
        yield f"only OLD has {listing(names)} in renamed_from: if it exists, --prune or --prune-removed deletes it"
