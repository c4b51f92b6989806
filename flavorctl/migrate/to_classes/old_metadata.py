"""Remove the metadata that only the removed pins matched, and keep all that something else may still need.

A server keeps the specs that it booted with, and Nova matches those whenever it moves. So an entry leaves a host only
if a cloud shows that no server and no flavor matches it. Otherwise it can only go from an aggregate whose hosts all
get the same entry from their node class.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from flavorctl.catalog import overrides
from flavorctl.catalog.declared import Catalog, DeclaredAggregate, matches_any
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.editing import Edit, Remove
from flavorctl.catalog.pinning import GIVEN_TRAIT_KEY
from flavorctl.catalog.schema import ItemPath
from flavorctl.catalog.value_reader import ValueReader
from flavorctl.errors import RefusedError
from flavorctl.migrate.metadata_matches import match_results
from flavorctl.migrate.stage import Note, StageProgress
from flavorctl.migrate.to_classes.leftovers import without_emptied_section
from flavorctl.migrate.to_classes.pins import Pin, hosts_by_class, is_setting, lists_its_hosts
from flavorctl.model import Cloud, Flavor
from flavorctl.nova import operators
from flavorctl.nova.metadata import is_tenant_key, trait_of
from flavorctl.nova.scheduler.filters.aggregate_instance_extra_specs_filter import metadata_key
from flavorctl.nova.scheduler.filters.known import enabled_filters
from flavorctl.phrases import count, listing


class _Users(NamedTuple):
    """The flavors and servers whose specs match one entry of metadata."""

    own_flavors: Collection[str]
    other_flavors: Collection[str]
    servers: int


class _Readers:
    """Tells who reads an entry. `cloud` must be the cloud with the catalog applied."""

    def __init__(self, catalog: Catalog, cloud: Cloud) -> None:
        self._catalog, self._cloud = catalog, cloud
        self._flavors: dict[str, dict[str, list[str]]] = {}
        for flavor in cloud.flavors.values():
            for key, wanted in _matched(flavor):
                self._flavors.setdefault(key, {}).setdefault(wanted, []).append(flavor.name)
        self._servers = Counter(pair for server in cloud.servers or () for pair in _matched(server.flavor))

    def users(self, key: str, value: str) -> _Users:
        by_wanted = self._flavors.get(key, {})
        flavors = {name for wanted, names in by_wanted.items() if _needs(wanted, value) for name in names}
        servers = sum(
            number for (name, wanted), number in self._servers.items() if name == key and _needs(wanted, value)
        )
        return _Users(flavors & self._catalog.flavors.keys(), flavors - self._catalog.flavors.keys(), servers)

    def why_unknown(self) -> str | None:
        """Why there may be readers beyond those that `users` finds."""
        cloud = self._cloud
        if cloud.servers is None:
            return "running servers may need it to move, and none were read"
        if cloud.has_down_cell:
            return "the servers of a cell that is down may need it to move"
        if any(server.status in ("RESIZE", "VERIFY_RESIZE", "REVERT_RESIZE") for server in cloud.servers):
            return "a server that is being resized may go back to a flavor that needs it"
        unknown = [one.name for one in enabled_filters(self._catalog.scheduler) if not one.modelled]
        return f"{listing(unknown)} may read it" if unknown else None

    def why_needed(self, key: str, value: str) -> str | None:
        users = self.users(key, value)
        if users.own_flavors or users.other_flavors:
            return f"the flavor {listing({*users.own_flavors, *users.other_flavors}, 3)} matches it"
        if is_setting(key, self._catalog):
            return "the scheduler may read it as a setting"
        if users.servers:
            return f"{count(users.servers, 'server needs', 'servers need')} it to move"
        return self.why_unknown()


def _matched(flavor: Flavor) -> set[tuple[str, str]]:
    return {(key, wanted) for spec, wanted in flavor.extra_specs.items() if (key := metadata_key(spec))}


def _needs(wanted: str, value: str) -> bool:
    """The value that a spec excludes counts too, since the plan's guards read it as a reservation."""
    return operators.is_negation(wanted) or set(match_results(value, wanted)) != {False}


def editable_aggregates(progress: StageProgress, names: Iterable[str]) -> set[str]:
    """The aggregates whose entries say all that this cloud has of their metadata, and concern no other cloud."""
    catalog = progress.catalog
    overridden = overrides.by_name(catalog.tree, "aggregates", catalog.tree.entries("aggregates"), ValueReader())
    classes = overrides.by_name(catalog.tree, "node_classes", catalog.node_classes, ValueReader())
    return {
        each.name
        for each in map(catalog.aggregates.__getitem__, names)
        if each.manage_metadata and each.name not in overridden and each.node_class not in classes
        if progress.is_own(each.item)
    }


