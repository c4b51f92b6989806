"""Conditions on a hypervisor's version, such as ">=8.0, <10.0", as an image's img_hv_requested_version states them.

Nova reads them with VersionPredicate: that of distutils at first, and later that of oslo.utils.
"""

import operator
import re

from flavorctl.nova.releases import HYPERVISOR_VERSIONS_OF_ANY_LENGTH

VERSION_PROPERTY = "img_hv_requested_version"

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_CONDITION = re.compile(r"\s*(<=|>=|<|>|!=|==)\s*([^\s,]+)\s*")
_NUMBERS = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9})*")
_STRICT_VERSION = re.compile(r"[0-9]+\.[0-9]+(\.[0-9]+)?([ab][0-9]+)?")
_ANY_VERSION = re.compile(r"[vV]?[0-9].*")


def is_readable_version(version: str, nova: int) -> bool:
    pattern = _ANY_VERSION if HYPERVISOR_VERSIONS_OF_ANY_LENGTH.is_in(nova) else _STRICT_VERSION
    return pattern.fullmatch(version) is not None


def are_readable_conditions(text: str, nova: int) -> bool:
    conditions = map(_CONDITION.fullmatch, text.split(","))
    return all(condition and is_readable_version(condition[2], nova) for condition in conditions)


def meets_conditions(version: str, text: str) -> bool | None:
    """Return None if a version in the conditions has more than numbers in it, as 8.0rc1 has."""
    conditions = _CONDITION.findall(text)
    if not all(_NUMBERS.fullmatch(bound) for _, bound in conditions):
        return None
    return all(_COMPARISONS[comparison](_parts(version), _parts(bound)) for comparison, bound in conditions)


def _parts(version: str) -> list[int]:
    parts = [int(part) for part in version.split(".")]
    return parts + [0] * (8 - len(parts))
