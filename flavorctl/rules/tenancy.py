"""Rules about hosts that are reserved for projects."""

from flavorctl.findings import Rule

PROJECT_NO_HOST = Rule(
    "project-no-host",
    "error",
    "A project is granted a flavor that it can boot nowhere.",
    "let the project onto the flavor's hosts, or withdraw the grant",
    judges_hosts=True,
)
RESERVATION_WIDENED = Rule(
    "pin-widened",
    "error",
    "A second aggregate lets other projects onto a class that is reserved.",
    "take the hosts out of one of the two, or reserve both for the same projects",
    judges_hosts=True,
)
PROJECT_CONFINED = Rule(
    "project-confined",
    "warning",
    "Reserving a class for a project shuts that project out of all other hosts.",
    "add the project to the other classes too, or turn limit_tenants_to_placement_aggregate off",
    judges_hosts=True,
)
PROJECT_NOT_CONFINED = Rule(
    "project-not-confined",
    "note",
    "`filter_tenant_id` keeps other projects out, but does not keep its own in.",
    "if the project must stay there, set limit_tenants_to_placement_aggregate and write one id to a key",
    judges_hosts=True,
)
