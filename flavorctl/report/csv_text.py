"""Write CSV whose text stays text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from flavorctl.report.page import visible

_NUMBER_OR_DATE = re.compile(r"\.?[0-9][0-9 .,:/-]*(e[-+]?[0-9]+|%)?|true|false", re.IGNORECASE)


def csv_text(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    return "".join(map(csv_row, (header, *rows)))


def csv_row(cells: Iterable[object]) -> str:
    """None becomes an empty cell."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(map(_cell, cells))
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula. An apostrophe before it keeps it text."""
    if not isinstance(value, str):
        return str(value).lower() if isinstance(value, bool) else value
    return visible(f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value)


def csv_name(name: str) -> str:
    """Guard a name such as 007 or 2-4-20, which a spreadsheet would turn into a number or a date."""
    return f"'{name}" if _NUMBER_OR_DATE.fullmatch(name.strip()) else name
