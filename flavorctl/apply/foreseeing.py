"""Tell, without writing, whether apply would refuse a plan. This is `plan --strict`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from flavorctl.apply.recovery import refuse_unless_finishing
from flavorctl.errors import FlavorctlError, RefusedError
from flavorctl.model import Cloud
from flavorctl.phrases import count
from flavorctl.plan.effect import changes_hosts
from flavorctl.plan.guards import blocking, missing_flags, needs_servers
from flavorctl.plan.guards.quota_use import lowered_limits
from flavorctl.plan.unfinished import Unfinished
from flavorctl.plan.values import Plan

if TYPE_CHECKING:
    from flavorctl.cloud.session import Session


def foreseen_refusal(
    plan: Plan, cloud: Cloud, unfinished: Unfinished, session: "Session | None"
) -> FlavorctlError | None:
    """Make the checks that apply makes before its first write, for a plan without errors. A snapshot has no session."""
    try:
        refuse_unless_finishing(plan, cloud, unfinished)
        if session:
            from flavorctl.apply.run import require_token_for_deletes  # It loads openstacksdk.

            require_token_for_deletes(session, plan)
    except FlavorctlError as error:
        return RefusedError(f"apply would refuse this plan: {error.message}", error.fix)
    if refusing := blocking(plan.guards, plan.allowed):
        flags = " ".join(missing_flags(plan))
        approving = "add the approvals to the catalog, or " if any(guard.approvals for guard in refusing) else ""
        message = f"apply would refuse this plan, because of {count(len(refusing), 'guard')}"
        return RefusedError(message, f"if the change is meant, {approving}give {flags}")
    if not session and cloud.servers is None and _may_be_refused_for_servers(plan):
        message = "the snapshot has no servers, so it cannot show that apply would accept this plan"
        return RefusedError(message, "take a new one with `flavorctl snapshot`, or plan on the cloud itself")
    return None


def notes_on_what_is_not_foreseen(plan: Plan, from_snapshot: bool) -> Iterator[str]:
    if from_snapshot and plan.changes:
        yield (
            "--strict judged the snapshot: apply may yet refuse for what has changed since, such as a new server, or "
            "for a token that is about to expire"
        )
    if any((change.action, change.kind) == ("replace", "flavor") for change in plan.changes):
        yield "before a replace, apply also has Nova validate the extra specs with a POST, which plan never sends"


def _may_be_refused_for_servers(plan: Plan) -> bool:
    """Servers can trip two guards, and can keep a host from changing zone."""
    takes_away = any(change.action == "delete" or lowered_limits(change, {}) for change in plan.changes)
    return (takes_away and "--allow-in-use" not in plan.allowed) or (
        changes_hosts(plan.changes) and needs_servers(plan.changes)
    )
