"""Hold a set of versions of all flavors in one int, so that one operation answers a question for every flavor.

Each version has one bit. The versions of a flavor are next to each other, with the old one lowest. Above them is a
carry bit, which belongs to no set. With a flavor a of three versions and a flavor b of one:

    bit        5      4    3      2    1    0
    meaning    carry  b0   carry  a2   a1   a0
    `all`      0      1    0      1    1    1

Adding any set to `all` overflows into a flavor's carry bit exactly if the set has one of that flavor's versions. So a
single addition tells which flavors have a version in the set.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar

from flavorctl.model import Flavor
from flavorctl.nova.scheduler.node_index import union
from flavorctl.plan.ordering.flavor_versions import FlavorVersions

VersionSet = int

Key = TypeVar("Key", bound=Hashable)


def bit_positions(bits: int) -> Iterator[int]:
    """Yield the positions of the bits that are set, from the highest down."""
    while bits:
        yield (position := bits.bit_length() - 1)
        bits ^= 1 << position


class VersionIndex:
    """Gives each version of each flavor its bit."""

    def __init__(self, flavors: Sequence[FlavorVersions]) -> None:
        self.flavors = flavors
        self.definitions: list[Flavor | None] = []
        """The version at each position. A carry bit has None, as a deleted flavor does."""
        self._first_position: dict[FlavorVersions, int] = {}
        self._flavor_at: list[FlavorVersions] = []
        self._with_successor_at: defaultdict[int, VersionSet] = defaultdict(int)
        """For each distance, the versions that have a successor that many positions higher."""
        for flavor in flavors:
            self._first_position[flavor] = len(self.definitions)
            self.definitions += [*flavor.versions, None]
            self._flavor_at += [flavor] * (len(flavor.versions) + 1)
            for number, successors in enumerate(flavor.successors):
                for successor in successors:
                    self._with_successor_at[successor - number] |= self.only(flavor, number)
        self.old: VersionSet = union(self.only(flavor, 0) for flavor in flavors)
        self.new: VersionSet = union(self.only(flavor, flavor.new_number) for flavor in flavors)
        self._carry_bits = union(self.only(flavor, len(flavor.versions)) for flavor in flavors)
        self.all: VersionSet = self._carry_bits - self.old

    def only(self, flavor: FlavorVersions, number: int) -> VersionSet:
        """Return the set that holds this one version."""
        return 1 << (self._first_position[flavor] + number)

    def all_of(self, flavor: FlavorVersions) -> VersionSet:
        return ((1 << len(flavor.versions)) - 1) << self._first_position[flavor]

    def numbers_in(self, versions: VersionSet, flavor: FlavorVersions) -> set[int]:
        """Return the numbers of one flavor's versions in a set."""
        return set(bit_positions((versions & self.all_of(flavor)) >> self._first_position[flavor]))

    def flavors_in(self, versions: VersionSet) -> list[FlavorVersions]:
        """Return the flavors that have a version in the set."""
        return self._flavors_of(self._carry_bits & (self.all + versions))

    def flavors_missing_from(self, versions: VersionSet) -> list[FlavorVersions]:
        return self._flavors_of(self._carry_bits & ~(self.all + versions))

    def _flavors_of(self, carry_bits: int) -> list[FlavorVersions]:
        return [self._flavor_at[position] for position in bit_positions(carry_bits)][::-1]

    def has_every_flavor(self, versions: VersionSet) -> bool:
        return self._carry_bits & (self.all + versions) == self._carry_bits

    def flavors_with_old_in(self, versions: VersionSet) -> VersionSet:
        """Return all versions of the flavors whose old version is in the set."""
        # The old version is a flavor's lowest bit, so adding it to `all` clears all bits of that flavor.
        return self.all & ~(self.all + (versions & self.old))

    def flavors_with_new_in(self, versions: VersionSet) -> VersionSet:
        """Return all versions of the flavors whose new version is in the set."""
        new = versions & self.new
        # A flavor's new version is either its old one, or one position above it.
        return self.flavors_with_old_in((new & self.old) | (new & ~self.old) >> 1)

    def grouped_by(self, key: Callable[[FlavorVersions, Flavor], Key]) -> dict[Key, VersionSet]:
        """Group the versions by a key. Versions in which the flavor is deleted are left out."""
        groups: defaultdict[Key, VersionSet] = defaultdict(int)
        for position, version in enumerate(self.definitions):
            if version:
                groups[key(self._flavor_at[position], version)] |= 1 << position
        return dict(groups)

    def reachable_from(self, versions: VersionSet, safe: VersionSet) -> VersionSet:
        """Return these versions, and all that their flavors can get to from them through safe versions."""
        while candidates := safe & ~versions:
            links = self._with_successor_at.items()
            found = candidates & union(_shifted(versions & sources, distance) for distance, sources in links)
            if not found:
                break
            versions |= found
        return versions

    def leading_to(self, versions: VersionSet, safe: VersionSet) -> VersionSet:
        """Return these versions, and all safe ones from which their flavors can get to them through safe versions."""
        while candidates := safe & ~versions:
            links = self._with_successor_at.items()
            found = candidates & union(_shifted(versions, -distance) & sources for distance, sources in links)
            if not found:
                break
            versions |= found
        return versions


def _shifted(versions: VersionSet, distance: int) -> VersionSet:
    return versions << distance if distance > 0 else versions >> -distance
