"""Judge the assertions on the cloud as it is, and report each once although lint judges it too."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from flavorctl.catalog.declared import Catalog
from flavorctl.check.current_cloud import APPLY_REPAIRS_IT, CurrentCloud
from flavorctl.findings import Finding, Location
from flavorctl.lint.assertions import findings_on
from flavorctl.lint.consequences import traced
from flavorctl.model import Node
from flavorctl.rules.assertions import ASSERTION_ERRORS


def with_assertions_as_they_are(current: CurrentCloud, of_lint: Sequence[Finding]) -> Iterator[Finding]:
    """Yield lint's findings. Where an assertion fails now, that failure replaces the one after apply."""
    catalog = current.catalog

    def judged_now(each: Catalog) -> list[Finding]:
        # That a flavor has no host after apply does not explain a failure now. A typo in the assertion does.
        return [replace(found, follows_from=()) for found in findings_on(each, current.cloud, _joining(current))]

    of_now = traced(catalog, current.existing, judged_now(catalog), judged_now)
    now = [found for found in of_now if found.rule in ASSERTION_ERRORS]
    failing_now = {_assertion_at(catalog, found.location) for found in now}
    failing_later = {_assertion_at(catalog, found.location) for found in of_lint if found.rule in ASSERTION_ERRORS}
    for found in now:
        is_lasting = _assertion_at(catalog, found.location) in failing_later
        yield found if is_lasting else replace(found, suggestion=APPLY_REPAIRS_IT)
    for found in of_lint:
        if found.rule not in ASSERTION_ERRORS:
            yield found
        elif _assertion_at(catalog, found.location) not in failing_now:
            yield replace(found, message=f"this holds now, and would fail after apply: {found.message}")


def _joining(current: CurrentCloud) -> dict[str, list[Node]]:
    """A host that has dropped out of its aggregate is open to others, unless it is kept disabled until the apply."""
    enabled = {node.root.name: node for node in current.cloud.nodes if node.takes_requests}
    joining = {}
    for name, nodes in current.members_after_apply.items():
        missing = {node.root.name for node in nodes} - {node.root.name for node in current.members[name]}
        joining[name] = [enabled[each] for each in sorted(missing & enabled.keys())]
    return joining


def _assertion_at(catalog: Catalog, where: Location) -> Location:
    """Return the place of the assertion that a finding is in. Two failures may point at different fields of one."""
    starts = (each.item.location for each in catalog.assertions if each.item.location.file == where.file)
    return max((start for start in starts if start[1:3] <= where[1:3]), default=where)
