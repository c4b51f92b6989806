"""Guard the changes that delete a flavor or an aggregate: replaces and prunes."""

from collections.abc import Iterator, Sequence

from flavorctl.catalog.other_services import owning_service
from flavorctl.model import Cloud
from flavorctl.phrases import count, listing
from flavorctl.plan.approvals.digests import to_prune_among_many, to_prune_in_use, to_replace
from flavorctl.plan.changes import AggregateChange, Change
from flavorctl.plan.values import Guard


def deletion_guards(changes: Sequence[Change], existing: Cloud) -> Iterator[Guard]:
    for kind, objects in (("flavor", existing.flavors), ("aggregate", existing.aggregates)):
        if replaced := [change for change in changes if (change.action, change.kind) == ("replace", kind)]:
            message = f"{count(len(replaced), kind)} must be replaced: {listing(change.name for change in replaced)}"
            yield Guard("--allow-replace", message, approvals=tuple(map(to_replace, replaced)))
        pruned = [change for change in changes if (change.action, change.kind) == ("delete", kind)]
        # Hundreds of segments or leases must not make the loss of all the site's own objects a small share.
        total = sum(not owning_service(each) for each in objects.values()) if len(pruned) > 1 else 0
        if len(pruned) > 1 and len(pruned) * 3 > total:
            message = f"{len(pruned)} of the cloud's {total} {kind}s would be pruned, and the limit is a third"
            fix = "check that this is the whole catalog, and the right one"
            yield Guard("--allow-mass-prune", message, fix, approvals=tuple(map(to_prune_among_many, pruned)))
    for change in changes:
        if change.action == "delete" and change.servers:
            message, advice = _in_use_message_and_fix(change, count(change.servers, "server"))
            flavors = (change.name,) if change.kind == "flavor" else ()
            yield Guard("--allow-in-use", message, advice, flavors, (to_prune_in_use(change, existing),))


def _in_use_message_and_fix(change: Change, servers: str) -> tuple[str, str | None]:
    if not isinstance(change, AggregateChange):
        message = f"flavor {change.name} would be pruned, and is used by {servers}"
        return message, "keep it in the catalog with `retired: true`"
    if change.before and (zone := change.before.availability_zone):
        message = f"aggregate {change.name} of the zone {zone} would be pruned, and its hosts have {servers}"
        return message, "move the servers off first: from 2024.2, Nova does not let their hosts change zone"
    return f"aggregate {change.name} would be pruned, and its hosts have {servers}", None
