"""Find the hosts that are in no node class, or in no availability zone.

Hypervisors and bare metal are judged apart, since many sites give classes or zones to only one of the two. A host that
is disabled is passed over, as it is being enrolled or taken away. So is one that apply would put right, which is drift.
"""

from collections.abc import Iterator

from flavorctl.access import hosts_where
from flavorctl.catalog.declared import matches_any
from flavorctl.catalog.editing.quoting import portable_scalar
from flavorctl.catalog.nodes import class_nodes, unclassed_nodes
from flavorctl.catalog.other_services import owning_service
from flavorctl.check.current_cloud import CurrentCloud
from flavorctl.findings import Finding, Rule, finding
from flavorctl.hostlist import host_list
from flavorctl.model import Aggregate, Node
from flavorctl.phrases import listing
from flavorctl.rules.check import HOST_IN_NO_CLASS, HOST_IN_NO_ZONE


def check(current: CurrentCloud, closed_hosts: frozenset[str]) -> Iterator[Finding]:
    """`closed_hosts` are those of leftover aggregates, which have their own finding."""
    catalog = current.catalog
    passed_over = closed_hosts | current.absent_hosts | _hosts_of_others(current)
    nodes = [node for node in current.cloud.nodes if node.takes_requests and node.host not in passed_over]
    unclassed = _in_no_class(current, nodes)
    if hosts := current.hosts_not_ignored(HOST_IN_NO_CLASS, {node.host for node in unclassed}):
        yield from _class_findings(current, [node for node in unclassed if node.host in hosts])
    zones = [each for each in current.cloud.aggregates.values() if each.availability_zone and each.hosts]
    zones = [each for each in zones if not owning_service(each)]
    of_classes = {node_class.aggregate for node_class in catalog.node_classes.values()}
    # Where only classes have zones, a host lacks a zone because it lacks a class.
    explained = {node.host for node in unclassed} if of_classes.issuperset(each.name for each in zones) else set()
    if hosts := current.hosts_not_ignored(HOST_IN_NO_ZONE, _in_no_zone(current, nodes, zones) - explained):
        declared = next((catalog.aggregates[each.name] for each in zones if each.name in catalog.aggregates), None)
        message = (
            f"no aggregate gives {host_list(hosts, 10)} a zone, so Nova uses the zone "
            f"{catalog.scheduler.default_availability_zone}; other hosts are in "
            + listing({str(each.availability_zone) for each in zones})
        )
        where = declared.item.key_location if declared else catalog.locate("version")
        yield finding(HOST_IN_NO_ZONE, where, message, _fix(HOST_IN_NO_ZONE, hosts))


def _hosts_of_others(current: CurrentCloud) -> frozenset[str]:
    """Return Blazar's hosts, and those of each `unmanaged` aggregate that is a pool apart from the node classes.

    A zone, a Neutron segment or a rack with hosts of a class in it says nothing about whose its other hosts are.
    """
    in_classes = current.hosts_of(*current.members)

    def is_pool(aggregate: Aggregate) -> bool:
        is_unmanaged = matches_any(aggregate.name, current.catalog.unmanaged.aggregates)
        is_apart = aggregate.hosts.isdisjoint(in_classes) and not aggregate.availability_zone
        return service == "Blazar" if (service := owning_service(aggregate)) else is_unmanaged and is_apart

    return hosts_where(current.cloud, is_pool)


def _in_no_class(current: CurrentCloud, nodes: list[Node]) -> list[Node]:
    catalog, after_apply = current.catalog, current.members_after_apply
    kinds = {bool(node_class.resource_class) for node_class in catalog.node_classes.values()}
    kinds |= {node.is_ironic for members in after_apply.values() for node in members}
    now = unclassed_nodes(current.cloud, class_nodes(catalog.node_classes, current.cloud))
    unclassed = {node.root.name for node in now} & {n.root.name for n in unclassed_nodes(current.desired, after_apply)}
    # Lint reports a host that is listed under `manage_hosts: false` and has not joined, and a node with no provider.
    listed = {
        host for each in catalog.aggregates.values() if each.node_class and not each.manage_hosts
        for host in each.hosts or ()
    }  # fmt: skip
    return [
        node
        for node in nodes
        if node.root.name in unclassed and node.is_ironic in kinds and node.has_provider
        if (node.root.inventories if node.is_ironic else node.host not in listed)
    ]


def _class_findings(current: CurrentCloud, nodes: list[Node]) -> Iterator[Finding]:
    where = current.catalog.locate("node_classes")
    if hypervisors := [node for node in nodes if not node.is_ironic]:
        hosts = frozenset(node.host for node in hypervisors)
        message = f"no node class has {host_list(hosts, 10)}"
        if len(current.now.unreached(hypervisors, current.own_flavors)) == len(hypervisors):
            message += ", and no flavor of the catalog can land there"
        yield finding(HOST_IN_NO_CLASS, where, message, _fix(HOST_IN_NO_CLASS, hosts))
    if machines := [node for node in nodes if node.is_ironic]:
        hosts = frozenset(node.host for node in machines)
        offered = listing({name for node in machines for name in node.root.inventories})
        names = listing((node.root.name for node in machines), 3)
        message = f"no node class has the {offered} machines of {host_list(hosts)}: {names}"
        yield finding(HOST_IN_NO_CLASS, where, message, _fix(HOST_IN_NO_CLASS, hosts))


def _in_no_zone(current: CurrentCloud, nodes: list[Node], zones: list[Aggregate]) -> set[str]:
    default = current.catalog.scheduler.default_availability_zone
    in_named_zones = frozenset[str]().union(*(each.hosts for each in zones if each.availability_zone != default))
    kinds = {node.is_ironic for node in current.cloud.nodes if node.host in in_named_zones}
    zoned = frozenset[str]().union(
        *(hosts_where(cloud, lambda each: bool(each.availability_zone)) for cloud in (current.cloud, current.desired))
    )
    return {node.host for node in nodes if node.is_ironic in kinds and node.host not in zoned}


def _fix(rule: Rule, hosts: frozenset[str]) -> str:
    entry = f"{{rule: {rule.id}, key: {portable_scalar(min(hosts), in_flow=True)}}}"
    return f"{rule.fix}; if one is meant to be so, add an entry like {entry} to policy.ignore"
