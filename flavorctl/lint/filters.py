"""Check the names of filters, weighers and scheduler options against a release of Nova."""

from flavorctl.findings import Problem, Rule
from flavorctl.nova.releases import Release, release_label
from flavorctl.nova.scheduler.filters.known import FILTERS_BY_NAME, NOVA_FILTERS
from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.settings.options import OPTIONS_BY_NAME, Option
from flavorctl.nova.settings.weighers import ALL_WEIGHERS, WEIGHERS_BY_NAME
from flavorctl.rules.scheduler_settings import (
    DEPRECATED_FILTER,
    DEPRECATED_OPTION,
    SITE_FILTER,
    UNAVAILABLE_FILTER,
    UNAVAILABLE_OPTION,
    UNKNOWN_FILTER,
)
from flavorctl.spelling import Typo, nearest, typo_for


def check_filter(name: str, release: Release) -> list[Problem]:
    """Return the problems of one entry of enabled_filters."""
    if name in FILTERS_BY_NAME:
        return _check_lifetime(FILTERS_BY_NAME[name], release, UNAVAILABLE_FILTER, DEPRECATED_FILTER)
    if name in WEIGHERS_BY_NAME:
        return [_unknown(name, f"{name} is a weigher, not a filter", "list it in weight_classes")]
    if "," in name:
        return [_unknown(name, f"{name!r} is several filters in one entry", "write them as a YAML list")]
    meant = misspelt_filter(name)
    if meant is None:
        message = f"{name} is not one of Nova's filters, so the hosts that it removes cannot be judged"
        return [Problem(SITE_FILTER, message, key=name, part="value")]
    if not release.has(meant):
        return [_unknown(name, f"Nova has no filter {name}, nor {meant.name} any more", meant.instead)]
    replacement = meant.name if name.casefold() == meant.name.casefold() else None
    problem = _unknown(name, f"Nova has no filter {name}", f"did you mean {meant.name}?", replacement)
    return [problem._replace(typo=Typo(name, meant.name))]


def misspelt_filter(name: str) -> Filter | None:
    """Return the filter of Nova's that an unknown entry of enabled_filters is a misspelling of, if there is one."""
    if name in FILTERS_BY_NAME or name in WEIGHERS_BY_NAME or "," in name:
        return None
    # Only some of Nova's own names end in Filter, and enabled_filters takes no module path.
    by_name = {one.name: one for one in NOVA_FILTERS}
    by_stem = {one.name.removesuffix("Filter"): one for one in NOVA_FILTERS}
    if meant := typo_for(name.rpartition(".")[2], by_name):
        return by_name[meant]
    return by_stem[stem] if (stem := typo_for(name.removesuffix("Filter"), by_stem)) else None


def check_weigher(path: str, release: Release) -> list[Problem]:
    """Return the problems of one entry of weight_classes. A site's own weigher has none, as it removes no host."""
    name = path.rpartition(".")[2]
    weigher = WEIGHERS_BY_NAME.get(name)
    if weigher and release.nova < weigher.first:
        return [_too_new(UNAVAILABLE_FILTER, name, weigher.first, release)._replace(key=path)]
    paths = {one.name: one.path for one in WEIGHERS_BY_NAME.values()} | {"all_weighers": ALL_WEIGHERS}
    if path in paths.values() or ("." in path and not path.startswith("nova.")):
        return []
    if name in paths or "." not in path:
        message = f"the scheduler cannot import {path}, as weight_classes takes a weigher's full Python path"
        fix = f"write {paths[name]}" if name in paths else "copy the entry from nova.conf"
        return [_unknown(path, message, fix)._replace(severity="warning")]
    meant = nearest(name, paths)
    return [_unknown(path, f"Nova has no weigher {name}", meant and f"did you mean {meant}?")]


def check_option(name: str, release: Release, value: object = None) -> list[Problem]:
    """Return the problems of setting a scheduler option of nova.conf in this release."""
    if name not in OPTIONS_BY_NAME or (value is not None and value == OPTIONS_BY_NAME[name].harmless):
        return []
    problems = _check_lifetime(OPTIONS_BY_NAME[name], release, UNAVAILABLE_OPTION, DEPRECATED_OPTION)
    return [problem._replace(part="key") for problem in problems]


def _unknown(entry: str, message: str, fix: str | None, replacement: str | None = None) -> Problem:
    return Problem(UNKNOWN_FILTER, message, fix, entry, "value", replacement)


def _too_new(rule: Rule, name: str, first: int, release: Release) -> Problem:
    message = f"{name} is new in {release_label(first)}, and the release is {release_label(release.nova)}"
    return Problem(rule, message, "remove it, or correct cloud.release", name, "value")


def _check_lifetime(record: Filter | Option, release: Release, unavailable: Rule, deprecated: Rule) -> list[Problem]:
    name = record.name
    if release.nova < record.first:
        return [_too_new(unavailable, name, record.first, release)]
    if record.removed is not None and release.nova >= record.removed:
        message = f"{name} was removed in {release_label(record.removed)}"
        return [Problem(unavailable, message, record.instead, name, "value")]
    if record.deprecated is not None and release.nova >= record.deprecated:
        end = f" and is gone from {release_label(record.removed)}" if record.removed else ""
        message = f"{name} has been deprecated since {release_label(record.deprecated)}{end}"
        return [Problem(deprecated, message, record.instead, name, "value")]
    return []
