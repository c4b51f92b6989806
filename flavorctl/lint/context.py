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
    def scheduler(self) -> Scheduler:
        return Scheduler(self.desired, self.catalog.scheduler)
