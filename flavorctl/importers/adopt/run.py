"""Turn a cloud into a catalog that changes nothing, and prove that by reading it back."""

import glob
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import desired_cloud, is_blazars
from flavorctl.catalog.editing.yaml_text import document, noted
from flavorctl.importers.adopt.confirmation import ROOT, Classes, confirm, load_texts
from flavorctl.importers.adopt.existing_faults import ExistingFault, faults_of, ignore_errors
from flavorctl.importers.adopt.layout import CatalogLayout
from flavorctl.importers.adopt.node_classes import guess_classes
from flavorctl.importers.hardware import group_alike, name_groups
from flavorctl.importers.naming import can_list, unique
from flavorctl.importers.settings import CloudSection, cloud_settings
from flavorctl.importers.source import ImportSource
from flavorctl.model import Cloud, Node
from flavorctl.nova.releases import Release
from flavorctl.nova.settings.nova_conf import NovaConf
from flavorctl.phrases import count, listing
from flavorctl.plan.diff import diff
from flavorctl.plan.state import States
from flavorctl.plan.values import Change

_NO_SUCH_TRAIT = (
    "Placement lacks this trait, so no flavor that names it can boot. Remove the line, and apply creates it."
)
_STRAY_TRAIT = "Hosts have this trait, and nothing uses it. Remove the line, and apply --prune takes it off them."
_UNEVEN_TRAIT = (
    "The hosts that have this trait are not those of the aggregates that list it. Remove the line, and apply makes "
    "them so."
)
_NOT_EXPRESSIBLE = "A catalog cannot say this one exactly as it is."


@dataclass(frozen=True, slots=True)
class Adoption:
    files: Mapping[str, str]
    """Each file's text by its path in the folder. The root comes last."""
    catalog: Catalog
    """As read back from those texts."""
    faults: tuple[ExistingFault, ...]
    pending: tuple[str, ...]
    """What the first plan will change all the same."""
    left_behind: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass
class _Fallbacks:
    """What has been given up so that the catalog changes nothing."""

    plain: set[str] = field(default_factory=set)
    """Aggregates that did not come back from a node class."""
    unmanaged: dict[str, dict[str, str]] = field(
        default_factory=lambda: {"flavors": {}, "aggregates": {}, "traits": {}}
    )
    """Each name with the reason."""


def adopt(source: ImportSource, conf: NovaConf | None = None, release: Release | None = None) -> Adoption:
    expected, lost_grants = _without_void_grants(source.cloud)
    settings = cloud_settings(expected, conf, release)
    concessions = _Fallbacks(plain=set(source.unstated_metadata))  # a class would own its metadata
    while True:
        layout = _layout(replace(source, cloud=expected), settings, concessions)
        files: Mapping[str, str] = layout.files({})
        catalog = load_texts(files)
        if not _concede(concessions, _differences(catalog, expected, layout), catalog):
            break
    existing = expected if expected.auth_url else None
    files, catalog, ignored, remaining = ignore_errors(layout, files, catalog, existing)
    return Adoption(
        files,
        catalog,
        faults=faults_of(ignored, remaining),
        pending=(*source.pending, *lost_grants, *_copy_faults(layout.source.cloud), *_new(layout)),
        left_behind=(*source.left_behind, *_left_behind(source.cloud, layout, concessions)),
        notes=(*source.notes, *settings.notes, *_notes(layout, conf)),
    )


def _without_void_grants(cloud: Cloud) -> tuple[Cloud, list[str]]:
    """Only a real cloud's list of projects is whole, so only there is a missing one known to be deleted."""
    flavors, holders = dict(cloud.flavors), dict[str, list[str]]()
    for name, flavor in cloud.flavors.items():
        gone = flavor.projects - cloud.projects.keys() if cloud.auth_url and cloud.projects else frozenset()
        flavors[name] = replace(flavor, projects=frozenset() if flavor.public else flavor.projects - gone)
        for project in () if is_blazars(flavor) else gone:
            holders.setdefault(project, []).append(name)
    return replace(cloud, flavors=flavors), [
        f"revoke the grant of the deleted project {project} on {listing(names)}"
        for project, names in sorted(holders.items())
    ]


