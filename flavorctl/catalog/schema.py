"""Check a file's items against the JSON Schema, and give scalars the types that it names."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, reduce
from operator import getitem
from pathlib import Path
from typing import Any

import jsonschema

from flavorctl.catalog.document import Item
from flavorctl.findings import Finding, Location, finding
from flavorctl.phrases import listing
from flavorctl.rules.catalog_files import INVALID_FIELD, MISSING_FIELD, UNKNOWN_FIELD
from flavorctl.spelling import Typo, did_you_mean, nearest

Schema = dict[str, Any]
ItemPath = tuple[str | int, ...]

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# No leading zeros: YAML 1.1 reads 010 as 8 and YAML 1.2 as 10.
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]*)?")
_SECTIONS_OF_NAMES = ("node_classes", "access_lists", "profiles")
_KINDS = {"object": "a mapping", "array": "a list", "integer": "a whole number", "boolean": "true or false"}
# The value of a key with nothing after it. It fits no type of the schema: even null has to be written out.
_LEFT_EMPTY = object()
# What other tools call the same fields.
_SYNONYMS = {
    "cpus": "vcpus",
    "cpu": "vcpus",
    "memory": "ram",
    "memory_mb": "ram",
    "is_public": "public",
    "flavorid": "id",
    "properties": "extra_specs",
    "specs": "extra_specs",
    "zone": "availability_zone",
    "class": "node_class",
    "flavours": "flavors",
}


def schema_file(name: str) -> Path:
    """A wheel has the schemas inside the package, and a checkout beside it."""
    package = Path(__file__).parent.parent
    return next(path for base in (package, package.parent) if (path := base / "schemas" / name).exists())


@cache
def catalog_schema() -> Schema:
    """The schema with its references filled in, which also makes validation several times faster."""
    schema = json.loads(schema_file("catalog.schema.json").read_text(encoding="utf-8"))

    @cache
    def referred_to(pointer: str) -> Any:
        return inline(reduce(getitem, pointer.split("/")[1:], schema))

    def inline(part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        own = {key: inline(value) for key, value in part.items() if key != "$ref"}
        return referred_to(part["$ref"]) | own if "$ref" in part else own

    return {key: inline(value) for key, value in schema.items() if key != "$defs"}


def check_and_convert(root: Item) -> list[tuple[ItemPath, Finding]]:
    """Convert the tree's scalars in place and remove what does not fit. Return a path and a finding for each fault."""
    schema = catalog_schema()
    _convert_scalars(root, schema)
    faults = [
        fault
        for error in jsonschema.Draft202012Validator(schema).iter_errors(root.data())
        for fault in _faults(root, error)
    ]
    at_fault = {path for path, _ in faults}
    faults = [(path, replace(found, within=_place_that_stays(root, path, at_fault))) for path, found in faults]
    removed = set()
    for path in {path for path, _ in faults if path}:
        item = _item_at(root, path)
        if len(path) == 2 and path[0] in _SECTIONS_OF_NAMES:
            item.value = None  # The name stays defined, so that each use of it is not a further error.
        else:
            removed.add(item)
    for parent in {_item_at(root, path[:-1]) for path, _ in faults if path}:
        if isinstance(parent.value, list):
            parent.value = [child for child in parent.value if child not in removed]
        else:
            parent.value = {key: child for key, child in parent.value.items() if child not in removed}
    return faults


def _place_that_stays(root: Item, path: ItemPath, at_fault: set[ItemPath]) -> Location:
    length = next(length for length in range(len(path) + 1) if path[:length] in at_fault)
    return _item_at(root, path[: max(0, length - 1)]).location


def _types(schema: Schema) -> list[str]:
    types = schema.get("type", [])
    return [types] if isinstance(types, str) else list(types)


def _convert_scalars(item: Item, schema: Schema) -> None:
    if isinstance(item.value, dict):
        known, other = schema.get("properties", {}), schema.get("additionalProperties") or {}
        for key, child in item.value.items():
            _convert_scalars(child, known.get(key, other))
    elif isinstance(item.value, list):
        for child in item.value:
            _convert_scalars(child, schema.get("items", {}))
    elif types := _types(schema):
        item.value = _converted(item, types)


