"""PciPassthroughFilter rejects a host that lacks the PCI devices that the flavor asks for."""

from collections import Counter
from collections.abc import Iterator, Sequence

from flavorctl.model import Node, PciPool
from flavorctl.nova.guest import ALIAS, DeviceRequest
from flavorctl.nova.scheduler import inputs
from flavorctl.nova.scheduler.filters.record import Filter, Purpose
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.pci_devices import suits_its_alias, take_devices
from flavorctl.nova.scheduler.verdicts import Reject, Undecided, Verdict
from flavorctl.nova.settings.scheduler import NO_DEVICE_TYPE, SchedulerConfig
from flavorctl.phrases import count, listing

UNKNOWN_DEVICES = "its PCI devices are not known"


def _check(index: NodeIndex, resources: inputs.Resources) -> tuple[Verdict, ...]:
    devices = resources.request(index).guest.devices
    return index.collect(check_devices, devices) if devices else ()


def _pools(node: Node) -> tuple[PciPool, ...] | None:
    return node.pci


def check_devices(index: NodeIndex, devices: tuple[DeviceRequest, ...]) -> Iterator[Verdict]:
    for pools, nodes in index.group_by(_pools).items():
        if pools is None:
            yield Undecided(nodes, UNKNOWN_DEVICES)
        elif take_devices(pools, devices, index.config) is None:
            yield Reject(nodes, why_too_few(pools, devices, index.config))


def why_too_few(pools: Sequence[PciPool], devices: Sequence[DeviceRequest], config: SchedulerConfig) -> Rejection:
    """Describe the alias of which a host lacks the most devices. It may have enough, but of another type."""
    wanted: Counter[str] = Counter()
    held: Counter[str] = Counter()
    for device in devices:
        wanted[device.alias] += device.amount
    for pool in pools:
        held[pool.alias] += pool.count if suits_its_alias(pool, config) else 0
    alias = min(wanted, key=lambda alias: held[alias] - max(wanted[alias], 1))
    unsuited = [pool for pool in pools if pool.alias == alias and not suits_its_alias(pool, config)]
    if unsuited and held[alias] + sum(pool.count for pool in unsuited) >= wanted[alias]:
        types, asked = sorted({str(pool.device_type) for pool in unsuited}), config.pci_alias_device_types[alias]
        stated = "no device_type, so it matches no type-PF" if asked == NO_DEVICE_TYPE else f"the device_type {asked}"
        message = f"its PCI devices of alias {alias} are {listing(types)}, and the alias has {stated}"
        return Rejection("pci-type", message, ALIAS, subject=alias, wanted=asked, found=tuple(types))
    have, want = held[alias], wanted[alias]
    message = f"{count(have, 'PCI device')} of alias {alias}, and the flavor asks for {want}"
    return Rejection("pci", message, ALIAS, subject=alias, wanted=str(want), found=(str(have),), largest=have)


FILTER = Filter(
    "PciPassthroughFilter",
    _check,
    inputs=(inputs.resources,),
    purpose=Purpose.FIT_PCI_DEVICES,
    needed_by_specs=lambda flavor, _nova: [ALIAS] if ALIAS in flavor.extra_specs else [],
)
