"""Read `kubectl get hypervisors -o yaml` as a cloud's hosts and aggregates."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from flavorctl.catalog.hardware import supplemented
from flavorctl.catalog.nodes import nodes_by_host
from flavorctl.catalog.pinning import TENANT_KEY
from flavorctl.hypervisor_crd.objects import API_VERSION as API_VERSION
from flavorctl.hypervisor_crd.objects import REPORTED_RESOURCES, Hypervisor
from flavorctl.model import Aggregate, Cloud, Node
from flavorctl.phrases import listing


def cloud_of(hypervisors: Sequence[Hypervisor]) -> Cloud:
    """Membership is that of the status. Where hosts' copies of an aggregate differ, the commonest counts."""
    aggregates = {}
    for name, copies in sorted(_copies(hypervisors).items()):
        votes = Counter(map(_content, copies.values()))
        commonest = max(copies.values(), key=lambda copy: (any(_content(copy)), votes[_content(copy)]))
        aggregates[name] = replace(commonest, hosts=frozenset(copies))
    return Cloud(aggregates=aggregates, nodes=tuple(each.node for each in hypervisors))


def _copies(hypervisors: Sequence[Hypervisor]) -> dict[str, dict[str, Aggregate]]:
    """Each aggregate as each of its hosts reports it."""
    copies: dict[str, dict[str, Aggregate]] = {}
    for each in hypervisors:
        for aggregate in each.aggregates:
            copies.setdefault(aggregate.name, {})[each.node.host] = aggregate
    return copies


def _content(aggregate: Aggregate) -> tuple[Any, ...]:
    return tuple(aggregate.metadata.items()), aggregate.availability_zone


def tenants_of(aggregates: Iterable[Aggregate]) -> frozenset[str]:
    """The projects that a host in these aggregates is pinned to. Empty is all."""
    values = (value for each in aggregates for key, value in each.metadata.items() if key.startswith(TENANT_KEY))
    return frozenset(project.strip() for value in values for project in value.split(",")) - {""}


def drift(hypervisors: Sequence[Hypervisor]) -> list[str]:
    """Where the spec and the status disagree, or the status is stale, and which of the two was believed."""
    hosts: dict[str, list[str]] = {}
    for each in hypervisors:
        for message in _drift(each):
            hosts.setdefault(message, []).append(each.node.host)
    messages = [f"{listing(names)}: {message}" for message, names in hosts.items()]
    if stale := disputed_aggregates(hypervisors):
        messages.append(f"hosts report different metadata for {listing(stale)}, and the commonest is taken")
    return messages


def disputed_aggregates(hypervisors: Sequence[Hypervisor]) -> set[str]:
    """Those whose hosts report different metadata, so that some of the copies are stale."""
    return {name for name, copies in _copies(hypervisors).items() if len(set(map(_content, copies.values()))) > 1}


def _drift(each: Hypervisor) -> Iterator[str]:
    members = each.node.root.aggregates
    if wanted := each.wanted_aggregates - members:
        yield f"the spec asks for the aggregate {listing(wanted)}, which the status lacks, so it is no member"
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
    """The snapshot with these hosts in place of its own. It still tells what the objects cannot, such as disks and
    devices, and the aggregates' metadata, which in the objects is often stale."""
    cloud, saved = cloud_of(hypervisors), nodes_by_host(snapshot)
    aggregates = {name: replace(each, hosts=frozenset()) for name, each in snapshot.aggregates.items()}
    for name, aggregate in cloud.aggregates.items():
        aggregates[name] = replace(aggregates.get(name, aggregate), hosts=aggregate.hosts)
    nodes = (
        _completed(each, saved[each.node.host][0]) if each.node.host in saved else each.node for each in hypervisors
    )
    traits = snapshot.traits and snapshot.traits.union(*(node.root.traits for node in cloud.nodes))
    return replace(snapshot, aggregates=aggregates, nodes=tuple(nodes), idle_hosts=frozenset(), traits=traits)


def _completed(each: Hypervisor, saved: Node) -> Node:
    node = each.node
    # Placement knows better where some of the CPUs are dedicated, or where the object tells no usage.
    if "PCPU" in saved.root.inventories or not each.usage_known:
        node = _sizeless(node)
    node = supplemented(node, saved)
    return replace(node, root=replace(node.root, name=saved.root.name), children=saved.children)


def without_sizes(cloud: Cloud, hosts: frozenset[str]) -> Cloud:
    """For counting free room: a host whose usage is unknown must not pass for an empty one."""
    return replace(cloud, nodes=tuple(_sizeless(node) if node.host in hosts else node for node in cloud.nodes))


def _sizeless(node: Node) -> Node:
    others = {name: inventory for name, inventory in node.root.inventories.items() if name not in REPORTED_RESOURCES}
    return replace(node, root=replace(node.root, inventories=others), unknown=node.unknown | REPORTED_RESOURCES)
