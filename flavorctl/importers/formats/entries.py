"""Read one entry of a tool's file, such as a flavor, as the msgspec Struct that the tool's module declares for it.

The tools accept more spellings than msgspec does, such as `yes` for true, "20" for 20, or 5 for a name. So each value
is first respelled for the type of its field. A field of the type Any is passed on as it is.
"""

import re
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Annotated, Any, TypeVar, get_origin, get_type_hints

from msgspec import Meta, Struct, structs

from flavorctl.importers.formats.documents import Unreadable, with_text_keys
from flavorctl.shapes import ShapeError, convert
from flavorctl.units import MAX_SIZE

Amount = Annotated[int, Meta(ge=0, le=MAX_SIZE)]
PositiveAmount = Annotated[int, Meta(ge=1, le=MAX_SIZE)]

_Entry = TypeVar("_Entry", bound=Struct)
_WHOLE_NUMBER = re.compile(r"\s*([0-9]{1,10})(\.0*)?\s*")
_ABOUT_VISIBILITY = re.compile("access|owner|privat|project|public|restrict|shared$|tenant|visib", re.IGNORECASE)
_TRUTH_VALUES = {
    **dict.fromkeys(("true", "yes", "on", "y", "t", "1"), True),
    **dict.fromkeys(("false", "no", "off", "n", "f", "0"), False),
}


class UnusableError(Exception):
    """Says why an entry, or a part of it, cannot be imported."""


class FlavorEntry(Struct, kw_only=True):
    """A flavor as tools commonly spell it. A tool's subclass renames the fields that it spells otherwise."""

    name: str
    vcpus: PositiveAmount
    ram: PositiveAmount
    disk: Amount = 0
    ephemeral: Amount = 0
    swap: Amount = 0
    id: str = "auto"
    description: str = ""
    public: bool
    extra_specs: dict[str, Any] = {}
    rxtx_factor: Any = None


def check_visibility_is_clear(fields: Collection[str], stated_by: str) -> None:
    """A flavor is public by default, but not if it has a field such as `private`, whose meaning is not known."""
    if stated_by not in fields and (other := next(filter(_ABOUT_VISIBILITY.search, fields), None)):
        raise UnusableError(f"it has the field {other} but no {stated_by}, so it may be meant to be private")


def read_names(value: Any, label: str) -> frozenset[str]:
    """Read a list of hosts or projects apart from its entry, which it then cannot spoil. One name is a list of one."""
    _check_readable(value, label)
    names = [] if value in (None, "") else _as_list(value)
    if not all(isinstance(name, str) for name in names):
        raise UnusableError(f"its {label} is not a list of names")
    return frozenset(names)


def fields_of(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise UnusableError(f"it {entry.reason}" if isinstance(entry, Unreadable) else "it is not a mapping")
    return with_text_keys(entry)


def label_of(entry: Any, key: str) -> str:
    """Return a field that names the entry, or empty text. This works on an entry of any shape."""
    name = entry.get(key) if isinstance(entry, dict) else None
    return str(name) if name and isinstance(name, str | int | float) else ""


def read_entry(fields: Mapping[str, Any], kind: type[_Entry]) -> _Entry:
    """Raise UnusableError if the fields do not fit `kind`. A null or empty field counts as left out."""
    given = {}
    for name, respell in declared_fields(kind).items():
        if (value := fields.get(name)) not in (None, ""):
            if respell:
                _check_readable(value, f"field {name}")
            given[name] = respell(value) if respell else value
    try:
        return convert(given, kind)
    except ShapeError as error:
        raise UnusableError(f"its {error}") from None


@cache
def declared_fields(kind: type[Struct]) -> dict[str, Callable[[Any], Any] | None]:
    """Map each field's name in the file to the function that respells its value."""
    respellers = {str: _as_text, int: _as_number, bool: as_truth_value, dict: _as_mapping, frozenset: _as_list}
    types = {name: get_origin(hint) or hint for name, hint in get_type_hints(kind).items()}
    return {field.encode_name: respellers.get(types[field.name]) for field in structs.fields(kind)}


def _check_readable(value: Any, label: str) -> None:
    for part in value if isinstance(value, list) else [value]:
        if isinstance(part, Unreadable):
            raise UnusableError(f"its {label} {part.reason}")


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, str | int | float) else value


def _as_number(value: Any) -> Any:
    return int(match[1]) if (match := _WHOLE_NUMBER.fullmatch(str(value))) else value


def as_truth_value(value: Any) -> Any:
    return _TRUTH_VALUES.get(str(value).strip().lower(), value)


def _as_mapping(value: Any) -> Any:
    return with_text_keys(value) if isinstance(value, dict) else value or {}


def _as_list(value: Any) -> list[Any]:
    """One name stands for a list of one. An empty name becomes null, which msgspec refuses."""
    return [_as_text(name) or None for name in (value if isinstance(value, list) else [value])]
