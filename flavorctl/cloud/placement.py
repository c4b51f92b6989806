"""Read resource providers from Placement, in bulk wherever its API allows.

Traits and usage come from allocation-candidates queries, and membership from one query per aggregate. Only inventories
take a request per provider, since nothing else shows max_unit, reserved and the ratio.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple, TypeVar

from flavorctl.cloud.bodies import AllocationBody, InventoryBody, ProviderBody, ProviderSummaryBody, ResourceClassBody
from flavorctl.cloud.bookkeeping import is_marker
from flavorctl.cloud.session import Session, segment
from flavorctl.model import Aggregate, Inventory, Node, Provider

T = TypeVar("T")

_SHARING_TRAIT = "MISC_SHARES_VIA_AGGREGATE"


class ProviderTree(NamedTuple):
    root: Provider
    children: tuple[Provider, ...]
    unknown: frozenset[str]
    """The resource classes of which flavorctl cannot tell how much the tree has."""

    @property
    def is_compute_node(self) -> bool:
        """Nova gives its providers this trait. Those of Neutron's segments and of shared storage lack it."""
        return "COMPUTE_NODE" in self.root.traits


def read_providers(
    session: Session, aggregates: Collection[Aggregate], usage: bool
) -> tuple[dict[str, ProviderTree], frozenset[str]]:
    """Return the provider trees by their roots' UUIDs, and every resource class that Placement knows.

    The usage of a reserved bare-metal machine is left at 0, because Placement shows it only one machine at a time.
    """
    listed, summaries, classes, memberships = session.in_parallel(
        lambda: _list_providers(session),
        lambda: _read_summaries(session, "MEMORY_MB"),
        lambda: session.get("placement", "/resource_classes").field("resource_classes", list[ResourceClassBody]),
        lambda: read_placement_aggregates(session, aggregates),
    )
    providers = _read_details(session, listed, summaries, memberships, usage)
    roots = {body.uuid for body in listed if not body.parent_provider_uuid}
    children = defaultdict(list)
    for body in sorted(listed, key=lambda body: body.name):
        if body.uuid not in roots:
            children[body.root_provider_uuid].append(providers[body.uuid])
    # Sharing providers are not modelled, so what they offer is unknown on a host that has none of its own.
    shared = {name for each in providers.values() if _SHARING_TRAIT in each.traits for name in each.inventories}
    trees = {
        uuid: ProviderTree(root, tuple(children[uuid]), frozenset(shared - root.inventories.keys()))
        for uuid, root in providers.items()
        if uuid in roots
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


def read_allocations(session: Session, nodes: Collection[Node]) -> dict[tuple[str, str], dict[str, dict[str, int]]]:
    """Return what each consumer holds of each provider, by the consumer's id and the node's name.

    This takes a request for each provider. So it covers only the nodes with a child provider in use, as elsewhere a
    server's flavor tells what it holds.
    """

    def is_in_use(provider: Provider) -> bool:
        return any(inventory.used for inventory in provider.inventories.values())

    wanted = [
        (node.root.name, provider)
        for node in nodes
        if any(map(is_in_use, node.children))
        for provider in filter(is_in_use, (node.root, *node.children))
    ]
    uuids = [str(provider.uuid) for _, provider in wanted]
    read = session.map(
        lambda uuid: _read_part(session, uuid, "allocations", dict[str, AllocationBody]), uuids, title="allocations"
    )
    held: dict[tuple[str, str], dict[str, dict[str, int]]] = {}
    for (node_name, provider), by_consumer in zip(wanted, read, strict=True):
        for consumer, body in by_consumer.items():
            held.setdefault((consumer, node_name), {})[provider.name] = dict(sorted(body.resources.items()))
    return held


def _list_providers(session: Session, query: str = "") -> list[ProviderBody]:
    return session.get("placement", f"/resource_providers{query}").field("resource_providers", list[ProviderBody])


def _read_summaries(session: Session, resource_class: str) -> dict[str, ProviderSummaryBody]:
    """The traits and usage of every provider in the trees that have room for one unit of the class."""
    reply = session.get("placement", f"/allocation_candidates?resources={segment(resource_class)}:1")
    return reply.field("provider_summaries", dict[str, ProviderSummaryBody])


def _read_part(session: Session, uuid: str, part: str, collection: type[T]) -> T:
    """Read a part of a provider, such as its traits. That is empty if the provider was deleted after it was listed."""
    return session.get_if_exists("placement", f"/resource_providers/{uuid}/{part}", part, collection) or collection()


def _read_details(
    session: Session,
    listed: list[ProviderBody],
    summaries: dict[str, ProviderSummaryBody],
    memberships: Mapping[str, frozenset[str]],
    usage: bool,
) -> dict[str, Provider]:
    """Return the providers by UUID. `summaries` lacks the hosts that are full, and all bare-metal machines."""
    uuids = [body.uuid for body in listed]
    read = session.map(
        lambda uuid: _read_part(session, uuid, "inventories", dict[str, InventoryBody]), uuids, title="providers"
    )
    inventories = dict(zip(uuids, read, strict=True))
    roots = [body.uuid for body in listed if not body.parent_provider_uuid]
    machines = {uuid: name for uuid in roots if (name := _machine_class(inventories[uuid]))}
    for of_class in session.map(lambda name: _read_summaries(session, name), set(machines.values())):
        summaries = summaries | of_class

    traits = {uuid: summary.traits for uuid, summary in summaries.items()}
    used = {uuid: {name: each.used for name, each in summary.resources.items()} for uuid, summary in summaries.items()}
    others = [uuid for uuid in uuids if uuid not in summaries]
    traits |= _read_traits(session, others)
    if usage:
        unreserved = [uuid for uuid in others if uuid in machines and not inventories[uuid][machines[uuid]].reserved]
        used |= _read_usage_of_machines(session, {uuid: machines[uuid] for uuid in unreserved})
    one_by_one = [
        uuid
        for uuid in others
        if uuid not in machines and any(usage or is_reserved_unit(each) for each in inventories[uuid].values())
    ]
    usages = session.map(lambda uuid: _read_part(session, uuid, "usages", dict[str, int]), one_by_one)
    used.update(zip(one_by_one, usages, strict=True))
    return {
        body.uuid: Provider(
            body.name,
            {
                name: _inventory(each, used.get(body.uuid, {}).get(name, 0) if usage or is_reserved_unit(each) else 0)
                for name, each in sorted(inventories[body.uuid].items())
            },
            traits[body.uuid],
            memberships.get(body.uuid, frozenset()),
            body.uuid,
        )
        for body in listed
    }


def is_reserved_unit(inventory: Inventory | InventoryBody) -> bool:
    """Whether this is a single machine or device that is reserved.

    Nova reserves one while a server has it, and only its usage tells that from maintenance. So that is always read.
    """
    return inventory.total == inventory.reserved == 1


def _machine_class(inventories: Mapping[str, InventoryBody]) -> str | None:
    """The class of a bare-metal machine, which has one unit of one custom class and nothing else."""
    match list(inventories.items()):
        case [(name, InventoryBody(total=1, allocation_ratio=1))] if name.startswith("CUSTOM_"):
            return name
    return None


def _read_traits(session: Session, uuids: list[str]) -> dict[str, frozenset[str]]:
    """Ask for each provider's traits or for each trait's providers, whichever takes fewer requests."""
    in_use = session.get("placement", "/traits?associated=true").field("traits", list[str]) if len(uuids) > 1 else None
    if in_use is None or len(uuids) <= len(in_use):
        return dict(zip(uuids, session.map(lambda uuid: read_provider_traits(session, uuid), uuids), strict=True))
    holders = session.map(lambda trait: _uuids_matching(session, f"required={segment(trait)}"), in_use)
    return {uuid: frozenset(name for name, held in zip(in_use, holders, strict=True) if uuid in held) for uuid in uuids}


def _read_usage_of_machines(session: Session, machines: Mapping[str, str]) -> dict[str, dict[str, int]]:
    """A machine that is not reserved is in use if it has no room. Unlike candidates, this list is never cut short."""
    with_room = session.map(
        lambda name: _uuids_matching(session, f"resources={segment(name)}:1"), set(machines.values())
    )
    free = set().union(*with_room)
    return {uuid: {name: int(uuid not in free)} for uuid, name in machines.items()}


def _uuids_matching(session: Session, query: str) -> set[str]:
    return {body.uuid for body in _list_providers(session, f"?{query}")}


def _inventory(body: InventoryBody, used: int) -> Inventory:
    return Inventory(
        body.total, body.max_unit, body.reserved, body.allocation_ratio, body.min_unit, body.step_size, used
    )
