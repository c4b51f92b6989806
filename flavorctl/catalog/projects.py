"""Find the projects that a catalog names among the projects of a cloud."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from flavorctl.catalog.declared import Catalog, ProjectRef
from flavorctl.errors import InputError
from flavorctl.model import Project
from flavorctl.phrases import listing
from flavorctl.spelling import MAX_SUGGESTIONS, did_you_mean, nearest


def project_refs(catalog: Catalog) -> list[ProjectRef]:
    """Every project that a flavor, node class or quota names, each once."""
    owners = (*catalog.flavors.values(), *catalog.aggregates.values())
    named = [project for owner in owners for project in owner.projects]
    return list(dict.fromkeys([*named, *(quota.project for quota in catalog.quotas)]))


class ProjectDirectory:
    """A cloud's projects, looked up by name or by id."""

    def __init__(self, projects: Mapping[str, Project]) -> None:
        self._by_id = projects
        self._misses = 0
        self._by_name: dict[str, list[Project]] = defaultdict(list)
        for project in projects.values():
            self._by_name[project.name].append(project)

    def _matches(self, ref: ProjectRef) -> list[Project]:
        found = [p for p in self._by_name.get(ref.name or "", ()) if ref.domain in (None, p.domain, p.domain_id)]
        identifier = ref.id or (ref.name if ref.domain is None else None) or ""
        return found or ([self._by_id[identifier]] if identifier in self._by_id else [])

    def find(self, ref: ProjectRef) -> Project:
        found = self._matches(ref)
        if len(found) == 1:
            return found[0]
        if found:
            domains = listing(project.domain for project in found)
            fix = f"write {{name: {ref.name}, domain: {found[0].domain}}}"
            raise InputError(f"the project name {ref.name} is ambiguous: it exists in the domains {domains}", fix)
        if ref.name is None:
            raise InputError(f"no project has the id {ref.id}", "correct the id, or remove it if the project is gone")
        if elsewhere := self._by_name.get(ref.name):
            domains = listing(project.domain for project in elsewhere)
            raise InputError(f"the domain {ref.domain} has no project {ref.name}", f"it is in {domains}")
        self._misses += 1
        near = nearest(ref.name, self._by_name) if self._misses <= MAX_SUGGESTIONS else None
        fix = did_you_mean(near, "correct the name, or create the project first")
        raise InputError(f"there is no project {ref.name}", fix)

    def parse(self, text: str) -> Project:
        """The project that a command line names: by name, by id, or as name@domain."""
        name, _, domain = text.rpartition("@")
        return self.find(ProjectRef(name, domain) if name and text not in self._by_name else ProjectRef(text))

    def id_of(self, ref: ProjectRef) -> str:
        """The project's id. If no project or several match, this is the reference's label, and lint reports it."""
        found = self._matches(ref)
        return found[0].id if len(found) == 1 else ref.label

    def ids(self, refs: Iterable[ProjectRef]) -> frozenset[str]:
        return frozenset(map(self.id_of, refs))

    def label(self, project_id: str) -> str:
        """The shortest text that tells this project from the others."""
        project = self._by_id.get(project_id)
        if project is None:
            return project_id
        return project.name if len(self._by_name[project.name]) == 1 else f"{project.name}@{project.domain}"
