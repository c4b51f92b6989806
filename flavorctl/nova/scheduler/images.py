"""The stages that read the image: two prefilters and three filters."""

# ruff: noqa: SIM905 (as literals, the lists of names would take a line for each)

import operator
import re
from collections.abc import Iterator, Mapping

from flavorctl.model import Node
from flavorctl.nova.guest.specs import image_properties, is_true, whole_number
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.node_index import Crash, NodeIndex, Reject, Undecided, Verdict
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.phrases import listing

# Nova sees only the properties that ImageMetaProps has a field for, and compares them in that field's type.
_SWITCHES = frozenset(
    "hw_boot_menu hw_ephemeral_encryption hw_firmware_stateless hw_ipxe_boot hw_locked_memory hw_mem_encryption "
    "hw_pmu hw_qemu_guest_agent hw_time_hpet hw_vif_multiqueue_enabled hw_virtio_packed_ring img_bdm_v2 "
    "img_bittorrent img_cache_in_nova img_hide_hypervisor_id img_linked_clone img_use_agent os_require_quiesce "
    "os_skip_agent_inject_files_at_boot os_skip_agent_inject_ssh".split()
)
_NUMBERS = frozenset(
    "hw_cpu_cores hw_cpu_max_cores hw_cpu_max_sockets hw_cpu_max_threads hw_cpu_sockets hw_cpu_threads hw_device_id "
    "hw_maxphysaddr_bits hw_numa_nodes hw_redirected_usb_ports hw_serial_port_count hw_video_ram "
    "img_compression_level img_version".split()
)
_WORDS = frozenset(
    "hw_architecture hw_auto_disk_config hw_cdrom_bus hw_cpu_policy hw_cpu_realtime_mask hw_cpu_thread_policy "
    "hw_disk_bus hw_disk_type hw_emulation_architecture hw_ephemeral_encryption_format hw_firmware_type hw_floppy_bus "
    "hw_input_bus hw_machine_type hw_maxphysaddr_mode hw_mem_encryption_model hw_mem_page_size "
    "hw_pci_numa_affinity_policy hw_pointer_model hw_rescue_bus hw_rescue_device hw_rng_model hw_scsi_model "
    "hw_sound_model hw_tpm_model hw_tpm_version hw_usb_model hw_video_model hw_vif_model hw_viommu_model hw_vm_mode "
    "hw_watchdog_action img_config_drive img_hv_requested_version img_hv_type img_owner_id img_root_device_name "
    "img_signature_hash_method img_signature_key_type os_admin_user os_command_line os_distro os_secure_boot "
    "os_type".split()
)
_TRAIT_PREFIXES = {
    "hw_cdrom_bus": "COMPUTE_STORAGE_BUS",
    "hw_disk_bus": "COMPUTE_STORAGE_BUS",
    "hw_video_model": "COMPUTE_GRAPHICS_MODEL",
    "hw_vif_model": "COMPUTE_NET_VIF_MODEL",
    "hw_architecture": "HW_ARCH",
    "hw_emulation_architecture": "COMPUTE_ARCH",
    "hw_viommu_model": "COMPUTE_VIOMMU",
}
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_CLAUSE = re.compile(r"\s*(<=|>=|<|>|!=|==)\s*([0-9]{1,9}(?:\.[0-9]{1,9})*)\s*")


def _if_all_standard(traits: list[str]) -> list[str]:
    """One name that os-traits lacks makes a prefilter give up altogether."""
    if not traits:
        return []
    import os_traits  # slow to import, and only a request with an image gets here

    return traits if all(hasattr(os_traits, trait) for trait in traits) else []


def format_traits(boot: BootRequest) -> list[str]:
    """require_image_type_support."""
    disk_format = None if boot.volume_backed else boot.image_properties.get("disk_format")
    return _if_all_standard([f"COMPUTE_IMAGE_TYPE_{disk_format.upper()}"] if disk_format else [])


def device_traits(boot: BootRequest, nova: int) -> list[str]:
    """transform_image_metadata."""
    image = image_properties(boot.image_properties)
    names = [name for name in _TRAIT_PREFIXES if name in image and (name != "hw_viommu_model" or nova >= 26)]
    return _if_all_standard([f"{_TRAIT_PREFIXES[name]}_{image[name].replace('-', '_').upper()}" for name in names])


def _guest_kinds(node: Node) -> tuple[tuple[tuple[str, ...], ...], bool]:
    """The (architecture, hypervisor, mode) that a node is known to run, and whether that is the whole list."""
    listed = node.capabilities.get("supported_instances")
    if listed is not None:
        return tuple(tuple(kind) for kind in listed), True
    # No API shows the list, and QEMU may emulate other architectures than the host's.
    cpu, hypervisor = node.capabilities.get("cpu_info"), str(node.capabilities.get("hypervisor_type") or "").lower()
    architecture = cpu.get("arch") if isinstance(cpu, Mapping) else node.capabilities.get("cpu_arch")
    return ((str(architecture or ""), "baremetal" if hypervisor == "ironic" else hypervisor, "hvm"),), False


