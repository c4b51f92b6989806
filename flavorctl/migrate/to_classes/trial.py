"""Try a stage, and leave out the flavors that it would harm, so that the others can still migrate."""

from collections.abc import Callable, Collection, Mapping

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.on_cloud import on_cloud
from flavorctl.findings import Finding
from flavorctl.lint.run import host_findings
from flavorctl.migrate import proof
from flavorctl.migrate.refusals import shift_lines
from flavorctl.migrate.stage import StageProgress
from flavorctl.migrate.to_classes.pins import hosts_by_class
from flavorctl.model import Cloud


def without_harm(
    start: StageProgress, base: Cloud, attempt: Callable[[Mapping[str, str]], StageProgress]
) -> StageProgress:
    """`attempt` makes the stage's edits. It is given the flavors to leave out, each with the reason.

    Harm that no flavor can be blamed for stays in the result, and the checks of the whole stage then refuse it.
    """
    left_out: dict[str, str] = {}
    while True:
        progress = attempt(left_out)
        if not progress.changes:
            return progress
        old, new = start.catalog, progress.catalog
        changed = {
            name
            for name, declared in new.flavors.items()
            if (declared.flavor, declared.node_classes) != (old.flavors[name].flavor, old.flavors[name].node_classes)
        }
        harmed = _with_other_hosts(old, new, base, changed) or _with_new_errors(old, new, base, changed)
        if harmed.keys() <= left_out.keys():
            return progress
        left_out |= harmed


def _with_other_hosts(old: Catalog, new: Catalog, base: Cloud, changed: Collection[str]) -> dict[str, str]:
    shifts = proof.shifts(old, new, proof.with_flavors_of_servers(base))
    if own := [shift for shift in shifts if shift.flavor in changed]:
        return {shift.flavor: shift_lines([shift._replace(flavor="as a class, the flavor")])[0] for shift in own}
    # A class's metadata or trait can change the hosts of a flavor that is not its own.
    members = hosts_by_class(new, desired_cloud(new, base)) if shifts else {}
    blamed = {
        name: f"with the class {name}, {shift_lines([shift])[0]}"
        for shift in reversed(shifts)
        for name, hosts in members.items()
        if hosts & (shift.gained | shift.lost)
    }
    return {flavor: blamed[name] for flavor in changed for name in new.flavors[flavor].node_classes if name in blamed}


def _with_new_errors(old: Catalog, new: Catalog, base: Cloud, changed: Collection[str]) -> dict[str, str]:
    """An error about hosts stops apply. A class can bring one, as when an `ignore` entry names the old key."""
    existing = base if proof.was_read(base) else None

    def errors(catalog: Catalog) -> list[Finding]:
        findings = host_findings(on_cloud(existing, catalog), existing)
        return [found for found in findings if found.severity == "error"]

    found_after = errors(new)
    known = {(found.rule, found.subject) for found in errors(old)} if found_after else set()
    harmed: dict[str, str] = {}
    for found in (found for found in found_after if (found.rule, found.subject) not in known):
        kind, subject = found.subject or ("", "")
        node_class = new.aggregates[subject].node_class if kind == "aggregate" and subject in new.aggregates else None
        for name in changed:
            is_named = name in found.flavors or (kind, subject) == ("flavor", name)
            if is_named or (node_class in new.flavors[name].node_classes and not found.flavors):
                harmed.setdefault(name, f"a class would bring a lint error: {found.message} [{found.rule}]")
    return harmed
