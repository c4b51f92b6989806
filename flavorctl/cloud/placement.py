"""Read resource providers from Placement, in bulk wherever its API allows.

Traits and usage come from one allocation-candidates query, and membership from one query per aggregate. Only
inventories take a request per provider, since nothing else shows max_unit, reserved and the ratio.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

from flavorctl.cloud.bookkeeping import is_marker
from flavorctl.cloud.session import Session
from flavorctl.model import Aggregate, Inventory, Provider

_SHARING = "MISC_SHARES_VIA_AGGREGATE"


class ProviderTree(NamedTuple):
    root: Provider
    children: tuple[Provider, ...]
    unknown: frozenset[str]


def read_providers(
    session: Session, aggregates: Collection[Aggregate], usage: bool
) -> tuple[dict[str, ProviderTree], frozenset[str]]:
    """The provider trees by their roots' UUIDs, and every resource class that Placement knows."""
    listed, candidates, classes, copies = session.together(
        lambda: session.get("placement", "/resource_providers")["resource_providers"],
        lambda: session.get("placement", "/allocation_candidates?resources=MEMORY_MB:1"),
        lambda: session.get("placement", "/resource_classes")["resource_classes"],
        lambda: read_copies(session, aggregates),
    )
    summaries = candidates["provider_summaries"]

    def read(body: Any) -> Provider:
        return _read_provider(session, body, summaries.get(body["uuid"]), copies.get(body["uuid"], frozenset()), usage)

    providers = {provider.uuid: provider for provider in session.map(read, listed)}
    children = defaultdict(list)
    for body in sorted(listed, key=lambda body: body["name"]):
        if body["parent_provider_uuid"]:
            children[body["root_provider_uuid"]].append(providers[body["uuid"]])
    # Sharing providers are not modelled, so what they offer is unknown on a host that has none of its own.
    shared = {name for provider in providers.values() if _SHARING in provider.traits for name in provider.inventories}
    trees = {
        uuid: ProviderTree(root, tuple(children[uuid]), frozenset(shared - root.inventories.keys()))
        for uuid, root in providers.items()
        if uuid
    }
    return trees, frozenset(body["name"] for body in classes)


def read_trait_names(session: Session) -> frozenset[str]:
    return frozenset(name for name in session.get("placement", "/traits")["traits"] if not is_marker(name))


def read_copies(session: Session, aggregates: Collection[Aggregate]) -> dict[str, frozenset[str]]:
    """For each provider's UUID, the names of those of the aggregates that Placement has it in."""
    replies = session.map(lambda a: session.get("placement", f"/resource_providers?member_of={a.uuid}"), aggregates)
    copies = defaultdict(set)
    for aggregate, reply in zip(aggregates, replies, strict=True):
        for body in reply["resource_providers"]:
            copies[body["uuid"]].add(aggregate.name)
    return {uuid: frozenset(names) for uuid, names in copies.items()}


def read_provider_traits(session: Session, uuid: str) -> frozenset[str]:
    return frozenset(_part(session, uuid, "traits"))


def _part(session: Session, uuid: str, part: str) -> Any:
    """Empty for a provider that was deleted since it was listed."""
    reply = session.request("placement", "GET", f"/resource_providers/{uuid}/{part}", accept=(404,))
    return {} if reply.status == 404 else reply.body[part]


def _read_provider(session: Session, body: Any, summary: Any, copies: frozenset[str], usage: bool) -> Provider:
    uuid = body["uuid"]
    if summary:
        traits = frozenset(summary["traits"])
        used = {name: amounts["used"] for name, amounts in summary["resources"].items()}
    else:  # a full host, or one with no memory inventory, is no candidate
        traits = read_provider_traits(session, uuid)
        used = _part(session, uuid, "usages") if usage else {}
    inventories = {
        name: Inventory(
            given["total"],
            given["max_unit"],
            given["reserved"],
            given["allocation_ratio"],
            given["min_unit"],
            given["step_size"],
            used.get(name, 0) if usage else 0,
        )
        for name, given in sorted(_part(session, uuid, "inventories").items())
    }
    return Provider(body["name"], inventories, traits, copies, uuid)
