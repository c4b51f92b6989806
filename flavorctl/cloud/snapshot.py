"""The cloud as one versioned JSON file."""

from dataclasses import replace
from pathlib import Path

from flavorctl import stored
from flavorctl.errors import InputError
from flavorctl.model import Cloud

VERSION = 1


def without_server_names(cloud: Cloud) -> Cloud:
    """Replace the names of servers and server groups with their ids, since names reveal what a tenant runs."""
    return replace(
        cloud,
        servers=cloud.servers and tuple(replace(server, name=server.id) for server in cloud.servers),
        server_groups=cloud.server_groups and tuple(replace(group, name=group.id) for group in cloud.server_groups),
    )


def dump_snapshot(cloud: Cloud) -> str:
    return stored.dump("snapshot", VERSION, stored.fields_of(cloud))


def load_snapshot(path: Path, text: str | None = None) -> Cloud:
    cloud = stored.load(path, "snapshot", VERSION, Cloud, text)
    for objects in (cloud.flavors, cloud.aggregates):
        if misfiled := [name for name, value in objects.items() if name != value.name]:
            raise InputError(f"{path} is damaged: the entry {misfiled[0]} has another name", "make the snapshot again")
    return cloud
