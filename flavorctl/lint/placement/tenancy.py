"""Check the hosts that are reserved for projects: who is let in, who is kept in, and who is left with no host."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache

from flavorctl.catalog.declared import Declared, DeclaredAggregate, DeclaredFlavor
from flavorctl.catalog.needed_settings import projects_field
from flavorctl.catalog.projects import ProjectDirectory, current
from flavorctl.findings import Finding, Problem
from flavorctl.hostlist import host_list
from flavorctl.lint.placement.analysis import PlacementAnalysis, reason_as_sentence
from flavorctl.nova.metadata import TENANT_KEY, confined_projects, listed_projects, split_values, tenant_entries
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.filters.known import TENANT_FILTER
from flavorctl.phrases import listing
from flavorctl.rules.tenancy import PROJECT_CONFINED, PROJECT_NO_HOST, PROJECT_NOT_CONFINED, RESERVATION_WIDENED


def check(analysis: PlacementAnalysis) -> Iterator[Finding]:
    reserved = {
        name: ids
        for name, aggregate in analysis.cloud.aggregates.items()
        if (ids := listed_projects(aggregate.metadata.items())) or _is_reserved_class(analysis, name)
    }
    if not reserved:
        return
    directory = ProjectDirectory(analysis.cloud.projects)
    yield from _check_grants(analysis, directory)
    hosts = frozenset(node.host for node in analysis.cloud.nodes)
    open_hosts = hosts.difference(*(analysis.cloud.aggregates[name].hosts for name in reserved))
    for name in reserved.keys() & analysis.catalog.aggregates.keys():
        declared = analysis.catalog.aggregates[name]
        if declared.projects:
            yield from _check_widened(analysis, declared, reserved, directory)
            yield from _check_confined(analysis, declared, reserved[name], open_hosts, directory)
        else:
            yield from _check_not_confined(analysis, declared, reserved[name], open_hosts, directory)


def _is_reserved_class(analysis: PlacementAnalysis, aggregate: str) -> bool:
    return aggregate in analysis.catalog.aggregates and bool(analysis.catalog.aggregates[aggregate].projects)


def _check_grants(analysis: PlacementAnalysis, directory: ProjectDirectory) -> Iterator[Finding]:
    """Check one project of each kind. Projects that the same aggregates name in the same way reach the same hosts."""
    mentions = defaultdict(set)
    for name, aggregate in analysis.cloud.aggregates.items():
        for key, value in tenant_entries(aggregate.metadata.items()).items():
            for project in split_values(value):
                mentions[project].add((name, key == TENANT_KEY, project == value))
    kinds = {project: frozenset(where) for project, where in mentions.items()}

    @cache
    def by_kind(granted: frozenset[str]) -> list[list[str]]:
        alike = defaultdict(list)
        # A project that the cloud lacks has its own finding.
        for project in sorted(granted & analysis.cloud.projects.keys()):
            alike[kinds.get(project)].append(project)
        return list(alike.values())

    for outcome, _, flavors in analysis.flavor_groups:
        for declared in flavors if outcome.possible_hosts else ():
            groups = by_kind(analysis.flavor(declared).projects)
            for projects in groups if len(groups) > 1 and not depends_on_rules(analysis, declared) else ():
                yield from _check_grant(analysis, declared, projects, directory)


def depends_on_rules(analysis: PlacementAnalysis, declared: DeclaredFlavor) -> bool:
    """Tell whether only a cloud can say if the flavor's projects are among those that its hosts are reserved for."""
    if not analysis.offline:
        return False
    classes = declared.node_classes or analysis.catalog.node_classes
    aggregates = (analysis.aggregate(analysis.catalog.node_classes[name]) for name in classes)
    return any(map(_has_rules, (declared, *aggregates)))


def _has_rules(owner: Declared) -> bool:
    return any(ref.looks_like_rule for ref in current(owner.projects))


