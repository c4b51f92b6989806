"""The traits that a compute driver reports by itself, as far as a node's hardware tells which they are.

The traits of the CPU mirror LibvirtDriver._get_cpu_traits.
"""

from collections.abc import Mapping

from flavorctl.model import Node
from flavorctl.nova.releases import ARCHITECTURE_TRAIT, ARCHITECTURE_TRAIT_IN_POINT_RELEASES

ARCHITECTURE_PREFIX = "HW_ARCH_"
_HYPERTHREADING = "HW_CPU_HYPERTHREADING"
_CPU_FLAG_PREFIX = "HW_CPU_X86_"  # The driver has traits for the flags of no other architecture.
_MEMORY_ENCRYPTION_PREFIXES = ("HW_CPU_X86_AMD_SEV", "HW_CPU_X86_INTEL_TDX")


def architecture(node: Node) -> str | None:
    """Return the architecture of a node's CPU, such as x86_64, if its capabilities or its traits state it."""
    if stated := _cpu_info(node).get("arch") or node.capabilities.get("cpu_arch"):
        return str(stated).lower()
    traits = [trait for trait in node.root.traits if trait.startswith(ARCHITECTURE_PREFIX)]
    return traits[0].removeprefix(ARCHITECTURE_PREFIX).lower() if len(traits) == 1 else None


def derived_traits(node: Node, threads_per_core: int, nova: int) -> frozenset[str]:
    """Return the traits that the driver is certain to report for this hardware."""
    if not runs_libvirt(node):
        return frozenset()
    traits = {_HYPERTHREADING} if threads_per_core > 1 else set()
    if ARCHITECTURE_TRAIT.is_in(nova) and (name := architecture(node)):
        traits.add(ARCHITECTURE_PREFIX + name.upper())
    return frozenset(traits)


def may_report(node: Node, trait: str, nova: int) -> bool:
    """Tell whether the driver may give a trait to a node whose declared hardware does not list it."""
    if trait.startswith(("COMPUTE_", "OWNER_")):
        return True
    if not trait.startswith("HW_") or not runs_libvirt(node):
        return False
    name = architecture(node)
    if trait.startswith(ARCHITECTURE_PREFIX):
        is_own = name in (None, trait.removeprefix(ARCHITECTURE_PREFIX).lower())
        return is_own and ARCHITECTURE_TRAIT_IN_POINT_RELEASES.is_in(nova)
    if trait.startswith(_MEMORY_ENCRYPTION_PREFIXES):
        providers = (node.root, *node.children)
        return any("MEM_ENCRYPTION_CONTEXT" in provider.inventories for provider in providers)
    # Hardware that lists the traits of its CPU's flags is taken to list every trait of the CPU.
    lists_flags = any(listed.startswith(_CPU_FLAG_PREFIX) for listed in node.root.traits)
    if trait == _HYPERTHREADING:
        return not lists_flags and not node.numa_cells
    # Which of the CPU's features become traits depends on [libvirt] cpu_mode, which no API shows.
    may_be_x86 = name in (None, "x86_64", "i686")
    return trait.startswith(_CPU_FLAG_PREFIX) and may_be_x86 and (not lists_flags or "features" in _cpu_info(node))


def runs_libvirt(node: Node) -> bool:
    """A node that names no hypervisor is taken to have Nova's usual driver."""
    return str(node.capabilities.get("hypervisor_type") or "QEMU").upper() in ("QEMU", "KVM")


def _cpu_info(node: Node) -> Mapping[str, object]:
    cpu_info = node.capabilities.get("cpu_info")
    return cpu_info if isinstance(cpu_info, Mapping) else {}
