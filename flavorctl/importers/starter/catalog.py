"""A small first catalog, with comments that lead to the next step."""

from collections.abc import Sequence
from typing import Any

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.editing.yaml_text import Block, document, noted
from flavorctl.catalog.pinning import class_trait
from flavorctl.errors import InputError
from flavorctl.hostlist import expand_hosts
from flavorctl.importers.adopt.confirmation import ROOT, load_texts
from flavorctl.importers.naming import slug
from flavorctl.importers.settings import CloudSection, cloud_section
from flavorctl.importers.starter.class_options import ClassOptions
from flavorctl.importers.starter.sizes import WORKLOADS, Size, sizes_for
from flavorctl.phrases import listing
from flavorctl.units import format_size

_SIZE_NAMES = ("small", "medium", "large", "xlarge")
_STEPS = (
    "",
    "  flavorctl lint .      checks this file, with no cloud",
    "  flavorctl matrix .    shows where each flavor can land",
    "  flavorctl plan .      shows what would change in the cloud",
    "  flavorctl apply .     makes those changes",
    "  flavorctl verify . --image NAME      boots test servers to prove where they land",
    "",
)
_CLASSES = (
    "Kinds of host. Each becomes an aggregate, and its flavors land on its hosts only. With `exclusive: true`, no "
    "other flavor may land there. `hardware` describes one host, so that lint can judge placement with no cloud."
)
_MADE_UP = "Put in your own hosts, as `openstack compute service list --service nova-compute` names them."
_NO_CELLS = "No API shows NUMA cells. Add numa_cells to the hardware, and remove this entry."
_NO_NUMA_FILTER = "Pinned flavors need NUMATopologyFilter. Enable it, declare cloud.scheduler, and remove this entry."
_FLAVORS = (
    "Each size is a whole share of its host, so that any mix of sizes can fill one. Memory is a little under the "
    "round number because the host keeps some for itself: rounding it up would cost each host a server.",
    "To keep a flavor for some projects, add `projects: [NAME]`. `flavorctl keys` lists what `extra_specs` can hold.",
)


def starter(wishes: Sequence[ClassOptions], settings: CloudSection, made_up: bool) -> tuple[str, Catalog]:
    """The catalog's text, and the catalog as read back from it. `made_up` hosts are examples, not a cloud's."""
    _check_apart(wishes)
    classes = {wish.name: _class(wish, settings) for wish in wishes}
    sections: dict[str, Any] = {
        "version": 1,
        "cloud": cloud_section(settings, "traits"),
        "node_classes": noted(classes, _CLASSES, *([_MADE_UP] if made_up else [])),
    }
    # Sizes come from the hardware as lint will read it, with Nova's defaults filled in.
    declared = load_texts({ROOT: document(sections)}).node_classes
    flavors: dict[str, Any] = {}
    for wish in wishes:
        node = declared[wish.name].hardware
        try:
            flavors |= _flavors(wish, sizes_for(node, wish.workload) if node else [])
        except InputError as error:
            raise InputError(f"node class {wish.name}: {error.message}", error.cure) from error
    sections["flavors"] = noted(flavors, *_FLAVORS)
    policy: dict[str, Any] = {"require_node_class": True}
    if not settings.knows_scheduler and any(wish.workload == "pinned" for wish in wishes):
        policy["ignore"] = [noted({"rule": "filter-unknown", "key": "hw:cpu_policy"}, _NO_NUMA_FILTER)]
    sections["policy"] = noted(policy, "House rules. A flavor with no class could land anywhere.")
    text = document(
        sections, "A first catalog, written by `flavorctl init`. Edit it, and then, in this folder:", *_STEPS
    )
    return text, load_texts({ROOT: text})


def _check_apart(wishes: Sequence[ClassOptions]) -> None:
    names: dict[str, ClassOptions] = {}
    owners: dict[str, ClassOptions] = {}
    for wish in wishes:
        if (other := names.setdefault(class_trait(wish.name), wish)) is not wish:
            raise InputError(f"the node classes {other.name} and {wish.name} have the same name", "rename one")
        hosts = (host for pattern in wish.hosts for host in expand_hosts(pattern))
        if shared := [host for host in hosts if owners.setdefault(host, wish) is not wish]:
            both = f"{owners[shared[0]].name} and {wish.name}"
            raise InputError(f"{listing(shared)} would be in both {both}", "give each host one class")


def _class(wish: ClassOptions, settings: CloudSection) -> Block:
    fields = Block({"hosts": wish.hosts} | ({"exclusive": True} if wish.exclusive else {}), hardware=wish.hardware)
    # NUMA cells decide nothing where the filter is known to be off.
    if wish.workload == "pinned" and "numa_cells" not in wish.hardware and settings.may_filter_by_numa:
        fields["ignore"] = [noted("placement-unknown", _NO_CELLS)]
    return fields


def _flavors(wish: ClassOptions, sizes: Sequence[Size]) -> dict[str, Any]:
    flavors: dict[str, Any] = {}
    for number, size in enumerate(sizes):
        entry: dict[str, Any] = {"node_class": wish.name, "vcpus": size.vcpus, "ram": format_size(size.ram, "MiB")}
        entry["disk"] = size.disk
        if size.ephemeral:
            entry["ephemeral"] = size.ephemeral
        if size.specs:
            entry["extra_specs"] = Block(size.specs)
        suffix = f"{slug(size.device.removeprefix('CUSTOM_'))}-x{size.units}" if size.device else _SIZE_NAMES[number]
        fits = ", ".join(str(each.per_host) for each in sizes)
        about = f"{wish.name}: {WORKLOADS[wish.workload]}. To a host, size by size: {fits}."
        flavors[f"{wish.name}.{suffix}"] = entry if number else noted(entry, about)
    return flavors
