"""Check that flavors keep to their node classes and off other flavors' hosts, and that every class is used."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from flavorctl.catalog.declared import Declared, DeclaredFlavor, NodeClass
from flavorctl.catalog.other_services import owning_service
from flavorctl.findings import Finding, FollowsFrom, Problem, Severity
from flavorctl.hostlist import host_list
from flavorctl.lint.placement.analysis import PlacementAnalysis, on_behalf_of
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, trait_key, values_of
from flavorctl.nova.scheduler.outcome import Outcome
from flavorctl.phrases import listing
from flavorctl.rules.placement import EXCLUSIVE_REACHED, OUTSIDE_CLASS, REACHED_BY_UNMANAGED, UNUSED_CLASS

CLASS_FIELD = "node_class"
"""The key of a finding on one flavor that lands where it should not."""

_Offenders = defaultdict[tuple[str, bool], list[tuple[frozenset[str], Sequence[DeclaredFlavor]]]]
"""Hosts with the flavors that reach them, by the name of a class and by whether that is certain."""


def check(analysis: PlacementAnalysis) -> Iterator[Finding]:
    exclusive = [node_class for node_class in analysis.catalog.node_classes.values() if node_class.exclusive]
    yield from _check_outside(analysis, exclusive)
    yield from _check_exclusive(analysis, exclusive)
    yield from _check_unmanaged(analysis, exclusive)
    yield from _check_unused(analysis)


def _lands_on(hosts: frozenset[str], certain: bool) -> str:
    return f"{'can' if certain else 'may'} land on {host_list(hosts)}"


def _report(
    owner: Declared, problem: Problem, groups: Sequence[tuple[frozenset[str], Sequence[DeclaredFlavor]]], certain: bool
) -> Iterator[Finding]:
    """Report a single flavor on itself, and several on their class. The problem's message follows the hosts' names."""

    def on_flavor(declared: DeclaredFlavor, hosts: frozenset[str]) -> Finding:
        message = f"it {_lands_on(hosts, certain)}{problem.message}"
        return declared.finding(problem._replace(message=message, key=CLASS_FIELD, part="field"))

    problem = problem._replace(severity=None if certain else "warning")
    reported = []
    for hosts, flavors in groups:
        for declared in flavors:
            if declared.ignore.hides(problem.rule.id, CLASS_FIELD):
                yield on_flavor(declared, hosts)
            else:
                reported.append((declared, hosts))
    if len(reported) == 1 and not owner.ignore.hides(problem.rule.id, problem.key):
        yield on_flavor(*reported[0])
    elif reported:
        names = tuple(declared.name for declared, _ in reported)
        reached = frozenset[str]().union(*{hosts for _, hosts in reported})
        message = f"the flavors {listing(names, 3)} {_lands_on(reached, certain)}{problem.message}"
        found = replace(owner.finding(problem._replace(message=message)), flavors=names)
        yield on_behalf_of((declared for declared, _ in reported), found)


def _explicit_key(declared: DeclaredFlavor, node_class: NodeClass) -> str | None:
    """Return a key of the class that the flavor sets itself, in place of the one that the class would generate."""
    keys = (
        trait_key(node_class.trait),
        AGGREGATE_SPEC_PREFIX + node_class.key,
        f"resources:{node_class.resource_class}",
    )
    return next((key for key in keys if key in declared.keys and not declared.keys[key].generated), None)


def _blame_explicit_keys(
    flavors: Sequence[DeclaredFlavor], node_class: NodeClass, problem: Problem, hosts: frozenset[str], certain: bool
) -> tuple[list[Finding], list[DeclaredFlavor]]:
    """Return the findings for the flavors that have an explicit key to blame, and the other flavors."""
    findings, others = [], []
    for declared in flavors:
        if key := _explicit_key(declared, node_class):
            message = f"with {key} it {_lands_on(hosts, certain)}{problem.message}"
            suggestion = f"remove {key}, and let node_class choose its hosts"
            severity: Severity | None = None if certain else "warning"
            findings.append(declared.finding(Problem(problem.rule, message, suggestion, key, severity=severity)))
        else:
            others.append(declared)
    return findings, others


def _check_outside(analysis: PlacementAnalysis, exclusive: Sequence[NodeClass]) -> Iterator[Finding]:
    classes = analysis.catalog.node_classes
    host_of = {node.root.name: node.host for node in analysis.cloud.nodes}
    closed = [node_class.name for node_class in exclusive]  # _check_exclusive reports on those
    offenders: _Offenders = defaultdict(list)
    for outcome, names, flavors in analysis.flavor_groups:
        if not names or not analysis.knows_hosts:
            continue
        node_class = classes[names[0]]
        outside_nodes = outcome.nodes.difference(*(analysis.nodes[name] for name in (*names, *closed)))
        hosts = frozenset(host_of[node] for node in outside_nodes)
        if not hosts and not node_class.resource_class:  # a host of which nothing is known is no Ironic service
            hosts = frozenset(outcome.undecided) - analysis.hosts(*names, *closed)
        if hosts:
            problem = Problem(OUTSIDE_CLASS, ", outside the node class " + " and ".join(names))
            findings, others = _blame_explicit_keys(flavors, node_class, problem, hosts, bool(outside_nodes))
            yield from findings
            offenders[node_class.name, bool(outside_nodes)].append((hosts, others))
    for (name, certain), groups in offenders.items():
        suggestion = _suggestion_for_outside(analysis, classes[name])
        problem = Problem(OUTSIDE_CLASS, f", outside the node class {name}", suggestion)
        yield from _report(analysis.aggregate(classes[name]), problem, groups, certain)


def _suggestion_for_outside(analysis: PlacementAnalysis, node_class: NodeClass) -> str | None:
    if node_class.resource_class:
        return f"add every service with {node_class.resource_class} machines to the class's hosts"
    others = [
        name
        for name, aggregate in analysis.cloud.aggregates.items()
        if name != node_class.aggregate and node_class.value in values_of(aggregate.metadata.items(), node_class.key)
    ]
    entry = f"{node_class.key}={node_class.value}"
    return f"add those hosts to the class, or take {entry} off the aggregate {listing(others)}" if others else None


def _check_exclusive(analysis: PlacementAnalysis, exclusive: Sequence[NodeClass]) -> Iterator[Finding]:
    for node_class in exclusive:
        problem = Problem(EXCLUSIVE_REACHED, f" of the exclusive class {node_class.name}", None, "exclusive", "field")
        offenders: _Offenders = defaultdict(list)
        for outcome, names, flavors in analysis.flavor_groups:
            hosts, certain = analysis.reached(outcome, node_class)
            if hosts and node_class.name not in names:
                findings, others = _blame_explicit_keys(flavors, node_class, problem, hosts, certain)
                yield from findings
                shared = next((name for name in names if not hosts.isdisjoint(analysis.hosts(name))), "")
                offenders[shared, certain].append((hosts, others))
        for (shared, certain), groups in offenders.items():
            suggestion = f"take those hosts out of either {shared} or {node_class.name}" if shared else None
            yield from _report(analysis.aggregate(node_class), problem._replace(suggestion=suggestion), groups, certain)


def _check_unmanaged(analysis: PlacementAnalysis, exclusive: Sequence[NodeClass]) -> Iterator[Finding]:
    names_by_outcome: defaultdict[Outcome, list[str]] = defaultdict(list)
    for name, flavor in analysis.cloud.flavors.items() if exclusive else ():
        if not analysis.catalog.names_flavor(name) and not owning_service(flavor):
            names_by_outcome[analysis.reach(flavor)].append(name)
    for node_class in exclusive:
        reached = [(analysis.reached(outcome, node_class), names) for outcome, names in names_by_outcome.items()]
        if flavors := [name for (hosts, _), names in reached if hosts for name in names]:
            verb = "can" if all(certain for (hosts, certain), _ in reached if hosts) else "may"
            message = f"it is exclusive, but {listing(flavors)}, which the catalog does not name, {verb} land on it"
            yield analysis.aggregate(node_class).finding(
                Problem(REACHED_BY_UNMANAGED, message, None, "exclusive", "field")
            )


def _check_unused(analysis: PlacementAnalysis) -> Iterator[Finding]:
    # A flavor that is at fault has its own finding, so its class is not reported as well.
    excused = {
        name for declared in analysis.catalog.flavors.values() if declared.damaged for name in declared.node_classes
    }
    # A flavor whose class could not be read may be meant for any class.
    without_class = (each for each in analysis.catalog.flavors.values() if each.damaged and not each.node_classes)
    rules = {found.rule for found in analysis.catalog.findings}
    unread = tuple(FollowsFrom(rules, declared.as_affected) for declared in without_class)
    for outcome, names, _ in analysis.flavor_groups:
        excused.update(name for name in names if not outcome.possible_hosts or not analysis.members[name])
        # Most classes are reached by their own flavors, which saves trying every flavor on each of them.
        excused.update(name for name in names if analysis.reached(outcome, analysis.catalog.node_classes[name])[0])
    for name, node_class in analysis.catalog.node_classes.items():
        if name in excused or analysis.catalog.is_shared(node_class.item):
            continue
        if not any(
            analysis.reached(outcome, node_class)[0] or (name in names and outcome.undecided and not outcome.hosts)
            for outcome, names, _ in analysis.flavor_groups
        ):
            problem = Problem(UNUSED_CLASS, "no flavor of the catalog can land on it")
            yield replace(analysis.aggregate(node_class).finding(problem), follows_from=unread)
