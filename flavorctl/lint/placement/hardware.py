"""Check the hardware that node classes declare against what the cloud reports."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from flavorctl.catalog.declared import HardwareKind, NodeClass
from flavorctl.catalog.document import Item
from flavorctl.catalog.hardware import nearly_equal
from flavorctl.findings import Finding, finding
from flavorctl.hostlist import host_list
from flavorctl.lint.placement.analysis import PlacementAnalysis
from flavorctl.model import Inventory, Node
from flavorctl.nova.driver_traits import may_report
from flavorctl.nova.request import BASE_CLASSES, PLACEMENT_KEY
from flavorctl.nova.scheduler.placement.candidates import providers
from flavorctl.phrases import listing
from flavorctl.rules.placement import HARDWARE_DIFFERS
from flavorctl.spelling import typo_for

_FIELDS = {
    "VCPU": ("vcpus", ""),
    "PCPU": ("dedicated_cpus", ""),
    "MEMORY_MB": ("ram", " MiB"),
    "DISK_GB": ("disk", " GiB"),
}
_RATIOS = {"VCPU": "cpu", "MEMORY_MB": "ram", "DISK_GB": "disk"}
_RESERVED = {"VCPU": "cpus", "MEMORY_MB": "ram", "DISK_GB": "disk"}


class _HardwareDifference(NamedTuple):
    path: tuple[str, ...]
    """The path of the field within `hardware`."""
    declared: str
    found: str


def check(analysis: PlacementAnalysis) -> Iterator[Finding]:
    if not analysis.existing:
        return
    keys = {key for declared in analysis.flavors for key in declared.keys}
    # The traits that the catalog gives are no hardware, even where `--only` leaves them as they are.
    given = analysis.cloud.owned_traits.union(analysis.catalog.host_traits, analysis.aggregate_traits)
    named = frozenset(match[3] for key in keys if (match := PLACEMENT_KEY.match(key))) - given
    for name, node_class in analysis.catalog.node_classes.items():
        nodes_by_kind: defaultdict[Item | None, list[Node]] = defaultdict(list)
        for node in analysis.members[name]:
            kind = node_class.kind_of(node.host)
            nodes_by_kind[kind.item if kind else None].append(node)
        for kind in (kind for kind in node_class.hardware_kinds if kind.item.entries()):
            differing = _differing(kind, nodes_by_kind[kind.item], named, analysis.catalog.release.nova)
            yield from (_finding(node_class, kind.item, *key, found) for key, found in differing.items())
        yield from _described_but_not_members(analysis, node_class)


def _described_but_not_members(analysis: PlacementAnalysis, node_class: NodeClass) -> Iterator[Finding]:
    """Where the members are listed, a misspelt name in `hardware` is found when the catalog is read."""
    declared = analysis.aggregate(node_class)
    if "hosts" in declared.item.entries() or not (members := analysis.hosts(node_class.name)):
        return
    for described in (kind.hosts for kind in node_class.hardware_kinds if kind.hosts):
        if non_members := frozenset(described) - members:
            message = (
                f"node class {node_class.name}: hardware describes {host_list(non_members)}, which it does not have"
            )
            fix = "correct the name or remove it, unless the host is still to come"
            where = described[min(non_members)].location
            yield finding(HARDWARE_DIFFERS, where, message, fix, subject=("aggregate", declared.name))


def _differing(
    kind: HardwareKind, nodes: Sequence[Node], named: frozenset[str], nova: int
) -> Mapping[tuple[tuple[str, ...], str], Mapping[str, str]]:
    """For each field's path and declared value, return the hosts that report another value, with that value."""
    differing: defaultdict[tuple[tuple[str, ...], str], dict[str, str]] = defaultdict(dict)
    listed = frozenset(trait for part in (kind.item, *kind.item.elements("devices")) for trait in part.texts("traits"))
    # The hardware may leave out the traits that the driver derives, and any that no flavor names.
    absent = frozenset(
        trait for trait in named - listed - kind.node.root.traits if not may_report(kind.node, trait, nova)
    )
    for node in (node for node in nodes if node.has_provider):
        for path, declared, found in (*_differences(kind.node, node, named), *_traits(listed, absent, node)):
            differing[path, declared][node.host] = found
    if "nodes" in kind.item.entries():
        for host, machines in Counter(node.host for node in nodes).items():
            if machines != kind.nodes_per_host:
                differing[("nodes",), f"nodes is {kind.nodes_per_host}"][host] = str(machines)
    return differing


