"""Which nodes offer one resource class or one trait: the questions that a Placement query is made of."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from flavorctl.model import UNKNOWN_DRIVER_TRAITS, UNKNOWN_TRAITS, Inventory, Node
from flavorctl.nova.request import BASE_CLASSES
from flavorctl.nova.scheduler.node_index import NodeIndex, NodeSet, union
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.placement.candidates import fits, largest_amount, providers
from flavorctl.nova.scheduler.verdicts import Reject, Undecided, Verdict
from flavorctl.phrases import listing

Places = frozenset[int]
"""Positions in a node's tree, where 0 is the root."""

_FIELDS = ("vcpus", "ram", "disk")
_UNITS = {"MEMORY_MB": "MiB of RAM", "DISK_GB": "GiB of disk", "VCPU": "vCPUs", "PCPU": "dedicated CPUs"}
_NOWHERE: Places = frozenset()


def blame(source: str | None) -> dict[str, Any]:
    """A group's source as the fields of a Rejection."""
    return {"field": source} if source in _FIELDS else {"key": source}


def inventories(node: Node, name: str) -> tuple[Inventory | None, ...]:
    """A class's inventory on each provider, cleared of the usage that would tell like nodes apart."""
    found = (provider.inventories.get(name) for provider in providers(node))
    return tuple(one if one is None or not one.used or one.total == 1 else _unused(one) for one in found)


def _unused(one: Inventory) -> Inventory:
    return Inventory(one.total, one.max_unit, one.reserved, one.ratio, one.min_unit, one.step_size)


def unknown_class(index: NodeIndex, name: str) -> int:
    return index.where(Node.may_have_more, name)


def _unknown(node: Node) -> frozenset[str]:
    return node.unknown


def unknown_trait(index: NodeIndex, trait: str) -> int:
    """The nodes that may have a trait without listing it."""
    if trait in index.cloud.owned_traits:
        return 0
    words = {UNKNOWN_TRAITS, UNKNOWN_DRIVER_TRAITS} if trait.startswith(("COMPUTE_", "OWNER_")) else {UNKNOWN_TRAITS}
    return union(nodes for unknown, nodes in index.group_by(_unknown).items() if unknown & words)


def _suppliers(node: Node, name: str) -> Places:
    places = frozenset(position for position, provider in enumerate(providers(node)) if name in provider.inventories)
    # However little is known of a hypervisor, its CPUs, RAM and disk are on its root.
    return frozenset({0}) if not places and name in BASE_CLASSES and node.may_have_more(name) else places


def class_places(index: NodeIndex, name: str) -> Mapping[Places, NodeSet]:
    return index.group_by(_suppliers, name)


def _traits(node: Node) -> tuple[frozenset[str], ...]:
    return tuple(provider.traits for provider in providers(node))


def _trait_index(index: NodeIndex) -> Mapping[str, Mapping[Places, NodeSet]]:
    by_trait: defaultdict[str, defaultdict[Places, NodeSet]] = defaultdict(lambda: defaultdict(int))
    root = frozenset({0})
    for tree, nodes in index.group_by(_traits).items():
        below: frozenset[str] = frozenset().union(*tree[1:])
        for trait in tree[0] - below:
            by_trait[trait][root] |= nodes
        for trait in below:
            by_trait[trait][frozenset(place for place, traits in enumerate(tree) if trait in traits)] |= nodes
    return by_trait


def trait_places(index: NodeIndex, trait: str) -> Mapping[Places, NodeSet]:
    """The nodes, by which of their providers list a trait."""
    places = dict(index.once(_trait_index).get(trait, {}))
    if without := index.all & ~union(places.values()):
        places[_NOWHERE] = without
    return places


def fit_places(index: NodeIndex, name: str, amount: int) -> Mapping[Places, NodeSet]:
    """The nodes, by which of their providers can give an amount."""
    places: defaultdict[Places, NodeSet] = defaultdict(int)
    for tree, nodes in index.group_by(inventories, name).items():
        places[frozenset([place for place, one in enumerate(tree) if one and fits(one, amount)])] |= nodes
    return places


def _classes(node: Node) -> frozenset[str]:
    return frozenset(name for provider in providers(node) for name in provider.inventories)


