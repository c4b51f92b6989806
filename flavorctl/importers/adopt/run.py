"""Turn a cloud into a catalog that changes nothing, and prove that by reading the catalog back.

Where the catalog differs from the cloud, a node class falls back to a plain aggregate, or an object goes under
`unmanaged`. The catalog is then written and read again, until nothing differs.
"""

import glob
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.editing import Block, commented, document
from flavorctl.catalog.other_services import owning_service
from flavorctl.cloud.url_segments import flavors_with_unreadable_grants
from flavorctl.importers.adopt.confirmation import ConfirmedClasses, confirm_classes
from flavorctl.importers.adopt.existing_faults import ExistingFault, ignore_existing_errors
from flavorctl.importers.adopt.layout import CatalogLayout
from flavorctl.importers.adopt.node_classes import guess_classes
from flavorctl.importers.adopt.quotas import adopt_quotas
from flavorctl.importers.hardware import group_alike, name_groups
from flavorctl.importers.naming import can_list_hosts, take_unused_name
from flavorctl.importers.read_back import ROOT_FILE, read_back
from flavorctl.importers.settings import CloudSection, cloud_settings
from flavorctl.importers.source import ImportSource
from flavorctl.model import Cloud, Node
from flavorctl.nova.metadata import trait_key
from flavorctl.nova.releases import Release
from flavorctl.nova.settings.nova_conf import NovaConf
from flavorctl.phrases import count, listing
from flavorctl.plan.changes import AggregateChange, Change, ProviderChange, TraitChange
from flavorctl.plan.diff import diff
from flavorctl.plan.state import placement_faults


class _UnmanagedReason(Enum):
    MISSING_TRAIT = auto()
    UNUSED_TRAIT = auto()
    TRAIT_ON_OTHER_HOSTS = auto()
    NOT_EXPRESSIBLE = auto()
    GRANTS_UNREADABLE = auto()


_COMMENTS = {
    _UnmanagedReason.MISSING_TRAIT: (
        "Placement lacks this trait, so no flavor that names it can boot. Remove the line, and apply creates it."
    ),
    _UnmanagedReason.UNUSED_TRAIT: (
        "Hosts have this trait, and nothing uses it. Remove the line, and apply --prune takes it off them."
    ),
    _UnmanagedReason.TRAIT_ON_OTHER_HOSTS: (
        "The hosts that have this trait are not the hosts of the aggregates that list it. Remove the line, and apply "
        "puts the trait on exactly those hosts."
    ),
    _UnmanagedReason.NOT_EXPRESSIBLE: "A catalog cannot describe this one exactly as it is.",
    _UnmanagedReason.GRANTS_UNREADABLE: "Its id cannot be part of a URL, so its grants cannot be read or changed.",
}


@dataclass(frozen=True, slots=True)
class Adoption:
    files: Mapping[str, str]
    """Each file's text by its path in the folder. The root file comes last."""
    catalog: Catalog
    """The catalog as it was read back from those texts."""
    faults: tuple[ExistingFault, ...]
    pending: tuple[str, ...]
    """The changes that the first plan will make, because no catalog can avoid them or the source calls for them."""
    left_behind: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass
class _Fallbacks:
    """Records what has been given up so that the catalog changes nothing."""

    plain_aggregates: set[str] = field(default_factory=set)
    """The aggregates that are not to become node classes."""
    unmanaged: dict[str, dict[str, _UnmanagedReason]] = field(
        default_factory=lambda: {"flavors": {}, "aggregates": {}, "traits": {}}
    )


def adopt(source: ImportSource, conf: NovaConf | None = None, release: Release | None = None) -> Adoption:
    expected, revocations = without_void_grants(source.cloud)
    settings = cloud_settings(expected, conf, release)
    quotas = adopt_quotas(expected, conf, settings.release)
    if quotas.unified:
        settings = replace(settings, section=Block(settings.section | {"quota_driver": "unified_limits"}))
    fallbacks = _Fallbacks(plain_aggregates=set(source.unstated_metadata))  # a class would manage its metadata
    for name in flavors_with_unreadable_grants(expected):
        fallbacks.unmanaged["flavors"][name] = _UnmanagedReason.GRANTS_UNREADABLE
    while True:
        layout = replace(_layout(replace(source, cloud=expected), settings, fallbacks), quotas=quotas.entries)
        files: Mapping[str, str] = layout.files({})
        catalog = read_back(files)
        if not _fall_back(fallbacks, _avoidable_changes(catalog, expected, layout), catalog):
            break
    real_cloud = expected if expected.auth_url else None
    files, catalog, faults = ignore_existing_errors(layout, files, catalog, real_cloud)
    return Adoption(
        files,
        catalog,
        faults,
        pending=(*source.pending, *revocations, *_pending_changes(layout)),
        left_behind=(*source.left_behind, *_left_behind(source.cloud, layout, fallbacks), *quotas.left_behind),
        notes=(*source.notes, *settings.notes, *quotas.notes, *([] if conf else [_note_on_unknown_filters(layout)])),
    )


