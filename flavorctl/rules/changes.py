"""Rules about changes that must not be made, or that Nova would refuse half way through an apply."""

from flavorctl.findings import Rule

OWNED_BY_SERVICE = Rule(
    "owned-by-service",
    "error",
    "The catalog declares a flavor or aggregate that another service keeps.",
    "delete the entry from the catalog; the cloud keeps the object, even with --prune",
    judges_hosts=True,
)
TURNS_PUBLIC = Rule(
    "turns-public",
    "error",
    "A flavor is private in the cloud, and would become public by omission.",
    "write `public: true` if that is meant; otherwise name its projects, or write `public: false`",
)
NAME_TAKEN = Rule(
    "name-taken",
    "error",
    "A name or id belongs to another flavor or aggregate that stays in the cloud.",
    "use the cloud's spelling or another name, or remove the other object with --prune",
)
ZONE_IN_USE = Rule(
    "zone-in-use",
    "error",
    "The plan would change the zone of a host that has servers.",
    "migrate the servers off first, or leave the zone as it is",
)
ZONE_NOT_REMOVABLE = Rule(
    "zone-not-removable",
    "error",
    "The zone cannot be taken off an aggregate whose members are not managed.",
    "declare the zone, or list the hosts so that the aggregate can be replaced",
)
ZONE_CYCLE = Rule(
    "zone-knot",
    "error",
    "Changes to zones wait for each other in a cycle.",
    "make the change in two applies, so that each host leaves one aggregate or zone at a time",
)
