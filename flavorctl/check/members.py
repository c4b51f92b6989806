"""Find the hosts of a node class that take no server: those that no flavor can reach, and those out of service."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from flavorctl.access import isolating_traits_by_host
from flavorctl.catalog.declared import NodeClass
from flavorctl.catalog.pinning import TRAIT_PREFIX
from flavorctl.check.current_cloud import APPLY_REPAIRS_IT, CloudReach, CurrentCloud, without_reached
from flavorctl.explain.fixes import describe_rejection
from flavorctl.findings import Finding, Problem, Severity
from flavorctl.hostlist import host_list
from flavorctl.model import Flavor, Node
from flavorctl.nova.metadata import trait_key
from flavorctl.nova.request import BootRequest
from flavorctl.phrases import listing
from flavorctl.rules.check import MEMBER_OUT_OF_SERVICE, UNREACHABLE_MEMBER


def out_of_service(current: CurrentCloud) -> Iterator[Finding]:
    """An Ironic service counts as one host here. Its machines go in and out of maintenance all the time."""
    for name, nodes in current.members.items():
        is_class_out = not any(node.up and node.takes_requests for node in nodes)
        expected = [node for node in nodes if node.host not in current.absent_hosts]
        states: tuple[tuple[str, set[str], Severity], ...] = (
            (
                "down, and not disabled",
                {node.host for node in expected if node.takes_requests and not node.up},
                "warning",
            ),
            (
                "disabled",
                {node.host for node in expected if not node.takes_requests},
                "warning" if is_class_out else "note",
            ),
        )
        for state, all_hosts, severity in states:
            if hosts := current.hosts_not_ignored(MEMBER_OUT_OF_SERVICE, all_hosts):
                message = f"{host_list(hosts, 10)} {'is' if len(hosts) == 1 else 'are'} {state}"
                message += "; the class has no host left in service" * is_class_out
                problem = Problem(MEMBER_OUT_OF_SERVICE, message, severity=severity)
                yield _at_hosts(current, current.catalog.node_classes[name], hosts, problem)


def unreachable_nodes(current: CurrentCloud) -> dict[str, list[Node]]:
    """Return each class's nodes that no flavor reaches. Lint reports a node that has no provider."""
    judged = {
        node.root.name: node
        for nodes in current.members.values()
        for node in nodes
        if node.takes_requests and node.has_provider and node.host not in current.absent_hosts
    }
    names = {node.root.name for node in _unreachable(current, current.now, list(judged.values()))}
    by_class = {name: [node for node in nodes if node.root.name in names] for name, nodes in current.members.items()}
    return {name: nodes for name, nodes in by_class.items() if nodes}


def is_usable_after_apply(current: CurrentCloud, node_class: str) -> bool:
    nodes = current.members[node_class]
    return len(_unreachable(current, current.after_apply, nodes)) < len(nodes)


def _unreachable(current: CurrentCloud, reach: CloudReach, nodes: list[Node]) -> list[Node]:
    """A site may isolate hosts for the images that require a trait, as for a licence. Those images count as a way in.

    An image that requires a class's trait does not, since that is a trick and no use of the host.
    """
    nodes = reach.unreached(nodes, reach.flavors.values())
    demanded = isolating_traits_by_host(reach.cloud) if nodes else {}
    for traits in {frozenset(demanded.get(node.host, ())) for node in nodes}:
        of_images = (name for name in traits - current.catalog.host_traits.keys() if not name.startswith(TRAIT_PREFIX))
        if image := {trait_key(trait): "required" for trait in of_images}:
            boots = (BootRequest(flavor, image_properties=image) for flavor in reach.flavors.values())
            nodes = without_reached(nodes, map(reach.scheduler.place, boots))
    return nodes


def unreachable_findings(current: CurrentCloud, name: str, nodes: list[Node]) -> Iterator[Finding]:
    """Yield a finding for each reason that keeps the smallest flavor of a class off some of these nodes."""
    flavors = [flavor for flavor in current.own_flavors if name in current.catalog.flavors[flavor.name].node_classes]
    if not flavors and any(
        name in declared.node_classes and not declared.retired for declared in current.catalog.flavors.values()
    ):
        return  # Its flavors have yet to be created, which is drift.
    hosts = current.hosts_not_ignored(UNREACHABLE_MEMBER, {node.host for node in nodes})
    nodes = [node for node in nodes if node.host in hosts]
    if not nodes:
        return
    lasting = {node.root.name for node in _unreachable(current, current.after_apply, nodes)}
    flavor = min(flavors or current.own_flavors, key=lambda one: (one.ram, one.vcpus, one.disk, one.name), default=None)
    reasons = _reasons(current, flavor, nodes) if flavor else {}
    groups = defaultdict[tuple[str, bool], list[Node]](list)
    for node in nodes:
        groups[reasons.get(node.root.name, ""), node.root.name in lasting].append(node)
    for (reason, is_lasting), group in groups.items():
        hosts = frozenset(node.host for node in group)
        machines = f"the machines {listing((node.root.name for node in group), 3)} of " * group[0].is_ironic
        message = f"no flavor can land on {machines}{host_list(hosts, 10)}{reason}"
        problem = Problem(UNREACHABLE_MEMBER, message, None if is_lasting else APPLY_REPAIRS_IT)
        yield _at_hosts(current, current.catalog.node_classes[name], hosts, problem)


def _reasons(current: CurrentCloud, flavor: Flavor, nodes: list[Node]) -> dict[str, str]:
    """Return, by the name of each node, the end of a sentence that says what keeps the flavor off it."""
    boot, reasons = BootRequest(flavor), dict[str, str]()
    names, hosts = {node.root.name for node in nodes}, frozenset(node.host for node in nodes)
    for stage in current.now.scheduler.explain(boot).stages:
        for rejection in stage.rejections:
            if removed := (rejection.nodes & names) - reasons.keys():
                why = describe_rejection(stage.name, rejection, hosts)
                reasons |= dict.fromkeys(removed, f". For {flavor.name}, {why}")
    return reasons


def _at_hosts(current: CurrentCloud, node_class: NodeClass, hosts: frozenset[str], problem: Problem) -> Finding:
    """Locate a problem at the entry that names the first of its hosts."""
    declared = current.catalog.aggregates[node_class.aggregate]
    found = declared.finding(problem._replace(key=declared.hosts_field, part="field"))
    entry = None if declared.selector else (declared.hosts or {}).get(min(hosts))
    return replace(found, location=entry.location) if entry else found
