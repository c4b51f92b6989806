"""Check that the filter or prefilter behind each pin, isolation and hardware request is on."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog, Declared, DeclaredAggregate, DeclaredFlavor
from flavorctl.catalog.pinning import (
    AGGREGATE_FILTER,
    AGGREGATE_SPEC,
    ISOLATION,
    METADATA_FILTERS,
    TENANT_FILTER,
    TENANT_KEY,
    isolating_traits,
)
from flavorctl.findings import Finding, Problem, Severity
from flavorctl.lint.context import Context
from flavorctl.lint.filters import check_filter
from flavorctl.nova.guest.constraints import ALIAS, read_guest
from flavorctl.nova.keys.known import lookup
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.rules.placement import FILTER_OFF, FILTER_UNKNOWN, UNKNOWN_ALIAS
from flavorctl.spelling import nearest

_CAPABILITY_FILTER = "ComputeCapabilitiesFilter"
_NUMA_FILTER = "NUMATopologyFilter"
_PCI_FILTER = "PciPassthroughFilter"
_NUMA_KEYS = ("hw:numa_nodes", "hw:mem_page_size", "hw:cpu_policy", "resources:PCPU", "hw:pmem")


class _Need(NamedTuple):
    """Something in the catalog that works only with a filter or prefilter."""

    mechanism: str
    owner: Declared
    at: Problem
    """Its message says what follows without the mechanism, and its suggestion is the cure other than enabling it."""
    promised: bool = False
    """A node class's promise rests on the mechanism alone, as opposed to a key that the catalog spells out."""


def check(context: Context) -> Iterator[Finding]:
    catalog, config = context.catalog, context.catalog.scheduler
    # A misspelt filter has its own finding, which says what was meant.
    cures = [p.suggestion or "" for name in config.enabled_filters for p in check_filter(name, catalog.release)]
    for mechanism, owner, problem, promised in _needs(catalog):
        if _is_on(config, mechanism) or any(mechanism in cure for cure in cures):
            continue
        if config.declared:
            where = "set it in cloud.scheduler" if mechanism == ISOLATION else "list it in enabled_filters"
            cure = f"enable it in nova.conf and {where}" + (f", or {problem.suggestion}" if problem.suggestion else "")
            yield owner.finding(problem._replace(message=f"{mechanism} is off, so {problem.message}", suggestion=cure))
        else:
            message = f"the catalog does not say whether {mechanism} is on; by default it is off, and {problem.message}"
            unknown = Problem(FILTER_UNKNOWN, message, None, problem.key, problem.part)
            if promised:
                unknown = unknown._replace(severity="error", suggestion=_lines_to_add(catalog))
            yield owner.finding(unknown)
    yield from _aliases(catalog)


def _lines_to_add(catalog: Catalog) -> str:
    needed = sorted({need.mechanism for need in _needs(catalog) if need.promised})
    filters = ", ".join([*catalog.scheduler.enabled_filters, *needed])
    return (
        f"copy enabled_filters from the scheduler's nova.conf, as in `cloud: {{scheduler: {{enabled_filters: "
        f"[{filters}]}}}}`; `flavorctl import --nova-conf FILE --out DIR` writes that section for you"
    )


def intended_config(catalog: Catalog) -> SchedulerConfig:
    """The declared scheduler with all that the catalog relies on enabled, so that one cause gives one finding."""
    config = catalog.scheduler
    needed = {need.mechanism for need in _needs(catalog) if not config.declared or need.at.severity is None}
    if not config.declared:
        needed.add(AGGREGATE_FILTER)  # it is on in most clouds, and trips over any key without a namespace
    filters = dict.fromkeys([*config.enabled_filters, *sorted(needed - {ISOLATION})])
    isolating = config.enable_isolated_aggregate_filtering or ISOLATION in needed
    return replace(config, declared=True, enabled_filters=tuple(filters), enable_isolated_aggregate_filtering=isolating)


def _is_on(config: SchedulerConfig, mechanism: str) -> bool:
    return config.enable_isolated_aggregate_filtering if mechanism == ISOLATION else mechanism in config.enabled_filters


def _off(effect: str, key: str | None, otherwise: str | None = None, severity: Severity | None = None) -> Problem:
    return Problem(FILTER_OFF, effect, otherwise, key, severity=severity)


