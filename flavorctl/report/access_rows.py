"""Write who can land where as JSON or CSV, with a row for each project, flavor and request.

A large cloud gives millions of rows, so they are written a flavor at a time.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

from flavorctl.hostlist import compress_hosts
from flavorctl.report.csv_text import csv_name, csv_row
from flavorctl.simulate.access_answer import AccessAnswer, AccessRows, how_of

_KEYS = ("flavor", "hosts", "how", "in_catalog", "quota_allows", "undecided", "image_properties", "volume_backed")
_LARGEST_CELL = 32_767
"""Excel keeps no more characters of a cell."""


def access_json(answer: AccessAnswer, other_keys: Mapping[str, Any]) -> Iterator[str]:
    """Each row takes one line."""

    def start(project: str | None) -> str:
        return json.dumps({"project": answer.label(project), "project_id": project})[:-1]

    def rest(rows: AccessRows) -> str:
        values = _values(answer, rows, _sorted_hosts, dict(rows.options.image_properties))
        return ", " + json.dumps(dict(zip(_KEYS, values, strict=True)))[1:]

    yield '{\n  "access": ['
    separator = "\n    "
    for lines in _lines_by_flavor(answer, start, rest):
        yield separator + ",\n    ".join(lines)
        separator = ",\n    "
    yield "\n  ]," + json.dumps(other_keys, indent=2)[1:] + "\n"


def access_csv(answer: AccessAnswer) -> Iterator[str]:
    def start(project: str | None) -> str:
        return csv_row([csv_name(answer.label(project)), project and csv_name(project)]).removesuffix("\n")

    def rest(rows: AccessRows) -> str:
        image = " ".join(f"{name}={value}" for name, value in rows.options.image_properties)
        values = _values(answer, rows, _host_cell, image)
        return "," + csv_row(csv_name(value) if isinstance(value, str) else value for value in values)

    yield csv_row(["project", "project_id", *_KEYS])
    yield from map("".join, _lines_by_flavor(answer, start, rest))


def _lines_by_flavor(
    answer: AccessAnswer, start: Callable[[str | None], str], rest: Callable[[AccessRows], str]
) -> Iterator[list[str]]:
    """A line starts with its project. The row for all other projects comes first, and the others go by name."""
    start, label = cache(start), cache(lambda project: answer.label(project) if project else "")
    for of_flavor in answer.rows_by_flavor():
        ordered = sorted(of_flavor, key=lambda rows: (len(rows.options.image_properties), rows.options))
        lines = [
            (label(project), position, start(project), text)
            for position, (rows, text) in enumerate(zip(ordered, map(rest, ordered), strict=True))
            for project in rows.projects
        ]
        yield [first + second for _, _, first, second in sorted(lines)]


def _values(
    answer: AccessAnswer, rows: AccessRows, hosts: Callable[[frozenset[str]], object], image: object
) -> tuple[object, ...]:
    """Return the values of _KEYS."""
    return (
        rows.flavor.name,
        hosts(rows.hosts),
        how_of(rows.flavor, rows.options),
        answer.in_catalog(rows.flavor),
        rows.quota_allows,
        hosts(rows.undecided),
        image,
        rows.options.volume_backed,
    )


@lru_cache(maxsize=1024)
def _sorted_hosts(hosts: frozenset[str]) -> list[str]:
    return sorted(hosts)


@lru_cache(maxsize=1024)
def _host_cell(hosts: frozenset[str]) -> str:
    """Whole names can be searched for, so ranges are used only where the names would not fit."""
    names = " ".join(sorted(hosts))
    return names if len(names) <= _LARGEST_CELL else " ".join(compress_hosts(hosts))
