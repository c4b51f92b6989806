"""Build the guest that Nova makes of a flavor and an image at boot (compute/api.py and virt/hardware.py)."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from flavorctl.model import Flavor
from flavorctl.nova import releases
from flavorctl.nova.guest.cells import (
    PAGE_SIZE,
    GuestCell,
    read_cells,
    read_page_size,
)
from flavorctl.nova.guest.cpus import Pinning, read_pinning
from flavorctl.nova.guest.refusals import Refusal, RefusalCode
from flavorctl.nova.guest.specs import SpecReader, is_true, whole_number
from flavorctl.nova.guest.topology import read_topology
from flavorctl.nova.releases import DEFAULT_RELEASE

ALIAS = "pci_passthrough:alias"

READ_AT_BOOT = re.compile(
    r"hw:(cpu_|numa_|emulator_threads_policy|mem_|locked_memory|pmem|pmu|pci_numa_|tpm_|maxphysaddr_|serial_port_count"
    r"|ephemeral_encryption|virtio_packed_ring|vif_multiqueue_enabled|sound_model)|os:secure_boot|pci_passthrough:alias"
)
"""This matches the start of every key that this folder reads, except for `resources` and `trait` keys."""

_ENCRYPTION_TRAITS = {
    "amd-sev": "HW_CPU_X86_AMD_SEV",
    "amd-sev-es": "HW_CPU_X86_AMD_SEV_ES",
    "amd-sev-snp": "HW_CPU_X86_AMD_SEV_SNP",
    "intel-tdx": "HW_CPU_X86_INTEL_TDX",
}
_FIRST_ENCRYPTION_MODELS = ("amd-sev", "amd-sev-es")
_ADDRESS_MODES = ("passthrough", "emulate")
_SOUND_MODELS = ("sb16", "es1370", "pcspk", "ac97", "ich6", "ich9", "usb", "virtio")


class DeviceRequest(NamedTuple):
    alias: str
    amount: int
    numa_policy: str | None
    """If this is None, the alias's own policy applies."""


@dataclass(frozen=True, slots=True)
class Guest:
    """A server's shape, and what its features need of a host. It is complete only if `refusals` is empty."""

    pinning: Pinning
    cells: tuple[GuestCell, ...] = ()
    """This is empty for a guest without a NUMA topology, which floats over the whole host."""
    page_size: int | str | None = None
    """KiB, or small, large or any."""
    devices: tuple[DeviceRequest, ...] = ()
    pmem: tuple[str, ...] = ()
    encrypted_memory: bool = False
    traits: Mapping[str, str] = field(default_factory=dict)
    """Traits that its features add to the unnumbered request group, each with the key that implies it."""
    root_traits: Mapping[str, str] = field(default_factory=dict)
    """Traits that prefilters require of the root provider, each with the key that implies it."""
    refusals: tuple[Refusal, ...] = ()


def read_guest(flavor: Flavor, image: Mapping[str, str] | None = None, nova: int = DEFAULT_RELEASE.nova) -> Guest:
    """Return the guest that a release of Nova would build. Without image properties, the image is assumed to suit."""
    return build_guest(SpecReader(flavor, image or {}), nova)


def build_guest(specs: SpecReader, nova: int) -> Guest:
    pinning = read_pinning(specs)
    pages = read_page_size(specs)
    pmem = tuple(filter(None, (label.strip() for label in specs.extra.get("hw:pmem", "").split(","))))
    cells = read_cells(specs, pinning, implied=bool(pages or pmem))
    read_topology(specs)
    _check_api_only_features(specs, nova)
    affinity = specs.agreed_choice("hw:pci_numa_affinity_policy", ("required", "preferred", "legacy", "socket"))
    devices = _devices(specs, affinity)
    encryption, tpm = _memory_encryption(specs, nova), _tpm_traits(specs, nova)
    traits = tpm | _firmware_traits(specs, nova)
    if encryption and releases.MEMORY_ENCRYPTION_MODELS.is_in(nova):
        traits[_ENCRYPTION_TRAITS[encryption]] = "hw:mem_encryption"
    if affinity == "socket":
        traits["COMPUTE_SOCKET_PCI_NUMA_AFFINITY"] = "hw:pci_numa_affinity_policy"
    root_traits = _root_traits(specs, nova, bool(tpm))
    return Guest(pinning, cells, pages, devices, pmem, bool(encryption), traits, root_traits, tuple(specs.refusals))


def _check_api_only_features(specs: SpecReader, nova: int) -> None:
    """Read the features that do not affect scheduling, but for which the API may refuse a boot."""
    specs.switch("hw:pmu")
    if specs.flavor.vcpus > 1:
        specs.switch("hw:vif_multiqueue_enabled")
    ports, image_ports = specs.numbers("hw:serial_port_count")
    if ports and image_ports and image_ports > ports:
        specs.refuse_image("hw:serial_port_count")
    if releases.LOCKED_MEMORY.is_in(nova) and specs.switch("hw:locked_memory") and not any(specs.values(PAGE_SIZE)):
        specs.refuse(RefusalCode.LOCKED_MEMORY_WITHOUT_PAGE_SIZE, "hw:locked_memory")


