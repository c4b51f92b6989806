"""ServerGroupSoftAffinityWeigher prefers the host with the most members of the request's soft-affinity group."""

from flavorctl.nova.scheduler.weighers.record import Formula

FORMULA = Formula("ServerGroupSoftAffinityWeigher", per_member={"soft-affinity": 1})
