"""Check what the lists of filters and weighers in `cloud.scheduler` leave out, and what depends on that."""

import re
from collections.abc import Iterator

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.needed_settings import multipliers_without_weigher
from flavorctl.findings import Finding, Problem
from flavorctl.lint.filters import misspelt_filter
from flavorctl.nova.scheduler.filters.known import FILTERS_BY_NAME, NOVA_FILTERS
from flavorctl.nova.settings.scheduler import ALL_FILTERS, ESSENTIAL_FILTERS, SchedulerConfig, may_load_any_class
from flavorctl.nova.settings.weighers import ALL_WEIGHERS, ESSENTIAL_WEIGHERS, Weigher
from flavorctl.phrases import listing
from flavorctl.rules.scheduler_settings import LOST_DEFAULT, NOT_A_SITE_FILTER, UNLOADED_FILTER, WEIGHER_OFF
from flavorctl.spelling import Typo, did_you_mean, nearest

_WITHOUT = {
    "ComputeFilter": "servers are sent to hosts that are down",
    "ServerGroupAntiAffinityFilter": "Nova refuses every boot into an anti-affinity group",
    "ServerGroupAffinityFilter": "Nova refuses every boot into an affinity group",
    "ServerGroupSoftAntiAffinityWeigher": "Nova refuses every boot into a soft-anti-affinity group",
    "ServerGroupSoftAffinityWeigher": "Nova refuses every boot into a soft-affinity group",
}


def check(catalog: Catalog) -> Iterator[Finding]:
    options, config = catalog.tree.entries("cloud", "scheduler"), catalog.scheduler
    for option, problems in (
        ("enabled_filters", _lost_filters(config)),
        ("weight_classes", _lost_weighers(config)),
        ("available_filters", _unloaded_filters(config)),
        ("filters_that_pass_all_hosts", _not_site_filters(config)),
    ):
        yield from (problem.at(options[option].key_location) for problem in problems)
    for weigher, aggregate in multipliers_without_weigher(catalog):
        problem = _weigher_off(weigher, config)
        yield aggregate.finding(problem) if aggregate else problem.at(options[weigher.multiplier].key_location)


def _lost(option: str, name: str, entry: str) -> Problem:
    message = f"{option} replaces Nova's default list and lacks {name}, so {_WITHOUT[name]}"
    return Problem(LOST_DEFAULT, message, f"add {entry} to the list, in nova.conf and here", name)


def _lost_filters(config: SchedulerConfig) -> Iterator[Problem]:
    # A misspelt filter, and several in one entry, have their own findings.
    meant = {one.name for name in config.enabled_filters if (one := misspelt_filter(name))}
    meant |= {part.strip() for name in config.enabled_filters for part in name.split(",")}
    return (_lost("enabled_filters", name, name) for name in ESSENTIAL_FILTERS if name not in meant)


def _lost_weighers(config: SchedulerConfig) -> Iterator[Problem]:
    """Nova's validate_weigher looks for these in the list itself, whatever a function of the site's may load."""
    listed = {path.rpartition(".")[2] for path in config.weight_classes}
    for weigher in ESSENTIAL_WEIGHERS:
        if ALL_WEIGHERS not in config.weight_classes and weigher.name not in listed:
            yield _lost("weight_classes", weigher.name, weigher.path)


def _unloaded_filters(config: SchedulerConfig) -> Iterator[Problem]:
    """Mirror HostManager._choose_host_filters. ALL_FILTERS also finds what a site has put into Nova's own package."""
    paths = config.available_filters
    if malformed := [path for path in paths if not re.fullmatch(r"\w+(\.\w+)+", path)]:
        message = f"the scheduler cannot import {listing(map(repr, malformed))}, so it does not start"
        fix = "give one full Python path in each entry; in nova.conf, each takes an available_filters line of its own"
        yield Problem(UNLOADED_FILTER, message, fix, "available_filters")
    elif ALL_FILTERS not in paths:
        missing = set(config.enabled_filters) - {path.rpartition(".")[2] for path in paths}
        message = "available_filters replaces Nova's default and lacks {}, so the scheduler does not start"
        problem = Problem(UNLOADED_FILTER, message.format(listing(missing)), key="available_filters")
        if not any(map(may_load_any_class, paths)):
            yield from [problem] if missing else []
        elif of_nova := missing & {one.name for one in NOVA_FILTERS}:
            message = f"{message.format(listing(of_nova))}, unless a function in the list returns them"
            yield problem._replace(message=message, severity="warning")


def _not_site_filters(config: SchedulerConfig) -> Iterator[Problem]:
    for name in config.filters_that_pass_all_hosts:
        if (known := FILTERS_BY_NAME.get(name)) and known.modelled:
            whose = "one of Nova's filters" if known in NOVA_FILTERS else f"a filter of {known.package}"
            yield Problem(NOT_A_SITE_FILTER, f"{name} is {whose}, and flavorctl knows which hosts it removes", key=name)
        elif name not in config.enabled_filters:
            near = nearest(name, [one for one in config.enabled_filters if one not in FILTERS_BY_NAME])
            fix = did_you_mean(near, "add it to enabled_filters if nova.conf has it there, or else remove it here")
            yield Problem(
                NOT_A_SITE_FILTER,
                f"{name} is not in enabled_filters",
                fix,
                name,
                severity="warning",
                typo=Typo(name, near),
            )


def _weigher_off(weigher: Weigher, config: SchedulerConfig) -> Problem:
    message = f"weight_classes leaves out {weigher.name}, so {weigher.multiplier} does nothing"
    if not all(path.startswith("nova.") for path in config.weight_classes):
        message += ", unless one of the site's own weighers reads it"
    fix = f"add {weigher.path} to weight_classes, in nova.conf and in cloud.scheduler, or remove the multiplier"
    return Problem(WEIGHER_OFF, message, fix, weigher.multiplier)
