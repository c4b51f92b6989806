"""Choose a guest's sockets, cores and threads, as get_best_cpu_topology in Nova's virt/hardware.py does."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from flavorctl.model import Flavor
from flavorctl.nova.guest.image import image_properties
from flavorctl.nova.guest.refusals import RefusalCode
from flavorctl.nova.guest.specs import SpecReader, image_name
from flavorctl.nova.guest.values import MAX_VCPUS
from flavorctl.phrases import count


class Topology(NamedTuple):
    sockets: int
    cores: int
    threads: int

    def __str__(self) -> str:
        return f"{count(self.sockets, 'socket')} x {count(self.cores, 'core')} x {count(self.threads, 'thread')}"


PREFERRED_KEYS = tuple(f"hw:cpu_{part}" for part in Topology._fields)
LIMIT_KEYS = tuple(f"hw:cpu_max_{part}" for part in Topology._fields)
_NO_LIMIT = 65536

WINDOWS_SERVER_SOCKETS = 64
"""The most sockets that Windows Server uses. It leaves the vCPUs of the others idle."""
WINDOWS_DESKTOP_SOCKETS = 2
"""The most sockets that Windows Pro uses. Enterprise and Pro for Workstations use four."""


def guest_topology(flavor: Flavor, image: Mapping[str, str] | None = None) -> Topology | None:
    """Return the topology that the libvirt driver gives a guest, or None if the limits allow none."""
    if not 0 < flavor.vcpus <= MAX_VCPUS:
        return None
    return best_topology(flavor.vcpus, *read_topology(SpecReader(flavor, image or {})))


def is_windows(image: Mapping[str, str]) -> bool:
    """Tell whether an image's properties say that it runs Windows. VMware's names for it begin with `win` too."""
    properties = image_properties(image)
    return properties.get("os_type") == "windows" or properties.get("os_distro", "").lower().startswith("win")


def read_topology(specs: SpecReader) -> tuple[Topology, Topology]:
    """Mirror get_cpu_topology_constraints. Return the preferred numbers, with 0 for no preference, and the limits.

    The image has to stay within the flavor's limits. If it prefers any number, the flavor's preferences do not count.
    """
    of_flavor, of_image, limits = [], [], []
    for preferred_key, limit_key in zip(PREFERRED_KEYS, LIMIT_KEYS, strict=True):
        (number, image_number), (limit, image_limit) = specs.numbers(preferred_key), specs.numbers(limit_key)
        if limit and image_limit > limit > 0:
            refuse_above_limit(specs, limit_key, limit_key)
        of_flavor.append(number)
        of_image.append(image_number)
        limits.append(image_limit or limit or _NO_LIMIT)
        if image_number > limits[-1] > 0:
            refuse_above_limit(specs, preferred_key, limit_key)
    return Topology(*(of_image if any(of_image) else of_flavor)), Topology(*limits)


def refuse_above_limit(specs: SpecReader, key: str, limit_key: str) -> None:
    """Note that the image's number for a key is above a limit, which is the flavor's or the image's own."""
    name, (flavor_limit, image_limit) = image_name(key), specs.values(limit_key)
    value, raised = specs.image[name], None
    if key != limit_key and image_limit not in (None, "0"):
        limit, most = f"its {image_name(limit_key)}={image_limit}", image_limit
    elif flavor_limit not in (None, "0"):
        limit, most, raised = f"the flavor's {limit_key}={flavor_limit}", flavor_limit, {limit_key: value}
    else:
        limit = most = str(_NO_LIMIT)
    specs.refuse(
        RefusalCode.IMAGE_EXCEEDS_LIMIT,
        limit_key,
        related=[key],
        image_changes={name: most},
        flavor_changes=raised,
        name=name,
        value=value,
        limit=limit,
    )


def best_topology(vcpus: int, preferred: Topology, limits: Topology) -> Topology | None:
    """Return the topology that the guest gets, or None if the limits allow none."""
    if any(number > limit for number, limit in zip(preferred, limits, strict=True)):
        preferred = Topology(0, 0, 0)  # one number above its limit makes Nova forget all three

    def preferences_met(topology: Topology) -> int:
        return sum(number == wanted for number, wanted in zip(topology, preferred, strict=True))

    return max(possible_topologies(vcpus, limits), key=preferences_met, default=None)


def possible_topologies(vcpus: int, limits: Topology) -> list[Topology]:
    """List the topologies in Nova's order of preference: fewest threads, then most sockets."""
    small = [number for number in range(1, math.isqrt(vcpus) + 1) if vcpus % number == 0]
    divisors = sorted({*small, *(vcpus // number for number in small)})
    return [
        Topology(vcpus // (threads * cores), cores, threads)
        for threads in divisors
        for cores in divisors
        if vcpus % (threads * cores) == 0
        and vcpus // (threads * cores) <= limits.sockets
        and cores <= limits.cores
        and threads <= limits.threads
    ]
