"""Work out the approvals that guarded changes need.

A digest has to be the same on a pull request, after the merge, and when an interrupted apply is run again. So it covers
the state that the object is to have, and of its present state only what no apply leaves half changed. It leaves out
running servers, the hosts' status, `absent` hosts and other objects. Projects count by name, because `diff` knows no
ids. Where a rule, `until` or `optional` can change them without a commit, the catalog's entries count in their place.

Catalogs hold these digests, so a change to what one covers voids the approvals that are waiting to be applied.
"""

import hashlib
import json
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from flavorctl.access import in_service, without_default_zone
from flavorctl.catalog.pinning import TRAIT_PREFIX, class_trait, given_traits
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.model import Aggregate, Cloud, Flavor
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, is_tenant_key, listed_projects, trait_key
from flavorctl.nova.request import PLACEMENT_KEY
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.plan.assumptions import likely_configs
from flavorctl.plan.changes import AggregateChange, Change, FlavorChange, FlavorState, ProviderChange
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.values import EVERY_PROJECT, Approval

DIGEST_LENGTH = 12
_NAMESPACES_FOR_SCHEDULING = (AGGREGATE_SPEC_PREFIX, "accel:", "capabilities:", "hw:", "pci_passthrough:")


def approval(allow: str, kind: str, name: str, *facts: object) -> Approval:
    """The facts are JSON values. The order of a set among them does not count."""
    text = json.dumps([allow, kind, name, *facts], sort_keys=True, default=sorted)
    return Approval(allow, f"{kind} {name}", hashlib.sha256(text.encode()).hexdigest()[:DIGEST_LENGTH])


def to_replace(change: Change) -> Approval:
    if not (isinstance(change, FlavorChange) and change.before and change.after):
        return approval("replace", change.kind, change.name, _what_is_deleted(change))
    old, new = change.before, change.after
    new_id = new.id if new.id != old.id else None
    return approval("replace", "flavor", change.name, _what_is_deleted(change), _sizes(new), new.public, new_id)


def to_prune_among_many(change: Change) -> Approval:
    return approval("mass-prune", change.kind, change.name, _what_is_deleted(change))


def to_prune_in_use(change: Change, existing: Cloud) -> Approval:
    """It holds for one region's servers, and not for a later object of the same name that has another id."""
    name = change.name
    identity = existing.flavors[name].id if change.kind == "flavor" else existing.aggregates[name].uuid
    return approval("in-use", change.kind, name, _what_is_deleted(change), identity, existing.region)


def to_lose_every_host(name: str, declarations: Declarations, after: Cloud) -> Approval:
    """The hosts that its classes list count, so that the line does not approve another change to those classes."""
    classes = (declarations.node_classes[each] for each in declarations.flavor_classes.get(name, ()))
    hosts = {
        each.name: after.aggregates.get(each.aggregate, Aggregate("")).hosts - declarations.absent_hosts
        for each in classes
        if not (each.selects_hosts or each.aggregate in declarations.foreign_members)
    }
    return approval("no-host", "flavor", name, _what_it_asks_for(after.flavors[name]), hosts)


def to_open_hosts(hosts: Iterable[str], to_whom: str) -> tuple[Approval, ...]:
    """Each host has its own, as an interrupted apply may have opened some of them."""
    return tuple(approval("exclusive", "host", host, to_whom) for host in sorted(hosts))


def _sizes(flavor: Flavor | FlavorState) -> list[int]:
    return [flavor.vcpus, flavor.ram, flavor.disk, flavor.ephemeral, flavor.swap]


def _what_is_deleted(change: Change) -> object:
    """An aggregate's members are left out, because they are removed one by one before it is deleted."""
    if isinstance(change, FlavorChange) and change.before:
        return [*_sizes(change.before), change.before.public]
    return change.before.availability_zone if isinstance(change, AggregateChange) and change.before else None


def _what_it_asks_for(flavor: Flavor) -> object:
    """A flavor forbids the trait of each class that is made exclusive, which is no change of its own."""
    specs = {
        key: value
        for key, value in flavor.extra_specs.items()
        if ":" not in key or PLACEMENT_KEY.match(key) or key.startswith(_NAMESPACES_FOR_SCHEDULING)
        if not (value == "forbidden" and key.startswith(trait_key(TRAIT_PREFIX)))
    }
    return [_sizes(flavor), specs]


