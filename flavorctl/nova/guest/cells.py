"""A guest's NUMA cells and pages: the second half of numa_get_constraints in Nova's virt/hardware.py."""

import math
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from flavorctl.findings import Problem
from flavorctl.nova.guest.cpus import POLICY, Pinning, every_vcpu
from flavorctl.nova.guest.specs import MAX_VCPUS, Refusal, Specs, cpu_set, page_size, whole_number
from flavorctl.phrases import count, listing
from flavorctl.rules.guest import NUMA_IGNORED, NUMA_LAYOUT, PAGE_MULTIPLE

NODES = "hw:numa_nodes"
PAGE_SIZE = "hw:mem_page_size"
_MOST_SPELLED_OUT = 128  # ImageMetaProps.NUMA_NODES_MAX
_CELL_KEY = re.compile(r"hw:numa_(?:cpus|mem)\.[0-9]+")


class GuestCell(NamedTuple):
    shared_cpus: int
    pinned_cpus: int
    ram: int


def read_page_size(specs: Specs) -> int | str | None:
    """_get_numa_pagesize_constraint: the image may choose only where the flavor says `large` or `any`."""
    own, imaged = specs.both(PAGE_SIZE)
    if imaged and own not in ("large", "any"):
        specs.clash(PAGE_SIZE)
        imaged = None
    if not (text := imaged or own):
        return None
    if (size := page_size(text)) is None:
        specs.malformed(PAGE_SIZE, text)
    return size or None


def read_cells(specs: Specs, pinning: Pinning, implied: bool) -> tuple[GuestCell, ...]:
    """The guest's cells. It has none unless a node count, pinning or something else (`implied`) asks for one."""
    nodes = _node_count(specs)
    if NODES in specs.unreadable or not (nodes or implied or pinning.policy in ("dedicated", "mixed")):
        return ()
    if not 0 < specs.flavor.vcpus <= MAX_VCPUS:
        specs.refusals.append(Refusal(f"a guest with NUMA nodes cannot have {count(specs.flavor.vcpus, 'vCPU')}"))
        return ()
    cpus, sizes = _spelled_out(specs, "hw:numa_cpus"), _spelled_out(specs, "hw:numa_mem")
    layout = _given_layout(specs, nodes or 1, cpus, sizes) if cpus or sizes else _even_layout(specs, nodes or 1)
    return tuple(
        GuestCell((own & ~pinning.pinned).bit_count(), (own & pinning.pinned).bit_count(), ram) for own, ram in layout
    )


def _node_count(specs: Specs) -> int | None:
    own, imaged = specs.both(NODES)
    if own and imaged:
        specs.clash(NODES)
    if not (text := own or imaged):
        return None
    nodes = whole_number(text)
    if nodes is None or nodes < 1 or str(nodes) != text:
        specs.malformed(NODES, text)
    return nodes


def _spelled_out(specs: Specs, prefix: str) -> list[tuple[str, str]]:
    """Keys and values for nodes 0, 1 and so on, up to the first gap."""

    def side(index: int) -> list[tuple[str, str]]:
        keys = (f"{prefix}.{node}" for node in range(_MOST_SPELLED_OUT))
        present = takewhile(lambda key: specs.both(key)[index] is not None, keys)
        return [(key, specs.both(key)[index] or "") for key in present]

    own, imaged = side(0), side(1)
    if own and imaged:
        specs.clash(f"{prefix}.0")
    return own or imaged


