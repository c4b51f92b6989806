from dataclasses import replace

from flavorctl.access.reserved_classes import ReservedClassAccess
from flavorctl.model import Flavor
from tests.builders.plans import after_apply, bare_cloud
from tests.driver import LAB_CLOUD, catalog_of

CATALOG = """
    node_classes:
      open: {hosts: [h1]}
      gpu: {hosts: [h2], exclusive: true}
      lent: {hosts: [h3], projects: [web]}
    flavors:
      any: {vcpus: 1, ram: 512}
      big: {node_class: gpu, vcpus: 1, ram: 512, projects: [ml]}
"""


def access_with(folder, *other_flavors):
    catalog = catalog_of(folder, LAB_CLOUD, CATALOG)
    cloud = after_apply(catalog, bare_cloud())
    cloud = replace(cloud, flavors={**cloud.flavors, **{flavor.name: flavor for flavor in other_flavors}})
    return ReservedClassAccess(catalog, cloud, catalog.scheduler)


def test_a_project_reaches_the_classes_that_its_grants_and_the_tenant_keys_allow(tmp_path):
    access = access_with(tmp_path)
    assert access.flavors_by_class("ml") == {"gpu": ["big"]}
    assert access.flavors_by_class("web") == {"lent": ["any"]}
    assert access.flavors_by_class("hr") == {}


def test_a_flavor_outside_the_catalog_counts_even_if_only_an_admin_may_boot_it(tmp_path):
    access = access_with(tmp_path, Flavor("left", 1, 512), Flavor("amphora", 1, 512, public=False))
    assert access.outside_flavors() == {"lent": ("amphora", "left")}
