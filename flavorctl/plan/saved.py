"""Plans in files, and whether a cloud still is, or has become, what a plan says."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flavorctl import codec
from flavorctl.catalog.declared import matches
from flavorctl.errors import InputError
from flavorctl.model import Cloud
from flavorctl.nova.releases import find_release
from flavorctl.plan.state import States
from flavorctl.plan.values import Change, Kind, Plan, State, Step, differences

VERSION = 2
"""Version 1 holds `placement` in place of `declarations`, and opens as it is."""

_KEYS = Mapping[str, str]
_FIELDS: dict[Kind, dict[str, Any]] = {
    "flavor": dict.fromkeys(("vcpus", "ram", "disk", "ephemeral", "swap"), int)
    | {"id": str | None, "description": str | None, "public": bool, "extra_specs": _KEYS, "projects": frozenset[str]},
    "aggregate": {"availability_zone": str | None, "metadata": _KEYS, "placement_copy": _KEYS, "hosts": frozenset[str]},
}
_OPS: dict[Kind, tuple[str, ...]] = {
    "trait": ("create_trait",),
    "provider": ("set_traits",),
    "flavor": ("create_flavor", "set_description", "set_specs", "unset_spec", "grant", "revoke", "delete_flavor"),
    "aggregate": (
        *("create_aggregate", "set_metadata", "delete_aggregate"),
        *("add_host", "remove_host", "join_copy", "leave_copy"),
    ),
    "registered_limit": ("register_limit",),
    "quota": ("set_quota",),
    "limit": ("set_limits",),
}
_TARGETED = ("add_host", "remove_host", "join_copy", "leave_copy", "set_traits", "unset_spec", "grant", "revoke")


def dump_plan(plan: Plan) -> str:
    """Without the placement, which grows with flavors times hosts, and which apply works out again."""
    return codec.dump("plan", VERSION, plan, without="placement", indent=1)


def load_plan(path: Path) -> Plan:
    plan = codec.load(path, "plan", VERSION, Plan)
    shown = {(change.kind, change.name) for change in plan.changes}
    if shown != {(step.kind, step.name) for step in plan.steps} or not find_release(plan.release):
        raise InputError(f"{path} is damaged: its steps or its release do not match its changes", "make the plan again")
    broken = [f"{change.kind} {change.name}" for change in plan.changes if not _is_whole(change)]
    broken += [f"{step.kind} {step.name}" for step in plan.steps if not _can_run(step)]
    if declarations := plan.declarations:
        classes = declarations.node_classes
        broken += [f"class {name}" for name, node_class in classes.items() if node_class.name != name]
        broken += [f"flavor {name}" for name, own in declarations.flavor_classes.items() if set(own) - classes.keys()]
    if broken:
        raise InputError(f"{path} is damaged: the entry for {broken[0]} is not whole", "make the plan again")
    return plan


def _is_whole(change: Change) -> bool:
    """States are plain JSON to the codec, and what they hold depends on the kind."""
    if (change.before is None, change.after is None) != (change.action == "create", change.action == "delete"):
        return False
    fields = _FIELDS.get(change.kind, {})
    needed = fields.keys() - (() if change.action == "delete" else ("hosts",))  # members may be someone else's job
    for state in (state for state in (change.before, change.after) if state is not None):
        try:
            for name, value in state.items():
                codec.decode(fields.get(name, bool if change.kind == "provider" else int | None), value)
        except (TypeError, ValueError):
            return False
        if needed - state.keys():
            return False
    return True


def _can_run(step: Step) -> bool:
    return (
        step.op in _OPS[step.kind]
        and (step.target is not None or step.op not in _TARGETED)
        and (step.flavor.name == step.name if step.flavor else step.op != "create_flavor")
        and ("default" in step.limits or step.op != "register_limit")
    )


def changed_since(plan: Plan, cloud: Cloud) -> list[str]:
    """What no longer is as the plan found it. A replace copies unmanaged keys, so for it they count too."""
    states = States(cloud)
    return [
        message
        for change in plan.changes
        if (message := _mismatch(plan, change, change.before, states, change.action == "replace"))
    ]


def still_differing(plan: Plan, cloud: Cloud) -> list[str]:
    """What is not yet as the plan wants it."""
    states = States(cloud)
    return [message for change in plan.changes if (message := _mismatch(plan, change, change.after, states, False))]


def _mismatch(plan: Plan, change: Change, expected: State | None, states: States, all_keys: bool) -> str | None:
    found = states.of(change.kind, change.name, list(expected or change.before or change.after or ()))
    subject = f"{change.kind} {plan.project_names.get(change.name, change.name)}"
    if found is None or expected is None:
        return None if found is expected else f"{subject} {'is gone' if found is None else 'exists'}"
    fields = [
        f"{d.field} {d.key}" if d.key else d.field
        for d in differences(expected, found)
        if not (d.field == "id" and d.old is None)
        and (all_keys or not matches(d.key or "", plan.unmanaged_keys.get(d.field, ())))
    ]
    return f"{subject} differs in {', '.join(fields)}" if fields else None
