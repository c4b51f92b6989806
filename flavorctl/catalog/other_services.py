"""Tell which flavors and aggregates belong to another service. flavorctl never imports, changes or prunes those."""

from collections.abc import Iterator

from flavorctl.catalog.declared import Catalog, DeclaredAggregate, DeclaredFlavor
from flavorctl.findings import Finding, Problem
from flavorctl.model import Aggregate, Cloud, Flavor
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX
from flavorctl.rules.changes import OWNED_BY_SERVICE


def owning_service(owned: Flavor | Aggregate) -> str | None:
    """The name of the service that keeps this flavor or aggregate, if one does.

    Neutron's NovaSegmentNotifier keeps an aggregate for each segment of a routed network. Blazar moves hosts between
    its free pool and an aggregate for each reservation (ReservationPool), and makes a flavor for one of instances.
    """
    if isinstance(owned, Flavor):
        return "Blazar" if owned.name.startswith("reservation:") else None
    if owned.name.startswith("Neutron segment id "):
        return "Neutron"
    is_blazars = (
        owned.name in ("freepool", owned.metadata.get("reservation"))
        or (owned.availability_zone or "").startswith(("blazar_", "blazar:"))
        or any(key.startswith("blazar:") for key in owned.metadata)
    )
    return "Blazar" if is_blazars else None


def may_belong_to_a_service(owned: Flavor | Aggregate) -> bool:
    """Blazar's keys without a namespace may be a site's own. Such an object can be declared, but is never pruned."""
    if isinstance(owned, Flavor):
        has_blazars_key = f"{AGGREGATE_SPEC_PREFIX}reservation" in owned.extra_specs
    else:
        has_blazars_key = "reservation" in owned.metadata or "affinity_id" in owned.metadata
    return has_blazars_key or owning_service(owned) is not None


def service_owning_declared(declared: DeclaredFlavor | DeclaredAggregate, existing: Cloud | None) -> str | None:
    """A reservation's aggregate has a UUID for a name, so it may take the cloud's metadata to tell whose it is."""
    if isinstance(declared, DeclaredFlavor):
        return owning_service(declared.flavor)
    live = existing.aggregates.get(declared.name) if existing else None
    as_declared = Aggregate(declared.name, metadata=declared.metadata, availability_zone=declared.availability_zone)
    return (owning_service(live) if live else None) or owning_service(as_declared)


def ownership_findings(catalog: Catalog, existing: Cloud | None = None) -> Iterator[Finding]:
    """An error for each flavor and aggregate that the catalog declares although another service owns it."""
    entries: list[DeclaredFlavor | DeclaredAggregate] = [*catalog.flavors.values(), *catalog.aggregates.values()]
    for declared in entries:
        if service := service_owning_declared(declared, existing):
            fix = None
            if isinstance(declared, DeclaredAggregate) and declared.node_class:
                fix = f"give the class {declared.node_class} an aggregate of its own, with another name in `aggregate`"
            message = f"it belongs to {service}, so a catalog cannot declare it"
            yield declared.finding(Problem(OWNED_BY_SERVICE, message, fix))
