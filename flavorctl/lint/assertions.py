"""Judge the catalog's assertions on who can use what."""

from collections.abc import Iterator

from flavorctl.access import CloudAccess
from flavorctl.catalog.declared import Catalog, ClassAssertion
from flavorctl.catalog.nodes import class_hosts
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.findings import Finding, finding
from flavorctl.model import Cloud
from flavorctl.rules.assertions import ASSERTION_BROKEN


def findings_on(catalog: Catalog, cloud: Cloud) -> Iterator[Finding]:
    """Judge the assertions on one cloud. So far this judges only those on a node class."""
    access, directory = CloudAccess(cloud, catalog.scheduler), ProjectDirectory(cloud.projects)
    for assertion in catalog.assertions:
        if isinstance(assertion, ClassAssertion):
            hosts = class_hosts(catalog.node_classes, cloud)[assertion.node_class]
            for way in access.onto(hosts):
                if way.projects - directory.ids(assertion.only):
                    message = f"flavor {way.flavor.name} takes another project to {min(way.hosts & hosts)}"
                    yield finding(ASSERTION_BROKEN, assertion.item.location, message)
                    break
