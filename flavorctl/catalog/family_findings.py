"""Point each finding on a family's flavor at the line that causes it.

A check sees one flavor at a time, so it blames the key that it looks at. Which flavors of the family share the finding
tells more. If the family's `hw:numa_nodes: 2` is at fault in every variant of one size and nowhere else, then the size
is the cause.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from flavorctl.catalog.declared import Catalog, DeclaredFlavor, Layer
from flavorctl.catalog.document import Item
from flavorctl.findings import Finding, Location

_FAMILY_LAYERS = ("size", "family", "variant")
"""Of two layers that explain a finding equally well, the earlier one is blamed."""


def at_their_cause(catalog: Catalog, findings: Iterable[Finding], earlier: Iterable[Finding] = ()) -> list[Finding]:
    """Return the findings, with those on families' flavors marked, and moved where another line is the cause.

    `earlier` are the findings of the checks that came before. They are looked at only if a family has a finding.
    """
    findings, result = list(findings), []
    alike: dict[tuple[str, str, str], list[tuple[DeclaredFlavor, Finding]]] = {}
    for found in findings:
        declared = catalog.flavors.get(found.subject[1]) if found.subject and found.subject[0] == "flavor" else None
        if declared and found.statement and (family := declared.layer("family")):
            alike.setdefault((family.name, found.rule, found.topic), []).append((declared, found))
        else:
            result.append(found)
    if not alike:
        return result
    # A flavor with an error is left out of later checks, so it proves nothing that it lacks their findings.
    failed = {found.subject for found in (*earlier, *findings) if found.severity == "error"}
    members: dict[str, list[DeclaredFlavor]] = {}
    for declared in catalog.flavors.values():
        if family := declared.layer("family"):
            members.setdefault(family.name, []).append(declared)
    for (name, _, key), group in alike.items():
        affected = {declared.name for declared, _ in group}
        checked = (
            each for each in members[name] if not (each.retired or each.damaged or ("flavor", each.name) in failed)
        )
        spared = [each for each in checked if each.name not in affected]
        harmless_lines = {where for each in spared for where in _lines_of(each, key)}
        harmless_layers = {layer.item for each in spared for layer in each.layers}
        users = Counter(layer.item for each in members[name] for layer in each.layers)
        affected_users = Counter(layer.item for each in members[name] if each.name in affected for layer in each.layers)
        suspects = {
            item: (number, -users[item]) for item, number in affected_users.items() if item not in harmless_layers
        }
        moved = [_moved(found, each, harmless_lines, suspects) for each, found in group]
        lines = {found.location for _, found in group}
        # One line that fails in most of the family is one cause, and not one for each of those sizes.
        if len(lines) == 1 and len(affected) > len(spared) and len({found.location for found in moved}) > 1:
            moved = [replace(found, in_family=True) for _, found in group]
        result += moved
    return result


def _lines_of(declared: DeclaredFlavor, key: str) -> list[Location]:
    origins = (origin for written in (declared.keys, declared.fields) if (origin := written.get(key)))
    return [where for origin in origins for where in (origin.item.location, origin.item.key_location)]


def _moved(
    found: Finding, declared: DeclaredFlavor, harmless_lines: set[Location], suspects: Mapping[Item, tuple[int, int]]
) -> Finding:
    """A line or a layer is harmless if a flavor has it and does not have the finding. The other layers are `suspects`.

    Of those, the cause is the one that most of the affected flavors have, and then the one that fewest flavors have.
    """
    found = replace(found, in_family=True)
    blames_a_line = found.location != declared.item.key_location
    if found.replacement is not None or (blames_a_line and found.location not in harmless_lines):
        return found
    own = [layer for kind in _FAMILY_LAYERS if (layer := declared.layer(kind)) and layer.item in suspects]
    cause = max(own, key=lambda layer: suspects[layer.item], default=declared.layer("override"))
    if cause is None:
        both = (layer for layer in declared.layers if layer.kind in ("size", "variant"))
        others = (_related(layer) for layer in both if layer.item.key_location.line != found.location.line)
        return replace(found, related=(*found.related, *others))
    blamed = (("together with this", found.location),) if blames_a_line else ()
    return replace(found, location=cause.item.key_location, related=(*blamed, *found.related))


def _related(layer: Layer) -> tuple[str, Location]:
    return f"together with {layer.label}", layer.item.key_location
