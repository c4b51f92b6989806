"""Placement's allocation candidates within one node's tree of providers (placement/objects/allocation_candidate.py)."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product

from flavorctl.model import Inventory, Node, Provider
from flavorctl.nova.request import RequestGroup, ResourceRequest

Candidate = Mapping[str, Mapping[str, int]]
"""Provider name to resource class to amount."""

_Taken = tuple[tuple[str, int], ...]
_State = tuple[tuple[_Taken, bool], ...]
"""For each provider: what the groups so far take from it, and whether a numbered group has it to itself."""


def providers(node: Node) -> tuple[Provider, ...]:
    return (node.root, *node.children)


def room(inventory: Inventory, empty: bool = True) -> int:
    """The units that are left to hand out, on an empty host or as it is used now."""
    if empty and inventory.used and inventory.total == inventory.reserved == 1:
        return 1  # Ironic reserves a machine's one unit for as long as a server has it
    capacity = int((inventory.total - inventory.reserved) * inventory.ratio)
    return capacity if empty else capacity - inventory.used


def fits(inventory: Inventory, amount: int, empty: bool = True) -> bool:
    in_range = inventory.min_unit <= amount <= inventory.max_unit and amount % max(inventory.step_size, 1) == 0
    return in_range and amount <= room(inventory, empty)


def largest_amount(node: Node, resource_class: str, empty: bool = True) -> int:
    """The most of a class that one request group can get on a node."""
    best = 0
    for provider in providers(node):
        if inventory := provider.inventories.get(resource_class):
            most = min(inventory.max_unit, room(inventory, empty))
            most -= most % max(inventory.step_size, 1)
            best = max(best, most if most >= inventory.min_unit else 0)
    return best


def candidates(node: Node, request: ResourceRequest, empty: bool = True) -> Iterator[Candidate]:
    """The ways in which a node can serve the request's groups, lazily. With `empty` false, Inventory.used counts.

    Ways that differ only by swapping providers that are alike come once. Root traits, aggregates and
    `request.fallback` are the caller's affair, and what is unknown of the node counts as absent.
    """
    tree = providers(node)
    options = [_options(tree, group, empty) for group in request.groups]
    if not all(options) or not _enough_in_all(tree, request, empty):
        return
    shapes = [(tuple(sorted(provider.inventories.items())), provider.traits) for provider in tree]
    kinds = [shapes.index(shape) for shape in shapes]
    seen = set()
    pending: list[tuple[int, _State]] = [(0, (((), False),) * len(tree))]
    while pending:
        served, state = pending.pop()
        if served == len(options):
            yield {provider.name: dict(taken) for provider, (taken, _) in zip(tree, state, strict=True) if taken}
            continue
        group = request.groups[served]
        alone = bool(group.suffix) and request.group_policy == "isolate"
        following = []
        for option in options[served]:
            after = _take(tree, state, group, option, alone, empty)
            if after and (key := (served, tuple(sorted(zip(kinds, after, strict=True))))) not in seen:
                seen.add(key)
                following.append((served + 1, after))
        pending += reversed(following)


def count_candidates(node: Node, request: ResourceRequest, most: int) -> int:
    """How many candidates Placement lists for an empty node, up to `most`. Here like providers do count apart."""
    tree = providers(node)
    if not any(candidates(node, request)):
        return 0

    def extend(served: int, state: _State) -> Iterator[_State]:
        if served == len(request.groups):
            yield state
            return
        group = request.groups[served]
        alone = bool(group.suffix) and request.group_policy == "isolate"
        for option in _options(tree, group, True):
            if after := _take(tree, state, group, option, alone, True):
                yield from extend(served + 1, after)

    return sum(1 for _ in islice(extend(0, (((), False),) * len(tree)), most))


def may_be_miscounted(node: Node, request: ResourceRequest) -> bool:
    """Whether Placement may miss a candidate that exists, depending on the order of its providers' row ids.

    Unless group_policy is none, its copy_arr_if_needed lets the sum of one arrangement leak into the others. That
    matters where the unnumbered group and a numbered one can meet on a provider that is too small for both.
    """
    main, *numbered = request.groups
    if main.suffix or not numbered or request.group_policy == "none":
        return False
    tree = providers(node)
    nothing: _State = (((), False),) * len(tree)
    states = [_take(tree, nothing, main, option, False, True) for option in _options(tree, main, True)]
    return any(
        state and not _take(tree, state, group, option, False, True)
        for group in numbered
        for option in _options(tree, group, True)
        for state in states
    )


def _options(tree: Sequence[Provider], group: RequestGroup, empty: bool) -> list[tuple[int, ...]]:
    """Each way to serve one group by itself: a provider for each of its classes."""
    able = [
        [
            index
            for index, provider in enumerate(tree)
            if name in provider.inventories
            and fits(provider.inventories[name], amount, empty)
            and group.forbidden.isdisjoint(provider.traits)
        ]
        for name, amount in group.resources.items()
    ]
    if not able:
        return []
    ways = (
        [(one,) * len(able) for one in able[0] if all(one in each for each in able)] if group.suffix else product(*able)
    )
    # Only a provider that supplies something lends its traits to the group.
    return [way for way in ways if all(any(trait in tree[one].traits for one in way) for trait in group.required)]


def _enough_in_all(tree: Sequence[Provider], request: ResourceRequest, empty: bool) -> bool:
    """Spares the search through every arrangement of many groups that cannot all fit."""
    if request.group_policy == "isolate" and sum(bool(group.suffix) for group in request.groups) > len(tree):
        return False
    for name, amount in request.resources.items():
        held = (provider.inventories[name] for provider in tree if name in provider.inventories)
        if sum(max(0, min(inventory.max_unit, room(inventory, empty))) for inventory in held) < amount:
            return False
    return True


def _take(
    tree: Sequence[Provider], state: _State, group: RequestGroup, option: tuple[int, ...], alone: bool, empty: bool
) -> _State | None:
    """The state after one more group. Amounts that meet on one provider count together, against max_unit too."""
    if alone and state[option[0]][1]:
        return None
    after = list(state)
    for index, (name, amount) in zip(option, group.resources.items(), strict=True):
        taken = Counter(dict(after[index][0]))
        taken[name] += amount
        inventory = tree[index].inventories[name]
        if taken[name] > min(inventory.max_unit, room(inventory, empty)):
            return None
        after[index] = (tuple(sorted(taken.items())), after[index][1] or alone)
    return tuple(after)
