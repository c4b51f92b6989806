"""What a catalog promises about each node: its classes, and which flavors and projects may land there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.nodes import class_nodes, declared_hardware, with_hardware
from flavorctl.catalog.pinning import AGGREGATE_SPEC, TENANT_FILTER, TENANT_KEY
from flavorctl.catalog.projects import Directory
from flavorctl.catalog.release import with_release_of
from flavorctl.model import Cloud, Flavor, Node
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.phrases import listing
from flavorctl.units import format_size

SIZES = {"vcpus": None, "ram": "MiB", "disk": "GiB", "ephemeral": "GiB", "swap": "MiB"}


@dataclass(frozen=True, slots=True)
class NodeConstraints:
    """All that the promises depend on, so that nodes which share it are judged once."""

    classes: tuple[str, ...]
    pinned: frozenset[str]
    """The only projects that may land here. Empty is any."""
    confined: frozenset[str]
    """The projects that are confined to some hosts, this one among them."""

    @property
    def label(self) -> str:
        return f"class {' and '.join(self.classes)}" if self.classes else "no class"


class Breach(NamedTuple):
    kind: Literal["exclusive-host", "wrong-class", "pinned-host"]
    why: str


class Promises:
    """Membership is the catalog's, not the cloud's: a host that strayed into an aggregate is not of that class."""

    def __init__(self, catalog: Catalog, cloud: Cloud) -> None:
        self.catalog = catalog = with_release_of(cloud, catalog)
        self.cloud = with_hardware(cloud, declared_hardware(catalog.node_classes, cloud))
        self.desired = desired_cloud(catalog, cloud)
        self.directory = Directory(cloud.projects)
        self.scheduler = Scheduler(self.cloud, catalog.scheduler)
        """The model of the cloud as it is, under the scheduler that the catalog declares."""
        pinned, confined = self._tenants()
        self._confined = frozenset[str]().union(*confined.values())
        classes: dict[str, list[str]] = {}
        for name, nodes in class_nodes(catalog.node_classes, self.desired).items():
            for node in nodes:
                classes.setdefault(node.root.name, []).append(name)
        self.standing: dict[str, NodeConstraints] = {}
        """By the node's name."""
        self.groups: dict[NodeConstraints, list[Node]] = {}
        for node in self.cloud.nodes:
            projects = (frozenset(by_host.get(node.host, ())) for by_host in (pinned, confined))
            standing = NodeConstraints(tuple(classes.get(node.root.name, ())), *projects)
            self.standing[node.root.name] = standing
            self.groups.setdefault(standing, []).append(node)

    @cached_property
    def without_isolation(self) -> Scheduler:
        """The same model, as it would be if the isolation prefilter were off."""
        return Scheduler(self.cloud, replace(self.catalog.scheduler, enable_isolated_aggregate_filtering=False))

    def _tenants(self) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
        """By host: the projects that it is kept for, and those that are confined to it."""
        config, pinned, confined = self.catalog.scheduler, dict[str, set[str]](), dict[str, set[str]]()
        for name, aggregate in self.desired.aggregates.items():
            values = [value for key, value in aggregate.metadata.items() if key.startswith(TENANT_KEY)]
            promised = name in self.catalog.aggregates and self.catalog.aggregates[name].projects
            for host in aggregate.hosts if values else ():
                if promised or TENANT_FILTER in config.enabled_filters:
                    pinned.setdefault(host, set()).update(part.strip() for text in values for part in text.split(","))
                if config.limit_tenants_to_placement_aggregate:
                    confined.setdefault(host, set()).update(values)
        return pinned, confined

    def classes_of(self, flavor: Flavor) -> tuple[str, ...]:
        """By the catalog; for a flavor that it does not pin, by the specs that pin a class's own flavors."""
        if (declared := self.catalog.flavors.get(flavor.name)) and declared.node_classes:
            return declared.node_classes
        specs = flavor.extra_specs
        return tuple(
            name
            for name, each in self.catalog.node_classes.items()
            if specs.get(f"trait:{each.trait}") == "required"
            or specs.get(AGGREGATE_SPEC + each.key) == each.value
            or (each.resource_class and f"resources:{each.resource_class}" in specs)
        )

    def class_breach(self, own: Sequence[str], standing: NodeConstraints) -> Breach | None:
        """Why a flavor of the classes `own` must not be on such a node."""
        if closed := [
            name for name in standing.classes if self.catalog.node_classes[name].exclusive and name not in own
        ]:
            return Breach("exclusive-host", f"class {closed[0]} is exclusive")
        if own and set(own).isdisjoint(standing.classes):
            return Breach("wrong-class", f"the flavor is of class {' or '.join(own)}")
        return None

    def project_breach(self, project: str, standing: NodeConstraints) -> Breach | None:
        """Why a project's servers must not be on such a node."""
        where = standing.label if standing.classes else "the host"
        if standing.pinned and project not in standing.pinned:
            return Breach(
                "pinned-host", f"{where} is pinned to {listing(map(self.directory.label, standing.pinned), 3)}"
            )
        config, label = self.catalog.scheduler, self.directory.label(project)
        if project in self._confined:
            if project not in standing.confined:
                return Breach("pinned-host", f"project {label} is confined to the hosts that it is pinned to")
        elif config.limit_tenants_to_placement_aggregate and config.placement_aggregate_required_for_tenants:
            return Breach("pinned-host", f"project {label} is pinned to no aggregate, and each project must be")
        return None

    def breach(self, own: Sequence[str], project: str, standing: NodeConstraints) -> Breach | None:
        return self.class_breach(own, standing) or self.project_breach(project, standing)


def past_access_list(boot: BootRequest) -> BootRequest:
    """The boot as an admin makes it, or as a migration does."""
    return replace(boot, flavor=replace(boot.flavor, public=True))


def differences(one: Flavor, other: Flavor) -> Iterator[tuple[str, str, str]]:
    """Each size and spec in which two flavors differ, with its value in each."""
    for name, unit in SIZES.items():
        first, second = getattr(one, name), getattr(other, name)
        if first != second:
            yield (
                (name, format_size(first, unit), format_size(second, unit)) if unit else (name, f"{first}", f"{second}")
            )
    for key in sorted(one.extra_specs.keys() | other.extra_specs.keys()):
        if one.extra_specs.get(key) != other.extra_specs.get(key):
            yield key, one.extra_specs.get(key, "unset"), other.extra_specs.get(key, "unset")
