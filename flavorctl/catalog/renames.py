"""Read `renamed_from`, and retire the old names on a cloud.

Nova cannot rename a flavor. So the new name is a new flavor, and the old flavor stays as the cloud has it, except that
no project can boot it any more. The catalog says nothing else about it, and never creates it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from flavorctl.catalog.declared import Catalog, DeclaredFlavor, Unmanaged, matches_any
from flavorctl.catalog.other_services import owning_service
from flavorctl.catalog.value_reader import ValueReader
from flavorctl.findings import Finding, Problem, finding
from flavorctl.model import Cloud, Flavor
from flavorctl.nova.names import fold
from flavorctl.rules.retirement import INVALID_RENAME


def read_old_names(flavors: Mapping[str, DeclaredFlavor], unmanaged: Unmanaged, reader: ValueReader) -> dict[str, str]:
    """Return each old name with its new one. A name that cannot be retired is reported and left out."""
    claims = [(old, declared) for declared in flavors.values() for old in declared.renamed_from]
    declared_names = {fold(name): name for name in flavors} if claims else {}
    first_claims: dict[str, DeclaredFlavor] = {}
    new_names = {}
    for old, declared in claims:
        first = first_claims.setdefault(fold(old), declared)
        if fault := _why_it_cannot_be_retired(old, declared.name, declared_names.get(fold(old)), unmanaged):
            reader.findings.append(_finding(declared, *fault))
        elif first is not declared:
            reader.findings.append(_claimed_twice(old, first, declared))
        else:
            new_names[old] = declared.name
    return new_names


def _finding(declared: DeclaredFlavor, message: str, fix: str, field: str = "renamed_from") -> Finding:
    return declared.finding(Problem(INVALID_RENAME, message, fix, field, "field"))


def _why_it_cannot_be_retired(
    old: str, new: str, declared_as: str | None, unmanaged: Unmanaged
) -> tuple[str, str] | None:
    """Return the message and the fix. `declared_as` is the catalog's flavor that has the old name, to MySQL."""
    if old == new:
        return "renamed_from gives its own name", "give the name that it had before, or remove renamed_from"
    if declared_as == new:
        message = f"its old name {old} is the same as its new one to MySQL, so Nova cannot hold both"
        return message, "remove renamed_from, and delete the old flavor with --prune or --prune-removed"
    if declared_as:
        spelling = "" if declared_as == old else f" as {declared_as}, which is the same name to MySQL"
        fix = f"remove the entry of {declared_as}, or remove renamed_from and give that entry `retired` and `successor`"
        return f"its old name {old} is still declared{spelling}", fix
    if service := owning_service(Flavor(old, 1, 1)):
        return f"its old name {old} belongs to {service}, so a catalog cannot retire it", "remove renamed_from"
    if matches_any(old, unmanaged.flavors):
        message = f"an unmanaged pattern matches its old name {old}, so that would never be retired"
        return message, "narrow the pattern, or remove renamed_from"
    return None


def _claimed_twice(old: str, first: DeclaredFlavor, second: DeclaredFlavor) -> Finding:
    message, first_line = f"{old} is already the old name of {first.name}", first.fields["renamed_from"].item
    if first_line is second.fields["renamed_from"].item:
        fix = "give each its own old name; in a family, {size} and {variant} tell them apart"
        return finding(INVALID_RENAME, first_line.location, f"several flavors get the old name {old} here", fix)
    found = _finding(second, message, "keep it on the one flavor that its servers should be resized to")
    return replace(found, related=(("the other is here", first_line.key_location),))


def retired_old_flavors(catalog: Catalog, cloud: Cloud) -> dict[str, Flavor]:
    """The cloud's flavors that have an old name, as they are once retired."""
    present = (cloud.flavors[name] for name in catalog.new_names if name in cloud.flavors)
    return {flavor.name: replace(flavor, public=False, projects=frozenset()) for flavor in present}


def ids_kept_by_old_flavors(catalog: Catalog, existing: Cloud) -> Iterator[Finding]:
    """An error for each renamed flavor that declares the id of its old one."""
    for name, old in retired_old_flavors(catalog, existing).items():
        new = catalog.flavors[catalog.new_names[name]]
        if old.id and new.flavor.id and fold(old.id) == fold(new.flavor.id):
            message = f"the id {old.id} stays with its old name {name}, and two flavors cannot have one id"
            fix = f"give it another id, or none. To move the id, remove renamed_from and prune {name}"
            yield _finding(new, message, fix, "id")
