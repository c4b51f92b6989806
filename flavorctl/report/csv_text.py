"""Write CSV whose text stays text in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence

from flavorctl.report.page import visible


def csv_text(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """None becomes an empty cell."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in (header, *rows))
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula. An apostrophe before it keeps it text."""
    if not isinstance(value, str):
        return str(value).lower() if isinstance(value, bool) else value
    return visible(f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value)
