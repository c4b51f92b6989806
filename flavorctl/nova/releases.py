"""The OpenStack releases that flavorctl knows, and the release in which each of Nova's behaviours began."""

from typing import NamedTuple, Protocol


class Lifetime(Protocol):
    """A key or a filter, with the major versions of Nova that added it and removed it."""

    @property
    def first(self) -> int: ...
    @property
    def removed(self) -> int | None: ...


class Release(NamedTuple):
    number: str
    """A catalog writes this, as in "2024.1". Yoga and Zed have no number, so their names stand in."""
    name: str
    nova: int
    """Nova's major version. Compare releases by this."""
    microversion: str
    """The highest microversion that its compute API offers."""

    def has(self, record: Lifetime) -> bool:
        return record.first <= self.nova and (record.removed is None or self.nova < record.removed)


RELEASES = (
    Release("yoga", "Yoga", 25, "2.90"),
    Release("zed", "Zed", 26, "2.93"),
    Release("2023.1", "Antelope", 27, "2.95"),
    Release("2023.2", "Bobcat", 28, "2.95"),
    Release("2024.1", "Caracal", 29, "2.96"),
    Release("2024.2", "Dalmatian", 30, "2.96"),
    Release("2025.1", "Epoxy", 31, "2.100"),
    Release("2025.2", "Flamingo", 32, "2.100"),
    Release("2026.1", "Gazpacho", 33, "2.103"),
    Release("2026.2", "Hibiscus", 34, "2.104"),
)

_BY_WORD = {word.casefold(): release for release in RELEASES for word in (release.number, release.name)}

# Catalogs of version 1 that name no release mean this one, whatever newer ones are added above.
DEFAULT_RELEASE = _BY_WORD["2026.2"]


class Feature(NamedTuple):
    """A behaviour that Nova has from one major version on."""

    first: int

    def is_in(self, nova: int) -> bool:
        return nova >= self.first


