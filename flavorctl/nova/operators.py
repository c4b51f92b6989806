"""The operators in the values of `capabilities:` and aggregate keys (Nova's scheduler/filters/extra_specs_ops.py)."""

import operator
from collections.abc import Callable

_NUMERIC = {"=": operator.ge, "==": operator.eq, "!=": operator.ne, ">=": operator.ge, "<=": operator.le}
_TEXT: dict[str, Callable[[str, str], bool]] = {
    "s==": operator.eq,
    "s!=": operator.ne,
    "s<": operator.lt,
    "s<=": operator.le,
    "s>": operator.gt,
    "s>=": operator.ge,
    "<in>": operator.contains,
}
_OPERATORS = frozenset({*_NUMERIC, *_TEXT, "<all-in>", "<or>"})


def is_expression(wanted: str) -> bool:
    """Whether a flavor's value opens with an operator. Any other is compared as it stands, blanks and all."""
    words = wanted.split(maxsplit=1)
    return bool(words) and words[0] in _OPERATORS


def matches(found: str, wanted: str) -> bool | None:
    """Whether a host's value meets a flavor's. None where Nova raises: text for a number, or `<or>` alone."""
    if not is_expression(wanted):
        return found == wanted
    word, *operands = wanted.split()
    if word == "<or>":
        return found in operands[::2] if operands else None
    if not operands:
        return False
    if word == "<all-in>":
        return all(operand in found for operand in operands)
    if word in _TEXT:
        return _TEXT[word](found, operands[0])
    try:
        return bool(_NUMERIC[word](float(found), float(operands[0])))
    except ValueError:
        return None
