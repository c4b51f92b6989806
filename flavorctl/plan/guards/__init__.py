"""Guards: the changes that apply refuses unless a flag or approvals allow them. docs/safety.md describes each one.

flags.py           the flags, and which guards they leave in force
waivers.py         the lint errors that a flag turns into warnings
deletions.py       replaces and prunes
openings.py        reserved hosts that would be opened although the catalog does not say so
reservations.py    what reserves those hosts before the change, and whether it still does afterwards
stranding.py       servers that would have no host to move to
quota_use.py       quotas that would fall below what is in use
server_counts.py   whether the guards need the running servers, and how many servers each change affects

Two more modules raise guards: plan/effect.py for a flavor that loses its last host or enters an exclusive class, and
plan/ordering/stage_check.py for a plan that has no safe order.
"""

from flavorctl.plan.guards.deletions import deletion_guards
from flavorctl.plan.guards.flags import FLAGS, blocking, missing_flags, with_fixes_for_an_undo
from flavorctl.plan.guards.openings import opening_guards
from flavorctl.plan.guards.quota_use import quota_guards
from flavorctl.plan.guards.reservations import find_reservations
from flavorctl.plan.guards.server_counts import needs_servers, unchecked_server_notes, with_server_counts
from flavorctl.plan.guards.stranding import stranded_servers, stranding_guards
from flavorctl.plan.guards.waivers import flags_that_waive_errors, with_waivers

__all__ = [
    "FLAGS",
    "blocking",
    "deletion_guards",
    "find_reservations",
    "flags_that_waive_errors",
    "missing_flags",
    "needs_servers",
    "opening_guards",
    "quota_guards",
    "stranded_servers",
    "stranding_guards",
    "unchecked_server_notes",
    "with_fixes_for_an_undo",
    "with_server_counts",
    "with_waivers",
]
