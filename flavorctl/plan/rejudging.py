"""Judge a plan again, on the cloud as it is when the plan is about to be applied."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from flavorctl.access import is_isolated
from flavorctl.catalog.declared import ClassDefinition
from flavorctl.catalog.pinning import DEFAULT_CLASS_KEY, class_trait
from flavorctl.errors import RefusedError
from flavorctl.model import Aggregate, Cloud, Flavor, Node
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, trait_key
from flavorctl.nova.operators import anything_but
from flavorctl.nova.releases import DEFAULT_RELEASE, find_release
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.phrases import listing
from flavorctl.plan.changes import AggregateChange, Change, FlavorChange, ProviderChange, TraitChange
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.guards import with_server_counts
from flavorctl.plan.judging import judge
from flavorctl.plan.ordering import gap_guards, gaps_in
from flavorctl.plan.preflight import zones_in_use
from flavorctl.plan.values import Guard, Plan
from flavorctl.rules.changes import ZONE_IN_USE

_NOTE_ON_INFERRED_DECLARATIONS = (
    "this plan was saved without its catalog's classes and settings, so it is judged under those that the cloud's "
    "records suggest"
)


def judged_again(plan: Plan, cloud: Cloud) -> Plan:
    """Return the plan with the guards, placement effect and counts of servers that it has on `cloud`."""
    desired = _with_changes(cloud, plan.changes)
    if in_use := zones_in_use(plan.changes, cloud, desired):
        raise RefusedError(
            f"the cloud has changed since the plan was made: {listing(in_use.values())}", ZONE_IN_USE.fix
        )
    changes = tuple(with_server_counts(plan.changes, cloud))
    declarations = plan.declarations or _inferred_declarations(plan, desired)
    judgement = judge(declarations, changes, cloud, desired)
    guards = (*judgement.guards, *gap_guards(gaps_in(plan.stages, declarations, cloud, desired)))
    if plan.declarations is not None:
        return replace(plan, changes=changes, placement=judgement.placement, guards=guards)
    # The saved guards were found with the catalog at hand, so they still count.
    saved = {(guard.flag, guard.message) for guard in plan.guards}
    new_guards = (
        Guard(guard.flag, guard.message, "make a new plan", guard.flavors)
        for guard in guards
        if (guard.flag, guard.message) not in saved
    )
    notes = tuple(dict.fromkeys([*plan.notes, _NOTE_ON_INFERRED_DECLARATIONS]))
    return replace(plan, changes=changes, guards=(*plan.guards, *new_guards), notes=notes)


def _with_changes(cloud: Cloud, changes: Sequence[Change]) -> Cloud:
    """Return the cloud as the scheduler will see it once the changes are made."""
    flavors, aggregates, new_traits = dict(cloud.flavors), dict(cloud.aggregates), set[str]()
    traits_by_node: dict[str, Mapping[str, bool]] = {}
    for change in changes:
        match change:
            case FlavorChange():
                _change_flavor(flavors, change)
            case AggregateChange():
                _change_aggregate(aggregates, change)
            case ProviderChange():
                traits_by_node[change.name] = change.after
            case TraitChange():
                new_traits.add(change.name)
    rewritten = {change.name for change in changes if isinstance(change, AggregateChange)}

    def changed(node: Node) -> Node:
        written = traits_by_node.get(node.root.name, {})
        traits = node.root.traits.difference(written) | {trait for trait, wanted in written.items() if wanted}
        joined = {name for name in rewritten & aggregates.keys() if node.host in aggregates[name].hosts}
        root = replace(node.root, traits=traits, aggregates=node.root.aggregates - rewritten | joined)
        return replace(node, root=root)

    return replace(
        cloud,
        flavors=flavors,
        aggregates=aggregates,
        nodes=tuple(map(changed, cloud.nodes)),
        traits=None if cloud.traits is None else cloud.traits | new_traits,
        owned_traits=frozenset(trait for written in traits_by_node.values() for trait in written),
    )


def _change_flavor(flavors: dict[str, Flavor], change: FlavorChange) -> None:
    name, before, after = change.name, change.before, change.after
    if after is None:
        flavors.pop(name, None)
        return
    live_specs = flavors[name].extra_specs if name in flavors else {}
    flavors[name] = Flavor(
        name,
        **{field: getattr(after, field) for field in ("vcpus", "ram", "disk", "ephemeral", "swap", "id", "public")},
        extra_specs=_with_changed_keys(live_specs, before.extra_specs if before else {}, after.extra_specs),
        projects=frozenset(after.projects),
    )


def _change_aggregate(aggregates: dict[str, Aggregate], change: AggregateChange) -> None:
    name, before, after = change.name, change.before, change.after
    if after is None:
        aggregates.pop(name, None)
        return
    live = aggregates.get(name, Aggregate(name))
    aggregates[name] = replace(
        live,
        hosts=live.hosts if after.hosts is None else frozenset(after.hosts),
        metadata=_with_changed_keys(live.metadata, before.metadata if before else {}, after.metadata),
        availability_zone=after.availability_zone,
    )


def _with_changed_keys(live: Mapping[str, str], before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str]:
    """A key that the plan does not change keeps its live value, which another tool may have written meanwhile."""
    written = {key: after.get(key) for key in sorted({*before, *after}) if before.get(key) != after.get(key)}
    return {key: value for key, value in {**live, **written}.items() if value is not None}


def _inferred_declarations(plan: Plan, desired: Cloud) -> Declarations:
    """Infer what the catalog declared, for a saved plan of version 1. This assumes the default keys and traits."""
    flavors = [flavor for name, flavor in desired.flavors.items() if name not in plan.unmanaged.get("flavors", ())]
    specs = {item for flavor in flavors for item in flavor.extra_specs.items()}
    classes = {}
    for aggregate in desired.aggregates.values():
        if name := aggregate.metadata.get(DEFAULT_CLASS_KEY):
            exclusions = {
                (trait_key(class_trait(name)), "forbidden"),
                (AGGREGATE_SPEC_PREFIX + DEFAULT_CLASS_KEY, anything_but(name)),
            }
            classes[name] = ClassDefinition(
                name=name,
                aggregate=aggregate.name,
                key=DEFAULT_CLASS_KEY,
                value=name,
                trait=class_trait(name),
                exclusive=is_isolated(aggregate) or not specs.isdisjoint(exclusions),
            )
    return Declarations(
        SchedulerConfig(nova=(find_release(plan.release) or DEFAULT_RELEASE).nova),
        classes,
        {flavor.name: _targeted_classes(flavor, classes.values()) for flavor in flavors},
        retired=frozenset(flavor.name for flavor in flavors if not (flavor.public or flavor.projects)),
    )


def _targeted_classes(flavor: Flavor, classes: Iterable[ClassDefinition]) -> tuple[str, ...]:
    specs = flavor.extra_specs
    return tuple(
        node_class.name
        for node_class in classes
        if specs.get(trait_key(node_class.trait)) == "required"
        or specs.get(AGGREGATE_SPEC_PREFIX + node_class.key) == node_class.value
    )
