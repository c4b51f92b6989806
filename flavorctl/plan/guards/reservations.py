"""Find what reserves hosts for some flavors or projects before a change, and which of the hosts stay reserved after it.

The catalog cannot say what was reserved, since the line that reserved a host may be the very one that is missing. So
this module reads the cloud's own records: isolated aggregates, tenant keys, forbidden traits and negative matches.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from flavorctl.access import (
    exclusive_hosts,
    hosts_where,
    hosts_with_metadata,
    hosts_with_trait,
    is_isolated,
    is_reserved_for_projects,
    isolating_traits_by_host,
)
from flavorctl.catalog.declared import ClassDefinition
from flavorctl.catalog.nodes import class_hosts
from flavorctl.catalog.pinning import DEFAULT_CLASS_KEY, TRAIT_PREFIX
from flavorctl.model import Aggregate, Cloud
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, trait_key, trait_of
from flavorctl.nova.operators import alternatives, excluded_value, matches
from flavorctl.plan.declarations import Declarations


@dataclass(frozen=True, slots=True)
class Reservation:
    kind: Literal["isolation", "exclusion", "exclusive class", "projects"]
    """An exclusion is a trait that flavors forbid, or a metadata value that their aggregate match leaves out. It
    reserves its hosts only if no flavor that is meant for other hosts reaches them, which openings.py checks."""
    source: str
    """Names what reserves the hosts, for a message: "the aggregate gpu"."""
    hosts: frozenset[str]
    still_reserved: frozenset[str]
    """All hosts that are reserved in this manner after the change. They need not be among `hosts`."""
    node_class: ClassDefinition | None = field(default=None, hash=False)
    """The class of the catalog that the reservation belongs to. Its hardware cannot be hashed."""
    made_by_a_class: bool = False
    """This is true even if that class has left the catalog."""
    aggregate: str | None = None

    @property
    def kept_hosts(self) -> frozenset[str]:
        return self.hosts & self.still_reserved

    @property
    def released_hosts(self) -> frozenset[str]:
        return self.hosts - self.still_reserved


def find_reservations(declarations: Declarations, before: Cloud, after: Cloud) -> list[Reservation]:
    """The order matters: a host that loses several reservations is reported under the first."""
    finder = _ReservationFinder(declarations, before, after)
    return [
        *finder.by_isolation(),
        *finder.by_forbidden_traits(),
        *finder.by_aggregate_matches(),
        *finder.by_exclusive_classes(),
        *finder.by_tenant_keys(),
    ]


class _ReservationFinder:
    def __init__(self, declarations: Declarations, before: Cloud, after: Cloud) -> None:
        self._declarations, self._before, self._after = declarations, before, after
        self._classes = list(declarations.node_classes.values())
        self._class_keys = {DEFAULT_CLASS_KEY, *(node_class.key for node_class in self._classes)}
        self._members_before = class_hosts(declarations.node_classes, before)
        self._still_exclusive = exclusive_hosts(declarations.node_classes, after)

    def by_exclusive_classes(self) -> Iterator[Reservation]:
        for node_class in self._classes:
            if node_class.exclusive and (hosts := self._members_before[node_class.name]):
                source = f"the class {node_class.name}"
                yield Reservation("exclusive class", source, hosts, self._still_exclusive, node_class, True)

    def by_isolation(self) -> Iterator[Reservation]:
        """A request needs all the traits that isolate a host, so a host that merely loses one of them is opened."""
        old_traits, new_traits = isolating_traits_by_host(self._before), isolating_traits_by_host(self._after)
        exclusive_traits = {node_class.trait for node_class in self._classes if node_class.exclusive}
        still_isolated = frozenset(
            host
            for host, traits in new_traits.items()
            if traits & exclusive_traits or not traits < old_traits.get(host, set())
        )
        return self._by_aggregates("isolation", is_isolated, still_isolated)

    def by_tenant_keys(self) -> Iterator[Reservation]:
        still_reserved = hosts_where(self._after, is_reserved_for_projects)
        return self._by_aggregates("projects", is_reserved_for_projects, still_reserved)

    def _by_aggregates(
        self,
        kind: Literal["isolation", "projects"],
        reserves: Callable[[Aggregate], bool],
        still_reserved: frozenset[str],
    ) -> Iterator[Reservation]:
        classes = {node_class.aggregate: node_class for node_class in self._classes}
        for name, aggregate in self._before.aggregates.items():
            if not reserves(aggregate):
                continue
            node_class = classes.get(name)
            # An empty class counts too if it stops reserving, because another tool may be about to add its hosts.
            if aggregate.hosts or (node_class and not reserves(self._after.aggregates[name])):
                made_by_a_class = node_class is not None or not self._class_keys.isdisjoint(aggregate.metadata)
                source = f"the class {node_class.name}" if node_class else f"the aggregate {name}"
                yield Reservation(kind, source, aggregate.hosts, still_reserved, node_class, made_by_a_class, name)

    def by_forbidden_traits(self) -> Iterator[Reservation]:
        """Only custom traits count. A standard trait describes hardware, so forbidding one reserves nothing."""
        is_left_over = cache(self._is_left_over_from_a_change_of_class)
        dropped_by_a_flavor: dict[str, bool] = {}
        for name, flavor in self._before.flavors.items():
            new_specs = self._after.flavors.get(name, flavor).extra_specs
            for key, value in flavor.extra_specs.items():
                if value == "forbidden" and (trait := trait_of(key)) and trait.startswith("CUSTOM_"):
                    is_dropped = key not in new_specs
                    if not (is_dropped and self._declarations.flavor_classes.get(name) and is_left_over(trait)):
                        dropped_by_a_flavor[trait] = dropped_by_a_flavor.get(trait, False) or is_dropped
        classes = {node_class.trait: node_class for node_class in self._classes}
        for trait, is_dropped in sorted(dropped_by_a_flavor.items()):
            if hosts := hosts_with_trait(self._before, trait):
                node_class = classes.get(trait)
                made_by_a_class = node_class is not None or trait.startswith(TRAIT_PREFIX)
                kept = self._still_excluded(hosts_with_trait(self._after, trait), made_by_a_class, is_dropped)
                source = f"the class {node_class.name}" if node_class else f"the trait {trait}"
                yield Reservation("exclusion", source, hosts, kept, node_class, made_by_a_class)

    def _still_excluded(self, new_hosts: frozenset[str], made_by_a_class: bool, is_dropped: bool) -> frozenset[str]:
        """A class puts its exclusion on all other flavors or on none, so the exclusion ends if one flavor drops it.

        An exclusion that was written by hand stays, and openings.py judges each flavor that drops it.
        """
        return self._still_exclusive if made_by_a_class and is_dropped else self._still_exclusive | new_hosts

    def _is_left_over_from_a_change_of_class(self, trait: str) -> bool:
        """Tell whether a flavor that has a class forbids this trait only because an apply was interrupted.

        A flavor that changes class forbids its old trait for one request, and an apply may have stopped there. The
        trait of an exclusive class that is not isolated looks different: the flavors of all other classes forbid it,
        and the class's own flavors require it.
        """
        owner = next((node_class for node_class in self._classes if node_class.trait == trait), None)
        if owner is None:  # The trait of a list of classes is never that of an exclusive class.
            return trait.startswith(TRAIT_PREFIX) and "_OR_" in trait
        declarations, members, flavors = self._declarations, self._members_before, self._before.flavors
        shares_hosts = any(name != owner.name and hosts & members[owner.name] for name, hosts in members.items())
        if declarations.scheduler.enable_isolated_aggregate_filtering and not (owner.said_not_isolated or shares_hosts):
            return True  # If the class were exclusive it would be isolated, and other classes would not forbid it.
        key = trait_key(trait)
        others = (
            name for name, classes in declarations.flavor_classes.items() if classes and owner.name not in classes
        )
        all_others_forbid_it = all(key in flavors[name].extra_specs for name in others if name in flavors)
        is_required = any(flavor.extra_specs.get(key) == "required" for flavor in flavors.values())
        return not (all_others_forbid_it and is_required)

    def by_aggregate_matches(self) -> Iterator[Reservation]:
        classes = {(node_class.key, node_class.value): node_class for node_class in self._classes}
        for (key, value), is_dropped in sorted(self._excluded_metadata().items()):
            if hosts := hosts_with_metadata(self._before, key, value):
                node_class, made_by_a_class = classes.get((key, value)), key in self._class_keys
                kept = self._still_excluded(hosts_with_metadata(self._after, key, value), made_by_a_class, is_dropped)
                source = f"the class {node_class.name}" if node_class else f"the metadata {key}={value}"
                yield Reservation("exclusion", source, hosts, kept, node_class, made_by_a_class)

    def _excluded_metadata(self) -> dict[tuple[str, str], bool]:
        """Return each key and value that flavors exclude before the change, and whether one of them stops doing so."""
        declarations = self._declarations
        without_class = {name for name, classes in declarations.flavor_classes.items() if not classes}
        if not self._classes:  # Then all matches are written by hand, and `node_class: []` drops one explicitly.
            without_class -= declarations.said_unpinned
        distinct_matches = {
            (spec, old, self._after.flavors.get(name, flavor).extra_specs.get(spec), name in without_class)
            for name, flavor in self._before.flavors.items()
            for spec, old in flavor.extra_specs.items()
            if spec.startswith(AGGREGATE_SPEC_PREFIX)
        }
        dropped_by_a_flavor: dict[tuple[str, str], bool] = {}
        for spec, old, new, has_no_class in distinct_matches:
            key = spec.removeprefix(AGGREGATE_SPEC_PREFIX)
            if (operand := excluded_value(old)) is not None:
                excluded = [operand]
            elif has_no_class and new != old:
                excluded = self._values_left_off_a_list(key, old, spec_is_dropped=new is None)
            else:
                continue
            for value in excluded:
                is_dropped = new is None or bool(matches(value, new))
                dropped_by_a_flavor[key, value] = dropped_by_a_flavor.get((key, value), False) or is_dropped
        return dropped_by_a_flavor

    def _values_left_off_a_list(self, key: str, old_match: str, spec_is_dropped: bool) -> list[str]:
        """Return the values of a class key that the positive match of a flavor with no class may have excluded.

        `s!=` takes one value, so with several exclusive classes such a flavor lists the open classes instead. In the
        cloud, it then looks just like a flavor of those classes. To be safe, the match is read as an exclusion
        wherever it may have been one.
        """
        if key not in self._class_keys:
            return []
        classes = {node_class.value: node_class for node_class in self._classes if node_class.key == key}
        aggregates = self._before.aggregates.values()
        values = {aggregate.metadata[key] for aggregate in aggregates if key in aggregate.metadata}
        left_out = sorted(value for value in values if not matches(value, old_match))
        has_exclusive_class = any(node_class.exclusive for node_class in classes.values())
        if has_exclusive_class or (spec_is_dropped and alternatives(old_match) is not None):
            return left_out
        # The flavor matched one open class and no class is exclusive, so it has most likely just lost its class.
        # Only a class that has left the catalog can still have been exclusive.
        return [value for value in left_out if spec_is_dropped and value not in classes]
