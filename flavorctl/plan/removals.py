"""Work out what `--prune-removed` deletes: what the catalog named at an earlier revision, and no longer names."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog, matches_any
from flavorctl.catalog.desired import Removed
from flavorctl.catalog.expected_cloud import check_expected
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.errors import RefusedError
from flavorctl.model import Cloud
from flavorctl.phrases import listing
from flavorctl.plan.state import needs_replacing


class EarlierCatalog(NamedTuple):
    revision: str
    catalog: Catalog | None
    """None if the revision has no catalog at that path."""
    has_errors: bool = False


def removed_since(earlier: EarlierCatalog, catalog: Catalog, existing: Cloud) -> tuple[Removed, list[str]]:
    """Return what to prune, and notes for the plan. What the earlier catalog left to others was never its own."""
    revision, old = earlier.revision, earlier.catalog
    if old is None:
        return Removed(), [f"{revision} has no catalog at this path, so nothing is pruned"]
    try:
        check_expected(old, existing.auth_url, existing.region)
    except RefusedError:
        return Removed(), [
            f"by its cloud.expect, the catalog at {revision} was for another cloud, so nothing is pruned"
        ]
    flavors = {
        name
        for name in (*old.flavors, *old.new_names)
        if not (catalog.names_flavor(name) or matches_any(name, old.unmanaged.flavors))
    }
    aggregates = old.aggregates.keys() - catalog.aggregates.keys()
    traits = (name for name in old.host_traits.keys() - catalog.host_traits.keys() if name.startswith("CUSTOM_"))
    made_otherwise = {name for name in flavors & existing.flavors.keys() if not _made_by(old, name, existing)}
    removed = Removed(
        frozenset(flavors - made_otherwise),
        frozenset(name for name in aggregates if not matches_any(name, old.unmanaged.aggregates)),
        frozenset(name for name in traits if not matches_any(name, old.unmanaged.traits)),
    )
    notes = list(_notes_on_quotas(revision, old, catalog, existing))
    if made_otherwise:
        notes.append(
            f"these flavors are not pruned, as their id, sizes or visibility are not those of {revision}: "
            + listing(made_otherwise)
        )
    if earlier.has_errors:
        notes.append(
            f"the catalog at {revision} has errors, so it may never have been applied: only the names that could be "
            "read there are pruned, and an older revision may name more"
        )
    return removed, notes


def _made_by(old: Catalog, name: str, existing: Cloud) -> bool:
    """Nova cannot change these fields of a flavor, so one that differs in them was not made from that catalog."""
    live = existing.flavors[name]
    if name in old.new_names:  # Of an old name, a catalog says only that it is retired.
        return not (live.public or live.projects)
    declared = old.flavors[name].flavor
    return not needs_replacing(live, replace(declared, id=declared.id or live.id))


def _notes_on_quotas(revision: str, old: Catalog, catalog: Catalog, existing: Cloud) -> Iterator[str]:
    directory = ProjectDirectory(existing.projects)
    were_set, are_set = (
        {(directory.id_of(quota.project), name) for quota in each.quotas for name in (*quota.limits, *quota.resources)}
        for each in (old, catalog)
    )
    if dropped := [f"{name} of {directory.label(project)}" for project, name in were_set - are_set]:
        yield (
            f"the quotas that {revision} set and this catalog does not ({listing(dropped)}) stay as they are, "
            "since only the record of that apply knows what they were before"
        )
