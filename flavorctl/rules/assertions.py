"""Rules about the catalog's assertions on who can use what."""

from flavorctl.findings import Rule

ASSERTION_BROKEN = Rule(
    "assertion-broken",
    "error",
    "An assertion on who can use what does not hold.",
    "change the flavor, its grants or the node class; if the access is meant, change the assertion",
    judges_hosts=True,
)
ASSERTION_UNDECIDED = Rule(
    "assertion-undecided",
    "error",
    "Whether an assertion holds depends on something that is not declared.",
    "declare cloud.scheduler, and the hardware of the hosts' node class",
    judges_hosts=True,
)
ASSERTION_MATCHES_NOTHING = Rule(
    "assertion-matches-nothing",
    "error",
    "An assertion is about a flavor, project or zone that does not exist.",
    "correct the name, or remove the assertion",
    judges_hosts=True,
)
ASSERTION_NOT_CHECKED = Rule(
    "assertion-not-checked",
    "warning",
    "An assertion could not be judged in full.",
    "lint with --snapshot, or run plan",
    judges_hosts=True,
)
ASSERTION_NAME_AMBIGUOUS = Rule(
    "assertion-name-ambiguous",
    "warning",
    "A name in `only` is both a project and an access list with other projects.",
    "write {name: NAME} if the project is meant; otherwise give the list a name that no project has",
    judges_hosts=True,
)
ASSERTION_MISSES_SUCCESSOR = Rule(
    "assertion-misses-successor",
    "warning",
    "A `cannot_boot` is about a retired flavor, and not about its successor.",
    "name the new flavor, or use a glob that matches both",
    judges_hosts=True,
)

ASSERTION_ERRORS = (ASSERTION_BROKEN.id, ASSERTION_UNDECIDED.id, ASSERTION_MATCHES_NOTHING.id)
"""The ids of the rules that nothing gets past."""
