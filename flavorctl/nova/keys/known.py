"""Every known key, and finding one."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from flavorctl.nova.keys import aggregate_metadata, drivers, hardware, other_projects, scheduling
from flavorctl.nova.keys.records import NOVA, Key, Scope, Value
from flavorctl.nova.releases import Release

__all__ = ["RENAMED", "CustomKey", "Key", "Value", "all_keys", "find_keys", "lookup", "nova_namespace", "validation"]

_KEYS = (*scheduling.KEYS, *hardware.KEYS, *drivers.KEYS, *other_projects.KEYS, *aggregate_metadata.KEYS)

RENAMED: Mapping[str, str] = {
    key.name: key.replacement for key in _KEYS if key.replacement and key.deprecated and not key.removed
}
"""Old keys that Nova still reads, each with its new name. They move in stages, never by a plain fix."""


class CustomKey(NamedTuple):
    """An entry of a catalog's `custom_keys`."""

    key: str
    """A key or a glob pattern."""
    values: tuple[str, ...] = ()
    pattern: str | None = None
    """A regular expression for the whole value."""
    description: str = ""


def all_keys() -> tuple[Key, ...]:
    """The keys of flavors, then those of aggregates."""
    return _KEYS


def find_keys(text: str) -> tuple[Key, ...]:
    """The records for a key, a template, a glob pattern, a namespace or an owner."""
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
    """The record that describes this key, in whichever release."""
    plain, templates = _index(scope)
    return plain.get(key) or next((template for template in templates if template.matches(key)), None)


def nova_namespace(key: str, release: Release) -> str | None:
    """The key's namespace, without any group suffix, if that release's validators claim it."""
    namespace, colon, _ = key.partition(":")
    if not colon:
        return None
    if namespace in _namespaces(release):
        return namespace
    grouped = lookup(f"{namespace}:X") if namespace.startswith(("resources", "trait")) else None
    return grouped.namespace if grouped else None


def validation(key: Key, release: Release) -> Literal["checked", "refused", "unchecked"]:
    """What that release's API does with the key at microversion 2.86."""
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
