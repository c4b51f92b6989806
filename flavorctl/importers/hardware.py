"""Describe compute nodes as a node class's `hardware`, and group hosts that are alike."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse
from typing import Any, NamedTuple

from flavorctl.catalog.hardware import nearly_equal
from flavorctl.importers.naming import slug, take_unused_name
from flavorctl.model import UNKNOWN_CELL_DETAILS, UNKNOWN_RESOURCES, Inventory, Node, NumaCell, Provider
from flavorctl.nova.devices import PCI_DEVICE_TRAIT, RESERVATION_PREFIX, device_classes, is_pci_device
from flavorctl.nova.releases import RELEASES, Release, default_ratios
from flavorctl.nova.scheduler.placement.candidates import providers
from flavorctl.units import format_size

_APPROXIMATE = ("MEMORY_MB", "DISK_GB")
_STANDARD = ("VCPU", "PCPU", *_APPROXIMATE)
# Each resource class's words under `ratios` and `reserved` in a catalog, and the amount that Nova reserves by default.
_SETTINGS = {"VCPU": ("cpu", "cpus", 0), "MEMORY_MB": ("ram", "ram", 512), "DISK_GB": ("disk", "disk", 0)}
_SHARED_CAPABILITIES = ("hypervisor_type", "hypervisor_version", "cpu_info")


def total(node: Node, resource_class: str) -> int:
    inventory = node.root.inventories.get(resource_class)
    return inventory.total if inventory else 0


def threads(node: Node) -> int:
    return total(node, "VCPU") + total(node, "PCPU")


def bare_metal_class(node: Node) -> str | None:
    """Return the resource class of an Ironic node, which offers one unit of that class and nothing else."""
    names = [name for name in node.root.inventories if not name.startswith(RESERVATION_PREFIX)]
    return names[0] if len(names) == 1 and names[0].startswith("CUSTOM_") and total(node, names[0]) == 1 else None


class DeviceKind(NamedTuple):
    """Devices that a flavor can ask for apart from all others of their host."""

    name: str
    """A resource class or a PCI alias."""
    required: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    """With `required`, the traits that tell these devices from others of the same resource class."""


def accelerator_units(node: Node) -> dict[DeviceKind, list[int]]:
    """For each kind of accelerator that a `resources:` spec attaches, return how many units each provider has."""
    by_class: dict[str, dict[frozenset[str], list[int]]] = {}
    for provider in filterfalse(is_pci_device, providers(node)):
        for name in device_classes(node, provider):
            if (inventory := provider.inventories[name]).total > inventory.reserved:
                units = by_class.setdefault(name, {}).setdefault(frozenset(_traits(provider)), [])
                units.append(inventory.total - inventory.reserved)
    return {
        _device_kind(name, traits, by_traits.keys()): units
        for name, by_traits in by_class.items()
        for traits, units in by_traits.items()
    }


def _device_kind(resource_class: str, traits: frozenset[str], all_kinds: Collection[frozenset[str]]) -> DeviceKind:
    required = traits - frozenset.intersection(*all_kinds)
    # A kind that has all of these traits and more would serve the request too.
    forbidden = {trait for other in all_kinds if other > traits for trait in other - traits}
    return DeviceKind(resource_class, tuple(sorted(required)), tuple(sorted(forbidden)))


def workload_of(node: Node, shares_disk: bool = False) -> str:
    """Guess the workload that the hardware was bought for."""
    cpus = max(1, threads(node))
    if accelerator_units(node):
        return "gpu"
    if total(node, "PCPU") > total(node, "VCPU"):
        return "pinned"
    if total(node, "MEMORY_MB") >= 12 * 1024 * cpus:
        return "memory"
    return "storage" if total(node, "DISK_GB") >= 200 * cpus and not shares_disk else "general"


def _traits(provider: Provider, managed_traits: Collection[str] = ()) -> list[str]:
    """Leave out the driver's own traits, but for the one that tells a PCI device from other devices."""
    traits = (t for t in provider.traits if not t.startswith(("COMPUTE_", "OWNER_")) or t == PCI_DEVICE_TRAIT)
    return sorted(trait for trait in traits if trait not in managed_traits)


