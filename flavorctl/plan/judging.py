"""Judge a set of changes on a cloud: their effect on placement, and the guards that they trip."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from flavorctl.catalog.pinning import TENANT_KEY
from flavorctl.model import Cloud
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.plan.assumptions import both_ends, in_service
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.effect import changes_hosts, concerned_flavors, placement_effect
from flavorctl.plan.guards import flags
from flavorctl.plan.guards.openings import opening_guards
from flavorctl.plan.guards.quota_use import quota_guards
from flavorctl.plan.guards.reservations import reservations
from flavorctl.plan.guards.stranding import stranding_guards
from flavorctl.plan.values import Change, Effect, Guard


class Judgement(NamedTuple):
    placement: tuple[Effect, ...]
    guards: tuple[Guard, ...]


def judge(declarations: Declarations, changes: Sequence[Change], existing: Cloud, desired: Cloud) -> Judgement:
    """The changes have their counts of servers. The gaps in their order are judged apart."""
    tripped = [*flags.change_guards(changes, existing), *quota_guards(changes, existing, declarations.scheduler)]
    names = concerned_flavors(changes, existing, desired)
    if not (names or changes_hosts(changes)):
        return Judgement((), tuple(tripped))
    before, after = both_ends(declarations, existing, desired)
    placement = placement_effect(declarations, names, before, after)
    tripped += placement.no_host
    if changes_hosts(changes) and existing.servers:
        tripped += stranding_guards(before, after, declarations.scheduler)
    effects = tuple(placement.effects)
    reserved = reservations(declarations, before, after)
    has_exclusive = any(each.exclusive for each in declarations.node_classes.values())
    widest = _widest_config(declarations.scheduler, before, after)
    if (reserved or has_exclusive) and (widest != declarations.scheduler or in_service(before) != before):
        # A host that is away for maintenance comes back open.
        declarations, before, after = replace(declarations, scheduler=widest), in_service(before), in_service(after)
        placement = placement_effect(declarations, names, before, after)
    tripped += placement.intrusions
    if reserved:
        tripped += opening_guards(declarations, reserved, placement.effects, before, after)
    return Judgement(effects, tuple(tripped))


def _widest_config(config: SchedulerConfig, before: Cloud, after: Cloud) -> SchedulerConfig:
    """The settings under which to look for openings. A boot can name any zone, so the default one keeps nobody out.

    Before 2024.2, a class has a key for each project beside its list only for limit_tenants_to_placement_aggregate.
    Where those keys go, the line that declares that prefilter may have been lost, while nova.conf still has it.
    """

    def has_both_forms(metadata: Mapping[str, str]) -> bool:
        return TENANT_KEY in metadata and any(key.startswith(f"{TENANT_KEY}_") for key in metadata)

    loses_keys = any(
        has_both_forms(old.metadata) and TENANT_KEY in new.metadata and not has_both_forms(new.metadata)
        for name, old in before.aggregates.items()
        if (new := after.aggregates.get(name))
    )
    confining = config.limit_tenants_to_placement_aggregate or loses_keys
    return replace(config, default_schedule_zone=None, limit_tenants_to_placement_aggregate=confining)
