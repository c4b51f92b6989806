"""Check the keys that a catalog declares under `custom_keys`."""

import re
from fnmatch import fnmatchcase

from flavorctl.catalog.patterns import matches_whole
from flavorctl.findings import Problem
from flavorctl.lint.keys.values import wrong_choice
from flavorctl.nova.keys.known import CustomKey
from flavorctl.nova.keys.records import choice
from flavorctl.rules.keys import INVALID_VALUE
from flavorctl.rules.policy import SLOW_PATTERN
from flavorctl.spelling import squash, typo_for


def declaration(key: str, custom: tuple[CustomKey, ...]) -> CustomKey | None:
    """Return the entry that names the key, or else the longest pattern that covers it."""
    covering = [entry for entry in custom if entry.key == key or fnmatchcase(key, entry.key)]
    return max(covering, key=lambda entry: (entry.key == key, len(entry.key)), default=None)


def check_declared_value(key: str, value: str, entry: CustomKey) -> Problem | None:
    """Check a value against its entry. If that has both `values` and `pattern`, the value may satisfy either."""
    if value in entry.values:
        return None
    if entry.pattern is None:
        return wrong_choice(key, value, choice(*entry.values)) if entry.values else None
    if verdict := matches_whole(entry.pattern, value):
        return None
    if verdict is None:
        message = f"{key}={value!r} was not checked, as the pattern of {entry.key} in custom_keys takes too long on it"
        return Problem(SLOW_PATTERN, message, key=key, part="value")
    message = f"{key}={value!r} does not match {entry.pattern}, its pattern in custom_keys"
    return Problem(INVALID_VALUE, message, "correct the value, or widen the pattern", key, "value")


def declared_near(key: str, custom: tuple[CustomKey, ...]) -> str | None:
    """Return the declared key for which an undeclared one is a typo."""
    namespace, colon, name = key.rpartition(":")
    for entry in custom:
        entry_namespace, entry_colon, entry_name = entry.key.rpartition(":")
        if not _is_pattern(entry.key):
            if squash(key) == squash(entry.key):
                return entry.key
            if typo_for(namespace, [entry_namespace], 4) is not None and typo_for(name, [entry_name], 4):
                return entry.key
            continue
        # Only the fixed start of a pattern can be misspelt.
        start = re.split(r"[*?\[]", entry.key)[0]
        candidates = [start + key[len(start) :]] if squash(key[: len(start)]) == squash(start) else []
        if colon and entry_colon and not _is_pattern(entry_namespace) and typo_for(namespace, [entry_namespace]):
            candidates.append(f"{entry_namespace}:{name}")
        if meant := next((candidate for candidate in candidates if fnmatchcase(candidate, entry.key)), None):
            return meant
    return None


def _is_pattern(text: str) -> bool:
    return any(char in text for char in "*?[")
