"""Judge a plan again, on the cloud as it is when the plan is about to be applied."""

from dataclasses import replace

from flavorctl.errors import RefusedError
from flavorctl.model import Cloud
from flavorctl.nova.releases import DEFAULT_RELEASE, find_release
from flavorctl.phrases import listing
from flavorctl.plan.approvals.matching import approved
from flavorctl.plan.assumptions import with_class_hardware
from flavorctl.plan.changed_cloud import with_changes
from flavorctl.plan.guards import with_fixes_for_an_undo, with_server_counts
from flavorctl.plan.inferring import inferred_declarations
from flavorctl.plan.judging import judge, judge_gaps
from flavorctl.plan.ordering import gaps_in
from flavorctl.plan.people.build import people_concerned
from flavorctl.plan.preflight import zones_in_use
from flavorctl.plan.values import Guard, Plan
from flavorctl.rules.changes import ZONE_IN_USE

_NOTE_ON_INFERRED_DECLARATIONS = (
    "this plan was saved without its catalog's classes and settings, so it is judged under those that the cloud's "
    "records suggest"
)


def judged_again(plan: Plan, cloud: Cloud) -> Plan:
    """Return the plan with the guards, placement effect and counts of servers that it has on `cloud`."""
    desired = with_changes(cloud, plan.changes)
    if in_use := zones_in_use(plan.changes, cloud, desired):
        raise RefusedError(
            f"the cloud has changed since the plan was made: {listing(in_use.values())}", ZONE_IN_USE.fix
        )
    changes = tuple(with_server_counts(plan.changes, cloud))
    release = find_release(plan.release) or DEFAULT_RELEASE
    declarations = plan.declarations or inferred_declarations(desired, release, plan.unmanaged.get("flavors", ()))
    desired = with_class_hardware(declarations, desired)
    plan = replace(plan, people=people_concerned(declarations, changes, cloud, desired))
    judgement = judge(declarations, changes, cloud, desired)
    gaps = gaps_in(plan.stages, declarations, cloud, desired)
    guards = approved([*judgement.guards, *judge_gaps(gaps, declarations, changes, desired)], plan.approvals)
    if plan.undoes:
        guards = with_fixes_for_an_undo(guards)
    if plan.declarations is not None:
        return replace(plan, changes=changes, placement=judgement.placement, guards=guards)
    # The saved guards were found with the catalog at hand, so they still count.
    saved = {(guard.flag, guard.message) for guard in plan.guards}
    new_guards = (
        Guard(guard.flag, guard.message, "make a new plan", guard.flavors, hosts=guard.hosts)
        for guard in guards
        if (guard.flag, guard.message) not in saved
    )
    notes = tuple(dict.fromkeys([*plan.notes, _NOTE_ON_INFERRED_DECLARATIONS]))
    return replace(plan, changes=changes, guards=(*plan.guards, *new_guards), notes=notes)
