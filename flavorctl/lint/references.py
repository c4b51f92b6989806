"""Check the hosts, zones and release that a catalog names against the cloud."""

from collections.abc import Collection, Iterator
from functools import cache

from flavorctl.catalog.absent_hosts import missing_hosts, possible_members
from flavorctl.catalog.declared import Catalog, DeclaredAggregate
from flavorctl.catalog.needed_settings import projects_field
from flavorctl.catalog.on_cloud import declared_release
from flavorctl.catalog.other_services import ownership_findings
from flavorctl.errors import InputError
from flavorctl.findings import Finding, Location, Problem, finding
from flavorctl.hostlist import expand_hosts, host_list
from flavorctl.lint.context import Context
from flavorctl.model import Aggregate, Cloud
from flavorctl.nova.metadata import TENANT_KEY, nonempty_values
from flavorctl.nova.names import MAX_LENGTH, fold
from flavorctl.nova.releases import releases_offering
from flavorctl.phrases import listing
from flavorctl.rules.names import VALUE_SYNTAX
from flavorctl.rules.references import (
    ABSENT_HOST,
    MEMBERS_DIFFER,
    NO_PROVIDER,
    RELEASE_MISMATCH,
    TWO_ZONES,
    UNKNOWN_HOST,
    UNLISTED_PROVIDER,
    ZONE_COLLISION,
)
from flavorctl.spelling import MAX_SUGGESTIONS, Typo, did_you_mean, nearest


def check(context: Context) -> Iterator[Finding]:
    yield from ownership_findings(context.catalog, context.existing)
    yield from _zones(context.catalog, context.desired)
    yield from _zone_collisions(context.catalog, context.desired)
    yield from _project_lists(context)
    if cloud := context.existing:
        yield from _hosts(context.catalog, cloud)
        yield from _providers(context.catalog, cloud, context.desired)
        yield from _absent_hosts(context.catalog, cloud)
        yield from _release(context.catalog, cloud)


def _zones(catalog: Catalog, desired: Cloud) -> Iterator[Finding]:
    first: dict[str, str] = {}
    # The aggregates that the catalog cannot change come first, so that the finding lands on one that it can.
    for aggregate in sorted(desired.aggregates.values(), key=lambda a: (a.name in catalog.aggregates, a.name)):
        clashes: dict[str, list[str]] = {}
        for host in sorted(aggregate.hosts) if aggregate.availability_zone else ():
            other = desired.aggregates[first.setdefault(host, aggregate.name)]
            if other.availability_zone != aggregate.availability_zone:
                clashes.setdefault(other.name, []).append(host)
        declared = catalog.aggregates.get(aggregate.name)
        for name, hosts in clashes.items():
            if declared:
                zones = " and ".join(
                    f"{a.availability_zone} (aggregate {a.name})" for a in (desired.aggregates[name], aggregate)
                )
                entry = (declared.hosts or {}).get(hosts[0])
                where = entry.location if entry else declared.item.key_location
                message = f"{listing(hosts)} would be in two zones: {zones}"
                yield finding(TWO_ZONES, where, message, subject=("aggregate", aggregate.name))


def _zone_collisions(catalog: Catalog, desired: Cloud) -> Iterator[Finding]:
    """Nova's prefilter map_az_to_placement_aggregate finds a zone's aggregates by comparing in SQL."""
    # The zones that the catalog cannot change come first, so that the finding lands on one that it can.
    with_zone = sorted(
        (name in catalog.aggregates and catalog.aggregates[name].availability_zone == zone, name, zone)
        for name, aggregate in desired.aggregates.items()
        if (zone := aggregate.availability_zone)
    )
    spellings: dict[str, dict[str, str]] = {}
    zoned_hosts = {host for _, name, _ in with_zone for host in desired.aggregates[name].hosts}
    if with_zone and any(node.host not in zoned_hosts for node in desired.nodes):
        default = catalog.scheduler.default_availability_zone
        spellings[fold(default)] = {default: "default_availability_zone"}
    for is_declared, name, zone in with_zone:
        alike = spellings.setdefault(fold(zone), {})
        others = [f"{other} ({source})" for other, source in alike.items() if other != zone]
        if is_declared and others:
            message = f"the zone {zone} is the same as {others[0]} to MySQL, so the scheduler cannot tell them apart"
            yield catalog.aggregates[name].finding(Problem(ZONE_COLLISION, message, None, "availability_zone", "field"))
        else:
            alike.setdefault(zone, f"aggregate {name}")


def _providers(catalog: Catalog, cloud: Cloud, desired: Cloud) -> Iterator[Finding]:
    """Report each node that has no provider once, at the first aggregate that has its host."""
    lacking: dict[str | None, set[str]] = {}
    for node in (node for node in cloud.nodes if not node.has_provider):
        holders = (
            name for name in catalog.aggregates if node.host in desired.aggregates.get(name, Aggregate("")).hosts
        )
        # An Ironic service has many nodes, so its host would not say which is meant.
        lacking.setdefault(next(holders, None), set()).add(node.root.name if node.is_ironic else node.host)
    for name, nodes in lacking.items():
        message = f"Placement has no resource provider for {host_list(frozenset(nodes), 10)}, so no server lands there"
        if name:
            yield catalog.aggregates[name].finding(Problem(NO_PROVIDER, message, key="hosts", part="field"))
        else:
            yield finding(NO_PROVIDER, catalog.locate("version"), message)
    if cloud.unlisted_nodes:
        message = (
            "Placement has compute providers that Nova does not list, so flavorctl neither checks nor changes them: "
            + listing(cloud.unlisted_nodes)
        )
        yield finding(UNLISTED_PROVIDER, catalog.locate("version"), message)


