"""Check a flavor's guest against what its hosts say of it: that it runs Windows, or on which architecture."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from flavorctl.catalog.declared import DeclaredFlavor
from flavorctl.findings import Finding, Problem
from flavorctl.lint.placement.analysis import PlacementAnalysis, report_once
from flavorctl.model import Flavor
from flavorctl.nova.driver_traits import architecture, runs_libvirt
from flavorctl.nova.guest import (
    IOMMU,
    MOST_VCPUS_WITHOUT_IOMMU,
    WINDOWS_DESKTOP_SOCKETS,
    WINDOWS_SERVER_SOCKETS,
    RefusalCode,
    guest_topology,
    is_true,
    is_windows,
    read_guest,
    start_failures,
    whole_number,
)
from flavorctl.nova.metadata import split_values
from flavorctl.nova.releases import VIOMMU_MODEL, release_label
from flavorctl.rules.guest import NEEDS_MACHINE_TYPE, WINDOWS_SOCKETS

_WINDOWS = re.compile(r"(?i)(?<![a-z])(?<!no[-_.])(?<!no[nt][-_.])win(dows)?(?![a-z])")
_DESKTOP = re.compile(r"(?i)win(dows)?(1[01](?![0-9])|[-_. ](?P<number>1[01])(?![0-9a-z]))|desktop")
_USE_Q35 = "set hw_machine_type=q35 on its images, or [libvirt] hw_machine_type = x86_64=q35 on its hosts"


def check(analysis: PlacementAnalysis) -> Iterator[Finding]:
    nova = analysis.catalog.release.nova
    windows_hosts = _windows_hosts(analysis)
    libvirt_hosts: defaultdict[str | None, set[str]] = defaultdict(set)
    for node in analysis.cloud.nodes:
        if runs_libvirt(node):
            libvirt_hosts[architecture(node)].add(node.host)
    flavors_by_problem: defaultdict[Problem, list[DeclaredFlavor]] = defaultdict(list)
    for outcome, _, flavors in analysis.flavor_groups:
        hosts = outcome.possible_hosts
        architectures = [name for name, members in libvirt_hosts.items() if not members.isdisjoint(hosts)]
        is_on_windows_hosts = hosts <= windows_hosts
        for declared in flavors if architectures else ():
            flavor = declared.flavor
            problems = [*_check_sockets(declared, is_on_windows_hosts)]
            if flavor.vcpus > MOST_VCPUS_WITHOUT_IOMMU or IOMMU in flavor.extra_specs:
                problems += [found for name in architectures for found in _check_machine(flavor, nova, name)]
            for problem in dict.fromkeys(problems) if problems and _is_for_libvirt(flavor) else ():
                flavors_by_problem[problem].append(declared)
    for problem, flavors in flavors_by_problem.items():
        yield from report_once(problem, flavors)


def _is_for_libvirt(flavor: Flavor) -> bool:
    """Tell by the flavor alone, since a catalog need not say what its hosts are."""
    specs = flavor.extra_specs
    is_bare_metal = specs.get("resources:VCPU") == "0" and specs.get("resources:MEMORY_MB") == "0"
    is_for_other = specs.get("capabilities:hypervisor_type", "QEMU").endswith(("ironic", "Server", "hyperv"))
    return not (is_bare_metal or is_for_other or any(key.startswith("vmware:") for key in specs))


def _check_machine(flavor: Flavor, nova: int, host_architecture: str | None) -> Iterator[Problem]:
    failures = {failure.code: failure for failure in start_failures(flavor, {}, nova, host_architecture)}
    if wrong := failures.get(RefusalCode.IOMMU_OF_OTHER_ARCHITECTURE):
        suggestion = "use intel on x86 and smmuv3 on aarch64, or keep the flavor off those hosts"
        yield Problem(NEEDS_MACHINE_TYPE, f"{wrong.message}, so the server fails to start", suggestion, IOMMU, "value")
    elif RefusalCode.NEEDS_INTEL_IOMMU in failures:
        message = (
            f"on x86, more than {MOST_VCPUS_WITHOUT_IOMMU} vCPUs need the machine type q35 and an Intel IOMMU, and "
            "Nova gives neither by default, so the server is scheduled and then fails to start"
        )
        iommu = f"set {IOMMU}: intel"
        if not VIOMMU_MODEL.is_in(nova):
            iommu = f"use a libvirt that adds the IOMMU, as {IOMMU} is new in {release_label(VIOMMU_MODEL.first)}"
        yield Problem(NEEDS_MACHINE_TYPE, message, f"{iommu}, and {_USE_Q35}", "vcpus", "field")
    elif (needed := failures.get(RefusalCode.NEEDS_MACHINE_TYPE)) and IOMMU in flavor.extra_specs:
        # The flavor has done all that a flavor can, and no API shows a host's default machine type.
        yield Problem(NEEDS_MACHINE_TYPE, needed.message, _USE_Q35, IOMMU, severity="note")


def _windows_hosts(analysis: PlacementAnalysis) -> set[str]:
    """Return the hosts whose aggregates keep them for Windows images."""
    return {
        host
        for aggregate in analysis.cloud.aggregates.values()
        for key in ("os_type", "os_distro")
        if key in aggregate.metadata and all(is_windows({key: one}) for one in split_values(aggregate.metadata[key]))
        for host in aggregate.hosts
    }


def _mentions_of_windows(declared: DeclaredFlavor) -> list[str]:
    """Return the names and specs that say that a flavor is for Windows. A negation, such as `s!= windows`, does not."""
    texts = [declared.name, *declared.node_classes]
    for key, value in declared.flavor.extra_specs.items():
        if value[:3].lower() == "win":
            texts.append(value)
        elif "win" in key.lower() and (value == "required" or is_true(value)):
            texts.append(key)
    return [text for text in texts if _WINDOWS.search(text)]


def _check_sockets(declared: DeclaredFlavor, is_on_windows_hosts: bool) -> Iterator[Problem]:
    flavor = declared.flavor
    mentions = _mentions_of_windows(declared)
    if not (mentions or is_on_windows_hosts):
        return
    sizes = (str(flavor.vcpus), f"{flavor.ram / 1024:g}")  # In a name such as win.10.20, the 10 is no version.
    is_desktop = any(match["number"] not in sizes for text in mentions for match in _DESKTOP.finditer(text))
    most = WINDOWS_DESKTOP_SOCKETS if is_desktop else WINDOWS_SERVER_SOCKETS
    if flavor.vcpus <= most or (topology := guest_topology(flavor)) is None or topology.sockets <= most:
        return
    limit = (
        f"desktop Windows uses {most} sockets (Enterprise 4)" if is_desktop else f"Windows Server uses {most} sockets"
    )
    message = f"the guest gets {topology}, and {limit} at most, which leaves the other vCPUs idle"
    # Nova drops a preference that is above a limit, so a stated number of sockets is what has to change.
    key = "hw:cpu_sockets" if whole_number(flavor.extra_specs.get("hw:cpu_sockets", "")) else "hw:cpu_max_sockets"
    sockets = min(max(len(read_guest(flavor).cells), 2), most)
    better = guest_topology(replace(flavor, extra_specs={**flavor.extra_specs, key: str(sockets)}))
    is_enough = better is not None and better.sockets <= most
    suggestion = f"set {key}: {sockets}, which gives {better}; an image can also set hw_cpu_max_sockets"
    yield Problem(WINDOWS_SOCKETS, message, suggestion if is_enough else None, "vcpus", "field")
