"""Rules about changes that must not be made, or that Nova would refuse half way through an apply."""

from flavorctl.findings import Rule

OWNED_BY_SERVICE = Rule(
    "owned-by-service",
    "error",
    "The catalog declares a flavor or aggregate that another service keeps: Neutron's aggregate for a segment of a "
    "routed network, Blazar's free pool, or the aggregate or flavor of a reservation. Applying it would undo that "
    "service's changes, so `ignore` does not hide this.",
    "delete the entry from the catalog; the cloud keeps the object, even with --prune",
    judges_hosts=True,
)
TURNS_PUBLIC = Rule(
    "turns-public",
    "error",
    "A flavor is private in the cloud, and the catalog would make it public without saying so. A deleted line must "
    "not open a flavor to everyone.",
    "write `public: true` if that is meant; otherwise name its projects, or write `public: false`",
)
NAME_TAKEN = Rule(
    "name-taken",
    "error",
    "A name or id belongs to an object that stays in the cloud. On MySQL, names that differ only in case, accents or "
    "trailing blanks are the same.",
    "use the cloud's spelling or another name, or remove the other object with --prune",
)
ZONE_IN_USE = Rule(
    "zone-in-use",
    "error",
    "The plan would change the zone of a host that has servers, which Nova refuses or which strands them.",
    "migrate the servers off first, or leave the zone as it is",
)
ZONE_NOT_REMOVABLE = Rule(
    "zone-not-removable",
    "error",
    "Nova cannot take the zone off an aggregate, and flavorctl cannot rebuild one whose members it does not manage.",
    "declare the zone, or list the hosts so that the aggregate can be replaced",
)
ZONE_CYCLE = Rule(
    "zone-knot",
    "error",
    "Changes to zones wait for each other in a cycle, so Nova would refuse one of them half way through the apply.",
    "make the change in two applies, so that each host leaves one aggregate or zone at a time",
)
