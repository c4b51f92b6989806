"""Read the flavors in the values of openstack-helm's nova chart.

The chart's bootstrap script pastes each field of a flavor into a shell command, as an option of `openstack flavor
create`.
"""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import field

from flavorctl.catalog.foreign_files import name_of, parse_documents
from flavorctl.errors import InputError
from flavorctl.importers.formats.documents import Unreadable, yaml_data
from flavorctl.importers.formats.entries import (
    FlavorEntry,
    UnusableError,
    check_visibility_is_clear,
    declared_fields,
    fields_of,
    label_of,
    read_entry,
)
from flavorctl.importers.formats.result import ImportResult
from flavorctl.importers.source import ImportSource

_FIX = "give the values of the nova chart, as `helm get values nova --all -o yaml` prints them"
_SECTION = "bootstrap.structured.flavors"
_CHART_FLAVORS = {f"m1_{size}": f"m1.{size}" for size in ("tiny", "small", "medium", "large", "xlarge")}
# One word that the shell passes on without running or expanding any of it.
_PLAIN_WORD = re.compile(r"""(?:[^\s'"\\$`;&|<>()#]|'[^']*'|"[^"\\$`]*")+""")


class _ChartFlavor(FlavorEntry, kw_only=True):
    public: bool = field(name="is_public", default=True)
    rxtx_factor: Any = field(name="rxtx-factor", default=None)


def read_helm(path: Path, text: str) -> ImportSource:
    file = name_of(path)
    roots, overridden = parse_documents(text, file, _FIX)
    jobs = [job for root in roots for job in _bootstrap_jobs(yaml_data(root))]
    if len(jobs) != 1:
        raise InputError(f"{file} sets {_SECTION} more than once" if jobs else f"{file} lacks {_SECTION}", _FIX)
    section = jobs[0]["structured"]["flavors"]
    if not section.get("enabled", True):
        fix = "to import them all the same, set it to true in a copy of the file"
        raise InputError(f"{file} sets {_SECTION}.enabled to false, so the chart creates no flavor", fix)
    options = section.get("options") or {}
    if not isinstance(options, dict | list):
        raise InputError(f"{file}: {_SECTION}.options is not a mapping", _FIX)
    result = ImportResult(path)
    for key, flavor in options.items() if isinstance(options, dict) else enumerate(options, 1):
        if flavor is not None:  # null removes one of the chart's own
            name = label_of(flavor, "name") or _CHART_FLAVORS.get(str(key), "")
            with result.reading_entry("flavor", name, f"entry {key} of {_SECTION}.options"):
                _add_flavor(fields_of(flavor), key in _CHART_FLAVORS, result)
    for key, name in _CHART_FLAVORS.items() if isinstance(options, dict) and result.flavors else ():
        if key not in options and name not in result.flavors:
            result.leave_entry_behind("flavor", name, name, "the chart's own values may add it")
    if jobs[0].get("script"):
        result.leave_behind("bootstrap.script, which is a program and may create or change flavors")
    if result.flavors:
        result.leave_all_unmanaged("aggregates")
    for message in overridden:
        result.leave_behind(message)
    return result.finish(_FIX, keep_ids=True)


def _bootstrap_jobs(values: Any) -> Iterator[dict[Any, Any]]:
    """Yield each `bootstrap` that has flavors. It may lie within a HelmRelease or the values of an umbrella chart."""
    match values:
        case {"bootstrap": {"structured": {"flavors": dict()}} as job}:
            yield job
    for child in values.values() if isinstance(values, dict) else ():
        yield from _bootstrap_jobs(child)


def _add_flavor(fields: dict[str, Any], is_of_chart: bool, result: ImportResult) -> None:
    if is_of_chart and not {"name", "vcpus", "ram", "disk"} <= fields.keys():
        raise UnusableError("it takes its name or a size from the chart's own values")
    check_visibility_is_clear(fields, "is_public")
    if not isinstance(fields.get("is_public", True), bool):
        raise UnusableError("its is_public is not a plain true or false, and the chart takes any text for true")
    words = {key: _shell_word(value) for key, value in fields.items()}
    listed = fields.get("extra_specs") or []
    specs = _specs([fields["property"]] if "property" in fields else [])
    specs |= _specs(listed) if isinstance(listed, list) else {}
    entry = read_entry(words | {"extra_specs": specs}, _ChartFlavor)
    if not isinstance(listed, list):
        result.leave_behind("extra_specs that are not a list of key=value, which the chart ignores", entry.name)
    known = {*declared_fields(_ChartFlavor), "project", "project-domain", "property"}
    result.note_unknown_fields(fields, known, "flavorctl does not know", entry.name)
    in_a_domain = Unreadable("names a project's domain, which import does not carry over")
    result.add_flavor(entry, in_a_domain if "project-domain" in fields else words.get("project"))


def _specs(listed: list[Any]) -> dict[str, Any]:
    specs = {}
    for text in listed:
        if not isinstance(text, str) or "=" not in text:
            raise UnusableError("one of its extra_specs is not of the form key=value")
        word = _shell_word(text)
        key, _, value = (word if isinstance(word, str) else text.lstrip("'\"")).partition("=")
        specs[key] = value if isinstance(word, str) else word
    return specs


def _shell_word(value: Any) -> Any:
    if not isinstance(value, str) or not value:
        return value
    if not _PLAIN_WORD.fullmatch(value):
        return Unreadable("has spaces or signs that the chart's shell script would split or run")
    return shlex.split(value)[0]
