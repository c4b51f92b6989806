"""Work out the cloud as an undo will leave it, and say what the undo cannot bring back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import msgspec

from flavorctl.model import Cloud, Quotas
from flavorctl.phrases import listing
from flavorctl.plan.changed_cloud import with_changes
from flavorctl.plan.changes import AggregateChange, Change, FlavorChange, LimitChange, ProviderChange, QuotaChange
from flavorctl.plan.state import FIXED_FIELDS, States
from flavorctl.plan.undo.later_changes import LaterChanges, keys_of
from flavorctl.plan.undo.record import RecordedApply


def restored_cloud(
    record: RecordedApply, changes: Sequence[Change], cloud: Cloud, later: LaterChanges
) -> tuple[Cloud, list[str]]:
    """Return the cloud with the objects of `changes` as they were before the apply, and notes for the plan."""
    reverser = _Reverser(record, cloud, later)
    reversed_changes = [each for change in changes if (each := reverser.reversed(change))]
    restored = with_changes(cloud, reversed_changes)
    flavors = dict(restored.flavors)
    for name in {change.name for change in changes if change.kind == "flavor"} & flavors.keys():
        factor = cloud.flavors[name].rxtx_factor if name in cloud.flavors else record.rxtx_factors.get(name, 1.0)
        flavors[name] = replace(flavors[name], rxtx_factor=factor)
    # Someone may have deleted a trait from Placement since the apply took it off its last host.
    given = [change.after for change in reversed_changes if isinstance(change, ProviderChange)]
    traits = restored.traits and restored.traits.union(*({name for name in each if each[name]} for each in given))
    restored = replace(restored, flavors=flavors, traits=traits, quotas=_restored_quotas(changes, cloud))
    return restored, [*reverser.notes(), *_notes_on_what_stays(changes, cloud)]


class _Reverser:
    """Turns a recorded change into one that leads from the object's present state to its state before the apply."""

    def __init__(self, record: RecordedApply, cloud: Cloud, later: LaterChanges) -> None:
        self._record, self._later, self._states = record, later, States(cloud)
        self._known = {"projects": cloud.projects.keys(), "hosts": cloud.hosts}
        self._gone: dict[str, set[str]] = {"projects": set(), "hosts": set(), "nodes": set()}

    def reversed(self, change: Change) -> Change | None:
        match change:
            case FlavorChange():
                return self._flavor(change)
            case AggregateChange():
                return self._aggregate(change)
            case ProviderChange() if change.name in self._states.roots:
                return ProviderChange(action="update", name=change.name, before=change.after, after=change.before)
            case ProviderChange():
                self._gone["nodes"].add(change.name)
            case QuotaChange() | LimitChange():
                self._still_there("projects", [change.name], ())
        return None

    def notes(self) -> Iterator[str]:
        for kind, names in self._gone.items():
            if labels := [self._record.project_names.get(name, name) for name in names]:
                yield f"these {kind} are no longer in the cloud, and get nothing back: {listing(labels)}"

    def _flavor(self, change: FlavorChange) -> FlavorChange:
        now, target = self._states.flavor(change.name), change.before
        if target:
            is_kept = now and all(getattr(now, name) == getattr(target, name) for name in FIXED_FIELDS)
            target = msgspec.structs.replace(
                target,
                extra_specs=self._restored_keys(change, "extra_specs", keys_of(now, "extra_specs")),
                projects=self._still_there("projects", target.projects, now.projects if now and is_kept else ()),
            )
        return FlavorChange(action="update", name=change.name, before=now, after=target)

    def _aggregate(self, change: AggregateChange) -> AggregateChange:
        now, target = self._states.aggregate(change.name, with_hosts=True), change.before
        if target:
            metadata = self._restored_keys(change, "metadata", keys_of(now, "metadata"))
            is_kept = now and (target.availability_zone or not now.availability_zone)
            hosts = target.hosts and self._still_there(
                "hosts", target.hosts, now.hosts or () if now and is_kept else ()
            )
            target = msgspec.structs.replace(target, metadata=metadata, hosts=hosts)
        return AggregateChange(action="update", name=change.name, before=now, after=target)

    def _restored_keys(self, change: Change, section: str, now: Mapping[str, str]) -> dict[str, str]:
        """Another tool's keys stay as they are now, unless a replace that was cut short has lost them."""
        before, after = keys_of(change.before, section), keys_of(change.after, section)
        unmanaged = {key for key in {*before, *now} if self._record.is_unmanaged(section, key, before, after)}
        dropped = () if self._later.is_being_rebuilt(change) else unmanaged
        restored = {key: value for key, value in before.items() if key not in dropped}
        return restored | {key: value for key, value in now.items() if key in unmanaged}

    def _still_there(self, kind: str, wanted: Sequence[str], needing_no_write: Iterable[str]) -> tuple[str, ...]:
        """Leave out the projects or hosts that Nova would refuse, because the cloud no longer has them."""
        gone = {name for name in wanted if name not in self._known[kind]}.difference(needing_no_write)
        self._gone[kind] |= gone
        return tuple(name for name in wanted if name not in gone)


def _restored_quotas(changes: Iterable[Change], cloud: Cloud) -> Quotas:
    nova, limits = dict(cloud.quotas.nova), dict(cloud.quotas.limits)
    for change in changes:
        if isinstance(change, QuotaChange | LimitChange) and change.name in cloud.projects:
            by_project = nova if isinstance(change, QuotaChange) else limits
            values = {**by_project.get(change.name, {}), **change.before}
            by_project[change.name] = {name: value for name, value in values.items() if value is not None}
    return replace(cloud.quotas, nova=nova, limits=limits)


def _notes_on_what_stays(changes: Sequence[Change], cloud: Cloud) -> Iterator[str]:
    if traits := {change.name for change in changes if change.kind == "trait"} & (cloud.traits or set()):
        yield f"flavorctl deletes no trait, so Placement keeps the names that the apply created: {listing(traits)}"
    if limits := {change.name for change in changes if change.kind == "registered_limit"}:
        yield (
            "Keystone keeps the limits that the apply registered, which give every project what it had without them: "
            + listing(limits)
        )
