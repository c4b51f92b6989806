"""Write flavors. Every call may be repeated: meeting its own earlier attempt counts as success.

Nova stores a flavor's whole spec set again on every write, so the caller must not write to one flavor in parallel.
"""

import uuid
from collections.abc import Mapping
from typing import Any

from flavorctl.cloud.session import Session, segment
from flavorctl.errors import CloudError
from flavorctl.model import Flavor
from flavorctl.nova.keys.validation import nova_accepts
from flavorctl.nova.releases import Release

RACE_CURE = "is another tool changing the cloud? When it has finished, plan again"


def create_flavor(session: Session, flavor: Flavor) -> None:
    """The flavor must have an id, so that a 409 shows whether the one that exists is our own first attempt."""
    reply = session.request("compute", "POST", "/flavors", {"flavor": _body(flavor)}, accept=(409,))
    if reply.status == 409 and not was_created(session, flavor):
        raise reply.error(RACE_CURE)


def was_created(session: Session, flavor: Flavor) -> bool:
    found = show_flavor(session, str(flavor.id))
    return found is not None and all(found[field] == value for field, value in _body(flavor).items())


def _body(flavor: Flavor) -> dict[str, object]:
    return {
        "name": flavor.name,
        "id": flavor.id,
        "vcpus": flavor.vcpus,
        "ram": flavor.ram,
        "disk": flavor.disk,
        "OS-FLV-EXT-DATA:ephemeral": flavor.ephemeral,
        "swap": flavor.swap,
        "rxtx_factor": flavor.rxtx_factor,
        "os-flavor-access:is_public": flavor.public,
        "description": flavor.description,
    }


def show_flavor(session: Session, flavor_id: str) -> Any:
    """Nova's body for the flavor, or None."""
    if flavor_id == "detail":  # a legal id, whose path is that of the listing
        listed = session.pages("/flavors/detail", "flavors", is_public="None")
        return next((body for body in listed if body["id"] == flavor_id), None)
    reply = session.request("compute", "GET", f"/flavors/{segment(flavor_id)}", accept=(404,))
    return None if reply.status == 404 else reply.body["flavor"]


def delete_flavor(session: Session, flavor_id: str) -> None:
    session.request("compute", "DELETE", f"/flavors/{segment(flavor_id)}", accept=(404,))


def set_description(session: Session, flavor_id: str, description: str | None) -> None:
    session.request("compute", "PUT", f"/flavors/{segment(flavor_id)}", {"flavor": {"description": description}})


def set_specs(
    session: Session, flavor_id: str, specs: Mapping[str, str], release: Release, *, missing_ok: bool = False
) -> None:
    """Keys that Nova's validators would wrongly refuse go in a request of their own, at a version without them."""
    validated = {key: value for key, value in specs.items() if nova_accepts(key, value, release)}
    unvalidated = {key: value for key, value in specs.items() if key not in validated}
    for version, batch in (("2.86", validated), ("2.85", unvalidated)):
        if batch:
            path, accept = f"/flavors/{segment(flavor_id)}/os-extra_specs", (404,) if missing_ok else ()
            session.request("compute", "POST", path, {"extra_specs": batch}, version=version, accept=accept)


def validate_specs(session: Session, flavor: Flavor, release: Release) -> None:
    """Have Nova judge the specs and store nothing: it validates them before it looks for the flavor."""
    try:
        set_specs(session, str(uuid.uuid4()), flavor.extra_specs, release, missing_ok=True)
    except CloudError as error:
        if error.status not in (400, 403):
            raise
        message = f"Nova would refuse the extra specs of {flavor.name}: {error.fault}"
        raise CloudError(message, "correct the spec, or cloud.release if the cloud is older", error.status) from None


def unset_spec(session: Session, flavor_id: str, key: str) -> None:
    session.request("compute", "DELETE", f"/flavors/{segment(flavor_id)}/os-extra_specs/{segment(key)}", accept=(404,))


def grant(session: Session, flavor_id: str, project: str) -> None:
    body = {"addTenantAccess": {"tenant": project}}
    session.request("compute", "POST", f"/flavors/{segment(flavor_id)}/action", body, accept=(409,))


def revoke(session: Session, flavor_id: str, project: str) -> None:
    body = {"removeTenantAccess": {"tenant": project}}
    session.request("compute", "POST", f"/flavors/{segment(flavor_id)}/action", body, accept=(404,))
