"""Say why a server cannot be moved or counted now, and what an answer must assume about servers."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from flavorctl.model import (
    IMAGE_PROPERTIES_MICROVERSION,
    MOVING_STATUSES,
    PINNED_ZONE_MICROVERSION,
    SERVER_HINTS_MICROVERSION,
    Cloud,
    Node,
    Server,
)
from flavorctl.nova.releases import version_tuple
from flavorctl.nova.request import BootRequest, resource_request
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.phrases import count, listing
from flavorctl.simulate.quotas import quota_amounts

if TYPE_CHECKING:
    from flavorctl.simulate.requests import MoveKind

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
_NOT_SAVED = "the snapshot does not hold that"
_FILTERS_THAT_READ_HINTS = {"SameHostFilter", "DifferentHostFilter", "JsonFilter", "SimpleCIDRAffinityFilter"}


def is_moving(server: Server) -> bool:
    return server.migration is not None or server.status in MOVING_STATUSES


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
        "in a cell that is down, and left out": list(cloud.servers_in_down_cells),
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


def with_quota_use(cloud: Cloud, projects: Collection[str], config: SchedulerConfig) -> Cloud:
    """Count from their servers what the projects use of their quotas, where an old snapshot lacks Nova's count.

    A server on no host counts for Nova's own quotas, but holds nothing in Placement, which unified limits go by.
    """
    used = {project: Counter[str]() for project in projects if project not in cloud.quotas.used}
    for server in cloud.servers or ():
        if server.project in used:
            boot = BootRequest(server.flavor, volume_backed=server.volume_backed)
            amounts = quota_amounts(server.flavor, resource_request(boot, config))
            used[server.project].update(
                {name: amount for name, amount in amounts.items() if server.host or not name.startswith("class:")}
            )
    return replace(cloud, quotas=replace(cloud.quotas, used={**cloud.quotas.used, **used}))


def assumptions_about(
    servers: Collection[Server], cloud: Cloud, config: SchedulerConfig, *, kept_in_zones: bool = False
) -> list[str]:
    """Say what the API or an old snapshot hides of the servers that an answer moves or explains.

    `kept_in_zones` says that the answer takes a server for bound to its zone, where the API does not tell.
    """

    def predates(microversion: str) -> bool:
        return bool(cloud.microversion) and version_tuple(cloud.microversion) < version_tuple(microversion)

    def why_hidden(microversion: str) -> str:
        return f"Nova shows that only from microversion {microversion}" if predates(microversion) else _NOT_SAVED

    notes = []

    def assume(concerned: list[Server], assumption: str, reason: str) -> None:
        if concerned:
            ids = listing((server.id for server in concerned), 3)
            subject = "the server" if len(servers) == 1 else f"{count(len(concerned), 'server')} ({ids})"
            notes.append(f"{assumption.format(subject)}: {reason}")

    if predates(PINNED_ZONE_MICROVERSION) and any(each.availability_zone for each in cloud.aggregates.values()):
        on_hosts = [server for server in servers if server.host and not server.zone]
        assumption = (
            "only the present zone is taken to be open to {}" if kept_in_zones else "any zone is taken to be open to {}"
        )
        assume(on_hosts, assumption, why_hidden(PINNED_ZONE_MICROVERSION))
    if not (config.declared and _FILTERS_THAT_READ_HINTS.isdisjoint(config.enabled_filters)):
        without_hints = [server for server in servers if server.hints is None]
        assume(without_hints, "no hint but a server group is assumed for {}", why_hidden(SERVER_HINTS_MICROVERSION))
    if cloud.server_groups is None:
        reason = "Nova cannot list the groups while a cell is down" if cloud.has_down_cell else _NOT_SAVED
        assume(list(servers), "no server group is assumed for {}", reason)

    by_image: dict[tuple[str, str], list[Server]] = {}
    for server in servers:
        if about_image := _image_assumption(server, predates(IMAGE_PROPERTIES_MICROVERSION)):
            by_image.setdefault(about_image, []).append(server)
    for (text, reason), concerned in sorted(by_image.items()):
        assume(concerned, text, reason)
    return notes


def _image_assumption(server: Server, only_glance_shows_images: bool) -> tuple[str, str] | None:
    """Return what is assumed, with a gap for the servers, and why."""
    not_in_glance = "it was deleted, or Glance could not be read"
    if server.image_properties is None:
        reason = _NOT_SAVED if server.image_in_glance else not_in_glance
        return (
            "the image of {} is taken to ask for nothing",
            "Nova does not show the image of a boot volume" if server.volume_backed else reason,
        )
    if not server.image_in_glance:
        return "the image of {} is taken to ask for no traits", not_in_glance
    if only_glance_shows_images:
        reason = f"Nova shows its own copy only from microversion {IMAGE_PROPERTIES_MICROVERSION}"
        return "the image of {} is taken to have had at the boot the properties that it has now", reason
    return None
