"""Read resource providers from Placement, in bulk wherever its API allows.

Traits and usage come from one allocation-candidates query, and membership from one query per aggregate. Only
inventories take a request per provider, since nothing else shows max_unit, reserved and the ratio.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple, TypeVar

from flavorctl.cloud.bodies import InventoryBody, ProviderBody, ProviderSummaryBody, ResourceClassBody
from flavorctl.cloud.bookkeeping import is_marker
from flavorctl.cloud.session import Session
from flavorctl.model import Aggregate, Inventory, Provider

T = TypeVar("T")

_SHARING_TRAIT = "MISC_SHARES_VIA_AGGREGATE"


class ProviderTree(NamedTuple):
    root: Provider
    children: tuple[Provider, ...]
    unknown: frozenset[str]
    """The resource classes of which flavorctl cannot tell how much the tree has."""


def read_providers(
    session: Session, aggregates: Collection[Aggregate], usage: bool
) -> tuple[dict[str, ProviderTree], frozenset[str]]:
    """Return the provider trees by their roots' UUIDs, and every resource class that Placement knows."""
    listed, summaries, classes, memberships = session.in_parallel(
        lambda: _list_providers(session),
        lambda: _read_summaries(session),
        lambda: session.get("placement", "/resource_classes").field("resource_classes", list[ResourceClassBody]),
        lambda: read_placement_aggregates(session, aggregates),
    )

    def read(body: ProviderBody) -> Provider:
        return _read_provider(session, body, summaries.get(body.uuid), memberships.get(body.uuid, frozenset()), usage)

    providers = {provider.uuid: provider for provider in session.map(read, listed)}
    children = defaultdict(list)
    for body in sorted(listed, key=lambda body: body.name):
        if body.parent_provider_uuid:
            children[body.root_provider_uuid].append(providers[body.uuid])
    # Sharing providers are not modelled, so what they offer is unknown on a host that has none of its own.
    shared = {name for each in providers.values() if _SHARING_TRAIT in each.traits for name in each.inventories}
    trees = {
        uuid: ProviderTree(root, tuple(children[uuid]), frozenset(shared - root.inventories.keys()))
        for uuid, root in providers.items()
        if uuid
    }
    return trees, frozenset(body.name for body in classes)


def read_trait_names(session: Session) -> frozenset[str]:
    names = session.get("placement", "/traits").field("traits", list[str])
    return frozenset(name for name in names if not is_marker(name))


def read_placement_aggregates(session: Session, aggregates: Collection[Aggregate]) -> dict[str, frozenset[str]]:
    """For each provider's UUID, the names of the given aggregates whose Placement aggregate contains the provider."""
    members = session.map(lambda aggregate: _list_providers(session, f"?member_of={aggregate.uuid}"), aggregates)
    memberships = defaultdict(set)
    for aggregate, providers in zip(aggregates, members, strict=True):
        for provider in providers:
            memberships[provider.uuid].add(aggregate.name)
    return {uuid: frozenset(names) for uuid, names in memberships.items()}


def read_provider_traits(session: Session, uuid: str) -> frozenset[str]:
    return frozenset(_read_part(session, uuid, "traits", list[str]))


def _list_providers(session: Session, query: str = "") -> list[ProviderBody]:
    return session.get("placement", f"/resource_providers{query}").field("resource_providers", list[ProviderBody])


def _read_summaries(session: Session) -> dict[str, ProviderSummaryBody]:
    reply = session.get("placement", "/allocation_candidates?resources=MEMORY_MB:1")
    return reply.field("provider_summaries", dict[str, ProviderSummaryBody])


def _read_part(session: Session, uuid: str, part: str, collection: type[T]) -> T:
    """Read a provider's traits, usages or inventories. They are empty if it was deleted after it was listed."""
    return session.get_if_exists("placement", f"/resource_providers/{uuid}/{part}", part, collection) or collection()


def _read_provider(
    session: Session, body: ProviderBody, summary: ProviderSummaryBody | None, aggregates: frozenset[str], usage: bool
) -> Provider:
    if summary:
        traits = summary.traits
        used = {name: resource.used for name, resource in summary.resources.items()}
    else:  # a full host, or one with no memory inventory, is not an allocation candidate
        traits = read_provider_traits(session, body.uuid)
        used = _read_part(session, body.uuid, "usages", dict[str, int]) if usage else {}
    inventories = {
        name: Inventory(
            inventory.total,
            inventory.max_unit,
            inventory.reserved,
            inventory.allocation_ratio,
            inventory.min_unit,
            inventory.step_size,
            used.get(name, 0) if usage else 0,
        )
        for name, inventory in sorted(_read_part(session, body.uuid, "inventories", dict[str, InventoryBody]).items())
    }
    return Provider(body.name, inventories, traits, aggregates, body.uuid)
