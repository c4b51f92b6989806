"""What Nova refuses, and what it destroys, when it resizes, migrates, evacuates or shelves a server.

Each function gives the obstacle in words, or None where the action keeps all that the server has. The answers hold
whatever the server's image asks for: the API shows an image's properties only from 2.98, and never for a volume.
The functions named in comments are those of Nova 2026.2.
"""

from collections import Counter
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

from flavorctl.model import Cloud, Flavor, Node, Server
from flavorctl.nova.guest import SpecReader, is_true
from flavorctl.nova.releases import VGPU_LIVE_MIGRATION
from flavorctl.phrases import count, listing
from flavorctl.units import format_size

_ACCELERATORS = "accel:device_profile"
_MAX_NOTES = 10
_FIRST_QEMU_THAT_MIGRATES_VGPUS = 8_001_000  # MIN_MDEV_LIVEMIG_QEMU_VERSION in the libvirt driver


class Security(NamedTuple):
    """A flavor's security features, with Nova's defaults filled in. None stands for a feature that is off."""

    tpm_version: str | None
    tpm_model: str
    """It matters even without a version, because the image may give the version."""
    tpm_secret_security: str
    memory_encryption: str | None
    disk_encryption: str | None
    secure_boot: bool


def security_of(flavor: Flavor) -> Security:
    specs, is_on = flavor.extra_specs, SpecReader(flavor, {}).switch
    return Security(
        specs.get("hw:tpm_version") or None,
        specs.get("hw:tpm_model") or "tpm-tis",
        specs.get("hw:tpm_secret_security") or "user",
        specs.get("hw:mem_encryption_model", "amd-sev") if is_on("hw:mem_encryption") else None,
        specs.get("hw:ephemeral_encryption_format", "luks") if is_on("hw:ephemeral_encryption") else None,
        specs.get("os:secure_boot") == "required",
    )


def may_use(flavor: Flavor, project: str) -> bool:
    return flavor.public or project in flavor.projects


def is_bare_metal_flavor(flavor: Flavor) -> bool:
    """Tell whether a flavor is for bare metal. Such a flavor asks Placement for no vCPUs and no RAM."""
    return all(flavor.extra_specs.get(f"resources:{name}") == "0" for name in ("VCPU", "MEMORY_MB"))


def migration_obstacle(server: Server) -> str | None:
    """Say why the server can be neither cold-migrated nor resized. Nova carries both out with the same code."""
    flavor = server.flavor
    if is_bare_metal_flavor(flavor):
        return "Nova neither migrates nor resizes a bare-metal server"
    if flavor.extra_specs.get(_ACCELERATORS):  # API.resize, under block_accelerators
        return f"Nova neither migrates nor resizes a server with accelerators ({_ACCELERATORS})"
    if flavor.extra_specs.get("hw:pmem"):  # LibvirtDriver._cleanup_resize
        return "a resize or cold migration would erase its persistent memory (hw:pmem), which only a live one copies"
    return None


def live_migration_obstacle(server: Server, source: Node, nova: int) -> str | None:
    """Say why a live migration would fail or do harm, although neither the API nor the conductor refuses it."""
    if is_bare_metal_flavor(server.flavor):
        return "Nova neither migrates nor resizes a bare-metal server"
    if any(_is_vgpu_request(key, value) for key, value in server.flavor.extra_specs.items()):
        version = source.capabilities.get("hypervisor_version", 0)
        if not VGPU_LIVE_MIGRATION.is_in(nova) or version < _FIRST_QEMU_THAT_MIGRATES_VGPUS:
            return "a live migration takes a vGPU along only from Nova 2024.1 and QEMU 8.1 on"
    return None


def _is_vgpu_request(key: str, value: str) -> bool:
    return key.startswith("resources") and key.endswith(":VGPU") and value != "0"


