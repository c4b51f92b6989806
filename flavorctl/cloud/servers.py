"""Read the servers and server groups of all projects."""

from dataclasses import replace
from datetime import datetime, timezone

from flavorctl.cloud.bodies import InstanceActionBody, ServerBody, ServerGroupBody
from flavorctl.cloud.failures import unexpected_reply
from flavorctl.cloud.session import Session, segment
from flavorctl.errors import CloudError
from flavorctl.model import Cloud, Flavor, Server, ServerGroup


def with_servers(session: Session, cloud: Cloud, groups_too: bool) -> Cloud:
    """The cloud with the servers of all projects and, if `groups_too`, their server groups."""
    if not groups_too:
        return replace(cloud, servers=read_servers(session))
    servers, groups = session.in_parallel(lambda: read_servers(session), lambda: read_server_groups(session))
    return replace(cloud, servers=servers, server_groups=groups)


def read_servers(session: Session) -> tuple[Server, ...]:
    microversion = "2.96" if session.offers("2.96") else None  # the first that shows pinned_availability_zone
    return tuple(sorted(map(_server, _list_servers(session, {}, microversion)), key=lambda server: server.id))


def read_changed_servers(session: Session, since: datetime) -> list[tuple[Server, datetime]]:
    """The servers that are being built or have changed since then, each with the time at which it was created.

    `changes-since` misses a server from when it gets a cell until its first update, so those in BUILD are listed too.
    They are listed first, so that a server that leaves BUILD meanwhile is in the second listing.
    """
    queries = ({"status": "BUILD"}, {"changes-since": since.isoformat(timespec="seconds"), "deleted": "false"})
    bodies = {body.id: body for query in queries for body in _list_servers(session, query)}
    return [(_server(body), _in_utc(body.created)) for _, body in sorted(bodies.items())]


def was_resized_since(session: Session, server_id: str, since: datetime) -> bool:
    path = f"/servers/{segment(server_id)}/os-instance-actions"
    actions = session.get_if_exists("compute", path, "instanceActions", list[InstanceActionBody]) or []
    return any(each.action == "resize" and each.start_time and _in_utc(each.start_time) >= since for each in actions)


def read_server_groups(session: Session) -> tuple[ServerGroup, ...]:
    groups: list[ServerGroup] = []
    while True:  # this listing is paged by offset, and has no link to the next page
        reply = session.get("compute", f"/os-server-groups?all_projects=True&offset={len(groups)}")
        page = reply.field("server_groups", list[ServerGroupBody])
        if not page:
            return tuple(groups)
        if [body.id for body in page] * 2 == [group.id for group in groups[-2 * len(page) :]]:  # for the third time
            raise unexpected_reply(reply.request, "it repeats an earlier page")
        groups += (
            ServerGroup(body.id, body.name, body.policy or "", body.members, int(body.rules.max_server_per_host))
            for body in page
        )


def _list_servers(session: Session, query: dict[str, str], microversion: str | None = None) -> list[ServerBody]:
    return session.list_all("/servers/detail", "servers", list[ServerBody], microversion, all_tenants="1", **query)


def _in_utc(time: datetime) -> datetime:
    """Nova's times are in UTC, whether or not they say so."""
    return time.replace(tzinfo=timezone.utc)


def _server(body: ServerBody) -> Server:
    if body.flavor is None:
        raise CloudError(
            "a cell is down, so Nova cannot say which flavors and hosts its servers use", "try again later"
        )
    flavor = Flavor(
        body.flavor.original_name,
        body.flavor.vcpus,
        body.flavor.ram,
        body.flavor.disk,
        body.flavor.ephemeral or 0,
        body.flavor.swap or 0,
        extra_specs=body.flavor.extra_specs,
    )
    return Server(
        body.id,
        body.name or "",
        body.tenant_id,
        flavor,
        host=body.host,
        node=body.node,
        status=body.status,
        zone=body.pinned_availability_zone,
        volume_backed=not body.image,
    )
