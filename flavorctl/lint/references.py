"""Check the hosts, zones, projects and release that a catalog names against the cloud."""

from collections.abc import Iterator
from functools import cache

from flavorctl.catalog.declared import Catalog, DeclaredAggregate
from flavorctl.catalog.needed_settings import projects_field
from flavorctl.catalog.projects import ProjectDirectory, project_refs
from flavorctl.catalog.release import declared_release
from flavorctl.errors import InputError
from flavorctl.findings import Finding, Location, Problem, finding
from flavorctl.lint.context import Context
from flavorctl.model import Cloud
from flavorctl.nova.metadata import TENANT_KEY, nonempty_values
from flavorctl.nova.names import MAX_LENGTH
from flavorctl.nova.releases import releases_offering
from flavorctl.phrases import listing
from flavorctl.rules.names import VALUE_SYNTAX
from flavorctl.rules.references import MEMBERS_DIFFER, RELEASE_MISMATCH, TWO_ZONES, UNKNOWN_HOST, UNKNOWN_PROJECT
from flavorctl.spelling import MAX_SUGGESTIONS, nearest


def check(context: Context) -> Iterator[Finding]:
    yield from _zones(context.catalog, context.desired)
    yield from _project_lists(context)
    if cloud := context.existing:
        yield from _hosts(context.catalog, cloud)
        yield from _projects(context.catalog, cloud)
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


def _hosts(catalog: Catalog, cloud: Cloud) -> Iterator[Finding]:
    known = cloud.idle_hosts | {node.host for node in cloud.nodes}
    aliases = {name.casefold(): n.host for n in cloud.nodes for name in (n.host.partition(".")[0], n.root.name, n.host)}

    @cache
    def meant(host: str) -> str | None:
        alias = aliases.get(host.casefold()) or aliases.get(host.casefold().partition(".")[0])
        return alias or (nearest(host, known) if meant.cache_info().currsize < MAX_SUGGESTIONS else None)

    for declared in catalog.aggregates.values():
        members = cloud.aggregates[declared.name].hosts if declared.name in cloud.aggregates else frozenset()
        if declared.hosts is not None and not declared.manage_hosts and declared.hosts.keys() != members:
            yield _members_differ(declared, members)
        missing: dict[Location, list[str]] = {}
        for host, entry in (declared.hosts or {}).items():
            if host not in known and host not in members and declared.manage_hosts:
                missing.setdefault(entry.location, []).append(host)
        for where, hosts in missing.items():
            near = meant(hosts[0])
            suggestion = f"did you mean {near}? Aggregates take the compute service's name" if near else None
            yield finding(UNKNOWN_HOST, where, f"the cloud has no compute service {listing(hosts)}", suggestion)


def _members_differ(declared: DeclaredAggregate, members: frozenset[str]) -> Finding:
    listed = frozenset(declared.hosts or ())
    parts = [
        f"{verb} {listing(hosts)}"
        for verb, hosts in (("lacks", listed - members), ("also has", members - listed))
        if hosts
    ]
    where, subject = declared.fields["hosts"].item.key_location, ("aggregate", declared.name)
    message = f"in the cloud it {' and '.join(parts)}"
    return finding(MEMBERS_DIFFER, where, message, subject=subject, name_subject=True)


def _projects(catalog: Catalog, cloud: Cloud) -> Iterator[Finding]:
    directory = ProjectDirectory(cloud.projects)
    for ref in project_refs(catalog):
        try:
            directory.find(ref)
        except InputError as error:
            yield finding(UNKNOWN_PROJECT, ref.location or catalog.locate(), error.message, error.fix)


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
