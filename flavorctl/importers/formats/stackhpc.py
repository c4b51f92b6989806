"""Read the variables of StackHPC's Ansible roles os_flavors and os_host_aggregates."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from flavorctl.catalog.foreign_files import name_of, parse_documents, text_of
from flavorctl.errors import InputError
from flavorctl.importers.formats.documents import VAULT_HEADER, Unreadable, with_text_keys, yaml_data
from flavorctl.importers.formats.entries import (
    Amount,
    PositiveAmount,
    UnusableError,
    declared_fields,
    fields_of,
    label_of,
    read_entry,
)
from flavorctl.importers.formats.result import ImportResult
from flavorctl.importers.source import ImportSource
from flavorctl.model import Aggregate, Flavor
from flavorctl.nova.metadata import ZONE_KEY

# The roles' own variables come first. Sites set the others, and pass them to the roles.
_FLAVOR_VARIABLES = ("os_flavors", "openstack_flavors")
_AGGREGATE_VARIABLES = ("os_host_aggregates", "openstack_host_aggregates")
_FIX = "give the Ansible variables file that sets os_flavors or openstack_flavors"


class _FlavorState(Struct, kw_only=True):
    """An absent flavor needs no other field."""

    name: str
    state: str = "present"


class _RoleFlavor(_FlavorState, kw_only=True):
    vcpus: PositiveAmount
    ram: PositiveAmount
    disk: Amount = 0
    ephemeral: Amount = 0
    swap: Amount = 0
    flavorid: str = "auto"
    is_public: bool
    extra_specs: dict[str, Any] = {}
    rxtx_factor: Any = None
    project: Any = None


class _RoleAggregate(Struct):
    name: str
    availability_zone: str = ""
    metadata: dict[str, Any] = {}
    hosts: Any = None
    state: Any = None


# These two are read apart, so that a list which cannot be read does not spoil the rest of its entry.
class _FlavorProjects(Struct):
    project: frozenset[str] = frozenset()


class _AggregateHosts(Struct):
    hosts: frozenset[str] = frozenset()


def read_stackhpc(path: Path) -> ImportSource:
    # Jinja2 is slow to load, and no other format needs it.
    from flavorctl.importers.formats.ansible import Variables

    file, text = name_of(path), text_of(path)
    if text.lstrip().startswith(VAULT_HEADER):
        raise InputError(f"{file} is encrypted", "pipe `ansible-vault view FILE` in, and give - for the file")
    roots, overridden = parse_documents(text, file, _FIX)
    given: dict[str, Any] = {}
    for root in roots:  # several documents are several of a site's files, put end to end
        if isinstance(data := yaml_data(root, any_pyyaml=True), dict):
            given |= with_text_keys(data)
    if given.keys().isdisjoint(expected := (*_FLAVOR_VARIABLES, *_AGGREGATE_VARIABLES)):
        raise InputError(f"{file} sets none of {', '.join(expected)}", _FIX)
    result, variables = ImportResult(path), Variables(given, file)
    for kind, names, add in (
        ("flavor", _FLAVOR_VARIABLES, _add_flavor),
        ("aggregate", _AGGREGATE_VARIABLES, _add_aggregate),
    ):
        if variable := next((name for name in names if name in given), None):
            for number, entry in enumerate(_entries(variables.resolve(variable) or [], variable, kind, result), 1):
                with result.reading_entry(kind, label_of(entry, "name"), f"entry {number} of {variable}"):
                    add(fields_of(entry), result)
        else:
            result.leave_all_unmanaged(f"{kind}s")
    result.unstated_descriptions.update(result.flavors)  # the role sets no description
    if unused := given.keys() - variables.used:
        result.leave_behind("no imported flavor or aggregate uses these variables", *unused)
    for message in overridden:
        result.leave_behind(message)
    return result.finish(_FIX, keep_ids=True)


def _entries(value: Any, variable: str, kind: str, result: ImportResult) -> Iterator[Any]:
    """Go through the variable as Ansible's with_items does, which flattens a list within the list."""
    if isinstance(value, Unreadable):
        result.leave_behind(f"all of {variable}, which {value.reason}")
        result.leave_all_unmanaged(f"{kind}s")
        return
    for entry in value if isinstance(value, list) else [value]:
        yield from entry if isinstance(entry, list) else [entry]


def _add_flavor(fields: dict[str, Any], result: ImportResult) -> None:
    wanted = read_entry(fields, _FlavorState)
    name = wanted.name
    if wanted.state == "absent":
        result.flavors.pop(name, None)
        what = "the flavor has `state: absent`, which a catalog says by leaving it out. `apply --prune` deletes it"
        result.leave_behind(what, name)
        return
    if wanted.state != "present":
        raise UnusableError("its state is neither present nor absent")
    # This default is not the Struct's, so that `is_public:` with no value does not open a flavor to everyone.
    entry = read_entry({"is_public": True} | fields, _RoleFlavor)
    projects: frozenset[str] = frozenset()
    if not entry.is_public:
        with result.reading_part("the access list", name):
            projects = read_entry(fields, _FlavorProjects).project
        if not projects:
            result.unstated_projects.add(name)
            result.leave_behind("any grants that the file lacks. These flavors have `manage_projects: false`", name)
    elif entry.project:
        result.leave_behind("the projects of a public flavor, which the role grants nothing", name)
    result.note_rxtx_factor(entry.rxtx_factor, name)
    result.note_unknown_fields(fields, declared_fields(_RoleFlavor), "the role does not read", name)
    flavor = Flavor(
        name,
        entry.vcpus,
        entry.ram,
        entry.disk,
        entry.ephemeral,
        entry.swap,
        id=None if entry.flavorid == "auto" else entry.flavorid,
        public=entry.is_public,
        projects=projects,
        extra_specs=result.readable_specs(entry.extra_specs, name),
    )
    result.add(flavor)


def _add_aggregate(fields: dict[str, Any], result: ImportResult) -> None:
    entry = read_entry(fields, _RoleAggregate)
    name, zone = entry.name, entry.availability_zone or None
    if entry.state not in (None, "present"):
        what = "the aggregate's `state`, which the role does not read: it creates the aggregate anyway"
        result.leave_behind(what, name)
    metadata = result.readable_metadata(entry.metadata, name)
    if fields.get("metadata") is None:  # Ansible then leaves the metadata alone
        result.unstated_metadata.add(name)
    if metadata.pop(ZONE_KEY, zone) != zone:
        result.leave_behind("availability_zone among the metadata, which Ansible drops too", name)
    # Ansible splits text that is given for a list.
    listed = [host.strip() for host in entry.hosts.split(",")] if isinstance(entry.hosts, str) else entry.hosts
    hosts: frozenset[str] = frozenset()
    with result.reading_part("the members, which apply will leave alone", name):
        hosts = read_entry({"hosts": listed}, _AggregateHosts).hosts
    result.note_unknown_fields(fields, declared_fields(_RoleAggregate), "the role does not read", name)
    result.add(Aggregate(name, hosts, metadata, zone))