def _layout(source: ImportSource, settings: CloudSection, concessions: _Fallbacks) -> CatalogLayout:
    whole, unmanaged = source.cloud, concessions.unmanaged
    cloud = replace(
        whole,
        flavors={n: f for n, f in whole.flavors.items() if not (is_blazars(f) or n in unmanaged["flavors"])},
        aggregates={n: a for n, a in whole.aggregates.items() if not (is_blazars(a) or n in unmanaged["aggregates"])},
    )
    scheduler = load_texts({ROOT: document({"version": 1, "cloud": settings.section})}).scheduler
    guesses, members = guess_classes(cloud, scheduler)
    guesses = {name: guess for name, guess in guesses.items() if guess.aggregate.name not in concessions.plain}
    classes = confirm(cloud, guesses, members, settings.section)
    patterns = {kind: [noted(*entry) for entry in sorted(own.items())] for kind, own in source.unmanaged.items()}
    for kind, names in unmanaged.items():
        patterns.setdefault(kind, []).extend(noted(glob.escape(name), why) for name, why in sorted(names.items()))
    new_classes = _new_classes(source, classes) if source.group_by_hardware else {}
    return CatalogLayout(replace(source, cloud=cloud), settings, classes, new_classes, patterns)


def _new_classes(source: ImportSource, classes: Classes) -> dict[str, Sequence[Node]]:
    classed = {host for guess in classes.guesses.values() for host in guess.aggregate.hosts}
    told: dict[str, list[Node]] = {}
    for node in source.cloud.nodes:
        if node.host not in classed:
            told.setdefault(source.host_classes.get(node.host, ""), []).append(node)
    groups = group_alike(told.pop("", []), classes.traits)
    taken = {*source.cloud.aggregates, *classes.guesses}
    named: dict[str, Sequence[Node]] = {unique(taken, name, f"{name}-class"): nodes for name, nodes in told.items()}
    return named | name_groups(groups, taken)


def _differences(catalog: Catalog, expected: Cloud, layout: CatalogLayout) -> Iterator[Change]:
    """What a plan with --prune would change, apart from what no catalog could leave as it is."""
    new_traits = {catalog.node_classes[name].trait for name in layout.new_classes}
    pinned = _newly_pinned(layout)
    for change in diff(expected, desired_cloud(catalog, expected, prune=True)):
        before, after = change.before or {}, change.after or {}
        if change.kind == "aggregate":
            same = all(before.get(part) == after.get(part) for part in ("hosts", "metadata", "availability_zone"))
            if same or change.name in layout.new_classes or change.name in pinned:
                continue
        if change.kind not in ("trait", "provider") or not new_traits.issuperset(_traits_of(change)):
            yield change


def _newly_pinned(layout: CatalogLayout) -> set[str]:
    """The aggregates of the classes that get `projects` from the source, and so gain filter_tenant_id keys."""
    guesses = layout.classes.guesses.values()
    return {guess.aggregate.name for guess in guesses if not guess.projects and layout.allowed(guess.aggregate.hosts)}


def _traits_of(change: Change) -> list[str]:
    return [change.name] if change.kind == "trait" else list(change.after or ())


