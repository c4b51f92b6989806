"""Read a flavor's specs and an image's properties as Nova does at boot, but do not stop at the first fault."""

import math
import re
from collections.abc import Mapping

from flavorctl.model import Flavor
from flavorctl.nova.guest.refusals import Refusal, RefusalCode

MAX_VCPUS = 65535
"""Sets of vCPUs are bit masks, so their size needs a bound. No hypervisor comes near it."""

PAGE_WORDS = ("small", "large", "any")

_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}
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


def parse_boolean(text: str) -> bool | None:
    """Read a word as oslo's strutils.bool_from_string does. Return None for a word that it does not know."""
    return _BOOLEANS.get(text.strip().lower())


def is_true(text: str | None) -> bool:
    """Read a boolean as Nova does at boot, where any unknown word is false."""
    return text is not None and parse_boolean(text) is True


def whole_number(text: str) -> int | None:
    try:
        return int(text)
    except ValueError:
        return None


def page_size(text: str) -> int | str | None:
    """Read a value of hw:mem_page_size as KiB or as one of PAGE_WORDS. Return None if Nova cannot read it."""
    if text in PAGE_WORDS:
        return text
    if text.isdigit():
        return whole_number(text)
    if not (match := _SIZE.fullmatch(text)):
        return None
    size = float(match[1]) * 1024 ** (" KMGTPEZYRQ".index(match[2] or " ")) / (1 if match[3] == "B" else 8)
    return math.ceil(size) // 1024 if 0 <= size < math.inf else None


def cpu_set(text: str) -> int | None:
    """Read a list such as `0-3,^2` as a bit mask (Nova's parse_cpu_spec). Return None if it is malformed."""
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
    """Return the properties under their current names and spellings (ImageMetaProps.from_dict)."""
    properties = {new: given[old] for old, new in _OLD_IMAGE_NAMES.items() if old in given}
    properties.update((name, value) for name, value in given.items() if name not in _OLD_IMAGE_NAMES)
    for name, synonyms in _IMAGE_SYNONYMS.items():
        if name in properties:
            properties[name] = synonyms.get(properties[name].lower(), properties[name].lower())
    return properties


class SpecReader:
    """Reads a flavor's extra specs together with an image's properties, and collects the refusals that it meets."""

    def __init__(self, flavor: Flavor, image: Mapping[str, str]) -> None:
        self.flavor = flavor
        self.extra = flavor.extra_specs
        self.image = image_properties(image)
        self.refusals: list[Refusal] = []
        self.malformed_keys: set[str] = set()
        """Checks that depend on one of these keys are skipped, so that a typo is reported only once."""

    def refuse(self, code: RefusalCode, key: str | None = None, **details: object) -> None:
        self.refusals.append(Refusal(code, key, details))

    def refuse_malformed(self, key: str, value: str) -> None:
        self.malformed_keys.add(key)
        if self.extra.get(key) == value:
            self.refuse(RefusalCode.MALFORMED_SPEC, key, value=value)
        else:
            self.refuse(RefusalCode.MALFORMED_IMAGE_PROPERTY, name=_image_name(key), value=value)

    def refuse_image(self, key: str) -> None:
        """Note that the image's value for this key is not allowed with this flavor."""
        flavor_value, image_value = self.values(key)
        code = RefusalCode.IMAGE_CONTRADICTS_SPEC if flavor_value else RefusalCode.IMAGE_NEEDS_SPEC
        self.refuse(code, key, name=_image_name(key), value=image_value, flavor_value=flavor_value)

    def values(self, key: str) -> tuple[str | None, str | None]:
        """Return the flavor's value, and the value of the image property that goes with the key."""
        return self.extra.get(key), self.image.get(_image_name(key)) if self.image else None

    def choices(self, key: str, allowed: tuple[str, ...]) -> tuple[str | None, str | None]:
        """Return both values. One that is not allowed is refused as malformed, and returned as None."""
        flavor_value, image_value = self.values(key)
        for value in (flavor_value, image_value):
            if value and value not in allowed:
                self.refuse_malformed(key, value)
        return flavor_value if flavor_value in allowed else None, image_value if image_value in allowed else None

    def agreed_choice(self, key: str, allowed: tuple[str, ...]) -> str | None:
        """Return a choice that the flavor or the image may make. If both make it, they must agree."""
        flavor_value, image_value = self.choices(key, allowed)
        if flavor_value and image_value and flavor_value != image_value:
            self.refuse_image(key)
        return flavor_value or image_value

    def switch(self, key: str) -> bool:
        """Return a boolean that the flavor or the image may set. If both set it, they must agree."""
        flavor_value, image_value = self.values(key)
        if flavor_value is not None and image_value is not None and is_true(flavor_value) != is_true(image_value):
            self.refuse_image(key)
        return is_true(flavor_value) or is_true(image_value)

    def numbers(self, key: str) -> tuple[int, int]:
        """Return both values as numbers, with 0 for one that is absent or malformed."""
        values = self.values(key)
        for value in values:
            if value is not None and whole_number(value) is None:
                self.refuse_malformed(key, value)
        flavor_number, image_number = (whole_number(value or "0") or 0 for value in values)
        return flavor_number, image_number


def _image_name(key: str) -> str:
    return key.replace(":", "_", 1)
