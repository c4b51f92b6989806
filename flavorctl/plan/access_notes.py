"""Say in a plan why projects gain or lose a grant, and who can still land on a reserved class once it is applied."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import cache
from typing import NamedTuple

from flavorctl.access import ReservedClassAccess
from flavorctl.catalog import dates
from flavorctl.catalog.declared import Catalog, ProjectRef
from flavorctl.catalog.projects import ProjectDirectory, current
from flavorctl.errors import RefusedError
from flavorctl.model import Cloud
from flavorctl.nova.metadata import listed_projects
from flavorctl.phrases import listing
from flavorctl.plan.changes import AggregateChange, Change, FlavorChange
from flavorctl.plan.values import Plan

_MOST_NAMES = 20
"""The change's own lines show every project, so a note need not run to thousands."""


class _AccessChange(NamedTuple):
    """The entries of a flavor or node class, and the ids of its projects at each end of a change."""

    refs: tuple[ProjectRef, ...]
    before: frozenset[str]
    after: frozenset[str]


class ProjectEntryChanges:
    """Tells what rules and `until` do to a plan. Flavors that have the same entries and grants are judged once."""

    def __init__(self, catalog: Catalog, directory: ProjectDirectory) -> None:
        self._catalog, self._directory = catalog, directory
        self._last_days = cache(directory.last_days)
        self._shared_notes = cache(lambda access: tuple(self._write_notes(access)))

    def notes(self, change: Change) -> tuple[str, ...]:
        access = self._access_change(change)
        return self._shared_notes(access) if access else ()

    def valid_until(self, changes: Iterable[Change]) -> str | None:
        """The first of the last days of the grants that the changes make. A replace makes all of its grants again."""
        made = {
            (access.refs, access.after - access.before if change.action == "update" else access.after)
            for change in changes
            if (access := self._access_change(change))
        }
        days = (day for refs, granted in made for project, day in self._last_days(refs).items() if project in granted)
        return min(map(date.isoformat, days), default=None)

    def _access_change(self, change: Change) -> _AccessChange | None:
        """None unless the object has an entry that is more than a project's name, and apply sets its projects."""
        if isinstance(change, FlavorChange) and (flavor := self._catalog.flavors.get(change.name)):
            refs = flavor.projects if flavor.manage_projects else ()
            ends = (frozenset(state.projects if state else ()) for state in (change.before, change.after))
        elif isinstance(change, AggregateChange) and (aggregate := self._catalog.aggregates.get(change.name)):
            refs = aggregate.projects
            ends = (listed_projects(state.metadata.items() if state else ()) for state in (change.before, change.after))
        else:
            return None
        is_plain = not any(ref.until or ref.optional or self._directory.is_rule(ref) for ref in refs)
        return None if is_plain else _AccessChange(refs, *ends)

    def _write_notes(self, access: _AccessChange) -> Iterator[str]:
        directory, last_days = self._directory, self._last_days(access.refs)
        rules = [ref for ref in current(access.refs) if directory.is_rule(ref)]
        gained, lost = access.after - access.before, access.before - access.after
        unexplained = gained - directory.ids(ref for ref in access.refs if not directory.is_rule(ref))
        for rule in rules:
            # Where no cloud is read, a rule's label stands for its projects, and the change shows that already.
            if taken := (unexplained & directory.taken_by(rule)) - {rule.label}:
                yield f"its rule {rule.label} newly takes {self._names(taken)}"
                unexplained -= taken
        by_last_day: dict[date, list[str]] = {}
        for project in last_days.keys() & (gained | lost):
            by_last_day.setdefault(last_days[project], []).append(project)
        for day, projects in sorted(by_last_day.items()):
            yield f"the grant to {self._names(projects)} {'ended' if dates.has_passed(day) else 'ends'} on {day}"
        if rules and (dropped := lost - last_days.keys()):
            yield f"it drops {self._names(dropped)}, which no rule or other entry takes now"
        if lost and not access.after:
            yield "no entry takes a project now, so it stays closed to every project"

    def _names(self, projects: Iterable[str]) -> str:
        return listing(map(self._directory.label, projects), _MOST_NAMES)


def refuse_ended_grants(plan: Plan) -> None:
    if plan.valid_until and plan.valid_until < dates.today().isoformat():
        message = f"nothing was applied, because the plan would make a grant that ended on {plan.valid_until}"
        raise RefusedError(message, "make a new plan")


def outside_flavor_notes(
    outside_flavors: Mapping[str, Sequence[str]], desired: Cloud, directory: ProjectDirectory
) -> Iterator[str]:
    """Name the flavors outside the catalog that reach each reserved class, and say who may use them."""
    for node_class, names in outside_flavors.items():
        flavors = [desired.flavors[name] for name in names]
        granted = {directory.label(project) for flavor in flavors for project in flavor.projects}
        users = f"granted to {listing(granted)}" if granted else "for admins only"
        if any(flavor.public for flavor in flavors):
            users = "public"
        yield (
            f"the reserved class {node_class} is reached by {listing(names)} ({users}), outside the catalog; "
            "`plan --check` fails until each is in the catalog, pruned, or named under `unmanaged`"
        )


def revoked_grant_notes(
    change: Change, existing: Cloud, access: ReservedClassAccess, directory: ProjectDirectory
) -> Iterator[str]:
    """For each grant that a change revokes, name the flavors that still take the project to that flavor's class."""
    if not isinstance(change, FlavorChange) or change.before is None:
        return
    revoked = set(change.before.projects).difference(change.after.projects if change.after else ())
    for project in sorted(revoked):
        for node_class in access.classes_reached(existing.flavors[change.name], project):
            if names := access.flavors_by_class(project).get(node_class):
                yield f"{directory.label(project)} can still land on the class {node_class} with {listing(names)}"