def _concede(concessions: _Fallbacks, changes: Iterator[Change], catalog: Catalog) -> bool:
    """Give up the node classes that are at fault, or with none at fault the objects. False if nothing differs."""
    classes: set[str] = set()
    listed = {trait for aggregate in catalog.aggregates.values() for trait in aggregate.traits}
    objects: list[tuple[str, str, str]] = []
    for change in changes:
        if change.kind in ("trait", "provider"):
            for trait in _traits_of(change):
                classes.update(catalog.host_traits.get(trait, ()))
                why = _UNEVEN_TRAIT if trait in listed else _STRAY_TRAIT
                objects.append(("traits", trait, _NO_SUCH_TRAIT if change.kind == "trait" else why))
            continue
        objects.append((f"{change.kind}s", change.name, _NOT_EXPRESSIBLE))
        if change.kind == "aggregate":
            classes.update(name for name, each in catalog.node_classes.items() if each.aggregate == change.name)
        elif change.name in catalog.flavors:
            classes.update(catalog.flavors[change.name].node_classes)
    plain = {catalog.node_classes[name].aggregate for name in classes} - concessions.plain
    concessions.plain |= plain
    new = [] if plain else [entry for entry in objects if entry[1] not in concessions.unmanaged[entry[0]]]
    for kind, name, why in new:
        concessions.unmanaged[kind].setdefault(name, why)
    return bool(plain or new)


def _copy_faults(cloud: Cloud) -> Iterator[str]:
    states = States(cloud)
    for name in cloud.aggregates:
        if faults := states.copy_faults(name):
            yield f"repair Placement's copy of the aggregate {name}, which is wrong about {listing(faults)}"


def _new(layout: CatalogLayout) -> Iterator[str]:
    if layout.new_classes:
        yield f"create the node classes that hosts were grouped into: {listing(layout.new_classes, 10)}"
    if pinned := _newly_pinned(layout):
        yield f"add a filter_tenant_id key for each of the pinned projects of {listing(pinned, 10)}"


def _left_behind(cloud: Cloud, layout: CatalogLayout, concessions: _Fallbacks) -> Iterator[str]:
    for kind, objects in (("flavor", cloud.flavors), ("aggregate", cloud.aggregates)):
        if names := [name for name, each in objects.items() if is_blazars(each)]:
            yield f"{count(len(names), kind)} of Blazar's, which flavorctl never touches: {listing(names)}"
        if odd := concessions.unmanaged[f"{kind}s"]:
            yield f"{count(len(odd), kind)} that a catalog cannot say exactly, now under `unmanaged`: {listing(odd)}"
    if public := [name for name, flavor in cloud.flavors.items() if flavor.public and flavor.projects]:
        yield f"the grants of {listing(public)}, as Nova has no access list for a public flavor"
    for name, aggregate in layout.source.cloud.aggregates.items():
        if not can_list(aggregate.hosts):
            yield f"the members of {name}, as brackets in a host's name would be read as a range"
    if layout.source.allowed_projects and not layout.settings.knows_scheduler:
        yield (
            f"the allowed projects of {listing(layout.source.allowed_projects)}, which stay as they are. A class can "
            "have `projects` only once --nova-conf shows the filter that enforces them"
        )
    for name, guess in layout.classes.guesses.items() if layout.settings.knows_scheduler else ():
        hosts = guess.aggregate.hosts
        if (kept := hosts & layout.source.allowed_projects.keys()) and not layout.allowed(hosts):
            yield f"the allowed projects of {listing(kept)}, as other hosts of the class {name} have others"
    if missing := [name for name, why in concessions.unmanaged["traits"].items() if why == _NO_SUCH_TRAIT]:
        yield f"traits that are asked for but that Placement lacks, now under `unmanaged`: {listing(missing)}"


def _notes(layout: CatalogLayout, conf: NovaConf | None) -> Iterator[str]:
    if conf is None:
        isolating = [
            name
            for name, guess in layout.classes.guesses.items()
            if not guess.exclusive and f"trait:{guess.trait}" in guess.aggregate.metadata
        ]
        more = f", and {listing(isolating)} cannot be recognised as exclusive" if isolating else ""
        yield (
            "without --nova-conf the scheduler's filters are unknown, so some checks can only warn. Flavors and "
            f"projects that are tied to an aggregate keep their plain extra specs and metadata{more}"
        )
