"""Choose a guest's sockets, cores and threads, as get_best_cpu_topology in Nova's virt/hardware.py does."""

import math
from typing import NamedTuple

from flavorctl.nova.guest.specs import SpecReader


class Topology(NamedTuple):
    sockets: int
    cores: int
    threads: int


PREFERRED_KEYS = tuple(f"hw:cpu_{part}" for part in Topology._fields)
LIMIT_KEYS = tuple(f"hw:cpu_max_{part}" for part in Topology._fields)
_NO_LIMIT = 65536


def read_topology(specs: SpecReader) -> tuple[Topology, Topology]:
    """Return the flavor's preferred numbers, with 0 for no preference, and the limits.

    The image has to stay within the flavor's limits.
    """
    preferred, limits = [], []
    for preferred_key, limit_key in zip(PREFERRED_KEYS, LIMIT_KEYS, strict=True):
        (number, image_number), (limit, image_limit) = specs.numbers(preferred_key), specs.numbers(limit_key)
        if limit and image_limit > limit > 0:
            specs.refuse_image(limit_key)
        preferred.append(number)
        limits.append(image_limit or limit or _NO_LIMIT)
        if image_number > limits[-1] > 0:
            specs.refuse_image(preferred_key)
    return Topology(*preferred), Topology(*limits)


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