def _converted(item: Item, types: list[str]) -> Any:
    text = item.value
    if item.is_null and not text:
        # A flavor may be its SCS name alone. Any other empty flavor is reported for its missing vcpus and ram.
        return None if types == ["object", "null"] else _LEFT_EMPTY
    is_spec_value = "string" in types and "boolean" in types
    if item.is_null and not is_spec_value:
        return None
    if "string" in types:  # The schema allows numbers there only to keep editors from warning.
        return text
    if "boolean" in types:
        return _BOOLEANS.get(text.lower(), text)
    if "integer" in types and _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if "number" in types and _NUMBER.fullmatch(text) else text


def _item_at(root: Item, path: ItemPath) -> Item:
    for step in path:
        root = root.value[step]
    return root


def _label(path: ItemPath) -> str:
    names = [step or '""' for step in path if isinstance(step, str)]
    if not names:
        return "the file"
    return f"an item of {names[-1]}" if isinstance(path[-1], int) else names[-1]


def _faults(root: Item, error: Any) -> Iterator[tuple[ItemPath, Finding]]:
    path = tuple(error.absolute_path)
    item = _item_at(root, path)
    if error.validator == "additionalProperties":
        for key, child in item.value.items():
            if key not in error.schema["properties"] and (path or not key.startswith("x-")):
                yield (*path, key), _unknown_field(path, key, child, error.schema["properties"])
    elif error.validator in ("required", "dependentRequired"):
        yield path, finding(MISSING_FIELD, item.key_location, f"{_label(path)}: {error.message}")
    elif item.value in (None, _LEFT_EMPTY):
        yield path, finding(INVALID_FIELD, item.key_location, *_describe_empty(path, _types(error.schema)))
    elif error.validator == "enum" and isinstance(item.value, str) and path != ("version",):
        typo = Typo(item.value, nearest(item.value, error.schema["enum"], 0.6))
        message = f"{_label(path)} cannot be {item.value!r}"
        fix = did_you_mean(typo.meant, f"use {listing(error.schema['enum'])}")
        yield path, finding(INVALID_FIELD, item.location, message, fix, typo=typo)
    else:
        message, fix = _describe_misplaced(path, item) or _describe_invalid(path, item, error)
        scalar = not isinstance(item.value, dict | list)
        yield path, finding(INVALID_FIELD, item.location if scalar else item.key_location, message, fix)


def _unknown_field(path: ItemPath, key: str, item: Item, known: Schema) -> Finding:
    message = f"{_label(path)} has no field {key}"
    closest = _SYNONYMS[key] if _SYNONYMS.get(key) in known else nearest(key, known, 0.7)
    typo = None
    if misplaced := _describe_misplaced((*path, key), item):
        message, fix = misplaced
    elif key.partition(":")[0] in known and item.value == "":
        fix = "put a blank after the colon"
    elif ":" in key and "extra_specs" in known:
        fix = "this looks like an extra spec: indent it under extra_specs"
    else:
        fix, typo = did_you_mean(closest, f"the fields here are {listing(known, 20)}"), Typo(key, closest)
    return finding(UNKNOWN_FIELD, item.key_location, message, fix, typo=typo)


def looks_like_flavor(item: Item) -> bool:
    return bool({"vcpus", "ram", "profiles"} & item.entries().keys())


def _describe_misplaced(path: ItemPath, item: Item) -> tuple[str, str] | None:
    """A message and a fix for a whole flavor that is at the wrong indentation."""
    if looks_like_flavor(item) and len(path) > 2 and path[0] == "flavors":
        under = f"the {path[2]} of " if len(path) > 3 else ""
        return f"{path[-1]} looks like a flavor, but is indented under {under}{path[1]}", f"line it up with {path[1]}"
    if looks_like_flavor(item) and len(path) == 1:
        return f"{path[0]} looks like a flavor, but is at the top level", "indent it under flavors"
    return None


