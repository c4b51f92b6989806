"""Import a cloud in which an apply has not finished a replace."""

from flavorctl.errors import RefusedError
from flavorctl.importers.source import ImportSource
from flavorctl.model import Cloud
from flavorctl.phrases import listing
from flavorctl.plan.unfinished import Unfinished, as_if_finished, is_incomplete


def with_replaces_finished(cloud: Cloud, unfinished: Unfinished) -> ImportSource:
    """Take a half-replaced flavor from the recovery record. If the catalog lacked it, `apply --prune` would drop it.

    The record of an aggregate has no hosts, so only the catalog that began its replace can finish it.
    """
    flavors = [entry for entry in unfinished.flavors if is_incomplete(entry, cloud)]
    taken_ids = {flavor.id for flavor in cloud.flavors.values()}
    with_zone = {name for name, aggregate in cloud.aggregates.items() if aggregate.availability_zone}
    # An aggregate that still has its zone has not been deleted yet.
    unrecoverable = [f"aggregate {saved.name}" for saved in unfinished.aggregates if saved.name not in with_zone]
    deleted = [entry.new for entry in flavors if entry.new.name not in cloud.flavors]
    unrecoverable += [f"flavor {flavor.name}" for flavor in deleted if flavor.id in taken_ids]
    if unrecoverable:
        raise RefusedError(
            f"a replace of {listing(unrecoverable)} has not ended, and an import cannot tell what it was to become",
            "finish it first, with `flavorctl apply` of the catalog that began it",
        )
    pending = (f"finish the replace of flavor {entry.new.name}, imported as it was to become" for entry in flavors)
    return ImportSource(as_if_finished(cloud, flavors), pending=tuple(pending))
