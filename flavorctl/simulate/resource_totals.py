"""What a set of nodes holds of each resource class, and whether enough of that is free."""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from flavorctl.model import Node
from flavorctl.nova.scheduler.placement.candidates import providers, room

_FIRST = ("VCPU", "PCPU", "MEMORY_MB", "DISK_GB")


class ResourceTotals(NamedTuple):
    capacity: int
    """The sum of (total - reserved) * ratio."""
    free: int
    whole: bool = True
    """False where some node may have more than it lists."""

    def to_keep(self, headroom: float) -> int:
        # As a float, 10% of 30 is a little more than 3.
        return math.ceil(self.capacity * Fraction(headroom).limit_denominator(10**8))


def stocks(nodes: Sequence[Node]) -> dict[str, ResourceTotals]:
    """By resource class, CPUs, RAM and disk first. Nodes that are disabled or down count for nothing."""
    nodes = [node for node in nodes if node.in_service]
    capacity, free = Counter[str](), Counter[str]()
    for provider in (provider for node in nodes for provider in providers(node)):
        for name, inventory in provider.inventories.items():
            capacity[name] += max(room(inventory), 0)
            free[name] += max(room(inventory, empty=False), 0)
    unsure = [node for node in nodes if node.unknown]
    # Node.unknown also holds words, which are in lower case.
    names = capacity.keys() | {name for node in unsure for name in node.unknown if name.isupper()}
    ordered = [*(name for name in _FIRST if name in names), *sorted(names.difference(_FIRST))]
    return {
        name: ResourceTotals(capacity[name], free[name], not any(n.may_have_more(name) for n in unsure))
        for name in ordered
    }
