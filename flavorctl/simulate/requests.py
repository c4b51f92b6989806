"""What the simulator is asked to place: a new server, or one that moves."""

from collections import Counter
from dataclasses import dataclass

from flavorctl.model import Server, ServerGroup
from flavorctl.nova.request import BootRequest, MoveKind, ResourceRequest

__all__ = ["MoveKind", "PreparedRequest", "Request"]


@dataclass(frozen=True, slots=True)
class Request:
    boot: BootRequest
    """Its `group` hint names the server group. For a resize, it has the new flavor."""
    server: Server | None = None
    """The server that moves, or None for a boot."""
    how: MoveKind | None = None
    """With a server, None asks only what the scheduler asks of every kind of move."""


@dataclass(frozen=True, slots=True)
class PreparedRequest:
    """A request with what the scheduler looks up before it judges any host. It holds until the next change."""

    boot: BootRequest
    server: Server | None
    how: MoveKind | None
    resources: ResourceRequest
    group: ServerGroup | None
    members_by_host: Counter[str]
    """How many of the group's members each host has. A server that moves counts on its source."""
