"""With policy.scs, compare each SCS name with what its flavor and its hosts give."""

import re
from collections.abc import Iterator, Sequence

from flavorctl.catalog import scs_names
from flavorctl.catalog.declared import DeclaredFlavor
from flavorctl.catalog.scs_names import ScsName, parse_name
from flavorctl.findings import Finding, Problem, finding
from flavorctl.lint.context import Context
from flavorctl.model import UNKNOWN_TRAITS, Flavor, Node
from flavorctl.nova.request import BASE_CLASSES, BootRequest, ResourceRequest, resource_request
from flavorctl.phrases import listing
from flavorctl.rules.scs import SCS_MANDATORY, SCS_NAME, SCS_OVERPROMISE
from flavorctl.units import format_size

_ALIAS_KEY = re.compile(r"scs:name-v\d+")
_HYPERVISORS = {"kvm": "QEMU", "chy": "CH", "vmw": "VMware vCenter Server", "hyv": "hyperv", "bms": "ironic"}
_ARCHITECTURES = {"i": "x86_64", "z": "x86_64", "a": "aarch64", "r": "riscv64"}


def check(context: Context) -> Iterator[Finding]:
    catalog = context.catalog
    if not catalog.policy.scs:
        return
    nodes = {node.root.name: node for node in context.desired.nodes}
    for declared in catalog.flavors.values():
        if declared.retired:
            continue
        yield from map(declared.finding, _check_names(declared.flavor))
        for text in _names(declared.flavor):
            if (name := parse_name(text)) and not declared.damaged:
                reached = [nodes[node] for node in context.scheduler.reach(declared.flavor).nodes]
                yield from map(declared.finding, _problems(name, declared, reached))
    offered = {text for flavor in context.desired.flavors.values() if flavor.public for text in _names(flavor)}
    damaged = {name for name, declared in catalog.flavors.items() if declared.damaged}
    if missing := set(scs_names.MANDATORY) - offered - damaged:
        message = f"no public flavor is the mandatory {listing(missing, len(missing))}"
        yield finding(SCS_MANDATORY, catalog.locate("policy", "scs"), message)


def _names(flavor: Flavor) -> dict[str, str | None]:
    """Return each SCS name of the flavor, with the spec that gives it. The colon form only repeats another name."""
    specs = flavor.extra_specs.items()
    aliases = {value: key for key, value in specs if _ALIAS_KEY.fullmatch(key) and ":" not in value}
    return aliases | ({flavor.name: None} if flavor.name.startswith(scs_names.PREFIX) else {})


def _check_names(flavor: Flavor) -> Iterator[Problem]:
    names = _names(flavor)
    for alias, value in flavor.extra_specs.items():
        if alias == scs_names.NAME_KEY:
            names.setdefault(value, alias)
        elif _ALIAS_KEY.fullmatch(alias) and ":" in value and value != flavor.name:
            names.setdefault(scs_names.from_first_form(value), alias)  # an alias may be of version 1
    for text, key in names.items():
        shown = flavor.extra_specs[key] if key else text
        current = scs_names.from_first_form(text) if ":" in text else text
        if current != text and parse_name(current):
            suggestion = f"write {current}" if key else f"add the flavor {current}, and retire this one"
            yield Problem(SCS_NAME, f"{shown} is a name of the standard's version 1", suggestion, key, "value")
        elif not parse_name(text):
            yield Problem(SCS_NAME, f"{shown} is not a valid SCS name", key=key, part="value")
        for value, listed in scs_names.unlisted_extensions(current):
            suggestion = f"leave it out; the standard lists {listed}"
            yield Problem(SCS_NAME, f"{shown} is not a valid SCS name: there is no {value}", suggestion, key, "value")


def _problems(name: ScsName, declared: DeclaredFlavor, nodes: Sequence[Node]) -> Iterator[Problem]:
    flavor = declared.flavor
    request = resource_request(BootRequest(flavor))
    bare_metal = not request.resources.keys() & {"VCPU", "PCPU"}
    yield from _sizes(name, flavor)
    yield from _specs(name, flavor)
    if not bare_metal:
        yield from _flavor_features(name, flavor, request)
        yield from _overcommit(name, request, nodes)
        yield from _cores(name, request, nodes)
    yield from _hosts(name, nodes)


def _sizes(name: ScsName, flavor: Flavor) -> Iterator[Problem]:
    promises = {"vcpus": name.vcpus, "ram": name.ram, "disk": name.disk_size or 0}
    for field, promised in promises.items():
        given = getattr(flavor, field)
        amounts = [format_size(size, "MiB") if field == "ram" else str(size) for size in (promised, given)]
        message = f"{name.text} stands for {field}: {amounts[0]}, and the flavor has {amounts[1]}"
        if given < promised:
            yield Problem(SCS_OVERPROMISE, message, f"leave {field} out: the name gives it", field, "field")
        elif given > promised and name.text in scs_names.MANDATORY:
            yield Problem(SCS_MANDATORY, message, "a mandatory flavor's sizes must match exactly", field, "field")


