"""Read projects and other listings from Keystone."""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from flavorctl.cloud.bodies import DomainBody, KeystoneLinksBody, ProjectBody
from flavorctl.cloud.failures import unexpected_reply
from flavorctl.cloud.session import Session, segment
from flavorctl.model import Project

T = TypeVar("T")


class ProjectListing(NamedTuple):
    projects: dict[str, Project]
    domains: dict[str, str] | None
    """The name of each domain by its id, or None if Keystone cut that list short."""
    is_cut_short: bool


def list_collection(
    session: Session, collection: str, expected: type[list[T]], query: str = ""
) -> tuple[list[T], bool]:
    """Return the items, and whether they are all. With `list_limit`, an older Keystone cuts a list and has no pages."""
    items: list[T] = []
    queries = {query}
    while True:
        reply = session.get("identity", f"/{collection}?{query}".rstrip("?"))
        page = reply.field(collection, expected)
        items += page
        next_url = reply.field("links", KeystoneLinksBody, default=KeystoneLinksBody()).next
        if not next_url or not page:
            return items, not reply.field("truncated", bool, default=False)
        query = next_url.partition("?")[2]
        if query in queries:
            raise unexpected_reply(reply.request, "it links to an earlier page")
        queries.add(query)


def read_projects(session: Session, hints: Iterable[str] = ()) -> dict[str, Project]:
    """Every project by id. If Keystone cuts the list short, the names and ids in `hints` are looked up one by one."""
    return with_projects_looked_up(session, list_projects(session), hints).projects


def list_projects(session: Session) -> ProjectListing:
    """If Keystone cuts the list short, each domain is listed too, because its own list may be within the limit."""
    (projects, is_complete), (domains, has_all_domains) = session.in_parallel(
        lambda: list_collection(session, "projects", list[ProjectBody]),
        lambda: list_collection(session, "domains", list[DomainBody]),
    )
    names = {domain.id: domain.name for domain in domains}
    if not is_complete:
        queries = [f"domain_id={segment(domain)}" for domain in names]
        lists = list(session.map(lambda query: list_collection(session, "projects", list[ProjectBody], query), queries))
        projects += [body for bodies, _ in lists for body in bodies]
        is_complete = has_all_domains and all(is_whole for _, is_whole in lists)
    known = names if has_all_domains else None
    return ProjectListing(_projects(session, projects, names, has_all_domains), known, not is_complete)


def with_projects_looked_up(session: Session, listed: ProjectListing, hints: Iterable[str]) -> ProjectListing:
    """Add the projects of these names and ids to a list that was cut short."""
    if not listed.is_cut_short:
        return listed
    wanted = set(hints) - listed.projects.keys()
    bodies = [body for found in session.map(lambda hint: _look_up(session, hint), wanted) for body in found]
    names = listed.domains or {project.domain_id: project.domain for project in listed.projects.values()}
    projects = listed.projects | _projects(session, bodies, names, listed.domains is not None)
    return listed._replace(projects=dict(sorted(projects.items(), key=lambda pair: (pair[1].name, pair[0]))))


def _projects(
    session: Session, bodies: list[ProjectBody], domains: dict[str, str], has_all_domains: bool
) -> dict[str, Project]:
    """A domain that was left off the list is looked up, or a rule that names it would lose its projects."""

    def show_domain(domain: str) -> DomainBody | None:
        return session.get_if_exists("identity", f"/domains/{segment(domain)}", "domain", DomainBody)

    if not has_all_domains:
        unlisted = {body.domain_id for body in bodies if body.domain_id} - domains.keys()
        domains = domains | {found.id: found.name for found in session.map(show_domain, unlisted) if found}
    return {
        body.id: Project(body.id, body.name, domains.get(body.domain_id, body.domain_id), body.domain_id, body.tags)
        for body in sorted(bodies, key=lambda body: (body.name, body.id))
        if body.domain_id
    }


def _look_up(session: Session, name_or_id: str) -> list[ProjectBody]:
    named, _ = list_collection(session, "projects", list[ProjectBody], f"name={segment(name_or_id)}")
    if named:
        return named
    project = session.get_if_exists("identity", f"/projects/{segment(name_or_id)}", "project", ProjectBody)
    return [project] if project else []
