"""Describe compute nodes as a node class's `hardware`, and group hosts that are alike."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from flavorctl.importers.naming import slug, unique
from flavorctl.model import UNKNOWN_RESOURCES, Inventory, Node, NumaCell, Provider
from flavorctl.nova.scheduler.placement.candidates import providers
from flavorctl.units import format_size

# Machines of one model differ a little in what firmware and the kernel leave of their memory and disk.
_TOLERANCE = 0.02
_SIZED = ("MEMORY_MB", "DISK_GB")
_STANDARD = ("VCPU", "PCPU", *_SIZED)
_SHARED_CAPABILITIES = ("hypervisor_type", "hypervisor_version", "cpu_info")
_NOT_FOR_FLAVORS = ("CUSTOM_PCI_", "CUSTOM_RESERVATION_")  # asked for through an alias, or by Blazar


def total(node: Node, resource_class: str) -> int:
    inventory = node.root.inventories.get(resource_class)
    return inventory.total if inventory else 0


def bare_metal_class(node: Node) -> str | None:
    """The resource class of an Ironic node, which offers one unit of that and nothing else."""
    names = [name for name in node.root.inventories if not name.startswith(_NOT_FOR_FLAVORS)]
    return names[0] if len(names) == 1 and names[0].startswith("CUSTOM_") and total(node, names[0]) == 1 else None


def device_units(node: Node) -> dict[str, list[int]]:
    """For each kind of accelerator, how many units each of its providers has."""
    units: dict[str, list[int]] = {}
    for provider in providers(node):
        for name, inventory in provider.inventories.items():
            custom = provider is not node.root and name.startswith("CUSTOM_") and not name.startswith(_NOT_FOR_FLAVORS)
            if (custom or name in ("VGPU", "PGPU", "FPGA")) and inventory.total > inventory.reserved:
                units.setdefault(name, []).append(inventory.total - inventory.reserved)
    return units


def workload_of(node: Node) -> str:
    """What the hardware seems to have been bought for."""
    threads = max(1, total(node, "VCPU") + total(node, "PCPU"))
    if device_units(node):
        return "gpu"
    if total(node, "PCPU") > total(node, "VCPU"):
        return "pinned"
    if total(node, "MEMORY_MB") >= 12 * 1024 * threads:
        return "memory"
    return "storage" if total(node, "DISK_GB") >= 200 * threads else "general"


def _traits(provider: Provider, owned: Collection[str] = ()) -> list[str]:
    return sorted(t for t in provider.traits if not t.startswith(("COMPUTE_", "OWNER_")) and t not in owned)


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _amounts(inventories: Mapping[str, Inventory], without: Collection[str] = ()) -> dict[str, int]:
    usable = {name: int((each.total - each.reserved) * each.ratio) for name, each in sorted(inventories.items())}
    return {name: amount for name, amount in usable.items() if amount > 0 and name not in without}


def _devices(node: Node) -> list[dict[str, Any]]:
    kinds = Counter((tuple(_amounts(child.inventories).items()), tuple(_traits(child))) for child in node.children)
    return [
        _given(resources=dict(resources), traits=list(traits), count=number > 1 and number)
        for (resources, traits), number in sorted(kinds.items())
        if resources
    ]


def _settings(node: Node) -> dict[str, Any]:
    """The ratios and reserved amounts that are not Nova's defaults."""
    ratios: dict[str, float] = {}
    reserved: dict[str, int | str] = {}
    for name, word, ratio, kept in (("VCPU", "cpu", 4, 0), ("MEMORY_MB", "ram", 1, 512), ("DISK_GB", "disk", 1, 0)):
        if (inventory := node.root.inventories.get(name)) is None:
            continue
        if inventory.ratio != ratio and inventory.ratio > 0:
            ratios[word] = inventory.ratio
        if inventory.reserved != kept:
            amount = format_size(inventory.reserved, "MiB") if word == "ram" else inventory.reserved
            reserved["cpus" if word == "cpu" else word] = amount
    return _given(ratios=ratios, reserved=reserved)


def _cell(cell: NumaCell) -> dict[str, Any]:
    pages = {format_size(size, "KiB"): number for size, number in sorted(cell.huge_pages.items())}
    ram = format_size(cell.ram, "MiB")
    return _given(vcpus=cell.shared_cpus, dedicated_cpus=cell.dedicated_cpus, ram=ram, huge_pages=pages)


