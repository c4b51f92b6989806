"""AggregateImagePropertiesIsolation rejects a host whose aggregates have another value for a property of the image."""

# ruff: noqa: SIM905 (as literals, the lists of names would take a line for each)

from collections.abc import Iterator

from flavorctl.nova import releases
from flavorctl.nova.guest import image_properties, is_true, whole_number
from flavorctl.nova.keys.known import lookup
from flavorctl.nova.scheduler import inputs
from flavorctl.nova.scheduler.filters.record import Filter, Purpose
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Reject, Verdict
from flavorctl.phrases import listing

# Nova sees only the properties that ImageMetaProps has a field for, and compares them in that field's type.
_BOOLEANS = frozenset(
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
_TEXTS = frozenset(
    "hw_architecture hw_auto_disk_config hw_cdrom_bus hw_cpu_policy hw_cpu_realtime_mask hw_cpu_thread_policy "
    "hw_disk_bus hw_disk_type hw_emulation_architecture hw_ephemeral_encryption_format hw_firmware_type hw_floppy_bus "
    "hw_input_bus hw_machine_type hw_maxphysaddr_mode hw_mem_encryption_model hw_mem_page_size "
    "hw_pci_numa_affinity_policy hw_pointer_model hw_rescue_bus hw_rescue_device hw_rng_model hw_scsi_model "
    "hw_sound_model hw_tpm_model hw_tpm_version hw_usb_model hw_video_model hw_vif_model hw_viommu_model hw_vm_mode "
    "hw_watchdog_action img_config_drive img_hv_requested_version img_hv_type img_owner_id img_root_device_name "
    "img_signature_hash_method img_signature_key_type os_admin_user os_command_line os_distro os_secure_boot "
    "os_type".split()
)
_ADDED_WITH = {
    "hw_locked_memory": releases.LOCKED_MEMORY,
    "hw_viommu_model": releases.VIOMMU_MODEL,
    "hw_ephemeral_encryption": releases.EPHEMERAL_ENCRYPTION,
    "hw_ephemeral_encryption_format": releases.EPHEMERAL_ENCRYPTION,
    "hw_maxphysaddr_bits": releases.MAXPHYSADDR,
    "hw_maxphysaddr_mode": releases.MAXPHYSADDR,
    "hw_virtio_packed_ring": releases.VIRTIO_PACKED_RING,
    "hw_firmware_stateless": releases.STATELESS_FIRMWARE,
    "hw_mem_encryption_model": releases.MEMORY_ENCRYPTION_MODELS,
    "hw_sound_model": releases.SOUND_MODEL,
    "hw_usb_model": releases.USB_MODEL,
    "hw_redirected_usb_ports": releases.USB_MODEL,
}


def _as_nova_compares(name: str, value: str, nova: int) -> str | None:
    """Return None for a property that the filter skips, because it is unknown to Nova, false, zero or empty."""
    if name in _ADDED_WITH and not _ADDED_WITH[name].is_in(nova):
        return None
    if name in _BOOLEANS:
        return "True" if is_true(value) else None
    if name in _NUMBERS:
        return str(number) if (number := whole_number(value)) else None
    return value if value and name in _TEXTS else None


def _check(index: NodeIndex, image: inputs.Items) -> Iterator[Verdict]:
    namespace = index.config.aggregate_image_properties_isolation_namespace
    prefix = namespace + index.config.aggregate_image_properties_isolation_separator if namespace else ""
    for name, text in image_properties(dict(image)).items():
        if name.startswith(prefix) and (value := _as_nova_compares(name, text, index.config.nova)):
            nodes = index.with_key(name) & ~index.by_value(name).get(value, 0)
            found, holders = index.values_on(name, nodes), index.aggregates_with(name, nodes)
            message = f"metadata {name} is {listing(map(repr, found))}, and the image has {value!r}"
            yield Reject(
                nodes, Rejection("image", message, subject=name, wanted=value, found=found, aggregates=holders)
            )


def _is_meant_for_images(key: str) -> bool:
    """Only the properties that the key registry lists count. Others may be there for flavors or for people."""
    return key in _TEXTS and lookup(key, "aggregate") is not None


FILTER = Filter(
    "AggregateImagePropertiesIsolation",
    _check,
    inputs=(inputs.image,),
    purpose=Purpose.EXCLUDE_IMAGES,
    needed_by_metadata=_is_meant_for_images,
)
