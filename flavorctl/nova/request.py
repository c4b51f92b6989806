"""A boot request, and what it asks of Placement (ResourceRequest in Nova's scheduler/utils.py)."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from flavorctl.model import Flavor
from flavorctl.nova.guest import Guest, read_guest, whole_number
from flavorctl.nova.settings.scheduler import SchedulerConfig

BASE_CLASSES = frozenset({"VCPU", "PCPU", "MEMORY_MB", "DISK_GB"})
PLACEMENT_KEY = re.compile(r"(resources|trait)([a-zA-Z0-9_-]{1,64})?:(.*)")

MoveKind = Literal["live", "cold", "resize", "evacuate"]


@dataclass(frozen=True, slots=True)
class BootRequest:
    flavor: Flavor
    project: str | None = None
    """The project's id. None stands for an admin, in a project that no aggregate names."""
    zone: str | None = None
    host: str | None = None
    """A compute service's host, as in the API's `host` field. Every stage still runs."""
    image_properties: Mapping[str, str] = field(default_factory=dict)
    """They include Glance's own fields, such as `id` and `min_ram`. Without any, the image suits the flavor."""
    hints: Mapping[str, Sequence[str]] = field(default_factory=dict)
    volume_backed: bool = False
    move: MoveKind | None = None
    """Set if this is the stored request of a server that moves. The API then checks only the flavor of a resize."""


@dataclass(frozen=True, slots=True)
class RequestGroup:
    """A request group. One provider serves a numbered group; the unnumbered one takes a provider for each class."""

    suffix: str = ""
    resources: Mapping[str, int] = field(default_factory=dict)
    required: frozenset[str] = frozenset()
    forbidden: frozenset[str] = frozenset()
    sources: Mapping[str, str] = field(default_factory=dict)
    """The extra spec or flavor field (vcpus, ram, disk) behind each class and trait. An image's traits have none."""


@dataclass(frozen=True)
class ResourceRequest:
    guest: Guest
    """If it has `refusals`, Nova would refuse the request before it asks Placement."""
    groups: tuple[RequestGroup, ...]
    """The unnumbered group comes first, unless it is empty."""
    group_policy: str | None = None
    root_traits: Mapping[str, str | None] = field(default_factory=dict)
    """Traits that the root provider must have, each with the extra spec that implies it, or None for the image."""
    fallback: "ResourceRequest | None" = None
    """The second query of a dedicated guest, for VCPU in place of PCPU. A host may answer either."""

    @cached_property
    def resources(self) -> dict[str, int]:
        """The amount of each class over all groups: what a server takes, and what unified limits count."""
        total: Counter[str] = Counter()
        for group in self.groups:
            total.update(group.resources)
        return dict(total)

    @cached_property
    def claim_key(self) -> Hashable:
        """All that decides whether a host has the providers, cells and devices for the request, as one value."""
        groups = tuple((one.suffix, tuple(one.resources.items()), one.required, one.forbidden) for one in self.groups)
        guest = self.guest
        hardware = (guest.pinning, guest.cells, guest.page_size, guest.devices)
        return groups, self.group_policy, hardware, self.fallback and self.fallback.claim_key

    @cached_property
    def with_alias_policies(self) -> "ResourceRequest":
        """The same request without hw:pci_numa_affinity_policy, so that each PCI alias has its own numa_policy.

        API.resize and ResourceTracker._move_claim both build the PCI requests anew, and leave that key out.
        """
        if not any(device.numa_policy for device in self.guest.devices):
            return self
        devices = tuple(device._replace(numa_policy=None) for device in self.guest.devices)
        return replace(self, guest=replace(self.guest, devices=devices))

    @cached_property
    def without_hardware(self) -> "ResourceRequest":
        """The part of the request that Placement judges, with neither NUMA cells nor PCI devices."""
        guest = self.guest
        return replace(self, guest=replace(guest, cells=(), devices=())) if guest.cells or guest.devices else self

    @property
    def has_unnumbered_group(self) -> bool:
        return bool(self.groups) and not self.groups[0].suffix

    @property
    def required_traits(self) -> frozenset[str]:
        """The required traits of all groups, which open an isolated aggregate. Root traits do not count."""
        return frozenset().union(*(group.required for group in self.groups))

    @property
    def forbidden_traits(self) -> frozenset[str]:
        return frozenset().union(*(group.forbidden for group in self.groups))


def resource_request(boot: BootRequest, config: SchedulerConfig | None = None) -> ResourceRequest:
    """Build the groups of resources and traits that Nova asks Placement for."""
    config = config or SchedulerConfig()
    specs = boot.flavor.extra_specs
    guest = read_guest(boot.flavor, boot.image_properties, config.nova, boot.volume_backed)
    policy = specs["group_policy"] if specs.get("group_policy") in ("none", "isolate") else None
    root_traits = {trait: key if key in specs else None for trait, key in guest.root_traits.items()}
    if specs.get("accel:device_profile"):
        root_traits["COMPUTE_ACCELERATORS"] = "accel:device_profile"
    fallback = None
    if guest.pinning.stated_policy == "dedicated" and not config.disable_fallback_pcpu_query:
        fallback = ResourceRequest(guest, _groups(boot, guest, translate_pinning=False), policy, root_traits)
    return ResourceRequest(guest, _groups(boot, guest, translate_pinning=True), policy, root_traits, fallback)


