"""Write projects and plain aggregates as a catalog's entries."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from flavorctl.catalog.declared import ProjectRef
from flavorctl.catalog.pinning import GIVEN_TRAIT_KEY, given_traits
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.importers.adopt.node_classes import CUSTOM_TRAIT
from flavorctl.model import Aggregate, Project

_PROJECT_ID = re.compile(r"[0-9a-f]{32}")


class ProjectSpelling:
    """Gives each project the shortest spelling that identifies it."""

    def __init__(self, projects: Mapping[str, Project]) -> None:
        self._projects, self.directory = projects, ProjectDirectory(projects)

    def in_order(self, ids: Iterable[str]) -> list[str]:
        return sorted(ids, key=lambda each: (self.directory.label(each), each))

    def of_all(self, ids: Iterable[str]) -> list[Any]:
        return [self.of(each) for each in self.in_order(ids)]

    def of(self, project_id: str) -> Any:
        project = self._projects.get(project_id)
        if project is None:
            return {"id": project_id} if _PROJECT_ID.fullmatch(project_id) else project_id
        if self.directory.id_of(ProjectRef(project.name)) == project_id:
            return project.name
        if self.directory.id_of(ProjectRef(project.name, project.domain)) == project_id:
            return {"name": project.name, "domain": project.domain}
        return {"id": project_id}


def aggregate_fields(aggregate: Aggregate, generated: Mapping[str, str]) -> dict[str, Any]:
    """Its zone, its traits, and the metadata that is not `generated`."""
    traits = sorted(filter(CUSTOM_TRAIT.fullmatch, given_traits(aggregate.metadata)))
    implied = {GIVEN_TRAIT_KEY + trait: "given" for trait in traits} | dict(generated)
    metadata = without(aggregate.metadata, implied)
    fields = {"availability_zone": aggregate.availability_zone, "traits": traits, "metadata": metadata}
    return {name: value for name, value in fields.items() if value}


def without(keys: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in sorted(keys.items()) if given.get(key) != value}
