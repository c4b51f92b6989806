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
from flavorctl.nova.guest.specs import SpecReader
from flavorctl.nova.guest.topology import read_topology, refuse_above_limit
from flavorctl.nova.guest.values import is_true, whole_number
from flavorctl.nova.releases import (
    DEFAULT_RELEASE,
    PACKED_RING_ON_FLAVOR_AND_IMAGE,
    STATELESS_FIRMWARE_IGNORED_WITHOUT_UEFI,
)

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

    @property
    def has_tpm(self) -> bool:
        return "hw:tpm_version" in self.traits.values()


def read_guest(
    flavor: Flavor,
    image: Mapping[str, str] | None = None,
    nova: int = DEFAULT_RELEASE.nova,
    volume_backed: bool = False,
) -> Guest:
    """Return the guest that a release of Nova would build. Without image properties, the image is assumed to suit."""
    specs = SpecReader(flavor, image or {}, nova)
    if image:
        _check_image_sizes(specs, volume_backed)
    return build_guest(specs)


def _check_image_sizes(specs: SpecReader, volume_backed: bool) -> None:
    """Mirror _validate_flavor_image_nostatus. A root disk of 0 takes the image's size, and a volume has its own."""
    flavor = specs.flavor
    if (needed := int(specs.image.get("min_ram", 0))) > flavor.ram:
        code, changes = RefusalCode.RAM_BELOW_IMAGE_MINIMUM, {"ram": str(needed)}
        specs.refuse(code, related=["min_ram"], image_changes={}, flavor_changes=changes, has=flavor.ram, needed=needed)
    needs = {"min_disk": int(specs.image.get("min_disk", 0)), "size": -(-int(specs.image.get("size", 0)) // 2**30)}
    name = max(needs, key=needs.__getitem__)
    if not volume_backed and 0 < flavor.disk < needs[name]:
        specs.refuse(
            RefusalCode.DISK_BELOW_IMAGE_MINIMUM,
            related=[name],
            image_changes={},
            flavor_changes={"disk": str(needs[name])},
            has=flavor.disk,
            name=name,
            needed=needs[name],
        )


def build_guest(specs: SpecReader) -> Guest:
    nova = specs.nova
    pinning = read_pinning(specs)
    pages = read_page_size(specs)
    pmem = tuple(filter(None, (label.strip() for label in specs.extra.get("hw:pmem", "").split(","))))
    cells = read_cells(specs, pinning, implied=bool(pages or pmem))
    read_topology(specs)
    _check_api_only_features(specs, nova)
    affinity = specs.agreed_choice("hw:pci_numa_affinity_policy")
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
        refuse_above_limit(specs, "hw:serial_port_count", "hw:serial_port_count")
    if releases.LOCKED_MEMORY.is_in(nova) and specs.switch("hw:locked_memory") and not any(specs.values(PAGE_SIZE)):
        specs.refuse(
            RefusalCode.LOCKED_MEMORY_WITHOUT_PAGE_SIZE,
            "hw:locked_memory",
            flavor_changes={PAGE_SIZE: "small"},
        )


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
        model = specs.agreed_choice("hw:mem_encryption_model") or model
    image = specs.image
    is_met = {
        ("hw_firmware_type", "uefi"): image.get("hw_firmware_type") == "uefi",
        ("hw_machine_type", "q35"): "q35" in image.get("hw_machine_type", "q35"),
        ("hw_firmware_stateless", "true"): model in _FIRST_ENCRYPTION_MODELS
        or is_true(image.get("hw_firmware_stateless")),
        ("hw_video_model", "none"): model != "intel-tdx" or image.get("hw_video_model") == "none",
    }
    if specs.has_image and (lacking := dict(need for need, met in is_met.items() if not met)):
        # The API lets an image without a machine type pass, but the host's default is seldom q35.
        machine_type = {} if "hw_machine_type" in image else {"hw_machine_type": "q35"}
        specs.refuse(
            RefusalCode.IMAGE_UNFIT_FOR_ENCRYPTION,
            "hw:mem_encryption",
            related=lacking,
            image_changes=lacking | machine_type,
            model=model,
            properties=" and ".join(f"{name}={value}" for name, value in lacking.items()),
        )
    return model


def _tpm_traits(specs: SpecReader, nova: int) -> dict[str, str]:
    """Mirror get_vtpm_constraint, and return the traits that it implies."""
    if not (version := specs.agreed_choice("hw:tpm_version")):
        return {}
    model = specs.agreed_choice("hw:tpm_model")
    if model == "tpm-crb" and version != "2.0":
        if "hw:tpm_version" not in specs.extra:
            changes: dict[str, str | None] = {"hw_tpm_version": "2.0"}
        else:
            changes = {} if "hw:tpm_model" in specs.extra else {"hw_tpm_model": "tpm-tis"}
        specs.refuse(RefusalCode.CRB_NEEDS_TPM_2, "hw:tpm_model", related=["hw:tpm_version"], image_changes=changes)
    traits = {f"COMPUTE_SECURITY_TPM_{version.replace('.', '_')}": "hw:tpm_version"}
    if releases.TPM_MODEL_TRAITS.is_in(nova):
        key = "hw:tpm_model" if model else "hw:tpm_version"
        traits["COMPUTE_SECURITY_TPM_CRB" if model == "tpm-crb" else "COMPUTE_SECURITY_TPM_TIS"] = key
    return traits


def _firmware_traits(specs: SpecReader, nova: int) -> dict[str, str]:
    traits = {}
    if specs.agreed_choice("os:secure_boot") == "required":
        traits["COMPUTE_SECURITY_UEFI_SECURE_BOOT"] = "os:secure_boot"
    if releases.MAXPHYSADDR.is_in(nova) and (mode := specs.agreed_choice("hw:maxphysaddr_mode")):
        traits[f"COMPUTE_ADDRESS_SPACE_{'EMULATED' if mode == 'emulate' else 'PASSTHROUGH'}"] = "hw:maxphysaddr_mode"
    if is_true(specs.image.get("hw_firmware_stateless")):
        if specs.image.get("hw_firmware_type") == "uefi":
            traits["COMPUTE_SECURITY_STATELESS_FIRMWARE"] = "hw_firmware_stateless"
        elif not STATELESS_FIRMWARE_IGNORED_WITHOUT_UEFI.is_in(nova):
            related, changes = ["hw_firmware_stateless", "hw_firmware_type"], {"hw_firmware_type": "uefi"}
            specs.refuse(RefusalCode.STATELESS_FIRMWARE_WITHOUT_UEFI, related=related, image_changes=changes)
    return traits


def _root_traits(specs: SpecReader, nova: int, has_tpm: bool) -> dict[str, str]:
    """Return the traits of the prefilters in scheduler/request_filter.py that are always on."""
    traits = {}
    if None not in specs.values("hw:virtio_packed_ring") and not PACKED_RING_ON_FLAVOR_AND_IMAGE.is_in(nova):
        specs.refuse_image(RefusalCode.IMAGE_REPEATS_SPEC, "hw:virtio_packed_ring")
    elif releases.VIRTIO_PACKED_RING.is_in(nova) and specs.switch("hw:virtio_packed_ring"):
        traits["COMPUTE_NET_VIRTIO_PACKED"] = "hw:virtio_packed_ring"
    if releases.EPHEMERAL_ENCRYPTION.is_in(nova) and specs.switch("hw:ephemeral_encryption"):
        traits["COMPUTE_EPHEMERAL_ENCRYPTION"] = "hw:ephemeral_encryption"
        if kind := specs.agreed_choice("hw:ephemeral_encryption_format"):
            traits[f"COMPUTE_EPHEMERAL_ENCRYPTION_{kind.upper()}"] = "hw:ephemeral_encryption_format"
    if releases.SOUND_MODEL.is_in(nova) and specs.agreed_choice("hw:sound_model") == "virtio":
        traits["COMPUTE_SOUND_MODEL_VIRTIO"] = "hw:sound_model"
    if releases.TPM_SECRET_SECURITY.is_in(nova) and has_tpm:
        security = specs.choices("hw:tpm_secret_security", ("user", "host", "deployment"))[0]
        key = "hw:tpm_secret_security" if security else "hw:tpm_version"
        traits[f"COMPUTE_SECURITY_TPM_SECRET_SECURITY_{(security or 'user').upper()}"] = key
    return traits
