"""Read `select`, and find the hosts that it chooses in a cloud.

Until `with_selected_hosts` has run, an aggregate with a selector counts as one whose members someone else manages. So a
command that reads no cloud never takes it for empty.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog, Condition, DeclaredAggregate, Selector
from flavorctl.catalog.document import Item
from flavorctl.catalog.nodes import nodes_by_host
from flavorctl.catalog.value_reader import ValueReader
from flavorctl.model import UNKNOWN_RESOURCES, UNKNOWN_TRAITS, Cloud, Node

_NOT = "!"


class Selection(NamedTuple):
    hosts: frozenset[str]
    undecided: frozenset[str]
    """The hosts whose traits or inventories are not known. Such a host is among `hosts` only if it is a member now."""


def read_selector(owner: Item, reader: ValueReader) -> Selector | None:
    item = owner.entries().get("select")
    if item is None:
        return None
    if "hosts" in owner.entries():
        reader.invalid(item, "select and hosts both say who the members are", "keep one of the two")
    names, traits, resources = (list(_by_sign(item.elements(field))) for field in ("name", "traits", "resources"))
    if not any((*names, *traits, *resources)):
        reader.invalid(item, "select has no condition", 'give name, traits or resources; name: "*" takes every host')
    return Selector(
        item,
        Condition(*(tuple(reader.hosts(entries, globs=True)) for entries in names)),
        Condition(*(tuple(entry.value for entry in entries) for entries in traits)),
        Condition(*(tuple(entry.value for entry in entries) for entries in resources)),
        item.get("count"),
    )


def _by_sign(entries: Sequence[Item]) -> Iterator[list[Item]]:
    """Yield the plain entries, and then those that start with a `!`, without it."""
    yield [entry for entry in entries if not entry.value.startswith(_NOT)]
    yield [replace(entry, value=without_sign(entry.value)) for entry in entries if entry.value.startswith(_NOT)]


def without_sign(text: str) -> str:
    return text.removeprefix(_NOT)


def with_selected_hosts(catalog: Catalog, cloud: Cloud) -> Catalog:
    """The catalog as if each selector's hosts were listed."""
    members = {name: selection.hosts for name, selection in selections(catalog, cloud).items()}
    return with_members(catalog, members) if members else catalog


def with_members(catalog: Catalog, members: Mapping[str, frozenset[str]]) -> Catalog:
    """The catalog as if it listed these hosts, which are given by the name of their aggregate."""
    aggregates = dict(catalog.aggregates)
    for name, hosts in members.items():
        declared = aggregates[name]
        listed = dict.fromkeys(sorted(hosts), declared.selector.item if declared.selector else declared.item)
        aggregates[name] = replace(declared, hosts=listed, manage_hosts=sets_members(declared))
    return replace(catalog, aggregates=aggregates)


def sets_members(declared: DeclaredAggregate) -> bool:
    """Whether apply decides the members. `manage_hosts` is false for a selector until that is resolved."""
    return bool(declared.item.get("manage_hosts", True)) if declared.selector else declared.manage_hosts


def selections(catalog: Catalog, cloud: Cloud) -> dict[str, Selection]:
    """What each selector finds, by the name of its aggregate."""
    selecting = [(declared, declared.selector) for declared in catalog.aggregates.values() if declared.selector]
    by_host: dict[str, Sequence[Node]] = dict.fromkeys(cloud.idle_hosts | cloud.down_cell_hosts, ())
    by_host |= nodes_by_host(cloud) if selecting else {}
    return {declared.name: _select(catalog, declared, selector, cloud, by_host) for declared, selector in selecting}


def _select(
    catalog: Catalog,
    declared: DeclaredAggregate,
    selector: Selector,
    cloud: Cloud,
    by_host: Mapping[str, Sequence[Node]],
) -> Selection:
    members = cloud.aggregates[declared.name].hosts if declared.name in cloud.aggregates else frozenset()
    node_class = catalog.node_classes.get(declared.node_class or "")
    hosts, undecided = set(), set()
    for host, nodes in by_host.items():
        if not selector.allows_name(host):
            continue
        suitable = [node for node in nodes if not node_class or _suits(node, node_class.resource_class)]
        verdicts = [_node_matches(selector, node) for node in suitable]
        if not nodes:  # A service without nodes may be an idle Ironic service, so no class can tell that it suits.
            verdicts = [None if node_class or any(selector.traits) or any(selector.resources) else True]
        if True in verdicts:
            hosts.add(host)
        elif None in verdicts:
            undecided.add(host)
    return Selection(frozenset(hosts | (undecided & members)), frozenset(undecided))


def _suits(node: Node, resource_class: str | None) -> bool:
    """A class of hypervisors takes no Ironic service, and a bare-metal class only one with its machines."""
    return resource_class in node.root.inventories if resource_class else not node.is_ironic


def _node_matches(selector: Selector, node: Node) -> bool | None:
    """The node's child providers count too. None means that it cannot be told."""
    tree = (node.root, *node.children)
    # A provider that nova-compute has only just created has no inventories and no traits yet.
    is_reported = node.has_provider and bool(node.root.inventories or node.unknown)
    verdicts = (
        _holds(selector.traits, (each.traits for each in tree), is_reported and UNKNOWN_TRAITS not in node.unknown),
        _holds(
            selector.resources,
            (each.inventories for each in tree),
            is_reported and node.unknown.isdisjoint((UNKNOWN_RESOURCES, *selector.resources.names)),
        ),
    )
    return False if False in verdicts else None if None in verdicts else True


def _holds(condition: Condition, of_providers: Iterable[Iterable[str]], is_complete: bool) -> bool | None:
    if not condition.names:
        return True
    present = {name for names in of_providers for name in names}
    if not present.isdisjoint(condition.unwanted):
        return False
    has_all = present.issuperset(condition.wanted)
    return has_all if is_complete or (has_all and not condition.unwanted) else None
