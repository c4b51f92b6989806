"""ServerGroupSoftAntiAffinityWeigher prefers the host with the fewest members of a soft-anti-affinity group."""

from flavorctl.nova.scheduler.weighers.record import Formula

FORMULA = Formula("ServerGroupSoftAntiAffinityWeigher", per_member={"soft-anti-affinity": -1})
