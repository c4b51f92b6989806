"""Find the flavors that target no hosts, and so can land on hosts that other flavors target."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from flavorctl.catalog.declared import DeclaredAggregate, DeclaredFlavor
from flavorctl.findings import Finding, Problem
from flavorctl.hostlist import host_list
from flavorctl.lint.placement.analysis import PlacementAnalysis, on_behalf_of
from flavorctl.nova import operators
from flavorctl.nova.guest import ALIAS
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, TRAIT_KEY_PREFIX, is_tenant_key, split_values
from flavorctl.nova.request import BASE_CLASSES, PLACEMENT_KEY
from flavorctl.phrases import listing
from flavorctl.rules.placement import UNTARGETED_FLAVOR

_MAX_REPORTED_SINGLY = 5


def check(analysis: PlacementAnalysis) -> Iterator[Finding]:
    classless = [group for group in analysis.flavor_groups if not group.node_classes]
    targeted = _targeted_aggregates(analysis) if classless else {}
    if not targeted:
        return
    aggregates = analysis.catalog.aggregates
    all_hosts = frozenset(node.host for node in analysis.cloud.nodes)
    unlisted = [name for name in targeted if analysis.offline and _is_open(aggregates[name])]
    ignoring = {name for name in targeted if UNTARGETED_FLAVOR.id in aggregates[name].ignore}
    ignoring_and_reached: set[str] = set()
    offenders = defaultdict(list)
    for outcome, _, flavors in classless:
        hosts = outcome.possible_hosts
        # A flavor that can land nowhere else belongs on those hosts, unless the catalog lists no others.
        reached = [
            name
            for name, members in targeted.items()
            if hosts & members and (hosts - members or (analysis.offline and all_hosts <= members))
        ]
        shared = hosts & frozenset[str]().union(*(targeted[name] for name in reached if name not in ignoring))
        for declared in flavors:
            if not _is_untargeted(analysis, declared):
                continue
            # Where an aggregate's members are unknown, any of these keys might keep the flavor off them.
            is_selective = any(key.startswith((AGGREGATE_SPEC_PREFIX, "trait")) for key in declared.keys)
            names = (*reached, *(unlisted if hosts and not is_selective else ()))
            if names and UNTARGETED_FLAVOR.id in declared.ignore:
                message = f"it targets no hosts, and can land on {listing(names)}"
                yield declared.finding(Problem(UNTARGETED_FLAVOR, message))
                continue
            ignoring_and_reached.update(ignoring.intersection(names))
            if names := tuple(name for name in names if name not in ignoring):
                offenders[names, shared].append(declared)
    for name in ignoring_and_reached:
        yield aggregates[name].finding(Problem(UNTARGETED_FLAVOR, "flavors that target no hosts can land on it"))
    for (names, shared), flavors in offenders.items():
        yield from _report(analysis, flavors, names, shared)


def _report(
    analysis: PlacementAnalysis, flavors: Sequence[DeclaredFlavor], aggregates: Sequence[str], hosts: frozenset[str]
) -> Iterator[Finding]:
    """Report a few flavors one by one, and many as one finding on the first aggregate."""
    hosts_text = f" ({host_list(hosts)})" if hosts else ""
    text = f"can land on the hosts of {listing(aggregates)}{hosts_text}, which other flavors target"
    if len(flavors) <= _MAX_REPORTED_SINGLY:
        for declared in flavors:
            yield declared.finding(Problem(UNTARGETED_FLAVOR, f"it targets no hosts, and {text}"))
    else:
        message = f"the flavors {listing((declared.name for declared in flavors), 3)} target no hosts, and {text}"
        found = analysis.catalog.aggregates[aggregates[0]].finding(Problem(UNTARGETED_FLAVOR, message))
        yield on_behalf_of(flavors, found)


def _is_open(aggregate: DeclaredAggregate) -> bool:
    """Tell whether an aggregate lists no hosts, and has no metadata that could keep a flavor off them."""
    guarded = any(
        is_tenant_key(key) or key.startswith((TRAIT_KEY_PREFIX, "instance_type")) for key in aggregate.metadata
    )
    return aggregate.hosts is None and not aggregate.node_class and not guarded


def _is_untargeted(analysis: PlacementAnalysis, declared: DeclaredFlavor) -> bool:
    is_targeted = any(_targets_hosts(*item) for item in declared.flavor.extra_specs.items())
    return not (is_targeted or any(analysis.key_errors(declared)))


def _targets_hosts(key: str, value: str) -> bool:
    if match := PLACEMENT_KEY.match(key):
        return value == "required" if match[1] == "trait" else match[3] not in BASE_CLASSES
    selects_hosts = key.startswith((AGGREGATE_SPEC_PREFIX, "capabilities:", ALIAS, "accel:"))
    return selects_hosts and not operators.is_negation(value)


def _targeted_aggregates(analysis: PlacementAnalysis) -> Mapping[str, frozenset[str]]:
    """Return the hosts of each declared aggregate that some flavor targets, except for exclusive classes."""
    classes = analysis.catalog.node_classes
    used = {name for group in analysis.flavor_groups for name in group.node_classes}
    wanted = defaultdict(set)
    for declared in analysis.flavors:
        for key, value in declared.flavor.extra_specs.items():
            if (
                key.startswith(AGGREGATE_SPEC_PREFIX)
                and not declared.keys[key].generated
                and _targets_hosts(key, value)
            ):
                wanted[key.removeprefix(AGGREGATE_SPEC_PREFIX)].add(value)
    targets = {}
    for name, aggregate in analysis.catalog.aggregates.items():
        node_class = classes.get(aggregate.node_class or "")
        if name not in analysis.cloud.aggregates:
            continue
        if node_class and (node_class.exclusive or node_class.resource_class):
            continue
        is_matched = any(
            operators.matches(found, value)
            for key, text in aggregate.metadata.items()
            for value in wanted.get(key, ())
            for found in split_values(text)
        )
        if aggregate.node_class in used or is_matched:
            targets[name] = analysis.cloud.aggregates[name].hosts
    return targets
