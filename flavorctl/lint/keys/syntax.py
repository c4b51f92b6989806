"""Check the form of names, keys and values against what the APIs accept and the database can tell apart."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from flavorctl.findings import Problem, Rule
from flavorctl.lint.keys.placement_names import equally_likely, guess_name
from flavorctl.nova.names import MAX_LENGTH, fold
from flavorctl.nova.standard_names import RESOURCE_CLASS, TRAIT, Vocabulary, is_valid_name
from flavorctl.rules.names import (
    INVALID_NAME,
    KEY_COLLISION,
    KEY_SYNTAX,
    UNKNOWN_RESOURCE_CLASS,
    UNKNOWN_TRAIT,
    VALUE_SYNTAX,
)
from flavorctl.spelling import Typo

_MAX_DESCRIPTION = 65535
_LAST_3_BYTE = "\uffff"


def check_flavor_name(text: str) -> list[Problem]:
    return _check_name(text, "name", "flavor name")


def check_aggregate_name(text: str) -> list[Problem]:
    return _check_name(text, "name", "aggregate name")


def check_zone(text: str) -> list[Problem]:
    if ":" in text:
        message = f"zone {text!r} has a colon, which a boot request reads as ZONE:HOST"
        return [Problem(INVALID_NAME, message, "use a name with no colon", "availability_zone", "field")]
    return _check_name(text, "availability_zone", "zone")


def check_flavor_id(text: str) -> list[Problem]:
    suggestion = "use 1 to 255 of the ASCII letters, digits, inner blanks and . _ -"
    if refused := re.search("[^a-zA-Z0-9. _-]", text):
        message = f"flavor id {text!r} has {_describe_character(refused[0])}, which Nova does not take in an id"
        return [Problem(INVALID_NAME, message, suggestion, "id", "field")]
    if text in ("detail", ".", ".."):
        message = f"a flavor with the id {text!r} cannot be fetched, as /flavors/{text} means something else"
        return [Problem(INVALID_NAME, message, "choose another id, or leave it out to get a UUID", "id", "field")]
    return [problem._replace(suggestion=suggestion) for problem in _check_name(text, "id", "flavor id")]


def check_description(text: str) -> list[Problem]:
    if len(text) > _MAX_DESCRIPTION:
        message = f"the description has {len(text):,} characters, and Nova takes {_MAX_DESCRIPTION:,}"
        return [Problem(INVALID_NAME, message, "shorten it", "description", "field")]
    # The API's pattern ends in $, which lets one final newline through: a folded YAML scalar has just that.
    refused = _unprintable(text.removesuffix("\n"))
    if refused is None:
        return []
    suggestion = "write it on one line, or fold it with >-" if refused == "\n" else "remove that character"
    message = f"the description has {_describe_character(refused)}, which Nova refuses"
    return [Problem(INVALID_NAME, message, suggestion, "description", "field")]


def check_trait(name: str) -> list[Problem]:
    return _check_placement_name(name, TRAIT, UNKNOWN_TRAIT)


def check_resource_class(name: str) -> list[Problem]:
    return _check_placement_name(name, RESOURCE_CLASS, UNKNOWN_RESOURCE_CLASS)


def check_placement_key(key: str) -> list[Problem]:
    """Check the name in a `trait:NAME` or `resources:NAME` key. A replacement is a whole key."""
    prefix, _, name = key.partition(":")
    is_trait = prefix.startswith("trait")
    rule, vocabulary = (UNKNOWN_TRAIT, TRAIT) if is_trait else (UNKNOWN_RESOURCE_CLASS, RESOURCE_CLASS)
    return [
        found._replace(key=key, part="key") for found in _check_placement_name(name, vocabulary, rule, prefix + ":")
    ]


@lru_cache(maxsize=16384)
def check_key_syntax(key: str) -> Problem | None:
    """Check an extra spec or metadata key against the API's schema (parameter_types.metadata)."""
    if not key:
        return Problem(KEY_SYNTAX, "a key is empty", key=key)
    if len(key) > MAX_LENGTH:
        return Problem(KEY_SYNTAX, f"key {key[:30]}... has {len(key):,} characters, and Nova takes 255", key=key)
    if key.strip() not in (key, ""):
        message = f"key {key!r} has white space at an end, so it is not {key.strip()!r}"
        return Problem(KEY_SYNTAX, message, "remove the white space", key, replacement=key.strip())
    if refused := re.search("[^a-zA-Z0-9_:. -]", key):
        suggestion = (
            "write KEY: VALUE, with a blank after the colon, in place of KEY=VALUE" if refused[0] == "=" else None
        )
        return Problem(
            KEY_SYNTAX,
            f"key {key!r} has {_describe_character(refused[0])}, which Nova refuses in a key",
            suggestion,
            key,
        )
    return None


