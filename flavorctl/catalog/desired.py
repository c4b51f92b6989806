"""Work out the cloud as it would be once a catalog is applied. This module decides what the catalog owns.

The catalog owns the flavors and aggregates that it names, except the keys that `unmanaged` matches, and the traits
that it generates. Everything else is carried over from the existing cloud, unless `prune` removes it. What another
service owns is always carried over.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from flavorctl.catalog.absent_hosts import missing_hosts, possible_members
from flavorctl.catalog.declared import Catalog, DeclaredAggregate, DeclaredFlavor, ProjectRef, matches_any
from flavorctl.catalog.nodes import class_hosts, declared_cloud, declared_hardware, with_hardware
from flavorctl.catalog.other_services import may_belong_to_a_service, service_owning_declared
from flavorctl.catalog.pinning import (
    GIVEN_TRAIT_KEY,
    TRAIT_PREFIX,
    class_trait,
    given_traits,
    tenant_metadata,
)
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.catalog.renames import retired_old_flavors
from flavorctl.model import Aggregate, Cloud, Flavor, Node, Quotas
from flavorctl.nova.metadata import TENANT_KEY, ZONE_KEY, listed_projects
from flavorctl.nova.releases import UNLIMITED_UNIFIED_LIMITS
from flavorctl.units import MAX_SIZE

# What Keystone's unified limits call Nova's three quotas. PCPU is counted apart from VCPU there.
LIMIT_NAMES = {"cores": "class:VCPU", "ram": "class:MEMORY_MB", "instances": "servers"}

_TRAIT_KEY = re.compile(r"trait[\w-]*:(CUSTOM_[A-Z0-9_]+)")


@dataclass(frozen=True, slots=True)
class Removed:
    """The names of what an earlier catalog had and this one lacks."""

    flavors: frozenset[str] = frozenset()
    aggregates: frozenset[str] = frozenset()
    traits: frozenset[str] = frozenset()
    """The traits of its node classes."""


Prune = bool | Removed
"""True prunes all that the catalog does not name, and a `Removed` only what it lists."""


def desired_cloud(
    catalog: Catalog, existing: Cloud | None = None, *, prune: Prune = False, assume_members: bool = False
) -> Cloud:
    """Apply the catalog to the `existing` cloud, or else to a cloud of the declared hosts.

    With `assume_members`, the hosts listed under `manage_hosts: false` count as members already. Lint needs this,
    because someone else can add them only after apply has made the aggregate. The projects of a flavor with
    `manage_projects: false` are treated in the same way.
    """
    cloud = existing or declared_cloud(catalog)
    directory = ProjectDirectory(cloud.projects)
    flavors = {n: f for n, f in cloud.flavors.items() if not is_flavor_pruned(catalog, f, prune)}
    flavors |= retired_old_flavors(catalog, cloud)
    aggregates = {n: a for n, a in cloud.aggregates.items() if not is_aggregate_pruned(catalog, a, prune)}
    for name, declared in catalog.flavors.items():
        if not declared.damaged and not _is_left_alone(declared, catalog.unmanaged.flavors, existing):
            granted = cloud.flavors[name].projects if name in cloud.flavors else frozenset()
            wanted = replace(declared.flavor, projects=_with_access(declared.projects, granted, directory))
            if existing:
                wanted = _with_unmanaged_fields(declared, wanted, existing.flavors.get(name))
            if assume_members and not (declared.manage_projects or wanted.public or wanted.projects):
                wanted = replace(wanted, projects=directory.ids(_likely_projects(catalog, declared)))
            flavors[name] = _desired_flavor(wanted, cloud.flavors.get(name), catalog.unmanaged.extra_specs)
    missing = missing_hosts(catalog, cloud)
    written = {
        name: _desired_aggregate(catalog, aggregate, cloud.aggregates.get(name), directory, missing, assume_members)
        for name, aggregate in catalog.aggregates.items()
        if not _is_left_alone(aggregate, catalog.unmanaged.aggregates, existing)
    }
    aggregates |= written
    desired = replace(
        cloud, flavors=flavors, aggregates=aggregates, quotas=_desired_quotas(catalog, cloud.quotas, directory)
    )
    desired = _with_placement(catalog, desired, cloud, set(written), prune)
    return with_hardware(desired, declared_hardware(catalog.node_classes, desired)) if existing else desired


def _is_left_alone(
    declared: DeclaredFlavor | DeclaredAggregate, unmanaged: tuple[str, ...], existing: Cloud | None
) -> bool:
    """Whether the cloud's object stays as it is, although the catalog declares it."""
    return bool(existing and (matches_any(declared.name, unmanaged) or service_owning_declared(declared, existing)))


