"""The two filters that match a flavor's extra specs: against aggregate metadata, and against the host's state."""

import json
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import Any

from flavorctl.catalog.pinning import AGGREGATE_SPEC
from flavorctl.model import Node
from flavorctl.nova.operators import is_expression, matches
from flavorctl.nova.scheduler.node_index import Crash, NodeIndex, Reject, Undecided, Verdict, union
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.phrases import listing

# HostState's attributes, in scheduler/host_manager.py. A key with no namespace counts only if it is one of them.
_ATTRIBUTES = frozenset(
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


class Missing(Enum):
    ABSENT = "the host is known to lack it"
    UNKNOWN = "nothing says"


def aggregate_marks(fleet: NodeIndex, specs: Mapping[str, str]) -> tuple[Verdict, ...]:
    """AggregateInstanceExtraSpecsFilter. A key with no namespace is a demand on metadata too."""
    # The prefixed keys go first, so that a bare one is blamed only for the hosts that the flavor is meant for.
    keys = [key for key in specs if key.startswith(AGGREGATE_SPEC)] + [key for key in specs if ":" not in key]
    return _in_any_order([fleet.marks(_check_metadata, key, specs[key]) for key in keys])


def capability_marks(fleet: NodeIndex, specs: Mapping[str, str]) -> tuple[Verdict, ...]:
    """ComputeCapabilitiesFilter."""
    demands = {
        tuple(key.split(":")): (key, wanted)
        for key, wanted in specs.items()
        if key.startswith("capabilities:") or (":" not in key and key in fleet.once(capability_names))
    }
    if fleet.config.nova >= 29 and (bits := specs.get("hw:maxphysaddr_bits")) is not None:
        demands["capabilities", "cpu_info", "maxphysaddr", "bits"] = ("hw:maxphysaddr_bits", f">= {bits}")
    return _in_any_order(
        [fleet.marks(_check_capability, path[1:] or path, *demand) for path, demand in demands.items()]
    )


def _in_any_order(by_key: Sequence[tuple[Verdict, ...]]) -> tuple[Verdict, ...]:
    """A filter stops at the first key that a host fails, and nothing fixes the order in which it reads them.

    So it is sure to raise on a host only if no other key could have turned that host away before.
    """
    marks = [mark for own in by_key for mark in own]
    failing = union(mark.nodes for mark in marks if not isinstance(mark, Crash))
    for crash in [mark for mark in marks if isinstance(mark, Crash) and mark.certain and mark.nodes & failing]:
        marks.remove(crash)
        marks += [Crash(crash.nodes & ~failing, crash.why), Crash(crash.nodes & failing, crash.why, certain=False)]
    return tuple(marks)


def _raises(key: str, subject: str, wanted: str, found: Sequence[str], aggregates: tuple[str, ...] = ()) -> Rejection:
    message = f"comparing {key}={wanted} with {listing(map(repr, found))} raises an error, which fails the request"
    return Rejection("raises", message, key, None, subject, wanted, tuple(found), aggregates)


def _check_metadata(fleet: NodeIndex, key: str, wanted: str) -> Iterator[Verdict]:
    name = key.removeprefix(AGGREGATE_SPEC)
    values = fleet.values(name)
    verdicts = {value: matches(value, wanted) for value in values} if is_expression(wanted) else {wanted: True}
    passing = union(values.get(value, 0) for value, verdict in verdicts.items() if verdict)
    unreadable = sorted(value for value, verdict in verdicts.items() if verdict is None)
    raising = union(values[value] for value in unreadable)

    def missing(nodes: int) -> Rejection:
        spellings = [other for other in fleet.once(_spellings).get(_loose(name), ()) if fleet.having(other) & nodes]
        message = f"in no aggregate with the metadata key {name}"
        if name == key:
            message += ", which the filter demands of any flavor key without a namespace"
        if spellings:
            message += f"; {spellings[0]!r} differs in case or blanks"
        holders = fleet.holders(spellings[0], nodes) if spellings else ()
        return Rejection("missing-metadata", message, key, None, name, wanted, tuple(spellings), holders)

    def different(nodes: int) -> Rejection:
        found = fleet.found(name, nodes)
        message = f"metadata {name} is {listing(map(repr, found))}, and the flavor asks for {wanted!r}"
        if any(_loose(value) == _loose(wanted) for value in found):
            message += ", which differs only in case or blanks"
        return Rejection("metadata", message, key, None, name, wanted, found, fleet.holders(name, nodes))

    yield Reject(fleet.having(name) & ~passing & ~raising, different)
    yield Reject(fleet.all & ~fleet.having(name), missing)
    if raising:
        why = _raises(key, name, wanted, unreadable, fleet.holders(name, raising))
        # A host's values are a set to Nova, so chance decides whether one that matches is read first.
        yield Crash(raising & ~passing, why)
        yield Crash(raising & passing, why, certain=False)


def _loose(text: str) -> str:
    return text.strip().casefold()


def _spellings(fleet: NodeIndex) -> dict[str, list[str]]:
    spellings: dict[str, list[str]] = {}
    for key in sorted(fleet.metadata):
        spellings.setdefault(_loose(key), []).append(key)
    return spellings


def capability_names(fleet: NodeIndex) -> frozenset[str]:
    return _ATTRIBUTES.union(*(node.capabilities for node in fleet.nodes))


def capability(node: Node, path: tuple[str, ...]) -> str | Missing:
    """A value of the host's state, as the text that the filter compares. A None among the capabilities is absent."""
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
    """What an empty host's state holds, as far as its providers tell."""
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
    if name in _ATTRIBUTES or name.startswith("num_") or node.capabilities.get("hypervisor_type") in (None, "ironic"):
        return Missing.UNKNOWN
    return Missing.ABSENT


def _lists(node: Node, name: str) -> bool:
    return node.capabilities.get(name) is not None


def _check_capability(fleet: NodeIndex, path: tuple[str, ...], key: str, wanted: str) -> Iterator[Verdict]:
    name = ":".join(path)
    # A key with no namespace is skipped on a host that has no such statistic.
    concerned = fleet.all if ":" in key or key in _ATTRIBUTES else fleet.where(_lists, key)
    split = {value: nodes & concerned for value, nodes in fleet.split(capability, path).items()}
    verdicts = {value: matches(value, wanted) for value in split if isinstance(value, str)}

    def different(nodes: int) -> Rejection:
        found = tuple(sorted(value for value in verdicts if split[value] & nodes))
        shown = listing(repr(value if len(value) < 40 else f"{value[:36]}...") for value in found)
        message = f"capability {name} is {shown}, and the flavor asks for {wanted!r}"
        if any(_loose(value) == _loose(wanted) for value in found):
            message += ", which differs only in case or blanks"
        return Rejection("capability", message, key, None, name, wanted, found)

    yield Reject(union(split[value] for value, verdict in verdicts.items() if verdict is False), different)
    absent = Rejection("capability", f"reports no capability {name}", key, None, name, wanted)
    yield Reject(split.get(Missing.ABSENT, 0), absent)
    yield Undecided(split.get(Missing.UNKNOWN, 0), f"its capability {name} is not known")
    if unreadable := sorted(value for value, verdict in verdicts.items() if verdict is None):
        yield Crash(union(split[value] for value in unreadable), _raises(key, name, wanted, unreadable))
