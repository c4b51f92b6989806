"""Judge a plan again, on the cloud as it is when the plan is about to be applied."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from flavorctl.catalog.declared import ClassDefinition
from flavorctl.catalog.pinning import AGGREGATE_SPEC, DEFAULT_CLASS_KEY, class_trait
from flavorctl.errors import RefusedError
from flavorctl.model import Aggregate, Cloud, Flavor, Node
from flavorctl.nova.releases import DEFAULT_RELEASE, find_release
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.phrases import listing
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.guards import flags
from flavorctl.plan.guards.reservations import is_isolated
from flavorctl.plan.judging import judge
from flavorctl.plan.ordering.stages import gaps_in
from flavorctl.plan.preflight import zones_in_use
from flavorctl.plan.values import Change, Plan, State, differences
from flavorctl.rules.changes import ZONE_IN_USE

_PRESUMED = (
    "this plan was saved without its catalog's classes and settings, so it is judged under those that the cloud's "
    "records suggest"
)


def judged_again(plan: Plan, cloud: Cloud) -> Plan:
    """The plan with its guards, placement and counts of servers as they are on `cloud`."""
    desired = with_changes(cloud, plan.changes)
    if in_use := zones_in_use(plan.changes, cloud, desired):
        raise RefusedError(
            f"the cloud has changed since the plan was made: {listing(in_use.values())}", ZONE_IN_USE.cure
        )
    changes = flags.with_server_counts(plan.changes, cloud)
    declarations = plan.declarations or _presumed(plan, desired)
    judgement = judge(declarations, changes, cloud, desired)
    tripped = (*judgement.guards, *flags.gap_guards(gaps_in(plan.stages, declarations, cloud, desired)))
    if plan.declarations is None:  # what was found with the catalog at hand still counts
        known = {(guard.flag, guard.message) for guard in plan.guards}
        new = (replace(guard, cure="make a new plan") for guard in tripped if (guard.flag, guard.message) not in known)
        tripped = (*plan.guards, *new)
        notes = tuple(dict.fromkeys([*plan.notes, _PRESUMED]))
        return replace(plan, changes=tuple(changes), guards=tripped, notes=notes)
    return replace(plan, changes=tuple(changes), placement=judgement.placement, guards=tripped)


def with_changes(cloud: Cloud, changes: Sequence[Change]) -> Cloud:
    """The cloud once the changes are made, as far as placement goes. Keys that they do not touch stay as they are."""
    flavors, aggregates, traits = dict(cloud.flavors), dict(cloud.aggregates), set[str]()
    host_traits: dict[str, State] = {}
    for change in changes:
        name, after = change.name, change.after
        if change.kind in ("flavor", "aggregate") and after is None:
            (flavors if change.kind == "flavor" else aggregates).pop(name, None)
        elif change.kind == "flavor" and after:
            specs = _changed_keys(change, "extra_specs", flavors[name].extra_specs if name in flavors else {})
            sizes = {field: after[field] for field in ("vcpus", "ram", "disk", "ephemeral", "swap", "id", "public")}
            flavors[name] = Flavor(name, **sizes, extra_specs=specs, projects=frozenset(after["projects"]))
        elif change.kind == "aggregate" and after:
            old = aggregates.get(name, Aggregate(name))
            hosts, metadata = frozenset(after.get("hosts", old.hosts)), _changed_keys(change, "metadata", old.metadata)
            aggregates[name] = replace(
                old, hosts=hosts, metadata=metadata, availability_zone=after["availability_zone"]
            )
        elif change.kind == "provider" and after:
            host_traits[name] = after
        elif change.kind == "trait":
            traits.add(name)
    rewritten = {change.name for change in changes if change.kind == "aggregate"}

    def changed(node: Node) -> Node:
        given = host_traits.get(node.root.name, {})
        own = node.root.traits.difference(given) | {trait for trait, wanted in given.items() if wanted}
        joined = {name for name in rewritten & aggregates.keys() if node.host in aggregates[name].hosts}
        return replace(node, root=replace(node.root, traits=own, aggregates=node.root.aggregates - rewritten | joined))

    return replace(
        cloud,
        flavors=flavors,
        aggregates=aggregates,
        nodes=tuple(map(changed, cloud.nodes)),
        traits=None if cloud.traits is None else cloud.traits | traits,
        owned_traits=frozenset(trait for given in host_traits.values() for trait in given),
    )


def _changed_keys(change: Change, field: str, live: State) -> dict[str, str]:
    written = {d.key: d.new for d in differences(change.before, change.after) if d.field == field and d.key}
    return {key: value for key, value in {**live, **written}.items() if value is not None}


def _presumed(plan: Plan, desired: Cloud) -> Declarations:
    """What a catalog with the default names would have declared, to make the cloud that the plan leads to."""
    flavors = [flavor for name, flavor in desired.flavors.items() if name not in plan.unmanaged.get("flavors", ())]
    specs = {item for flavor in flavors for item in flavor.extra_specs.items()}
    classes = {}
    for aggregate in desired.aggregates.values():
        if name := aggregate.metadata.get(DEFAULT_CLASS_KEY):
            exclusions = {
                (f"trait:{class_trait(name)}", "forbidden"),
                (AGGREGATE_SPEC + DEFAULT_CLASS_KEY, f"s!= {name}"),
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
        {flavor.name: _targeted(flavor, classes.values()) for flavor in flavors},
        retired=frozenset(flavor.name for flavor in flavors if not (flavor.public or flavor.projects)),
    )


def _targeted(flavor: Flavor, classes: Iterable[ClassDefinition]) -> tuple[str, ...]:
    specs = flavor.extra_specs
    return tuple(
        each.name
        for each in classes
        if specs.get(f"trait:{each.trait}") == "required" or specs.get(AGGREGATE_SPEC + each.key) == each.value
    )
