"""Describe compute nodes as a node class's `hardware`, and group hosts that are alike."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from flavorctl.importers.naming import slug, take_unused_name
from flavorctl.model import UNKNOWN_RESOURCES, Inventory, Node, NumaCell, Provider
from flavorctl.nova.scheduler.placement.candidates import providers
from flavorctl.units import format_size

# Machines of one model report slightly different memory and disk, because firmware and the kernel take some.
_TOLERANCE = 0.02
_APPROXIMATE = ("MEMORY_MB", "DISK_GB")
_STANDARD = ("VCPU", "PCPU", *_APPROXIMATE)
# Each resource class's word in a catalog, and Nova's default allocation ratio and reserved amount for it.
_NOVA_DEFAULTS = {"VCPU": ("cpu", 4, 0), "MEMORY_MB": ("ram", 1, 512), "DISK_GB": ("disk", 1, 0)}
_SHARED_CAPABILITIES = ("hypervisor_type", "hypervisor_version", "cpu_info")
_NOT_FOR_FLAVORS = ("CUSTOM_PCI_", "CUSTOM_RESERVATION_")  # requested through a PCI alias, or by Blazar


def total(node: Node, resource_class: str) -> int:
    inventory = node.root.inventories.get(resource_class)
    return inventory.total if inventory else 0


def bare_metal_class(node: Node) -> str | None:
    """Return the resource class of an Ironic node, which offers one unit of that class and nothing else."""
    names = [name for name in node.root.inventories if not name.startswith(_NOT_FOR_FLAVORS)]
    return names[0] if len(names) == 1 and names[0].startswith("CUSTOM_") and total(node, names[0]) == 1 else None


def accelerator_units(node: Node) -> dict[str, list[int]]:
    """For each kind of accelerator, return how many units each of its providers has."""
    units: dict[str, list[int]] = {}
    for provider in providers(node):
        for name, inventory in provider.inventories.items():
            custom = provider is not node.root and name.startswith("CUSTOM_") and not name.startswith(_NOT_FOR_FLAVORS)
            if (custom or name in ("VGPU", "PGPU", "FPGA")) and inventory.total > inventory.reserved:
                units.setdefault(name, []).append(inventory.total - inventory.reserved)
    return units


def workload_of(node: Node) -> str:
    """Guess the workload that the hardware was bought for."""
    threads = max(1, total(node, "VCPU") + total(node, "PCPU"))
    if accelerator_units(node):
        return "gpu"
    if total(node, "PCPU") > total(node, "VCPU"):
        return "pinned"
    if total(node, "MEMORY_MB") >= 12 * 1024 * threads:
        return "memory"
    return "storage" if total(node, "DISK_GB") >= 200 * threads else "general"


def _traits(provider: Provider, managed_traits: Collection[str] = ()) -> list[str]:
    return sorted(t for t in provider.traits if not t.startswith(("COMPUTE_", "OWNER_")) and t not in managed_traits)


def _nonempty(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _usable_amounts(inventories: Mapping[str, Inventory], without: Collection[str] = ()) -> dict[str, int]:
    usable = {name: int((each.total - each.reserved) * each.ratio) for name, each in sorted(inventories.items())}
    return {name: amount for name, amount in usable.items() if amount > 0 and name not in without}


def _devices(node: Node) -> list[dict[str, Any]]:
    kinds = Counter(
        (tuple(_usable_amounts(child.inventories).items()), tuple(_traits(child))) for child in node.children
    )
    return [
        _nonempty(resources=dict(resources), traits=list(traits), count=number > 1 and number)
        for (resources, traits), number in sorted(kinds.items())
        if resources
    ]


def _ratios_and_reserved(node: Node) -> dict[str, Any]:
    """Return the ratios and reserved amounts that differ from Nova's defaults."""
    ratios: dict[str, float] = {}
    reserved: dict[str, int | str] = {}
    for name, (word, default_ratio, default_reserved) in _NOVA_DEFAULTS.items():
        if (inventory := node.root.inventories.get(name)) is None:
            continue
        if inventory.ratio != default_ratio and inventory.ratio > 0:
            ratios[word] = inventory.ratio
        if inventory.reserved != default_reserved:
            amount = format_size(inventory.reserved, "MiB") if word == "ram" else inventory.reserved
            reserved["cpus" if word == "cpu" else word] = amount
    return _nonempty(ratios=ratios, reserved=reserved)


def _cell(cell: NumaCell) -> dict[str, Any]:
    pages = {format_size(size, "KiB"): number for size, number in sorted(cell.huge_pages.items())}
    ram = format_size(cell.ram, "MiB")
    return _nonempty(vcpus=cell.shared_cpus, dedicated_cpus=cell.dedicated_cpus, ram=ram, huge_pages=pages)