class _GroupBuilder:
    def __init__(self) -> None:
        self.resources: dict[str, int] = {}
        self.traits: dict[str, set[str]] = {"required": set(), "forbidden": set()}
        self.sources: dict[str, str] = {}

    def add_resource(self, name: str, amount: int, source: str) -> None:
        self.resources[name] = amount
        self.sources[name] = source

    def add_trait(self, trait: str, requirement: str, source: str | None) -> None:
        self.traits[requirement].add(trait)
        if source:
            self.sources.setdefault(trait, source)

    def finish(self, suffix: str) -> RequestGroup:
        resources = {name: amount for name, amount in self.resources.items() if amount}
        required, forbidden = (frozenset(self.traits[requirement]) for requirement in ("required", "forbidden"))
        return RequestGroup(suffix, resources, required, forbidden, self.sources)


def _groups(boot: BootRequest, guest: Guest, translate_pinning: bool) -> tuple[RequestGroup, ...]:
    builders = _stated_groups(boot.flavor)
    unnumbered = builders[""]
    for name, value in boot.image_properties.items():
        if name.startswith("trait:") and value == "required":
            unnumbered.add_trait(name.removeprefix("trait:"), "required", None)
    if translate_pinning:
        _add_pinning(unnumbered, boot.flavor, guest)
    _add_sizes(unnumbered, boot, stated={name for builder in builders.values() for name in builder.resources})
    if guest.encrypted_memory:
        unnumbered.add_resource("MEM_ENCRYPTION_CONTEXT", 1, "hw:mem_encryption")
    for label, amount in Counter(re.sub("[^0-9A-Za-z]+", "_", f"_{label}").upper() for label in guest.pmem).items():
        unnumbered.add_resource(f"CUSTOM_PMEM_NAMESPACE{label}", amount, "hw:pmem")
    for trait, key in guest.traits.items():
        unnumbered.add_trait(trait, "required", key if key in boot.flavor.extra_specs else None)
    groups = (builders[suffix].finish(suffix) for suffix in sorted(builders))
    return tuple(group for group in groups if group.resources or group.required or group.forbidden)


def _stated_groups(flavor: Flavor) -> defaultdict[str, _GroupBuilder]:
    """Read the `resources` and `trait` specs. Nova logs and skips any that it cannot read."""
    builders: defaultdict[str, _GroupBuilder] = defaultdict(_GroupBuilder)
    for key, value in flavor.extra_specs.items():
        if not (match := PLACEMENT_KEY.match(key)):
            continue
        kind, suffix, name = match.groups("")
        if kind == "trait":
            if value in ("required", "forbidden"):
                builders[suffix].add_trait(name, value, key)
        elif (amount := whole_number(value)) is not None and amount >= 0 and _is_class(name):
            builders[suffix].add_resource(name, amount, key)
    return builders


def _is_class(name: str) -> bool:
    if name in BASE_CLASSES or name.startswith("CUSTOM_"):
        return True
    import os_resource_classes  # It is slow to import, and most catalogs never get here.

    return name in os_resource_classes.STANDARDS


def _add_pinning(unnumbered: _GroupBuilder, flavor: Flavor, guest: Guest) -> None:
    pinning = guest.pinning
    if pinning.stated_policy in ("dedicated", "mixed"):
        pinned = flavor.vcpus if pinning.stated_policy == "dedicated" else pinning.pinned.bit_count()
        unnumbered.add_resource("PCPU", pinned + pinning.emulator_cpu, "vcpus")
        if pinning.stated_policy == "mixed":
            unnumbered.add_resource("VCPU", flavor.vcpus - pinned, "vcpus")
    if requirement := {"require": "required", "isolate": "forbidden"}.get(pinning.stated_thread_policy or ""):
        key = "hw:cpu_thread_policy"
        unnumbered.add_trait("HW_CPU_HYPERTHREADING", requirement, key if key in flavor.extra_specs else None)


def _add_sizes(unnumbered: _GroupBuilder, boot: BootRequest, stated: set[str]) -> None:
    """A class that any group states, even as 0, is not taken from the flavor's size."""
    flavor = boot.flavor
    if not stated & {"VCPU", "PCPU"}:
        unnumbered.add_resource("VCPU", flavor.vcpus, "vcpus")
    if "MEMORY_MB" not in stated:
        unnumbered.add_resource("MEMORY_MB", flavor.ram, "ram")
    if "DISK_GB" not in stated:
        root = 0 if boot.volume_backed else flavor.disk
        unnumbered.add_resource("DISK_GB", root + flavor.ephemeral + -(-flavor.swap // 1024), "disk")
