"""The explanation of one boot request: what each stage removes, which key is responsible, and how to fix it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from flavorctl.access import as_admins_boot_it
from flavorctl.catalog.declared import Catalog, DeclaredFlavor, Origin
from flavorctl.catalog.nodes import class_nodes
from flavorctl.explain.fixes import Cause, FixFinder, SuggestedFix, exclusive_class_fix
from flavorctl.explain.image import idle_sockets, start_problems, unread_properties
from flavorctl.explain.notes import (
    notes_on_aliases,
    notes_on_catalog,
    notes_on_existing_cloud,
    notes_on_request,
    notes_on_unused_inputs,
)
from flavorctl.findings import Problem
from flavorctl.model import Cloud, Flavor, Node
from flavorctl.nova.driver_traits import runs_libvirt
from flavorctl.nova.guest import Topology, guest_topology
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.outcome import API_STAGE, Rejection, SchedulingTrace, Stage

_REQUESTED_KINDS = ("zone", "hint")
"""A user who names a zone or gives a hint wants it to remove hosts."""


@dataclass(frozen=True)
class Explanation:
    """It treats every host as empty, and works out each of its parts when asked."""

    catalog: Catalog
    scheduler: Scheduler
    boot: BootRequest
    """The request as `as_judged` returns it."""
    admins_only: bool
    """The flavor is private and has no grants. Without a project it is judged as if it were public."""
    hint_warnings: Sequence[Problem] = ()
    existing: Cloud | None = None
    """The real cloud, if one was read and the scheduler's cloud has the catalog applied."""

    @cached_property
    def advisor(self) -> FixFinder:
        return FixFinder(self.scheduler)

    @cached_property
    def declared(self) -> DeclaredFlavor | None:
        """This is None for a flavor that is only in the cloud."""
        return self.catalog.flavors.get(self.boot.flavor.name)

    @cached_property
    def class_nodes(self) -> Sequence[Node]:
        """The nodes of the flavor's node classes."""
        nodes_by_class = class_nodes(self.catalog.node_classes, self.scheduler.cloud)
        return [node for name in (self.declared.node_classes if self.declared else ()) for node in nodes_by_class[name]]

    @cached_property
    def reached_nodes(self) -> Sequence[Node]:
        """The nodes that accept the request, or may."""
        outcome, nodes = self.trace.outcome, self.scheduler.cloud.nodes
        return [node for node in nodes if node.root.name in outcome.nodes or node.host in outcome.undecided]

    @cached_property
    def topology(self) -> Topology | None:
        """This is None if no libvirt host takes the request, or if the limits allow no topology."""
        if not any(map(runs_libvirt, self.reached_nodes)):
            return None
        return guest_topology(self.boot.flavor, self.boot.image_properties)

    @cached_property
    def warnings(self) -> Sequence[Problem]:
        nova = self.catalog.scheduler.nova
        return [
            *self.hint_warnings,
            *unread_properties(self.scheduler.cloud, self.boot, nova),
            *start_problems(self.boot, self.reached_nodes, nova),
            *(idle_sockets(self.boot, self.topology) if self.topology else ()),
        ]

    @cached_property
    def notes(self) -> Sequence[str]:
        notes = [
            *notes_on_catalog(self.catalog, self.scheduler.cloud, self.boot),
            *notes_on_request(self.scheduler.cloud, self.boot),
            *notes_on_unused_inputs(self.scheduler, self.boot, {problem.key for problem in self.warnings}),
            *notes_on_aliases(self.scheduler, self.boot),
        ]
        if self.existing is not None:
            notes += notes_on_existing_cloud(self.catalog, self.existing, self.scheduler, self.boot)
        return notes

    @cached_property
    def trace(self) -> SchedulingTrace:
        return self.scheduler.explain(self.boot)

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
        return None if self.trace.outcome.possible_hosts else self.cause_on_empty_hosts()

    def cause_on_empty_hosts(self) -> Cause | None:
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


def is_for_admins_only(flavor: Flavor) -> bool:
    return not (flavor.public or flavor.projects)


def as_judged(boot: BootRequest) -> BootRequest:
    """Without a project, a flavor that no project may use is judged as an admin boots it."""
    return boot if boot.project else replace(boot, flavor=as_admins_boot_it(boot.flavor))


def explain_request(
    catalog: Catalog, cloud: Cloud, existing: Cloud | None, boot: BootRequest, warnings: Sequence[Problem] = ()
) -> Explanation:
    """`cloud` has the catalog applied. `existing` is the real cloud before that, if one was read."""
    scheduler = Scheduler(cloud, catalog.scheduler, any_project=True)
    return Explanation(catalog, scheduler, as_judged(boot), is_for_admins_only(boot.flavor), warnings, existing)
