"""Read projects and other listings from Keystone."""

from collections.abc import Iterable
from typing import TypeVar

from flavorctl.cloud.bodies import DomainBody, KeystoneLinksBody, ProjectBody
from flavorctl.cloud.failures import unexpected_reply
from flavorctl.cloud.session import Session, segment
from flavorctl.model import Project

T = TypeVar("T")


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
    (projects, is_complete), (domains, _) = session.in_parallel(
        lambda: list_collection(session, "projects", list[ProjectBody]),
        lambda: list_collection(session, "domains", list[DomainBody]),
    )
    if not is_complete:
        projects += [body for found in session.map(lambda hint: _look_up(session, hint), set(hints)) for body in found]
    domain_names = {domain.id: domain.name for domain in domains}
    return {
        body.id: Project(body.id, body.name, domain_names.get(body.domain_id, body.domain_id), body.domain_id)
        for body in sorted(projects, key=lambda body: (body.name, body.id))
        if body.domain_id
    }


def lists_every_project(session: Session) -> bool:
    return list_collection(session, "projects", list[ProjectBody])[1]


def _look_up(session: Session, name_or_id: str) -> list[ProjectBody]:
    named, _ = list_collection(session, "projects", list[ProjectBody], f"name={segment(name_or_id)}")
    if named:
        return named
    project = session.get_if_exists("identity", f"/projects/{segment(name_or_id)}", "project", ProjectBody)
    return [project] if project else []
