"""Add an aggregate to a catalog, or change the entry of an aggregate or node class to what the cloud has."""

from typing import Any

from flavorctl.catalog.absent_hosts import absent_hosts
from flavorctl.catalog.declared import DeclaredAggregate
from flavorctl.catalog.editing import OneLine
from flavorctl.catalog.pinning import tenant_metadata
from flavorctl.errors import RefusedError
from flavorctl.hostlist import compress_hosts, expand_hosts, host_list
from flavorctl.importers.adopt.entries import ProjectSpelling, aggregate_fields
from flavorctl.importers.into.editor import CatalogEditor, WantedValues
from flavorctl.importers.into.grants import grant_fields, refuse_losing_rules
from flavorctl.importers.naming import can_list_hosts
from flavorctl.model import Aggregate
from flavorctl.nova.metadata import split_values, tenant_entries
from flavorctl.plan.changes import changed_keys


def add_aggregate(editor: CatalogEditor, existing: Aggregate) -> None:
    """It goes in the file that has the most aggregates, and never becomes a node class."""
    fields = {"hosts": _host_entries(existing.hosts, []), **aggregate_fields(existing, {})}
    entry = {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
    path = ("aggregates", existing.name)
    files = [file for file in editor.own_files if editor.can_write(file, path, entry)]
    file = max(files, key=lambda file: len(editor.files[file].tree.entries("aggregates")), default=editor.root)
    others = list(editor.files[file].tree.entries("aggregates").values())
    editor.write(file, path, OneLine(entry) if others and editor.files[file].is_on_one_line(others[-1]) else entry)


def change_aggregate(editor: CatalogEditor, existing: Aggregate, desired: Aggregate, spelling: ProjectSpelling) -> None:
    declared = editor.catalog.aggregates[existing.name]
    fields: dict[str, Any] = {}
    if existing.hosts != desired.hosts:
        if declared.selector:
            message = f"its hosts come from `select`, which is wrong about {host_list(existing.hosts ^ desired.hosts)}"
            raise RefusedError(message, "change the selector by hand")
        # A host that is out for repair keeps its place, although the cloud cannot have it in the aggregate.
        away = absent_hosts(editor.catalog).intersection(declared.hosts or ()) - desired.hosts
        hosts = existing.hosts | away
        fields["hosts"] = _host_entries(hosts, list(declared.item.texts("hosts")))
        if left := declared.absent.keys() & desired.hosts - hosts:
            message = f"the cloud has {host_list(frozenset(left))} again, and not yet in the aggregate"
            raise RefusedError(message, "let apply add it, or take it out of `absent` first")
    if existing.availability_zone != desired.availability_zone:
        fields["availability_zone"] = existing.availability_zone
    keys = changed_keys(desired.metadata, existing.metadata)
    if declared.projects and tenant_entries(existing.metadata.items()) != tenant_entries(desired.metadata.items()):
        projects = _reserved_for(editor, existing)
        if projects != spelling.directory.ids(declared.projects):
            # The keys that remain to be written are known only once the class has its new projects.
            refuse_losing_rules(projects, declared, spelling)
            fields, keys = fields | grant_fields(projects, declared.fields, editor.catalog, spelling), {}
    _refuse_lost_generated_keys(declared, keys)
    editor.change(declared, WantedValues(fields, keys))


def _host_entries(hosts: frozenset[str], written: list[str]) -> tuple[str, ...]:
    """Entries whose hosts are all still members stay, unless they were as short as can be and can be so again."""
    if not can_list_hosts(hosts):
        raise RefusedError("a host's name has brackets or other signs that a catalog cannot hold")
    if sorted(written) == compress_hosts(host for entry in written for host in expand_hosts(entry)):
        return tuple(compress_hosts(hosts))
    kept = [entry for entry in written if hosts.issuperset(expand_hosts(entry))]
    return (*kept, *compress_hosts(hosts.difference(*map(expand_hosts, kept))))


def _reserved_for(editor: CatalogEditor, existing: Aggregate) -> frozenset[str]:
    """The projects that generate exactly its tenant keys. If there are none, those keys stay plain metadata."""
    entries = tenant_entries(existing.metadata.items())
    ids = frozenset(project for value in entries.values() for project in split_values(value))
    return ids if tenant_metadata(ids, editor.catalog.scheduler) == entries else frozenset()


def _refuse_lost_generated_keys(declared: DeclaredAggregate, keys: dict[str, str | None]) -> None:
    for key, value in keys.items():
        if value is None and (origin := declared.keys.get(key)) and origin.generated:
            message = f"it lacks the metadata {key}, which comes from {origin.via}"
            raise RefusedError(message, "let apply put it back, or edit the catalog by hand")
