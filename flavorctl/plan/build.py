"""Make a plan from a catalog and the state of a cloud."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from flavorctl.access import ReservedClassAccess
from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import Prune, desired_cloud
from flavorctl.catalog.other_services import owning_service
from flavorctl.catalog.pinning import GIVEN_TRAIT_KEY
from flavorctl.catalog.projects import ProjectDirectory, flavors_for_nobody
from flavorctl.errors import RefusedError
from flavorctl.findings import Finding, Problem
from flavorctl.hostlist import compress_hosts
from flavorctl.model import Cloud
from flavorctl.nova.releases import Release
from flavorctl.nova.resizing import resize_notes
from flavorctl.plan.access_notes import ProjectEntryChanges, outside_flavor_notes, revoked_grant_notes
from flavorctl.plan.assumptions import likely_configs
from flavorctl.plan.changes import AggregateChange, Change, FlavorChange
from flavorctl.plan.declarations import Declarations, declarations_of
from flavorctl.plan.diff import diff, steps_of
from flavorctl.plan.effect import changes_hosts
from flavorctl.plan.guards import needs_servers, unchecked_server_notes, with_server_counts
from flavorctl.plan.judging import judge, judge_gaps
from flavorctl.plan.ordering import order_steps
from flavorctl.plan.people.build import people_concerned, revoked_grants
from flavorctl.plan.people.values import People
from flavorctl.plan.preflight import preflight
from flavorctl.plan.renames import rename_notes
from flavorctl.plan.steps import SetMetadata, Step
from flavorctl.plan.unfinished import Resumed, Unfinished, resume
from flavorctl.plan.values import Effect, Plan
from flavorctl.rules.changes import ZONE_CYCLE

ServerReader = Callable[[Cloud, bool], Cloud]
"""Returns the cloud with its servers, and if the second argument is true, with what is needed to judge their moves."""


class _ComparedCloud(NamedTuple):
    """The changes between a catalog and a cloud, and what they are judged with."""

    changes: list[Change]
    declarations: Declarations
    existing: Cloud
    desired: Cloud
    resumed: Resumed
    access: ReservedClassAccess
    valid_until: str | None


def build_plan(
    catalog: Catalog,
    existing: Cloud,
    *,
    prune: Prune = False,
    allowed: Iterable[str] = (),
    unfinished: Unfinished | None = None,
    with_servers: ServerReader | None = None,
) -> tuple[Plan, list[Finding]]:
    """Return the plan, and findings for whatever would make it fail.

    `with_servers` reads the cloud's servers. It is called only if a change needs them.
    """
    compared = _compare(catalog, existing, prune, unfinished, with_servers)
    plan, zone_cycles = plan_changes(
        compared.changes, compared.declarations, catalog.release, compared.existing, compared.desired, compared.resumed
    )
    plan = replace(_with_catalog_facts(plan, catalog, compared), allowed=frozenset(allowed))
    return plan, [*_preflight(catalog, compared), *_zone_cycle_findings(catalog, zone_cycles)]


def list_changes(
    catalog: Catalog, existing: Cloud, unfinished: Unfinished, with_servers: ServerReader
) -> tuple[Plan, list[Finding]]:
    """Return a plan that cannot be applied: it has no steps, effects or guards, which are most of the work."""
    compared = _compare(catalog, existing, False, unfinished, with_servers)
    changes = _described(compared.changes, compared.existing, compared.resumed)
    plan = Plan(
        existing.auth_url,
        existing.region,
        catalog.release.number,
        changes,
        people=People(access=tuple(revoked_grants(changes, existing))),
        project_names=_project_names(changes, (), existing),
        settled_replaces=compared.resumed.settled,
    )
    return _with_catalog_facts(plan, catalog, compared), _preflight(catalog, compared)


def _compare(
    catalog: Catalog, existing: Cloud, prune: Prune, unfinished: Unfinished | None, with_servers: ServerReader | None
) -> _ComparedCloud:
    declarations, resumed = declarations_of(catalog), resume(catalog, existing, unfinished, prune)
    desired = desired_cloud(catalog, resumed.cloud, prune=prune)
    declarations = replace(
        declarations,
        # The apply that began a replace has judged whether that flavor may be public.
        said_public=declarations.said_public | resumed.flavors,
        for_nobody=flavors_for_nobody(catalog, desired),
    )
    changes = diff(existing, desired, declarations.foreign_members)
    if not (catalog.flavors or catalog.aggregates) and any(change.action == "delete" for change in changes):
        raise RefusedError(f"{catalog.root} has no flavors and no aggregates, and an empty catalog prunes nothing")
    existing = with_needed_servers(existing, changes, with_servers)
    access = ReservedClassAccess(catalog, desired, likely_configs(catalog.scheduler, desired)[0])
    directory = ProjectDirectory(desired.projects)
    entries = ProjectEntryChanges(catalog, directory)

    def with_notes(change: Change) -> Change:
        notes = (
            *rename_notes(change, catalog, existing),
            *entries.notes(change),
            *_selector_notes(change, catalog),
            *revoked_grant_notes(change, existing, access, directory),
        )
        return msgspec.structs.replace(change, notes=notes)

    changes = list(map(with_notes, changes))
    return _ComparedCloud(changes, declarations, existing, desired, resumed, access, entries.valid_until(changes))


def _with_catalog_facts(plan: Plan, catalog: Catalog, compared: _ComparedCloud) -> Plan:
    desired, outside_flavors = compared.desired, compared.access.outside_flavors()
    return replace(
        plan,
        notes=(*plan.notes, *outside_flavor_notes(outside_flavors, desired, ProjectDirectory(desired.projects))),
        unmanaged={
            "flavors": tuple(sorted(desired.flavors.keys() - catalog.flavors.keys() - catalog.new_names.keys())),
            "aggregates": tuple(sorted(desired.aggregates.keys() - catalog.aggregates.keys())),
        },
        unmanaged_keys={"extra_specs": catalog.unmanaged.extra_specs, "metadata": catalog.unmanaged.metadata},
        catalog=str(catalog.root),
        outside_flavors=outside_flavors,
        valid_until=compared.valid_until,
    )


def _preflight(catalog: Catalog, compared: _ComparedCloud) -> list[Finding]:
    """A flavor that a replace has deleted is judged by what it was to become."""
    changes = diff(compared.resumed.cloud, compared.desired) if compared.resumed.flavors else compared.changes
    return preflight(catalog, changes, compared.existing, compared.desired)


def with_needed_servers(existing: Cloud, changes: Sequence[Change], with_servers: ServerReader | None) -> Cloud:
    if existing.servers is None and with_servers and needs_servers(changes):
        # Server groups are needed only to tell whether a change of hosts strands a server.
        return with_servers(existing, changes_hosts(changes))
    return existing


def plan_changes(
    changes: Sequence[Change],
    declarations: Declarations,
    release: Release,
    existing: Cloud,
    desired: Cloud,
    resumed: Resumed,
) -> tuple[Plan, Mapping[str, str]]:
    """Order and judge the changes between two clouds. This needs no catalog.

    Return the plan, and the aggregates whose change Nova refuses in any order, each with the reason.
    """
    changes = _described(changes, existing, resumed)
    stages, gaps, zone_cycles = order_steps(steps_of(changes, existing, desired), declarations, existing, desired)
    judgement = judge(declarations, changes, existing, desired)
    plan = Plan(
        existing.auth_url,
        existing.region,
        release.number,
        changes=changes,
        stages=_with_trait_records_deleted_last(stages),
        placement=judgement.placement,
        guards=(*judgement.guards, *judge_gaps(gaps, declarations, changes, desired)),
        notes=(
            *unchecked_server_notes(changes, existing),
            *resumed.notes,
            *resize_notes(existing, desired, {name for name, each in existing.flavors.items() if owning_service(each)}),
        ),
        project_names=_project_names(changes, judgement.placement, existing),
        settled_replaces=resumed.settled,
        declarations=declarations,
        people=people_concerned(declarations, changes, existing, desired),
    )
    return plan, zone_cycles


def _described(changes: Sequence[Change], existing: Cloud, resumed: Resumed) -> tuple[Change, ...]:
    """Return the changes with their counts of servers, and with the notes that need no catalog."""
    return tuple(
        msgspec.structs.replace(change, notes=(*_notes(change, resumed.flavors), *change.notes))
        for change in with_server_counts(changes, existing)
    )


def _with_trait_records_deleted_last(stages: Sequence[Sequence[Step]]) -> tuple[tuple[Step, ...], ...]:
    """An aggregate's metadata records each trait that flavorctl gave its hosts.

    Such a key is deleted only after the trait is removed, so that a rerun after a failure still knows to remove it.
    """
    earlier: list[list[Step]] = []
    last: list[Step] = []
    for stage in stages:
        earlier.append([])
        for step in stage:
            values = step.values if isinstance(step, SetMetadata) else {}
            keys = [key for key, value in values.items() if value is None and key.startswith(GIVEN_TRAIT_KEY)]
            if not keys:
                earlier[-1].append(step)
                continue
            last.append(SetMetadata(step.name, dict.fromkeys(keys)))
            if rest := {key: value for key, value in values.items() if key not in keys}:
                earlier[-1].append(SetMetadata(step.name, rest))
    return tuple(tuple(stage) for stage in (*earlier, last) if stage)


def _zone_cycle_findings(catalog: Catalog, reasons: Mapping[str, str]) -> Iterator[Finding]:
    for name, why in sorted(reasons.items()):
        message = f"Nova refuses this change in any order, as {why}"
        yield catalog.aggregates[name].finding(Problem(ZONE_CYCLE, message))


def _notes(change: Change, resumed: frozenset[str]) -> tuple[str, ...]:
    notes = []
    if change.kind == "flavor" and change.name in resumed:
        notes.append("finishes a replace that was cut short")
    if change.action == "replace":
        notes.append(f"Nova cannot change this in place: the {change.kind} is gone from its delete until it is rebuilt")
    after = change.after if isinstance(change, FlavorChange) else None
    if change.action in ("create", "replace") and after and after.public and after.extra_specs:
        notes.append("public for one request before it has its extra specs")
    return tuple(notes)


def _selector_notes(change: Change, catalog: Catalog) -> Iterator[str]:
    declared = catalog.aggregates.get(change.name)
    if isinstance(change, AggregateChange) and declared and declared.selector:
        before, after = (frozenset(state.hosts or () if state else ()) for state in (change.before, change.after))
        for verb, hosts in (("newly takes", after - before), ("drops", before - after)):
            if hosts:
                yield f"its selector {verb} {', '.join(compress_hosts(hosts))}"


def _project_names(changes: Sequence[Change], placement: Sequence[Effect], cloud: Cloud) -> dict[str, str]:
    ids = {change.name for change in changes if change.kind in ("quota", "limit")}
    for change in changes:
        if isinstance(change, FlavorChange):
            ids.update(project for state in (change.before, change.after) if state for project in state.projects)
        elif isinstance(change, AggregateChange):
            ids.update(value for state in (change.before, change.after) if state for value in state.metadata.values())
    ids.update(project for effect in placement for project in effect.opened_to)
    directory = ProjectDirectory(cloud.projects)
    return {project: directory.label(project) for project in sorted(ids & cloud.projects.keys())}
