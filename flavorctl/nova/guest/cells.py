"""Work out a guest's NUMA cells and pages: the second half of numa_get_constraints in Nova's virt/hardware.py."""

from itertools import takewhile
from typing import Any, NamedTuple

from flavorctl.nova.guest.cpus import Pinning, every_vcpu
from flavorctl.nova.guest.refusals import RefusalCode
from flavorctl.nova.guest.specs import SpecReader, image_name
from flavorctl.nova.guest.values import MAX_VCPUS, cpu_set, page_size, whole_number
from flavorctl.phrases import count

NODES = "hw:numa_nodes"
CPUS_PREFIX = "hw:numa_cpus"
MEMORY_PREFIX = "hw:numa_mem"
PAGE_SIZE = "hw:mem_page_size"
_MAX_NODES = 128  # ImageMetaProps.NUMA_NODES_MAX


class GuestCell(NamedTuple):
    shared_cpus: int
    pinned_cpus: int
    ram: int


def read_page_size(specs: SpecReader) -> int | str | None:
    """Mirror _get_numa_pagesize_constraint: the image may choose only where the flavor says `large` or `any`."""
    flavor_value, image_value = specs.values(PAGE_SIZE)
    if image_value and flavor_value not in ("large", "any"):
        specs.refuse_image(RefusalCode.IMAGE_CHOOSES_PAGE_SIZE, PAGE_SIZE, "any")
        image_value = None
    if not (text := image_value or flavor_value):
        return None
    if (size := page_size(text)) is None:
        specs.refuse_malformed(PAGE_SIZE, text)
    return size or None


def read_cells(specs: SpecReader, pinning: Pinning, implied: bool) -> tuple[GuestCell, ...]:
    """Return the guest's cells. It has none without a node count, pinned vCPUs or a feature that has `implied` one."""
    nodes = _node_count(specs)
    if NODES in specs.malformed_keys or not (nodes or implied or pinning.policy in ("dedicated", "mixed")):
        return ()
    if not 0 < specs.flavor.vcpus <= MAX_VCPUS:
        specs.refuse(RefusalCode.IMPOSSIBLE_VCPU_COUNT, vcpus=count(specs.flavor.vcpus, "vCPU"))
        return ()
    cpus, sizes = per_node_values(specs, CPUS_PREFIX), per_node_values(specs, MEMORY_PREFIX)
    layout = _given_layout(specs, nodes or 1, cpus, sizes) if cpus or sizes else _even_layout(specs, nodes or 1)
    return tuple(
        GuestCell((mask & ~pinning.pinned).bit_count(), (mask & pinning.pinned).bit_count(), ram)
        for mask, ram in layout
    )


def _node_count(specs: SpecReader) -> int | None:
    flavor_value, image_value = specs.values(NODES)
    if flavor_value and image_value not in (None, "0"):
        specs.refuse_image(RefusalCode.IMAGE_REPEATS_SPEC, NODES)
    if not (text := flavor_value or image_value):
        return None
    nodes = whole_number(text)
    if nodes is None or nodes < 1 or str(nodes) != text:
        specs.refuse_malformed(NODES, text)
    return nodes


def per_node_values(specs: SpecReader, prefix: str) -> list[tuple[str, str]]:
    """Return the keys and values for nodes 0, 1 and so on, up to the first gap."""

    def entries(source: int) -> list[tuple[str, str]]:
        keys = (f"{prefix}.{node}" for node in range(_MAX_NODES))
        present = takewhile(lambda key: specs.values(key)[source] is not None, keys)
        return [(key, specs.values(key)[source] or "") for key in present]

    of_flavor, of_image = entries(0), entries(1)
    if of_flavor and of_image:
        first, removed = f"{prefix}.0", dict.fromkeys(image_name(key) for key, _ in of_image)
        specs.refuse(RefusalCode.IMAGE_REPEATS_SPEC, first, image_changes=removed, spec=first, name=image_name(first))
    return of_flavor or of_image


