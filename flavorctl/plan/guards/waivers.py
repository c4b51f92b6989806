"""Lint finds the same problems as two of the guards do, and its errors would leave their flags with no effect."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from flavorctl.catalog.declared import Catalog
from flavorctl.causes import with_consequences
from flavorctl.findings import Finding
from flavorctl.plan.values import Plan
from flavorctl.rules.placement import EMPTY_CLASS, EXCLUSIVE_REACHED, NO_GROUP_POLICY, NO_HOST

_GUARDED_RULES = {
    "--allow-no-host": (NO_HOST.id, NO_GROUP_POLICY.id, EMPTY_CLASS.id),
    "--allow-exclusive": (EXCLUSIVE_REACHED.id,),
}


def with_waivers(findings: Iterable[Finding], plan: Plan, catalog: Catalog) -> Iterator[Finding]:
    """An error becomes a warning if each of its flavors is named by a guard that has its flag or its approvals."""
    waived: dict[str, set[str]] = {}
    for guard in plan.guards:
        for rule in _GUARDED_RULES.get(guard.flag, ()) if guard.flag in plan.allowed or guard.is_approved else ():
            waived.setdefault(rule, set()).update(guard.flavors)
    for found in findings:
        flavors = flavors_at_fault(found, catalog) if found.severity == "error" and found.rule in waived else ()
        yield replace(found, severity="warning") if flavors and waived[found.rule].issuperset(flavors) else found


def flag_that_waives(found: Finding) -> str | None:
    return next((flag for flag, rules in _GUARDED_RULES.items() if found.rule in rules), None)


def flags_that_waive_errors(findings: Sequence[Finding]) -> set[str | None]:
    """None is among them if there is an error that no flag waives."""
    return {flag_that_waives(found) for found in with_consequences(findings) if found.severity == "error"}


def flavors_at_fault(found: Finding, catalog: Catalog) -> Collection[str]:
    kind, name = found.subject or ("", "")
    if found.rule != EMPTY_CLASS.id:
        return [name] if kind == "flavor" else found.flavors
    empty = {each.node_class for each in catalog.aggregates.values() if each.manage_hosts and not each.hosts}
    return [
        declared.name
        for declared in catalog.flavors.values()
        if catalog.aggregates[name].node_class in declared.node_classes
        and empty.issuperset(declared.node_classes)
        and not (declared.retired or declared.ignore.hides(NO_HOST.id, "node_class"))
    ]
