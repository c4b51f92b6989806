"""Flavor names of the Sovereign Cloud Stack, by its standards scs-0100 (v3.3) and scs-0103 (v1.2)."""

import re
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
    (_(?P<vendor>[izar])[0-9]*h{0,3})?
    (_(?P<gpu>[Gg])[NAI]([a-z]|[0-9]+(\.[0-9]+)?)?(-[0-9]+h*(-[0-9]+h*)?)?)?
    (_ib)?
"""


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


def parse_name(text: str) -> ScsName | None:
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
