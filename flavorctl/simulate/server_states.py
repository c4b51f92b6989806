"""Say why a server cannot be moved or counted now, and what an answer must assume about servers."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from flavorctl.model import PINNED_ZONE_MICROVERSION, SERVER_HINTS_MICROVERSION, Cloud, Node, Server
from flavorctl.nova.releases import version_tuple
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.phrases import count, listing

if TYPE_CHECKING:
    from flavorctl.simulate.requests import MoveKind

_MOVING_STATUSES = ("MIGRATING", "RESIZE", "VERIFY_RESIZE", "REVERT_RESIZE")
_SHELVED_STATUSES = ("SHELVED", "SHELVED_OFFLOADED")
# The statuses that the vm_states of check_instance_state show as, on API.live_migrate, API.resize and API.evacuate.
# Only an evacuation starts while a server has a task, such as a reboot.
_ALLOWED_STATUSES = {
    "live": ("ACTIVE", "PAUSED"),
    "cold": ("ACTIVE", "SHUTOFF"),
    "resize": ("ACTIVE", "SHUTOFF"),
    "evacuate": ("ACTIVE", "SHUTOFF", "ERROR", "REBOOT", "HARD_REBOOT", "PASSWORD", "REBUILD"),
}
_STATUS_RULES = {
    "live": "live-migrates only a server that is ACTIVE or PAUSED",
    "cold": "cold-migrates only a server that is ACTIVE or SHUTOFF",
    "resize": "resizes only a server that is ACTIVE or SHUTOFF",
    "evacuate": "evacuates only a server that is ACTIVE, SHUTOFF or in ERROR",
}
_FILTERS_THAT_READ_HINTS = {"SameHostFilter", "DifferentHostFilter", "JsonFilter", "SimpleCIDRAffinityFilter"}


def is_moving(server: Server) -> bool:
    return server.migration is not None or server.status in _MOVING_STATUSES


def is_shelved(server: Server) -> bool:
    return server.status in _SHELVED_STATUSES


def unusual_state(server: Server) -> str | None:
    """Say that a server is in the middle of a move, shelved or on no host. No kind of move can start then."""
    if is_moving(server):
        move = server.migration
        route = f" from {move.source} to {move.destination}" if move and move.source and move.destination else ""
        if server.status == "VERIFY_RESIZE":
            return f"it is in the middle of a move{route}, which waits to be confirmed or reverted"
        return f"it is in the middle of a move{route}"
    if is_shelved(server):
        return f"it is shelved, and still takes room on {server.host}" if server.host else "it is shelved, on no host"
    if not server.host:
        return "it is still being scheduled" if server.status == "BUILD" else f"it is {server.status}, on no host"
    return None


def why_not_movable(server: Server, how: "MoveKind", source: Node | None) -> str | None:
    """Say why Nova would not start such a move now. `source` is the server's node, or None if Nova does not list it.

    This judges only the states of the server and its host. An evacuation assumes that the host is down.
    """
    if state := unusual_state(server):
        return state
    if server.task_state and how != "evacuate":
        return f"it is busy with the task {server.task_state}"
    if server.status not in _ALLOWED_STATUSES[how]:
        return f"it is {server.status}, and Nova {_STATUS_RULES[how]}"
    if how == "evacuate":
        return None
    if source is None:
        return f"Nova does not list its node {server.node}"
    return None if source.up else f"its host {server.host} is down, so it can only be evacuated"


def notes_on_servers(cloud: Cloud) -> list[str]:
    """Name the servers whose room an answer counts in an unusual way, or not at all."""
    servers, nodes = cloud.servers or (), {node.root.name for node in cloud.nodes}
    kinds = {
        "in the middle of a move, which holds room on both hosts until it ends": [
            server.id for server in servers if is_moving(server)
        ],
        "shelved, and in need of room again if unshelved": [
            server.id for server in servers if is_shelved(server) and not server.host
        ],
        "shelved, but not yet taken off the host": [
            server.id for server in servers if is_shelved(server) and server.host
        ],
        "on a node that Nova does not list": [
            server.id for server in servers if server.host and server.node and server.node not in nodes
        ],
    }
    return [
        f"{count(len(ids), 'server is', 'servers are')} {kind}: {listing(ids, 3)}" for kind, ids in kinds.items() if ids
    ]


def assumptions_about(servers: Collection[Server], cloud: Cloud, config: SchedulerConfig) -> list[str]:
    """Say what the API or an old snapshot hides of the servers that an answer moves or explains."""
    return list(_assumptions(servers, cloud, config)) if servers else []


def _assumptions(servers: Collection[Server], cloud: Cloud, config: SchedulerConfig) -> Iterator[str]:
    def named(some: list[Server]) -> str:
        return "the server" if len(servers) == 1 else f"{count(len(some), 'server')} ({listing(_ids(some), 3)})"

    def why_hidden(microversion: str) -> str:
        if cloud.microversion and version_tuple(cloud.microversion) < version_tuple(microversion):
            return f"Nova shows that only from microversion {microversion}"
        return "the snapshot does not hold that"

    has_zones = any(aggregate.availability_zone for aggregate in cloud.aggregates.values())
    if has_zones and cloud.microversion and version_tuple(cloud.microversion) < version_tuple(PINNED_ZONE_MICROVERSION):
        yield f"no server is taken to be bound to a zone: {why_hidden(PINNED_ZONE_MICROVERSION)}"
    reads_hints = not (config.declared and _FILTERS_THAT_READ_HINTS.isdisjoint(config.enabled_filters))
    if reads_hints and (some := [server for server in servers if server.hints is None]):
        reason = why_hidden(SERVER_HINTS_MICROVERSION)
        yield f"no scheduler hint but the server group is assumed for {named(some)}: {reason}"
    if cloud.server_groups is None:
        yield "no server is taken to be in a server group, as the groups were not read"
    unknown_images = [server for server in servers if server.image_properties is None]
    if some := [server for server in unknown_images if server.volume_backed]:
        yield f"the image of {named(some)} is taken to ask for nothing: Nova does not show that of a boot volume"
    if some := [server for server in unknown_images if not server.volume_backed]:
        yield f"the image of {named(some)} is taken to ask for nothing, as its properties could not be read"


def _ids(servers: Collection[Server]) -> list[str]:
    return [server.id for server in servers]
