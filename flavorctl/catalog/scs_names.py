"""Flavor names of the Sovereign Cloud Stack, by its standards scs-0100 (v3.3) and scs-0103 (v1.2)."""

import re
from collections.abc import Iterator
from typing import NamedTuple

PREFIX = "SCS-"
NAME_KEY = "scs:name-v2"

# Both tables go from the weakest guarantee to the strongest.
CPU_TYPES = {"L": "crowded-core", "V": "shared-core", "T": "dedicated-thread", "C": "dedicated-core"}
DISK_TYPES = {"n": "network", "h": "hdd", "s": "ssd", "p": "nvme"}

MANDATORY = tuple(
    PREFIX + name
    for name in (
        *("1L-1", "1V-2", "1V-4", "1V-8", "2V-4", "2V-8", "2V-16", "4V-8", "4V-16", "4V-32"),
        *("8V-16", "8V-32", "16V-32", "2V-4-20s", "4V-16-100s"),
    )
)

_NAME = r"""
    SCS-(?P<vcpus>[1-9][0-9]{0,5})(?P<cpu>[LVTC])i?
    -(?P<ram>[1-9][0-9]{0,5}(\.5)?|0\.5)u?(?P<oversubscribed>o)?
    (?P<disk>-((?P<disks>[1-9][0-9]?)x)?(?P<size>[1-9][0-9]{0,7})?(?P<medium>[nhsp])?)?
    (_(?P<hypervisor>kvm|chy|xen|vmw|hyv|bms))?
    (_hwv)?
    (_(?P<vendor>[izar])(?P<generation>[0-9]*)(?P<frequency>h*))?
    (_(?P<gpu>[Gg])(?P<gpu_vendor>[NAI])(?P<gpu_generation>[a-z]|[0-9]+(\.[0-9]+)?)?
        (-[0-9]+(?P<gpu_frequency>h*)(-[0-9]+(?P<gpu_bandwidth>h*))?)?)?
    (_ib)?
"""

# For each vendor's letter: its name, the pattern of its generations, and the same in words.
_CPU_GENERATIONS = {
    "i": ("Intel CPU", "[0-6]", "0 to 6"),
    "z": ("AMD CPU", "[0-6]", "0 to 6"),
    "a": ("Arm CPU", "[0-5]", "0 to 5"),
    "r": ("RISC-V CPU", "0", "none yet"),
}
_GPU_GENERATIONS = {
    "N": ("NVIDIA GPU", "[fkmpvtalgbu]", "f, k, m, p, v, t, a, l, g, b and u"),
    "A": ("AMD GPU", r"0\.[1-5]|[1-9](\.1)?|3\.5", "0.x for GCN x, x for CDNA or UDNA x, x.1 for RDNA x, and 3.5"),
    "I": ("Intel GPU", r"0\.95?|[1-4]", "0.9, 0.95, and 1 to 4"),
}
_MOST_H = {
    "frequency": ("the CPU", 3),
    "gpu_frequency": ("the GPU's processing units", 2),
    "gpu_bandwidth": ("the GPU's memory", 2),
}


class ScsName(NamedTuple):
    """What a name promises. A flavor may give more, never less."""

    text: str
    vcpus: int
    cpu: str
    ram: int
    """The size is in MiB."""
    ram_oversubscribed: bool
    disks: int
    disk_size: int | None
    """None with a disk means that the image decides its size."""
    medium: str | None
    hypervisor: str | None
    cpu_vendor: str | None
    gpu: str | None
    """G for a whole card, g for a virtual one."""

    @property
    def specs(self) -> dict[str, str]:
        """A disk of no stated type counts as `network`: it promises least, and the official checker expects it."""
        first_form = PREFIX + self.text.removeprefix(PREFIX).replace("-", ":").replace("_", "-")
        disks = {f"scs:disk{number}-type": DISK_TYPES[self.medium or "n"] for number in range(self.disks)}
        return {"scs:name-v1": first_form, NAME_KEY: self.text, "scs:cpu-type": CPU_TYPES[self.cpu]} | disks


def from_first_form(text: str) -> str:
    """Translate a name of version 1, such as SCS-2V:8:20-i3, into today's form."""
    return PREFIX + text.removeprefix(PREFIX).replace("-", "_").replace(":", "-")


def unlisted_extensions(text: str) -> Iterator[tuple[str, str]]:
    """Yield each value in a well-formed name that the standard's tables lack, with what they have in its place."""
    if not (match := re.fullmatch(_NAME, text, re.VERBOSE)):
        return
    for table, vendor, generation in (
        (_CPU_GENERATIONS, match["vendor"], match["generation"]),
        (_GPU_GENERATIONS, match["gpu_vendor"], match["gpu_generation"]),
    ):
        if generation:
            what, pattern, listed = table[vendor]
            if not re.fullmatch(pattern, generation):
                yield f"{what} generation {generation}", listed
    for group, (what, most) in _MOST_H.items():
        if len(match[group] or "") > most:
            yield f"suffix {match[group]} for {what}", f"at most {'h' * most}"


def parse_name(text: str) -> ScsName | None:
    """Read a well-formed name, even if it has `unlisted_extensions`."""
    match = re.fullmatch(_NAME, text, re.VERBOSE)
    return match and ScsName(
        text,
        int(match["vcpus"]),
        match["cpu"],
        int(float(match["ram"]) * 1024),
        bool(match["oversubscribed"]),
        int(match["disks"] or 1) if match["disk"] else 0,
        int(match["size"]) if match["size"] else None,
        match["medium"],
        match["hypervisor"],
        match["vendor"],
        match["gpu"],
    )
