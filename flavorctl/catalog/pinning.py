"""Turn node classes into extra specs on flavors, metadata on aggregates, and traits on hosts.

A class's `pinning` field says how a flavor targets it: by a trait, by aggregate metadata, or by both.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from flavorctl.catalog.declared import DeclaredAggregate, DeclaredFlavor, NodeClass, Origin
from flavorctl.nova import operators
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, TENANT_KEY, trait_key
from flavorctl.nova.names import custom_name
from flavorctl.nova.releases import SUFFIXED_TENANT_KEYS
from flavorctl.nova.scheduler.filters.known import AGGREGATE_FILTER
from flavorctl.nova.settings.scheduler import SchedulerConfig

TRAIT_PREFIX = "CUSTOM_NODE_CLASS_"
DEFAULT_CLASS_KEY = "node_class"
GIVEN_TRAIT_KEY = "flavorctl:trait:"
"""A metadata key of this prefix and a trait's name records that flavorctl gave the trait to the aggregate's hosts."""

_Generated = dict[str, tuple[str, Origin]]
"""Generated keys, each with its value and with the field that gave rise to it."""


def class_trait(*names: str) -> str:
    """The trait of one class or of a list of classes. A list has its own, since a flavor cannot require "a or b"."""
    return TRAIT_PREFIX + "_OR_".join(custom_name(name).removeprefix("CUSTOM_") for name in sorted(names))


def tenant_metadata(project_ids: Iterable[str], scheduler: SchedulerConfig) -> dict[str, str]:
    """The metadata that reserves an aggregate for these projects.

    The tenant prefilter needs one key for each id. AggregateMultiTenancyIsolation reads such keys from 2024.2 on, and
    needs one list with commas before that.
    """
    ids = sorted(project_ids)
    key_per_project = {f"{TENANT_KEY}_{project}": project for project in ids}
    if SUFFIXED_TENANT_KEYS.is_in(scheduler.nova) or not ids:
        return key_per_project
    return {TENANT_KEY: ",".join(ids)} | (key_per_project if scheduler.limit_tenants_to_placement_aggregate else {})


def _origin(node_class: NodeClass, field: str | None = None) -> Origin:
    item = node_class.item.entries().get(field or "", node_class.item)
    return Origin(item, f"node class {node_class.name}", generated=True)


def _can_match_together(classes: Sequence[NodeClass]) -> bool:
    return all(c.by_aggregate for c in classes) and len({c.key for c in classes}) == 1


def _flavor_trait(classes: Sequence[NodeClass]) -> str | None:
    """The trait by which a flavor targets these classes, or None if it targets them in another way."""
    if len(classes) < 2:
        return next((c.trait for c in classes if c.by_trait), None)
    if _can_match_together(classes) and not all(c.by_trait for c in classes):
        return None
    return class_trait(*(c.name for c in classes))


def _any_of(values: Sequence[str]) -> str:
    return values[0] if len(values) == 1 else operators.any_of(values)


def _targeting_specs(own: Sequence[NodeClass], field: Origin) -> _Generated:
    specs: dict[str, str] = {}
    if trait := _flavor_trait(own):
        specs[trait_key(trait)] = "required"
    if _can_match_together(own):
        specs[AGGREGATE_SPEC_PREFIX + own[0].key] = _any_of([c.value for c in own])
    if own[0].resource_class:
        specs[f"resources:{own[0].resource_class}"] = "1"
        specs |= dict.fromkeys(("resources:VCPU", "resources:MEMORY_MB", "resources:DISK_GB"), "0")
    origin = Origin(field.item, "node class " + ", ".join(c.name for c in own), generated=True)
    return {key: (value, origin) for key, value in specs.items()}


def _exclusion_specs(own: Sequence[NodeClass], classes: Mapping[str, NodeClass]) -> _Generated:
    """The specs that keep a flavor off the exclusive classes that are not its own."""
    specs: _Generated = {}
    names = {c.name for c in own}
    for exclusive in (c for c in classes.values() if c.exclusive and c.name not in names):
        # Isolation admits any request that requires the trait, and a tenant's image can add that to a request.
        could_reach = not exclusive.isolated or not own or any(exclusive.name in c.shares_hosts_with for c in own)
        if exclusive.by_trait and exclusive.forbid and could_reach:
            specs[trait_key(exclusive.trait)] = ("forbidden", _origin(exclusive, "exclusive"))
        if exclusive.by_aggregate and not own:
            peers = [c for c in classes.values() if c.key == exclusive.key]
            open_values = sorted(c.value for c in peers if not c.exclusive)
            # s!= takes one operand, so several exclusive classes need a list of the open ones.
            needs_list = open_values and len(peers) - len(open_values) > 1
            value = _any_of(open_values) if needs_list else operators.anything_but(exclusive.value)
            specs[AGGREGATE_SPEC_PREFIX + exclusive.key] = (value, _origin(exclusive, "exclusive"))
    return specs


def with_generated_specs(
    flavors: Mapping[str, DeclaredFlavor], classes: Mapping[str, NodeClass]
) -> dict[str, DeclaredFlavor]:
    """The flavors with their generated specs. A spec that the catalog spells out wins."""
    exclusions: dict[tuple[str, ...], _Generated] = {}
    completed = {}
    for name, declared in flavors.items():
        own = [classes[class_name] for class_name in declared.node_classes]
        if declared.node_classes not in exclusions:
            exclusions[declared.node_classes] = _exclusion_specs(own, classes)
        generated = (_targeting_specs(own, declared.fields["node_class"]) if own else {}) | exclusions[
            declared.node_classes
        ]
        specs = {key: value for key, (value, _) in generated.items()} | dict(declared.flavor.extra_specs)
        origins = {key: origin for key, (_, origin) in generated.items()} | dict(declared.keys)
        completed[name] = replace(declared, flavor=replace(declared.flavor, extra_specs=specs), keys=origins)
    return completed


def with_generated_metadata(
    aggregates: Mapping[str, DeclaredAggregate],
    classes: Mapping[str, NodeClass],
    flavors: Iterable[DeclaredFlavor],
    scheduler: SchedulerConfig,
) -> dict[str, DeclaredAggregate]:
    """The aggregates with the metadata that their classes and their `traits` generate."""
    with_group_policy = {name for f in flavors if "group_policy" in f.flavor.extra_specs for name in f.node_classes}
    completed = dict(aggregates)
    for node_class in classes.values():
        generated = {node_class.key: (node_class.value, _origin(node_class, "key"))}
        if node_class.isolated:
            generated[trait_key(node_class.trait)] = ("required", _origin(node_class, "exclusive"))
        # The aggregate filter matches every extra spec without a namespace against the metadata.
        filter_on = AGGREGATE_FILTER in scheduler.enabled_filters or not scheduler.declared
        if filter_on and node_class.name in with_group_policy:
            generated["group_policy"] = ("none,isolate", _origin(node_class))
        completed[node_class.aggregate] = _with_metadata(aggregates[node_class.aggregate], generated)
    for name, declared in completed.items():
        if declared.traits:
            origin = Origin(declared.fields["traits"].item, "its traits", generated=True)
            records = {GIVEN_TRAIT_KEY + trait: ("given", origin) for trait in declared.traits}
            completed[name] = _with_metadata(declared, records)
    return completed


def _with_metadata(declared: DeclaredAggregate, generated: _Generated) -> DeclaredAggregate:
    """A key that the catalog spells out wins."""
    return replace(
        declared,
        metadata={key: value for key, (value, _) in generated.items()} | dict(declared.metadata),
        keys={key: origin for key, (_, origin) in generated.items()} | dict(declared.keys),
    )


def given_traits(metadata: Iterable[str]) -> set[str]:
    """The traits that flavorctl has given to an aggregate's hosts, according to its metadata keys."""
    return {key.removeprefix(GIVEN_TRAIT_KEY) for key in metadata if key.startswith(GIVEN_TRAIT_KEY)}


def host_traits(classes: Mapping[str, NodeClass], flavors: Iterable[DeclaredFlavor]) -> dict[str, tuple[str, ...]]:
    """Each generated trait, with the classes whose hosts carry it."""
    groups = {(name,) for name in classes} | {flavor.node_classes for flavor in flavors}
    return {trait: names for names in sorted(groups) if (trait := _flavor_trait([classes[name] for name in names]))}
