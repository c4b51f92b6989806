"""Find every way in which an ordinary member of a project can get a server onto a host.

The scheduler's answer has two independent halves: the nodes that a flavor reaches (boot_choices.py), and the nodes
that tenant keys leave to a project (tenant_keys.py). Each is judged once, and a way in is where the two meet.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from flavorctl.access.assumptions import all_available, without_default_zone
from flavorctl.access.boot_choices import BootChoices
from flavorctl.access.tenant_keys import admissions
from flavorctl.model import Cloud, Flavor, Node
from flavorctl.nova.request import BootRequest, ResourceRequest
from flavorctl.nova.resizing import may_use
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.node_index import NodeIndex, NodeSet, union
from flavorctl.nova.scheduler.tenants import ProjectSet
from flavorctl.nova.settings.scheduler import ESSENTIAL_FILTERS, SchedulerConfig


@dataclass(frozen=True, slots=True)
class WayIn:
    """Each of some projects can land on each of some hosts with one flavor. A project may have several ways."""

    flavor: Flavor
    projects: frozenset[str | None]
    """Project ids. For a public flavor, None stands for every project that no aggregate names."""
    hosts: frozenset[str]
    """The hosts that accept the request, and those that the model cannot rule out."""
    undecided: frozenset[str] = frozenset()
    """Those of the hosts that the model cannot rule out."""
    image_properties: Mapping[str, str] = field(default_factory=dict)
    """What the project's own image must ask for. It is empty if any image will do."""
    volume_backed: bool = False
    """The server must boot from a volume, as the hosts have too little disk or the flavor has no root disk."""

    def request(self, project: str | None = None) -> BootRequest:
        image, on_volume = self.image_properties, self.volume_backed
        return BootRequest(self.flavor, project, image_properties=image, volume_backed=on_volume)


class CloudAccess:
    """Says who can land where in one cloud, with every host empty and in service.

    Admins are left out, because they can boot any flavor. Projects that the scheduler treats alike are judged once.
    A grant counts even if Keystone does not list its project, since Keystone may cut its list short.
    """

    def __init__(self, cloud: Cloud, config: SchedulerConfig) -> None:
        self.cloud = cloud
        if not config.declared:
            # The model then takes the other default filters to be optional, so that they close no host for certain.
            config = replace(config, enabled_filters=ESSENTIAL_FILTERS)
        self.scheduler = Scheduler(all_available(cloud), without_default_zone(config))
        self._index = NodeIndex(self.scheduler.cloud, self.scheduler.config)
        self._choices = BootChoices(self.scheduler)

    @cached_property
    def every_project(self) -> ProjectSet:
        """The projects that some aggregate names, and None for all others."""
        return frozenset({None, *self.scheduler.named_projects})

    def with_flavor(self, name: str) -> Iterator[WayIn]:
        return self._find(self.cloud.flavors[name], self._index.all)

    def onto_nodes(
        self, nodes: Collection[Node], project: str | None = None, flavors: Collection[str] | None = None
    ) -> Iterator[WayIn]:
        """Yield the ways onto any of these nodes, by the flavors' names. Each lists only the hosts of these nodes."""
        by_name = self._index.group_by(_node_name)
        wanted = union(by_name.get(node.root.name, 0) for node in nodes)
        for name in sorted(self.cloud.flavors if flavors is None else flavors):
            flavor = self.cloud.flavors[name]
            if project is None:
                yield from self._find(flavor, wanted)
            elif may_use(flavor, project):
                yield from self._find(flavor, wanted, frozenset({project}))

    def of_project(self, project: str, flavor: str) -> Iterator[WayIn]:
        if may_use(self.cloud.flavors[flavor], project):
            yield from self._find(self.cloud.flavors[flavor], self._index.all, frozenset({project}))

    def resources_of(self, way: WayIn) -> ResourceRequest:
        """Return what a server that comes in this way asks of Placement."""
        return self.scheduler.resources_of(way.request())

    def way_round_filter(self, way: WayIn, host: str) -> str | None:
        """Say so if one of the way's hosts is undecided because it depends on a lease or an image that is not read."""
        return self._choices.way_round_filter(way.request(), self._index.on_hosts([host]))

    def _find(self, flavor: Flavor, nodes: NodeSet, projects: ProjectSet | None = None) -> Iterator[WayIn]:
        index = self._index
        projects = projects or (self.every_project if flavor.public else flavor.projects)
        for boot, resources, possible, accepted in self._choices.reach(flavor, nodes) if projects else ():
            for let_in, part, is_certain in index.once(admissions, projects, nodes, resources.has_unnumbered_group):
                if reached := possible & part:
                    hosts = index.host_names(reached)
                    sure = accepted & part if is_certain else 0
                    undecided = _NO_HOSTS if sure == reached else index.once(_hosts_apart_from, reached, sure)
                    yield WayIn(flavor, let_in, hosts, undecided, boot.image_properties, boot.volume_backed)


_NO_HOSTS = frozenset[str]()


def _node_name(node: Node) -> str:
    return node.root.name


def _hosts_apart_from(index: NodeIndex, nodes: NodeSet, others: NodeSet) -> frozenset[str]:
    return index.host_names(nodes) - index.host_names(others)
