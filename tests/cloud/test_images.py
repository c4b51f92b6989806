from flavorctl.cloud.images import properties_at_boot
from tests.builders.nodes import flavor


def test_a_minimum_that_was_raised_after_the_boot_does_not_count():
    in_glance = {"min_ram": "4096", "min_disk": "10"}
    assert properties_at_boot("i", None, in_glance, flavor(ram=2048, disk=10)) == {"id": "i", "min_disk": "10"}


def test_glance_adds_only_what_nova_does_not_show():
    in_glance = {"hw_numa_nodes": "2", "hw_numa_cpus.0": "0", "hw_cpu_policy": "dedicated"}
    found = properties_at_boot("i", {"hw_numa_nodes": "1"}, in_glance, flavor())
    assert found == {"id": "i", "hw_numa_nodes": "1", "hw_numa_cpus.0": "0"}
