"""Read, write and evaluate the operators in `capabilities:` and aggregate extra specs.

This mirrors Nova's scheduler/filters/extra_specs_ops.py.
"""

import operator
from collections.abc import Callable, Iterable
from typing import NamedTuple

ANY_OF = "<or>"
CONTAINS = "<in>"
CONTAINS_ALL = "<all-in>"
NOT_EQUAL = "s!="

NUMERIC_OPERATORS = {"=": operator.ge, "==": operator.eq, "!=": operator.ne, ">=": operator.ge, "<=": operator.le}
_TEXT_OPERATORS: dict[str, Callable[[str, str], bool]] = {
    "s==": operator.eq,
    NOT_EQUAL: operator.ne,
    "s<": operator.lt,
    "s<=": operator.le,
    "s>": operator.gt,
    "s>=": operator.ge,
    CONTAINS: operator.contains,
}
OPERATORS = frozenset({*NUMERIC_OPERATORS, *_TEXT_OPERATORS, CONTAINS_ALL, ANY_OF})


class Expression(NamedTuple):
    operator: str
    words: list[str]
    """Every word after the operator, even those that Nova ignores."""

    @property
    def operands(self) -> list[str]:
        """The words that Nova compares. After `<or>` it skips every second word, whatever that word is."""
        if self.operator == ANY_OF:
            return self.words[::2]
        return self.words if self.operator == CONTAINS_ALL else self.words[:1]


def parse(wanted: str) -> Expression | None:
    """Parse a flavor's value. Return None if it starts with no operator: Nova then compares it as it stands."""
    words = wanted.split()
    return Expression(words[0], words[1:]) if words and words[0] in OPERATORS else None


def is_expression(wanted: str) -> bool:
    return parse(wanted) is not None


def alternatives(wanted: str) -> list[str] | None:
    """Return the values of an `<or>` expression, or None for any other value."""
    expression = parse(wanted)
    return expression.operands if expression and expression.operator == ANY_OF else None


def excluded_value(wanted: str) -> str | None:
    """Return the operand of an `s!=` expression, or None for any other value."""
    expression = parse(wanted)
    return expression.words[0] if expression and expression.operator == NOT_EQUAL and expression.words else None


def is_negation(wanted: str) -> bool:
    """Tell whether a value matches everything but one text or number."""
    expression = parse(wanted)
    return expression is not None and expression.operator in (NOT_EQUAL, "!=")


def any_of(values: Iterable[str]) -> str:
    """Write the `<or>` expression that matches each of the values. A value must be one word."""
    return " ".join(f"{ANY_OF} {value}" for value in values)


def anything_but(value: str) -> str:
    """Write the `s!=` expression that matches every other value."""
    return f"{NOT_EQUAL} {value}"


def matches(found: str, wanted: str) -> bool | None:
    """Tell whether a host's value meets a flavor's.

    Return None where Nova raises an exception: for text in place of a number, and for `<or>` with no operand.
    """
    expression = parse(wanted)
    if expression is None:
        return found == wanted
    name, operands = expression.operator, expression.operands
    if name == ANY_OF:
        return found in operands if operands else None
    if not operands:
        return False
    if name == CONTAINS_ALL:
        return all(operand in found for operand in operands)
    if name in _TEXT_OPERATORS:
        return _TEXT_OPERATORS[name](found, operands[0])
    try:
        return bool(NUMERIC_OPERATORS[name](float(found), float(operands[0])))
    except ValueError:
        return None
