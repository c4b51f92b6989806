"""Turn a node class's `hardware` into a compute node, and use it to complete the nodes that the cloud reports."""

from collections.abc import Iterable
from dataclasses import replace

from flavorctl.catalog.declared import HardwareKind
from flavorctl.catalog.document import Item
from flavorctl.catalog.value_reader import ValueReader
from flavorctl.model import (
    UNKNOWN_CELL_DETAILS,
    UNKNOWN_DRIVER_TRAITS,
    UNKNOWN_HARDWARE,
    UNKNOWN_RESOURCES,
    UNKNOWN_TRAITS,
    Inventory,
    Node,
    NumaCell,
    PciPool,
    Provider,
)
from flavorctl.nova.driver_traits import derived_traits, runs_libvirt
from flavorctl.nova.releases import default_ratios
from flavorctl.phrases import listing

UNKNOWN_NODE = Node("", Provider(""), unknown=UNKNOWN_HARDWARE)

# Firmware, the kernel and the file system keep a little of what a machine is sold with.
_TOLERANCE = 0.03


def nearly_equal(declared: float, found: float) -> bool:
    """Tell whether a declared amount of RAM or disk stands for the one that a host reports."""
    return abs(declared - found) <= declared * _TOLERANCE


def read_hardware(
    node_class: Item, resource_class: str | None, nova: int, reader: ValueReader
) -> tuple[HardwareKind, ...]:
    kinds: list[HardwareKind] = []
    described: dict[str | None, Item] = {}
    for item in node_class.elements("hardware"):
        hosts = reader.hosts(item.elements("hosts")) if "hosts" in item.entries() else None
        if hosts is None and described.setdefault(None, item) is not item:
            reader.invalid(item, "an earlier entry of hardware has no hosts either", "say which hosts are of this kind")
        elif twice := [host for host, entry in (hosts or {}).items() if described.setdefault(host, entry) is not entry]:
            message = f"an earlier entry of hardware describes {listing(twice)} too"
            reader.invalid((hosts or {})[twice[0]], message, "name each host in one entry")
        nodes_per_host = item.get("nodes", 1) if resource_class else 1
        kinds.append(HardwareKind(item, hosts, _read_node(item, resource_class, nova, reader), nodes_per_host))
    return tuple(kinds)


def default_hardware(kinds: Iterable[HardwareKind], resource_class: str | None) -> Node | None:
    """What is known of a host that no entry names."""
    node = next((kind.node for kind in kinds if kind.hosts is None), None)
    if node is None and resource_class:
        return _bare_metal(replace(UNKNOWN_NODE, unknown=frozenset({UNKNOWN_TRAITS})), resource_class)
    return node


def _read_node(item: Item, resource_class: str | None, nova: int, reader: ValueReader) -> Node:
    inventories = _inventories(item, nova, reader)
    sizes = {"VCPU": ("vcpus", "dedicated_cpus"), "MEMORY_MB": ("ram",), "DISK_GB": ("disk",)}
    unknown = {name for name, given_by in sizes.items() if not item.entries().keys() & given_by}
    devices = [device for device in item.elements("devices") for _ in range(device.get("count", 1))]
    capabilities = item.get("capabilities", {})
    if str(capabilities.get("hypervisor_version")).isdecimal():
        capabilities["hypervisor_version"] = int(capabilities["hypervisor_version"])
    pools = [
        PciPool(pool.get("alias"), pool.get("count", 1), pool.get("numa_cell"), pool.get("device_type"))
        for pool in item.elements("pci")
    ]
    node = Node(
        "",
        Provider("", inventories, frozenset(item.texts("traits"))),
        tuple(
            Provider(
                f"_device{index}", _plain_inventories(device.get("resources", {})), frozenset(device.texts("traits"))
            )
            for index, device in enumerate(devices)
        ),
        capabilities=capabilities,
        numa_cells=_numa_cells(item, inventories, reader),
        pci=None if item.get("pci") is None else tuple(pools),
        unknown=frozenset({UNKNOWN_DRIVER_TRAITS} | (set() if resource_class else unknown)),
    )
    return _bare_metal(node, resource_class) if resource_class else _as_libvirt_reports(node, item, nova)


def _as_libvirt_reports(node: Node, item: Item, nova: int) -> Node:
    """Add what the driver derives from the hardware.

    With neither cpu_dedicated_set nor cpu_shared_set, LibvirtDriver._get_host_numa_topology lets guests be pinned to
    any CPU, though the host reports no PCPU. `dedicated_cpus: 0` says that a host has only a cpu_shared_set.
    """
    cells = node.numa_cells
    states_pinning = any("dedicated_cpus" in part.entries() for part in (item, *item.elements("numa_cells")))
    if cells and not states_pinning and "PCPU" not in node.root.inventories and runs_libvirt(node):
        cells = tuple(replace(cell, dedicated_cpus=cell.shared_cpus) for cell in cells)
    traits = node.root.traits | derived_traits(node, item.get("threads_per_core", 1), nova)
    return replace(node, root=replace(node.root, traits=traits), numa_cells=cells)


