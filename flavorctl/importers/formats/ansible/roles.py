"""Read the entries of a list as its role does.

The roles are StackHPC's os_flavors and os_host_aggregates, and openstack-ansible's openstack_resources. A list that
neither reads is taken to have the fields of the modules compute_flavor and host_aggregate, which all such roles call.
"""

import re
from collections.abc import Collection
from typing import Any

from msgspec import Struct, field

from flavorctl.importers.formats.ansible.lists import EntryList, Role, is_group
from flavorctl.importers.formats.documents import Unreadable
from flavorctl.importers.formats.entries import (
    FlavorEntry,
    UnusableError,
    check_visibility_is_clear,
    declared_fields,
    fields_of,
    label_of,
    read_entry,
    read_names,
)
from flavorctl.importers.formats.result import ImportResult
from flavorctl.model import Aggregate
from flavorctl.nova.metadata import ZONE_KEY

_NOT_READ = {
    "stackhpc": "the role does not read",
    "openstack-ansible": "the role does not read",
    "unknown": "flavorctl does not know",
}
# The fields that have a default, each with the words by which a site's own role may know it.
_OTHER_NAMES = {
    "ephemeral": "ephemeral",
    "swap": "swap",
    "disk": "disk|root",
    "extra_specs": "meta|propert|spec|trait",
    "availability_zone": "^az|zone",
}


class _State(Struct):
    """What is absent needs no other field."""

    name: str
    state: str = "present"


class _ModuleFlavor(FlavorEntry, kw_only=True):
    id: str = field(name="flavorid", default="auto")
    public: bool = field(name="is_public")


class _Group(Struct):
    specs: Any = None
    extra_specs: Any = None
    access: Any = None


class _Access(Struct):
    project: str
    project_domain: str = ""
    state: str = "present"


class _Aggregate(Struct):
    name: str
    availability_zone: str = ""
    metadata: dict[str, Any] = {}
    hosts: Any = None
    state: Any = None


def add_entries(found: EntryList, result: ImportResult, sign_of_privacy: str | None) -> None:
    if isinstance(found.entries, Unreadable):
        result.leave_behind(f"all of {found.name}, which {found.entries.reason}")
        result.leave_all_unmanaged(f"{found.kind}s")
        return
    for number, entry in enumerate(found.entries, 1):
        place = f"entry {number} of {found.name}"
        if found.kind == "flavor" and found.role == "openstack-ansible":
            with result.reading_part("the group of flavors", place):
                _add_group(entry, place, result, sign_of_privacy)
            continue
        with result.reading_entry(found.kind, label_of(entry, "name"), place):
            if found.kind == "flavor":
                _add_flavor(fields_of(entry), found.role, result, sign_of_privacy)
            else:
                _add_aggregate(fields_of(entry), found.role, result)


def _is_absent(kind: str, fields: dict[str, Any], result: ImportResult) -> bool:
    wanted = read_entry(fields, _State)
    if wanted.state not in ("present", "absent"):
        raise UnusableError("its state is neither present nor absent")
    if wanted.state == "absent":
        (result.flavors if kind == "flavor" else result.aggregates).pop(wanted.name, None)
        what = f"the {kind} has `state: absent`, which a catalog says by leaving it out. `apply --prune` deletes it"
        result.leave_behind(what, wanted.name)
    return wanted.state == "absent"


def _add_flavor(fields: dict[str, Any], role: Role, result: ImportResult, sign_of_privacy: str | None) -> None:
    if _is_absent("flavor", fields, result):
        return
    known = {*declared_fields(_ModuleFlavor), "state", "project"}
    if role == "stackhpc":
        known.remove("description")
        # Other roles use the same names for their variables, and may read a field that StackHPC's does not.
        check_visibility_is_clear([key for key in fields if key != "project"], "is_public")
    else:
        spellings = {"id": "flavorid", "public": "is_public"}
        fields = {key if spellings.get(key) in fields else spellings.get(key, key): fields[key] for key in fields}
        _check_visibility(fields, "is_public", sign_of_privacy)
        _check_defaults_apply(fields, known)
    # This default is not the Struct's, so that `is_public:` with no value does not open a flavor to everyone.
    entry = read_entry({"is_public": True} | {key: fields[key] for key in known & fields.keys()}, _ModuleFlavor)
    result.note_unknown_fields(fields, known, _NOT_READ[role], entry.name)
    result.add_flavor(entry, fields.get("project"))


