"""Telling a slip of the keyboard from a different word.

findings.nearest picks the best suggestion for a word that is already known to be wrong. The tests here decide
whether it is wrong at all, so they are far stricter: `hpc` and `sw` are not slips for `hw`.
"""

import difflib
import re
from collections.abc import Iterable
from functools import lru_cache


@lru_cache(maxsize=4096)
def squash(text: str) -> str:
    """The text without case and separators, so that `HW_CPU-policy` equals `hw:cpu_policy`."""
    return re.sub(r"[\s_:.-]+", "", text).casefold()


def edits(left: str, right: str, most: int) -> int:
    """Insertions, deletions, changes and swaps of neighbours that make one the other, or `most + 1` if more."""
    if abs(len(left) - len(right)) > most:
        return most + 1
    same = next((i for i, (a, b) in enumerate(zip(left, right, strict=False)) if a != b), min(len(left), len(right)))
    left, right = left[same:], right[same:]
    if not left or not right:
        return len(left) + len(right)
    if most == 0:
        return 1
    rests = [(left[1:], right[1:]), (left[1:], right), (left, right[1:])]
    if left[:2] == right[1::-1]:
        rests.append((left[2:], right[2:]))
    return 1 + min(edits(a, b, most - 1) for a, b in rests)


def slip_for(word: str, known: Iterable[str], shortest: int = 5) -> str | None:
    """The known word that `word` can hardly be anything but a slip for.

    Case and separators never count. A word of `shortest` letters may be one edit off, and a long one two.
    """
    typed = squash(word)
    best: tuple[int, str] | None = None
    for candidate in known:
        meant = squash(candidate)
        most = 0 if len(meant) < shortest else 1 if len(meant) < 12 else 2
        distance = edits(typed, meant, most)
        if distance <= most and (best is None or (distance, candidate) < best):
            best = (distance, candidate)
    return best[1] if best else None


MOST_SUGGESTIONS = 20  # each compares with every known name, and a wrong cloud or file makes every name unknown


def nearest(word: str, known: Iterable[str], cutoff: float = 0.75) -> str | None:
    """The known word that `word` is most likely a slip for. Case is ignored."""
    by_folded = {candidate.casefold(): candidate for candidate in sorted(known)}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def did_you_mean(near: str | None, otherwise: str) -> str:
    """The cure for a slip: the word that was probably meant, if there is one."""
    return f"did you mean {near}?" if near else otherwise
