"""Read what `kubectl get hypervisors -o yaml` prints, and describe each object as a compute node."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flavorctl.catalog.document import Item
from flavorctl.catalog.foreign_files import name_of, parse_documents, text_of
from flavorctl.errors import InputError
from flavorctl.hypervisor_crd.schema import (
    HypervisorObject,
    HypervisorStatus,
    ObjectList,
    Quantity,
    ReportedAggregate,
    hypervisor_object,
    reported,
)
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
from flavorctl.nova.metadata import ZONE_KEY
from flavorctl.shapes import ShapeError, convert

API_GROUP = "kvm.cloud.sap"
API_VERSION = f"{API_GROUP}/v1"
REPORTED_RESOURCES = frozenset({"VCPU", "MEMORY_MB"})

_FIX = "write it with `kubectl get hypervisors -o yaml`"
_HYPERVISOR_TYPES = {"kvm": "QEMU", "qemu": "QEMU", "ch": "CH"}
_OUT_OF_SERVICE = {("Ready", "false"), ("HypervisorDisabled", "true"), ("Terminating", "true")}


@dataclass(frozen=True, slots=True)
class Hypervisor:
    node: Node
    aggregates: tuple[Aggregate, ...]
    """The aggregates that its status lists, without their hosts."""
    aggregates_without_metadata: frozenset[str]
    """The aggregates that show no metadata. They may still have some, because an older operator shows none."""
    wanted_aggregates: frozenset[str]
    """The aggregates that its spec lists."""
    wanted_traits: frozenset[str]
    """The custom traits that its spec lists."""
    reported_traits: frozenset[str] | None
    allowed_projects: frozenset[str]
    """An empty set admits every project. Only the cortex scheduler enforces this list."""
    zone: str | None
    pool: str | None
    usage_known: bool
    has_groups: bool
    frozen: bool
    """The host is being taken down, and Kubernetes refuses any change to its spec."""
    ignored: bool
    """The operator leaves the host alone."""


def read_objects(path: Path, text: str | None = None) -> list[Hypervisor]:
    """Return the file's hypervisors, sorted by name. Pass `text` if the file has been read already."""
    file = name_of(path)
    roots, overridden = parse_documents(text or text_of(path), file, _FIX)
    if overridden:
        fix = "put a line of '---' between the outputs of several commands"
        raise InputError(f"{file} would lose {overridden[0]}", fix)
    hypervisors: dict[str, Hypervisor] = {}
    for number, data in enumerate(_hypervisor_data(roots, file), 1):
        try:
            hypervisor = _hypervisor(hypervisor_object(data))
        except ShapeError as error:
            raise InputError(f"{file}: hypervisor {_name_in(data) or number}: {error}", _FIX) from None
        if hypervisors.setdefault(hypervisor.node.host, hypervisor) != hypervisor:
            raise InputError(f"{file} has two different hypervisors named {hypervisor.node.host}", "remove one of them")
    if not hypervisors:
        raise InputError(f"{file} has no Hypervisor object", _FIX)
    return [hypervisors[name] for name in sorted(hypervisors)]


def _hypervisor_data(roots: Iterable[Item], file: str) -> Iterator[dict[str, Any]]:
    """Skip the objects of other kinds, which a command such as `kubectl get nodes,hypervisors` also prints."""
    for root in map(_without_empty_values, roots):
        if not isinstance(root, dict) or "kind" not in root:
            raise InputError(f"{file} is not a list of Kubernetes objects", _FIX)
        try:
            objects = convert(root, ObjectList).items if root["kind"] in ("List", "HypervisorList") else (root,)
        except ShapeError as error:
            raise InputError(f"{file}: {error}", _FIX) from None
        implied_kind = "Hypervisor" if root["kind"] == "HypervisorList" else None
        for data in objects:
            if data.get("kind", implied_kind) == "Hypervisor":
                if (version := data.get("apiVersion", API_VERSION)) != API_VERSION:
                    raise InputError(f"{file} has a Hypervisor of {version}, and flavorctl reads {API_VERSION}")
                yield data


def _without_empty_values(item: Item, path: tuple[str, ...] = ()) -> Any:
    """Return plain data in which a null or empty value is left out, except as a value of an aggregate's metadata."""
    if isinstance(item.value, list):
        entries = [_without_empty_values(child, path) for child in item.value]
        if path[-1:] == ("cells",):  # an empty entry is a NUMA cell of unknown size
            return [{} if entry == "" else entry for entry in entries]
        return [entry for entry in entries if entry != ""]
    if isinstance(item.value, dict):
        values = {key: _without_empty_values(child, (*path, key)) for key, child in item.value.items()}
        is_aggregate_metadata = path[-2:] == ("aggregates", "metadata")
        return {key: value for key, value in values.items() if value != "" or is_aggregate_metadata}
    return "" if item.is_null else item.value


