"""PciPassthroughFilter rejects a host that lacks the PCI devices that the flavor asks for."""

from collections import Counter
from collections.abc import Iterator

from flavorctl.model import Node, PciPool
from flavorctl.nova.guest import ALIAS, DeviceRequest
from flavorctl.nova.scheduler import inputs
from flavorctl.nova.scheduler.filters.record import Filter, Purpose
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.numa_fitting import NumaAndPciState, take_devices
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Reject, Undecided, Verdict
from flavorctl.phrases import count

UNKNOWN_DEVICES = "its PCI devices are not known"


def _check(index: NodeIndex, resources: inputs.Resources) -> tuple[Verdict, ...]:
    devices = resources.request(index).guest.devices
    return index.collect(check_devices, devices) if devices else ()


def _pools(node: Node) -> tuple[PciPool, ...] | None:
    return node.pci


def check_devices(index: NodeIndex, devices: tuple[DeviceRequest, ...]) -> Iterator[Verdict]:
    wanted: Counter[str] = Counter()
    for device in devices:
        wanted[device.alias] += device.amount
    for pools, nodes in index.group_by(_pools).items():
        if pools is None:
            yield Undecided(nodes, UNKNOWN_DEVICES)
        elif take_devices(NumaAndPciState((), pools), devices, (), {}) is None:
            held = {alias: sum(pool.count for pool in pools if pool.alias == alias) for alias in wanted}
            scarcest = min(wanted, key=lambda alias: held[alias] - max(wanted[alias], 1))
            yield Reject(nodes, _too_few(scarcest, held[scarcest], wanted[scarcest]))


def _too_few(alias: str, held: int, wanted: int) -> Rejection:
    message = f"{count(held, 'PCI device')} of alias {alias}, and the flavor asks for {wanted}"
    return Rejection("pci", message, ALIAS, subject=alias, wanted=str(wanted), found=(str(held),), largest=held)


FILTER = Filter(
    "PciPassthroughFilter",
    _check,
    inputs=(inputs.resources,),
    purpose=Purpose.FIT_PCI_DEVICES,
    needed_by_specs=lambda flavor, _nova: [ALIAS] if ALIAS in flavor.extra_specs else [],
)
