"""The nova.conf settings that a catalog relies on, and whether to pack or spread each class."""

from typing import NamedTuple

from flavorctl.catalog.declared import Catalog, NodeClass
from flavorctl.catalog.needed_settings import catalog_needs
from flavorctl.nova.request import BootRequest, resource_request
from flavorctl.nova.settings.scheduler import DEFAULT_FILTERS


def settings_needed_by(catalog: Catalog) -> dict[str, list[str]]:
    """Return each setting that the catalog relies on, with the names of the flavors and aggregates that rely on it.

    A filter that is on by default is left out, unless the catalog declares it off.
    """
    on_anyway = set(DEFAULT_FILTERS).intersection(catalog.scheduler.enabled_filters)
    needed_by: dict[str, list[str]] = {}
    for setting, name in dict.fromkeys((need.setting, need.owner.name) for need in catalog_needs(catalog)):
        if setting not in on_anyway:
            needed_by.setdefault(setting, []).append(name)
    return needed_by


class FillAdvice(NamedTuple):
    """Whether to pack a class's servers onto few hosts or to spread them, and why."""

    pack: bool
    reason: str


def fill_advice(catalog: Catalog, node_class: NodeClass) -> FillAdvice:
    """Advise packing where spreading, which leaves every host partly used, would shut out a large flavor."""
    if node_class.fill:
        return FillAdvice(node_class.fill == "pack", "the catalog says so")
    hardware = node_class.hardware
    if hardware is None:
        return FillAdvice(False, "its hardware is not declared, so Nova's default stands")
    if hardware.children or hardware.pci:
        return FillAdvice(True, "spreading would scatter its free devices, so that a flavor with several finds no host")
    capacity = {name: (one.total - one.reserved) * one.ratio for name, one in hardware.root.inventories.items()}
    shares = [
        (amount / capacity[resource], declared.name, resource)
        for declared in catalog.flavors.values()
        if node_class.name in declared.node_classes and not declared.retired
        for resource, amount in resource_request(BootRequest(declared.flavor), catalog.scheduler).resources.items()
        if capacity.get(resource, 0) > 0
    ]
    share, flavor, resource = max(shares, default=(0, "", ""))
    if share >= 0.25:
        return FillAdvice(
            True, f"{flavor} takes {share:.0%} of a host's {resource}, and spreading would leave it no room"
        )
    return FillAdvice(
        False, "no flavor takes a quarter of a host, so little is lost, and one host's failure hurts less"
    )
