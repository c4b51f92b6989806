"""Rules about the hosts, zones, projects and release that a catalog names."""

from flavorctl.findings import Rule

UNKNOWN_HOST = Rule(
    "unknown-host",
    "error",
    "A host is not a compute service of the cloud.",
    "use the name that `openstack compute service list --service nova-compute` shows",
    judges_hosts=True,
)
ABSENT_HOST = Rule(
    "absent-host",
    "note",
    "The cloud lacks a host that is listed under `absent`, so plans leave it out.",
    "set enable_new_services = false in the controllers' nova.conf, so that it returns disabled, and enable it after "
    "an apply",
    judges_hosts=True,
)
UNKNOWN_PROJECT = Rule(
    "unknown-project",
    "error",
    "A project or domain does not exist, or a name is in several domains.",
    "correct the name, or add its domain",
    judges_hosts=True,
)
PROJECT_RULE_EMPTY = Rule(
    "project-rule-empty",
    "warning",
    "A glob, domain or tag in a list of projects matches no project.",
    "correct it, or add `optional: true` if it may match none",
    judges_hosts=True,
)
PROJECT_RULE_UNCERTAIN = Rule(
    "project-rule-uncertain",
    "warning",
    "A glob, domain or tag may take fewer projects than is meant.",
    "make the snapshot again, raise Keystone's list_limit, or give the glob its domain",
    judges_hosts=True,
)
GRANT_ENDING = Rule(
    "grant-ending",
    "warning",
    "A grant's `until` day is at most two weeks away.",
    "move `until` if the access is still needed; otherwise the first apply after that day takes it away",
)
TWO_ZONES = Rule(
    "two-zones", "error", "A host would be in two availability zones.", "take it out of one of them", judges_hosts=True
)
ZONE_COLLISION = Rule(
    "zone-collision",
    "error",
    "Two availability zones differ only in case, accents or trailing blanks.",
    "spell them alike if they are one zone, and otherwise rename one",
    judges_hosts=True,
)
NO_PROVIDER = Rule(
    "no-provider",
    "warning",
    "Placement has no resource provider for a compute node.",
    "restart nova-compute there, which creates the provider again, and read its log if it does not",
    judges_hosts=True,
)
UNLISTED_PROVIDER = Rule(
    "unlisted-provider",
    "note",
    "Placement has a compute provider that Nova's list of hypervisors lacks.",
    "run `nova-manage cell_v2 discover_hosts` if the hosts exist; otherwise the providers are left from deleted hosts",
    judges_hosts=True,
)
RELEASE_MISMATCH = Rule(
    "release-mismatch",
    "error",
    "The cloud does not run the release that the catalog declares.",
    "correct cloud.release",
    judges_hosts=True,
)
MEMBERS_DIFFER = Rule(
    "members-differ",
    "warning",
    "An aggregate with `manage_hosts: false` has other members than it lists.",
    "update the list, or have the members' owner change them",
    judges_hosts=True,
)

SELECTOR_COUNT = Rule(
    "selector-count",
    "error",
    "A selector finds more or fewer hosts than its `count`.",
    "check the hosts' names, traits and inventories; change count if the difference is intended",
    judges_hosts=True,
)
SELECTOR_UNCERTAIN = Rule(
    "selector-uncertain",
    "warning",
    "A selector names something that Placement lacks, or cannot judge a host.",
    "check that nova-compute runs there and has reported to Placement, or narrow the selector by name",
    judges_hosts=True,
)
CLAIMED_TWICE = Rule(
    "host-in-two-classes",
    "error",
    "A node class selects a host that another class has too.",
    'narrow the selector; a name, trait or resource class with ! before it, as in "!VGPU", excludes hosts',
    judges_hosts=True,
)
SELECTS_OWN_TRAIT = Rule(
    "selects-own-trait",
    "error",
    "A selector asks for a trait that the catalog itself puts on hosts.",
    "select by what gives those hosts the trait: their names, or what their driver reports",
)