def _version(node: Node) -> int | None:
    return whole_number(str(node.capabilities.get("hypervisor_version")))


def check_supported(fleet: NodeIndex, given: tuple[tuple[str, str], ...]) -> Iterator[Verdict]:
    """ImagePropertiesFilter. It reads the version and the address bits only beside one of the three words."""
    image = image_properties(dict(given))
    default = image_properties({"hw_architecture": fleet.config.image_properties_default_architecture or ""})
    asked = {
        name: word for name in ("hw_architecture", "img_hv_type", "hw_vm_mode") if (word := (default | image).get(name))
    }
    if not asked:
        return
    wanted, left = ", ".join(f"{name}={word}" for name, word in asked.items()), fleet.all
    for (kinds, complete), nodes in fleet.split(_guest_kinds).items():
        if not any(set(asked.values()) <= set(kind) for kind in kinds):
            left &= ~nodes
            why = Rejection("image", f"does not run images with {wanted}", subject=next(iter(asked)), wanted=wanted)
            yield (
                Reject(nodes, why)
                if complete
                else Undecided(nodes, f"it is not known whether it runs images with {wanted}")
            )
    for mark in _check_version(fleet, image.get("img_hv_requested_version")):
        left &= ~mark.nodes
        yield mark
    if fleet.config.nova >= 29 and whole_number(image.get("hw_maxphysaddr_bits", "")):
        # Nova looks the bits up in cpu_info as if that were a mapping, but it is JSON text.
        message = "the image's hw_maxphysaddr_bits raises an error in Nova's filter, which fails the request"
        yield Crash(left, Rejection("raises", message, subject="hw_maxphysaddr_bits"))


def _check_version(fleet: NodeIndex, wanted: str | None) -> Iterator[Verdict]:
    if not wanted:
        return
    clauses = [_CLAUSE.fullmatch(clause) for clause in wanted.split(",")]
    for version, nodes in fleet.split(_version).items():
        if version is None or not all(clauses):
            yield Undecided(nodes, f"it is not known whether its hypervisor's version is {wanted}")
        elif version:
            found = f"{version:,}".replace(",", ".")
            if not all(_COMPARISONS[match[1]](_parts(found), _parts(match[2])) for match in clauses if match):
                found = ".".join(str(int(part)) for part in found.split("."))
                message = f"its hypervisor's version is {found}, and the image asks for {wanted}"
                yield Reject(
                    nodes, Rejection("image", message, None, None, "img_hv_requested_version", wanted, (found,))
                )


def _parts(version: str) -> list[int]:
    parts = [int(part) for part in version.split(".")]
    return parts + [0] * (8 - len(parts))


def _as_nova_shows(name: str, value: str) -> str | None:
    """None for a property that the filter passes over: unknown to Nova, false, zero or empty."""
    if name in _SWITCHES:
        return "True" if is_true(value) else None
    if name in _NUMBERS:
        return str(number) if (number := whole_number(value)) else None
    return value or None if name in _WORDS else None


def check_aggregates(fleet: NodeIndex, given: tuple[tuple[str, str], ...]) -> Iterator[Verdict]:
    """AggregateImagePropertiesIsolation."""
    namespace = fleet.config.aggregate_image_properties_isolation_namespace
    prefix = namespace + fleet.config.aggregate_image_properties_isolation_separator if namespace else ""
    for name, text in image_properties(dict(given)).items():
        if name.startswith(prefix) and (value := _as_nova_shows(name, text)):
            nodes = fleet.having(name) & ~fleet.values(name).get(value, 0)
            found = fleet.found(name, nodes)
            message = f"metadata {name} is {listing(map(repr, found))}, and the image has {value!r}"
            yield Reject(nodes, Rejection("image", message, None, None, name, value, found, fleet.holders(name, nodes)))


def check_isolated_hosts(fleet: NodeIndex, image_id: str | None) -> Iterator[Verdict]:
    """IsolatedHostsFilter."""
    isolated = fleet.on_hosts(fleet.config.isolated_hosts)
    if image_id in fleet.config.isolated_images:
        yield Reject(fleet.all & ~isolated, Rejection("image", "not among isolated_hosts, to which the image is bound"))
    elif fleet.config.restrict_isolated_hosts_to_isolated_images:
        yield Reject(isolated, Rejection("image", "among isolated_hosts, which take only isolated_images"))
