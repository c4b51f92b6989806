"""Read the last day of a grant, and tell what day it is."""

import re
from contextlib import suppress
from datetime import date, datetime, timezone

from flavorctl.errors import InputError

_FORM = "write the day alone, as YYYY-MM-DD: 2027-03-31 grants through 31 March 2027, in UTC"
_WITH_MONTH_NAME = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")


def today() -> date:
    """Call this as `dates.today()`, so that a test can replace it for every caller."""
    return datetime.now(timezone.utc).date()


def has_passed(last_day: date | None) -> bool:
    return last_day is not None and last_day < today()


def parse_day(text: str) -> date:
    """Take the forms that can be read in one way only: the year comes first, or the month has its English name."""
    for form in _WITH_MONTH_NAME:
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"[-,.]", " ", text).strip(), form).date()
    if numbers := re.fullmatch(r"([0-9]{4})([-/.])([0-9]{1,2})\2([0-9]{1,2})", text.strip()):
        try:
            return date(*map(int, numbers.group(1, 3, 4)))
        except ValueError:
            raise InputError(f"until is {text}, and the calendar has no such day", _FORM) from None
    if re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt ]+[0-9]", text):
        raise InputError(f"until is {text}, which has a time, but a grant lasts for whole days", _FORM)
    if re.fullmatch(r"[0-9]{1,2}([-/.])[0-9]{1,2}\1[0-9]{2,4}", text):
        raise InputError(f"until is {text}, and countries differ in how they order the day, month and year", _FORM)
    raise InputError(f"until is {text!r}, which is not a date in the form YYYY-MM-DD", _FORM)