def _describe_empty(path: ItemPath, types: list[str]) -> tuple[str, str]:
    """A message and a fix for a key with no value, which is what a deleted line or a file cut short leaves behind."""
    label = _label(path)
    if isinstance(path[-1], int):
        return f"{label} has no value", "give it one, or remove it"
    if types in (["object"], ["object", "array"]):
        empty_value = "{}"
    elif "array" in types and "integer" not in types and "boolean" not in types:
        empty_value = "[]"
    elif "null" in types:
        return f"{label} has no value", f"give it one, or write {label}: null if it is to have none"
    elif "boolean" in types[1:]:
        return f"{label} has no value", 'give it one, or write "" for an empty value'
    else:
        return f"{label} has no value", "give it one, or remove it"
    message = f"{label} is empty, as if a line had been deleted or the file cut short"
    fix = f"put back what is missing, or write {label}: {empty_value} if nothing belongs there"
    if path[0] == "node_classes" and path[2:] in (("projects",), ("access_lists",)):
        fix += "; a class with no projects is open to every project"
    return message, fix


def _allowed_values(schema: Schema) -> str:
    """Say what to write in a field. Its description is too long for that, except for the sentence that opens it."""
    types = _types(schema)
    if "pattern" in schema and "integer" in types:
        return "write a size such as 2GiB, or a whole number"
    if types in (["integer"], ["number"]):
        bounds = {"minimum": "at least", "exclusiveMinimum": "more than", "maximum": "at most"}
        limits = " and ".join(f"{words} {schema[name]}" for name, words in bounds.items() if name in schema)
        return f"write {_KINDS.get(types[0], 'a number')}" + (f" that is {limits}" if limits else "")
    if "properties" in schema and "string" not in types:
        return f"write a mapping of its fields, such as {', '.join(list(schema['properties'])[:3])}"
    if schema.get("pattern", "").startswith("^CUSTOM_"):
        return "write a name that starts with CUSTOM_ and has only capitals, digits and underscores"
    opening = schema.get("description", "").partition(". ")[0].rstrip(".")
    return f"{INVALID_FIELD.fix} ({opening[:1].lower()}{opening[1:]})" if opening else INVALID_FIELD.fix


def _describe_invalid(path: ItemPath, item: Item, error: Any) -> tuple[str, str]:
    label, value, schema, types = _label(path), item.value, error.schema, _types(error.schema)
    fix = _allowed_values(schema)
    if path == ("version",):
        return f"this flavorctl reads catalogs of version 1, not {value}", "write version: 1, or upgrade flavorctl"
    if "enum" in schema and isinstance(value, dict | list):
        return f"{label} must be one word", f"use {listing(schema['enum'])}"
    if error.validator == "pattern":
        size = re.fullmatch(r"([\d.]+) ?([KMGT])B?", value, re.IGNORECASE)
        if size and "integer" in types:
            return f"{label}: {value} could be decimal or binary", f"write {size[1]}{size[2].upper()}iB"
        return f"{label} cannot be {value!r}", fix
    if error.validator != "type":
        return f"{label}: {error.message if not isinstance(value, list) else 'the list has a wrong length'}", fix
    wanted = "text" if "string" in types and "integer" not in types else _KINDS.get(types[0], "a number")
    found = "a mapping" if isinstance(value, dict) else "a list" if isinstance(value, list) else repr(value)
    if wanted == "a list" and isinstance(value, str):
        fix = f"write it in brackets: [{value}]"
    elif wanted == "a mapping" and isinstance(value, list):
        fix = "write 'name: value' lines, with no dashes"
    elif wanted == "text" and isinstance(value, dict) and not any(child.value for child in value.values()):
        fix = "put it in quotes: YAML takes what starts with { for a mapping"
    elif wanted == "true or false":
        fix = f"write {label}: true or {label}: false"
    return f"{label} must be {wanted}, not {found}", fix
