"""One Hypervisor object (kvm.cloud.sap/v1) as a compute node, with what its spec asks for."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from flavorctl.errors import InputError
from flavorctl.files import MIB
from flavorctl.model import (
    DISABLED_TRAIT,
    UNKNOWN_CELL_DETAILS,
    UNKNOWN_RESOURCES,
    UNKNOWN_TRAITS,
    Aggregate,
    Inventory,
    Node,
    NumaCell,
    Provider,
)
from flavorctl.units import MAX_SIZE

_QUANTITY = re.compile(
    r"\+?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE]([+-]?[0-9]{1,2})|([KMGTPE]i|[numkMGTPE]))?"
)
_SUFFIXES = {
    **{f"{letter}i": Fraction(1024**power) for power, letter in enumerate("KMGTPE", 1)},
    **{letter: Fraction(1000) ** power for power, letter in enumerate("num kMGTPE", -3)},
}
# Each resource class with its key in the capacity maps, its key among the capabilities, and Nova's unit.
_RESOURCES = {"VCPU": ("cpu", "cpus", 1), "MEMORY_MB": ("memory", "memory", MIB)}
_HYPERVISOR_TYPES = {"kvm": "QEMU", "qemu": "QEMU", "ch": "CH"}
_OUT_OF_SERVICE = {("Ready", "false"), ("HypervisorDisabled", "true"), ("Terminating", "true")}
_KINDS: dict[type, str] = {dict: "a mapping", list: "a list", str: "text"}


@dataclass(frozen=True, slots=True)
class Hypervisor:
    node: Node
    aggregates: tuple[Aggregate, ...]
    """Those that its status shows it in, without hosts."""
    aggregates_without_metadata: frozenset[str]
    """Those that show none, which an older operator does whether or not they have any."""
    wanted_aggregates: frozenset[str]
    wanted_traits: frozenset[str]
    reported_traits: frozenset[str] | None
    allowed_projects: frozenset[str]
    """Empty admits all. Only cortex enforces it."""
    zone: str | None
    pool: str | None
    usage_known: bool
    has_groups: bool
    frozen: bool
    """It is being taken down, and Kubernetes refuses any change to its spec."""
    ignored: bool
    """The operator leaves it alone."""


@dataclass(frozen=True, slots=True)
class Fields:
    """Part of an object. What is missing, empty or `unknown` reads as empty."""

    data: Mapping[str, Any]
    where: str

    def _get(self, key: str, kind: type) -> Any:
        value = self.data.get(key)
        if value not in (None, "") and not isinstance(value, kind):
            raise self.invalid(key, _KINDS[kind])
        return value or kind()

    def invalid(self, key: str, expected: str) -> InputError:
        return InputError(f"{self.where}{key} is not {expected}", "write the file again with kubectl")

    def part(self, key: str) -> "Fields":
        return Fields(self._get(key, dict), f"{self.where}{key}.")

    def text(self, key: str) -> str:
        return str(self._get(key, str))

    def known(self, key: str) -> str:
        return "" if self.text(key).lower() == "unknown" else self.text(key)

    def each(self, key: str) -> list[tuple["Fields", str]]:
        """Each element of a list, as the fields that hold it and its key among them."""
        places = [(f"{key}[{index}]", value) for index, value in enumerate(self._get(key, list))]
        return [(Fields({place: value}, self.where), place) for place, value in places]

    def parts(self, key: str) -> list["Fields"]:
        return [holder.part(place) for holder, place in self.each(key)]

    def names(self, key: str) -> frozenset[str]:
        return frozenset(holder.text(place) for holder, place in self.each(key)) - {""}

    def quantity(self, key: str, unit: int = 1) -> Fraction | None:
        if not (text := self.known(key)):
            return None
        if (amount := quantity(text)) is None or amount / unit > MAX_SIZE:
            raise self.invalid(key, "a quantity such as 64 or 512Gi")
        return amount / unit


def quantity(text: str) -> Fraction | None:
    """A Kubernetes quantity that is not negative."""
    if (match := _QUANTITY.fullmatch(text.strip())) is None:
        return None
    return Fraction(match[1]) * Fraction(10) ** int(match[2] or 0) * _SUFFIXES.get(match[3], 1)


def read_hypervisor(name: str, whole: Fields) -> Hypervisor:
    spec, status, labels = whole.part("spec"), whole.part("status"), whole.part("metadata").part("labels")
    zone = labels.text("topology.kubernetes.io/zone") or None
    aggregates = tuple(_aggregate(holder, place, zone) for holder, place in status.each("aggregates"))
    allocation = status.part("allocation")
    return Hypervisor(
        _node(name, spec, status, frozenset(aggregate.name for aggregate in aggregates)),
        aggregates,
        aggregates_without_metadata=frozenset(
            aggregate.name
            for aggregate, (holder, place) in zip(aggregates, status.each("aggregates"), strict=True)
            if isinstance(holder.data[place], str) or not holder.part(place).part("metadata").data
        ),
        wanted_aggregates=spec.names("aggregates"),
        wanted_traits=spec.names("customTraits"),
        reported_traits=status.names("traits") or None,
        allowed_projects=spec.names("allowedProjects"),
        zone=zone,
        pool=labels.text("worker.gardener.cloud/pool") or None,
        usage_known=all(allocation.known(key) for key, _, _ in _RESOURCES.values()),
        has_groups=bool(spec.each("groups")),
        frozen=spec.text("maintenance") == "termination",
        ignored=spec.text("lifecycleEnabled").lower() == "false",
    )


def _aggregate(holder: Fields, place: str, zone: str | None) -> Aggregate:
    """Older operators give the name alone, or no metadata. A zone's aggregate is named after it."""
    entry = Fields({"name": holder.text(place)}, "") if isinstance(holder.data[place], str) else holder.part(place)
    if not (name := entry.text("name")):
        raise holder.invalid(place, "an aggregate with a name")
    given = entry.part("metadata")
    metadata = {key: given.text(key) for key in sorted(given.data)}
    own_zone = metadata.pop("availability_zone", zone if name == zone and not metadata else None)
    return Aggregate(name, metadata=metadata, availability_zone=own_zone or None, uuid=entry.text("uuid") or None)


