"""Count how many more times a node's tree of resource providers can serve one request."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from flavorctl.model import Inventory, Node, Provider
from flavorctl.nova.request import RequestGroup, ResourceRequest
from flavorctl.nova.scheduler.placement.candidates import candidates, fits, free_units, providers
from flavorctl.simulate.capacity.bound import Bound


class ResourceKind(NamedTuple):
    """A resource class that a request takes, or one kind of it."""

    resource_class: str
    traits: tuple[frozenset[str], frozenset[str]] | None = None
    """The required and the forbidden traits that pick out the kind. None stands for all that the request can use."""


class _Demand(NamedTuple):
    """What one request group needs of one resource class."""

    resource_class: str
    amount: int
    suppliers: frozenset[int]
    """The providers that can serve it, by their index in the node's provider tree."""
    group: RequestGroup


def placement_bound(node: Node, request: ResourceRequest) -> Bound:
    """The bound is not exact if the count depends on which providers Nova picks for each server."""
    tree = providers(node)
    demands = [demand for group in request.groups for demand in _demands(tree, group)]
    isolate = request.group_policy == "isolate"
    servers, limit = min(_bounds(tree, demands, isolate))
    if servers and not any(candidates(node, request, empty=False)):
        return Bound(0, "device layout")
    return Bound(servers, limit, servers <= 1 or _is_independent_of_choices(tree, demands, isolate))


def needs_of(request: ResourceRequest) -> dict[ResourceKind, int]:
    """Return what one server takes of each resource class, and of each kind where it asks for several kinds."""
    needs = {ResourceKind(name): amount for name, amount in request.resources.items()}
    for name in request.resources if len(request.groups) > 1 else ():
        by_kind = Counter[ResourceKind]()
        for group in request.groups:
            if name in group.resources:
                by_kind[_kind(name, group)] += group.resources[name]
        if len(by_kind) > 1:
            needs |= by_kind
    return needs


def suppliers_of(node: Node, request: ResourceRequest) -> dict[ResourceKind, set[int]]:
    """Return the providers whose traits suit each need, however little they have free, by their index in the tree."""
    tree = providers(node)
    suppliers: dict[ResourceKind, set[int]] = {need: set() for need in needs_of(request)}
    for group in request.groups:
        for demand in _demands(tree, group, needs_room=False):
            for need in suppliers.keys() & {ResourceKind(demand.resource_class), _kind(demand.resource_class, group)}:
                suppliers[need] |= demand.suppliers
    return suppliers


def _kind(resource_class: str, group: RequestGroup) -> ResourceKind:
    return ResourceKind(resource_class, (group.required, group.forbidden))


def _demands(tree: Sequence[Provider], group: RequestGroup, *, needs_room: bool = True) -> list[_Demand]:
    capable = {
        name: frozenset(
            index
            for index, provider in enumerate(tree)
            if name in provider.inventories
            and (not needs_room or fits(provider.inventories[name], amount, empty=False))
            and group.forbidden.isdisjoint(provider.traits)
            and (not group.suffix or group.required <= provider.traits)
        )
        for name, amount in group.resources.items()
    }
    if group.suffix and all(capable.values()):  # One provider must serve the whole of a numbered group.
        capable = dict.fromkeys(capable, frozenset.intersection(*capable.values()))
    for trait in group.required:
        with_trait = {index for index, provider in enumerate(tree) if trait in provider.traits}
        # If only one resource class can come from a provider with the trait, it must come from there.
        if len(classes := [name for name, suppliers in capable.items() if suppliers & with_trait]) == 1:
            capable[classes[0]] &= with_trait
    return [_Demand(name, amount, capable[name], group) for name, amount in group.resources.items()]


