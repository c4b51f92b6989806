"""Find the lists of flavors and aggregates among a file's variables, by their names or else by their shape."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from flavorctl.errors import InputError
from flavorctl.importers.formats.ansible.templates import Variables
from flavorctl.importers.formats.documents import Unreadable
from flavorctl.phrases import listing
from flavorctl.spelling import did_you_mean, nearest

Kind = Literal["flavor", "aggregate"]
Role = Literal["stackhpc", "openstack-ansible", "unknown"]

# The roles' own variables come first. Sites set the others, and pass them to the roles.
_STACKHPC_VARIABLES: Mapping[Kind, tuple[str, ...]] = {
    "flavor": ("os_flavors", "openstack_flavors"),
    "aggregate": ("os_host_aggregates", "openstack_host_aggregates"),
}
_OPENSTACK_ANSIBLE_VARIABLE = "openstack_resources_compute"
_NAME_OF_PRIVATE_LIST = re.compile(
    r"privat|restrict|non_?public|(project|tenant)s?[._].*flavor|flavor.*(project|tenant)"
)
_VISIBILITY_SETTING = re.compile(r"(is_)?(public|private)|visibility|access|project|tenant")
_VISIBILITY_OF_FLAVORS = re.compile(r"(?=.*flavor).*(public|privat|visib|access|project|tenant).*")


class EntryList(NamedTuple):
    kind: Kind
    role: Role
    """The role that reads the list, which decides what its fields mean."""
    name: str
    """The variable's name, followed by the keys that lead to the list within it, with dots between them."""
    entries: list[Any] | Unreadable
    uses: frozenset[str]
    """The variables that its value comes from."""


def find_lists(given: Mapping[str, Any], variables: Variables, chosen: Sequence[str], file: str) -> list[EntryList]:
    """Return the chosen lists. For a kind of which none is chosen, return the one list that a role would be given."""
    lists = [found for name in dict.fromkeys(chosen) for found in _chosen(name, given, variables, file)]
    for kind, names in _STACKHPC_VARIABLES.items():
        if any(found.kind == kind for found in lists):
            continue
        if name := next((name for name in names if name in given), None):
            lists.append(
                EntryList(kind, "stackhpc", name, _flattened(variables.resolve(name)), variables.used_by(name))
            )
        else:
            lists += _by_shape(kind, given, variables, file)
    return lists


def unused_variables(given: Mapping[str, Any], variables: Variables, lists: Sequence[EntryList]) -> dict[str, Any]:
    """Return the variables that no list comes from, and whatever stands beside a list within its variable."""
    used, names = {name for found in lists for name in found.uses}, {found.name for found in lists}
    unused = {name: value for name, value in given.items() if name not in used}
    for variable in {name.partition(".")[0] for name in names}:
        unused.update(_parts_beside(names, variable, variables.resolve(variable)))
    return unused


def sign_of_privacy(found: EntryList, unused: Mapping[str, Any]) -> str | None:
    """A site's own role can make flavors private by their list, or by a setting elsewhere. Say what suggests that."""
    if found.role == "stackhpc" or found.name.startswith(f"{_OPENSTACK_ANSIBLE_VARIABLE}."):
        return None
    if _NAME_OF_PRIVATE_LIST.search(found.name):
        return f"its list is named {found.name}"
    settings = dict(unused)
    for name, value in unused.items():
        if isinstance(value, dict) and "flavor" in name:  # such as flavor_defaults
            settings |= {f"{name}.{key}": child for key, child in value.items()}
    for name, value in sorted(settings.items()):
        parent, _, key = name.rpartition(".")
        is_beside = parent and found.name.startswith(f"{parent}.") and _VISIBILITY_SETTING.fullmatch(key)
        says_public = value is True if "public" in key else not value
        if (is_beside or _VISIBILITY_OF_FLAVORS.match(name)) and not (says_public or any(_lists_within(name, value))):
            return f"the file sets {name}"
    return None


def is_group(entry: Any) -> bool:
    """Whether the entry is one of openstack-ansible's groups, whose flavors are under `specs`."""
    return isinstance(entry, dict) and "specs" in entry and "ram" not in entry


