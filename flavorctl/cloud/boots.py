"""Boot, watch and remove test servers."""

import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from flavorctl.cloud.bodies import IdBody, ServerStatusBody, VolumeBody
from flavorctl.cloud.faults import classify
from flavorctl.cloud.session import Session, segment
from flavorctl.errors import CloudError, FaultCode

_ATTEMPTS = 3
_NOT_PROCESSED = (401, 429, 503)  # Nova does nothing before it answers with one of these
_SECONDS_TO_APPEAR = 5.0
"""How long to wait for a server to appear after a request whose reply was lost, or for its fault to appear."""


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
    zone: str | None = None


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
    """The volumes that are deleted with the server."""

    @property
    def fault_code(self) -> FaultCode | None:
        return classify(self.fault)


class DeclinedError(CloudError):
    """Nova refused a boot request, and created no server."""


def request_body(request: CreateRequest) -> dict[str, Any]:
    server: dict[str, Any] = {
        "name": request.name,
        "description": "A test server of flavorctl verify. flavorctl verify --cleanup removes it.",
        "tags": list(request.tags),
        "flavorRef": request.flavor_id,
        "networks": [{"uuid": request.network_id}] if request.network_id else "none",
    }
    if request.volume_size:
        source = {"source_type": "image", "uuid": request.image_id, "boot_index": 0}
        volume = {"destination_type": "volume", "volume_size": request.volume_size, "delete_on_termination": True}
        server["block_device_mapping_v2"] = [source | volume]
    else:
        server["imageRef"] = request.image_id
    # Never availability_zone "zone:host", which skips the filters.
    where = {"availability_zone": request.zone, "host": request.host, "hypervisor_hostname": request.node}
    server |= {name: value for name, value in where.items() if value}
    return {"server": server} | ({"os:scheduler_hints": dict(request.hints)} if request.hints else {})


def _status(body: ServerStatusBody) -> ServerStatus:
    return ServerStatus(
        body.id,
        body.name or "",
        body.tenant_id,
        body.status,
        body.tags,
        body.host or None,
        body.node or None,
        " ".join((body.fault.message or "").split()),
        tuple(volume.id for volume in body.volumes if volume.delete_on_termination),
    )


def _polls(seconds: float, stop: threading.Event | None = None, first: float = 0) -> Iterator[None]:
    """Yield after `first` seconds and then at growing intervals, until the time is up or `stop` is set."""
    deadline, interval, stop = time.monotonic() + seconds, first, stop or threading.Event()
    while True:
        stop.wait(max(0, min(interval, deadline - time.monotonic())))
        yield
        if stop.is_set() or time.monotonic() >= deadline:
            return
        interval = min(max(interval * 1.25, 0.2), 3)


def list_tagged(session: Session, *tags: str) -> list[ServerStatus]:
    """The servers of all projects that have all the tags."""
    bodies = session.list_all(
        "/servers/detail", "servers", list[ServerStatusBody], all_tenants="1", tags=",".join(tags)
    )
    return [server for server in map(_status, bodies) if set(tags) <= set(server.tags)]


def create(session: Session, admin: Session, request: CreateRequest) -> str:
    """Return the new server's id. After a failure, the request is sent again only if its server does not appear."""
    attempt = 0
    while True:
        try:
            body = request_body(request)
            reply = session.request("compute", "POST", "/servers", body, accept=(400, 403, 404, 409), repeatable=False)
        except CloudError as error:
            attempt += 1
            for _ in _polls(attempt / 2 if error.status in _NOT_PROCESSED else _SECONDS_TO_APPEAR):
                for server in list_tagged(admin, *request.tags):
                    if server.name == request.name:
                        return server.id
            if attempt == _ATTEMPTS:
                raise
            continue
        if reply.status >= 400:
            refusal = reply.error()
            raise DeclinedError(refusal.message, status=refusal.status, fault=refusal.fault, code=refusal.code)
        return reply.field("server", IdBody).id


def read_status(session: Session, server_id: str) -> ServerStatus | None:
    body = session.get_if_exists("compute", f"/servers/{segment(server_id)}", "server", ServerStatusBody)
    return _status(body) if body else None


def wait_until_built(session: Session, server_id: str, timeout: float, stop: threading.Event) -> ServerStatus | None:
    """Return the server once it is built or has failed, or when the wait ends. Return None if it was deleted."""
    server = None
    for _ in _polls(timeout, stop, first=0.25):
        server = read_status(session, server_id)
        if server is None or server.status not in ("BUILD", "UNKNOWN"):
            break
    # Nova saves the status first and the fault after it (set_vm_state_and_notify in scheduler/utils.py).
    for _ in _polls(_SECONDS_TO_APPEAR, stop):
        if server is None or server.status != "ERROR" or server.fault:
            break
        server = read_status(session, server_id)
    return server


def remove(session: Session, server_id: str, timeout: float, volumes: tuple[str, ...] = ()) -> None:
    """Delete a server, and return only when it and its boot volume are gone."""
    path = f"/servers/{segment(server_id)}"
    reply = session.request("compute", "DELETE", path, accept=(404, 409))
    if reply.status == 409:  # someone has locked it
        raise reply.error()
    volume_ids = set(volumes)
    for _ in _polls(timeout):
        if (server := read_status(session, server_id)) is None:
            break
        volume_ids.update(server.volumes)
        if server.status == "SOFT_DELETED":  # with reclaim_instance_interval, it would keep its room and quota
            session.request("compute", "POST", f"{path}/action", {"forceDelete": None}, accept=(404, 409))
    else:
        raise CloudError(f"it is still there {timeout:g} s after it was deleted")
    for volume in sorted(volume_ids):
        try:
            _wait_until_volume_is_gone(session, volume, timeout)
        except CloudError as error:
            raise CloudError(f"its volume {volume} is left, and must be deleted by hand: {error.message}") from error


def _wait_until_volume_is_gone(session: Session, volume: str, timeout: float) -> None:
    """Nova asks Cinder to delete the volume, and only logs it when that fails."""
    path = f"/volumes/{segment(volume)}"
    for _ in _polls(timeout):
        body = session.get_if_exists("block-storage", path, "volume", VolumeBody)
        if body is None:
            return
        if body.status in ("available", "error"):
            session.request("block-storage", "DELETE", path, accept=(400, 404))
    raise CloudError(f"it is still there after {timeout:g} s")
