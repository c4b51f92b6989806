"""Find the projects in which admins are taken to boot servers. Access lists do not bind admins."""

from collections.abc import Mapping

from flavorctl.model import Project


def default_admin_projects(projects: Mapping[str, Project]) -> set[str]:
    """The id of the project that `keystone-manage bootstrap` makes, if the cloud has it under its default name."""
    return {each.id for each in projects.values() if (each.name, each.domain_id) == ("admin", "default")}
