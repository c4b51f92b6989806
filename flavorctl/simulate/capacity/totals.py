"""Work out what nodes offer when they are empty, and how much of that a headroom keeps back."""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from flavorctl.catalog.declared import FreeShare
from flavorctl.model import Node
from flavorctl.nova.scheduler.placement.candidates import free_units, providers

_LISTED_FIRST = ("VCPU", "PCPU", "MEMORY_MB", "DISK_GB")


class Total(NamedTuple):
    capacity: int
    """The sum of (total - reserved) * ratio."""
    is_complete: bool = True
    """This is False if some node may have more than it lists."""


def resource_totals(nodes: Sequence[Node]) -> dict[str, Total]:
    """Return the totals by resource class, with CPUs, RAM and disk first. Disabled and down nodes are left out."""
    nodes = [node for node in nodes if node.in_service]
    capacity = Counter[str]()
    for provider in (provider for node in nodes for provider in providers(node)):
        for name, inventory in provider.inventories.items():
            capacity[name] += max(free_units(inventory), 0)
    partly_known = [node for node in nodes if node.unknown]
    # Besides resource classes, which are in upper case, Node.unknown holds lower-case names of other facts.
    names = capacity.keys() | {name for node in partly_known for name in node.unknown if name.isupper()}
    ordered = [*(name for name in _LISTED_FIRST if name in names), *sorted(names.difference(_LISTED_FIRST))]
    return {name: Total(capacity[name], not any(node.may_have_more(name) for node in partly_known)) for name in ordered}


def amount_to_keep_free(headroom: FreeShare, capacity: int) -> int:
    """Compute it exactly: in floats, 10% of 30 is more than 3."""
    return math.ceil(capacity * Fraction(headroom.share).limit_denominator(10**8))


def ram_outside_huge_pages(node: Node) -> int | None:
    """Return the MiB of a node's small pages, or None unless huge pages make Placement offer more than that.

    LibvirtDriver.update_provider_tree counts huge pages in MEMORY_MB, and only a guest with a page size can use them.
    """
    huge = sum(size * pages for cell in node.numa_cells or () for size, pages in cell.huge_pages.items()) // 1024
    ram = node.root.inventories.get("MEMORY_MB")
    if not (huge and ram):
        return None
    small = max(ram.total - huge, 0)
    # A ratio above 1 overcommits on purpose, with or without huge pages.
    return small if (ram.total - ram.reserved) * min(ram.ratio, 1) > small else None
