"""The cloud as one versioned JSON file.

Its keys are the fields of `Cloud`, with two savings for the servers, of which there may be 50,000. A server leaves out
the details that it does not have. Each set of image properties is written once, in the list `images`, and a server
has its position there as `image`.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from flavorctl import stored
from flavorctl.errors import InputError
from flavorctl.model import Cloud, Flavor, Server
from flavorctl.shapes import ShapeError, convert

VERSION = 1

_ALWAYS_WRITTEN = ("id", "name", "project", "flavor", "host", "node", "status", "zone", "volume_backed")
_DEFAULTS = stored.fields_of(Server("", "", "", Flavor("", 0, 0)))


def without_server_names(cloud: Cloud) -> Cloud:
    """Replace the names of servers and server groups with their ids, since names reveal what a tenant runs.

    The text of a fault goes too, as it may quote a name.
    """
    return replace(
        cloud,
        servers=cloud.servers and tuple(replace(server, name=server.id, fault="") for server in cloud.servers),
        server_groups=cloud.server_groups and tuple(replace(group, name=group.id) for group in cloud.server_groups),
    )


def dump_snapshot(cloud: Cloud) -> str:
    images: dict[tuple[tuple[str, str], ...], int] = {}

    def compact(server: Server) -> dict[str, Any]:
        every_field = stored.fields_of(server).items()
        fields = {name: value for name, value in every_field if name in _ALWAYS_WRITTEN or value != _DEFAULTS[name]}
        if (properties := fields.pop("image_properties", None)) is not None:
            fields["image"] = images.setdefault(tuple(sorted(properties.items())), len(images))
        return fields

    servers = cloud.servers and [compact(server) for server in cloud.servers]
    content = stored.fields_of(cloud) | {"servers": servers, "images": [dict(image) for image in images]}
    return stored.dump("snapshot", VERSION, content)


def load_snapshot(path: Path, text: str | None = None, *, servers: bool = True) -> Cloud:
    """A command that has no use for the `servers` saves the time that it takes to check them."""
    cloud = stored.load(path, "snapshot", VERSION, Cloud, text, prepare=_prepare_servers if servers else _drop_servers)
    for objects in (cloud.flavors, cloud.aggregates):
        if misfiled := [name for name, value in objects.items() if name != value.name]:
            raise InputError(f"{path} is damaged: the entry {misfiled[0]} has another name", "make the snapshot again")
    return cloud


def _drop_servers(data: dict[str, Any]) -> None:
    data.pop("servers", None)


def _prepare_servers(data: dict[str, Any]) -> None:
    """Give each server its image's properties, and let servers with equal flavors share one value.

    Whatever has the wrong shape is left as it is, for `convert` to name.
    """
    images = convert(data.get("images", []), list[dict[str, str]], field="images")
    last_seen: dict[str, tuple[dict[str, Any], Flavor]] = {}
    servers = data.get("servers")
    for number, server in enumerate(servers if isinstance(servers, list) else ()):
        if not isinstance(server, dict):
            continue
        if (position := server.get("image")) is not None:
            if type(position) is not int or not 0 <= position < len(images):
                raise ShapeError(f"servers[{number}].image", "is not a position in the list of images")
            server["image_properties"] = images[position]
        flavor = server.get("flavor")
        if isinstance(flavor, dict) and isinstance(name := flavor.get("name"), str):
            if (seen := last_seen.get(name)) and seen[0] == flavor:
                server["flavor"] = seen[1]
            else:
                with suppress(ShapeError):
                    last_seen[name] = flavor, convert(flavor, Flavor)
