"""Work out the image properties with which Nova schedules each server's moves.

Nova keeps a copy of them from the boot, and shows a part of it from microversion 2.98. Glance shows all of them, but as
they are today, and only while the image exists.
"""

from collections.abc import Collection, Mapping
from functools import partial
from urllib.parse import parse_qs, urlencode

from flavorctl.cloud.bodies import IdBody
from flavorctl.cloud.failures import log, unexpected_reply
from flavorctl.cloud.session import Session
from flavorctl.errors import CloudError
from flavorctl.model import Flavor
from flavorctl.nova.guest import nova_reads_image_property
from flavorctl.nova.releases import RELEASES

_IDS_PER_REQUEST = 50  # 2 KB of URL
# These do not bear on scheduling, and may hold what a tenant keeps to itself.
_PRIVATE_PROPERTIES = frozenset(
    [
        "os_command_line",
        "os_admin_user",
        "hw_ephemeral_encryption_secret_uuid",
        "img_signature",
        "img_signature_certificate_uuid",
        "img_block_device_mapping",
        "block_device_mapping",
        "img_mappings",
        "mappings",
    ]
)
# Nova's listing leaves out what is not a field of ImageMetaProps.
_ONLY_IN_GLANCE = ("trait:", "hw_numa_cpus.", "hw_numa_mem.", "disk_format", "min_ram", "min_disk")


def read_image_properties(session: Session, ids: Collection[str]) -> dict[str, dict[str, str]]:
    """Return the properties of those images that Glance shows. Without Glance, the answer is empty."""
    found: dict[str, dict[str, str]] = {}
    try:
        for hidden in ("false", "true"):
            missing = sorted(set(ids) - found.keys())
            batches = [missing[start : start + _IDS_PER_REQUEST] for start in range(0, len(missing), _IDS_PER_REQUEST)]
            for images in session.map(partial(_list_images, session, hidden), batches, title="images"):
                found |= images
    except CloudError as error:
        log.info("the images could not be read: %s", error.message)
    return found


def _list_images(session: Session, hidden: str, ids: list[str]) -> dict[str, dict[str, str]]:
    """Without `visibility`, Glance leaves out community images."""
    query = {"id": f"in:{','.join(ids)}", "visibility": "all", "os_hidden": hidden, "limit": str(len(ids) + 1)}
    found: dict[str, dict[str, str]] = {}
    while True:
        reply = session.get("image", f"/images?{urlencode(query)}")
        page = [body.id for body in reply.field("images", list[IdBody])]
        if found.keys() & page:
            raise unexpected_reply(reply.request, "it repeats an earlier page")
        found.update(zip(page, map(_for_scheduling, reply.field("images", list[dict[str, object]])), strict=True))
        markers = parse_qs(reply.field("next", str, default="").partition("?")[2]).get("marker")
        if not (page and markers):
            return found
        query["marker"] = markers[0]


def _for_scheduling(properties: Mapping[str, object]) -> dict[str, str]:
    """Nova checks an image's size only at a boot, and keeps no copy of it."""
    return {
        name: str(value)
        for name, value in sorted(properties.items())
        if isinstance(value, str | int)
        and value != 0
        and name != "size"
        and name not in _PRIVATE_PROPERTIES
        and nova_reads_image_property(name, RELEASES[-1].nova)
    }


def properties_at_boot(
    image_id: str, in_nova: Mapping[str, object] | None, in_glance: Mapping[str, str] | None, flavor: Flavor
) -> dict[str, str] | None:
    """Combine what the two services show of a server's image. Return None if neither shows anything."""
    if in_nova is None and in_glance is None:
        return None
    properties = dict(in_glance or {})
    if in_nova is not None:
        properties = {name: value for name, value in properties.items() if name.startswith(_ONLY_IN_GLANCE)}
        properties |= _for_scheduling(in_nova)
    # The server's flavor passed these checks at its boot, so a higher minimum was set later.
    for name, size in (("min_ram", flavor.ram), ("min_disk", flavor.disk)):
        if size and properties.get(name, "").isdecimal() and int(properties[name]) > size:
            del properties[name]
    return properties | {"id": image_id}