def check_value_syntax(key: str, value: str) -> Problem | None:
    if len(value) > MAX_LENGTH:
        message = f"the value of {key} has {len(value):,} characters, and Nova takes 255"
        return Problem(VALUE_SYNTAX, message, "shorten it", key, "value")
    if not value.isascii() and max(value) > _LAST_3_BYTE:
        message = f"the value of {key} has {_describe_character(max(value))}, which Nova cannot store on MySQL"
        return Problem(VALUE_SYNTAX, message, "remove that character", key, "value")
    return None


def check_collisions(keys: Iterable[str]) -> list[Problem]:
    """Report each key that the database takes for an earlier one."""
    first: dict[str, str] = {}
    return [
        Problem(KEY_COLLISION, f"keys {other!r} and {key!r} collide on MySQL, which takes them for one", key=key)
        for key in keys
        if (other := first.setdefault(fold(key), key)) != key
    ]


def _check_name(text: str, field: str, noun: str) -> list[Problem]:
    """Check a name as parameter_types.name does, but refuse a final newline too."""
    if not text:
        message, suggestion = f"the {noun} is empty", "give it 1 to 255 characters"
    elif len(text) > MAX_LENGTH:
        message, suggestion = f"{noun} {text[:30]!r}... has {len(text):,} characters, and Nova takes 255", "shorten it"
    elif text != text.strip():
        message, suggestion = f"{noun} {text!r} has white space at an end", "remove the white space"
    elif refused := _unprintable(text):
        message, suggestion = (
            f"{noun} {text!r} has {_describe_character(refused)}, which Nova refuses",
            "remove that character",
        )
    else:
        return []
    return [Problem(INVALID_NAME, message, suggestion, field, "field")]


def _check_placement_name(name: str, vocabulary: Vocabulary, rule: Rule, prefix: str = "") -> list[Problem]:
    if len(name) > MAX_LENGTH:
        message = f"{vocabulary.noun} {name[:30]}... has {len(name):,} characters, and Placement takes 255"
        return [Problem(rule, message, "shorten it", name, "value")]
    if is_valid_name(name, vocabulary):
        return []
    guess, certain = guess_name(name, vocabulary)
    message = f"{name!r} is neither a standard {vocabulary.noun} nor a valid custom one"
    typo = Typo(f"{prefix}{name}", guess and f"{prefix}{guess}")
    guesses = equally_likely(name, guess, vocabulary) if guess and not certain else [guess]
    suggestion = guess and f"did you mean {' or '.join(f'{prefix}{each}' for each in guesses)}?"
    return [Problem(rule, message, suggestion, name, "value", typo.meant if certain else None, typo=typo)]


def _unprintable(text: str) -> str | None:
    """Return the first character that parameter_types._is_printable refuses. It knows none above 3 bytes."""
    if text.isascii() and text.isprintable():
        return None
    for char in text:
        if char > _LAST_3_BYTE or not (char.isprintable() or unicodedata.category(char) == "Zs"):
            return char
    return None


def _describe_character(char: str) -> str:
    if char == "\n":
        return "a line break"
    if char.isascii():
        return repr(char)
    return f"U+{ord(char):04X} ({unicodedata.name(char, 'unnamed').lower()})"
