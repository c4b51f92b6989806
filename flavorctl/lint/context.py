"""Work out once what the checks of hosts have in common."""

from dataclasses import dataclass
from functools import cached_property

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import Prune, desired_cloud
from flavorctl.model import Cloud
from flavorctl.nova.scheduler.engine import Scheduler


@dataclass(frozen=True)
class Context:
    catalog: Catalog
    existing: Cloud | None = None
    """This is None when lint reads only files."""
    prune: Prune = False

    @cached_property
    def desired(self) -> Cloud:
        return desired_cloud(self.catalog, self.existing, prune=self.prune, assume_members=True)

    @cached_property
    def after_apply(self) -> Cloud:
        """Unlike `desired`, this counts on no member or grant that someone else has yet to add."""
        catalog = self.catalog
        manages_hosts = all(aggregate.manage_hosts for aggregate in catalog.aggregates.values())
        if manages_hosts and all(flavor.manage_projects for flavor in catalog.flavors.values()):
            return self.desired
        return desired_cloud(catalog, self.existing, prune=self.prune)

    @cached_property
    def scheduler(self) -> Scheduler:
        return Scheduler(self.desired, self.catalog.scheduler)
