"""Guess which trait or resource class an invalid name was meant to be."""

import re
from functools import lru_cache

from flavorctl.nova.standard_names import Vocabulary, is_valid_name
from flavorctl.spelling import edit_distance, nearest, squash, typo_for

_MOST_EDITS = 2
_SYNONYMS = {
    "CPU": "VCPU",
    "CPUS": "VCPU",
    "CORES": "VCPU",
    "RAM": "MEMORY_MB",
    "RAM_MB": "MEMORY_MB",
    "MEMORY": "MEMORY_MB",
    "DISK": "DISK_GB",
    "VCPUS": "VCPU",
    "PCPUS": "PCPU",
    "VGPUS": "VGPU",
}


@lru_cache(maxsize=4096)
def guess_name(name: str, vocabulary: Vocabulary) -> tuple[str | None, bool]:
    """Return the valid name that was most likely meant, and whether it is certain."""
    normalized = re.sub("[^0-9A-Za-z]+", "_", name.strip()).upper()
    if is_valid_name(normalized, vocabulary):
        return normalized, True
    head, _, tail = normalized.partition("_")
    if tail and typo_for(head, ["CUSTOM"]):
        return f"CUSTOM_{tail}", False
    if normalized.strip("_") in ("", "CUSTOM"):
        return None, False
    names = vocabulary.standard()
    if _SYNONYMS.get(normalized) in names:
        return _SYNONYMS[normalized], normalized == _SYNONYMS[normalized] + "S"
    if meant := typo_for(normalized, names, shortest=4):
        return meant, squash(meant) == squash(normalized)
    # A name may lack some of its words, as AVX2 and HW_CPU_AVX2 do of HW_CPU_X86_AVX2.
    words = set(normalized.split("_"))
    longer = [known for known in names if known.endswith("_" + (tail or head).split("_")[-1])]
    longer = [known for known in longer if words <= set(known.split("_"))]
    similar = min(longer, default=None) or nearest(normalized, names, 0.85)
    return similar or f"CUSTOM_{normalized.removeprefix('CUSTOM')}", False


@lru_cache(maxsize=4096)
def equally_likely(name: str, guess: str, vocabulary: Vocabulary) -> tuple[str, ...]:
    """Return the guess, and the other standard names that are as few edits away: SDD may be HDD or SSD."""
    typed = squash(name)
    distance = edit_distance(typed, squash(guess), _MOST_EDITS)
    others = vocabulary.standard() if 0 < distance <= _MOST_EDITS and guess in vocabulary.standard() else ()
    return tuple(
        sorted({guess, *(each for each in others if edit_distance(typed, squash(each), distance) == distance)})
    )
