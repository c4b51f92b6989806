"""Compare and normalise names as Nova and its database do."""

import re
import unicodedata

MAX_LENGTH = 255


def fold(text: str) -> str:
    """Return the text as MySQL's utf8_general_ci compares it: without case, accents or trailing blanks."""
    if text.isascii():
        return text.lower().rstrip(" ")
    return "".join(map(_fold_character, text)).rstrip(" ")


def _fold_character(char: str) -> str:
    """The collation maps one character to one. It drops accents only from Latin, Greek and Cyrillic letters.

    It predates the capitals of some rare letters, and of scripts such as Georgian, and keeps those apart from the small
    letters. This joins them, which at worst refuses two names that differ in nothing but the case of such a letter.
    """
    if char == "\N{LATIN SMALL LETTER SHARP S}":
        return "s"
    has_accents = char < "\u0530" or "\u1e00" <= char < "\u2000"
    if has_accents and char.lower() != "\N{CYRILLIC SMALL LETTER SHORT I}":
        char = unicodedata.normalize("NFD", char)[0]
    capital = char.upper()
    return (capital if len(capital) == 1 else char).lower()[0]


def custom_name(text: str) -> str:
    """Return the resource class or trait that Nova makes of an Ironic node's text (utils.normalize_rc_name)."""
    return "CUSTOM_" + re.sub("[^0-9A-Za-z]+", "_", text).upper()
