"""Read what is left of a cloud while the database of one of its cells does not answer.

Nova's list of hypervisors then fails as a whole (HostAPI.compute_node_get_all). Its list of services still works, and
Placement is not affected, so the other cells' nodes are put together from those two.
"""

from collections.abc import Collection, Iterator, Mapping

from flavorctl.cloud.bodies import ComputeServiceBody
from flavorctl.cloud.placement import ProviderTree
from flavorctl.errors import CloudError
from flavorctl.model import Node
from flavorctl.phrases import count, listing


def hosts_in_down_cells(services: Collection[ComputeServiceBody]) -> frozenset[str]:
    return frozenset(service.host for service in services if service.status == "UNKNOWN")


def down_cell_error(noun: str, names: Collection[str]) -> CloudError:
    """The error for a command that needs the whole cloud. `noun` says whether the names are of hosts or servers."""
    message = f"a cell is down, so Nova shows next to nothing of {count(len(names), noun)}: {listing(names, 3)}"
    return CloudError(message, "try again once the cell's database answers")


def nodes_without_hypervisors(
    services: Collection[ComputeServiceBody], trees: Mapping[str, ProviderTree]
) -> Iterator[tuple[str, Node | None]]:
    """Yield the UUID of each provider whose name tells its service, with its node, or None if its cell is down.

    A provider belongs to the service of the same name, or else to the only one whose name is the same up to the first
    dot. So bare-metal machines, which are named by UUID, are left out.
    """
    by_host = {service.host: service for service in services}
    by_short_name: dict[str, list[ComputeServiceBody]] = {}
    for each in services:
        by_short_name.setdefault(each.host.partition(".")[0], []).append(each)
    for uuid, tree in trees.items():
        name = tree.root.name
        matches = [by_host[name]] if name in by_host else by_short_name.get(name.partition(".")[0], [])
        if len(matches) == 1 and tree.is_compute_node:
            yield uuid, None if matches[0].status == "UNKNOWN" else _node(matches[0], tree)


def _node(service: ComputeServiceBody, tree: ProviderTree) -> Node:
    return Node(
        service.host,
        tree.root,
        tree.children,
        enabled=service.status == "enabled",
        up=service.state == "up",
        capabilities={"host": service.host, "nodename": tree.root.name, "hypervisor_hostname": tree.root.name},
        unknown=tree.unknown,
    )
