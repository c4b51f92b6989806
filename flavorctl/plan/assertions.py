"""Judge the assertions that a saved plan or an apply record holds. With a catalog at hand, lint judges them."""

from collections.abc import Sequence

from flavorctl.access.assertions import Assertion, AssertionFailure, AssertionJudge
from flavorctl.errors import RefusedError
from flavorctl.model import Cloud
from flavorctl.plan.assumptions import with_class_hardware
from flavorctl.plan.changed_cloud import with_changes
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.values import Plan

_MAX_REASONS = 20


def asserted_projects(declarations: Declarations | None) -> list[str]:
    """The names and ids to look up one by one, if Keystone cuts its list of projects short."""
    assertions = declarations.assertions if declarations else ()
    refs = (ref for each in assertions for ref in (*each.only, each.project) if ref)
    return [hint for ref in refs if (hint := ref.id or ref.name)]


def refuse_broken_assertions(plan: Plan, cloud: Cloud) -> None:
    """Refuse the plan unless each of its assertions would hold once its changes are made to this cloud."""
    declarations = plan.declarations
    if not (declarations and declarations.assertions):
        return
    after = with_changes(cloud, plan.changes)
    if plan.undoes:
        refuse_undo_that_breaks_assertions(declarations, cloud, declarations, after)
        return
    judge = assertion_judge(declarations, after)
    failures = [(each, failure) for each in declarations.assertions for failure in _failures(judge, each)]
    if any(failure.empty_classes for _, failure in failures):
        # Lint lets a class wait for its hosts. That stops the plan only if it takes a flavor's last hosts away itself.
        now = assertion_judge(declarations, cloud)
        failures = [
            (each, failure)
            for each, failure in failures
            if not (failure.empty_classes and (each.node_class or _is_among(failure, _failures(now, each))))
        ]
    _refuse_if_any("nothing was applied, because an assertion would not hold", failures, "make a new plan")


def refuse_undo_that_breaks_assertions(
    applied: Declarations, existing: Cloud, restored: Declarations, desired: Cloud
) -> list[str]:
    """Refuse an undo that adds a failure. Return a note on each assertion that fails and does not stop the undo.

    An apply that stopped halfway may have left an assertion unmet, and that must not keep it from being undone. And an
    assertion about a class, flavor or zone that the undo removes came with that apply, so it goes with it.
    """
    if not applied.assertions:
        return []
    now, after = assertion_judge(applied, existing), assertion_judge(restored, desired)
    added, notes = [], []
    for assertion in applied.assertions:
        if not (failures := _failures(after, assertion)):
            continue
        if failures[0].kind == "matches_nothing":
            notes.append(f"the assertion at {assertion.source} is set aside: after this undo, {failures[0].message}")
            continue
        present = _failures(now, assertion)
        added += [(assertion, failure) for failure in failures if not _is_among(failure, present)]
        notes.append(f"the assertion at {assertion.source} fails with or without this undo: {failures[0].message}")
    fix = "revert the catalog, with its assertions, and apply that"
    _refuse_if_any("nothing can be undone, because that would break an assertion of the applied catalog", added, fix)
    return notes


def assertion_judge(declarations: Declarations, cloud: Cloud) -> AssertionJudge:
    cloud = with_class_hardware(declarations, cloud)
    classes, of_flavors = declarations.node_classes, declarations.flavor_classes
    return AssertionJudge(cloud, declarations.scheduler, classes, declarations.retired, of_flavors)


def _failures(judge: AssertionJudge, assertion: Assertion) -> list[AssertionFailure]:
    return [missing] if (missing := judge.missing_project(assertion)) else judge.failures(assertion)


def _is_among(failure: AssertionFailure, present: Sequence[AssertionFailure]) -> bool:
    """Tell whether the cloud has this failure already, for all of the same flavors, projects and hosts."""
    if not failure.ways:
        return any(each.flavor in (None, failure.flavor) and not each.ways for each in present)
    return all(
        any(
            old.flavor.name == way.flavor.name and old.projects >= way.projects and old.hosts >= way.hosts
            for each in present
            for old in each.ways
        )
        for way in failure.ways
    )


def _refuse_if_any(headline: str, failures: Sequence[tuple[Assertion, AssertionFailure]], fix: str) -> None:
    if failures:
        lines = [f"{assertion.source}: {failure.message}" for assertion, failure in failures[:_MAX_REASONS]]
        more = [f"and {len(failures) - _MAX_REASONS:,} more"] * (len(failures) > _MAX_REASONS)
        raise RefusedError("\n".join([headline, *lines, *more]), fix)
