"""Tell drift from a change to the catalog.

A difference is drift if the catalog still wants what the cloud had when an earlier apply ended. Then it is the cloud
that has changed since.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from flavorctl.catalog.declared import matches_any
from flavorctl.model import Cloud
from flavorctl.plan.changes import AggregateState, Change, Difference, Drift, DriftedField, Kind, State, differences
from flavorctl.plan.state import States
from flavorctl.plan.values import Plan

CUSTOM_PREFIX = "CUSTOM_"


class AppliedState(NamedTuple):
    """What one apply left of one object. For a provider, quota or limit, it may hold only some of the fields."""

    started: str
    state: State | None
    """None if the apply deleted the object."""
    unmanaged_keys: Mapping[str, Sequence[str]]
    has_all_custom_traits: bool = False
    """A provider lacked each custom trait that the state does not name."""


def untouched_states(plan: Plan, cloud: Cloud) -> dict[Kind, dict[str, State]]:
    """Return what a record needs besides its changes, to say how the apply leaves each object of the catalog.

    Providers, quotas and limits are all there, as a change to one holds only the fields that change. Of a provider's
    traits only the custom ones are kept, since the virt driver reports a hundred others.
    """
    if plan.undoes:  # An undo knows no catalog. The records before it tell the rest.
        return {}
    states = States(cloud)
    flavors = cloud.flavors.keys() - plan.touched("flavor") - set(plan.unmanaged.get("flavors", ()))
    aggregates = cloud.aggregates.keys() - plan.touched("aggregate") - set(plan.unmanaged.get("aggregates", ()))
    foreign_members = plan.declarations.foreign_members if plan.declarations else aggregates
    return {
        "flavor": {name: flavor for name in sorted(flavors) if (flavor := states.flavor(name))},
        "aggregate": {
            name: aggregate
            for name in sorted(aggregates)
            if (aggregate := states.aggregate(name, with_hosts=name not in foreign_members))
        },
        "provider": {
            name: {trait: True for trait in sorted(root.traits) if trait.startswith(CUSTOM_PREFIX)}
            for name, root in states.roots.items()
        },
        "quota": dict(cloud.quotas.nova),
        "limit": dict(cloud.quotas.limits),
    }


def drift_of(change: Change, history: Iterable[AppliedState]) -> Drift | None:
    """`history` has the newest state first, and is read only as far as needed."""
    found = list(differences(change.before, change.after))
    if isinstance(change.before, Mapping) and isinstance(change.after, Mapping):
        return _drift_of_single_fields(found, history)
    applied = next(iter(history), None)
    if applied is None or (applied.state is None) != (change.after is None):
        return None
    edited = {(each.field, each.key) for each in differences(applied.state, change.after)}
    drifted = [each for each in found if (each.field, each.key) not in edited and _was_managed(each, applied)]
    if change.action in ("create", "delete"):
        # That the object is missing, or back, is drift even if the catalog has changed as well. The ids differ
        # wherever the catalog gives none.
        return Drift(applied.started, bool(edited - {("id", None)}), _fields(drifted))
    return Drift(applied.started, len(drifted) < len(found), _fields(drifted)) if drifted else None


def _was_managed(difference: Difference, applied: AppliedState) -> bool:
    """A change to what the catalog then left to another tool is no drift."""
    if difference.field == "hosts":
        return not (isinstance(applied.state, AggregateState) and applied.state.hosts is None)
    return not matches_any(difference.key or "", tuple(applied.unmanaged_keys.get(difference.field, ())))


def _drift_of_single_fields(found: Sequence[Difference], history: Iterable[AppliedState]) -> Drift | None:
    """Each trait, quota or limit is judged by the newest state that has it."""
    pending, drifted, since = list(found), [], ""
    for applied in history:
        state = applied.state if isinstance(applied.state, Mapping) else {}
        for each in list(pending):
            is_known_absent = applied.has_all_custom_traits and each.field.startswith(CUSTOM_PREFIX)
            if each.field in state or is_known_absent:
                pending.remove(each)
                if state.get(each.field, False) == each.new:
                    drifted.append(each)
                    since = applied.started
        if not pending:
            break
    return Drift(since, len(drifted) < len(found), _fields(drifted)) if drifted else None


def _fields(found: Iterable[Difference]) -> tuple[DriftedField, ...]:
    return tuple(DriftedField(each.field, each.key) for each in found)