def is_flavor_pruned(catalog: Catalog, flavor: Flavor, prune: Prune) -> bool:
    is_asked_for = flavor.name in prune.flavors if isinstance(prune, Removed) else prune
    return is_asked_for and not (
        may_belong_to_a_service(flavor)
        or catalog.names_flavor(flavor.name)
        or matches_any(flavor.name, catalog.unmanaged.flavors)
    )


def is_aggregate_pruned(catalog: Catalog, aggregate: Aggregate, prune: Prune) -> bool:
    name = aggregate.name
    is_asked_for = name in prune.aggregates if isinstance(prune, Removed) else prune
    return is_asked_for and not (
        may_belong_to_a_service(aggregate)
        or name in catalog.aggregates
        or matches_any(name, catalog.unmanaged.aggregates)
    )


def _merged_keys(
    wanted: Mapping[str, str], existing: Mapping[str, str], unmanaged: tuple[str, ...]
) -> Mapping[str, str]:
    if not unmanaged:
        return wanted

    def is_unmanaged(key: str) -> bool:
        return matches_any(key, unmanaged) and not key.startswith(GIVEN_TRAIT_KEY)

    own = {key: value for key, value in wanted.items() if not is_unmanaged(key)}
    return own | {key: value for key, value in existing.items() if is_unmanaged(key)}


def _with_access(refs: tuple[ProjectRef, ...], now: frozenset[str], directory: ProjectDirectory) -> frozenset[str]:
    """The projects that the entries take. One that has access `now` keeps it if a rule cannot judge it."""
    ids, undecided = directory.ids(refs), directory.undecided(refs, now)
    return ids | undecided if undecided else ids


def _likely_projects(catalog: Catalog, declared: DeclaredFlavor) -> list[ProjectRef]:
    """The projects that someone else will probably grant the flavor to: its own, or else those of its classes."""
    aggregates = (catalog.aggregates[catalog.node_classes[name].aggregate] for name in declared.node_classes)
    return list(declared.projects) or [project for aggregate in aggregates for project in aggregate.projects]


def _with_unmanaged_fields(declared: DeclaredFlavor, wanted: Flavor, existing: Flavor | None) -> Flavor:
    if not declared.manage_projects:
        wanted = replace(wanted, projects=existing.projects if existing and not wanted.public else frozenset())
    if existing and not declared.manage_description:
        wanted = replace(wanted, description=existing.description)
    return wanted


def _desired_flavor(wanted: Flavor, existing: Flavor | None, unmanaged: tuple[str, ...]) -> Flavor:
    if existing is None:
        return replace(wanted, extra_specs=_merged_keys(wanted.extra_specs, {}, unmanaged))
    specs = _merged_keys(wanted.extra_specs, existing.extra_specs, unmanaged)
    return replace(wanted, id=wanted.id or existing.id, extra_specs=specs, rxtx_factor=existing.rxtx_factor)


