"""Which nodes `filter_tenant_id` metadata leaves to a project.

Two stages read that metadata. The prefilter require_tenant_aggregate keeps a project inside its aggregates, and the
filter AggregateMultiTenancyIsolation keeps other projects out of them.
"""

from collections import defaultdict
from collections.abc import Mapping

from flavorctl.model import Flavor
from flavorctl.nova.metadata import is_tenant_key, tenant_filter_reads
from flavorctl.nova.scheduler.node_index import NodeIndex, NodeSet, union

ProjectSet = frozenset[str | None]
"""The ids of the projects that a request is judged for. A node passes if at least one of them can reach it.

None stands for every project that no aggregate names.
"""


def _aggregates_by_project(index: NodeIndex) -> Mapping[str, list[str]]:
    """The prefilter compares the whole value, so a list of ids confines nobody."""
    aggregates = defaultdict(list)
    for key in filter(is_tenant_key, index.metadata):
        for aggregate, value in index.metadata[key].items():
            aggregates[value].append(aggregate)
    return dict(aggregates)


def keys_read_by_filter(index: NodeIndex) -> list[str]:
    return [key for key in index.metadata if tenant_filter_reads(key, index.config.nova)]


def _admissions(index: NodeIndex) -> tuple[NodeSet, Mapping[str, NodeSet]]:
    """Return the nodes that the filter opens to every project, and the further nodes that it opens to each id."""
    admitted: defaultdict[str, NodeSet] = defaultdict(int)
    for key in keys_read_by_filter(index):
        for project, nodes in index.by_value(key).items():
            admitted[project] |= nodes
    return index.all & ~union(admitted.values()), dict(admitted)


def named_projects(index: NodeIndex) -> frozenset[str]:
    values = {*index.once(_aggregates_by_project), *index.once(_admissions)[1]}
    return frozenset(value for value in values if value and value == value.strip() and "," not in value)


def _every_project(index: NodeIndex) -> ProjectSet:
    return frozenset({None, *index.once(named_projects)})


def project_set(index: NodeIndex, projects: frozenset[str | None]) -> ProjectSet:
    named = index.once(named_projects)
    return frozenset(project if project in named else None for project in projects or (None,))


def users_of(index: NodeIndex, flavor: Flavor) -> ProjectSet:
    """Return the projects that may boot a flavor. Only admins may boot a private one that has no grants."""
    return index.once(_every_project) if flavor.public else index.once(project_set, flavor.projects)


def only_project(projects: ProjectSet) -> str | None:
    return next(iter(projects)) if len(projects) == 1 else None


def representatives(index: NodeIndex, projects: ProjectSet) -> list[ProjectSet]:
    """Return one project from each group of projects that the two stages treat alike."""
    by_treatment = {
        (allowed_by_prefilter(index, one), admitted_by_filter(index, one), bool(confined_to(index, one))): one
        for one in sorted(projects, key=lambda project: project or "")
    }
    return [frozenset({project}) for project in by_treatment.values()]


def prefilter_may_run(index: NodeIndex) -> bool:
    return index.config.limit_tenants_to_placement_aggregate or not index.config.declared


def confined_to(index: NodeIndex, project: str | None) -> list[str]:
    """Return the aggregates that the prefilter confines a project to. There are none if it does not confine it."""
    if project is None or not prefilter_may_run(index):
        return []
    return index.once(_aggregates_by_project).get(project, [])


def with_valid_query(index: NodeIndex, projects: ProjectSet, has_unnumbered_group: bool) -> list[str | None]:
    """Return the projects whose query Placement accepts.

    The prefilter adds a project's aggregates to the unnumbered request group, which must then ask for some resource.
    """
    return [project for project in projects if has_unnumbered_group or not confined_to(index, project)]


def allowed_by_prefilter(index: NodeIndex, project: str | None) -> NodeSet:
    if aggregates := confined_to(index, project):
        return index.in_placement_aggregates(aggregates)
    return 0 if prefilter_may_run(index) and index.config.placement_aggregate_required_for_tenants else index.all


def admitted_by_filter(index: NodeIndex, project: str | None) -> NodeSet:
    open_to_all, admitted = index.once(_admissions)
    return open_to_all | (admitted.get(project, 0) if project else 0)
