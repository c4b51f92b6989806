"""Tell which hosts seem to keep their disks in one pool.

With `images_type = rbd`, or with instances on NFS, each host reports the size of the whole pool as its own DISK_GB
(LibvirtDriver._get_local_gb_info). No API says so, so the figures are the only evidence.
"""

from collections.abc import Sequence

from flavorctl.catalog.hardware import nearly_equal
from flavorctl.importers.hardware import threads, total
from flavorctl.model import Node

_SMALLEST_POOL = 2 * 1024
_LARGE_DISK = 10 * 1024
_TOO_LARGE_FOR_A_HOST = 100 * 1024
# Ceph works out a pool's size from its fullest disk, so the figure moves between one host's report and the next.
_DRIFT = 1.1


def hosts_sharing_a_disk(nodes: Sequence[Node]) -> frozenset[str]:
    by_size: list[list[Node]] = []
    for node in sorted(nodes, key=_disk):
        if not by_size or _disk(node) > _DRIFT * _disk(by_size[-1][0]):
            by_size.append([])
        by_size[-1].append(node)
    return frozenset(node.host for group in by_size if _look_shared(group, len(nodes)) for node in group)


def may_share_one_disk(nodes: Sequence[Node]) -> bool:
    """Whether there are several hosts, and all report about the same figure, which a pool could have."""
    sizes = sorted(map(_disk, nodes))
    return len(sizes) > 1 and _SMALLEST_POOL <= sizes[-1] <= _DRIFT * sizes[0]


def _look_shared(group: Sequence[Node], hosts_in_cloud: int) -> bool:
    """The smaller the figure that these hosts report, the more likely it is that they have like disks of their own."""
    size, is_whole_cloud = _disk(group[-1]), len(group) == hosts_in_cloud
    if size >= _TOO_LARGE_FOR_A_HOST:
        return True
    if not may_share_one_disk(group):
        return False
    return (is_whole_cloud or _are_unlike(group)) if size >= _LARGE_DISK else (is_whole_cloud and _are_unlike(group))


def _disk(node: Node) -> int:
    return total(node, "DISK_GB")


def _are_unlike(nodes: Sequence[Node]) -> bool:
    memory = [total(node, "MEMORY_MB") for node in nodes]
    return len(set(map(threads, nodes))) > 1 or not nearly_equal(min(memory), max(memory))
