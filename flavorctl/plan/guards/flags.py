"""The flags that let apply go ahead in spite of a guard."""

from collections.abc import Collection

from flavorctl.plan.guards.server_counts import needs_servers as needs_servers
from flavorctl.plan.guards.server_counts import unchecked_server_notes
from flavorctl.plan.guards.server_counts import with_server_counts as with_server_counts
from flavorctl.plan.ordering.stage_check import gap_guards as gap_guards
from flavorctl.plan.values import Guard

unchecked = unchecked_server_notes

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
