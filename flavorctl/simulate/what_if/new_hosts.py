"""Make the hosts that a simulation adds. Each is an empty copy of a host that the cloud or the catalog has."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.nodes import class_nodes, nodes_by_host
from flavorctl.errors import InputError
from flavorctl.model import Aggregate, Cloud, Inventory, Node, Provider
from flavorctl.nova.scheduler.placement.candidates import free_units, providers
from flavorctl.simulate.requests import Request
from flavorctl.simulate.what_if.scenario import Scenario


class HostModel(NamedTuple):
    """What a new host is a copy of, and where it goes."""

    node: Node
    zone: str
    aggregates: frozenset[str]


class NewHost(NamedTuple):
    host: str
    kind: str
    model: HostModel


class HostModels:
    """Knows the new hosts of each kind, which is the name of a node class or of a host.

    The Nth new host of a kind is always the same, so a run with more hosts has those of a run with fewer.
    """

    def __init__(self, catalog: Catalog, cloud: Cloud, scenario: Scenario) -> None:
        self._catalog, self._cloud, self._scenario = catalog, cloud, scenario
        self._of_class = class_nodes(catalog.node_classes, cloud)
        self._of_host = nodes_by_host(cloud)
        self._aggregates = _aggregates_by_host(cloud)
        self._models: dict[str, list[HostModel]] = {}

    @property
    def classes(self) -> list[str]:
        return list(self._of_class)

    @property
    def hosts(self) -> list[str]:
        """The hosts that can be copied by name. A class wins over a host of the same name."""
        return [host for host in self._of_host if host not in self._of_class]

    def commonness(self, kind: str) -> int:
        """Count the nodes of a class, or those that have the same resources and traits as a host."""
        nodes = self._nodes_of(kind)
        return len(nodes) if kind in self._of_class or not nodes else self._nodes_by_shape[_shape(nodes[0])]

    @cached_property
    def _nodes_by_shape(self) -> Counter[Hashable]:
        return Counter(map(_shape, self._cloud.nodes))

    def models_of(self, kind: str) -> list[HostModel]:
        """Return a model for each zone that new hosts of a kind go to in turn. There may be none."""
        if kind not in self._models:
            present = [self._model_of(node, self._aggregates) for node in self._nodes_of(kind)]
            present = present or self._declared_models(kind)
            found = (self._model_in(zone, present) for zone in self._zones_for(present)) if present else ()
            self._models[kind] = [model for model in found if model]
        return self._models[kind]

    def new_hosts(self, counts: Mapping[str, int], after: Mapping[str, int] | None = None) -> list[NewHost]:
        """Return so many hosts of each kind, without the first ones that `after` counts."""
        hosts = []
        for kind, number in sorted(counts.items()):
            models = self.models_of(kind)
            if number and not models:
                raise self._why_none_can_be_added(kind)
            numbers = range(after.get(kind, 0) if after else 0, number)
            hosts += [NewHost(self._name(kind, n + 1), kind, models[n % len(models)]) for n in numbers]
        return hosts

    def _nodes_of(self, kind: str) -> list[Node]:
        nodes = self._of_class[kind] if kind in self._of_class else self._of_host[kind]
        return [node for node in nodes if node.has_provider]

    def _name(self, kind: str, number: int) -> str:
        name = f"new-{kind}-{number}"
        while name in self._names_in_use:
            name = f"new-{name}"
        return name

    @cached_property
    def _names_in_use(self) -> set[str]:
        return {*self._of_host, *self._aggregates, *(node.root.name for node in self._cloud.nodes)}

    def _model_of(self, node: Node, aggregates_by_host: Mapping[str, Sequence[Aggregate]]) -> HostModel:
        aggregates = aggregates_by_host.get(node.host, ())
        zones = sorted(each.availability_zone for each in aggregates if each.availability_zone)
        zone = zones[0] if zones else self._catalog.scheduler.default_availability_zone
        return HostModel(node, zone, frozenset(each.name for each in aggregates) & self._cloud.aggregates.keys())

    @cached_property
    def _declared_cloud(self) -> Cloud:
        return desired_cloud(self._catalog, assume_members=True)

    def _declared_models(self, kind: str) -> list[HostModel]:
        """A class whose hosts are yet to be bought has only its declared hardware."""
        node_class = self._catalog.node_classes.get(kind)
        if not (node_class and (node_class.hardware or node_class.hardware_kinds)):
            return []
        aggregates = _aggregates_by_host(self._declared_cloud)
        nodes = class_nodes({kind: node_class}, self._declared_cloud)[kind]
        return [self._model_of(node, aggregates) for node in nodes if node_class.hardware_of(node.host)]

    def _zones_for(self, present: Sequence[HostModel]) -> list[str]:
        """Prefer the zones where the scenario takes room away or asks for it, and then those that the kind is in."""
        scenario, config = self._scenario, self._catalog.scheduler
        in_need = {model.zone for model in present if model.node.host in scenario.lost_hosts}
        if scenario.boots and (zone := scenario.zone or config.default_schedule_zone):
            in_need.add(zone)
        zones = in_need - scenario.lost_zones or {model.zone for model in present} - scenario.lost_zones
        return sorted(zones or self._all_zones - scenario.lost_zones)

    @cached_property
    def _all_zones(self) -> set[str]:
        return {self._model_of(node, self._aggregates).zone for node in self._cloud.nodes}

    def _model_in(self, zone: str, present: Sequence[HostModel]) -> HostModel | None:
        """A lost host is replaced by its like. Otherwise the commonest host of the zone is copied."""
        in_zone = [model for model in present if model.zone == zone]
        lost = [model for model in in_zone if model.node.host in self._scenario.lost_hosts]
        model = _commonest(lost or in_zone or present)
        return model if in_zone else self._moved(model, zone)

    def _moved(self, model: HostModel, zone: str) -> HostModel | None:
        """Swap the aggregates that give a host its zone. Those of node classes can be neither left nor joined."""
        aggregates = self._cloud.aggregates
        of_classes = {node_class.aggregate for node_class in self._catalog.node_classes.values()}
        left = {name for name in model.aggregates if aggregates[name].availability_zone}
        choices = [each for each in aggregates.values() if each.availability_zone == zone]
        choices = [each for each in choices if each.name not in of_classes]
        if left & of_classes or not (choices or zone == self._catalog.scheduler.default_availability_zone):
            return None
        joined = {max(choices, key=lambda each: (len(each.hosts), each.name)).name} if choices else set()
        return HostModel(model.node, zone, model.aggregates - left | joined)

    def _why_none_can_be_added(self, kind: str) -> InputError:
        if self._nodes_of(kind) or self._declared_models(kind):
            return InputError(f"no host like {kind} can be added: it cannot be in any zone that is wanted and not lost")
        fix = "declare its `hardware`" if kind in self._of_class else "name a host that Placement knows"
        return InputError(f"no host like {kind} can be added: nothing tells what such a host has", fix)


def with_new_hosts(cloud: Cloud, hosts: Sequence[NewHost]) -> Cloud:
    """The new nodes come last, so that the cloud's own win a tie."""
    members = defaultdict(set)
    for new in hosts:
        for name in new.model.aggregates:
            members[name].add(new.host)
    joined = {name: cloud.aggregates[name] for name in members}
    joined = {name: replace(each, hosts=each.hosts | members[name]) for name, each in joined.items()}
    nodes = tuple(map(_empty_copy, hosts))
    added = [provider for node in nodes for provider in providers(node)]
    return replace(
        cloud,
        nodes=cloud.nodes + nodes,
        aggregates={**cloud.aggregates, **joined},
        traits=cloud.traits and cloud.traits.union(*(each.traits for each in added)),
        resource_classes=cloud.resource_classes and cloud.resource_classes.union(*(each.inventories for each in added)),
    )


