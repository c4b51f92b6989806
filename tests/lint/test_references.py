from dataclasses import replace

import pytest

from flavorctl.model import Node, Provider
from tests.builders.lint_cases import classes, cloud_of, flavors, found, kinds, only, scheduler, underlined
from tests.driver import LAB_CLOUD, flavorctl, write_catalog

BOTH = flavors(m="node_class: general", g="node_class: gpu")


def zones(first, second):
    return classes(f"availability_zone: {first}", f"availability_zone: {second}")


@pytest.mark.parametrize(("first", "second"), [("az1", "AZ1"), ("zurich", "zürich")])
def test_zones_that_mysql_takes_for_one_collide(tmp_path, first, second):
    error = only(found(tmp_path, zones(first, second), BOTH), "error", "zone-collision")
    assert underlined(error) == second
    assert f"{first} (aggregate general)" in error.message
    assert found(tmp_path, zones(first, first), BOTH) == []


def test_a_zone_collides_with_one_that_stays_in_the_cloud(tmp_path):
    cloud = cloud_of(tmp_path, classes(), "aggregates: {old: {hosts: [gen-01], availability_zone: az1}}")
    error = only(found(tmp_path, classes(gpu="availability_zone: AZ1"), BOTH, cloud=cloud), "error", "zone-collision")
    assert error.subject == ("aggregate", "gpu")
    assert found(tmp_path, zones("AZ1", "AZ1"), BOTH, cloud=cloud_of(tmp_path, zones("az1", "az1"))) == []


def test_a_zone_collides_with_the_default_one_while_a_host_is_in_that(tmp_path):
    only(found(tmp_path, classes(gpu="availability_zone: Nova"), BOTH), "error", "zone-collision")
    assert found(tmp_path, zones("Nova", "az2"), BOTH) == []


def test_the_lab_confuses_zones_that_collide_only_on_mariadb(lab, tmp_path):
    spellings = {"gen-01": "zurich", "gen-02": "ZURICH", "gen-03": "zürich"}
    for host, zone in spellings.items():
        lab.create_aggregate(host, hosts=[host], zone=zone)
    assert lab.accepted_hosts({}, zone="zurich") == (list(spellings) if lab.database == "mariadb" else ["gen-01"])
    path = write_catalog(tmp_path, LAB_CLOUD, "aggregates: {new: {hosts: [gpu-01], availability_zone: Zurich}}")
    assert "zone-collision" in flavorctl("apply", path, "--yes", status=1).text
    assert "new" not in lab.aggregates()


def without_provider(cloud, host):
    nodes = (Node(host, Provider(host), has_provider=False) if node.host == host else node for node in cloud.nodes)
    return replace(cloud, nodes=tuple(nodes))


def test_a_node_with_no_provider_is_named_and_takes_nothing(tmp_path):
    parts, cloud = (scheduler(), classes(), BOTH), cloud_of(tmp_path, classes())
    (warning,) = found(tmp_path, *parts, cloud=without_provider(cloud, "gen-02"))
    assert (warning.rule, warning.subject) == ("no-provider", ("aggregate", "general"))
    assert "gen-02" in warning.message
    findings = found(tmp_path, *parts, cloud=without_provider(cloud, "gpu-01"))
    assert kinds(findings) == [("error", "no-host"), ("warning", "no-provider")]
    assert "restart nova-compute" in only(findings, "error", "no-host").suggestion


def test_nodes_and_providers_outside_the_catalog_are_named_too(tmp_path):
    cloud = replace(without_provider(cloud_of(tmp_path, classes()), "gpu-01"), unlisted_nodes=frozenset({"gone"}))
    findings = found(tmp_path, scheduler(), flavors(m=""), cloud=cloud)
    assert "gpu-01" in only(findings, "warning", "no-provider").message
    assert "gone" in only(findings, "note", "unlisted-provider").message