def _topology(node: Node) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if node.numa_cells is not None:
        threads = max((cell.threads_per_core for cell in node.numa_cells), default=1)
        fields = {"numa_cells": [_cell(cell) for cell in node.numa_cells] or 0}
        fields |= _nonempty(threads_per_core=threads > 1 and threads)
    if node.pci is not None:
        fields["pci"] = [
            {"alias": pool.alias, "count": pool.count}
            | ({} if pool.numa_cell is None else {"numa_cell": pool.numa_cell})
            for pool in node.pci
            if pool.count
        ]
    return fields


def _common(values: Sequence[Any]) -> Any:
    """Return the part that all of these values agree on, or None."""
    if all(isinstance(value, Mapping) for value in values):
        shared = {key: _common([value.get(key) for value in values]) for key in values[0]}
        return {key: value for key, value in shared.items() if value is not None} or None
    return values[0] if all(value == values[0] for value in values) else None


def _signature(node: Node, managed_traits: Collection[str]) -> str:
    """Two nodes have the same signature if they differ at most in memory and disk."""
    cells = [(cell.shared_cpus, cell.dedicated_cpus, dict(cell.huge_pages)) for cell in node.numa_cells or ()]
    others = _usable_amounts(node.root.inventories, _APPROXIMATE)
    architecture = (node.capabilities.get("cpu_info") or {}).get("arch")
    parts = (
        total(node, "VCPU"),
        _ratios_and_reserved(node),
        others,
        _traits(node.root, managed_traits),
        _devices(node),
        cells,
    )
    return repr((*parts, node.pci, sorted(node.unknown), architecture))


def group_alike(nodes: Iterable[Node], managed_traits: Collection[str] = ()) -> list[list[Node]]:
    """Each group starts with its smallest node. The catalog sets the `managed_traits`, so they are not hardware."""
    kinds: dict[str, list[list[Node]]] = {}
    for node in sorted(nodes, key=lambda node: ([total(node, name) for name in _APPROXIMATE], node.host)):
        groups = kinds.setdefault(_signature(node, managed_traits), [])
        if group := next((group for group in reversed(groups) if _is_near(group[0], node)), None):
            group.append(node)
        else:
            groups.append([node])
    return sorted((group for groups in kinds.values() for group in groups), key=lambda g: (-len(g), g[0].host))


def _is_near(one: Node, other: Node) -> bool:
    return all(abs(total(one, name) - total(other, name)) <= _TOLERANCE * total(one, name) for name in _APPROXIMATE)


def hardware_of(
    nodes: Sequence[Node], managed_traits: Collection[str] = (), capabilities: bool = False
) -> dict[str, Any]:
    """Return the `hardware` that stands for all these nodes. It is empty if they differ or are unknown."""
    if len(group_alike(nodes, managed_traits)) != 1 or not nodes[0].root.inventories:
        return {}
    node = nodes[0]
    if bare_metal_class(node):
        return _nonempty(
            nodes=len(nodes) // len({node.host for node in nodes}), traits=_traits(node.root, managed_traits)
        )
    ram, disk = (min(total(each, name) for each in nodes) for name in _APPROXIMATE)
    sizes = {
        "VCPU": {"vcpus": total(node, "VCPU")},
        "PCPU": _nonempty(dedicated_cpus=total(node, "PCPU")),
        "MEMORY_MB": {"ram": format_size(ram, "MiB")},
        "DISK_GB": {"disk": disk},
    }
    hardware = {field: value for name in sizes if name not in node.unknown for field, value in sizes[name].items()}
    hardware |= _ratios_and_reserved(node) | _nonempty(traits=_traits(node.root, managed_traits))
    if UNKNOWN_RESOURCES not in node.unknown or node.children:
        hardware |= _nonempty(resources=_usable_amounts(node.root.inventories, _STANDARD), devices=_devices(node))
    shown = [{key: each.capabilities.get(key) for key in _SHARED_CAPABILITIES} for each in nodes]
    return hardware | _topology(node) | _nonempty(capabilities=capabilities and _common(shown))


def name_groups(groups: Sequence[Sequence[Node]], taken: Iterable[str]) -> dict[str, Sequence[Node]]:
    """Name each group after the common start of its hosts' names, or else after its workload."""
    stems = [{slug(re.split(r"[0-9.]", node.host)[0]) for node in group} for group in groups]
    uses = Counter(stem for group_stems in stems for stem in group_stems)
    used = {slug(name) for name in taken}
    named = {}
    for group, group_stems in zip(groups, stems, strict=True):
        stem = min(group_stems)
        is_distinctive = len(group_stems) == 1 and uses[stem] == 1 and len(stem) > 2 and len(groups) > 1
        named[take_unused_name(used, stem if is_distinctive else workload_of(group[0]))] = group
    return named
