"""Find the flavors that reach reserved hosts and should not, and those that drift has left without a host.

Lint reports the faults of the catalog's flavors that would remain after apply. The same rules are used here for the
faults that only the cloud as it is has.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from flavorctl.access import ReservedClassAccess, hosts_where, is_reserved_for_projects
from flavorctl.catalog.declared import DeclaredFlavor
from flavorctl.catalog.needed_settings import projects_field
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.check.current_cloud import APPLY_REPAIRS_IT, CloudReach, CurrentCloud
from flavorctl.explain.fixes import FixFinder
from flavorctl.findings import Finding, Problem
from flavorctl.hostlist import host_list
from flavorctl.lint.placement.analysis import reason_as_sentence, report_once
from flavorctl.model import Flavor
from flavorctl.nova.request import BootRequest
from flavorctl.phrases import listing
from flavorctl.rules.check import FOREIGN_FLAVOR
from flavorctl.rules.placement import EXCLUSIVE_REACHED, NO_HOST
from flavorctl.rules.tenancy import RESERVATION_WIDENED


def foreign_flavors(current: CurrentCloud) -> Iterator[Finding]:
    """Yield a finding for each reserved class. An `ignore` entry may give one of the flavors as its key."""
    catalog, cloud = current.catalog, current.cloud
    now = ReservedClassAccess(catalog, cloud, current.now.config).outside_flavors()
    if not now:
        return
    lasting = ReservedClassAccess(catalog, current.desired, current.after_apply.config).outside_flavors()
    directory = ProjectDirectory(cloud.projects)
    for name, all_flavors in now.items():
        node_class = catalog.node_classes[name]
        declared = catalog.aggregates[node_class.aggregate]
        promise = "exclusive" if node_class.exclusive else "reserved for projects"
        field = "exclusive" if node_class.exclusive else projects_field(declared)
        template = declared.finding(Problem(FOREIGN_FLAVOR, "", key=field, part="field"))
        if flavors := [flavor for flavor in all_flavors if current.is_shown(replace(template, key=flavor))]:
            names = listing(f"{flavor} ({_users(cloud.flavors[flavor], directory)})" for flavor in flavors)
            message = f"it is {promise}, but {names}, which the catalog does not name, can land on it"
            suggestion = APPLY_REPAIRS_IT if set(flavors).isdisjoint(lasting.get(name, ())) else None
            yield declared.finding(Problem(FOREIGN_FLAVOR, message, suggestion, field, "field"))


def _users(flavor: Flavor, directory: ProjectDirectory) -> str:
    if flavor.public:
        return "public"
    return f"granted to {listing(map(directory.label, flavor.projects), 3)}" if flavor.projects else "for admins only"


def opened_by_drift(current: CurrentCloud) -> Iterator[Finding]:
    reserved = hosts_where(current.cloud, is_reserved_for_projects)
    reserved_after_apply = hosts_where(current.desired, is_reserved_for_projects)
    for name, node_class in current.catalog.node_classes.items():
        declared = current.catalog.aggregates[node_class.aggregate]
        if node_class.exclusive and (flavors := _intruders(current, name)):
            message = f"it is exclusive, but {listing(flavors)} can land on it now"
            yield declared.finding(Problem(EXCLUSIVE_REACHED, message, APPLY_REPAIRS_IT, "exclusive", "field"))
        if declared.projects and (hosts := (current.hosts_of(name) - reserved) & reserved_after_apply):
            message = f"it is reserved for projects, but no aggregate reserves {host_list(hosts)} now"
            yield declared.finding(
                Problem(RESERVATION_WIDENED, message, APPLY_REPAIRS_IT, projects_field(declared), "field")
            )


def _intruders(current: CurrentCloud, node_class: str) -> list[str]:
    """Return the catalog's flavors of other classes that land on this one now, and would not after apply."""
    nodes = frozenset(node.root.name for node in current.members[node_class])

    def lands_there(reach: CloudReach, name: str) -> bool:
        return not reach.of(reach.flavors[name]).nodes.isdisjoint(nodes)

    others = (each.name for each in current.own_flavors)
    return [
        name
        for name in others
        if node_class not in (declared := current.catalog.flavors[name]).node_classes
        if lands_there(current.now, name) and not lands_there(current.after_apply, name)
        if current.is_shown(declared.finding(Problem(EXCLUSIVE_REACHED, "", key="node_class", part="field")))
    ]


def without_host_by_drift(current: CurrentCloud, reported_classes: frozenset[str]) -> Iterator[Finding]:
    """`reported_classes` have a finding that says why none of their hosts can be used."""
    flavors_by_problem = defaultdict[Problem, list[DeclaredFlavor]](list)
    fixes = FixFinder(current.now.scheduler)
    for flavor in current.own_flavors:
        declared = current.catalog.flavors[flavor.name]
        classes = declared.node_classes
        if current.now.of(flavor).possible_hosts or (classes and reported_classes.issuperset(classes)):
            continue
        if not current.after_apply.of(current.after_apply.flavors[flavor.name]).possible_hosts:
            continue
        hosts = current.hosts_of(*classes) or None
        cause = fixes.cause(BootRequest(flavor), hosts)
        reason = reason_as_sentence(cause, hosts) if cause else ""
        flavors_by_problem[Problem(NO_HOST, f"no host can take it now{reason}", APPLY_REPAIRS_IT)].append(declared)
    for problem, flavors in flavors_by_problem.items():
        yield from report_once(problem, flavors)
