"""Placement's standard traits and resource classes, and the form of custom ones."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

# For each major version of Nova, these are the prefixes of the traits that its oldest allowed os-traits gained.
# All other traits are older than Yoga.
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
# The libraries had this many names when that table was made, in os-traits 3.9 and os-resource-classes 1.1.
_DATED_TRAITS = 377
_DATED_CLASSES = 21


@cache
def standard_traits() -> frozenset[str]:
    import os_traits  # It is slow to import, and a catalog with only custom traits never needs it.

    return frozenset(os_traits.get_traits())


@cache
def standard_resource_classes() -> frozenset[str]:
    import os_resource_classes

    return frozenset(os_resource_classes.STANDARDS)


class Vocabulary(NamedTuple):
    """A kind of name in Placement: traits or resource classes."""

    noun: str
    standard: Callable[[], frozenset[str]]
    dated_names: int
    """The number of standard names whose first release is known."""


TRAIT = Vocabulary("trait", standard_traits, _DATED_TRAITS)
RESOURCE_CLASS = Vocabulary("resource class", standard_resource_classes, _DATED_CLASSES)


def is_custom(name: str) -> bool:
    return re.fullmatch("CUSTOM_[A-Z0-9_]+", name) is not None


def is_valid_name(name: str, vocabulary: Vocabulary) -> bool:
    return is_custom(name) or name in vocabulary.standard()


def first_release(name: str) -> int:
    """Return the first major version of Nova that is sure to know this standard name, or 0 if Yoga does."""
    return next((nova for nova, starts in _NEWER_TRAITS.items() if name.startswith(tuple(starts.split()))), 0)


def surely_known(name: str, vocabulary: Vocabulary, nova: int) -> bool:
    """Tell whether every installation of this Nova accepts the name.

    A library that is newer than the table has names of unknown age, so then no standard name is certain.
    """
    if is_custom(name):
        return True
    names = vocabulary.standard()
    return name in names and len(names) <= vocabulary.dated_names and first_release(name) <= nova
