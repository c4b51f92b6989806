"""What keeps hosts for some flavors or projects before a change, and for which hosts that still holds after it.

The catalog cannot tell, since the line that reserved a host may be the very one that is missing. So this reads the
cloud's own records: isolated aggregates, tenant keys, forbidden traits and negative matches.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

from flavorctl.catalog.declared import ClassDefinition
from flavorctl.catalog.nodes import class_nodes
from flavorctl.catalog.pinning import AGGREGATE_SPEC, DEFAULT_CLASS_KEY, TENANT_KEY, TRAIT_PREFIX, isolating_traits
from flavorctl.model import Aggregate, Cloud
from flavorctl.nova.operators import matches
from flavorctl.plan.declarations import Declarations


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
    return bool(isolating_traits(aggregate.metadata))


def names_projects(aggregate: Aggregate) -> bool:
    return any(key.startswith(TENANT_KEY) for key in aggregate.metadata)


def hosts_where(cloud: Cloud, test: Callable[[Aggregate], bool]) -> frozenset[str]:
    """The members of the aggregates that pass the test."""
    return frozenset().union(*(aggregate.hosts for aggregate in cloud.aggregates.values() if test(aggregate)))


def reservations(declarations: Declarations, before: Cloud, after: Cloud) -> list[Reservation]:
    still_exclusive, members = exclusive_hosts(declarations, after), hosts_by_class(declarations, before)
    still_isolated, still_for_projects = (
        _still_isolated(declarations, before, after),
        hosts_where(after, names_projects),
    )
    return [
        *_by_aggregates(declarations, before, after, "isolation", is_isolated, still_isolated),
        *_by_forbidden_traits(declarations, before, after, still_exclusive),
        *_by_matches(declarations, before, after, still_exclusive),
        *(
            Reservation("exclusive class", f"the class {name}", members[name], still_exclusive, each, True)
            for name, each in declarations.node_classes.items()
            if each.exclusive and members[name]
        ),
        *_by_aggregates(declarations, before, after, "projects", names_projects, still_for_projects),
    ]


def _still_isolated(declarations: Declarations, before: Cloud, after: Cloud) -> frozenset[str]:
    """A request needs all the traits that isolate a host, so a host that merely loses one of them is opened."""
    was, will_be = _isolating_traits_by_host(before), _isolating_traits_by_host(after)
    of_classes = {each.trait for each in declarations.node_classes.values() if each.exclusive}
    return frozenset(host for host, traits in will_be.items() if traits & of_classes or not traits < was[host])


def _isolating_traits_by_host(cloud: Cloud) -> defaultdict[str, set[str]]:
    traits = defaultdict[str, set[str]](set)
    for aggregate in filter(is_isolated, cloud.aggregates.values()):
        for host in aggregate.hosts:
            traits[host] |= isolating_traits(aggregate.metadata)
    return traits


def _by_aggregates(
    declarations: Declarations,
    before: Cloud,
    after: Cloud,
    kind: Literal["isolation", "projects"],
    reserves: Callable[[Aggregate], bool],
    kept: frozenset[str],
) -> Iterator[Reservation]:
    classes = {each.aggregate: each for each in declarations.node_classes.values()}
    class_keys = _class_keys(declarations)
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
    """Whether a forbidden trait on a flavor with a class is no exclusion, but what a change of class left behind.

    A flavor that changes class forbids its old trait for one request, and an apply may have stopped there. The trait
    of an exclusive class that is not isolated looks different: the flavors of all other classes forbid it, and its
    own require it.
    """
    trait = key.removeprefix("trait:")
    own = next((each for each in declarations.node_classes.values() if each.trait == trait), None)
    if own is None:
        return trait.startswith(TRAIT_PREFIX) and "_OR_" in trait  # that of a list of classes, which is never exclusive
    members = hosts_by_class(declarations, before)
    shares_hosts = any(name != own.name and not hosts.isdisjoint(members[own.name]) for name, hosts in members.items())
    if declarations.scheduler.enable_isolated_aggregate_filtering and not (own.said_not_isolated or shares_hosts):
        return True  # an exclusive class would be isolated, and no flavor of another class can reach its hosts
    of_other_classes = (name for name, names in declarations.flavor_classes.items() if names and own.name not in names)
    all_forbid_it = all(key in before.flavors[name].extra_specs for name in of_other_classes if name in before.flavors)
    return not (all_forbid_it and any(f.extra_specs.get(key) == "required" for f in before.flavors.values()))


def _by_matches(
    declarations: Declarations, before: Cloud, after: Cloud, still_exclusive: frozenset[str]
) -> Iterator[Reservation]:
    without_class = {name for name, classes in declarations.flavor_classes.items() if not classes}
    if not declarations.node_classes:  # then the matches are written by hand, and `node_class: []` drops one in words
        without_class -= declarations.said_unpinned
    matches_of_flavors = {
        (key, old, after.flavors.get(name, flavor).extra_specs.get(key), name in without_class)
        for name, flavor in before.flavors.items()
        for key, old in flavor.extra_specs.items()
        if key.startswith(AGGREGATE_SPEC)
    }
    dropped: dict[tuple[str, str], bool] = {}
    for spec, old, new, has_no_class in matches_of_flavors:
        key = spec.removeprefix(AGGREGATE_SPEC)
        left_out = old.split()[1:2] if old.split()[:1] == ["s!="] else []
        if not left_out and has_no_class and new != old:
            left_out = _left_off_a_list(declarations, before, key, old, is_dropped=new is None)
        for value in left_out:
            dropped[key, value] = dropped.get((key, value), False) or new is None or bool(matches(value, new))
    classes = {(each.key, each.value): each for each in declarations.node_classes.values()}
    for (key, value), is_dropped in sorted(dropped.items()):
        was, will_be = (_hosts_with_value(end.aggregates, key, value) for end in (before, after))
        node_class, of_a_class = classes.get((key, value)), key in _class_keys(declarations)
        kept = still_exclusive if of_a_class and is_dropped else still_exclusive | will_be
        source = f"the class {node_class.name}" if node_class else f"the metadata {key}={value}"
        if was:
            yield Reservation("exclusion", source, was, kept, node_class, of_a_class)


def _left_off_a_list(declarations: Declarations, before: Cloud, key: str, match: str, is_dropped: bool) -> list[str]:
    """The values of a class key that a flavor with no class may have been kept away from by its old, positive match.

    `s!=` takes one value, so with several exclusive classes such a flavor lists the open ones instead. In the cloud,
    that looks just like a flavor of those classes. So the match is read as an exclusion wherever it may have been one.
    """
    if key not in _class_keys(declarations):
        return []
    peers = {each.value: each for each in declarations.node_classes.values() if each.key == key}
    values = {aggregate.metadata[key] for aggregate in before.aggregates.values() if key in aggregate.metadata}
    left_out = sorted(value for value in values if not matches(value, match))
    if any(each.exclusive for each in peers.values()) or (is_dropped and match.startswith("<or>")):
        return left_out
    # One open class and no exclusive one: most likely the flavor has lost its class, unless other classes have gone.
    return [value for value in left_out if is_dropped and value not in peers]


def _hosts_with_value(aggregates: Mapping[str, Aggregate], key: str, value: str) -> frozenset[str]:
    holders = (each for each in aggregates.values() if value in map(str.strip, each.metadata.get(key, "").split(",")))
    return frozenset().union(*(aggregate.hosts for aggregate in holders))
