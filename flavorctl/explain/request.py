"""Find the flavor, project and host that a user names in a boot request."""

from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.errors import InputError
from flavorctl.model import Cloud, Flavor
from flavorctl.spelling import did_you_mean, nearest


def find_flavor(cloud: Cloud, name_or_id: str, *, catalog_only: bool) -> Flavor:
    """`catalog_only` says that no real cloud's flavors were read."""
    flavors = cloud.flavors
    if found := flavors.get(name_or_id) or next((each for each in flavors.values() if each.id == name_or_id), None):
        return found
    if catalog_only:
        message = f"the catalog has no flavor {name_or_id}"
        fix = "add --live or --snapshot to explain a flavor that only the cloud has"
    else:
        message = f"neither the catalog nor the cloud has a flavor {name_or_id}"
        fix = "`flavorctl matrix` lists the flavors"
    raise InputError(message, did_you_mean(nearest(name_or_id, flavors, 0.6), fix))


def find_project_id(cloud: Cloud, reference: str, *, catalog_only: bool) -> str:
    """With `catalog_only`, an unknown name is its own id, because a catalog need not name every project."""
    try:
        return ProjectDirectory(cloud.projects).parse(reference).id
    except InputError:
        is_ambiguous = any(project.name == reference for project in cloud.projects.values())
        if is_ambiguous or not catalog_only:
            raise
        return reference


def find_host(cloud: Cloud, name: str) -> str:
    """Accept a hypervisor's name in place of its service's host, because `openstack server show` prints both."""
    if any(node.host == name for node in cloud.nodes):
        return name
    return next((node.host for node in cloud.nodes if node.root.name == name), name)
