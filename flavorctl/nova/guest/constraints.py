"""What Nova makes of a flavor and an image at boot (compute/api.py, virt/hardware.py), and what it refuses then."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from flavorctl.findings import Problem
from flavorctl.model import Flavor
from flavorctl.nova.guest.cells import (
    PAGE_SIZE,
    GuestCell,
    check_ignored_cells,
    check_page_multiple,
    read_cells,
    read_page_size,
)
from flavorctl.nova.guest.cpus import Pinning, read_pinning
from flavorctl.nova.guest.specs import Refusal, Specs, is_true, whole_number
from flavorctl.nova.guest.topology import check_topology, read_topology
from flavorctl.nova.releases import DEFAULT_RELEASE
from flavorctl.rules.guest import BOOT_CONFLICT, NEEDS_OTHER_KEY

ALIAS = "pci_passthrough:alias"

READ_AT_BOOT = re.compile(
    r"hw:(cpu_|numa_|emulator_threads_policy|mem_|locked_memory|pmem|pmu|pci_numa_|tpm_|maxphysaddr_|serial_port_count"
    r"|ephemeral_encryption|virtio_packed_ring|vif_multiqueue_enabled|sound_model)|os:secure_boot|pci_passthrough:alias"
)
"""Matches the start of every key that this module reads, `resources` and `trait` keys aside."""

_ENCRYPTION_TRAITS = {
    "amd-sev": "HW_CPU_X86_AMD_SEV",
    "amd-sev-es": "HW_CPU_X86_AMD_SEV_ES",
    "amd-sev-snp": "HW_CPU_X86_AMD_SEV_SNP",
    "intel-tdx": "HW_CPU_X86_INTEL_TDX",
}
_SOUND_MODELS = ("sb16", "es1370", "pcspk", "ac97", "ich6", "ich9", "usb", "virtio")


class DeviceRequest(NamedTuple):
    alias: str
    amount: int
    numa_policy: str | None
    """None leaves it to the alias."""


@dataclass(frozen=True, slots=True)
class Guest:
    """A server's shape, and what its features need of a host. Complete only where `refusals` is empty."""

    pinning: Pinning
    cells: tuple[GuestCell, ...] = ()
    """Empty for a guest without a NUMA topology, which floats over the whole host."""
    page_size: int | str | None = None
    """KiB, or small, large or any."""
    devices: tuple[DeviceRequest, ...] = ()
    pmem: tuple[str, ...] = ()
    encrypted_memory: bool = False
    traits: Mapping[str, str] = field(default_factory=dict)
    """Traits that its features add to the unnumbered request group, each with the key that implies it."""
    root_traits: Mapping[str, str] = field(default_factory=dict)
    """The same, for those that prefilters demand of the root provider."""
    refusals: tuple[Refusal, ...] = ()


def read_guest(flavor: Flavor, image: Mapping[str, str] | None = None, nova: int = DEFAULT_RELEASE.nova) -> Guest:
    """The guest that a release of Nova would build. No image properties stand for an image that suits the flavor."""
    return _read(Specs(flavor, image or {}), nova)


def check_boot(flavor: Flavor) -> list[Problem]:
    """Every conflict among a flavor's keys and sizes that Nova would find only at boot or spawn.

    A value that is malformed by itself is left to the key registry.
    """
    if not flavor.extra_specs:
        return []
    specs = Specs(flavor, {})
    guest = _read(specs, DEFAULT_RELEASE.nova)
    return [
        *specs.conflicts,
        *check_page_multiple(specs, guest.cells, guest.page_size),
        *check_topology(specs),
        *check_ignored_cells(specs, guest.cells),
        *_unread_keys(specs),
    ]


def _read(specs: Specs, nova: int) -> Guest:
    pinning = read_pinning(specs)
    pages = read_page_size(specs)
    pmem = tuple(filter(None, (label.strip() for label in specs.extra.get("hw:pmem", "").split(","))))
    cells = read_cells(specs, pinning, implied=bool(pages or pmem))
    read_topology(specs)
    _check_small_features(specs, nova)
    affinity = specs.agreed("hw:pci_numa_affinity_policy", ("required", "preferred", "legacy", "socket"))
    devices = _devices(specs, affinity)
    encryption, tpm = _memory_encryption(specs, nova), _tpm(specs, nova)
    traits = tpm | _firmware_traits(specs, nova)
    if encryption and nova >= 32:
        traits[_ENCRYPTION_TRAITS[encryption]] = "hw:mem_encryption"
    if affinity == "socket":
        traits["COMPUTE_SOCKET_PCI_NUMA_AFFINITY"] = "hw:pci_numa_affinity_policy"
    root_traits = _root_traits(specs, nova, bool(tpm))
    return Guest(pinning, cells, pages, devices, pmem, bool(encryption), traits, root_traits, tuple(specs.refusals))


def _check_small_features(specs: Specs, nova: int) -> None:
    """Features that ask nothing of the scheduler, but for which the API may refuse a boot."""
    specs.switch("hw:pmu")
    if specs.flavor.vcpus > 1:
        specs.switch("hw:vif_multiqueue_enabled")
    ports, image_ports = specs.numbers("hw:serial_port_count")
    if ports and image_ports and image_ports > ports:
        specs.clash("hw:serial_port_count")
    if nova >= 26 and specs.switch("hw:locked_memory") and not any(specs.both(PAGE_SIZE)):
        cure = f"add {PAGE_SIZE}, for example small, or remove hw:locked_memory"
        specs.conflict(Problem(BOOT_CONFLICT, f"hw:locked_memory needs {PAGE_SIZE}", cure, "hw:locked_memory"))


