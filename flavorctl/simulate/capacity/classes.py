"""Work out the capacity of each node class: its resources, and the room for each flavor.

Disk is counted as Placement counts it. If every host reports the size of one shared Ceph pool, that pool counts once
for each host, because no API shows that they share it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from flavorctl.access import as_admins_boot_it, without_default_zone
from flavorctl.catalog.declared import Catalog, NodeClass, ToleratedLoss
from flavorctl.catalog.nodes import PlaceholderNode, class_nodes, unclassed_nodes
from flavorctl.model import Node
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.filters.known import host_limit
from flavorctl.nova.scheduler.host_limits import MAX_INSTANCES
from flavorctl.simulate.capacity.flavors import FlavorCapacity, FlavorCounter, FlavorSums
from flavorctl.simulate.capacity.totals import resource_totals
from flavorctl.simulate.lookup import find_hosts_of_zone
from flavorctl.simulate.matrix import flavors_in_order
from flavorctl.simulate.simulator import Simulator


class BootOptions(NamedTuple):
    """How the counted servers would be booted."""

    project: str | None = None
    """The project's id. Without one, a host counts if any project that may use the flavor reaches it."""
    zone: str | None = None
    """Only this zone's hosts count. Without one, a boot may name any zone."""
    volume_backed: bool = False


class Resource(NamedTuple):
    capacity: int
    free: int
    stranded: int
    """What is free on nodes where flavors that take it may land, but where none of them fits any more."""
    is_complete: bool
    """This is False if some node may have more than it lists."""


@dataclass(frozen=True, slots=True)
class ClassCapacity:
    node_class: NodeClass | None
    """This is None for the nodes that are in no class."""
    nodes: tuple[Node, ...]
    resources: Mapping[str, Resource]
    flavors: Mapping[str, FlavorCapacity]
    undecided: Mapping[str, set[str]]
    """The hosts that the model cannot judge for some flavor, by the reason."""
    missing_hosts: frozenset[str]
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
        return bool(self.node_class) and any(isinstance(node, PlaceholderNode) for node in self.nodes)


def needs_servers(catalog: Catalog) -> bool:
    """Tell whether the answer depends on the running servers, and not only on the usage in Placement."""
    classes = catalog.node_classes.values()
    hardware = [kind.node for node_class in classes for kind in node_class.hardware_kinds]
    return (
        any(isinstance(node_class.headroom, ToleratedLoss) for node_class in classes)
        or host_limit(catalog.scheduler, MAX_INSTANCES, ()) is not None
        or any(node.pci or any(cell.huge_pages for cell in node.numa_cells or ()) for node in hardware)
    )


def class_capacities(sim: Simulator, catalog: Catalog, options: BootOptions | None = None) -> list[ClassCapacity]:
    """Count each class as the simulator's hosts are now, and then the nodes that are in no class, if there are any.

    The simulator must have been made with `any_project`.
    """
    options = options or BootOptions()
    members = _members(sim, catalog, options.zone)
    in_service = [[node for node in nodes if node.in_service] for _, nodes in members]
    counter = FlavorCounter(sim, [[sim.table.position_of[node.root.name] for node in nodes] for nodes in in_service])
    flavors = dict(_count_flavors(sim, catalog, options, counter))
    free, stranded, undecided = counter.free(), counter.stranded(), _undecided_hosts(list(flavors.values()))
    has_hosts = {name: (sums.nodes + sums.undecided_nodes).astype(bool).tolist() for name, sums in flavors.items()}
    own_classes = {name: declared.node_classes for name, declared in catalog.flavors.items()}
    capacities = []
    for index, (node_class, nodes) in enumerate(members):
        hosts = frozenset(node.host for node in in_service[index])
        resources = {
            name: Resource(
                total.capacity,
                free[name].item(index) if name in free else 0,
                stranded[name].item(index) if name in stranded else 0,
                total.is_complete,
            )
            for name, total in resource_totals(nodes).items()
        }
        shown = {
            name: FlavorCapacity(sums, index, hosts)
            for name, sums in flavors.items()
            if has_hosts[name][index] or (node_class and node_class.name in own_classes.get(name, ()))
        }
        reasons = {reason: ours for reason, everywhere in undecided.items() if (ours := everywhere & hosts)}
        aggregate = sim.cloud.aggregates.get(node_class.aggregate) if node_class else None
        missing = aggregate.hosts.difference(sim.table.positions_of_host) if aggregate else frozenset()
        capacities.append(ClassCapacity(node_class, tuple(nodes), resources, shown, reasons, missing))
    return capacities


def _members(sim: Simulator, catalog: Catalog, zone: str | None) -> list[tuple[NodeClass | None, list[Node]]]:
    cloud = replace(sim.cloud, nodes=tuple(state.node for state in sim.table.states))
    by_name = class_nodes(catalog.node_classes, cloud)
    hosts = find_hosts_of_zone(cloud, zone, sim.config) if zone else sim.table.positions_of_host

    def counted(nodes: Sequence[Node]) -> list[Node]:
        return [node for node in nodes if node.host in hosts]

    members: list[tuple[NodeClass | None, list[Node]]]
    members = [(node_class, counted(by_name[name])) for name, node_class in catalog.node_classes.items()]
    if others := counted(unclassed_nodes(cloud, by_name)):
        members.append((None, others))
    return members


def _count_flavors(
    sim: Simulator, catalog: Catalog, options: BootOptions, counter: FlavorCounter
) -> Iterator[tuple[str, FlavorSums]]:
    """Retired flavors are left out, and so are those that the project may not use."""
    scheduler = sim.scheduler
    if sim.config.default_schedule_zone:
        scheduler = Scheduler(sim.cloud, without_default_zone(sim.config), any_project=True)
    for flavor in flavors_in_order(catalog, sim.cloud, retired=False):
        if options.project and not (flavor.public or options.project in flavor.projects):
            continue
        boot = BootRequest(
            as_admins_boot_it(flavor), options.project, options.zone, volume_backed=options.volume_backed
        )
        yield flavor.name, counter.count(sim.resources_of(boot), scheduler.place(boot))


def _undecided_hosts(flavors: Sequence[FlavorSums]) -> dict[str, set[str]]:
    hosts = defaultdict(set)
    for outcome in dict.fromkeys(sums.outcome for sums in flavors):
        for host, reason in outcome.undecided.items():
            hosts[reason].add(host)
    return hosts