def _check_visibility(fields: Collection[str], stated_by: str, sign_of_privacy: str | None) -> None:
    check_visibility_is_clear(fields, stated_by)
    if sign_of_privacy and stated_by not in fields:
        raise UnusableError(f"it has no {stated_by} and {sign_of_privacy}, so it may be meant to be private")


def _check_defaults_apply(fields: Collection[str], known: Collection[str]) -> None:
    """A flavor that has `root_disk` and no `disk`, for example, must not be imported with a disk of 0."""
    for key in (key for key in fields if key not in known):
        meant = next((name for name, words in _OTHER_NAMES.items() if re.search(words, key, re.IGNORECASE)), None)
        if meant in known and meant not in fields:
            raise UnusableError(f"it has the field {key} but no {meant}, and only its role knows what that means")


def _add_group(group: Any, place: str, result: ImportResult, sign_of_privacy: str | None) -> None:
    fields = fields_of(group)
    if not is_group(fields):
        raise UnusableError("it has no `specs`, under which the role looks for flavors")
    if not isinstance(specs := fields["specs"] or [], list):
        raise UnusableError(f"its field specs {specs.reason if isinstance(specs, Unreadable) else 'is not a list'}")
    result.note_unknown_fields(fields, declared_fields(_Group), _NOT_READ["openstack-ansible"], place)
    if setting := next((key for key in ("public", "is_public", "private", "visibility") if key in fields), None):
        sign_of_privacy = f"its group has the field {setting}"
    # A flavor's own extra specs replace its group's.
    defaults = {"public": True, "extra_specs": fields.get("extra_specs")}
    known, projects = {*declared_fields(FlavorEntry), "state"}, _granted_projects(fields.get("access") or [])
    for number, flavor in enumerate(specs, 1):
        with result.reading_entry("flavor", label_of(flavor, "name"), f"flavor {number} of {place}"):
            if not _is_absent("flavor", own := fields_of(flavor), result):
                _check_visibility(own, "public", sign_of_privacy)
                entry = read_entry(defaults | own, FlavorEntry)
                result.note_unknown_fields(own, known, _NOT_READ["openstack-ansible"], entry.name)
                result.add_flavor(entry, projects)


def _granted_projects(access: Any) -> list[str] | Unreadable:
    if not isinstance(access, list):
        return access if isinstance(access, Unreadable) else Unreadable("is not a list")
    try:
        grants = [read_entry(fields_of(grant), _Access) for grant in access]
    except UnusableError:
        return Unreadable("has an entry whose project cannot be read")
    if any(grant.project_domain for grant in grants):
        return Unreadable("names a project's domain, which import does not carry over")
    return [project for project, state in {grant.project: grant.state for grant in grants}.items() if state != "absent"]


def _add_aggregate(fields: dict[str, Any], role: Role, result: ImportResult) -> None:
    if role != "stackhpc" and _is_absent("aggregate", fields, result):
        return
    if role == "unknown":
        _check_defaults_apply(fields, declared_fields(_Aggregate))
    entry = read_entry(fields, _Aggregate)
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
    purge = {"openstack-ansible": ["exclusive"], "unknown": ["purge_hosts"]}.get(role, [])
    hosts: frozenset[str] = frozenset()
    with result.reading_part("the members, which apply will leave alone", name):
        if any(fields.get(key, True) is not True for key in purge):
            raise UnusableError(f"its field {purge[0]} may let it keep hosts that the file does not list")
        hosts = read_names(listed, "field hosts")
    result.note_unknown_fields(fields, [*declared_fields(_Aggregate), *purge], _NOT_READ[role], name)
    result.add(Aggregate(name, hosts, metadata, zone))