class PlacementApprovals:
    """Makes the approvals that depend on where flavors land after the plan. It does no work until it is asked."""

    def __init__(self, declarations: Declarations, after: Cloud) -> None:
        self._declarations, self._after = declarations, after

    def to_reach(self, name: str, reserved: frozenset[str], new_projects: Iterable[str] = ()) -> Approval:
        """For a flavor to land on some of the `reserved` hosts, with the projects that may boot it."""
        flavor = self._after.flavors[name]
        projects = [EVERY_PROJECT] if flavor.public else flavor.projects
        users = self._declarations.flavor_entries.get(name) or self._labels(projects)
        hosts = self._hosts(flavor) & reserved - self._declarations.absent_hosts
        return approval("exclusive", "flavor", name, hosts, users, self._labels(new_projects))

    def reaches(self, name: str, hosts: frozenset[str]) -> bool:
        return not hosts.isdisjoint(self._hosts(self._after.flavors[name]))

    def to_have_a_gap(self, kind: str, names: Sequence[str], changes: Sequence[Change]) -> tuple[Approval, ...]:
        """A gap that cannot be put down to flavors is one of all the aggregates that change."""
        if not names:
            changed = (change.name for change in changes if isinstance(change, AggregateChange))
            return tuple(approval("gap", "aggregate", name, self._aggregate(name)) for name in changed)

        def new_state(name: str) -> object:
            flavor = self._after.flavors.get(name)
            return flavor and [_what_it_asks_for(flavor), self._hosts(flavor) - self._declarations.absent_hosts]

        return tuple(approval("gap", "flavor", name, kind, new_state(name)) for name in names)

    def to_strand_servers(self, lost: frozenset[str], changes: Sequence[Change], before: Cloud) -> tuple[Approval, ...]:
        """The objects are those whose change takes the `lost` hosts away, since the servers come and go."""
        aggregates, hosts = self._causes(lost, changes, before)
        if not (aggregates or hosts):  # A tenant key on other hosts can confine a project to those.
            aggregates, hosts = self._causes(None, changes, before)
        region = before.region
        return (
            *(approval("stranding", "aggregate", name, self._aggregate(name), region) for name in sorted(aggregates)),
            *(approval("stranding", "host", host, traits, region) for host, traits in sorted(hosts.items())),
        )

    def _causes(
        self, lost: frozenset[str] | None, changes: Sequence[Change], before: Cloud
    ) -> tuple[set[str], dict[str, dict[str, bool]]]:
        """Return the aggregates that change for those hosts, and the hosts' changed traits that no aggregate gives."""
        aggregates, hosts = set[str](), dict[str, dict[str, bool]]()
        host_of, givers = {node.root.name: node.host for node in before.nodes}, self._aggregates_by_trait(before)
        for change in changes:
            if isinstance(change, AggregateChange):
                old, new = (end.aggregates.get(change.name, Aggregate("")) for end in (before, self._after))
                same_keys = (old.metadata, old.availability_zone) == (new.metadata, new.availability_zone)
                affected = old.hosts ^ new.hosts if same_keys else old.hosts | new.hosts
                if lost is None or not lost.isdisjoint(affected):
                    aggregates.add(change.name)
            elif isinstance(change, ProviderChange) and (lost is None or host_of[change.name] in lost):
                for trait, is_given in change.after.items():
                    aggregates.update(givers.get(trait, ()))
                    if trait not in givers:
                        hosts.setdefault(host_of[change.name], {})[trait] = is_given
        return aggregates, hosts

    def _aggregates_by_trait(self, before: Cloud) -> dict[str, set[str]]:
        classes = self._declarations.node_classes
        givers = {
            class_trait(*names): {classes[name].aggregate for name in names}
            for names in set(self._declarations.flavor_classes.values())
            if len(names) > 1
        }
        givers |= {node_class.trait: {node_class.aggregate} for node_class in classes.values()}
        for aggregate in (*before.aggregates.values(), *self._after.aggregates.values()):
            for trait in given_traits(aggregate.metadata):
                givers.setdefault(trait, set()).add(aggregate.name)
        return givers

    def _aggregate(self, name: str) -> object:
        if (aggregate := self._after.aggregates.get(name)) is None:
            return None
        metadata = {key: value for key, value in aggregate.metadata.items() if not is_tenant_key(key)}
        is_foreign = name in self._declarations.foreign_members
        hosts: Collection[str] = () if is_foreign else aggregate.hosts - self._declarations.absent_hosts
        projects = listed_projects(aggregate.metadata.items())
        users = self._declarations.aggregate_entries.get(name) or self._labels(projects)
        return [hosts, metadata, aggregate.availability_zone, users]

    def _hosts(self, flavor: Flavor) -> frozenset[str]:
        return self._scheduler.reach(flavor).possible_hosts

    def _labels(self, projects: Iterable[str]) -> set[str]:
        return set(map(self._directory.label, projects))

    @cached_property
    def _directory(self) -> ProjectDirectory:
        return ProjectDirectory(self._after.projects)

    @cached_property
    def _scheduler(self) -> Scheduler:
        config = likely_configs(self._declarations.scheduler, self._after)[0]
        return Scheduler(in_service(self._after), without_default_zone(config))
