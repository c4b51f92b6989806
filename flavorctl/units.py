"""Read and write sizes with units, such as 2GiB."""

import math
import re
from decimal import Decimal

from flavorctl.errors import InputError

MAX_SIZE = 2**31 - 1  # Nova's and Placement's limit

SIZE_UNITS = {"ram": "MiB", "disk": "GiB", "ephemeral": "GiB", "swap": "MiB"}
"""The unit in which Nova counts each of a flavor's sizes."""

_POWERS = {"K": 1, "M": 2, "G": 3, "T": 4}


def parse_size(text: str, unit: str) -> int:
    """A size as a whole number of `unit` (KiB, MiB or GiB). A bare number is in that unit already."""
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,6})?) ?(?:([KMGT])iB?)?", text.strip(), re.IGNORECASE)
    if not match:
        raise InputError(f"{text!r} is not a size", f"write a number of {unit}, or add a unit as in 2GiB")
    amount = Decimal(match[1]) * Decimal(1024) ** (_POWERS[(match[2] or unit[0]).upper()] - _POWERS[unit[0]])
    if amount > MAX_SIZE:
        raise InputError(f"{text} is more than Nova's limit of {MAX_SIZE:,} {unit}", "check the unit")
    if amount % 1:
        raise InputError(f"{text} is not a whole number of {unit}", f"write {math.ceil(amount)}{unit}")
    return int(amount)


def format_size(amount: int, unit: str) -> str:
    """The size in the largest unit that keeps it whole: 2048 MiB is "2GiB"."""
    power = _POWERS[unit[0]]
    while amount and amount % 1024 == 0 and power < _POWERS["T"]:
        amount, power = amount // 1024, power + 1
    return f"{amount}{'KMGT'[power - 1]}iB"
