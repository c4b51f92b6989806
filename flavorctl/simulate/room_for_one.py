"""Whether a node has room for a boot now. Without room, a refusal says nothing about placement."""

from collections.abc import Mapping
from dataclasses import replace

from flavorctl.model import Flavor, Node
from flavorctl.nova.guest.constraints import read_guest
from flavorctl.nova.request import BASE_CLASSES, RequestGroup, ResourceRequest
from flavorctl.nova.scheduler.placement.candidates import candidates, providers, room


def has_room(node: Node, request: ResourceRequest, *, empty: bool = False) -> bool:
    """Going by live usage, unless `empty`. A class that the node may get elsewhere, such as shared disk, is granted."""
    for query in filter(None, (request, request.fallback)):
        groups = (replace(group, resources=_known(node, group.resources)) for group in query.groups)
        known = replace(query, groups=tuple(group for group in groups if group.resources))
        if any(True for _ in candidates(node, known, empty=empty)):
            return True
    return False


def _known(node: Node, resources: Mapping[str, int]) -> dict[str, int]:
    return {name: amount for name, amount in resources.items() if name not in node.unknown}


def plain(request: ResourceRequest, node: Node, machine: str | None = None) -> ResourceRequest:
    """What must be free on a node for its refusal to count: the plain sizes, and any devices of a kind that it has.

    Lacking a trait or a kind of device is a reason to refuse; having all of them in use is not. On bare metal, only
    the one unit of the class `machine` matters.
    """
    if machine:
        return replace(request, groups=(RequestGroup(resources={machine: 1}),), fallback=None)
    counted = BASE_CLASSES.union(*(provider.inventories for provider in providers(node)))
    groups = tuple(
        RequestGroup(group.suffix, {name: amount for name, amount in group.resources.items() if name in counted})
        for group in request.groups
    )
    return replace(request, groups=groups, fallback=request.fallback and plain(request.fallback, node))


def uses_unseen_hardware(flavor: Flavor) -> frozenset[str]:
    """What its servers take of a host that Placement does not count, so that no API shows how much is left."""
    guest = read_guest(flavor)
    return frozenset(name for name, taken in (("NUMA cells", guest.cells), ("PCI devices", guest.devices)) if taken)


def free(node: Node, resource_class: str) -> int:
    """The least that any provider of the class has left, so that boots which add up to it fit side by side."""
    held = (provider.inventories.get(resource_class) for provider in providers(node))
    return min((room(inventory, empty=False) for inventory in held if inventory), default=0)
