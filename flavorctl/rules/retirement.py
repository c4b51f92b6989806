"""Rules about renaming a flavor, and about the successor of one that is retired."""

from flavorctl.findings import Rule

INVALID_RENAME = Rule(
    "invalid-rename",
    "error",
    "`renamed_from` gives a name that cannot be retired: the flavor's own, one that the catalog declares or gives as "
    "another flavor's old name, or one that is `unmanaged` or belongs to another service. Or the new flavor "
    "declares the id that the old one keeps.",
    "correct the name, or remove it",
)
MISSPELT_OLD_NAME = Rule(
    "misspelt-old-name",
    "warning",
    "The cloud has no flavor of a name in `renamed_from`, but has one outside the catalog that was probably meant. "
    "That flavor would not be retired.",
    "write each old name out as the cloud has it, as in renamed_from: [m1.small, m1.tiny]",
    judges_hosts=True,
)
UNKNOWN_SUCCESSOR = Rule(
    "unknown-successor",
    "error",
    "A successor is neither in the catalog nor in the cloud, or would be pruned. Where no cloud is read, one outside "
    "the catalog must be listed under `unmanaged`.",
    "correct the name, or declare that flavor",
    judges_hosts=True,
)
RETIRED_SUCCESSOR = Rule(
    "retired-successor",
    "error",
    "A successor is retired too, and leads on to no flavor that is in service.",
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
    "A project can use a flavor and not its successor. It is a warning after a rename, where the successor's grants "
    "are someone else's job, where only running servers show that the project used the flavor, where only a rule "
    "takes the project, and where it takes a cloud to compare the two lists. A grant past its `until` is no loss.",
    "give the project access to the successor, or name another",
    judges_hosts=True,
)
SUCCESSOR_RESIZE = Rule(
    "successor-resize",
    "error",
    "Nova would refuse to resize a flavor's servers to its successor, as it does to a smaller disk and for bare metal. "
    "It is a warning after a rename, and where the resize would succeed and do harm, such as deleting a swap disk.",
    "name another successor, or ignore this rule if the servers are to be rebuilt and not resized",
    judges_hosts=True,
)
