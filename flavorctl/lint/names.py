"""Check names and ids: what Nova's API refuses, what collides, and what `unmanaged` contradicts."""

from collections.abc import Iterable, Iterator

from flavorctl.catalog.declared import Catalog, Declared, matches_any
from flavorctl.findings import Finding, Location, Problem, finding
from flavorctl.lint.keys import syntax
from flavorctl.nova.metadata import TENANT_KEY
from flavorctl.nova.names import fold
from flavorctl.rules.names import DECLARED_UNMANAGED, NAME_COLLISION

_Named = tuple[str, Location, tuple[str, str]]


def check(catalog: Catalog) -> Iterator[Finding]:
    for declared in catalog.flavors.values():
        flavor = declared.flavor
        yield from _on_field(declared, None, syntax.check_flavor_name(flavor.name))
        yield from _on_field(declared, "id", syntax.check_flavor_id(flavor.id) if flavor.id is not None else ())
        yield from _on_field(declared, "description", syntax.check_description(flavor.description or ""))
        yield from _unmanaged(declared, catalog.unmanaged.flavors, catalog.unmanaged.extra_specs)
    for aggregate in catalog.aggregates.values():
        zone = aggregate.availability_zone
        yield from _on_field(aggregate, "aggregate", syntax.check_aggregate_name(aggregate.name))
        yield from _on_field(aggregate, "availability_zone", syntax.check_zone(zone) if zone else ())
        yield from _unmanaged(aggregate, catalog.unmanaged.aggregates, catalog.unmanaged.metadata)
    yield from _all_collisions(catalog)


def _on_field(owner: Declared, field: str | None, problems: Iterable[Problem]) -> Iterator[Finding]:
    return (owner.finding(problem._replace(key=field, part="field")) for problem in problems)


def _unmanaged(owner: Declared, objects: tuple[str, ...], keys: tuple[str, ...]) -> Iterator[Finding]:
    if matches_any(owner.name, objects):
        yield owner.finding(Problem(DECLARED_UNMANAGED, "an unmanaged pattern matches its name"))
    for key in owner.keys if keys else ():
        if matches_any(key, keys):
            yield owner.finding(Problem(DECLARED_UNMANAGED, f"an unmanaged pattern matches {key}", key=key))
    if owner.kind == "aggregate" and owner.projects and matches_any(f"{TENANT_KEY}_0", keys):
        yield owner.finding(Problem(DECLARED_UNMANAGED, "an unmanaged pattern matches the keys that list its projects"))


def _all_collisions(catalog: Catalog) -> Iterator[Finding]:
    for kind, owners in (("flavor", catalog.flavors), ("aggregate", catalog.aggregates)):
        yield from _collisions(
            f"{kind} name", ((owner.name, owner.item.key_location, (kind, owner.name)) for owner in owners.values())
        )
    # A flavor that `--only` leaves out has the cloud's id, which is written nowhere.
    with_ids = [declared for declared in catalog.flavors.values() if declared.flavor.id and "id" in declared.fields]
    yield from _collisions(
        "id",
        (
            (str(declared.flavor.id), declared.fields["id"].item.location, ("flavor", declared.name))
            for declared in with_ids
        ),
    )
    classes = [(each, each.item.key_location, ("aggregate", each.aggregate)) for each in catalog.node_classes.values()]
    yield from _collisions("trait", ((each.trait, where, subject) for each, where, subject in classes if each.by_trait))
    yield from _collisions(
        "metadata",
        ((f"{each.key}={each.value}", where, subject) for each, where, subject in classes if each.by_aggregate),
    )


def _collisions(what: str, named: Iterable[_Named]) -> Iterator[Finding]:
    """Two places that collide are reported once, however many flavors of a family they give rise to."""
    seen: dict[str, _Named] = {}
    reported: set[tuple[Location, Location]] = set()
    for entry in named:
        text, where, subject = entry
        first = seen.setdefault(fold(text), entry)
        if first is entry or (where, first[1]) in reported:
            continue
        reported.add((where, first[1]))
        clash = "is used twice" if text == first[0] else f"is the same as {first[0]} to MySQL"
        related = () if where == first[1] else (("the other is here", first[1]),)
        fix = None if related else f"give each its own {what}; in a family, {{size}} and {{variant}} tell them apart"
        yield finding(NAME_COLLISION, where, f"the {what} {text} {clash}", fix, subject=subject, related=related)
