"""Which projects can land on which hosts, and with which flavors. Nothing here knows about plans or findings.

assumptions.py        the cloud and the settings under which to ask the scheduler model
reserved_hosts.py     the records in a cloud that keep hosts for some flavors or projects
reserved_classes.py   the flavors that take a project onto a reserved node class
ways_in.py            every way in which a member of a project can get a server onto a host
boot_choices.py       the nodes that a flavor reaches, whatever image or root disk its user chooses
tenant_keys.py        the projects that tenant keys let onto each node
assertions.py         whether the catalog's assertions on those ways hold
comparison.py         how a flavor's hosts, and the projects that reach them, differ between two clouds
"""

from flavorctl.access.assumptions import all_available, as_admins_boot_it, in_service, without_default_zone
from flavorctl.access.comparison import (
    HostChange,
    NewAccess,
    ProjectComparison,
    compare_hosts,
    flavors_with_changed_hosts,
)
from flavorctl.access.reserved_classes import ReservedClassAccess
from flavorctl.access.reserved_hosts import (
    exclusive_hosts,
    hosts_where,
    hosts_with_metadata,
    hosts_with_trait,
    is_isolated,
    is_reserved_for_projects,
    isolating_traits_by_host,
)
from flavorctl.access.ways_in import CloudAccess, WayIn

__all__ = [
    "CloudAccess",
    "HostChange",
    "NewAccess",
    "ProjectComparison",
    "ReservedClassAccess",
    "WayIn",
    "all_available",
    "as_admins_boot_it",
    "compare_hosts",
    "exclusive_hosts",
    "flavors_with_changed_hosts",
    "hosts_where",
    "hosts_with_metadata",
    "hosts_with_trait",
    "in_service",
    "is_isolated",
    "is_reserved_for_projects",
    "isolating_traits_by_host",
    "without_default_zone",
]