def without_void_grants(cloud: Cloud) -> tuple[Cloud, list[str]]:
    """Drop the grants of public flavors and of deleted projects, and describe the revocations of the latter.

    Only a real cloud has a complete list of projects, so only there is a missing project known to be deleted.
    """
    flavors, granted_on = dict(cloud.flavors), dict[str, list[str]]()
    for name, flavor in cloud.flavors.items():
        deleted = flavor.projects - cloud.projects.keys() if cloud.auth_url and cloud.projects else frozenset()
        flavors[name] = replace(flavor, projects=frozenset() if flavor.public else flavor.projects - deleted)
        for project in () if owning_service(flavor) else deleted:
            granted_on.setdefault(project, []).append(name)
    return replace(cloud, flavors=flavors), [
        f"revoke the grant of the deleted project {project} on {listing(names)}"
        for project, names in sorted(granted_on.items())
    ]


def _layout(source: ImportSource, settings: CloudSection, fallbacks: _Fallbacks) -> CatalogLayout:
    whole, unmanaged = source.cloud, fallbacks.unmanaged
    cloud = replace(
        whole,
        flavors={n: f for n, f in whole.flavors.items() if not (owning_service(f) or n in unmanaged["flavors"])},
        aggregates={
            n: a for n, a in whole.aggregates.items() if not (owning_service(a) or n in unmanaged["aggregates"])
        },
    )
    scheduler = read_back({ROOT_FILE: document({"version": 1, "cloud": settings.section})}).scheduler
    guesses, of_flavor = guess_classes(cloud, scheduler)
    guesses = {name: guess for name, guess in guesses.items() if guess.aggregate.name not in fallbacks.plain_aggregates}
    classes = confirm_classes(cloud, guesses, of_flavor, settings.section)
    patterns = {
        kind: [commented(*entry) for entry in sorted(given.items())] for kind, given in source.unmanaged.items()
    }
    for kind, reasons in unmanaged.items():
        patterns.setdefault(kind, []).extend(
            commented(glob.escape(name), _COMMENTS[reasons[name]]) for name in sorted(reasons)
        )
    new_classes = _new_classes(source, classes) if source.group_by_hardware else {}
    return CatalogLayout(replace(source, cloud=cloud), settings, classes, new_classes, patterns)


def _new_classes(source: ImportSource, classes: ConfirmedClasses) -> dict[str, Sequence[Node]]:
    """Group the hosts that are in no class: under the names that the source suggests, or else by their hardware."""
    in_a_class = {host for guess in classes.guesses.values() for host in guess.aggregate.hosts}
    suggested: dict[str, list[Node]] = {}
    for node in source.cloud.nodes:
        if node.host not in in_a_class:
            suggested.setdefault(source.host_classes.get(node.host, ""), []).append(node)
    unnamed = group_alike(suggested.pop("", []), classes.traits)
    taken = {*source.cloud.aggregates, *classes.guesses}
    named: dict[str, Sequence[Node]] = {
        take_unused_name(taken, name, f"{name}-class"): nodes for name, nodes in suggested.items()
    }
    return named | name_groups(unnamed, taken)


def _avoidable_changes(catalog: Catalog, expected: Cloud, layout: CatalogLayout) -> Iterator[Change]:
    """Yield what a plan with --prune would change, except for the changes that `_pending_changes` describes."""
    new_traits = {catalog.node_classes[name].trait for name in layout.new_classes}
    changed_on_purpose = {*layout.new_classes, *_newly_reserved(layout)}
    for change in diff(expected, desired_cloud(catalog, expected, prune=True)):
        if isinstance(change, AggregateChange):
            if change.name not in changed_on_purpose and changes_nova(change):
                yield change
        elif not isinstance(change, TraitChange | ProviderChange) or not new_traits.issuperset(_traits_of(change)):
            yield change


def changes_nova(change: AggregateChange) -> bool:
    """Return False for a change that only repairs the Placement aggregate."""
    old, new = change.before, change.after
    if old is None or new is None:
        return True
    return (old.hosts, old.metadata, old.availability_zone) != (new.hosts, new.metadata, new.availability_zone)


def _newly_reserved(layout: CatalogLayout) -> set[str]:
    """Return the aggregates of the classes that get `projects` from the source, and so gain filter_tenant_id keys."""
    return {
        guess.aggregate.name
        for guess in layout.classes.guesses.values()
        if not guess.projects and layout.allowed_projects(guess.aggregate.hosts)
    }


def _traits_of(change: TraitChange | ProviderChange) -> list[str]:
    return [change.name] if isinstance(change, TraitChange) else list(change.after)


