"""Work out what a catalog promises about each node: its classes, and which flavors and projects may land there."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.nodes import class_nodes, declared_hardware, with_hardware
from flavorctl.catalog.on_cloud import on_cloud
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.model import Cloud, Flavor, Node, Server
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, confined_projects, split_values, tenant_entries, trait_key
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.filters.known import TENANT_FILTER
from flavorctl.phrases import listing


@dataclass(frozen=True, slots=True)
class NodeConstraints:
    """Everything about a node that the promises depend on. Nodes with equal constraints are judged only once."""

    classes: tuple[str, ...]
    reserved_for: frozenset[str]
    """The projects that the node is reserved for. If there are none, any project may land here."""
    confined: frozenset[str]
    """The projects that the tenant prefilter confines to a set of hosts that includes this one."""

    @property
    def label(self) -> str:
        return f"class {' and '.join(self.classes)}" if self.classes else "no class"


class Breach(NamedTuple):
    """A promise that a server would break by being on a node."""

    kind: Literal["exclusive-host", "wrong-class", "pinned-host"]
    reason: str


class Promises:
    """The catalog decides a host's classes. A host that was added to an aggregate by hand does not gain its class."""

    def __init__(self, catalog: Catalog, cloud: Cloud) -> None:
        self.catalog = catalog = on_cloud(cloud, catalog)
        self.cloud = with_hardware(cloud, declared_hardware(catalog.node_classes, cloud))
        self.desired = desired_cloud(catalog, cloud)
        self.directory = ProjectDirectory(cloud.projects)
        self.scheduler = Scheduler(self.cloud, catalog.scheduler)
        """The model of the cloud as it is, under the scheduler that the catalog declares."""
        reserved, confined = self._projects_by_host()
        self._confined_projects = frozenset[str]().union(*confined.values())
        self._named_projects = self._confined_projects.union(*reserved.values())
        self._targeted_classes: dict[Hashable, tuple[str, ...]] = {}
        classes: dict[str, list[str]] = {}
        for name, nodes in class_nodes(catalog.node_classes, self.desired).items():
            for node in nodes:
                classes.setdefault(node.root.name, []).append(name)
        self.constraints: dict[str, NodeConstraints] = {}
        """Each node's constraints, by the node's name."""
        self.groups: dict[NodeConstraints, list[Node]] = {}
        """The nodes that share each set of constraints."""
        for node in self.cloud.nodes:
            constraints = NodeConstraints(
                tuple(classes.get(node.root.name, ())),
                frozenset(reserved.get(node.host, ())),
                frozenset(confined.get(node.host, ())),
            )
            self.constraints[node.root.name] = constraints
            self.groups.setdefault(constraints, []).append(node)

    @cached_property
    def without_isolation(self) -> Scheduler:
        """The same model, as it would be if the isolation prefilter were off."""
        return Scheduler(self.cloud, replace(self.catalog.scheduler, enable_isolated_aggregate_filtering=False))

    def _projects_by_host(self) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
        """Return, for each host, the projects that it is reserved for, and the projects that are confined to it."""
        config, reserved, confined = self.catalog.scheduler, dict[str, set[str]](), dict[str, set[str]]()
        for name, aggregate in self.desired.aggregates.items():
            entries = tenant_entries(aggregate.metadata.items())
            # An empty value is kept, because it closes the hosts to every project.
            projects = [project for value in entries.values() for project in split_values(value)]
            promised = name in self.catalog.aggregates and self.catalog.aggregates[name].projects
            confined_here = confined_projects(entries.items())
            for host in aggregate.hosts if entries else ():
                if promised or TENANT_FILTER in config.enabled_filters:
                    reserved.setdefault(host, set()).update(projects)
                if config.limit_tenants_to_placement_aggregate:
                    confined.setdefault(host, set()).update(confined_here)
        return reserved, confined

    def classes_of(self, flavor: Flavor) -> tuple[str, ...]:
        """Return the classes that the catalog gives the flavor, or else the classes that its extra specs target."""
        if (declared := self.catalog.flavors.get(flavor.name)) and declared.node_classes:
            return declared.node_classes
        key = tuple(flavor.extra_specs.items())
        if key not in self._targeted_classes:
            self._targeted_classes[key] = self._classes_targeted_by(flavor.extra_specs)
        return self._targeted_classes[key]

    def _classes_targeted_by(self, specs: Mapping[str, str]) -> tuple[str, ...]:
        return tuple(
            name
            for name, each in self.catalog.node_classes.items()
            if specs.get(trait_key(each.trait)) == "required"
            or specs.get(AGGREGATE_SPEC_PREFIX + each.key) == each.value
            or (each.resource_class and f"resources:{each.resource_class}" in specs)
        )

    def class_breach(self, flavor_classes: Sequence[str], constraints: NodeConstraints) -> Breach | None:
        """Say why a flavor of these classes must not be on such a node, if it must not."""
        for name in constraints.classes:
            if self.catalog.node_classes[name].exclusive and name not in flavor_classes:
                return Breach("exclusive-host", f"class {name} is exclusive")
        if flavor_classes and set(flavor_classes).isdisjoint(constraints.classes):
            return Breach("wrong-class", f"the flavor is of class {' or '.join(flavor_classes)}")
        return None

    def project_breach(self, project: str, constraints: NodeConstraints) -> Breach | None:
        """Say why a project's servers must not be on such a node, if they must not."""
        if constraints.reserved_for and project not in constraints.reserved_for:
            where = constraints.label if constraints.classes else "the host"
            owners = listing(map(self.directory.label, constraints.reserved_for), 3)
            return Breach("pinned-host", f"{where} is reserved for {owners}")
        config, label = self.catalog.scheduler, self.directory.label(project)
        if project in self._confined_projects:
            if project not in constraints.confined:
                return Breach("pinned-host", f"project {label} is confined to the hosts that are reserved for it")
        elif config.limit_tenants_to_placement_aggregate and config.placement_aggregate_required_for_tenants:
            return Breach("pinned-host", f"every project needs an aggregate, and none is reserved for project {label}")
        return None

    def breach(self, flavor_classes: Sequence[str], project: str, constraints: NodeConstraints) -> Breach | None:
        return self.class_breach(flavor_classes, constraints) or self.project_breach(project, constraints)

    def breaches(self, server: Server) -> list[Breach]:
        """Return the promises that a server breaks where it is. On a node that Nova does not list, it breaks none."""
        if (constraints := self.constraints.get(server.node or "")) is None:
            return []
        of_class = self.class_breach(self.classes_of(server.flavor), constraints)
        return [breach for breach in (of_class, self.project_breach(server.project, constraints)) if breach]

    def project_key(self, project: str) -> str | None:
        """The projects for which no host is reserved may all use the same nodes, and share the key None."""
        return project if project in self._named_projects else None


def ignoring_access_list(boot: BootRequest) -> BootRequest:
    """Return the request as an admin or a migration makes it. Neither is held to the flavor's access list."""
    return replace(boot, flavor=replace(boot.flavor, public=True))
