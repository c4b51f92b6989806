"""Judge a set of changes on a cloud: their effect on placement, and the guards that they trip."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from flavorctl.model import Cloud
from flavorctl.plan import guards
from flavorctl.plan.assumptions import both_ends, in_service
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.effect import changes_hosts, concerned_flavors, placement_effect
from flavorctl.plan.openings import opening_guards
from flavorctl.plan.quota_use import quota_guards
from flavorctl.plan.reservations import reservations
from flavorctl.plan.stranding import stranding_guards
from flavorctl.plan.values import Change, Effect, Guard


class Judgement(NamedTuple):
    placement: tuple[Effect, ...]
    guards: tuple[Guard, ...]


def judge(declarations: Declarations, changes: Sequence[Change], existing: Cloud, desired: Cloud) -> Judgement:
    """The changes have their counts of servers. The gaps in their order are judged apart."""
    tripped = [*guards.change_guards(changes, existing), *quota_guards(changes, existing, declarations.scheduler)]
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
    if (reserved or has_exclusive) and (declarations.scheduler.default_schedule_zone or in_service(before) != before):
        # A host that is away for maintenance comes back open, and a boot can name another zone than the default.
        declarations = replace(declarations, scheduler=replace(declarations.scheduler, default_schedule_zone=None))
        before, after = in_service(before), in_service(after)
        placement = placement_effect(declarations, names, before, after)
    tripped += placement.intrusions
    if reserved:
        tripped += opening_guards(declarations, reserved, placement.effects, before, after)
    return Judgement(effects, tuple(tripped))
