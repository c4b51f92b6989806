"""Find the assertions about what only the rest of the catalog creates. Every other assertion binds a partial apply."""

from collections.abc import Iterator, Sequence

from flavorctl.access.assertions import assertion_of
from flavorctl.catalog.declared import BootAssertion, Catalog, ClassAssertion
from flavorctl.model import Cloud
from flavorctl.phrases import listing
from flavorctl.plan.assertions import assertion_judge
from flavorctl.plan.declarations import declarations_of


def assertions_that_wait(
    part: Catalog, existing: Cloud, partial: Cloud, whole: Catalog, full: Cloud
) -> list[ClassAssertion | BootAssertion]:
    """Their flavor, zone or class's hosts exist neither now nor after the part, and they hold after a full apply."""
    if not whole.assertions:
        return []
    of_part = declarations_of(part)
    now, between = assertion_judge(of_part, existing), assertion_judge(of_part, partial)
    at_the_end = assertion_judge(declarations_of(whole), full)

    def waits(declared: ClassAssertion | BootAssertion) -> bool:
        assertion = assertion_of(declared)
        kinds = ({failure.kind for failure in judge.failures(assertion)} for judge in (between, now))
        lacks_its_object = all(found == {"matches_nothing"} for found in kinds)
        return lacks_its_object and not (at_the_end.missing_project(assertion) or at_the_end.failures(assertion))

    return list(filter(waits, whole.assertions))


def notes_on_waiting(waiting: Sequence[ClassAssertion | BootAssertion]) -> Iterator[str]:
    if waiting:
        places = listing((assertion_of(declared).source for declared in waiting), 8)
        yield f"--only sets aside the assertions about what it does not create yet: {places}"
