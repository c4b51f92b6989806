"""Find the PCI aliases through which flavors can ask for the devices that Nova tracks in Placement."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from flavorctl.model import Node
from flavorctl.nova.devices import is_pci_device
from flavorctl.nova.names import custom_name
from flavorctl.nova.releases import PCI_IN_PLACEMENT
from flavorctl.nova.settings.nova_conf import NovaConf
from flavorctl.nova.settings.pci_aliases import AliasDefinition, alias_refusals
from flavorctl.nova.standard_names import standard_resource_classes, standard_traits


class AliasTarget(NamedTuple):
    """The devices in Placement that one definition of an alias stands for."""

    alias: str
    resource_class: str
    traits: frozenset[str]


class PciDevices(NamedTuple):
    by_alias: Mapping[str, int]
    without_alias: frozenset[str]
    """The resource classes of the devices that no alias is known to match."""


def alias_targets(conf: NovaConf | None, nova: int) -> list[AliasTarget]:
    """Leave out an alias that Nova refuses, or that a flavor cannot spell."""
    if conf is None:
        return []
    in_placement = conf.scheduler.get("pci_in_placement", False) and PCI_IN_PLACEMENT.is_in(nova)
    return [
        target
        for alias, definitions in conf.pci_aliases.items()
        if not (alias_refusals(definitions, nova, in_placement) or ":" in alias or "," in alias)
        for definition in definitions
        if (target := _target(alias, definition, in_placement))
    ]


def _target(alias: str, definition: AliasDefinition, in_placement: bool) -> AliasTarget | None:
    """Mirror get_resource_class and get_traits of nova.compute.pci_placement_translator."""
    has_ids = "vendor_id" in definition and "product_id" in definition
    if not (has_ids or in_placement):  # the scheduler then ignores resource_class, and may pick any device
        return None
    name = definition.get("resource_class") or f"PCI_{definition.get('vendor_id')}_{definition.get('product_id')}"
    listed = filter(None, definition.get("traits", "").split(","))
    traits = frozenset(_placement_name(trait, standard_traits()) for trait in listed)
    return AliasTarget(alias, _placement_name(name.upper(), standard_resource_classes()), traits)


def _placement_name(text: str, standard: frozenset[str]) -> str:
    return text.upper() if text in standard or text.upper().startswith("CUSTOM_") else custom_name(text)


def pci_devices(node: Node, targets: Sequence[AliasTarget]) -> PciDevices:
    """A device that several aliases match counts for the first."""
    by_alias, without_alias = Counter[str](), set()
    for provider in filter(is_pci_device, node.children):
        for name, inventory in provider.inventories.items():
            matching = (each for each in targets if each.resource_class == name and each.traits <= provider.traits)
            if target := next(matching, None):
                by_alias[target.alias] += inventory.total - inventory.reserved
            else:
                without_alias.add(name)
    return PciDevices(+by_alias, frozenset(without_alias))
