"""Find the nodes that `flavorctl access` is asked about, and say what its answer assumes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from flavorctl.access import WayIn
from flavorctl.access.assumptions import lists_every_project
from flavorctl.catalog.declared import ClassDefinition
from flavorctl.catalog.nodes import class_nodes
from flavorctl.errors import InputError
from flavorctl.hostlist import host_list
from flavorctl.model import Cloud, Node
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.phrases import listing
from flavorctl.simulate.access_answer import projects_singled_out
from flavorctl.simulate.lookup import find_host


class AccessScope(NamedTuple):
    nodes: Sequence[Node]
    is_complete: bool
    """False if some of the hosts are in a cell that is down."""
    description: str = ""
    """It is empty for the whole cloud."""
    notes: Sequence[str] = ()

    @property
    def hosts_out_of_service(self) -> frozenset[str]:
        return frozenset(node.host for node in self.nodes if not (node.up and node.takes_requests))


def whole_cloud(cloud: Cloud) -> AccessScope:
    return AccessScope(cloud.nodes, not cloud.down_cell_hosts)


def one_host(cloud: Cloud, name: str) -> AccessScope:
    host = find_host(cloud, name)
    return AccessScope([node for node in cloud.nodes if node.host == host], True, f"the host {host}")


def class_members(classes: Mapping[str, ClassDefinition], cloud: Cloud, planned: Cloud) -> dict[str, list[Node]]:
    """Count the nodes of each class's aggregate, and also those that the catalog would put there.

    A host that has dropped out of its aggregate is the likeliest to be open to others.
    """
    present, intended = class_nodes(classes, cloud), class_nodes(classes, planned)
    by_name = {node.root.name: node for node in cloud.nodes}
    names = {name: {node.root.name for node in (*present[name], *intended[name])} for name in classes}
    return {name: [by_name[node] for node in sorted(by_name.keys() & names[name])] for name in classes}


def one_class(node_class: ClassDefinition, cloud: Cloud, planned: Cloud) -> AccessScope:
    name, aggregate = node_class.name, node_class.aggregate
    present, intended = (
        each.aggregates[aggregate].hosts if aggregate in each.aggregates else frozenset() for each in (cloud, planned)
    )
    nodes, unread = (
        class_members({name: node_class}, cloud, planned)[name],
        (present | intended) & cloud.down_cell_hosts,
    )
    if not nodes and unread:
        message = f"the hosts of the node class {name} are in a cell that is down"
        raise InputError(message, "try again once the cell's database answers")
    if not nodes:
        raise InputError(
            f"the cloud has no host of the node class {name}", "check its hosts, and that this is its cloud"
        )
    hosts, notes = frozenset(node.host for node in nodes), []
    if outside := (hosts & intended) - present:
        notes.append(f"{host_list(outside)}: counted, although only the catalog has that in the aggregate {aggregate}")
    if added := (hosts & present) - intended:
        notes.append(f"{host_list(added)}: counted, although only the cloud has that in the aggregate {aggregate}")
    return AccessScope(nodes, not unread, f"the node class {name}", notes)


def notes_on_access(cloud: Cloud, config: SchedulerConfig, scope: AccessScope, ways: Sequence[WayIn]) -> Iterator[str]:
    yield from scope.notes
    if away := scope.hosts_out_of_service:
        yield f"{host_list(away)}: disabled or down now, and judged as if back in service"
    if unlisted := projects_singled_out(ways).difference(cloud.projects):
        cause = "was deleted" if lists_every_project(cloud) else "was deleted, unless Keystone's list_limit hides it"
        yield (
            f"{listing(unlisted, 3)}: named by a grant or a tenant key, but not listed by Keystone. Such a project "
            + cause
        )
    if not config.declared:
        yield (
            "the scheduler's settings are not known, so a host that only an optional filter would close is undecided: "
            "give --nova-conf, or a catalog with cloud.scheduler"
        )
    elif any(way.undecided for way in ways):
        yield "some hosts can be neither confirmed nor ruled out: `flavorctl explain` says what is not known of them"
    yield "admins bypass access lists: they can boot any flavor, in any project"