def evacuation_obstacle(server: Server) -> str | None:
    """Say what an evacuation is certain to lose. Local disks are lost too, unless the hosts share their storage."""
    if is_bare_metal_flavor(server.flavor):
        return "Nova does not evacuate a bare-metal server"
    if server.flavor.extra_specs.get("hw:pmem"):
        return "an evacuation would erase its persistent memory (hw:pmem)"
    return None


def has_local_disks(server: Server) -> bool:
    """An evacuation rebuilds these, unless the hosts share their storage, which no API shows."""
    return not server.volume_backed or bool(server.flavor.ephemeral)


def needs_its_owner(server: Server) -> bool:
    """Tell whether a cold migration or resize fails half way unless the user who booted the server asks for it.

    crypto.ensure_vtpm_secret asks the key manager as the caller, unless Nova's service user holds the secret.
    """
    security = security_of(server.flavor)
    has_tpm = security.tpm_version or (server.image_properties or {}).get("hw_tpm_version")
    return bool(has_tpm) and security.tpm_secret_security != "deployment"


def resize_obstacle(server: Server, flavor: Flavor) -> str | None:
    """Say why the server must not be resized to this flavor."""
    return resize_refusal(server, flavor) or _change_obstacle(server, flavor)


def resize_refusal(server: Server, flavor: Flavor) -> str | None:
    """Say why the server cannot be resized to this flavor at all. `resize_obstacle` adds the resizes that do harm."""
    if obstacle := migration_obstacle(server):
        return obstacle
    if is_bare_metal_flavor(flavor):
        return "Nova resizes no server to a bare-metal flavor"
    if flavor.extra_specs.get(_ACCELERATORS):
        return f"Nova resizes no server to a flavor with accelerators ({_ACCELERATORS})"
    return _disk_obstacle(server, flavor)


def _disk_obstacle(server: Server, new: Flavor) -> str | None:
    """LibvirtDriver.migrate_disk_and_power_off refuses both. API.resize refuses a root disk that shrinks to 0."""
    old = server.flavor
    if new.ephemeral < old.ephemeral:
        return f"Nova cannot shrink its ephemeral disk of {format_size(old.ephemeral, 'GiB')}"
    if new.disk < old.disk and not server.volume_backed:
        return f"Nova cannot shrink its root disk of {format_size(old.disk, 'GiB')}"
    return None


def _change_obstacle(server: Server, new: Flavor) -> str | None:
    old = server.flavor
    if obstacle := _disk_obstacle(server, new):
        return obstacle
    if old.swap and not new.swap:  # ComputeManager._update_bdm_for_swap_to_finish_resize
        return "a resize would delete its swap disk"
    if old.extra_specs == new.extra_specs:
        return None
    if _is_preemptible(new) and not _is_preemptible(old):
        return "a resize would let Blazar delete it when a lease needs its host (blazar:preemptible)"
    return _security_obstacle(security_of(old), security_of(new))


def _is_preemptible(flavor: Flavor) -> bool:
    return is_true(flavor.extra_specs.get("blazar:preemptible"))


def _security_obstacle(old: Security, new: Security) -> str | None:
    """A feature that the server would gain is an obstacle too, because the guest may not start with it."""
    if old.tpm_version and (old.tpm_version, old.tpm_model) != (new.tpm_version, new.tpm_model):
        return "a resize would delete the contents of its TPM"  # LibvirtDriver._finish_migration_vtpm
    if old.tpm_model != new.tpm_model:
        return "if its image gives it a TPM, a resize to another hw:tpm_model would delete that TPM's contents"
    if old.tpm_version != new.tpm_version:
        return "a resize would give it a TPM, whose secret would belong to whoever ran the command"
    if old.tpm_secret_security != new.tpm_secret_security:
        return "a resize would change who can unlock its TPM (hw:tpm_secret_security)"
    if old.memory_encryption != new.memory_encryption:
        return "a resize would change the encryption of its memory (hw:mem_encryption)"
    if old.disk_encryption != new.disk_encryption:
        return "a resize would change the encryption of its disks (hw:ephemeral_encryption)"
    if old.secure_boot != new.secure_boot:
        return "a resize would change whether it must use Secure Boot (os:secure_boot)"
    return None


