"""Make a plan from a catalog and the state of a cloud."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.pinning import GIVEN_TRAIT_KEY
from flavorctl.catalog.projects import Directory
from flavorctl.errors import RefusedError
from flavorctl.findings import Finding, Problem
from flavorctl.model import Cloud
from flavorctl.nova.resizing import resize_notes
from flavorctl.plan.access import ReservedClasses
from flavorctl.plan.declarations import declarations_of
from flavorctl.plan.diff import diff, steps_of
from flavorctl.plan.effect import changes_hosts
from flavorctl.plan.guards import flags
from flavorctl.plan.judging import judge
from flavorctl.plan.ordering.stages import order_steps
from flavorctl.plan.preflight import preflight
from flavorctl.plan.unfinished import Unfinished, resume
from flavorctl.plan.values import Change, Effect, Plan, Step
from flavorctl.rules.changes import ZONE_KNOT


def build_plan(
    catalog: Catalog,
    existing: Cloud,
    *,
    prune: bool = False,
    allowed: Iterable[str] = (),
    unfinished: Unfinished | None = None,
    with_servers: Callable[[Cloud, bool], Cloud] | None = None,
) -> tuple[Plan, list[Finding]]:
    """The plan, and what would make it fail. `with_servers` reads those, and is called only if a change needs them."""
    declarations, resumed = declarations_of(catalog), resume(catalog, existing, unfinished, prune)
    # The apply that began a replace has judged whether that flavor may be public.
    declarations = replace(declarations, said_public=declarations.said_public | resumed.flavors)
    desired = desired_cloud(catalog, resumed.cloud, prune=prune)
    changes = diff(existing, desired, declarations.foreign_members)
    if not (catalog.flavors or catalog.aggregates) and any(change.action == "delete" for change in changes):
        raise RefusedError(f"{catalog.root} has no flavors and no aggregates, and an empty catalog prunes nothing")
    if existing.servers is None and with_servers and flags.needs_servers(changes):
        # Server groups are needed only to tell whether a change of hosts strands a server.
        existing = with_servers(existing, changes_hosts(changes))
    reserved = ReservedClasses(catalog, desired)
    changes = [
        replace(change, notes=(*_notes(change, resumed.flavors), *reserved.remaining_ways(change, existing)))
        for change in flags.with_server_counts(changes, existing)
    ]
    ordering = order_steps(steps_of(changes, existing, desired), declarations, existing, desired)
    judgement = judge(declarations, changes, existing, desired)
    outside_flavors = reserved.outside_flavors()
    plan = Plan(
        existing.auth_url,
        existing.region,
        catalog.release.number,
        changes=tuple(changes),
        stages=_with_trait_notes_dropped_last(ordering.stages),
        placement=judgement.placement,
        guards=(*judgement.guards, *flags.gap_guards(ordering.gaps)),
        allowed=frozenset(allowed),
        notes=(
            *flags.unchecked(changes, existing),
            *resumed.notes,
            *resize_notes(existing, desired),
            *reserved.outside_notes(outside_flavors),
        ),
        unmanaged={
            "flavors": tuple(sorted(desired.flavors.keys() - catalog.flavors.keys())),
            "aggregates": tuple(sorted(desired.aggregates.keys() - catalog.aggregates.keys())),
        },
        unmanaged_keys={"extra_specs": catalog.unmanaged.extra_specs, "metadata": catalog.unmanaged.metadata},
        project_names=_project_names(changes, judgement.placement, existing),
        settled_replaces=resumed.settled,
        catalog=str(catalog.root),
        declarations=declarations,
        outside_flavors=outside_flavors,
    )
    # A flavor that a replace has deleted is judged by what it was to become.
    judged = diff(resumed.cloud, desired) if resumed.flavors else changes
    return plan, [*preflight(catalog, judged, existing, desired), *_knots(catalog, ordering.knots)]


def _with_trait_notes_dropped_last(stages: Sequence[Sequence[Step]]) -> tuple[tuple[Step, ...], ...]:
    """The note of a given trait outlives the trait, so that a rerun after a failure still knows to take it off."""
    earlier: list[list[Step]] = []
    last: list[Step] = []
    for stage in stages:
        earlier.append([])
        for step in stage:
            values = step.values if step.op == "set_metadata" else {}
            notes = {key: None for key, value in values.items() if value is None and key.startswith(GIVEN_TRAIT_KEY)}
            if not notes:
                earlier[-1].append(step)
                continue
            last.append(replace(step, values=notes))
            if rest := {key: value for key, value in values.items() if key not in notes}:
                earlier[-1].append(replace(step, values=rest))
    return tuple(tuple(stage) for stage in (*earlier, last) if stage)


def _knots(catalog: Catalog, knots: Mapping[str, str]) -> Iterator[Finding]:
    for name, why in sorted(knots.items()):
        message = f"Nova refuses this change in any order, as {why}"
        yield catalog.aggregates[name].finding(Problem(ZONE_KNOT, message))


def _notes(change: Change, resumed: frozenset[str]) -> tuple[str, ...]:
    notes = []
    after = change.after or {}
    if change.kind == "flavor" and change.name in resumed:
        notes.append("finishes a replace that was cut short")
    if change.action == "replace":
        notes.append(f"Nova cannot change this in place: the {change.kind} is gone from its delete until it is rebuilt")
    if change.action in ("create", "replace") and after.get("public") and after.get("extra_specs"):
        notes.append("public for one request before it has its extra specs")
    return tuple(notes)


def _project_names(changes: Sequence[Change], placement: Sequence[Effect], cloud: Cloud) -> dict[str, str]:
    ids = {change.name for change in changes if change.kind in ("quota", "limit")}
    for state in (state for change in changes for state in (change.before, change.after) if state):
        ids.update(state.get("projects", ()), state.get("metadata", {}).values())
    ids.update(project for effect in placement for project in effect.opened_to)
    directory = Directory(cloud.projects)
    return {project: directory.label(project) for project in sorted(ids & cloud.projects.keys())}
