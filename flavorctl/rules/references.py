"""Rules about the hosts, zones, projects and release that a catalog names."""

from flavorctl.findings import Rule

UNKNOWN_HOST = Rule(
    "unknown-host",
    "error",
    "A host is not a compute service of the cloud. Aggregates take the service's host name, spelt exactly, which may "
    "differ from the hypervisor's.",
    "use the name that `openstack compute service list --service nova-compute` shows",
    judges_hosts=True,
)
UNKNOWN_PROJECT = Rule(
    "unknown-project",
    "error",
    "A project does not exist, or its name exists in several domains.",
    "correct the name, or add its domain",
    judges_hosts=True,
)
TWO_ZONES = Rule(
    "two-zones", "error", "A host would be in two availability zones.", "take it out of one of them", judges_hosts=True
)
RELEASE_MISMATCH = Rule(
    "release-mismatch",
    "error",
    "The cloud's highest microversion is not that of the declared release, so lint with no cloud judges keys and "
    "filters by the wrong release. It is a warning where flavorctl knows no release with that microversion.",
    "correct cloud.release",
    judges_hosts=True,
)
MEMBERS_DIFFER = Rule(
    "members-differ",
    "warning",
    "An aggregate with `manage_hosts: false` has other members than it lists. Lint judges by the list.",
    "update the list, or have the members' owner change them",
    judges_hosts=True,
)
