"""The input of an import, whether it was read from a cloud or from another tool's file."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from flavorctl.model import Cloud


@dataclass(frozen=True, slots=True)
class ImportSource:
    cloud: Cloud
    """A cloud that was read from a file may lack nodes, projects, auth_url and region. If it has no projects, a grant
    is a project's name or id, and is written as it stands."""
    left_behind: tuple[str, ...] = ()
    """A message for each thing that could not be carried over."""
    foreign_members: bool = False
    """Another tool manages the aggregates' members, so hosts are listed under `manage_hosts: false`."""
    group_by_hardware: bool = False
    """Hosts that are in no recognised node class are grouped into new classes by their hardware."""
    host_classes: Mapping[str, str] = field(default_factory=dict)
    """With `group_by_hardware`, the name of each host's new class, if the source suggests one."""
    allowed_projects: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The projects that each host is reserved for, if the source states them outside aggregate metadata."""
    keep_ids: bool = False
    """Someone chose every flavor id, so even a UUID is written."""
    unstated_projects: frozenset[str] = frozenset()
    """The private flavors whose grants the source does not state."""
    unstated_descriptions: frozenset[str] = frozenset()
    """The flavors that may have a description which the source does not state."""
    unstated_metadata: frozenset[str] = frozenset()
    """The aggregates whose metadata the source does not state, or not for certain."""
    unmanaged: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The patterns for each list of the catalog's `unmanaged`, each with its reason."""
    pending: tuple[str, ...] = ()
    """The changes that the first plan will make, because `cloud` shows an unfinished replace as finished."""
    notes: tuple[str, ...] = ()


def unmanaged_wildcard(kind: str) -> dict[str, str]:
    """Return the `unmanaged` entry for "flavors" or "aggregates", for a file that says nothing about them."""
    addition = "a flavor" if kind == "flavors" else "an aggregate or a node class"
    return {
        "*": f"The imported file says nothing about {kind}, so this keeps apply --prune from deleting the cloud's. "
        f"It also keeps apply from writing any: before you add {addition}, list only those to leave alone."
    }
