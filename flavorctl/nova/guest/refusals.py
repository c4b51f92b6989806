"""The reasons for which Nova refuses to boot a flavor with an image."""

from collections.abc import Mapping
from enum import Enum, unique
from typing import NamedTuple


@unique
class RefusalCode(Enum):
    """Each code's value is the sentence that explains it, with braces for the refusal's key and details."""

    # The flavor's keys contradict each other, or its sizes.
    CPU_RESOURCE_WITH_POLICY = "{key} cannot be combined with hw:cpu_policy={policy}"
    SHARED_AND_DEDICATED_RESOURCES = "{key} cannot be combined with {other}"
    WRONG_PCPU_AMOUNT = "{key} asks for {amount}, but {consumers} take {needed}"
    THREAD_TRAIT_WITH_POLICY = "{key} cannot be combined with hw:cpu_thread_policy={policy}"
    NEEDS_PINNED_CPUS = "{key}={value} needs pinned vCPUs, and this flavor's are shared"
    THREAD_TRAIT_NEEDS_PINNED_CPUS = (
        "{key}={value} counts as a thread policy, which needs pinned vCPUs, and this flavor's are shared"
    )
    MASK_OUT_OF_RANGE = "{key}={value} names vCPU {highest}, but the last is {last}"
    EMPTY_MASK = "{key}={value} leaves no vCPU in the mask"
    ALL_CPUS_REALTIME = "every vCPU is real-time, which leaves none for the emulator threads"
    ALL_CPUS_DEDICATED = "{key}={value} leaves no shared vCPU"
    DEDICATED_MASK_WITHOUT_MIXED = "{key} is for hw:cpu_policy=mixed only"
    DEDICATED_MASK_WITH_REALTIME = "{key} cannot be combined with hw:cpu_realtime"
    MIXED_WITHOUT_MASK = "{key}=mixed does not say which vCPUs are pinned"
    UNEVEN_NUMA_NODES = "{sizes} cannot be divided evenly among {nodes} NUMA nodes"
    NUMA_NODE_MISSING = "{missing} is missing: the guest has {nodes}, and some are spelled out"
    NUMA_NODE_TOO_MANY = "{key} describes a node too many: the guest has {nodes}"
    WRONG_NUMA_MEMORY = "the hw:numa_mem keys add up to {total} MiB, but ram is {ram}"
    NUMA_CPU_OUT_OF_RANGE = "{key} names vCPU {vcpu}, which the flavor does not have"
    NUMA_CPU_IN_TWO_NODES = "{key} names vCPU {vcpu}, which another node has"
    NUMA_CPU_IN_NO_NODE = "vCPU {vcpu} is in no NUMA node"
    LOCKED_MEMORY_WITHOUT_PAGE_SIZE = "{key} needs hw:mem_page_size"
    CRB_NEEDS_TPM_2 = "{key}=tpm-crb needs TPM 2.0, not 1.2"

    # One value is wrong by itself.
    MALFORMED_SPEC = "Nova cannot read {key}={value}"
    MALFORMED_IMAGE_PROPERTY = "Nova cannot read the image's {name}={value}: it takes {expected}"
    IMPOSSIBLE_VCPU_COUNT = "a guest with NUMA nodes cannot have {vcpus}"

    # The image does not suit the flavor.
    IMAGE_CONTRADICTS_SPEC = "the image's {name}={value} cannot be used with the flavor's {spec}={flavor_value}"
    IMAGE_REPEATS_SPEC = "the image sets {name} and the flavor sets {spec}, which Nova refuses even if they agree"
    IMAGE_EXCEEDS_LIMIT = "the image's {name}={value} is above {limit}"
    IMAGE_CHOOSES_PAGE_SIZE = "the image's {name}={value} needs a flavor whose {spec} is any or large"
    IMAGE_NEEDS_PINNED_CPUS = "the image's {name}={value} is a thread policy, which needs pinned vCPUs"
    IMAGE_UNFIT_FOR_ENCRYPTION = "memory encryption with {model} needs an image with {properties}"
    STATELESS_FIRMWARE_WITHOUT_UEFI = "the image's hw_firmware_stateless needs hw_firmware_type=uefi"
    RAM_BELOW_IMAGE_MINIMUM = "the flavor has {has} MiB of RAM, and the image's min_ram is {needed}"
    DISK_BELOW_IMAGE_MINIMUM = "the flavor has a root disk of {has} GiB, and the image's {name} needs {needed}"

    # The API and the scheduler let these pass, and the libvirt driver then fails to start the server.
    WRONG_MACHINE_TYPE = "{feature} needs the machine type {needed}, and the image's hw_machine_type is {found}"
    NEEDS_MACHINE_TYPE = (
        "{feature} needs the machine type {needed}, and a guest gets pc unless its image or its host's nova.conf "
        "sets hw_machine_type"
    )
    NEEDS_INTEL_IOMMU = (
        "an x86 guest with more than 255 vCPUs needs an Intel IOMMU, which only newer libvirt adds by itself"
    )
    IOMMU_OF_OTHER_ARCHITECTURE = "{key}={value} does not work on {architecture}"
    IMPOSSIBLE_TOPOLOGY = "no topology within {limits} has {vcpus}"
    VIDEO_RAM_ABOVE_LIMIT = "the image's hw_video_ram={value} is above the flavor's hw_video:ram_max_mb, {limit}"


class Refusal(NamedTuple):
    code: RefusalCode
    key: str | None
    """The flavor's extra spec that is at fault, if one is."""
    details: Mapping[str, object]
    """The other keys and values that are concerned, by the names that the code's sentence gives them."""
    image_properties: Mapping[str, str]
    """The image's properties that have a part in it."""
    image_changes: Mapping[str, str | None]
    """Properties that end the refusal when all are set on the image. None stands for removing one."""
    flavor_changes: Mapping[str, str]
    """Extra specs, or the field `ram` or `disk`, that end a conflict with the image when all are set on the flavor."""

    @property
    def message(self) -> str:
        return self.code.value.format_map(self.details)
