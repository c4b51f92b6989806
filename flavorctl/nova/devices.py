"""Tell which of a node's resource classes in Placement stand for devices, and which of those are PCI devices."""

from flavorctl.model import Node, Provider

PCI_DEVICE_TRAIT = "COMPUTE_MANAGED_PCI_DEVICE"
UNNAMED_PCI_PREFIX = "CUSTOM_PCI_"
"""A PCI device's resource class is this and its ids, unless `[pci] device_spec` names another."""
RESERVATION_PREFIX = "CUSTOM_RESERVATION_"
"""Blazar adds such a class for as long as a lease lasts."""


def is_pci_device(provider: Provider) -> bool:
    """Nova attaches such a device only for a PCI alias, whatever class `[pci] device_spec` gives it in Placement."""
    return PCI_DEVICE_TRAIT in provider.traits or any(
        name.startswith(UNNAMED_PCI_PREFIX) for name in provider.inventories
    )


def device_classes(node: Node, provider: Provider) -> list[str]:
    """Return the classes of one of a node's providers that stand for a device which a flavor can ask for.

    A custom class on the root provider may be anything, and only ports ask for a network card's standard classes.
    """
    is_child = provider is not node.root
    return [
        name
        for name in provider.inventories
        if name in ("VGPU", "PGPU", "FPGA", "PCI_DEVICE")
        or (is_child and name.startswith("CUSTOM_") and not name.startswith(RESERVATION_PREFIX))
    ]
