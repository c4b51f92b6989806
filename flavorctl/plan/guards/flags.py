"""The flags that let apply go ahead in spite of a guard."""

from collections.abc import Collection

from flavorctl.plan.values import Guard

# Each flag, with what it allows.
FLAGS = {
    "--allow-replace": "Delete and recreate an object to change what Nova cannot change in place.",
    "--allow-no-host": "Let a flavor lose its last host.",
    "--allow-exclusive": "Open reserved hosts to other flavors or projects, where the catalog does not say so.",
    "--allow-gap": "Go ahead although a flavor has no host, or reaches the wrong ones, for a part of the apply.",
    "--allow-stranding": "Leave running servers with no host to migrate or evacuate to.",
    "--allow-in-use": "Prune a flavor or aggregate that servers use, or set a quota below what is in use.",
    "--allow-mass-prune": "Prune more than a third of the flavors or of the aggregates.",
}


def blocking(guards: Collection[Guard], allowed: Collection[str]) -> list[Guard]:
    """Return the guards whose flags were not given."""
    return [guard for guard in guards if guard.flag not in allowed]
