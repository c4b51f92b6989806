"""Read node classes and aggregates."""

from collections.abc import Mapping
from dataclasses import replace

from flavorctl.catalog.declared import (
    DeclaredAggregate,
    FreeShare,
    NodeClass,
    Origin,
    Pinning,
    ProjectRef,
    ToleratedLoss,
)
from flavorctl.catalog.document import Item
from flavorctl.catalog.hardware import default_hardware, read_hardware
from flavorctl.catalog.ignores import read_ignores
from flavorctl.catalog.pinning import DEFAULT_CLASS_KEY, class_trait
from flavorctl.catalog.selectors import read_selector
from flavorctl.catalog.value_reader import ValueReader
from flavorctl.findings import finding
from flavorctl.nova.names import custom_name
from flavorctl.nova.settings.scheduler import ISOLATION, SchedulerConfig
from flavorctl.phrases import listing
from flavorctl.rules.catalog_files import LIMIT_EXCEEDED

MAX_PROVIDERS = 500_000


def read_node_classes(
    tree: Item, pinning: Pinning, scheduler: SchedulerConfig, reader: ValueReader
) -> dict[str, NodeClass]:
    classes, sharing = {}, _classes_sharing_hosts(tree.entries("node_classes"))
    prefilter = tree.entries("cloud", "scheduler").get(ISOLATION)
    prefilter_declared_off = prefilter is not None and prefilter.value is False
    for name, item in tree.entries("node_classes").items():
        resource_class = item.get("resource_class") and custom_name(item.get("resource_class"))
        # A flavor targets bare metal by its resource class. Ironic would remove a trait that we put on its nodes.
        own_pinning = item.get("pinning", None if resource_class else pinning)
        by_trait = own_pinning in ("traits", "both") and not resource_class
        exclusive = item.get("exclusive", False)
        can_isolate = scheduler.enable_isolated_aggregate_filtering and item.get("isolate", True)
        project_lists = [item.get("projects"), item.get("access_lists")]
        kinds = read_hardware(item, resource_class, scheduler.nova, reader)
        classes[name] = NodeClass(
            name=name,
            item=item,
            lists_hosts="hosts" in item.entries() or "select" in item.entries(),
            selects_hosts="select" in item.entries(),
            aggregate=item.get("aggregate", name),
            key=item.get("key", DEFAULT_CLASS_KEY),
            value=item.get("value", name),
            trait=item.get("trait", class_trait(name)),
            by_trait=by_trait,
            by_aggregate=own_pinning in ("aggregate", "both"),
            exclusive=exclusive,
            said_not_exclusive=item.get("exclusive") is False,
            said_not_isolated=prefilter_declared_off or not by_trait or not item.get("isolate", True),
            said_open_to_projects=[] in project_lists and not any(project_lists),
            isolated=exclusive and by_trait and can_isolate,
            forbid=item.get("forbid", True),
            shares_hosts_with=frozenset(sharing.get(name, ())),
            headroom=_read_headroom(item, reader),
            hardware=default_hardware(kinds, resource_class),
            hardware_by_host={host: kind.node for kind in kinds for host in kind.hosts or ()},
            hardware_kinds=kinds,
            resource_class=resource_class or None,
            description=item.get("description"),
            fill=item.get("fill"),
        )
    return classes


def _read_headroom(node_class: Item, reader: ValueReader) -> FreeShare | ToleratedLoss | None:
    if (item := node_class.entries().get("headroom")) is None:
        return None
    if "%" in item.value:
        return FreeShare(float(item.value.strip().rstrip("%")) / 100)
    if node_class.get("resource_class"):
        message = f"headroom cannot be {item.value.strip()} for bare metal, whose servers Nova cannot evacuate"
        reader.invalid(item, message, "give the share of machines to keep free, such as 10%")
        return None
    number, unit = item.value.split()
    return ToleratedLoss(int(number), "zone" if unit == "zone" else "host")


def _classes_sharing_hosts(classes: Mapping[str, Item]) -> dict[str, set[str]]:
    """For each class, the others that list one of its hosts."""
    unreported = ValueReader()  # A faulty range is reported later, when the aggregates are read.
    listed_by: dict[str, set[str]] = {}
    for name, item in classes.items():
        for host in unreported.hosts(item.elements("hosts")):
            listed_by.setdefault(host, set()).add(name)
    sharing: dict[str, set[str]] = {}
    for names in {frozenset(names) for names in listed_by.values()}:
        for name in names:
            sharing.setdefault(name, set()).update(names - {name})
    return sharing


