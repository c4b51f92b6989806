"""Compare and normalise names as Nova and its database do."""

import re
import unicodedata

MAX_LENGTH = 255


def fold(text: str) -> str:
    """Return the text as MySQL's utf8_general_ci compares it: without case, accents or trailing blanks."""
    if text.isascii():
        return text.lower().rstrip(" ")
    # The collation maps one character to one, so a sharp s equals one s and not casefold's two.
    letters = unicodedata.normalize("NFD", text).lower().replace("ß", "s").casefold()
    return "".join(char for char in letters if not unicodedata.combining(char)).rstrip(" ")


def custom_name(text: str) -> str:
    """Return the resource class or trait that Nova makes of an Ironic node's text (utils.normalize_rc_name)."""
    return "CUSTOM_" + re.sub("[^0-9A-Za-z]+", "_", text).upper()
