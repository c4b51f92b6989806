"""The two stages that read `filter_tenant_id` metadata, for one project or for any of several.

An audience is a set of project ids, in which None stands for every project that no aggregate names. A stage keeps a
node if one project of the audience can still reach it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from flavorctl.catalog.pinning import TENANT_KEY
from flavorctl.model import Flavor
from flavorctl.nova.scheduler.node_index import NodeIndex, Reject, Verdict, union
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.phrases import listing

ProjectSet = frozenset[str | None]


def _keys(fleet: NodeIndex) -> list[str]:
    return [key for key in fleet.metadata if key.startswith(TENANT_KEY)]


def _homes(fleet: NodeIndex) -> Mapping[str, list[str]]:
    """require_tenant_aggregate compares the whole value, so a list of ids confines nobody."""
    homes = defaultdict(list)
    for key in _keys(fleet):
        for aggregate, value in fleet.metadata[key].items():
            homes[value].append(aggregate)
    return dict(homes)


def _filter_keys(fleet: NodeIndex) -> list[str]:
    return [key for key in _keys(fleet) if key == TENANT_KEY or fleet.config.nova >= 30]


def _admissions(fleet: NodeIndex) -> tuple[int, Mapping[str, int]]:
    """The nodes that AggregateMultiTenancyIsolation opens to all, and the further ones that it opens to each id."""
    admitted: defaultdict[str, int] = defaultdict(int)
    for key in _filter_keys(fleet):
        for project, nodes in fleet.values(key).items():
            admitted[project] |= nodes
    return fleet.all & ~union(admitted.values()), dict(admitted)


def named_projects(fleet: NodeIndex) -> frozenset[str]:
    words = {*fleet.once(_homes), *fleet.once(_admissions)[1]}
    return frozenset(word for word in words if word and word == word.strip() and "," not in word)


def _everyone(fleet: NodeIndex) -> ProjectSet:
    return frozenset({None, *fleet.once(named_projects)})


def audience_of(fleet: NodeIndex, projects: frozenset[str | None]) -> ProjectSet:
    named = fleet.once(named_projects)
    return frozenset(project if project in named else None for project in projects or (None,))


def users_of(fleet: NodeIndex, flavor: Flavor) -> ProjectSet:
    """Who may boot a flavor. A private one with no grants is left to admins."""
    return fleet.once(_everyone) if flavor.public else fleet.once(audience_of, flavor.projects)


def kinds(fleet: NodeIndex, audience: ProjectSet) -> list[ProjectSet]:
    """One project of each kind that the two stages tell apart."""
    ordered = sorted(audience, key=lambda project: project or "")
    by_reach = {(_allowed(fleet, one), _admitted(fleet, one), is_confined(fleet, one)): one for one in ordered}
    return [frozenset({project}) for project in by_reach.values()]


def limits_tenants(fleet: NodeIndex) -> bool:
    """Whether the prefilter is on, or may be."""
    return fleet.config.limit_tenants_to_placement_aggregate or not fleet.config.declared


def is_confined(fleet: NodeIndex, project: str | None) -> bool:
    return limits_tenants(fleet) and project in fleet.once(_homes)


def _allowed(fleet: NodeIndex, project: str | None) -> int:
    if project is not None and is_confined(fleet, project):
        return fleet.in_placement(fleet.once(_homes)[project])
    return 0 if limits_tenants(fleet) and fleet.config.placement_aggregate_required_for_tenants else fleet.all


def _admitted(fleet: NodeIndex, project: str | None) -> int:
    open_to_all, admitted = fleet.once(_admissions)
    return open_to_all | admitted.get(project or ",", 0)


def open_to(fleet: NodeIndex, project: str | None, filter_is_on: bool) -> int:
    """The nodes that both stages leave to a project."""
    return _allowed(fleet, project) & (_admitted(fleet, project) if filter_is_on else fleet.all)


def check_confinement(fleet: NodeIndex, audience: ProjectSet, has_unnumbered: bool) -> Iterator[Verdict]:
    """The prefilter. It adds its aggregates to the unnumbered group, which Placement refuses if that is empty."""
    homes = tuple(sorted({name for project in audience for name in fleet.once(_homes).get(project or ",", ())}))
    projects = [project for project in audience if has_unnumbered or not is_confined(fleet, project)]
    if not projects:
        yield Reject(fleet.all, no_unnumbered_group("the project's aggregates", homes))
        return
    who = "the project is" if len(audience) == 1 else "the flavor's projects are"
    message = f"{who} confined to {listing(homes)}"
    if not homes:
        message = f"{who} in no aggregate's {TENANT_KEY}, and placement_aggregate_required_for_tenants is on"
    allowed = union(_allowed(fleet, project) for project in projects)
    yield Reject(
        fleet.all & ~allowed, Rejection("tenant", message, subject=TENANT_KEY, wanted=_one(audience), aggregates=homes)
    )


def check_isolation(fleet: NodeIndex, audience: ProjectSet, has_unnumbered: bool) -> Iterator[Verdict]:
    """AggregateMultiTenancyIsolation. One and the same project has to get through the prefilter and the filter."""

    def why(nodes: int) -> Rejection:
        keys = _filter_keys(fleet)
        found = tuple(sorted({project for key in keys for project in fleet.found(key, nodes)}))
        holders = tuple(sorted({name for key in keys for name in fleet.holders(key, nodes)}))
        message = f"kept for other projects by {TENANT_KEY} in {listing(holders)}"
        return Rejection("tenant", message, None, None, TENANT_KEY, _one(audience), found, holders)

    projects = [project for project in audience if has_unnumbered or not is_confined(fleet, project)]
    allowed = union(_allowed(fleet, project) for project in projects)
    both = union(_allowed(fleet, project) & _admitted(fleet, project) for project in projects)
    admitted = union(_admitted(fleet, project) for project in audience)
    yield Reject((allowed & ~both) | (fleet.all & ~admitted), why)


def no_unnumbered_group(what: str, aggregates: tuple[str, ...] = ()) -> Rejection:
    message = f"Placement refuses the request: {what} must go with unnumbered resources, and the flavor has none"
    return Rejection("empty-group", message, aggregates=aggregates)


def _one(audience: ProjectSet) -> str | None:
    return next(iter(audience)) if len(audience) == 1 else None
