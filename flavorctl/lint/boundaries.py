"""Check that flavors keep to their node classes and off other flavors' hosts, and that every class is used."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from flavorctl.catalog.declared import Declared, DeclaredFlavor, NodeClass
from flavorctl.catalog.pinning import AGGREGATE_SPEC
from flavorctl.explain.fixes import host_list
from flavorctl.findings import Finding, Problem
from flavorctl.lint.placement.analysis import PlacementAnalysis
from flavorctl.nova.scheduler.outcome import Outcome
from flavorctl.phrases import listing
from flavorctl.rules.placement import EXCLUSIVE_REACHED, OUTSIDE_CLASS, REACHED_BY_UNMANAGED, UNUSED_CLASS

CLASS_FIELD = "node_class"
"""The key of a finding on one flavor that lands where it should not."""

_Offenders = defaultdict[tuple[str, bool], list[tuple[frozenset[str], Sequence[DeclaredFlavor]]]]
"""By class or aggregate, and by whether it is certain: hosts, with the flavors that reach them."""


def check(survey: PlacementAnalysis) -> Iterator[Finding]:
    exclusive = [node_class for node_class in survey.catalog.node_classes.values() if node_class.exclusive]
    yield from _outside(survey, exclusive)
    yield from _intruders(survey, exclusive)
    yield from _foreign(survey, exclusive)
    yield from _unused(survey)


def _report(
    owner: Declared, problem: Problem, groups: Sequence[tuple[frozenset[str], Sequence[DeclaredFlavor]]], sure: bool
) -> Iterator[Finding]:
    """One finding on a lone flavor, or else on the class or aggregate. The message has a {} for the hosts."""

    def text(hosts: frozenset[str]) -> str:
        return f"{'can' if sure else 'may'} land on {problem.message.replace('{}', host_list(hosts), 1)}"

    def on_flavor(declared: DeclaredFlavor, hosts: frozenset[str]) -> Finding:
        return declared.finding(problem._replace(message=f"it {text(hosts)}", key=CLASS_FIELD, part="field"))

    problem = problem._replace(severity=None if sure else "warning")
    heeded = []
    for hosts, flavors in groups:
        for declared in flavors:
            if declared.ignore.hides(problem.rule.id, CLASS_FIELD):
                yield on_flavor(declared, hosts)
            else:
                heeded.append((declared, hosts))
    if len(heeded) == 1 and not owner.ignore.hides(problem.rule.id, problem.key):
        yield on_flavor(*heeded[0])
    elif heeded:
        names = tuple(declared.name for declared, _ in heeded)
        reached = frozenset[str]().union(*{hosts for _, hosts in heeded})
        message = f"the flavors {listing(names, 3)} {text(reached)}"
        yield replace(owner.finding(problem._replace(message=message)), flavors=names)


def _own_key(declared: DeclaredFlavor, node_class: NodeClass) -> str | None:
    """A key of the class's that the flavor spells out, in place of what the class would generate."""
    keys = (f"trait:{node_class.trait}", AGGREGATE_SPEC + node_class.key, f"resources:{node_class.resource_class}")
    return next((key for key in keys if key in declared.keys and not declared.keys[key].generated), None)


def _by_own_key(
    flavors: Sequence[DeclaredFlavor], node_class: NodeClass, problem: Problem, hosts: frozenset[str], sure: bool
) -> tuple[list[Finding], list[DeclaredFlavor]]:
    """The findings of the flavors that have a key to blame, and the other flavors."""
    findings, others = [], []
    for declared in flavors:
        if key := _own_key(declared, node_class):
            place = problem.message.replace("{}", host_list(hosts), 1)
            message = f"with {key} it {'can' if sure else 'may'} land on {place}"
            cure = f"remove {key}, and let node_class choose its hosts"
            findings.append(
                declared.finding(Problem(problem.rule, message, cure, key, severity=None if sure else "warning"))
            )
        else:
            others.append(declared)
    return findings, others