def _devices(specs: SpecReader, affinity: str | None) -> tuple[DeviceRequest, ...]:
    """Mirror get_pci_requests_from_flavor."""
    if ALIAS not in specs.extra:
        return ()
    devices = []
    for item in specs.extra[ALIAS].split(","):
        name, _, text = item.partition(":")
        if (amount := whole_number(text)) is None:
            specs.refuse_malformed(ALIAS, specs.extra[ALIAS])
            return ()
        devices.append(DeviceRequest(name.strip(), amount, affinity))
    return tuple(devices)


def _memory_encryption(specs: SpecReader, nova: int) -> str | None:
    """Mirror get_mem_encryption_constraint. Return the model if the memory is encrypted."""
    if not specs.switch("hw:mem_encryption"):
        return None
    model = "amd-sev"
    if releases.MEMORY_ENCRYPTION_MODELS.is_in(nova):
        models = tuple(_ENCRYPTION_TRAITS) if releases.SEV_SNP_AND_TDX.is_in(nova) else _FIRST_ENCRYPTION_MODELS
        model = specs.agreed_choice("hw:mem_encryption_model", models) or model
    image = specs.image
    needs = {
        "hw_firmware_type=uefi": image.get("hw_firmware_type") == "uefi",
        "a q35 machine type": "q35" in image.get("hw_machine_type", "q35"),
        "hw_firmware_stateless=true": model in _FIRST_ENCRYPTION_MODELS or is_true(image.get("hw_firmware_stateless")),
        "hw_video_model=none": model != "intel-tdx" or image.get("hw_video_model") == "none",
    }
    if image and (lacking := [need for need, met in needs.items() if not met]):
        properties = " and ".join(lacking)
        specs.refuse(RefusalCode.IMAGE_UNFIT_FOR_ENCRYPTION, "hw:mem_encryption", model=model, properties=properties)
    return model


def _tpm_traits(specs: SpecReader, nova: int) -> dict[str, str]:
    """Mirror get_vtpm_constraint, and return the traits that it implies."""
    if not (version := specs.agreed_choice("hw:tpm_version", ("1.2", "2.0"))):
        return {}
    model = specs.agreed_choice("hw:tpm_model", ("tpm-tis", "tpm-crb"))
    if model == "tpm-crb" and version != "2.0":
        specs.refuse(RefusalCode.CRB_NEEDS_TPM_2, "hw:tpm_model")
    traits = {f"COMPUTE_SECURITY_TPM_{version.replace('.', '_')}": "hw:tpm_version"}
    if releases.TPM_MODEL_TRAITS.is_in(nova):
        key = "hw:tpm_model" if model else "hw:tpm_version"
        traits["COMPUTE_SECURITY_TPM_CRB" if model == "tpm-crb" else "COMPUTE_SECURITY_TPM_TIS"] = key
    return traits


def _firmware_traits(specs: SpecReader, nova: int) -> dict[str, str]:
    traits = {}
    if specs.agreed_choice("os:secure_boot", ("required", "optional", "disabled")) == "required":
        traits["COMPUTE_SECURITY_UEFI_SECURE_BOOT"] = "os:secure_boot"
    if releases.MAXPHYSADDR.is_in(nova) and (mode := specs.agreed_choice("hw:maxphysaddr_mode", _ADDRESS_MODES)):
        traits[f"COMPUTE_ADDRESS_SPACE_{'EMULATED' if mode == 'emulate' else 'PASSTHROUGH'}"] = "hw:maxphysaddr_mode"
    is_stateless = is_true(specs.image.get("hw_firmware_stateless")) and specs.image.get("hw_firmware_type") == "uefi"
    if is_stateless and releases.STATELESS_FIRMWARE.is_in(nova):
        traits["COMPUTE_SECURITY_STATELESS_FIRMWARE"] = "hw_firmware_stateless"
    return traits


def _root_traits(specs: SpecReader, nova: int, has_tpm: bool) -> dict[str, str]:
    """Return the traits of the prefilters in scheduler/request_filter.py that are always on."""
    traits = {}
    if releases.VIRTIO_PACKED_RING.is_in(nova) and specs.switch("hw:virtio_packed_ring"):
        traits["COMPUTE_NET_VIRTIO_PACKED"] = "hw:virtio_packed_ring"
    if releases.EPHEMERAL_ENCRYPTION.is_in(nova) and specs.switch("hw:ephemeral_encryption"):
        traits["COMPUTE_EPHEMERAL_ENCRYPTION"] = "hw:ephemeral_encryption"
        if kind := specs.agreed_choice("hw:ephemeral_encryption_format", ("plain", "luks", "luksv2")):
            traits[f"COMPUTE_EPHEMERAL_ENCRYPTION_{kind.upper()}"] = "hw:ephemeral_encryption_format"
    if releases.SOUND_MODEL.is_in(nova) and specs.agreed_choice("hw:sound_model", _SOUND_MODELS) == "virtio":
        traits["COMPUTE_SOUND_MODEL_VIRTIO"] = "hw:sound_model"
    if releases.TPM_SECRET_SECURITY.is_in(nova) and has_tpm:
        security = specs.choices("hw:tpm_secret_security", ("user", "host", "deployment"))[0]
        key = "hw:tpm_secret_security" if security else "hw:tpm_version"
        traits[f"COMPUTE_SECURITY_TPM_SECRET_SECURITY_{(security or 'user').upper()}"] = key
    return traits