def _desired_aggregate(
    catalog: Catalog,
    declared: DeclaredAggregate,
    existing: Aggregate | None,
    directory: ProjectDirectory,
    missing: frozenset[str],
    assume_members: bool,
) -> Aggregate:
    if existing and not declared.manage_metadata:
        trait_records = {key: value for key, value in declared.metadata.items() if key.startswith(GIVEN_TRAIT_KEY)}
        kept = {key: value for key, value in existing.metadata.items() if not key.startswith(GIVEN_TRAIT_KEY)}
        declared = replace(declared, metadata=kept | trait_records, availability_zone=existing.availability_zone)
    existing = existing or Aggregate(declared.name)
    listed = declared.hosts is not None and (declared.manage_hosts or assume_members)
    projects = _with_access(declared.projects, listed_projects(existing.metadata.items()), directory)
    metadata = reservation_metadata(catalog, declared, projects) | dict(declared.metadata)
    keep_zone = matches_any(ZONE_KEY, catalog.unmanaged.metadata)
    return replace(
        existing,
        hosts=possible_members(declared, existing.hosts, missing) if listed else existing.hosts,
        metadata=_merged_keys(metadata, existing.metadata, catalog.unmanaged.metadata),
        availability_zone=existing.availability_zone if keep_zone else declared.availability_zone,
    )


def reservation_metadata(catalog: Catalog, declared: DeclaredAggregate, ids: Collection[str]) -> dict[str, str]:
    """The tenant keys of a class whose entries take these projects.

    With no key the hosts would be open to every project. An empty value closes them to all, admins too.
    """
    if ids or not declared.projects:
        return tenant_metadata(ids, catalog.scheduler)
    return {f"{TENANT_KEY}_none" if matches_any(TENANT_KEY, catalog.unmanaged.metadata) else TENANT_KEY: ""}


def _desired_quotas(catalog: Catalog, existing: Quotas, directory: ProjectDirectory) -> Quotas:
    nova, limits, registered = dict(existing.nova), dict(existing.limits), dict(existing.registered)
    knows_unlimited = UNLIMITED_UNIFIED_LIMITS.is_in(catalog.release.nova)
    for quota in catalog.quotas:
        project = directory.id_of(quota.project)
        if catalog.quota_driver == "nova":
            nova[project] = {**nova.get(project, {}), **quota.limits}
            continue
        wanted = {LIMIT_NAMES[name]: limit for name, limit in quota.limits.items()}
        wanted |= {f"class:{name}": limit for name, limit in quota.resources.items()}
        if not knows_unlimited:  # Nova takes -1 literally, and refuses every boot.
            wanted = {name: MAX_SIZE if limit < 0 else limit for name, limit in wanted.items()}
        limits[project] = {**limits.get(project, {}), **wanted}
        # A project limit needs a registered one, which must leave other projects as they were. Nova takes an
        # unregistered class for unlimited from 2025.1 and for zero before; unregistered `servers` is always zero.
        for name in wanted:
            registered.setdefault(name, -1 if knows_unlimited and name != "servers" else 0)
    return Quotas(nova, limits, registered)


def shown_under_unified_limits(quotas: Quotas, project: str) -> dict[str, int]:
    """Under unified limits, Nova's quota API shows Keystone's limits, and 0 where there is none."""
    limits = {**quotas.registered, **quotas.limits.get(project, {})}
    return {field: limits.get(name, 0) for field, name in LIMIT_NAMES.items()}


def custom_traits_named(keys: Mapping[str, str]) -> set[str]:
    """The custom traits in the `trait:` keys of any request group."""
    return {match[1] for key in keys if key.startswith("trait") and (match := _TRAIT_KEY.fullmatch(key))}


def _leftover_traits(catalog: Catalog, desired: Cloud, prune: Prune) -> set[str]:
    """The traits on hosts that the catalog once generated and that nothing names any more."""
    carried = {trait for node in desired.nodes for trait in node.root.traits if trait.startswith(TRAIT_PREFIX)}
    of_classes = {class_trait(name).removeprefix(TRAIT_PREFIX) for name in catalog.node_classes}
    leftover = {
        t for t in carried if prune is True or of_classes.issuperset(t.removeprefix(TRAIT_PREFIX).split("_OR_"))
    }
    leftover |= prune.traits if isinstance(prune, Removed) else set()
    leftover -= catalog.host_traits.keys()
    if leftover:
        keys = [*(f.extra_specs for f in desired.flavors.values()), *(a.metadata for a in desired.aggregates.values())]
        leftover -= {trait for owned in keys for trait in custom_traits_named(owned)}
    return leftover


