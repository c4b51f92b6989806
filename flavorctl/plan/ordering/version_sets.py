"""Sets of the versions of all flavors.

A set is an int with one bit for each version, so that one operation answers a question for every flavor at once. The
versions of a flavor are next to each other, and after them comes a spare bit that is in no set.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import TypeVar

from flavorctl.model import Flavor
from flavorctl.nova.scheduler.node_index import union
from flavorctl.plan.ordering.flavor_versions import FlavorSteps

Key = TypeVar("Key", bound=Hashable)


def positions(bits: int) -> Iterator[int]:
    """Of the bits that are set, from the highest down."""
    while bits:
        yield (position := bits.bit_length() - 1)
        bits ^= 1 << position


class Versions:
    def __init__(self, routes: Sequence[FlavorSteps]) -> None:
        self.routes = routes
        self.definitions: list[Flavor | None] = []
        """By position. A spare bit has None, as a deleted flavor does."""
        self.start: dict[FlavorSteps, int] = {}
        self._route_at: list[FlavorSteps] = []
        self._links: defaultdict[int, int] = defaultdict(int)
        """By distance: the versions that are one request before the version so many positions further on."""
        for route in routes:
            self.start[route] = start = len(self.definitions)
            self.definitions += [*route.versions, None]
            self._route_at += [route] * (len(route.versions) + 1)
            for number, following in enumerate(route.following):
                for other in following:
                    self._links[other - number] |= 1 << start + number
        self.old = union(1 << start for start in self.start.values())
        self.new = union(1 << start + route.last for route, start in self.start.items())
        self._spare = union(1 << start + len(route.versions) for route, start in self.start.items())
        self.all = self._spare - self.old

    def of(self, route: FlavorSteps) -> int:
        return (1 << len(route.versions)) - 1 << self.start[route]

    def routes_in(self, versions: int) -> list[FlavorSteps]:
        """The flavors that have one of these versions."""
        return [self._route_at[spare] for spare in positions(self._spare & (self.all + versions))][::-1]

    def routes_without(self, versions: int) -> list[FlavorSteps]:
        return [self._route_at[spare] for spare in positions(self._spare & ~(self.all + versions))][::-1]

    def has_every_flavor(self, versions: int) -> bool:
        # Adding a flavor's versions to a row of ones carries into its spare bit, unless there are none.
        return self._spare & (self.all + versions) == self._spare

    def with_old_in(self, versions: int) -> int:
        """All versions of the flavors whose old version is among these."""
        return self.all & ~(self.all + (versions & self.old))  # adding one to a row of ones clears the row

    def with_new_in(self, versions: int) -> int:
        """All versions of the flavors whose new version is among these."""
        new = versions & self.new
        return self.with_old_in(new & self.old | (new & ~self.old) >> 1)

    def grouped(self, key: Callable[[FlavorSteps, Flavor], Key]) -> Mapping[Key, int]:
        """The versions that exist, by what `key` makes of them."""
        groups: defaultdict[Key, int] = defaultdict(int)
        for position, version in enumerate(self.definitions):
            if version:
                groups[key(self._route_at[position], version)] |= 1 << position
        return dict(groups)

    def reachable_from(self, versions: int, safe: int) -> int:
        """These versions, and those that their flavors can get to by way of safe ones."""
        links = self._links.items()
        while fresh := safe & ~versions and safe & ~versions & union(_moved(versions & at, by) for by, at in links):
            versions |= fresh
        return versions

    def leading_to(self, versions: int, safe: int) -> int:
        """These versions, and the safe ones from which their flavors can get to them by way of safe ones."""
        links = self._links.items()
        while fresh := safe & ~versions and safe & ~versions & union(_moved(versions, -by) & at for by, at in links):
            versions |= fresh
        return versions


def _moved(versions: int, distance: int) -> int:
    return versions << distance if distance > 0 else versions >> -distance
