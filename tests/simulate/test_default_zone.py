"""What matrix and capacity say of hosts that are outside default_schedule_zone."""

import pytest

from tests.builders.lint_cases import classes, flavors, scheduler
from tests.driver import flavorctl, write_catalog


@pytest.fixture
def catalog(tmp_path):
    zones = classes("availability_zone: town", "availability_zone: annex")
    offered = flavors(near="node_class: general", far="node_class: gpu", huge="node_class: gpu, ram: 4TiB")
    return write_catalog(tmp_path, scheduler(default_schedule_zone="town"), zones, offered)


def test_matrix_blames_the_zone_only_for_flavors_with_hosts_elsewhere(catalog):
    text = " ".join(flavorctl("matrix", catalog).text.split())
    assert "No host far: all suitable hosts are outside the zone town, which is default_schedule_zone" in text
    text = " ".join(flavorctl("matrix", catalog, "--zone", "annex").text.split())
    assert "No host near: all suitable hosts are outside the zone annex huge" in text


def test_capacity_counts_a_class_in_another_zone(catalog):
    rows = [line.split() for line in flavorctl("capacity", catalog).out.splitlines()]
    assert {row[0]: row[1] for row in rows if row[:1] in (["far"], ["huge"])} == {"far": "31", "huge": "0"}
