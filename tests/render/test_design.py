import pytest

from flavorctl.render import design
from tests.driver import catalog_of

FLAVORS = """
aggregates:
  fast: {hosts: [h1], metadata: {tier: fast}}
  slow: {hosts: [h2], metadata: {tier: slow}}
flavors:
  quick: {vcpus: 1, ram: 512, disk: 1, extra_specs: {"aggregate_instance_extra_specs:tier": fast}}
"""


@pytest.mark.parametrize(
    "cloud", ["", "cloud: {scheduler: {enabled_filters: [ComputeFilter]}}"], ids=["unknown", "off"]
)
def test_a_test_boot_expects_the_hosts_under_the_advised_filters(tmp_path, cloud):
    catalog = catalog_of(tmp_path, cloud, FLAVORS)
    [test] = design.placement_tests(catalog, design.settings_advice(catalog))
    assert test.hosts == {"h1"}
