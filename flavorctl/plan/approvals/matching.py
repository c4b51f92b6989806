"""Match the approvals of a catalog with those that a plan's guards need."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import msgspec

from flavorctl.catalog.declared import Catalog, DeclaredApproval
from flavorctl.catalog.editing.quoting import portable_scalar
from flavorctl.plan.approvals.digests import DIGEST_LENGTH
from flavorctl.plan.values import Approval, Guard, Plan

_NEED_SERVERS = ("in-use", "stranding")

_AnyPlan = TypeVar("_AnyPlan", bound=Plan)


def approval_line(approval: Approval) -> str:
    """An entry of `approvals` on one line. The digest is always quoted, since some digests look like numbers."""
    return (
        f'- {{allow: {approval.allow}, object: {portable_scalar(approval.object, True)}, change: "{approval.change}"}}'
    )


def approval_of(declared: DeclaredApproval) -> Approval:
    return Approval(declared.allow, declared.object, declared.change, declared.reason)


def without_reason(approval: Approval) -> Approval:
    return msgspec.structs.replace(approval, reason=None)


def approved(guards: Iterable[Guard], given: Iterable[Approval]) -> tuple[Guard, ...]:
    """Return the guards, each with the approvals that it needs divided into those that are given and the others."""
    by_change = {without_reason(approval): approval for approval in given}
    return tuple(
        msgspec.structs.replace(
            guard,
            approvals=tuple(needed for needed in guard.approvals if needed not in by_change),
            approved=tuple(by_change[needed] for needed in guard.approvals if needed in by_change),
        )
        for guard in guards
    )


def with_approvals(plan: _AnyPlan, catalog: Catalog, applied: Catalog | None = None) -> _AnyPlan:
    """Return the plan with the catalog's approvals, except those that the catalog which was last `applied` had too.

    Nova keeps no history, so a change that is reverted and made again has the same digest. Only git can tell that its
    approval has been used. A new reason makes it a new approval.
    """
    used = set(map(approval_of, applied.approvals if applied else ()))
    given = tuple(approval for approval in map(approval_of, catalog.approvals) if approval not in used)
    return replace(plan, approvals=given, guards=approved(plan.guards, given))


def notes_on_approvals(
    plan: Plan, catalog: Catalog, waiving: Collection[Approval] = (), *, knows_servers: bool, is_whole: bool = True
) -> Iterator[str]:
    """Yield a note for each approval that lifts no guard of a plan from `with_approvals`.

    Those in `waiving` still keep an error of lint a warning. Unless the plan `is_whole`, it cannot tell what is unused.
    """
    matched = {without_reason(approval) for guard in plan.guards for approval in guard.approved}.union(waiving)
    missing = {needed for guard in plan.guards for needed in guard.approvals}
    unapproved_objects = {(needed.allow, needed.object) for needed in missing}
    for declared in catalog.approvals:
        approval, place = without_reason(approval_of(declared)), declared.item.location
        subject = f"{place.file}:{place.line}: the approval of {approval.allow} for {approval.object}"
        is_shared = catalog.is_shared(declared.item)
        if approval in missing:
            yield f"{subject} was in the earlier catalog too, and counts only once: to renew it, give it a new reason"
        elif approval in matched:
            continue
        elif not re.fullmatch(f"[0-9a-f]{{{DIGEST_LENGTH}}}", approval.change):
            yield f"{subject} has no digest of {DIGEST_LENGTH} hex digits: paste it again as the guard prints it"
        elif (approval.allow, approval.object) in unapproved_objects:
            advice = "add its approval, as that one may be another catalog's" if is_shared else "replace the line"
            yield f"{subject} is for another change ({approval.change}) than this plan's: review this one, and {advice}"
        elif is_whole and (knows_servers or approval.allow not in _NEED_SERVERS):
            when = " once every catalog that includes the file is applied" if is_shared else ""
            yield f"{subject} matches nothing in this plan, and can be removed{when}"
