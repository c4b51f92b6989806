"""Placement's standard traits and resource classes, and the form of custom ones."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

from flavorctl.spelling import nearest, slip_for, squash

# The first Nova whose lowest allowed os-traits has a name, given by its start. All other traits are older than Yoga.
_NEWER_TRAITS = {
    26: "COMPUTE_CONFIG_DRIVE_REGENERATION COMPUTE_MANAGED_PCI_DEVICE COMPUTE_MEM_BACKING_FILE "
    "COMPUTE_STORAGE_VIRTIO_FS COMPUTE_VIOMMU_MODEL_ OWNER_",
    28: "COMPUTE_ADDRESS_SPACE_ COMPUTE_SHARE_LOCAL_FS",
    29: "COMPUTE_NET_VIRTIO_PACKED",
    30: "COMPUTE_SECURITY_STATELESS_FIRMWARE COMPUTE_SECURITY_TPM_CRB COMPUTE_SECURITY_TPM_TIS HW_CPU_X86_AMD_SEV_ES",
    31: "COMPUTE_NET_VIF_MODEL_IGB COMPUTE_SECURITY_TPM_SECRET_SECURITY_ HW_PCI_LIVE_MIGRATABLE",
    32: "COMPUTE_SOUND_MODEL_ COMPUTE_USB_MODEL_ HW_PCI_ONE_TIME_USE",
    33: "HW_CPU_X86_AMX",
    34: "HW_CPU_X86_AMD_SEV_SNP HW_CPU_X86_INTEL_TDX",
    35: "HW_NVME_",
}
# How many names the libraries had when that table was made: os-traits 3.9 and os-resource-classes 1.1.
_DATED_TRAITS = 377
_DATED_CLASSES = 21

_OTHER_WORDS = {
    "CPU": "VCPU",
    "CPUS": "VCPU",
    "CORES": "VCPU",
    "RAM": "MEMORY_MB",
    "RAM_MB": "MEMORY_MB",
    "MEMORY": "MEMORY_MB",
    "DISK": "DISK_GB",
    "VCPUS": "VCPU",
    "PCPUS": "PCPU",
    "VGPUS": "VGPU",
}


@cache
def standard_traits() -> frozenset[str]:
    import os_traits  # slow, and a catalog with only custom traits never needs it

    return frozenset(os_traits.get_traits())


@cache
def standard_resource_classes() -> frozenset[str]:
    import os_resource_classes

    return frozenset(os_resource_classes.STANDARDS)


class Vocabulary(NamedTuple):
    noun: str
    standard: Callable[[], frozenset[str]]
    dated: int


TRAIT = Vocabulary("trait", standard_traits, _DATED_TRAITS)
RESOURCE_CLASS = Vocabulary("resource class", standard_resource_classes, _DATED_CLASSES)


def is_custom(name: str) -> bool:
    return re.fullmatch("CUSTOM_[A-Z0-9_]+", name) is not None


def is_valid_name(name: str, vocabulary: Vocabulary) -> bool:
    return is_custom(name) or name in vocabulary.standard()


def first_release(name: str) -> int:
    """The first major version of Nova that is sure to know this standard name, or 0 if Yoga does."""
    return next((nova for nova, starts in _NEWER_TRAITS.items() if name.startswith(tuple(starts.split()))), 0)


def surely_known(name: str, vocabulary: Vocabulary, nova: int) -> bool:
    """Whether every installation of this Nova takes the name.

    A library that is newer than the table has names of unknown age, so then no standard name is sure.
    """
    if is_custom(name):
        return True
    names = vocabulary.standard()
    return name in names and len(names) <= vocabulary.dated and first_release(name) <= nova


@lru_cache(maxsize=4096)
def cure_name(name: str, vocabulary: Vocabulary) -> tuple[str | None, bool]:
    """The valid name that was most likely meant, and whether no other can have been."""
    tidy = re.sub("[^0-9A-Za-z]+", "_", name.strip()).upper()
    if is_valid_name(tidy, vocabulary):
        return tidy, True
    head, _, tail = tidy.partition("_")
    if tail and slip_for(head, ["CUSTOM"]):
        return f"CUSTOM_{tail}", False
    if tidy.strip("_") in ("", "CUSTOM"):
        return None, False
    names = vocabulary.standard()
    if _OTHER_WORDS.get(tidy) in names:
        return _OTHER_WORDS[tidy], tidy == _OTHER_WORDS[tidy] + "S"
    if meant := slip_for(tidy, names, shortest=4):
        return meant, squash(meant) == squash(tidy)
    # AVX2 or HW_CPU_AVX2 for HW_CPU_X86_AVX2.
    words = set(tidy.split("_"))
    longer = [known for known in names if known.endswith("_" + (tail or head).split("_")[-1])]
    longer = [known for known in longer if words <= set(known.split("_"))]
    return min(longer, default=None) or nearest(tidy, names, 0.85) or f"CUSTOM_{tidy.removeprefix('CUSTOM')}", False
