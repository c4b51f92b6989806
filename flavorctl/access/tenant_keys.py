"""Split nodes by the projects that tenant keys let onto them. This depends on no flavor, so it is worked out once."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from flavorctl.nova.scheduler import tenants
from flavorctl.nova.scheduler.filters.known import TENANT_FILTER, filters_to_run
from flavorctl.nova.scheduler.node_index import NodeIndex, NodeSet, refine
from flavorctl.nova.scheduler.tenants import ProjectSet


class Admission(NamedTuple):
    """Tenant keys let each of these projects onto each of these nodes."""

    projects: ProjectSet
    nodes: NodeSet
    is_certain: bool
    """False if the keys shut the projects out, but it is not known whether the scheduler reads the keys."""


def admissions(
    index: NodeIndex, projects: ProjectSet, nodes: NodeSet, has_unnumbered_group: bool
) -> Sequence[Admission]:
    """No pair of a project and a node is in two of the results. Call this through `index.once`."""
    has_filter = any(one.name == TENANT_FILTER for one, _ in filters_to_run(index.config))
    by_open_nodes = defaultdict[NodeSet, set[str | None]](set)
    for project in tenants.with_valid_query(index, projects, has_unnumbered_group):
        admitted = tenants.admitted_by_filter(index, project) if has_filter else index.all
        by_open_nodes[nodes & admitted & tenants.allowed_by_prefilter(index, project)].add(project)
    found = []
    # The order follows the nodes, so that it is the same in every run.
    parts = refine([nodes], *((open_nodes, ~open_nodes) for open_nodes in by_open_nodes))
    for part in sorted(parts, key=lambda part: part & -part):
        let_in = frozenset[str | None]().union(*(alike for one, alike in by_open_nodes.items() if one & part))
        if let_in:
            found.append(Admission(let_in, part, True))
        if not index.config.declared and (others := projects - let_in):
            found.append(Admission(others, part, False))
    return found
