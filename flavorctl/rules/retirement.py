"""Rules about renaming a flavor, and about the successor of one that is retired."""

from flavorctl.findings import Rule

INVALID_RENAME = Rule(
    "invalid-rename",
    "error",
    "`renamed_from` gives a name that cannot be retired.",
    "correct the name, or remove it",
)
MISSPELT_OLD_NAME = Rule(
    "misspelt-old-name",
    "warning",
    "The cloud lacks a name in `renamed_from`, but has one that is much like it.",
    "write each old name out as the cloud has it, as in renamed_from: [m1.small, m1.tiny]",
    judges_hosts=True,
)
UNKNOWN_SUCCESSOR = Rule(
    "unknown-successor",
    "error",
    "A flavor's `successor` does not exist, or would be pruned.",
    "correct the name, or declare that flavor",
    judges_hosts=True,
)
RETIRED_SUCCESSOR = Rule(
    "retired-successor",
    "error",
    "A flavor's `successor` is retired too, and leads to no flavor in service.",
    "name a flavor that is not retired",
    judges_hosts=True,
)
SUCCESSOR_CYCLE = Rule(
    "successor-cycle",
    "error",
    "A flavor is its own successor, directly or through others.",
    "remove `successor` from the flavor that is to stay",
    judges_hosts=True,
)
SUCCESSOR_ACCESS = Rule(
    "successor-access",
    "error",
    "A project can use a flavor, but not its successor.",
    "give the project access to the successor, or name another",
    judges_hosts=True,
)
SUCCESSOR_RESIZE = Rule(
    "successor-resize",
    "error",
    "Nova would refuse to resize a flavor's servers to its successor.",
    "name another successor, or ignore this rule if the servers are to be replaced and not resized",
    judges_hosts=True,
)
