"""Turn plain data into typed values with msgspec, and say in plain words where the data has the wrong shape."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

_Value = TypeVar("_Value")

# Each of msgspec's messages, and the words for it. These never quote a value, which may be a password.
_PROBLEMS = {
    ".*NumberOutOfRange": "is out of range",
    r"Expected `int` >= (\d+)": r"is less than \1",
    r"Expected `int` <= (\d+)": r"is more than \1",
    "Expected `int": "is not a whole number",
    "Expected `float": "is not a number",
    "Expected `bool": "is neither true nor false",
    "Expected `str": "is not text",
    "Expected `array": "is not a list",
    "Expected `object": "is not a mapping",
    "Invalid (enum )?value": "has an unknown value",
}


class NumberOutOfRange:
    """A parser puts this in place of a number that is too large, so that `convert` refuses it and names its field."""


class ShapeError(ValueError):
    """Its text is the path of the wrong value and the problem, as in "status.traits[2] is not text"."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"{path or 'it'} {problem}")


def convert(
    data: Any, kind: type[_Value], read_custom: Callable[[type, Any], Any] | None = None, *, field: str = ""
) -> _Value:
    """Raise ShapeError for the first value that does not fit `kind`.

    `read_custom` makes the values of types that msgspec does not know. The text of its ValueError is the problem.
    `field` names the data in the error, if it is a part of something larger.
    """
    import msgspec  # here, because most commands read no such data and should start without it

    try:
        return msgspec.convert(data, kind, dec_hook=read_custom, str_keys=True)  # JSON writes number keys as text
    except msgspec.ValidationError as error:
        message, _, place = str(error).partition(" - at `$")
        path = field + place.removesuffix("`")
        if missing := re.fullmatch("Object missing required field `(.*)`", message):
            raise ShapeError(f"{path}.{missing[1]}".removeprefix("."), "is missing") from None
        known = (found.expand(words) for pattern, words in _PROBLEMS.items() if (found := re.match(pattern, message)))
        raise ShapeError(path.removeprefix("."), next(known, message)) from None