def _bare_metal(node: Node, resource_class: str) -> Node:
    """An Ironic node offers one unit of its class and nothing else, whatever its size."""
    root = replace(node.root, inventories=_plain_inventories({resource_class: 1}))
    capabilities = {"hypervisor_type": "ironic", **node.capabilities}
    return replace(node, root=root, children=(), numa_cells=(), pci=(), capabilities=capabilities)


def _plain_inventories(amounts: dict[str, int]) -> dict[str, Inventory]:
    return {name: Inventory(total, total) for name, total in amounts.items() if total}


def _inventories(item: Item, nova: int, reader: ValueReader) -> dict[str, Inventory]:
    fields, reserved, ratios = item.entries(), item.entries("reserved"), item.get("ratios", {})
    defaults = default_ratios(nova)
    standard = {
        "VCPU": (item.get("vcpus", 0), item.get("reserved", {}).get("cpus", 0), ratios.get("cpu", defaults["VCPU"])),
        "PCPU": (item.get("dedicated_cpus", 0), 0, 1.0),
        "MEMORY_MB": (
            reader.size(fields.get("ram"), "MiB"),
            reader.size(reserved.get("ram"), "MiB", 512),
            ratios.get("ram", defaults["MEMORY_MB"]),
        ),
        "DISK_GB": (
            reader.size(fields.get("disk"), "GiB"),
            reader.size(reserved.get("disk"), "GiB"),
            ratios.get("disk", defaults["DISK_GB"]),
        ),
    }
    given = {
        name: Inventory(total, total, reserve, ratio) for name, (total, reserve, ratio) in standard.items() if total
    }
    return given | _plain_inventories(item.get("resources", {}))


def _huge_pages_per_cell(owner: Item, cells: int, reader: ValueReader) -> dict[int, int]:
    pages = {}
    for amount in owner.entries("huge_pages").values():
        if amount.value % cells:
            reader.invalid(amount, f"{amount.value} pages do not divide among {cells} cells", "list the cells singly")
        if size := reader.size(amount.key, "KiB"):
            pages[size] = amount.value // cells
    return pages


def _numa_cells(item: Item, inventories: dict[str, Inventory], reader: ValueReader) -> tuple[NumaCell, ...] | None:
    declared, threads = item.get("numa_cells"), item.get("threads_per_core", 1)
    if not declared:
        return None if declared is None else ()
    where = item.entries()["numa_cells"]
    if isinstance(declared, list):
        if item.get("huge_pages"):
            reader.invalid(where, "the cells are listed singly, but huge_pages is not", "move it into the cells")
        cells = tuple(
            NumaCell(
                cell.get("vcpus", 0),
                reader.size(cell.entries().get("ram"), "MiB"),
                cell.get("dedicated_cpus", 0),
                threads,
                _huge_pages_per_cell(cell, 1, reader),
            )
            for cell in item.elements("numa_cells")
        )
    else:
        shared, ram, dedicated = (
            inventories[name].total // declared if name in inventories else 0 for name in ("VCPU", "MEMORY_MB", "PCPU")
        )
        if not ram or not shared + dedicated:
            reader.invalid(where, "equal cells need the host's CPUs and ram", "add vcpus or dedicated_cpus, and ram")
        cells = (NumaCell(shared, ram, dedicated, threads, _huge_pages_per_cell(item, declared, reader)),) * declared
    if any(sum(size * pages for size, pages in cell.huge_pages.items()) > cell.ram * 1024 > 0 for cell in cells):
        reader.invalid(where, "a cell's huge pages add up to more than its ram", "ram includes the huge pages")
    return cells


def node_from_template(template: Node, host: str, node: str) -> Node:
    children = tuple(replace(child, name=node + child.name) for child in template.children)
    return replace(template, host=host, root=replace(template.root, name=node), children=children)


def with_declared_hardware(node: Node, declared: Node) -> Node:
    """The cloud's node, with the declared hardware filled in wherever the cloud reports nothing."""
    if not node.has_provider:
        return node
    filled = node.unknown - declared.unknown - ({UNKNOWN_CELL_DETAILS} if declared.numa_cells is None else set())
    added = {
        name: inventory
        for name, inventory in declared.root.inventories.items()
        if name in filled or UNKNOWN_RESOURCES in filled
    }
    traits = node.root.traits | declared.root.traits if UNKNOWN_TRAITS in filled else node.root.traits
    driver_traits = declared.unknown & {UNKNOWN_DRIVER_TRAITS} if UNKNOWN_TRAITS in filled else frozenset()
    devices = node_from_template(declared, node.host, node.root.name).children if UNKNOWN_RESOURCES in filled else ()
    capabilities = {**declared.capabilities, **node.capabilities}
    cpu_info = declared.capabilities.get("cpu_info"), node.capabilities.get("cpu_info")
    if isinstance(cpu_info[0], dict) and isinstance(cpu_info[1], dict):
        capabilities["cpu_info"] = cpu_info[0] | cpu_info[1]
    return replace(
        node,
        root=replace(node.root, inventories={**added, **node.root.inventories}, traits=traits),
        children=node.children or devices,
        capabilities=capabilities,
        numa_cells=declared.numa_cells
        if node.numa_cells is None or UNKNOWN_CELL_DETAILS in filled
        else node.numa_cells,
        pci=declared.pci if node.pci is None else node.pci,
        unknown=(node.unknown - filled) | driver_traits,
    )
