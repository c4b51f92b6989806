"""Check a flavor's extra specs against each other and against its sizes.

Nova stores such a flavor, and finds the conflict only when a server boots or spawns.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from flavorctl.findings import Part, Problem, Rule
from flavorctl.model import Flavor
from flavorctl.nova.guest import (
    CPUS_PREFIX,
    LIMIT_KEYS,
    MAX_VCPUS,
    MEMORY_PREFIX,
    NODES,
    PAGE_SIZE,
    POLICY,
    PREFERRED_KEYS,
    Guest,
    RefusalCode,
    SpecReader,
    best_topology,
    build_guest,
    per_node_values,
    possible_topologies,
    read_topology,
)
from flavorctl.nova.keys.known import lookup
from flavorctl.phrases import count, listing
from flavorctl.rules.guest import (
    BOOT_CONFLICT,
    CPU_MASK,
    CPU_POLICY_CONFLICT,
    DROPPED_TOPOLOGY,
    IMPOSSIBLE_TOPOLOGY,
    NEEDS_OTHER_KEY,
    NEEDS_PINNING,
    NUMA_IGNORED,
    NUMA_LAYOUT,
    PAGE_MULTIPLE,
)


class _ConflictReport(NamedTuple):
    rule: Rule
    part: Part
    suggestion: str = ""
    """Its braces stand for the refusal's key and details."""


_PIN_THE_CPUS = "set hw:cpu_policy: dedicated, or remove {key}"
_EACH_VCPU_ONCE = "name each of the vCPUs 0 to {last} in exactly one hw:numa_cpus key"

# A refusal that is not listed concerns an image, or a single value, which the other checks report.
_CONFLICTS = {
    RefusalCode.CPU_RESOURCE_WITH_POLICY: _ConflictReport(
        CPU_POLICY_CONFLICT, "key", "remove {key}: the policy asks for the CPUs"
    ),
    RefusalCode.SHARED_AND_DEDICATED_RESOURCES: _ConflictReport(
        CPU_POLICY_CONFLICT, "key", "keep one, or use hw:cpu_policy: mixed with hw:cpu_dedicated_mask"
    ),
    RefusalCode.WRONG_PCPU_AMOUNT: _ConflictReport(
        CPU_POLICY_CONFLICT, "value", "ask for {needed}, or use hw:cpu_policy: dedicated instead"
    ),
    RefusalCode.THREAD_TRAIT_WITH_POLICY: _ConflictReport(
        CPU_POLICY_CONFLICT, "key", "remove {key}: the policy implies it"
    ),
    RefusalCode.NEEDS_PINNED_CPUS: _ConflictReport(NEEDS_PINNING, "key", _PIN_THE_CPUS),
    RefusalCode.THREAD_TRAIT_NEEDS_PINNED_CPUS: _ConflictReport(NEEDS_PINNING, "key", _PIN_THE_CPUS),
    RefusalCode.MASK_OUT_OF_RANGE: _ConflictReport(CPU_MASK, "value"),
    RefusalCode.EMPTY_MASK: _ConflictReport(CPU_MASK, "value"),
    RefusalCode.ALL_CPUS_REALTIME: _ConflictReport(
        CPU_MASK, "key", 'leave one out with hw:cpu_realtime_mask: "^0", or set hw:emulator_threads_policy'
    ),
    RefusalCode.ALL_CPUS_DEDICATED: _ConflictReport(
        CPU_MASK, "value", "leave a vCPU out, or use hw:cpu_policy: dedicated without a mask"
    ),
    RefusalCode.DEDICATED_MASK_WITHOUT_MIXED: _ConflictReport(
        CPU_MASK, "key", "set hw:cpu_policy: mixed, or remove the mask"
    ),
    RefusalCode.DEDICATED_MASK_WITH_REALTIME: _ConflictReport(
        CPU_MASK, "key", "remove {key}: the real-time vCPUs are the pinned ones"
    ),
    RefusalCode.MIXED_WITHOUT_MASK: _ConflictReport(CPU_MASK, "key", 'add a mask such as hw:cpu_dedicated_mask: "^0"'),
    RefusalCode.UNEVEN_NUMA_NODES: _ConflictReport(
        NUMA_LAYOUT, "value", "use {key}: {even_nodes}, change the size, or spell out hw:numa_cpus.N and hw:numa_mem.N"
    ),
    RefusalCode.NUMA_NODE_MISSING: _ConflictReport(NUMA_LAYOUT, "key"),
    RefusalCode.NUMA_NODE_TOO_MANY: _ConflictReport(NUMA_LAYOUT, "key", "set hw:numa_nodes: {given}, or remove it"),
    RefusalCode.WRONG_NUMA_MEMORY: _ConflictReport(NUMA_LAYOUT, "value", "make them add up to ram, in MiB"),
    RefusalCode.NUMA_CPU_OUT_OF_RANGE: _ConflictReport(NUMA_LAYOUT, "value", _EACH_VCPU_ONCE),
    RefusalCode.NUMA_CPU_IN_TWO_NODES: _ConflictReport(NUMA_LAYOUT, "value", _EACH_VCPU_ONCE),
    RefusalCode.NUMA_CPU_IN_NO_NODE: _ConflictReport(NUMA_LAYOUT, "value", _EACH_VCPU_ONCE),
    RefusalCode.LOCKED_MEMORY_WITHOUT_PAGE_SIZE: _ConflictReport(
        BOOT_CONFLICT, "key", "add hw:mem_page_size, for example small, or remove {key}"
    ),
    RefusalCode.CRB_NEEDS_TPM_2: _ConflictReport(BOOT_CONFLICT, "key", 'set hw:tpm_version: "2.0", or {key}: tpm-tis'),
}

