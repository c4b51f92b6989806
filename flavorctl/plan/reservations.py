"""What keeps hosts for some flavors or projects before a change, and for which hosts that still holds after it.

The catalog cannot tell, since the line that reserved a host may be the very one that is missing. So this reads the
cloud's own records: isolated aggregates, tenant keys, forbidden traits and negative matches.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

from flavorctl.catalog.declared import ClassDefinition
from flavorctl.catalog.nodes import class_nodes
from flavorctl.catalog.pinning import AGGREGATE_SPEC, DEFAULT_CLASS_KEY, TENANT_KEY, TRAIT_PREFIX
from flavorctl.model import Aggregate, Cloud
from flavorctl.plan.declarations import Declarations
from flavorctl.scheduler.operators import matches


@dataclass(frozen=True, slots=True)
class Reservation:
    kind: Literal["isolation", "exclusion", "exclusive class", "projects"]
    """An exclusion is a trait that flavors forbid, or a metadata value that their aggregate match leaves out. It
    reserves its hosts only if no flavor meant for other hosts reaches them, which takes the scheduler model to say."""
    source: str
    """What reserves the hosts, for a message: "the aggregate gpu"."""
    hosts: frozenset[str]
    kept: frozenset[str]
    """Those of the hosts that are still reserved in this way after the change."""
    node_class: ClassDefinition | None = None
    """The class of the catalog that it belongs to."""
    made_by_a_class: bool = False
    """Also true where that class has left the catalog."""
    aggregate: str | None = None


def hosts_by_class(declarations: Declarations, cloud: Cloud) -> dict[str, frozenset[str]]:
    members = class_nodes(declarations.node_classes, cloud)
    return {name: frozenset(node.host for node in nodes) for name, nodes in members.items()}


def exclusive_hosts(declarations: Declarations, cloud: Cloud) -> frozenset[str]:
    members = hosts_by_class(declarations, cloud)
    return frozenset().union(*(members[name] for name, each in declarations.node_classes.items() if each.exclusive))


def is_isolated(aggregate: Aggregate) -> bool:
    return any(key.startswith("trait:") and value == "required" for key, value in aggregate.metadata.items())


def names_projects(aggregate: Aggregate) -> bool:
    return any(key.startswith(TENANT_KEY) for key in aggregate.metadata)


def hosts_where(cloud: Cloud, test: Callable[[Aggregate], bool]) -> frozenset[str]:
    """The members of the aggregates that pass the test."""
    return frozenset().union(*(aggregate.hosts for aggregate in cloud.aggregates.values() if test(aggregate)))


def reservations(declarations: Declarations, before: Cloud, after: Cloud) -> list[Reservation]:
    still_exclusive, members = exclusive_hosts(declarations, after), hosts_by_class(declarations, before)
    return [
        *_by_aggregates(declarations, before, after, "isolation", is_isolated),
        *_by_forbidden_traits(declarations, before, after, still_exclusive),
        *_by_matches(declarations, before, after, still_exclusive),
        *(
            Reservation("exclusive class", f"the class {name}", members[name], still_exclusive, each, True)
            for name, each in declarations.node_classes.items()
            if each.exclusive and members[name]
        ),
        *_by_aggregates(declarations, before, after, "projects", names_projects),
    ]


def _by_aggregates(
    declarations: Declarations,
    before: Cloud,
    after: Cloud,
    kind: Literal["isolation", "projects"],
    reserves: Callable[[Aggregate], bool],
) -> Iterator[Reservation]:
    classes = {each.aggregate: each for each in declarations.node_classes.values()}
    class_keys, kept = _class_keys(declarations), hosts_where(after, reserves)
    for name, aggregate in before.aggregates.items():
        # An empty class counts where it stops reserving, as someone else may be about to add its hosts.
        if reserves(aggregate) and (aggregate.hosts or (name in classes and not reserves(after.aggregates[name]))):
            of_a_class = name in classes or not class_keys.isdisjoint(aggregate.metadata)
            source = f"the class {classes[name].name}" if name in classes else f"the aggregate {name}"
            yield Reservation(kind, source, aggregate.hosts, kept, classes.get(name), of_a_class, name)


def _class_keys(declarations: Declarations) -> set[str]:
    return {DEFAULT_CLASS_KEY, *(each.key for each in declarations.node_classes.values())}


def _by_forbidden_traits(
    declarations: Declarations, before: Cloud, after: Cloud, still_exclusive: frozenset[str]
) -> Iterator[Reservation]:
    """A standard trait describes hardware, so forbidding one reserves nothing."""
    dropped: dict[str, bool] = {}
    is_left_by_a_move = cache(partial(_is_left_by_a_change_of_class, declarations, before))
    for name, flavor in before.flavors.items():
        specs_after = after.flavors.get(name, flavor).extra_specs
        for key, value in flavor.extra_specs.items():
            if value == "forbidden" and key.startswith("trait:CUSTOM_"):
                if key not in specs_after and declarations.flavor_classes.get(name) and is_left_by_a_move(key):
                    continue
                dropped[key] = dropped.get(key, False) or key not in specs_after
    classes = {each.trait: each for each in declarations.node_classes.values()}
    for key, is_dropped in sorted(dropped.items()):
        trait = key.removeprefix("trait:")
        was, will_be = (frozenset(n.host for n in end.nodes if trait in n.root.traits) for end in (before, after))
        of_a_class = trait in classes or trait.startswith(TRAIT_PREFIX)
        # A class's exclusions stand on all other flavors or on none. Those written by hand are judged one by one.
        kept = still_exclusive if of_a_class and is_dropped else still_exclusive | will_be
        source = f"the class {classes[trait].name}" if trait in classes else f"the trait {trait}"
        if was:
            yield Reservation("exclusion", source, was, kept, classes.get(trait), of_a_class)


def _is_left_by_a_change_of_class(declarations: Declarations, before: Cloud, key: str) -> bool:
    """A flavor that changes class forbids its old trait for one request, and an apply may have stopped there.

    The flavors of other classes forbid an exclusive class's trait only if it is not isolated, and then all do.
    """
    trait = key.removeprefix("trait:")
    own = next((each for each in declarations.node_classes.values() if each.trait == trait), None)
    if own is None:
        return trait.startswith(TRAIT_PREFIX) and "_OR_" in trait
    if declarations.scheduler.enable_isolated_aggregate_filtering and not own.said_not_isolated:
        return True
    of_other_classes = (name for name, names in declarations.flavor_classes.items() if names and own.name not in names)
    return any(key not in before.flavors[name].extra_specs for name in of_other_classes if name in before.flavors)


def _by_matches(
    declarations: Declarations, before: Cloud, after: Cloud, still_exclusive: frozenset[str]
) -> Iterator[Reservation]:
    matches_of_flavors = {
        (key, old, after.flavors.get(name, flavor).extra_specs.get(key), declarations.flavor_classes.get(name) == ())
        for name, flavor in before.flavors.items()
        for key, old in flavor.extra_specs.items()
        if key.startswith(AGGREGATE_SPEC)
    }
    dropped: dict[tuple[str, str], bool] = {}
    for spec, old, new, has_no_class in matches_of_flavors:
        key = spec.removeprefix(AGGREGATE_SPEC)
        for value in _left_out(declarations, key, old, new, has_no_class):
            dropped[key, value] = dropped.get((key, value), False) or new is None or bool(matches(value, new))
    classes = {(each.key, each.value): each for each in declarations.node_classes.values()}
    for (key, value), is_dropped in sorted(dropped.items()):
        was, will_be = (_hosts_with_value(end.aggregates, key, value) for end in (before, after))
        node_class, of_a_class = classes.get((key, value)), key in _class_keys(declarations)
        kept = still_exclusive if of_a_class and is_dropped else still_exclusive | will_be
        source = f"the class {node_class.name}" if node_class else f"the metadata {key}={value}"
        if was:
            yield Reservation("exclusion", source, was, kept, node_class, of_a_class)


def _left_out(declarations: Declarations, key: str, old: str, new: str | None, has_no_class: bool) -> list[str]:
    """The values of a metadata key that a flavor's match is there to keep it away from.

    `s!=` takes one value, so with several exclusive classes a flavor with no class lists the open ones. In the cloud
    that looks like a flavor of those classes. It counts as an exclusion once it changes in a way that suggests one.
    """
    words = old.split()
    if words[:1] == ["s!="]:
        return words[1:2]
    peers = [each for each in declarations.node_classes.values() if each.key == key]
    is_a_list_that_goes = new is None and words[:1] == ["<or>"]
    if has_no_class and new != old and (is_a_list_that_goes or any(each.exclusive for each in peers)):
        return [each.value for each in peers if not matches(each.value, old)]
    return []


def _hosts_with_value(aggregates: Mapping[str, Aggregate], key: str, value: str) -> frozenset[str]:
    holders = (each for each in aggregates.values() if value in map(str.strip, each.metadata.get(key, "").split(",")))
    return frozenset().union(*(aggregate.hosts for aggregate in holders))
