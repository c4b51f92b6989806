"""ImagePropertiesFilter matches the image's architecture, hypervisor type and mode against what a host can run."""

from collections.abc import Iterator, Mapping

from flavorctl.model import Node
from flavorctl.nova.guest import image_properties, whole_number
from flavorctl.nova.releases import MAXPHYSADDR
from flavorctl.nova.scheduler import inputs
from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.node_index import NodeIndex, NodeSet
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Crash, Reject, Undecided, Verdict
from flavorctl.nova.version_conditions import VERSION_PROPERTY, is_readable_version, meets_conditions


def _supported_instances(node: Node) -> tuple[tuple[tuple[str, ...], ...], bool]:
    """Return each (architecture, hypervisor, mode) that a node is known to run, and whether the list is complete."""
    listed = node.capabilities.get("supported_instances")
    if listed is not None:
        return tuple(tuple(kind) for kind in listed), True
    # No API shows the list, and QEMU may emulate other architectures than the host's.
    cpu, hypervisor = node.capabilities.get("cpu_info"), str(node.capabilities.get("hypervisor_type") or "").lower()
    architecture = cpu.get("arch") if isinstance(cpu, Mapping) else node.capabilities.get("cpu_arch")
    return ((str(architecture or ""), "baremetal" if hypervisor == "ironic" else hypervisor, "hvm"),), False


def _version(node: Node) -> int | None:
    return whole_number(str(node.capabilities.get("hypervisor_version")))


def _check(index: NodeIndex, given: inputs.Items) -> Iterator[Verdict]:
    """Nova reads the hypervisor's version and the address bits only if the image has one of the three properties."""
    default = image_properties({"hw_architecture": index.config.image_properties_default_architecture or ""})
    image = default | image_properties(dict(given))
    required = {name: image[name] for name in ("hw_architecture", "img_hv_type", "hw_vm_mode") if image.get(name)}
    if not required:
        return
    wanted, left = ", ".join(f"{name}={value}" for name, value in required.items()), index.all
    why = Rejection("image", f"does not run images with {wanted}", subject=next(iter(required)), wanted=wanted)
    unknown = f"it is not known whether it runs images with {wanted}"
    for (kinds, is_complete), nodes in index.group_by(_supported_instances).items():
        if not any(set(required.values()) <= set(kind) for kind in kinds):
            left &= ~nodes
            yield Reject(nodes, why) if is_complete else Undecided(nodes, unknown)
    for verdict in _check_version(index, image.get(VERSION_PROPERTY), left):
        left &= ~verdict.nodes
        yield verdict
    if MAXPHYSADDR.is_in(index.config.nova) and whole_number(image.get("hw_maxphysaddr_bits", "")):
        # Nova looks the bits up in cpu_info as if that were a mapping, but it is JSON text.
        message = "the image's hw_maxphysaddr_bits raises an error in Nova's filter, which fails the request"
        yield Crash(left, Rejection("raises", message, subject="hw_maxphysaddr_bits"))


def _check_version(index: NodeIndex, wanted: str | None, nodes_left: NodeSet) -> Iterator[Verdict]:
    """Mirror _compare_product_version, which Nova calls only for a host that runs such images and has a version."""
    if not wanted:
        return
    for packed, nodes in index.group_by(_version).items():
        if packed == 0:
            continue
        # Nova packs a version into one number, with three digits for each part: 8002002 is 8.2.2.
        found = ".".join(str(int(part)) for part in f"{packed:,}".split(",")) if packed else None
        if found and not is_readable_version(found, index.config.nova):
            message = f"reading its hypervisor's version, {found}, raises an error, which fails the request"
            yield Crash(nodes & nodes_left, Rejection("raises", message, subject=VERSION_PROPERTY, wanted=wanted))
        elif found is None or (is_met := meets_conditions(found, wanted)) is None:
            yield Undecided(nodes, f"it is not known whether its hypervisor's version is {wanted}")
        elif not is_met:
            message = f"its hypervisor's version is {found}, and the image asks for {wanted}"
            yield Reject(nodes, Rejection("image", message, subject=VERSION_PROPERTY, wanted=wanted, found=(found,)))


FILTER = Filter("ImagePropertiesFilter", _check, inputs=(inputs.image,))
