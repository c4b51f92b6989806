"""Write and read the versioned JSON that outlives a run: snapshots, saved plans and recovery data.

A field that a file lacks takes its default, and a field that flavorctl does not know is ignored. So a field may be
added with a default, but none may be renamed or change its meaning without a new version and a migration.

msgspec checks the data and builds the typed values. The standard library reads and writes the text, because msgspec
refuses strings that are not valid Unicode, such as the name of a file in another encoding.
"""

import dataclasses
import json
from collections.abc import Callable, Mapping
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from flavorctl.errors import InputError
from flavorctl.files import MIB, read_text
from flavorctl.shapes import NumberOutOfRange, convert

T = TypeVar("T")

MAX_FILE_BYTES = 256 * MIB


def fields_of(value: Any) -> dict[str, Any]:
    """The fields of a dataclass. Unlike `dataclasses.asdict`, this copies nothing."""
    return {name: getattr(value, name) for name in _field_names(value.__class__)}


@cache
def _field_names(dataclass: Any) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(dataclass))


def json_default(value: Any) -> Any:
    """For `default` of `json.dumps`: a dataclass becomes an object, a date its text, and a set a sorted list."""
    if isinstance(value, date):
        return value.isoformat()
    return fields_of(value) if dataclasses.is_dataclass(value) else sorted(value)


def dump(kind: str, version: int, fields: Mapping[str, Any], *, indent: int | None = None) -> str:
    """The text of a file. One that `load` would refuse for its size is refused here."""
    content = {"format": f"flavorctl-{kind}", "version": version, **fields}
    text = json.dumps(content, default=json_default, indent=indent)
    if len(text) >= MAX_FILE_BYTES:  # the text is ASCII, so its length is its size in bytes
        sizes = f"{len(text) // MIB} MiB, and flavorctl reads at most {MAX_FILE_BYTES // MIB} MiB"
        raise InputError(
            f"the {kind} was not written: it would be {sizes}", "work on the cloud itself, without the file"
        )
    return text + "\n"


def load(
    path: Path,
    kind: str,
    version: int,
    value_type: type[T],
    text: str | None = None,
    *,
    prepare: Callable[[dict[str, Any]], None] | None = None,
    fix_if_damaged: str | None = None,
) -> T:
    """Read a file of any version up to `version`. Pass `text` if the file has been read already.

    `prepare` may change the parsed data before it is checked, and raises ValueError if that is damaged.
    """
    fix_if_damaged = fix_if_damaged or f"make the {kind} file again"
    try:
        data = parse(text or read_text(path, MAX_FILE_BYTES))
    except ValueError as error:
        raise InputError(f"{path} is not a flavorctl {kind} file: it is not JSON ({error})") from error
    found = data.get("format") if isinstance(data, dict) else None
    if found != f"flavorctl-{kind}":
        raise InputError(f"{path} is not a flavorctl {kind} file" + (f", but a {found} file" if found else ""))
    if not isinstance(data.get("version"), int | float):
        raise InputError(f"{path} is damaged: its version is not a number", fix_if_damaged)
    if data["version"] not in range(1, version + 1):
        message = f"{path} is a {kind} file of version {data['version']}, and this flavorctl reads up to {version}"
        raise InputError(message, "upgrade flavorctl")
    try:
        if prepare:
            prepare(data)
        return convert(data, value_type)
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}", fix_if_damaged) from error


def parse(text: str) -> Any:
    """Parse JSON for `convert`. Raises ValueError if the text is not JSON."""
    try:
        # A snapshot has the same few numbers many thousand times.
        return json.loads(text, parse_int=cache(_integer), parse_float=cache(_float), parse_constant=_float)
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error


def _integer(text: str) -> int | NumberOutOfRange:
    return number if abs(number := int(text)) < 2**63 else NumberOutOfRange()


def _float(text: str) -> float | NumberOutOfRange:
    """The floats of Nova and Placement end at 3.4e38. NaN fails the comparison too."""
    return number if abs(number := float(text)) < 1e39 else NumberOutOfRange()
