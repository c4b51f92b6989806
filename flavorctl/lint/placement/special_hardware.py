"""Check that flavors ask for the huge pages, devices and dedicated CPUs that their hosts are set up with."""

from collections.abc import Iterator

from flavorctl.catalog.declared import DeclaredFlavor, NodeClass
from flavorctl.findings import Finding, Problem
from flavorctl.lint.placement.analysis import PlacementAnalysis, report_once
from flavorctl.model import Node
from flavorctl.nova.devices import UNNAMED_PCI_PREFIX, device_classes, is_pci_device
from flavorctl.nova.guest import ALIAS, PAGE_SIZE, read_guest
from flavorctl.nova.request import BASE_CLASSES, PLACEMENT_KEY
from flavorctl.nova.scheduler.placement.candidates import providers
from flavorctl.phrases import listing
from flavorctl.rules.placement import NO_DEDICATED_CPUS, NO_DEVICE_REQUESTED, NO_PAGE_SIZE
from flavorctl.simulate.capacity.totals import ram_outside_huge_pages
from flavorctl.units import format_size


def check(analysis: PlacementAnalysis) -> Iterator[Finding]:
    for name, node_class in analysis.catalog.node_classes.items():
        if nodes := [node for node in analysis.members[name] if node.has_provider]:
            yield from _check_huge_pages(analysis, node_class, nodes)
            yield from _check_devices(analysis, node_class, nodes)
            yield from _check_pinning(analysis, node_class, nodes)


def _flavors_reaching(analysis: PlacementAnalysis, nodes: set[str]) -> list[DeclaredFlavor]:
    groups = analysis.flavor_groups if nodes else ()
    return [declared for outcome, _, flavors in groups if not outcome.nodes.isdisjoint(nodes) for declared in flavors]


def _check_huge_pages(analysis: PlacementAnalysis, node_class: NodeClass, nodes: list[Node]) -> Iterator[Finding]:
    small_pages = {node.root.name: ram for node in nodes if (ram := ram_outside_huge_pages(node)) is not None}
    flavors = [one for one in _flavors_reaching(analysis, set(small_pages)) if PAGE_SIZE not in one.keys]
    if flavors:
        message = (
            f"with no {PAGE_SIZE}, a server on the node class {node_class.name} can use only the "
            f"{format_size(min(small_pages.values()), 'MiB')} outside huge pages, but Placement offers the huge pages "
            "too, so the host can run out of memory"
        )
        yield from report_once(Problem(NO_PAGE_SIZE, message), flavors, analysis.aggregate(node_class))


def _devices(node: Node) -> set[str]:
    """Name a node's devices by resource class or PCI alias. One with no name of its own may be a network card."""
    classes = (name for provider in providers(node) for name in device_classes(node, provider))
    named = (name for name in classes if not name.startswith(UNNAMED_PCI_PREFIX))
    return {*named, *(pool.alias for pool in node.pci or () if pool.count)}


def _asks_for_a_device(declared: DeclaredFlavor, other_classes: frozenset[str]) -> bool:
    for key, value in declared.flavor.extra_specs.items():
        match = PLACEMENT_KEY.match(key)
        if match and match[1] == "resources" and match[3] not in other_classes and value != "0":
            return True
    return ALIAS in declared.keys or "accel:device_profile" in declared.keys


def _check_devices(analysis: PlacementAnalysis, node_class: NodeClass, nodes: list[Node]) -> Iterator[Finding]:
    """A class of which only some hosts have devices is not there for the devices."""
    if not all(map(_devices, nodes)):
        return
    # A resources: key books one of the PCI devices that Nova reports, but only an alias attaches it.
    children = (child for node in nodes for child in node.children if is_pci_device(child))
    pci_classes = {name for child in children for name in child.inventories}
    other_classes = BASE_CLASSES.union(pci_classes)
    flavors = [
        declared
        for outcome, classes, flavors in analysis.flavor_groups
        if node_class.name in classes and analysis.reached(outcome, node_class)[0]
        for declared in flavors
        if not _asks_for_a_device(declared, other_classes) and not any(analysis.key_errors(declared))
    ]
    devices = listing({name for node in nodes for name in _devices(node)}, 3)
    message = f"the node class {node_class.name} has devices ({devices}), but a server gets none, as none is asked for"
    by_alias = f"ask with {ALIAS}, as a resources: key attaches no PCI device, or give the flavor another node_class"
    problem = Problem(NO_DEVICE_REQUESTED, message, by_alias if pci_classes else None)
    yield from report_once(problem, flavors, analysis.aggregate(node_class))


def _check_pinning(analysis: PlacementAnalysis, node_class: NodeClass, nodes: list[Node]) -> Iterator[Finding]:
    """Say where the class's own pinned flavors rely on hosts that have no PCPU."""
    without_pcpus = {
        node.root.name
        for node in nodes
        if "PCPU" not in node.root.inventories and any(cell.dedicated_cpus for cell in node.numa_cells or ())
    }
    flavors = [
        declared
        for declared in _flavors_reaching(analysis, without_pcpus)
        if node_class.name in declared.node_classes
        and read_guest(declared.flavor, nova=analysis.catalog.release.nova).pinning.pinned
    ]
    message = (
        f"the node class {node_class.name} has no dedicated CPUs, so pinning works there only if nova.conf has no "
        "cpu_shared_set"
    )
    yield from report_once(Problem(NO_DEDICATED_CPUS, message), flavors, analysis.aggregate(node_class))