def _even_layout(specs: SpecReader, nodes: int) -> list[tuple[int, int]]:
    vcpus, ram = specs.flavor.vcpus, specs.flavor.ram
    uneven = [text for text, size in ((count(vcpus, "vCPU"), vcpus), (f"{ram} MiB of RAM", ram)) if size % nodes]
    if uneven:
        even_nodes = next(fewer for fewer in range(min(nodes, vcpus), 0, -1) if not vcpus % fewer and not ram % fewer)
        specs.refuse(
            RefusalCode.UNEVEN_NUMA_NODES, NODES, sizes=" and ".join(uneven), nodes=nodes, even_nodes=even_nodes
        )
        return []
    each = vcpus // nodes
    return [(((1 << each) - 1) << (node * each), ram // nodes) for node in range(nodes)]


def _given_layout(
    specs: SpecReader, nodes: int, cpus: list[tuple[str, str]], sizes: list[tuple[str, str]]
) -> list[tuple[int, int]]:
    earlier_refusals = len(specs.refusals)
    masks = {key: mask for key, text in cpus if (mask := cpu_set(text)) is not None}
    amounts = {key: amount for key, text in sizes if (amount := whole_number(text)) is not None}
    for key, text in cpus + sizes:
        if key not in masks and key not in amounts:
            specs.refuse_malformed(key, text)
    _check_complete(specs, nodes, CPUS_PREFIX, len(cpus), (cpus or sizes)[0][0])
    _check_complete(specs, nodes, MEMORY_PREFIX, len(sizes), (sizes or cpus)[0][0])
    if len(masks) == len(cpus) == nodes:
        _check_each_vcpu_once(specs, masks)
    if len(amounts) == len(sizes) == nodes and (total := sum(amounts.values())) != specs.flavor.ram:
        _refuse_layout(specs, RefusalCode.WRONG_NUMA_MEMORY, sizes[-1][0], total=total, ram=specs.flavor.ram)
    return list(zip(masks.values(), amounts.values(), strict=True)) if len(specs.refusals) == earlier_refusals else []


def _check_complete(specs: SpecReader, nodes: int, prefix: str, given: int, some_key: str) -> None:
    in_words = count(nodes, "NUMA node")
    if given < nodes:
        key = NODES if NODES in specs.extra else some_key
        missing = f"{prefix}.{given}"
        _refuse_layout(specs, RefusalCode.NUMA_NODE_MISSING, key, missing=missing, nodes=in_words)
    elif given > nodes:
        _refuse_layout(specs, RefusalCode.NUMA_NODE_TOO_MANY, f"{prefix}.{nodes}", given=given, nodes=in_words)


def _check_each_vcpu_once(specs: SpecReader, masks: dict[str, int]) -> None:
    every, seen, last = every_vcpu(specs), 0, specs.flavor.vcpus - 1
    for key, mask in masks.items():
        if beyond := mask & ~every:
            _refuse_layout(specs, RefusalCode.NUMA_CPU_OUT_OF_RANGE, key, vcpu=_lowest_vcpu(beyond), last=last)
        if repeated := mask & seen & every:
            _refuse_layout(specs, RefusalCode.NUMA_CPU_IN_TWO_NODES, key, vcpu=_lowest_vcpu(repeated), last=last)
        seen |= mask
    if left_out := every & ~seen:
        _refuse_layout(specs, RefusalCode.NUMA_CPU_IN_NO_NODE, list(masks)[-1], vcpu=_lowest_vcpu(left_out), last=last)


def _refuse_layout(specs: SpecReader, code: RefusalCode, key: str, **details: Any) -> None:
    """Note a fault in the layout. Whatever the image says of the nodes has a part in it."""
    specs.refuse(code, key, related=[name for name in specs.image if name.startswith("hw_numa_")], **details)


def _lowest_vcpu(mask: int) -> int:
    return (mask & -mask).bit_length() - 1
