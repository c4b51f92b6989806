"""Tell which hosts seem to keep their disks in one pool.

With `images_type = rbd`, or with instances on NFS, each host reports the size of the whole pool as its own DISK_GB
(LibvirtDriver._get_local_gb_info). No API says so, so the figures are the only evidence.
"""

from collections.abc import Sequence

from flavorctl.catalog.hardware import nearly_equal
from flavorctl.importers.hardware import threads, total
from flavorctl.model import Node

_LARGE_DISK = 10 * 1024
_TOO_LARGE_FOR_A_HOST = 100 * 1024


def hosts_sharing_a_disk(nodes: Sequence[Node]) -> frozenset[str]:
    """A large figure looks shared if every host reports it, if unlike hosts do, or if few hosts could hold it."""
    by_size: list[list[Node]] = []
    for node in sorted((node for node in nodes if _disk(node) >= _LARGE_DISK), key=_disk):
        if not (by_size and nearly_equal(_disk(by_size[-1][0]), _disk(node))):
            by_size.append([])
        by_size[-1].append(node)
    return frozenset(
        node.host
        for group in by_size
        if len(group) == len(nodes) > 1 or _are_unlike(group) or _disk(group[0]) >= _TOO_LARGE_FOR_A_HOST
        for node in group
    )


def _disk(node: Node) -> int:
    return total(node, "DISK_GB")


def _are_unlike(nodes: Sequence[Node]) -> bool:
    memory = [total(node, "MEMORY_MB") for node in nodes]
    return len(set(map(threads, nodes))) > 1 or not nearly_equal(min(memory), max(memory))
