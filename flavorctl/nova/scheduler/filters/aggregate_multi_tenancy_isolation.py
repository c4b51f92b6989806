"""AggregateMultiTenancyIsolation closes an aggregate to the projects that its `filter_tenant_id` does not list."""

from collections.abc import Iterator

from flavorctl.nova.metadata import TENANT_KEY, is_tenant_key
from flavorctl.nova.scheduler import inputs, tenants
from flavorctl.nova.scheduler.filters.record import Filter, Purpose
from flavorctl.nova.scheduler.node_index import NodeIndex, NodeSet, union
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Reject, Verdict
from flavorctl.phrases import listing


def _check(index: NodeIndex, projects: tenants.ProjectSet, resources: inputs.Resources) -> tuple[Verdict, ...]:
    return index.collect(_check_projects, projects, resources.request(index).has_unnumbered_group)


def _check_projects(index: NodeIndex, projects: tenants.ProjectSet, has_unnumbered_group: bool) -> Iterator[Verdict]:
    """A node passes only if one and the same project gets through both the prefilter and the filter."""

    def why(nodes: NodeSet) -> Rejection:
        keys = tenants.keys_read_by_filter(index)
        found = tuple(sorted({project for key in keys for project in index.values_on(key, nodes)}))
        holders = tuple(sorted({name for key in keys for name in index.aggregates_with(key, nodes)}))
        message = f"kept for other projects by {TENANT_KEY} in {listing(holders)}"
        wanted = tenants.only_project(projects)
        return Rejection("tenant", message, subject=TENANT_KEY, wanted=wanted, found=found, aggregates=holders)

    admitted = {project: tenants.admitted_by_filter(index, project) for project in projects}
    scheduled = tenants.with_valid_query(index, projects, has_unnumbered_group)
    allowed = {project: tenants.allowed_by_prefilter(index, project) for project in scheduled}
    pass_both = union(nodes & admitted[project] for project, nodes in allowed.items())
    yield Reject((union(allowed.values()) & ~pass_both) | (index.all & ~union(admitted.values())), why)


FILTER = Filter(
    "AggregateMultiTenancyIsolation",
    _check,
    inputs=(inputs.projects, inputs.resources),
    purpose=Purpose.EXCLUDE_PROJECTS,
    needed_by_metadata=is_tenant_key,
)
