"""Make up the cloud that the old catalog describes. Both catalogs must list the members of every aggregate."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog, matches_any
from flavorctl.catalog.desired import custom_traits_named, desired_cloud
from flavorctl.catalog.hardware import with_declared_hardware
from flavorctl.catalog.nodes import declared_cloud
from flavorctl.model import UNKNOWN_HARDWARE, UNKNOWN_TRAITS, Cloud, Node
from flavorctl.nova.standard_names import standard_traits


class NamedNodes(NamedTuple):
    """The nodes that either catalog names, in one order, with the hardware that each of the two declares."""

    old: tuple[Node, ...]
    new: tuple[Node, ...]

    @property
    def hosts_with_changed_hardware(self) -> frozenset[str]:
        return frozenset(new.host for old, new in zip(self.old, self.new, strict=True) if old != new)

    @property
    def hosts_without_hardware(self) -> frozenset[str]:
        return frozenset(node.host for node in self.new if node.unknown >= UNKNOWN_HARDWARE)


def named_nodes(old: Catalog, new: Catalog) -> NamedNodes:
    """What only one catalog says of a node holds for both. apply neither adds a host to a cloud nor removes one."""
    of_old, of_new = ({node.root.name: node for node in declared_cloud(each).nodes} for each in (old, new))
    either = of_old | of_new
    # Only a bare-metal class can tell that a host is an Ironic service, whose nodes have other names than the host.
    ironic_hosts = {node.host for node in either.values() if node.root.name != node.host}
    names = sorted(name for name, node in either.items() if not (name in ironic_hosts and not node.root.inventories))

    def completed(own: Mapping[str, Node], other: Mapping[str, Node]) -> Iterable[Node]:
        for name in names:
            node = own.get(name) or other[name]
            # Only a node whose catalog declares no hardware has unknown traits, and such a node has nothing to add.
            if other.get(name, node) != node and UNKNOWN_TRAITS not in other[name].unknown:
                node = with_declared_hardware(node, other[name])
            yield replace(node, root=replace(node.root, uuid=name))  # Only a provider with a uuid is given traits.

    return NamedNodes(tuple(completed(of_old, of_new)), tuple(completed(of_new, of_old)))


def cloud_of_old(old: Catalog, new: Catalog, nodes: tuple[Node, ...]) -> Cloud:
    """The old catalog, applied to these nodes. It has no projects, so a project's label serves as its id."""
    of_hardware = (provider.traits for node in nodes for provider in (node.root, *node.children))
    traits = standard_traits().union(*of_hardware, *map(_unmanaged_traits, (old, new)))
    cloud = desired_cloud(old, Cloud(nodes=nodes, traits=traits), assume_members=True)
    flavors = dict(cloud.flavors)
    for name, flavor_id in newly_declared_ids(old, new).items():
        if name in flavors:
            flavors[name] = replace(flavors[name], id=flavor_id)
    return replace(cloud, flavors=flavors, owned_traits=frozenset())


def newly_declared_ids(old: Catalog, new: Catalog) -> dict[str, str]:
    """The flavors whose id only the new catalog gives, where that may well be the id that they have already."""
    taken = {declared.flavor.id for declared in old.flavors.values()}
    return {
        name: declared.flavor.id
        for name, declared in new.flavors.items()
        if name in old.flavors and not old.flavors[name].flavor.id
        if declared.flavor.id and declared.flavor.id not in taken
    }


def _unmanaged_traits(catalog: Catalog) -> set[str]:
    """The traits that the catalog uses, and that someone else creates."""
    if not catalog.unmanaged.traits:
        return set()
    specs = (declared.flavor.extra_specs for declared in catalog.flavors.values())
    metadata = (declared.metadata for declared in catalog.aggregates.values())
    named = {trait for keys in (*specs, *metadata) for trait in custom_traits_named(keys)}
    return {trait for trait in named if matches_any(trait, catalog.unmanaged.traits)}
