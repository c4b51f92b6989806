"""Rules about the cloud as it is, which only `flavorctl check` raises. Each goes in one of the lists at the end."""

from flavorctl.findings import Rule
from flavorctl.rules import references

FOREIGN_FLAVOR = Rule(
    "foreign-flavor",
    "error",
    "A flavor outside the catalog can land on an exclusive or reserved class.",
    "bring such a flavor into the catalog, prune it, or accept it by naming it under unmanaged.flavors",
)
HOST_IN_NO_CLASS = Rule(
    "host-in-no-class",
    "warning",
    "An enabled host is in no node class.",
    "add such a host to a node class",
)
HOST_IN_NO_ZONE = Rule(
    "host-in-no-zone",
    "warning",
    "An enabled host is in no availability zone, although others of its kind are.",
    "add such a host to the aggregate of its zone while it has no servers",
)
UNREACHABLE_MEMBER = Rule(
    "unreachable-member",
    "error",
    "No flavor could land on a host of a node class, even if it were empty.",
    "correct the host, give the class a flavor that fits it, or take it out of the class",
)
MEMBER_OUT_OF_SERVICE = Rule(
    "member-out-of-service",
    "warning",
    "A host of a node class is down or disabled, and is not listed as `absent`.",
    "bring such a host back into service, or list it under the class's `absent` while it is out for repair",
)
LEFTOVER_AGGREGATE = Rule(
    "leftover-aggregate",
    "error",
    "An aggregate outside the catalog closes its hosts to flavors or projects.",
    "prune it, or name it under unmanaged.aggregates if it is meant to stay",
)
UNFINISHED_APPLY = Rule(
    "unfinished-apply",
    "error",
    "An apply deleted a flavor or aggregate to replace it, and has not rebuilt it.",
    "if no apply is running, apply again, which finishes the work",
)
CELL_DOWN = Rule(
    "cell-down",
    "error",
    "The database of a cell does not answer.",
    "check again once the cell's database answers",
)
DRIFT = Rule(
    "drift",
    "warning",
    "The cloud differs from the catalog.",
    "apply the catalog, or edit it if the cloud is right",
)

LASTING_FAULTS = (FOREIGN_FLAVOR, HOST_IN_NO_CLASS, HOST_IN_NO_ZONE, UNREACHABLE_MEMBER, LEFTOVER_AGGREGATE)
PASSING_FAULTS = (MEMBER_OUT_OF_SERVICE, UNFINISHED_APPLY, CELL_DOWN, references.GRANT_ENDING)
"""These come and go, so an `ignore` entry for one is never called unused."""
CHECK_RULE_IDS = frozenset(rule.id for rule in (*LASTING_FAULTS, *PASSING_FAULTS))
