"""Let the catalog's approvals waive the errors that their guards stand for, as the flags do.

This goes by the state that the catalog asks for, and not by a plan's guards. So the error stays waived once the change
has been applied in full or in part, when no guard is left.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from flavorctl.catalog.nodes import class_hosts
from flavorctl.findings import Finding
from flavorctl.lint.context import Context
from flavorctl.plan.approvals.digests import PlacementApprovals, to_lose_every_host
from flavorctl.plan.approvals.matching import approval_line, approval_of, without_reason
from flavorctl.plan.declarations import Declarations, declarations_of
from flavorctl.plan.guards.waivers import flag_that_waives, flavors_at_fault
from flavorctl.plan.values import Approval


class ApprovedErrors:
    def __init__(self, context: Context) -> None:
        self._context, self._catalog = context, context.catalog
        self._given = {without_reason(approval_of(declared)) for declared in self._catalog.approvals}
        self._objects = {(approval.allow, approval.object) for approval in self._given}

    def waived(self, findings: Iterable[Finding]) -> list[Finding]:
        return [self._waived(found) if found.severity == "error" else found for found in findings]

    def approvals_in_use(self, findings: Iterable[Finding]) -> set[Approval]:
        """Return the approvals without which some of these findings would be errors."""
        return self._given.intersection(needed for found in findings for needed in self._needed(found))

    def _waived(self, found: Finding) -> Finding:
        allow, flavors = self._named_by_approvals(found)
        if not flavors:
            return found
        if self._context.existing is None and self._digest_needs_a_cloud(allow):
            return replace(found, severity="note", suggestion=f"it has an approval of {allow}, which `plan` checks")
        needed = self._needed(found)
        if missing := [approval for approval in needed if approval not in self._given]:
            advice = f"; its approval is for another change, and this one needs `{approval_line(missing[0])}`"
            return replace(found, suggestion=found.suggestion + advice)
        return replace(found, severity="warning" if self._context.existing else "note") if needed else found

    def _digest_needs_a_cloud(self, allow: str) -> bool:
        """Only a cloud tells which hosts a flavor reaches, and which specs others set."""
        return allow != "no-host" or bool(self._catalog.unmanaged.extra_specs)

    def _named_by_approvals(self, found: Finding) -> tuple[str, list[str]]:
        """Return the kind of approval that waives a finding, and its flavors if each has one, whatever its digest."""
        if not (flag := flag_that_waives(found)):
            return "", []
        allow, flavors = flag.removeprefix("--allow-"), list(flavors_at_fault(found, self._catalog))
        return allow, flavors if all((allow, f"flavor {name}") in self._objects for name in flavors) else []

    def _needed(self, found: Finding) -> list[Approval]:
        allow, names = self._named_by_approvals(found)
        if not all(name in self._context.after_apply.flavors for name in names):
            return []
        if allow == "no-host":
            return [to_lose_every_host(name, self._declarations, self._context.after_apply) for name in names]
        return [
            self._placement.to_reach(name, hosts)
            for name in names
            for node_class, hosts in self._exclusive_hosts.items()
            if node_class not in self._catalog.flavors[name].node_classes and self._placement.reaches(name, hosts)
        ]

    @cached_property
    def _declarations(self) -> Declarations:
        return declarations_of(self._catalog)

    @cached_property
    def _placement(self) -> PlacementApprovals:
        return PlacementApprovals(self._declarations, self._context.after_apply)

    @cached_property
    def _exclusive_hosts(self) -> dict[str, frozenset[str]]:
        exclusive = {name: each for name, each in self._catalog.node_classes.items() if each.exclusive}
        return class_hosts(exclusive, self._context.after_apply)
