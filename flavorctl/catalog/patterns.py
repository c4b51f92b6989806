"""Run the regular expressions that a catalog supplies, with limits on time and memory.

They are written in the syntax of Python's `re`, which can backtrack for years on a short name and has no timeout. So
`re` only parses them, and the `regex` package runs them.
"""

import re
import sys
import time
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from flavorctl.errors import InputError

if TYPE_CHECKING:
    import regex

# No public function gives a pattern's tree.
if sys.version_info >= (3, 11):
    from re import _parser
else:
    import sre_parse as _parser

MAX_PATTERN_SIZE = 20_000

# `regex` gives a meaning to two things that are plain text to `re`: braces that hold no count, and `[:` in a set.
# The first group matches what has to be passed over in looking for those.
_EXTENSIONS = re.compile(r"(\\N\{[^{}]*\}|\\.|\{[0-9]*,?[0-9]*\}(?<!\{\}))|\{|(?<=\[):", re.DOTALL)


class _TimeBudget:
    """The time that matching may still take. All patterns share it, so that many slow matches cannot add up."""

    MOST_SECONDS = 1.0
    SECONDS_EARNED_BY_EACH_MATCH = 0.001  # This is about a thousand times what an ordinary match takes.

    def __init__(self) -> None:
        self.seconds = self.MOST_SECONDS

    def run(self, pattern: "regex.Pattern[str]", text: str) -> bool | None:
        allowed = min(self.seconds + self.SECONDS_EARNED_BY_EACH_MATCH, self.MOST_SECONDS)
        start = time.process_time()  # As in regex's timeout, the time that other programs take does not count.
        try:
            return pattern.fullmatch(text, timeout=allowed) is not None
        except (TimeoutError, MemoryError):
            return None
        finally:
            self.seconds = max(0.0, allowed - (time.process_time() - start))


_TIME_BUDGET = _TimeBudget()


def matches_whole(pattern: str, text: str) -> bool | None:
    """Whether all of the text matches, or None if finding out takes too long."""
    return _TIME_BUDGET.run(compile_pattern(pattern), text)


@lru_cache(maxsize=16)
def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    """Raises InputError for a pattern that cannot be used."""
    import regex  # Loading it takes a noticeable part of a lint run, and most catalogs have no pattern.

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # `re` warns of what `[[` may mean in a later Python
            is_too_large = len(pattern) > MAX_PATTERN_SIZE or _size(_parser.parse(pattern)) > MAX_PATTERN_SIZE
        if is_too_large:
            message = f"with its repeats written out, the pattern is past the limit of {MAX_PATTERN_SIZE:,} parts"
            raise InputError(message, "use smaller counts and fewer nested repeats: no name or value is that long")
        escaped = _EXTENSIONS.sub(lambda found: found[1] or f"\\{found[0]}", pattern)
        return regex.compile(escaped, regex.VERSION0, cache_pattern=False)
    except (re.error, regex.error, ValueError, OverflowError, RecursionError) as error:
        raise InputError(
            f"not a regular expression: {error}", "write it in Python's syntax, in single quotes"
        ) from error


def _size(sequence: Any) -> int:
    """How many parts `regex` will build. It copies what is repeated for each required repeat, and once for the rest."""
    size = 0
    for operator, arguments in sequence:
        copies = arguments[0] + 1 if operator.name.endswith("_REPEAT") else 1
        size += 1 + copies * sum(map(_size, _inner_sequences(arguments)))
        if operator.name == "IN":
            size += len(arguments)
    return size


def _inner_sequences(arguments: object) -> Iterator[Any]:
    if isinstance(arguments, _parser.SubPattern):
        yield arguments
    elif isinstance(arguments, tuple | list):
        for argument in arguments:
            yield from _inner_sequences(argument)
