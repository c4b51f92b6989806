"""Write a small first catalog, with comments that lead to the next step."""

from collections.abc import Sequence
from typing import Any

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.editing import Block, commented, document
from flavorctl.catalog.pinning import class_trait
from flavorctl.errors import InputError
from flavorctl.hostlist import expand_hosts
from flavorctl.importers.hardware import DeviceKind
from flavorctl.importers.naming import slug
from flavorctl.importers.read_back import ROOT_FILE, read_back
from flavorctl.importers.settings import CloudSection, cloud_section
from flavorctl.importers.starter.class_options import ClassOptions
from flavorctl.importers.starter.sizes import WORKLOADS, FlavorSize, sizes_for
from flavorctl.nova.devices import UNNAMED_PCI_PREFIX
from flavorctl.phrases import listing
from flavorctl.rules.placement import NO_DEVICE_REQUESTED
from flavorctl.units import format_size

_SIZE_NAMES = ("small", "medium", "large", "xlarge")
_STEPS = (
    "",
    "  flavorctl lint .      checks this file, with no cloud",
    "  flavorctl matrix .    shows where each flavor can land",
    "  flavorctl plan .      shows what would change in the cloud",
    "  flavorctl apply .     makes those changes",
    "  flavorctl verify . --image NAME      boots test servers to prove it",
    "",
)
_CLASSES = (
    "A node class is a kind of host. It becomes an aggregate, and its flavors land only on its hosts. With "
    "`exclusive: true`, no other flavor may land there. `hardware` describes one host, so that lint can judge "
    "placement with no cloud."
)
_EXAMPLE_HOSTS = "Put in your own hosts, as `openstack compute service list --service nova-compute` names them."
_NO_CELLS = "No API shows NUMA cells. Add numa_cells to the hardware, and remove this entry."
_NO_DEVICE_FLAVOR = (
    "No flavor asks for these hosts' PCI devices. Only `pci_passthrough:alias: NAME:1` attaches one, with the name of "
    "a [pci] alias of nova.conf. Give the flavors that spec, and remove this entry."
)
_NO_NUMA_FILTER = "Pinned flavors need NUMATopologyFilter. Enable it, declare cloud.scheduler, and remove this entry."
_FLAVORS = (
    "Each size is a multiple of the one before, so mixed sizes fill a host evenly. Memory is a little under the "
    "round number because the host keeps some for itself: rounding it up would cost each host a server.",
    "To reserve a flavor for projects, add `projects: [NAME]`. `flavorctl keys` lists what `extra_specs` can hold.",
)


def starter_catalog(
    classes: Sequence[ClassOptions], settings: CloudSection, hosts_are_examples: bool
) -> tuple[str, Catalog]:
    """Return the catalog's text, and the catalog as it was read back from that text."""
    _check_distinct(classes)
    entries = {node_class.name: _class(node_class, settings) for node_class in classes}
    sections: dict[str, Any] = {
        "version": 1,
        "cloud": cloud_section(settings, "traits"),
        "node_classes": commented(entries, _CLASSES, *([_EXAMPLE_HOSTS] if hosts_are_examples else [])),
    }
    # Sizes come from the hardware as lint will read it, with Nova's defaults filled in.
    declared = read_back({ROOT_FILE: document(sections)}).node_classes
    flavors: dict[str, Any] = {}
    for node_class in classes:
        node = declared[node_class.name].hardware
        try:
            sizes = sizes_for(node, node_class.workload, node_class.shares_disk) if node else []
        except InputError as error:
            raise InputError(f"node class {node_class.name}: {error.message}", error.fix) from error
        flavors |= _flavors(node_class, sizes)
    sections["flavors"] = commented(flavors, *_FLAVORS)
    policy: dict[str, Any] = {"require_node_class": True}
    if not settings.knows_scheduler and any(node_class.workload == "pinned" for node_class in classes):
        policy["ignore"] = [commented({"rule": "filter-unknown", "key": "hw:cpu_policy"}, _NO_NUMA_FILTER)]
    sections["policy"] = commented(policy, "Every flavor must have a class, or it could land on any host.")
    text = document(
        sections, "A first catalog, written by `flavorctl init`. Edit it, and then, in this folder:", *_STEPS
    )
    return text, read_back({ROOT_FILE: text})


def _check_distinct(classes: Sequence[ClassOptions]) -> None:
    names: dict[str, ClassOptions] = {}
    owners: dict[str, ClassOptions] = {}
    for node_class in classes:
        if (other := names.setdefault(class_trait(node_class.name), node_class)) is not node_class:
            raise InputError(f"the node classes {other.name} and {node_class.name} have the same name", "rename one")
        hosts = (host for pattern in node_class.hosts for host in expand_hosts(pattern))
        if shared := [host for host in hosts if owners.setdefault(host, node_class) is not node_class]:
            both = f"{owners[shared[0]].name} and {node_class.name}"
            raise InputError(f"{listing(shared)} would be in both {both}", "give each host one class")


def _class(node_class: ClassOptions, settings: CloudSection) -> Block:
    fields = Block(
        {"hosts": node_class.hosts} | ({"exclusive": True} if node_class.exclusive else {}),
        hardware=node_class.hardware,
    )
    ignores = []
    # NUMA cells do not matter if the filter is known to be off.
    if node_class.workload == "pinned" and "numa_cells" not in node_class.hardware and settings.may_filter_by_numa:
        ignores.append(commented("placement-unknown", _NO_CELLS))
    # Lint does not take a device with no name of its own for the purpose of its host.
    named = [name for name in node_class.devices_without_alias if not name.startswith(UNNAMED_PCI_PREFIX)]
    if node_class.workload != "gpu" and (named or node_class.hardware.get("pci")):
        ignores.append(commented(NO_DEVICE_REQUESTED.id, _NO_DEVICE_FLAVOR))
    if ignores:
        fields["ignore"] = ignores
    return fields


def _device_label(device: DeviceKind) -> str:
    return "-".join(slug(name.removeprefix("CUSTOM_")) for name in (device.name, *device.required))


def _flavors(node_class: ClassOptions, sizes: Sequence[FlavorSize]) -> dict[str, Any]:
    flavors: dict[str, Any] = {}
    for number, size in enumerate(sizes):
        entry: dict[str, Any] = {
            "node_class": node_class.name,
            "vcpus": size.vcpus,
            "ram": format_size(size.ram, "MiB"),
        }
        entry["disk"] = size.disk
        if size.ephemeral:
            entry["ephemeral"] = size.ephemeral
        if size.specs:
            entry["extra_specs"] = Block(size.specs)
        suffix = f"{_device_label(size.device)}-x{size.units}" if size.device else _SIZE_NAMES[number]
        fits = ", ".join(str(each.per_host) for each in sizes)
        about = f"{node_class.name}: {WORKLOADS[node_class.workload]}. Servers of each size that fit on a host: {fits}."
        flavors[f"{node_class.name}.{suffix}"] = entry if number else commented(entry, about)
    return flavors
