"""The changes between an existing cloud and a desired one, and the steps that make each change."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from flavorctl.model import Aggregate, Cloud, Flavor
from flavorctl.nova.names import fold
from flavorctl.plan.state import States, needs_replacing
from flavorctl.plan.values import Action, Change, Kind, Op, Step


def diff(existing: Cloud, desired: Cloud, foreign_members: Collection[str] = ()) -> list[Change]:
    """Sorted by kind and name. `foreign_members` are the aggregates whose membership is someone else's job."""
    before, after = States(existing), States(desired)
    changes = []
    for kind, name, scope in _candidates(before, after, foreign_members):
        old, new = before.of(kind, name, scope), after.of(kind, name, scope)
        if old != new:
            action: Action = "create" if old is None else "delete" if new is None else "update"
            if action == "update" and _is_replace(kind, name, existing, desired):
                action = "replace"
            changes.append(Change(action, kind, name, old, new))
    return changes


def _candidates(
    before: States, after: States, foreign_members: Collection[str]
) -> Iterator[tuple[Kind, str, list[str] | None]]:
    existing, desired = before.cloud, after.cloud
    for name in sorted((desired.traits or frozenset()) - (existing.traits or frozenset())):
        yield "trait", name, None
    for name in sorted({*existing.aggregates, *desired.aggregates}):
        yield (
            "aggregate",
            name,
            ["availability_zone", "metadata", "placement_copy"] if name in foreign_members else None,
        )
    for name, root in sorted(after.roots.items()):
        if root.uuid and (traits := (root.traits ^ before.roots[name].traits) & desired.owned_traits):
            yield "provider", name, sorted(traits)
    for name in sorted({*existing.flavors, *desired.flavors}):
        if existing.flavors.get(name) != desired.flavors.get(name):
            yield "flavor", name, None
    for name in sorted(desired.quotas.registered.keys() - existing.quotas.registered.keys()):
        yield "registered_limit", name, None
    kinds: tuple[tuple[Kind, Mapping[str, Mapping[str, int]], Mapping[str, Mapping[str, int]]], ...] = (
        ("quota", existing.quotas.nova, desired.quotas.nova),
        ("limit", existing.quotas.limits, desired.quotas.limits),
    )
    for kind, old, new in kinds:
        for project, limits in sorted(new.items()):
            yield kind, project, sorted(n for n, limit in limits.items() if old.get(project, {}).get(n) != limit)


def _is_replace(kind: Kind, name: str, existing: Cloud, desired: Cloud) -> bool:
    if kind == "aggregate":  # Nova cannot take the zone off an aggregate
        return bool(existing.aggregates[name].availability_zone and not desired.aggregates[name].availability_zone)
    return kind == "flavor" and needs_replacing(existing.flavors[name], desired.flavors[name])


def steps_of(changes: Collection[Change], existing: Cloud, desired: Cloud) -> list[Step]:
    """Each change's steps, in an order that Nova accepts for that object alone."""
    hosts = {node.root.name: node.host for node in existing.nodes}
    steps: list[Step] = []
    for change in changes:
        kind, name, after = change.kind, change.name, change.after or {}
        match kind:
            case "flavor":
                steps += flavor_steps(name, existing.flavors.get(name), desired.flavors.get(name))
            case "aggregate":
                steps += _aggregate_steps(change, existing.aggregates.get(name), desired.aggregates.get(name))
            case "trait":
                steps.append(Step("create_trait", kind, name))
            case "provider":
                values = {trait: "" if wanted else None for trait, wanted in after.items()}
                steps.append(Step("set_traits", kind, name, hosts[name], values))
            case "registered_limit":
                steps.append(Step("register_limit", kind, name, limits=after))
            case "quota" | "limit":
                steps.append(Step("set_quota" if kind == "quota" else "set_limits", kind, name, limits=after))
    return steps


def flavor_steps(name: str, old: Flavor | None, new: Flavor | None) -> list[Step]:
    """Access is withdrawn first and given last, and new specs come before old ones go: no pin lapses in between."""

    def each(op: Op, targets: Collection[str]) -> list[Step]:
        return [Step(op, "flavor", name, target) for target in sorted(targets)]

    steps = []
    if old and (new is None or needs_replacing(old, new)):
        steps.append(Step("delete_flavor", "flavor", name))
        old = None
    if new is None:
        return steps
    if old is None:
        steps.append(Step("create_flavor", "flavor", name, flavor=new))
        old = replace(new, extra_specs={}, projects=frozenset())
    changed = {key: value for key, value in sorted(new.extra_specs.items()) if old.extra_specs.get(key) != value}
    dropped = old.extra_specs.keys() - new.extra_specs.keys()
    respelt = {key for key in dropped if fold(key) in map(fold, changed)}  # MySQL cannot hold both spellings
    steps += each("revoke", old.projects - new.projects) + each("unset_spec", respelt)
    if changed:
        steps.append(Step("set_specs", "flavor", name, values=changed))
    steps += each("unset_spec", dropped - respelt)
    if old.description != new.description:
        steps.append(Step("set_description", "flavor", name, new.description))
    return steps + each("grant", new.projects - old.projects)


def _aggregate_steps(change: Change, old: Aggregate | None, new: Aggregate | None) -> list[Step]:
    name = change.name

    def each(op: Op, hosts: Collection[str]) -> list[Step]:
        return [Step(op, "aggregate", name, host) for host in sorted(hosts)]

    steps = []
    faults = (change.before or {}).get("placement_copy", {})
    if old and change.action != "update":
        steps += each("leave_copy", faults.keys() - old.hosts) + each("remove_host", old.hosts)
        steps.append(Step("delete_aggregate", "aggregate", name))
        old, faults = None, {}
    if new is None:
        return steps
    if old is None:
        steps.append(Step("create_aggregate", "aggregate", name, new.availability_zone))
        old = Aggregate(name, availability_zone=new.availability_zone)
    metadata: dict[str, str | None] = dict.fromkeys(sorted(old.metadata.keys() - new.metadata.keys()))
    metadata |= {key: value for key, value in sorted(new.metadata.items()) if old.metadata.get(key) != value}
    if new.availability_zone != old.availability_zone:
        metadata["availability_zone"] = new.availability_zone
    steps += each("remove_host", old.hosts - new.hosts) + each("leave_copy", faults.keys() - old.hosts - new.hosts)
    if metadata:
        steps.append(Step("set_metadata", "aggregate", name, values=metadata))
    return steps + each("join_copy", faults.keys() & old.hosts & new.hosts) + each("add_host", new.hosts - old.hosts)
