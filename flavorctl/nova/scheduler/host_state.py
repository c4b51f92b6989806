"""The values that Nova's HostState holds for an empty host, as far as flavorctl can know them."""

import json
from collections.abc import Mapping
from enum import Enum
from typing import Any

from flavorctl.model import Node

# The class is in Nova's scheduler/host_manager.py.
HOST_STATE_ATTRIBUTES = frozenset(
    "aggregates allocation_candidates cell_uuid cpu_allocation_ratio cpu_info disk_allocation_ratio disk_mb_used "  # noqa: SIM905
    "failed_builds free_disk_mb free_ram_mb host host_ip hypervisor_hostname hypervisor_type hypervisor_version "
    "instances limits metrics nodename num_instances num_io_ops numa_topology pci_stats ram_allocation_ratio service "
    "stats supported_instances total_usable_disk_gb total_usable_ram_mb updated uuid vcpus_total vcpus_used".split()
)
_FROM_INVENTORY = {
    "vcpus_total": ("VCPU", "total"),
    "total_usable_ram_mb": ("MEMORY_MB", "total"),
    "total_usable_disk_gb": ("DISK_GB", "total"),
    "cpu_allocation_ratio": ("VCPU", "ratio"),
    "ram_allocation_ratio": ("MEMORY_MB", "ratio"),
    "disk_allocation_ratio": ("DISK_GB", "ratio"),
}
USAGE_ATTRIBUTES = ("free_ram_mb", "free_disk_mb", "vcpus_used", "num_instances", "num_io_ops")
"""The attributes that change as servers come and go. HostUsage has them under the same names."""


class Missing(Enum):
    ABSENT = "the host is known to lack the value"
    UNKNOWN = "it is not known whether the host has the value"


def capability(node: Node, path: tuple[str, ...]) -> str | Missing:
    """Return one value as the text that a filter compares. A capability that is None counts as absent."""
    if path[0] == "stats" and len(path) > 1:
        path = path[1:]
    if path[0] == "cpu_info" and node.is_ironic:
        return Missing.ABSENT
    value = node.capabilities[path[0]] if path[0] in node.capabilities else _derived(node, path[0])
    for name in path[1:]:
        if isinstance(value, Mapping):
            value = value.get(name, Missing.UNKNOWN)
        elif value is not Missing.UNKNOWN:
            value = None
    if value is None or isinstance(value, Missing):
        return value or Missing.ABSENT
    if isinstance(value, Mapping):
        # Nova holds cpu_info as JSON text, and whatever is inside it as Python's own values.
        return json.dumps(value, default=dict) if len(path) == 1 else str(dict(value))
    return str(list(value) if isinstance(value, tuple) else value)


def _derived(node: Node, name: str) -> Any:
    """Return a value that follows from the node's providers, or from its being empty."""
    if name in _FROM_INVENTORY:
        resource_class, part = _FROM_INVENTORY[name]
        inventory = node.root.inventories.get(resource_class)
        if inventory is None or resource_class in node.unknown:
            return Missing.UNKNOWN
        return float(inventory.ratio) if part == "ratio" else inventory.total
    if name == "free_ram_mb" and (ram := node.root.inventories.get("MEMORY_MB")):
        return ram.total - ram.reserved
    known = {"host": node.host, "nodename": node.root.name, "hypervisor_hostname": node.root.name}
    if name in known or name in ("num_instances", "num_io_ops", "failed_builds", "io_workload"):
        return known.get(name, 0)
    # Only Ironic adds names of its own to a host's statistics.
    if (
        name in HOST_STATE_ATTRIBUTES
        or name.startswith("num_")
        or node.capabilities.get("hypervisor_type") in (None, "ironic")
    ):
        return Missing.UNKNOWN
    return Missing.ABSENT
