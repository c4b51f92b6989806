"""Write a text as a YAML scalar on one line, with quotes only where it needs them."""

import json
import re
from functools import lru_cache

_NEEDS_NO_QUOTES = re.compile(r"(?!(?:null|Null|NULL)$)\w[\w.@/+=-]*(?:[: ][\w.@/+=-]+)*")
# Some YAML readers may take these for a boolean, a null, a number or a date. No number or date has the letters that
# 4GiB and 2xlarge have.
_MAY_BE_ANOTHER_TYPE = re.compile(r"(?i:true|false|yes|no|on|off|y|n|null|\d[^g-np-su-wy]*)")


def scalar(text: str, quote: str = "") -> str:
    """A scalar that flavorctl reads as this text. It gets the `quote` that is asked for, if that can hold the text.

    Numbers and booleans need no quotes, because the catalog's schema decides a value's type.
    """
    if not quote and _NEEDS_NO_QUOTES.fullmatch(text):
        return text
    if quote == "'" and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    quoted = json.dumps(text, ensure_ascii=False)  # JSON's escapes are valid in YAML, and a catalog may be JSON.
    return "".join(character if character.isprintable() else _escaped(character) for character in quoted)


@lru_cache(maxsize=65536)
def portable_scalar(text: str, in_flow: bool) -> str:
    """A scalar that every YAML reader takes for this text. Old readers refuse a bare colon in a flow collection."""
    needs_quotes = _MAY_BE_ANOTHER_TYPE.fullmatch(text) or (in_flow and ":" in text)
    return scalar(text, '"' if needs_quotes else "")


def _escaped(character: str) -> str:
    code = ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
