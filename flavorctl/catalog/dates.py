"""Read the last day of a grant, and tell what day it is."""

import re
from datetime import date, datetime, timezone

from flavorctl.errors import InputError

_FORM = "write the day alone, as YYYY-MM-DD: 2027-03-31 grants through 31 March 2027, in UTC"


def today() -> date:
    """Call this as `dates.today()`, so that a test can replace it for every caller."""
    return datetime.now(timezone.utc).date()


def has_passed(last_day: date | None) -> bool:
    return last_day is not None and last_day < today()


def parse_day(text: str) -> date:
    """Only one form is taken. `date.fromisoformat` takes others too from Python 3.11 on, such as weeks."""
    if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        try:
            return date.fromisoformat(text)
        except ValueError:
            raise InputError(f"until is {text}, and the calendar has no such day", _FORM) from None
    if re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt ]+[0-9]", text):
        raise InputError(f"until is {text}, which has a time, but a grant lasts for whole days", _FORM)
    if re.fullmatch(r"[0-9]{1,2}([-/.])[0-9]{1,2}\1[0-9]{2,4}", text):
        raise InputError(f"until is {text}, and countries differ in how they order the day, month and year", _FORM)
    raise InputError(f"until is {text!r}, which is not a date in the form YYYY-MM-DD", _FORM)
