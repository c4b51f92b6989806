"""What Nova would refuse half way through an apply, found before the first write."""

from collections import Counter
from collections.abc import Iterator, Sequence

from flavorctl.catalog.declared import Catalog
from flavorctl.findings import Finding, Problem
from flavorctl.model import Aggregate, Cloud
from flavorctl.nova.names import fold
from flavorctl.phrases import count, listing
from flavorctl.plan.values import Change
from flavorctl.rules.changes import NAME_TAKEN, TURNS_PUBLIC, ZONE_IN_USE, ZONE_NOT_REMOVABLE


def preflight(catalog: Catalog, changes: Sequence[Change], existing: Cloud, desired: Cloud) -> list[Finding]:
    return [
        *_turning_public(catalog, changes),
        *_taken(catalog, changes, desired),
        *_zones(catalog, changes, existing, desired),
    ]


def _turning_public(catalog: Catalog, changes: Sequence[Change]) -> Iterator[Finding]:
    for change in changes:
        declared = catalog.flavors.get(change.name) if change.kind == "flavor" else None
        opened = declared and change.before and not change.before["public"] and declared.flavor.public
        if declared and opened and "public" not in declared.fields:
            yield declared.finding(Problem(TURNS_PUBLIC, "it is private in the cloud, and would become public"))


def _taken(catalog: Catalog, changes: Sequence[Change], desired: Cloud) -> Iterator[Finding]:
    """Clashes within the catalog are lint's; these are with what the catalog leaves alone."""
    others = {name: flavor for name, flavor in desired.flavors.items() if name not in catalog.flavors}
    names = {
        "flavor": {fold(name): name for name in others},
        "aggregate": {fold(name): name for name in desired.aggregates if name not in catalog.aggregates},
    }
    # An id that a catalog flavor keeps from the cloud is not in the catalog, so lint cannot see a clash with it.
    kept = [f for name, f in desired.flavors.items() if name in others or not catalog.flavors[name].flavor.id]
    ids = {fold(flavor.id): flavor.name for flavor in kept if flavor.id}
    for change in changes:
        owned = catalog.flavors if change.kind == "flavor" else catalog.aggregates
        if change.kind not in names or change.action not in ("create", "replace") or change.name not in owned:
            continue
        if change.action == "create" and (other := names[change.kind].get(fold(change.name))):
            message = f"the cloud has the {change.kind} {other}, which is the same name to MySQL"
            yield owned[change.name].finding(Problem(NAME_TAKEN, message))
        wanted = (change.after or {}).get("id")
        if wanted and (other := ids.get(fold(wanted), change.name)) != change.name:
            message, cure = f"the id {wanted} belongs to {other}", f"choose another id, or prune {other}"
            yield owned[change.name].finding(Problem(NAME_TAKEN, message, cure, "id", "field"))


def _zone_of(cloud: Cloud) -> dict[str, str]:
    return {host: zone for a in cloud.aggregates.values() if (zone := a.availability_zone) for host in a.hosts}


def _zones(catalog: Catalog, changes: Sequence[Change], existing: Cloud, desired: Cloud) -> Iterator[Finding]:
    in_use = zones_in_use(changes, existing, desired)
    for change in changes:
        declared = catalog.aggregates.get(change.name) if change.kind == "aggregate" else None
        if declared is None:
            continue
        old = existing.aggregates.get(change.name, Aggregate(change.name))
        if change.action == "replace" and old.hosts and not declared.manage_hosts:
            yield declared.finding(Problem(ZONE_NOT_REMOVABLE, f"the cloud has it in the zone {old.availability_zone}"))
        if change.name in in_use:
            same_zone = old.availability_zone == desired.aggregates[change.name].availability_zone
            field = "hosts" if same_zone else "availability_zone"
            yield declared.finding(Problem(ZONE_IN_USE, in_use[change.name], key=field, part="field"))


def zones_in_use(changes: Sequence[Change], existing: Cloud, desired: Cloud) -> dict[str, str]:
    """The aggregates whose change would put a host with servers in another zone, each with a message."""
    servers = Counter(server.host for server in existing.servers or ())
    was, will_be = _zone_of(existing), _zone_of(desired)
    messages = {}
    for change in changes:
        if change.kind != "aggregate" or change.action == "delete":
            continue  # pruning a zone in use is a guard's matter
        old, new = existing.aggregates.get(change.name, Aggregate(change.name)), desired.aggregates[change.name]
        touched = frozenset[str]().union(*(end.hosts for end in (old, new) if end.availability_zone))
        moving = {host for host in touched if was.get(host) != will_be.get(host)}
        if new.availability_zone and new.availability_zone != old.availability_zone:
            moving |= old.hosts & new.hosts  # Nova refuses to set a zone while any member has servers
        if busy := {host for host in moving if servers[host]}:
            total = count(sum(servers[host] for host in busy), "server")
            messages[change.name] = f"the zone would change for {listing(busy)}, with {total}"
    return messages
