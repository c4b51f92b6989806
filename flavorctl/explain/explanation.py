"""The explanation of one boot request: what each stage removes, which key is responsible, and how to fix it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from flavorctl.access import as_admins_boot_it
from flavorctl.catalog.declared import Catalog, DeclaredFlavor, Origin
from flavorctl.catalog.nodes import class_nodes
from flavorctl.explain.fixes import Cause, FixFinder, SuggestedFix, exclusive_class_fix
from flavorctl.explain.image import idle_sockets, start_problems, unread_properties
from flavorctl.explain.notes import notes_on_aliases, notes_on_existing_cloud, notes_on_request, notes_on_unused_inputs
from flavorctl.findings import Problem
from flavorctl.model import Cloud, Node
from flavorctl.nova.driver_traits import runs_libvirt
from flavorctl.nova.guest import Topology, guest_topology
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.outcome import API_STAGE, Rejection, SchedulingTrace, Stage

_REQUESTED_KINDS = ("zone", "hint")
"""A user who names a zone or gives a hint wants it to remove hosts."""


@dataclass(frozen=True)
class Explanation:
    advisor: FixFinder
    boot: BootRequest
    declared: DeclaredFlavor | None
    """This is None for a flavor that is only in the cloud."""
    class_nodes: Sequence[Node]
    """The nodes of the flavor's node classes."""
    warnings: Sequence[Problem]
    notes: Sequence[str]
    topology: Topology | None
    """This is None if no libvirt host takes the request, or if the limits allow no topology."""
    admins_only: bool
    """The flavor is private and has no grants. Without a project it is judged as if it were public."""

    @cached_property
    def trace(self) -> SchedulingTrace:
        return self.advisor.scheduler.explain(self.boot)

    @property
    def reaches_scheduler(self) -> bool:
        """Whether Nova's API accepts the request, and there are hosts to filter."""
        return bool(self.trace.hosts) and not any(stage.name == API_STAGE for stage in self.trace.stages)

    @cached_property
    def intended_hosts(self) -> frozenset[str] | None:
        """The host that the request names, or else the hosts of the flavor's classes. None means any host."""
        return frozenset([self.boot.host] if self.boot.host else (node.host for node in self.class_nodes)) or None

    @cached_property
    def cause(self) -> Cause | None:
        """Why no host is left. This is None if a host accepts the request or is undecided."""
        if self.trace.outcome.hosts or self.trace.outcome.undecided:
            return None
        cause = self.advisor.cause(self.boot, self.intended_hosts) or self.advisor.cause(self.boot)
        if cause and (fix := self._node_class_fix(cause.rejection, self.boot.host)):
            return cause._replace(fix=fix)
        return cause

    def is_cause(self, stage: Stage, rejection: Rejection) -> bool:
        """The cause may name fewer hosts than the stage's own rejection does, or more."""
        if self.cause is None or self.cause.stage != stage.name:
            return False
        why = self.cause.rejection
        same_reason = (why.kind, why.key, why.subject) == (rejection.kind, rejection.key, rejection.subject)
        return same_reason and not why.nodes.isdisjoint(rejection.nodes)

    def removes_intended_hosts(self, rejection: Rejection) -> bool:
        return not rejection.hosts.isdisjoint(self.intended_hosts or ())

    def is_unwanted(self, stage: Stage, rejection: Rejection) -> bool:
        """Whether the user probably did not mean to lose these hosts, so that a fix is worth showing."""
        if self._removes_only_other_classes(rejection):
            return False
        if rejection.kind not in _REQUESTED_KINDS and self.removes_intended_hosts(rejection):
            return True
        # A flavor with no class is meant for any host, and this filter may take the last of them.
        return stage.optional and not self.trace.outcome.hosts and not self.intended_hosts

    def fix_for(self, rejection: Rejection) -> SuggestedFix:
        return self._node_class_fix(rejection) or self.advisor.fix_for(self.boot, rejection, rejection.hosts or None)

    def origin(self, rejection: Rejection) -> Origin | None:
        """Where the catalog sets the key or field that is responsible."""
        if self.declared is None:
            return None
        if rejection.key:
            return self.declared.keys.get(rejection.key)
        return self.declared.fields.get(rejection.field or "")

    def _removes_only_other_classes(self, rejection: Rejection) -> bool:
        if not (self.class_nodes and rejection.nodes):
            return False
        return not any(node.root.name in rejection.nodes for node in self.class_nodes)

    def _node_class_fix(self, rejection: Rejection, host: str | None = None) -> SuggestedFix | None:
        """The fix if a node class works as intended, in which case the keys that it generates are not at fault."""
        host_is_outside = host in rejection.hosts and self.class_nodes and all(n.host != host for n in self.class_nodes)
        outside = host_is_outside or self._removes_only_other_classes(rejection)
        if self.declared and rejection.kind != "refused" and not rejection.is_bad_query and outside:
            names = " or ".join(self.declared.node_classes)
            return SuggestedFix(f"the flavor is meant for the node class {names}: use its hosts, or change node_class")
        text = exclusive_class_fix(self.declared, rejection)
        return SuggestedFix(text) if text else None


def explain_request(
    catalog: Catalog, cloud: Cloud, existing: Cloud | None, boot: BootRequest, warnings: Sequence[Problem] = ()
) -> Explanation:
    """`cloud` has the catalog applied. `existing` is the real cloud before that, if one was read."""
    declared = catalog.flavors.get(boot.flavor.name)
    nodes_by_class = class_nodes(catalog.node_classes, cloud)
    own_nodes = [node for name in (declared.node_classes if declared else ()) for node in nodes_by_class[name]]
    admins_only = not (boot.flavor.public or boot.flavor.projects)
    boot = boot if boot.project else replace(boot, flavor=as_admins_boot_it(boot.flavor))
    scheduler = Scheduler(cloud, catalog.scheduler, any_project=True)
    outcome, nova = scheduler.place(boot), catalog.scheduler.nova
    reached = [node for node in cloud.nodes if node.root.name in outcome.nodes or node.host in outcome.undecided]
    topology = guest_topology(boot.flavor, boot.image_properties) if any(map(runs_libvirt, reached)) else None
    warnings = [
        *warnings,
        *unread_properties(cloud, boot, nova),
        *start_problems(boot, reached, nova),
        *(idle_sockets(boot, topology) if topology else ()),
    ]
    notes = [
        *notes_on_request(catalog, cloud, boot),
        *notes_on_unused_inputs(scheduler, boot, {problem.key for problem in warnings}),
        *notes_on_aliases(scheduler, boot),
    ]
    if existing is not None:
        notes += notes_on_existing_cloud(catalog, existing, scheduler, boot)
    return Explanation(FixFinder(scheduler), boot, declared, own_nodes, warnings, notes, topology, admins_only)
