"""Choose a guest's PCI devices among a host's pools, as PciDeviceStats in Nova's pci/stats.py does."""

from collections.abc import Sequence
from dataclasses import replace

from flavorctl.model import PciPool
from flavorctl.nova.guest import DeviceRequest
from flavorctl.nova.releases import PCI_REQUESTS_ADD_UP
from flavorctl.nova.settings.scheduler import NO_DEVICE_TYPE, SchedulerConfig


def suits_its_alias(pool: PciPool, config: SchedulerConfig) -> bool:
    """Tell whether a pool's devices have a type that their alias can ask for. A type that is not known suits.

    An alias with a type matches only that type, and one without matches all but physical functions.
    """
    wanted = config.pci_alias_device_types.get(pool.alias)
    if wanted is None or pool.device_type is None:
        return True
    return pool.device_type != "type-PF" if wanted == NO_DEVICE_TYPE else pool.device_type == wanted


def take_devices(
    pools: Sequence[PciPool],
    devices: Sequence[DeviceRequest],
    config: SchedulerConfig,
    cells: Sequence[int] = (),
    sockets: Sequence[int | None] = (),
) -> tuple[PciPool, ...] | None:
    """Return the pools that are left once a guest has its devices, or None if it cannot have them.

    `cells` are the host's NUMA cells that the guest is on, and `sockets` gives the socket of each of the host's cells.
    """
    left = list(pools)
    for device in devices:
        on_offer = left if PCI_REQUESTS_ADD_UP.is_in(config.nova) else pools
        usable = _usable_pools(on_offer, device, config, cells, sockets)
        if not usable or sum(on_offer[index].count for index in usable) < device.amount:
            return None
        wanted = max(device.amount, 0)
        for index in usable:
            taken = min(wanted, left[index].count)
            left[index], wanted = replace(left[index], count=left[index].count - taken), wanted - taken
    return tuple(pool for pool in left if pool.count)


def _usable_pools(
    pools: Sequence[PciPool],
    device: DeviceRequest,
    config: SchedulerConfig,
    cells: Sequence[int],
    sockets: Sequence[int | None],
) -> list[int]:
    """Mirror _filter_pools: return the positions of the pools that a request may take from, the nearest first."""
    # For an alias without a type, Nova drops the physical functions only after it has chosen the nearest pools.
    has_no_type = config.pci_alias_device_types.get(device.alias) == NO_DEVICE_TYPE
    usable = [
        index
        for index, pool in enumerate(pools)
        if pool.alias == device.alias and pool.count and (has_no_type or suits_its_alias(pool, config))
    ]
    if cells:
        policy = device.numa_policy or (config.pci_aliases or {}).get(device.alias) or "legacy"
        for near in _neighbourhoods(cells, sockets, policy):
            within = [index for index in usable if near is None or pools[index].numa_cell in near]
            if sum(pools[index].count for index in within) >= device.amount:
                break
        usable = sorted(within, key=lambda index: near is None and pools[index].numa_cell not in (*cells, None))
    return [index for index in usable if suits_its_alias(pools[index], config)] if has_no_type else usable


def _neighbourhoods(
    cells: Sequence[int], sockets: Sequence[int | None], policy: str
) -> list[Sequence[int | None] | None]:
    """Return the ever wider sets of cells in which a policy looks for devices. None stands for the whole host."""
    if policy == "required":
        return [cells]
    if policy == "socket":
        own = {sockets[index] for index in cells} - {None}
        return [cells, [index for index, socket in enumerate(sockets) if socket in own]]
    return [cells, [*cells, None]] if policy == "legacy" else [cells, [*cells, None], None]
