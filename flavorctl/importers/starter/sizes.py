"""Choose flavor sizes that fill a host evenly.

A host is cut into equal shares of CPU, memory, disk and devices. Each size is a multiple of the one before, such as 1,
2, 4 and 8 shares. So mixed sizes can fill a host, and no resource runs out long before the others.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from flavorctl.errors import InputError
from flavorctl.importers.hardware import DeviceKind, accelerator_units
from flavorctl.model import Inventory, Node
from flavorctl.nova.guest import ALIAS

WORKLOADS = {
    "general": "CPUs are overcommitted while that leaves each vCPU about 2 GiB",
    "compute": "CPUs are not overcommitted",
    "memory": "CPUs are overcommitted only while that leaves each vCPU about 8 GiB",
    "storage": "CPUs are not overcommitted, and most of the disk is ephemeral",
    "gpu": "each device unit gets an equal share of the host",
    "pinned": "each vCPU has a dedicated host CPU",
}
_RAM_PER_VCPU = {"general": 1900, "memory": 7600}  # a little under 2 and 8 GiB, as the host keeps some
_LEAST_RAM = 900
_LEAST_DISK = 10
_ROOT_DISK = 20
_MOST_SIZES = 4


class FlavorSize(NamedTuple):
    vcpus: int
    ram: int
    disk: int
    ephemeral: int
    specs: Mapping[str, str]
    per_host: int
    """How many servers of this size fill an empty host."""
    device: DeviceKind | None = None
    units: int = 0


def _capacity(inventory: Inventory | None) -> int:
    return max(0, int((inventory.total - inventory.reserved) * inventory.ratio)) if inventory else 0


def sizes_for(node: Node, workload: str, shares_disk: bool = False) -> list[FlavorSize]:
    """Return up to four sizes for each kind of device, or for the host if it has none. The smallest comes first."""
    inventories = node.root.inventories
    cpu, ram = inventories.get("PCPU" if workload == "pinned" else "VCPU"), inventories.get("MEMORY_MB")
    if cpu is None or ram is None or not _capacity(cpu) or not _capacity(ram):
        raise InputError("its hosts have no CPUs or no memory left for guests", "check the sizes and their units")
    disk = None if shares_disk else inventories.get("DISK_GB")
    pools = node.pci or ()
    aliases = {
        DeviceKind(pool.alias): [sum(each.count for each in pools if each.alias == pool.alias)] for pool in pools
    }
    units = accelerator_units(node) | aliases if workload == "gpu" else {}
    cpus = _vcpus_to_share(cpu, _capacity(ram), workload, sum(map(sum, units.values())))
    shares = sum(map(sum, units.values())) or _share_count(cpus, _capacity(ram), _capacity(disk), workload)
    if min(cpus, _capacity(ram), _capacity(disk) or shares) < shares:
        raise InputError(f"its hosts are too small to share among {shares} device units", "check the sizes")
    # Overcommit never lets one server be larger than the host.
    share_vcpus = min(cpus // shares, cpu.max_unit)
    share_ram = min(_rounded_share(_capacity(ram), shares), ram.max_unit)
    usual_disk = _ROOT_DISK if shares_disk or "DISK_GB" in node.unknown else 0
    share_disk = min(_capacity(disk) // shares, disk.max_unit) if disk else usual_disk
    specs = {"hw:cpu_policy": "dedicated"} if workload == "pinned" else {}
    sizes = []
    for device, number, per_host in _multiples(shares, units, workload):
        vcpus, memory, space = share_vcpus * number, share_ram * number, share_disk * number
        if vcpus <= cpu.max_unit and memory <= ram.max_unit and (disk is None or space <= disk.max_unit):
            root = _ROOT_DISK if workload == "storage" and space >= 2 * _ROOT_DISK else space
            size_specs = _device_specs(device, number, node) if device else specs
            if device and device in aliases:
                size_specs = {ALIAS: f"{device.name}:{number}"}
            sizes.append(
                FlavorSize(vcpus, memory, root, space - root, size_specs, per_host, device, number if device else 0)
            )
    return sizes


def _device_specs(device: DeviceKind, number: int, node: Node) -> dict[str, str]:
    traits = dict.fromkeys(device.required, "required") | dict.fromkeys(device.forbidden, "forbidden")
    # The traits of the unnumbered group concern the root provider too, and those of a numbered one only the device.
    group = "" if node.root.traits.isdisjoint(traits) else "1"
    specs = {f"resources{group}:{device.name}": str(number)}
    return specs | {f"trait{group}:{trait}": requirement for trait, requirement in traits.items()}


def _vcpus_to_share(cpu: Inventory, ram: int, workload: str, units: int) -> int:
    """Return one vCPU for each thread, or with overcommit a larger number that divides what the host offers."""
    offered, threads = _capacity(cpu), cpu.total - cpu.reserved
    most = max(threads, ram // _RAM_PER_VCPU[workload] if workload in _RAM_PER_VCPU else 0)
    least = min(threads, offered)
    choices = [number for number in (least, *_divisors(offered)) if number >= max(least, units)] or [offered]
    return max((number for number in choices if number <= most), default=choices[0])


def _divisors(number: int) -> list[int]:
    low = [each for each in range(1, math.isqrt(number) + 1) if number % each == 0]
    return sorted({*low, *(number // each for each in low)})


def _share_count(cpus: int, ram: int, disk: int, workload: str) -> int:
    """Return the largest number of shares at which one share is still a usable server."""
    least_disk = 2 * _ROOT_DISK if workload == "storage" else _LEAST_DISK
    usable = (n for n in _divisors(cpus) if ram // n >= _LEAST_RAM and (not disk or disk // n >= least_disk))
    return max(usable, default=1)


def _rounded_share(amount: int, shares: int) -> int:
    """Round a share of memory down, so that the rest is under 2% of the host and too small for another share."""
    rounded = (amount // shares // step * step for step in (1024, 512, 256, 128, 64, 16, 4))
    fits = (each for each in rounded if amount - each * shares < min(each, amount // 50))
    return next(fits, amount // shares)


def _multiples(
    shares: int, units: Mapping[DeviceKind, list[int]], workload: str
) -> Iterator[tuple[DeviceKind | None, int, int]]:
    """Yield each size's device, its number of shares, and how many servers of it fit on a host."""
    for device, amounts in sorted(units.items()):
        # One request is served by one provider, and libvirt gives a server no more than one vGPU.
        for number in [1] if device.name == "VGPU" else _divisor_chain(math.gcd(*amounts)):
            yield device, number, sum(amounts) // number
    # A pinned guest must fit in one NUMA cell, and no API shows how large those are.
    for number in () if units else _divisor_chain(shares):
        if number == 1 or workload != "pinned" or 4 * number <= shares:
            yield None, number, shares // number


def _divisor_chain(whole: int) -> list[int]:
    """Return divisors of `whole`, each the least possible multiple of the one before: 1, 2, 4 and 12 for 12."""
    steps = [1]
    while len(steps) < _MOST_SIZES and steps[-1] < whole:
        steps.append(steps[-1] * _divisors(whole // steps[-1])[1])
    return steps
