"""Choose the flavors to which a server may be resized. None makes it smaller, or could lead it to a wrong host."""

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cached_property

from flavorctl.audit.allowed_nodes import NO_OTHER_HOST, AllowedNodes, devices_of
from flavorctl.audit.successors import Successors, SuccessorVerdict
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
        self.successors = Successors(promises, allowed)
        self._orders: dict[tuple[str, ...], list[Flavor]] = {}
        self._obstacles: dict[Hashable, str | None] = {}
        self._reasons: dict[Hashable, str] = {}
        self._closest: dict[Hashable, Flavor | None] = {}

    def obstacle(self, server: Server, flavor: Flavor) -> str | None:
        """Say why a server must not take a flavor of the cloud, whatever the hosts."""
        obstacles = (resize_obstacle(server, one) or shrinking(server, one) for one in self._both_versions(flavor))
        return next(filter(None, obstacles), None)

    def suits(self, server: Server, flavor: Flavor) -> bool:
        usable = self._is_usable(server, flavor) and not self.obstacle(server, flavor)
        return usable and self._allowed.allows_every_choice(server, flavor)

    def closest(self, server: Server) -> Flavor | None:
        """Return the closest flavor of another name that suits a server and leaves Nova a host to resize it on."""
        flavor = self._closest_from_any_host(server)
        if flavor and self.lacks_another_host(server, flavor):
            return next((other for other in self._others(server) if not self.lacks_another_host(server, other)), None)
        return flavor

    def lacks_another_host(self, server: Server, flavor: Flavor) -> bool:
        return self._allowed.lacks_another_host(server, flavor)

    def _closest_from_any_host(self, server: Server) -> Flavor | None:
        key = (definition(server.flavor), self._allowed.request_key(server))
        if key not in self._closest:
            self._closest[key] = next(self._others(server), None)
        return self._closest[key]

    def in_one_resize(self, server: Server) -> Iterator[Flavor]:
        """Yield the flavors that suit a server: its successor, its own if Nova would resize it to that, the closest."""
        yield from self.as_successor(server)
        own = self._offered.get(server.flavor.name)
        if own and is_replaced(server.flavor, own) and self.suits(server, own):
            yield own
        if self._closest_from_any_host(server):
            yield from self._others(server)

    def as_successor(self, server: Server) -> Iterator[Flavor]:
        """Yield the successor of a server's flavor, if a plan of moves may resize the server to that."""
        if (successor := self.successors.of(server)) and not self.why_not_in_a_plan(server, successor):
            yield self._promises.cloud.flavors[successor.name]

    def why_not_in_a_plan(self, server: Server, successor: SuccessorVerdict) -> str | None:
        """A plan's moves are run as a whole, so none of them may make a server smaller, even for its successor."""
        return successor.obstacle or self.obstacle(server, self._promises.cloud.flavors[successor.name])

    def why_no_other(self, server: Server) -> str:
        if (flavor := self._closest_from_any_host(server)) and self.lacks_another_host(server, flavor):
            return f"with {flavor.name}, {NO_OTHER_HOST}"
        key = (definition(server.flavor), server.volume_backed, server.project)
        if key not in self._reasons:
            self._reasons[key] = migration_obstacle(server) or self._obstacles_in_words(server)
        return self._reasons[key]

    def _obstacles_in_words(self, server: Server) -> str:
        names_by_obstacle: dict[str, list[str]] = {}
        for flavor in self._offered.values():
            if flavor.name != server.flavor.name and self._is_usable(server, flavor):
                if (obstacle := self._obstacle_to_a_change(server, flavor)) is None:
                    return "the flavors that it could take have no host, or could lead it to a wrong one"
                names_by_obstacle.setdefault(obstacle, []).append(flavor.name)
        reasons = (f"with {listing(names, 3)}, {obstacle}" for obstacle, names in names_by_obstacle.items())
        return "; ".join(reasons) or "its project may use no other flavor"

    def _others(self, server: Server) -> Iterator[Flavor]:
        old = server.flavor
        for new in self._closest_first(self._promises.classes_of(old)):
            # Comparing sizes first spares most flavors the slower checks.
            is_candidate = new.vcpus >= old.vcpus and new.ram >= old.ram and new.name != old.name
            if (
                is_candidate
                and self._is_usable(server, new)
                and not self._obstacle_to_a_change(server, new)
                and self._allowed.allows_every_choice(server, new)
            ):
                yield new

    def _closest_first(self, classes: tuple[str, ...]) -> list[Flavor]:
        """The flavors of the same classes come first, and then the smallest, as none may be smaller than the old."""

        def distance(flavor: Flavor) -> tuple[int, ...]:
            has_other_classes = self._promises.classes_of(flavor) != classes
            return has_other_classes, devices_of(flavor).total(), flavor.ram, flavor.vcpus, flavor.disk

        if classes not in self._orders:
            self._orders[classes] = sorted(self._offered.values(), key=distance)
        return self._orders[classes]

    def _obstacle_to_a_change(self, server: Server, new: Flavor) -> str | None:
        key = (definition(server.flavor), server.volume_backed, new.name)
        if key not in self._obstacles:
            self._obstacles[key] = self.obstacle(server, new) or self._upgrade(server.flavor, new)
        return self._obstacles[key]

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
        is_retired = self._promises.catalog.is_retired
        flavors = sorted(self._promises.cloud.flavors.items())
        # Blazar deletes the servers of a reservation's flavor when the lease ends.
        return {name: flavor for name, flavor in flavors if not is_retired(name) and not owning_service(flavor)}


def shrinking(server: Server, new: Flavor) -> str | None:
    """Nova would carry these resizes out. It refuses to shrink a disk, which `resize_obstacle` says."""
    old = server.flavor
    for size, less in (("vcpus", "fewer vCPUs"), ("ram", "less RAM"), ("swap", "less swap")):
        if getattr(new, size) < getattr(old, size):
            return f"a resize would leave it {less}"
    lost: Counter[str] = devices_of(old) - devices_of(new)
    return f"a resize would take away a device ({listing(lost)})" if lost else None
