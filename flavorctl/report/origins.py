"""Show where in the catalog each of a flavor's values comes from."""

from collections.abc import Iterator
from typing import Any

from flavorctl.catalog.declared import DeclaredFlavor, Origin
from flavorctl.report.page import Page

_FIELDS_THAT_ADD_UP = ("extra_specs", "profiles", "ignore")


def origins_json(declared: DeclaredFlavor) -> dict[str, Any]:
    def origin_json(origin: Origin) -> dict[str, Any]:
        return {"file": origin.item.source.file, "line": origin.item.key_location.line, "from": origin.via}

    fields = {name: origin_json(origin) for name, origin in _fields(declared)}
    return fields | {"extra_specs": {key: origin_json(origin) for key, origin in declared.keys.items()}}


def write_origins(page: Page, declared: DeclaredFlavor) -> None:
    values = [(f"{name}: {_field_value(declared, name, origin)}", origin) for name, origin in _fields(declared)]
    specs = declared.flavor.extra_specs
    values += ((f"{key}={specs[key]}", origin) for key, origin in declared.keys.items() if key in specs)
    for value, origin in values:
        place = f"{origin.item.source.file}:{origin.item.key_location.line}"
        page.paragraph(f"{value}  ({origin.via + ', ' if origin.via else ''}{place})", indent=2, hang=2)


def _fields(declared: DeclaredFlavor) -> Iterator[tuple[str, Origin]]:
    return ((name, origin) for name, origin in declared.fields.items() if name not in _FIELDS_THAT_ADD_UP)


def _field_value(declared: DeclaredFlavor, name: str, origin: Origin) -> str:
    if name in ("successor", "renamed_from"):
        value = getattr(declared, name)
        return _as_typed(list(value) if isinstance(value, tuple) else value)
    is_derived = origin.generated or name in ("id", "description")
    return _as_typed(getattr(declared.flavor, name) if is_derived else origin.item.data())


def _as_typed(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_as_typed, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {each}' for key, each in value.items())}}}"
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