def _even_layout(specs: Specs, nodes: int) -> list[tuple[int, int]]:
    vcpus, ram = specs.flavor.vcpus, specs.flavor.ram
    uneven = [text for text, size in ((count(vcpus, "vCPU"), vcpus), (f"{ram} MiB of RAM", ram)) if size % nodes]
    if uneven:
        fewer = next(number for number in range(min(nodes, vcpus), 0, -1) if not vcpus % number and not ram % number)
        message = f"{' and '.join(uneven)} cannot be divided evenly among {nodes} NUMA nodes"
        cure = f"use {NODES}: {fewer}, change the size, or spell out hw:numa_cpus.N and hw:numa_mem.N"
        specs.conflict(Problem(NUMA_LAYOUT, message, cure, NODES, "value"))
        return []
    each = vcpus // nodes
    return [(((1 << each) - 1) << (node * each), ram // nodes) for node in range(nodes)]


def _given_layout(
    specs: Specs, nodes: int, cpus: list[tuple[str, str]], sizes: list[tuple[str, str]]
) -> list[tuple[int, int]]:
    faults = len(specs.refusals)
    masks = {key: mask for key, text in cpus if (mask := cpu_set(text)) is not None}
    amounts = {key: amount for key, text in sizes if (amount := whole_number(text)) is not None}
    for key, text in cpus + sizes:
        if key not in masks and key not in amounts:
            specs.malformed(key, text)
    _check_complete(specs, nodes, "hw:numa_cpus", len(cpus), (cpus or sizes)[0][0])
    _check_complete(specs, nodes, "hw:numa_mem", len(sizes), (sizes or cpus)[0][0])
    if len(masks) == len(cpus) == nodes:
        _check_each_vcpu_once(specs, masks)
    if len(amounts) == len(sizes) == nodes and (total := sum(amounts.values())) != specs.flavor.ram:
        message = f"the hw:numa_mem keys add up to {total} MiB, but ram is {specs.flavor.ram}"
        specs.conflict(Problem(NUMA_LAYOUT, message, "make them add up to ram, in MiB", sizes[-1][0], "value"))
    return list(zip(masks.values(), amounts.values(), strict=True)) if len(specs.refusals) == faults else []


def _check_complete(specs: Specs, nodes: int, prefix: str, given: int, some_key: str) -> None:
    if given < nodes:
        message = f"{prefix}.{given} is missing: the guest has {count(nodes, 'NUMA node')}, and some are spelled out"
        specs.conflict(Problem(NUMA_LAYOUT, message, None, NODES if NODES in specs.extra else some_key))
    elif given > nodes:
        message = f"{prefix}.{nodes} describes a node too many: the guest has {count(nodes, 'NUMA node')}"
        specs.conflict(Problem(NUMA_LAYOUT, message, f"set {NODES}: {given}, or remove it", f"{prefix}.{nodes}"))


def _check_each_vcpu_once(specs: Specs, masks: dict[str, int]) -> None:
    cure = f"name each of the vCPUs 0 to {specs.flavor.vcpus - 1} in exactly one hw:numa_cpus key"
    every, seen = every_vcpu(specs), 0
    for key, mask in masks.items():
        for wrong, fault in ((mask & ~every, "the flavor does not have"), (mask & seen & every, "another node has")):
            if wrong:
                message = f"{key} names vCPU {_lowest(wrong)}, which {fault}"
                specs.conflict(Problem(NUMA_LAYOUT, message, cure, key, "value"))
        seen |= mask
    if every & ~seen:
        message = f"vCPU {_lowest(every & ~seen)} is in no NUMA node"
        specs.conflict(Problem(NUMA_LAYOUT, message, cure, list(masks)[-1], "value"))


def _lowest(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


def check_ignored_cells(specs: Specs, cells: tuple[GuestCell, ...]) -> Iterator[Problem]:
    """Per-node keys that Nova never reads. Silent where the layout has a fault of its own."""
    if specs.unreadable & {NODES, PAGE_SIZE, POLICY} or any(found.rule is NUMA_LAYOUT for found in specs.conflicts):
        return
    keys = {key for key in specs.extra if _CELL_KEY.fullmatch(key)}
    if keys & specs.unreadable:
        return
    if cells and keys:
        keys -= {key for prefix in ("hw:numa_cpus", "hw:numa_mem") for key, _ in _spelled_out(specs, prefix)}
    if keys:
        why = "nodes count from 0, without gaps" if cells else f"the flavor has no {NODES}"
        yield Problem(NUMA_IGNORED, f"Nova ignores {listing(keys)}: {why}", None, min(keys))


def check_page_multiple(specs: Specs, cells: tuple[GuestCell, ...], size: int | str | None) -> Iterator[Problem]:
    """NUMACell.can_fit_pagesize: each cell's RAM is a whole number of pages."""
    if size == "large":
        # Which large pages a host has is its own affair, but all common ones are multiples of 2 MiB.
        kib, pages = 2048, "large pages (2 MiB or more)"
    elif isinstance(size, int):
        kib, pages = size, f"{size // 1024} MiB pages" if size % 1024 == 0 else f"{size} KiB pages"
    else:
        return
    step = kib // math.gcd(kib, 1024)
    if "hw:numa_mem.0" in specs.extra:
        for node, cell in enumerate(cells):
            if cell.ram % step:
                key = f"hw:numa_mem.{node}"
                message = f"{key}={cell.ram} MiB is not a whole number of {pages}"
                yield Problem(PAGE_MULTIPLE, message, _nearest(cell.ram, step) + ", and adjust ram", key, "value")
    elif cells and cells[0].ram % step:
        split = f" over {len(cells)} NUMA nodes" if len(cells) > 1 else ""
        message = f"ram {specs.flavor.ram} MiB{split} is not a whole number of {pages}"
        yield Problem(PAGE_MULTIPLE, message, _nearest(specs.flavor.ram, step * len(cells)), "ram", "field")


def _nearest(ram: int, step: int) -> str:
    below, above = ram - ram % step, ram - ram % step + step
    if below <= 0:
        return f"use {above}, the nearest size that fits"
    near, far = (below, above) if ram - below < above - ram else (above, below)
    return f"use {near}, the nearest size that fits, or {far}"
