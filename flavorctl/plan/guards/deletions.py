"""Guard the changes that delete a flavor or an aggregate: replaces and prunes."""

from collections.abc import Iterator, Sequence

from flavorctl.catalog.other_services import owning_service
from flavorctl.model import Cloud
from flavorctl.phrases import count, listing
from flavorctl.plan.changes import AggregateChange, Change
from flavorctl.plan.values import Guard


def deletion_guards(changes: Sequence[Change], existing: Cloud) -> Iterator[Guard]:
    for kind, objects in (("flavor", existing.flavors), ("aggregate", existing.aggregates)):
        if replaced := [change.name for change in changes if (change.action, change.kind) == ("replace", kind)]:
            yield Guard("--allow-replace", f"{count(len(replaced), kind)} must be replaced: {listing(replaced)}")
        pruned = sum((change.action, change.kind) == ("delete", kind) for change in changes)
        # Hundreds of segments or leases must not make the loss of all the site's own objects a small share.
        total = sum(not owning_service(each) for each in objects.values()) if pruned > 1 else 0
        if pruned > 1 and pruned * 3 > total:
            message = f"{pruned} of the cloud's {total} {kind}s would be pruned, and the limit is a third"
            yield Guard("--allow-mass-prune", message, "check that this is the whole catalog, and the right one")
    for change in changes:
        if change.action == "delete" and change.servers:
            yield _in_use_guard(change, count(change.servers, "server"))


def _in_use_guard(change: Change, servers: str) -> Guard:
    if not isinstance(change, AggregateChange):
        message = f"flavor {change.name} would be pruned, and is used by {servers}"
        return Guard("--allow-in-use", message, "keep it in the catalog with `retired: true`")
    if change.before and (zone := change.before.availability_zone):
        message = f"aggregate {change.name} of the zone {zone} would be pruned, and its hosts have {servers}"
        fix = "move the servers off first: from 2024.2, Nova does not let their hosts change zone"
        return Guard("--allow-in-use", message, fix)
    return Guard("--allow-in-use", f"aggregate {change.name} would be pruned, and its hosts have {servers}")
