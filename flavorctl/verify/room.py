"""Tell whether a node has room for one more server. If it has none, its refusal proves nothing about placement."""

from collections.abc import Mapping
from dataclasses import replace

from flavorctl.model import Flavor, Node
from flavorctl.nova.guest import read_guest
from flavorctl.nova.request import BASE_CLASSES, RequestGroup, ResourceRequest
from flavorctl.nova.scheduler.placement.candidates import candidates, free_units, providers


def has_room(node: Node, request: ResourceRequest, *, empty: bool = False) -> bool:
    """Judge by the present usage, unless `empty`. Unknown inventories, such as shared disk, count as sufficient."""
    for query in filter(None, (request, request.fallback)):
        groups = (replace(group, resources=_known(node, group.resources)) for group in query.groups)
        known = replace(query, groups=tuple(group for group in groups if group.resources))
        if any(True for _ in candidates(node, known, empty=empty)):
            return True
    return False


def _known(node: Node, resources: Mapping[str, int]) -> dict[str, int]:
    return {name: amount for name, amount in resources.items() if name not in node.unknown}


def room_needed_for_refusal(request: ResourceRequest, node: Node, machine: str | None = None) -> ResourceRequest:
    """Reduce a request to what must be free on a node for its refusal to count: the sizes, and devices that it has.

    A node may rightly refuse because it lacks a trait or a kind of device, but a refusal because its devices are all
    in use proves nothing. For bare metal, `machine` is the node's resource class, and only its one unit matters.
    """
    if machine:
        return replace(request, groups=(RequestGroup(resources={machine: 1}),), fallback=None)
    counted = BASE_CLASSES.union(*(provider.inventories for provider in providers(node)))
    groups = tuple(
        RequestGroup(group.suffix, {name: amount for name, amount in group.resources.items() if name in counted})
        for group in request.groups
    )
    return replace(
        request, groups=groups, fallback=request.fallback and room_needed_for_refusal(request.fallback, node)
    )


def hardware_outside_placement(flavor: Flavor) -> frozenset[str]:
    """Name the hardware that the flavor uses and Placement does not count. No API shows how much of it is left."""
    guest = read_guest(flavor)
    return frozenset(name for name, taken in (("NUMA cells", guest.cells), ("PCI devices", guest.devices)) if taken)


def least_free(node: Node, resource_class: str) -> int:
    """Return the least that any provider of the class has left. Boots that add up to this fit at the same time."""
    inventories = (provider.inventories.get(resource_class) for provider in providers(node))
    return min((free_units(inventory, empty=False) for inventory in inventories if inventory), default=0)
