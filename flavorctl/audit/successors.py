"""Tell whether a server can be resized to the successor of its flavor, and why not."""

from collections.abc import Hashable
from typing import NamedTuple

from flavorctl.audit.allowed_nodes import NO_OTHER_HOST, AllowedNodes
from flavorctl.catalog.successors import successor_in_service
from flavorctl.explain.promises import Promises
from flavorctl.model import Flavor, Server
from flavorctl.nova.resizing import may_use, resize_obstacle


class SuccessorVerdict(NamedTuple):
    name: str
    obstacle: str | None = None
    """Why the server must not be resized to it now. It is None if the resize would work."""
    waits_for_apply: bool = False


class Successors:
    """The operator chose the successor, so it may have fewer vCPUs, less RAM, other devices or another class."""

    def __init__(self, promises: Promises, allowed: AllowedNodes) -> None:
        self._promises, self._allowed = promises, allowed
        self._names = {
            name: successor
            for name in (*promises.catalog.flavors, *promises.catalog.new_names)
            if (successor := successor_in_service(promises.catalog, name))
        }
        self._choices: dict[Hashable, tuple[str | None, bool]] = {}

    def of(self, server: Server) -> SuccessorVerdict | None:
        """Return None if the server's flavor has no successor that is in service."""
        if (name := self._names.get(server.flavor.name)) is None:
            return None
        live, desired = self._promises.cloud.flavors.get(name), self._promises.desired.flavors.get(name)
        if desired is None:
            return SuccessorVerdict(name, "neither the catalog nor the cloud has that flavor")
        if obstacle := _obstacle(server, desired):
            return SuccessorVerdict(name, obstacle)
        if live is None or _obstacle(server, live):
            return SuccessorVerdict(name, "the catalog is not applied yet", waits_for_apply=True)
        return SuccessorVerdict(name, self._obstacle_among_hosts(server, live))

    def _obstacle_among_hosts(self, server: Server, flavor: Flavor) -> str | None:
        key = (flavor.name, self._allowed.request_key(server), self._allowed.of(server, flavor))
        if key not in self._choices:
            refused, nodes = self._allowed.choices(server, flavor)
            obstacle = None
            if refused:
                obstacle = f"Nova would refuse it: {refused}"
            elif not nodes:
                obstacle = "no host would take it with that flavor"
            elif not self._allowed.allows_every_choice(server, flavor):
                obstacle = "Nova could send it to a host that it must not use"
            self._choices[key] = obstacle, len(nodes) == 1
        obstacle, has_one_node = self._choices[key]
        is_stuck = has_one_node and self._allowed.lacks_another_host(server, flavor)
        return obstacle or (NO_OTHER_HOST if is_stuck else None)


def _obstacle(server: Server, flavor: Flavor) -> str | None:
    no_access = None if may_use(flavor, server.project) else "its project has no access to that flavor"
    return resize_obstacle(server, flavor) or no_access
