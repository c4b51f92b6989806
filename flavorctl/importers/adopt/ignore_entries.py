"""The `ignore` entries that an import writes."""

from collections.abc import Mapping, Sequence
from typing import Any

from flavorctl.catalog.editing import commented

IgnoreOwner = tuple[str, str] | None
"""The kind and name of a flavor or aggregate, or None for the catalog's policy."""
IgnoreKey = tuple[str, str | None]
"""A rule's id, and the key that its finding is about if it has one."""
Ignores = Mapping[IgnoreOwner, Mapping[IgnoreKey, Sequence[str]]]
"""Each owner's `ignore` entries, with their comments."""


def ignore_field(comments: Mapping[IgnoreKey, Sequence[str]]) -> dict[str, Any]:
    entries = [
        commented(rule if key is None else {"rule": rule, "key": key}, *comments[rule, key])
        for rule, key in sorted(comments, key=lambda entry: (entry[0], entry[1] or ""))
    ]
    return {"ignore": entries} if entries else {}
