"""Read the variables of StackHPC's Ansible roles os_flavors and os_host_aggregates."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from flavorctl.errors import InputError
from flavorctl.importers.formats.documents import Hidden, name_of, parse_yaml, text_of, with_text_keys
from flavorctl.importers.formats.result import ImportResult, ToolRecord, UnusableError, label_of, record_of
from flavorctl.importers.source import Imported
from flavorctl.model import Aggregate, Flavor

# The roles' own names come first. Sites pass the others to them.
_FLAVORS = ("os_flavors", "openstack_flavors")
_AGGREGATES = ("os_host_aggregates", "openstack_host_aggregates")
_CURE = "give the Ansible variables file that sets os_flavors or openstack_flavors"
_SIZES = ("vcpus", "ram", "disk", "ephemeral", "swap")
_FLAVOR_FIELDS = ("name", *_SIZES, "rxtx_factor", "flavorid", "is_public", "extra_specs", "state", "project")
_AGGREGATE_FIELDS = ("name", "availability_zone", "hosts", "metadata", "state")


def read_stackhpc(path: Path) -> Imported:
    from flavorctl.importers.formats.ansible.templates import (
        Variables,  # Jinja2 is slow to load, and no other format needs it
    )

    name, text = name_of(path), text_of(path)
    if text.lstrip().startswith("$ANSIBLE_VAULT;"):
        raise InputError(f"{name} is encrypted", "pipe `ansible-vault view FILE` in, and give - for the file")
    roots, overridden = parse_yaml(text, name, _CURE, any_pyyaml=True)
    # Several documents are several of a site's files, put end to end.
    given = {key: value for root in roots if isinstance(root, dict) for key, value in with_text_keys(root).items()}
    if given.keys().isdisjoint((*_FLAVORS, *_AGGREGATES)):
        raise InputError(f"{name} sets none of {', '.join((*_FLAVORS, *_AGGREGATES))}", _CURE)
    harvest, variables = ImportResult(path), Variables(given, name)
    for kind, names, take in (("flavor", _FLAVORS, _take_flavor), ("aggregate", _AGGREGATES, _take_aggregate)):
        if variable := next((each for each in names if each in given), None):
            for number, entry in enumerate(_entries(variables.resolve(variable) or [], variable, kind, harvest), 1):
                with harvest.attempt_whole(kind, label_of(entry, "name"), f"entry {number} of {variable}"):
                    take(record_of(entry), harvest)
        else:
            harvest.leave_all(f"{kind}s")
    harvest.unstated_descriptions.update(harvest.flavors)  # the role passes none on
    if unused := given.keys() - variables.used:
        harvest.leave("no imported flavor or aggregate uses these variables", *unused)
    for message in overridden:
        harvest.leave(message)
    return harvest.imported(_CURE, keep_ids=True)


def _entries(entries: Any, name: str, kind: str, harvest: ImportResult) -> Iterator[Any]:
    """As Ansible's with_items goes through them: a list within the list is spread."""
    if isinstance(entries, Hidden):
        harvest.leave(f"all of {name}, which {entries.why}")
        harvest.leave_all(f"{kind}s")
        return
    for entry in entries if isinstance(entries, list) else [entries]:
        yield from entry if isinstance(entry, list) else [entry]


def _is_absent(entry: ToolRecord) -> bool:
    if (state := entry.text("state", "present")) not in ("present", "absent"):
        raise UnusableError("its state is neither present nor absent")
    return state == "absent"


def _take_flavor(entry: ToolRecord, harvest: ImportResult) -> None:
    name = entry.text("name")
    if _is_absent(entry):
        harvest.flavors.pop(name, None)
        what = "the flavor has `state: absent`, which a catalog says by leaving it out. `apply --prune` deletes it"
        harvest.leave(what, name)
        return
    identifier = entry.text("flavorid", "auto")
    flavor = Flavor(
        name,
        entry.whole("vcpus", least=1),
        entry.whole("ram", least=1),
        entry.whole("disk", 0),
        entry.whole("ephemeral", 0),
        entry.whole("swap", 0),
        id=None if identifier == "auto" else identifier,
        public=entry.is_public("is_public"),
        extra_specs=harvest.specs(entry.mapping("extra_specs"), name),
    )
    if not flavor.public:
        with harvest.attempt("the access list", name):
            flavor = replace(flavor, projects=entry.names("project"))
        if not flavor.projects:
            harvest.unstated_projects.add(name)
            harvest.leave("any grants that the file lacks. These flavors have `manage_projects: false`", name)
    elif entry.fields.get("project"):
        harvest.leave("the projects of a public flavor, which the role grants nothing", name)
    harvest.rxtx_factor(entry, "rxtx_factor", name)
    harvest.other_fields(entry, _FLAVOR_FIELDS, "the role does not read", name)
    harvest.add(flavor)


def _take_aggregate(entry: ToolRecord, harvest: ImportResult) -> None:
    name = entry.text("name")
    if entry.fields.get("state") not in (None, "present"):
        harvest.leave("the aggregate's `state`, which the role does not read: it creates the aggregate anyway", name)
    zone = entry.text("availability_zone", "") or None
    metadata = harvest.metadata(entry.mapping("metadata"), name)
    if entry.fields.get("metadata") is None:  # Ansible then leaves the metadata alone
        harvest.unstated_metadata.add(name)
    if metadata.pop("availability_zone", zone) != zone:
        harvest.leave("availability_zone among the metadata, which Ansible drops too", name)
    aggregate = Aggregate(name, metadata=metadata, availability_zone=zone)
    with harvest.attempt("the members, which apply will leave alone", name):
        hosts = entry.value("hosts", [])
        if isinstance(hosts, str):  # Ansible splits text that is given for a list
            hosts = [host.strip() for host in hosts.split(",")]
        aggregate = replace(aggregate, hosts=ToolRecord({"hosts": hosts}).names("hosts"))
    harvest.other_fields(entry, _AGGREGATE_FIELDS, "the role does not read", name)
    harvest.add(aggregate)
