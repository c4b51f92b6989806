"""Tell which hosts are out for repair, and what that means for the members of an aggregate.

A host is out for repair as a whole, so one `absent` entry counts for every aggregate that has the host.
"""

from flavorctl.catalog.declared import Catalog, DeclaredAggregate
from flavorctl.model import Cloud


def absent_hosts(catalog: Catalog) -> frozenset[str]:
    return frozenset(host for declared in catalog.aggregates.values() for host in declared.absent)


def missing_hosts(catalog: Catalog, cloud: Cloud) -> frozenset[str]:
    """The hosts under `absent` that the cloud lacks now. The others are ordinary hosts."""
    absent = absent_hosts(catalog)
    return absent and absent - cloud.hosts - cloud.down_cell_hosts


def missing_members(declared: DeclaredAggregate, missing: frozenset[str]) -> frozenset[str]:
    """Those of the missing hosts that belong in the aggregate. Only its name tells whether a selector may take one."""
    if declared.selector:
        return frozenset(filter(declared.selector.allows_name, missing))
    return missing.intersection(declared.hosts or ())


def possible_members(declared: DeclaredAggregate, members: frozenset[str], missing: frozenset[str]) -> frozenset[str]:
    """The listed hosts, as far as Nova can follow: it can neither add nor remove a host that has no service."""
    return frozenset(declared.hosts or ()) - missing | members & missing
