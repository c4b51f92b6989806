"""Read Terraform's or OpenTofu's state: the file itself, or what `show -json` prints."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from flavorctl.errors import InputError
from flavorctl.importers.formats.documents import name_of, read_json
from flavorctl.importers.formats.result import ImportResult, ToolRecord, UnusableError, label_of
from flavorctl.importers.source import Imported
from flavorctl.model import Aggregate, Flavor, Project
from flavorctl.phrases import count, listing

_CURE = "write it with `tofu show -json` or `terraform show -json`"
_FLAVOR = "openstack_compute_flavor_v2"
_ACCESS = "openstack_compute_flavor_access_v2"
_AGGREGATE = "openstack_compute_aggregate_v2"
_OURS = (_FLAVOR, _ACCESS, _AGGREGATE)
_PROJECT = "openstack_identity_project_v3"
_IS_MANAGED = {"managed": True, "data": False, "ephemeral": False}
_COMMON = ("id", "name", "region", "timeouts")
_SIZES = ("vcpus", "ram", "disk", "ephemeral", "swap")
_FLAVOR_FIELDS = (*_COMMON, *_SIZES, "flavor_id", "rx_tx_factor", "is_public", "description", "extra_specs")
_AGGREGATE_FIELDS = (*_COMMON, "zone", "hosts", "metadata")


class _Instance(NamedTuple):
    kind: str
    managed: bool
    address: str
    record: ToolRecord
    deposed: bool
    """It has been replaced, and waits to be destroyed."""

    @property
    def region(self) -> str:
        return label_of(self.record.fields, "region")


def read_terraform(path: Path, region: str | None = None) -> Imported:
    """A catalog is for one region: `region`, or else the one that has the most resources."""
    instances, harvest = _instances(read_json(path, _CURE), name_of(path)), ImportResult(path)
    ours = [each for each in instances if each.managed and each.kind in _OURS]
    region = _choose_region(ours, region, harvest)
    current = [each for each in ours if each.region in (region, "") and not each.deposed]
    for instance in current:
        if instance.kind == _FLAVOR:
            with harvest.attempt_whole("flavor", label_of(instance.record.fields, "name"), instance.address):
                harvest.add(_flavor(instance.record, harvest))
        elif instance.kind == _AGGREGATE:
            with harvest.attempt_whole("aggregate", label_of(instance.record.fields, "name"), instance.address):
                harvest.add(_aggregate(instance.record, harvest))
    _grant([each for each in current if each.kind == _ACCESS], harvest)
    if deposed := [each.address for each in ours if each.deposed]:
        harvest.leave("deposed objects, which have been replaced", *deposed)
    others = Counter(each.kind for each in instances if each.managed and each.kind not in _OURS)
    if others:
        harvest.leave(
            "other resources, which a catalog does not manage",
            *(f"{kind} ({number:,})" for kind, number in others.items()),
        )
    for kind, found in (("flavors", harvest.flavors), ("aggregates", harvest.aggregates)):
        if not found:
            harvest.leave_all(kind)
    return harvest.imported("give the state that manages your flavors", region=region, projects=_projects(instances))


def _instances(state: Any, name: str) -> list[_Instance]:
    keys = state.keys() if isinstance(state, dict) else set()
    if "encrypted_data" in keys:
        raise InputError(f"{name} is encrypted", _CURE)
    if "planned_values" in keys:
        raise InputError(f"{name} is a plan, and import needs the state", f"{_CURE}, naming no plan file")
    try:
        if "format_version" in keys:
            return list(_shown(state.get("values", {}).get("root_module", {})))
        if {"resources", "version"} <= keys and state["version"] == 4:
            return [instance for resource in state["resources"] for instance in _stored(resource)]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"{name} is damaged: a resource lacks its mode, type, name or attributes", _CURE) from None
    if "lineage" in keys:
        raise InputError(f"{name} is not state of version 4, which Terraform writes from 0.12 on", _CURE)
    raise InputError(f"{name} is not Terraform or OpenTofu state", _CURE)


def _stored(resource: Any) -> Iterator[_Instance]:
    address = ".".join(filter(None, (resource.get("module"), resource["type"], resource["name"])))
    for instance in resource["instances"]:
        index = f"[{instance['index_key']}]" if "index_key" in instance else ""
        record = ToolRecord(dict(instance.get("attributes") or {}))
        yield _Instance(resource["type"], _IS_MANAGED[resource["mode"]], address + index, record, "deposed" in instance)


def _shown(module: Any) -> Iterator[_Instance]:
    for each in module.get("resources", ()):
        record = ToolRecord(dict(each.get("values") or {}))
        kind, address = str(each["type"]), str(each["address"])
        yield _Instance(kind, _IS_MANAGED[each["mode"]], address, record, "deposed_key" in each)
    for child in module.get("child_modules", ()):
        yield from _shown(child)


def _choose_region(instances: list[_Instance], wanted: str | None, harvest: ImportResult) -> str:
    sizes = Counter(sorted(each.region for each in instances if each.region))
    if wanted and sizes and wanted not in sizes:
        message = f"{name_of(harvest.path)} has nothing in the region {wanted}"
        raise InputError(message, f"choose with --os-region-name: {listing(sizes, 10)}")
    chosen = (wanted or sizes.most_common(1)[0][0]) if sizes else ""
    for region, size in sizes.items():
        if region != chosen:
            harvest.leave(
                f"{count(size, 'resource')} in the region {region}, as this catalog is for {chosen}. "
                f"Import them to another folder with --os-region-name {region}"
            )
    return chosen


def _flavor(record: ToolRecord, harvest: ImportResult) -> Flavor:
    name = record.text("name")
    flavor = Flavor(
        name,
        record.whole("vcpus", least=1),
        record.whole("ram", least=1),
        record.whole("disk", 0),
        record.whole("ephemeral", 0),
        record.whole("swap", 0),
        id=record.text("id", "") or record.text("flavor_id", "") or None,
        description=record.text("description", "").rstrip("\n") or None,
        public=record.flag("is_public", False),  # the provider's default, unlike Nova's
        extra_specs=harvest.specs(record.mapping("extra_specs"), name),
    )
    if record.fields.get("description") is None:  # older providers do not read it
        harvest.unstated_descriptions.add(name)
    harvest.rxtx_factor(record, "rx_tx_factor", name)
    harvest.other_fields(record, _FLAVOR_FIELDS, "flavorctl does not know", name)
    return flavor


def _aggregate(record: ToolRecord, harvest: ImportResult) -> Aggregate:
    name = record.text("name")
    metadata = harvest.metadata(record.mapping("metadata"), name)
    if record.fields.get("metadata") is None:
        harvest.unstated_metadata.add(name)
    zone = record.text("zone", metadata.pop("availability_zone", ""))
    harvest.other_fields(record, _AGGREGATE_FIELDS, "flavorctl does not know", name)
    return Aggregate(name, record.names("hosts"), metadata, zone or None)


def _grant(grants: list[_Instance], harvest: ImportResult) -> None:
    names = {flavor.id: name for name, flavor in harvest.flavors.items()}
    projects: dict[str, set[str]] = {}
    for grant in grants:
        with harvest.attempt("the grant", grant.address):
            if (name := names.get(grant.record.text("flavor_id"))) is None:
                raise UnusableError("its flavor is not in this state")
            if not (project := label_of(grant.record.fields, "tenant_id")):
                harvest.unstated_projects.add(name)
                raise UnusableError("it names no project")
            projects.setdefault(name, set()).add(project)
    for name, flavor in harvest.flavors.items():
        if name in projects and flavor.public:
            harvest.leave("the grants of a public flavor", name)
        elif name in projects:
            harvest.flavors[name] = replace(flavor, projects=frozenset(projects[name]))
        elif not flavor.public:
            harvest.unstated_projects.add(name)
            harvest.leave("any grants made outside this state. These flavors have `manage_projects: false`", name)


def _projects(instances: list[_Instance]) -> dict[str, Project]:
    """Resources and data sources alike tell a project's name. Of its domain they tell only the id."""
    projects = {}
    for fields in (each.record.fields for each in instances if each.kind == _PROJECT):
        identifier, name, domain = (label_of(fields, key) for key in ("id", "name", "domain_id"))
        if identifier and name:
            projects[identifier] = Project(identifier, name, domain or "default", domain or "default")
    return projects
