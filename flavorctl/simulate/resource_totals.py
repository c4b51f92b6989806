"""Sum the capacity and the free amount of each resource class over a set of nodes."""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from flavorctl.model import Node
from flavorctl.nova.scheduler.placement.candidates import free_units, providers

_LISTED_FIRST = ("VCPU", "PCPU", "MEMORY_MB", "DISK_GB")


class ResourceTotals(NamedTuple):
    capacity: int
    """The sum of (total - reserved) * ratio."""
    free: int
    is_complete: bool = True
    """This is False if some node may have more than it lists."""

    def headroom_amount(self, headroom: float) -> int:
        """Return the amount that must stay free. It is computed exactly: in floats, 10% of 30 is more than 3."""
        return math.ceil(self.capacity * Fraction(headroom).limit_denominator(10**8))


def resource_totals(nodes: Sequence[Node]) -> dict[str, ResourceTotals]:
    """Return the totals by resource class, with CPUs, RAM and disk first. Disabled and down nodes are left out."""
    nodes = [node for node in nodes if node.in_service]
    capacity, free = Counter[str](), Counter[str]()
    for provider in (provider for node in nodes for provider in providers(node)):
        for name, inventory in provider.inventories.items():
            capacity[name] += max(free_units(inventory), 0)
            free[name] += max(free_units(inventory, empty=False), 0)
    partly_known = [node for node in nodes if node.unknown]
    # Besides resource classes, which are in upper case, Node.unknown holds lower-case names of other facts.
    names = capacity.keys() | {name for node in partly_known for name in node.unknown if name.isupper()}
    ordered = [*(name for name in _LISTED_FIRST if name in names), *sorted(names.difference(_LISTED_FIRST))]
    return {
        name: ResourceTotals(capacity[name], free[name], not any(node.may_have_more(name) for node in partly_known))
        for name in ordered
    }
