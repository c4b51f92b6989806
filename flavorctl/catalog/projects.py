"""Find the projects that a catalog names, or that its rules take, among the projects of a cloud.

A rule is an entry of a list of projects that has a tag, a domain alone, or a glob and a domain. Where no cloud is read,
every entry stands for one project whose id is the entry's label.
"""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from functools import cached_property

from flavorctl.catalog import dates
from flavorctl.catalog.declared import Catalog, ClassAssertion, ProjectRef
from flavorctl.errors import InputError
from flavorctl.model import Cloud, Project
from flavorctl.nova.metadata import admitted_projects
from flavorctl.phrases import listing
from flavorctl.spelling import MAX_SUGGESTIONS, Typo, did_you_mean, nearest


def current(refs: Iterable[ProjectRef]) -> list[ProjectRef]:
    """The entries whose last day has not passed."""
    return [ref for ref in refs if not dates.has_passed(ref.until)]


def granting_refs(catalog: Catalog) -> list[ProjectRef]:
    """The entries of all flavors and node classes, each once. Those that have ended are among them."""
    owners = (*catalog.flavors.values(), *catalog.aggregates.values())
    return list(dict.fromkeys(project for owner in owners for project in owner.projects))


def asserted_refs(catalog: Catalog) -> list[ProjectRef]:
    return [
        ref
        for each in catalog.assertions
        for ref in (each.only if isinstance(each, ClassAssertion) else [each.project])
    ]


def project_refs(catalog: Catalog) -> list[ProjectRef]:
    """Every entry of a flavor or node class that has not ended, and every quota's project, each once."""
    return list(dict.fromkeys([*current(granting_refs(catalog)), *(quota.project for quota in catalog.quotas)]))


def flavors_for_nobody(catalog: Catalog, desired: Cloud) -> frozenset[str]:
    """The flavors that need no host, as their own entries or those of all their classes take no project now."""
    closed = {
        declared.node_class
        for name, declared in catalog.aggregates.items()
        if declared.projects and name in desired.aggregates
        if admitted_projects(desired.aggregates[name].metadata.items(), catalog.release.nova) == frozenset()
    }
    return frozenset(
        name
        for name, declared in catalog.flavors.items()
        if (declared.projects and name in desired.flavors and not desired.flavors[name].projects)
        or (declared.node_classes and closed.issuperset(declared.node_classes))
    )


