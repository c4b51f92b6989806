"""Make a plan from a catalog and the state of a cloud."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.pinning import GIVEN_TRAIT_KEY, TENANT_KEY
from flavorctl.catalog.projects import Directory
from flavorctl.errors import RefusedError
from flavorctl.findings import Finding, Problem
from flavorctl.model import Cloud, Server
from flavorctl.plan import guards
from flavorctl.plan.assumptions import both_ends
from flavorctl.plan.declarations import Declarations, declarations_of
from flavorctl.plan.diff import diff, steps_of
from flavorctl.plan.effect import changes_hosts, concerned_flavors, placement_effect
from flavorctl.plan.order import order_steps
from flavorctl.plan.preflight import ZONE_KNOT, preflight
from flavorctl.plan.resizing import resize_notes
from flavorctl.plan.stranding import stranding_guards
from flavorctl.plan.unfinished import Unfinished, resume
from flavorctl.plan.values import Change, Effect, Guard, Plan, State, Step


def build_plan(
    catalog: Catalog,
    existing: Cloud,
    *,
    prune: bool = False,
    allowed: Iterable[str] = (),
    unfinished: Unfinished | None = None,
    list_servers: Callable[[], tuple[Server, ...]] | None = None,
) -> tuple[Plan, list[Finding]]:
    """The plan, and what would make it fail. `list_servers` is called only if a change needs them."""
    declarations, resumed = declarations_of(catalog), resume(catalog, existing, unfinished)
    desired = desired_cloud(catalog, resumed.cloud, prune=prune)
    changes = diff(existing, desired, declarations.foreign_members)
    if not (catalog.flavors or catalog.aggregates) and any(change.action == "delete" for change in changes):
        raise RefusedError(f"{catalog.root} has no flavors and no aggregates, and an empty catalog prunes nothing")
    if existing.servers is None and list_servers and guards.needs_servers(changes):
        existing = replace(existing, servers=list_servers())
    changes = [replace(c, notes=_notes(c, resumed.flavors)) for c in guards.with_server_counts(changes, existing)]
    ordering = order_steps(steps_of(changes, existing, desired), declarations, existing, desired)
    placement, harms = _placement(declarations, changes, existing, desired)
    plan = Plan(
        existing.auth_url,
        existing.region,
        catalog.release.number,
        changes=tuple(changes),
        stages=_with_trait_notes_dropped_last(ordering.stages),
        placement=tuple(placement),
        guards=(*guards.change_guards(changes, existing), *harms, *guards.gap_guards(ordering.gaps)),
        allowed=frozenset(allowed),
        notes=(*guards.unchecked(changes, existing), *resumed.notes, *resize_notes(existing, desired)),
        unmanaged={
            "flavors": tuple(sorted(desired.flavors.keys() - catalog.flavors.keys())),
            "aggregates": tuple(sorted(desired.aggregates.keys() - catalog.aggregates.keys())),
        },
        unmanaged_keys={"extra_specs": catalog.unmanaged.extra_specs, "metadata": catalog.unmanaged.metadata},
        project_names=_project_names(changes, existing),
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


def _placement(
    declarations: Declarations, changes: Sequence[Change], existing: Cloud, desired: Cloud
) -> tuple[list[Effect], list[Guard]]:
    names = concerned_flavors(changes, existing, desired)
    if not (names or changes_hosts(changes)):
        return [], []
    before, after = both_ends(declarations, existing, desired)
    effects, harms = placement_effect(declarations, names, before, after)
    if changes_hosts(changes) and existing.servers:
        harms += stranding_guards(before, after, declarations.scheduler)
    return effects, harms


def _notes(change: Change, resumed: frozenset[str]) -> tuple[str, ...]:
    notes = []
    after = change.after or {}
    if change.kind == "flavor" and change.name in resumed:
        notes.append("finishes a replace that was cut short")
    if change.action == "replace":
        notes.append(f"Nova cannot change this in place: the {change.kind} is gone from its delete until it is rebuilt")
    if change.action in ("create", "replace") and after.get("public") and after.get("extra_specs"):
        notes.append("public for one request before it has its extra specs")
    if change.after and _pins_projects(change.before or {}) and not _pins_projects(after):
        notes.append("no longer keeps its hosts for the pinned projects")
    return tuple(notes)


def _pins_projects(state: State) -> bool:
    return any(key.startswith(TENANT_KEY) for key in state.get("metadata", ()))


def _project_names(changes: Sequence[Change], cloud: Cloud) -> dict[str, str]:
    ids = {change.name for change in changes if change.kind in ("quota", "limit")}
    for state in (state for change in changes for state in (change.before, change.after) if state):
        ids.update(state.get("projects", ()), state.get("metadata", {}).values())
    directory = Directory(cloud.projects)
    return {project: directory.label(project) for project in sorted(ids & cloud.projects.keys())}
