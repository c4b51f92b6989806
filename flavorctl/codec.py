"""Frozen values to and from the versioned JSON files that users keep: snapshots, plans and recovery files.

A field that a file lacks takes its default, and one that flavorctl does not know is passed over. So a field may be
added with a default, but none may be renamed or change its meaning without a new version and a migration.
"""

import dataclasses
import json
import types
import typing
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from flavorctl.errors import InputError
from flavorctl.files import MIB, read_text

T = TypeVar("T")
Decoder = Callable[[Any], Any]

MAX_FILE_BYTES = 256 * MIB


def encode(value: Any) -> Any:
    """For json's `default`: dataclasses become objects, and sets sorted lists."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return sorted(value)


def dump(kind: str, version: int, value: Any, *, without: str | None = None, indent: int | None = None) -> str:
    """Refuses what `load` would refuse for its size. The text is ASCII, so its length is its size in bytes."""
    fields = {name: field for name, field in encode(value).items() if name != without}
    text = json.dumps({"format": f"flavorctl-{kind}", "version": version, **fields}, default=encode, indent=indent)
    if len(text) >= MAX_FILE_BYTES:
        sizes = f"{len(text) // MIB} MiB, and flavorctl reads at most {MAX_FILE_BYTES // MIB} MiB"
        raise InputError(
            f"the {kind} was not written: it would be {sizes}", "work on the cloud itself, without the file"
        )
    return text + "\n"


def load(path: Path, kind: str, version: int, shape: type[T], text: str | None = None) -> T:
    """A file of any version up to `version`. `text` is the file's, where that has been read already."""
    try:
        data = json.loads(text or read_text(path, MAX_FILE_BYTES))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a flavorctl {kind} file: it is not JSON ({error})") from error
    found = data.get("format") if isinstance(data, dict) else None
    if found != f"flavorctl-{kind}":
        raise InputError(f"{path} is not a flavorctl {kind} file" + (f", but a {found} file" if found else ""))
    if data.get("version") not in range(1, version + 1):
        message = f"{path} is a {kind} file of version {data.get('version')}, and this flavorctl reads up to {version}"
        raise InputError(message, "upgrade flavorctl")
    try:
        return typing.cast(T, decode(shape, data))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}", f"make the {kind} file again") from error


def decode(hint: Any, data: Any) -> Any:
    """JSON data as a value of the type `hint`. Raises TypeError or ValueError where it does not fit."""
    return _decoder(hint)(data)


def _number(value: Any, *kinds: type) -> Any:
    # json also reads NaN, Infinity and integers of any length. Nova's and Placement's floats end at 3.4e38.
    if not abs(_expect(value, *kinds)) < (1e39 if float in kinds else 2**63):
        raise ValueError(f"{str(value)[:40]} is out of range")
    return value


def _expect(value: Any, *kinds: type) -> Any:
    if type(value) not in kinds:
        raise TypeError(f"expected {kinds[0].__name__}, found {json.dumps(value)[:40]}")
    return value


@cache
def _decoder(hint: Any) -> Decoder:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint is Any:
        return lambda value: value
    if dataclasses.is_dataclass(hint):
        return _record_decoder(hint)
    if origin is typing.Literal:
        return lambda value: _one_of(value, arguments)
    if origin in (types.UnionType, typing.Union):
        present = _decoder(arguments[0])
        return lambda value: None if value is None else present(value)
    if origin in (tuple, frozenset):
        element = _decoder(arguments[0])
        return lambda value: origin(map(element, _expect(value, list)))
    if origin is Mapping:
        key, entry = arguments[0], _decoder(arguments[1])
        return lambda value: {key(name): entry(item) for name, item in _expect(value, dict).items()}
    if hint in (int, float):
        return lambda value: _number(value, hint, int)
    return lambda value: _expect(value, hint)


def _one_of(value: Any, choices: tuple[Any, ...]) -> Any:
    if value not in choices:
        raise ValueError(f"{value!r} is none of {', '.join(choices)}")
    return value


def _record_decoder(record: Any) -> Decoder:
    fields = {name: _decoder(hint) for name, hint in typing.get_type_hints(record).items()}

    def decode(value: Any) -> Any:
        values = {}
        for name, given in _expect(value, dict).items():
            try:
                if name in fields:
                    values[name] = fields[name](given)
            except (TypeError, ValueError) as error:
                raise TypeError(f"{name}: {error}") from None
        return record(**values)

    return decode