_PER_NODE_KEY = re.compile(r"hw:numa_(?:cpus|mem)\.[0-9]+")


def check_boot(flavor: Flavor) -> list[Problem]:
    """Report every conflict within a flavor. A value that is malformed by itself is left to check_specs."""
    if not flavor.extra_specs:
        return []
    specs = SpecReader(flavor, {})
    guest = build_guest(specs)
    conflicts = list(_conflicts(guest))
    has_layout_conflict = any(problem.rule is NUMA_LAYOUT for problem in conflicts)
    return [
        *conflicts,
        *_check_page_multiple(flavor, guest),
        *_check_topology(specs),
        *([] if has_layout_conflict else _check_ignored_node_keys(specs, guest)),
        *_check_needed_keys(flavor),
    ]


def _conflicts(guest: Guest) -> Iterator[Problem]:
    for refusal in guest.refusals:
        if report := _CONFLICTS.get(refusal.code):
            suggestion = report.suggestion.format_map(refusal.details)
            yield Problem(report.rule, refusal.message, suggestion or None, refusal.key, report.part)


def _check_page_multiple(flavor: Flavor, guest: Guest) -> Iterator[Problem]:
    """Check that each cell's RAM is a whole number of pages, as NUMACell.can_fit_pagesize does."""
    cells, size = guest.cells, guest.page_size
    if size == "large":
        # The host decides which large pages it has, but all common ones are multiples of 2 MiB.
        kib, pages = 2048, "large pages (2 MiB or more)"
    elif isinstance(size, int):
        kib, pages = size, f"{size // 1024} MiB pages" if size % 1024 == 0 else f"{size} KiB pages"
    else:
        return
    step = kib // math.gcd(kib, 1024)
    if f"{MEMORY_PREFIX}.0" in flavor.extra_specs:
        for node, cell in enumerate(cells):
            if cell.ram % step:
                key = f"{MEMORY_PREFIX}.{node}"
                message = f"{key}={cell.ram} MiB is not a whole number of {pages}"
                yield Problem(PAGE_MULTIPLE, message, _suggest_size(cell.ram, step) + ", and adjust ram", key, "value")
    elif cells and cells[0].ram % step:
        split = f" over {len(cells)} NUMA nodes" if len(cells) > 1 else ""
        message = f"ram {flavor.ram} MiB{split} is not a whole number of {pages}"
        yield Problem(PAGE_MULTIPLE, message, _suggest_size(flavor.ram, step * len(cells)), "ram", "field")


def _suggest_size(ram: int, step: int) -> str:
    below, above = ram - ram % step, ram - ram % step + step
    if below <= 0:
        return f"use {above}, the nearest size that fits"
    near, far = (below, above) if ram - below < above - ram else (above, below)
    return f"use {near}, the nearest size that fits, or {far}"


def _check_topology(specs: SpecReader) -> Iterator[Problem]:
    preferred, limits = read_topology(specs)
    vcpus = specs.flavor.vcpus
    if specs.malformed_keys & {*PREFERRED_KEYS, *LIMIT_KEYS} or min(preferred + limits) < 0:
        return
    if not 0 < vcpus <= MAX_VCPUS or (not any(preferred) and max(limits) >= vcpus):
        return
    best = best_topology(vcpus, preferred, limits)
    if best is None:
        stated = ", ".join(f"{key}={specs.extra[key]}" for key in LIMIT_KEYS if key in specs.extra)
        message = f"no topology within {stated} has {count(vcpus, 'vCPU')}"
        sockets = min(topology.sockets for topology in possible_topologies(vcpus, limits._replace(sockets=vcpus)))
        suggestion = f"raise {LIMIT_KEYS[0]} to {sockets}, raise another limit, or change vcpus"
        yield Problem(IMPOSSIBLE_TOPOLOGY, message, suggestion, LIMIT_KEYS[0], "value")
        return
    above = [part for part in range(3) if preferred[part] > limits[part]]
    if unmet := above or [part for part in range(3) if preferred[part] not in (0, best[part])]:
        asked = ", ".join(f"{key}={number}" for key, number in zip(PREFERRED_KEYS, preferred, strict=True) if number)
        why = f"is above {LIMIT_KEYS[above[0]]}={limits[above[0]]}" if above else f"does not fit {count(vcpus, 'vCPU')}"
        message = f"the topology is dropped: {asked} {why}, so the guest gets {best}"
        yield Problem(DROPPED_TOPOLOGY, message, None, PREFERRED_KEYS[unmet[0]], "value")


def _check_ignored_node_keys(specs: SpecReader, guest: Guest) -> Iterator[Problem]:
    """Report the keys of NUMA nodes that the guest does not have."""
    keys = {key for key in specs.extra if _PER_NODE_KEY.fullmatch(key)}
    if not keys or specs.malformed_keys & {NODES, PAGE_SIZE, POLICY, *keys}:
        return
    if guest.cells:
        keys -= {key for prefix in (CPUS_PREFIX, MEMORY_PREFIX) for key, _ in per_node_values(specs, prefix)}
    if keys:
        why = "nodes count from 0, without gaps" if guest.cells else f"the flavor has no {NODES}"
        yield Problem(NUMA_IGNORED, f"Nova ignores {listing(keys)}: {why}", None, min(keys))


def _check_needed_keys(flavor: Flavor) -> Iterator[Problem]:
    for key in flavor.extra_specs:
        known = lookup(key)
        if known and (other := known.needs) and other not in flavor.extra_specs:
            yield Problem(NEEDS_OTHER_KEY, f"{key} has no effect without {other}", f"add {other}, or remove {key}", key)
