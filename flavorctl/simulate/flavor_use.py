"""Count the servers of each flavor, by project."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.model import Cloud


class FlavorUse(NamedTuple):
    servers_by_project: Mapping[str, int]
    """The servers that were seen, by the name of their project. The project with the most comes first."""
    is_complete: bool
    """False if there may be more, because the servers were not read or a cell is down."""

    @property
    def servers_seen(self) -> int:
        return sum(self.servers_by_project.values())


def use_by_flavor(catalog: Catalog, cloud: Cloud) -> dict[str, FlavorUse]:
    """The use of the catalog's flavors, then of its old names that exist, and then of any other name that is in use.

    A server has a copy of the flavor that it booted with, and that has a name but no id.
    """
    directory, counts = ProjectDirectory(cloud.projects), dict[str, Counter[str]]()
    for server in cloud.servers or ():
        counts.setdefault(server.flavor.name, Counter())[directory.label(server.project)] += 1
    old_names = (name for name in catalog.new_names if name in cloud.flavors or name in counts)
    is_complete = cloud.servers is not None and not cloud.has_down_cell
    return {
        name: FlavorUse(dict(sorted(counts.get(name, {}).items(), key=lambda item: (-item[1], item[0]))), is_complete)
        for name in (*catalog.flavors, *old_names, *sorted(counts))
    }
