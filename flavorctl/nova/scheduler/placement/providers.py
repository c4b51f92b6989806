"""Check one resource class or one trait on every node. A query to Placement is made of such checks."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from operator import or_
from typing import Any, NamedTuple

from flavorctl.model import UNKNOWN_DRIVER_TRAITS, UNKNOWN_TRAITS, Inventory, Node
from flavorctl.nova.driver_traits import may_report
from flavorctl.nova.request import BASE_CLASSES
from flavorctl.nova.scheduler.node_index import NodeIndex, NodeSet, union
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.placement.candidates import fits, free_units, largest_amount, providers
from flavorctl.nova.scheduler.verdicts import Reject, Undecided, Verdict
from flavorctl.phrases import listing

Positions = frozenset[int]
"""Some of a node's providers, by their positions in `providers(node)`. The root is 0."""

_FIELDS = ("vcpus", "ram", "disk")
_UNITS = {"MEMORY_MB": "MiB of RAM", "DISK_GB": "GiB of disk", "VCPU": "vCPUs", "PCPU": "dedicated CPUs"}
_NOWHERE: Positions = frozenset()


def _source_fields(source: str | None) -> dict[str, Any]:
    """Return the arguments with which a Rejection names the flavor's field or extra spec that is responsible."""
    return {"field": source} if source in _FIELDS else {"key": source}


def inventories(node: Node, name: str) -> tuple[Inventory | None, ...]:
    """Return a class's inventory on each provider, without the usage that would make equal nodes differ."""
    found = (provider.inventories.get(name) for provider in providers(node))
    return tuple(one if one is None or not one.used or one.total == 1 else _unused(one) for one in found)


def _unused(one: Inventory) -> Inventory:
    return Inventory(one.total, one.max_unit, one.reserved, one.ratio, one.min_unit, one.step_size)


def with_unknown_class(index: NodeIndex, name: str) -> NodeSet:
    return index.where(Node.may_have_more, name)


def _unknown(node: Node) -> frozenset[str]:
    return node.unknown


def with_unknown_trait(index: NodeIndex, trait: str) -> NodeSet:
    """Return the nodes that may have a trait without listing it."""
    if trait in index.cloud.owned_traits:
        return 0
    by_unknown = index.group_by(_unknown).items()
    any_trait = union(nodes for unknown, nodes in by_unknown if UNKNOWN_TRAITS in unknown)
    declared = union(nodes for unknown, nodes in by_unknown if UNKNOWN_DRIVER_TRAITS in unknown)
    if not declared or trait.startswith("CUSTOM_"):
        return any_trait
    return any_trait | (declared & index.where(may_report, trait, index.config.nova))


def _suppliers(node: Node, name: str) -> Positions:
    positions = frozenset(position for position, provider in enumerate(providers(node)) if name in provider.inventories)
    # However little is known of a hypervisor, its CPUs, RAM and disk are on its root.
    return frozenset({0}) if not positions and name in BASE_CLASSES and node.may_have_more(name) else positions


def by_class_positions(index: NodeIndex, name: str) -> Mapping[Positions, NodeSet]:
    """Group the nodes by which of their providers supply a resource class."""
    return index.group_by(_suppliers, name)


def _traits(node: Node) -> tuple[frozenset[str], ...]:
    return tuple(provider.traits for provider in providers(node))


def _trait_index(index: NodeIndex) -> Mapping[str, Mapping[Positions, NodeSet]]:
    by_trait: defaultdict[str, defaultdict[Positions, NodeSet]] = defaultdict(lambda: defaultdict(int))
    root = frozenset({0})
    for tree, nodes in index.group_by(_traits).items():
        below: frozenset[str] = frozenset().union(*tree[1:])
        for trait in tree[0] - below:
            by_trait[trait][root] |= nodes
        for trait in below:
            by_trait[trait][frozenset(position for position, traits in enumerate(tree) if trait in traits)] |= nodes
    return by_trait


def by_trait_positions(index: NodeIndex, trait: str) -> Mapping[Positions, NodeSet]:
    """Group the nodes by which of their providers list a trait."""
    positions = dict(index.once(_trait_index).get(trait, {}))
    if without := index.all & ~union(positions.values()):
        positions[_NOWHERE] = without
    return positions


class _BySize(NamedTuple):
    """The nodes, arranged so that those which can give an amount of one class are found by a binary search."""

    largest: Sequence[int]
    """In rising order, the most that a node can give, for the nodes whose root alone has the class, in steps of 1."""
    at_least: Sequence[NodeSet]
    """For each of those amounts, the nodes that can give it. One more entry, for any larger amount, is empty."""
    others: Mapping[tuple[Inventory | None, ...], NodeSet]


def _by_size(index: NodeIndex, name: str) -> _BySize:
    plain: defaultdict[int, NodeSet] = defaultdict(int)
    others = {}
    for tree, nodes in index.group_by(inventories, name).items():
        if (root := tree[0]) and root.min_unit == root.step_size == 1 and not any(tree[1:]):
            plain[min(root.max_unit, free_units(root))] |= nodes
        else:
            others[tree] = nodes
    largest = sorted(plain)
    at_least = list(accumulate((plain[amount] for amount in reversed(largest)), or_, initial=0))
    return _BySize(largest, at_least[::-1], others)