def _bounds(tree: Sequence[Provider], demands: Sequence[_Demand], isolate: bool) -> Iterator[tuple[int, str]]:
    """Yield upper limits on the number of servers, each with the resource class that sets it."""
    by_class = defaultdict(list)
    for demand in demands:
        by_class[demand.resource_class].append(demand)
    for name, of_class in by_class.items():
        all_suppliers = frozenset[int]().union(*(demand.suppliers for demand in of_class))
        # Each set of providers must be able to meet the demands that can go nowhere else.
        for suppliers in {all_suppliers, *(demand.suppliers for demand in of_class)}:
            confined = [demand for demand in of_class if demand.suppliers <= suppliers]
            yield _most_servers([tree[index].inventories[name] for index in suppliers], confined, isolate), name
    # A numbered group with several resource classes needs them all on one provider.
    for demand in demands:
        if demand.group.suffix and len(sizes := demand.group.resources) > 1 and demand.suppliers:
            per_provider = [
                min(
                    (free_units(tree[index].inventories[name], empty=False) // amount, name)
                    for name, amount in sizes.items()
                )
                for index in demand.suppliers
                if sizes.keys() <= tree[index].inventories.keys()
            ]
            _, scarcest = min(per_provider, default=(0, demand.resource_class))
            yield sum(max(servers, 0) for servers, _ in per_provider), scarcest


def _most_servers(inventories: Sequence[Inventory], demands: Sequence[_Demand], isolate: bool) -> int:
    """Return the most servers whose demands for one resource class these inventories can meet together."""
    amounts = [demand.amount for demand in demands]
    step, per_server = math.gcd(*amounts), sum(amounts)
    # This is the most that one server may take from one provider. With isolate, only one numbered group may use it.
    numbered = [demand.amount for demand in demands if demand.group.suffix]
    most = per_server - sum(numbered) + max(numbered) if isolate and numbered else per_server
    offers = [
        (free_units(each, empty=False) // step * step, min(most, each.max_unit) // step * step) for each in inventories
    ]

    def too_many(servers: int) -> bool:
        return sum(min(free, servers * share) for free, share in offers) < servers * per_server

    ceiling = min(sum(free for free, _ in offers) // per_server, 2**62)  # len() fails on a longer range.
    return bisect_left(range(1, ceiling + 1), True, key=too_many)


def _competitors(demand: _Demand, demands: Sequence[_Demand]) -> list[_Demand]:
    """List the demands that can draw on the same inventories as this one, which is among them."""
    return [
        other
        for other in demands
        if other.resource_class == demand.resource_class and other.suppliers & demand.suppliers
    ]


def _is_independent_of_choices(tree: Sequence[Provider], demands: Sequence[_Demand], isolate: bool) -> bool:
    """Tell whether the same number of servers fits, whichever providers Nova picks for each of them."""
    with_choice = [demand for demand in demands if len(demand.suppliers) > 1]
    for demand in with_choice:
        competitors = _competitors(demand, demands)
        if any((other.amount, other.suppliers) != (demand.amount, demand.suppliers) for other in competitors):
            return False
        if len(competitors) > 1:
            max_unit = min(tree[index].inventories[demand.resource_class].max_unit for index in demand.suppliers)
            has_other_classes = any(other.group.suffix and len(other.group.resources) > 1 for other in competitors)
            if has_other_classes or max_unit < demand.amount * len(competitors):
                return False
        same_group = [other for other in demands if other.group is demand.group]
        for trait in demand.group.required:
            if not any(all(trait in tree[index].traits for index in other.suppliers) for other in same_group):
                return False
    numbered = [demand for demand in demands if isolate and demand.group.suffix]

    def has_no_choice(one: _Demand) -> bool:
        """Isolated groups have no choice if there is exactly one provider for each, and nothing else needs it."""
        competitors = _competitors(one, demands)
        return len(competitors) == len(one.suppliers) and all(other.group.suffix for other in competitors)

    return all(
        one.resource_class == other.resource_class and has_no_choice(one)
        for one, other in combinations(numbered, 2)
        if one.group is not other.group and one.suppliers & other.suppliers
    )