class ProjectDirectory:
    """A cloud's projects, looked up by name, by id or by a rule. Each rule and each list is resolved once."""

    def __init__(self, projects: Mapping[str, Project]) -> None:
        self._by_id = projects
        self._misses = 0
        self._by_name: dict[str, list[Project]] = defaultdict(list)
        for project in projects.values():
            self._by_name[project.name].append(project)
        self._by_rule: dict[ProjectRef, tuple[frozenset[str], frozenset[str]]] = {}
        self._by_list: dict[tuple[ProjectRef, ...], frozenset[str]] = {}

    def named(self, ref: ProjectRef) -> list[Project]:
        """The projects that have exactly this name or id."""
        found = [p for p in self._by_name.get(ref.name or "", ()) if ref.domain in (None, p.domain, p.domain_id)]
        identifier = ref.id or (ref.name if ref.domain is None else None) or ""
        return found or ([self._by_id[identifier]] if identifier in self._by_id else [])

    def is_rule(self, ref: ProjectRef) -> bool:
        """Keystone allows * ? and [ in a name. If a project has that very name, the entry is that project alone."""
        return ref.looks_like_rule and (ref.tag is not None or not self.named(ref))

    def find(self, ref: ProjectRef) -> Project:
        """The one project of that name or id. No rule is expanded."""
        found = self.named(ref)
        if len(found) == 1:
            return found[0]
        if found:
            domains = listing(project.domain for project in found)
            fix = f"write {{name: {ref.name}, domain: {found[0].domain}}}"
            raise InputError(f"the project name {ref.name} is ambiguous: it exists in the domains {domains}", fix)
        if ref.name is None:
            raise InputError(
                f"no project has the id {ref.label}", "correct the id, or remove it if the project is gone"
            )
        if elsewhere := self._by_name.get(ref.name):
            domains = listing(project.domain for project in elsewhere)
            raise InputError(f"the domain {ref.domain} has no project {ref.name}", f"it is in {domains}")
        self._misses += 1
        near = nearest(ref.name, self._by_name) if self._misses <= MAX_SUGGESTIONS else None
        fix = did_you_mean(near, "correct the name, or create the project first")
        raise InputError(f"there is no project {ref.name}", fix, typo=Typo(ref.name, near))

    def parse(self, text: str) -> Project:
        """The project that a command line names: by name, by id, or as name@domain."""
        name, _, domain = text.rpartition("@")
        return self.find(ProjectRef(name, domain) if name and text not in self._by_name else ProjectRef(text))

    def id_of(self, ref: ProjectRef) -> str:
        """The project's id. If no project or several match, this is the reference's label, and lint reports it."""
        found = self.named(ref)
        return found[0].id if len(found) == 1 else ref.label

    def taken_by(self, ref: ProjectRef) -> frozenset[str]:
        """The ids of the projects that one entry takes, whether or not it has ended."""
        if not self._by_id or (ref.looks_like_rule and ref.label in self._by_id):  # No cloud was read.
            return frozenset({ref.label})
        if self.is_rule(ref):
            return self._resolve(ref)[0]
        return frozenset() if ref.optional and not self.named(ref) else frozenset({self.id_of(ref)})

    def ids(self, refs: Iterable[ProjectRef]) -> frozenset[str]:
        """The ids of the projects that the entries take today."""
        key = tuple(refs)
        if (ids := self._by_list.get(key)) is None:
            ids = self._by_list[key] = frozenset[str]().union(*map(self.taken_by, current(key)))
        return ids

    def undecided(self, refs: Iterable[ProjectRef], among: frozenset[str]) -> frozenset[str]:
        """Those of the ids for which an older snapshot does not tell whether a rule takes them.

        Such a snapshot has no tags. It may also lack a project because Keystone cut its list short.
        """
        rules = [ref for ref in current(refs) if self.is_rule(ref)] if self.lacks_tags else []
        if not rules:
            return frozenset()
        unlisted = (project for project in among if project not in self._by_id)
        return frozenset(unlisted).union(*(among & self._resolve(rule)[1] for rule in rules))

    def last_days(self, refs: Iterable[ProjectRef]) -> dict[str, date]:
        """The last day of each project that no entry takes for good. Of several entries, the longest counts."""
        refs = tuple(refs)
        dated = sorted(((ref.until, ref) for ref in refs if ref.until), key=lambda pair: pair[0])
        lasting = self.ids(ref for ref in refs if not ref.until) if dated else frozenset()
        return {project: day for day, ref in dated for project in self.taken_by(ref) - lasting}

    def label(self, project_id: str) -> str:
        """The shortest text that tells this project from the others."""
        project = self._by_id.get(project_id)
        if project is None:
            return project_id
        return project.name if len(self._by_name[project.name]) == 1 else f"{project.name}@{project.domain}"

    def in_domain(self, domain: str) -> list[Project]:
        """The projects of the domain that has this name or id."""
        return self._by_domain.get(domain, [])

    @cached_property
    def lacks_tags(self) -> bool:
        return any(project.tags is None for project in self._by_id.values())

    @cached_property
    def _by_domain(self) -> Mapping[str, list[Project]]:
        by_domain = defaultdict(list)
        for project in self._by_id.values():
            for domain in {project.domain, project.domain_id}:
                by_domain[domain].append(project)
        return by_domain

    def _resolve(self, rule: ProjectRef) -> tuple[frozenset[str], frozenset[str]]:
        """The projects that a rule takes, and those that it may take, whose tags are unknown."""
        if rule not in self._by_rule:
            projects = self.named(rule)
            if not projects and (rule.name is None or rule.has_glob):
                matches = re.compile(fnmatch.translate(rule.name or "*")).match
                candidates = self.in_domain(rule.domain) if rule.domain else self._by_id.values()
                projects = [project for project in candidates if matches(project.name)]
            self._by_rule[rule] = (
                frozenset(each.id for each in projects if rule.tag is None or rule.tag in (each.tags or ())),
                frozenset(each.id for each in projects if rule.tag is not None and each.tags is None),
            )
        return self._by_rule[rule]
