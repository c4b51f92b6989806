"""The image properties that Nova has a field for, and the values that it takes (ImageMetaProps in nova/objects)."""

# ruff: noqa: SIM905 (as literals, the lists of names would take a line for each)

import re
from collections.abc import Mapping
from functools import cache

from flavorctl.nova import releases
from flavorctl.nova.guest.values import cpu_set, whole_number
from flavorctl.nova.releases import EPHEMERAL_ENCRYPTION_SECRETS, IGB_INTERFACES
from flavorctl.nova.version_conditions import VERSION_PROPERTY, are_readable_conditions

IMAGE_SIZES = ("min_ram", "min_disk", "size")
"""Glance's own fields that the API compares with the flavor. They are in MiB, GiB and bytes."""

BOOLEAN_IMAGE_PROPERTIES = frozenset(
    "hw_boot_menu hw_ephemeral_encryption hw_firmware_stateless hw_ipxe_boot hw_locked_memory hw_mem_encryption "
    "hw_pmu hw_qemu_guest_agent hw_time_hpet hw_vif_multiqueue_enabled hw_virtio_packed_ring img_bdm_v2 "
    "img_bittorrent img_cache_in_nova img_hide_hypervisor_id img_linked_clone img_use_agent os_require_quiesce "
    "os_skip_agent_inject_files_at_boot os_skip_agent_inject_ssh".split()
)
NUMERIC_IMAGE_PROPERTIES = frozenset(
    "hw_cpu_cores hw_cpu_max_cores hw_cpu_max_sockets hw_cpu_max_threads hw_cpu_sockets hw_cpu_threads hw_device_id "
    "hw_maxphysaddr_bits hw_numa_nodes hw_redirected_usb_ports hw_serial_port_count hw_video_ram "
    "img_compression_level img_version".split()
)
_TEXTS = (
    "hw_auto_disk_config hw_cpu_realtime_mask hw_disk_type hw_ephemeral_encryption_secret_uuid hw_machine_type "
    "hw_mem_page_size img_block_device_mapping img_hv_requested_version img_mappings img_owner_id img_root_device_name "
    "img_signature img_signature_certificate_uuid os_admin_user os_command_line os_distro".split()
)
_ARCHITECTURES = (
    "aarch64 alpha armv6 armv7b armv7l cris i686 ia64 lm32 m68k microblaze microblazeel mips mips64 mips64el mipsel "
    "openrisc parisc parisc64 ppc ppc64 ppc64le ppcemb ppcle s390 s390x sh4 sh4eb sparc sparc64 unicore32 x86_64 "
    "xtensa xtensaeb"
)
_BUSES = "fdc ide lxc sata scsi uml usb virtio xen"
_CHOICES = {
    **dict.fromkeys(("hw_architecture", "hw_emulation_architecture"), _ARCHITECTURES),
    **dict.fromkeys(("hw_cdrom_bus", "hw_disk_bus", "hw_floppy_bus", "hw_rescue_bus"), _BUSES),
    "hw_cpu_policy": "dedicated mixed shared",
    "hw_cpu_thread_policy": "isolate prefer require",
    "hw_ephemeral_encryption_format": "luks luksv2 plain",
    "hw_firmware_type": "bios uefi",
    "hw_input_bus": "usb virtio",
    "hw_maxphysaddr_mode": "emulate passthrough",
    "hw_mem_encryption_model": "amd-sev amd-sev-es amd-sev-snp intel-tdx",
    "hw_pci_numa_affinity_policy": "legacy preferred required socket",
    "hw_pointer_model": "usbtablet",
    "hw_rescue_device": "cdrom disk floppy fs lun",
    "hw_rng_model": "virtio",
    "hw_scsi_model": "buslogic ibmvscsi lsilogic lsisas1068 lsisas1078 virtio-scsi vmpvscsi",
    "hw_sound_model": "ac97 es1370 ich6 ich9 pcspk sb16 usb virtio",
    "hw_tpm_model": "tpm-crb tpm-tis",
    "hw_tpm_version": "1.2 2.0",
    "hw_usb_model": "nec-xhci none qemu-xhci",
    "hw_video_model": "bochs cirrus gop none qxl vga virtio vmvga xen",
    "hw_vif_model": "e1000 e1000e igb lan9118 ne2k_pci netfront pcnet rtl8139 spapr-vlan sriov virtio vmxnet vmxnet3",
    "hw_viommu_model": "auto intel smmuv3 virtio",
    "hw_vm_mode": "exe hvm uml xen",
    "hw_watchdog_action": "disabled none pause poweroff reset",
    "img_config_drive": "mandatory optional",
    "img_hv_type": "baremetal bhyve docker fake hyperv ironic kqemu kvm lxc lxd openvz parallels phyp prsm qemu test "
    "uml vbox vmware vz xen zvm",
    "img_signature_hash_method": "SHA-224 SHA-256 SHA-384 SHA-512",
    "img_signature_key_type": "DSA ECC_SECP384R1 ECC_SECP521R1 ECC_SECT409K1 ECC_SECT409R1 ECC_SECT571K1 "
    "ECC_SECT571R1 RSA-PSS",
    "os_secure_boot": "disabled optional required",
    "os_type": "linux windows",
}
_NEWER_PROPERTIES = {
    "hw_locked_memory": releases.LOCKED_MEMORY,
    "hw_viommu_model": releases.VIOMMU_MODEL,
    "hw_ephemeral_encryption": releases.EPHEMERAL_ENCRYPTION,
    "hw_ephemeral_encryption_format": releases.EPHEMERAL_ENCRYPTION,
    "hw_ephemeral_encryption_secret_uuid": EPHEMERAL_ENCRYPTION_SECRETS,
    "hw_maxphysaddr_bits": releases.MAXPHYSADDR,
    "hw_maxphysaddr_mode": releases.MAXPHYSADDR,
    "hw_virtio_packed_ring": releases.VIRTIO_PACKED_RING,
    "hw_firmware_stateless": releases.STATELESS_FIRMWARE,
    "hw_mem_encryption_model": releases.MEMORY_ENCRYPTION_MODELS,
    "hw_sound_model": releases.SOUND_MODEL,
    "hw_usb_model": releases.USB_MODEL,
    "hw_redirected_usb_ports": releases.USB_MODEL,
}
_NEWER_CHOICES = {
    "igb": IGB_INTERFACES,
    "amd-sev-snp": releases.SEV_SNP_AND_TDX,
    "intel-tdx": releases.SEV_SNP_AND_TDX,
}