def _fall_back(fallbacks: _Fallbacks, changes: Iterable[Change], catalog: Catalog) -> bool:
    """Give up the node classes that cause these changes or, if no class does, the changed objects themselves.

    Return whether anything was given up.
    """
    classes: set[str] = set()
    listed_traits = {trait for aggregate in catalog.aggregates.values() for trait in aggregate.traits}
    objects: list[tuple[str, str, _UnmanagedReason]] = []
    for change in changes:
        if isinstance(change, TraitChange | ProviderChange):
            for trait in _traits_of(change):
                classes.update(catalog.host_traits.get(trait, ()))
                if isinstance(change, TraitChange):
                    reason = _UnmanagedReason.MISSING_TRAIT
                elif trait in listed_traits:
                    reason = _UnmanagedReason.TRAIT_ON_OTHER_HOSTS
                else:
                    reason = _UnmanagedReason.UNUSED_TRAIT
                objects.append(("traits", trait, reason))
            continue
        objects.append((f"{change.kind}s", change.name, _UnmanagedReason.NOT_EXPRESSIBLE))
        if isinstance(change, AggregateChange):
            classes.update(name for name, each in catalog.node_classes.items() if each.aggregate == change.name)
        elif change.name in catalog.flavors:
            classes.update(catalog.flavors[change.name].node_classes)
    if aggregates := {catalog.node_classes[name].aggregate for name in classes} - fallbacks.plain_aggregates:
        fallbacks.plain_aggregates |= aggregates
        return True
    new = [(kind, name, reason) for kind, name, reason in objects if name not in fallbacks.unmanaged[kind]]
    for kind, name, reason in new:
        fallbacks.unmanaged[kind].setdefault(name, reason)
    return bool(new)


def placement_repairs(cloud: Cloud) -> Iterator[str]:
    for name, faults in placement_faults(cloud).items():
        if faults:
            yield f"repair the Placement aggregate of {name}, which is wrong about {listing(faults)}"


def _pending_changes(layout: CatalogLayout) -> Iterator[str]:
    yield from placement_repairs(layout.source.cloud)
    if layout.new_classes:
        yield f"create the node classes that hosts were grouped into: {listing(layout.new_classes, 10)}"
    if reserved := _newly_reserved(layout):
        yield f"add a filter_tenant_id key for each of the allowed projects of {listing(reserved, 10)}"


def _left_behind(cloud: Cloud, layout: CatalogLayout, fallbacks: _Fallbacks) -> Iterator[str]:
    for kind, objects in (("flavor", cloud.flavors), ("aggregate", cloud.aggregates)):
        owners = {name: service for name, each in objects.items() if (service := owning_service(each))}
        for service in sorted(set(owners.values())):
            names = [name for name in owners if owners[name] == service]
            yield f"{count(len(names), kind)} of {service}'s, which flavorctl never touches: {listing(names)}"
        if names := list(fallbacks.unmanaged[f"{kind}s"]):
            yield f"{count(len(names), kind)} that a catalog cannot describe, now under `unmanaged`: {listing(names)}"
    if public := [name for name, flavor in cloud.flavors.items() if flavor.public and flavor.projects]:
        yield f"the grants of {listing(public)}, as Nova has no access list for a public flavor"
    for name, aggregate in layout.source.cloud.aggregates.items():
        if not can_list_hosts(aggregate.hosts):
            yield f"the members of {name}, as a host's name has brackets or other signs that a catalog cannot hold"
    if layout.source.allowed_projects and not layout.settings.knows_scheduler:
        yield (
            f"the allowed projects of {listing(layout.source.allowed_projects)}, which stay as they are. A class can "
            "have `projects` only once --nova-conf shows the filter that enforces them"
        )
    for name, guess in layout.classes.guesses.items() if layout.settings.knows_scheduler else ():
        hosts = guess.aggregate.hosts
        if (reserved := hosts & layout.source.allowed_projects.keys()) and not layout.allowed_projects(hosts):
            yield f"the allowed projects of {listing(reserved)}, as other hosts of the class {name} have others"
    traits = fallbacks.unmanaged["traits"]
    if missing := [name for name, reason in traits.items() if reason is _UnmanagedReason.MISSING_TRAIT]:
        yield f"traits that are requested but that Placement lacks, now under `unmanaged`: {listing(missing)}"


def _note_on_unknown_filters(layout: CatalogLayout) -> str:
    maybe_isolated = [
        name
        for name, guess in layout.classes.guesses.items()
        if guess.trait and not guess.exclusive and trait_key(guess.trait) in guess.aggregate.metadata
    ]
    more = f", and {listing(maybe_isolated)} cannot be recognised as exclusive" if maybe_isolated else ""
    return (
        "without --nova-conf the scheduler's filters are unknown, so some checks can only warn. Flavors and "
        f"projects that are tied to an aggregate keep their plain extra specs and metadata{more}"
    )
