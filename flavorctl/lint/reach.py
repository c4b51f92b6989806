"""Search the whole catalog for the flavors that a finding reaches, and for other places where its typo may be."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.document import Item
from flavorctl.findings import Affected, Finding, Location
from flavorctl.rules.assertions import ASSERTION_MATCHES_NOTHING
from flavorctl.rules.catalog_files import UNDEFINED_NAME
from flavorctl.rules.placement import NO_HOST

# These compare two places of the catalog with each other, so the typo may be at either.
_RULES_OF_NAMES_THAT_DIFFER = (UNDEFINED_NAME.id, NO_HOST.id, ASSERTION_MATCHES_NOTHING.id)


def reading_errors(catalog: Catalog) -> list[Finding]:
    """Return the faults that were found in reading the catalog, each with the flavors that take the faulty value."""
    if not catalog.findings:
        return []
    users: dict[Item, list[Affected]] = {}
    for declared in catalog.flavors.values():
        for layer in declared.layers if declared.damaged else ():
            users.setdefault(layer.item, []).append(declared.as_affected)
    reached: dict[Location, list[Affected]] = {found.within or found.location: [] for found in catalog.findings}
    for layer_item, flavors in users.items():
        for item in _items_in(layer_item, but=users):
            reached.get(item.location, []).extend(flavors)
    return [
        replace(found, affects=found.affects or tuple(reached[found.within or found.location]))
        for found in catalog.findings
    ]


def with_other_spellings(catalog: Catalog, findings: Iterable[Finding]) -> list[Finding]:
    """Point at the name that a finding suggests, where the catalog has it only once and it may be the typo itself."""
    findings = list(findings)
    # A trait, resource class or metadata key is written without the prefix that a flavor gives it.
    meant = {
        found: correction.rpartition(":")[2]
        for found in findings
        if found.rule in _RULES_OF_NAMES_THAT_DIFFER and (correction := found.correction)
    }
    if not meant:
        return findings
    places: dict[str, set[Location]] = {name: set() for name in meant.values()}
    for item in _items_in(catalog.tree):
        for scalar in (item.key, item):
            if scalar and isinstance(scalar.value, str) and (name := scalar.value.rpartition(":")[2]) in places:
                places[name].add(scalar.location)

    def with_place(found: Finding, name: str) -> Finding:
        others = [(f"only this line has {name}, so the typo may be here", place) for place in places[name]]
        return replace(found, related=(*found.related, *others)) if len(others) == 1 else found

    return [with_place(found, meant[found]) if found in meant else found for found in findings]


def _items_in(item: Item, but: Container[Item] = ()) -> Iterator[Item]:
    """Yield the item and all that it holds, except for the items in `but` and what they hold."""
    yield item
    for child in item.value if isinstance(item.value, list) else item.entries().values():
        if child not in but:
            yield from _items_in(child, but)
