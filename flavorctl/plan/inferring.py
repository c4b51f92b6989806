"""Infer node classes and settings from a cloud's records, for a saved plan or an apply record that lacks them."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from flavorctl.access import is_isolated
from flavorctl.catalog.declared import ClassDefinition
from flavorctl.catalog.pinning import DEFAULT_CLASS_KEY, TRAIT_PREFIX, class_trait
from flavorctl.model import Aggregate, Cloud, Flavor
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, trait_key, trait_of
from flavorctl.nova.operators import anything_but
from flavorctl.nova.releases import Release
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.plan.declarations import Declarations


def inferred_declarations(cloud: Cloud, release: Release, unmanaged_flavors: Collection[str]) -> Declarations:
    """Infer what the catalog that led to `cloud` declared. This assumes the default keys and traits."""
    flavors = [cloud.flavors[name] for name in sorted(cloud.flavors.keys() - unmanaged_flavors)]
    specs = {item for flavor in flavors for item in flavor.extra_specs.items()}
    found = (inferred_class(aggregate, specs) for aggregate in cloud.aggregates.values())
    classes = {node_class.name: node_class for node_class in found if node_class}
    return Declarations(
        SchedulerConfig(nova=release.nova),
        classes,
        {flavor.name: targeted_classes(flavor, classes.values()) for flavor in flavors},
        retired=frozenset(flavor.name for flavor in flavors if not (flavor.public or flavor.projects)),
    )


def inferred_class(aggregate: Aggregate, specs: set[tuple[str, str]]) -> ClassDefinition | None:
    """`specs` are the keys and values of the flavors' extra specs."""
    if not (name := aggregate.metadata.get(DEFAULT_CLASS_KEY)):
        return None
    node_class = ClassDefinition(
        name=name, aggregate=aggregate.name, key=DEFAULT_CLASS_KEY, value=name, trait=class_trait(name)
    )
    return replace(node_class, exclusive=looks_exclusive(node_class, aggregate, specs))


def looks_exclusive(node_class: ClassDefinition, aggregate: Aggregate, specs: set[tuple[str, str]]) -> bool:
    exclusions = {
        (trait_key(node_class.trait), "forbidden"),
        (AGGREGATE_SPEC_PREFIX + node_class.key, anything_but(node_class.value)),
    }
    return is_isolated(aggregate) or not specs.isdisjoint(exclusions)


def targeted_classes(flavor: Flavor, classes: Iterable[ClassDefinition]) -> tuple[str, ...]:
    specs = flavor.extra_specs
    required = (trait for key, value in specs.items() if value == "required" and (trait := trait_of(key)))
    lists = (trait.removeprefix(TRAIT_PREFIX) for trait in required if trait.startswith(TRAIT_PREFIX))
    traits_of_listed = {TRAIT_PREFIX + name for names in lists if "_OR_" in names for name in names.split("_OR_")}
    return tuple(
        node_class.name
        for node_class in classes
        if specs.get(trait_key(node_class.trait)) == "required"
        or class_trait(node_class.name) in traits_of_listed
        or specs.get(AGGREGATE_SPEC_PREFIX + node_class.key) == node_class.value
    )
