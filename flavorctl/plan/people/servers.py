"""Count each project's servers on the hosts that change class, and on the flavors that are replaced or withdrawn."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from typing import Literal, TypeVar

from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.model import Cloud, Server
from flavorctl.plan.changes import Change, FlavorChange
from flavorctl.plan.people.classes import MatchedClass
from flavorctl.plan.people.values import ServersOnFlavor, ServersOnHosts

Key = TypeVar("Key", bound=Hashable)

_ClassMove = tuple[tuple[str, ...], tuple[str, ...]]
"""A node's classes before and after."""


def servers_on_flavors(changes: Sequence[Change], retired: Collection[str], cloud: Cloud) -> Iterator[ServersOnFlavor]:
    """A server counts by the name of its embedded flavor, so those from before an earlier replace count too."""
    fates = {change.name: fate for change in changes if (fate := _fate(change, retired))}
    counts = _counts(cloud, fates, lambda server: server.flavor.name)
    return (ServersOnFlavor(name, fate, counts.get(name)) for name, fate in fates.items())


def _fate(change: Change, retired: Collection[str]) -> Literal["replaced", "retired", "deleted"] | None:
    if not isinstance(change, FlavorChange) or change.before is None:
        return None
    if change.after is None:
        return "deleted"
    if change.name in retired and (change.before.public or change.before.projects):
        return "retired"
    return "replaced" if change.action == "replace" else None


def servers_on_hosts(classes: Mapping[str, MatchedClass], cloud: Cloud) -> Iterator[ServersOnHosts]:
    """The hosts of a class that is only renamed do not change class."""
    before, after = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for name, node_class in sorted(classes.items()):
        for classes_by_node, nodes in ((before, node_class.before), (after, node_class.after)):
            for node in nodes:
                classes_by_node[node.root.name].append(name)
    hosts = defaultdict[_ClassMove, set[str]](set)
    moves: dict[tuple[str | None, str | None], _ClassMove] = {}
    for node in cloud.nodes:
        if (old := before[node.root.name]) != (new := after[node.root.name]):
            move = (tuple(old), tuple(new))
            hosts[move].add(node.host)
            # The machines of one Ironic service may be in several classes. On any other host, the node is immaterial.
            moves[node.host, node.root.name if node.is_ironic else None] = move
    counts = _counts(cloud, hosts, lambda server: moves.get((server.host, server.node), moves.get((server.host, None))))
    return (ServersOnHosts(tuple(sorted(hosts[move])), *move, counts.get(move)) for move in sorted(hosts))


def _counts(cloud: Cloud, keys: Collection[Key], key_of: Callable[[Server], Key | None]) -> dict[Key, dict[str, int]]:
    """Count the servers of each key by project, the most first. The result is empty if some servers are not known."""
    if not keys or cloud.servers is None or cloud.has_down_cell:
        return {}
    directory = ProjectDirectory(cloud.projects)
    counts = {key: Counter[str]() for key in keys}
    for server in cloud.servers:
        if (key := key_of(server)) is not None and key in counts:
            counts[key][directory.label(server.project)] += 1
    return {key: dict(sorted(each.items(), key=lambda item: (-item[1], item[0]))) for key, each in counts.items()}
