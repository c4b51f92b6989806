"""The flags that let apply go ahead in spite of a guard."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from flavorctl.plan.values import Guard, Plan

# Each flag, with what it allows.
FLAGS = {
    "--allow-replace": "Delete and recreate an object to change what Nova cannot change in place.",
    "--allow-no-host": "Let a flavor lose its last host.",
    "--allow-exclusive": "Let other flavors or projects onto reserved hosts, where the catalog does not say so.",
    "--allow-gap": "Go ahead although a flavor has no host, or reaches the wrong ones, for a part of the apply.",
    "--allow-stranding": "Leave running servers with no host to migrate or evacuate to.",
    "--allow-in-use": "Prune a flavor or aggregate that servers use, or set a quota below what is in use.",
    "--allow-mass-prune": "Prune more than a third of the flavors or of the aggregates. A single one needs no flag.",
}


# The ways round these guards are edits of the catalog, which an undo does not read.
_FIXED_IN_THE_CATALOG = ("--allow-no-host", "--allow-exclusive", "--allow-gap", "--allow-mass-prune")


def with_fixes_for_an_undo(guards: Iterable[Guard]) -> tuple[Guard, ...]:
    return tuple(
        replace(guard, fix=None if guard.flag in _FIXED_IN_THE_CATALOG else guard.fix, approvals=()) for guard in guards
    )


def blocking(guards: Collection[Guard], allowed: Collection[str]) -> list[Guard]:
    """Return the guards that have neither their flag nor all of their approvals."""
    return [guard for guard in guards if guard.flag not in allowed and not guard.is_approved]


def missing_flags(plan: Plan) -> list[str]:
    return list(dict.fromkeys(guard.flag for guard in blocking(plan.guards, plan.allowed)))
