"""Read single values as Nova does at boot: booleans, numbers, page sizes and sets of vCPUs."""

import math
import re

MAX_VCPUS = 65535
"""Sets of vCPUs are bit masks, so their size needs a bound. No hypervisor comes near it."""

PAGE_WORDS = ("small", "large", "any")

_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}
_SIZE = re.compile(r"([-+]?\d*\.?\d+)(?:([KMGTPEZYRQ])i?)?(b|bit|B)")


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
