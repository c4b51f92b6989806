"""Reading a flavor's specs beside an image's properties, as Nova does at boot, without stopping at the first fault."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from flavorctl.findings import Problem
from flavorctl.model import Flavor

MAX_VCPUS = 65535
"""Sets of vCPUs are bit masks, so their size needs a bound. No hypervisor comes near it."""

PAGE_WORDS = ("small", "large", "any")

_SIZE = re.compile(r"([-+]?\d*\.?\d+)(?:([KMGTPEZYRQ])i?)?(b|bit|B)")
_OLD_IMAGE_NAMES = {
    "architecture": "hw_architecture",
    "hypervisor_type": "img_hv_type",
    "hypervisor_version_requires": "img_hv_requested_version",
    "vm_mode": "hw_vm_mode",
    "vmware_ostype": "os_distro",
}
_IMAGE_SYNONYMS = {
    "hw_architecture": {"amd64": "x86_64", **dict.fromkeys(("i386", "i486", "i586", "x86_32", "x86_32p"), "i686")},
    "img_hv_type": {"xapi": "xen"},
    "hw_vm_mode": {"pv": "xen", "hv": "hvm", "baremetal": "hvm"},
    "os_type": {},
}


class Refusal(NamedTuple):
    """One reason why Nova will not boot a flavor with an image."""

    message: str
    key: str | None = None
    """The extra spec at fault, if one is."""


def is_true(text: str | None) -> bool:
    """oslo's bool_from_string, for which any unknown word is false."""
    return text is not None and text.strip().lower() in ("1", "t", "true", "on", "y", "yes")


def whole_number(text: str) -> int | None:
    try:
        return int(text)
    except ValueError:
        return None


def page_size(text: str) -> int | str | None:
    """A value of hw:mem_page_size as KiB or one of PAGE_WORDS. None if Nova cannot read it."""
    if text in PAGE_WORDS:
        return text
    if text.isdigit():
        return whole_number(text)
    if not (match := _SIZE.fullmatch(text)):
        return None
    size = float(match[1]) * 1024 ** (" KMGTPEZYRQ".index(match[2] or " ")) / (1 if match[3] == "B" else 8)
    return math.ceil(size) // 1024 if 0 <= size < math.inf else None


def cpu_set(text: str) -> int | None:
    """A list such as `0-3,^2` as a bit mask (Nova's parse_cpu_spec). None if it is malformed."""
    included = excluded = 0
    for rule in filter(None, (part.strip() for part in text.split(","))):
        first, dash, last = rule.removeprefix("^").partition("-")
        low, high = whole_number(first), whole_number(last if dash else first)
        if low is None or high is None or low > high:
            return None
        span = (2 << min(high, MAX_VCPUS)) - (1 << min(low, MAX_VCPUS))
        if rule.startswith("^"):
            excluded |= span
        else:
            included |= span
    return included & ~excluded


def image_properties(given: Mapping[str, str]) -> dict[str, str]:
    """Properties under their current names and spellings (ImageMetaProps.from_dict)."""
    properties = {new: given[old] for old, new in _OLD_IMAGE_NAMES.items() if old in given}
    properties.update((name, value) for name, value in given.items() if name not in _OLD_IMAGE_NAMES)
    for name, synonyms in _IMAGE_SYNONYMS.items():
        if name in properties:
            properties[name] = synonyms.get(properties[name].lower(), properties[name].lower())
    return properties


class Specs:
    """One flavor and one image, and the faults met so far in reading them."""

    def __init__(self, flavor: Flavor, image: Mapping[str, str]) -> None:
        self.flavor = flavor
        self.extra = flavor.extra_specs
        self.image = image_properties(image)
        self.conflicts: list[Problem] = []
        """Keys of the flavor that contradict each other."""
        self.refusals: list[Refusal] = []
        """Those, and also malformed values and clashes with the image."""
        self.unreadable: set[str] = set()
        """Keys with a malformed value. Checks that depend on one are skipped, so that a slip is reported once."""

    def conflict(self, problem: Problem) -> None:
        self.conflicts.append(problem)
        self.refusals.append(Refusal(problem.message, problem.key))

    def malformed(self, key: str, value: str) -> None:
        self.unreadable.add(key)
        if self.extra.get(key) == value:
            self.refusals.append(Refusal(f"Nova cannot read {key}={value}", key))
        else:
            self.refusals.append(Refusal(f"Nova cannot read the image's {_image_name(key)}={value}"))

    def clash(self, key: str) -> None:
        own, imaged = self.both(key)
        against = f"the flavor's {key}={own}" if own else f"a flavor without {key}"
        self.refusals.append(Refusal(f"the image's {_image_name(key)}={imaged} cannot be used with {against}", key))

    def both(self, key: str) -> tuple[str | None, str | None]:
        """The flavor's value, and that of the image property which goes with the key."""
        return self.extra.get(key), self.image.get(_image_name(key)) if self.image else None

    def words(self, key: str, allowed: tuple[str, ...]) -> tuple[str | None, str | None]:
        """Both values, where a word that is not allowed counts as malformed and absent."""
        own, imaged = self.both(key)
        for value in (own, imaged):
            if value and value not in allowed:
                self.malformed(key, value)
        return own if own in allowed else None, imaged if imaged in allowed else None

    def agreed(self, key: str, allowed: tuple[str, ...]) -> str | None:
        """A word that the flavor or the image may set, or both alike."""
        own, imaged = self.words(key, allowed)
        if own and imaged and own != imaged:
            self.clash(key)
        return own or imaged

    def switch(self, key: str) -> bool:
        """A boolean that the flavor or the image may set, or both alike."""
        own, imaged = self.both(key)
        if own is not None and imaged is not None and is_true(own) != is_true(imaged):
            self.clash(key)
        return is_true(own) or is_true(imaged)

    def numbers(self, key: str) -> tuple[int, int]:
        """Both values, with 0 for one that is absent or malformed."""
        values = self.both(key)
        for value in values:
            if value is not None and whole_number(value) is None:
                self.malformed(key, value)
        own, imaged = (whole_number(value or "0") or 0 for value in values)
        return own, imaged


def _image_name(key: str) -> str:
    return key.replace(":", "_", 1)