def can_move_to_a_class(key: str, catalog: Catalog) -> bool:
    """Filters and weighers read a host's metadata from whichever aggregate. What reserves hosts is left in place."""
    reserves = is_tenant_key(key) or trait_of(key) is not None
    return not (reserves or key.startswith(GIVEN_TRAIT_KEY) or matches_any(key, catalog.unmanaged.metadata))


def remove_old_metadata(progress: StageProgress, base: Cloud, removed: Collection[Pin]) -> StageProgress:
    catalog = progress.catalog
    cloud = desired_cloud(catalog, base)
    readers = _Readers(catalog, cloud)
    matched = {name for pin in removed for name in pin.aggregates}
    editable = editable_aggregates(progress, matched)
    edits: list[Edit] = []
    changes, left, paths = [], [], set[ItemPath]()
    for declared in (each for each in catalog.aggregates.values() if each.name in matched):
        going = []
        for key, value in declared.item.get("metadata", {}).items():
            is_old = any(pin.key == key and True in match_results(value, pin.wanted) for pin in removed)
            why = readers.why_needed(key, value) if is_old else None
            if declared.name not in editable:
                why = why or "its metadata is shared with another catalog, overridden or not managed"
            elif (is_old and not why) or _has_it_from_a_class(declared, key, catalog, cloud, readers):
                going.append(key)
                continue
            if is_old:
                left.append(_note(declared, f"{key}={value}: {why}"))
        if going:
            paths.add(("node_classes", declared.node_class) if declared.node_class else ("aggregates", declared.name))
            own_edits, message = _removals(declared, going)
            edits += own_edits
            changes.append(_note(declared, message))
    try:
        edited = progress.edit(edits, lambda path: path[:2] in paths)
    except RefusedError as error:  # The pins can go without their metadata.
        return progress.with_notes(
            left=[*left, *(note._replace(message=f"its old metadata stays: {error.message}") for note in changes)]
        )
    return without_emptied_section(edited, progress, "aggregates").with_notes(changes, left)


def _note(declared: DeclaredAggregate, message: str) -> Note:
    if declared.node_class:
        return Note("node class", declared.node_class, message)
    return Note("aggregate", declared.name, message)


def _has_it_from_a_class(
    declared: DeclaredAggregate, key: str, catalog: Catalog, cloud: Cloud, readers: _Readers
) -> bool:
    """An entry that a flavor of the catalog matches stays, so that the flavor goes on following the aggregate."""
    value, hosts = declared.metadata[key], cloud.aggregates[declared.name].hosts
    if declared.node_class or not (lists_its_hosts(declared) and can_move_to_a_class(key, catalog)):
        return False
    matching = readers.users(key, value).own_flavors
    if any(
        not origin.generated and metadata_key(spec) == key
        for name in matching
        for spec, origin in catalog.flavors[name].keys.items()
    ):
        return False
    of_classes = (cloud.aggregates.get(c.aggregate) for c in catalog.node_classes.values())
    return any(each and hosts <= each.hosts and each.metadata.get(key) == value for each in of_classes)


def _removals(declared: DeclaredAggregate, keys: Collection[str]) -> tuple[list[Edit], str]:
    """The edits that take these keys from an aggregate, or the whole of it if nothing else is left, and their note."""
    fields, entries = declared.item.entries(), declared.item.entries("metadata")
    message = f"remove the metadata {', '.join(keys)}"
    if len(keys) < len(entries):
        return [Remove(entries[key].key_location) for key in keys], message
    if not declared.node_class and lists_its_hosts(declared) and fields.keys() <= {"hosts", "metadata", "ignore"}:
        return [Remove(declared.item.key_location)], "remove from the catalog, as node classes have taken over"
    return [Remove(fields["metadata"].key_location)], message


def old_metadata_advice(catalog: Catalog, cloud: Cloud) -> Iterator[str]:
    """Once the pins are gone, nothing tells their metadata from a label, so a later run only names what is unused."""
    readers = _Readers(catalog, cloud)
    members = hosts_by_class(catalog, cloud).values()
    entries = [
        (declared.node_class or name, key, item.value)
        for name, declared in catalog.aggregates.items()
        if name in cloud.aggregates and any(cloud.aggregates[name].hosts <= hosts for hosts in members)
        for key, item in declared.item.entries("metadata").items()
        if not is_setting(key, catalog) and not matches_any(key, catalog.unmanaged.metadata)
    ]
    if unused := [f"{key} of {name}" for name, key, value in entries if not readers.why_needed(key, value)]:
        yield f"no flavor or server matches the metadata {listing(unused, 8)}: delete it, unless a tool reads it"
    if in_use := {key for _, key, value in entries if readers.users(key, value).servers}:
        yield f"keep the metadata {listing(in_use, 8)} for running servers; run this again to see when it can go"
