"""Find the place in the catalog that each of a plan's changes comes from."""

from collections.abc import Iterator, Sequence

from flavorctl.catalog.declared import Catalog, Declared
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.findings import Location
from flavorctl.model import Cloud
from flavorctl.nova.metadata import is_tenant_key
from flavorctl.plan.changes import Change, differences

# The catalog's fields that can give rise to a field of a change, where the names differ.
_CATALOG_FIELDS = {
    "hosts": ("hosts", "select"),
    "placement_copy": ("hosts", "select"),
    "projects": ("projects", "access_lists", "retired"),
}


def locate_changes(catalog: Catalog, cloud: Cloud, changes: Sequence[Change]) -> Iterator[tuple[Change, Location]]:
    directory = ProjectDirectory(cloud.projects)
    quotas = {directory.id_of(quota.project): quota.item.key_location for quota in catalog.quotas}
    givers = {trait: each for each in catalog.aggregates.values() for trait in catalog.traits_of(each)}
    for change in changes:
        where = None
        if change.kind in ("flavor", "aggregate"):
            declared = (catalog.flavors if change.kind == "flavor" else catalog.aggregates).get(change.name)
            where = declared and _first_difference(declared, change)
        elif change.kind in ("trait", "provider"):
            traits = [change.name, *(each.field for each in differences(change.before, change.after))]
            where = next((givers[trait].item.key_location for trait in traits if trait in givers), None)
        else:
            where = quotas.get(change.name) or catalog.locate("quotas")
        yield change, where or catalog.locate("version")


def _first_difference(declared: Declared, change: Change) -> Location:
    """A key that a node class generates, or that only the cloud has, is located at its flavor or aggregate."""
    for field, key, _, _ in differences(change.before, change.after) if change.before else ():
        if field in ("extra_specs", "metadata") and not is_tenant_key(str(key)):
            origins = [declared.keys.get(str(key))]
        else:
            names = _CATALOG_FIELDS.get("projects" if field == "metadata" else field, (field,))
            origins = [declared.keys.get(str(key)), *map(declared.fields.get, names)]
        if origin := next((each for each in origins if each and not each.generated), None):
            return origin.item.key_location
    return declared.item.key_location
