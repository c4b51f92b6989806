"""Make docs/catalog-fields.md from the catalog's schema.

Each mapping with fields of its own gets one heading and one table. Where the schema refers to a field or a mapping that
it defines elsewhere, the page links to that, so that each is described once.
"""

import json
import re
from functools import reduce
from operator import getitem

from tests.driver import REPOSITORY

SCHEMA = json.loads((REPOSITORY / "schemas/catalog.schema.json").read_text())
INTRODUCTION = """\
# Catalog fields

[The catalog](catalog.md) explains how these fields work together. `make docs` generates this page from
[the schema](../schemas/catalog.schema.json). A field is optional unless it is marked as required."""
# The mappings that several sections use, by their place in the schema.
SHARED_TITLES = {
    "#/$defs/select": "select",
    "#/$defs/projects": "Entries of a list of projects",
    "#/$defs/project": "One project",
    "#/$defs/ignore/items": "Entries of ignore",
}
TYPE_NAMES = {
    "object": "mapping",
    "array": "list",
    "string": "text",
    "integer": "whole number",
    "number": "number",
    "boolean": "true or false",
    "null": "null",
}


def catalog_fields_page():
    titles = dict(_titles("#", [])) | SHARED_TITLES
    blocks = [INTRODUCTION, *_fields("#", titles), *map(_text, SCHEMA["patternProperties"].values())]
    for place, title in titles.items():
        if place != "#":
            blocks += [f"{'###' if ':' in title else '##'} {title}", _text(_at(place)), *_fields(place, titles)]
    return "\n\n".join(blocks) + "\n"


def _at(place):
    return reduce(getitem, place.split("/")[1:], SCHEMA)


def _resolved(place):
    """Return the part of the schema at `place`, with what it refers to filled in."""
    part = _at(place)
    return _resolved(part["$ref"]) | part if "$ref" in part else part


def _entries(place):
    """Return the places that describe the entries of a list, or the values of a mapping by name."""
    return [f"{place}/{key}" for key in ("items", "additionalProperties") if isinstance(_at(place).get(key), dict)]


def _titles(place, names):
    """Yield the place and the title of each mapping with fields that is defined at `place` or below it."""
    fields = _at(place).get("properties", {})
    if fields:
        yield place, ": ".join(names)
    for name in fields:
        yield from _titles(f"{place}/properties/{name}", [*names, name])
    for entry in _entries(place):
        yield from _titles(entry, [*names, "as a list"] if fields else names)


def _tables_of(place):
    """Yield the places of the tables that show what the field at `place` holds."""
    if "$ref" in _at(place):
        yield from _tables_of(_at(place)["$ref"])
    if "properties" in _at(place):
        yield place
    for entry in _entries(place):
        yield from _tables_of(entry)


def _fields(place, titles):
    """Yield the table of a mapping's own fields, and a sentence for those that it takes from another."""
    rows, borrowed = [], {}
    for name, field in _at(place)["properties"].items():
        if field.keys() == {"$ref"} and field["$ref"].startswith("#/properties/"):
            borrowed.setdefault(field["$ref"].rpartition("/properties/")[0], []).append(f"`{name}`")
        else:
            rows.append(_row(f"{place}/properties/{name}", name in _at(place).get("required", ()), titles))
    if rows:
        yield "\n".join(["| Field | Takes | Meaning |", "|---|---|---|", *rows])
    for owner, names in borrowed.items():
        yield f"It {'also ' * bool(rows)}takes these fields of {_link(titles[owner])}: {', '.join(names)}."


def _row(place, is_required, titles):
    field, name = _resolved(place), place.rpartition("/")[2]
    tables, meaning = list(_tables_of(place)), _text(field)
    if any(_text(_at(table)) == meaning for table in tables):  # The whole description stands above that table.
        meaning = re.split(r"(?<=\.) ", meaning)[0]
    sentences = ["Required."] * is_required + [meaning]
    # The description of an entry that has no table of its own would be shown nowhere else.
    sentences += [_text(_at(entry)) for entry in _entries(place) if {"$ref", "description"} <= _at(entry).keys()]
    if tables:
        sentences.append(f"See {' and '.join(_link(titles[table]) for table in tables)}.")
    return f"| `{name}` | {_takes(field)} | {' '.join(sentences)} |"


def _takes(field):
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"])
    types = [field["type"]] if isinstance(field["type"], str) else field["type"]
    if "integer" in types and "string" in types:
        return "size"
    if "string" in types:  # The schema allows these beside text only to keep editors from warning of unquoted values.
        types = [name for name in types if name not in ("number", "boolean")]
    return " or ".join(TYPE_NAMES[name] for name in types)


def _text(part):
    """Descriptions are plain text, as editors show them, except that a command is in backticks."""
    return re.sub(r"[*|<\\]|(?<!\w)_", r"\\\g<0>", part["description"])


def _link(title):
    return f"[{title}](#{title.replace(':', '').lower().replace(' ', '-')})"
