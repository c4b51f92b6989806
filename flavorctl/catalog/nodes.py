"""Find the compute nodes that a catalog is checked against, and the class of each."""

from collections.abc import Mapping
from dataclasses import fields, replace

from flavorctl.catalog.declared import Catalog, ClassDefinition, NodeClass, ProjectRef
from flavorctl.catalog.hardware import UNKNOWN_NODE, node_from_template, with_declared_hardware
from flavorctl.catalog.projects import asserted_refs, project_refs
from flavorctl.model import Aggregate, Cloud, Node, Project


class PlaceholderNode(Node):
    """A node that stands for hosts that the catalog does not list. Test for one with `isinstance`, not by its name."""

    __slots__ = ()


def placeholder_node(host: str, template: Node = UNKNOWN_NODE, name: str | None = None) -> PlaceholderNode:
    node = node_from_template(template, host, name or host)
    return PlaceholderNode(**{field.name: getattr(node, field.name) for field in fields(node)})


def placeholder_host(name: str) -> str:
    """The name that output shows for the unlisted hosts of a class or an aggregate."""
    return f"<{name}>"


def without_placeholders(cloud: Cloud) -> Cloud:
    return replace(cloud, nodes=tuple(node for node in cloud.nodes if not isinstance(node, PlaceholderNode)))


def declared_cloud(catalog: Catalog) -> Cloud:
    """The cloud to use where none is read. It has the hosts and projects that the catalog names, and no others.

    A class that lists no hosts gets those that its hardware names, and a placeholder for the rest. A project's id is
    its label, and each rule stands for one project.
    """
    aggregates = {}
    for name, declared in catalog.aggregates.items():
        is_unlisted_class = declared.hosts is None and declared.node_class
        hosts = _presumed_hosts(catalog.node_classes[str(declared.node_class)]) if is_unlisted_class else declared.hosts
        aggregates[name] = Aggregate(name, frozenset(hosts or ()))
    nodes: dict[str, Node] = {}
    for node_class in sorted(catalog.node_classes.values(), key=lambda c: not (c.hardware or c.hardware_kinds)):
        has_list = catalog.aggregates[node_class.aggregate].hosts is not None
        for host in aggregates[node_class.aggregate].hosts:
            template, kind = node_class.hardware_of(host) or UNKNOWN_NODE, node_class.kind_of(host)
            is_listed = has_list or host in node_class.hardware_by_host
            machines = (f"{host}/{node_class.name}-{n + 1}" for n in range(kind.nodes_per_host if kind else 1))
            for name in machines if node_class.resource_class else [host]:
                node = node_from_template(template, host, name) if is_listed else placeholder_node(host, template, name)
                nodes.setdefault(name, node)
    hosts_in_classes = {node.host for node in nodes.values()}
    for host in {host for aggregate in aggregates.values() for host in aggregate.hosts} - hosts_in_classes:
        nodes[host] = node_from_template(UNKNOWN_NODE, host, host)
    refs = [*project_refs(catalog), *(ref for ref in asserted_refs(catalog) if ref.looks_like_rule)]
    projects = {ref.label: _presumed_project(ref) for ref in refs}
    return Cloud(aggregates=aggregates, nodes=tuple(nodes[name] for name in sorted(nodes)), projects=projects)


def _presumed_project(ref: ProjectRef) -> Project:
    name = ref.name if ref.name and ref.tag is None and not ref.looks_like_rule else ref.label
    return Project(ref.label, name, ref.domain or "Default", tags=frozenset())


def _presumed_hosts(node_class: NodeClass) -> list[str]:
    describes_others = not node_class.hardware_by_host or any(kind.hosts is None for kind in node_class.hardware_kinds)
    return [*node_class.hardware_by_host, *[placeholder_host(node_class.name)] * describes_others]


def nodes_by_host(cloud: Cloud) -> dict[str, list[Node]]:
    nodes: dict[str, list[Node]] = {}
    for node in cloud.nodes:
        nodes.setdefault(node.host, []).append(node)
    return nodes


def class_nodes(classes: Mapping[str, ClassDefinition], cloud: Cloud) -> dict[str, list[Node]]:
    """Each class's nodes, going by the members that its aggregate has in `cloud`."""
    by_host = nodes_by_host(cloud)

    def members(node_class: ClassDefinition) -> list[Node]:
        aggregate = cloud.aggregates.get(node_class.aggregate)
        nodes = [node for host in sorted(aggregate.hosts if aggregate else ()) for node in by_host.get(host, ())]
        # One Ironic service may manage machines of several classes.
        wanted = node_class.resource_class
        if wanted and not nodes and not node_class.lists_hosts:
            nodes = list(cloud.nodes)  # The resource class alone says which machines are meant.
        return [node for node in nodes if wanted is None or wanted in node.root.inventories]

    return {name: members(node_class) for name, node_class in classes.items()}


def unclassed_nodes(cloud: Cloud, members: Mapping[str, list[Node]]) -> list[Node]:
    """The nodes that `class_nodes` leaves out."""
    classed = {node.root.name for nodes in members.values() for node in nodes}
    return [node for node in cloud.nodes if node.root.name not in classed]


def class_hosts(classes: Mapping[str, ClassDefinition], cloud: Cloud) -> dict[str, frozenset[str]]:
    return {name: frozenset(node.host for node in nodes) for name, nodes in class_nodes(classes, cloud).items()}


def declared_hardware(classes: Mapping[str, ClassDefinition], cloud: Cloud) -> Mapping[str, Node]:
    """The hardware that the catalog declares for each node of `cloud`, by the node's name."""
    return {
        node.root.name: hardware
        for name, nodes in reversed(class_nodes(classes, cloud).items())
        for node in nodes
        if (hardware := classes[name].hardware_of(node.host))
    }


def with_hardware(cloud: Cloud, hardware: Mapping[str, Node]) -> Cloud:
    """The cloud, with what no API shows filled in from `declared_hardware`."""
    nodes = (with_declared_hardware(n, hardware[n.root.name]) if n.root.name in hardware else n for n in cloud.nodes)
    return replace(cloud, nodes=tuple(nodes))
