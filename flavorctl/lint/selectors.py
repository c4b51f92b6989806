"""Check the hosts that each `select` finds in a cloud."""

from collections.abc import Iterator

from flavorctl.catalog.absent_hosts import missing_hosts, missing_members
from flavorctl.catalog.declared import Catalog, DeclaredAggregate, NodeClass, Selector
from flavorctl.catalog.selectors import Selection, selections
from flavorctl.findings import Finding, Problem
from flavorctl.hostlist import host_list
from flavorctl.lint.context import Context
from flavorctl.model import Cloud
from flavorctl.phrases import count
from flavorctl.rules.references import CLAIMED_TWICE, SELECTOR_COUNT, SELECTOR_UNCERTAIN
from flavorctl.spelling import did_you_mean, nearest


def check(context: Context) -> Iterator[Finding]:
    catalog, cloud = context.catalog, context.existing
    if cloud is None:
        return
    found, missing = selections(catalog, cloud), missing_hosts(catalog, cloud)
    for declared, selector in _selectors(catalog):
        unexpected = _unexpected(selector, found[declared.name], declared, cloud, missing_members(declared, missing))
        problems = (*_unknown_names(selector, cloud), *unexpected)
        yield from (declared.finding(problem._replace(key="select", part="field")) for problem in problems)
    yield from _claimed_twice(catalog, context.desired)


def _selectors(catalog: Catalog) -> Iterator[tuple[DeclaredAggregate, Selector]]:
    return ((declared, declared.selector) for declared in catalog.aggregates.values() if declared.selector)


def _unknown_names(selector: Selector, cloud: Cloud) -> Iterator[Problem]:
    """A misspelt name after a `!` would exclude no host."""
    for condition, known in ((selector.traits, cloud.traits), (selector.resources, cloud.resource_classes)):
        for name in condition.names:
            if known is not None and name.startswith("CUSTOM_") and name not in known:
                fix = did_you_mean(nearest(name, known), "correct it, unless hosts that have it are still to come")
                yield Problem(SELECTOR_UNCERTAIN, f"Placement does not know {name}, so no host has it", fix)


def _unexpected(
    selector: Selector, found: Selection, declared: DeclaredAggregate, cloud: Cloud, missing: frozenset[str]
) -> Iterator[Problem]:
    """An absent host counts. If only another aggregate names it and its hardware decides, it may count or not."""
    counted = missing.intersection(declared.absent) if selector.traits.names or selector.resources.names else missing
    if found.undecided:
        message = f"select cannot judge {host_list(found.undecided)}, so a member stays and no other host joins"
        yield Problem(SELECTOR_UNCERTAIN, message)
    if selector.count is None and not (found.hosts or counted):
        fix = "correct it, or write `count: 0` in it if no host is expected yet"
        yield Problem(SELECTOR_COUNT, "select finds no host", fix, severity="warning")
    elif selector.count is not None and not len(counted) <= selector.count - len(found.hosts) <= len(missing):
        members = cloud.aggregates[declared.name].hosts if declared.name in cloud.aggregates else frozenset()
        changes = (("newly takes", found.hosts - members), ("drops", members - found.hosts - missing))
        details = "".join(f"; it {verb} {host_list(hosts)}" for verb, hosts in changes if hosts)
        absent = f" beside the absent {host_list(counted)}" if counted else ""
        message = f"select finds {count(len(found.hosts), 'host')}{absent}, and its count is {selector.count}{details}"
        yield Problem(SELECTOR_COUNT, message)


def _claimed_twice(catalog: Catalog, desired: Cloud) -> Iterator[Finding]:
    """Two classes may both list a host, which is then plain to see. One Ironic service may serve several classes."""

    def members(node_class: NodeClass) -> frozenset[str]:
        aggregate = desired.aggregates.get(node_class.aggregate)
        return aggregate.hosts if aggregate else frozenset()

    classes = [node_class for node_class in catalog.node_classes.values() if not node_class.resource_class]
    for index, selecting in enumerate(classes):
        for other_index, other in enumerate(classes if selecting.selects_hosts else ()):
            is_reported_there = other.selects_hosts and other_index >= index
            if not is_reported_there and (shared := members(selecting) & members(other)):
                message = f"select takes {host_list(shared)}, which the node class {other.name} has too"
                problem = Problem(CLAIMED_TWICE, message, key="select", part="field")
                yield catalog.aggregates[selecting.aggregate].finding(problem)
