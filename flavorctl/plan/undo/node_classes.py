"""Work out the node classes and settings that an undo is judged by.

A record holds those of the catalog that was applied. The catalog before it is not known, so wherever the undo changes
an aggregate or a flavor, its class is read from the metadata and specs that it gets back.
"""

from collections.abc import Sequence
from dataclasses import replace

from flavorctl.access import hosts_with_trait
from flavorctl.catalog.declared import ClassDefinition
from flavorctl.catalog.pinning import class_trait
from flavorctl.model import Cloud, Flavor
from flavorctl.plan.changes import AggregateChange, Change
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.inferring import inferred_class, looks_exclusive, targeted_classes


def declarations_for_undo(
    applied: Declarations, changes: Sequence[Change], existing: Cloud, restored: Cloud
) -> Declarations:
    """`changes` are those of the record. What the applied catalog said explicitly of their objects no longer counts."""
    flavor_names = {change.name for change in changes if change.kind == "flavor"}
    aggregate_changes = {change.name: change for change in changes if isinstance(change, AggregateChange)}
    flavors = [restored.flavors[name] for name in sorted(flavor_names & restored.flavors.keys())]
    specs = {item for flavor in flavors for item in flavor.extra_specs.items()}

    classes = {
        name: restored_class
        for name, node_class in applied.node_classes.items()
        if (restored_class := _restored_class(node_class, restored, specs, node_class.aggregate in aggregate_changes))
    }
    for name in sorted(aggregate_changes.keys() & restored.aggregates.keys() - {c.aggregate for c in classes.values()}):
        if node_class := inferred_class(restored.aggregates[name], specs):
            classes.setdefault(node_class.name, node_class)

    flavor_classes = {
        name: tuple(each for each in own if each in classes)
        for name, own in applied.flavor_classes.items()
        if name not in flavor_names
    }
    flavor_classes |= {flavor.name: targeted_classes(flavor, classes.values()) for flavor in flavors}
    retired = {
        flavor.name
        for flavor in flavors
        if not _has_users(flavor) and (flavor.name in applied.retired or _has_users(existing.flavors.get(flavor.name)))
    }
    foreign_members = {
        name for name, change in aggregate_changes.items() if change.before and change.before.hosts is None
    }
    return replace(
        applied,
        node_classes=classes,
        flavor_classes=flavor_classes,
        retired=applied.retired - flavor_names | retired,
        foreign_members=frozenset(foreign_members),
        said_public=applied.said_public | {flavor.name for flavor in flavors if flavor.public},
        for_nobody=applied.for_nobody - flavor_names,
        said_unpinned=applied.said_unpinned - flavor_names,
        said_without_metadata=applied.said_without_metadata.difference(aggregate_changes),
    )


def _restored_class(
    node_class: ClassDefinition, restored: Cloud, specs: set[tuple[str, str]], is_rewritten: bool
) -> ClassDefinition | None:
    """Return None for a class that the apply had made. A class that is exclusive at either end counts as exclusive."""
    aggregate = restored.aggregates.get(node_class.aggregate)
    if aggregate is None:
        return None
    if is_rewritten and (value := aggregate.metadata.get(node_class.key)) != node_class.value:
        if value is None:
            return None
        # The apply changed the class's value, or its name and with that its trait.
        trait = node_class.trait if hosts_with_trait(restored, node_class.trait) else class_trait(value)
        node_class = replace(node_class, value=value, trait=trait)
    return replace(node_class, exclusive=node_class.exclusive or looks_exclusive(node_class, aggregate, specs))


def _has_users(flavor: Flavor | None) -> bool:
    return bool(flavor and (flavor.public or flavor.projects))