def only_sources_of(cloud: Cloud, requests: Iterable[Request]) -> Cloud:
    """Keep only the nodes that these requests move a server from, as Nova may refuse a move because of its source."""
    sources = {request.server.node for request in requests if request.server}
    return replace(cloud, nodes=tuple(node for node in cloud.nodes if node.root.name in sources))


def _aggregates_by_host(cloud: Cloud) -> dict[str, list[Aggregate]]:
    by_host: dict[str, list[Aggregate]] = {}
    for aggregate in cloud.aggregates.values():
        for host in aggregate.hosts:
            by_host.setdefault(host, []).append(aggregate)
    return by_host


def _shape(node: Node) -> Hashable:
    return tuple(
        (each.traits, frozenset((name, free_units(inventory)) for name, inventory in each.inventories.items()))
        for each in providers(node.revived())
    )


def _commonest(models: Sequence[HostModel]) -> HostModel:
    """Among hosts that are equally common, the one with the most RAM is likely to be the newest."""
    counts = Counter(_shape(model.node) for model in models)

    def rank(model: HostModel) -> tuple[int, int, int]:
        ram = model.node.root.inventories.get("MEMORY_MB")
        return counts[_shape(model.node)], ram.total if ram else 0, -len(model.aggregates)

    return max(models, key=rank)


def _empty_copy(new: NewHost) -> Node:
    def unused(inventory: Inventory) -> Inventory:
        is_taken_machine = new.model.node.is_ironic and inventory.total == 1
        return replace(inventory, used=0, reserved=0 if is_taken_machine else inventory.reserved)

    def copied(provider: Provider, name: str, aggregates: frozenset[str]) -> Provider:
        inventories = {resource_class: unused(each) for resource_class, each in provider.inventories.items()}
        return Provider(name, inventories, provider.traits, aggregates)

    node = new.model.node.revived()
    children = (copied(child, f"{new.host}_{n}", child.aggregates) for n, child in enumerate(node.children))
    root = copied(node.root, new.host, new.model.aggregates)
    return Node(
        new.host,
        root,
        tuple(children),
        capabilities=node.capabilities,
        numa_cells=node.numa_cells,
        pci=node.pci,
        unknown=node.unknown,
    )