def _hosts(catalog: Catalog, cloud: Cloud) -> Iterator[Finding]:
    known, absent = cloud.hosts, missing_hosts(catalog, cloud)
    aliases = {name.casefold(): n.host for n in cloud.nodes for name in (n.host.partition(".")[0], n.root.name, n.host)}

    @cache
    def meant(host: str) -> str | None:
        alias = aliases.get(host.casefold()) or aliases.get(host.casefold().partition(".")[0])
        return alias or (nearest(host, known) if meant.cache_info().currsize < MAX_SUGGESTIONS else None)

    for declared in catalog.aggregates.values():
        members = cloud.aggregates[declared.name].hosts if declared.name in cloud.aggregates else frozenset()
        listed = possible_members(declared, members, absent)
        if declared.hosts is not None and not declared.manage_hosts and listed != members:
            yield _members_differ(declared, listed, members)
        missing: dict[Location, list[str]] = {}
        for host, entry in (declared.hosts or {}).items():
            if host not in known and host not in members and host not in absent and declared.manage_hosts:
                missing.setdefault(entry.location, []).append(host)
        for where, hosts in missing.items():
            near, named = meant(hosts[0]), listing(hosts)
            if near and (whole_range := _corrected_range(where.text, hosts[0], near, known)):
                near, named = whole_range, where.text
            correction = did_you_mean(near, f"{UNKNOWN_HOST.fix}.")
            suggestion = f"{correction} Aggregates take the compute service's name." if near else correction
            suggestion += " If the host is out for repair, list it under `absent` too"
            message = f"the cloud has no compute service {named}"
            yield finding(
                UNKNOWN_HOST, where, message, suggestion, typo=Typo(named, near), affects=(declared.as_affected,)
            )


def _corrected_range(written: str, missing: str, meant: str, known: Collection[str]) -> str | None:
    """Correct the text around a range as its first missing host was corrected, if the cloud has all hosts of that."""
    if "[" not in written:
        return None
    before, after = written.partition("[")[0], written.rpartition("]")[2]
    if meant.endswith(rest := missing.removeprefix(before)):
        corrected = meant.removesuffix(rest) + written.removeprefix(before)
    elif meant.startswith(rest := missing.removesuffix(after)):
        corrected = written.removesuffix(after) + meant.removeprefix(rest)
    else:
        return None
    try:
        return corrected if all(host in known for host in expand_hosts(corrected)) else None
    except InputError:
        return None


def _absent_hosts(catalog: Catalog, cloud: Cloud) -> Iterator[Finding]:
    unreported = set(missing_hosts(catalog, cloud))
    for declared in catalog.aggregates.values():
        if hosts := frozenset(unreported.intersection(declared.absent)):
            unreported -= hosts
            message = f"the cloud lacks {host_list(hosts)}, which `absent` allows"
            yield declared.finding(Problem(ABSENT_HOST, message, key="absent", part="field"))
        live = cloud.aggregates.get(declared.name)
        if live and declared.absent:
            in_service = {node.host for node in cloud.nodes if node.in_service}
            if hosts := frozenset(in_service.intersection(declared.hosts or (), declared.absent) - live.hosts):
                message = f"it lacks {host_list(hosts)}, back in service, so other flavors and projects may land there"
                fix = "apply the catalog now, and then audit the servers that landed there"
                yield declared.finding(Problem(ABSENT_HOST, message, fix, "absent", "field", severity="warning"))


def _members_differ(declared: DeclaredAggregate, listed: frozenset[str], members: frozenset[str]) -> Finding:
    parts = [
        f"{verb} {listing(hosts)}"
        for verb, hosts in (("lacks", listed - members), ("also has", members - listed))
        if hosts
    ]
    where, subject = declared.fields[declared.hosts_field].item.key_location, ("aggregate", declared.name)
    message = f"in the cloud it {' and '.join(parts)}"
    return finding(MEMBERS_DIFFER, where, message, subject=subject, affects=(declared.as_affected,), name_subject=True)


def _project_lists(context: Context) -> Iterator[Finding]:
    """Before 2024.2 a class's projects are one metadata value, which Nova limits in length."""
    for name, declared in context.catalog.aggregates.items():
        if declared.projects and name in context.desired.aggregates:
            ids = nonempty_values(context.desired.aggregates[name].metadata.get(TENANT_KEY, ""))
            # With no cloud, names stand in for the ids, which Keystone makes 32 characters long.
            if len(",".join(ids if context.existing else ["0" * 32] * len(ids))) > MAX_LENGTH:
                release = context.catalog.release.number
                message = (
                    f"{release} reads its {len(ids)} projects from one value, and Nova takes {MAX_LENGTH} characters"
                )
                suggestion = "list at most 7 projects, or set cloud.release if the cloud runs 2024.2 or later"
                yield declared.finding(Problem(VALUE_SYNTAX, message, suggestion, projects_field(declared), "field"))


def _release(catalog: Catalog, cloud: Cloud) -> Iterator[Finding]:
    if not cloud.microversion:
        return
    possible, declared = releases_offering(cloud.microversion), declared_release(catalog)
    where, offers = catalog.locate("cloud", "release"), f"the cloud offers microversion {cloud.microversion}"
    if declared and declared not in possible:
        suggestion = f"set cloud.release to {' or '.join(release.number for release in possible)}"
        yield finding(
            RELEASE_MISMATCH, where, f"{offers}, but {declared.number} offers {declared.microversion}", suggestion
        )
    elif cloud.microversion != possible[0].microversion:
        message = f"{offers}, which no release that flavorctl knows does, so it is judged as {catalog.release.number}"
        yield finding(RELEASE_MISMATCH, where, message, "upgrade flavorctl, or the cloud", severity="warning")