def read_aggregates(
    tree: Item,
    classes: Mapping[str, NodeClass],
    access_lists: Mapping[str, tuple[ProjectRef, ...]],
    reader: ValueReader,
) -> dict[str, DeclaredAggregate]:
    plain = [_read_aggregate(name, item, reader) for name, item in tree.entries("aggregates").items()]
    of_classes = [_read_class_aggregate(node_class, access_lists, reader) for node_class in classes.values()]
    aggregates: dict[str, DeclaredAggregate] = {}
    for declared in (*of_classes, *plain):
        if aggregates.setdefault(declared.name, declared) is not declared:
            reader.duplicate(f"aggregate {declared.name}", aggregates[declared.name].item, declared.item)
    overriding = _overriding_items(tree)
    for declared in (*of_classes, *plain):
        _check_absent_hosts(declared, overriding, reader)
    providers = 0
    for node_class, declared in zip(classes.values(), of_classes, strict=True):
        _check_described_hosts(node_class, declared, reader)
        for kind in node_class.hardware_kinds:
            others = max(1, len((declared.hosts or {}).keys() - node_class.hardware_by_host.keys()))
            providers += (len(kind.hosts or ()) or others) * kind.nodes_per_host * (1 + len(kind.node.children))
        if providers > MAX_PROVIDERS:
            message = f"with {node_class.name}, the declared nodes and devices are past the limit of {MAX_PROVIDERS:,}"
            reader.findings.append(finding(LIMIT_EXCEEDED, node_class.item.key_location, message))
            break
    return aggregates


def _overriding_items(tree: Item) -> set[Item]:
    """The fields that `overrides` gives to node classes and aggregates, and the conditions of its selectors."""
    overrides = [*tree.entries("overrides", "node_classes").values(), *tree.entries("overrides", "aggregates").values()]
    return {item for each in overrides for item in (*each.entries().values(), *each.entries("select").values())}


def _check_absent_hosts(declared: DeclaredAggregate, overriding: set[Item], reader: ValueReader) -> None:
    """Where an override gives other hosts, the shared file's `absent` is about hosts that this catalog may not have."""
    fields = declared.item.entries()
    chooser = fields.get("hosts") or declared.item.entries("select").get("name")
    if not declared.absent or (chooser in overriding and fields["absent"] not in overriding):
        return
    selector, strangers = declared.selector, dict[Item, list[str]]()
    for host, entry in declared.absent.items():
        if not (selector.allows_name(host) if selector else host in (declared.hosts or ())):
            strangers.setdefault(entry, []).append(host)
    for entry, hosts in strangers.items():
        owner = declared.node_class or declared.name
        message = f"absent names {listing(hosts)}, which the hosts of {owner} do not include"
        fix = f"correct the name, or put it back in {declared.hosts_field}: an absent host stays there too"
        reader.invalid(entry, message, fix)


def _check_described_hosts(node_class: NodeClass, declared: DeclaredAggregate, reader: ValueReader) -> None:
    def may_be_member(host: str) -> bool:
        if declared.selector:
            return declared.selector.allows_name(host)
        return declared.hosts is None or host in declared.hosts

    for described in (kind.hosts for kind in node_class.hardware_kinds if kind.hosts):
        if non_members := [host for host in described if not may_be_member(host)]:
            message = f"hardware describes {listing(non_members)}, which the hosts of {node_class.name} do not include"
            fix = f"correct the name here, or add it to the class's {declared.hosts_field}"
            reader.invalid(described[non_members[0]], message, fix)


def _read_class_aggregate(
    node_class: NodeClass, access_lists: Mapping[str, tuple[ProjectRef, ...]], reader: ValueReader
) -> DeclaredAggregate:
    aggregate = _read_aggregate(node_class.aggregate, node_class.item, reader)
    findings_before = len(reader.findings)
    projects = reader.projects(node_class.item, access_lists)
    if node_class.item.elements("access_lists") and not projects and len(reader.findings) == findings_before:
        reader.invalid(
            node_class.item.entries()["access_lists"],
            f"node class {node_class.name} is reserved for empty access lists, which would open it to every project",
            "add a project to the list, or remove access_lists if the class is to be open",
        )
    return replace(aggregate, node_class=node_class.name, projects=projects)


def _read_aggregate(name: str, item: Item, reader: ValueReader) -> DeclaredAggregate:
    metadata = dict(item.entries("metadata"))
    if zone_key := metadata.pop("availability_zone", None):
        reader.invalid(zone_key, "availability_zone is a field of its own", "move it out of metadata, one level up")
    lists_hosts = "hosts" in item.entries()
    return DeclaredAggregate(
        kind="aggregate",
        name=name,
        item=item,
        fields={key: Origin(child) for key, child in item.entries().items()},
        keys={key: Origin(child) for key, child in metadata.items()},
        ignore=read_ignores([item]),
        hosts=reader.hosts(item.elements("hosts")) if lists_hosts else None,
        manage_hosts=lists_hosts and item.get("manage_hosts", True),
        manage_metadata=item.get("manage_metadata", True),
        metadata={key: child.value for key, child in metadata.items()},
        availability_zone=item.get("availability_zone") or None,
        traits=item.texts("traits"),
        selector=read_selector(item, reader),
        absent=reader.hosts(item.elements("absent")),
    )