def _devices(specs: Specs, affinity: str | None) -> tuple[DeviceRequest, ...]:
    """get_pci_requests_from_flavor."""
    if ALIAS not in specs.extra:
        return ()
    devices = []
    for item in specs.extra[ALIAS].split(","):
        name, _, text = item.partition(":")
        if (amount := whole_number(text)) is None:
            specs.malformed(ALIAS, specs.extra[ALIAS])
            return ()
        devices.append(DeviceRequest(name.strip(), amount, affinity))
    return tuple(devices)


def _memory_encryption(specs: Specs, nova: int) -> str | None:
    """get_mem_encryption_constraint: the model, if memory is encrypted."""
    if not specs.switch("hw:mem_encryption"):
        return None
    models = tuple(_ENCRYPTION_TRAITS)[: 4 if nova >= 34 else 2]
    model = (specs.agreed("hw:mem_encryption_model", models) if nova >= 32 else None) or "amd-sev"
    image = specs.image
    needs = {
        "hw_firmware_type=uefi": image.get("hw_firmware_type") == "uefi",
        "a q35 machine type": "q35" in image.get("hw_machine_type", "q35"),
        "hw_firmware_stateless=true": model in models[:2] or is_true(image.get("hw_firmware_stateless")),
        "hw_video_model=none": model != "intel-tdx" or image.get("hw_video_model") == "none",
    }
    if image and (lacking := [need for need, met in needs.items() if not met]):
        message = f"memory encryption with {model} needs an image with {' and '.join(lacking)}"
        specs.refusals.append(Refusal(message, "hw:mem_encryption"))
    return model


def _tpm(specs: Specs, nova: int) -> dict[str, str]:
    """get_vtpm_constraint, as traits."""
    if not (version := specs.agreed("hw:tpm_version", ("1.2", "2.0"))):
        return {}
    model = specs.agreed("hw:tpm_model", ("tpm-tis", "tpm-crb"))
    if model == "tpm-crb" and version != "2.0":
        cure = 'set hw:tpm_version: "2.0", or hw:tpm_model: tpm-tis'
        specs.conflict(Problem(BOOT_CONFLICT, "hw:tpm_model=tpm-crb needs TPM 2.0, not 1.2", cure, "hw:tpm_model"))
    traits = {f"COMPUTE_SECURITY_TPM_{version.replace('.', '_')}": "hw:tpm_version"}
    if nova >= 30:
        key = "hw:tpm_model" if model else "hw:tpm_version"
        traits["COMPUTE_SECURITY_TPM_CRB" if model == "tpm-crb" else "COMPUTE_SECURITY_TPM_TIS"] = key
    return traits


def _firmware_traits(specs: Specs, nova: int) -> dict[str, str]:
    traits = {}
    if specs.agreed("os:secure_boot", ("required", "optional", "disabled")) == "required":
        traits["COMPUTE_SECURITY_UEFI_SECURE_BOOT"] = "os:secure_boot"
    if nova >= 29 and (mode := specs.agreed("hw:maxphysaddr_mode", ("passthrough", "emulate"))):
        traits[f"COMPUTE_ADDRESS_SPACE_{'EMULATED' if mode == 'emulate' else 'PASSTHROUGH'}"] = "hw:maxphysaddr_mode"
    if (
        nova >= 30
        and is_true(specs.image.get("hw_firmware_stateless"))
        and specs.image.get("hw_firmware_type") == "uefi"
    ):
        traits["COMPUTE_SECURITY_STATELESS_FIRMWARE"] = "hw_firmware_stateless"
    return traits


def _root_traits(specs: Specs, nova: int, has_tpm: bool) -> dict[str, str]:
    """The prefilters in scheduler/request_filter.py that are always on."""
    traits = {}
    if nova >= 29 and specs.switch("hw:virtio_packed_ring"):
        traits["COMPUTE_NET_VIRTIO_PACKED"] = "hw:virtio_packed_ring"
    if nova >= 26 and specs.switch("hw:ephemeral_encryption"):
        traits["COMPUTE_EPHEMERAL_ENCRYPTION"] = "hw:ephemeral_encryption"
        if kind := specs.agreed("hw:ephemeral_encryption_format", ("plain", "luks", "luksv2")):
            traits[f"COMPUTE_EPHEMERAL_ENCRYPTION_{kind.upper()}"] = "hw:ephemeral_encryption_format"
    if nova >= 32 and specs.agreed("hw:sound_model", _SOUND_MODELS) == "virtio":
        traits["COMPUTE_SOUND_MODEL_VIRTIO"] = "hw:sound_model"
    if nova >= 33 and has_tpm:
        security = specs.words("hw:tpm_secret_security", ("user", "host", "deployment"))[0]
        key = "hw:tpm_secret_security" if security else "hw:tpm_version"
        traits[f"COMPUTE_SECURITY_TPM_SECRET_SECURITY_{(security or 'user').upper()}"] = key
    return traits


def _unread_keys(specs: Specs) -> list[Problem]:
    companions = {
        "hw:tpm_model": "hw:tpm_version",
        "hw:tpm_secret_security": "hw:tpm_version",
        "hw:cpu_realtime_mask": "hw:cpu_realtime",
        "hw:mem_encryption_model": "hw:mem_encryption",
        "hw:ephemeral_encryption_format": "hw:ephemeral_encryption",
    }
    return [
        Problem(NEEDS_OTHER_KEY, f"{key} has no effect without {other}", f"add {other}, or remove {key}", key)
        for key, other in companions.items()
        if key in specs.extra and other not in specs.extra
    ]
