"""Run every check of the cloud as it is, add lint's findings, and keep one finding for each cause."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from flavorctl.catalog.declared import Catalog
from flavorctl.causes import merged
from flavorctl.check import ending_grants, flavors, hosts, interruptions, members
from flavorctl.check.assertions import with_assertions_as_they_are
from flavorctl.check.current_cloud import CurrentCloud
from flavorctl.check.drift import locate_changes
from flavorctl.check.leftover_aggregates import find_leftovers
from flavorctl.findings import Finding, Location, finding, has_errors, in_order
from flavorctl.lint.ignoring import Ignoring
from flavorctl.lint.run import lint, lint_hosts
from flavorctl.model import Cloud
from flavorctl.plan.changes import Change
from flavorctl.plan.unfinished import Unfinished
from flavorctl.plan.values import Plan
from flavorctl.rules.check import FOREIGN_FLAVOR, LASTING_FAULTS
from flavorctl.rules.lint_run import NOT_CHECKED
from flavorctl.rules.placement import NO_HOST, REACHED_BY_UNMANAGED, UNUSED_CLASS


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
    findings += ending_grants.check(catalog, cloud)
    if cloud.down_cell_hosts:
        # Its hosts are missing, so every check of hosts would find faults that are none.
        down = interruptions.down_cell(catalog, cloud)
        findings += ignoring.shown([down]) or [finding(NOT_CHECKED, down.location, down.message, down.suggestion)]
    else:
        findings += _host_findings(CurrentCloud(catalog, cloud, ignoring), ignoring, bool(plan.changes))
        if not (plan.changes or has_errors(findings)):
            findings += ignoring.report_unused({rule.id for rule in LASTING_FAULTS}, ())
    drift = tuple(locate_changes(catalog, cloud, plan.changes))
    return CheckResult(merged(in_order(findings)), plan, drift, is_complete=not cloud.down_cell_hosts)


def _host_findings(current: CurrentCloud, ignoring: Ignoring, has_drift: bool) -> list[Finding]:
    catalog = current.catalog
    own, closed_hosts, hosts_with_error = list[Finding](), frozenset[str](), frozenset[str]()
    for leftover in find_leftovers(current):
        shown = ignoring.shown([leftover.finding])
        own += shown
        closed_hosts |= leftover.hosts
        hosts_with_error |= leftover.hosts if has_errors(shown) else frozenset()

    # Where leftovers close all hosts of a class, they are the cause of what lint finds wrong with that class.
    unreachable = members.unreachable_nodes(current)
    unusable = {name for name, nodes in unreachable.items() if len(nodes) == len(current.members[name])}
    closed_classes = {name for name in current.members if frozenset() < current.hosts_of(name) <= hosts_with_error}
    of_lint = [
        found for found in lint_hosts(catalog, current.existing) if not _is_about(catalog, found, closed_classes)
    ]

    # A class that is of no use as a whole is lint's to report, unless drift is the cause.
    drifted = {name for name in unusable if has_drift and members.is_usable_after_apply(current, name)}
    for name, nodes in unreachable.items():
        if name not in unusable or name in drifted:
            own += members.unreachable_findings(current, name, [n for n in nodes if n.host not in closed_hosts])
    own += members.out_of_service(current)
    own += hosts.check(current, closed_hosts)
    own += flavors.foreign_flavors(current)
    if has_drift:
        own += ignoring.shown(flavors.opened_by_drift(current))
        own += ignoring.shown(flavors.without_host_by_drift(current, frozenset(drifted)))
        of_lint = list(with_assertions_as_they_are(current, of_lint))

    with_foreign = {found.subject for found in own if found.rule == FOREIGN_FLAVOR.id}
    return [*own, *(f for f in of_lint if not (f.rule == REACHED_BY_UNMANAGED.id and f.subject in with_foreign))]


def _is_about(catalog: Catalog, found: Finding, node_classes: set[str]) -> bool:
    """Tell whether a finding of lint's says only that these classes are of no use to their flavors."""
    if found.rule not in (NO_HOST.id, UNUSED_CLASS.id) or not found.subject:
        return False
    kind, name = found.subject
    own = catalog.flavors[name].node_classes if kind == "flavor" else (catalog.aggregates[name].node_class,)
    return bool(own) and node_classes.issuperset(own)
