"""Look flavors up and write them. Every write may be repeated: if an earlier attempt took effect, that is success.

Nova stores a flavor's whole spec set again on every write, so the caller must not write to one flavor in parallel.
"""

import uuid
from collections.abc import Mapping

import msgspec

from flavorctl.cloud.bodies import FlavorBody
from flavorctl.cloud.session import Session, segment
from flavorctl.errors import CloudError
from flavorctl.model import Flavor
from flavorctl.nova.keys.validation import nova_accepts
from flavorctl.nova.releases import Release

RACE_FIX = "is another tool changing the cloud? When it has finished, plan again"


def create_flavor(session: Session, flavor: Flavor) -> None:
    """The flavor must have an id, so that a 409 shows whether the one that exists is our own first attempt."""
    reply = session.request("compute", "POST", "/flavors", {"flavor": _create_body(flavor)}, accept=(409,))
    if reply.status == 409 and not was_created(session, flavor):
        raise reply.error(RACE_FIX)


def was_created(session: Session, flavor: Flavor) -> bool:
    """Whether Nova has a flavor with this id, and with all the fields that `create_flavor` sends."""
    found = show_flavor(session, str(flavor.id))
    return found is not None and _create_body(flavor).items() <= msgspec.to_builtins(found).items()


def _create_body(flavor: Flavor) -> dict[str, object]:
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


def list_flavors(session: Session, **filters: str) -> list[FlavorBody]:
    """List the public and the private flavors."""
    return session.list_all("/flavors/detail", "flavors", list[FlavorBody], None, is_public="None", **filters)


def show_flavor(session: Session, flavor_id: str) -> FlavorBody | None:
    if flavor_id == "detail":  # a legal id, whose path is that of the listing
        return next((body for body in list_flavors(session) if body.id == flavor_id), None)
    return session.get_if_exists("compute", f"/flavors/{segment(flavor_id)}", "flavor", FlavorBody)


def delete_flavor(session: Session, flavor_id: str) -> None:
    session.request("compute", "DELETE", f"/flavors/{segment(flavor_id)}", accept=(404,))


def set_description(session: Session, flavor_id: str, description: str | None) -> None:
    session.request("compute", "PUT", f"/flavors/{segment(flavor_id)}", {"flavor": {"description": description}})


def set_specs(
    session: Session, flavor_id: str, specs: Mapping[str, str], release: Release, *, missing_ok: bool = False
) -> None:
    """Keys that Nova's validators would wrongly refuse go in a request of their own, at a microversion without them."""
    validated = {key: value for key, value in specs.items() if nova_accepts(key, value, release)}
    unvalidated = {key: value for key, value in specs.items() if key not in validated}
    for microversion, batch in (("2.86", validated), ("2.85", unvalidated)):
        if batch:
            path, accept = f"/flavors/{segment(flavor_id)}/os-extra_specs", (404,) if missing_ok else ()
            session.request("compute", "POST", path, {"extra_specs": batch}, microversion=microversion, accept=accept)


def validate_specs(session: Session, flavor: Flavor, release: Release) -> None:
    """Have Nova validate the specs without storing them. It does that before it finds that the flavor is missing."""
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
