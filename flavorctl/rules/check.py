"""Rules about the cloud as it is, which only `flavorctl check` raises."""

from flavorctl.findings import Rule
from flavorctl.rules import references

FOREIGN_FLAVOR = Rule(
    "foreign-flavor",
    "error",
    "`check` finds that a flavor which neither the catalog nor `unmanaged` names can land on a node class that is "
    "exclusive or reserved for projects.",
    "bring such a flavor into the catalog, prune it, or accept it by naming it under unmanaged.flavors",
)
HOST_IN_NO_CLASS = Rule(
    "host-in-no-class",
    "warning",
    "`check` finds an enabled host that is in no node class, although the catalog has classes for hosts of its kind. "
    "No flavor that has a class can land there.",
    "add such a host to a node class",
)
HOST_IN_NO_ZONE = Rule(
    "host-in-no-zone",
    "warning",
    "`check` finds an enabled host that no aggregate gives an availability zone, although other hosts of its kind "
    "have one. Nova counts it in default_availability_zone, which users then see as one more zone.",
    "add such a host to the aggregate of its zone while it has no servers",
)
UNREACHABLE_MEMBER = Rule(
    "unreachable-member",
    "error",
    "`check` finds a host of a node class that no flavor of the cloud could land on, even if the host were empty.",
    "correct the host, give the class a flavor that fits it, or take it out of the class",
)
MEMBER_OUT_OF_SERVICE = Rule(
    "member-out-of-service",
    "warning",
    "`check` finds a host of a node class that is down and is not listed under `absent`. It is a note for a host that "
    "is disabled, as long as the class has another in service.",
    "bring such a host back into service, or list it under the class's `absent` while it is out for repair",
)
LEFTOVER_AGGREGATE = Rule(
    "leftover-aggregate",
    "error",
    "`check` finds an aggregate that neither the catalog nor `unmanaged` names, and that closes its hosts to the "
    "catalog's flavors or to most projects. Reverting a commit leaves one behind, since apply deletes nothing unless "
    "it prunes. It is a warning where no node class is concerned, or where the catalog does not declare the scheduler.",
    "prune it, or name it under unmanaged.aggregates if it is meant to stay",
)
UNFINISHED_APPLY = Rule(
    "unfinished-apply",
    "error",
    "`check` finds that an apply has deleted a flavor or aggregate in order to replace it, and has not rebuilt it. It "
    "is a warning where the cloud only holds an apply's lock or recovery record.",
    "if no apply is running, apply again, which finishes the work",
)
CELL_DOWN = Rule(
    "cell-down",
    "error",
    "`check` finds that a cell's database does not answer. No server can be booted on that cell's hosts, and Nova "
    "lists no hypervisors at all, so placement is not checked.",
    "check again once the cell's database answers",
)
DRIFT = Rule(
    "drift",
    "warning",
    "The cloud differs from the catalog. `check` gives each change this rule in SARIF and in GitHub's annotations, "
    "and exits with 3. `ignore` does not hide drift; `unmanaged` leaves an object or key to someone else.",
    "apply the catalog, or edit it if the cloud is right",
)

LASTING_FAULTS = (FOREIGN_FLAVOR, HOST_IN_NO_CLASS, HOST_IN_NO_ZONE, UNREACHABLE_MEMBER, LEFTOVER_AGGREGATE)
PASSING_FAULTS = (MEMBER_OUT_OF_SERVICE, UNFINISHED_APPLY, CELL_DOWN, references.GRANT_ENDING)
"""These come and go, so an `ignore` entry for one is never called unused."""
CHECK_RULE_IDS = frozenset(rule.id for rule in (*LASTING_FAULTS, *PASSING_FAULTS))
