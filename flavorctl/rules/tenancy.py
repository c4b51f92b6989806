"""Rules about hosts that are reserved for projects."""

from flavorctl.findings import Rule

PROJECT_NO_HOST = Rule(
    "project-no-host",
    "error",
    "A project is granted a flavor that it can boot nowhere, although other projects can.",
    "let the project onto the flavor's hosts, or withdraw the grant",
    judges_hosts=True,
)
RESERVATION_WIDENED = Rule(
    "pin-widened",
    "error",
    "A class's hosts are also in an aggregate that is reserved for other projects, and Nova admits the projects of "
    "both. It is a warning where that aggregate is not the catalog's.",
    "take the hosts out of one of the two, or reserve both for the same projects",
    judges_hosts=True,
)
PROJECT_CONFINED = Rule(
    "project-confined",
    "warning",
    "Under limit_tenants_to_placement_aggregate, reserving a class for a project also shuts it out of all other hosts.",
    "add the project to the other classes too, or turn limit_tenants_to_placement_aggregate off",
    judges_hosts=True,
)
PROJECT_NOT_CONFINED = Rule(
    "project-not-confined",
    "note",
    "filter_tenant_id metadata keeps other projects out. It keeps a project in only under "
    "limit_tenants_to_placement_aggregate, and only with one id to a key.",
    "if the project must stay there, set limit_tenants_to_placement_aggregate and write one id to a key",
    judges_hosts=True,
)