def _outside(survey: PlacementAnalysis, exclusive: Sequence[NodeClass]) -> Iterator[Finding]:
    classes = survey.catalog.node_classes
    host_of = {node.root.name: node.host for node in survey.cloud.nodes}
    closed = [node_class.name for node_class in exclusive]  # _intruders speaks of those
    offenders: _Offenders = defaultdict(list)
    for outcome, names, flavors in survey.landings:
        if not names or not survey.knows_hosts:
            continue
        node_class = classes[names[0]]
        strays = outcome.nodes.difference(*(survey.nodes[name] for name in (*names, *closed)))
        hosts = frozenset(host_of[node] for node in strays)
        if not hosts and not node_class.resource_class:  # a host of which nothing is known is no Ironic service
            hosts = frozenset(outcome.undecided) - survey.hosts(*names, *closed)
        if hosts:
            problem = Problem(OUTSIDE_CLASS, "{}, outside the node class " + " and ".join(names))
            findings, others = _by_own_key(flavors, node_class, problem, hosts, bool(strays))
            yield from findings
            offenders[node_class.name, bool(strays)].append((hosts, others))
    for (name, sure), groups in offenders.items():
        problem = Problem(OUTSIDE_CLASS, "{}, outside the node class " + name, _stray_cure(survey, classes[name]))
        yield from _report(survey.aggregate(classes[name]), problem, groups, sure)


def _stray_cure(survey: PlacementAnalysis, node_class: NodeClass) -> str | None:
    if node_class.resource_class:
        return f"add every service with {node_class.resource_class} machines to the class's hosts"
    twins = [
        name
        for name, aggregate in survey.cloud.aggregates.items()
        if name != node_class.aggregate
        and node_class.value in map(str.strip, aggregate.metadata.get(node_class.key, "").split(","))
    ]
    mark = f"{node_class.key}={node_class.value}"
    return f"add those hosts to the class, or take {mark} off the aggregate {listing(twins)}" if twins else None


def _intruders(survey: PlacementAnalysis, exclusive: Sequence[NodeClass]) -> Iterator[Finding]:
    for node_class in exclusive:
        problem = Problem(EXCLUSIVE_REACHED, "{} of the exclusive class " + node_class.name, None, "exclusive", "field")
        offenders: _Offenders = defaultdict(list)
        for outcome, names, flavors in survey.landings:
            hosts, sure = survey.reached(outcome, node_class)
            if hosts and node_class.name not in names:
                findings, others = _by_own_key(flavors, node_class, problem, hosts, sure)
                yield from findings
                shared = next((name for name in names if not hosts.isdisjoint(survey.hosts(name))), "")
                offenders[shared, sure].append((hosts, others))
        for (shared, sure), groups in offenders.items():
            cure = f"take those hosts out of either {shared} or {node_class.name}" if shared else None
            yield from _report(survey.aggregate(node_class), problem._replace(suggestion=cure), groups, sure)


def _foreign(survey: PlacementAnalysis, exclusive: Sequence[NodeClass]) -> Iterator[Finding]:
    answers: dict[int, tuple[Outcome, list[str]]] = {}
    for name, flavor in survey.cloud.flavors.items() if exclusive else ():
        # Only an admin can boot a private flavor without grants, which is what a retired one becomes.
        if name not in survey.catalog.flavors and (flavor.public or flavor.projects):
            outcome = survey.intended.scheduler.reach(flavor)
            answers.setdefault(id(outcome), (outcome, []))[1].append(name)
    for node_class in exclusive:
        reached = [(survey.reached(outcome, node_class), names) for outcome, names in answers.values()]
        if flavors := [name for (hosts, _), names in reached if hosts for name in names]:
            verb = "can" if all(sure for (hosts, sure), _ in reached if hosts) else "may"
            message = f"it is exclusive, but {listing(flavors)}, which the catalog does not name, {verb} land on it"
            yield survey.aggregate(node_class).finding(
                Problem(REACHED_BY_UNMANAGED, message, None, "exclusive", "field")
            )


def _unused(survey: PlacementAnalysis) -> Iterator[Finding]:
    # A flavor that is at fault has its own finding, and stands for its class.
    excused = {
        name for declared in survey.catalog.flavors.values() if declared.damaged for name in declared.node_classes
    }
    for outcome, names, _ in survey.landings:
        excused.update(name for name in names if not (outcome.hosts or outcome.undecided) or not survey.members[name])
    for name, node_class in survey.catalog.node_classes.items():
        if name in excused or survey.catalog.is_shared(node_class.item):
            continue
        if not any(
            survey.reached(outcome, node_class)[0] or (name in names and outcome.undecided and not outcome.hosts)
            for outcome, names, _ in survey.landings
        ):
            problem = Problem(UNUSED_CLASS, f"no flavor of the catalog can land on the node class {name}")
            yield survey.aggregate(node_class).finding(problem)