LOCKED_MEMORY = Feature(26)
EPHEMERAL_ENCRYPTION = Feature(26)
VIOMMU_MODEL = Feature(26)
CACHED_CELL_VERDICTS = Feature(26)
"""The search for NUMA cells remembers which guest cell fits which host cell, and confuses unequal guest cells."""
SPREAD_OVER_CELLS = Feature(26)
"""packing_host_numa_cells_allocation_strategy is off by default, so the emptiest NUMA cell is tried first."""
PCI_REQUESTS_ADD_UP = Feature(26)
"""The filters check a flavor's PCI requests together. Before, one device could satisfy each of them in turn."""
PCI_IN_PLACEMENT = Feature(27)
NUMA_SEARCH_PER_CANDIDATE = Feature(27)
"""NUMATopologyFilter searches once for each of a host's allocation candidates. Before, it searched only once."""
MIXED_CELLS_WITHOUT_PINNED_CPUS = Feature(27)
"""A guest with the mixed CPU policy may have a NUMA cell whose CPUs are all shared. Before, no host took it."""
LOWER_DEFAULT_RATIOS = Feature(27)
"""The default allocation ratios fell from 16 to 4 for CPUs, and from 1.5 to 1 for RAM."""
ZONE_PREFILTER_ALWAYS_ON = Feature(28)
"""The option query_placement_for_availability_zone is gone, and zones are always looked up in Placement."""
ARCHITECTURE_TRAIT_IN_POINT_RELEASES = Feature(28)
"""The libvirt driver's HW_ARCH_* trait was backported to the late point releases, and the first ones lack it."""
MAXPHYSADDR = Feature(29)
"""A flavor or an image can set the width of the guest's physical addresses."""
VIRTIO_PACKED_RING = Feature(29)
EPHEMERAL_ENCRYPTION_SECRETS = Feature(29)
"""An image can name the secret with which it is encrypted."""
VGPU_LIVE_MIGRATION = Feature(29)
"""The libvirt driver gives a live-migrated guest mediated devices on its new host. Before, nothing refused the move."""
SUFFIXED_TENANT_KEYS = Feature(30)
"""AggregateMultiTenancyIsolation reads `filter_tenant_id` keys that have a suffix."""
PINNED_GUESTS_NEED_FREE_PAGES = Feature(30)
"""A pinned guest's RAM must fit a NUMA cell's free pages. Before, it had to fit the cell's free RAM as a whole."""
TPM_MODEL_TRAITS = Feature(30)
STATELESS_FIRMWARE = Feature(30)
PACKED_RING_ON_FLAVOR_AND_IMAGE = Feature(30)
"""A flavor and an image may both set virtio_packed_ring. Before, and in 30.0.0, the API took that for a conflict."""
UNLIMITED_UNIFIED_LIMITS = Feature(31)
"""A limit of -1 means unlimited, and so does a resource class with no registered limit. Before, both refused boots."""
HYPERVISOR_VERSIONS_OF_ANY_LENGTH = Feature(31)
"""A hypervisor's version, or an image's condition on it, may be 10. Before, it needed two or three parts."""
ARCHITECTURE_TRAIT = Feature(31)
"""The libvirt driver gives every host the HW_ARCH_* trait of its CPU."""
IGB_INTERFACES = Feature(31)
"""An image can ask for the network interface model igb."""
LIVE_MIGRATABLE_ALIASES = Feature(31)
"""A PCI alias can have `live_migratable`."""
ALIASES_CHECKED_AT_START_IN_UPDATES = Feature(31)
"""The later versions of the release have ALIASES_CHECKED_AT_START, though its first version may not."""
MEMORY_ENCRYPTION_MODELS = Feature(32)
SOUND_MODEL = Feature(32)
USB_MODEL = Feature(32)
ALIASES_CHECKED_AT_START = Feature(32)
"""nova-api and nova-compute check the PCI aliases as they start, and demand that each identifies its devices."""
MOVES_FROM_OVERFULL_HOSTS = Feature(32)
"""The release's Placement lets a migration take over an allocation on a provider that is used beyond its capacity."""
TPM_SECRET_SECURITY = Feature(33)
TPM_LIVE_MIGRATION = Feature(33)
"""A server with a TPM can be live-migrated if its hw:tpm_secret_security is `host`."""
ALL_LIMITS_SHOWN_TO_ADMINS = Feature(33)
"""The release's Keystone lists every project's limits to an admin. Before, that took the system scope."""
VGPUS_FROM_SEVERAL_PROVIDERS = Feature(33)
"""LibvirtDriver._allocate_mdevs attaches the mediated devices of every provider. Before, it took only the first's."""
SEV_SNP_AND_TDX = Feature(34)
STATELESS_FIRMWARE_IGNORED_WITHOUT_UEFI = Feature(34)
"""Nova ignores hw_firmware_stateless on an image that does not use UEFI. Before, it failed the request."""


def default_ratios(nova: int) -> dict[str, float]:
    """Return the allocation ratios of a host whose nova.conf sets none (initial_*_allocation_ratio), by class."""
    cpu, ram = (4.0, 1.0) if LOWER_DEFAULT_RATIOS.is_in(nova) else (16.0, 1.5)
    return {"VCPU": cpu, "MEMORY_MB": ram, "DISK_GB": 1.0}


def find_release(text: str) -> Release | None:
    """Return the release with this number or name, in upper or lower case."""
    return _BY_WORD.get(text.strip().casefold())


def version_tuple(microversion: str) -> tuple[int, ...]:
    """Return a microversion in a form that compares correctly: 2.100 is above 2.96."""
    return tuple(int(part) for part in microversion.split("."))


def releases_offering(microversion: str) -> list[Release]:
    """List the releases that have this highest microversion, the oldest first.

    If no known release has it, list those of the nearest microversion below, or else the oldest release.
    """
    known = [r.microversion for r in RELEASES if version_tuple(r.microversion) <= version_tuple(microversion)]
    nearest = known[-1] if known else RELEASES[0].microversion
    return [release for release in RELEASES if release.microversion == nearest]


_OLDER_NAMES = {
    15: "Ocata",
    16: "Pike",
    17: "Queens",
    18: "Rocky",
    19: "Stein",
    20: "Train",
    21: "Ussuri",
    22: "Victoria",
    23: "Wallaby",
    24: "Xena",
}


def release_label(nova: int) -> str:
    """Return the name that messages give a major version of Nova: "2024.1", "Yoga" or "Train"."""
    for release in RELEASES:
        if release.nova == nova:
            return release.number if release.number[0].isdigit() else release.name
    return _OLDER_NAMES.get(nova, f"Nova {nova}")
