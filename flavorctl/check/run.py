"""Run every check of the cloud as it is, add lint's findings, and keep one finding for each cause."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from flavorctl.catalog.declared import Catalog
from flavorctl.check import flavors, hosts, interruptions, members
from flavorctl.check.current_cloud import CurrentCloud
from flavorctl.check.drift import locate_changes
from flavorctl.check.leftover_aggregates import find_leftovers
from flavorctl.findings import Finding, Location, finding, has_errors, in_order, merged
from flavorctl.lint import assertions
from flavorctl.lint.ignoring import Ignoring
from flavorctl.lint.run import lint, lint_hosts
from flavorctl.model import Cloud
from flavorctl.plan.changes import Change
from flavorctl.plan.unfinished import Unfinished
from flavorctl.plan.values import Plan
from flavorctl.rules.check import FOREIGN_FLAVOR, LASTING_FAULTS
from flavorctl.rules.lint_run import NOT_CHECKED
from flavorctl.rules.placement import EMPTY_CLASS, NO_HOST, REACHED_BY_UNMANAGED, UNUSED_CLASS


@dataclass(frozen=True, slots=True)
class CheckResult:
    findings: Sequence[Finding] = ()
    plan: Plan | None = None
    """It has no steps or guards. None means that the cloud was not read."""
    drift: Sequence[tuple[Change, Location]] = ()
    """Each of the plan's changes, with the place in the catalog that it comes from."""
    is_complete: bool = False
    """Whether every check ran."""
    catalog_is_broken: bool = False


def broken_catalog(catalog: Catalog) -> CheckResult:
    """Return the result for a catalog whose files have an error, and which so cannot be compared with a cloud."""
    message = "the cloud was not checked, as the catalog has errors"
    note = finding(NOT_CHECKED, catalog.locate("version"), message, "fix the errors, and check again")
    findings = [found for found in lint(catalog) if found.rule != NOT_CHECKED.id]
    return CheckResult(merged(in_order([*findings, note])), catalog_is_broken=True)


def check_cloud(
    catalog: Catalog, cloud: Cloud, plan: Plan, known: Iterable[Finding], unfinished: Unfinished, is_locked: bool
) -> CheckResult:
    """`catalog` has been through `on_cloud`. `known` are the findings on its files and on the plan."""
    ignoring = Ignoring(catalog)
    findings = [*known, *ignoring.shown(interruptions.unfinished_apply(catalog, cloud, unfinished, is_locked))]
    if cloud.down_cell_hosts:
        # Its hosts are missing, so every check of hosts would find faults that are none.
        down = interruptions.down_cell(catalog, cloud)
        findings += ignoring.shown([down]) or [finding(NOT_CHECKED, down.location, down.message, down.suggestion)]
    else:
        findings += _host_findings(CurrentCloud(catalog, cloud, ignoring), ignoring, lint_hosts(catalog, cloud))
        if not (plan.changes or has_errors(findings)):
            findings += ignoring.report_unused({rule.id for rule in LASTING_FAULTS}, ())
    drift = tuple(locate_changes(catalog, cloud, plan.changes))
    return CheckResult(merged(in_order(findings)), plan, drift, is_complete=not cloud.down_cell_hosts)


def _host_findings(current: CurrentCloud, ignoring: Ignoring, of_lint: list[Finding]) -> list[Finding]:
    catalog = current.catalog
    leftovers = list(find_leftovers(current))
    own = ignoring.shown(leftover.finding for leftover in leftovers)
    closed = frozenset[str]().union(*(leftover.hosts for leftover in leftovers))

    # Where leftovers close all hosts of a class, they are the cause of what lint finds wrong with that class.
    failing = frozenset[str]().union(
        *(each.hosts for each in leftovers if each.finding in own and has_errors([each.finding]))
    )
    unreachable = members.unreachable_nodes(current)
    unusable = {name for name, nodes in unreachable.items() if len(nodes) == len(current.members[name])}
    closed_classes = {name for name in unusable if current.hosts_of(name) <= failing}
    of_lint = [found for found in of_lint if not _unusable_classes(catalog, found) & closed_classes]

    known_to_lint = {name for found in of_lint for name in _unusable_classes(catalog, found)}
    for name, nodes in unreachable.items():
        # Lint does not call a class unused that is in a shared file, or where its rule is ignored.
        has_flavors = any(name in each.node_classes and not each.retired for each in catalog.flavors.values())
        if name not in unusable or (has_flavors and name not in known_to_lint):
            own += members.unreachable_findings(current, name, [node for node in nodes if node.host not in closed])
    own += members.out_of_service(current)
    own += hosts.check(current, closed)
    own += flavors.foreign_flavors(current)
    own += ignoring.shown(flavors.opened_by_drift(current))
    own += ignoring.shown(flavors.without_host_by_drift(current, frozenset(unusable)))

    broken = ignoring.shown(assertions.findings_on(catalog, current.cloud))
    said = {(found.rule, found.location) for found in broken}
    with_foreign_flavors = {found.subject for found in own if found.rule == FOREIGN_FLAVOR.id}

    def is_repeated(found: Finding) -> bool:
        is_foreign = found.rule == REACHED_BY_UNMANAGED.id and found.subject in with_foreign_flavors
        return is_foreign or (found.rule, found.location) in said

    return [*own, *broken, *(found for found in of_lint if not is_repeated(found))]


def _unusable_classes(catalog: Catalog, found: Finding) -> set[str]:
    """Return the node classes that a finding of lint's says are of no use to their flavors."""
    if found.rule not in (NO_HOST.id, UNUSED_CLASS.id, EMPTY_CLASS.id) or not found.subject:
        return set()
    kind, name = found.subject
    if kind == "flavor":
        return set(catalog.flavors[name].node_classes)
    return {each.name for each in catalog.node_classes.values() if each.aggregate == name}
