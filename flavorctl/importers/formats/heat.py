"""Read the OS::Nova::Flavor and OS::Nova::HostAggregate resources of a Heat template."""

from collections import Counter
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from flavorctl.catalog.foreign_files import name_of, parse_documents
from flavorctl.errors import InputError
from flavorctl.importers.formats.documents import Unreadable, parse_json, with_text_keys, yaml_data
from flavorctl.importers.formats.entries import (
    FlavorEntry,
    UnusableError,
    as_truth_value,
    check_visibility_is_clear,
    declared_fields,
    fields_of,
    label_of,
    read_entry,
    read_names,
)
from flavorctl.importers.formats.result import ImportResult
from flavorctl.importers.source import ImportSource
from flavorctl.model import Aggregate
from flavorctl.nova.metadata import ZONE_KEY
from flavorctl.phrases import listing
from flavorctl.shapes import ShapeError, convert

_FIX = "give the template with the OS::Nova::Flavor resources, as `openstack stack template show STACK` prints it"
_KINDS = {"OS::Nova::Flavor": "flavor", "OS::Nova::HostAggregate": "aggregate"}
_FUNCTIONS = frozenset(
    {
        *("contains", "digest", "filter", "get_attr", "get_file", "get_resource", "if", "list_concat"),
        *("list_concat_unique", "list_join", "make_url", "map_merge", "map_replace", "repeat", "resource_facade"),
        *("str_replace", "str_replace_strict", "str_replace_vstrict", "str_split", "yaql", "Ref"),
    }
)


class _Sections(Struct):
    parameters: dict[Any, Any] = {}
    resources: dict[Any, Any] = {}


class _HeatFlavor(FlavorEntry, kw_only=True):
    id: str = field(name="flavorid", default="auto")
    public: bool = field(name="is_public")


class _HeatAggregate(Struct):
    name: str
    availability_zone: str = ""
    metadata: dict[str, Any] = {}
    hosts: Any = None


def read_heat(path: Path, text: str) -> ImportSource:
    file = name_of(path)
    roots, overridden = parse_documents(text, file, _FIX)
    root = yaml_data(roots[0], any_pyyaml=True) if len(roots) == 1 else None
    if not isinstance(root, dict) or "heat_template_version" not in root:
        raise InputError(f"{file} is not one Heat template, which starts with heat_template_version", _FIX)
    try:
        template = convert({name: section for name, section in with_text_keys(root).items() if section}, _Sections)
    except ShapeError as error:
        raise InputError(f"{file}: {error}", _FIX) from None
    result, parameters, others = ImportResult(path), _Parameters(template.parameters), Counter[str]()
    for name, resource in template.resources.items():
        resource_type = label_of(resource, "type")
        if not (kind := _KINDS.get(resource_type)):
            others[resource_type or "no type"] += 1
            continue
        properties = parameters.filled_in(resource.get("properties") or {})
        with result.reading_entry(kind, label_of(properties, "name"), f"the resource {name}"):
            if resource.get("condition", True) is not True or "external_id" in resource:
                raise UnusableError("it has a condition or an external_id, so the stack may not create it")
            add = _add_flavor if kind == "flavor" else _add_aggregate
            add(fields_of(properties), result)
    if others:
        counts = (f"{resource_type} ({number:,})" for resource_type, number in others.items())
        result.leave_behind("other resources, and any flavors or aggregates in templates that they nest", *counts)
    result.leave_missing_kinds_unmanaged()
    for message in overridden:
        result.leave_behind(message)
    used = listing(parameters.used, 20)
    note = f"the defaults of the parameters {used} are taken. The stack may have been given other values"
    return result.finish(_FIX, keep_ids=True, notes=(note,) if parameters.used else ())


class _Parameters:
    """Fills in get_param from the parameters' defaults. Heat's other functions are not run."""

    def __init__(self, declared: dict[Any, Any]) -> None:
        self._defaults = {str(name): _default(str(name), parameter) for name, parameter in declared.items()}
        self.used: set[str] = set()

    def filled_in(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.filled_in(child) for child in value]
        if not isinstance(value, dict):
            return value
        function = str(next(iter(value))) if len(value) == 1 else ""
        if function == "get_param":
            arguments = self.filled_in(value[function])
            return self._look_up(*arguments) if isinstance(arguments, list) and arguments else self._look_up(arguments)
        if function in _FUNCTIONS or function.startswith("Fn::"):
            return Unreadable(f"uses the function {function}, which only Heat can run")
        return {key: self.filled_in(child) for key, child in value.items()}

    def _look_up(self, name: Any, *keys: Any) -> Any:
        if not isinstance(name, str) or name not in self._defaults:
            return Unreadable("needs a parameter that the template does not declare")
        value = self._defaults[name]
        if isinstance(value, Unreadable):
            return value
        self.used.add(name)
        for key in keys:
            members = {str(index): child for index, child in enumerate(value)} if isinstance(value, list) else value
            if not isinstance(members, dict) or str(key) not in members:
                return Unreadable(f"needs a part of the parameter {name} that its default lacks")
            value = members[str(key)]
        return value


def _default(name: str, parameter: Any) -> Any:
    if not isinstance(parameter, dict) or parameter.get("default") is None:
        return Unreadable(f"needs the parameter {name}, which has no default")
    if parameter.get("hidden"):
        return Unreadable(f"needs the parameter {name}, which is hidden")
    value, parameter_type = parameter["default"], parameter.get("type")
    if isinstance(value, str) and parameter_type == "comma_delimited_list":
        return value.split(",") if value else []
    if parameter_type == "boolean":  # so an extra spec gets True for "true"
        return as_truth_value(value)
    if isinstance(value, str) and parameter_type == "json":
        try:
            return parse_json(value, name, _FIX) if value else {}
        except InputError:
            return Unreadable(f"needs the parameter {name}, whose default is not JSON")
    return value


def _add_flavor(properties: dict[str, Any], result: ImportResult) -> None:
    if not properties.get("name"):
        raise UnusableError("it has no name, and Heat makes one up")
    known = {*declared_fields(_HeatFlavor), "tenants"} - {"description"}
    check_visibility_is_clear([key for key in properties if key != "tenants"], "is_public")
    # This default is not the Struct's, so that `is_public:` with no value does not open a flavor to everyone.
    entry = read_entry({"is_public": True} | {key: properties[key] for key in known & properties.keys()}, _HeatFlavor)
    result.note_unknown_fields(properties, known, "Heat does not have", entry.name)
    tenants = properties.get("tenants")
    if isinstance(tenants, list) and any(isinstance(tenant, str) and "{" in tenant for tenant in tenants):
        tenants = Unreadable("names a project's domain, which import does not carry over")  # as in web{Partners}
    result.add_flavor(entry, tenants)


def _add_aggregate(properties: dict[str, Any], result: ImportResult) -> None:
    entry = read_entry(properties, _HeatAggregate)
    metadata = result.readable_metadata(entry.metadata, entry.name)
    hosts: frozenset[str] = frozenset()
    with result.reading_part("the members, which apply will leave alone", entry.name):
        hosts = read_names(entry.hosts, "field hosts")
    result.note_unknown_fields(properties, declared_fields(_HeatAggregate), "Heat does not have", entry.name)
    zone = metadata.pop(ZONE_KEY, entry.availability_zone)  # Heat sets the metadata last
    result.add(Aggregate(entry.name, hosts, metadata, zone or None))