def _withdrawn_traits(catalog: Catalog, existing: Cloud, desired: Cloud) -> dict[str, set[str]]:
    """For each host, the traits that an aggregate gave it and no longer lists."""
    withdrawn: dict[str, set[str]] = {}
    for name, aggregate in existing.aggregates.items():
        kept = desired.aggregates[name].metadata if name in desired.aggregates else {}
        traits = given_traits(aggregate.metadata) - given_traits(kept)
        for host in aggregate.hosts if traits else ():
            withdrawn.setdefault(host, set()).update(t for t in traits if not matches_any(t, catalog.unmanaged.traits))
    # An aggregate that has left the catalog and stays in the cloud goes on giving its traits.
    for aggregate in desired.aggregates.values() if withdrawn else ():
        for host in aggregate.hosts & withdrawn.keys():
            withdrawn[host] -= given_traits(aggregate.metadata)
    return withdrawn


def _pending_traits(catalog: Catalog) -> dict[str, set[str]]:
    """The traits that each host listed under `manage_hosts: false` will get when it joins its aggregate.

    The hypervisor operator sets traits separately from membership, and does not notice when one is taken off again. So
    a host that has such a trait early keeps it.
    """
    by_aggregate = {name: set(each.traits) for name, each in catalog.aggregates.items() if not each.manage_hosts}
    for trait, classes in catalog.host_traits.items():
        for name in classes:
            by_aggregate.get(catalog.node_classes[name].aggregate, set()).add(trait)
    pending: dict[str, set[str]] = {}
    for name, traits in by_aggregate.items():
        for host in catalog.aggregates[name].hosts or ():
            pending.setdefault(host, set()).update(traits)
    return pending


def _with_placement(catalog: Catalog, desired: Cloud, existing: Cloud, written: set[str], prune: Prune) -> Cloud:
    """Give each root provider its traits, and make the Placement aggregates match the `written` aggregates."""
    listed = {trait for aggregate in catalog.aggregates.values() for trait in aggregate.traits}
    generated = catalog.host_traits.keys() | listed | _leftover_traits(catalog, desired, prune)
    owned = frozenset(trait for trait in generated if not matches_any(trait, catalog.unmanaged.traits))
    members = class_hosts(catalog.node_classes, desired)
    traits: dict[str, set[str]] = {}
    for trait in owned & catalog.host_traits.keys():
        for host in frozenset().union(*(members[name] for name in catalog.host_traits[trait])):
            traits.setdefault(host, set()).add(trait)
    rewritten = written | (existing.aggregates.keys() - desired.aggregates.keys())
    memberships: dict[str, set[str]] = {}
    for name in written:
        for host in desired.aggregates[name].hosts:
            memberships.setdefault(host, set()).add(name)
            traits.setdefault(host, set()).update(owned.intersection(catalog.aggregates[name].traits))

    pending, withdrawn = _pending_traits(catalog), _withdrawn_traits(catalog, existing, desired)

    def updated(node: Node) -> Node:
        removed = owned.union(withdrawn.get(node.host, ())) - pending.get(node.host, set())
        root = replace(
            node.root,
            traits=(node.root.traits - removed) | traits.get(node.host, set()),
            aggregates=frozenset(n for n in node.root.aggregates if n not in rewritten)
            | memberships.get(node.host, set()),
        )
        return replace(node, root=root)

    known = desired.traits
    if known is not None:
        # Placement refuses a request that names a custom trait it does not know, even to forbid it.
        keys = [
            *(f.flavor.extra_specs for f in catalog.flavors.values()),
            *(a.metadata for a in catalog.aggregates.values()),
        ]
        named = listed.union(catalog.host_traits, *map(custom_traits_named, keys))
        known |= {trait for trait in named if not matches_any(trait, catalog.unmanaged.traits)}
    return replace(
        desired, nodes=tuple(map(updated, desired.nodes)), traits=known, owned_traits=owned.union(*withdrawn.values())
    )