def _specs(name: ScsName, flavor: Flavor) -> Iterator[Problem]:
    for key, promised in name.specs.items():
        ranks = list((scs_names.CPU_TYPES if key == "scs:cpu-type" else scs_names.DISK_TYPES).values())
        given = flavor.extra_specs.get(key)
        if given in ranks and promised in ranks and ranks.index(given) < ranks.index(promised):
            yield Problem(SCS_OVERPROMISE, f"{name.text} promises {promised}, and {key} is {given}", None, key, "value")


def _flavor_features(name: ScsName, flavor: Flavor, request: ResourceRequest) -> Iterator[Problem]:
    dedicated = name.cpu in "TC" or flavor.extra_specs.get("scs:cpu-type", "").startswith("dedicated")
    if dedicated and request.guest.pinning.policy != "dedicated":
        suggestion = "add hw:cpu_policy: dedicated"
        yield Problem(SCS_OVERPROMISE, f"as {name.text} it promises dedicated CPUs, and it is not pinned", suggestion)
    devices = request.guest.devices or request.resources.keys() - BASE_CLASSES
    if name.gpu and not (devices or "accel:device_profile" in flavor.extra_specs):
        suggestion = "add resources:VGPU or pci_passthrough:alias"
        yield Problem(SCS_OVERPROMISE, f"{name.text} promises a GPU, and the flavor asks for no device", suggestion)
    if name.hypervisor == "bms":
        yield Problem(SCS_OVERPROMISE, f"{name.text} promises bare metal, and the flavor is a virtual machine's")


def _highest_ratio(nodes: Sequence[Node], resource: str) -> tuple[float, str]:
    return max(
        ((node.root.inventories[resource].ratio, node.host) for node in nodes if resource in node.root.inventories),
        default=(0, ""),
    )


def _has_threads(node: Node) -> bool | None:
    if "HW_CPU_HYPERTHREADING" in node.root.traits:
        return True
    return any(cell.threads_per_core > 1 for cell in node.numa_cells) if node.numa_cells else None


def _overcommit(name: ScsName, request: ResourceRequest, nodes: Sequence[Node]) -> Iterator[Problem]:
    ratio, host = _highest_ratio(nodes, "MEMORY_MB")
    if ratio > 1 and not name.ram_oversubscribed:
        suggestion = "add o after the RAM in the name, or set ram_allocation_ratio to 1"
        yield Problem(
            SCS_OVERPROMISE,
            f"{name.text} promises memory of its own, and {host} overcommits it {ratio:g} times",
            suggestion,
        )
    if name.cpu != "V" or request.guest.pinning.policy == "dedicated":
        return
    # V allows 5 vCPUs to a core, or 3 to a thread. Where threads are unknown, 3 to 5 is only a warning.
    for threads, limit, certain in ((True, 3, True), (False, 5, True), (None, 5, True), (None, 3, False)):
        ratio, host = _highest_ratio([node for node in nodes if _has_threads(node) is threads], "VCPU")
        if ratio > limit:
            message = f"V allows 5 vCPUs to a core or 3 to a thread, and {host} has a ratio of {ratio:g}"
            suggestion = "name it L, or lower cpu_allocation_ratio"
            if not certain:
                suggestion += "; or declare numa_cells and threads_per_core"
            yield Problem(SCS_OVERPROMISE, message, suggestion, severity=None if certain else "warning")
            return


def _cores(name: ScsName, request: ResourceRequest, nodes: Sequence[Node]) -> Iterator[Problem]:
    pinning = request.guest.pinning
    threaded = {node.host for node in nodes if _has_threads(node)}
    if name.cpu == "C" and pinning.policy == "dedicated" and pinning.thread_policy != "isolate" and threaded:
        message = f"C promises whole cores, and on {listing(threaded)} a vCPU is one thread"
        yield Problem(SCS_OVERPROMISE, message, "name it T, or add hw:cpu_thread_policy: isolate")


def _hosts(name: ScsName, nodes: Sequence[Node]) -> Iterator[Problem]:
    facts = {
        _HYPERVISORS.get(name.hypervisor or ""): {
            node.host: node.capabilities.get("hypervisor_type") for node in nodes
        },
        _ARCHITECTURES.get(name.cpu_vendor or ""): {node.host: _architecture(node) for node in nodes},
    }
    for promised, found in facts.items():
        if promised and (others := [host for host, value in found.items() if value not in (None, promised)]):
            yield Problem(SCS_OVERPROMISE, f"{name.text} promises {promised}, and {listing(others)} is not that")
    if name.medium in ("s", "p"):
        slow = [
            node for node in nodes if "STORAGE_DISK_SSD" not in node.root.traits and UNKNOWN_TRAITS not in node.unknown
        ]
        certain = any("STORAGE_DISK_HDD" in node.root.traits for node in slow)
        if slow:
            hosts = listing({node.host for node in slow})
            message = f"{name.text} promises a local SSD, and reaches {hosts}, without the trait STORAGE_DISK_SSD"
            suggestion = "give it a node class whose hosts have SSDs and that trait"
            yield Problem(SCS_OVERPROMISE, message, suggestion, severity=None if certain else "warning")


def _architecture(node: Node) -> object:
    cpu_info = node.capabilities.get("cpu_info")
    return (cpu_info.get("arch") if isinstance(cpu_info, dict) else None) or node.capabilities.get("cpu_arch")