def classes_on_offer(index: NodeIndex, nodes: NodeSet) -> tuple[str, ...]:
    return tuple(sorted({name for names, part in index.group_by(_classes).items() if part & nodes for name in names}))


def _trait_doubt(nodes: NodeSet, trait: str) -> Undecided:
    return Undecided(nodes, f"it is not known whether it has the trait {trait}")


def check_root_trait(index: NodeIndex, trait: str, source: str | None) -> Iterator[Verdict]:
    lacking = union(nodes for places, nodes in trait_places(index, trait).items() if 0 not in places)
    unknown = lacking & unknown_trait(index, trait)
    message = f"no trait {trait}, which {source or 'the image'} implies"
    yield Reject(lacking & ~unknown, Rejection("missing-trait", message, source, subject=trait, wanted=trait))
    yield _trait_doubt(unknown, trait)


def check_class(index: NodeIndex, name: str, source: str) -> Iterator[Verdict]:
    def why(nodes: NodeSet) -> Rejection:
        found = classes_on_offer(index, nodes)
        message = f"no inventory of {name}"
        return Rejection("missing-class", message, subject=name, wanted=name, found=found, **blame(source))

    yield Reject(class_places(index, name).get(_NOWHERE, 0) & ~unknown_class(index, name), why)


def check_amount(index: NodeIndex, name: str, amount: int, source: str) -> Iterator[Verdict]:
    def why(nodes: NodeSet) -> Rejection:
        parts = (part & nodes for part in index.group_by(inventories, name).values())
        largest = max(largest_amount(index.one_of(part), name) for part in parts if part)
        unit = _UNITS.get(name, f"of {name}")
        if largest >= amount:
            message = f"{amount} {unit} is below the inventory's min_unit or not a multiple of its step_size"
        else:
            message = f"{amount} {unit} is too much: the most that fits is {largest}"
        found = (str(largest),)
        return Rejection(
            "amount", message, subject=name, wanted=str(amount), found=found, largest=largest, **blame(source)
        )

    short, unknown = index.once(fit_places, name, amount).get(_NOWHERE, 0), unknown_class(index, name)
    yield Reject(short & ~unknown, why)
    yield Undecided(short & unknown, f"its inventory of {name} is not known")


def _unknown_devices(index: NodeIndex, classes: frozenset[str]) -> int:
    """The nodes on which a provider that is not listed may serve a group."""
    return union(unknown_class(index, name) for name in classes - BASE_CLASSES)


def check_required(index: NodeIndex, trait: str, classes: frozenset[str], source: str | None) -> Iterator[Verdict]:
    """A group sees a trait only on a provider that supplies one of its classes."""
    places = trait_places(index, trait)
    seen = union(
        nodes & holders
        for marked, nodes in places.items()
        for name in classes
        for supplying, holders in class_places(index, name).items()
        if marked & supplying
    )
    absent = places.get(_NOWHERE, 0)
    unlisted = _unknown_devices(index, classes) & ~(absent if trait in index.cloud.owned_traits else 0)
    unknown = (unknown_trait(index, trait) | unlisted) & ~seen
    implied = "" if source and source.startswith("trait") else f", which {source or 'the image'} implies"
    missing = Rejection("missing-trait", f"no trait {trait}{implied}", source, subject=trait, wanted=trait)
    yield Reject(absent & ~unknown, missing)
    message = f"the trait {trait} is not on a provider that supplies {listing(classes)}"
    elsewhere = Rejection("trait-elsewhere", message, source, subject=trait, wanted=trait)
    yield Reject(index.all & ~(seen | absent | unknown), elsewhere)
    yield _trait_doubt(unknown, trait)


def check_forbidden(index: NodeIndex, trait: str, classes: frozenset[str], source: str | None) -> Iterator[Verdict]:
    """A forbidden trait rules a node out where every provider of one of the group's classes has it."""
    barred = union(
        nodes & holders & ~_unknown_devices(index, frozenset({name}))
        for marked, nodes in trait_places(index, trait).items()
        for name in classes
        for supplying, holders in class_places(index, name).items()
        if supplying and supplying <= marked
    )
    message = f"has the trait {trait}, which {source} forbids" if source else f"has the forbidden trait {trait}"
    yield Reject(barred, Rejection("forbidden-trait", message, source, subject=trait, found=(trait,)))
    yield _trait_doubt(unknown_trait(index, trait) & ~barred, trait)
