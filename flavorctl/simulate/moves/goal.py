"""What a plan of moves is to achieve, and what it must keep to."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from flavorctl.model import Flavor, Server
from flavorctl.simulate.requests import Request


def _any_node(server: Server) -> None:
    return None


def _no_flavors(server: Server) -> Iterable[Flavor]:
    return ()


@dataclass(frozen=True)
class Goal:
    leaving: Sequence[str] = ()
    """The ids of the servers that must leave their nodes. Any other server is a bystander, and may make room."""
    closed_hosts: frozenset[str] = frozenset()
    """The hosts that may receive no server. To drain them, also list their servers in `leaving`."""
    reopening_hosts: frozenset[str] = frozenset()
    """The closed hosts that are not being drained. No server with local disks is evacuated from them."""
    room_for: Request | None = None
    """A boot, in no server group, of which `count` must fit at the end."""
    count: int = 0
    allowed_nodes: Callable[[Server], frozenset[str] | None] = _any_node
    """The names of the nodes to which a server may be sent, or None for all. It binds bystanders too.

    For a resize, it is given the server with its new flavor. Servers that are alike should share one set.
    """
    resize_flavors: Callable[[Server], Iterable[Flavor]] = _no_flavors
    """The flavors that a leaving server may take if no migration helps, the best first. A bystander keeps its own."""
