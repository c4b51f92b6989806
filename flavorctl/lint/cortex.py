"""With policy.cortex, report what the cortex scheduler would ignore or reject.

Its KVM pipelines drop Nova's candidates and start again from every Hypervisor object.
"""

import re
from collections.abc import Iterator

from flavorctl.catalog.declared import Catalog
from flavorctl.findings import Finding, Problem
from flavorctl.model import Flavor
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, TRAIT_KEY_PREFIX
from flavorctl.nova.operators import OPERATORS
from flavorctl.phrases import listing
from flavorctl.rules.policy import CORTEX_CAPABILITY, CORTEX_HYPERVISOR_TYPE, CORTEX_IGNORED, CORTEX_TARGETING

_TYPE = "capabilities:hypervisor_type"
_UNREAD = re.compile(
    r"resources[\w-]*:.*|trait[\w-]+:.*|group_policy|pci_passthrough:alias"
    r"|hw:(cpu_policy|cpu_thread_policy|mem_page_size|numa_nodes|pmem|mem_encryption)"
)


def check(catalog: Catalog) -> Iterator[Finding]:
    if not catalog.policy.cortex:
        return
    for declared in catalog.flavors.values():
        bare_metal = any(catalog.node_classes[name].resource_class for name in declared.node_classes)
        # A flavor is damaged if a part of it could not be read, which has its own finding.
        if not (declared.retired or declared.damaged or bare_metal):
            yield from map(declared.finding, (*_capabilities(declared.flavor), *_placement(declared.flavor)))
    if any(not declared.node_classes for declared in catalog.flavors.values()):
        for node_class in (each for each in catalog.node_classes.values() if each.isolated):
            message = "cortex does not know isolated aggregates, so a flavor with no class may land here"
            problem = Problem(CORTEX_TARGETING, message, "write `isolate: false` on the class", "exclusive", "field")
            yield catalog.aggregates[node_class.aggregate].finding(problem)


def _has_operator(value: str) -> bool:
    """Unlike Nova's filter, this needs no blank after the operator."""
    return value.lstrip().startswith(tuple(OPERATORS))


def _capabilities(flavor: Flavor) -> Iterator[Problem]:
    given = flavor.extra_specs.get(_TYPE)
    if given is None:
        yield Problem(CORTEX_HYPERVISOR_TYPE, f"it has no {_TYPE}")
    elif given not in ("QEMU", "CH") and not _has_operator(given):
        meant = {"qemu": "QEMU", "kvm": "QEMU", "ch": "CH"}.get(given.strip().lower())
        suggestion = f"write {meant or 'QEMU or CH'}"
        yield Problem(
            CORTEX_HYPERVISOR_TYPE, f"cortex knows no hypervisor type {given!r}", suggestion, _TYPE, "value", meant
        )
    for key, value in flavor.extra_specs.items():
        if key.startswith("capabilities:") and _has_operator(value):
            message = f"the operator in {key} switches cortex's capability filter off"
            yield Problem(CORTEX_CAPABILITY, message, key=key, part="value")
        elif key.startswith("capabilities:") and key not in (_TYPE, "capabilities:cpu_arch"):
            other = "cortex calls it capabilities:cpu_arch" if key == "capabilities:cpu_info:arch" else None
            yield Problem(CORTEX_CAPABILITY, f"{key} leaves no host under cortex", other, key)


def _placement(flavor: Flavor) -> Iterator[Problem]:
    specs = flavor.extra_specs
    aggregate_specs = [key for key in specs if key.startswith(AGGREGATE_SPEC_PREFIX)]
    if aggregate_specs and not any(key.startswith(TRAIT_KEY_PREFIX) for key in specs):
        message = f"cortex does not read {listing(aggregate_specs)}, and nothing else keeps it on its hosts"
        yield Problem(CORTEX_TARGETING, message, key=aggregate_specs[0])
    if unread := [key for key, value in specs.items() if _UNREAD.fullmatch(key) and value != "shared"]:
        yield Problem(CORTEX_IGNORED, f"cortex chooses a host without regard to {listing(unread)}", key=unread[0])
