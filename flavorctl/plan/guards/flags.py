"""Changes that apply refuses unless a flag allows them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from flavorctl.catalog.pinning import TENANT_KEY
from flavorctl.model import Cloud
from flavorctl.phrases import count, listing
from flavorctl.plan.guards.quota_use import lowered_limits
from flavorctl.plan.values import Change, Guard

# Each flag, with what it allows.
FLAGS = {
    "--allow-replace": "Delete and recreate an object to change what Nova cannot change in place.",
    "--allow-no-host": "Let a flavor lose its last host.",
    "--allow-exclusive": "Open reserved hosts to other flavors or projects, where the catalog does not say so.",
    "--allow-gap": "Go ahead although a flavor has no host, or reaches the wrong ones, for a part of the apply.",
    "--allow-stranding": "Leave running servers with no host to migrate or evacuate to.",
    "--allow-in-use": "Prune a flavor or aggregate that servers use, or set a quota below what is in use.",
    "--allow-mass-prune": "Prune more than a third of the flavors or of the aggregates.",
}


def needs_servers(changes: Sequence[Change]) -> bool:
    """Whether running servers bear on any of the changes. Listing them is the slowest read on a large cloud."""
    return any(
        _outdates_servers(change)
        or _retires(change)
        or lowered_limits(change)
        or change.kind == "provider"
        or (change.kind == "aggregate" and _moves_hosts(change))
        for change in changes
    )


def unchecked(changes: Sequence[Change], existing: Cloud) -> Iterator[str]:
    """A note for the plan, where the guards that count servers could not run."""
    if existing.servers is None and needs_servers(changes):
        yield "the snapshot has no servers, so none were checked for stranding or for what they use; apply checks them"


def _moves_hosts(change: Change) -> bool:
    """Even an empty aggregate does if it names a project, which a prefilter may then confine to it."""
    after = change.after or {}
    if change.action != "create" or after.get("hosts"):  # a change has no hosts where they are someone else's job
        return True
    return any(key.startswith(TENANT_KEY) for key in after["metadata"])


def _retires(change: Change) -> bool:
    """A private flavor is retired by an update that revokes its last grants. A public one is replaced."""
    before, after = change.before or {}, change.after or {}
    return change.kind == "flavor" and bool(before.get("projects")) and not after.get("projects")


def _outdates_servers(change: Change) -> bool:
    if change.kind != "flavor" or change.before is None:
        return False
    return change.action != "update" or change.before["extra_specs"] != (change.after or {})["extra_specs"]


def with_server_counts(changes: Sequence[Change], existing: Cloud) -> list[Change]:
    """Servers are counted by the name of their embedded flavor: a search by id misses those from before a replace."""
    if existing.servers is None:
        return list(changes)
    by_flavor = Counter(server.flavor.name for server in existing.servers)
    by_host = Counter(server.host for server in existing.servers)

    def servers(change: Change) -> int | None:
        if change.kind == "aggregate" and change.action == "delete":
            return sum(by_host[host] for host in (change.before or {})["hosts"])
        return by_flavor[change.name] if _outdates_servers(change) else None

    return [replace(change, servers=servers(change)) for change in changes]


def in_use_guards(changes: Sequence[Change]) -> Iterator[Guard]:
    for change in changes:
        if change.action == "delete" and change.servers:
            servers = count(change.servers, "server")
            if change.kind == "flavor":
                cure = "keep it in the catalog with `retired: true`"
                yield Guard("--allow-in-use", f"flavor {change.name} would be pruned, and is used by {servers}", cure)
            else:
                zone = (change.before or {})["availability_zone"]
                which = f"aggregate {change.name}" + (f" of the zone {zone}" if zone else "")
                way_out = "move the servers off first: from 2024.2, Nova does not let their hosts change zone"
                message = f"{which} would be pruned, and its hosts have {servers}"
                yield Guard("--allow-in-use", message, way_out if zone else None)


def change_guards(changes: Sequence[Change], existing: Cloud) -> Iterator[Guard]:
    for kind, objects in (("flavor", existing.flavors), ("aggregate", existing.aggregates)):
        if replaced := [change.name for change in changes if (change.action, change.kind) == ("replace", kind)]:
            yield Guard("--allow-replace", f"{count(len(replaced), kind)} must be replaced: {listing(replaced)}")
        pruned = sum((change.action, change.kind) == ("delete", kind) for change in changes)
        if pruned > 1 and pruned * 3 > len(objects):
            message = f"{pruned} of the cloud's {len(objects)} {kind}s would be pruned, and the limit is a third"
            yield Guard("--allow-mass-prune", message, "check that this is the whole catalog, and the right one")
    yield from in_use_guards(changes)


def gap_guards(gaps: Iterable[str]) -> Iterator[Guard]:
    for gap in gaps:
        yield Guard("--allow-gap", gap, "make the change in smaller parts, for example by lending a class a spare host")


def blocking(guards: Collection[Guard], allowed: Collection[str]) -> list[Guard]:
    return [guard for guard in guards if guard.flag not in allowed]