def _node(name: str, spec: Fields, status: Fields, aggregates: frozenset[str]) -> Node:
    inventories = {each: found for each in _RESOURCES if (found := _inventory(each, spec, status))}
    conditions = {(each.text("type"), each.text("status").lower()) for each in status.parts("conditions")}
    # The list of traits is seldom refreshed, so the conditions say whether the host is disabled.
    reported = status.names("traits") - {DISABLED_TRAIT}
    cells = _cells(status)
    unknown = {"DISK_GB", UNKNOWN_RESOURCES, *(_RESOURCES.keys() - inventories.keys())}
    unknown |= (set() if reported else {UNKNOWN_TRAITS}) | ({UNKNOWN_CELL_DETAILS} if cells else set())
    return Node(
        name,
        Provider(name, inventories, reported | spec.names("customTraits"), aggregates),
        enabled=not spec.text("maintenance") and conditions.isdisjoint(_OUT_OF_SERVICE),
        capabilities=_capabilities(status) | {"host": name},
        numa_cells=cells,
        unknown=frozenset(unknown),
    )


def _inventory(resource_class: str, spec: Fields, status: Fields) -> Inventory | None:
    """A size of zero is the default of a field that the node agent has not filled in."""
    key, capability, unit = _RESOURCES[resource_class]
    size = status.part("capacity").quantity(key, unit) or status.part("capabilities").quantity(capability, unit)
    if not size or size < 1:
        return None
    ratio = spec.part("overcommit").quantity(key) or Fraction(1)
    effective = status.part("effectiveCapacity").quantity(key, unit)
    if effective and abs(effective - size * ratio) >= 1:  # the agent has not caught up with the spec
        ratio = effective / size
    used = status.part("allocation").quantity(key, unit) or 0
    return Inventory(math.floor(size), math.floor(size), ratio=round(float(ratio), 6), used=math.ceil(used))


def _cells(status: Fields) -> tuple[NumaCell, ...] | None:
    cells = []
    for cell in sorted(status.parts("cells"), key=lambda cell: cell.quantity("cellID") or 0):
        cpus, ram = cell.part("capacity").quantity("cpu"), cell.part("capacity").quantity("memory", MIB)
        if cpus is None or ram is None:
            return None
        cells.append(NumaCell(math.floor(cpus), math.floor(ram)))
    return tuple(cell for cell in cells if cell.ram) or None


def _capabilities(status: Fields) -> dict[str, Any]:
    host, domain = status.part("capabilities"), status.part("domainCapabilities")
    capabilities: dict[str, Any] = {}
    if kind := domain.known("hypervisorType"):
        capabilities["hypervisor_type"] = _HYPERVISOR_TYPES.get(kind.lower(), kind)
    if version := re.fullmatch(r"([0-9]{1,6})\.([0-9]{1,3})\.([0-9]{1,3})", status.known("hypervisorVersion")):
        capabilities["hypervisor_version"] = int(version[1]) * 10**6 + int(version[2]) * 10**3 + int(version[3])
    if architecture := host.known("cpuArch") or host.known("arch") or domain.known("arch"):
        capabilities["cpu_info"] = {"arch": architecture}
    return capabilities
