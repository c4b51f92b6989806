"""Tell whether a plan needs the list of running servers, and count the servers that each change affects."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from flavorctl.model import Cloud
from flavorctl.nova.metadata import is_tenant_key
from flavorctl.plan.changes import AggregateChange, Change, FlavorChange, ProviderChange
from flavorctl.plan.guards.quota_use import lowered_limits


def needs_servers(changes: Sequence[Change]) -> bool:
    """Tell whether a change can affect running servers. Listing those is the slowest read on a large cloud."""
    return any(
        _outdates_servers(change)
        or _retires_flavor(change)
        or lowered_limits(change, {})
        or _may_strand_servers(change)
        for change in changes
    )


def unchecked_server_notes(changes: Sequence[Change], existing: Cloud) -> Iterator[str]:
    """Yield a note for the plan if the guards that need the servers could not run."""
    if existing.servers is None and needs_servers(changes):
        yield "the snapshot has no servers, so none were checked for stranding or for what they use; apply checks them"


def with_server_counts(changes: Sequence[Change], existing: Cloud) -> list[Change]:
    """Count servers by the name of their embedded flavor, since a search by id misses those from before a replace."""
    if existing.servers is None:
        return list(changes)
    by_flavor = Counter(server.flavor.name for server in existing.servers)
    by_host = Counter(server.host for server in existing.servers)

    def affected_servers(change: Change) -> int | None:
        if isinstance(change, AggregateChange) and change.before and change.action == "delete":
            return sum(by_host[host] for host in change.before.hosts or ())
        return by_flavor[change.name] if _outdates_servers(change) else None

    return [replace(change, servers=affected_servers(change)) for change in changes]


def _outdates_servers(change: Change) -> bool:
    """Tell whether the servers of a flavor will be left with sizes or specs that the flavor no longer has."""
    if not isinstance(change, FlavorChange) or change.before is None:
        return False
    return change.action != "update" or change.after is None or change.before.extra_specs != change.after.extra_specs


def _retires_flavor(change: Change) -> bool:
    """A private flavor is retired by an update that revokes its last grants. A public one is replaced instead."""
    if not isinstance(change, FlavorChange) or change.before is None:
        return False
    return bool(change.before.projects) and not (change.after and change.after.projects)


def _may_strand_servers(change: Change) -> bool:
    if not isinstance(change, AggregateChange):
        return isinstance(change, ProviderChange)
    if change.action != "create" or change.after is None or change.after.hosts:
        return True
    # Even a new, empty aggregate matters if it names a project, because a prefilter may confine the project to it.
    return any(map(is_tenant_key, change.after.metadata))
