"""The nova.conf settings that a catalog relies on, and whether to pack or spread each class."""

from collections.abc import Iterator
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog, NodeClass
from flavorctl.catalog.pinning import (
    AGGREGATE_FILTER,
    AGGREGATE_SPEC,
    ISOLATION,
    METADATA_FILTERS,
    TENANT_FILTER,
    TENANT_KEY,
)
from flavorctl.nova.request import BootRequest, resource_request

_METADATA_NEEDS = {TENANT_KEY: TENANT_FILTER, **METADATA_FILTERS, "trait:": ISOLATION}


def needs(catalog: Catalog) -> dict[str, list[str]]:
    """Each filter or prefilter that is off by default and that the catalog relies on, with what relies on it."""
    needed: dict[str, list[str]] = {}
    for setting, user in dict.fromkeys(_needs(catalog)):
        needed.setdefault(setting, []).append(user)
    return needed


def _needs(catalog: Catalog) -> Iterator[tuple[str, str]]:
    for name, declared in catalog.flavors.items():
        guest = resource_request(BootRequest(declared.flavor), catalog.scheduler).guest
        if any(key.startswith(AGGREGATE_SPEC) for key in declared.flavor.extra_specs):
            yield AGGREGATE_FILTER, name
        if guest.cells:
            yield "NUMATopologyFilter", name
        if guest.devices:
            yield "PciPassthroughFilter", name
    for name, aggregate in catalog.aggregates.items():
        keys = [*aggregate.metadata, *([TENANT_KEY] if aggregate.projects else [])]
        yield from (
            (setting, name) for start, setting in _METADATA_NEEDS.items() for key in keys if key.startswith(start)
        )


class Fill(NamedTuple):
    pack: bool
    reason: str


def fill(catalog: Catalog, node_class: NodeClass) -> Fill:
    """Spreading leaves every host partly used, which shuts out a flavor that needs much of one."""
    if node_class.fill:
        return Fill(node_class.fill == "pack", "the catalog says so")
    hardware = node_class.hardware
    if hardware is None:
        return Fill(False, "its hardware is not declared, so Nova's default stands")
    if hardware.children or hardware.pci:
        return Fill(True, "spreading would scatter its free devices, so that a flavor with several finds no host")
    largest = {name: (s.total - s.reserved) * s.ratio for name, s in hardware.root.inventories.items()}
    shares = [
        (amount / largest[resource], declared.name, resource)
        for declared in catalog.flavors.values()
        if node_class.name in declared.node_classes and not declared.retired
        for resource, amount in resource_request(BootRequest(declared.flavor), catalog.scheduler).resources.items()
        if largest.get(resource, 0) > 0
    ]
    share, flavor, resource = max(shares, default=(0, "", ""))
    if share >= 0.25:
        return Fill(True, f"{flavor} takes {share:.0%} of a host's {resource}, and spreading would leave it no room")
    return Fill(False, "no flavor takes a quarter of a host, so little is lost, and one host's failure hurts less")
