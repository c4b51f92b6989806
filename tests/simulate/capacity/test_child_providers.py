"""Compare the count for nested providers with a search through every order of boots."""

import random
from dataclasses import replace
from functools import cache

from flavorctl.model import Flavor, Inventory, Node, Provider
from flavorctl.nova.request import BootRequest, resource_request
from flavorctl.nova.scheduler.placement.candidates import candidates
from flavorctl.simulate.capacity.child_providers import placement_bound

ROOT = Provider("root", {"VCPU": Inventory(8, 8, ratio=4.0), "MEMORY_MB": Inventory(64, 64)})


def request_of(specs):
    return resource_request(BootRequest(Flavor("f", 1, 1, extra_specs=specs)))


def cards(*totals):
    return Node("h", ROOT, tuple(Provider(f"c{n}", {"VGPU": Inventory(t, t)}) for n, t in enumerate(totals)))


def after_allocating(node, candidate):
    def used(provider):
        taken = candidate.get(provider.name, {})
        inventories = {n: replace(i, used=i.used + taken.get(n, 0)) for n, i in provider.inventories.items()}
        return replace(provider, inventories=inventories)

    return replace(node, root=used(node.root), children=tuple(map(used, node.children)))


def fewest_and_most(start, request):
    nodes = {}

    def visit(node):
        key = tuple(i.used for provider in (node.root, *node.children) for i in provider.inventories.values())
        nodes[key] = node
        return search(key)

    @cache
    def search(key):
        ends = [
            visit(after_allocating(nodes[key], candidate)) for candidate in candidates(nodes[key], request, empty=False)
        ]
        return (1 + min(low for low, _ in ends), 1 + max(high for _, high in ends)) if ends else (0, 0)

    return visit(start)


def random_case(rng):
    classes = ["VGPU", "CUSTOM_B"]

    def inventory():
        total = rng.randint(1, 6)
        return Inventory(total, rng.choice([total, total, 1, 2]), rng.choice([0, 0, 1]), used=rng.choice([0, 0, 1]))

    def random_classes():
        return rng.choice([classes[:1], classes[:1], classes[1:], classes])

    children = tuple(
        Provider(
            f"c{n}", {name: inventory() for name in random_classes()}, frozenset(["CUSTOM_T"][: rng.randint(0, 1)])
        )
        for n in range(rng.randint(1, 3))
    )
    specs = {"group_policy": rng.choice(["none", "isolate"])}
    for suffix in rng.sample(["", "1", "2", "3"], rng.randint(1, 3)):
        specs |= {f"resources{suffix}:{name}": rng.choice("1112") for name in random_classes()}
        if rng.random() < 0.25:
            specs[f"trait{suffix}:CUSTOM_T"] = rng.choice(["required", "forbidden"])
    return Node("h", ROOT, children), specs


def test_the_count_is_never_exceeded_and_an_exact_count_is_always_reached():
    rng, exact = random.Random(1), 0
    for _ in range(1500):
        node, specs = random_case(rng)
        bound = placement_bound(node, request_of(specs))
        fewest, most = fewest_and_most(node, request_of(specs))
        assert most <= bound.servers, (node, specs)
        assert not bound.exact or fewest == bound.servers, (node, specs)
        exact += bound.exact and bound.servers > 1
    assert exact > 100


def test_an_amount_does_not_span_providers():
    assert placement_bound(cards(3, 3), request_of({"resources:VGPU": "2"})) == (2, "VGPU", True)


def test_isolated_groups_on_spare_providers_give_an_upper_bound():
    request = request_of({"resources1:VGPU": "1", "resources2:VGPU": "1", "group_policy": "isolate"})
    assert placement_bound(cards(7, 2), request) == (2, "VGPU", True)
    assert placement_bound(cards(2, 2, 2), request) == (3, "VGPU", False)
