"""Tell a typo from a different word, and suggest the word that was meant.

`nearest` picks the best suggestion for a word that is already known to be wrong. `typo_for` decides whether a word is
wrong at all, so it is far stricter: `hpc` and `sw` are not typos for `hw`.
"""

import difflib
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple


class Typo(NamedTuple):
    """A wrong word and the suggestion for it, as data. `meant` is None if no known word is like it."""

    written: str
    meant: str | None


@lru_cache(maxsize=4096)
def squash(text: str) -> str:
    """Drop case and separators, so that `HW_CPU-policy` equals `hw:cpu_policy`."""
    return re.sub(r"[\s_:.-]+", "", text).casefold()


def edit_distance(left: str, right: str, limit: int) -> int:
    """Count the insertions, deletions, changes and swaps of neighbours between two words, up to `limit + 1`."""
    if abs(len(left) - len(right)) > limit:
        return limit + 1
    same = next((i for i, (a, b) in enumerate(zip(left, right, strict=False)) if a != b), min(len(left), len(right)))
    left, right = left[same:], right[same:]
    if not left or not right:
        return len(left) + len(right)
    if limit == 0:
        return 1
    rests = [(left[1:], right[1:]), (left[1:], right), (left, right[1:])]
    if left[:2] == right[1::-1]:
        rests.append((left[2:], right[2:]))
    return 1 + min(edit_distance(a, b, limit - 1) for a, b in rests)


def typo_for(word: str, known: Iterable[str], shortest: int = 5) -> str | None:
    """Return the known word for which `word` is almost certainly a typo.

    Case and separators never count. A word of `shortest` letters may be one edit off, and a long word two.
    """
    typed = squash(word)
    best: tuple[int, str] | None = None
    for candidate in known:
        meant = squash(candidate)
        limit = 0 if len(meant) < shortest else 1 if len(meant) < 12 else 2
        distance = edit_distance(typed, meant, limit)
        if distance <= limit and (best is None or (distance, candidate) < best):
            best = (distance, candidate)
    return best[1] if best else None


# Each suggestion compares a name with every known one, and the wrong cloud or file makes every name unknown.
MAX_SUGGESTIONS = 20


def nearest(word: str, known: Iterable[str], cutoff: float = 0.75) -> str | None:
    """Return the known word that is most like `word`, ignoring case."""
    by_folded = {candidate.casefold(): candidate for candidate in sorted(known)}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def did_you_mean(near: str | None, otherwise: str) -> str:
    """Suggest the word that was probably meant, or give the other advice if there is none."""
    return f"did you mean {near}?" if near else otherwise
