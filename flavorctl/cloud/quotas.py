"""Read and write quotas: Nova's own, and Keystone's unified limits for the compute service."""

from collections.abc import Collection, Mapping
from functools import cached_property
from urllib.parse import urlencode

from msgspec.structs import asdict

from flavorctl.cloud.bodies import CatalogServiceBody, EndpointBody, LimitBody, QuotaSetBody, RegisteredLimitBody
from flavorctl.cloud.identity import list_collection
from flavorctl.cloud.session import Session, segment
from flavorctl.errors import CloudError
from flavorctl.model import Quotas


def read_nova_quotas(session: Session, projects: Collection[str]) -> dict[str, dict[str, int]]:
    """This takes one request for each project, because the API has no listing."""

    def read(project: str) -> dict[str, int]:
        return asdict(session.get("compute", f"/os-quota-sets/{segment(project)}").field("quota_set", QuotaSetBody))

    return dict(zip(projects, session.map(read, projects), strict=True))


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

    def _list(self, **filters: str) -> tuple[list[LimitBody], bool]:
        return list_collection(self._session, "limits", list[LimitBody], urlencode(self._scope | filters))

    def read(self, projects: Collection[str]) -> Quotas:
        """Read the limits of all projects. If Keystone cuts the list short, those of `projects` are read one by one."""
        listed, is_complete = self._list()
        if not is_complete:
            by_project = self._session.map(lambda project: self._list(project_id=project)[0], projects)
            listed += [body for bodies in by_project for body in bodies]
        limits: dict[str, dict[str, int]] = {}
        for body in listed:
            if body.project_id:
                limits.setdefault(body.project_id, {})[body.resource_name] = body.resource_limit
        query = urlencode(self._scope)
        registered, _ = list_collection(self._session, "registered_limits", list[RegisteredLimitBody], query)
        return Quotas(limits=limits, registered={body.resource_name: body.default_limit for body in registered})

    def register(self, resource: str, default: int) -> None:
        body = {"registered_limits": [self._scope | {"resource_name": resource, "default_limit": default}]}
        self._session.request("identity", "POST", "/registered_limits", body, accept=(409,))

    def set(self, project: str, resource: str, limit: int) -> None:
        subject = {"project_id": project, "resource_name": resource}
        body = {"limits": [self._scope | subject | {"resource_limit": limit}]}
        if self._session.request("identity", "POST", "/limits", body, accept=(409,)).status != 409:
            return
        existing, _ = self._list(**subject)
        if not existing:
            raise CloudError(
                f"the project has a limit for {resource}, but Keystone hides it from these credentials",
                "let Keystone show them the limits of every project",
            )
        self._session.request("identity", "PATCH", f"/limits/{existing[0].id}", {"limit": {"resource_limit": limit}})


def read_quotas(session: Session, nova_projects: Collection[str], limits_of: Collection[str] | None) -> Quotas:
    """Read Nova's quotas for `nova_projects`.

    Unless `limits_of` is None, also read Keystone's registered limits, and the limits of at least those projects.
    """
    unified = Quotas() if limits_of is None else UnifiedLimits(session).read(limits_of)
    return Quotas(read_nova_quotas(session, nova_projects), unified.limits, unified.registered)
