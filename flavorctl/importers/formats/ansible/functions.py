"""Define the operators, filters, tests and methods that an Ansible template may use.

None of them can make a huge value, or work for long, in a single step. templates.py bounds the number of steps.
"""

import math
import re
from collections.abc import Callable, Sized
from functools import wraps
from typing import Any

import jinja2
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

_LARGEST_NUMBER = 2**63
_LARGEST_EXPONENT = 64
_LONGEST_VALUE = 100_000
_WIDEST_FIELD = 20

_JINJA_FILTERS = (
    *("abs", "d", "default", "first", "float", "int", "last", "length", "list", "lower", "map", "max", "min"),
    *("reject", "rejectattr", "select", "selectattr", "sort", "string", "trim", "upper"),
)
_JINJA_TESTS = (
    *("defined", "undefined", "none", "true", "false", "string", "number", "mapping", "in"),
    *("eq", "equalto", "ne", "lt", "le", "gt", "ge", "==", "!=", "<", "<=", ">", ">="),
)
_METHODS = frozenset({"endswith", "get", "items", "keys", "lower", "split", "startswith", "strip", "upper", "values"})
_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


class UnknownValueError(Exception):
    """A template's value cannot be known from the file. `reason` becomes that of an Unreadable."""

    def __init__(self, reason: str = "is a template that only Ansible can fill in") -> None:
        self.reason = reason


class _Undefined(jinja2.ChainableUndefined, jinja2.StrictUndefined):
    """As in Ansible, `default` covers a whole chain of missing items, and any other use of one is an error."""


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "%"})

    def __init__(self) -> None:
        super().__init__(trim_blocks=True, optimized=False, undefined=_Undefined)
        jinja = self.filters
        self.globals = {"range": self.globals["range"]}
        self.tests = {name: self.tests[name] for name in _JINJA_TESTS}
        self.filters = {name: jinja[name] for name in _JINJA_FILTERS} | {
            "bool": _bool,
            "ternary": _ternary,
            "format": _checked(jinja["format"], _check_format),
            "join": _checked(jinja["join"], _check_repetition),
            "replace": _checked(jinja["replace"], _check_repetition),
            "round": _checked(jinja["round"], _check_precision),
        }

    def is_safe_callable(self, obj: Any) -> bool:
        is_method = isinstance(getattr(obj, "__self__", None), str | dict) and obj.__name__ in _METHODS
        return is_method or obj is self.globals["range"]

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**":
            _limit(abs(right), _LARGEST_EXPONENT)
        elif operator == "%" and isinstance(left, str):
            _check_format(left, right)
        elif operator == "*" and isinstance(left, Sized) != isinstance(right, Sized):
            _limit(len(left) * right if isinstance(left, Sized) else left * len(right), _LONGEST_VALUE)
        return super().call_binop(context, operator, left, right)


def check_size(value: Any) -> None:
    if isinstance(value, int):
        _limit(abs(value), _LARGEST_NUMBER)
    elif isinstance(value, str):
        _limit(len(value), _LONGEST_VALUE)


def _limit(amount: float, most: int) -> None:
    if amount > most:
        raise UnknownValueError("is a template whose value is too large")


def _checked(function: Callable[..., Any], check: Callable[..., None]) -> Callable[..., Any]:
    @wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        data = arguments[1:] if hasattr(function, "jinja_pass_arg") else arguments  # the first may be Jinja's own
        check(*data, *keywords.values())
        return function(*arguments, **keywords)

    return checked


def _check_repetition(value: Any, *arguments: Any) -> None:
    """An argument may be repeated once for each member or character of the value."""
    _limit(len(value if isinstance(value, Sized) else str(value)) * len(str(arguments)), 100 * _LONGEST_VALUE)


def _check_format(pattern: Any, *arguments: Any) -> None:
    _check_repetition(str(pattern), *arguments)
    for width in re.findall(r"[%)]([-+ #*.0-9]+)", str(pattern)):
        # A `*` takes the width or the precision from an argument.
        _limit(math.inf if "*" in width else max(map(float, re.findall("[0-9]+", width)), default=0), _WIDEST_FIELD)


def _check_precision(_: Any, *arguments: Any) -> None:
    _limit(max((abs(each) for each in arguments if isinstance(each, int | float)), default=0), _LARGEST_EXPONENT)


def _bool(value: Any) -> bool:
    """Ansible's releases disagree about any other value."""
    if str(value).lower() not in _TRUTH:
        raise UnknownValueError
    return _TRUTH[str(value).lower()]


def _ternary(condition: Any, if_true: Any, if_false: Any) -> Any:
    return if_true if condition else if_false


def combine(value_of: Callable[[Any], Any], *terms: Any, recursive: bool = False) -> dict[Any, Any]:
    """Ansible's filter. A term is a mapping or a list of them, and `value_of` fills in a member that is a template."""
    combined: dict[Any, Any] = {}
    for mapping in (value_of(each) for term in terms for each in (term if isinstance(term, list) else [term])):
        for key, value in mapping.items():
            value_of(key)  # this counts the step
            if recursive and key in combined and all(isinstance(value_of(v), dict) for v in (value, combined[key])):
                combined[key] = combine(value_of, value_of(combined[key]), value_of(value), recursive=True)
            else:
                combined[key] = value
    return combined