def _parts_beside(lists: Collection[str], name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and any(each.startswith(f"{name}.") for each in lists):
        for key, child in value.items():
            yield from _parts_beside(lists, f"{name}.{key}", child)
    elif name not in lists:
        yield name, value


def _chosen(name: str, given: Mapping[str, Any], variables: Variables, file: str) -> list[EntryList]:
    variable = name.partition(".")[0]
    if variable not in given:
        fix = did_you_mean(nearest(variable, given), "give --variable the name of a list of flavors or aggregates")
        raise InputError(f"{file} does not set {variable}", fix)
    lists = [found for found in _lists_of(variable, variables) if f"{found.name}.".startswith(f"{name}.")]
    if not lists:
        fix = "a flavor needs vcpus and ram, and a list of aggregates needs the word aggregate in its name"
        raise InputError(
            f"{name} of {file} is not a list of flavors or aggregates that the file alone can fill in", fix
        )
    return lists


def _by_shape(kind: Kind, given: Mapping[str, Any], variables: Variables, file: str) -> list[EntryList]:
    # Other variables are not filled in, so that a fault in one of them does not stop the import.
    likely = [name for name, value in given.items() if _may_hold(kind, name, value)]
    lists = [found for name in likely for found in _lists_of(name, variables) if found.kind == kind]
    parts = {name for found in lists for name in found.uses if name != found.name.partition(".")[0]}
    lists = [found for found in lists if found.name.partition(".")[0] not in parts]
    if lists[1:]:
        raise InputError(
            f"{file} has several lists of {kind}s: {listing((found.name for found in lists), 20)}",
            "name each one that belongs in this cloud with --variable NAME",
        )
    return lists


def _may_hold(kind: Kind, name: str, value: Any) -> bool:
    """Judge a variable whose templates are not filled in yet."""
    if kind in name or name == _OPENSTACK_ANSIBLE_VARIABLE:
        return True
    return any(found_kind == kind for found_kind, _, _ in _lists_within(name, value))


def _lists_of(variable: str, variables: Variables) -> Iterator[EntryList]:
    for kind, name, entries in _lists_within(variable, variables.resolve(variable)):
        role: Role = "stackhpc" if name in _STACKHPC_VARIABLES[kind] else "unknown"
        if variable == _OPENSTACK_ANSIBLE_VARIABLE or (isinstance(entries, list) and any(map(is_group, entries))):
            role = "openstack-ansible"
        yield EntryList(kind, role, name, entries, variables.used_by(variable))


def _lists_within(name: str, value: Any) -> Iterator[tuple[Kind, str, list[Any] | Unreadable]]:
    if name.endswith("bootstrap.structured"):  # these are Helm values, whose fields mean something else
        return
    if isinstance(value, dict) and value and all(map(_is_flavor, value.values())):
        yield "flavor", name, list(value.values())
    elif isinstance(value, dict):
        for key, child in value.items():
            yield from _lists_within(f"{name}.{key}", child)
    elif isinstance(entries := _flattened(value), Unreadable):
        if name in (f"{_OPENSTACK_ANSIBLE_VARIABLE}.flavors", f"{_OPENSTACK_ANSIBLE_VARIABLE}.aggregates"):
            yield "flavor" if name.endswith("flavors") else "aggregate", name, entries
    elif any(_is_flavor(entry) or _is_group_of_flavors(entry) for entry in entries):
        yield "flavor", name, entries
    # Too many other things have a name and hosts for an aggregate to be known by its shape alone.
    elif "aggregate" in name and any(isinstance(entry, dict) and "name" in entry for entry in entries):
        yield "aggregate", name, entries


def _is_flavor(entry: Any) -> bool:
    return isinstance(entry, dict) and "vcpus" in entry and "ram" in entry


def _is_group_of_flavors(entry: Any) -> bool:
    return is_group(entry) and isinstance(entry["specs"], list) and any(map(_is_flavor, entry["specs"]))


def _flattened(value: Any) -> list[Any] | Unreadable:
    """Go through a value as Ansible's with_items does, which flattens a list within the list."""
    if isinstance(value, Unreadable):
        return value
    entries = value if isinstance(value, list) else [value] if value else []
    return [each for entry in entries for each in (entry if isinstance(entry, list) else [entry])]
