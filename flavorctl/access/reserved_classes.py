"""Find the flavors that take a project onto a reserved class: one that is exclusive, or reserved for projects."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from flavorctl.access.assumptions import as_admins_boot_it, in_service, without_default_zone
from flavorctl.catalog.declared import Catalog, matches_any
from flavorctl.catalog.nodes import class_hosts
from flavorctl.catalog.other_services import owning_service
from flavorctl.model import Cloud, Flavor
from flavorctl.nova.request import BootRequest
from flavorctl.nova.resizing import may_use
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.settings.scheduler import SchedulerConfig


class ReservedClassAccess:
    """Says which flavors reach a catalog's reserved classes in one cloud. A host that is undecided counts as reached.

    This is about flavors that are aimed wrongly, so unlike CloudAccess it counts one that only admins may boot, and
    tries no images. With an image, every flavor that forbids no trait would reach every exclusive class.
    """

    def __init__(self, catalog: Catalog, cloud: Cloud, config: SchedulerConfig) -> None:
        self._catalog, self._cloud, self._config = catalog, cloud, config
        self._flavors_by_project: dict[str, dict[str, list[str]]] = {}

    def classes_reached(self, flavor: Flavor, project: str | None = None) -> list[str]:
        """Return the reserved classes that the flavor reaches for this project, or else for any that may use it."""
        if not self._hosts_by_class:
            return []
        hosts = self._scheduler.place(BootRequest(as_admins_boot_it(flavor), project)).possible_hosts
        return [name for name, members in self._hosts_by_class.items() if not members.isdisjoint(hosts)]

    def flavors_by_class(self, project: str) -> Mapping[str, Sequence[str]]:
        """Return each reserved class that the project can land on, with the flavors that take it there."""
        if project not in self._flavors_by_project:
            found = self._flavors_by_project[project] = {}
            for flavor in self._flavors_on_reserved_classes:
                if may_use(flavor, project):
                    for node_class in self.classes_reached(flavor, project):
                        found.setdefault(node_class, []).append(flavor.name)
        return self._flavors_by_project[project]

    def outside_flavors(self) -> dict[str, tuple[str, ...]]:
        """Return each class with the flavors that reach it although neither the catalog nor `unmanaged` names them."""
        found: dict[str, list[str]] = {}
        for name, flavor in sorted(self._cloud.flavors.items()):
            is_named = self._catalog.names_flavor(name) or matches_any(name, self._catalog.unmanaged.flavors)
            if not is_named and not owning_service(flavor):
                for node_class in self.classes_reached(flavor):
                    found.setdefault(node_class, []).append(name)
        return {node_class: tuple(names) for node_class, names in sorted(found.items())}

    @cached_property
    def _hosts_by_class(self) -> dict[str, frozenset[str]]:
        reserved = {
            name: node_class
            for name, node_class in self._catalog.node_classes.items()
            if node_class.exclusive or self._catalog.aggregates[node_class.aggregate].projects
        }
        return class_hosts(reserved, self._cloud) if reserved else {}

    @cached_property
    def _scheduler(self) -> Scheduler:
        return Scheduler(in_service(self._cloud), without_default_zone(self._config), any_project=True)

    @cached_property
    def _flavors_on_reserved_classes(self) -> list[Flavor]:
        return [flavor for flavor in self._cloud.flavors.values() if self.classes_reached(flavor)]
