"""Read the servers and server groups of all projects."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timezone

from msgspec import UNSET

from flavorctl.cloud.bodies import InstanceActionBody, ServerBody, ServerGroupBody
from flavorctl.cloud.down_cells import down_cell_error
from flavorctl.cloud.failures import unexpected_reply
from flavorctl.cloud.faults import classify
from flavorctl.cloud.session import Session, segment
from flavorctl.errors import FaultCode
from flavorctl.model import (
    IMAGE_PROPERTIES_MICROVERSION,
    PINNED_ZONE_MICROVERSION,
    SERVER_HINTS_MICROVERSION,
    Flavor,
    Server,
    ServerGroup,
)

_MICROVERSIONS = (SERVER_HINTS_MICROVERSION, IMAGE_PROPERTIES_MICROVERSION, PINNED_ZONE_MICROVERSION)
_KNOWN_HINTS = ("group", "same_host", "different_host", "query", "build_near_host_ip", "cidr", "reservation")


def read_servers(session: Session) -> tuple[Server, ...]:
    """This takes only the listing, so the servers lack their images' properties, allocations and migrations."""
    bodies = list_servers(session)
    if unreachable := [body.id for body in bodies if body.is_in_down_cell]:
        raise down_cell_error("server", unreachable)
    return tuple(map(server_of, bodies))


def list_servers(session: Session) -> list[ServerBody]:
    """List the servers by id, at the microversion that shows the most of them."""
    microversion = next(filter(session.offers, _MICROVERSIONS), None)
    by_id = {body.id: body for body in _list_servers(session, {}, microversion)}
    return [by_id[server_id] for server_id in sorted(by_id)]


def read_changed_servers(session: Session, since: datetime) -> list[tuple[Server, datetime]]:
    """The servers that are being built or have changed since then, each with the time at which it was created.

    `changes-since` misses a server from when it gets a cell until its first update, so those in BUILD are listed too.
    They are listed first, so that a server that leaves BUILD meanwhile is in the second listing.
    """
    queries = ({"status": "BUILD"}, {"changes-since": since.isoformat(timespec="seconds"), "deleted": "false"})
    bodies = {body.id: body for query in queries for body in _list_servers(session, query)}
    return [(server_of(body), _in_utc(body.created)) for _, body in sorted(bodies.items())]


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


def server_of(body: ServerBody) -> Server:
    """What the listing alone tells of a server."""
    if body.flavor is None:
        raise down_cell_error("server", [body.id])
    flavor = Flavor(
        body.flavor.original_name,
        body.flavor.vcpus,
        body.flavor.ram,
        body.flavor.disk,
        body.flavor.ephemeral or 0,
        body.flavor.swap or 0,
        extra_specs=body.flavor.extra_specs,
    )
    fault = _fault_text(body)
    return Server(
        body.id,
        body.name or "",
        body.tenant_id,
        flavor,
        host=body.host,
        node=body.node,
        status=body.status,
        zone=_pinned_zone(body),
        volume_backed=not body.image,
        task_state=body.task_state,
        created=f"{body.created:%Y-%m-%dT%H:%M:%SZ}",
        hints=None if body.scheduler_hints is UNSET else _hints(body.scheduler_hints or {}),
        found_no_host=_found_no_host(fault),
        fault=fault,
    )


def with_fault(session: Session, server: Server) -> Server:
    """Ask for the fault of a server in ERROR, if the listing had none.

    Before 2026.1, InstanceList.fill_faults looks only in nova-api's default database, and so misses other cells.
    """
    if server.status != "ERROR" or server.fault:
        return server
    body = session.get_if_exists("compute", f"/servers/{segment(server.id)}", "server", ServerBody)
    fault = _fault_text(body) if body else ""
    return replace(server, found_no_host=_found_no_host(fault), fault=fault)


def _fault_text(body: ServerBody) -> str:
    return " ".join((body.fault.message or "").split()) if body.fault and body.status == "ERROR" else ""


def _found_no_host(fault: str) -> bool | None:
    return classify(fault) is FaultCode.NO_VALID_HOST if fault else None


def _pinned_zone(body: ServerBody) -> str | None:
    """For a server on no host, get_instance_availability_zone gives the zone that was asked for."""
    if body.pinned_availability_zone is not UNSET:
        return body.pinned_availability_zone
    return None if body.host else body.zone or None


def _hints(given: Mapping[str, object]) -> dict[str, tuple[str, ...]]:
    """Nova stores any hint that a tenant sends. Only those that a filter of ours reads are kept."""
    return {
        name: tuple(map(str, values if isinstance(values, list) else [values]))
        for name, values in sorted(given.items())
        if name in _KNOWN_HINTS
    }
