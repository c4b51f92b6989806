"""Boot, watch and remove test servers."""

import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from flavorctl.cloud.session import Session, segment
from flavorctl.errors import CloudError

_ATTEMPTS = 3
_TURNED_AWAY = (401, 429, 503)  # these come before Nova does anything
_LOOK_FOR = 5.0
"""Seconds that a server is given to show itself after a request whose reply was lost, or to show its fault."""


@dataclass(frozen=True, slots=True)
class CreateRequest:
    """A request for one server. Its name is unique among the servers that have its tags."""

    name: str
    tags: tuple[str, ...]
    flavor_id: str
    image_id: str
    network_id: str | None = None
    volume_size: int | None = None
    host: str | None = None
    node: str | None = None
    hints: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ServerStatus:
    """A server as an admin sees it."""

    id: str
    name: str
    project: str
    status: str
    tags: tuple[str, ...] = ()
    host: str | None = None
    node: str | None = None
    fault: str = ""
    volumes: tuple[str, ...] = ()
    """Those that are to go with it."""


class DeclinedError(CloudError):
    """Nova answered a boot request with a refusal, and made no server. The message is Nova's own."""


def request_body(order: CreateRequest) -> dict[str, Any]:
    server: dict[str, Any] = {
        "name": order.name,
        "description": "A test server of flavorctl verify. flavorctl verify --cleanup removes it.",
        "tags": list(order.tags),
        "flavorRef": order.flavor_id,
        "networks": [{"uuid": order.network_id}] if order.network_id else "none",
    }
    if order.volume_size:
        source = {"source_type": "image", "uuid": order.image_id, "boot_index": 0}
        volume = {"destination_type": "volume", "volume_size": order.volume_size, "delete_on_termination": True}
        server["block_device_mapping_v2"] = [source | volume]
    else:
        server["imageRef"] = order.image_id
    # Never availability_zone "zone:host", which skips the filters.
    server |= {name: value for name, value in (("host", order.host), ("hypervisor_hostname", order.node)) if value}
    return {"server": server} | ({"os:scheduler_hints": dict(order.hints)} if order.hints else {})


def _sighting(body: Any) -> ServerStatus:
    attached = body.get("os-extended-volumes:volumes_attached", ())
    return ServerStatus(
        body["id"],
        body.get("name", ""),
        body["tenant_id"],
        body["status"],
        tuple(body.get("tags", ())),
        body.get("OS-EXT-SRV-ATTR:host") or None,
        body.get("OS-EXT-SRV-ATTR:hypervisor_hostname") or None,
        " ".join(body.get("fault", {}).get("message", "").split()),
        tuple(volume["id"] for volume in attached if volume.get("delete_on_termination")),
    )


def _polls(seconds: float, stop: threading.Event | None = None, first: float = 0) -> Iterator[None]:
    """Yields after `first` seconds and then at growing intervals, until the time is up or `stop` is set."""
    deadline, interval, stop = time.monotonic() + seconds, first, stop or threading.Event()
    while True:
        stop.wait(max(0, min(interval, deadline - time.monotonic())))
        yield
        if stop.is_set() or time.monotonic() >= deadline:
            return
        interval = min(max(interval * 1.25, 0.2), 3)


def list_tagged(session: Session, *tags: str) -> list[ServerStatus]:
    """The servers of all projects that have all the tags."""
    bodies = session.pages("/servers/detail", "servers", all_tenants="1", tags=",".join(tags))
    return [server for server in map(_sighting, bodies) if set(tags) <= set(server.tags)]


def create(session: Session, admin: Session, order: CreateRequest) -> str:
    """The id of the new server. After a fault, the request is sent again only if its server is not to be found."""
    attempt = 0
    while True:
        try:
            body = request_body(order)
            reply = session.request("compute", "POST", "/servers", body, accept=(400, 403, 404, 409), repeatable=False)
        except CloudError as error:
            attempt += 1
            for _ in _polls(attempt / 2 if error.status in _TURNED_AWAY else _LOOK_FOR):
                if made := [server.id for server in list_tagged(admin, *order.tags) if server.name == order.name]:
                    return made[0]
            if attempt == _ATTEMPTS:
                raise
            continue
        if reply.status >= 400:
            raise DeclinedError(reply.message, status=reply.status)
        return str(reply.body["server"]["id"])


def look(session: Session, server_id: str) -> ServerStatus | None:
    reply = session.request("compute", "GET", f"/servers/{segment(server_id)}", accept=(404,))
    return None if reply.status == 404 else _sighting(reply.body["server"])


def settled(session: Session, server_id: str, timeout: float, stop: threading.Event) -> ServerStatus | None:
    """The server once it is built or has failed, or as it is when the wait ends. None if it has been deleted."""
    server = None
    for _ in _polls(timeout, stop, first=0.25):
        server = look(session, server_id)
        if server is None or server.status not in ("BUILD", "UNKNOWN"):
            break
    # Nova saves the status first and the fault after it (set_vm_state_and_notify in scheduler/utils.py).
    for _ in _polls(_LOOK_FOR, stop):
        if server is None or server.status != "ERROR" or server.fault:
            break
        server = look(session, server_id)
    return server


def remove(session: Session, server_id: str, timeout: float, volumes: tuple[str, ...] = ()) -> None:
    """Delete a server, and return only when it and its boot volume are gone."""
    path = f"/servers/{segment(server_id)}"
    reply = session.request("compute", "DELETE", path, accept=(404, 409))
    if reply.status == 409:  # someone has locked it
        raise reply.error()
    known = set(volumes)
    for _ in _polls(timeout):
        if (server := look(session, server_id)) is None:
            break
        known.update(server.volumes)
        if server.status == "SOFT_DELETED":  # with reclaim_instance_interval, it would keep its room and quota
            session.request("compute", "POST", f"{path}/action", {"forceDelete": None}, accept=(404, 409))
    else:
        raise CloudError(f"it is still there {timeout:g} s after it was deleted")
    for volume in sorted(known):
        try:
            _await_volume(session, volume, timeout)
        except CloudError as error:
            raise CloudError(f"its volume {volume} is left, and must be deleted by hand: {error.message}") from error


def _await_volume(session: Session, volume: str, timeout: float) -> None:
    """Nova asks Cinder to delete the volume, and only logs it when that fails."""
    path = f"/volumes/{segment(volume)}"
    for _ in _polls(timeout):
        reply = session.request("block-storage", "GET", path, accept=(404,))
        if reply.status == 404:
            return
        if reply.body["volume"]["status"] in ("available", "error"):
            session.request("block-storage", "DELETE", path, accept=(400, 404))
    raise CloudError(f"it is still there after {timeout:g} s")
