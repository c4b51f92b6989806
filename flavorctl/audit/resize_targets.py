"""Choose the flavors to which a server may be resized. None makes it smaller, or could lead it to a wrong host."""

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cached_property

from flavorctl.audit.allowed_nodes import AllowedNodes, devices_of
from flavorctl.catalog.other_services import owning_service
from flavorctl.explain.flavor_differences import SIZES
from flavorctl.explain.promises import Promises
from flavorctl.model import Flavor, Server
from flavorctl.nova.resizing import may_use, migration_obstacle, resize_obstacle
from flavorctl.phrases import listing


def definition(flavor: Flavor) -> Hashable:
    return flavor.name, *(getattr(flavor, size) for size in SIZES), frozenset(flavor.extra_specs.items())


def is_replaced(old: Flavor, live: Flavor) -> bool:
    """Nova refuses a resize to the same flavor unless that was replaced, which only a change of size proves."""
    return any(getattr(live, size) != getattr(old, size) for size in SIZES)


class ResizeTargets:
    """It caches its results, as thousands of servers share a few flavors."""

    def __init__(self, promises: Promises, allowed: AllowedNodes) -> None:
        self._promises, self._allowed = promises, allowed
        self._fitting: dict[Hashable, tuple[list[Flavor], dict[str, str]]] = {}
        self._closest: dict[Hashable, Flavor | None] = {}

    def obstacle(self, server: Server, flavor: Flavor) -> str | None:
        """Say why a server must not take a flavor of the cloud, whatever the hosts."""
        obstacles = (resize_obstacle(server, one) or _shrinking(server, one) for one in self._both_versions(flavor))
        return next(filter(None, obstacles), None)

    def suits(self, server: Server, flavor: Flavor) -> bool:
        usable = self._is_usable(server, flavor) and not self.obstacle(server, flavor)
        return usable and self._allowed.allows_every_choice(server, flavor)

    def closest(self, server: Server) -> Flavor | None:
        """Return the closest flavor of another name that suits a server."""
        key = (definition(server.flavor), self._allowed.request_key(server))
        if key not in self._closest:
            self._closest[key] = next(self._others(server), None)
        return self._closest[key]

    def in_one_resize(self, server: Server) -> Iterator[Flavor]:
        """Yield the flavors that suit a server: its own, if Nova would resize it to that, and then the closest."""
        own = self._offered.get(server.flavor.name)
        if own and is_replaced(server.flavor, own) and self.suits(server, own):
            yield own
        if self.closest(server):
            yield from self._others(server)

    def _others(self, server: Server) -> Iterator[Flavor]:
        for flavor in self._by_size(server)[0]:
            if self._is_usable(server, flavor) and self._allowed.allows_every_choice(server, flavor):
                yield flavor

    def why_no_other(self, server: Server) -> str:
        if obstacle := migration_obstacle(server):
            return obstacle
        fitting, obstacles = self._by_size(server)
        if any(self._is_usable(server, flavor) for flavor in fitting):
            return "the flavors that it could take have no host, or could lead it to a wrong one"
        names_by_obstacle: dict[str, list[str]] = {}
        for name, obstacle in obstacles.items():
            if self._is_usable(server, self._offered[name]):
                names_by_obstacle.setdefault(obstacle, []).append(name)
        reasons = (f"with {listing(names, 3)}, {obstacle}" for obstacle, names in names_by_obstacle.items())
        return "; ".join(reasons) or "its project may use no other flavor"

    def _by_size(self, server: Server) -> tuple[list[Flavor], dict[str, str]]:
        """Return the other flavors that have no obstacle, the closest first, and the obstacle of each of the rest."""
        old, key = server.flavor, (definition(server.flavor), server.volume_backed)
        if key not in self._fitting:
            others = [flavor for name, flavor in self._offered.items() if name != old.name]
            obstacles = {
                new.name: why for new in others if (why := self.obstacle(server, new) or self._upgrade(old, new))
            }
            fitting = [flavor for flavor in others if flavor.name not in obstacles]
            fitting.sort(key=lambda new: (devices_of(new).total(), new.ram, new.vcpus, abs(new.disk - old.disk)))
            self._fitting[key] = fitting, obstacles
        return self._fitting[key]

    def _upgrade(self, old: Flavor, new: Flavor) -> str | None:
        """A resize must not be a way onto scarce hardware that the server had no claim to."""
        if gained := devices_of(new).keys() - devices_of(old).keys():
            return f"it would take a device that it does not have ({listing(gained)})"
        classes = set(self._promises.classes_of(new)) - set(self._promises.classes_of(old))
        if exclusive := [name for name in classes if self._promises.catalog.node_classes[name].exclusive]:
            return f"it would be let into the exclusive class {listing(exclusive)}"
        return None

    def _both_versions(self, flavor: Flavor) -> tuple[Flavor, Flavor]:
        """The flavor as the cloud has it and as the catalog wants it, since an apply may precede the resize."""
        return flavor, self._promises.desired.flavors[flavor.name]

    def _is_usable(self, server: Server, flavor: Flavor) -> bool:
        return all(may_use(version, server.project) for version in self._both_versions(flavor))

    @cached_property
    def _offered(self) -> dict[str, Flavor]:
        retired = {name for name, declared in self._promises.catalog.flavors.items() if declared.retired}
        flavors = sorted(self._promises.cloud.flavors.items())
        # Blazar deletes the servers of a reservation's flavor when the lease ends.
        return {name: flavor for name, flavor in flavors if name not in retired and not owning_service(flavor)}


def _shrinking(server: Server, new: Flavor) -> str | None:
    """Nova would carry these resizes out. It refuses to shrink a disk, which `resize_obstacle` says."""
    old = server.flavor
    for size, less in (("vcpus", "fewer vCPUs"), ("ram", "less RAM"), ("swap", "less swap")):
        if getattr(new, size) < getattr(old, size):
            return f"a resize would leave it {less}"
    lost: Counter[str] = devices_of(old) - devices_of(new)
    return f"a resize would take away a device ({listing(lost)})" if lost else None
