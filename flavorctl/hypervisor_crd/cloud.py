"""Join Hypervisor objects into a cloud's hosts and aggregates, and find where the objects disagree."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from flavorctl.catalog.hardware import with_declared_hardware
from flavorctl.catalog.nodes import nodes_by_host
from flavorctl.hypervisor_crd.objects import REPORTED_RESOURCES, Hypervisor
from flavorctl.model import Aggregate, Cloud, Node
from flavorctl.nova.metadata import listed_projects
from flavorctl.phrases import listing


def cloud_of(hypervisors: Sequence[Hypervisor]) -> Cloud:
    """Take membership from each status. If hosts report an aggregate differently, the commonest version counts."""
    aggregates = {}
    for name, copies in sorted(_copies(hypervisors).items()):
        votes = Counter(map(_content, copies.values()))
        commonest = max(copies.values(), key=lambda copy: (any(_content(copy)), votes[_content(copy)]))
        aggregates[name] = replace(commonest, hosts=frozenset(copies))
    return Cloud(aggregates=aggregates, nodes=tuple(each.node for each in hypervisors))


def _copies(hypervisors: Sequence[Hypervisor]) -> dict[str, dict[str, Aggregate]]:
    """Return each aggregate as each of its hosts reports it."""
    copies: dict[str, dict[str, Aggregate]] = {}
    for each in hypervisors:
        for aggregate in each.aggregates:
            copies.setdefault(aggregate.name, {})[each.node.host] = aggregate
    return copies


def _content(aggregate: Aggregate) -> tuple[Any, ...]:
    return tuple(aggregate.metadata.items()), aggregate.availability_zone


def reserved_projects(aggregates: Iterable[Aggregate]) -> frozenset[str]:
    """Return the projects that a host in these aggregates is reserved for, or none if it is open to all."""
    return listed_projects(pair for aggregate in aggregates for pair in aggregate.metadata.items())


def drift(hypervisors: Sequence[Hypervisor]) -> list[str]:
    """Describe where a spec and its status disagree or a status is stale, and say which of them counts."""
    hosts: dict[str, list[str]] = {}
    for each in hypervisors:
        for message in _drift(each):
            hosts.setdefault(message, []).append(each.node.host)
    messages = [f"{listing(names)}: {message}" for message, names in hosts.items()]
    if stale := disputed_aggregates(hypervisors):
        messages.append(f"hosts report different metadata for {listing(stale)}, and the commonest is taken")
    return messages


def disputed_aggregates(hypervisors: Sequence[Hypervisor]) -> set[str]:
    """Return the aggregates whose hosts report different metadata, which means that some reports are stale."""
    return {name for name, copies in _copies(hypervisors).items() if len(set(map(_content, copies.values()))) > 1}


def _drift(each: Hypervisor) -> Iterator[str]:
    members = each.node.root.aggregates
    if wanted := each.wanted_aggregates - members:
        yield f"the spec asks for the aggregate {listing(wanted)}, which the status lacks, so it is not a member"
    if unwanted := members - each.wanted_aggregates:
        yield f"the status has the aggregate {listing(unwanted)}, which the spec lacks, so it is a member for now"
    if each.reported_traits is not None:
        if wanted := each.wanted_traits - each.reported_traits:
            yield f"the spec asks for {listing(wanted)}, which the status lacks. It counts as present"
        if extra := {trait for trait in each.reported_traits - each.wanted_traits if trait.startswith("CUSTOM_")}:
            yield f"the status has {listing(extra)}, which the spec lacks. It counts as present"
    if each.zone and each.zone not in {aggregate.availability_zone for aggregate in each.aggregates}:
        yield f"the label says the zone {each.zone}, but it is in no aggregate of that zone, and Nova goes by those"


def over_snapshot(hypervisors: Sequence[Hypervisor], snapshot: Cloud) -> Cloud:
    """Return the snapshot with these hosts in place of its own.

    The snapshot still supplies what the objects lack, such as disks and devices. It also supplies the aggregates'
    metadata, which is often stale in the objects.
    """
    cloud, saved = cloud_of(hypervisors), nodes_by_host(snapshot)
    aggregates = {name: replace(each, hosts=frozenset()) for name, each in snapshot.aggregates.items()}
    for name, aggregate in cloud.aggregates.items():
        aggregates[name] = replace(aggregates.get(name, aggregate), hosts=aggregate.hosts)
    nodes = (
        _completed_from_snapshot(each, saved[each.node.host][0]) if each.node.host in saved else each.node
        for each in hypervisors
    )
    traits = snapshot.traits and snapshot.traits.union(*(node.root.traits for node in cloud.nodes))
    return replace(snapshot, aggregates=aggregates, nodes=tuple(nodes), idle_hosts=frozenset(), traits=traits)


def _completed_from_snapshot(each: Hypervisor, saved: Node) -> Node:
    node = each.node
    # Placement's numbers are better if some of the CPUs are dedicated, or if the object reports no usage.
    if "PCPU" in saved.root.inventories or not each.usage_known:
        node = _with_unknown_size(node)
    node = with_declared_hardware(node, saved)
    return replace(node, root=replace(node.root, name=saved.root.name), children=saved.children)


def without_sizes(cloud: Cloud, hosts: frozenset[str]) -> Cloud:
    """Make these hosts' CPUs and memory unknown, so that a host of unknown usage is not counted as an empty one."""
    return replace(cloud, nodes=tuple(_with_unknown_size(node) if node.host in hosts else node for node in cloud.nodes))


def _with_unknown_size(node: Node) -> Node:
    others = {name: inventory for name, inventory in node.root.inventories.items() if name not in REPORTED_RESOURCES}
    return replace(node, root=replace(node.root, inventories=others), unknown=node.unknown | REPORTED_RESOURCES)