def _check_grant(
    analysis: PlacementAnalysis, declared: DeclaredFlavor, projects: list[str], directory: ProjectDirectory
) -> Iterator[Finding]:
    boot, config = BootRequest(analysis.flavor(declared), projects[0]), analysis.catalog.scheduler
    outcome = (analysis.actual if config.declared else analysis.intended).scheduler.place(boot)
    if outcome.possible_hosts:
        return
    others = analysis.intended.scheduler.reach(boot.flavor)
    among = others.hosts or frozenset(others.undecided)
    if not (cause := analysis.intended.cause(boot, among)):
        return
    names = listing(map(directory.label, projects))
    message = f"it is granted to {names}, which can boot it nowhere{reason_as_sentence(cause, among)}"
    unlisted = analysis.offline and not analysis.needs_listed_hosts(declared)
    if not config.declared:
        message += "; the catalog does not say whether that is on"
    severity = "warning" if unlisted or not config.declared else PROJECT_NO_HOST.severity
    suggestion = f"withdraw the grant, or {cause.fix.text}"
    where = next((ref.location for ref in declared.projects if projects[0] in directory.ids([ref])), None)
    own = declared.fields["projects"].item.value if "projects" in declared.fields else None
    field = "projects" if any(entry.location == where for entry in own or ()) else projects_field(declared)
    yield declared.finding(Problem(PROJECT_NO_HOST, message, suggestion, field, "field", None, severity))


def _check_widened(
    analysis: PlacementAnalysis,
    declared: DeclaredAggregate,
    reserved: Mapping[str, frozenset[str]],
    directory: ProjectDirectory,
) -> Iterator[Finding]:
    aggregates, own = analysis.cloud.aggregates, directory.ids(declared.projects)
    own |= directory.undecided(declared.projects, frozenset[str]().union(*reserved.values()))
    for name, ids in reserved.items():
        other = analysis.catalog.aggregates.get(name, declared)
        if analysis.offline and (_has_rules(declared) or _has_rules(other)):
            continue  # Only a cloud tells whether the two take the same projects.
        if (shared := aggregates[name].hosts & aggregates[declared.name].hosts) and (others := ids - own):
            who = listing(map(directory.label, others))
            message = f"{who} can land on {host_list(shared)} too, through {TENANT_KEY} in the aggregate {name}"
            severity = RESERVATION_WIDENED.severity if name in analysis.catalog.aggregates else "warning"
            yield declared.finding(
                Problem(RESERVATION_WIDENED, message, None, projects_field(declared), "field", None, severity)
            )


def _check_confined(
    analysis: PlacementAnalysis,
    declared: DeclaredAggregate,
    projects: frozenset[str],
    others: frozenset[str],
    directory: ProjectDirectory,
) -> Iterator[Finding]:
    if analysis.catalog.scheduler.limit_tenants_to_placement_aggregate and others and projects:
        who = listing(map(directory.label, projects))
        message = f"under limit_tenants_to_placement_aggregate, the reservation shuts {who} out of {host_list(others)}"
        yield declared.finding(Problem(PROJECT_CONFINED, message, None, projects_field(declared), "field"))


def _check_not_confined(
    analysis: PlacementAnalysis,
    declared: DeclaredAggregate,
    projects: frozenset[str],
    others: frozenset[str],
    directory: ProjectDirectory,
) -> Iterator[Finding]:
    config = analysis.catalog.scheduler
    has_prefilter = config.limit_tenants_to_placement_aggregate
    values = tenant_entries(analysis.cloud.aggregates[declared.name].metadata.items())
    unconfined = projects.difference(confined_projects(values.items()) if has_prefilter else ())
    key = next((key for key in declared.metadata if key in values and (not has_prefilter or "," in values[key])), None)
    if (
        not unconfined
        or not key
        or (config.declared and not has_prefilter and TENANT_FILTER not in config.enabled_filters)
    ):
        return
    if others or analysis.offline:
        who, where = listing(map(directory.label, unconfined)), host_list(others) if others else "any other host"
        why = f"the prefilter reads a list in {key} as one id" if has_prefilter else f"{key} only keeps others out"
        message = f"{who} can still land on {where}: {why}"
        if not config.declared:
            message += ", unless limit_tenants_to_placement_aggregate is on, which the catalog does not say"
        yield declared.finding(
            Problem(PROJECT_NOT_CONFINED, message, key=key, severity="warning" if has_prefilter else None)
        )
