"""Check the entries of lists of projects against the cloud: names, domains and rules."""

import fnmatch
import re
from collections.abc import Iterable, Iterator

from flavorctl.catalog.declared import Catalog, ProjectRef
from flavorctl.catalog.projects import ProjectDirectory, asserted_refs, current, granting_refs
from flavorctl.errors import InputError
from flavorctl.findings import Finding, Problem
from flavorctl.lint.context import Context
from flavorctl.model import Cloud
from flavorctl.phrases import listing
from flavorctl.rules.references import PROJECT_RULE_EMPTY, PROJECT_RULE_UNCERTAIN, UNKNOWN_PROJECT
from flavorctl.spelling import Typo, did_you_mean, nearest

_ADD_DOMAIN = 'a glob needs its domain, as in {name: "ml-*", domain: Default}'


def check(context: Context) -> Iterator[Finding]:
    catalog = context.catalog
    # An assertion reports its own entries that match nothing, but an optional one can still have a wrong domain.
    optional = (ref for ref in asserted_refs(catalog) if ref.optional)
    yield from _entries(catalog, context.existing, dict.fromkeys([*granting_refs(catalog), *optional]))
    if context.existing:
        directory = ProjectDirectory(context.existing.projects)
        for ref in dict.fromkeys(quota.project for quota in catalog.quotas):
            yield from _located(catalog, ref, _unknown_project(ref, directory))


def _entries(catalog: Catalog, cloud: Cloud | None, refs: Iterable[ProjectRef]) -> Iterator[Finding]:
    """An entry that has ended is not checked, since its project may well be gone."""
    directory = ProjectDirectory(cloud.projects if cloud else {})
    for ref in current(refs):
        if not (ref.name or ref.id or ref.looks_like_rule):
            continue  # It was reported when the catalog was read.
        if cloud:
            yield from _located(catalog, ref, _problems(ref, cloud, directory))
        elif _lacks_domain(ref):
            message = f"{ref.name} has no domain, so it is taken for the name of one project"
            yield from _located(catalog, ref, [Problem(PROJECT_RULE_UNCERTAIN, message, _ADD_DOMAIN)])


def _located(catalog: Catalog, ref: ProjectRef, problems: Iterable[Problem]) -> Iterator[Finding]:
    return (each.at(ref.location or catalog.locate()) for each in problems)


def _lacks_domain(ref: ProjectRef) -> bool:
    return ref.domain is None and bool(re.search(r"[*?]", ref.name or ""))


def _problems(ref: ProjectRef, cloud: Cloud, directory: ProjectDirectory) -> Iterator[Problem]:
    is_rule, named = directory.is_rule(ref), directory.named(ref)
    if (is_rule or ref.optional) and (problem := _unknown_domain(ref, cloud, directory)):
        yield problem
    elif is_rule and len(named) < 2:
        yield from _rule_problems(ref, cloud, directory)
    elif named or not ref.optional:
        fix = _ADD_DOMAIN if _lacks_domain(ref) and not named else None
        yield from _unknown_project(ref, directory, fix)
    elif ref.name and (other := _in_another_case(ref, cloud)):
        message = f"the optional project {ref.name} is missing, as letter case counts"
        yield Problem(PROJECT_RULE_EMPTY, message, f"did you mean {other}?", typo=Typo(ref.name, other))
    if ref.has_glob and ref.domain and named:
        in_domain = (each.name for each in directory.in_domain(ref.domain) if each.name != ref.name)
        if others := [name for name in in_domain if fnmatch.fnmatchcase(name, str(ref.name))]:
            message = f"a project is called {ref.name}, so this is no glob, and does not take {listing(others)}"
            fix = f"write {{id: {named[0].id}}} if that project is meant, and otherwise rename it"
            yield Problem(PROJECT_RULE_UNCERTAIN, message, fix)


def _in_another_case(ref: ProjectRef, cloud: Cloud) -> str | None:
    names = (each.name for each in cloud.projects.values() if ref.domain in (None, each.domain, each.domain_id))
    wanted = str(ref.name).casefold()
    return next((name for name in names if name.casefold() == wanted), None)


def _unknown_project(ref: ProjectRef, directory: ProjectDirectory, fix: str | None = None) -> Iterator[Problem]:
    try:
        directory.find(ref)
    except InputError as error:
        yield Problem(UNKNOWN_PROJECT, error.message, fix or error.fix, typo=None if fix else error.typo)


def _unknown_domain(ref: ProjectRef, cloud: Cloud, directory: ProjectDirectory) -> Problem | None:
    domains = cloud.domains or {}
    if ref.domain is None or directory.in_domain(ref.domain) or ref.domain in (*domains, *domains.values()):
        return None
    names = {*domains.values(), *(project.domain for project in cloud.projects.values())}
    fix = did_you_mean(nearest(ref.domain, names), f"use one of {listing(names)}")
    if cloud.domains is None:
        return Problem(UNKNOWN_PROJECT, f"no known project is in a domain {ref.domain}", fix)
    return Problem(UNKNOWN_PROJECT, f"there is no domain {ref.domain}", fix)


def _rule_problems(rule: ProjectRef, cloud: Cloud, directory: ProjectDirectory) -> Iterator[Problem]:
    if rule.tag is not None and directory.lacks_tags:
        message = f"the snapshot has no tags, so {rule.label} keeps the projects that have access, and takes no other"
        yield Problem(PROJECT_RULE_UNCERTAIN, message, "make the snapshot again")
    elif cloud.projects_cut_short:
        message = f"Keystone cut its list of projects short, so {rule.label} may miss some that have no access yet"
        yield Problem(PROJECT_RULE_UNCERTAIN, message, "raise list_limit in keystone.conf, or name those projects")
    elif not (rule.optional or directory.taken_by(rule)):
        tags = {tag for project in cloud.projects.values() for tag in project.tags or ()}
        near = nearest(rule.tag, tags) if rule.tag is not None and rule.tag not in tags else None
        fix = near and f"did you mean the tag {near}?"
        yield Problem(PROJECT_RULE_EMPTY, f"{rule.label} matches no project", fix)
