"""Read the servers with all that it takes to simulate their moves. No request here is for a single server."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from flavorctl.cloud.bodies import MigrationBody, ServerBody, ServerImageBody
from flavorctl.cloud.down_cells import down_cell_error
from flavorctl.cloud.images import properties_at_boot, read_image_properties
from flavorctl.cloud.placement import read_allocations
from flavorctl.cloud.servers import list_servers, read_server_groups, read_servers, server_of
from flavorctl.cloud.session import Session
from flavorctl.errors import CloudError
from flavorctl.model import MOVING_STATUSES, Cloud, MoveUnderWay, Node, Server, ServerGroup

# The statuses of a migration that is under way or waits to be confirmed. The listing takes one at a time.
_MIGRATION_STATUSES = [
    "queued",
    "accepted",
    "preparing",
    "running",
    "pre-migrating",
    "migrating",
    "post-migrating",
    "finished",
    "confirming",
    "reverting",
]
# Stats.io_workload counts the servers with these tasks, and those that are being built.
_IO_TASKS = frozenset(
    ["resize_migrating", "rebuilding", "resize_prep", "image_snapshot", "image_backup", "rescuing", "unshelving"]
)


def with_servers(session: Session, cloud: Cloud, for_moves: bool, *, allow_down_cells: bool = False) -> Cloud:
    """The cloud with the servers of all projects.

    `for_moves` adds the server groups and the servers' images, migrations and, if usage was read, allocations. Only
    then can `allow_down_cells` keep a cell that is down from being an error.
    """
    if not for_moves:
        return replace(cloud, servers=read_servers(session))
    listed = list_servers(session)
    bodies = [body for body in listed if not body.is_in_down_cell]
    unreachable = frozenset(body.id for body in listed if body.is_in_down_cell)
    if unreachable and not allow_down_cells:
        raise down_cell_error("server", unreachable)
    cloud = replace(cloud, servers_in_down_cells=unreachable)
    groups, images, allocations, migrations = session.in_parallel(
        lambda: _read_groups(session, cloud.has_down_cell),
        lambda: read_image_properties(session, {body.image.id for body in bodies if body.image}),
        lambda: read_allocations(session, cloud.nodes),
        lambda: _read_migrations(session, bodies),
    )

    def completed(body: ServerBody) -> Server:
        server = server_of(body)
        details: dict[str, Any] = {
            "allocations": allocations.get((server.id, server.node or "")),
            "migration": migrations.get(server.id),
        }
        if isinstance(image := body.image, ServerImageBody):
            properties = properties_at_boot(image.id, image.properties, images.get(image.id), server.flavor)
            details |= {"image_properties": properties, "image_in_glance": image.id in images}
        return replace(server, **details)

    servers = tuple(map(completed, bodies))
    nodes = _with_io_operations(cloud.nodes, servers)
    return replace(cloud, nodes=nodes, servers=servers, server_groups=groups)


def _read_groups(session: Session, a_cell_is_down: bool) -> tuple[ServerGroup, ...] | None:
    """The listing fails as a whole if one group has a member in a cell that is down (_get_not_deleted)."""
    try:
        return read_server_groups(session)
    except CloudError as error:
        if a_cell_is_down and error.status == 500:
            return None
        raise


def _read_migrations(session: Session, servers: Collection[ServerBody]) -> Mapping[str, MoveUnderWay]:
    """Return the moves under way by their servers' ids. An evacuation shows as a rebuild.

    Records of moves that broke off can stay unfinished for good, so only a server's status says that it is moving.
    """
    statuses = {body.id: body.status for body in servers if body.status in (*MOVING_STATUSES, "REBUILD")}
    if not statuses:
        return {}
    by_status = session.map(partial(_list_migrations, session), _MIGRATION_STATUSES)
    records = [body for listed in by_status for body in listed]
    return {
        body.instance_uuid: MoveUnderWay(body.source_compute, body.dest_compute)
        for body in sorted(records, key=lambda body: body.created_at)
        if body.instance_uuid in statuses
        and (statuses[body.instance_uuid] == "REBUILD") == (body.migration_type == "evacuation")
    }


def _list_migrations(session: Session, status: str) -> list[MigrationBody]:
    """A policy or a cell that is down can keep the records from us. They only add the hosts to what a status says."""
    try:
        return session.list_all("/os-migrations", "migrations", list[MigrationBody], status=status)
    except CloudError as error:
        if error.status in (403, 500):
            return []
        raise


def _with_io_operations(nodes: Collection[Node], servers: Collection[Server]) -> tuple[Node, ...]:
    """No API shows a node's count, so it is estimated from the states of its servers."""
    busy = Counter(server.node for server in servers if server.status == "BUILD" or server.task_state in _IO_TASKS)
    return tuple(
        replace(node, usage=replace(node.usage, num_io_ops=busy[node.root.name])) if node.usage else node
        for node in nodes
    )
