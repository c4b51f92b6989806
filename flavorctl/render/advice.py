"""The nova.conf settings that a catalog relies on, and whether to pack or spread each class."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog, NodeClass
from flavorctl.catalog.needed_settings import catalog_needs, multipliers_without_weigher
from flavorctl.catalog.nodes import placeholder_host
from flavorctl.model import Node
from flavorctl.nova.request import BootRequest, resource_request
from flavorctl.nova.settings.scheduler import DEFAULT_FILTERS
from flavorctl.nova.settings.weighers import ESSENTIAL_WEIGHERS, FREE_SPACE_WEIGHERS, Weigher

# Hosts within a tenth of each other fill nearly evenly.
_UNEVEN_RATIO = 1.1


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


def missing_weighers(catalog: Catalog, *, advises_fill: bool) -> list[Weigher]:
    """Return the weighers that weight_classes lacks, and that server groups, a multiplier or the advice relies on."""
    needed = [
        *(FREE_SPACE_WEIGHERS if advises_fill else ()),
        *(weigher for weigher, _ in multipliers_without_weigher(catalog)),
        *ESSENTIAL_WEIGHERS,
    ]
    return [weigher for weigher in dict.fromkeys(needed) if not catalog.scheduler.may_load(weigher)]


class FillAdvice(NamedTuple):
    """Whether to pack a class's servers onto few hosts or to spread them, and why."""

    pack: bool
    reason: str


def fill_advice(catalog: Catalog, node_class: NodeClass) -> FillAdvice:
    """Advise packing where spreading, which leaves every host partly used, would shut out a large flavor."""
    if node_class.fill:
        return FillAdvice(node_class.fill == "pack", "the catalog says so")
    if not node_class.hardware_kinds:
        return FillAdvice(False, "its hardware is not declared, so Nova's default stands")
    by_kind = (_fill_advice_for(catalog, node_class, kind.node) for kind in node_class.hardware_kinds)
    return max(by_kind, key=lambda advice: advice.pack)


def _fill_advice_for(catalog: Catalog, node_class: NodeClass, hardware: Node) -> FillAdvice:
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


class UnevenReach(NamedTuple):
    """Flavors that reach the same node classes, whose hosts differ in size."""

    flavors: list[str]
    largest_in: Mapping[str, list[str]]
    """Each of those classes, with the resources that differ between them and of which its hosts have the most."""


def uneven_reaches(catalog: Catalog, reaches: Iterable[tuple[str, frozenset[str]]]) -> list[UnevenReach]:
    """`reaches` holds the name and the hosts of each flavor. A class with no declared hardware is not compared."""
    flavors_by_hosts: dict[frozenset[str], list[str]] = {}
    for flavor, hosts in reaches:
        flavors_by_hosts.setdefault(hosts, []).append(flavor)
    sizes, members = {}, {}
    for name, node_class in catalog.node_classes.items():
        if node_class.hardware_kinds and not node_class.resource_class:
            kinds = [_weighed_amounts(kind.node) for kind in node_class.hardware_kinds]
            sizes[name] = {label: max(each.get(label, 0) for each in kinds) for kind in kinds for label in kind}
            unlisted = [*node_class.hardware_by_host, placeholder_host(name)]
            members[name] = catalog.aggregates[node_class.aggregate].hosts or unlisted
    found: dict[tuple[str, ...], UnevenReach] = {}
    for hosts, flavors in flavors_by_hosts.items():
        classes = tuple(name for name in sizes if not hosts.isdisjoint(members[name]))
        largest_in = _largest_in({name: sizes[name] for name in classes})
        if any(largest_in.values()):
            found.setdefault(classes, UnevenReach([], largest_in)).flavors.extend(flavors)
    return list(found.values())


def _weighed_amounts(host: Node) -> dict[str, float]:
    """What the weighers find free on an empty host. Of the three, only CPUWeigher applies the allocation ratio."""
    inventories = host.root.inventories
    return {
        label: one.total * one.ratio if resource == "VCPU" else one.total - one.reserved
        for resource, label in (("MEMORY_MB", "memory"), ("VCPU", "vCPUs"), ("DISK_GB", "disk"))
        if (one := inventories.get(resource))
    }


def _largest_in(sizes: Mapping[str, Mapping[str, float]]) -> dict[str, list[str]]:
    def stands_out(label: str, amount: float) -> bool:
        amounts = [size[label] for size in sizes.values() if label in size]
        return amount == max(amounts) > min(amounts) * _UNEVEN_RATIO

    return {name: [label for label in size if stands_out(label, size[label])] for name, size in sizes.items()}