def _nonempty(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _usable_amounts(inventories: Mapping[str, Inventory], without: Collection[str] = ()) -> dict[str, int]:
    usable = {name: int((each.total - each.reserved) * each.ratio) for name, each in sorted(inventories.items())}
    lasting = (name for name in usable if name not in without and not name.startswith(RESERVATION_PREFIX))
    return {name: usable[name] for name in lasting if usable[name] > 0}


def _devices(node: Node) -> list[dict[str, Any]]:
    kinds = Counter(
        (tuple(_usable_amounts(child.inventories).items()), tuple(_traits(child))) for child in node.children
    )
    return [
        _nonempty(resources=dict(resources), traits=list(traits), count=number > 1 and number)
        for (resources, traits), number in sorted(kinds.items())
        if resources
    ]


def _ratios_and_reserved(inventories: Mapping[str, Inventory], release: Release) -> dict[str, Any]:
    """Return the ratios and reserved amounts that differ from Nova's defaults.

    A host keeps its ratios through an upgrade. So one that is the default only of an old release is written too.
    """
    ratios: dict[str, float] = {}
    reserved: dict[str, int | str] = {}
    for name, (ratio_word, reserved_word, default_reserved) in _SETTINGS.items():
        if (inventory := inventories.get(name)) is None:
            continue
        defaults = {default_ratios(each.nova)[name] for each in (release, RELEASES[-1])}
        if defaults != {inventory.ratio} and inventory.ratio > 0:
            ratios[ratio_word] = inventory.ratio
        if (amount := inventory.reserved) != default_reserved:
            reserved[reserved_word] = format_size(amount, "MiB") if name == "MEMORY_MB" else amount
    return _nonempty(ratios=ratios, reserved=reserved)


def _cell(cell: NumaCell, has_dedicated_set: bool) -> dict[str, Any]:
    pages = {format_size(size, "KiB"): number for size, number in sorted(cell.huge_pages.items())}
    ram, dedicated = format_size(cell.ram, "MiB"), has_dedicated_set and cell.dedicated_cpus
    return _nonempty(vcpus=cell.shared_cpus, dedicated_cpus=dedicated, ram=ram, huge_pages=pages)


def _topology(node: Node) -> dict[str, Any]:
    """Hardware that leaves `dedicated_cpus` out can pin guests to any CPU, as a host with neither CPU set can."""
    fields: dict[str, Any] = {}
    if (cells := node.numa_cells) is not None:
        pins_none = cells and not any(cell.dedicated_cpus for cell in cells) and not total(node, "PCPU")
        if pins_none and UNKNOWN_CELL_DETAILS not in node.unknown:
            fields["dedicated_cpus"] = 0
        pins_any = not total(node, "PCPU") and all(cell.dedicated_cpus == cell.shared_cpus for cell in cells)
        fields["numa_cells"] = [_cell(cell, not pins_any) for cell in cells] or 0
        per_core = max((cell.threads_per_core for cell in cells), default=1)
        fields |= _nonempty(threads_per_core=per_core > 1 and per_core)
    if node.pci is not None:
        fields["pci"] = [
            {"alias": pool.alias, "count": pool.count}
            | ({} if pool.numa_cell is None else {"numa_cell": pool.numa_cell})
            | _nonempty(device_type=pool.device_type)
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
    settings = [(name, each) for name in _SETTINGS if (each := node.root.inventories.get(name))]
    parts = (
        total(node, "VCPU"),
        [(name, each.ratio, name != "DISK_GB" and each.reserved) for name, each in settings],
        others,
        _traits(node.root, managed_traits),
        _devices(node),
        cells,
    )
    return repr((*parts, node.pci, sorted(node.unknown), architecture))


def _sizes(node: Node) -> tuple[int, int, int]:
    """Return a node's memory, its disk, and its usable disk.

    Machines of one model differ a little in the first two. The last follows the size of the image cache where
    [workarounds] reserve_disk_resource_for_image_cache is on.
    """
    disk = node.root.inventories.get("DISK_GB")
    return total(node, "MEMORY_MB"), disk.total if disk else 0, disk.total - disk.reserved if disk else 0


@dataclass
class _AlikeNodes:
    nodes: list[Node]
    least: tuple[int, ...]
    most: tuple[int, ...]

    def admit(self, node: Node, sizes: tuple[int, ...]) -> bool:
        """Add the node if the group's least sizes would then stand for all of its nodes, as lint judges that."""
        least, most = tuple(map(min, self.least, sizes)), tuple(map(max, self.most, sizes))
        if fits := all(map(nearly_equal, least, most)):
            self.nodes.append(node)
            self.least, self.most = least, most
        return fits


def group_alike(nodes: Iterable[Node], managed_traits: Collection[str] = ()) -> list[list[Node]]:
    """Each group starts with its smallest node. The catalog sets the `managed_traits`, so they are not hardware."""
    groups: list[_AlikeNodes] = []
    open_groups: dict[str, list[_AlikeNodes]] = {}
    for node in sorted(nodes, key=lambda node: (_sizes(node), node.host)):
        sizes, candidates = _sizes(node), open_groups.setdefault(_signature(node, managed_traits), [])
        # Nodes come in the order of their memory, so a group with too little for this one suits no later one.
        candidates[:] = (group for group in candidates if nearly_equal(group.least[0], sizes[0]))
        if not any(group.admit(node, sizes) for group in reversed(candidates)):
            groups.append(_AlikeNodes([node], sizes, sizes))
            candidates.append(groups[-1])
    return sorted((group.nodes for group in groups), key=lambda group: (-len(group), group[0].host))


def hardware_of(
    nodes: Sequence[Node], release: Release, managed_traits: Collection[str] = (), capabilities: bool = False
) -> dict[str, Any]:
    """Return the `hardware` that stands for all these nodes. It is empty if they differ or are unknown."""
    if len(group_alike(nodes, managed_traits)) != 1 or not nodes[0].root.inventories:
        return {}
    node = nodes[0]
    if bare_metal_class(node):
        return _nonempty(
            nodes=len(nodes) // len({node.host for node in nodes}), traits=_traits(node.root, managed_traits)
        )
    ram, disk, usable_disk = map(min, zip(*map(_sizes, nodes), strict=True))
    inventories = dict(node.root.inventories)
    if "DISK_GB" in inventories:
        inventories["DISK_GB"] = replace(inventories["DISK_GB"], reserved=disk - usable_disk)
    sizes = {
        "VCPU": {"vcpus": total(node, "VCPU")},
        "PCPU": _nonempty(dedicated_cpus=total(node, "PCPU")),
        "MEMORY_MB": {"ram": format_size(ram, "MiB")},
        "DISK_GB": {"disk": disk},
    }
    hardware = {field: value for name in sizes if name not in node.unknown for field, value in sizes[name].items()}
    hardware |= _ratios_and_reserved(inventories, release) | _nonempty(traits=_traits(node.root, managed_traits))
    if UNKNOWN_RESOURCES not in node.unknown or node.children:
        hardware |= _nonempty(resources=_usable_amounts(node.root.inventories, _STANDARD), devices=_devices(node))
    shown = [{key: each.capabilities.get(key) for key in _SHARED_CAPABILITIES} for each in nodes]
    return hardware | _topology(node) | _nonempty(capabilities=capabilities and _common(shown))


def name_groups(
    groups: Sequence[Sequence[Node]], taken: Iterable[str], workload: Callable[[Node], str] = workload_of
) -> dict[str, Sequence[Node]]:
    """Name each group after the common start of its hosts' names, or else after its workload."""
    stems = [{slug(re.split(r"[0-9.]", node.host)[0]) for node in group} for group in groups]
    uses = Counter(stem for group_stems in stems for stem in group_stems)
    used = {slug(name) for name in taken}
    named = {}
    for group, group_stems in zip(groups, stems, strict=True):
        stem = min(group_stems)
        is_distinctive = len(group_stems) == 1 and uses[stem] == 1 and len(stem) > 2 and len(groups) > 1
        named[take_unused_name(used, stem if is_distinctive else workload(group[0]))] = group
    return named
