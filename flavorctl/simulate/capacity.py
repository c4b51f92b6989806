"""Work out the capacity of each node class: its resources, the room for each flavor, and whether headroom holds."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from flavorctl.access import as_admins_boot_it, without_default_zone
from flavorctl.catalog.declared import Catalog, NodeClass
from flavorctl.catalog.nodes import PlaceholderNode, class_nodes, unclassed_nodes
from flavorctl.model import Cloud, Node
from flavorctl.nova.request import BootRequest, resource_request
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.filters.known import host_limit
from flavorctl.nova.scheduler.host_limits import MAX_INSTANCES
from flavorctl.nova.scheduler.outcome import Outcome
from flavorctl.simulate.flavor_capacity import FlavorCapacity, ReachedNodes, group_equal_rooms, stranded_amounts
from flavorctl.simulate.matrix import flavors_in_order
from flavorctl.simulate.node_capacity import CapacityCounter, request_signature
from flavorctl.simulate.node_room import NodeRoom, node_rooms
from flavorctl.simulate.resource_totals import ResourceTotals, resource_totals


@dataclass(frozen=True, slots=True)
class ClassCapacity:
    node_class: NodeClass | None
    """This is None for the nodes that are in no class."""
    nodes: tuple[Node, ...]
    totals: Mapping[str, ResourceTotals]
    stranded: Mapping[str, int]
    """What is free on nodes where flavors that take it may land, but where none of them fits any more."""
    flavors: Mapping[str, FlavorCapacity]
    undecided: Mapping[str, set[str]]
    """The hosts that the model cannot judge for some flavor, by the reason."""
    missing_hosts: frozenset[str] = frozenset()
    """The hosts of the class for which the cloud has no compute node."""

    @property
    def nodes_in_service(self) -> int:
        return sum(node.in_service for node in self.nodes)

    @property
    def hosts_out_of_service(self) -> set[str]:
        return {node.host for node in self.nodes if node.has_provider and not node.in_service}

    @property
    def hosts_without_provider(self) -> set[str]:
        return {node.host for node in self.nodes if not node.has_provider}

    @property
    def is_bare_metal(self) -> bool:
        hosts = {node.host for node in self.nodes}
        return len(hosts) < len(self.nodes) or bool(self.node_class and self.node_class.resource_class)

    @property
    def has_placeholder_host(self) -> bool:
        """Whether the class lists no hosts and no cloud was read, so that one imaginary host stands in for them."""
        return bool(self.node_class and self.nodes) and all(isinstance(node, PlaceholderNode) for node in self.nodes)

    @property
    def headroom(self) -> float | None:
        return self.node_class.headroom if self.node_class else None

    @property
    def below_headroom(self) -> list[str]:
        """The resource classes of which less than the headroom is known to be free."""
        share = self.headroom or 0
        return [
            name
            for name, totals in self.totals.items()
            if totals.is_complete and totals.free < totals.headroom_amount(share)
        ]

    @property
    def unknown_resources(self) -> list[str]:
        return [name for name, totals in self.totals.items() if not totals.is_complete]

    @property
    def headroom_status(self) -> Literal["holds", "broken", "undecided"] | None:
        if self.headroom is None:
            return None
        nothing_is_free = not self.unknown_resources and not any(totals.free for totals in self.totals.values())
        if self.below_headroom or (self.headroom and nothing_is_free):
            return "broken"
        return "undecided" if self.unknown_resources else "holds"


class _FlavorToCount(NamedTuple):
    name: str
    counter: CapacityCounter
    outcome: Outcome
    node_classes: tuple[str, ...]


def needs_servers(catalog: Catalog) -> bool:
    """Tell whether the count depends on the running servers, and not only on the usage in Placement."""
    hardware = [node_class.hardware for node_class in catalog.node_classes.values() if node_class.hardware]
    limited = host_limit(catalog.scheduler, MAX_INSTANCES, ()) is not None
    return limited or any(node.pci or any(cell.huge_pages for cell in node.numa_cells or ()) for node in hardware)


def class_capacities(catalog: Catalog, cloud: Cloud) -> list[ClassCapacity]:
    """Count each class, and then the nodes that are in no class, if there are any. Retired flavors are left out."""
    flavors, rooms = _flavors_to_count(catalog, cloud), node_rooms(cloud, catalog.scheduler)
    members = class_nodes(catalog.node_classes, cloud)
    hosts = {node.host for node in cloud.nodes}
    classes = []
    for name, node_class in catalog.node_classes.items():
        aggregate = cloud.aggregates.get(node_class.aggregate)
        capacity = _class_capacity(node_class, members[name], rooms, flavors)
        classes.append(replace(capacity, missing_hosts=aggregate.hosts - hosts) if aggregate else capacity)
    if others := unclassed_nodes(cloud, members):
        classes.append(_class_capacity(None, others, rooms, flavors))
    return classes


def _flavors_to_count(catalog: Catalog, cloud: Cloud) -> list[_FlavorToCount]:
    scheduler = Scheduler(cloud, without_default_zone(catalog.scheduler))
    counters: dict[Hashable, CapacityCounter] = {}
    flavors = []
    for flavor in flavors_in_order(catalog, cloud, retired=False):
        request = resource_request(BootRequest(flavor), catalog.scheduler)
        if (signature := request_signature(request)) not in counters:
            counters[signature] = CapacityCounter(request, catalog.scheduler)
        node_classes = catalog.flavors[flavor.name].node_classes if flavor.name in catalog.flavors else ()
        outcome = scheduler.reach(as_admins_boot_it(flavor))
        flavors.append(_FlavorToCount(flavor.name, counters[signature], outcome, node_classes))
    return flavors


def _class_capacity(
    node_class: NodeClass | None,
    nodes: Sequence[Node],
    rooms: Mapping[str, NodeRoom],
    flavors: Sequence[_FlavorToCount],
) -> ClassCapacity:
    equal_rooms = group_equal_rooms(rooms[node.root.name] for node in nodes if node.in_service)
    by_outcome: dict[Outcome, ReachedNodes] = {}
    capacities = {}
    for name, counter, outcome, own_classes in flavors:
        if (reached := by_outcome.get(outcome)) is None:
            reached = by_outcome[outcome] = ReachedNodes(equal_rooms, outcome)
        if reached.groups or (node_class and node_class.name in own_classes):
            capacities[name] = reached.capacity(counter)
    undecided = defaultdict(set)
    for reached in by_outcome.values():
        for host, reason in reached.undecided_hosts.items():
            undecided[reason].add(host)
    stranded = stranded_amounts(by_outcome.values())
    return ClassCapacity(node_class, tuple(nodes), resource_totals(nodes), stranded, capacities, dict(undecided))
