"""Gather the keys of this folder's modules, and look them up."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from flavorctl.nova.keys import aggregate_metadata, drivers, hardware, other_projects, scheduling
from flavorctl.nova.keys.records import NOVA, Key, Scope
from flavorctl.nova.releases import Release

_KEYS = (*scheduling.KEYS, *hardware.KEYS, *drivers.KEYS, *other_projects.KEYS, *aggregate_metadata.KEYS)

RENAMED: Mapping[str, str] = {
    key.name: key.replacement for key in _KEYS if key.replacement and key.deprecated and not key.removed
}
"""Old keys that Nova still reads, each with its new name. `migrate` renames them in stages; `--fix` never does."""


class CustomKey(NamedTuple):
    """An entry of a catalog's `custom_keys`."""

    key: str
    """A key or a glob pattern."""
    values: tuple[str, ...] = ()
    pattern: str | None = None
    """A regular expression for the whole value."""
    description: str = ""


def all_keys() -> tuple[Key, ...]:
    """Return the keys of flavors, then those of aggregates."""
    return _KEYS


def find_keys(text: str) -> tuple[Key, ...]:
    """Return the records for a key, a template, a glob pattern, a namespace or an owner."""
    text = text.strip()
    word = text.removesuffix(":").casefold()
    return (
        tuple(key for key in _KEYS if key.name == text or key.matches(text))
        or tuple(key for key in _KEYS if word in (key.namespace, key.owner.casefold()))
        or tuple(key for key in _KEYS if key.name.casefold().partition("{")[0].rstrip(".") == word)
        or tuple(key for key in _KEYS if fnmatchcase(key.name.casefold(), word))
    )


@lru_cache(maxsize=16384)
def lookup(key: str, scope: Scope = "flavor") -> Key | None:
    """Return the record that describes a key, whichever releases have it."""
    plain, templates = _index(scope)
    return plain.get(key) or next((template for template in templates if template.matches(key)), None)


def nova_namespace(key: str, release: Release) -> str | None:
    """Return the key's namespace, without any group suffix, if the release's validators claim it."""
    namespace, colon, _ = key.partition(":")
    if not colon:
        return None
    if namespace in _namespaces(release):
        return namespace
    grouped = lookup(f"{namespace}:X") if namespace.startswith(("resources", "trait")) else None
    return grouped.namespace if grouped else None


def validation(key: Key, release: Release) -> Literal["checked", "refused", "unchecked"]:
    """Tell what the release's API does with the key at microversion 2.86."""
    if key.validated_in(release):
        return "checked"
    return "refused" if key.scope == "flavor" and key.namespace in _namespaces(release) else "unchecked"


@cache
def _index(scope: Scope) -> tuple[dict[str, Key], tuple[Key, ...]]:
    keys = [key for key in _KEYS if key.scope == scope]
    return {key.name: key for key in keys if "{" not in key.name}, tuple(key for key in keys if "{" in key.name)


@cache
def _namespaces(release: Release) -> frozenset[str]:
    return frozenset(
        key.namespace for key in _KEYS if key.namespace and key.owner == NOVA and key.validated_in(release)
    )
