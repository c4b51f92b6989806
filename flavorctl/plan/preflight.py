"""Find, before the first write, the changes that Nova would refuse half way through an apply."""

from collections import Counter
from collections.abc import Iterator, Sequence

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.other_services import ownership_findings
from flavorctl.catalog.renames import ids_kept_by_old_flavors
from flavorctl.findings import Finding, Problem
from flavorctl.model import Aggregate, Cloud
from flavorctl.nova.names import fold
from flavorctl.phrases import count, listing
from flavorctl.plan.changes import AggregateChange, Change, FlavorChange
from flavorctl.plan.renames import renames_turning_public
from flavorctl.rules.changes import NAME_TAKEN, TURNS_PUBLIC, ZONE_IN_USE, ZONE_NOT_REMOVABLE


def preflight(catalog: Catalog, changes: Sequence[Change], existing: Cloud, desired: Cloud) -> list[Finding]:
    return [
        *ownership_findings(catalog, existing),
        *_flavors_turning_public(catalog, changes),
        *renames_turning_public(catalog, changes, existing),
        *ids_kept_by_old_flavors(catalog, existing),
        *_taken_names_and_ids(catalog, changes, desired),
        *_refused_zone_changes(catalog, changes, existing, desired),
    ]


def _flavors_turning_public(catalog: Catalog, changes: Sequence[Change]) -> Iterator[Finding]:
    """Nova would accept this change. It is an error because a lost line must not make a private flavor public."""
    for change in changes:
        if isinstance(change, FlavorChange) and change.before and not change.before.public:
            declared = catalog.flavors.get(change.name)
            if declared and declared.flavor.public and "public" not in declared.fields:
                yield declared.finding(Problem(TURNS_PUBLIC, "it is private in the cloud, and would become public"))


def _taken_names_and_ids(catalog: Catalog, changes: Sequence[Change], desired: Cloud) -> Iterator[Finding]:
    """Find clashes with what the catalog leaves alone. Lint finds those within the catalog."""
    other_names = {
        "flavor": {fold(name): name for name in desired.flavors if name not in catalog.flavors},
        "aggregate": {fold(name): name for name in desired.aggregates if name not in catalog.aggregates},
    }
    # A flavor of the catalog that declares no id keeps the one that it has in the cloud, and lint cannot see that one.
    undeclared_ids = {
        fold(flavor.id): name
        for name, flavor in desired.flavors.items()
        if flavor.id and not (name in catalog.flavors and catalog.flavors[name].flavor.id)
    }
    for change in changes:
        owned = catalog.flavors if change.kind == "flavor" else catalog.aggregates
        if change.kind not in other_names or change.action not in ("create", "replace") or change.name not in owned:
            continue
        if change.action == "create" and (other := other_names[change.kind].get(fold(change.name))):
            message = f"the cloud has the {change.kind} {other}, which is the same name to MySQL"
            yield owned[change.name].finding(Problem(NAME_TAKEN, message))
        wanted_id = change.after.id if isinstance(change, FlavorChange) and change.after else None
        other = undeclared_ids.get(fold(wanted_id or ""), change.name)
        if change.name not in (other, catalog.new_names.get(other)):  # The id of its own old name has another finding.
            message, fix = f"the id {wanted_id} belongs to {other}", f"choose another id, or prune {other}"
            yield owned[change.name].finding(Problem(NAME_TAKEN, message, fix, "id", "field"))


def _refused_zone_changes(
    catalog: Catalog, changes: Sequence[Change], existing: Cloud, desired: Cloud
) -> Iterator[Finding]:
    in_use = zones_in_use(changes, existing, desired)
    for change in changes:
        declared = catalog.aggregates.get(change.name) if isinstance(change, AggregateChange) else None
        if declared is None:
            continue
        old = existing.aggregates.get(change.name, Aggregate(change.name))
        if change.action == "replace" and old.hosts and not declared.manage_hosts:
            yield declared.finding(Problem(ZONE_NOT_REMOVABLE, f"the cloud has it in the zone {old.availability_zone}"))
        if change.name in in_use:
            same_zone = old.availability_zone == desired.aggregates[change.name].availability_zone
            field = declared.hosts_field if same_zone else "availability_zone"
            yield declared.finding(Problem(ZONE_IN_USE, in_use[change.name], key=field, part="field"))


def zones_in_use(changes: Sequence[Change], existing: Cloud, desired: Cloud) -> dict[str, str]:
    """Return the aggregates whose change would put a host with servers in another zone, each with a message."""
    servers_by_host = Counter(server.host for server in existing.servers or ())
    messages = {}
    for name, hosts in hosts_changing_zone(changes, existing, desired).items():
        if with_servers := {host for host in hosts if servers_by_host[host]}:
            total = count(sum(servers_by_host[host] for host in with_servers), "server")
            messages[name] = f"the zone would change for {listing(with_servers)}, with {total}"
    return messages


def hosts_changing_zone(changes: Sequence[Change], existing: Cloud, desired: Cloud) -> dict[str, set[str]]:
    """Return, for each changed aggregate, the hosts that must have no servers because their zone changes."""
    old_zones, new_zones = _zones_by_host(existing), _zones_by_host(desired)
    hosts = {}
    for change in changes:
        if not isinstance(change, AggregateChange) or change.action == "delete":
            continue  # Pruning a zone that is in use trips a guard instead.
        old, new = existing.aggregates.get(change.name, Aggregate(change.name)), desired.aggregates[change.name]
        members = frozenset[str]().union(*(end.hosts for end in (old, new) if end.availability_zone))
        moving = {host for host in members if old_zones.get(host) != new_zones.get(host)}
        if new.availability_zone and new.availability_zone != old.availability_zone:
            moving |= old.hosts & new.hosts  # Nova refuses to set a zone while any member has servers.
        hosts[change.name] = moving
    return hosts


def _zones_by_host(cloud: Cloud) -> dict[str, str]:
    aggregates = cloud.aggregates.values()
    return {host: zone for aggregate in aggregates if (zone := aggregate.availability_zone) for host in aggregate.hosts}