def by_fitting_positions(index: NodeIndex, name: str, amount: int) -> Mapping[Positions, NodeSet]:
    """Group the nodes by which of their providers can give an amount."""
    positions: defaultdict[Positions, NodeSet] = defaultdict(int)
    largest, at_least, others = index.once(_by_size, name)
    fitting = at_least[bisect_left(largest, amount)] if amount > 0 else 0
    positions[frozenset({0})], positions[_NOWHERE] = fitting, at_least[0] & ~fitting
    for tree, nodes in others.items():
        positions[frozenset([position for position, one in enumerate(tree) if one and fits(one, amount)])] |= nodes
    return {key: nodes for key, nodes in positions.items() if nodes}


def _classes(node: Node) -> frozenset[str]:
    return frozenset(name for provider in providers(node) for name in provider.inventories)


def classes_on_offer(index: NodeIndex, nodes: NodeSet) -> tuple[str, ...]:
    return tuple(sorted({name for names, part in index.group_by(_classes).items() if part & nodes for name in names}))


def _trait_not_known(nodes: NodeSet, trait: str) -> Undecided:
    return Undecided(nodes, f"it is not known whether it has the trait {trait}")


def check_root_trait(index: NodeIndex, trait: str, source: str | None) -> Iterator[Verdict]:
    lacking = union(nodes for positions, nodes in by_trait_positions(index, trait).items() if 0 not in positions)
    unknown = lacking & with_unknown_trait(index, trait)
    message = f"no trait {trait}, which {source or 'the image'} implies"
    yield Reject(lacking & ~unknown, Rejection("missing-trait", message, source, subject=trait, wanted=trait))
    yield _trait_not_known(unknown, trait)


def check_class(index: NodeIndex, name: str, source: str) -> Iterator[Verdict]:
    def why(nodes: NodeSet) -> Rejection:
        found = classes_on_offer(index, nodes)
        message = f"no inventory of {name}"
        return Rejection("missing-class", message, subject=name, wanted=name, found=found, **_source_fields(source))

    yield Reject(by_class_positions(index, name).get(_NOWHERE, 0) & ~with_unknown_class(index, name), why)


def check_amount(index: NodeIndex, name: str, amount: int, source: str) -> Iterator[Verdict]:
    def why(nodes: NodeSet) -> Rejection:
        parts = (part & nodes for part in index.group_by(inventories, name).values())
        largest = max(largest_amount(index.one_of(part), name) for part in parts if part)
        unit = _UNITS.get(name, f"of {name}")
        if largest >= amount:
            message = f"{amount} {unit} is below the inventory's min_unit or not a multiple of its step_size"
        else:
            message = f"{amount} {unit} is too much, and the most that fits is {largest}"
        found = (str(largest),)
        return Rejection(
            "amount", message, subject=name, wanted=str(amount), found=found, largest=largest, **_source_fields(source)
        )

    short, unknown = index.once(by_fitting_positions, name, amount).get(_NOWHERE, 0), with_unknown_class(index, name)
    yield Reject(short & ~unknown, why)
    yield Undecided(short & unknown, f"its inventory of {name} is not known")


def _unknown_devices(index: NodeIndex, classes: frozenset[str]) -> NodeSet:
    """Return the nodes on which a provider that is not listed may serve a group."""
    return union(with_unknown_class(index, name) for name in classes - BASE_CLASSES)


def check_required(index: NodeIndex, trait: str, classes: frozenset[str], source: str | None) -> Iterator[Verdict]:
    """A group sees a trait only on a provider that supplies one of its classes."""
    positions = by_trait_positions(index, trait)
    seen = union(
        nodes & holders
        for with_trait, nodes in positions.items()
        for name in classes
        for supplying, holders in by_class_positions(index, name).items()
        if with_trait & supplying
    )
    absent = positions.get(_NOWHERE, 0)
    unlisted = _unknown_devices(index, classes) & ~(absent if trait in index.cloud.owned_traits else 0)
    unknown = (with_unknown_trait(index, trait) | unlisted) & ~seen
    implied = "" if source and source.startswith("trait") else f", which {source or 'the image'} implies"
    missing = Rejection("missing-trait", f"no trait {trait}{implied}", source, subject=trait, wanted=trait)
    yield Reject(absent & ~unknown, missing)
    message = f"the trait {trait} is not on a provider that supplies {listing(classes)}"
    elsewhere = Rejection("trait-elsewhere", message, source, subject=trait, wanted=trait)
    yield Reject(index.all & ~(seen | absent | unknown), elsewhere)
    yield _trait_not_known(unknown, trait)


def check_forbidden(index: NodeIndex, trait: str, classes: frozenset[str], source: str | None) -> Iterator[Verdict]:
    """A forbidden trait rules a node out where every provider of one of the group's classes has it."""
    barred = union(
        nodes & holders & ~_unknown_devices(index, frozenset({name}))
        for with_trait, nodes in by_trait_positions(index, trait).items()
        for name in classes
        for supplying, holders in by_class_positions(index, name).items()
        if supplying and supplying <= with_trait
    )
    message = f"has the trait {trait}, which {source} forbids" if source else f"has the forbidden trait {trait}"
    yield Reject(barred, Rejection("forbidden-trait", message, source, subject=trait, found=(trait,)))
    yield _trait_not_known(with_unknown_trait(index, trait) & ~barred, trait)
