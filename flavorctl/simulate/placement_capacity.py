"""How many times a node's resource providers can serve one request, as they are used now."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from flavorctl.model import Inventory, Node, Provider
from flavorctl.nova.request import RequestGroup, ResourceRequest
from flavorctl.nova.scheduler.placement.candidates import candidates, fits, providers, room

DEVICE_LAYOUT = "device layout"


class Bound(NamedTuple):
    servers: int
    limit: str
    """What runs out: a resource class, or words such as "NUMA cells"."""
    exact: bool = True
    """False where fewer may fit."""


class _Demand(NamedTuple):
    """One class of one group."""

    name: str
    amount: int
    places: frozenset[int]
    """The providers that can serve it, by their position in the tree."""
    group: RequestGroup


def placement_bound(node: Node, request: ResourceRequest) -> Bound:
    """It is not exact where the number depends on the providers that Nova happens to pick for each server."""
    tree = providers(node)
    demands = [demand for group in request.groups for demand in _demands(tree, group)]
    isolate = request.group_policy == "isolate"
    servers, limit = min(_bounds(tree, demands, isolate))
    if servers and not any(candidates(node, request, empty=False)):
        return Bound(0, DEVICE_LAYOUT)
    return Bound(servers, limit, servers <= 1 or _any_order_will_do(tree, demands, isolate))


def _demands(tree: Sequence[Provider], group: RequestGroup) -> list[_Demand]:
    able = {
        name: frozenset(
            place
            for place, provider in enumerate(tree)
            if name in provider.inventories
            and fits(provider.inventories[name], amount, empty=False)
            and group.forbidden.isdisjoint(provider.traits)
            and (not group.suffix or group.required <= provider.traits)
        )
        for name, amount in group.resources.items()
    }
    if group.suffix and all(able.values()):  # one provider serves the whole group
        able = dict.fromkeys(able, frozenset.intersection(*able.values()))
    for trait in group.required:
        carriers = {place for place, provider in enumerate(tree) if trait in provider.traits}
        if len(through := [name for name, places in able.items() if places & carriers]) == 1:
            able[through[0]] &= carriers
    return [_Demand(name, amount, able[name], group) for name, amount in group.resources.items()]


def _bounds(tree: Sequence[Provider], demands: Sequence[_Demand], isolate: bool) -> Iterator[tuple[int, str]]:
    by_class = defaultdict(list)
    for demand in demands:
        by_class[demand.name].append(demand)
    for name, asking in by_class.items():
        everywhere = frozenset[int]().union(*(demand.places for demand in asking))
        for places in {everywhere, *(demand.places for demand in asking)}:
            confined = [demand for demand in asking if demand.places <= places]
            yield _share_out([tree[place].inventories[name] for place in places], confined, isolate), name
    for demand in demands:
        if demand.group.suffix and len(sizes := demand.group.resources) > 1 and demand.places:
            each = [
                min((room(tree[place].inventories[name], False) // amount, name) for name, amount in sizes.items())
                for place in demand.places
                if sizes.keys() <= tree[place].inventories.keys()
            ]
            yield sum(max(number, 0) for number, _ in each), min(each, default=(0, demand.name))[1]


def _share_out(inventories: Sequence[Inventory], demands: Sequence[_Demand], isolate: bool) -> int:
    """The most servers whose demands for one class these inventories can meet together."""
    amounts = [demand.amount for demand in demands]
    step, each = math.gcd(*amounts), sum(amounts)
    # What one server may take from one provider: under isolate, that of one numbered group.
    numbered = [demand.amount for demand in demands if demand.group.suffix]
    most = each - sum(numbered) + max(numbered) if isolate and numbered else each
    offers = [(room(one, False) // step * step, min(most, one.max_unit) // step * step) for one in inventories]

    def too_many(servers: int) -> bool:
        return sum(min(free, servers * share) for free, share in offers) < servers * each

    ceiling = min(sum(free for free, _ in offers) // each, 2**62)  # a longer range has no len()
    return bisect_left(range(1, ceiling + 1), True, key=too_many)


def _any_order_will_do(tree: Sequence[Provider], demands: Sequence[_Demand], isolate: bool) -> bool:
    """Whether no choice of providers for one server can leave less room for the next than another choice would."""
    choosing = [demand for demand in demands if len(demand.places) > 1]
    for demand in choosing:
        rivals = [other for other in demands if other.name == demand.name and other.places & demand.places]
        if any((other.amount, other.places) != (demand.amount, demand.places) for other in rivals):
            return False
        if len(rivals) > 1:
            units = min(tree[place].inventories[demand.name].max_unit for place in demand.places)
            tied = any(other.group.suffix and len(other.group.resources) > 1 for other in rivals)
            if tied or units < demand.amount * len(rivals):
                return False
        lent = [[tree[place].traits for place in other.places] for other in demands if other.group is demand.group]
        if not all(any(all(t in traits for traits in each) for each in lent) for t in demand.group.required):
            return False
    numbered = [demand for demand in demands if isolate and demand.group.suffix]

    def forced(one: _Demand) -> bool:
        """Isolated groups have no choice where there is a provider for each, and nothing else asks for the class."""
        rivals = [other for other in demands if other.name == one.name and other.places & one.places]
        return len(rivals) == len(one.places) and all(other.group.suffix for other in rivals)

    return all(
        one.name == other.name and forced(one)
        for one, other in combinations(numbered, 2)
        if one.group is not other.group and one.places & other.places
    )
