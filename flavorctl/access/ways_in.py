"""Find every way in which an ordinary member of a project can get a server onto a host."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from flavorctl.access.assumptions import all_available, without_default_zone
from flavorctl.access.reserved_hosts import isolating_traits_by_host
from flavorctl.model import Cloud, Flavor
from flavorctl.nova.metadata import trait_key
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.settings.scheduler import SchedulerConfig


@dataclass(frozen=True, slots=True)
class WayIn:
    """Some projects can land on some hosts with one flavor."""

    flavor: Flavor
    projects: frozenset[str | None]
    """Project ids. For a public flavor, None stands for every project that no aggregate names."""
    hosts: frozenset[str]
    """The hosts that accept the request, and those that the model cannot rule out."""
    undecided: frozenset[str] = frozenset()
    """Those of the hosts that the model cannot rule out."""
    image_properties: Mapping[str, str] = field(default_factory=dict)
    """What the project's own image must ask for. It is empty if any image will do."""


class CloudAccess:
    """Says who can land where in one cloud, with every host empty and in service.

    Admins are left out, because they can boot any flavor. Projects that the scheduler treats alike are judged once.
    """

    def __init__(self, cloud: Cloud, config: SchedulerConfig) -> None:
        self.cloud = cloud
        self._scheduler = Scheduler(all_available(cloud), without_default_zone(config))
        self._ways_by_flavor: dict[str, tuple[WayIn, ...]] = {}

    def with_flavor(self, name: str) -> tuple[WayIn, ...]:
        if name not in self._ways_by_flavor:
            self._ways_by_flavor[name] = tuple(self._find(self.cloud.flavors[name]))
        return self._ways_by_flavor[name]

    def onto(self, hosts: frozenset[str]) -> Iterator[WayIn]:
        """Yield the ways onto any of these hosts. Each still lists all of its hosts."""
        for name in sorted(self.cloud.flavors):
            yield from (way for way in self.with_flavor(name) if not way.hosts.isdisjoint(hosts))

    def of_project(self, project: str, flavor: str) -> Iterator[WayIn]:
        is_named = project in self._scheduler.named_projects
        for way in self.with_flavor(flavor):
            if project in way.projects or (None in way.projects and not is_named):
                yield way

    def _find(self, flavor: Flavor) -> Iterator[WayIn]:
        alike = defaultdict[frozenset[str], list[str | None]](list)
        for project in (None, *self._scheduler.named_projects) if flavor.public else flavor.projects:
            alike[self._scheduler.hosts_open_to(project)].append(project)
        for projects in alike.values():
            reached = frozenset[str]()
            for image in ({}, *self._images):
                outcome = self._scheduler.place(BootRequest(flavor, projects[0], image_properties=image))
                if hosts := outcome.possible_hosts - reached:
                    yield WayIn(flavor, frozenset(projects), hosts, hosts - outcome.hosts, image)
                    reached |= hosts

    @cached_property
    def _images(self) -> list[dict[str, str]]:
        """One image for each set of traits that opens isolated hosts."""
        demanded = {tuple(sorted(traits)) for traits in isolating_traits_by_host(self.cloud).values()}
        return [{trait_key(trait): "required" for trait in traits} for traits in sorted(demanded)]
