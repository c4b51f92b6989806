"""Work out the cloud that results from a list of changes, where no catalog is at hand."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from flavorctl.model import Aggregate, Cloud, Flavor, Node
from flavorctl.plan.changes import AggregateChange, Change, FlavorChange, ProviderChange, TraitChange, changed_keys


def with_changes(cloud: Cloud, changes: Sequence[Change]) -> Cloud:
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
        description=after.description,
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
    return {key: value for key, value in {**live, **changed_keys(before, after)}.items() if value is not None}
