"""Read another tool's YAML or JSON file as plain data, within the limits that catalogs have.

No message here quotes the file, which may hold passwords.
"""

import json
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from flavorctl.catalog.document import MAX_DEPTH, Item, parse
from flavorctl.errors import InputError
from flavorctl.files import MIB, decode, read_text

MAX_FILE_BYTES = 64 * MIB
STDIN = Path("-")

_CORE = "tag:yaml.org,2002:"
_TYPED = tuple(_CORE + name for name in ("null", "bool", "int", "float"))
_LONGEST_NUMBER = 100
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_RESOLVER: Any = yaml.resolver.Resolver()
_CONSTRUCTOR = yaml.constructor.SafeConstructor()


@dataclass(frozen=True, slots=True)
class Hidden:
    """Stands for a value that the file does not give away."""

    why: str
    """Follows the value's name: "is encrypted"."""


class Verbatim(str):
    """Text that Ansible does not take for a template (`!unsafe`)."""


class Documents(NamedTuple):
    roots: list[Any]
    overridden: list[str]
    """A message for each value that a later one under the same key replaces."""


def name_of(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def text_of(path: Path) -> str:
    text = _stdin() if path == STDIN else read_text(path, MAX_FILE_BYTES)
    if not text.strip():
        raise InputError(f"{name_of(path)} is empty", "see whether the command that wrote it failed")
    return text


def _stdin() -> str:
    data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if sys.stdin else b""
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"standard input is larger than the limit of {MAX_FILE_BYTES // MIB} MiB")
    return decode(data, name_of(STDIN))


def read_yaml(path: Path, cure: str) -> Documents:
    return parse_yaml(text_of(path), name_of(path), cure)


def parse_yaml(text: str, name: str, cure: str, typed: bool = True, any_pyyaml: bool = False) -> Documents:
    """`typed` gives values and keys the types that PyYAML does, as Ansible and OSISM read with it.

    Of two `<<` keys in a mapping the last wins. What only the earlier one has is kept, as by PyYAML 6.0.3. PyYAML 6.0.5
    drops it, so for a tool that runs with `any_pyyaml` it is a Hidden.
    """
    tree, findings = parse(text, name, foreign=True)
    if tree is None:
        raise InputError(f"{findings[0].location}: {findings[0].message}", cure)
    overridden = [
        f"what line {found.related[0][1].line} sets and line {found.location.line} sets again under the same key"
        for found in findings
    ]
    return Documents(_data(tree, any_pyyaml) if typed else _texts(tree), overridden)


def _texts(item: Item) -> Any:
    if isinstance(item.value, dict):
        return {key: _texts(child) for key, child in item.value.items()}
    if isinstance(item.value, list):
        return [_texts(child) for child in item.value]
    return None if item.is_null else item.value


def _data(item: Item, any_pyyaml: bool, verbatim: bool = False) -> Any:
    tag, value = item.tag or "", item.value
    if any_pyyaml and item.from_earlier_merge:
        return Hidden("comes from the earlier of two `<<` keys, which only some versions of PyYAML read")
    if tag and tag != "!unsafe" and not tag.startswith(_CORE):
        return Hidden("is encrypted" if tag.startswith("!vault") else f"has the tag {tag}")
    verbatim = verbatim or tag == "!unsafe"
    if isinstance(value, dict):
        return {_key(key, child): _data(child, any_pyyaml, verbatim) for key, child in value.items()}
    if isinstance(value, list):
        return [_data(child, any_pyyaml, verbatim) for child in value]
    if value.lstrip().startswith("$ANSIBLE_VAULT;"):
        return Hidden("is encrypted")
    scalar = value if item.quoted and tag not in _TYPED else _typed(value)
    return Verbatim(scalar) if verbatim and isinstance(scalar, str) else scalar


def _key(text: str, value: Item) -> Any:
    return text if value.key and value.key.quoted else _typed(text)


def with_text_keys(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """The keys as they reach an API, which is through JSON."""
    return {key if isinstance(key, str) else json.dumps(key): value for key, value in mapping.items()}


def _typed(text: str) -> Any:
    tag = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False)) if len(text) <= _LONGEST_NUMBER else None
    if tag not in _TYPED:
        return text
    try:
        return _CONSTRUCTOR.yaml_constructors[tag](_CONSTRUCTOR, yaml.ScalarNode(tag, text))
    except ValueError:  # PyYAML takes 0x_ for a number, and then cannot convert it
        return text


def read_json(path: Path, cure: str) -> Any:
    name = name_of(path)
    too_deep = InputError(f"{name} is nested more than {MAX_DEPTH} levels deep", cure)
    try:
        data = json.loads(text_of(path))
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"{name} is not JSON: {error}", cure) from None
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        if any(isinstance(value, str) and _LONE_SURROGATE.search(value) for value in level):
            raise InputError(f"{name} has a \\u escape that stands for no character", cure)
        level = [child for value in level for child in _children(value)]
    if level:
        raise too_deep
    return data


def _children(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    return value if isinstance(value, list) else []
