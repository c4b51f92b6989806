"""Warn about what a list of hosts does not show: image properties that Nova drops, and a guest that will not work."""

from collections.abc import Iterable, Iterator

from flavorctl.explain.conflicts import conflict_fix
from flavorctl.findings import Problem
from flavorctl.model import Cloud, Node
from flavorctl.nova.driver_traits import architecture, runs_libvirt
from flavorctl.nova.guest import (
    DEPENDS_ON_THE_HOST,
    WINDOWS_DESKTOP_SOCKETS,
    WINDOWS_SERVER_SOCKETS,
    Topology,
    guest_topology,
    image_property_names,
    is_windows,
    nova_reads_image_property,
    start_failures,
)
from flavorctl.nova.releases import RELEASES
from flavorctl.nova.request import BootRequest
from flavorctl.phrases import listing
from flavorctl.rules.guest import WINDOWS_SOCKETS
from flavorctl.rules.images import FAILS_TO_START, UNREAD_IMAGE_PROPERTY
from flavorctl.spelling import typo_for


def unread_properties(cloud: Cloud, boot: BootRequest, nova: int) -> Iterator[Problem]:
    """Report what ImageMetaProps.from_dict drops, which is hidden even from AggregateImagePropertiesIsolation."""
    for name, value in boot.image_properties.items():
        if name.startswith("trait:") and value != "required":
            message = f"Nova ignores the image's {name}={value}: an image can only require a trait"
            yield Problem(UNREAD_IMAGE_PROPERTY, message, "write `required`, or forbid the trait on the flavor", name)
        elif nova_reads_image_property(name, nova):
            continue
        elif newer := next((release for release in RELEASES if nova_reads_image_property(name, release.nova)), None):
            message = f"Nova reads the image property {name} only from {newer.number}"
            yield Problem(UNREAD_IMAGE_PROPERTY, message, "leave it out, or correct cloud.release", name)
        else:
            message = f"Nova does not see the image property {name}, as it is not one of Nova's own"
            if holders := [one.name for one in cloud.aggregates.values() if name in one.metadata]:
                message += f", so the metadata {name} of {listing(holders)} keeps no image out"
            meant = typo_for(name, (*image_property_names(nova), "disk_format", "min_ram", "min_disk"))
            yield Problem(UNREAD_IMAGE_PROPERTY, message, meant and f"did you mean {meant}?", name)


def start_problems(boot: BootRequest, nodes: Iterable[Node], nova: int) -> Iterator[Problem]:
    """Report why the server would not start on some of the nodes, although they accept it."""
    architectures = dict.fromkeys(architecture(node) for node in nodes if runs_libvirt(node))
    failures = (one for name in architectures for one in start_failures(boot.flavor, boot.image_properties, nova, name))
    for message, failure in {failure.message: failure for failure in failures}.items():
        fails = "may then fail" if failure.code in DEPENDS_ON_THE_HOST else "then fails"
        yield Problem(
            FAILS_TO_START, f"the server is scheduled, and {fails} to start: {message}", conflict_fix(failure)
        )


def idle_sockets(boot: BootRequest, topology: Topology) -> Iterator[Problem]:
    if topology.sockets <= WINDOWS_DESKTOP_SOCKETS or not is_windows(boot.image_properties):
        return
    message = f"the guest gets {topology}, and desktop editions of Windows use only 2 or 4 sockets"
    if topology.sockets > WINDOWS_SERVER_SOCKETS:
        message += f", Windows Server at most {WINDOWS_SERVER_SOCKETS}"
    most = str(WINDOWS_DESKTOP_SOCKETS)
    # Nova refuses an image that asks for more sockets than a limit allows.
    own = {name: most for name in ("hw_cpu_sockets", "hw_cpu_max_sockets") if name in boot.image_properties}
    fix = f"set hw:cpu_max_sockets: {most} on the flavor, or hw_cpu_max_sockets={most} on the image"
    if own:
        fix = f"set {' and '.join(f'{name}={most}' for name in {**own, 'hw_cpu_max_sockets': most})} on the image"
    limited = guest_topology(boot.flavor, {**boot.image_properties, **own, "hw_cpu_max_sockets": most})
    outcome = f", which gives {limited}" if limited else ", and raise the limits on cores and threads"
    yield Problem(WINDOWS_SOCKETS, message, fix + outcome)
