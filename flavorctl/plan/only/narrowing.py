"""Narrow a catalog to some of its objects, by having it describe all others as the cloud has them."""

import glob
from collections.abc import Collection, Iterable
from dataclasses import replace

from flavorctl.catalog.declared import Catalog, DeclaredAggregate, DeclaredFlavor, NodeClass, Origin
from flavorctl.catalog.desired import Removed, custom_traits_named
from flavorctl.model import Flavor
from flavorctl.nova.metadata import listed_projects
from flavorctl.plan.only.needs import Dependencies, Named


def narrowed(needs: Dependencies, taken: Collection[Named]) -> tuple[Catalog, Removed]:
    """Return the catalog and what to prune with it. No name stands for a quota, so quotas are always left out."""
    catalog, existing, desired = needs.catalog, needs.existing, needs.desired
    left_out = needs.pending.difference(taken)
    classes = [each for each in catalog.node_classes.values() if Named("aggregate", each.aggregate) in taken]
    flavors = {
        name: _as_in_the_cloud(needs, declared, classes) if Named("flavor", name) in left_out else declared
        for name, declared in catalog.flavors.items()
        if name in existing.flavors or Named("flavor", name) not in left_out
    }
    left_aggregates = [name for kind, name in left_out if kind == "aggregate"]
    aggregates = {
        **catalog.aggregates,
        **{name: _with_members_in_the_cloud(needs, catalog.aggregates[name]) for name in left_aggregates},
    }
    traits = needs.traits_of(taken)
    keys = [*(each.flavor.extra_specs for each in flavors.values()), *(each.metadata for each in aggregates.values())]
    other_traits = desired.owned_traits.union(*map(custom_traits_named, keys)) - traits
    unmanaged = replace(
        catalog.unmanaged,
        aggregates=(*catalog.unmanaged.aggregates, *sorted(map(glob.escape, left_aggregates))),
        traits=(*catalog.unmanaged.traits, *sorted(other_traits)),
    )
    pruned = Removed(
        frozenset(name for kind, name in taken if kind == "flavor" and name not in desired.flavors),
        frozenset(name for kind, name in taken if kind == "aggregate" and name not in desired.aggregates),
        frozenset(traits & desired.owned_traits - catalog.host_traits.keys()),
    )
    new_names = {old: new for old, new in catalog.new_names.items() if Named("flavor", new) not in left_out}
    part = replace(catalog, flavors=flavors, new_names=new_names, aggregates=aggregates, unmanaged=unmanaged, quotas=())
    return part, pruned


def _as_in_the_cloud(
    needs: Dependencies, declared: DeclaredFlavor, taken_classes: Iterable[NodeClass]
) -> DeclaredFlavor:
    """Its one change is the effect of the classes that are taken. It is judged by the classes that it has now."""
    live = needs.existing.flavors[declared.name]
    written = {**live.extra_specs, **needs.exclusions(live, taken_classes)}
    specs = {key: value for key, value in written.items() if value is not None}
    # Entries that take just the projects which it has stay, as approvals and the need for a host go by them.
    keeps_entries = not live.public and needs.desired.flavors[declared.name].projects == live.projects
    return replace(
        declared,
        flavor=replace(live, extra_specs=specs, projects=frozenset()),
        keys=dict.fromkeys(specs, Origin(declared.item, "the cloud", generated=True)),
        node_classes=_present_classes(needs, declared, live),
        projects=declared.projects if keeps_entries else (),
        manage_projects=declared.manage_projects if keeps_entries else not live.projects,
        retired=declared.retired and not (live.public or live.projects),
        successor=None,
        renamed_from=(),
    )


def _present_classes(needs: Dependencies, declared: DeclaredFlavor, live: Flavor) -> tuple[str, ...]:
    """A flavor that is to have no class may list the open classes, which only looks like asking for them."""
    return needs.classes_targeted_by(live) if declared.node_classes else ()


def _with_members_in_the_cloud(needs: Dependencies, declared: DeclaredAggregate) -> DeclaredAggregate:
    """`unmanaged` keeps it as it is. This keeps lint from looking for the hosts and projects that it is to get.

    It keeps its `absent` hosts, which count for the other aggregates too.
    """
    live, wanted = needs.ends(declared.name)
    hosts = None if declared.hosts is None else dict.fromkeys(sorted(live.hosts), declared.item)
    keeps_entries = listed_projects(live.metadata.items()) == listed_projects(wanted.metadata.items())
    return replace(declared, hosts=hosts, projects=declared.projects if keeps_entries else (), selector=None)
