"""The `openstack` commands that carry out one move, and what to know before running them. Nothing here runs them."""

from collections.abc import Iterator

from flavorctl.model import Flavor, Server
from flavorctl.nova.resizing import needs_its_owner, security_of
from flavorctl.simulate.requests import MoveKind

Command = tuple[str, ...]

# From 2.68, no request can force a host past the scheduler. From 2.95, an evacuation would leave the server stopped.
COMPUTE_API_VERSION = "2.68"
KINDS_TO_CONFIRM: tuple[MoveKind, ...] = ("cold", "resize")


def start_command(server: Server, how: MoveKind, host: str | None, flavor: Flavor | None = None) -> Command:
    """Return the command that asks Nova for a move. It succeeds once Nova has the request, whatever becomes of that.

    A resize takes the `flavor`, and the others the `host`. Without a host, the scheduler chooses one. With `=`, a value
    that starts with a dash is not taken for an option.
    """
    if flavor:  # Before 7.0, the client finds another project's private flavor only by its id.
        return "openstack", "server", "resize", f"--flavor={flavor.id or flavor.name}", server.id
    action = {"live": ("migrate", "--live-migration"), "cold": ("migrate",), "evacuate": ("evacuate",)}[how]
    destination = (f"--host={host}",) if host else ()
    return "openstack", f"--os-compute-api-version={COMPUTE_API_VERSION}", "server", *action, *destination, server.id


def move_commands(server: Server, how: MoveKind, host: str | None, flavor: Flavor | None = None) -> tuple[Command, ...]:
    """Return the commands that make a whole move by hand. Each is to run only if the one before it succeeded."""
    *words, server_id = start_command(server, how, host, flavor)
    if how in KINDS_TO_CONFIRM:
        return (*words, "--wait", server_id), ("openstack", "server", "resize", "confirm", server_id)
    # The client waits for ACTIVE, so it would wait for ever for a paused or stopped server.
    wait = ("--wait",) if status_after(server, how) == "ACTIVE" else ()
    return ((*words, *wait, server_id),)


def status_after(server: Server, how: MoveKind) -> str:
    """A move keeps a server's status, except that an evacuation starts every server that is not SHUTOFF."""
    return "ACTIVE" if how == "evacuate" and server.status != "SHUTOFF" else server.status


def restarts(server: Server, how: MoveKind) -> bool:
    """Tell whether the move boots the guest anew, and leaves it running."""
    return how != "live" and status_after(server, how) == "ACTIVE"


def cautions(server: Server, how: MoveKind) -> Iterator[str]:
    """Yield what the move may cost or need, besides a restart. The words suit all servers that are alike."""
    flavor = server.flavor
    if how == "evacuate":
        yield "make sure that its old host is powered off, or two copies of it may write to the same disks"
        if not server.volume_backed:
            yield "unless its host's storage is shared, an evacuation rebuilds it from its image, and its data is lost"
        elif flavor.ephemeral:
            yield "unless its host's storage is shared, an evacuation loses the data on its ephemeral disk"
        if flavor.extra_specs.get("hw:pmem"):
            yield "an evacuation loses the data in its persistent memory"
    # No API tells whether a PCI device is a GPU or a disk.
    if how != "live" and flavor.extra_specs.get("pci_passthrough:alias"):
        yield "its PCI devices stay on the old host, so first copy the data off any that is a disk"
    if how in KINDS_TO_CONFIRM and needs_its_owner(server):
        yield "only the user who booted it can unlock its TPM, so the move needs that user's credentials"
    if how in KINDS_TO_CONFIRM and (flavor.ephemeral or security_of(flavor).tpm_version):
        yield (
            "it must stay in its cell, as it does under Nova's default policy: a move to another cell"
            " (compute:servers:resize:cross_cell) takes along neither an ephemeral disk nor a TPM"
        )
