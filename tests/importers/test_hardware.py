import random
from dataclasses import replace

import pytest

from flavorctl.catalog.hardware import nearly_equal
from flavorctl.importers.hardware import group_alike, hardware_of
from flavorctl.model import NumaCell
from flavorctl.nova.releases import DEFAULT_RELEASE, find_release
from tests.builders.clouds_to_adopt import node, with_inventory
from tests.driver import catalog_of


def read_back(folder, host, release=DEFAULT_RELEASE):
    hardware = hardware_of([host], release)
    text = f"cloud: {{release: '{release.number}'}}\nnode_classes: {{a: {{hosts: [a], hardware: {hardware}}}}}\n"
    return catalog_of(folder, text).node_classes["a"].hardware


@pytest.mark.parametrize(
    ("release", "found", "written"),
    [
        ("yoga", (4, 1), {"cpu": 4, "ram": 1}),
        ("zed", (16, 1.5), {"cpu": 16, "ram": 1.5}),  # an upgrade changes the defaults, and not the hosts
        ("2023.1", (16, 1), {"cpu": 16}),
        ("2023.1", (4, 1), None),
    ],
)
def test_ratios_are_left_out_only_where_they_stay_the_default(tmp_path, release, found, written):
    host = with_inventory(with_inventory(node("a"), "VCPU", ratio=found[0]), "MEMORY_MB", ratio=found[1])
    assert hardware_of([host], find_release(release)).get("ratios") == written
    assert read_back(tmp_path, host, find_release(release)).root.inventories == host.root.inventories


@pytest.mark.parametrize(
    ("shared", "dedicated", "pcpu"), [(8, 8, 0), (8, 0, 0), (4, 4, 4)], ids=["no set", "shared set", "both sets"]
)
def test_the_cpus_that_guests_can_be_pinned_to_are_read_back(tmp_path, shared, dedicated, pcpu):
    host = replace(node("a", shared, resources={"PCPU": pcpu}), numa_cells=(NumaCell(shared, 262144, dedicated),))
    assert (read_back(tmp_path, host).numa_cells, read_back(tmp_path, host).root.inventories) == (
        host.numa_cells,
        host.root.inventories,
    )


def test_a_groups_hardware_is_within_lints_tolerance_of_each_host():
    rng = random.Random(0)
    hosts = [
        with_inventory(
            node(f"h{n}", ram=rng.randint(250_000, 270_000), disk=rng.randint(1900, 2100)),
            "DISK_GB",
            reserved=rng.randint(1, 80),
        )
        for n in range(200)
    ]
    groups = group_alike(hosts)
    assert 1 < len(groups) < 100
    for group in groups:
        hardware = hardware_of(group, DEFAULT_RELEASE)
        for disk in (host.root.inventories["DISK_GB"] for host in group):
            assert nearly_equal(hardware["disk"], disk.total)
            assert nearly_equal(hardware["disk"] - hardware["reserved"]["disk"], disk.total - disk.reserved)
