"""Look up the state of single objects in a cloud, in the form that a plan shows, saves and checks again."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal

from typing_extensions import assert_never

from flavorctl.model import Cloud, Flavor
from flavorctl.plan.changes import (
    AggregateChange,
    AggregateState,
    Change,
    FlavorChange,
    FlavorState,
    LimitChange,
    PlacementFaults,
    ProviderChange,
    QuotaChange,
    RegisteredLimitChange,
    RegisteredLimitState,
    State,
    TraitChange,
    TraitState,
)

# Nova cannot change these on a flavor.
FIXED_FIELDS = ("id", "vcpus", "ram", "disk", "ephemeral", "swap", "public")


def needs_replacing(existing: Flavor, desired: Flavor) -> bool:
    return any(getattr(existing, name) != getattr(desired, name) for name in FIXED_FIELDS)


def placement_faults(cloud: Cloud) -> dict[str, PlacementFaults]:
    """For each aggregate, the hosts on which its Placement aggregate disagrees with it."""
    nodes = [node for node in cloud.nodes if node.root.uuid]
    nodes_of_host = Counter(node.host for node in nodes)
    nodes_in_placement: dict[str, Counter[str]] = defaultdict(Counter)
    for node in nodes:
        for name in node.root.aggregates:
            nodes_in_placement[name][node.host] += 1
    faults: dict[str, PlacementFaults] = {}
    for name, aggregate in cloud.aggregates.items():
        members = nodes_in_placement[name]
        wrong: dict[str, Literal["missing", "extra"]] = dict.fromkeys(members.keys() - aggregate.hosts, "extra")
        wrong |= {host: "missing" for host in aggregate.hosts if members[host] < nodes_of_host[host]}
        faults[name] = dict(sorted(wrong.items()))
    return faults


class States:
    """Looks up the objects of one cloud. The state of an object that does not exist is None."""

    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self.roots = {node.root.name: node.root for node in cloud.nodes}
        self._placement_faults = placement_faults(cloud)

    def flavor(self, name: str) -> FlavorState | None:
        if (flavor := self.cloud.flavors.get(name)) is None:
            return None
        return FlavorState(
            **{field: getattr(flavor, field) for field in FIXED_FIELDS},
            description=flavor.description,
            extra_specs=dict(sorted(flavor.extra_specs.items())),
            projects=tuple(sorted(flavor.projects)),
        )

    def aggregate(self, name: str, with_hosts: bool) -> AggregateState | None:
        if (aggregate := self.cloud.aggregates.get(name)) is None:
            return None
        return AggregateState(
            availability_zone=aggregate.availability_zone,
            metadata=dict(sorted(aggregate.metadata.items())),
            hosts=tuple(sorted(aggregate.hosts)) if with_hosts else None,
            placement_faults=self._placement_faults[name],
        )

    def provider(self, name: str, traits: Iterable[str]) -> Mapping[str, bool] | None:
        """Only the given traits are looked up, so that a plan does not depend on those of the virt driver."""
        root = self.roots.get(name)
        return None if root is None else {trait: trait in root.traits for trait in traits}

    def of(self, change: Change) -> State | None:
        """The state of the change's object, limited to the fields that the change holds."""
        name, quotas = change.name, self.cloud.quotas
        match change:
            case FlavorChange():
                return self.flavor(name)
            case AggregateChange():
                with_hosts = any(state and state.hosts is not None for state in (change.before, change.after))
                return self.aggregate(name, with_hosts)
            case TraitChange():
                return TraitState() if name in (self.cloud.traits or ()) else None
            case ProviderChange():
                return self.provider(name, {**change.before, **change.after})
            case RegisteredLimitChange():
                return RegisteredLimitState(quotas.registered[name]) if name in quotas.registered else None
            case QuotaChange() | LimitChange():
                limits = (quotas.nova if isinstance(change, QuotaChange) else quotas.limits).get(name, {})
                return {resource: limits.get(resource) for resource in {**change.before, **change.after}}
            case _:
                assert_never(change)
