"""Placement's allocation candidates within one node's tree of providers (placement/objects/allocation_candidate.py)."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product

from flavorctl.model import Inventory, Node, Provider
from flavorctl.nova.request import RequestGroup, ResourceRequest

Candidate = Mapping[str, Mapping[str, int]]
"""The amount of each resource class that a request takes from each provider, by the provider's name."""

_Taken = tuple[tuple[str, int], ...]
_State = tuple[tuple[_Taken, bool], ...]
"""For each provider, what the groups so far take from it, and whether a numbered group has it to itself."""


def providers(node: Node) -> tuple[Provider, ...]:
    return (node.root, *node.children)


def free_units(inventory: Inventory, empty: bool = True) -> int:
    """Return the units that are left to hand out, either on an empty host or under the present usage."""
    if empty and inventory.used and inventory.total == inventory.reserved == 1:
        return 1  # Ironic reserves a machine's one unit for as long as a server has it.
    capacity = int((inventory.total - inventory.reserved) * inventory.ratio)
    return capacity if empty else capacity - inventory.used


def fits(inventory: Inventory, amount: int, empty: bool = True) -> bool:
    in_range = inventory.min_unit <= amount <= inventory.max_unit and amount % max(inventory.step_size, 1) == 0
    return in_range and amount <= free_units(inventory, empty)


def largest_amount(node: Node, resource_class: str, empty: bool = True) -> int:
    """Return the most of a class that one request group can get on a node."""
    best = 0
    for provider in providers(node):
        if inventory := provider.inventories.get(resource_class):
            most = min(inventory.max_unit, free_units(inventory, empty))
            most -= most % max(inventory.step_size, 1)
            best = max(best, most if most >= inventory.min_unit else 0)
    return best


def candidates(node: Node, request: ResourceRequest, empty: bool = True) -> Iterator[Candidate]:
    """Yield the candidates with which a node can serve the request's groups. Usage counts only if `empty` is false.

    Candidates that differ only by swapping equal providers are yielded once. The caller must check root traits,
    aggregates and `request.fallback`. What is unknown of the node counts as absent.
    """
    tree = providers(node)
    options = [_options(tree, group, empty) for group in request.groups]
    if not all(options) or not _totals_suffice(tree, request, empty):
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
        isolated = bool(group.suffix) and request.group_policy == "isolate"
        following = []
        for option in options[served]:
            after = _take(tree, state, group, option, isolated, empty)
            if after and (key := (served, tuple(sorted(zip(kinds, after, strict=True))))) not in seen:
                seen.add(key)
                following.append((served + 1, after))
        pending += reversed(following)


def count_candidates(node: Node, request: ResourceRequest, most: int) -> int:
    """Count the candidates that Placement lists for an empty node, up to `most`. Equal providers count separately."""
    tree = providers(node)
    if not any(candidates(node, request)):
        return 0

    def extend(served: int, state: _State) -> Iterator[_State]:
        if served == len(request.groups):
            yield state
            return
        group = request.groups[served]
        isolated = bool(group.suffix) and request.group_policy == "isolate"
        for option in _options(tree, group, True):
            if after := _take(tree, state, group, option, isolated, True):
                yield from extend(served + 1, after)

    return sum(1 for _ in islice(extend(0, (((), False),) * len(tree)), most))


def may_be_miscounted(node: Node, request: ResourceRequest) -> bool:
    """Tell whether Placement may miss a candidate that exists, depending on the order of its providers' row ids.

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
    """Return each choice of providers, one for each class, that could serve a group if it were the only one."""
    suppliers = [
        [
            index
            for index, provider in enumerate(tree)
            if name in provider.inventories
            and fits(provider.inventories[name], amount, empty)
            and group.forbidden.isdisjoint(provider.traits)
        ]
        for name, amount in group.resources.items()
    ]
    if not suppliers:
        return []
    choices = (
        [(one,) * len(suppliers) for one in suppliers[0] if all(one in each for each in suppliers)]
        if group.suffix
        else product(*suppliers)
    )
    # Only a provider that supplies something lends its traits to the group.
    return [
        choice
        for choice in choices
        if all(any(trait in tree[one].traits for one in choice) for trait in group.required)
    ]


def _totals_suffice(tree: Sequence[Provider], request: ResourceRequest, empty: bool) -> bool:
    """Compare the totals first, which saves searching every arrangement of groups that cannot all fit."""
    if request.group_policy == "isolate" and sum(bool(group.suffix) for group in request.groups) > len(tree):
        return False
    for name, amount in request.resources.items():
        held = (provider.inventories[name] for provider in tree if name in provider.inventories)
        if sum(max(0, min(inventory.max_unit, free_units(inventory, empty))) for inventory in held) < amount:
            return False
    return True


def _take(
    tree: Sequence[Provider], state: _State, group: RequestGroup, option: tuple[int, ...], isolated: bool, empty: bool
) -> _State | None:
    """Return the state after one more group. Amounts on one provider count together, against max_unit too."""
    if isolated and state[option[0]][1]:
        return None
    after = list(state)
    for index, (name, amount) in zip(option, group.resources.items(), strict=True):
        taken = Counter(dict(after[index][0]))
        taken[name] += amount
        inventory = tree[index].inventories[name]
        if taken[name] > min(inventory.max_unit, free_units(inventory, empty)):
            return None
        after[index] = (tuple(sorted(taken.items())), after[index][1] or isolated)
    return tuple(after)
