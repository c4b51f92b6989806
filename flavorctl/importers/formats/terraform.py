"""Read Terraform's or OpenTofu's state: the file itself, or what `show -json` prints."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import UNSET, Struct

from flavorctl.catalog.foreign_files import name_of
from flavorctl.errors import InputError
from flavorctl.importers.formats.documents import parse_json
from flavorctl.importers.formats.entries import (
    Amount,
    PositiveAmount,
    UnusableError,
    declared_fields,
    label_of,
    read_entry,
)
from flavorctl.importers.formats.result import ImportResult
from flavorctl.importers.source import ImportSource
from flavorctl.model import Aggregate, Flavor, Project
from flavorctl.nova.metadata import ZONE_KEY
from flavorctl.phrases import count, listing
from flavorctl.shapes import ShapeError, convert

_FIX = "write it with `tofu show -json` or `terraform show -json`"
_FLAVOR = "openstack_compute_flavor_v2"
_GRANT = "openstack_compute_flavor_access_v2"
_AGGREGATE = "openstack_compute_aggregate_v2"
_IMPORTED_TYPES = (_FLAVOR, _GRANT, _AGGREGATE)
_PROJECT = "openstack_identity_project_v3"

_Mode = Literal["managed", "data", "ephemeral"]


class _StoredInstance(Struct):
    attributes: dict[str, Any] | None = None
    index_key: Any = UNSET
    deposed: Any = UNSET


class _StoredResource(Struct):
    mode: _Mode
    type: str
    name: str | None
    instances: list[_StoredInstance]
    module: str | None = None


class _StoredState(Struct):
    """A state file of version 4."""

    resources: list[_StoredResource]


class _ShownResource(Struct):
    mode: _Mode
    type: str
    address: str | None
    values: dict[str, Any] | None = None
    deposed_key: Any = UNSET


class _ShownModule(Struct):
    resources: list[_ShownResource] = []
    child_modules: list["_ShownModule"] = []


class _ShownValues(Struct):
    root_module: _ShownModule | None = None


class _ShownState(Struct):
    """What `show -json` prints."""

    values: _ShownValues | None = None


class _FlavorAttributes(Struct):
    name: str
    vcpus: PositiveAmount
    ram: PositiveAmount
    disk: Amount = 0
    ephemeral: Amount = 0
    swap: Amount = 0
    id: str = ""
    flavor_id: str = ""
    description: str = ""
    is_public: bool = False  # this is the provider's default, although Nova's is true
    extra_specs: dict[str, Any] = {}
    rx_tx_factor: Any = None
    region: Any = None
    timeouts: Any = None


class _AggregateAttributes(Struct):
    name: str
    zone: str = ""
    hosts: frozenset[str] = frozenset()
    metadata: dict[str, Any] = {}
    id: Any = None
    region: Any = None
    timeouts: Any = None


class _GrantAttributes(Struct):
    flavor_id: str


class _Instance(NamedTuple):
    """One instance of a resource, from either form of the state."""

    type: str
    managed: bool
    address: str
    attributes: dict[str, Any]
    deposed: bool
    """It has been replaced, and waits to be destroyed."""

    @property
    def region(self) -> str:
        return label_of(self.attributes, "region")


def read_terraform(path: Path, text: str, region: str | None = None) -> ImportSource:
    """A catalog is for one region, so read only `region`, or else the region that has the most resources."""
    instances, result = _instances(parse_json(text, name_of(path), _FIX), name_of(path)), ImportResult(path)
    relevant = [each for each in instances if each.managed and each.type in _IMPORTED_TYPES]
    region = _choose_region(relevant, region, result)
    current = [each for each in relevant if each.region in (region, "") and not each.deposed]
    for instance in current:
        if instance.type == _FLAVOR:
            with result.reading_entry("flavor", label_of(instance.attributes, "name"), instance.address):
                result.add(_flavor(instance.attributes, result))
        elif instance.type == _AGGREGATE:
            with result.reading_entry("aggregate", label_of(instance.attributes, "name"), instance.address):
                result.add(_aggregate(instance.attributes, result))
    _add_grants([each for each in current if each.type == _GRANT], result)
    if deposed := [each.address for each in relevant if each.deposed]:
        result.leave_behind("deposed objects, which have been replaced", *deposed)
    if others := Counter(each.type for each in instances if each.managed and each.type not in _IMPORTED_TYPES):
        counts = (f"{resource_type} ({number:,})" for resource_type, number in others.items())
        result.leave_behind("other resources, which a catalog does not manage", *counts)
    result.leave_missing_kinds_unmanaged()
    return result.finish("give the state that manages your flavors", region=region, projects=_projects(instances))


def _instances(state: Any, file: str) -> list[_Instance]:
    keys = state.keys() if isinstance(state, dict) else set()
    if "encrypted_data" in keys:
        raise InputError(f"{file} is encrypted", _FIX)
    if "planned_values" in keys:
        raise InputError(f"{file} is a plan, and import needs the state", f"{_FIX}, naming no plan file")
    try:
        if "format_version" in keys:
            values = convert(state, _ShownState).values
            return list(_shown_instances(values.root_module)) if values and values.root_module else []
        if {"resources", "version"} <= keys and state["version"] == 4:
            return list(_stored_instances(convert(state, _StoredState)))
    except ShapeError as error:
        raise InputError(f"{file} is damaged: {error}", _FIX) from None
    if "lineage" in keys:
        raise InputError(f"{file} is not state of version 4, which Terraform writes from 0.12 on", _FIX)
    raise InputError(f"{file} is not Terraform or OpenTofu state", _FIX)


def _stored_instances(state: _StoredState) -> Iterator[_Instance]:
    for resource in state.resources:
        address = ".".join(filter(None, (resource.module, resource.type, resource.name)))
        for instance in resource.instances:
            index = "" if instance.index_key is UNSET else f"[{instance.index_key}]"
            managed, deposed = resource.mode == "managed", instance.deposed is not UNSET
            yield _Instance(resource.type, managed, address + index, instance.attributes or {}, deposed)


def _shown_instances(module: _ShownModule) -> Iterator[_Instance]:
    for resource in module.resources:
        managed, deposed = resource.mode == "managed", resource.deposed_key is not UNSET
        yield _Instance(resource.type, managed, resource.address or resource.type, resource.values or {}, deposed)
    for child in module.child_modules:
        yield from _shown_instances(child)


def _choose_region(instances: list[_Instance], wanted: str | None, result: ImportResult) -> str:
    sizes = Counter(sorted(each.region for each in instances if each.region))
    if wanted and sizes and wanted not in sizes:
        message = f"{name_of(result.path)} has nothing in the region {wanted}"
        raise InputError(message, f"choose with --os-region-name: {listing(sizes, 10)}")
    chosen = (wanted or sizes.most_common(1)[0][0]) if sizes else ""
    for region, size in sizes.items():
        if region != chosen:
            result.leave_behind(
                f"{count(size, 'resource')} in the region {region}, as this catalog is for {chosen}. "
                f"Import them to another folder with --os-region-name {region}"
            )
    return chosen


def _flavor(attributes: dict[str, Any], result: ImportResult) -> Flavor:
    entry = read_entry(attributes, _FlavorAttributes)
    if attributes.get("description") is None:  # older providers do not read it
        result.unstated_descriptions.add(entry.name)
    result.note_rxtx_factor(entry.rx_tx_factor, entry.name)
    result.note_unknown_fields(attributes, declared_fields(_FlavorAttributes), "flavorctl does not know", entry.name)
    return Flavor(
        entry.name,
        entry.vcpus,
        entry.ram,
        entry.disk,
        entry.ephemeral,
        entry.swap,
        id=entry.id or entry.flavor_id or None,
        description=entry.description.rstrip("\n") or None,
        public=entry.is_public,
        extra_specs=result.readable_specs(entry.extra_specs, entry.name),
    )


def _aggregate(attributes: dict[str, Any], result: ImportResult) -> Aggregate:
    entry = read_entry(attributes, _AggregateAttributes)
    metadata = result.readable_metadata(entry.metadata, entry.name)
    if attributes.get("metadata") is None:
        result.unstated_metadata.add(entry.name)
    zone_in_metadata = metadata.pop(ZONE_KEY, None)
    result.note_unknown_fields(attributes, declared_fields(_AggregateAttributes), "flavorctl does not know", entry.name)
    return Aggregate(entry.name, entry.hosts, metadata, entry.zone or zone_in_metadata or None)


def _add_grants(grants: list[_Instance], result: ImportResult) -> None:
    names = {flavor.id: name for name, flavor in result.flavors.items()}
    projects: dict[str, set[str]] = {}
    for grant in grants:
        with result.reading_part("the grant", grant.address):
            if (name := names.get(read_entry(grant.attributes, _GrantAttributes).flavor_id)) is None:
                raise UnusableError("its flavor is not in this state")
            if not (project := label_of(grant.attributes, "tenant_id")):
                result.unstated_projects.add(name)
                raise UnusableError("it names no project")
            projects.setdefault(name, set()).add(project)
    for name, flavor in result.flavors.items():
        if name in projects and flavor.public:
            result.leave_behind("the grants of a public flavor", name)
        elif name in projects:
            result.flavors[name] = replace(flavor, projects=frozenset(projects[name]))
        elif not flavor.public:
            result.unstated_projects.add(name)
            result.leave_behind("any grants made outside this state. These flavors have `manage_projects: false`", name)


def _projects(instances: list[_Instance]) -> dict[str, Project]:
    """Both resources and data sources give a project's name. They give only the id of its domain."""
    projects = {}
    for attributes in (each.attributes for each in instances if each.type == _PROJECT):
        identifier, name, domain = (label_of(attributes, key) for key in ("id", "name", "domain_id"))
        if identifier and name:
            projects[identifier] = Project(identifier, name, domain or "default", domain or "default")
    return projects