def _finding(
    node_class: NodeClass, item: Item, path: tuple[str, ...], declared: str, found: Mapping[str, str]
) -> Finding:
    stated = True
    for key in path:
        stated = stated and key in item.entries()
        item = item.entries()[key] if stated else item
    by_default = not stated and path[0] in ("ratios", "reserved")
    message = (
        f"node class {node_class.name}: {declared}{' by default' if by_default else ''}, "
        f"but the cloud reports {listing(set(found.values()), 3)} for {host_list(frozenset(found))}"
    )
    subject = ("aggregate", node_class.aggregate)
    return finding(
        HARDWARE_DIFFERS, item.key_location, message, subject=subject, severity="note" if by_default else None
    )


def _differences(declared: Node, node: Node, named: frozenset[str]) -> Iterator[_HardwareDifference]:
    """Compare a node with the declared hardware.

    `named` holds the resource classes that flavors name. The hardware may leave out any others.
    """
    yield from _sizes(declared, node)
    expected, actual = _devices(declared), _devices(node)
    # A misspelt class is one difference, and not one class too many and another too few.
    meant = {name: typo_for(name, actual.keys() - expected.keys()) for name in expected.keys() - actual.keys()}
    for name in sorted(expected.keys() | (actual.keys() & named) - set(meant.values())):
        if expected.get(name) != actual.get(name):
            field = "resources" if name in declared.root.inventories else "devices"
            found = f"{actual[other]} of {other}" if (other := meant.get(name)) else actual.get(name, "none")
            yield _HardwareDifference((field,), f"hardware has {expected.get(name, 'none')} of {name}", found)
    yield from _capabilities(declared.capabilities, node.capabilities, ("capabilities",))


def _traits(listed: frozenset[str], absent: frozenset[str], node: Node) -> Iterator[_HardwareDifference]:
    present = node.root.traits.union(*(child.traits for child in node.children))
    for trait in sorted(listed - present):
        yield _HardwareDifference(("traits",), f"hardware has the trait {trait}", "no such trait")
    for trait in sorted(present & absent):
        yield _HardwareDifference(("traits",), f"hardware lacks the trait {trait}", "that trait")


def _sizes(declared: Node, node: Node) -> Iterator[_HardwareDifference]:
    for name, (field, unit) in _FIELDS.items():
        expected, actual = declared.root.inventories.get(name), node.root.inventories.get(name)
        if name in declared.unknown or name in node.unknown or (name == "PCPU" and "VCPU" in declared.unknown):
            continue
        if name == "DISK_GB" and actual is None:
            continue  # shared storage is on a provider outside the host's tree
        total, found = expected.total if expected else 0, actual.total if actual else 0
        if not (nearly_equal(total, found) if unit else total == found):
            yield _HardwareDifference((field,), f"{field} is {total}{unit}", f"{found}{unit}")
        if expected and actual and name in _RATIOS:
            if expected.ratio != actual.ratio:
                path = ("ratios", _RATIOS[name])
                yield _HardwareDifference(path, f"{'.'.join(path)} is {expected.ratio:g}", f"{actual.ratio:g}")
            if _reserved_differs(name, expected, actual):
                path = ("reserved", _RESERVED[name])
                yield _HardwareDifference(
                    path, f"{'.'.join(path)} is {expected.reserved}{unit}", f"{actual.reserved}{unit}"
                )


def _reserved_differs(name: str, expected: Inventory, actual: Inventory) -> bool:
    """Under reserve_disk_resource_for_image_cache the reserved disk follows the cache's size, so it is never exact."""
    if name == "DISK_GB" and nearly_equal(expected.total - expected.reserved, actual.total - actual.reserved):
        return False
    return expected.reserved != actual.reserved


def _devices(node: Node) -> dict[str, str]:
    """Describe the amounts of each class but CPU, RAM and disk, as "2 x 7" for two providers with seven each."""
    totals: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for provider in providers(node):
        for name, inventory in provider.inventories.items():
            if name not in BASE_CLASSES:
                totals[name][inventory.total] += 1
    return {
        name: " + ".join(f"{times} x {total}" if times > 1 else str(total) for total, times in sorted(amounts.items()))
        for name, amounts in totals.items()
    }


def _capabilities(
    declared: Mapping[str, Any], found: Mapping[str, Any], path: tuple[str, ...]
) -> Iterator[_HardwareDifference]:
    for name in sorted(declared.keys() & found.keys()):
        expected, actual, where = declared[name], found[name], (*path, name)
        if isinstance(expected, Mapping) and isinstance(actual, Mapping):
            yield from _capabilities(expected, actual, where)
        elif isinstance(expected, list) and isinstance(actual, list | tuple):
            if lacking := [str(one) for one in expected if one not in actual]:
                yield _HardwareDifference(where, f"{'.'.join(where)} has {listing(lacking)}", "nothing of the kind")
        elif str(expected) != str(actual):
            yield _HardwareDifference(where, f"{'.'.join(where)} is {expected}", str(actual))
