"""The notes on reserved classes, until plan/build.py takes them from plan/access_notes.py."""

from collections.abc import Iterator, Mapping, Sequence

from flavorctl.access.reserved_classes import ReservedClassAccess
from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.projects import Directory
from flavorctl.model import Cloud
from flavorctl.plan.access_notes import outside_flavor_notes, revoked_grant_notes
from flavorctl.plan.assumptions import likely_configs
from flavorctl.plan.changes import Change


class ReservedClasses(ReservedClassAccess):
    def __init__(self, catalog: Catalog, desired: Cloud) -> None:
        super().__init__(catalog, desired, likely_configs(catalog.scheduler, desired)[0])
        self._directory = Directory(desired.projects)

    def outside_notes(self, outside_flavors: Mapping[str, Sequence[str]]) -> Iterator[str]:
        return outside_flavor_notes(outside_flavors, self._cloud, self._directory)

    def remaining_ways(self, change: Change, existing: Cloud) -> Iterator[str]:
        return revoked_grant_notes(change, existing, self, self._directory)