def _needs(catalog: Catalog) -> Iterator[_Need]:
    flavors = [declared for declared in catalog.flavors.values() if not (declared.damaged or declared.retired)]
    used = {name for declared in flavors for name in declared.node_classes}
    matched = {key.removeprefix(AGGREGATE_SPEC) for f in flavors for key in f.keys if key.startswith(AGGREGATE_SPEC)}
    for node_class in catalog.node_classes.values():
        if node_class.by_aggregate and (node_class.name in used or node_class.exclusive):
            backed = node_class.by_trait or node_class.resource_class
            effect = "its aggregate pin does nothing" + ("" if backed else ", and flavors land on any host")
            problem = _off(effect, "pinning", "use pinning: traits", "warning" if backed else None)
            owner = catalog.aggregates[node_class.aggregate]
            yield _Need(AGGREGATE_FILTER, owner, problem._replace(part="field"), promised=not backed)
    for aggregate in catalog.aggregates.values():
        yield from _aggregate_needs(aggregate, catalog.scheduler, matched)
    for declared in flavors:
        yield from _flavor_needs(declared, catalog)


def pinning_field(owner: Declared) -> str:
    """The field that names a node class's or flavor's projects."""
    return "access_lists" if "access_lists" in owner.fields else "projects"


def _aggregate_needs(aggregate: DeclaredAggregate, config: SchedulerConfig, matched: set[str]) -> Iterator[_Need]:
    if aggregate.projects:
        problem = _off("every project can land on its hosts, not only the pinned ones", pinning_field(aggregate))
        yield _Need(TENANT_FILTER, aggregate, problem._replace(part="field"), promised=True)
    tenant_key = next((key for key in aggregate.metadata if key.startswith(TENANT_KEY)), None)
    if tenant_key and not aggregate.projects and not config.limit_tenants_to_placement_aggregate:
        yield _Need(TENANT_FILTER, aggregate, _off(f"{tenant_key} keeps no project out", tenant_key))
    for key, value in aggregate.metadata.items():
        if key in matched:
            continue  # it may be there only for flavors to match
        if isolating_traits({key: value}):
            yield _Need(ISOLATION, aggregate, _off(f"{key} keeps no flavor out", key, "forbid the trait on flavors"))
        elif key == "instance_type":
            yield _Need(METADATA_FILTERS[key], aggregate, _off(f"{key} keeps no flavor out", key, "remove the key"))
        elif key in METADATA_FILTERS:
            problem = _off(f"{key} limits nothing", key, "remove the key", "warning")
            yield _Need(METADATA_FILTERS[key], aggregate, problem)
        elif key.startswith(("os_", "hw_", "img_")) and lookup(key, "aggregate"):
            problem = _off(f"{key} keeps no image out", key, "remove the key", "warning")
            yield _Need("AggregateImagePropertiesIsolation", aggregate, problem)


def _flavor_needs(declared: DeclaredFlavor, catalog: Catalog) -> Iterator[_Need]:
    specs = declared.flavor.extra_specs
    for key, origin in declared.keys.items():
        if key.startswith(AGGREGATE_SPEC) and not origin.generated:
            yield _Need(AGGREGATE_FILTER, declared, _off(f"the pin {key} does nothing", key, "pin with a trait"))
        elif key.startswith("capabilities:") and not catalog.policy.cortex:
            # Ironic is handed these keys too, to set a machine up by.
            severity: Severity | None = "warning" if specs.get("resources:VCPU") == "0" else None
            yield _Need(_CAPABILITY_FILTER, declared, _off(f"{key} rules out no host", key, None, severity))
    if ALIAS in specs:
        effect = "hosts are chosen whether or not they have the PCI devices, and boots fail on those that do not"
        yield _Need(_PCI_FILTER, declared, _off(effect, ALIAS, None, "warning"))
    numa_keys = [key for key in _NUMA_KEYS if specs.get(key, "0") not in ("0", "shared")]
    if numa_keys and specs.get("resources:MEMORY_MB") != "0":
        effect = f"hosts are chosen whether or not they can honour {numa_keys[0]}, and boots fail on those that cannot"
        yield _Need(_NUMA_FILTER, declared, _off(effect, numa_keys[0], None, "warning"))


def _aliases(catalog: Catalog) -> Iterator[Finding]:
    defined = catalog.scheduler.pci_aliases
    hardware = [node_class.hardware for node_class in catalog.node_classes.values() if node_class.hardware]
    on_hosts = {pool.alias for node in hardware for pool in node.pci or ()}
    for declared in catalog.flavors.values():
        if declared.damaged or declared.retired or ALIAS not in declared.flavor.extra_specs:
            continue
        for alias in dict.fromkeys(device.alias for device in read_guest(declared.flavor).devices):
            if alias in (known := on_hosts if defined is None else defined):
                continue
            near = nearest(alias, known)
            problem = Problem(UNKNOWN_ALIAS, "", near and f"did you mean {near}?", ALIAS, "value")
            if defined is None:
                message = f"the catalog does not say whether nova.conf defines the PCI alias {alias}"
                yield declared.finding(problem._replace(message=message, severity="warning"))
            else:
                yield declared.finding(problem._replace(message=f"pci_aliases has no {alias}, so every boot fails"))
