"""Check that a plan still holds on the cloud as it is now, and that its guards are allowed."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from flavorctl.catalog.expected_cloud import check_same_cloud
from flavorctl.cloud import quotas
from flavorctl.cloud.read import read_cloud
from flavorctl.cloud.running_servers import with_servers
from flavorctl.cloud.session import Session
from flavorctl.errors import RefusedError
from flavorctl.model import Cloud
from flavorctl.phrases import listing
from flavorctl.plan.access_notes import refuse_ended_grants
from flavorctl.plan.assertions import asserted_projects, refuse_broken_assertions
from flavorctl.plan.changes import Change
from flavorctl.plan.effect import changes_hosts
from flavorctl.plan.guards import missing_flags, needs_servers
from flavorctl.plan.rejudging import judged_again
from flavorctl.plan.saved import changed_since, refuse_changes_to_other_services
from flavorctl.plan.values import Plan


def refuse_unless_allowed(plan: Plan) -> None:
    """The caller has shown the plan, which gives each guard and the way to avoid it."""
    if flags := " ".join(missing_flags(plan)):
        fix = f'read "Dangerous" at the top of the plan; if all of that is meant, add {flags}'
        raise RefusedError("nothing was applied, because a guard stops this plan", fix)


def recheck(session: Session, plan: Plan, allowed: Collection[str]) -> tuple[Plan, Cloud]:
    """Read the cloud for a plan that was made earlier, refuse the plan if it no longer holds, and judge it again."""
    check_same_cloud("the plan", plan.auth_url, plan.region, session.auth_url, session.region)
    refuse_ended_grants(plan)
    hints = [*plan.project_names, *asserted_projects(plan.declarations)]
    cloud = with_quotas(session, plan.changes, read_cloud(session, usage=True, project_hints=hints))
    refuse_changes_to_other_services(plan, cloud)
    stale = changed_since(plan, cloud)
    if stale:
        raise RefusedError(f"the cloud has changed since the plan was made: {listing(set(stale))}", "make a new plan")
    refuse_broken_assertions(plan, cloud)
    if needs_servers(plan.changes):
        cloud = with_servers(session, cloud, for_moves=changes_hosts(plan.changes))
    return replace(judged_again(plan, cloud), allowed=plan.allowed.union(allowed)), cloud


def with_quotas(session: Session, changes: Sequence[Change], cloud: Cloud) -> Cloud:
    """Return the cloud with the current quotas and limits of the projects that the changes name."""
    in_nova, in_keystone, registered = (
        {change.name for change in changes if change.kind == kind} for kind in ("quota", "limit", "registered_limit")
    )
    limits_of = in_keystone if in_keystone or registered else None
    return replace(cloud, quotas=quotas.read_quotas(session, in_nova, limits_of))
