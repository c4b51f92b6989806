"""Read and write quotas: Nova's own, and Keystone's unified limits for the compute service."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from urllib.parse import urlencode

from msgspec.structs import asdict

from flavorctl.cloud.bodies import (
    CatalogServiceBody,
    EndpointBody,
    LimitBody,
    QuotaDetailBody,
    QuotaSetBody,
    RegisteredLimitBody,
)
from flavorctl.cloud.identity import list_collection
from flavorctl.cloud.session import Session, segment
from flavorctl.errors import CloudError
from flavorctl.model import Quotas
from flavorctl.nova.releases import ALL_LIMITS_SHOWN_TO_ADMINS, releases_offering

_SYSTEM_ROLE_FIX = "log in as a user who also has the admin role on the system, and not with an application credential"


def read_nova_quotas(session: Session, projects: Collection[str]) -> dict[str, dict[str, int]]:
    """This takes one request for each project, because the API has no listing."""

    def read(project: str) -> dict[str, int]:
        return asdict(session.get("compute", f"/os-quota-sets/{segment(project)}").field("quota_set", QuotaSetBody))

    return dict(zip(projects, session.map(read, projects), strict=True))


def read_quotas_of_existing_projects(session: Session, projects: Collection[str]) -> dict[str, dict[str, int]]:
    """Like `read_nova_quotas`, but without a project that has been deleted meanwhile, for which Nova answers 400."""

    def read(project: str) -> dict[str, int] | None:
        reply = session.request("compute", "GET", f"/os-quota-sets/{segment(project)}", accept=(400,))
        return None if reply.status == 400 else asdict(reply.field("quota_set", QuotaSetBody))

    found = zip(projects, session.map(read, projects, title="quotas"), strict=True)
    return {project: quotas for project, quotas in found if quotas}


def read_default_quotas(session: Session, projects: Collection[str]) -> dict[str, int]:
    """They are the same for all projects, but the URL must name one. They are empty if Nova's policy hides them."""
    if not (project := session.project_id or next(iter(projects), None)):
        return {}
    reply = session.request("compute", "GET", f"/os-quota-sets/{segment(project)}/defaults", accept=(403,))
    return {} if reply.status == 403 else asdict(reply.field("quota_set", QuotaSetBody))


def set_nova_quota(session: Session, project: str, limits: Mapping[str, int]) -> None:
    # Without `force` Nova refuses a limit below current use, although that only stops further boots.
    body = {"quota_set": {**limits, "force": True}}
    reply = session.request("compute", "PUT", f"/os-quota-sets/{segment(project)}", body)
    stored = asdict(reply.field("quota_set", QuotaSetBody))
    if any(stored[name] != limit for name, limit in limits.items()):
        raise CloudError(
            "Nova accepted the quota and ignored it, so it does not run its own quota driver",
            "if [quota] driver in nova.conf is the UnifiedLimitsDriver, set cloud.quota_driver: unified_limits",
        )


