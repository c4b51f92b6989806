"""Write the reference of keys: for a terminal, as JSON, and as docs/keys.md."""

import itertools
from collections.abc import Sequence
from typing import Any

from flavorctl.nova.keys.known import validation
from flavorctl.nova.keys.records import Key
from flavorctl.nova.releases import RELEASES, release_label
from flavorctl.report import markdown
from flavorctl.report.page import Page

_NEWEST = RELEASES[-1]
_SCOPES = {"flavor": "Extra specs", "aggregate": "Aggregate metadata"}
_VALIDATION = {
    "checked": "checks it",
    "refused": "refuses it, so it is written at 2.85",
    "unchecked": "accepts any value",
}


def _release(nova: int | None) -> str | None:
    return release_label(nova) if nova else None


def _lifetime(key: Key) -> str:
    events = (("from", key.first), ("deprecated in", key.deprecated), ("removed in", key.removed))
    parts = [f"{verb} {_release(nova)}" for verb, nova in events if nova]
    parts += ["nothing reads it"] * key.dead + ([f"use {key.replacement}"] if key.replacement else [])
    return "; ".join(parts)


def _grouped(keys: Sequence[Key]) -> list[tuple[str, list[Key]]]:
    owners = list(dict.fromkeys(key.owner for key in keys))
    ordered = sorted(keys, key=lambda key: (key.scope != "flavor", owners.index(key.owner), key.name))
    groups = itertools.groupby(ordered, lambda key: f"{_SCOPES[key.scope]}: {key.owner}")
    return [(title, list(group)) for title, group in groups]


def key_json(key: Key) -> dict[str, Any]:
    return {
        "key": key.name,
        "scope": key.scope,
        "owner": key.owner,
        "description": key.description,
        "value": str(key.value),
        "choices": key.value.choices,
        "first": _release(key.first),
        "deprecated": _release(key.deprecated),
        "removed": _release(key.removed),
        "replacement": key.replacement,
        "validator": validation(key, _NEWEST),
    }


def write_keys(page: Page, keys: Sequence[Key], in_full: bool) -> None:
    for title, group in _grouped(keys):
        page.heading(title)
        for key in group:
            page.line((key.name, "cyan"), indent=2)
            page.paragraph(key.description, indent=6)
            facts = {"value": str(key.value), "releases": _lifetime(key)}
            if key.scope == "flavor" and _NEWEST.has(key):
                facts[f"Nova's API ({_NEWEST.number})"] = _VALIDATION[validation(key, _NEWEST)]
            for label, fact in facts.items() if in_full else ():
                if fact:
                    page.paragraph(fact, (f"{label}: ", "dim"), indent=6, hang=2)


def keys_markdown(keys: Sequence[Key]) -> str:
    parts = [
        "# Keys\n\n"
        "Every extra spec and metadata key that flavorctl knows. Declare a site's own under `custom_keys`. In a name,\n"
        "`{n}` is a number and `{group}` an optional request-group suffix. † marks a key that Nova's API refuses at\n"
        "microversion 2.86 although something reads it; flavorctl writes those at 2.85.\n\n"
        "`make docs` generates this page from the data that `flavorctl keys` shows.\n"
    ]
    for title, group in _grouped(keys):
        rows = (
            (
                markdown.code(key.name) + " †" * _is_wrongly_refused(key),
                *map(markdown.text, (str(key.value), key.description, _lifetime(key))),
            )
            for key in group
        )
        parts.append(f"## {title}\n\n{markdown.table(('Key', 'Value', 'Meaning', 'Releases'), rows)}")
    return "\n".join(parts)


def _is_wrongly_refused(key: Key) -> bool:
    return _NEWEST.has(key) and not key.dead and validation(key, _NEWEST) == "refused"
