"""Read the servers and server groups of all projects."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from flavorctl.cloud.session import Session, segment
from flavorctl.errors import CloudError
from flavorctl.model import Cloud, Flavor, Server, ServerGroup


def with_servers(session: Session, cloud: Cloud, groups_too: bool) -> Cloud:
    """The cloud with the servers of all projects and, if `groups_too`, their server groups."""
    if not groups_too:
        return replace(cloud, servers=read_servers(session))
    servers, groups = session.together(lambda: read_servers(session), lambda: read_server_groups(session))
    return replace(cloud, servers=servers, server_groups=groups)


def read_servers(session: Session) -> tuple[Server, ...]:
    version = "2.96" if session.offers("2.96") else None  # shows the zone that a server is bound to
    bodies = session.pages("/servers/detail", "servers", version, all_tenants="1")
    if any("flavor" not in body for body in bodies):  # all that Nova tells of a server whose cell is down
        raise CloudError(
            "a cell is down, so Nova cannot say which flavors and hosts its servers use", "try again later"
        )
    return tuple(sorted(map(parse_server, bodies), key=lambda server: server.id))


def read_changed_servers(session: Session, since: datetime) -> list[tuple[Server, datetime]]:
    """The servers that are being built or have changed since then, each with the time at which it was created.

    `changes-since` misses a server from when it gets a cell until its first update, so those in BUILD are asked for
    too. They come first, so that a server that leaves BUILD meanwhile is in the second listing.
    """
    queries = ({"status": "BUILD"}, {"changes-since": since.isoformat(timespec="seconds"), "deleted": "false"})
    bodies = {
        body["id"]: body
        for query in queries
        for body in session.pages("/servers/detail", "servers", None, all_tenants="1", **query)
    }
    return [(parse_server(body), _time(body["created"])) for _, body in sorted(bodies.items())]


def was_resized_since(session: Session, server_id: str, since: datetime) -> bool:
    reply = session.request("compute", "GET", f"/servers/{segment(server_id)}/os-instance-actions", accept=(404,))
    actions = [] if reply.status == 404 else reply.body["instanceActions"]
    return any(action["action"] == "resize" and _time(action["start_time"]) >= since for action in actions)


def _time(text: str) -> datetime:
    """Nova's times are in UTC, whether or not they say so."""
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def parse_server(body: Any) -> Server:
    embedded = body["flavor"]
    flavor = Flavor(
        embedded["original_name"],
        embedded["vcpus"],
        embedded["ram"],
        embedded["disk"],
        embedded["ephemeral"],
        embedded["swap"] or 0,
        extra_specs=embedded.get("extra_specs", {}),
    )
    return Server(
        body["id"],
        body["name"],
        body["tenant_id"],
        flavor,
        host=body.get("OS-EXT-SRV-ATTR:host"),
        node=body.get("OS-EXT-SRV-ATTR:hypervisor_hostname"),
        status=body["status"],
        zone=body.get("pinned_availability_zone"),
        volume_backed=not body["image"],
    )


def read_server_groups(session: Session) -> tuple[ServerGroup, ...]:
    groups: list[ServerGroup] = []
    # This listing is paged by offset and has no link to the next page.
    while page := session.get("compute", f"/os-server-groups?all_projects=True&offset={len(groups)}")["server_groups"]:
        groups += (
            ServerGroup(
                body["id"],
                body["name"],
                body["policy"],
                tuple(body["members"]),
                int(body["rules"].get("max_server_per_host", 1)),
            )
            for body in page
        )
    return tuple(groups)
