"""Presume the members of the aggregates that have a `select`, or whose hosts another tool manages.

A host that a catalog names is a member if the selector is sure to take it. If the selector cannot tell, it is a member
if the other catalog has it there. A placeholder such as <gpu> stands for a class's other hosts, in both catalogs.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog, Condition, DeclaredAggregate
from flavorctl.catalog.nodes import PlaceholderNode, declared_cloud, placeholder_host, without_placeholders
from flavorctl.catalog.selectors import Selection, selections
from flavorctl.model import UNKNOWN_HARDWARE, Cloud

Members = Mapping[str, frozenset[str]]
"""Hosts, by the name of their aggregate."""


class PresumedMembers(NamedTuple):
    old: Members
    new: Members
    possible: Members
    """The further hosts that an aggregate of no class may hold. A class has a placeholder for those."""

    def with_all_possible(self) -> "PresumedMembers":
        old, new = (
            {name: hosts.union(self.possible.get(name, ())) for name, hosts in side.items()}
            for side in (self.old, self.new)
        )
        return PresumedMembers(old, new, {})


def conditions(declared: DeclaredAggregate) -> tuple[Condition, ...] | None:
    """What an aggregate's selector asks of a host, in a form that can be compared."""
    if (selector := declared.selector) is None:
        return None
    parts = (selector.names, selector.traits, selector.resources)
    return tuple(Condition(tuple(sorted(wanted)), tuple(sorted(unwanted))) for wanted, unwanted in parts)


def presume_members(old: Catalog, new: Catalog) -> PresumedMembers:
    """Only the aggregates that list no hosts are in the result."""
    clouds = (declared_cloud(old), declared_cloud(new))
    placeholders = frozenset(n.host for cloud in clouds for n in cloud.nodes if isinstance(n, PlaceholderNode))
    named_nodes = {node.root.name: node for cloud in clouds for node in without_placeholders(cloud).nodes}
    # Declared hardware need not list every trait and resource class that a host has.
    named = Cloud(nodes=tuple(replace(node, unknown=node.unknown | UNKNOWN_HARDWARE) for node in named_nodes.values()))
    without_selector = Selection(frozenset(), frozenset(node.host for node in named.nodes))
    catalogs = (old, new)
    found = [selections(catalog, named) for catalog in catalogs]
    members: list[dict[str, frozenset[str]]] = [{}, {}]
    possible: dict[str, frozenset[str]] = {}
    for counterparts in _counterparts(old, new):
        sides = [(side, declared) for side, declared in enumerate(counterparts) if declared]
        has_list = any(declared.hosts is not None for _, declared in sides)
        declared_hosts = frozenset[str]().union(*(clouds[side].aggregates[each.name].hosts for side, each in sides))
        selected = [found[side].get(declared.name, without_selector) for side, declared in sides]
        presumed = declared_hosts.union(*(selection.hosts for selection in selected))
        placeholder = [] if has_list else sorted(declared_hosts & placeholders)[:1]
        for (side, declared), selection in zip(sides, selected, strict=True):
            if declared.hosts is not None:
                continue
            hosts = (selection.hosts | (selection.undecided & presumed)) - _of_other_classes(catalogs[side], declared)
            members[side][declared.name] = hosts.union(placeholder)
            if not (declared.node_class or has_list):
                others = (selection.undecided - hosts).union(placeholders)
                possible[declared.name] = others if hosts else others | {placeholder_host(declared.name)}
    return PresumedMembers(members[0], members[1], {name: hosts for name, hosts in possible.items() if hosts})


def _counterparts(old: Catalog, new: Catalog) -> Iterator[tuple[DeclaredAggregate | None, DeclaredAggregate | None]]:
    """Pair the aggregates by name. One that was renamed and keeps its selector has the same members too."""
    gone = {name: declared for name, declared in old.aggregates.items() if name not in new.aggregates}
    for name, declared in new.aggregates.items():
        earlier = old.aggregates.get(name)
        if earlier is None and declared.selector:
            former_name = next((other for other in gone if conditions(gone[other]) == conditions(declared)), None)
            earlier = gone.pop(former_name) if former_name else None
        yield earlier, declared
    yield from ((declared, None) for declared in gone.values())


def _of_other_classes(catalog: Catalog, declared: DeclaredAggregate) -> set[str]:
    """A class of hypervisors that lists no hosts cannot have one that another class lists."""
    classes = {each.aggregate for each in catalog.node_classes.values() if not each.resource_class}
    if declared.name not in classes:
        return set()
    return {host for name in classes for host in catalog.aggregates[name].hosts or ()}
