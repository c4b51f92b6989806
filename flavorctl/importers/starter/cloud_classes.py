"""Describe the node classes of a first catalog from a cloud's hosts."""

from collections.abc import Iterator, Sequence

from flavorctl.catalog.nodes import nodes_by_host
from flavorctl.catalog.other_services import owning_service
from flavorctl.catalog.pinning import TRAIT_PREFIX
from flavorctl.errors import InputError
from flavorctl.hostlist import compress_hosts
from flavorctl.importers.hardware import (
    accelerator_units,
    bare_metal_class,
    group_alike,
    hardware_of,
    name_groups,
    threads,
    total,
    workload_of,
)
from flavorctl.importers.naming import can_list_hosts
from flavorctl.importers.starter.class_options import ClassOptions
from flavorctl.importers.starter.devices import alias_targets, pci_devices
from flavorctl.importers.starter.shared_disk import hosts_sharing_a_disk, may_share_one_disk
from flavorctl.model import Aggregate, Cloud, Flavor, Node
from flavorctl.nova.releases import Release
from flavorctl.nova.settings.nova_conf import NovaConf
from flavorctl.phrases import listing


def classes_of_cloud(cloud: Cloud, conf: NovaConf | None, release: Release) -> tuple[list[ClassOptions], list[str]]:
    """Return a class for each kind of hardware, and notes on what was left out or could only be inferred."""
    usable, others = [], []
    for host, (node, *more) in nodes_by_host(cloud).items():
        sized = total(node, "MEMORY_MB") and threads(node)
        if sized and not more and not bare_metal_class(node) and can_list_hosts([host]):
            usable.append(node)
        else:
            others.append(host)
    if not usable:
        fix = "describe the hosts with --class instead"
        raise InputError("the cloud has no hypervisor whose CPUs and memory Placement knows", fix)
    class_traits = {trait for node in usable for trait in node.root.traits if trait.startswith(TRAIT_PREFIX)}
    sharing, targets = hosts_sharing_a_disk(usable), alias_targets(conf, release.nova)

    def workload(node: Node) -> str:
        # A host with more devices than threads, such as a network card's functions, is not there for the devices.
        has_devices = 0 < sum(pci_devices(node, targets).by_alias.values()) <= threads(node)
        return "gpu" if has_devices else workload_of(node, node.host in sharing)

    # If a class took a name that the cloud uses, the first apply would change that object.
    taken = [*cloud.aggregates, *(name.partition(".")[0] for name in cloud.flavors)]
    classes = []
    for name, nodes in name_groups(group_alike(usable, class_traits), taken, workload).items():
        hardware, devices = hardware_of(nodes, release, class_traits), pci_devices(nodes[0], targets)
        if devices.by_alias and "pci" not in hardware:
            hardware["pci"] = [{"alias": alias, "count": number} for alias, number in sorted(devices.by_alias.items())]
        node_class = ClassOptions(
            name,
            tuple(compress_hosts(node.host for node in nodes)),
            hardware,
            workload(nodes[0]),
            # An exclusive class would take hosts away from the flavors that the cloud has already.
            exclusive=workload(nodes[0]) == "gpu" and not cloud.flavors,
            shares_disk=nodes[0].host in sharing,
            devices_without_alias=devices.without_alias,
        )
        classes.append(node_class)
    return classes, list(_notes(cloud, classes, usable, others, has_conf=conf is not None))


def _has_vgpu_types_without_traits(node: Node) -> bool:
    return any(kind.name == "VGPU" and len(set(units)) > 1 for kind, units in accelerator_units(node).items())


def _notes(
    cloud: Cloud, classes: Sequence[ClassOptions], nodes: Sequence[Node], left_out: Sequence[str], has_conf: bool
) -> Iterator[str]:
    if left_out:
        yield f"hosts that are bare metal or of unknown size are left out: {listing(left_out)}"
    if sharing := [each.name for each in classes if each.shares_disk]:
        yield (
            f"the disk that the hosts of {listing(sharing)} report looks like the size of a shared pool, such as "
            "Ceph's. So their flavors have ordinary disks, and not a share of that figure"
        )
    elif may_share_one_disk(nodes):
        yield (
            "every host reports about the same disk, which is taken for its own and shared out among its flavors. If "
            "it is a shared pool, such as Ceph's, give the flavors smaller disks"
        )
    if lacking := [each for each in classes if each.devices_without_alias]:
        devices = listing(frozenset[str]().union(*(each.devices_without_alias for each in lacking)))
        why = "nova.conf has no usable alias of their resource class" if has_conf else "no API shows the aliases"
        yield (
            f"no flavor asks for the PCI devices {devices} of {listing(each.name for each in lacking)}. Only a PCI "
            f"alias attaches one, and {why}: give --nova-conf the file that defines it"
        )
    if mixed := [node.host for node in nodes if _has_vgpu_types_without_traits(node)]:
        yield (
            f"the cards of {listing(mixed)} offer different numbers of vGPUs, so they may have different types, but no "
            "trait tells them apart and a server gets any of them. Give each type's resource providers a custom "
            "trait, and run init again for a flavor of each"
        )
    objects: list[Flavor | Aggregate] = [*cloud.flavors.values(), *cloud.aggregates.values()]
    if not all(map(owning_service, objects)):
        yield "the cloud has flavors or aggregates, which this catalog leaves alone: `flavorctl import` adopts them"
