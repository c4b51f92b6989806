"""What import starts from, whether it was read from a cloud or from another tool's file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from flavorctl.model import Cloud


def unmanaged_wildcard(kind: str) -> dict[str, str]:
    """The `unmanaged` entry for "flavors" or "aggregates" where a file tells nothing of them."""
    addition = "a flavor" if kind == "flavors" else "an aggregate or a node class"
    return {
        "*": f"The imported file tells nothing of {kind}, so this keeps apply --prune from deleting the cloud's. "
        f"It also keeps apply from writing any: before you add {addition}, list only those to leave alone."
    }


@dataclass(frozen=True, slots=True)
class ImportSource:
    cloud: Cloud
    """From a file it may lack nodes, projects, auth_url and region. Where it has no projects, a grant is a project's
    name or id, and is written as it stands."""
    left_behind: tuple[str, ...] = ()
    """Whatever could not be carried over, each as a message for the user."""
    foreign_members: bool = False
    """Aggregate membership is someone else's job: hosts are listed under `manage_hosts: false`."""
    group_by_hardware: bool = False
    """Hosts that are in no recognised node class are grouped into new classes by their hardware."""
    host_classes: Mapping[str, str] = field(default_factory=dict)
    """With `group_by_hardware`, the name of a host's class where the source tells it."""
    policy: Mapping[str, Any] = field(default_factory=dict)
    """Entries for the catalog's `policy`, such as {"cortex": True}."""
    allowed_projects: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The projects that alone may use a host, where the source tells that apart from aggregate metadata."""
    keep_ids: bool = False
    """Every flavor id was chosen by someone, so even a UUID is written."""
    unstated_projects: frozenset[str] = frozenset()
    """The private flavors whose grants the source does not tell."""
    unstated_descriptions: frozenset[str] = frozenset()
    """The flavors of which the source does not tell whether they have a description."""
    unstated_metadata: frozenset[str] = frozenset()
    """The aggregates whose metadata the source does not tell, or not for certain."""
    unmanaged: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Patterns for each list of the catalog's `unmanaged`, each with the reason."""
    pending: tuple[str, ...] = ()
    """What the first plan will change, where `cloud` shows an unfinished replace as finished."""
    notes: tuple[str, ...] = ()
