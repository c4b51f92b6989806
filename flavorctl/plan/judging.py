"""Judge a set of changes on a cloud: work out their effect on placement, and collect the guards that they trip."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from flavorctl.access import in_service, without_default_zone
from flavorctl.model import Cloud
from flavorctl.nova.metadata import TENANT_KEY
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.plan.approvals.digests import PlacementApprovals
from flavorctl.plan.assumptions import clouds_before_and_after
from flavorctl.plan.changes import Change
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.effect import affected_flavors, changes_hosts, placement_effect
from flavorctl.plan.guards import deletion_guards, find_reservations, opening_guards, quota_guards, stranding_guards
from flavorctl.plan.ordering import Gap, gap_guards
from flavorctl.plan.values import Effect, Guard


class Judgement(NamedTuple):
    placement: tuple[Effect, ...]
    guards: tuple[Guard, ...]


def judge(declarations: Declarations, changes: Sequence[Change], existing: Cloud, desired: Cloud) -> Judgement:
    """The changes must have their counts of servers already. Their order is not judged here, but in ordering/."""
    guards = [*deletion_guards(changes, existing), *quota_guards(changes, existing, declarations.scheduler)]
    names = affected_flavors(changes, existing, desired)
    if not (names or changes_hosts(changes)):
        return Judgement((), tuple(guards))
    before, after = clouds_before_and_after(declarations, existing, desired)
    placement = placement_effect(declarations, names, before, after)
    shown_effects = tuple(placement.effects)
    guards += placement.no_host_guards
    if changes_hosts(changes) and existing.servers:
        guards += stranding_guards(declarations, changes, before, after)

    reservations = find_reservations(declarations, before, after)
    if reservations or any(node_class.exclusive for node_class in declarations.node_classes.values()):
        # The guards on reserved hosts must not rely on a host being down, or on a setting that users can get round.
        config = _config_for_openings(declarations.scheduler, before, after)
        if config != declarations.scheduler or in_service(before) != before:
            declarations, before, after = replace(declarations, scheduler=config), in_service(before), in_service(after)
            placement = placement_effect(declarations, names, before, after)
    guards += placement.exclusive_class_guards
    if reservations:
        guards += opening_guards(declarations, reservations, placement.effects, before, after)
    return Judgement(shown_effects, tuple(guards))


def judge_gaps(
    gaps: Sequence[Gap], declarations: Declarations, changes: Sequence[Change], desired: Cloud
) -> Iterator[Guard]:
    """Yield the guard for each gap that ordering/ has found, with its approvals."""
    approvals = PlacementApprovals(declarations, desired)
    for gap, guard in zip(gaps, gap_guards(gaps), strict=True):
        yield msgspec.structs.replace(guard, approvals=approvals.to_have_a_gap(gap.kind, gap.flavors, changes))


def _config_for_openings(config: SchedulerConfig, before: Cloud, after: Cloud) -> SchedulerConfig:
    """Return the settings under which to look for reserved hosts that the changes open.

    Before 2024.2, a class lists its projects under one tenant key. It has a suffixed key for each project as well only
    if the catalog declares limit_tenants_to_placement_aggregate. So if the changes delete those keys, the catalog may
    have lost that line by accident, while nova.conf still has the prefilter on.
    """

    def has_both_forms(metadata: Mapping[str, str]) -> bool:
        return TENANT_KEY in metadata and any(key.startswith(f"{TENANT_KEY}_") for key in metadata)

    loses_suffixed_keys = any(
        has_both_forms(old.metadata) and TENANT_KEY in new.metadata and not has_both_forms(new.metadata)
        for name, old in before.aggregates.items()
        if (new := after.aggregates.get(name))
    )
    limits_tenants = config.limit_tenants_to_placement_aggregate or loses_suffixed_keys
    return replace(without_default_zone(config), limit_tenants_to_placement_aggregate=limits_tenants)
