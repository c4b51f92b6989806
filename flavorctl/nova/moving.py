"""The moves that Nova refuses whatever the destination. The functions named in comments are those of Nova 2026.2."""

from flavorctl.model import Node, Server
from flavorctl.nova.guest import Guest
from flavorctl.nova.releases import (
    LIVE_MIGRATABLE_ALIASES,
    MOVES_FROM_OVERFULL_HOSTS,
    TPM_LIVE_MIGRATION,
    TPM_SECRET_SECURITY,
    release_label,
)
from flavorctl.nova.request import BootRequest
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.units import format_size

_ACCELERATORS = "accel:device_profile"
_SECRET_SECURITY = "hw:tpm_secret_security"


def move_refusal(
    request: BootRequest, server: Server, guest: Guest, source: Node | None, config: SchedulerConfig
) -> str | None:
    """Say what about a server rules out a kind of move. `guest` is its shape before the move."""
    if source and source.is_ironic:
        return "it is a bare-metal server, and Ironic neither migrates, resizes nor evacuates"
    if request.move == "evacuate":  # reject_vtpm_instances
        return "a server with a TPM cannot be evacuated" if guest.has_tpm else None
    if server.flavor.extra_specs.get(_ACCELERATORS):  # block_accelerators
        return f"a server with accelerators ({_ACCELERATORS}) can be neither migrated nor resized"
    if request.move == "live":
        return _live_migration_refusal(server, guest, config)
    return _resize_refusal(request, server, guest, config) if request.move == "resize" else None


def _live_migration_refusal(server: Server, guest: Guest, config: SchedulerConfig) -> str | None:
    if guest.has_tpm and not TPM_LIVE_MIGRATION.is_in(config.nova):  # reject_vtpm_instances
        return f"a server with a TPM cannot be live-migrated before {release_label(TPM_LIVE_MIGRATION.first)}"
    if guest.has_tpm and server.flavor.extra_specs.get(_SECRET_SECURITY) != "host":  # reject_legacy_vtpm_live_migration
        return f"a server with a TPM can be live-migrated only with {_SECRET_SECURITY}=host"
    if guest.encrypted_memory:  # reject_mem_enc_instances
        return "a server with encrypted memory cannot be live-migrated"
    for device in guest.devices:  # LiveMigrationTask._check_can_migrate_pci
        if not LIVE_MIGRATABLE_ALIASES.is_in(config.nova):
            first = release_label(LIVE_MIGRATABLE_ALIASES.first)
            return f"a server with PCI devices cannot be live-migrated before {first}"
        if device.alias not in config.live_migratable_aliases:
            return f"its PCI alias {device.alias} is not live_migratable, so it cannot be live-migrated"
    return None


def _resize_refusal(request: BootRequest, server: Server, guest: Guest, config: SchedulerConfig) -> str | None:
    """Mirror API.resize. What the hypervisor would refuse or destroy later is in resizing.py."""
    old, new = server.flavor, request.flavor
    if new.extra_specs.get(_ACCELERATORS):
        return f"no server can be resized to a flavor with accelerators ({_ACCELERATORS})"
    # A server's min_disk is the disk that it booted with. If it has grown since, the libvirt driver refuses instead.
    if new.disk < old.disk and not server.volume_backed:
        return f"a resize cannot shrink its root disk of {format_size(old.disk, 'GiB')}"
    # API._validate_vtpm_secret_security
    keeps_tpm = guest.has_tpm and ("hw:tpm_version" in new.extra_specs or "hw_tpm_version" in request.image_properties)
    by_deployment = {flavor.extra_specs.get(_SECRET_SECURITY) == "deployment" for flavor in (old, new)}
    if keeps_tpm and len(by_deployment) > 1 and TPM_SECRET_SECURITY.is_in(config.nova):
        return f"a resize cannot change {_SECRET_SECURITY} to or from deployment"
    return None


def overfull_source_refusal(resource_class: str) -> str:
    """Say why an older release moves no server off a host that uses more of a class than it has.

    Every move writes the server's allocation on the source again, and Placement checks that as it would a new one.
    """
    return (
        f"its host uses more {resource_class} than it has, and before {release_label(MOVES_FROM_OVERFULL_HOSTS.first)}"
        " Placement lets no server leave such a host: raise its allocation ratio for the move"
    )