_OLD_NAMES = {
    "architecture": "hw_architecture",
    "auto_disk_config": "hw_auto_disk_config",
    "bdm_v2": "img_bdm_v2",
    "bittorrent": "img_bittorrent",
    "block_device_mapping": "img_block_device_mapping",
    "cache_in_nova": "img_cache_in_nova",
    "hypervisor_type": "img_hv_type",
    "hypervisor_version_requires": "img_hv_requested_version",
    "ipxe_boot": "hw_ipxe_boot",
    "mappings": "img_mappings",
    "owner_id": "img_owner_id",
    "root_device_name": "img_root_device_name",
    "vm_mode": "hw_vm_mode",
    "vmware_adaptertype": "hw_scsi_model",
    "vmware_disktype": "hw_disk_type",
    "vmware_image_version": "img_version",
    "vmware_linked_clone": "img_linked_clone",
    "vmware_ostype": "os_distro",
    "xenapi_device_id": "hw_device_id",
    "xenapi_image_compression_level": "img_compression_level",
    "xenapi_skip_agent_inject_files_at_boot": "os_skip_agent_inject_files_at_boot",
    "xenapi_skip_agent_inject_ssh": "os_skip_agent_inject_ssh",
    "xenapi_use_agent": "img_use_agent",
}
_ARCHITECTURE_SYNONYMS = {"amd64": "x86_64", **dict.fromkeys(("i386", "i486", "i586", "x86_32", "x86_32p"), "i686")}
# Nova reads these properties in any case, and the others only as they are spelled above.
_SYNONYMS = {
    "hw_architecture": _ARCHITECTURE_SYNONYMS,
    "hw_emulation_architecture": _ARCHITECTURE_SYNONYMS,
    "hw_scsi_model": {"lsilogicsas": "lsisas1068", "paravirtual": "vmpvscsi"},
    "hw_vif_model": {
        **{f"virtual{model}": model for model in ("e1000", "e1000e", "vmxnet", "vmxnet3")},
        "virtualpcnet32": "pcnet",
        "virtualsriovethernetcard": "sriov",
    },
    "hw_vm_mode": {"pv": "xen", "hv": "hvm", "baremetal": "hvm"},
    "img_hv_type": {"xapi": "xen"},
    "os_type": {},
}
_PER_NODE = re.compile(r"hw_numa_(cpus|mem)\.(0|[1-9][0-9]{0,2})")


