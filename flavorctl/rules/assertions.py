"""Rules about the catalog's assertions on who can use what."""

from flavorctl.findings import Rule

ASSERTION_BROKEN = Rule(
    "assertion-broken",
    "error",
    "An assertion does not hold. No flag and no `ignore` entry gets past this.",
    "change the flavor, its grants or the node class; if the access is meant, change the assertion",
    judges_hosts=True,
)
ASSERTION_UNDECIDED = Rule(
    "assertion-undecided",
    "error",
    "Whether an assertion holds depends on hardware or scheduler settings that the catalog does not declare, or on a "
    "name that can be read in two ways. No flag and no `ignore` entry gets past this.",
    "declare cloud.scheduler, and the hardware of the hosts' node class",
    judges_hosts=True,
)
ASSERTION_MATCHES_NOTHING = Rule(
    "assertion-matches-nothing",
    "error",
    "An assertion is about a flavor, project or zone that does not exist, or about a class without hosts, so it would "
    "prove nothing. No flag and no `ignore` entry gets past this.",
    "correct the name, or remove the assertion",
    judges_hosts=True,
)
ASSERTION_NOT_CHECKED = Rule(
    "assertion-not-checked",
    "warning",
    "An assertion depends on something that only a cloud can tell. `plan` and `lint --snapshot` judge it in full.",
    "lint with --snapshot, or run plan",
    judges_hosts=True,
)
ASSERTION_MISSES_SUCCESSOR = Rule(
    "assertion-misses-successor",
    "warning",
    "A `cannot_boot` is about a retired flavor, which no project can boot, and says nothing of the flavor that takes "
    "its place.",
    "name the new flavor, or use a glob that matches both",
    judges_hosts=True,
)

ASSERTION_ERRORS = (ASSERTION_BROKEN.id, ASSERTION_UNDECIDED.id, ASSERTION_MATCHES_NOTHING.id)
"""The ids of the rules that nothing gets past."""