def shelving_obstacle(server: Server) -> str | None:
    """ComputeManager._shelve_offload_instance destroys all that is on the host, and only the root disk was saved."""
    flavor, security = server.flavor, security_of(server.flavor)
    if is_bare_metal_flavor(flavor):
        return "shelving it would give up its machine, with the disks in it"
    if security.tpm_version:  # API.shelve also refuses a server whose TPM comes from its image
        return "Nova does not shelve a server with a TPM"
    if flavor.ephemeral:
        return f"shelving it would destroy its ephemeral disk of {format_size(flavor.ephemeral, 'GiB')}"
    if flavor.extra_specs.get("hw:pmem"):
        return "shelving it would erase its persistent memory"
    if security.disk_encryption:
        return "shelving it would copy its encrypted root disk to an image"
    return None


def why_no_resize(server: Server, flavors: Iterable[Flavor]) -> str | None:
    """Say why the server can be resized to none of these flavors, or return None if one of them would do."""
    if obstacle := migration_obstacle(server):
        return obstacle
    flavors_by_obstacle: dict[str, list[str]] = {}
    for flavor in flavors:
        if (obstacle := resize_obstacle(server, flavor)) is None:
            return None
        flavors_by_obstacle.setdefault(obstacle, []).append(flavor.name)
    reasons = (f"with {listing(names, 3)}, {obstacle}" for obstacle, names in flavors_by_obstacle.items())
    return "; ".join(reasons) or "its project may use no other flavor"


def resize_notes(existing: Cloud, desired: Cloud, never_targets: Container[str] = ()) -> Iterator[str]:
    """Yield notes on the servers that a plan leaves with neither their own flavor nor another to resize to."""
    if existing.flavors == desired.flavors:
        return
    before, after = _ResizeTargets(existing.flavors, never_targets), _ResizeTargets(desired.flavors, never_targets)
    stuck: Counter[tuple[str, str]] = Counter()
    for server in existing.servers or ():
        name = server.flavor.name
        pruned = name in existing.flavors and name not in desired.flavors
        if (why := after.why_none(server)) and (pruned or not before.why_none(server)):
            stuck[name, why] += 1
    most_first = sorted(stuck.items(), key=lambda item: (-item[1], item[0]))
    for (name, why), servers in most_first[:_MAX_NOTES]:
        yield f"{count(servers, 'server')} of {name} would have no flavor left to resize to: {why}"
    if rest := most_first[_MAX_NOTES:]:
        more, names = count(sum(servers for _, servers in rest), "more server"), {name for (name, _), _ in rest}
        yield f"{more} of {listing(names)} would have no flavor left to resize to: `flavorctl audit` then says why"


class _ResizeTargets:
    """The flavors of one cloud. Servers that are alike in all that bears on a resize share one answer."""

    def __init__(self, flavors: Mapping[str, Flavor], never_targets: Container[str]) -> None:
        self._flavors = flavors
        self._targets = [flavor for name, flavor in flavors.items() if name not in never_targets]
        self._answers: dict[Hashable, str | None] = {}

    def why_none(self, server: Server) -> str | None:
        old, own = server.flavor, self._flavors.get(server.flavor.name)
        if own and may_use(own, server.project) and not _change_obstacle(server, own):
            return None
        disks = (0 if server.volume_backed else old.disk, old.ephemeral, bool(old.swap))
        key = (server.project, disks, security_of(old), _is_preemptible(old), migration_obstacle(server))
        if key not in self._answers:
            usable = (flavor for flavor in self._targets if may_use(flavor, server.project))
            self._answers[key] = why_no_resize(server, usable)
        return self._answers[key]