def _name_in(data: dict[str, Any]) -> str | None:
    match data:
        case {"metadata": {"name": str(name)}}:
            return name
    return None


def _hypervisor(source: HypervisorObject) -> Hypervisor:
    spec, status, labels = source.spec, source.status, source.metadata.labels
    entries = [ReportedAggregate(entry) if isinstance(entry, str) else entry for entry in status.aggregates]
    return Hypervisor(
        _node(source, frozenset(entry.name for entry in entries)),
        tuple(_aggregate(entry, labels.zone) for entry in entries),
        aggregates_without_metadata=frozenset(entry.name for entry in entries if not entry.metadata),
        wanted_aggregates=spec.aggregates,
        wanted_traits=spec.custom_traits,
        reported_traits=status.traits or None,
        allowed_projects=spec.allowed_projects,
        zone=labels.zone,
        pool=labels.pool,
        usage_known=None not in (status.allocation.cpu.amount, status.allocation.memory.amount),
        has_groups=bool(spec.groups),
        frozen=spec.maintenance == "termination",
        ignored=spec.lifecycle_enabled.lower() == "false",
    )


def _aggregate(entry: ReportedAggregate, host_zone: str | None) -> Aggregate:
    """An aggregate that shows no metadata is taken for the zone's own if it has the name of the host's zone."""
    metadata = dict(sorted(entry.metadata.items()))
    zone = metadata.pop(ZONE_KEY, host_zone if entry.name == host_zone and not metadata else None)
    return Aggregate(entry.name, metadata=metadata, availability_zone=zone or None, uuid=entry.uuid)


def _node(source: HypervisorObject, aggregates: frozenset[str]) -> Node:
    name, spec, status = source.metadata.name, source.spec, source.status
    inventories = {
        resource_class: inventory
        for resource_class, inventory in (
            ("VCPU", _inventory(source, "cpu", status.capabilities.cpus)),
            ("MEMORY_MB", _inventory(source, "memory", status.capabilities.memory)),
        )
        if inventory
    }
    conditions = {(condition.type, condition.status.lower()) for condition in status.conditions}
    # The list of traits is seldom refreshed, so the conditions say whether the host is disabled.
    traits = status.traits - {DISABLED_TRAIT}
    cells = _numa_cells(status)
    unknown = {"DISK_GB", UNKNOWN_RESOURCES, *(REPORTED_RESOURCES - inventories.keys())}
    unknown |= (set() if traits else {UNKNOWN_TRAITS}) | ({UNKNOWN_CELL_DETAILS} if cells else set())
    return Node(
        name,
        Provider(name, inventories, traits | spec.custom_traits, aggregates),
        enabled=not spec.maintenance and conditions.isdisjoint(_OUT_OF_SERVICE),
        capabilities=_capabilities(status) | {"host": name},
        numa_cells=cells,
        unknown=frozenset(unknown),
    )


def _inventory(source: HypervisorObject, resource: str, capability: Quantity) -> Inventory | None:
    """`resource` is "cpu" or "memory". A size of zero means that the node agent has not filled the field in."""
    status = source.status
    capacity, overcommit, effective, used = (
        getattr(amounts, resource).amount
        for amounts in (status.capacity, source.spec.overcommit, status.effective_capacity, status.allocation)
    )
    size, ratio = capacity or capability.amount, overcommit or 1
    if not size or size < 1:
        return None
    if effective and abs(effective - size * ratio) >= 1:  # the agent has not caught up with the spec
        ratio = effective / size
    return Inventory(math.floor(size), math.floor(size), ratio=round(float(ratio), 6), used=math.ceil(used or 0))


def _numa_cells(status: HypervisorStatus) -> tuple[NumaCell, ...] | None:
    cells = []
    for cell in sorted(status.cells, key=lambda cell: cell.id.amount or 0):
        cpus, ram = cell.capacity.cpu.amount, cell.capacity.memory.amount
        if cpus is None or ram is None:
            return None
        cells.append(NumaCell(math.floor(cpus), math.floor(ram)))
    return tuple(cell for cell in cells if cell.ram) or None


def _capabilities(status: HypervisorStatus) -> dict[str, Any]:
    host, domain = status.capabilities, status.domain_capabilities
    capabilities: dict[str, Any] = {}
    if kind := reported(domain.hypervisor_type):
        capabilities["hypervisor_type"] = _HYPERVISOR_TYPES.get(kind.lower(), kind)
    if version := re.fullmatch(r"([0-9]{1,6})\.([0-9]{1,3})\.([0-9]{1,3})", status.hypervisor_version):
        capabilities["hypervisor_version"] = int(version[1]) * 10**6 + int(version[2]) * 10**3 + int(version[3])
    if architecture := reported(host.cpu_arch) or reported(host.arch) or reported(domain.arch):
        capabilities["cpu_info"] = {"arch": architecture}
    return capabilities
