"""ImagePropertiesFilter matches the image's architecture, hypervisor type and mode against what a host can run."""

import operator
import re
from collections.abc import Iterator, Mapping

from flavorctl.model import Node
from flavorctl.nova.guest import image_properties, whole_number
from flavorctl.nova.releases import HYPERVISOR_VERSIONS_OF_ANY_LENGTH, MAXPHYSADDR
from flavorctl.nova.scheduler import inputs
from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.node_index import NodeIndex, NodeSet
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Crash, Reject, Undecided, Verdict

_VERSION = "img_hv_requested_version"
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_CLAUSE = re.compile(r"\s*(<=|>=|<|>|!=|==)\s*([^\s,]+)\s*")
_NUMBERS = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9})*")
_STRICT_VERSION = re.compile(r"[0-9]+\.[0-9]+(\.[0-9]+)?([ab][0-9]+)?")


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
    for verdict in _check_version(index, image.get(_VERSION), left):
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
    for version, nodes in index.group_by(_version).items():
        if version == 0:
            continue
        # Nova packs a version into one number, with three digits for each part: 8002002 is 8.2.2.
        found = ".".join(str(int(part)) for part in f"{version:,}".split(",")) if version else None
        if found and (fault := _why_comparison_raises(wanted, found, index.config.nova)):
            message = f"the image's {_VERSION}={wanted} raises an error, which fails the request: {fault}"
            yield Crash(nodes & nodes_left, Rejection("raises", message, subject=_VERSION, wanted=wanted))
        elif found is None or (is_met := _is_met(wanted, found)) is None:
            yield Undecided(nodes, f"it is not known whether its hypervisor's version is {wanted}")
        elif not is_met:
            message = f"its hypervisor's version is {found}, and the image asks for {wanted}"
            yield Reject(nodes, Rejection("image", message, subject=_VERSION, wanted=wanted, found=(found,)))


def _why_comparison_raises(wanted: str, found: str, nova: int) -> str | None:
    clauses = [_CLAUSE.fullmatch(clause) for clause in wanted.split(",")]
    if not all(clauses):
        return "each condition must be an operator and a version"
    if not HYPERVISOR_VERSIONS_OF_ANY_LENGTH.is_in(nova):
        for version in (*(match[2] for match in clauses if match), found):
            if not _STRICT_VERSION.fullmatch(version):
                return f"this release reads only versions of two or three parts, and not {version}"
    return None


def _is_met(wanted: str, found: str) -> bool | None:
    """Return None if a version has more than numbers in it, such as 8.0rc1."""
    clauses = _CLAUSE.findall(wanted)
    if not all(_NUMBERS.fullmatch(version) for _, version in clauses):
        return None
    return all(_COMPARISONS[comparison](_parts(found), _parts(version)) for comparison, version in clauses)


def _parts(version: str) -> list[int]:
    parts = [int(part) for part in version.split(".")]
    return parts + [0] * (8 - len(parts))


FILTER = Filter("ImagePropertiesFilter", _check, inputs=(inputs.image,))
