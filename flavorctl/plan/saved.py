"""Save and load plans, and compare a cloud with the states before and after a plan."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from flavorctl import stored
from flavorctl.catalog.declared import matches_any
from flavorctl.catalog.other_services import owning_service
from flavorctl.errors import InputError, RefusedError
from flavorctl.model import Aggregate, Cloud, Flavor
from flavorctl.nova.releases import find_release
from flavorctl.phrases import listing
from flavorctl.plan.changes import (
    AggregateChange,
    Change,
    FlavorChange,
    State,
    change_json,
    differences,
)
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.state import States
from flavorctl.plan.steps import AddHost, CreateFlavor, DeleteFlavor, Grant, Step, step_json
from flavorctl.plan.values import Plan

VERSION = 2
"""Version 1 holds `placement` in place of `declarations`, and is read without a migration."""


def dump_plan(plan: Plan) -> str:
    fields = stored.fields_of(plan)
    fields["changes"] = [change_json(change) for change in plan.changes]
    fields["stages"] = [[step_json(step) for step in stage] for stage in plan.stages]
    fields["guards"] = msgspec.to_builtins(plan.guards)
    fields["approvals"] = msgspec.to_builtins(plan.approvals)
    del fields["placement"]  # it grows with flavors times hosts, and apply works it out again
    del fields["people"]
    return stored.dump("plan", VERSION, fields, indent=1)


def load_plan(path: Path) -> Plan:
    """msgspec checks the type of each field. This also checks that the fields agree with each other."""
    plan = stored.load(path, "plan", VERSION, Plan)
    shown = {(change.kind, change.name) for change in plan.changes}
    if shown != {(step.kind, step.name) for step in plan.steps} or not find_release(plan.release):
        raise InputError(f"{path} is damaged: its steps or its release do not match its changes", "make the plan again")
    broken = inconsistent_entries(plan.changes, plan.declarations)
    broken += [f"{step.kind} {step.name}" for step in plan.steps if _holds_another_flavor(step)]
    if broken:
        raise InputError(f"{path} is damaged: the entry for {broken[0]} is inconsistent", "make the plan again")
    return plan


def inconsistent_entries(changes: Iterable[Change], declarations: Declarations | None) -> list[str]:
    """The changes, classes and flavors of a file whose fields disagree with each other."""
    broken = [f"{change.kind} {change.name}" for change in changes if not _states_fit_action(change)]
    if declarations:
        classes = declarations.node_classes
        broken += [f"class {name}" for name, node_class in classes.items() if node_class.name != name]
        broken += [f"flavor {name}" for name, own in declarations.flavor_classes.items() if set(own) - classes.keys()]
    return broken


def _states_fit_action(change: Change) -> bool:
    if isinstance(change, AggregateChange) and change.action == "delete" and change.before:
        return change.after is None and change.before.hosts is not None
    return (change.before is None, change.after is None) == (change.action == "create", change.action == "delete")


def _holds_another_flavor(step: Step) -> bool:
    return isinstance(step, CreateFlavor | DeleteFlavor) and step.flavor is not None and step.flavor.name != step.name


def refuse_changes_to_other_services(plan: Plan, cloud: Cloud) -> None:
    """An older flavorctl may have saved such a plan, or the service may have marked the object as its own since."""
    foreign = []
    for change in plan.changes:
        if isinstance(change, FlavorChange):
            service = owning_service(Flavor(change.name, vcpus=0, ram=0))
        elif isinstance(change, AggregateChange):
            service = owning_service(cloud.aggregates.get(change.name) or Aggregate(change.name))
        else:
            continue
        if service:
            foreign.append(f"{service}'s {change.kind} {change.name}")
    if foreign:
        raise RefusedError(f"nothing was applied, because the plan would change {listing(foreign)}", "make a new plan")


def changed_since(plan: Plan, cloud: Cloud) -> list[str]:
    """A message for each object that has changed, and for each host or project that a step needs and that is gone.

    Unmanaged keys count only for a replace, which copies them. It also copies the grants to projects that were deleted
    before the plan was made, and apply passes over those.
    """
    states, hosts = States(cloud), cloud.hosts
    messages = [
        message
        for change in plan.changes
        if (message := _mismatch(plan, change, change.before, states, change.action == "replace"))
    ]
    replaced = {change.name for change in plan.changes if (change.action, change.kind) == ("replace", "flavor")}
    replaced.update(plan.settled_replaces.get("flavors", ()))
    for step in plan.steps:
        if isinstance(step, Grant) and step.name in replaced and step.project_id not in plan.project_names:
            continue
        if isinstance(step, AddHost) and step.host not in hosts:
            messages.append(f"host {step.host} is gone")
        elif isinstance(step, Grant) and step.project_id not in cloud.projects:
            messages.append(f"project {step.project_id} is gone")
    return messages


def still_differing(plan: Plan, cloud: Cloud) -> list[str]:
    """A message for each object that does not have its planned state."""
    states = States(cloud)
    return [message for change in plan.changes if (message := _mismatch(plan, change, change.after, states, False))]


def _mismatch(
    plan: Plan, change: Change, expected: State | None, states: States, with_unmanaged_keys: bool
) -> str | None:
    found = states.of(change)
    subject = f"{change.kind} {plan.project_names.get(change.name, change.name)}"
    if found is None or expected is None:
        return None if found is expected else f"{subject} {'is gone' if found is None else 'exists'}"
    fields = [
        f"{d.field} {d.key}" if d.key else d.field
        for d in differences(expected, found)
        if not (d.field == "id" and d.old is None)
        and (with_unmanaged_keys or not matches_any(d.key or "", plan.unmanaged_keys.get(d.field, ())))
    ]
    return f"{subject} differs in {', '.join(fields)}" if fields else None