def _topology(node: Node) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if node.numa_cells is not None:
        threads = max((cell.threads_per_core for cell in node.numa_cells), default=1)
        fields = {"numa_cells": [_cell(cell) for cell in node.numa_cells] or 0}
        fields |= _given(threads_per_core=threads > 1 and threads)
    if node.pci is not None:
        fields["pci"] = [
            {"alias": pool.alias, "count": pool.count}
            | ({} if pool.numa_cell is None else {"numa_cell": pool.numa_cell})
            for pool in node.pci
            if pool.count
        ]
    return fields


def _common(values: Sequence[Any]) -> Any:
    """What all of these agree on, or None."""
    if all(isinstance(value, Mapping) for value in values):
        shared = {key: _common([value.get(key) for value in values]) for key in values[0]}
        return {key: value for key, value in shared.items() if value is not None} or None
    return values[0] if all(value == values[0] for value in values) else None


def _kind(node: Node, owned: Collection[str]) -> str:
    """Equal for nodes that differ in memory and disk at most."""
    cells = [(cell.shared_cpus, cell.dedicated_cpus, dict(cell.huge_pages)) for cell in node.numa_cells or ()]
    others = _amounts(node.root.inventories, _SIZED)
    architecture = (node.capabilities.get("cpu_info") or {}).get("arch")
    parts = (total(node, "VCPU"), _settings(node), others, _traits(node.root, owned), _devices(node), cells)
    return repr((*parts, node.pci, sorted(node.unknown), architecture))


def group_alike(nodes: Iterable[Node], owned: Collection[str] = ()) -> list[list[Node]]:
    """The smallest of each group comes first in it. `owned` traits mark classes, and are no part of the hardware."""
    kinds: dict[str, list[list[Node]]] = {}
    for node in sorted(nodes, key=lambda node: ([total(node, name) for name in _SIZED], node.host)):
        groups = kinds.setdefault(_kind(node, owned), [])
        if group := next((group for group in reversed(groups) if _is_near(group[0], node)), None):
            group.append(node)
        else:
            groups.append([node])
    return sorted((group for groups in kinds.values() for group in groups), key=lambda g: (-len(g), g[0].host))


def _is_near(one: Node, other: Node) -> bool:
    return all(abs(total(one, name) - total(other, name)) <= _TOLERANCE * total(one, name) for name in _SIZED)


def hardware_of(nodes: Sequence[Node], owned: Collection[str] = (), capabilities: bool = False) -> dict[str, Any]:
    """The `hardware` that stands for all these nodes, or nothing where they differ or are unknown."""
    if len(group_alike(nodes, owned)) != 1 or not nodes[0].root.inventories:
        return {}
    node = nodes[0]
    if bare_metal_class(node):
        return _given(nodes=len(nodes) // len({node.host for node in nodes}), traits=_traits(node.root, owned))
    ram, disk = (min(total(each, name) for each in nodes) for name in _SIZED)
    sizes = {
        "VCPU": {"vcpus": total(node, "VCPU")},
        "PCPU": _given(dedicated_cpus=total(node, "PCPU")),
        "MEMORY_MB": {"ram": format_size(ram, "MiB")},
        "DISK_GB": {"disk": disk},
    }
    hardware = {field: value for name in sizes if name not in node.unknown for field, value in sizes[name].items()}
    hardware |= _settings(node) | _given(traits=_traits(node.root, owned))
    if UNKNOWN_RESOURCES not in node.unknown or node.children:
        hardware |= _given(resources=_amounts(node.root.inventories, _STANDARD), devices=_devices(node))
    shown = [{key: each.capabilities.get(key) for key in _SHARED_CAPABILITIES} for each in nodes]
    return hardware | _topology(node) | _given(capabilities=capabilities and _common(shown))


def name_groups(groups: Sequence[Sequence[Node]], taken: Iterable[str]) -> dict[str, Sequence[Node]]:
    """Each group under what its hosts' names start with, or else under what its hardware is for."""
    stems = [{slug(re.split(r"[0-9.]", node.host)[0]) for node in group} for group in groups]
    uses = Counter(stem for own in stems for stem in own)
    used = {slug(name) for name in taken}
    named = {}
    for group, own in zip(groups, stems, strict=True):
        stem = min(own)
        telling = len(own) == 1 and uses[stem] == 1 and len(stem) > 2 and len(groups) > 1
        named[unique(used, stem if telling else workload_of(group[0]))] = group
    return named