class UnifiedLimits:
    """Keystone's limits for the compute service in the session's region."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @cached_property
    def _scope(self) -> dict[str, str]:
        """Nova looks its limits up by the service and region of its own endpoint."""
        region = {"region_id": self._session.region} if self._session.region else {}
        services, _ = list_collection(self._session, "services", list[CatalogServiceBody], "type=compute")
        service_ids = [service.id for service in services if service.enabled]
        if len(service_ids) > 1:
            endpoints, _ = list_collection(self._session, "endpoints", list[EndpointBody], urlencode(region))
            in_region = {endpoint.service_id for endpoint in endpoints}
            service_ids = [service_id for service_id in service_ids if service_id in in_region]
        if not service_ids:
            raise CloudError("Keystone has no compute service to set limits for")
        return {"service_id": service_ids[0]} | region

    def _list(self, session: Session, **filters: str) -> tuple[list[LimitBody], bool]:
        return list_collection(session, "limits", list[LimitBody], urlencode(self._scope | filters))

    def read(self, projects: Collection[str]) -> Quotas:
        """Read the limits of all projects. If Keystone cuts the list short, those of `projects` are read one by one."""
        session, query = self._session, urlencode(self._scope)
        registered, _ = list_collection(session, "registered_limits", list[RegisteredLimitBody], query)
        listed, is_complete = self._list(session)
        own_project, hidden = session.project_id, frozenset[str]()
        # Keystone does not tell its release, so Nova's stands in for it where the list shows nothing of other projects.
        is_recent = ALL_LIMITS_SHOWN_TO_ADMINS.is_in(releases_offering(session.microversion)[0].nova)
        if own_project and all(body.project_id == own_project for body in listed) and (registered or not is_recent):
            if system := session.with_system_scope():
                session = system
                listed, is_complete = self._list(session)
            elif not is_recent:
                hidden = frozenset(projects) - {own_project}
        if not is_complete:
            by_project = session.map(lambda project: self._list(session, project_id=project)[0], projects)
            listed += [body for bodies in by_project for body in bodies]
        limits: dict[str, dict[str, int]] = {}
        for body in listed:
            if body.project_id:
                limits.setdefault(body.project_id, {})[body.resource_name] = body.resource_limit
        defaults = {body.resource_name: body.default_limit for body in registered}
        return Quotas(limits=limits, registered=defaults, hidden=hidden, service_id=self._scope["service_id"])

    def register(self, resource: str, default: int) -> None:
        body = {"registered_limits": [self._scope | {"resource_name": resource, "default_limit": default}]}
        self._write("POST", "/registered_limits", body, 409)

    def set(self, project: str, resource: str, limit: int) -> None:
        subject = {"project_id": project, "resource_name": resource}
        if self._write("POST", "/limits", {"limits": [self._scope | subject | {"resource_limit": limit}]}, 409) != 409:
            return
        if not (existing := self._find(project, resource)):
            message = f"the project has a limit for {resource}, but Keystone hides it from these credentials"
            raise CloudError(message, _SYSTEM_ROLE_FIX)
        self._write("PATCH", f"/limits/{segment(existing[0].id)}", {"limit": {"resource_limit": limit}})

    def delete(self, project: str, resource: str) -> None:
        for limit in self._find(project, resource):
            self._write("DELETE", f"/limits/{segment(limit.id)}", None, 404)

    def _find(self, project: str, resource: str) -> list[LimitBody]:
        found, _ = self._list(self._session, project_id=project, resource_name=resource)
        if not found and (system := self._session.with_system_scope()):
            found, _ = self._list(system, project_id=project, resource_name=resource)
        return found

    def _write(self, method: str, path: str, body: object, *accept: int) -> int:
        """Return the status. The policy of an older Keystone lets only an admin with the system scope write limits."""
        reply = self._session.request("identity", method, path, body, accept=(403, *accept))
        if reply.status == 403 and (system := self._session.with_system_scope()):
            reply = system.request("identity", method, path, body, accept=(403, *accept))
        if reply.status == 403:
            raise reply.error(_SYSTEM_ROLE_FIX)
        return reply.status


def read_quotas(session: Session, nova_projects: Collection[str], limits_of: Collection[str] | None) -> Quotas:
    """Read Nova's quotas for `nova_projects`.

    Unless `limits_of` is None, also read Keystone's registered limits, and the limits of at least those projects.
    """
    unified = Quotas() if limits_of is None else UnifiedLimits(session).read(limits_of)
    return replace(unified, nova=read_nova_quotas(session, nova_projects))


def read_quotas_with_use(session: Session, projects: Collection[str], *, unified_limits: bool) -> Quotas:
    """Read the projects' quotas and what they use of them. With `unified_limits`, read Keystone's limits too.

    This takes a request for each project, and another if Keystone has limits, as Nova counts those from Placement.
    """
    unified = UnifiedLimits(session).read(projects) if unified_limits else Quotas()

    def read(project: str) -> tuple[dict[str, int], dict[str, int]]:
        reply = session.get("compute", f"/os-quota-sets/{segment(project)}/detail")
        detail = asdict(reply.field("quota_set", QuotaDetailBody))
        used = {name: max(0, detail[name].in_use) for name in ("cores", "instances", "ram")}  # NoopQuotaDriver has -1
        used["servers"] = used["instances"]
        if unified.registered:
            classes = session.get("placement", f"/usages?project_id={segment(project)}").field("usages", dict[str, int])
            used |= {f"class:{name}": amount for name, amount in sorted(classes.items())}
        return {name: each.limit for name, each in detail.items()}, used

    by_project = dict(zip(projects, session.map(read, projects, title="quotas"), strict=True))
    return replace(
        unified,
        nova={project: limits for project, (limits, _) in by_project.items()},
        used={project: used for project, (_, used) in by_project.items()},
    )
