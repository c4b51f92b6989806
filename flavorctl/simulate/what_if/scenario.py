"""What a simulation is asked to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from flavorctl.model import Flavor

MOST_BOOTS = 100_000
MOST_BOOTS_IN_A_GROUP = 2_000
MOST_ADDED_HOSTS = 10_000
GROUP_POLICIES = ("affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity")


@dataclass(frozen=True)
class Scenario:
    lost_hosts: frozenset[str] = frozenset()
    """They include the hosts of the lost zones."""
    lost_zones: frozenset[str] = frozenset()
    """No host is added to these."""
    added_hosts: Mapping[str, int] = field(default_factory=dict)
    """How many hosts to add, by the name of the node class or the host that they are modelled on."""
    boots: tuple[tuple[Flavor, int], ...] = ()
    """All servers of one flavor boot before those of the next."""
    project: str | None = None
    """The project's id. Without one, each flavor boots for any project that may use it, and no quota applies."""
    zone: str | None = None
    group_policy: str | None = None
    """All new servers join one new server group with this policy."""
