"""Sockets, cores and threads (get_best_cpu_topology in Nova's virt/hardware.py)."""

import math
from collections.abc import Iterator

from flavorctl.findings import Problem
from flavorctl.nova.guest.specs import MAX_VCPUS, Specs
from flavorctl.phrases import count
from flavorctl.rules.guest import DROPPED_TOPOLOGY, IMPOSSIBLE_TOPOLOGY

_PARTS = ("sockets", "cores", "threads")
_WISHES = tuple(f"hw:cpu_{part}" for part in _PARTS)
_LIMITS = tuple(f"hw:cpu_max_{part}" for part in _PARTS)
_NO_LIMIT = 65536


def read_topology(specs: Specs) -> tuple[list[int], list[int]]:
    """The flavor's wishes (0 for none) and the limits, by part. The image has to stay within the flavor's limits."""
    wishes, limits = [], []
    for wish_key, limit_key in zip(_WISHES, _LIMITS, strict=True):
        (wish, image_wish), (limit, image_limit) = specs.numbers(wish_key), specs.numbers(limit_key)
        if limit and image_limit > limit > 0:
            specs.clash(limit_key)
        wishes.append(wish)
        limits.append(image_limit or limit or _NO_LIMIT)
        if image_wish > limits[-1] > 0:
            specs.clash(wish_key)
    return wishes, limits


def check_topology(specs: Specs) -> Iterator[Problem]:
    wishes, limits = read_topology(specs)
    vcpus = specs.flavor.vcpus
    if specs.unreadable & {*_WISHES, *_LIMITS} or min(wishes + limits) < 0 or not 0 < vcpus <= MAX_VCPUS:
        return
    if not any(wishes) and max(limits) >= vcpus:
        return
    possible = _topologies(vcpus, limits)
    if not possible:
        stated = ", ".join(f"{key}={specs.extra[key]}" for key in _LIMITS if key in specs.extra)
        message = f"no topology within {stated} has {count(vcpus, 'vCPU')}"
        yield Problem(IMPOSSIBLE_TOPOLOGY, message, _wider_limit(vcpus, limits), _LIMITS[0], "value")
        return
    over = [index for index in range(3) if wishes[index] > limits[index]]
    # One wish above its limit makes Nova forget all three.
    best = possible[0] if over else max(possible, key=lambda shape: sum(map(int.__eq__, shape, wishes)))
    if unmet := over or [index for index in range(3) if wishes[index] not in (0, best[index])]:
        asked = ", ".join(f"{key}={wish}" for key, wish in zip(_WISHES, wishes, strict=True) if wish)
        why = f"is above {_LIMITS[over[0]]}={limits[over[0]]}" if over else f"does not fit {count(vcpus, 'vCPU')}"
        got = " x ".join(count(number, part[:-1]) for number, part in zip(best, _PARTS, strict=True))
        message = f"the topology is dropped: {asked} {why}, so the guest gets {got}"
        yield Problem(DROPPED_TOPOLOGY, message, None, _WISHES[unmet[0]], "value")


def _topologies(vcpus: int, limits: list[int]) -> list[tuple[int, int, int]]:
    """Every possible topology, in Nova's order of preference: fewest threads, then most sockets."""
    small = [number for number in range(1, math.isqrt(vcpus) + 1) if vcpus % number == 0]
    divisors = sorted({*small, *(vcpus // number for number in small)})
    return [
        (vcpus // (threads * cores), cores, threads)
        for threads in divisors
        for cores in divisors
        if vcpus % (threads * cores) == 0
        and vcpus // (threads * cores) <= limits[0]
        and cores <= limits[1]
        and threads <= limits[2]
    ]


def _wider_limit(vcpus: int, limits: list[int]) -> str:
    sockets = min(shape[0] for shape in _topologies(vcpus, [vcpus, *limits[1:]]))
    return f"raise {_LIMITS[0]} to {sockets}, raise another limit, or change vcpus"
