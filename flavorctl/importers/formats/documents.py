"""Turn another tool's YAML or JSON file into the plain data that the tool itself would see.

No message here quotes the file, which may hold passwords.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from flavorctl.catalog.document import MAX_DEPTH, Item
from flavorctl.errors import InputError

VAULT_HEADER = "$ANSIBLE_VAULT;"

_CORE_TAG_PREFIX = "tag:yaml.org,2002:"
_NON_TEXT_TAGS = tuple(_CORE_TAG_PREFIX + name for name in ("null", "bool", "int", "float"))
_LONGEST_NUMBER = 100
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_RESOLVER: Any = yaml.resolver.Resolver()
_CONSTRUCTOR = yaml.constructor.SafeConstructor()


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Stands for a value that cannot be known from the file."""

    reason: str
    """Completes a sentence that starts with the value's name, as "is encrypted" does."""


class Verbatim(str):
    """Text that Ansible does not treat as a template (`!unsafe`)."""


def yaml_data(item: Item, *, any_pyyaml: bool = False, verbatim: bool = False) -> Any:
    """Give values and keys the types that PyYAML gives them, because Ansible and OSISM read their files with it.

    Of two `<<` keys in a mapping, the last wins. PyYAML 6.0.3 keeps what only the earlier one has, and 6.0.5 drops it.
    So for a tool that runs with `any_pyyaml`, such a value is Unreadable.
    """
    tag, value = item.tag or "", item.value
    if any_pyyaml and item.from_earlier_merge:
        return Unreadable("comes from the earlier of two `<<` keys, which only some versions of PyYAML read")
    if tag and tag != "!unsafe" and not tag.startswith(_CORE_TAG_PREFIX):
        return Unreadable("is encrypted" if tag.startswith("!vault") else f"has the tag {tag}")
    verbatim = verbatim or tag == "!unsafe"
    if isinstance(value, dict):
        return {
            _yaml_key(key, child): yaml_data(child, any_pyyaml=any_pyyaml, verbatim=verbatim)
            for key, child in value.items()
        }
    if isinstance(value, list):
        return [yaml_data(child, any_pyyaml=any_pyyaml, verbatim=verbatim) for child in value]
    if value.lstrip().startswith(VAULT_HEADER):
        return Unreadable("is encrypted")
    scalar = value if item.quoted and tag not in _NON_TEXT_TAGS else _yaml_scalar(value)
    return Verbatim(scalar) if verbatim and isinstance(scalar, str) else scalar


def _yaml_key(text: str, value: Item) -> Any:
    return text if value.key and value.key.quoted else _yaml_scalar(text)


def _yaml_scalar(text: str) -> Any:
    tag = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False)) if len(text) <= _LONGEST_NUMBER else None
    if tag not in _NON_TEXT_TAGS:
        return text
    try:
        return _CONSTRUCTOR.yaml_constructors[tag](_CONSTRUCTOR, yaml.ScalarNode(tag, text))
    except ValueError:  # PyYAML takes 0x_ for a number, and then cannot convert it
        return text


def with_text_keys(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """Spell the keys as they reach an API, which is through JSON."""
    return {key if isinstance(key, str) else json.dumps(key): value for key, value in mapping.items()}


def parse_json(text: str, name: str, fix: str) -> Any:
    """The standard library parses it, since its errors give a line and a column, and msgspec's only a byte offset."""
    too_deep = InputError(f"{name} is nested more than {MAX_DEPTH} levels deep", fix)
    try:
        data = json.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"{name} is not JSON: {error}", fix) from None
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        if any(isinstance(value, str) and _LONE_SURROGATE.search(value) for value in level):
            raise InputError(f"{name} has a \\u escape that stands for no character", fix)
        level = [child for value in level for child in _children(value)]
    if level:
        raise too_deep
    return data


def _children(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    return value if isinstance(value, list) else []