@cache
def image_property_names(nova: int) -> frozenset[str]:
    """Return the current names of a release's properties, without those of traits and of single NUMA nodes."""
    names = (*BOOLEAN_IMAGE_PROPERTIES, *NUMERIC_IMAGE_PROPERTIES, *_TEXTS, *_CHOICES)
    return frozenset(name for name in names if name not in _NEWER_PROPERTIES or _NEWER_PROPERTIES[name].is_in(nova))


def nova_reads_image_property(name: str, nova: int) -> bool:
    """Tell whether a release takes any notice of a property or field of an image, under a current or an old name."""
    return (
        _OLD_NAMES.get(name, name) in image_property_names(nova)
        or name in ("id", "disk_format", *IMAGE_SIZES)
        or name.startswith("trait:")
        or _PER_NODE.fullmatch(name) is not None
    )


def image_properties(given: Mapping[str, str]) -> dict[str, str]:
    """Return the properties under their current names and spellings (ImageMetaProps.from_dict)."""
    properties = {_OLD_NAMES[name]: value for name, value in given.items() if name in _OLD_NAMES}
    if adapter := properties.pop("hw_scsi_model", None):
        properties |= {"hw_disk_bus": "ide"} if adapter == "ide" else {"hw_disk_bus": "scsi", "hw_scsi_model": adapter}
    properties.update((name, value) for name, value in given.items() if name not in _OLD_NAMES)
    for name, value in properties.items():
        if name in _SYNONYMS:
            properties[name] = _SYNONYMS[name].get(value.lower(), value.lower())
        elif name in NUMERIC_IMAGE_PROPERTIES and (number := whole_number(value)) is not None:
            properties[name] = str(number)
    return properties


@cache
def image_choices(name: str, nova: int) -> tuple[str, ...]:
    """Return the values that a property takes in a release. There are none if it is not a choice."""
    choices = _CHOICES.get(name, "").split()
    return tuple(value for value in choices if value not in _NEWER_CHOICES or _NEWER_CHOICES[value].is_in(nova))


def expected_instead(name: str, value: str, nova: int) -> str | None:
    """Say what a property takes, if Nova refuses this value. The name and the spelling are the current ones."""
    if name in _CHOICES:
        choices = image_choices(name, nova)
        return None if value in choices else "one of " + ", ".join(choices)
    if name == VERSION_PROPERTY:
        return None if are_readable_conditions(value, nova) else "conditions such as >=8.0, <10.0"
    per_node = _PER_NODE.fullmatch(name)
    if per_node and per_node[1] == "cpus":
        return "vCPU numbers and ranges, such as 0-3,^2,6" if cpu_set(value) is None else None
    if per_node or name in NUMERIC_IMAGE_PROPERTIES or name in IMAGE_SIZES:
        return "a whole number" if whole_number(value) is None else None
    return None
