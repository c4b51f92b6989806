"""Check that nova.conf has the filters, prefilters and PCI aliases that the catalog relies on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog, DeclaredAggregate, DeclaredFlavor
from flavorctl.catalog.needed_settings import CatalogNeed, unmet_needs
from flavorctl.findings import Finding, Problem, Severity, SharedCause
from flavorctl.lint.context import Context
from flavorctl.lint.filters import misspelt_filter
from flavorctl.nova.guest import ALIAS, read_guest
from flavorctl.nova.scheduler.filters.known import AGGREGATE_FILTER
from flavorctl.nova.scheduler.filters.record import Purpose
from flavorctl.nova.scheduler.needed_settings import with_settings
from flavorctl.nova.settings.scheduler import ISOLATION, SchedulerConfig
from flavorctl.phrases import listing
from flavorctl.rules.placement import FILTER_OFF, FILTER_UNKNOWN, UNKNOWN_ALIAS
from flavorctl.spelling import Typo, nearest


class _Consequence(NamedTuple):
    """What follows while a needed setting is off."""

    effect: str
    alternative: str | None = None
    """A fix other than enabling the setting."""
    severity: Severity = "error"


_BY_PURPOSE: Mapping[Purpose, _Consequence] = {
    Purpose.SELECT_AGGREGATES: _Consequence("{key} selects no hosts", "select them with a trait"),
    Purpose.SELECT_CAPABILITIES: _Consequence("{key} rules out no host"),
    Purpose.FIT_PCI_DEVICES: _Consequence(
        "hosts are chosen whether or not they have the PCI devices, and boots fail on those that do not",
        severity="warning",
    ),
    Purpose.FIT_NUMA_CELLS: _Consequence(
        "hosts are chosen whether or not they can honour {key}, and boots fail on those that cannot", severity="warning"
    ),
    Purpose.EXCLUDE_PROJECTS: _Consequence("{key} keeps no project out"),
    Purpose.EXCLUDE_FLAVORS: _Consequence("{key} keeps no flavor out", "remove the key"),
    Purpose.EXCLUDE_IMAGES: _Consequence("{key} keeps no image out", "remove the key", "warning"),
    Purpose.ISOLATE_BY_TRAITS: _Consequence("{key} keeps no flavor out", "forbid the trait on flavors"),
    Purpose.LIMIT_LOAD: _Consequence("{key} limits nothing", "remove the key", "warning"),
}


def check(context: Context) -> Iterator[Finding]:
    catalog, config = context.catalog, context.catalog.scheduler
    # A misspelt filter has its own finding, which says what was meant.
    misspelt = {meant.name for name in config.enabled_filters if (meant := misspelt_filter(name))}
    needs = _needs_to_report(catalog)
    settings = listing({need.setting for need, _ in needs})
    statement = f"they rely on what is off by default, and the catalog does not say whether it is on: {settings}"
    is_not_declared = SharedCause("cloud.scheduler", statement=statement)
    for need, consequence in needs:
        if need.setting in misspelt:
            continue
        problem = _filter_off(need, consequence) if config.declared else _filter_unknown(need, consequence)
        if not config.declared and _breaks_a_class(need, consequence):
            problem = problem._replace(severity="error", suggestion=_lines_to_add(config, needs))
        found = need.owner.finding(problem._replace(key=need.key, part="field" if need.is_field else "key"))
        option = ISOLATION if need.setting == ISOLATION else "enabled_filters"
        is_off = SharedCause(need.setting, catalog.locate("cloud", "scheduler", option))
        yield replace(found, shared_cause=is_off if config.declared else is_not_declared)
    yield from _check_aliases(catalog)


def intended_config(catalog: Catalog) -> SchedulerConfig:
    """Return the declared scheduler with the settings that the catalog relies on, so that one cause gives one finding.

    A declared scheduler gains only the settings whose absence is an error.
    """
    config, needs = catalog.scheduler, _needs_to_report(catalog)
    if config.declared:
        return with_settings(config, {need.setting for need, consequence in needs if consequence.severity == "error"})
    # The aggregate filter is on in most clouds, and it rejects hosts for any extra spec without a namespace.
    return with_settings(config, {AGGREGATE_FILTER, *(need.setting for need, _ in needs)})


def _needs_to_report(catalog: Catalog) -> list[tuple[CatalogNeed, _Consequence]]:
    return [(need, _consequence(catalog, need)) for need in unmet_needs(catalog) if not _is_added_by_a_class(need)]


def _is_added_by_a_class(need: CatalogNeed) -> bool:
    """A node class has one finding of its own for the aggregate keys that it adds to all its flavors."""
    return need.purpose is Purpose.SELECT_AGGREGATES and not need.is_field and need.owner.keys[need.key].generated


def _consequence(catalog: Catalog, need: CatalogNeed) -> _Consequence:
    owner = need.owner
    if need.is_field and need.purpose is Purpose.EXCLUDE_PROJECTS:
        return _Consequence("every project can land on its hosts, not only those that they are reserved for")
    if need.is_field and isinstance(owner, DeclaredAggregate) and owner.node_class:
        node_class = catalog.node_classes[owner.node_class]
        effect, alternative = "its aggregate key selects no hosts", "use pinning: traits"
        if node_class.by_trait or node_class.resource_class:
            return _Consequence(effect, alternative, "warning")
        return _Consequence(f"{effect}, and flavors land on any host", alternative)
    usual = _BY_PURPOSE[need.purpose]
    is_bare_metal = isinstance(owner, DeclaredFlavor) and owner.flavor.extra_specs.get("resources:VCPU") == "0"
    # Ironic is given the `capabilities:` keys too, and sets a machine up by them.
    severity = "warning" if is_bare_metal and need.purpose is Purpose.SELECT_CAPABILITIES else usual.severity
    return _Consequence(usual.effect.format(key=need.key), usual.alternative, severity)


def _breaks_a_class(need: CatalogNeed, consequence: _Consequence) -> bool:
    """Tell whether what a node class promises rests on this setting alone."""
    return need.is_field and consequence.severity == "error"


def _filter_off(need: CatalogNeed, consequence: _Consequence) -> Problem:
    declare = "set it in cloud.scheduler" if need.setting == ISOLATION else "list it in enabled_filters"
    otherwise = f", or {consequence.alternative}" if consequence.alternative else ""
    fix = f"enable it in nova.conf and {declare}{otherwise}"
    return Problem(FILTER_OFF, f"{need.setting} is off, so {consequence.effect}", fix, severity=consequence.severity)


def _filter_unknown(need: CatalogNeed, consequence: _Consequence) -> Problem:
    message = f"the catalog does not say whether {need.setting} is on; by default it is off, and {consequence.effect}"
    return Problem(FILTER_UNKNOWN, message)


def _lines_to_add(config: SchedulerConfig, needs: Sequence[tuple[CatalogNeed, _Consequence]]) -> str:
    settings = {need.setting for need, consequence in needs if _breaks_a_class(need, consequence)}
    filters = ", ".join(with_settings(config, settings).enabled_filters)
    return (
        f"copy enabled_filters from the scheduler's nova.conf, as in `cloud: {{scheduler: {{enabled_filters: "
        f"[{filters}]}}}}`; `flavorctl import --nova-conf FILE --out DIR` writes that section for you"
    )


def _check_aliases(catalog: Catalog) -> Iterator[Finding]:
    defined = catalog.scheduler.pci_aliases
    hardware = [kind.node for node_class in catalog.node_classes.values() for kind in node_class.hardware_kinds]
    on_hosts = {pool.alias for node in hardware for pool in node.pci or ()}
    for declared in catalog.flavors.values():
        if declared.damaged or declared.retired or ALIAS not in declared.flavor.extra_specs:
            continue
        for alias in dict.fromkeys(device.alias for device in read_guest(declared.flavor).devices):
            if alias in (known := on_hosts if defined is None else defined):
                continue
            near = nearest(alias, known)
            problem = Problem(
                UNKNOWN_ALIAS, "", near and f"did you mean {near}?", ALIAS, "value", typo=Typo(alias, near)
            )
            if defined is None:
                message = f"the catalog does not say whether nova.conf defines the PCI alias {alias}"
                yield declared.finding(problem._replace(message=message, severity="warning"))
            else:
                yield declared.finding(problem._replace(message=f"pci_aliases has no {alias}, so every boot fails"))
