"""What the API and the scheduler let pass, and the libvirt driver or libvirt then refuses when the server starts."""

from collections.abc import Mapping

from flavorctl.model import Flavor
from flavorctl.nova import releases
from flavorctl.nova.guest.refusals import Refusal, RefusalCode
from flavorctl.nova.guest.specs import SpecReader, image_name
from flavorctl.nova.guest.topology import LIMIT_KEYS, guest_topology
from flavorctl.nova.guest.values import MAX_VCPUS, is_true, whole_number
from flavorctl.phrases import count

IOMMU = "hw:viommu_model"
MOST_VCPUS_WITHOUT_IOMMU = 255
"""This is libvirt's QEMU_MAX_VCPUS_WITHOUT_EIM, which holds on x86 only."""

DEPENDS_ON_THE_HOST = frozenset({RefusalCode.NEEDS_MACHINE_TYPE, RefusalCode.NEEDS_INTEL_IOMMU})
"""A host's nova.conf or its libvirt may prevent these failures, and no API shows either."""

_X86 = ("x86_64", "i686")


def start_failures(
    flavor: Flavor, image: Mapping[str, str], nova: int, host_architecture: str | None = None
) -> list[Refusal]:
    """List why a scheduled server would not start on libvirt. If no architecture is stated, x86 is assumed."""
    specs = SpecReader(flavor, image, nova)
    stated = specs.image.get("hw_emulation_architecture") or specs.image.get("hw_architecture") or host_architecture
    # The flavor's model wins over the image's, without a conflict (_get_iommu_model).
    iommu = next(filter(None, specs.values(IOMMU)), None) if releases.VIOMMU_MODEL.is_in(nova) else None
    architecture = stated or ("aarch64" if iommu == "smmuv3" else "x86_64")
    specs.refusals.clear()
    if iommu and not _has_iommu_model(architecture, iommu):
        specs.refuse(RefusalCode.IOMMU_OF_OTHER_ARCHITECTURE, IOMMU, value=iommu, architecture=architecture)
    elif architecture in _X86:
        _check_x86(specs, iommu)
    elif iommu and "hw_machine_type" in specs.image:
        _check_machine_type(specs, "virt", IOMMU, "an IOMMU")
    _check_topology(specs, image)
    _check_video_ram(specs)
    return specs.refusals


def _has_iommu_model(architecture: str, model: str) -> bool:
    return model != "smmuv3" if architecture in _X86 else architecture == "aarch64" and model != "intel"


def _check_x86(specs: SpecReader, iommu: str | None) -> None:
    """Mirror libvirt's qemuValidateDomainVCpuTopology, and Nova's _get_iommu_model and _check_secure_boot_support."""
    if specs.flavor.vcpus > MOST_VCPUS_WITHOUT_IOMMU:
        _check_machine_type(specs, "q35", None, f"an x86 guest with more than {MOST_VCPUS_WITHOUT_IOMMU} vCPUs")
        if iommu != "intel":
            changes = {IOMMU: "intel"} if releases.VIOMMU_MODEL.is_in(specs.nova) else {}
            specs.refuse(RefusalCode.NEEDS_INTEL_IOMMU, IOMMU, image_changes={}, flavor_changes=changes)
    elif iommu:
        _check_machine_type(specs, "q35", IOMMU, "an IOMMU")
    elif any(map(is_true, specs.values("hw:mem_encryption"))):
        _check_machine_type(specs, "q35", "hw:mem_encryption", "memory encryption")
    elif "required" in specs.values("os:secure_boot") and (
        not specs.has_image or specs.image.get("hw_firmware_type") == "uefi"
    ):
        _check_machine_type(specs, "q35", "os:secure_boot", "Secure Boot")


def _check_machine_type(specs: SpecReader, needed: str, key: str | None, feature: str) -> None:
    found = specs.image.get("hw_machine_type")
    if found is None or needed not in found:
        specs.refuse(
            RefusalCode.NEEDS_MACHINE_TYPE if found is None else RefusalCode.WRONG_MACHINE_TYPE,
            key,
            related=["hw_machine_type"],
            image_changes={"hw_machine_type": needed},
            feature=feature,
            needed=needed,
            found=found,
        )


def _check_topology(specs: SpecReader, image: Mapping[str, str]) -> None:
    """Report limits that allow no topology, where the image has a part in them. Lint reports the flavor's own."""
    flavor = specs.flavor
    if not any(image_name(key) in specs.image for key in LIMIT_KEYS) or not 0 < flavor.vcpus <= MAX_VCPUS:
        return
    if guest_topology(flavor, image) is None:
        stated = [(key, *specs.values(key)) for key in LIMIT_KEYS]
        limits = [f"{image_name(key)}={own}" if own else f"{key}={given}" for key, given, own in stated if own or given]
        vcpus = count(flavor.vcpus, "vCPU")
        specs.refuse(
            RefusalCode.IMPOSSIBLE_TOPOLOGY,
            related=LIMIT_KEYS,
            image_changes={image_name(key): None for key, _, own in stated if own},
            limits=", ".join(limits),
            vcpus=vcpus,
        )


def _check_video_ram(specs: SpecReader) -> None:
    """Mirror _add_video_driver, for which a flavor without the key allows no video RAM at all."""
    key, wanted = "hw_video:ram_max_mb", int(specs.image.get("hw_video_ram", 0))
    if wanted > 0 and wanted > (most := whole_number(specs.extra.get(key, "0")) or 0):
        limit = f"which is {most}" if key in specs.extra else "which is not set"
        code, changes = RefusalCode.VIDEO_RAM_ABOVE_LIMIT, {key: str(wanted)}
        specs.refuse(code, key, related=["hw_video_ram"], flavor_changes=changes, value=wanted, limit=limit)
