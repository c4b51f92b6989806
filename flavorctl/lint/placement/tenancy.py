"""Check what pinning projects to hosts does: who is let in, who is kept in, and who is left with no host."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from flavorctl.catalog.declared import DeclaredAggregate, DeclaredFlavor
from flavorctl.catalog.pinning import TENANT_FILTER, TENANT_KEY
from flavorctl.catalog.projects import Directory
from flavorctl.explain.fixes import host_list, sentence
from flavorctl.findings import Finding, Problem
from flavorctl.lint.mechanisms import pinning_field
from flavorctl.lint.placement.analysis import PlacementAnalysis
from flavorctl.model import Aggregate
from flavorctl.nova.request import BootRequest
from flavorctl.phrases import listing
from flavorctl.rules.tenancy import PROJECT_CONFINED, PROJECT_NO_HOST, PROJECT_NOT_CONFINED, RESERVATION_WIDENED


def check(survey: PlacementAnalysis) -> Iterator[Finding]:
    pinned = {name: ids for name, aggregate in survey.cloud.aggregates.items() if (ids := _ids(aggregate))}
    if not pinned:
        return
    directory = Directory(survey.cloud.projects)
    yield from _grants(survey, directory)
    hosts = frozenset(node.host for node in survey.cloud.nodes)
    open_hosts = hosts.difference(*(survey.cloud.aggregates[name].hosts for name in pinned))
    for name in pinned.keys() & survey.catalog.aggregates.keys():
        declared = survey.catalog.aggregates[name]
        if declared.projects:
            yield from _widened(survey, declared, pinned, directory)
            yield from _confined(survey, declared, pinned[name], open_hosts, directory)
        else:
            yield from _not_confined(survey, declared, pinned[name], open_hosts, directory)


def _values(aggregate: Aggregate) -> dict[str, str]:
    return {key: value for key, value in aggregate.metadata.items() if key.startswith(TENANT_KEY)}


def _ids(aggregate: Aggregate) -> frozenset[str]:
    return frozenset(piece.strip() for value in _values(aggregate).values() for piece in value.split(",")) - {""}


def _grants(survey: PlacementAnalysis, directory: Directory) -> Iterator[Finding]:
    """Projects that the same aggregates name in the same way fare alike, so one of them is asked for all."""
    mentions = defaultdict(set)
    for name, aggregate in survey.cloud.aggregates.items():
        for key, value in _values(aggregate).items():
            for piece in value.split(","):
                mentions[piece.strip()].add((name, key == TENANT_KEY, piece.strip() == value))
    kinds = {project: frozenset(where) for project, where in mentions.items()}
    for outcome, _, flavors in survey.landings:
        for declared in flavors if outcome.hosts or outcome.undecided else ():
            alike = defaultdict(list)
            # A project that the cloud lacks has its own finding.
            for project in survey.flavor(declared).projects & survey.cloud.projects.keys():
                alike[kinds.get(project)].append(project)
            for projects in alike.values() if len(alike) > 1 else ():
                yield from _grant(survey, declared, sorted(projects), directory)


def _grant(
    survey: PlacementAnalysis, declared: DeclaredFlavor, projects: list[str], directory: Directory
) -> Iterator[Finding]:
    boot, config = BootRequest(survey.flavor(declared), projects[0]), survey.catalog.scheduler
    outcome = (survey.actual if config.declared else survey.intended).scheduler.place(boot)
    if outcome.hosts or outcome.undecided:
        return
    others = survey.intended.scheduler.reach(boot.flavor)
    among = others.hosts or frozenset(others.undecided)
    if not (cause := survey.intended.cause(boot, among)):
        return
    names = listing(map(directory.label, projects))
    message = f"it is granted to {names}, which can boot it nowhere: {sentence(cause.stage, cause.rejection, among)}"
    unlisted = survey.offline and not survey.is_bound(declared)
    if not config.declared:
        message += "; the catalog does not say whether that is on"
    severity = "warning" if unlisted or not config.declared else PROJECT_NO_HOST.severity
    cure = f"withdraw the grant, or {cause.cure.text}"
    where = next((ref.location for ref in declared.projects if directory.id_of(ref) == projects[0]), None)
    own = declared.fields["projects"].item.value if "projects" in declared.fields else None
    field = "projects" if any(entry.location == where for entry in own or ()) else pinning_field(declared)
    yield declared.finding(Problem(PROJECT_NO_HOST, message, cure, field, "field", None, severity))


def _widened(
    survey: PlacementAnalysis, declared: DeclaredAggregate, pinned: Mapping[str, frozenset[str]], directory: Directory
) -> Iterator[Finding]:
    aggregates, own = survey.cloud.aggregates, directory.ids(declared.projects)
    for name, ids in pinned.items():
        if (shared := aggregates[name].hosts & aggregates[declared.name].hosts) and (others := ids - own):
            who = listing(map(directory.label, others))
            message = f"{who} can land on {host_list(shared)} too, through {TENANT_KEY} in the aggregate {name}"
            severity = RESERVATION_WIDENED.severity if name in survey.catalog.aggregates else "warning"
            yield declared.finding(
                Problem(RESERVATION_WIDENED, message, None, pinning_field(declared), "field", None, severity)
            )


def _confined(
    survey: PlacementAnalysis,
    declared: DeclaredAggregate,
    projects: frozenset[str],
    others: frozenset[str],
    directory: Directory,
) -> Iterator[Finding]:
    if survey.catalog.scheduler.limit_tenants_to_placement_aggregate and others:
        who = listing(map(directory.label, projects))
        message = f"under limit_tenants_to_placement_aggregate, pinning shuts {who} out of {host_list(others)}"
        yield declared.finding(Problem(PROJECT_CONFINED, message, None, pinning_field(declared), "field"))


def _not_confined(
    survey: PlacementAnalysis,
    declared: DeclaredAggregate,
    projects: frozenset[str],
    others: frozenset[str],
    directory: Directory,
) -> Iterator[Finding]:
    config = survey.catalog.scheduler
    limiting, values = config.limit_tenants_to_placement_aggregate, _values(survey.cloud.aggregates[declared.name])
    free = projects.difference(values.values() if limiting else ())
    key = next((key for key in declared.metadata if key in values and (not limiting or "," in values[key])), None)
    if not free or not key or (config.declared and not limiting and TENANT_FILTER not in config.enabled_filters):
        return
    if others or survey.offline:
        who, where = listing(map(directory.label, free)), host_list(others) if others else "any other host"
        why = f"the prefilter reads a list in {key} as one id" if limiting else f"{key} only keeps others out"
        message = f"{who} can still land on {where}: {why}"
        if not config.declared:
            message += ", unless limit_tenants_to_placement_aggregate is on, which the catalog does not say"
        yield declared.finding(
            Problem(PROJECT_NOT_CONFINED, message, key=key, severity="warning" if limiting else None)
        )
